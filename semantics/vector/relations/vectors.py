"""The values of one typed column, as arrays.

A whole number or a boolean is itself, a float is a double, a date counts days, and a timestamp
counts microseconds. A decimal is its digits as a whole number, which is a Python int if it may not
fit in 64 bits. Any other value is a code, which stands for one of the vector's words.
"""

import functools
import itertools
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from flowlaw.semantics.vector.columns import Array, Index, Text, object_array
from flowlaw.spec.functions.casts import EPOCH, EXACT
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import refuse

WIDE = 2**63  # no number of this size is held in a machine word
DAY = 86_400 * 10**6  # in microseconds
DAYS = range((date.min - EPOCH.date()).days, (date.max - EPOCH.date()).days + 1)
_BLANK_WORDS = {dt.STRING: "", dt.BINARY: b""}


@functools.cache
def is_exact(kind: DataType) -> bool:
    """Whether its values are numbers, held as their digits."""
    return kind.is_integral or kind.name == "decimal"


@functools.cache
def is_coded(kind: DataType) -> bool:
    return not (is_exact(kind) or kind.is_floating or kind.is_moment or kind is dt.BOOLEAN)


def is_text(kind: DataType) -> bool:
    """Whether no two of its words are equal."""
    return kind in _BLANK_WORDS


class Column:
    """A column whose values are fetched only for the rows that are asked for."""

    def take(self, rows: Index) -> "Vector":
        raise NotImplementedError


class Vector(Column):
    """Where `valid` is false the value is null, and `values` holds any number or valid code."""

    def __init__(
        self,
        kind: DataType,
        values: Array,
        valid: Array | None = None,
        words: Array | None = None,
        magnitude: int | None = None,
    ) -> None:
        self.type, self.values, self.valid, self.words = kind, values, valid, words
        self._magnitude = magnitude

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_constant(self) -> bool:
        return self.values.strides == (0,) and len(self.values) > 0

    @property
    def is_machine_integer(self) -> bool:
        return self.words is None and self.values.dtype.kind == "i"

    @property
    def operand(self) -> Any:
        """The values, or the one that they all are, which numpy handles faster."""
        return self.values.item(0) if self.is_constant else self.values

    @property
    def present(self) -> Array:
        return np.ones(len(self), bool) if self.valid is None else self.valid

    @property
    def truth(self) -> Array:
        return self.values if self.valid is None else self.values & self.valid

    @property
    def magnitude(self) -> int:
        """A bound on the size of its whole numbers."""
        if self._magnitude is None:
            low, high = bounds(self.values)
            self._magnitude = max(-low, high)
        return self._magnitude

    def masked(self, valid: Array | None) -> "Vector":
        """Return it with nulls also where `valid` is false."""
        if valid is None:
            return self
        return Vector(self.type, self.values, both(self.valid, valid), self.words, self._magnitude)

    def take(self, rows: Index) -> "Vector":
        values, valid = at(self.values, rows), None if self.valid is None else at(self.valid, rows)
        if values.strides > (values.itemsize,):  # numpy is slow on the halves of Arrow's decimals
            values = values.copy()
        return Vector(self.type, values, valid, self.words, self._magnitude)

    def to_python(self) -> list[Any]:
        if self.valid is None:
            return _as_python(self)
        found = np.full(len(self), None, object)
        rows = np.flatnonzero(self.valid)
        found[rows] = object_array(_as_python(self.take(rows)))
        return list(found.tolist())


def at(values: Array, rows: Index) -> Array:
    """`take` is the quicker, unless it has to copy all values first."""
    is_plain = type(rows) is not slice and rows.dtype != bool and values.flags.c_contiguous
    return values.take(rows) if is_plain else values[rows]  # type: ignore[arg-type]


def both(a: Array | None, b: Array | None) -> Array | None:
    """Return where both masks are true. None is true everywhere."""
    return b if a is None else a if b is None else a & b


def bounds(values: Array) -> tuple[int, int]:
    if not len(values):
        return 0, 0
    values = values[:1] if values.strides == (0,) else values
    return int(np.minimum.reduce(values)), int(np.maximum.reduce(values))


def narrowed(values: Array) -> Array:
    """Return whole numbers as machine words, if they all fit."""
    if values.dtype != object:
        return values
    low, high = bounds(values)
    return values.astype(np.int64) if low >= -WIDE and high < WIDE else values


def as_moments(vector: Vector) -> Array:
    return vector.values.astype("M8[D]" if vector.type is dt.DATE else "M8[us]")


