"""Joins tables. Whatever order the work takes, rows come out in the order of the reference."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import blocks, codes, vectors
from flowlaw.semantics.vector.relations.codes import Codes
from flowlaw.semantics.vector.relations.expressions.batches import Batch, Context
from flowlaw.semantics.vector.relations.expressions.totality import is_total
from flowlaw.semantics.vector.relations.operators import filters, matching
from flowlaw.semantics.vector.relations.operators.filters import Test
from flowlaw.semantics.vector.relations.operators.matching import Key, Matching, Pairs
from flowlaw.semantics.vector.relations.tables import Positions, Table
from flowlaw.spec.functions import registry
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.settings import Settings

MUCH_SMALLER = 16


def _runs_of_pairs(
    left: Table,
    right: Table,
    keys: Sequence[Key],
    tests: Sequence[Test],
    together: Callable[[Table, Table], Table],
    context: Context,
) -> Iterator[Pairs]:
    """Yield the pairs of rows that have equal keys, and that pass `tests` when put `together`."""
    for a, b in Matching(left, right, keys, context).pairs() if left.size and right.size else ():
        rows = None
        if tests:
            rows = filters.passing(together(left.picked(a), right.picked(b)), tests, context)
        yield (a, b) if rows is None else (a[rows], b[rows])


def _gathered(runs: Iterable[Pairs]) -> Pairs:
    found = list(runs) or [(np.zeros(0, np.int64), np.zeros(0, np.int64))]
    lefts, rights = zip(*found, strict=True)
    return (np.concatenate(lefts), np.concatenate(rights)) if found[1:] else found[0]


# The inner joins of a block


class _Part(NamedTuple):
    """Some of a block's leaves, joined. Its table has a place for the columns of all."""

    places: frozenset[int]
    table: Table
    is_reduced: bool = False


def _overlaid(a: Table, b: Table) -> Table:
    pairs = zip(a.columns, b.columns, strict=True)
    return Table(a.size, [other if own is None else own for own, other in pairs])


def _keys(left: _Part, right: _Part, tests: Sequence[Test]) -> dict[Test, Key]:
    found = {}
    for test in tests:
        if not test.sieve and (key := matching.key_in(test.expr)) is not None:
            if key.left.reads <= left.places and key.right.reads <= right.places:
                found[test] = key
            elif key.right.reads <= left.places and key.left.reads <= right.places:
                found[test] = key.swapped
    return found


def product(leaves: Sequence[Table], tests: Sequence[Test], context: Context) -> Table:
    """Return the rows of the product of `leaves` that pass `tests`, none of which may fail."""
    if len(leaves) == 1:
        return filters.filtered(leaves[0], tests, context)
    starts = [0, *itertools.accumulate(len(leaf.columns) for leaf in leaves)]
    width, parts = starts[-1], list[_Part]()
    is_large = max(leaf.size for leaf in leaves) >= filters.ROWS_WORTH_A_SIEVE
    for i in sorted(range(len(leaves)), key=lambda i: leaves[i].size):
        own = range(starts[i], starts[i + 1])
        columns = dict(zip(own, leaves[i].columns, strict=True)) | {width + i: Positions()}
        table = Table(leaves[i].size, list(map(columns.get, range(width + len(leaves)))))
        parts.append(
            _reduced(_Part(frozenset(own), table), own, parts if is_large else (), tests, context)
        )
    tests = [test for test in tests if not any(test.expr.reads <= p.places for p in parts)]

    @functools.cache
    def span(key: Expr) -> int:
        return _span(next(p.table for p in parts if key.reads <= p.places), key, context)

    while len(parts) > 1:
        i, j = _next_pair(parts, tests, span)
        b, a = parts.pop(j), parts.pop(i)
        keys, places = _keys(a, b, tests), a.places | b.places
        due = [test for test in tests if test.expr.reads <= places and test not in keys]
        tests = [test for test in tests if not test.expr.reads <= places]
        runs = _runs_of_pairs(a.table, b.table, [*keys.values()], due, _overlaid, context)
        left, right = _gathered(runs)
        parts.append(_Part(places, _overlaid(a.table.picked(left), b.table.picked(right))))
    table = parts[0].table
    digits = [Codes(table.vector(width + i).values, max(t.size, 1)) for i, t in enumerate(leaves)]
    return Table(table.size, table.columns[:width]).picked(codes.order_of(digits, table.size))


def _reduced(
    part: _Part, columns: range, smaller: Sequence[_Part], tests: Sequence[Test], context: Context
) -> _Part:
    """Drop the rows of a leaf that fail a test, or that the smaller leaves have no match for."""
    size, own = part.table.size, []
    for test in tests:
        if test.expr.reads <= part.places:
            own.append(test)
        elif not test.sieve and (weaker := blocks.implied(test.expr, columns)) is not None:
            own.append(Test(weaker))
    for other in smaller:
        if other.is_reduced or other.table.size * MUCH_SMALLER < size:
            own += matching.sieves(
                [*_keys(other, part, tests).values()], other.table, size, context
            )
    table = filters.filtered(part.table, own, context)
    return _Part(part.places, table, table.size < size)


