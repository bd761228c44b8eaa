"""A job that only builds DataFrames is called once. Its relations then serve for every example."""

from collections.abc import Sequence
from typing import Any

from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised, outcome_of
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.analysis.frames import Frame, frame_of
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.influence.holdings import Holdings
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs import frame_inputs
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations import nodes as n

RESULT = "the result"


def frames_in(result: Any, name: str = RESULT) -> dict[str, Frame] | None:
    """Return the DataFrames of a result by their places, or None if it holds anything else."""
    if (frame := frame_of(result)) is not None:
        return {name: frame.exposed}
    if type(result) not in (tuple, list, dict) or not result:
        return None
    parts = result.items() if isinstance(result, dict) else enumerate(result)
    each = [frames_in(part, f"{name}, {type(result).__name__}[{key!r}]") for key, part in parts]
    return None if None in each else {key: f for some in each for key, f in (some or {}).items()}


def _once(
    job: Job, inputs: Sequence[Input]
) -> tuple[Any, dict[str, Frame], dict[str, Frame]] | None:
    backend = Reference(Layout([[]] for _ in inputs), job.dialect)
    session = Session(backend)

    def run() -> Any:
        with job.running(session):
            return job.function(*job.arguments(session, len(inputs), {}))

    with sandbox.fresh_view():
        result = outcome_of(run)
    job.states.append(Holdings(job.native))
    job.manners = frame_inputs.manners(session)
    if isinstance(result, Raised) or backend.actions or backend.queries:
        return None
    frames, written = {} if result is None else frames_in(result), job.written(session)
    return (result, frames, written) if frames is not None and (frames or written) else None


def outline(frames: dict[str, Frame]) -> list[Any]:
    """A Python function is a new object in each call, and so is all that holds it."""
    relations = [frame.relation for frame in frames.values()]
    if not has_python(frames):
        return [*frames, *relations]
    return [
        (type(e), getattr(e, "text", None), getattr(e, "name", None))
        for e in n.all_expressions(*relations)
    ]


def has_python(frames: dict[str, Frame]) -> bool:
    nodes = n.ancestors(*(frame.relation for frame in frames.values()))
    calls = (expr for node in nodes for expr in node.expressions if "udf" in expr.forms)
    return any(calls) or any(isinstance(node, n.Batches) for node in nodes)


def trace(job: Job, inputs: Sequence[Input]) -> None:
    """Set `job.frames` if the job builds the same DataFrames each time, and asks for no rows."""
    job.frames, job.shortcut, job.states = None, None, [Holdings(job.native)]
    if not all(given.table for given in inputs) or (first := _once(job, inputs)) is None:
        return
    result, frames, written = first
    if not hasattr(job.function, "text"):
        second = _once(job, inputs)
        if second is None or outline(second[1] | second[2]) != outline(frames | written):
            return
    job.frames = frames | written
    job.shortcut = None if has_python(job.frames) else (result, written)
