"""Reads a program as a stream: each step is a component, and its inputs never end.

Labels follow from the plan. A key is a gate only where the prover shows that the order of one
key's records does not matter, since a seal does nothing about that order.
"""

import inspect
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.independence import Independence
from flowlaw.checkers.surveys import exploration, tracer
from flowlaw.checkers.verdict import Verdict
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Rows
from flowlaw.semantics.physical.choices import Facts
from flowlaw.semantics.physical.kept_fields import inferred_facts
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.access import fields
from flowlaw.spec.access.fields import Fields, is_within
from flowlaw.spec.errors import FlowlawError, OutOfTime
from flowlaw.spec.frontends.adapters import unwrap
from flowlaw.spec.frontends.windows.spans import ByWindow
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Plan
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.streams.graph import PATH_LABELS, Attributes, Component, Graph, Path, Stream

Seals = Mapping[str, str | int | Iterable[str | int]]
Node = Plan | plan.Action
KEY = (0,)
WINDOW = ("window",)  # an attribute of each record that enters a grouping by windows


@dataclass(frozen=True)
class _Route:
    """A path whose attributes are still fields. An empty gate is `*`."""

    label: Any
    lineage: frozenset[tuple[fields.Path, fields.Path]] = frozenset()
    gate: Fields = frozenset()

    def then(self, later: "_Route") -> "_Route":
        lineage = {(a, d) for a, b in self.lineage for c, d in later.lineage if b == c}
        earlier_gate = frozenset(a for a, b in self.lineage if b in later.gate)
        return replace(self.beside(replace(later, gate=earlier_gate)), lineage=frozenset(lineage))

    def beside(self, other: "_Route") -> "_Route":
        gates = [route.gate for route in (self, other) if route.label == "OW"]
        gate = frozenset.intersection(*gates) if gates else frozenset()
        label = max(self.label, other.label, key=PATH_LABELS.index)
        return _Route(label, self.lineage & other.lineage, gate)


_UNGATED = _Route("OW")


def stream_graph(
    job: Job, inputs: Sequence[Input], seals: Seals, options: Options
) -> tuple[Graph, Verdict]:
    """Return the graph of `job`, and the verdict on its independence of order that it rests on."""
    inputs = [replace(x, ordered=False) for x in inputs]
    sealed = _sealed(job, inputs, seals)
    graph = partial(_graph, job, inputs, sealed, options)
    return exploration.confined(graph, job, inputs, options.timeout)


def _graph(
    job: Job, inputs: Sequence[Input], sealed: dict[int, Attributes], options: Options
) -> tuple[Graph, Verdict]:
    trace = tracer.trace(job, inputs, options.timeout)
    with exploration.in_time(job, options.timeout):
        outcome = execute(job, inputs, Reference(trace.layouts[0], job.dialect))
    actions = [a for a in trace.actions if not isinstance(a, plan.Probe | plan.CountPartitions)]
    if not actions and isinstance(outcome, dict):
        message = f"{job.name} returns a dict and runs nothing; if that is a graph, give the dict"
        raise FlowlawError(message, job.where)
    if not actions:
        raise FlowlawError(f"{job.name} runs nothing; return its result", job.where)
    if trace.varies:
        message = f"the steps of {job.name} depend on its data, so it is no fixed graph of streams"
        raise FlowlawError(message, job.where)
    verdict = inquiry.answer(Independence([job], inputs, options))
    routes = _routes(
        actions, inputs, verdict, _only_returns(actions, outcome), sandbox.left(options.timeout)
    )
    return _Wiring(routes, sealed, verdict.proved).graph(), verdict


def _sealed(job: Job, inputs: Sequence[Input], seals: Seals) -> dict[int, Attributes]:
    numbers = {job.input_name(i): i for i, x in enumerate(inputs) if not x.plain}
    if not isinstance(seals, Mapping):
        raise FlowlawError(f"seals= maps the name of an input to its fields, and is not {seals!r}")
    found = {}
    for name, given in seals.items():
        if name not in numbers:
            known = ", ".join(numbers) or "none"
            raise FlowlawError(
                f"{job.name} has no input {name!r} to seal. It has: {known}", job.where
            )
        names = list(map(_attribute, _fields_of(inputs[numbers[name]])))
        key: set[str] = set()
        is_one = isinstance(given, str) or not isinstance(given, Iterable)
        for field in [given] if is_one else given:  # type: ignore[union-attr]
            if inputs[numbers[name]].untimed and field != "millis":
                field = f"value.{field}".removesuffix(".record")
            if not (inner := [x for x in names if f"{x}.".startswith(f"{field}.")]):
                message = f"{name} has no field {field!r} to seal. It has: {', '.join(names)}"
                raise FlowlawError(message, job.where)
            key.update(inner)
        if not key:
            raise FlowlawError(f"the seal of {name} needs at least one field", job.where)
        found[numbers[name]] = frozenset(key)
    return found


