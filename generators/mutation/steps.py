"""The steps of a program's source, and the families that the operators know them by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flowlaw.generators.mutation.shapes import Shape
from flowlaw.generators.porting.operators import JOINS, operation_of
from flowlaw.generators.trace.edits import Edit, Node, Site, StepId, Unit
from flowlaw.spec.errors import Location
from flowlaw.spec.frontends.beam import functions, values
from flowlaw.spec.ir import plan
from flowlaw.spec.python.calls import Call

UNARY = ("map", "flatMap", "filter", "distinct", "sort", "aggregation")
SET_OPERATIONS = ("union", "intersection", "subtract")

# Any other transformation, such as `mapValues`, is of the family "other".
_METHODS = {
    "map": "map Map MapTuple starmap",
    "flatMap": "flatMap FlatMap FlatMapTuple ParDo flatten",
    "filter": "filter Filter remove",
    "distinct": "distinct Distinct RemoveDuplicates",
    "sort": "sortBy sortByKey orderBy orderByKey",
    "aggregation": "reduceByKey aggregateByKey combineByKey CombinePerKey foldby",
    "reduce": "CombineGlobally",
}
_FAMILY_OF = {method: family for family, names in _METHODS.items() for method in names.split()}


def family_of(unit: Unit) -> str | None:
    """Return the family of a step, or None if no operator applies to it."""
    method, operation = unit.step.method, operation_of(unit)
    if isinstance(unit.last, plan.Action):
        is_users = method in ("reduce", "treeReduce", "fold")
        return "reduce" if is_users and isinstance(unit.last, plan.Reduce) else None
    if operation is None or not unit.operands or lists_groups(unit.last):
        return None
    if operation in (*SET_OPERATIONS, *JOINS):
        return operation if len(unit.operands) == 2 else "other"
    has_several_outputs = any(isinstance(f, functions.HasTag) for f in functions_of(unit))
    if has_several_outputs or len(unit.operands) > 1:
        return "other"
    return _FAMILY_OF.get(method, "other")


def is_cache(unit: Unit) -> bool:
    return all(isinstance(node, plan.Cache) for node in unit.nodes)


def lists_groups(node: Node) -> bool:
    """Return whether this node only readies Beam's groups for the function that reads them."""
    listings = values.with_list, values.with_lists
    return isinstance(node, plan.Map) and any(node.function is f for f in listings)


def functions_of(unit: Unit) -> list[Any]:
    if isinstance(unit.last, plan.Reduce):
        return [unit.last.function]
    return [f for node in unit.nodes if isinstance(node, plan.Plan) for f in node.functions]


def line_of(step: StepId) -> tuple[Location | None, str, int]:
    """Return what all rounds of a step share, and so do calls of its method on the same line."""
    return step.where, step.method, len(step.loop)


@dataclass(frozen=True, eq=False)
class SourceStep:
    """One call in the source. A loop or a helper may make it many times in a run."""

    number: int
    family: str
    ids: tuple[StepId, ...]  # those that were seen
    period: int  # how many calls of this method its line holds
    unit: Unit  # as one run made it
    call: Call
    reads: tuple[Shape, ...]
    gives: Shape
    is_hashable: bool
    is_fixed: bool  # its arguments are the same in every run and round
    can_see: frozenset[StepId]  # the steps that always exist by the time it is first run

    @property
    def where(self) -> Location | None:
        return self.ids[0].where

    def is_made_as(self, step: StepId) -> bool:
        first = self.ids[0]
        return line_of(step) == line_of(first) and (step.ordinal - first.ordinal) % self.period == 0

    def edit(self, change: Callable[[Site], Node | None]) -> Edit:
        """Return the edit that changes this step each time it is made."""
        return lambda site: (
            change(site)
            if self.is_made_as(site.id) and family_of(site.unit) == self.family
            else None
        )
