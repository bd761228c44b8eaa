"""Hash tables of 64-bit integers, filled an array at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowlaw.semantics.vector.threads import blocks, each_block

Array = NDArray[Any]
CACHED_BITS = 16  # a table of so many bits stays in the cache
GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, whose multiples spread best


def hashed(codes: Array, bits: int, salt: int = 0) -> Array:
    """Spread `codes` evenly over the numbers of so many bits."""
    slots = codes.view(np.uint64) * np.uint64(pow(GOLDEN, salt + 1, 2**64))
    slots >>= np.uint64(64 - bits)
    return slots.view(np.int64)


def _is_repetitive(values: Array) -> bool:
    sample = np.sort(values[:: len(values) // 8192])
    return bool(np.count_nonzero(sample[1:] != sample[:-1]) < len(sample) // 2)


def slotted(values: Array, salt: int = 0) -> tuple[Array, Array]:
    """Return a slot for each value, and the table of the slots' values. Some slots stay unused."""
    bits = max(len(values).bit_length() - 1, 1)
    is_sampled = bits > CACHED_BITS and _is_repetitive(values)
    bits = CACHED_BITS if is_sampled else bits
    # The first value marks the free slots, and keeps the one that is its own.
    first = values[:1]
    table, own = np.full(2**bits, first), hashed(first, bits, salt)
    slots, is_lost = np.empty(len(values), np.int64), np.empty(len(values), bool)

    def look_up(rows: slice) -> None:
        slots[rows] = at = hashed(values[rows], bits, salt)
        if not is_sampled:  # entering a block's values now fetches each slot from memory once
            free = np.flatnonzero(table.take(at) == first)
            table[at.take(free)] = values[rows].take(free)
            table[own] = first
        np.not_equal(table.take(at), values[rows], out=is_lost[rows])

    if is_sampled:
        table[hashed(values[::8], bits, salt)] = values[::8]
        each_block(look_up, len(values))
    else:
        for rows in blocks(len(values)):
            look_up(rows)
    if len(lost := np.flatnonzero(is_lost)):
        others, overflow = slotted(values.take(lost), salt + 1)
        slots[lost] = others + len(table)
        table = np.concatenate([table, overflow])
    return slots, table


def used(slots: Array, span: int) -> Array:
    """Return the distinct `slots`, which lie below `span`, in order."""
    present = np.zeros(span, bool)
    present[slots] = True
    return np.flatnonzero(present)


def numbered(values: Array) -> tuple[Array, Array]:
    """Return the number of each value among the distinct ones, and those."""
    slots, table = slotted(values)
    taken = used(slots, len(table))
    distinct = table.take(taken)
    table[taken] = np.arange(len(taken))
    each_block(lambda rows: table.take(slots[rows], out=slots[rows]), len(slots))
    return slots, distinct
