"""Records as columns of numpy arrays."""

import dataclasses
import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowlaw.semantics.placement.shipping import copy_record
from flowlaw.semantics.vector import encoding
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.symbolic.values import is_record, parts, with_parts

Array = NDArray[Any]
Index = Array | slice
MOST_FORMS = 6


def object_array(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _count(index: Index, size: int) -> int:
    return len(range(size)[index]) if isinstance(index, slice) else len(index)


class Column(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, index: Index) -> "Column": ...

    @abstractmethod
    def to_python(self) -> list[Any]: ...

    @property
    @abstractmethod
    def form(self) -> Any:
        """What two columns must share to be joined end to end."""


@dataclass(frozen=True, eq=False)
class Numbers(Column):
    """Bools, floats or ints. Ints that may not fit in 64 bits are held as objects."""

    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def take(self, index: Index) -> "Numbers":
        return Numbers(self.values[index] if isinstance(index, slice) else self.values.take(index))

    def to_python(self) -> list[Any]:
        return list(self.values.tolist())

    @property
    def form(self) -> type:
        return {"b": bool, "f": float}.get(self.values.dtype.kind, int)


@dataclass(frozen=True, eq=False)
class Text(Column):
    codes: Array
    words: Array  # no two are equal
    form = str

    @staticmethod
    def of(texts: Sequence[str]) -> "Text":
        numbers: dict[str, int] = {}
        codes = [numbers.setdefault(text, len(numbers)) for text in texts]
        return Text(np.array(codes, np.int64), object_array(list(numbers)))

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, index: Index) -> "Text":
        return Text(self.codes[index], self.words)

    def to_python(self) -> list[Any]:
        return list(self.words[self.codes].tolist())


@dataclass(frozen=True, eq=False)
class Nothing(Column):
    """`None` in every row."""

    size: int
    form = None

    def __len__(self) -> int:
        return self.size

    def take(self, index: Index) -> "Nothing":
        return Nothing(_count(index, self.size))

    def to_python(self) -> list[Any]:
        return [None] * self.size


@dataclass(frozen=True, eq=False)
class Fields(Column):
    """Tuples, dataclasses, or dicts with fixed keys, all like `example`. It has a field or more."""

    example: Any
    fields: tuple[Column, ...]

    @staticmethod
    def of(*fields: Column) -> "Fields":
        return Fields((None,) * len(fields), fields)

    def __len__(self) -> int:
        return len(self.fields[0])

    def take(self, index: Index) -> "Fields":
        return Fields(self.example, tuple(field.take(index) for field in self.fields))

    def to_python(self) -> list[Any]:
        rows = zip(*(field.to_python() for field in self.fields), strict=True)
        if type(self.example) is dict:
            return [dict(zip(self.example, row, strict=True)) for row in rows]
        return (
            list(rows)
            if type(self.example) is tuple
            else [with_parts(self.example, row) for row in rows]
        )

    @property
    def form(self) -> Any:
        return _outline(self.example), len(self.fields)


@dataclass(frozen=True, eq=False)
class Mixed(Column):
    """Values of several forms, such as optional ones. Each option has a value for every row."""

    tags: Array
    options: tuple[Column, ...]
    form = "mixed"

    def __len__(self) -> int:
        return len(self.tags)

    def take(self, index: Index) -> "Mixed":
        return Mixed(self.tags[index], tuple(option.take(index) for option in self.options))

    def to_python(self) -> list[Any]:
        rows = (np.flatnonzero(self.tags == tag) for tag in range(len(self.options)))
        each = [iter(o.take(at).to_python()) for o, at in zip(self.options, rows, strict=True)]
        return [next(each[tag]) for tag in self.tags.tolist()]


