"""The questions that judge a mutant of a DataFrame job."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from flowlaw.checkers.driver.fuzzer import Tester
from flowlaw.checkers.driver.question import Failure, Runner
from flowlaw.checkers.edits.observations import kills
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

RECOMBINED = 60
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
        self._tested, self._is_proved = tested, False
        self._obstacle = None if proves else "no proof was asked for"

    @property
    def names(self) -> tuple[str, str]:
        return "the original", "the mutant"

    def hints(self) -> Iterator[Sequence[Layout]]:
        """A job that parses or matches gives a result for few rows but those of its tests."""
        chance = random.Random(self.options.seed)
        for records in recombined(self._tested, self.inputs, chance, RECOMBINED):
            yield [plain_layout(records)] * 2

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
        if (kill := next(kills(original, mutant, self.inputs, records), None)) is None:
            if not (a.backend.made_choices or self._obstacle):
                self._obstacle = _UNSEEN
            return None
        raises = any(isinstance(trial.outcome, Raised) for trial in (a, b))
        kind = "failure" if raises else "types" if kill.look.aspect == "types" else "difference"
        return Failure(kind, (a, b))


def depends_on_layout(job: Job, inputs: Sequence[Input], options: Options) -> bool:
    """Return whether some example shows it. It is only for a warning, so none is shrunk."""

    def shows(send: sandbox.Send) -> bool:
        tester = Tester(Independence([job], inputs, options), send)
        return tester.fuzz(options.examples, tester.share(0.3)) is not None

    return sandbox.isolated(shows, options.timeout)
