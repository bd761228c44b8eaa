"""The phrases that the terminal report and the web page share."""

import re

from flowlaw.checkers.driver.messages import counted
from flowlaw.reports.mutation_results import STATUSES, Run, Tally

LAYOUT_WARNING = (
    "The function's own result depends on how its input is partitioned, so a difference from a "
    "mutant may be chance. The command 'flowlaw check' shows an example."
)

# Control characters could drive a terminal, and a lone surrogate cannot be written to a file.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def score_of(tally: Tally) -> str:
    if tally.score is None:
        return "no score, since no mutant counts"
    return f"score {tally.percent} ({tally.killed} of {tally.counted} killed)"


def breakdown(tally: Tally) -> str:
    parts = ", ".join(f"{tally.counts[s]} {s}" for s in STATUSES if tally.counts[s])
    return counted(tally.total, "mutant") + f": {parts}" * bool(parts)


def effort(run: Run) -> str:
    return f"{counted(run.tests, 'test')}, {run.seconds:.1f} s"
