"""The operators that change one step of a certain family."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from flowlaw.generators.codegen.functions import applied, on_result
from flowlaw.generators.mutation import faults, rewiring, values
from flowlaw.generators.mutation.changes import Change, change_of
from flowlaw.generators.mutation.data_flow import deletion
from flowlaw.generators.mutation.shapes import UNKNOWN
from flowlaw.generators.mutation.steps import SET_OPERATIONS, SourceStep
from flowlaw.generators.porting.operators import BY_KEY, GROUPINGS, JOINS, operation_of
from flowlaw.generators.trace.edits import Node, Site
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.ir.plan import Function

_AGGREGATIONS = (
    (faults.Left, "x"),
    (faults.Right, "y"),
    (faults.LeftTwice, "x, x"),
    (faults.RightTwice, "y, y"),
    (faults.Exchanged, "y, x"),
)


def _on_result(cls: type, change: Function, site: Site) -> Node:
    return rewiring.wrapped(site.unit, cls, lambda f: faults.Then(f, change))


def mapping_replacements(step: SourceStep, dialect: Dialect) -> Iterator[Change]:
    call = step.call
    if step.family == "map" and rewiring.main_node(step.unit, plan.Map):
        for number, value in enumerate(values.replacements(step.gives), 1):
            after = f"{call}.map(lambda v: {value.text.format('v')})"
            change = partial(_on_result, plan.Map, value.make)
            yield change_of(step, after, change, number, value.is_trivial)
    elif step.family == "flatMap" and rewiring.main_node(step.unit, plan.FlatMap):
        for number, value in enumerate(values.OF_FLAT_MAP, 1):
            function = on_result(call.argument(0, "list"), value.text)
            after = str(replace(call, method="flatMap").with_argument(0, function))
            change = partial(_on_result, plan.FlatMap, value.make)
            yield change_of(step, after, change, number, value.is_trivial)


def deletions(family: str, step: SourceStep, dialect: Dialect) -> Iterator[Change]:
    if step.family == family:
        yield deletion(step)


def set_replacements(step: SourceStep, dialect: Dialect) -> Iterator[Change]:
    if step.family not in SET_OPERATIONS:
        return
    left, right = step.call.receiver, step.call.argument(0, "other")

    def operation(name: str, order: int, site: Site) -> Node:
        operands = site.unit.operands[::order]
        return rewiring.set_operation(name, operands, site.unit.step, dialect, step.is_hashable)

    found: list[tuple[str, Any]] = [
        (f"{left}.{name}({right})", partial(operation, name, 1))
        for name in SET_OPERATIONS
        if name != step.family
    ]
    found += [(left, lambda site: site.unit.operands[0]), (right, lambda x: x.unit.operands[1])]
    if step.family == "subtract":
        found.append((f"{right}.subtract({left})", partial(operation, "subtract", -1)))
    for number, (after, change) in enumerate(found, 1):
        yield change_of(step, after, change, number)


def distinct_insertions(step: SourceStep, dialect: Dialect) -> Iterator[Change]:
    if step.family not in ("distinct", "reduce"):
        # Records that were never seen may have no hash either.
        is_hashable = step.is_hashable and step.gives.kind is not None
        yield change_of(
            step,
            f"{step.call}.distinct()",
            lambda site: rewiring.distinct(site.unit, is_hashable),
            is_redundant=operation_of(step.unit) in (*BY_KEY, *GROUPINGS),
        )


def aggregation_replacements(step: SourceStep, dialect: Dialect) -> Iterator[Change]:
    method = step.unit.step.method
    node = rewiring.main_node(step.unit, plan.Combine | plan.Reduce)
    if step.family not in ("aggregation", "reduce") or method == "aggregateByKey" or node is None:
        return
    names: tuple[str, ...] = ("merge",)
    if isinstance(node, plan.Reduce):
        names = ("function",)
    elif operation_of(step.unit) == "reduceByKey" or node.add is node.merge:
        names = ("add", "merge")
    if method == "combineByKey":  # even if it was given one function twice
        names = ("merge",)
    position = {"combineByKey": 2, "foldby": 1}.get(method, 0)
    spelling = "{}"
    if dialect.merges_lists:  # the merging one is spelled last
        position, spelling = max(len(step.call.arguments) - 1, 0), "[{}]"

    def change(adapter: Function, site: Site) -> Node:
        return rewiring.wrapped(site.unit, type(node), adapter, names)

    for number, (adapter, text) in enumerate(_AGGREGATIONS, 1):
        result = applied(step.call.argument(position), spelling.format(text))
        result = result if "," in text else text
        after = step.call.with_argument(position, f"lambda x, y: {result}")
        yield change_of(step, after, partial(change, adapter), number, adapter is faults.Exchanged)


def join_replacements(step: SourceStep, dialect: Dialect) -> Iterator[Change]:
    if step.family not in JOINS:
        return
    sides = [
        (x.parts[1] if x.is_pair else UNKNOWN) if dialect.joins_pairs else x for x in step.reads
    ]
    defaults = [values.default(side) for side in sides]
    join = rewiring.join_of_bags if dialect.pads_with_lists else rewiring.padded_join

    def change(new: str, site: Site) -> Node:
        return join(site.unit, step.family, new, [default.make for default in defaults])

    for number, new in enumerate((name for name in JOINS if name != step.family), 1):
        method = dialect.inner_join if new == "join" else new
        after = str(replace(step.call, method=method))
        was, now = JOINS[step.family][::-1], JOINS[new][::-1]
        filled = [
            f"{defaults[i].text} if v[{i}] is None else v[{i}]" if now[i] > was[i] else f"v[{i}]"
            for i in (0, 1)
        ]
        if filled != ["v[0]", "v[1]"]:
            after += f".mapValues(lambda v: ({', '.join(filled)}))"
        yield change_of(step, after, partial(change, new), number)


def negations(step: SourceStep, dialect: Dialect) -> Iterator[Change]:
    if step.family == "filter":
        after = step.call.with_argument(0, on_result(step.call.argument(0), "not {0}"))
        yield change_of(step, after, partial(_on_result, plan.Filter, faults.opposite))


def order_inversions(step: SourceStep, dialect: Dialect) -> Iterator[Change]:
    if step.family != "sort":
        return
    call, (name, default) = step.call, dialect.direction
    position = int(call.method == "sortBy")
    if position < len(call.arguments):
        after = call.with_argument(position, _negated(call.arguments[position]))
    else:
        keywords = dict(call.keywords)
        keywords[name] = _negated(keywords.get(name, str(default)))
        after = replace(call, keywords=tuple(keywords.items()))
    yield change_of(
        step, after, lambda site: rewiring.wrapped(site.unit, plan.Sort, _flipped, ["ascending"])
    )


def _negated(text: str) -> str:
    return {"True": "False", "False": "True"}.get(text, f"not ({text})")


def _flipped(ascending: Any) -> Any:
    """A direction that the prover holds as a term stays one, and it declines to model that."""
    return not ascending if isinstance(ascending, int | None) else ascending
