"""Shuffles that Spark makes for some numbers of partitions, and leaves out for others."""

from flowlaw.spec.frontends import adapters
from flowlaw.spec.ir import plan
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.plan import Plan
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import bags
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine
from flowlaw.spec.symbolic.values import Items


def may_be_skipped(node: Plan) -> bool:
    """Return whether `node` is or stands for a shuffle that a layout can make needless."""
    if isinstance(node, plan.Map):
        return node.function is adapters.strict_pair  # `sortByKey` does not shuffle one partition
    return _is_keyed(node) and any(_may_be_in_place(node, parent) for parent in node.parents)


def may_skip_a_sort(node: Plan) -> bool:
    """A sort into one partition runs only for a reader, and `node` need not read both its sides."""
    has_sides = isinstance(node, plan.Union | plan.Product)
    return has_sides and any(isinstance(x, plan.Sort) for x in plan.ancestors(node))


def keeps_keys_together(node: Plan) -> bool:
    """Return whether the records of `node` are pairs that were last placed by their keys."""
    while isinstance(node, plan.Filter | plan.Cache):
        node = node.source
    return isinstance(node, plan.Repartition) and node.by == "key"


def _is_keyed(node: Plan) -> bool:
    is_by_key = getattr(node, "by", "key") == "key" and not isinstance(node, plan.Distinct)
    return hasattr(node, "shuffle") and is_by_key


def _may_be_in_place(node: Plan, source: Plan) -> bool:
    """The front end cannot see how many partitions a shuffle left, or what a loop has placed."""
    while isinstance(source, plan.Elementwise | plan.MapPartitions | plan.Cache):
        source = source.source
    if isinstance(source, plan.Source):
        return source.step.method == "iterate"
    return _is_keyed(source) and _count(source) is None and _count(node) is not None


def _count(node: Plan) -> int | None:
    shuffle: plan.Shuffle | None = node.movement
    return None if shuffle is None else shuffle.partitions


def either_way(
    m: Machine, node: Plan, before: Items, after: Items, raises: Term
) -> tuple[Items, Term]:
    """A step that only moves records makes them plain pairs, but not where it is left out."""
    records = (form for value in v.values_of(before) for _, form in v.options_of(value))
    are_pairs = all(type(record) is tuple and len(record) == 2 for record in records)
    if are_pairs or not isinstance(node, plan.Map | plan.Repartition):
        return after, raises
    runs = m.maybe("the number of partitions decides whether records are taken apart as pairs")
    sides = (runs, after), (t.not_(runs), before)
    rows = [bags.restrict(row, case, row.value) for case, side in sides for row in side.rows]
    return bags.unordered(rows), t.and_(runs, raises)
