"""Spark's equality and order of rows, as whole numbers."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from flowlaw.semantics.vector import hash_tables, keys
from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.keys import WIDEST_CODE, Groups
from flowlaw.semantics.vector.relations import vectors
from flowlaw.semantics.vector.relations.vectors import WIDE, Vector
from flowlaw.spec.relations import ordering
from flowlaw.spec.relations.expressions import Direction

UPWARDS = Direction()
MANY_ROWS_EACH = 64


class Codes(NamedTuple):
    values: Array  # of 64 bits, from 0
    span: int  # above them all


def _ordered_bits(floats: Array) -> Array:
    """Return whole numbers in the order of `floats`, with one zero, and one NaN above the rest."""
    floats = floats + 0.0
    floats[np.isnan(floats)] = np.nan
    bits = floats.view(np.int64)
    bits ^= (bits >> 63) & (2**63 - 1)
    return bits


def _word_ranks(vector: Vector) -> Codes:
    """Rank the words that are in use. Equal ones share a rank."""
    vector = vectors.compacted(vector)
    assert vector.words is not None
    given = vector.values if vector.valid is None else vector.values[vector.valid]
    used, key = hash_tables.used(given, len(vector.words)), ordering.key_of(vector.type)
    found = list(map(key, vector.words[used].tolist()))
    numbers = {value: rank for rank, value in enumerate(sorted(set(found)))}
    ranks = np.zeros(len(vector.words), np.int64)
    ranks[used] = [numbers[value] for value in found]
    return Codes(ranks[vector.values], max(len(numbers), 1))


def _whole_numbers(vector: Vector) -> Array:
    """Return machine words that compare as the values do."""
    if vector.words is not None:
        return _word_ranks(vector).values
    if vector.type.is_floating:
        return _ordered_bits(vector.values)
    values = vectors.narrowed(vector.values)
    return keys.ranked(values)[0] if values.dtype == object else values


def _from_zero(values: Array) -> Codes | None:
    low, high = vectors.bounds(values)
    if high - low >= WIDEST_CODE // 2:
        return None
    if 0 <= low <= high // 8:
        return Codes(values.astype(np.int64, copy=False), high + 1)
    return Codes(np.subtract(values, low, dtype=np.int64), high - low + 1)


def numbered(values: Array) -> Codes:
    """Return codes with a span of about their count."""
    if not len(values):
        return Codes(values, 1)
    slots, table = hash_tables.slotted(np.ascontiguousarray(values))
    return Codes(slots, len(table))


def of_equality(vector: Vector) -> Codes:
    """Return codes that are equal where the values are, and where both are null."""
    if vector.words is not None and vectors.is_text(vector.type):
        codes = Codes(vector.values.astype(np.int64, copy=False), len(vector.words))
    else:
        values = _whole_numbers(vector)
        codes = _from_zero(values) or numbered(values)
    return _with_null(codes, vector.valid)


def of_identity(vector: Vector) -> Codes:
    """Return codes that are equal only where no function can tell the values apart."""
    if vector.words is not None:
        codes = Codes(vector.values.astype(np.int64, copy=False), len(vector.words))
    elif vector.type.is_floating:
        codes = numbered(vector.values.view(np.int64))
    else:
        return of_equality(vector)
    return _with_null(codes, vector.valid)


def _with_null(codes: Codes, valid: Array | None) -> Codes:
    if valid is None:
        return codes
    return Codes(np.where(valid, codes.values, codes.span), codes.span + 1)


def combined(each: Iterable[Codes], size: int) -> Codes:
    """Return codes that are equal where those of `each` all are."""
    found = None
    for codes in each:
        if found is None:
            found = codes
            continue
        if found.span * codes.span >= WIDEST_CODE:
            found, codes = numbered(found.values), numbered(codes.values)
        values = found.values * codes.span
        values += codes.values
        found = Codes(values, found.span * codes.span)
    return found or Codes(np.zeros(size, np.int64), 1)


def is_rising(values: Array) -> bool:
    """Whether no value is below the one before it."""
    return not any((part[1:] < part[:-1]).any() for part in (values[:256], values))


def starts_of_runs(values: Array) -> Array:
    """Return where each value differs from the one before it."""
    is_new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_new[1:])
    return is_new


def grouped(codes: Codes) -> Groups:
    values, span = codes
    if span * MANY_ROWS_EACH < len(values):  # the first rows most likely show every group
        head = Groups.of_codes(values[: 16 * max(span, MANY_ROWS_EACH)], span)
        numbers = np.full(span, -1)
        numbers[values[head.first]] = np.arange(head.count)
        if (ids := numbers.take(values)).min() >= 0:
            return Groups(ids, head.first)
    return Groups.of_codes(values, span)


def of_order(vector: Vector, direction: Direction = UPWARDS) -> list[Codes]:
    """Return digits, the weightiest first, by which the rows are in order."""
    values = _whole_numbers(vector)
    if vector.valid is not None:  # all nulls tie
        values = np.where(vector.valid, values, values[vector.valid.argmax()] if len(values) else 0)
    if direction.is_descending:
        values = ~values
    if (narrow := _from_zero(values)) is not None:
        digits = [narrow]
    else:
        digits = [Codes((values >> 32) + 2**31, 2**32), Codes(values & (2**32 - 1), 2**32)]
    if vector.valid is None:
        return digits
    first, span = digits[0]
    return [
        Codes(
            np.where(vector.valid, first + 1, 0 if direction.has_nulls_first else span + 1),
            span + 2,
        ),
        *digits[1:],
    ]


def leading(vector: Vector, direction: Direction) -> Array:
    """Return words that never fall as the rows go on in order. Rows that differ may share one."""
    values = _whole_numbers(vector).astype(np.int64, copy=False)
    values = ~values if direction.is_descending else values
    if vector.valid is None:
        return values
    return np.where(vector.valid, values, -WIDE if direction.has_nulls_first else WIDE - 1)


def ranks(vector: Vector, direction: Direction = UPWARDS) -> Array:
    """Return numbers in the order of the rows. None exceeds a few times the count of rows."""
    digits = of_order(vector, direction)
    if len(digits) == 1 and keys.is_dense(digits[0].span, len(vector)):
        return digits[0].values
    order, found = order_of(digits, len(vector)), np.empty(len(vector), np.int64)
    found[order] = np.cumsum(changes(digits, order))
    return found


def changes(digits: Iterable[Codes], order: Array) -> Array:
    """Return where a row of `order` differs from the one before it."""
    found = np.zeros(len(order), bool)
    found[:1] = True
    for digit in digits:
        found |= starts_of_runs(digit.values[order])
    return found


def _leading(digits: Sequence[Codes], room: int, size: int) -> tuple[Codes, list[Codes]]:
    """Return as much of `digits` as one code below `room` can hold, and the rest."""
    taken: list[Codes] = []
    for i, (values, span) in enumerate(digits):
        if span > room:
            if room < 2:
                return combined(taken, size), list(digits[i:])
            spare = (span - 1).bit_length() - (room.bit_length() - 1)
            taken.append(Codes(values >> spare, ((span - 1) >> spare) + 1))
            return combined(taken, size), [
                Codes(values & (2**spare - 1), 2**spare),
                *digits[i + 1 :],
            ]
        taken.append(digits[i])
        room //= span
    return combined(taken, size), []


def order_of(digits: Sequence[Codes], size: int) -> Array:
    """Return the rows in order, with ties as they stand.

    One sort orders them by as many digits as fit in a word beside their number. Only the rows
    that still tie are sorted again.
    """
    (head, span), rest = _leading(digits, (WIDEST_CODE - 1) >> size.bit_length(), size)
    order: Any = np.arange(size) if is_rising(head) else keys.stable_order(head, span)
    if rest and size:
        is_new = starts_of_runs(head[order])
        if len(tied := np.flatnonzero(~(is_new & np.append(is_new[1:], True)))):
            runs, rows = np.cumsum(is_new[tied]), order[tied]
            finer = [Codes(runs, int(runs[-1]) + 1), *(Codes(v[rows], s) for v, s in rest)]
            order[tied] = rows[order_of(finer, len(rows))]
    return np.asarray(order)
