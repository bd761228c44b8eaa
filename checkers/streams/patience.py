"""Limits the time that step functions get for one run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError, Location, OutOfTime


@contextmanager
def patience(seconds: float, name: str, where: Location | None) -> Iterator[None]:
    """A step that is cut short raises its own error. These are for the work between steps."""
    try:
        with sandbox.until(time.monotonic() + seconds):
            yield
    except OutOfTime as stop:
        if isinstance(stop.__context__, FlowlawError):  # the timer repeats
            raise stop.__context__ from None
        raise FlowlawError(f"one run of {name} did not end within the timeout", where) from None
    except RecursionError:
        message = f"a state or record of {name} contains itself, or is nested too deeply"
        raise FlowlawError(message, where) from None