def _fields_of(described: Input) -> list[fields.Path]:
    return list(fields.leaves(described.type)) if described.type else [()]


def _attribute(field: fields.Path) -> str:
    return ".".join(map(str, field)) or "record"


def _results_in(outcome: Any) -> list[Any]:
    if not isinstance(outcome, tuple | list | dict):
        return [outcome]
    parts = outcome.values() if isinstance(outcome, dict) else outcome
    return [result for part in parts for result in _results_in(part)]


def _only_returns(actions: Sequence[plan.Action], outcome: Any) -> bool:
    """Whether the program returns what it collects, as it is, and nothing besides."""
    results = _results_in(outcome)
    collects = sum(isinstance(action, plan.Collect) for action in actions)
    return len(results) == collects and all(isinstance(result, Rows) for result in results)


def _routes(
    actions: Sequence[plan.Action],
    inputs: Sequence[Input],
    verdict: Verdict,
    only_returns: bool,
    timeout: float,
) -> dict[Node, list[_Route]]:
    """Return, parents first, the route into each node from each of its parents."""
    nodes = list(plan.ancestors(*(action.source for action in actions)))
    facts = dict.fromkeys(nodes, Facts())
    with suppress(OutOfTime), sandbox.until(time.monotonic() + timeout):
        facts = dict(zip(nodes, inferred_facts(nodes, inputs), strict=True))
    has_arguments = any(x.plain for x in inputs)
    routes: dict[Node, list[_Route]] = {}
    held: dict[Plan, Fields] = {}
    driver_has_read = False
    for action in actions:
        for node in (x for x in plan.ancestors(action.source) if x not in routes):
            is_closure = any(map(_holds_values, node.functions))
            # What a closure copies was seen for one value of the program's arguments only.
            known = replace(facts[node], copies={}) if has_arguments and is_closure else facts[node]
            routes[node] = [_route(node, held[x], known, verdict.proved) for x in node.parents]
            if driver_has_read and is_closure:  # it may hold a result that is still changing
                routes[node] = [_UNGATED] * len(node.parents)
            held[node] = frozenset(new for route in routes[node] for _, new in route.lineage)
            if isinstance(node, plan.Source):
                held[node] = frozenset(_fields_of(inputs[node.index]))
        is_collected = isinstance(action, plan.Collect) and (
            only_returns or action.step.method == "return"
        )
        is_output = is_collected or isinstance(action, plan.Save)
        routes[action] = [_Route("CR", _kept(held[action.source])) if is_output else _UNGATED]
        driver_has_read |= not isinstance(action, plan.Save) and action.step.method != "return"
    if verdict.counterexample is not None:
        _blame(routes, verdict.counterexample.where)
    return routes


def _holds_values(function: Any) -> bool:
    inner = unwrap(function)
    if inspect.isfunction(inner):
        return bool(inner.__closure__ or inner.__defaults__ or inner.__kwdefaults__)
    return not inspect.isbuiltin(inner)


def _route(node: Plan, given: Fields, facts: Facts, keys_are_gates: bool) -> _Route:
    traced = frozenset(field for field in given if is_within(field, KEY))
    key = traced | {x for x in facts.key if not any(is_within(field, x) for field in traced)}
    match node:
        case plan.Filter() | plan.Cache() | plan.Repartition():
            return _Route("CR", _kept(given))
        case plan.Union() | plan.Distinct():
            return _Route("CW", _kept(given))
        case plan.Elementwise():
            lineage = {
                (field, new + field[len(old) :])
                for new, old in facts.copies.items()
                for field in given
                if is_within(field, old)
            }
            return _Route("CR", frozenset(lineage))
        case plan.Product():
            return _Route("CW")
        case plan.Join(keep_left=False, keep_right=False) | plan.SemiJoin(matched=True):
            # A late record repeats old values of the other side, so only the key stays sealed.
            return _Route("CW", _kept(traced))
        case plan.Join() | plan.SemiJoin():
            return _Route("OW", _kept(traced), key)
        case plan.Combine() | plan.GroupByKey() | plan.CoGroup() if keys_are_gates:
            return _Route("OW", _kept(traced), key)
    return _UNGATED


