"""What each keyed operator does to the columns that meet in one partition."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from flowlaw.semantics.vector import columns, hash_tables, keys, threads
from flowlaw.semantics.vector.columns import (
    Array,
    Column,
    Fields,
    Mixed,
    Nested,
    Nothing,
    Numbers,
    Text,
)
from flowlaw.semantics.vector.keys import Groups
from flowlaw.spec.ir.backend import Group

Pairs = tuple[Column, Column]
SHUFFLE_SALT = 1000  # with the hash of the tables, a partition would crowd a part of each


def exchange(sides: Sequence[Sequence[Pairs]], count: int) -> list[list[Pairs]]:
    """Return, for each of `count` partitions, the pairs of each side whose keys hash to it."""
    if count == 1:
        return [[_joined(side) for side in sides]]
    pieces = [piece for side in sides for piece in side]
    size = sum(len(key) for key, _ in pieces)
    codes = _shared_codes([key for key, _ in pieces])
    sent = iter(threads.each(lambda some: _destinations(some, count), codes, size))
    routes = [[next(sent) for _ in side] for side in sides]

    def received(home: int) -> list[Pairs]:
        rows = ([route[home] for route in side] for side in routes)
        return [
            (columns.gathered([k for k, _ in side], at), columns.gathered([x for _, x in side], at))
            for side, at in zip(sides, rows, strict=True)
        ]

    return threads.each(received, range(count), size)


def _shared_codes(pieces: Sequence[Column]) -> list[Array]:
    """Return an integer for each key, alike for equal keys of all pieces. An int is its own."""
    filled: list[Any] = [piece for piece in pieces if len(piece)]
    if all(keys.int64s(piece) is not None for piece in filled):
        own = (piece.values for piece in filled)
    elif all(isinstance(piece, Text) and piece.words is filled[0].words for piece in filled):
        own = (piece.codes for piece in filled)
    else:
        codes, _ = keys.key_codes(columns.concatenate(pieces))
        return np.split(codes, np.cumsum([len(piece) for piece in pieces])[:-1])
    return [next(own) if len(piece) else np.zeros(0, np.int64) for piece in pieces]


def _destinations(codes: Array, count: int) -> list[Array | None]:
    """Return the rows that go to each partition. None stands for all, which need no copy."""
    homes = np.empty(len(codes), np.min_scalar_type(count))
    for block in threads.blocks(len(codes)):
        spread = hash_tables.hashed(codes[block], 31, SHUFFLE_SALT)
        spread *= count
        spread >>= 31
        homes[block] = spread
    chosen = (homes == home for home in range(count))
    return [None if rows.all() else np.flatnonzero(rows) for rows in chosen]


def _joined(pieces: Sequence[Pairs]) -> Pairs:
    return columns.concatenate([k for k, _ in pieces]), columns.concatenate([x for _, x in pieces])


def _taken(pairs: Pairs, rows: Array) -> Pairs:
    return pairs[0].take(rows), pairs[1].take(rows)


def distinct(records: Column) -> Column:
    if isinstance(records, Numbers) and records.values.dtype.kind == "i" and len(records):
        low, high = int(records.values.min()), int(records.values.max())
        if high - low < 8 * len(records):
            found = hash_tables.used(
                records.values - low if low else records.values, high - low + 1
            )
            found += low
            return Numbers(found)
    return records.take(Groups.of(records).first)


def _gathered(values: Column, ids: Array, count: int) -> Nested:
    sizes = np.bincount(ids, minlength=count)
    return Nested.packed(Group, sizes, values.take(keys.stable_order(ids, count)))


def _matched(*sides: Pairs) -> tuple[Column, list[Array], int]:
    """Return the distinct keys of all sides, and for each side the number of each row's key."""
    together = columns.concatenate([key for key, _ in sides])
    groups = Groups.of(together)
    ends = np.cumsum([len(key) for key, _ in sides])
    return together.take(groups.first), np.split(groups.ids, ends[:-1]), groups.count


