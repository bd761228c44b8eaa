"""Runs the tests against each mutant of a function, and has the survivors judged."""

import functools
import importlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from flowlaw.checkers.options import Options
from flowlaw.generators.mutation.frames.patches import PatchedJob
from flowlaw.generators.mutation.mutant import Mutant
from flowlaw.generators.trace.edits import EditedJob
from flowlaw.mutation.baseline import Baseline, Reach, observe
from flowlaw.mutation.contexts import has_jvm, session_restored
from flowlaw.mutation.fence import Fence
from flowlaw.mutation.frame_study import FrameStudy
from flowlaw.mutation.record_study import RecordStudy
from flowlaw.mutation.residue import Residue
from flowlaw.mutation.subjects import Subject
from flowlaw.mutation.substitution import stand_in_for
from flowlaw.mutation.suite import Failure, Suite
from flowlaw.mutation.workers import Lost, Work, in_forks, in_this_process
from flowlaw.programs import described
from flowlaw.reports.mutation_results import Result, Run, Status
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # takes a stage, how much is done, and of how much

Study = RecordStudy | FrameStudy

# A mutant hangs if its tests take this many times as long as they did unmutated, and a bit more.
SLOWDOWN = 5
SLACK_SECONDS = 5.0


@dataclass(frozen=True)
class Settings:
    inputs: Sequence[str]
    tables: Sequence[Input]  # that are read by name
    api: str | None
    all_mutants: bool
    workers: int
    options: Options  # of the prover, for each survivor


@dataclass(frozen=True)
class _Trial:
    failure: Failure | None
    seconds: float
    is_clean: bool = False  # it is known to have left its process as it found it


