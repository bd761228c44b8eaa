"""Runs user code in the caller's process, but only as far as it came in a confined one.

A plan holds the user's own functions, so it cannot be sent back from another process.
"""

import io
import itertools
import time
from collections.abc import Iterator
from contextlib import redirect_stdout

from flowlaw.checkers import budget
from flowlaw.spec.errors import FlowlawError, OutOfTime, error_location
from flowlaw.spec.limits import PastLimit


def rehearsed(runs: Iterator[bool], name: str, seconds: float) -> FlowlawError | None:
    """Advance `runs` to their end, or return why they were cut short.

    After each run of the program, `runs` yields whether it has found enough to go on with.
    """
    count, stall = None, None
    if budget.can_isolate():
        count, stall = budget.isolated(lambda send: _rehearse(runs, name, seconds, send), seconds)
    try:
        with budget.until(time.monotonic() + seconds), redirect_stdout(io.StringIO()):
            for _ in itertools.islice(runs, count):
                pass
    except (OutOfTime, MemoryError) as stop:
        return stalled(name, stop)
    return stall


def _rehearse(
    runs: Iterator[bool], name: str, seconds: float, send: budget.Send
) -> tuple[int | None, FlowlawError | None]:
    start, count, late = time.monotonic(), 0, stalled(name, OutOfTime())
    try:
        with budget.until(start + seconds):
            for count, is_enough in enumerate(runs, 1):
                if is_enough and time.monotonic() > start + seconds / 2:
                    return count, late  # the other half is for the caller
                if is_enough:
                    send("so far", (count, late))
    except (OutOfTime, MemoryError) as stop:
        return count, stalled(name, stop)
    except BaseException:  # the caller meets it too, with its own class and traceback
        return count + 1, None
    return None, None


def stalled(name: str, stop: BaseException) -> FlowlawError:
    """Return the error for a program that ran out of time or memory."""
    if isinstance(stop, PastLimit):
        return FlowlawError(stop.message, stop.where)
    what = "ran out of memory" if isinstance(stop, MemoryError) else "did not return in time"
    return FlowlawError(f"{name} {what}", error_location(stop))
