"""Do two programs give the same outcome on every input?"""

from collections.abc import Iterator, Sequence

from flowlaw.checkers import blame, stories
from flowlaw.checkers.independence import rearrangements
from flowlaw.checkers.question import Failure, Question, Runner
from flowlaw.checkers.verdict import Counterexample
from flowlaw.proofs import search
from flowlaw.proofs.programs import Attempt, Proof
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import Comparison


class Equivalence(Question):
    preferred_kind: str | None = "difference"
    suits_batches = True

    @property
    def names(self) -> tuple[str, str]:
        left, right = (subject.name for subject in self.subjects)
        return (left, right) if left != right else (f"the first {left}", f"the second {right}")

    @property
    def holds(self) -> str:  # type: ignore[override]
        return "{} and {} are equivalent".format(*self.names)

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        left, right = trials = [run(subject, layouts[0]) for subject in self.subjects]
        if not self.same(left.outcome, right.outcome):
            return Failure("difference", (left, right))
        for name, trial in zip(self.names, trials, strict=True):
            other = run(trial.subject, layouts[1])
            if not self.same(trial.outcome, other.outcome):
                return Failure("layout", (trial, other), name)
        return None

    def prove(self, attempt: Attempt) -> Proof:
        return attempt.equivalence(*self.jobs)

    def searches(self, size: int) -> Iterator[search.Question]:
        whole = [range(size)]
        yield search.Question(self.jobs, (whole, whole))
        # Layouts lag one size behind, since a plain difference is likelier and cheaper to find.
        for other in rearrangements(size - 1) if size > 1 else ():
            for job in self.jobs:
                yield search.Question((job, job), ([range(size - 1)], other))

    def likeliest_search(self) -> search.Question:
        return next(self.searches(1))

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        a, b = failure.trials
        if failure.kind == "layout":
            _, found = stories.layout_dependence(self.inputs, a, b, self.same)
            return f"{failure.note} depends on partitioning", found
        story = (
            *stories.input_lines(a.subject, self.inputs, a.layout),
            *stories.columns(list(zip(self.names, (a.outcome, b.outcome), strict=True))),
            *stories.row_changes(
                a.outcome, b.outcome, self.names[1], Comparison(not self.options.ieee)
            ),
        )
        where = blame.differing_step(a, b, self.same)
        found = stories.counterexample("difference", self.inputs, (a, b), where=where, story=story)
        return "{} and {} differ".format(*self.names), found