def _as_python(vector: Vector) -> list[Any]:
    kind, values = vector.type, vector.values
    if vector.words is not None:
        values = vector.words[values]
    elif kind.is_decimal:
        step = Decimal(1).scaleb(-kind.scale)
        return list(map(EXACT.multiply, values.tolist(), itertools.repeat(step)))
    elif kind.is_moment:
        unit = 1 if kind is dt.DATE else DAY
        if any(end // unit not in DAYS for end in bounds(values)):
            refuse("a time outside the years 1 to 9999")
        values = as_moments(vector)
    return list(values.tolist())


def from_python(items: Sequence[Any], kind: DataType) -> Vector:
    """`items` are values as `spec.relations.datatypes` has them."""
    present = [item for item in items if item is not None]
    if len(present) < len(items) or not items:
        rows = np.flatnonzero([item is not None for item in items])
        return (
            spread(from_python(present, kind), rows, len(items))
            if present
            else nulls(kind, len(items))
        )
    if is_text(kind):
        text = Text.of(present)
        return Vector(kind, text.codes, words=text.words)
    if is_coded(kind):
        return Vector(kind, np.arange(len(present)), words=object_array(present))
    if kind.is_decimal:
        digits = [int(EXACT.scaleb(item, kind.scale)) for item in present]
        return Vector(kind, narrowed(object_array(digits)))
    if kind is dt.DATE:
        present = [(item - EPOCH.date()).days for item in present]
    elif kind.is_timestamp:
        present = [(item - EPOCH) // timedelta.resolution for item in present]
    return Vector(kind, np.array(present, _storage(kind)))


def _storage(kind: DataType) -> type:
    return np.float64 if kind.is_floating else np.bool_ if kind is dt.BOOLEAN else np.int64


def nulls(kind: DataType, size: int) -> Vector:
    words = object_array([_BLANK_WORDS.get(kind)]) if is_coded(kind) else None
    return Vector(kind, np.zeros(size, _storage(kind)), np.zeros(size, bool), words)


def repeated(one: Vector, size: int) -> Vector:
    """Return the only value of `one`, `size` times. It is stored once."""
    if one.valid is not None:
        return nulls(one.type, size)
    return Vector(one.type, stretched(one.values, size), None, one.words)


def stretched(values: Any, size: int) -> Array:
    """Return `size` values as they are, or one value `size` times."""
    values = np.asarray(values)
    if values.shape == (size,):
        return values  # type: ignore[no-any-return]
    if values.dtype == object:
        return np.broadcast_to(values, size)
    return np.ndarray(size, values.dtype, values, strides=(0,))  # as above, but much quicker


def spread(vector: Vector, rows: Array, size: int) -> Vector:
    """Return `size` nulls, but for `rows`, which get the values of `vector`."""
    values, valid = np.zeros(size, vector.values.dtype), np.zeros(size, bool)
    values[rows], valid[rows] = vector.values, vector.present
    return Vector(vector.type, values, valid, vector.words)


def padded(column: Column, rows: Array, kind: DataType) -> Vector:
    """Return these rows of `column`, with a null for each that is negative."""
    real = np.flatnonzero(rows >= 0)
    if len(real) == len(rows):
        return column.take(rows)
    return spread(column.take(rows[real]), real, len(rows)) if len(real) else nulls(kind, len(rows))


def compacted(vector: Vector) -> Vector:
    """Return it with no more words than rows."""
    if vector.words is None or len(vector.words) <= len(vector) or not len(vector):
        return vector
    used, codes = np.unique(vector.values, return_inverse=True)
    return Vector(vector.type, codes, vector.valid, vector.words[used])


def aligned(vectors: Sequence[Vector]) -> tuple[list[Array], Array | None]:
    """Return the values of each vector as codes of one list of words, and that list."""
    first = vectors[0]
    if all(vector.words is first.words for vector in vectors):
        return [vector.values for vector in vectors], first.words
    vectors = list(map(compacted, vectors))
    lists = {id(v.words): v.words for v in vectors if v.words is not None}
    words = np.concatenate(list(lists.values()))
    codes = np.arange(len(words))
    if is_text(first.type):
        text = Text.of(words.tolist())
        codes, words = text.codes, text.words
    ends = np.cumsum([len(own) for own in lists.values()])
    recoding = dict(zip(lists, np.split(codes, ends[:-1]), strict=True))
    return [recoding[id(vector.words)][vector.values] for vector in vectors], words


def concatenated(vectors: Sequence[Vector]) -> Vector:
    if len(vectors) == 1:
        return vectors[0]
    values, words = aligned(vectors)
    has_nulls = any(vector.valid is not None for vector in vectors)
    valid = np.concatenate([vector.present for vector in vectors]) if has_nulls else None
    return Vector(vectors[0].type, np.concatenate(values), valid, words)


def chosen(mask: Array, yes: Vector, no: Vector) -> Vector:
    (a, b), words = aligned([yes, no])
    has_nulls = yes.valid is not None or no.valid is not None
    valid = (mask & yes.present) | (~mask & no.present) if has_nulls else None
    return Vector(no.type, np.where(mask, a, b), valid, words)
