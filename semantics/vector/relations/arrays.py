"""The tables that users give and get: anything with an Arrow stream, or a dict of arrays."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np

from flowlaw.semantics.relations.results import row_of
from flowlaw.semantics.vector import columns
from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import vectors
from flowlaw.semantics.vector.relations.tables import Table
from flowlaw.semantics.vector.relations.vectors import Column, Vector
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.frontends.columns import conversions
from flowlaw.spec.inputs.tables import plain
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import PySparkException

_DTYPES = {
    dt.BOOLEAN: "bool", dt.TINYINT: "int8", dt.SMALLINT: "int16", dt.INT: "int32",
    dt.BIGINT: "int64", dt.FLOAT: "float32", dt.DOUBLE: "float64",
}  # fmt: skip
# Spark has no unsigned numbers, so each takes the next wider type.
_TYPES = {name: kind for kind, name in _DTYPES.items()} | {
    "uint8": dt.SMALLINT, "uint16": dt.INT, "uint32": dt.BIGINT, "float16": dt.FLOAT,
}  # fmt: skip


def read(data: Any) -> tuple[DataType, Table]:
    """Return the schema and the columns of a table."""
    if not isinstance(data, Mapping):
        from flowlaw.semantics.vector.relations import arrow

        return arrow.read(data)
    for name, values in data.items():
        is_sized = hasattr(values, "__len__") and getattr(values, "ndim", 1) == 1
        if (
            not isinstance(name, str)
            or not is_sized
            or isinstance(values, str | bytes | dict | set)
        ):
            raise FlowlawError(
                f"a table maps names to arrays of one dimension, and {name!r} is not such"
            )
    if len(sizes := {len(values) for values in data.values()}) != 1:
        lengths = {name: len(values) for name, values in data.items()}
        raise FlowlawError(f"a table needs columns of one length, not {lengths}")
    known = data.types if isinstance(data, Arrays) else {}
    each = (_column(values, name, known.get(name)) for name, values in data.items())
    kinds, found = zip(*each, strict=True)
    schema = dt.struct((name, kind, True) for name, kind in zip(data, kinds, strict=True))
    return schema, Table(sizes.pop(), found)


def _column(values: Any, name: str, kind: DataType | None) -> tuple[DataType, Column]:
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        from flowlaw.semantics.vector.relations import arrow

        return arrow.read_column(values, name)
    if not isinstance(values, np.ndarray) or (found := _of_array(np.ma.getdata(values))) is None:
        found = _of_objects(
            values.tolist() if hasattr(values, "tolist") else list(values), name, kind
        )
    elif np.ma.is_masked(values):
        found = found.masked(~np.ma.getmaskarray(values))
    return found.type, found


def _of_array(values: Array) -> Vector | None:
    if (kind := _TYPES.get(values.dtype.name)) is not None:
        return Vector(kind, values.astype(float if kind.is_floating else _DTYPES[kind], copy=False))
    if values.dtype.kind == "M":
        is_date, missing = np.datetime_data(values.dtype)[0] in "YMWD", np.isnat(values)
        counts = values.astype("M8[D]" if is_date else "M8[us]", copy=False).view(np.int64)
        if not missing.any():
            return Vector(dt.DATE if is_date else dt.TIMESTAMP, counts)
        return Vector(dt.DATE if is_date else dt.TIMESTAMP, np.where(missing, 0, counts), ~missing)
    if values.dtype.kind == "U":
        text = columns.from_arrays(values)
        if isinstance(text, columns.Text) and len(text):
            return Vector(dt.STRING, text.codes, words=text.words)
        return vectors.nulls(dt.STRING, 0)
    return None


def _of_objects(items: list[Any], name: str, kind: DataType | None) -> Vector:
    """Python's values get the type that `createDataFrame` gives them. A naive time is in UTC."""
    if (classes := set(map(type, items)) - {type(None)}) in ({str}, {float}, {int, float}):
        return vectors.from_python(items, dt.STRING if str in classes else dt.DOUBLE)
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    items = [v.replace(tzinfo=v.tzinfo or UTC) if isinstance(v, datetime) else v for v in items]
    try:
        kind = kind or conversions.inferred(items)
        return vectors.from_python([conversions.from_python(item, kind) for item in items], kind)
    except PySparkException as error:
        raise FlowlawError(f"the column {name!r} has no one type: {error}") from None


def records(schema: DataType, table: Table) -> list[tuple[Any, ...]]:
    """Return the rows of a table as the reference takes them."""
    rows = table.rows()
    is_nested = any(kind.is_nested for kind in schema.parts)
    return (
        [plain(row, schema, lambda _, parts: tuple(parts)) for row in rows] if is_nested else rows
    )


def _array(vector: Vector) -> Array:
    kind = vector.type
    if kind.is_nested:
        return columns.object_array([plain(item, kind, row_of) for item in vector.to_python()])
    if vector.words is not None:
        return np.where(vector.present, vector.words[vector.values], np.array(None))
    if kind.is_decimal:
        return columns.object_array(vector.to_python())
    values = vectors.as_moments(vector) if kind.is_moment else vector.values.astype(_DTYPES[kind])
    return values if vector.present.all() else np.ma.MaskedArray(values, ~vector.present)


class Arrays(dict[str, Array]):
    """A DataFrame's columns by name.

    Numbers and times are masked where they are null. Other values are objects, or None.
    """

    def __init__(self, schema: DataType, table: Table) -> None:
        if repeated := [name for name in schema.names if schema.names.count(name) > 1]:
            raise FlowlawError(
                f"columns=True needs distinct names, and two columns are {repeated[0]}"
            )
        super().__init__((name, _array(table.vector(i))) for i, name in enumerate(schema.names))
        self._made = dict(zip(self, zip(self.values(), schema.parts, strict=True), strict=True))

    @property
    def types(self) -> dict[str, DataType]:
        """The type of each column that has not been replaced."""
        return {name: kind for name, (made, kind) in self._made.items() if self.get(name) is made}

    def to_arrow(self) -> Any:
        """Return a table of pyarrow, with Spark's types."""
        from flowlaw.semantics.vector.relations import arrow

        known = self.types
        return arrow.pa.table({k: arrow.column_of(v, known.get(k)) for k, v in self.items()})

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)
