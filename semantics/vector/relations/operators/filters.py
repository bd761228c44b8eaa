"""Finds the rows that pass some tests, with the cheap and choosy ones first."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from flowlaw.semantics.vector import hash_tables
from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import vectors
from flowlaw.semantics.vector.relations.expressions import batches
from flowlaw.semantics.vector.relations.expressions.batches import Batch, Context
from flowlaw.semantics.vector.relations.tables import Table
from flowlaw.semantics.vector.relations.vectors import Vector
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Expr

SAMPLE_ROWS = 512
LONGER = 6  # than other batches, since a mask takes a byte for each row
ROWS_WORTH_A_SIEVE, ROWS_WORTH_A_SAMPLE = 2**13, 2**17
TEXT_COST, DECIMAL_COST, SIEVE_COST, FETCH_COST = 60, 4, 4, 12  # where a comparison costs 1
USELESS_SHARE = 0.7  # of the rows, which a sieve lets through
SLOTS_PER_KEY, FREE_SLOTS = 32, 2**18


class Test(NamedTuple):
    """A condition, or with a `sieve`, a key. A sieve only saves work, and so may be left out."""

    expr: Expr
    sieve: Callable[[Vector], Array] | None = None

    def on(self, batch: Batch) -> Array:
        found = batch.value(self.expr)
        return found.truth if self.sieve is None else self.sieve(found)

    @property
    def cost(self) -> int:
        return _cost(self.expr) + (SIEVE_COST if self.sieve else 0)


@functools.lru_cache(maxsize=1024)
def _cost(expr: Expr) -> int:
    def own(part: Expr) -> int:
        if not isinstance(part, x.Ref):
            return bool(part.reads)
        return TEXT_COST if vectors.is_coded(part.type) else DECIMAL_COST * part.type.is_decimal

    return max(sum(map(own, x.parts(expr))), 1)


def sieve_of(keys: Vector, rows: int) -> Callable[[Vector], Array] | None:
    """Return a test for `rows` values, which each of `keys` passes and few others do."""
    if not keys.is_machine_integer:
        return None
    given = keys.values.astype(np.int64, copy=False)
    low, high = vectors.bounds(given)
    bits = (SLOTS_PER_KEY * len(given) // 2 + 1).bit_length()
    is_direct = high - low <= max(SLOTS_PER_KEY * len(given), min(2 * rows, 2**24), FREE_SLOTS)
    is_direct &= low > -vectors.WIDE
    floor = 0 if 0 < low <= high // 2 else low - 1  # the first and last slots stand for all outside

    def slots(values: Array) -> Array:
        if not is_direct:
            return hash_tables.hashed(np.ascontiguousarray(values, np.int64), bits)
        return np.subtract(values, floor, dtype=np.int64) if floor else values

    marks = np.zeros(high - floor + 2 if is_direct else 2**bits, bool)
    marks[slots(given)] = True

    def sieve(vector: Vector) -> Array:
        if not vector.is_machine_integer:
            return np.ones(len(vector), bool)
        return marks.take(slots(vector.values), mode="clip")

    return sieve


def _in_order(table: Table, tests: Sequence[Test], context: Context) -> Sequence[Test]:
    """Take in turn the test that drops a remaining row of a sample at the least cost.

    Tests of text come last. On few rows a sample would cost more than it saves.
    """
    tests = sorted(tests, key=lambda test: test.cost)
    late = [test for test in tests if test.cost > TEXT_COST]
    cheap = tests[: len(tests) - len(late)]
    costly = [test for test in cheap if test.cost > 1]  # the others meet all rows in any order
    if table.size < ROWS_WORTH_A_SAMPLE or not (costly[1:] or any(test.sieve for test in cheap)):
        return tests
    sample = Batch(table.sample(SAMPLE_ROWS), context)
    passes = {test: int.from_bytes(np.packbits(test.on(sample)).tobytes()) for test in cheap}
    pending = [
        t for t in passes if not t.sieve or passes[t].bit_count() < USELESS_SHARE * sample.size
    ]
    found, remaining = [], 2**sample.size - 1
    while pending:
        pending.sort(key=lambda test: -test.cost / ((remaining & ~passes[test]).bit_count() + 0.1))
        found.append(pending.pop())
        remaining &= passes[found[-1]]
    return found + late


def passing(table: Table, tests: Sequence[Test], context: Context) -> Array | None:
    """Return the rows that pass, or None for all. Of several tests, none may fail."""
    table = table.only(batches.reads(test.expr for test in tests))
    if not (tests := _in_order(table, tests, context)):
        return None

    def work(batch: Batch, start: int) -> Array:
        mask, rows = tests[0].on(batch), None
        for test in tests[1:]:
            if np.count_nonzero(mask) * (test.cost + FETCH_COST) < batch.size * (test.cost - 1):
                (kept,) = mask.nonzero()
                batch = Batch(batch.table.picked(kept), context)
                mask, rows = test.on(batch), kept if rows is None else rows.take(kept)
            else:
                mask = mask & test.on(batch)
        (found,) = mask.nonzero()
        found = found if rows is None else rows.take(found)
        return np.add(found, start, out=found) if start else found

    pieces = batches.in_batches(
        work, table, [test.expr for test in tests], context, batches.cuts(table.size, LONGER)
    )
    if sum(map(len, pieces)) == table.size:
        return None
    return np.concatenate(pieces) if pieces[1:] else pieces[0]


def filtered(table: Table, tests: Sequence[Test], context: Context) -> Table:
    rows = passing(table, tests, context) if tests else None
    return table if rows is None else table.picked(rows)
