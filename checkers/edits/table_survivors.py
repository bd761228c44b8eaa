"""The questions that judge a mutant of a DataFrame job."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from flowlaw.checkers.driver.fuzzer import Tester
from flowlaw.checkers.driver.question import Failure, Runner
from flowlaw.checkers.edits.observations import Look, kills
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.programs.independence import Independence
from flowlaw.generators.data.examples import plain_layout
from flowlaw.generators.mutation.frames.rows import recombined
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.needs import needs

RECOMBINED = 50
_UNSEEN = "they differ only in a way that a test would not see every time"


class TableKilling(Equivalence):
    """Do both have the same possible results? Only rows that make a sound test refute that."""

    def __init__(
        self,
        job: Job,
        mutant: Job,
        inputs: Sequence[Input],
        options: Options,
        tested: Sequence[Layout] = (),
        proves: bool = True,
    ) -> None:
        super().__init__([job, mutant], inputs, replace(options, require_determinism=False))
        self._tested, self._proves, self._is_proved = tested, proves, False
        self._last: Look | None = None  # that killed, and is likely to do so again
        self._obstacle = None if proves else "no proof was asked for"

    @property
    def names(self) -> tuple[str, str]:
        return "the original", "the mutant"

    def hints(self) -> Iterator[Sequence[Layout]]:
        """A job that parses or matches gives a result for few rows but those of its tests."""
        chance = random.Random(self.options.seed)
        frames = [subject.frames for subject in self.subjects]
        roots = [frame.relation for some in frames for frame in (some or {}).values()]
        read = {x.index: some for x, some in needs(*roots).items() if isinstance(x, n.Scan)}
        for records in recombined(self._tested, self.inputs, chance, RECOMBINED):
            for i, table in self.tables.items() if all(frames) else ():
                # What nothing reads would only have to be shrunk away.
                kept = [c in read.get(i, ()) or not may for c, may in enumerate(table.schema.nulls)]
                records[i] = [
                    tuple(x if keep else None for x, keep in zip(row, kept, strict=True))
                    for row in records[i]
                ]
            yield [plain_layout(records)] * 2

    def table_candidates(self, size: int, deadline: float) -> Iterator[dict[int, list[Any]]]:
        if not self._proves:
            raise Unsupported("no search was asked for")
        return super().table_candidates(size, deadline)

    def prove(self, attempt: Attempt) -> Proof:
        if self._obstacle:
            raise Unsupported(self._obstacle)
        proof = super().prove(attempt)
        self._is_proved = True
        return proof

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        if self._is_proved:  # a proof must stand up to any difference at all
            return super().failure(run, layouts)
        (original, mutant), records = self.subjects, layouts[0].records
        a, b = (run(subject, plain_layout(records)) for subject in self.subjects)
        if a.backend.failures:
            return None
        if self.agree(a, b):
            if not b.backend.made_choices or max(map(len, records), default=0) < 2:
                return None
            if self.agree(a, b := run(mutant, plain_layout([rows[::-1] for rows in records]))):
                return None
        if (kill := next(kills(original, mutant, self.inputs, records, self._last), None)) is None:
            if not (a.backend.made_choices or self._obstacle):
                self._obstacle = _UNSEEN
            return None
        self._last = kill.look if kill.look.aspect != "types" else None
        raises = any(isinstance(trial.outcome, Raised) for trial in (a, b))
        kind = "failure" if raises else "types" if kill.look.aspect == "types" else "difference"
        return Failure(kind, (a, b))


def depends_on_layout(job: Job, inputs: Sequence[Input], options: Options) -> bool:
    """Return whether some example shows it. It is only for a warning, so none is shrunk."""

    def shows(send: sandbox.Send) -> bool:
        tester = Tester(Independence([job], inputs, options), send)
        return tester.fuzz(options.examples, tester.share(0.3)) is not None

    return sandbox.isolated(shows, options.timeout)
