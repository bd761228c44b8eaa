"""Whether the examples of a check get to what has changed, and give any rows."""

import functools
import itertools
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from flowlaw.checkers.driver.fuzzer import Tester
from flowlaw.checkers.driver.subjects import Trial, try_out
from flowlaw.diff.discovery.edits import Edits, Lines
from flowlaw.diff.platform import ledgers
from flowlaw.diff.question import Revisions
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised, Rows
from flowlaw.semantics.scripts.recorder import PRINTED, SHOWN
from flowlaw.spec.errors import FlowlawError, Location, Unmodelled

MOST_EXAMPLES = 60
WRITES = re.compile(r"\.write(To\(|\.)")


class Coverage(NamedTuple):
    reached: frozenset[Lines] = frozenset()
    has_rows: bool = False
    misses_writes: bool = False  # a script has some, but no run has written anything

    def gap(self, changed: Sequence[Lines]) -> Location | None:
        """Return a statement that never ran, if that is so of too many that have changed."""
        missed = [x for x in changed if x not in self.reached]
        return Location(*missed[0][:2]) if len(missed) > len(changed) // 2 else None


def changed_lines(edits: Edits, roots: Sequence[Path]) -> list[Lines]:
    """Return those of the new revision, or of the old one if statements were only removed."""
    side = int(bool(edits[1]))
    return [(str(roots[side] / file), first, last) for file, first, last in edits[side]]


def _has_rows(outcome: Any) -> bool:
    if isinstance(outcome, dict) and outcome:
        outputs = [y for x, y in outcome.items() if x != PRINTED]
        return any(map(_has_rows, outputs or outcome.values()))
    if isinstance(outcome, tuple | list):
        return any(map(_has_rows, outcome))
    if isinstance(outcome, Rows):
        return bool(outcome.records)
    return not (outcome is None or isinstance(outcome, Raised))


def _reads_nothing(trial: Trial) -> bool:
    """A count of no rows, or a report of such counts, is as empty as they are."""
    steps = trial.backend.steps.items()
    has_rows = any(len(rows) > bool(step.inputs) for (step, _), rows in steps)
    return bool(steps) and not (has_rows or trial.backend.actions)


def measured(question: Revisions, changed: Sequence[Lines], known: Coverage) -> Coverage | None:
    """Run examples again until they show enough. Return None if there is no time to tell."""
    lines = {
        (x[0] + ending, line): x
        for x in changed
        for line in range(x[1], x[2] + 1)
        for ending in ("", ".py")  # as a notebook is run
    }
    files, seconds = {file for file, _ in lines}, question.options.timeout

    def work(_send: sandbox.Send) -> Coverage:
        reached, has_rows = set(known.reached), known.has_rows
        misses_writes = known.misses_writes

        def see(frame: FrameType, event: str, _value: Any) -> Any:
            if frame.f_globals.get("__file__") not in files:
                return None
            if event == "line" and (x := lines.get((frame.f_code.co_filename, frame.f_lineno))):
                reached.add(x)
            return see

        for subject in question.subjects:  # or else what is cached would not be seen to run
            modules = subject.checkout.modules.values() if subject.checkout else ()
            for value in [x for module in modules for x in vars(module).values()]:
                if isinstance(value, functools._lru_cache_wrapper):
                    value.cache_clear()
        sys.settrace(see)  # a job that only builds a query is run just once, here
        deadline, tester = time.monotonic() + seconds / 2, Tester(question, lambda *_: None)
        drawn = itertools.islice(tester.stream, MOST_EXAMPLES)
        for layouts in filter(None, itertools.chain(question.forks, drawn)):
            has_gap = known._replace(reached=frozenset(reached)).gap(changed)
            if (has_rows and not (has_gap or misses_writes)) or time.monotonic() > deadline:
                break
            sys.settrace(see if has_gap else None)
            for subject in question.subjects:
                with suppress(Unmodelled):
                    trial = try_out(subject, question.inputs, layouts[0])
                    misses_writes &= not (
                        any(x != PRINTED and SHOWN not in x for x in trial.outputs or ())
                        or ledgers.of(trial.backend).sizes
                    )
                    has_rows |= _has_rows(trial.outcome) and not _reads_nothing(trial)
                    has_rows |= any(ledgers.of(trial.backend).sizes)
        sys.settrace(None)
        return Coverage(frozenset(reached), has_rows, misses_writes)

    try:
        return sandbox.isolated(work, seconds)
    except FlowlawError:
        return None
