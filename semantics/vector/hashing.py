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
    slots = codes.view(np.uint64) * np.uint64((GOLDEN * (2 * salt + 1)) % 2**64)
    slots >>= np.uint64(64 - bits)
    return slots.view(np.int64)


def _is_repetitive(values: Array) -> bool:
    sample = np.sort(values[:: len(values) // 8192])
    return bool(np.count_nonzero(sample[1:] != sample[:-1]) < len(sample) // 2)


def slotted(values: Array, salt: int = 0) -> tuple[Array, Array]:
    """Return a slot for each value, and the table of the slots' values. Some slots stay unused."""
    bits, entered = max(len(values).bit_length() - 1, 1), values
    if bits > CACHED_BITS and _is_repetitive(values):
        bits, entered = CACHED_BITS, values[::8]  # a sample finds the values of most rows
    table = np.zeros(2**bits, np.int64)
    for rows in blocks(len(entered)):
        table[hashed(entered[rows], bits, salt)] = entered[rows]
    slots, is_lost = np.empty(len(values), np.int64), np.empty(len(values), bool)

    def look_up(rows: slice) -> None:
        slots[rows] = hashed(values[rows], bits, salt)
        np.not_equal(table.take(slots[rows]), values[rows], out=is_lost[rows])

    each_block(look_up, len(values))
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