@dataclass(frozen=True, eq=False)
class Nested(Column):
    """A list or group in each row: `sizes` items from `starts` on. Rows may share items."""

    cls: type
    starts: Array
    sizes: Array
    items: Column

    @staticmethod
    def packed(cls: type, sizes: Array, items: Column) -> "Nested":
        return Nested(cls, np.cumsum(sizes) - sizes, sizes, items)

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, index: Index) -> "Nested":
        return Nested(self.cls, self.starts[index], self.sizes[index], self.items)

    def flat(self) -> Column:
        return self.items.take(self.places())

    def places(self) -> Array:
        """Return where the items of all rows are, in order."""
        shifts = self.starts - (np.cumsum(self.sizes) - self.sizes)
        if not shifts.any():
            return np.arange(self.sizes.sum())
        places = np.repeat(shifts, self.sizes)
        places += np.arange(len(places))
        return places

    def to_python(self) -> list[Any]:
        items = iter(self.flat().to_python())
        return [self.cls(itertools.islice(items, size)) for size in self.sizes.tolist()]

    @property
    def form(self) -> type:
        return self.cls


@dataclass(frozen=True, eq=False)
class Objects(Column):
    """Values of any other kind. Functions on them run row by row."""

    values: Array
    form = object

    def __len__(self) -> int:
        return len(self.values)

    def take(self, index: Index) -> "Objects":
        return Objects(self.values[index])

    def to_python(self) -> list[Any]:
        return [copy_record(value) for value in self.values]


