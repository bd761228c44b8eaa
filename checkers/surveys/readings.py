"""Finds out whether a job without annotations takes the rows of a sample file or its lines."""

import itertools
import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from flowlaw.checkers.driver.subjects import try_out
from flowlaw.generators.data.constants import Constants
from flowlaw.generators.data.examples import plain_layout
from flowlaw.generators.data.records import Records
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised, to_python
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input, as_input
from flowlaw.spec.jobs.job import Job

SECONDS, RECORDS, MOST_TRIALS = 10, 50, 27
RAISES, GIVES_NOTHING, GIVES_A_RESULT = range(3)


def settled(jobs: Sequence[Job], given: Sequence[Any]) -> list[Any]:
    """Return `given`, with each file read in the first way that gets the first job a result."""
    for job in jobs if given else ():
        job.check_count(len(given))
    choices = [_readings(jobs, index, x) for index, x in enumerate(given)]
    ways = list(itertools.islice(itertools.product(*choices), MOST_TRIALS))
    best = 0
    if len(ways) > 1:
        with suppress(FlowlawError):  # the check itself will say what is wrong
            best = sandbox.isolated(lambda _: _best(jobs[0], ways), sandbox.left(2 * SECONDS) / 2)
    return list(ways[best])


def _readings(jobs: Sequence[Job], index: int, given: Any) -> list[Any]:
    if not isinstance(given, Input) or given.file is None:
        return [given]
    for job in jobs:
        if (hint := job.record_hint(index)) is not None:
            return [as_input(given, hint)]
    found = [given]
    for hint in given.file.other_readings:
        with suppress(FlowlawError):
            found.append(as_input(given, hint))
    return found


def _best(job: Job, ways: Sequence[Sequence[Any]]) -> int:
    """A parser may catch its own errors, so an empty result is second best."""
    ranks, is_in_doubt = [], False
    for way in ways:
        try:
            inputs = [as_input(x) for x in way]
        except FlowlawError:
            ranks.append(RAISES)
            is_in_doubt = True
            continue
        ranks.append(_rank(job, inputs))
        # Lines stand in for rows that cannot be read only if the job has no use for rows.
        if is_in_doubt and _rank(job, [_as_tuples(x) for x in inputs]) >= ranks[-1]:
            ranks[-1] = RAISES
        if ranks[-1] == GIVES_A_RESULT:
            break
    return ranks.index(max(ranks))


def _as_tuples(given: Input) -> Input:
    samples = (tuple(x) if isinstance(x, str) and not given.plain else x for x in given.samples)
    return replace(given, samples=tuple(samples))


def _rank(job: Job, inputs: Sequence[Input]) -> int:
    draw = Records(random.Random(0), Constants())
    records = [
        list(x.samples[x.has_header : 1 if x.plain else RECORDS])
        or (x.type and draw.dataset(x, 3))
        or []
        for x in inputs
    ]
    outcome = try_out(job, inputs, plain_layout(records)).outcome
    if isinstance(outcome, Raised):
        return RAISES
    result = to_python(outcome)
    is_empty = isinstance(result, list | dict | int | float) and not result
    return GIVES_NOTHING if is_empty else GIVES_A_RESULT
