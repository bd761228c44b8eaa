"""Runs a program again and again to learn of it, for as long as time allows."""

import io
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, TypeVar

from flowlaw.semantics import sandbox
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, OutOfTime, error_location
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import types
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.limits import PastLimit

T = TypeVar("T")


def confined(
    work: Callable[[], T], job: Job | Script, inputs: Sequence[Input], seconds: float
) -> T:
    """Do `work` on `job` in the sandbox. What comes back refers to the caller's own job."""
    classes = [cls for x in inputs if x.type for cls in types.classes_in(x.type)]
    held: list[Any] = [job, getattr(job, "original", job), *inputs, *classes]
    held += [vars(module) for module in job.checkout.modules.values()] if job.checkout else []
    return sandbox.isolated(lambda _: work(), seconds, held)


@contextmanager
def in_time(job: Job | Script, seconds: float, advice: str = "") -> Iterator[None]:
    """Turn a lack of time or memory in the block into an error at the user's line."""
    try:
        with sandbox.until(time.monotonic() + sandbox.left(seconds)):
            with redirect_stdout(io.StringIO()):
                yield
    except PastLimit as stop:
        raise FlowlawError(stop.message, stop.where) from None
    except (OutOfTime, MemoryError) as stop:
        what = "ran out of memory" if isinstance(stop, MemoryError) else "did not return in time"
        raise _Stalled(f"{job.name} {what}{advice}", error_location(stop) or job.where) from None


class _Stalled(FlowlawError):
    pass


def explored(runs: Iterator[bool], job: Job, seconds: float) -> FlowlawError | None:
    """Advance `runs` to their end, or return why they were cut short.

    After each run of the program, `runs` yields whether it has found enough to go on with.
    """
    half_time = time.monotonic() + sandbox.left(seconds) / 2
    try:
        with in_time(job, sandbox.left(seconds) * 0.9):
            for is_enough in runs:
                if is_enough and time.monotonic() > half_time:
                    raise OutOfTime
    except _Stalled as stall:
        return stall
    return None
