"""Runs a job on no rows, to hear what the analyzer has against the schemas of its tables."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from flowlaw.diff.inputs import holders, inference
from flowlaw.diff.platform import obstacles
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised, outcome_of
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.semantics.scripts.tables import some_value
from flowlaw.spec.errors import (
    FlowlawError,
    Refused,
    caller_location,
    error_location,
    is_user_frame,
)
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.frames.store import Source
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import types
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations.datatypes import BIGINT, DataType
from flowlaw.spec.relations.nodes import Aggregate, Filter, Project, Relation

AT_ONCE = "reading files of different columns at once"
_COUNTS = ((1, 1), (1000, 0), (1000, 1000))
_TESTS_A_COUNT = re.compile(r"\b(if|assert) .*(?i:count|rows|total|\bn_).* [<>=!]=? \w")


class Unknown(BaseException):
    """Ends a run that reads a table which it was not given."""

    def __init__(self, source: Source) -> None:
        self.source, self.where = source, caller_location()


class _Hopeful(Reference):
    """Every query gives a row, so that a run gets past a test for an empty table."""

    counts = 1, 1  # of all rows, and of those that pass a filter

    def query(self, relation: Relation) -> list[tuple[Any, ...]]:
        count = self.counts[isinstance(_counted(relation), Filter)]
        kinds = (column.type for column in relation.columns)
        return [tuple(count if kind is BIGINT else _filled(kind) for kind in kinds)]


def _counted(relation: Relation) -> Relation:
    while isinstance(relation, Project | Aggregate):
        relation = relation.source
    return relation


def _filled(kind: DataType) -> Any:
    parts = tuple(map(_filled, kind.parts))
    return (parts,) if kind.name == "map" else parts or some_value(kind)


def complaint(job: Job, inputs: Sequence[Input], readings: set[Source], text: str) -> str | None:
    """Run a job with no rows, and return the error that it meets. `text` is its code."""
    layout = Layout([[]] for _ in inputs)
    message = _error(job, inputs, backend := Reference(layout, job.dialect), readings)
    if backend.queries and not inference.is_about_schema(message or ""):
        for counts in _COUNTS[: None if _TESTS_A_COUNT.search(text) else 1]:
            hopeful = _Hopeful(layout, job.dialect)
            hopeful.counts = counts
            with suppress(FlowlawError):
                if inference.is_about_schema(other := _error(job, inputs, hopeful, readings) or ""):
                    return other
    return message


@contextmanager
def _overheard() -> Iterator[list[str]]:
    """Collect the analyzer's complaints that a handler of the job only logs, or exits on."""
    heard: list[str] = []

    def see(frame: FrameType, event: str, value: Any) -> Any:
        if event == "exception" and hasattr(error := value[1], "getCondition"):
            is_complaint = inference.is_about_schema(str(error))
            # A handler that names the error may ask whether there is a column.
            if is_complaint and obstacles.is_swallowed(frame, lambda x: "Analysis" not in x):
                heard.append(f"{type(error).__name__}: {error} ({error_location(error)})")
        frame.f_trace_lines = False
        return see if is_user_frame(frame) else None

    before = sys.gettrace()
    sys.settrace(see)
    try:
        yield heard
    finally:
        sys.settrace(before)


def _error(
    job: Job, inputs: Sequence[Input], backend: Reference, readings: set[Source]
) -> str | None:
    plain = {i: _some(x) for i, x in enumerate(inputs) if x.plain}
    session = Session(backend)

    def unknown(source: Source) -> Any:
        raise Unknown(source)

    def run() -> None:
        with job.running(session):
            store = SparkSession.of(session).catalog._store
            store.find, store.readings = unknown, readings
            if holders.is_holder(job.function(*job.arguments(session, len(inputs), plain))):
                raise Refused(holders.FOUND)

    job.prepare(inputs)
    try:
        with sandbox.fresh_view(), _overheard() as heard:
            outcome = outcome_of(run)
    except SystemExit as stop:
        if not heard:
            raise FlowlawError(f"the job exits with {stop.code!r}", error_location(stop)) from None
        return heard[0]
    except FlowlawError as error:
        if not (inference.is_about_schema(error.message) or heard or AT_ONCE in error.message):
            raise
        return heard[0] if heard else error.message
    if heard and not inference.is_about_schema(str(getattr(outcome, "error", ""))):
        return heard[0]
    if not isinstance(outcome, Raised):
        return None
    return f"{type(outcome.error).__name__}: {outcome.error} ({outcome.where})"


def no_rows(inputs: Sequence[Input]) -> Layout:
    return Layout([[_some(x)] if x.plain else []] for x in inputs)


def _some(given: Input) -> Any:
    kind = given.type
    kind = kind.options[-1] if isinstance(kind, types.OneOf) else kind
    if isinstance(kind, types.Constant):
        return kind.value
    return kind.cls(1) if isinstance(kind, types.Scalar) and kind.cls in (bool, int, float) else ""
