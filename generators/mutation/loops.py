"""The operators for loops: those that `iterate` declares, and plain ones that carry a dataset."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from flowlaw.generators.codegen.functions import on_result
from flowlaw.generators.mutation import faults, rewiring
from flowlaw.generators.mutation.changes import Change
from flowlaw.generators.mutation.steps import SourceStep, is_cache
from flowlaw.generators.mutation.survey import Survey
from flowlaw.generators.trace.edits import Loop, LoopEdit, Node, Site, StepId, Unit
from flowlaw.spec.frontends.adapters import identity
from flowlaw.spec.frontends.bag.delta import has_work
from flowlaw.spec.ir import terms
from flowlaw.spec.ir.plan import Plan, Step
from flowlaw.spec.python.calls import Call, CallSite

# How a step reads the state that its round began with: for each operand, () if it is that state,
# None if it does not depend on it, and else the route from there.
Route: TypeAlias = tuple["Route | None", ...]

MOST_ROUND_STEPS = 200


def changes(survey: Survey, steps: Sequence[SourceStep]) -> Iterator[tuple[str, Change]]:
    """Yield each change with its operator. Loops are numbered by themselves, declared first."""
    loops = [_of_declared(*found) for found in survey.loops.values()]
    loops += filter(None, (_of_plain(survey, steps, step) for step in steps))
    for number, found in enumerate(loops, 1):
        for operator, change in found.items():
            yield operator, replace(change, label=str(number))


def _plus(count: Any, more: int) -> Any:
    return terms.add(count, terms.const(more)) if isinstance(count, terms.Term) else count + more


def _of_declared(loop: Loop, written: Call | None) -> dict[str, Change]:
    method, idle = "iterate", "lambda data: data"
    parameters: tuple[str, ...] = "step", "n", "data"
    if loop.condition is has_work:  # the user did not write this condition
        method, idle = "iterate_delta", "lambda solution, workset: (solution, workset)"
        parameters = "step", "n", "solution", "workset"
    elif loop.condition is not None:
        method, parameters = "iterate_while", ("step", "condition", "n", "data")
    call = Call("flowlaw", method, parameters)
    if written and written.method == method and not (written.keywords or written.unpacks):
        call = written
    count = parameters.index("n")

    def change(position: int, text: str, edit: Callable[[Loop], Loop]) -> Change:
        return Change(
            "",
            loop.where,
            str(call),
            str(call.with_argument(position, text)),
            (LoopEdit(lambda other: edit(other) if other.place == loop.place else None),),
        )

    found = {
        "LRI": change(count, f"{call.argument(count)} + 1", lambda x: replace(x, n=_plus(x.n, 1))),
        "LRD": change(count, f"{call.argument(count)} - 1", lambda x: replace(x, n=_plus(x.n, -1))),
        "LSD": change(0, idle, lambda x: replace(x, step=identity)),
    }
    if "condition" in parameters:
        found["NLC"] = change(1, on_result(call.argument(1), "not {0}"), _with_condition_negated)
    return found


def _with_condition_negated(loop: Loop) -> Loop:
    return replace(loop, condition=loop.condition and faults.Then(loop.condition, faults.opposite))


def _of_plain(survey: Survey, steps: Sequence[SourceStep], last: SourceStep) -> dict[str, Change]:
    """Return the changes to the plain loop whose rounds end in the step `last`, if there is one.

    The loop's header is not in the plan, so it is the first round that is repeated or left out.
    """
    rounds = sorted(last.ids, key=lambda step: step.ordinal)
    if len(rounds) < 2 or any(step.loop for step in rounds):
        return {}
    owners = {name: step for step in steps for name in step.ids}
    routes = {_route(survey, owners, a, b) for a, b in zip(rounds[1:], rounds, strict=False)}
    header = next(filter(None, (site.loop() for site in _sites(survey, rounds[0]))), None)
    if len(routes) > 1 or not (route := routes.pop()) or header is None:
        return {}

    def change(after: str, edit: Callable[[Site], Node | None]) -> Change:
        where, text = header
        return Change("", where, text, f"{text}  # {after}", (last.edit(edit),), last.ids)

    def in_first_round(edit: Callable[[Site], Node], site: Site) -> Node | None:
        return edit(site) if site.id.ordinal < last.period else None

    def skipped(site: Site) -> Node:
        return _state(site.unit, route)

    def repeated(site: Site) -> Any:
        return _again(site.unit, route, site.unit.last, site.unit.step)

    return {
        "LRI": change("with the first round done twice", partial(in_first_round, repeated)),
        "LRD": change("without the first round", partial(in_first_round, skipped)),
        "LSD": change("with each round leaving its dataset as it was", skipped),
    }


def _sites(survey: Survey, step: StepId) -> Sequence[CallSite]:
    """Return the calls that led to a step. Of a Beam transform, only the line is known."""
    line = [CallSite(step.where.file, step.where.line, None)] if step.where else []
    return survey.sightings[step].stack or line


def _route(
    survey: Survey, owners: dict[StepId, SourceStep], end: StepId, state: StepId
) -> Route | None:
    """Return the route from the `end` of a round to the `state` that the round before left."""

    def round_of(name: StepId) -> int:
        return name.ordinal // owners[name].period

    visits = iter(range(MOST_ROUND_STEPS))

    def follow(name: StepId | None) -> Route | None:
        if name == state:
            return ()
        if name is None or (name in owners and round_of(name) < round_of(end)):
            return None
        if is_cache(survey.sightings[name].unit):  # the first round may start from none
            return follow(survey.sightings[name].operands[0])
        if next(visits, None) is None:
            raise OverflowError
        route = tuple(map(follow, survey.sightings[name].operands))
        return None if all(part is None for part in route) else route

    try:
        return follow(end)
    except OverflowError:
        return None


def _behind_caches(dataset: Plan) -> Unit:
    unit = Unit(dataset)
    return _behind_caches(unit.operands[0]) if is_cache(unit) else unit


def _state(unit: Unit, route: Route) -> Plan:
    operand, rest = next(x for x in zip(unit.operands, route, strict=True) if x[1] is not None)
    return _state(_behind_caches(operand), rest) if rest else operand


def _again(unit: Unit, route: Route, state: Any, step: Step) -> Any:
    """Return a copy of the round that ends in `unit`, which starts from `state`."""

    def operand(old: Plan, rest: Route | None) -> Any:
        if rest is None:
            return old
        return _again(_behind_caches(old), rest, state, step) if rest else state

    return rewiring.copied(unit, list(map(operand, unit.operands, route)), step)
