"""A pipeline that has been read once, and from which each run makes its own plan."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from flowlaw.spec.frontends.adapters import as_key, identity
from flowlaw.spec.frontends.beam.functions import View
from flowlaw.spec.frontends.beam.values import BundleKeys
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.ir import plan
from flowlaw.spec.symbolic.values import Poison

T = TypeVar("T")


class PCollection(Dataset[T]):
    """What a Beam program takes and returns. The program itself only ever sees real ones."""

    shape: Any = None  # of an input's declared type


@dataclass(frozen=True)
class Typed:
    """Stands for a PCollection among a program's arguments."""

    shape: Any = None


@dataclass(frozen=True)
class Node:
    """A plan node to be. Its parents are places in the graph."""

    make: Callable[..., plan.Plan]
    parents: tuple[int, ...]
    fields: dict[str, Any]
    step: plan.Step
    has_sides: bool = False


@dataclass(frozen=True)
class Side:
    """Stands for a side input among a function's arguments."""

    place: int
    read: plan.Function
    step: plan.Step


@dataclass(frozen=True)
class Entering:
    """Puts a timed record of an input into the global window."""

    ignores_time: bool = True  # the program seems to, so that the input needs no timestamps

    def __call__(self, timed: Any) -> tuple[Any, Any, None]:
        return timed[0], timed[1], None


def _windowed(given: Dataset[Any], entering: Entering) -> plan.Plan:
    values = given._plan()
    timed = given._timed or plan.Map(values, as_key, step=values.step)
    return plan.Map(timed, entering, step=values.step)


@dataclass(frozen=True)
class Output:
    place: int


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    result: Any  # what the program returned, with an `Output` for each PCollection
    unused: tuple[int, ...]  # Beam runs these too
    shared: frozenset[int]  # and these once, however many steps read them


def replaced(value: Any, cls: Any, new: Callable[[Any], Any]) -> Any:
    """Return `value` with each `cls` replaced, in containers and in the front end's adapters."""
    kind = type(value)
    if isinstance(value, cls):
        return new(value)
    if kind in (tuple, list) or (isinstance(value, tuple) and hasattr(kind, "_make")):
        return getattr(kind, "_make", kind)(replaced(part, cls, new) for part in value)
    if kind is dict:
        return {name: replaced(part, cls, new) for name, part in value.items()}
    is_adapter = dataclasses.is_dataclass(kind) and kind.__module__.startswith(__package__)
    if is_adapter and not isinstance(value, Poison):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(kind)}
        return kind(**replaced(fields, cls, new))
    return value


def instantiate(
    graph: Graph, session: Session, arguments: Sequence[Any], adopt: plan.Function = identity
) -> Any:
    """Return the program's result on `arguments`. `adopt` hands a list over to the backend."""
    backend = session.backend
    plans: list[plan.Plan] = []
    collected: dict[int, Any] = {}

    def side_input(side: Side) -> Any:
        if side.place not in collected:
            records = backend.perform(plan.Collect(plans[side.place], step=side.step))
            collected[side.place] = backend.snapshot(records)
        if type(records := collected[side.place]) is list:
            with suppress(Exception):
                return side.read(records)
        return View(side.read, records)

    for node in graph.nodes:
        fields = replaced(node.fields, Side, side_input) if node.has_sides else node.fields
        if node.make is plan.Source:
            given, entering = arguments[fields["index"]], fields.get("entering")
            plans.append(given._plan() if entering is None else _windowed(given, entering))
            continue
        if node.make is plan.Records:
            fields = fields | {"records": adopt(list(fields["records"]))}
        elif fields.get("function") is BundleKeys:
            fields = {"function": BundleKeys()}
        plans.append(node.make(*(plans[i] for i in node.parents), **fields, step=node.step))
        if len(plans) - 1 in graph.shared:
            plans[-1] = plan.Cache(plans[-1], step=node.step)
    for place in graph.unused:
        backend.perform(plan.Count(plans[place], step=plans[place].step))
    return replaced(graph.result, Output, lambda out: PCollection(session, plans[out.place]))
