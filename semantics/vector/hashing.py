"""Hash tables of 64-bit integers, filled an array at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowlaw.semantics.vector.threads import blocks

Array = NDArray[Any]
GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, whose multiples spread best


def hashed(codes: Array, bits: int, salt: int = 0) -> Array:
    """Spread `codes` evenly over the numbers of so many bits."""
    slots = codes.view(np.uint64) * np.uint64((GOLDEN * (2 * salt + 1)) % 2**64)
    slots >>= np.uint64(64 - bits)
    return slots.view(np.int64)


def slotted(values: Array, salt: int = 0) -> tuple[Array, Array]:
    """Return a slot for each value, and the table of the slots' values. Some slots stay unused."""
    bits = max(len(values).bit_length() - 1, 1)
    slots, table = hashed(values, bits, salt), np.zeros(2**bits, np.int64)
    table[slots] = values
    is_lost = np.empty(len(values), bool)
    for rows in blocks(len(values)):
        np.not_equal(table.take(slots[rows]), values[rows], out=is_lost[rows])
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
    for rows in blocks(len(slots)):
        slots[rows] = table.take(slots[rows])
    return slots, distinct