def _kept(given: Fields) -> frozenset[tuple[fields.Path, fields.Path]]:
    return frozenset((field, field) for field in given)


def _blame(routes: dict[Node, list[_Route]], where: object) -> None:
    """Make sure that an order which was seen to matter shows in the labels."""
    if not any(_UNGATED in each for each in routes.values()):
        blamed = [x for x in routes if routes[x] and x.step.where == where]
        for node in blamed or [x for x in routes if isinstance(x, plan.Action)]:
            routes[node] = [_UNGATED] * len(routes[node])


def _parents(node: Node) -> tuple[Plan, ...]:
    return (node.source,) if isinstance(node, plan.Action) else node.parents


def _groups_by_window(node: Node) -> bool:
    return isinstance(node, Plan) and any(isinstance(f, ByWindow) for f in node.functions)


def _numbered(name: str, count: int) -> str:
    return name if count == 1 else f"{name}_{count}"


class _Wiring:
    """Joins the nodes of each step into one component."""

    def __init__(
        self, routes: Mapping[Node, list[_Route]], sealed: Mapping[int, Attributes], is_proved: bool
    ) -> None:
        self._sealed, self._keys_are_gates = sealed, is_proved
        self._windowed = {node.step for node in routes if _groups_by_window(node)}
        self._results: list[Node] = []
        # For each node of a step, the routes to it from the nodes outside that feed the step.
        self._steps: dict[plan.Step, dict[Node, dict[Plan, _Route]]] = {}
        for node, each in routes.items():
            if isinstance(node, plan.Action):
                is_bare = node.step.method == "return" and each[0].label == "CR"
                if is_bare and node.source.parents:
                    self._results.append(node.source)
                    continue
                self._results.append(node)
            if each:
                self._add(node, each)
        fed = (x for step in self._steps.values() for found in step.values() for x in found)
        self._names: dict[plan.Step, str] = {}
        self._ports: dict[Node, str] = {}
        self._name({*fed, *self._results})

    def _add(self, node: Node, routes: Sequence[_Route]) -> None:
        inside = self._steps.setdefault(node.step, {})
        found: dict[Plan, _Route] = {}
        for parent, last in zip(_parents(node), routes, strict=True):
            ways = {x: way.then(last) for x, way in inside.get(parent, {}).items()}
            for origin, way in (ways or {parent: last}).items():
                found[origin] = found[origin].beside(way) if origin in found else way
        inside[node] = found

    def _name(self, used: Collection[Node]) -> None:
        counts: Counter[str] = Counter()
        for step, inside in self._steps.items():
            method = step.method.replace(".", "_")
            counts[method] += 1
            self._names[step] = _numbered(method, counts[method])
            for count, node in enumerate((x for x in inside if x in used), 1):
                self._ports[node] = f"{self._names[step]}.{_numbered('out', count)}"

    def _gated(self, route: _Route, step: plan.Step) -> _Route:
        if step in self._windowed and self._keys_are_gates:
            return replace(route, gate=route.gate | {WINDOW})
        return route

    def graph(self) -> Graph:
        components, streams = [], []
        for step, inside in self._steps.items():
            outputs = {x: self._ports[x].partition(".")[2] for x in inside if x in self._ports}
            origins = dict.fromkeys(origin for node in outputs for origin in inside[node])
            inputs = {
                x: x.step.method if isinstance(x, plan.Source) else _numbered("in", count)
                for count, x in enumerate(origins, 1)
            }
            paths = tuple(
                _path(inputs[origin], output, self._gated(route, step), step)
                for node, output in outputs.items()
                for origin, route in inside[node].items()
            )
            components.append(Component(self._names[step], paths, where=step.where))
            for origin, interface in inputs.items():
                seal = self._sealed.get(origin.index) if isinstance(origin, plan.Source) else None
                seal = frozenset(WINDOW) if step in self._windowed else seal
                target = components[-1].port(interface)
                streams.append(Stream(self._ports.get(origin), target, seal, where=step.where))
        streams += [Stream(self._ports[node], None) for node in dict.fromkeys(self._results)]
        return Graph(tuple(components), tuple(streams))


def _path(source: str, target: str, route: _Route, step: plan.Step) -> Path:
    gate = frozenset(map(_attribute, route.gate)) or None
    lineage = frozenset((_attribute(old), _attribute(new)) for old, new in route.lineage)
    return Path(source, target, route.label, gate, step.where, lineage)
