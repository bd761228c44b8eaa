"""The mutants of a job on RDDs, Beam or Dask, and the verdict on one that its tests let live."""

from collections.abc import Sequence
from typing import Any

from flowlaw.checkers.edits.survivors import Judge, Judgement
from flowlaw.checkers.options import Options
from flowlaw.generators.mutation.mutant import Mutant
from flowlaw.mutation import mutants
from flowlaw.mutation.baseline import Reach
from flowlaw.mutation.subjects import Subject
from flowlaw.programs import capture
from flowlaw.reports.killing_tests import killing_test
from flowlaw.spec.errors import FlowlawError, function_location
from flowlaw.spec.jobs.job import Job


class RecordStudy:
    def __init__(
        self,
        subject: Subject,
        reach: Reach,
        given: Sequence[Any],
        api: str | None,
        options: Options,
    ) -> None:
        if subject.needs_instance:
            raise FlowlawError(
                f"{subject.name} needs an instance, which the prover cannot make. Mutate a "
                "function or a static method that it calls",
                function_location(subject.function),
            )
        self._subject, self.unmutated = subject, Job(subject.function, api or reach.api)
        inputs = reach.inputs(self.unmutated, given)
        self.program = capture(self.unmutated, *inputs, timeout=options.timeout)
        self.mutants = mutants(self.program, reduce=False, timeout=options.timeout)
        self._judge = Judge(self.unmutated, inputs, options)

    def depends_on_layout(self) -> bool:
        return self._judge.program_verdict.refuted

    def judged(self, mutant: Mutant) -> tuple[Judgement, str | None]:
        judgement = self._judge.judge(mutant.job)
        if judgement.status != "killable" or judgement.verdict is None:
            return judgement, None
        names, inputs = (self._subject.module.__name__, self._subject.name), self.program.inputs
        return judgement, killing_test(*names, self.unmutated, inputs, mutant, judgement.verdict)
