"""Keeps a check from passing because its time ran out."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from flowlaw.checkers.driver.subjects import Subject
from flowlaw.semantics import sandbox
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import FlowlawError, OutOfTime

MEANINGFUL = 10  # examples with records in every input
MUCH_SLOWER = 10
Run = tuple[Subject, Layout]


class Pace:
    def __init__(self, timeout: float, subjects: Sequence[Subject]) -> None:
        self._start, self._timeout, self._subjects = time.monotonic(), timeout, subjects
        self._runs, self._seconds = 0, 0.0
        self.running: Run | None = None
        self.full_examples = 0  # those that finished, with records in every input
        self.is_behind = False  # time has ended an example, or a phase

    def note_run(self, seconds: float) -> None:
        self._runs, self._seconds, self.running = self._runs + 1, self._seconds + seconds, None

    @property
    def is_meaningful(self) -> bool:
        return self.full_examples >= MEANINGFUL

    def advice(self) -> str:
        """Name a timeout under which enough examples would finish, at the pace so far."""
        run = self._seconds / self._runs if self._runs else self._timeout / 2
        # An example runs each program in two layouts, and about half have an empty input.
        needed = max(2 * run * len(self._subjects) * 2 * MEANINGFUL, self._timeout) + self._timeout
        seconds = sandbox.timeout_for(needed, self._start)
        unit = 10 ** max(math.floor(math.log10(seconds)), 0)
        amount = math.ceil(seconds / unit) * unit
        if self._runs:
            return f"A timeout of {amount} seconds would do"
        return f"If it is only slow, it needs a timeout of {amount} seconds or more"

    def shortfall(self, stall: FlowlawError | None) -> FlowlawError:
        done = f"only {self.full_examples} of the {MEANINGFUL} examples that a test needs"
        done = done if self.full_examples else "no example"
        cause = f": {stall.message}" if stall else ""
        where = (stall and stall.where) or self._subjects[0].where
        return FlowlawError(f"{done} finished within the timeout{cause}. {self.advice()}", where)

    def returning_twin(
        self, layouts: Sequence[Layout], run: Callable[[Subject, Layout], object], seconds: float
    ) -> Run | None:
        """Return another run of the example that ends at once, where the one just cut off hangs."""
        if (stuck := self.running) is None:
            return None

        def ends(twin: Run, within: float) -> bool:
            with suppress(OutOfTime, MemoryError), sandbox.until(time.monotonic() + within):
                run(*twin)
                return True
            return False

        twins = [(subject, stuck[1]) for subject in self._subjects if subject is not stuck[0]]
        twins += [(stuck[0], layout) for layout in layouts if layout is not stuck[1]]
        quick = next((twin for twin in twins if ends(twin, seconds / MUCH_SLOWER)), None)
        # The machine may only have been busy, or a library loading.
        return quick if quick and not ends(stuck, seconds) else None
