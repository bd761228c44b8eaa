"""Runs of a program in which a declared loop stays a loop: its body is traced once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from flowlaw.generators.data import examples
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.errors import FlowlawError, Location, Refused
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.jobs.job import Job

TRIES = 200


class LoopVariable(plan.Cache):
    """A dataset of a loop's state, at the start of a round or after the last."""


@dataclass(frozen=True)
class Performed:
    action: plan.Action
    result: Any


@dataclass(frozen=True)
class Loop:
    where: Location | None
    rounds: Any
    condition: Callable[[Any], Any] | None
    is_tuple: bool
    heads: list[LoopVariable]  # each stands on what enters the loop
    body: list["Event"]
    ends: list[LoopVariable]  # each stands on what a round leaves


Event = Performed | Loop


@dataclass(frozen=True)
class Run:
    plain: dict[int, Any]
    events: list[Event]
    result: Any  # with a `Performed` in place of each dataset


class _Tracer(Reference):
    keeps_loops = True

    def __init__(self, layout: Layout, dialect: Dialect) -> None:
        super().__init__(layout, dialect)
        self.events: list[Event] = []

    def perform(self, action: plan.Action) -> Any:
        result = super().perform(action)
        if not isinstance(action, plan.Probe):
            self.events.append(Performed(action, result))
        return result

    def iterate(self, step: Any, condition: Any, n: int, data: Any) -> Any:
        where, outside = self.locate(), self.events

        def variables(state: Any) -> tuple[list[LoopVariable], Any]:
            parts = state if isinstance(state, tuple) else (state,)
            if not all(isinstance(part, Dataset) for part in parts):
                raise Refused("this loop cannot be printed: not all of its state is datasets")
            nodes = [LoopVariable(x._build(), step=plan.Step("iterate", where)) for x in parts]
            datasets = tuple(x._derive(node) for x, node in zip(parts, nodes, strict=True))
            return nodes, datasets if isinstance(state, tuple) else datasets[0]

        heads, state = variables(data)
        body: list[Event] = []
        self.events = body
        ends, state = variables(step(state))
        self.events = outside
        outside.append(Loop(where, n, condition, isinstance(data, tuple), heads, body, ends))
        return state

    def collected(self, result: Any) -> Any:
        if isinstance(result, Dataset):
            value, last = result._collect(), self.events[-1]  # one of Dask's items gives a value
            is_records = isinstance(last, Performed) and isinstance(last.action, plan.Collect)
            return self.events.pop() if is_records else value
        if any(isinstance(x, Performed) and x.result is result for x in self.events):
            return result
        if type(result) in (tuple, list):
            return type(result)(map(self.collected, result))
        if type(result) is dict:
            return {key: self.collected(value) for key, value in result.items()}
        return result


def runs(job: Job, inputs: Sequence[Input]) -> Iterator[Run]:
    """Yield runs on generated records, leaving out those that raise."""
    for layout, _ in examples.first_examples(job.function, inputs, TRIES):
        if not all(layout.records):
            continue
        session = Session(tracer := _Tracer(layout, job.dialect))
        plain = {i: layout[i][0][0] for i, given in enumerate(inputs) if given.plain}
        run = None
        try:
            with suppress(Exception), job.running(session):
                result = tracer.collected(job.function(*job.arguments(session, len(inputs), plain)))
                run = Run(plain, tracer.events, result)
        except Refused as refusal:
            raise FlowlawError(refusal.error.message, refusal.error.where) from None
        if run is not None:
            yield run
