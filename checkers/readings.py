"""Finds out whether a job without annotations takes the rows of a sample file or its lines."""

import itertools
import random
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from flowlaw.checkers import budget
from flowlaw.checkers.subjects import try_out
from flowlaw.generators.constants import Constants
from flowlaw.generators.examples import plain_layout
from flowlaw.generators.records import Records
from flowlaw.semantics.outcomes import Raised, to_python
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import Input, as_input
from flowlaw.spec.program import Job

SECONDS, RECORDS, MOST_TRIALS = 10, 50, 27


def settled(jobs: Sequence[Job], given: Sequence[Any]) -> list[Any]:
    """Return `given`, with each file read in the first way that gets the first job a result."""
    for job in jobs if given else ():
        job.check_count(len(given))
    choices = [_readings(jobs, index, x) for index, x in enumerate(given)]
    ways = list(itertools.islice(itertools.product(*choices), MOST_TRIALS))
    best = 0
    if len(ways) > 1:
        with suppress(FlowlawError):  # the check itself will say what is wrong
            best = budget.isolated(lambda _: _best(jobs[0], ways), SECONDS)
    return list(ways[best])


def _readings(jobs: Sequence[Job], index: int, given: Any) -> list[Any]:
    if not isinstance(given, Input) or given.file is None:
        return [given]
    for job in jobs:
        if (hint := job.record_hint(index)) is not None:
            return [as_input(given, hint)]
    if given.file.is_text:
        return [given]
    found = [given]
    for hint in [dict] * given.file.has_columns + [str] * given.file.has_lines:
        with suppress(FlowlawError):
            found.append(as_input(given, hint))
    return found


def _best(job: Job, ways: Sequence[Sequence[Any]]) -> int:
    """A parser may catch its own errors, so an empty result is second best."""
    empty, is_in_doubt = [], False
    for number, way in enumerate(ways):
        try:
            outcome = _outcome(job, way)
        except FlowlawError:
            is_in_doubt = True
            continue
        if not isinstance(outcome, Raised):
            result = to_python(outcome)
            if not isinstance(result, list | dict | int | float) or result:
                return number
            empty.append(number)
    return empty[0] if empty and not is_in_doubt else 0


def _outcome(job: Job, way: Sequence[Any]) -> Any:
    inputs = [as_input(x) for x in way]
    draw = Records(random.Random(0), Constants())
    records = [
        x.admitted(x.samples[x.has_header : 1 if x.plain else RECORDS])
        or (x.type and draw.dataset(x, 3))
        or []
        for x in inputs
    ]
    return try_out(job, inputs, plain_layout(records)).outcome
