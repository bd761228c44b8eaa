"""What the questions share that compare the outcomes of programs: they take tables too."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.driver.subjects import Trial
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.spec.jobs.job import Job


class AboutOutcomes(Question):
    """The prover of relations is imported when it is used, so that an RDD job does not pay."""

    suits_batches = True

    def table_candidates(self, size: int, deadline: float) -> Iterator[dict[int, list[Any]]]:
        from flowlaw.checkers.programs import relations

        return relations.candidates(self, size, deadline)

    def prove(self, attempt: Attempt) -> Proof:
        if not (self.tables or self.has_queries):
            if all(isinstance(subject, Job) for subject in self.subjects):
                return self.prove_of_datasets(attempt)
            from flowlaw.checkers.programs import scripts

            return scripts.proof(self, attempt)
        from flowlaw.checkers.programs import relations

        return relations.proof(self, attempt)

    def warm_up(self) -> None:
        if self.tables:
            from flowlaw.checkers.programs import relations, table_guard  # noqa: F401

    def mistranslated(self, proof: Proof, trials: Sequence[Trial]) -> Any:
        if not (self.tables or self.has_queries):
            if all(isinstance(subject, Job) for subject in self.subjects):
                return None
            from flowlaw.checkers.programs import scripts

            return scripts.contradiction(proof, trials)
        from flowlaw.checkers.programs import table_guard

        examples = {repr(trial.layout.records): trial.layout.records for trial in trials}
        return table_guard.contradiction(proof, list(examples.values()))

    @abstractmethod
    def prove_of_datasets(self, attempt: Attempt) -> Proof: ...
