"""Equality and order of columns, as integers."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowlaw.semantics.vector.columns import Array, Column, Fields, Nothing, Numbers, Text
from flowlaw.semantics.vector.hash_tables import hashed, slotted

DENSE_SLACK = 4096
WIDEST_CODE = 2**62


def stable_order(codes: Array, span: int) -> Array:
    """Return the order of `codes`, which lie below `span`, with ties as they stand."""
    bits = len(codes).bit_length()
    if span << bits >= 2**63:
        return np.argsort(codes, kind="stable")
    # Sorting values is several times faster than sorting positions, so each carries its own.
    packed = codes << bits
    packed |= np.arange(len(codes))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


@dataclass(frozen=True)
class Groups:
    """The classes of equal keys, numbered from 0."""

    ids: Array
    first: Array  # the earliest row of each

    @property
    def count(self) -> int:
        return len(self.first)

    @functools.cached_property
    def sizes(self) -> Array:
        return np.bincount(self.ids, minlength=self.count)

    @staticmethod
    def of(keys: Column) -> "Groups":
        return Groups.of_codes(*key_codes(keys))

    @staticmethod
    def of_codes(codes: Array, span: int) -> "Groups":
        size = len(codes)
        if is_dense(span, size):
            first = np.full(span, size)
            np.minimum.at(first, codes, np.arange(size))
            present = first < size
            return Groups(
                codes if present.all() else (np.cumsum(present) - 1)[codes], first[present]
            )
        earliest = _earliest_equal(codes)
        first = np.flatnonzero(earliest == np.arange(size, dtype=earliest.dtype))
        numbers = np.empty(size, earliest.dtype)
        numbers[first] = np.arange(len(first))
        return Groups(numbers[earliest].astype(np.int64), first)


def _earliest_equal(codes: Array, salt: int = 0) -> Array:
    """Return the first row with each row's code. Rows that lose their slot try another table."""
    size, bits = len(codes), max(len(codes).bit_length() - 1, 1)
    kind = np.int32 if size < 2**31 else np.int64
    slots, table = hashed(codes, bits, salt), np.full(2**bits, size, kind)
    np.minimum.at(table, slots, np.arange(size, dtype=kind))
    earliest: Array = table.take(slots)
    del slots, table
    if len(lost := np.flatnonzero(codes.take(earliest) != codes)):
        earliest[lost] = lost[_earliest_equal(codes[lost], salt + 1)]
    return earliest


def int64s(column: Column) -> Array | None:
    """Return the values of a column of machine integers."""
    is_int = isinstance(column, Numbers) and column.values.dtype == np.int64
    return column.values if isinstance(column, Numbers) and is_int else None


def is_dense(span: int, rows: int) -> bool:
    """Whether a table with a place for each code costs little beside the rows."""
    return span <= 2 * rows + DENSE_SLACK


def key_slots(column: Column) -> tuple[Array, int, Callable[[Array], Column]] | None:
    """Return a slot below a small span for each key, and the way from slots back to keys."""
    if isinstance(column, Text) and is_dense(len(column.words), len(column)):
        return column.codes, len(column.words), lambda at: Text(at, column.words)
    if (values := int64s(column)) is None or not len(values):
        return None
    low, high = int(values.min()), int(values.max())
    if low >= 0 and is_dense(high, len(values)):
        return values, high + 1, Numbers
    if is_dense(high - low, len(values)):
        return values - low, high - low + 1, lambda at: Numbers(at + low)
    slots, table = slotted(values)
    return slots, len(table), Numbers(table).take


def key_codes(column: Column) -> tuple[Array, int]:
    """Return a code below a span for each row. Equal codes mean equal keys."""
    if (codes := _codes(column, ordered=False)) is not None:
        return codes
    numbers: dict[Any, int] = {}
    found = [numbers.setdefault(key, len(numbers)) for key in column.to_python()]
    return np.array(found, np.int64), max(len(numbers), 1)


def order_codes(column: Column) -> tuple[Array, int] | None:
    """Return codes in the order of the rows, or None if Python must compare them."""
    return _codes(column, ordered=True)


def _codes(column: Column, ordered: bool) -> tuple[Array, int] | None:
    if not len(column) or (isinstance(column, Nothing) and not ordered):
        return np.zeros(len(column), np.int64), 1
    if isinstance(column, Text):
        if not ordered:
            return column.codes, len(column.words)
        return np.argsort(np.argsort(column.words))[column.codes], len(column.words)
    if isinstance(column, Numbers):
        values = column.values
        if values.dtype.kind in "bi":
            low, high = int(values.min()), int(values.max())
            if high - low < WIDEST_CODE:
                values = values.astype(np.int64, copy=False)
                return values - low if low else values, high - low + 1
        if values.dtype.kind == "f" and np.isnan(values).any():
            return None
        return ranked(values)
    cls = type(getattr(column, "example", None))
    plain = issubclass(cls, tuple) and all(
        getattr(cls, n) is getattr(tuple, n) for n in ("__eq__", "__lt__", "__hash__")
    )
    if not (isinstance(column, Fields) and plain):
        return None
    fields = [_codes(field, ordered) for field in column.fields]
    return None if any(field is None for field in fields) else functools.reduce(_combined, fields)


def _combined(a: Any, b: Any) -> tuple[Array, int]:
    if a[1] * b[1] >= WIDEST_CODE:
        a, b = ranked(a[0]), ranked(b[0])
    return a[0] * b[1] + b[0], a[1] * b[1]


def ranked(values: Array) -> tuple[Array, int]:
    distinct, codes = np.unique(values, return_inverse=True)
    return codes, len(distinct)
