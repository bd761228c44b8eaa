"""Arrow's arrays as columns, and back. Numbers are not copied, and a column is read when needed."""

import functools
from typing import Any

import numpy as np

from flowlaw.semantics.vector.columns import Array, Index, object_array
from flowlaw.semantics.vector.relations import vectors
from flowlaw.semantics.vector.relations.tables import Table
from flowlaw.semantics.vector.relations.vectors import Column, Vector
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.arrow_types import arrow_type, library, stored, type_of
from flowlaw.spec.relations.datatypes import DataType

pa = library("an Arrow table")


def _words(array: Any, storage: Any, count: int = 1) -> Array:
    """Return the array's memory, which has `count` numbers for each value."""
    return np.frombuffer(array.buffers()[1], storage)[count * array.offset :][: count * len(array)]


def _indices(rows: Array) -> Any:
    """`pyarrow.array` would import pandas."""
    memory = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, memory])


def _valid(array: Any) -> Array | None:
    return array.is_valid().to_numpy(zero_copy_only=False) if array.null_count else None


def _vector(array: Any, kind: DataType) -> Vector:
    if array.null_count == len(array):
        return vectors.nulls(kind, len(array))
    if pa.types.is_dictionary(array.type):
        places = array.indices.fill_null(0).to_numpy()
        return _vector(array.dictionary, kind).take(places).masked(_valid(array))
    if vectors.is_text(kind):
        coded = array.dictionary_encode()
        codes = (coded.indices.fill_null(0) if array.null_count else coded.indices).to_numpy()
        return Vector(kind, codes, _valid(array), coded.dictionary.to_numpy(zero_copy_only=False))
    if array.type != (usual := arrow_type(kind)):
        array = array.cast(usual, safe=not kind.is_timestamp)  # Spark drops nanoseconds too
    if vectors.is_coded(kind):
        return vectors.from_python([stored(item, kind) for item in array.to_pylist()], kind)
    if kind is dt.BOOLEAN:
        values = array.fill_null(False).to_numpy(zero_copy_only=False)
    elif kind.is_decimal:
        halves = _words(array, np.int64, 2)
        values, high = halves[::2], halves[1::2]
        if kind.precision > 18 and not np.array_equal(values >> 63, high):
            values = high.astype(object) * 2**64 + values.view(np.uint64).astype(object)
    else:
        values = _words(array, f"{'f' if kind.is_floating else 'i'}{usual.bit_width // 8}")
        values = values.astype(np.float64) if kind is dt.FLOAT else values
    return Vector(kind, values, _valid(array))


def _letters(array: Any) -> Vector | None:
    """Read strings of one letter each, as flags and grades are. Their bytes serve as codes."""
    if array.type not in (pa.string(), pa.large_string()) or not len(array):
        return None
    _, offsets, data = array.buffers()
    offsets = np.frombuffer(offsets, np.int32 if array.type == pa.string() else np.int64)
    offsets = offsets[array.offset :][: len(array) + 1]
    if offsets[-1] - offsets[0] != len(array) or (offsets[1:] == offsets[:-1]).any():
        return None
    codes = np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]
    low, high = vectors.bounds(codes)
    words = object_array(list(map(chr, range(low, high + 1))))
    return Vector(dt.STRING, codes - np.uint8(low), _valid(array), words)


class _Stored(Column):
    def __init__(self, table: Any, index: int, kind: DataType) -> None:
        self._table, self._index, self._kind = table, index, kind
        self._whole: Vector | None = None

    @functools.cached_property
    def _array(self) -> Any:
        chunks = self._table.column(self._index)
        if vectors.is_text(self._kind) and not pa.types.is_dictionary(chunks.type):
            if chunks.num_chunks > 1 or str(chunks.type).endswith("_view"):
                chunks = chunks.cast(f"large_{self._kind}")
        array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        is_cheap = not vectors.is_coded(self._kind) or pa.types.is_dictionary(array.type)
        self._whole = _vector(array, self._kind) if is_cheap else _letters(array)
        return array

    def take(self, rows: Index) -> Vector:
        """Values that become Python objects are made only for the rows that are asked for."""
        array = self._array
        if (whole := self._whole) is None:
            count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
            if 2 * count < len(array):
                some = array[rows] if isinstance(rows, slice) else array.take(_indices(rows))
                return _vector(some, self._kind)
            whole = self._whole = _vector(array, self._kind)
        return whole.take(rows)


def read(data: Any) -> tuple[DataType, Table]:
    """Return the schema and columns of anything with an Arrow stream."""
    if not isinstance(data, pa.Table):
        try:
            data = pa.RecordBatchReader.from_stream(data).read_all()
        except pa.ArrowException as error:
            raise FlowlawError(f"this {type(data).__name__} is no table: {error}") from None
    schema = _schema(data.schema.serialize().to_pybytes())
    return schema, Table(data.num_rows, [_Stored(data, *x) for x in enumerate(schema.parts)])


@functools.lru_cache(maxsize=256)
def _schema(serialized: bytes) -> DataType:
    fields = pa.ipc.read_schema(pa.py_buffer(serialized))
    return dt.struct((f.name, type_of(f.type, f.name), f.nullable) for f in fields)


def read_column(data: Any, name: str) -> tuple[DataType, Column]:
    chunks = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
    kind = type_of(chunks.type, name)
    return kind, _Stored(pa.table([chunks], [name]), 0, kind)


def column_of(values: Array, kind: DataType | None) -> Any:
    """Return a numpy array, which may be masked, as Arrow's."""
    return pa.array(values, kind and arrow_type(kind))
