"""Is a mutant that survived its tests equivalent, or is there a test that would kill it?"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from flowlaw.checkers.driver import discretion, inquiry
from flowlaw.checkers.driver.question import Failure, Question, Runner
from flowlaw.checkers.driver.subjects import Subject, Trial
from flowlaw.checkers.edits.equivalence import EditEquivalence
from flowlaw.checkers.edits.observations import Assertion
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.independence import Independence
from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.generators.data.examples import plain_layout, random_layout
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.outcomes.near_ties import Rounded
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import FlowlawError, Unsupported
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job

MOST_SAMPLES = 10
RANDOM_LAYOUTS, SCHEDULES, ROTATIONS = 16, 12, 12


@dataclass(frozen=True)
class Judgement:
    status: Literal["equivalent", "killable", "undecided"]
    verdict: Verdict | None
    reason: str


def judgement_on(question: Question) -> Judgement:
    try:
        verdict = inquiry.answer(question)
    except FlowlawError as error:
        return Judgement("undecided", None, error.message)
    if verdict.proved:
        notes = [f"proved by {verdict.method}", *(f"assumes: {x}" for x in verdict.assumptions)]
        return Judgement("equivalent", verdict, "; ".join(notes))
    if verdict.refuted and verdict.reason:  # it had been proved, so neither can be trusted
        return Judgement("undecided", verdict, verdict.reason)
    if verdict.counterexample is not None and not verdict.counterexample.layouts:
        return Judgement("undecided", verdict, f"they differ {inquiry.NOT_SHOWN}")
    if verdict.counterexample is not None:
        return Judgement("killable", verdict, "\n".join(verdict.counterexample.story))
    tried = f"none of {verdict.examples} examples kills it"
    return Judgement("undecided", verdict, f"{tried}, and there is no proof: {verdict.reason}")


class Judge:
    """Judges the mutants of one program."""

    def __init__(self, job: Job, inputs: Sequence[Input], options: Options) -> None:
        self._job, self._options = job, options
        self._inputs = discretion.without_data_keys(inputs, [job])

    @cached_property
    def program_verdict(self) -> Verdict:
        """Whether the program itself is independent of layout."""
        question = Independence([self._job], self._inputs, self._options)
        try:
            return inquiry.answer(question)
        except FlowlawError as error:
            return Verdict("tested", question.holds, reason=error.message)

    def judge(self, mutant: Job) -> Judgement:
        options = replace(self._options, replay=self._options.replay or self._samples_twice())
        return judgement_on(
            _Killing(self._job, mutant, self._inputs, options, self.program_verdict)
        )

    def _samples_twice(self) -> list[Layout]:
        """Return a first try, since many mutants survive only for want of a repeated record."""
        records = [x.samples[:1] if x.plain else x.samples[:MOST_SAMPLES] * 2 for x in self._inputs]
        if not all(records):
            return []
        return [plain_layout([x.admitted(r) for x, r in zip(self._inputs, records, strict=True)])]


class _Killing(EditEquivalence):
    """Equivalence, refuted only by an input that makes a sound test.

    A failure is of the kind "raising", and is the last resort, if the original raises.
    """

    def __init__(
        self, job: Job, mutant: Job, inputs: Sequence[Input], options: Options, program: Verdict
    ) -> None:
        super().__init__([job, mutant], inputs, options)
        self._api, self._program = job.api, program
        self.same = Rounded(tolerant=not options.ieee).same
        self._accepts = Assertion(tolerant=True).same
        self._unusable: str | None = None  # why a difference that was seen makes no test
        self._is_proved = False

    @property
    def names(self) -> tuple[str, str]:
        return "the original", "the mutant"

    def prove(self, attempt: Attempt) -> Proof:
        if self._program.refuted:
            raise Unsupported("the program itself depends on layout")
        try:
            proof = super().prove(attempt)
        except Unsupported as obstacle:
            raise (Unsupported(self._unusable) if self._unusable else obstacle) from None
        self._is_proved = True
        return proof

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        if self._is_proved:  # a proof must stand up to any difference at all
            return super().failure(run, layouts)
        run, (original, mutant) = _remembering(run), self.subjects
        whole = plain_layout(layouts[0].records)
        expected = run(original, whole).outcome
        if all(self.same(expected, run(mutant, x).outcome) for x in (whole, layouts[1])):
            return None
        kill = self._kill(run, whole, layouts[1])
        if isinstance(kill, Failure):
            return kill
        self._unusable = kill
        return None

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        return super().describe(replace(failure, kind="difference"))

    def _kill(self, run: Runner, whole: Layout, split: Layout) -> Failure | str:
        """Return how a test fails on records that tell the two apart, or why none would."""
        original, mutant = self.subjects
        expected = run(original, whole)

        def is_caught(layout: Layout) -> bool:
            return not self._accepts(expected.outcome, run(mutant, layout).outcome)

        def is_caught_however_shuffled(layout: Layout) -> bool:
            return all(is_caught(Layout(layout, schedule)) for schedule in range(SCHEDULES))

        # A test can put its records in one partition, and on Spark in any. Beam leaves it no say.
        others = [split, *self._rearranged(whole)]
        if is_caught(whole) and (self._api != "beam" or all(map(is_caught, others))):
            chosen = whole
        elif self._api == "spark" and is_caught_however_shuffled(split):
            chosen = Layout(split)
        else:
            chosen = None
        if not self._program.proved and not all(
            self.same(expected.outcome, run(original, layout).outcome) for layout in others
        ):
            return "they differ only where the program itself depends on layout"
        if chosen is None:
            return "they differ only in a way that a test would not see every time"
        if expected.backend.saved:
            return "they differ, but no test is written for a program that saves files"
        kind = "raising" if isinstance(expected.outcome, Raised) else "difference"
        return Failure(kind, (run(original, chosen), run(mutant, chosen)))

    def _rearranged(self, whole: Layout) -> Iterator[Layout]:
        pairs = list(zip(self.inputs, whole.records, strict=True))
        backwards = [some if given.ordered else some[::-1] for given, some in pairs]
        yield plain_layout(backwards)
        for records in (whole.records, backwards):
            yield Layout([[x] for x in some] or [[]] for some in records)
        for n in range(1, min(max(map(len, whole.records), default=0), ROTATIONS)):
            yield plain_layout([x if given.ordered else x[n:] + x[:n] for given, x in pairs])
        chance = random.Random(self.options.seed)
        for _ in range(RANDOM_LAYOUTS):
            yield random_layout(chance, self.inputs, whole.records)


def _remembering(run: Runner) -> Runner:
    trials: dict[tuple[Subject, str], Trial] = {}

    def run_once(subject: Subject, layout: Layout) -> Trial:
        if (key := (subject, repr(layout))) not in trials:
            trials[key] = run(subject, layout)
        return trials[key]

    return run_once
