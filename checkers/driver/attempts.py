"""Whatever goes wrong in the prover costs only a proof."""

import time
from collections.abc import Callable
from typing import TypeVar

from flowlaw.semantics import sandbox
from flowlaw.spec import errors
from flowlaw.spec.errors import Location, OutOfTime, Unsupported

T = TypeVar("T")


def attempted(prove: Callable[[], T], deadline: float, where: Location | None) -> T | str:
    """Return what `prove` gives by `deadline`, or in words why it gave nothing."""
    reason = "the proof ran out of time or memory; a longer timeout may help"
    try:
        with sandbox.until(deadline):
            return prove()
    except Unsupported as obstacle:
        reason, where = obstacle.message, obstacle.where or where
    except (OutOfTime, MemoryError, RecursionError):
        pass
    except Exception as fault:
        # An interruption inside Z3's bindings arrives as one of their own errors.
        if time.monotonic() < deadline:
            if errors.DEBUGGING:
                raise
            reason = f"the prover failed with {fault!r}"
    return str(Unsupported(reason, where))
