"""The nodes that take a step's place in a mutant."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from flowlaw.generators.mutation import faults, hashing
from flowlaw.generators.mutation.steps import lists_groups
from flowlaw.generators.porting.operators import JOINS
from flowlaw.generators.trace.edits import Node, Site, Unit, parents_of, with_parents
from flowlaw.spec.frontends import adapters
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.ir.plan import Function, Plan, Step


def main_node(unit: Unit, cls: Any) -> Any:
    """Return the last node of this class in a step, if any. Others are its front end's own."""
    return next((node for node in reversed(unit.nodes) if isinstance(node, cls)), None)


def with_main_node(unit: Unit, cls: Any, change: Callable[[Any], Node]) -> Node:
    main, nodes = main_node(unit, cls), iter(unit.nodes)
    return unit.rewritten(lambda node: change(node) if next(nodes) is main else node)


def wrapped(unit: Unit, cls: Any, wrap: Function, names: Sequence[str] = ("function",)) -> Node:
    """Return the step with the named functions of its main node passed through `wrap`."""
    return with_main_node(
        unit, cls, lambda node: replace(node, **{x: wrap(getattr(node, x)) for x in names})
    )


def copied(unit: Unit, operands: Sequence[Plan], step: Step) -> Any:
    """Return the nodes of `unit` on other operands, as a part of `step`."""
    given = iter(operands)

    def copy(node: Node) -> Node:
        parents = [copy(x) if x.step is unit.step else next(given) for x in parents_of(node)]
        changes: dict[str, Any] = {"step": step}
        if shuffle := node.movement:  # these operands may be placed otherwise
            changes["shuffle"] = replace(shuffle, skipped=False)
        return with_parents(node, tuple(parents), **changes)  # type: ignore[arg-type]

    return copy(unit.last)


def _by_equality(operands: Sequence[Plan], step: Step, build: Callable[..., Plan]) -> Plan:
    """Apply an operation that hashes records to records that have no hash."""
    result = build(*(plan.Map(x, hashing.frozen, step=step) for x in operands))
    return plan.Map(result, hashing.thawed, step=step)


def distinct(unit: Unit, is_hashable: bool) -> Plan:
    def build(source: Any) -> Plan:
        return plan.Distinct(source, step=unit.step)

    last: Any = unit.last
    return build(last) if is_hashable else _by_equality([last], unit.step, build)


def set_operation(
    name: str, operands: Sequence[Plan], step: Step, dialect: Dialect, hashes: bool
) -> Plan:
    """Return the operation as `flowlaw.Bag` defines it for its programs, and else as PySpark."""
    if name == "union":
        return plan.Union(*operands, step=step)

    def build(*sides: Plan) -> Plan:
        left, right = (plan.Map(side, adapters.as_key, step=step) for side in sides)
        kept = plan.SemiJoin(left, right, name == "intersection", step=step)
        records = plan.Map(kept, adapters.key_of, step=step)
        drops_duplicates = name == "intersection" and not dialect.intersects_bags
        return plan.Distinct(records, step=step) if drops_duplicates else records

    return build(*operands) if hashes else _by_equality(operands, step, build)


def padded_join(unit: Unit, old: str, new: str, defaults: Sequence[Function]) -> Node:
    """Return the join `new`, with a default where `old` never gave None for an absent side."""
    fills = [
        faults.OrDefault(default) if is_absent and not was_absent else adapters.identity
        for default, was_absent, is_absent in zip(
            defaults, JOINS[old][::-1], JOINS[new][::-1], strict=True
        )
    ]

    def change(join: plan.Join) -> Plan:
        other = replace(join, keep_left=JOINS[new][0], keep_right=JOINS[new][1])
        if all(fill is adapters.identity for fill in fills):
            return other
        return plan.Map(other, adapters.OnValue(faults.OnPair(*fills)), step=unit.step)

    return with_main_node(unit, plan.Join, change)


def join_of_bags(unit: Unit, old: str, new: str, defaults: Sequence[Function]) -> Node:
    """The same for `flowlaw.Bag`, where a side that may be absent is a bag of at most one."""
    fills = [
        faults.as_group if was_optional else faults.Unboxed(default)
        for default, was_optional in zip(defaults, JOINS[old][::-1], strict=True)
    ]
    step = unit.step
    left, right = (plan.Map(x, adapters.OnValue(faults.boxed), step=step) for x in unit.operands)
    joined = plan.Join(left, right, *JOINS[new], step=step)
    return plan.Map(joined, adapters.OnValue(faults.OnPair(*fills)), step=step)


def bypassed(site: Site) -> Node:
    """Return a unary step's operand. Beam's groups still become lists, as the step had them do."""
    first = site.unit.nodes[0]
    return first if lists_groups(first) else site.unit.operands[0]
