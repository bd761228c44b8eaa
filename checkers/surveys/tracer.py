"""Captures a program's plan by running it once on generated records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from flowlaw.checkers.driver import discretion
from flowlaw.checkers.surveys import exploration
from flowlaw.generators.data import examples
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.jobs.job import Job

TRIES, COMPARED = 200, 12
COMPARED_STEPS = 6_000  # in all, so that a long program is run only twice


@dataclass(frozen=True)
class Trace:
    actions: tuple[plan.Action, ...]
    varies: bool  # other data gave other steps
    layouts: tuple[Layout, ...] = ()  # on which the program returned; the first gave `actions`
    has_queries: bool = False  # it has made DataFrames too

    @cached_property
    def steps(self) -> list[plan.Step]:
        seen: set[plan.Plan] = set()
        steps: list[plan.Step] = []
        for action in self.actions:
            seen.update(nodes := list(plan.ancestors(action.source, skipped=seen)))
            steps += [*(node.step for node in nodes), action.step]
        return [step for step in dict.fromkeys(steps) if step.method != "return"]


@dataclass(frozen=True)
class Outline:
    """What is left of a trace outside the sandbox, since a plan holds the user's live functions."""

    steps: tuple[tuple[str, Location | None], ...]
    varies: bool
    layouts: tuple[Layout, ...]
    timeout: float
    is_of_frames: bool = False


def outline(
    job: Job, inputs: Sequence[Input], timeout: float, tested: Sequence[Layout] = ()
) -> Outline:
    """A job of DataFrames is first tried on the `tested` rows."""

    def outlined() -> Outline:
        found = None if job.is_of_tables else trace(job, inputs, timeout)
        if found is not None and not found.has_queries:
            steps = tuple((step.method, step.where) for step in found.steps)
            return Outline(steps, found.varies, found.layouts, timeout)
        from flowlaw.checkers.surveys import frame_steps

        with exploration.in_time(job, timeout):
            calls, layout, varies = frame_steps.traced(
                job, inputs, found.layouts if found else tested
            )
        steps = tuple((step.method, step.where) for step in calls)
        return Outline(steps, varies, (layout,), timeout, is_of_frames=True)

    return exploration.confined(outlined, job, inputs, timeout)


def require_records(job: Job) -> None:
    if job.is_of_tables:
        raise FlowlawError("this does not take DataFrames or SQL", job.where)


def trace(
    job: Job,
    inputs: Sequence[Input],
    timeout: float,
    backend: Callable[[Layout, Dialect], Reference] = Reference,
) -> Trace:
    require_records(job)
    traces: list[Trace] = []
    raised: Raised | None = None

    def runs() -> Iterator[bool]:
        nonlocal raised
        steps = 0
        for layout, _ in examples.first_examples(job.function, inputs, TRIES):
            if all(layout.records):
                outcome = execute(job, inputs, run := backend(layout, job.dialect))
                if isinstance(outcome, Raised):
                    raised = outcome
                else:
                    traces.append(Trace(tuple(run.actions), False, (layout,), bool(run.queries)))
                    steps += len(traces[-1].steps)
                yield bool(traces)
            if len(traces) == COMPARED or (len(traces) > 1 and steps > COMPARED_STEPS):
                return

    stall = exploration.explored(runs(), job, timeout)
    if stall and not traces:
        raise stall
    if not traces and raised is None:
        raise FlowlawError("no records meet the constraints; give a sample(...) of them")
    if not traces and raised is not None:
        what = discretion.masked(raised, inputs)
        message = f"{job.name} {what} on every input tried. Is the element type right?"
        raise FlowlawError(message, raised.where)
    outlines = [[(step.method, step.where) for step in found.steps] for found in traces]
    longest = max(traces, key=lambda found: len(found.steps))
    others = [found.layouts[0] for found in traces if found is not longest]
    varies = any(outline != outlines[0] for outline in outlines)
    has_queries = any(found.has_queries for found in traces)
    return Trace(longest.actions, varies, (*longest.layouts, *others), has_queries)