class Runner:
    """Tests run in forks of a process that has only collected them, so none sees another's state.

    A fork costs more than most tests, so it is used until they leave something behind. Real Spark
    takes seconds to start, so forks that start it are always reused. If collecting has started it
    already, no fork could use it, and the tests run in this process.
    """

    def __init__(self, suite: Suite, settings: Settings, progress: Progress, fence: Fence) -> None:
        self._fence = fence
        self._suite, self._settings, self._progress = suite, settings, progress
        self._owns_jvm, self._starts_jvm = has_jvm(), False

    def baseline(self, subjects: Sequence[Subject]) -> Baseline:
        work = Work(lambda _: observe(self._suite, subjects, self._settings.api))
        ((_, baseline),) = self._test(work, [0])
        if isinstance(baseline, Lost):
            raise FlowlawError("the process that ran the tests died, with nothing mutated")
        self._starts_jvm = baseline.starts_jvm
        for name in baseline.modules:  # or each mutant's fork would load them anew
            importlib.import_module(name)
        return baseline

    def mutate(self, subject: Subject, reach: Reach) -> Run:
        start, settings = time.monotonic(), self._settings
        if not reach.tests:
            raise FlowlawError(
                f"no passing test calls {subject.target} ({len(self._suite.items)} collected)"
            )
        study = self._study(subject, reach)
        found = study.mutants
        if settings.all_mutants:
            found = [replace(mutant, removed_by=None) for mutant in found]
        kept = [mutant for mutant in found if mutant.removed_by is None]
        results = {x.id: Result(x, "removed") for x in found}
        results |= {x.mutant.id: x for x in self._try_all(subject, study.unmutated, reach, kept)}
        depends_on_layout = study.depends_on_layout()
        alive = [result for result in results.values() if result.status == "undecided"]
        results |= {x.mutant.id: x for x in self._judge_all(subject, study, alive)}
        return Run(
            subject.target,
            study.program,
            list(results.values()),
            len(reach.tests),
            time.monotonic() - start,
            depends_on_layout,
        )

    def _study(self, subject: Subject, reach: Reach) -> Study:
        settings = self._settings
        given = [*subject.read_inputs(settings.inputs), *settings.tables]
        is_checked = not reach.recordings and any(x.table for x in reach.checked)
        if is_checked or any(getattr(x, "table", None) for x in given):
            inputs = described(Job(subject.function), given or reach.checked)
            return FrameStudy(subject, reach.recordings, inputs, settings.options)
        if reach.recordings and not given:
            return FrameStudy(subject, reach.recordings, (), settings.options)
        if reach.obstacle and not given:
            raise FlowlawError(
                f"the tests' calls of {subject.name} cannot be made again, since {reach.obstacle}"
                ". On real Spark, try --stand-in (to pytest, --flowlaw-stand-in)"
            )
        return RecordStudy(subject, reach, given, settings.api, settings.options)

    def _test(
        self, work: Work[T], tasks: Iterable[int], workers: int = 1
    ) -> Iterator[tuple[int, T | Lost]]:
        work = replace(work, enter=self._suite.detach)
        if self._owns_jvm:  # its fixtures last until pytest ends the session
            return in_this_process(work, tasks)
        return in_forks(replace(work, leave=self._suite.tear_down), tasks, workers)

    def _trials(self, subject: Subject, reach: Reach, jobs: Sequence[Job]) -> Work[_Trial]:
        def trial(number: int) -> _Trial:
            start, job, faults = time.monotonic(), jobs[number], []
            drop_in = job.native if isinstance(job, PatchedJob) else stand_in_for(job)

            def call(*arguments: Any, **keywords: Any) -> Any:
                try:
                    return drop_in(*arguments, **keywords)
                except FlowlawError as error:
                    faults.append(error.message)
                    raise

            def on_check(intact: Job, _inputs: Sequence[Input]) -> Job:
                if isinstance(job, PatchedJob):
                    return PatchedJob(intact, job.patch.moved(subject.function, intact.native))
                return (
                    EditedJob(intact, job.edits, job.name) if isinstance(job, EditedJob) else intact
                )

            if reach.by_session_fixture:
                self._suite.tear_down()
            with subject.diverted(call, on_check):
                failure = self._suite.first_failure(reach.tests, not reach.by_session_fixture)
            if failure is not None and faults:  # it is flowlaw's fault, and no kill
                failure = Failure(failure.test, faults[0], refused=True)
            return _Trial(failure, time.monotonic() - start)

        return Work(trial, reuse=lambda _: self._starts_jvm, around=self._fence.enclosure())

    def _shared(self, work: Work[_Trial], residue: Residue) -> Work[_Trial]:
        """Return `work` with as many trials in each process as leave it clean."""
        watch = functools.cache(residue.watch)

        def trial(number: int) -> _Trial:
            is_untouched = watch()
            with session_restored():
                found = work.do(number)
                error = self._suite.tear_down()
            is_clean = error is None and is_untouched() and not self._fence.has_private_files()
            return replace(found, is_clean=is_clean)

        return replace(work, do=trial, reuse=lambda trial: trial.is_clean)

    def _rehearsal(
        self, subject: Subject, job: Job, reach: Reach, residue: Residue | None
    ) -> tuple[float, bool]:
        """Run the tests just as for a mutant, so that only a mutation can make one fail.

        Return their time, and whether they can share a process, where they must pass twice.
        """
        work = self._trials(subject, reach, [job])
        runs = self._test(self._shared(work, residue), [0, 0]) if residue else self._test(work, [0])
        trial, *again = (answer for _, answer in runs)
        if isinstance(trial, Lost):
            raise FlowlawError(f"the tests of {subject.target} crash with nothing mutated")
        if trial.failure is not None:
            raise FlowlawError(
                f"{trial.failure.test} fails when it is run as for a mutant of {subject.target}, "
                f"with nothing mutated: {trial.failure.message}\nIt may depend on other tests or "
                "on an earlier run, use what flowlaw does not model, or need a program or a server "
                "to write outside temporary folders. Deselect it"
            )
        passes = [isinstance(x, _Trial) and x.is_clean and x.failure is None for x in again]
        return trial.seconds, trial.is_clean and all(passes)

    def _try_all(
        self, subject: Subject, job: Job, reach: Reach, kept: Sequence[Mutant]
    ) -> Iterator[Result]:
        residue = None if self._starts_jvm else Residue.found()
        seconds, can_share = self._rehearsal(subject, job, reach, residue)
        work = self._trials(subject, reach, [x.job for x in kept])
        work = self._shared(work, residue) if residue and can_share else work
        work = replace(work, seconds=SLOWDOWN * seconds + SLACK_SECONDS)
        trials = self._test(work, range(len(kept)), self._settings.workers)
        for number, trial in self._counted(f"{subject.target}: mutants tested", trials, len(kept)):
            yield _result(kept[number], trial)

    def _judge_all(
        self, subject: Subject, study: Study, alive: Sequence[Result]
    ) -> Iterator[Result]:
        def decide(number: int) -> dict[str, Any]:
            try:
                judgement, test = study.judged(alive[number].mutant)
            except FlowlawError as error:
                return {"reason": error.message}
            return {"status": judgement.status, "reason": judgement.reason, "test": test}

        answers = in_forks(Work(decide), range(len(alive)), self._settings.workers)
        stage = f"{subject.target}: survivors judged"
        for number, answer in self._counted(stage, answers, len(alive)):
            changes = {"reason": "the prover crashed"} if isinstance(answer, Lost) else answer
            yield replace(alive[number], **changes)

    def _counted(self, stage: str, answers: Iterator[T], total: int) -> list[T]:
        done: list[T] = []
        with closing(answers):  # type: ignore[type-var]
            for answer in answers:
                done.append(answer)
                self._progress(stage, len(done), total)
        return done


def _result(mutant: Mutant, trial: _Trial | Lost) -> Result:
    """Return what the tests made of `mutant`. A survivor is undecided until it is judged."""
    if isinstance(trial, Lost):
        status: Status = "timeout" if trial.timed_out else "killed"
        reason = "the tests did not end in time" if trial.timed_out else "the tests' process died"
        return Result(mutant, status, seconds=trial.seconds, reason=reason)
    if trial.failure is None:
        return Result(mutant, "undecided", seconds=trial.seconds)
    if trial.failure.refused:
        return Result(mutant, "error", seconds=trial.seconds, reason=trial.failure.message)
    return Result(mutant, "killed", trial.failure.test, trial.seconds, trial.failure.message)
