"""Does an edit to a program's plan keep its outcome?"""

from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.generators.trace.edits import EditedJob
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.spec.errors import Unsupported


class EditEquivalence(Equivalence):
    """An edit knows its step by a line. A proof counts only if it saw the steps on those lines."""

    def prove(self, attempt: Attempt) -> Proof:
        job = self.jobs[1]
        if not isinstance(job, EditedJob):
            return super().prove(attempt)
        tested = set(job.met)
        job.met.clear()
        job.used.clear()
        proof = super().prove(attempt)
        if missed := tested - job.met:
            where, method = min(missed, key=str)
            raise Unsupported(f"the prover does not find {method} on this line", where)
        if not job.used.issuperset(job.edits):
            raise Unsupported("the prover does not find the changed step on its line")
        return proof
