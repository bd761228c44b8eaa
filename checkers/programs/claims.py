"""Is a claim about a program's result always true?"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from flowlaw.checkers.driver import messages
from flowlaw.checkers.driver.question import Failure, Question, Runner
from flowlaw.checkers.driver.subjects import Subject, Trial
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.independence import rearrangements
from flowlaw.checkers.verdict import Counterexample
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.proofs.search import candidates
from flowlaw.semantics.outcomes import exact
from flowlaw.semantics.outcomes.comparison import Raised, to_python
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.placement.shipping import copy_record
from flowlaw.spec.errors import FlowlawError, function_location, function_name
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.timestamps import OnValues


class Claim(Question):
    def __init__(
        self, job: Subject, claim: Callable[..., Any], inputs: Sequence[Input], options: Options
    ):
        super().__init__([job], inputs, options)
        try:
            inspect.signature(claim).bind(None, *inputs)
        except TypeError:
            raise FlowlawError(
                f"a claim takes the result and {messages.counted(len(inputs), 'input')}, as in "
                "`lambda result, xs: len(result) <= len(xs)`",
                function_location(claim),
            ) from None
        stamped = tuple(i for i, given in enumerate(inputs) if given.untimed)
        self.claim = OnValues(claim, stamped) if stamped else claim
        self.name = function_name(claim).replace("<lambda>", "the claim")
        self.holds = f"{self.name} holds of {job.name}"

    @property
    def code(self) -> list[Any]:
        return [*super().code, self.claim]

    def given(self, trial: Trial) -> list[Any]:
        data = zip(self.inputs, trial.backend.evaluator.layout.records, strict=True)
        return copy_record([records[0] if x.plain else records for x, records in data])

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        for layout in layouts:
            trial = run(self.subjects[0], layout)
            if isinstance(trial.outcome, Raised):
                return Failure("claim", (trial,), trial.outcome)
            given = self.given(trial)
            claim = exact.twin(self.claim) if trial.exactly else self.claim
            try:
                answer = claim(to_python(trial.outcome), *given)
            except Exception as error:
                return Failure("claim", (trial,), Raised.of(error))
            if not answer:
                return Failure("claim", (trial,), answer)
        return None

    def prove(self, attempt: Attempt) -> Proof:
        return attempt.claim(self.jobs[0], self.claim)

    def searches(self, size: int) -> Iterator[candidates.Question]:
        for arrangement in ([range(size)], *rearrangements(size)):
            yield candidates.Question(self.jobs, [arrangement], self.claim)

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        (trial,), answer = failure.trials, failure.note
        results = [(trial.subject.name, trial.outcome)]
        results += [(self.name, answer)] if answer is not trial.outcome else []
        story = (
            *messages.input_lines(trial.subject, self.inputs, trial.layout),
            *messages.columns(results),
        )
        where = answer.where if isinstance(answer, Raised) else function_location(self.claim)
        found = messages.counterexample("claim", self.inputs, [trial], where=where, story=story)
        return f"{self.name} does not hold of {trial.subject.name}", found