def group(*sides: Pairs) -> Column:
    found, ids, count = _matched(*sides)
    groups = [_gathered(values, at, count) for (_, values), at in zip(sides, ids, strict=True)]
    return Fields.of(found, groups[0] if len(sides) == 1 else Fields.of(*groups))


def semijoin(left: Pairs, right: Pairs, matched: bool) -> Column:
    found, (mine, theirs), count = _matched(left, right)
    rows = np.flatnonzero((np.bincount(theirs, minlength=count) > 0)[mine] == matched)
    return Fields.of(found.take(mine[rows]), left[1].take(rows))


def _looked_up(left: Pairs, right: Pairs) -> Column | None:
    """Return the inner join, if the keys are close integers and none repeats on the right."""
    mine, theirs = keys.int64s(left[0]), keys.int64s(right[0])
    if mine is None or theirs is None or not (len(mine) and len(theirs)):
        return None
    low, high = int(min(mine.min(), theirs.min())), int(max(mine.max(), theirs.max()))
    if keys.is_dense(high, len(mine) + len(theirs)):
        low = min(low, 0)
    if not keys.is_dense(high - low, len(mine) + len(theirs)):
        return None
    partners = np.full(high - low + 1, -1)
    partners[theirs - low] = np.arange(len(theirs))
    if np.count_nonzero(partners >= 0) < len(theirs):
        return None
    others = partners.take(mine - low if low else mine)
    if others.min() < 0:
        rows = np.flatnonzero(others >= 0)
        left, others = _taken(left, rows), others.take(rows)
    return Fields.of(left[0], Fields.of(left[1], right[1].take(others)))


def join(left: Pairs, right: Pairs, keep_left: bool, keep_right: bool) -> Column:
    if not (keep_left or keep_right) and (joined := _looked_up(left, right)) is not None:
        return joined
    found, (mine, theirs), count = _matched(left, right)
    sizes = np.bincount(theirs, minlength=count)
    rows: Any
    if sizes.max(initial=0) <= 1:
        partners = np.full(count, -1)
        partners[theirs] = np.arange(len(theirs))
        others = partners[mine]
        rows = slice(None) if others.min(initial=0) >= 0 else np.flatnonzero(others >= 0)
        others = others[rows]
    else:
        rows, positions = columns.spread(sizes[mine])
        order, starts = keys.stable_order(theirs, count), np.cumsum(sizes) - sizes
        others = order[starts[mine[rows]] + positions]
    ids, xs, ys = [mine[rows]], [left[1].take(rows)], [right[1].take(others)]
    if keep_left:
        alone = np.flatnonzero(sizes[mine] == 0)
        ids, xs, ys = [*ids, mine[alone]], [*xs, left[1].take(alone)], [*ys, Nothing(len(alone))]
    if keep_right:
        alone = np.flatnonzero(np.bincount(mine, minlength=count)[theirs] == 0)
        ids, xs, ys = [*ids, theirs[alone]], [*xs, Nothing(len(alone))], [*ys, right[1].take(alone)]
    key_ids = ids[0] if len(ids) == 1 else np.concatenate(ids)
    return Fields.of(found.take(key_ids), Fields.of(_padded(xs), _padded(ys)))


def _padded(pieces: list[Column]) -> Column:
    present = [piece for piece in pieces if not isinstance(piece, Nothing)]
    values = columns.concatenate(present)
    if not len(values) or len(values) == sum(map(len, pieces)) or isinstance(values, Mixed):
        return columns.concatenate(pieces)
    tags = np.repeat(
        np.array([isinstance(p, Nothing) for p in pieces], np.int8), list(map(len, pieces))
    )
    return columns.mixed(tags, [values, Nothing(len(tags))])


def product(left: Column, right: Column) -> Column:
    rows, others = np.divmod(np.arange(len(left) * len(right)), max(len(right), 1))
    return Fields.of(left.take(rows), right.take(others))
