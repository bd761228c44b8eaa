"""Answers a correlated subquery for all outer rows at once, as a join.

This covers a filter of tables that do not depend on the outer row, with or without one group on
top. Any other subquery runs once for each distinct outer row.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from flowlaw.semantics.vector.relations import blocks, vectors
from flowlaw.semantics.vector.relations.blocks import Block, Blocks
from flowlaw.semantics.vector.relations.expressions import batches
from flowlaw.semantics.vector.relations.expressions.batches import Batch, Context
from flowlaw.semantics.vector.relations.operators import reductions
from flowlaw.semantics.vector.relations.operators.joins import Condition
from flowlaw.semantics.vector.relations.operators.row_sets import Partition
from flowlaw.semantics.vector.relations.tables import Table
from flowlaw.semantics.vector.relations.vectors import Vector
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr


class Lookup(NamedTuple):
    """Its expressions read the outer row, followed by the columns of `inner`'s leaves."""

    inner: Block  # with just the tests that do not read the outer row
    conditions: list[Condition]  # a row matches if it meets one of them
    group: n.Aggregate | None  # whose columns `output` reads instead
    calls: list[Any]  # of the group, with None for each that is not read
    output: Expr | None  # None where only a match counts

    def values(self, outer: Table, inner: Table, context: Context) -> Vector | None:
        """Return the answer for each outer row, unless one of them has too many matches."""
        if self.output is None:
            each = [condition.met(outer, inner, context) for condition in self.conditions]
            return Vector(dt.BOOLEAN, np.any(each, axis=0))
        a, b = self.conditions[0].pairs(outer, inner, context)
        pairs = Batch(outer.picked(a).beside(inner.picked(b)), context)
        groups = Partition(a, np.arange(outer.size))
        groups.may_be_empty = True
        if self.group is None:
            is_plain = groups.sizes.max(initial=0) <= 1
            return vectors.spread(pairs.value(self.output), a, outer.size) if is_plain else None
        found = iter(reductions.reduced(list(filter(None, self.calls)), pairs, groups))
        table = outer.beside(Table(outer.size, [call and next(found) for call in self.calls]))
        return batches.computed(table, [self.output], context)[0]


def _beside_outer(expr: Expr, width: int) -> Expr:
    def change(part: Expr) -> Expr | None:
        return x.ref(part.index, part.type, part.nullable) if isinstance(part, x.Outer) else None

    return x.rewritten(blocks.shifted(expr, width), change)


def _alternatives(tests: Sequence[Expr]) -> list[list[Expr]]:
    """`IN` asks for an equality that is null. That is two tests, each of one side alone."""
    for test in tests:
        if isinstance(test, x.Call) and test.name == "isnull":
            if getattr(test.args[0], "name", "") == "=":
                others = [other for other in tests if other is not test]
                return [[*others, test.but(args=(side,))] for side in test.args[0].args]
    return [list(tests)]


def lookup_of(query: x.Subquery, plan: Blocks) -> Lookup | None:
    block, width = plan.merged.get(query.relation) or plan.of(query.relation), len(query.args)
    output = None if query.is_test else block.outputs[0]
    top, group, calls = block.leaves[0], None, []
    if output and isinstance(top, n.Aggregate) and top.is_whole and top in plan.varying:
        if block.tests or block.leaves[1:] or any(e.forms & x.UNSTEADY for e in top.outputs):
            return None
        group, block = top, plan.merged.get(top.source) or plan.of(top.source)
        calls = [call and _beside_outer(block.inlined(call), width) for call in plan.wanted(top)]
    if plan.varying.intersection(block.leaves):
        return None
    links = [_beside_outer(test, width) for test in block.tests if x.Outer in test.forms]
    conditions = [
        Condition.of(tests, width) for tests in ([links] if output else _alternatives(links))
    ]
    if output and not conditions[0].keys:  # all pairs might not fit in memory
        return None
    inner = block._replace(tests=tuple(test for test in block.tests if x.Outer not in test.forms))
    return Lookup(inner, conditions, group, calls, output and _beside_outer(output, width))
