"""What each keyed operator does to the columns that meet in one partition."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from flowlaw.semantics.vector import columns, keys
from flowlaw.semantics.vector.columns import Array, Column, Fields, Mixed, Nested, Nothing, Numbers
from flowlaw.semantics.vector.keys import Groups
from flowlaw.spec.backend import Group

Pairs = tuple[Column, Column]


def exchange(sides: Sequence[Sequence[Pairs]], count: int) -> list[list[Pairs]]:
    """Return, for each of `count` partitions, the pairs of each side whose keys hash to it."""
    whole = [
        (columns.concatenate([k for k, _ in s]), columns.concatenate([x for _, x in s]))
        for s in sides
    ]
    if count == 1:
        return [whole]
    # Coding all keys together makes keys of different columns hash alike where they are equal.
    codes, _ = keys.key_codes(columns.concatenate([key for key, _ in whole]))
    homes = keys.hashed(codes, 31)
    homes *= count
    homes >>= 31
    homes = homes.astype(np.min_scalar_type(count))
    del codes
    ends = np.cumsum([len(key) for key, _ in whole])
    by_side = np.split(homes, ends[:-1])
    return [
        [
            _taken(pairs, np.flatnonzero(home == index))
            for pairs, home in zip(whole, by_side, strict=True)
        ]
        for index in range(count)
    ]


def _taken(pairs: Pairs, rows: Array) -> Pairs:
    return pairs[0].take(rows), pairs[1].take(rows)


def distinct(records: Column) -> Column:
    if isinstance(records, Numbers) and records.values.dtype.kind == "i" and len(records):
        low, high = int(records.values.min()), int(records.values.max())
        if high - low < 8 * len(records):
            present = np.zeros(high - low + 1, bool)
            present[records.values - low if low else records.values] = True
            return Numbers(np.flatnonzero(present) + low)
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


def join(left: Pairs, right: Pairs, keep_left: bool, keep_right: bool) -> Column:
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


def ranks(key: Column, descending: bool) -> tuple[Array, int]:
    """Return codes whose ascending order is the wanted order of `key`."""
    if (found := keys.order_codes(key)) is None:
        values = key.to_python()
        places = np.empty(len(values), np.int64)
        places[sorted(range(len(values)), key=values.__getitem__, reverse=descending)] = np.arange(
            len(values)
        )
        return places, len(values)
    codes, span = found
    return span - 1 - codes if descending else codes, span


def ranges(codes: Array, count: int) -> list[Any]:
    """Return the rows of each of `count` ranges of codes, with bounds taken from a sample."""
    if count == 1 or not len(codes):
        return [slice(None)] + [slice(0)] * (count - 1)
    sample = np.sort(codes[:: max(len(codes) // (100 * count), 1)])
    homes: Array = np.zeros(len(codes), np.int16 if count < 2**15 else np.int64)
    for bound in sample[np.arange(1, count) * len(sample) // count]:
        homes += codes >= bound
    return [np.flatnonzero(homes == index) for index in range(count)]
