"""Finds the inputs whose timestamps a job reads, and the moments at which its windows change."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from flowlaw.checkers.driver.subjects import try_out
from flowlaw.generators.data.examples import first_examples
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.beam.graph import Entering
from flowlaw.spec.frontends.windows import spans
from flowlaw.spec.inputs import timestamps
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.jobs.job import Job

SECONDS, TRIES = 10, 4


def with_timestamps(jobs: Sequence[Job], inputs: Sequence[Input]) -> tuple[Input, ...]:
    """Return `inputs`, with timestamps for those that one of the `jobs` takes them from."""
    read, edges = set[int](), tuple[int, ...]()
    if jobs := [job for job in jobs if job.dialect.has_event_time]:
        with suppress(FlowlawError):  # the check itself will say what is wrong
            read, edges = sandbox.isolated(lambda _: _survey(jobs, inputs), sandbox.left(SECONDS))
    return tuple(timestamps.timed(x, edges) if i in read else x for i, x in enumerate(inputs))


def _survey(jobs: Sequence[Job], inputs: Sequence[Input]) -> tuple[set[int], tuple[int, ...]]:
    timed = [x if x.plain or x.table else timestamps.timed(x, (0,)) for x in inputs]
    read, edges = set(), {0}
    for node in (node for job in jobs for node in _nodes(job, timed)):
        for function in map(adapters.unwrap, node.functions):
            if function is timestamps.in_microseconds:
                read |= {x.index for x in plan.ancestors(node) if isinstance(x, plan.Source)}
            elif isinstance(function, spans.Sliding | spans.Gap):
                edges |= {edge // spans.MILLISECOND for edge in function.edges}
    return read, tuple(sorted(edges))


def _ignores_time(function: plan.Function) -> bool:
    return isinstance(function, Entering) and function.ignores_time


def _nodes(job: Job, inputs: Sequence[Input]) -> Iterator[plan.Plan]:
    """Plain arguments may shape a job, so then one run is too few."""
    job.prepare(inputs)
    for layout, _ in first_examples(job.function, inputs, TRIES):
        actions = try_out(job, inputs, layout).backend.actions
        roots = [action.source for action in actions]
        unread = {x for x in plan.ancestors(*roots) if any(map(_ignores_time, x.functions))}
        yield from plan.ancestors(*roots, skipped=unread)
        if not any(given.plain for given in inputs):
            return
