"""What a plan means: a bag, made from its inputs by the algebra's operators alone.

There are no partitions here, so this is the result in a layout of one. A program that does not
depend on its layout gives it in every layout, on every backend.
"""

import functools
from collections.abc import Sequence
from typing import Any, assert_never

from flowlaw.semantics.algebra import operators, primitives
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Group

Bag = list[Any]


def denotation(root: plan.Plan, inputs: Sequence[Bag]) -> Bag:
    bags: dict[plan.Plan, Bag] = {}
    for node in plan.ancestors(root):
        bags[node] = _bag(plan.known(node), inputs, *(bags[parent] for parent in node.parents))
    return bags[root]


def _bag(node: plan.Node, inputs: Sequence[Bag], xs: Bag = [], ys: Bag = []) -> Bag:  # noqa: B006
    match node:
        case plan.Source(index):
            return list(inputs[index])
        case plan.Records(records):
            return list(records)
        case plan.Map(_, f):
            return operators.map_(xs, f)
        case plan.Filter(_, f):
            return operators.filter_(xs, f)
        case plan.FlatMap(_, f):
            return operators.flat_map(xs, f)
        case plan.MapPartitions(_, f):
            return list(f(0, iter(xs)))
        case plan.Union():
            return operators.union(xs, ys)
        case plan.Product():
            return operators.flat_map(xs, lambda x: operators.map_(ys, lambda y: (x, y)))
        case plan.Zip():
            return list(zip(xs, ys, strict=True))
        case plan.GroupByKey():
            return [(key, Group(values)) for key, values in primitives.groupby(xs)]
        case plan.CoGroup():
            return [(key, (Group(a), Group(b))) for key, (a, b) in primitives.cogroup(xs, ys)]
        case plan.Join(_, _, keep_left, keep_right):
            return operators.join(xs, ys, operators.padded(keep_right), operators.padded(keep_left))
        case plan.SemiJoin(_, _, matched):
            return operators.semi_join(xs, ys, matched)
        case plan.Combine(_, create, add):
            groups = primitives.groupby(xs)
            return [(key, functools.reduce(add, rest, create(x))) for key, (x, *rest) in groups]
        case plan.Distinct():
            return operators.distinct(xs)
        case plan.Sort(_, key, ascending):
            return operators.order_by(xs, not ascending, key)
        case plan.Enumerate():
            return [(x, position) for position, x in enumerate(xs)]
        case plan.Repartition() | plan.Cache():
            return xs
        case _:
            assert_never(node)
