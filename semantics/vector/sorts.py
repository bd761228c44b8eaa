"""Sorts columns into ranges of keys.

Each row becomes one integer, with its key above its position. Sorting values is several times
faster than sorting positions, and this array can be split into ranges, sorted and turned back into
the keys, all in place.
"""

import itertools

import numpy as np

from flowlaw.semantics.vector import keys, threads
from flowlaw.semantics.vector.columns import Array, Column, Fields, Numbers

SAMPLES_PER_RANGE = 100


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


def sort(records: Column, key: Column, descending: bool, count: int) -> list[Column]:
    """Return `count` partitions that hold the records in order, with ties as they stand."""
    if not (size := len(records)):
        return [records] * count
    bits = size.bit_length()
    codes, low = _narrow_codes(key, descending, 63 - bits)
    packed = np.empty(size, np.int64)

    def pack(block: slice) -> None:
        piece = np.subtract(codes[block], low, out=packed[block])
        piece <<= bits
        piece |= np.arange(block.start, block.start + len(piece))

    threads.each_block(pack, size)
    ranges = _ranges(codes, count)
    for rows in ranges:
        if rows.start < rows.stop < size:
            packed[rows.start :].partition(rows.stop - rows.start)
    threads.each(lambda rows: packed[rows].sort(), ranges, size)

    def unpack_key(block: slice) -> None:
        packed[block] >>= bits
        packed[block] += low

    def moved(column: Column) -> Column:
        if isinstance(column, Fields):
            return Fields(column.example, tuple(map(moved, column.fields)))
        if keys.int64s(column) is codes:
            return Numbers(packed)
        return _taken(column, packed, (1 << bits) - 1)

    whole = moved(records)
    threads.each_block(unpack_key, size)
    return [whole.take(rows) for rows in ranges]


def _narrow_codes(key: Column, descending: bool, bits: int) -> tuple[Array, int]:
    """Return codes in the wanted order and a floor, less which they fit in `bits` bits."""
    if not descending and (values := keys.int64s(key)) is not None:
        low = int(values.min())
        if int(values.max()) - low < 2**bits:
            return values, low
    codes, span = ranks(key, descending)
    return codes if span <= 2**bits else keys.ranked(codes)[0], 0


def _ranges(codes: Array, count: int) -> list[slice]:
    """Return where each of `count` ranges lies once sorted. Their bounds come from a sample."""
    sample = np.sort(codes[:: max(len(codes) // (SAMPLES_PER_RANGE * count), 1)])
    bounds = sample[np.arange(1, count) * len(sample) // count]
    cuts = [int(np.count_nonzero(codes < bound)) for bound in bounds]
    return list(itertools.starmap(slice, itertools.pairwise([0, *cuts, len(codes)])))


def _taken(column: Column, packed: Array, row_mask: int) -> Column:
    if not isinstance(column, Numbers):
        return column.take(packed & row_mask)
    source = np.ascontiguousarray(column.values)  # or each `take` would make this copy
    found = np.empty_like(source)

    def gather(block: slice) -> None:
        source.take(packed[block] & row_mask, out=found[block], mode="clip")  # "raise" copies

    threads.each_block(gather, len(packed))
    return Numbers(found)
