"""Which of the changed lines the examples of a check get to."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from flowlaw.checkers.driver.fuzzer import Tester
from flowlaw.checkers.driver.question import Question
from flowlaw.diff.discovery.changes import Change
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError, Location

MOST_EXAMPLES = 60


def unreached(question: Question, change: Change, roots: Sequence[Path]) -> Location | None:
    """Return a changed line, if no example gets to any of them."""
    lines = {
        (f"{root / file}{ending}", line)
        for root, edits in zip(roots, change.edits, strict=True)
        for file, first, last in edits
        for line in range(first, last + 1)
        for ending in ("", ".py")  # as a notebook is run
    }
    if not lines:
        return None
    files, seconds = {file for file, _ in lines}, question.options.timeout

    def work(_send: sandbox.Send) -> bool:
        reached: list[int] = []

        def see(frame: FrameType, event: str, _value: Any) -> Any:
            if frame.f_globals.get("__file__") not in files or reached:
                return None
            if event == "line" and (frame.f_code.co_filename, frame.f_lineno) in lines:
                reached.append(frame.f_lineno)
                sys.settrace(None)
            return see

        deadline = time.monotonic() + seconds / 2
        sys.settrace(see)
        tester = Tester(question, lambda *_: None)
        tester.try_given()
        for _ in range(MOST_EXAMPLES):
            if reached or time.monotonic() > deadline:
                break
            tester.fuzz(1, deadline)
        sys.settrace(None)
        return bool(reached)

    try:
        if sandbox.isolated(work, seconds):
            return None
    except FlowlawError:
        return None
    side = int(bool(change.edits[1]))
    file, line, _ = change.edits[side][0]
    return Location(str(roots[side] / file), line)
