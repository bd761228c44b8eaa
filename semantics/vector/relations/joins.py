"""Joins tables. Whatever order the work takes, rows come out in the order of the reference."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import batches, blocks, codes, filters, matching, vectors
from flowlaw.semantics.vector.relations.codes import Codes
from flowlaw.semantics.vector.relations.filters import Test
from flowlaw.semantics.vector.relations.matching import Key, Matching, Pairs
from flowlaw.semantics.vector.relations.tables import Positions, Table
from flowlaw.semantics.vector.relations.totality import is_total
from flowlaw.spec.functions.row_functions import Context
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr

MUCH_SMALLER = 16


def _pairs(
    left: Table,
    right: Table,
    keys: Sequence[Key],
    tests: Sequence[Test],
    together: Callable[[Table, Table], Table],
    context: Context,
) -> Pairs:
    """Return the pairs of rows that have equal keys, and that pass `tests` when put `together`."""
    runs = [(np.zeros(0, np.int64),) * 2]
    for a, b in Matching(left, right, keys, context).pairs() if left.size and right.size else ():
        rows = None
        if tests:
            rows = filters.passing(together(left.picked(a), right.picked(b)), tests, context)
        runs.append((a, b) if rows is None else (a[rows], b[rows]))
    lefts, rights = zip(*runs, strict=True)
    return (
        (lefts[1], rights[1]) if len(runs) == 2 else (np.concatenate(lefts), np.concatenate(rights))
    )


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
            for way in (key, key.swapped):
                if way.left.reads <= left.places and way.right.reads <= right.places:
                    found[test] = way
    return found


def product(leaves: Sequence[Table], tests: Sequence[Test], context: Context) -> Table:
    """Return the rows of the product of `leaves` that pass `tests`, none of which may fail."""
    if len(leaves) == 1:
        return filters.filtered(leaves[0], tests, context)
    starts = [0, *itertools.accumulate(len(leaf.columns) for leaf in leaves)]
    width, parts = starts[-1], list[_Part]()
    for i in sorted(range(len(leaves)), key=lambda i: leaves[i].size):
        own = range(starts[i], starts[i + 1])
        columns = dict(zip(own, leaves[i].columns, strict=True)) | {width + i: Positions()}
        table = Table(leaves[i].size, list(map(columns.get, range(width + len(leaves)))))
        parts.append(_reduced(_Part(frozenset(own), table), own, parts, tests, context))
    tests = [test for test in tests if not any(test.expr.reads <= p.places for p in parts)]
    while len(parts) > 1:
        i, j = _next_pair(parts, tests, context)
        (b, a), places = (parts.pop(j), parts.pop(i)), frozenset[int]()
        keys, places = _keys(a, b, tests), a.places | b.places
        due = [test for test in tests if test.expr.reads <= places and test not in keys]
        tests = [test for test in tests if not test.expr.reads <= places]
        left, right = _pairs(a.table, b.table, [*keys.values()], due, _overlaid, context)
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
    for other in smaller if size >= filters.ROWS_WORTH_A_SAMPLE else ():
        if other.is_reduced or other.table.size * MUCH_SMALLER < size:
            own += matching.sieves(
                [*_keys(other, part, tests).values()], other.table, size, context
            )
    table = filters.filtered(part.table, own, context)
    return _Part(part.places, table, table.size < size)


def _next_pair(parts: Sequence[_Part], tests: Sequence[Test], context: Context) -> tuple[int, int]:
    """Return the two parts whose join is likely to be the smallest. Products come last."""

    def estimate(pair: tuple[int, int]) -> tuple[bool, float]:
        a, b = (parts[i] for i in pair)
        keys = _keys(a, b, tests).values()
        varieties = (
            _variety(a.table, [key.left for key in keys], context),
            _variety(b.table, [key.right for key in keys], context),
        )
        return not keys, a.table.size * b.table.size / max(*varieties, 1)

    return min(itertools.combinations(range(len(parts)), 2), key=estimate) if parts[2:] else (0, 1)


def _variety(table: Table, exprs: Sequence[Expr], context: Context) -> int:
    """Guess the number of distinct keys from the range of a sample."""
    if not exprs:
        return 1
    sample = table.only(batches.reads(exprs)).sample(filters.SAMPLE_ROWS)

    def span(vector: vectors.Vector) -> int:
        if vector.is_machine_integer:
            low, high = vectors.bounds(vector.values)
            return high - low + 1
        count = codes.grouped(codes.of_equality(vector)).count
        return count if 2 * count < len(vector) else table.size

    return min(math.prod(map(span, batches.computed(sample, exprs, context))), table.size)


# Any other join


class Condition(NamedTuple):
    """A join's condition. The keys and `right` each read one side's own row."""

    keys: list[Key]
    right: list[Expr]  # what a right row must meet to be of any use
    rest: list[Expr]
    is_total: bool

    @staticmethod
    def of(join: n.Join) -> "Condition":
        width = len(join.source.columns)
        found = Condition([], [], [], is_total(join.condition))
        may_drop = found.is_total and join.kind not in ("right", "full")
        others = []
        for test in x.conjuncts(join.condition):
            key = matching.key_in(test)
            key = key.swapped if key and max(key.left.reads) >= width else key
            if key and max(key.left.reads) < width <= min(key.right.reads):
                found.keys.append(key._replace(right=blocks.shifted(key.right, -width)))
            elif may_drop and min(test.reads, default=0) >= width:
                found.right.append(blocks.shifted(test, -width))
            else:
                others.append(test)
        is_one = others[1:] and not found.is_total  # its parts guard each other
        found.rest.extend([join.condition.but(args=tuple(others))] if is_one else others)
        return found

    def right_tests(self, join: n.Join, left: Table, rows: int, context: Context) -> list[Test]:
        """Return tests that may be put to a right side that is made from so many rows."""
        tests = list(map(Test, self.right))
        if self.is_total and join.kind not in ("right", "full"):
            if rows > max(4 * left.size, filters.ROWS_WORTH_A_SAMPLE):
                tests += matching.sieves(self.keys, left, rows, context)
        return tests


def joined(
    join: n.Join, condition: Condition, left: Table, right: Table, context: Context
) -> Table:
    kind, tests = join.kind, list(map(Test, condition.rest))
    if kind in ("semi", "anti") and not tests and left.size and right.size:
        is_met = Matching(left, right, condition.keys, context).left_rows()
        return left.picked(np.flatnonzero(is_met == (kind == "semi")))
    a, b = _pairs(left, right, condition.keys, tests, Table.beside, context)
    if kind in ("semi", "anti"):
        return left.picked(np.flatnonzero(_among(a, left.size) == (kind == "semi")))
    if kind in ("left", "full"):
        alone = np.flatnonzero(~_among(a, left.size))
        a, b = np.concatenate([a, alone]), np.concatenate([b, np.full(len(alone), -1)])
    # The matches of one left row are in order already.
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
