"""Captures a program's plan by running it once on generated records."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flowlaw.checkers.rehearsal import rehearsed
from flowlaw.generators import constants, examples
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import Raised
from flowlaw.semantics.reference import Reference, execute
from flowlaw.spec import plan
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import Input
from flowlaw.spec.program import Job

TRIES, COMPARED = 200, 12


@dataclass(frozen=True)
class Trace:
    actions: tuple[plan.Action, ...]
    varies: bool  # other data gave other steps
    layouts: tuple[Layout, ...] = ()  # on which the program returned; the first gave `actions`
    timeout: float = 10

    @property
    def steps(self) -> list[plan.Step]:
        nodes: Any = (x for a in self.actions for x in (*plan.ancestors(a.source), a))
        return list(dict.fromkeys(x.step for x in nodes if x.step.method != "return"))


def trace(
    job: Job,
    inputs: Sequence[Input],
    timeout: float,
    backend: Callable[[Layout, str], Reference] = Reference,
) -> Trace:
    stream = filter(
        None, itertools.islice(examples.examples(inputs, constants.mine([job.function]), 0), TRIES)
    )
    traces: list[Trace] = []
    raised: Any = None

    def runs() -> Iterator[bool]:
        nonlocal raised
        for layout, _ in stream:
            if all(layout.records):
                outcome = execute(job, inputs, run := backend(layout, job.api))
                if isinstance(outcome, Raised):
                    raised = outcome
                else:
                    traces.append(Trace(tuple(run.actions), False, (layout,)))
                yield bool(traces)
            if len(traces) == COMPARED:
                return

    stall = rehearsed(runs(), job.name, timeout)
    if stall and not traces:
        raise stall
    if not traces:
        what = (
            f"{job.name} {raised!r} on every input tried"
            if raised
            else "no records meet the constraints"
        )
        raise FlowlawError(f"{what}. Is the element type right?", raised and raised.where)
    outlines = [[(step.method, step.where) for step in found.steps] for found in traces]
    longest = max(traces, key=lambda found: len(found.steps))
    others = [found.layouts[0] for found in traces if found is not longest]
    varies = any(outline != outlines[0] for outline in outlines)
    return Trace(longest.actions, varies, (*longest.layouts, *others), timeout)
