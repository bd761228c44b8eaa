"""Tells a real failure from one that chance or the clock brought about."""

import copy
import random
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from flowlaw.checkers.driver.blame import Same
from flowlaw.checkers.driver.question import Failure, Runner
from flowlaw.checkers.driver.subjects import Trial
from flowlaw.semantics.relations.queries import at_present
from flowlaw.spec.errors import FlowlawError, Location, caller_location, is_library_file, is_ours
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.captures import outside_source
from flowlaw.spec.relations.nodes import clock_readings

REPEATS, REPEATS_BY_CHANCE = 3, 25


def _is_users(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__")
    return not (is_ours(module) or is_library_file(frame.f_code.co_filename))


def _numpy_state() -> tuple[int, ...]:
    """Calls of numpy's shared generator are hidden from a profiler, but they move its state."""
    get_state = getattr(sys.modules.get("numpy.random"), "get_state", None)
    if get_state is None:
        return ()
    _, words, position, has_spare, _ = get_state()
    return int(words[0]), position, has_spare


def _outside_uses(run: Callable[[], Any]) -> list[tuple[str, Location | None]]:
    """Call `run`, and return where it draws on chance or the clock. Chance comes first."""
    uses: dict[tuple[str, Location | None], None] = {}
    shared = getattr(random.random, "__self__", None)
    state = _numpy_state()

    def watch(frame: FrameType, event: str, function: Any) -> None:
        nonlocal state
        if event == "return" and _is_users(frame) and state != (state := _numpy_state()):
            uses["chance", caller_location()] = None
        if event == "c_call" and (source := outside_source(function)):
            owner = function.__self__
            is_seeded = isinstance(owner, random.Random) and owner is not shared
            if not is_seeded and (source == "chance" or _is_users(frame)):
                uses[source, caller_location()] = None

    if sys.getprofile() is None:
        sys.setprofile(watch)
        try:
            run()
        finally:
            sys.setprofile(None)
    return sorted(uses, key=lambda use: use[0])


def _reads_the_clock(trial: Trial, run: Runner) -> bool:
    subject = copy.copy(trial.subject)
    if isinstance(subject, Job):
        subject.shortcut = None  # with which its function would not be called
    return "the clock" in dict(_outside_uses(lambda: run(subject, trial.layout)))


def on_one_clock(
    failure: Failure, run: Runner, again: Callable[[], Failure | None]
) -> Failure | None:
    """Queries have a fixed time, and Python has today's. A change may swap one for the other."""
    trials = failure.trials
    if len({clock_readings(*trial.backend.queries) for trial in trials}) == 1:
        return failure
    with at_present():
        return again() if any(_reads_the_clock(trial, run) for trial in trials) else failure


def require_repeatable(
    trial: Trial, rerun: Callable[[], Trial], same: Same, is_steady: bool
) -> bool:
    """Raise if `trial` does not repeat. Return whether it is free of chance and the clock."""
    uses = [] if is_steady else _outside_uses(rerun)
    # Even steady code may show the address of an object.
    repeats = 1 if is_steady else REPEATS_BY_CHANCE if uses else REPEATS
    if all(same(trial.outcome, rerun().outcome) for _ in range(repeats)):
        return not uses
    source, where = uses[0] if uses else (None, None)
    cause = "Does it use chance, the clock or outside state?"
    cause += f" This line draws on {source}" if source else ""
    raise FlowlawError(
        f"{trial.subject.name} gives different results on the same records in the same layout. "
        + cause,
        where or trial.subject.where,
    )
