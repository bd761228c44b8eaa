"""What became of each mutant, and the score that follows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

if TYPE_CHECKING:
    from flowlaw.generators.mutation.mutant import Mutant

Status: TypeAlias = Literal[
    "killed", "timeout", "killable", "undecided", "error", "equivalent", "removed"
]
STATUSES: tuple[Status, ...] = get_args(Status)

_TEST_NAME_OR_COMMENT = re.compile(r"^def test\w*|^ *#.*\n", re.MULTILINE)


@dataclass(frozen=True)
class Result:
    """The fate of one mutant. `test` is the source of a test that would kill it."""

    mutant: Mutant
    status: Status
    killed_by: str | None = None
    seconds: float = 0
    reason: str = ""
    test: str | None = None


@dataclass(frozen=True)
class Tally:
    """How many mutants have each status.

    A timeout is a kill, since the tests did not pass. An error is not, since no test failed, and it
    still counts: a fault in the run must never raise the score.
    """

    counts: Counter[Status]

    @classmethod
    def of(cls, results: Iterable[Result]) -> Tally:
        return cls(Counter(result.status for result in results))

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def killed(self) -> int:
        return self.counts["killed"] + self.counts["timeout"]

    @property
    def counted(self) -> int:
        return self.total - self.counts["equivalent"] - self.counts["removed"]

    @property
    def score(self) -> float | None:
        """The share killed, from 0 to 1, or None if no mutant counts."""
        return self.killed / self.counted if self.counted else None

    @property
    def percent(self) -> str:
        """The score for people. It is rounded down, so that 100% means that none is left."""
        return f"{1000 * self.killed // self.counted / 10:g}%" if self.counted else "-"


@dataclass(frozen=True)
class Run:
    """One function's mutants, run against the `tests` tests that reach it."""

    target: str
    program: Any  # a `Program`
    results: Sequence[Result]
    tests: int
    seconds: float
    depends_on_layout: bool

    @property
    def tally(self) -> Tally:
        return Tally.of(self.results)

    @property
    def score(self) -> float | None:
        """Killed / (total - equivalent - removed), from 0 to 1, or None if no mutant counts."""
        return self.tally.score

    @property
    def by_operator(self) -> dict[str, Tally]:
        operators = dict.fromkeys(result.mutant.operator for result in self.results)
        return {
            operator: Tally.of(r for r in self.results if r.mutant.operator == operator)
            for operator in operators
        }

    @property
    def survivors(self) -> list[Result]:
        """The mutants that were run and not killed, those that call for work first."""
        alive = (r for r in self.results if r.status not in ("killed", "timeout", "removed"))
        return sorted(alive, key=lambda result: STATUSES.index(result.status))

    @property
    def missing_tests(self) -> dict[str, list[Mutant]]:
        """Each test to add, once, with the mutants that it kills.

        Tests that differ only in their names and comments are the same test.
        """
        first: dict[str, str] = {}
        tests: dict[str, list[Mutant]] = {}
        for result in self.results:
            if result.test:
                test = first.setdefault(_TEST_NAME_OR_COMMENT.sub("", result.test), result.test)
                tests.setdefault(test, []).append(result.mutant)
        return tests


def overall(runs: Iterable[Run]) -> Tally:
    """Return the tally of several runs together."""
    return Tally.of(result for run in runs for result in run.results)
