"""A function or script under test, and what it does in one layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flowlaw.semantics import exact
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import Raised
from flowlaw.semantics.reference import Reference, execute
from flowlaw.semantics.scripts import Recorder, Script
from flowlaw.spec import files, limits, types
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import Input
from flowlaw.spec.program import Job

Subject = Job | Script


@dataclass(frozen=True)
class Trial:
    subject: Subject
    layout: Layout
    outcome: Any
    backend: Reference
    exactly: bool


def try_out(
    subject: Subject, inputs: Sequence[Input], layout: Layout, exactly: bool = False
) -> Trial:
    data = Layout(exact.twin([*layout]), layout.schedule) if exactly else layout
    backend = (
        Recorder(data, subject.files)
        if isinstance(subject, Script)
        else Reference(data, subject.api)
    )
    if exactly:
        backend.real = exact.Exact  # type: ignore[assignment,method-assign]
    if isinstance(backend, Recorder) and isinstance(subject, Script):
        return Trial(subject, layout, backend.outcome(subject, exactly), backend, exactly)
    assert isinstance(subject, Job)
    outcome = execute(subject, inputs, backend, exact.twin if exactly else None)
    return Trial(subject, layout, outcome, backend, exactly)


def files_read(scripts: Sequence[Script]) -> list[str]:
    """Run `scripts` once as they are, and return the text files that they read."""
    found: dict[str, None] = {}
    for script in scripts:
        recorder = Recorder(Layout(), [])
        if isinstance(outcome := recorder.outcome(script), Raised):
            raise FlowlawError(f"{script.name} {outcome!r}", outcome.where)
        found |= dict.fromkeys(recorder.unknown_files)
    return list(found)


def script_inputs(scripts: Sequence[Script], found: Sequence[str]) -> tuple[Input, ...]:
    """Make an input of each file, seeded with its lines."""
    for script in scripts:
        script.files = list(found)
    lines = (tuple(files.read_lines(path, limits.SAMPLE_BYTES)) for path in found)
    return tuple(Input(types.Scalar(str), ordered=True, samples=some) for some in lines)