def _next_pair(
    parts: Sequence[_Part], tests: Sequence[Test], span: Callable[[Expr], int]
) -> tuple[int, int]:
    """Return the two parts whose join is likely to be the smallest. Products come last."""

    def estimate(pair: tuple[int, int]) -> tuple[bool, float]:
        a, b = (parts[i] for i in pair)
        keys, pairs = _keys(a, b, tests).values(), a.table.size * b.table.size
        if not keys:
            return True, pairs
        varieties = variety(a, [key.left for key in keys]), variety(b, [key.right for key in keys])
        return False, pairs / max(*varieties, 1)

    def variety(part: _Part, exprs: Sequence[Expr]) -> int:
        return min(math.prod(map(span, exprs)), part.table.size)

    return min(itertools.combinations(range(len(parts)), 2), key=estimate) if parts[2:] else (0, 1)


def _span(table: Table, key: Expr, context: Context) -> int:
    """Guess the number of distinct keys from the range of a sample."""
    vector = Batch(table.only(key.reads).sample(filters.SAMPLE_ROWS), context).value(key)
    if vector.is_machine_integer:
        low, high = vectors.bounds(vector.values)
        return high - low + 1
    count = codes.grouped(codes.of_equality(vector)).count
    return count if 2 * count < len(vector) else table.size


# Any other join


class Condition(NamedTuple):
    """The parts of a join's condition. Each but the `rest` reads one side's own row."""

    keys: list[Key]
    left: list[Test]  # what a left row must meet to have a match
    right: list[Test]
    rest: list[Test]
    is_total: bool

    @staticmethod
    def of(tests: Sequence[Expr], width: int) -> "Condition":
        """`tests` read `width` columns of the left side, and then those of the right."""
        found, others = Condition([], [], [], [], all(map(is_total, tests))), []
        for test in tests:
            key = matching.key_in(test)
            key = key.swapped if key and max(key.left.reads) >= width else key
            if key and max(key.left.reads) < width <= min(key.right.reads):
                found.keys.append(key._replace(right=blocks.shifted(key.right, -width)))
            elif found.is_total and max(test.reads, default=0) < width:
                found.left.append(Test(test))
            elif found.is_total and min(test.reads, default=0) >= width:
                found.right.append(Test(blocks.shifted(test, -width)))
            else:
                others.append(test)
        if others[1:] and not found.is_total:  # they guard each other
            others = [registry.apply("and", Settings(), *others)]
        return found._replace(rest=list(map(Test, others)))

    def sieves(self, left: Table, rows: int, context: Context) -> list[Test]:
        """Return tests that may be put to a right side that is made from so many rows."""
        is_worth_it = self.is_total and rows > max(4 * left.size, filters.ROWS_WORTH_A_SIEVE)
        return matching.sieves(self.keys, left, rows, context) if is_worth_it else []

    def runs_of_pairs(self, left: Table, right: Table, context: Context) -> Iterator[Pairs]:
        (lefts, left), (rights, right) = (
            _fit(left, self.left, context),
            _fit(right, self.right, context),
        )
        for a, b in _runs_of_pairs(left, right, self.keys, self.rest, Table.beside, context):
            yield a if lefts is None else lefts[a], b if rights is None else rights[b]

    def pairs(self, left: Table, right: Table, context: Context) -> Pairs:
        """Return the rows that match. The matches of each left row are in order."""
        return _gathered(self.runs_of_pairs(left, right, context))

    def met(self, left: Table, right: Table, context: Context) -> Array:
        """Return whether each left row has a match."""
        found = np.zeros(left.size, bool)
        if self.rest:
            for rows, _ in self.runs_of_pairs(left, right, context):
                found[rows] = True
            return found
        (lefts, left), (_, right) = _fit(left, self.left, context), _fit(right, self.right, context)
        if left.size and right.size:
            is_met = Matching(left, right, self.keys, context).left_rows()
            found[slice(None) if lefts is None else lefts] = is_met
        return found


def _fit(table: Table, tests: Sequence[Test], context: Context) -> tuple[Array | None, Table]:
    rows = filters.passing(table, tests, context) if tests else None
    return rows, table if rows is None else table.picked(rows)


def joined(
    join: n.Join, condition: Condition, left: Table, right: Table, context: Context
) -> Table:
    if (kind := join.kind) in ("semi", "anti"):
        return left.picked(np.flatnonzero(condition.met(left, right, context) == (kind == "semi")))
    a, b = condition.pairs(left, right, context)
    if kind in ("left", "full"):
        alone = np.flatnonzero(~_among(a, left.size))
        a, b = np.concatenate([a, alone]), np.concatenate([b, np.full(len(alone), -1)])
    order = codes.order_of([Codes(a, max(left.size, 1))], len(a))
    a, b = a[order], b[order]
    if kind in ("right", "full"):
        alone = np.flatnonzero(~_among(b[b >= 0], right.size))
        a, b = np.concatenate([a, np.full(len(alone), -1)]), np.concatenate([b, alone])
    left_kinds, right_kinds = ([column.type for column in side.columns] for side in join.inputs)
    return left.padded(a, left_kinds).beside(right.padded(b, right_kinds))


def _among(rows: Array, size: int) -> Array:
    found = np.zeros(size, bool)
    found[rows] = True
    return found