def spread(sizes: Array) -> tuple[Array, Array]:
    """Return the owner of each item, and its position there, where row i has `sizes[i]` items."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]


def _outline(value: Any) -> Any:
    cls = type(value)
    if cls in (bool, int, float, str, list, Group, type(None)):
        return cls
    if cls is dict and value and all(type(key) is str for key in value):
        return cls, tuple(value)
    plain_tuple = isinstance(value, tuple) and not hasattr(value, "__dict__")
    frozen = (
        is_record(value) and vars(value).keys() == {f.name for f in dataclasses.fields(value)}
        if hasattr(value, "__dict__")
        else False
    )
    return (cls, len(fields)) if (plain_tuple or frozen) and (fields := parts(value)) else object


def from_python(records: Sequence[Any]) -> Column:
    classes = set(map(type, records))
    if classes == {tuple} and len(sizes := set(map(len, records))) == 1 and sizes != {0}:
        return Fields.of(*map(from_python, zip(*records, strict=True)))
    simple = classes <= {bool, int, float, str, type(None)}
    outlines = list(classes) if simple and len(classes) == 1 else list(map(_outline, records))
    kinds = list(dict.fromkeys(outlines))
    if not 0 < len(kinds) <= MOST_FORMS or kinds == [object]:
        return Objects(object_array(records))
    if len(kinds) > 1:
        tags = np.array([kinds.index(outline) for outline in outlines], np.int8)
        rows = [np.flatnonzero(tags == tag) for tag in range(len(kinds))]
        return mixed(tags, [from_python([records[i] for i in at.tolist()]) for at in rows])
    cls = type(records[0])
    if cls in (bool, int, float):
        try:
            return Numbers(
                np.array(records, {bool: np.bool_, int: np.int64, float: np.float64}[cls])
            )
        except OverflowError:
            return Numbers(object_array(records))
    if cls is str or records[0] is None:
        return Text.of(records) if cls is str else Nothing(len(records))
    if cls in (list, Group):
        lengths = np.array(list(map(len, records)), np.int64)
        return Nested.packed(cls, lengths, from_python([x for record in records for x in record]))
    fields = zip(
        *(record.values() if cls is dict else parts(record) or () for record in records),
        strict=True,
    )
    return Fields(records[0], tuple(map(from_python, fields)))


def mixed(tags: Array, options: Sequence[Column]) -> Column:
    """Interleave `options`, each of which has just the rows that carry its tag."""
    places = (np.maximum(np.cumsum(tags == tag) - 1, 0) for tag in range(len(options)))
    return Mixed(tags, tuple(option.take(at) for option, at in zip(options, places, strict=True)))


def from_arrays(data: Any) -> Column:
    """Return an array as a dataset of scalars, or a tuple of arrays as a dataset of tuples."""
    if isinstance(data, tuple):
        fields = list(map(from_arrays, data))
        if len({len(field) for field in fields}) != 1:
            raise FlowlawError(f"columns differ in length: {[len(field) for field in fields]}")
        return Fields.of(*fields)
    kind = data.dtype.kind if data.ndim == 1 and not np.ma.isMaskedArray(data) else "O"
    if kind in "bif" or (kind == "u" and data.max(initial=0) < 2**63):
        return Numbers(
            data.astype({"b": np.bool_, "f": np.float64}.get(kind, np.int64), copy=False)
        )
    coded = encoding.encoded(data) if kind == "U" and data.itemsize and len(data) else None
    return from_python(data.tolist()) if coded is None else Text(*coded)


def repeated(value: Array, size: int) -> Numbers:
    """Return a column of one number, which is stored once."""
    return Numbers(np.broadcast_to(value, size))


def _end_to_end(arrays: Sequence[Array]) -> Array:
    """Neighbouring slices of one array are joined without a copy."""
    first = arrays[0]
    are_slices = first.base is not None and all(
        a.base is first.base and a.dtype == np.int64 and a.flags.c_contiguous for a in arrays
    )
    if are_slices and all(
        a.ctypes.data + a.nbytes == b.ctypes.data for a, b in itertools.pairwise(arrays)
    ):
        return np.lib.stride_tricks.as_strided(first, (sum(map(len, arrays)),), (8,))
    return np.concatenate(arrays)


def to_arrays(column: Column) -> Any:
    if isinstance(column, Fields) and isinstance(column.example, tuple):
        return tuple(map(to_arrays, column.fields))
    if isinstance(column, Text):
        return column.words[column.codes]
    if isinstance(column, Numbers):
        return column.values.copy() if column.values.strides == (0,) else column.values
    return object_array(column.to_python())


def split(column: Column, count: int) -> list[Column]:
    size = len(column)
    return [column.take(slice(i * size // count, (i + 1) * size // count)) for i in range(count)]


def gathered(pieces: Sequence[Column], rows: Sequence[Array | None]) -> Column:
    """Return the given rows of each piece, or all of them for None, end to end."""
    chosen: list[Any] = [x for x in zip(pieces, rows, strict=True) if x[1] is None or len(x[1])]
    kinds = {
        p.values.dtype if isinstance(p, Numbers) and at is not None else None for p, at in chosen
    }
    if len(kinds) != 1 or (kind := kinds.pop()) is None:
        return concatenate(
            [p if at is None else p.take(at) for p, at in zip(pieces, rows, strict=True)]
        )
    values, start = np.empty(sum(len(at) for _, at in chosen), kind), 0
    for piece, at in chosen:
        piece.values.take(at, out=values[start : start + len(at)], mode="clip")  # "raise" copies
        start += len(at)
    return Numbers(values)


def concatenate(pieces: Sequence[Column]) -> Column:
    columns: list[Any] = [piece for piece in pieces if len(piece)]
    if len(columns) < 2:
        return next(iter(columns or pieces), Objects(object_array([])))
    first = columns[0]
    if any(c.form != first.form for c in columns) or (
        isinstance(first, Mixed) and len({tuple(o.form for o in c.options) for c in columns}) > 1
    ):
        return from_python([record for column in columns for record in column.to_python()])
    if isinstance(first, Numbers | Objects):
        return type(first)(_end_to_end([column.values for column in columns]))
    if isinstance(first, Text):
        if all(column.words is first.words for column in columns):
            return Text(np.concatenate([column.codes for column in columns]), first.words)
        both = Text.of([word for column in columns for word in column.words])
        starts = itertools.accumulate((len(column.words) for column in columns), initial=0)
        codes = [both.codes[start + c.codes] for start, c in zip(starts, columns, strict=False)]
        return Text(np.concatenate(codes), both.words)
    if isinstance(first, Fields):
        return Fields(
            first.example, tuple(map(concatenate, zip(*(c.fields for c in columns), strict=True)))
        )
    if isinstance(first, Mixed):
        options = zip(*(column.options for column in columns), strict=True)
        return Mixed(np.concatenate([c.tags for c in columns]), tuple(map(concatenate, options)))
    if isinstance(first, Nested):
        sizes = np.concatenate([column.sizes for column in columns])
        if all(column.items is first.items for column in columns):
            return Nested(
                first.cls, np.concatenate([c.starts for c in columns]), sizes, first.items
            )
        return Nested.packed(first.cls, sizes, concatenate([column.flat() for column in columns]))
    return Nothing(sum(map(len, columns)))
