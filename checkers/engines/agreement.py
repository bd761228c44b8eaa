"""Does an engine give the outcome that the reference gives?"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from flowlaw.checkers.driver import messages, tabulation
from flowlaw.checkers.driver.large_runs import on_numpy
from flowlaw.checkers.driver.question import Failure, Runner
from flowlaw.checkers.driver.subjects import Subject, Trial, try_out
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.independence import Independence
from flowlaw.checkers.verdict import Counterexample
from flowlaw.generators.data import examples
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.proofs.search import candidates
from flowlaw.semantics.engines import NAMES, name_of
from flowlaw.semantics.outcomes.comparison import Raised, with_ties
from flowlaw.semantics.outcomes.large_bags import LargeComparison
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.vector.columns import from_python
from flowlaw.spec.errors import FlowlawError, Unsupported
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job

ENGINES = ("numpy", *NAMES)
PROBES_PER_RECORD, FEWEST_PROBES, RECORDS_TO_PROBE = 10, 4, 500
ROUGHLY = LargeComparison(tolerant=True)


def require_known(engines: Any) -> None:
    if not isinstance(engines, list | tuple) or not engines:
        raise FlowlawError(f'engines= is a list of names, such as ["numpy"], not {engines!r}')
    if unknown := [name for name in engines if name != "numpy" and name_of(name) is None]:
        raise FlowlawError(
            f"there is no engine {unknown[0]!r} to compare with the reference. "
            f"The engines are {', '.join(ENGINES)}"
        )


class Agreement(Independence):
    # An engine places records in its own way, so it is blamed only if no layout is.
    preferred_kind: str | None = "layout"
    suits_batches = False

    def __init__(
        self,
        subjects: Sequence[Subject],
        inputs: Sequence[Input],
        options: Options,
        engines: Sequence[Any] = ("numpy",),
    ) -> None:
        """The inquiry tests numpy and layouts. `agreement_real` then runs the real engines."""
        super().__init__(subjects, inputs, options)
        self.names = [name_of(engine) or engine for engine in engines]
        self.real_engines = [engine for engine in engines if name_of(engine)]
        self.compares_engines = "numpy" in self.names
        if self.tables and (others := {*self.names} - {"numpy", "spark"}):
            raise FlowlawError(f"DataFrames and SQL do not run on {min(others)}", self.job.where)

    @property
    def job(self) -> Job:
        (job,) = self.subjects
        assert isinstance(job, Job)
        return job

    @property
    def holds(self) -> str:  # type: ignore[override]
        *others, last = self.names
        agree = f"{', '.join(others)} and {last} agree" if others else f"{last} agrees"
        return f"{agree} with the reference on {self.subjects[0].name}"

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        job = self.job
        a, b = trials = [run(job, layout) for layout in layouts]
        if a.backend.failures or b.backend.failures:
            return None  # an engine may skip a failing operation of a query, or meet it
        if not self.same(a.outcome, b.outcome):
            return Failure("layout", (a, b))
        for trial in trials if self.compares_engines else ():
            sources = [[from_python(part) for part in parts] for parts in trial.layout]
            outcome = with_ties(on_numpy(job, self.inputs, sources), trial.outcome)
            if not ROUGHLY.same(trial.outcome, outcome):
                return self.explained(run, trial, "numpy", outcome)
        return None

    def explained(self, run: Runner, trial: Trial, engine: str, outcome: Any) -> Failure | None:
        """Return what is to blame for an engine's different `outcome`, unless it is rounding."""
        records, chance = trial.layout.records, random.Random(self.options.seed)
        size = sum(map(len, records)) + 1
        # Few records have few layouts, and many are slow to run.
        for _ in range(max(min(PROBES_PER_RECORD * size, RECORDS_TO_PROBE // size), FEWEST_PROBES)):
            other = run(trial.subject, examples.random_layout(chance, self.inputs, records))
            if not self.same(trial.outcome, other.outcome):
                return Failure("layout", (trial, other))
        if not self.options.ieee:
            twin = try_out(trial.subject, self.inputs, trial.layout, not trial.exactly)
            if not ROUGHLY.same(trial.outcome, twin.outcome):
                return None  # rounding shows on these records, so it may explain the difference
        return Failure("engine", (trial,), (engine, outcome))

    def prove(self, attempt: Attempt) -> Proof:
        raise Unsupported("engines are compared by testing")

    def searches(self, size: int) -> Iterator[candidates.Question]:
        raise Unsupported("the solver has no model of an engine")

    def table_candidates(self, size: int, deadline: float) -> Iterator[dict[int, list[Any]]]:
        raise Unsupported("the solver has no model of an engine")

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        if failure.kind == "layout":
            return super().describe(failure)
        (trial,), (engine, outcome) = failure.trials, failure.note
        story = (
            *messages.input_lines(trial.subject, self.inputs, trial.layout),
            *messages.columns([("reference", trial.outcome), (engine, outcome)]),
            *messages.row_changes(trial.outcome, outcome, engine, ROUGHLY),
        )
        if self.tables:
            tables = tabulation.input_lines([trial], self.inputs)
            pair = trial, replace(trial, outcome=outcome)
            story = (*tables, *tabulation.outcome_lines(("reference", engine), pair, ROUGHLY))
        raised = (x.where for x in (trial.outcome, outcome) if isinstance(x, Raised))
        where = next(raised, None) or trial.subject.where
        both = trial, replace(trial, outcome=outcome)
        found = messages.counterexample("engine", self.inputs, both, where=where, story=story)
        return f"{engine} differs from the reference on {trial.subject.name}", found
