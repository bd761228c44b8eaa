"""Does a counterexample also show on a real engine?"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any, Literal

from flowlaw.checkers.driver import messages
from flowlaw.checkers.driver.abridgement import abridged
from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.driver.subjects import Trial, try_out
from flowlaw.checkers.engines import replay_layouts
from flowlaw.checkers.verdict import Counterexample
from flowlaw.semantics import engines
from flowlaw.semantics.engines import native, spark_frames
from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.engines.failures import recovered
from flowlaw.semantics.engines.parcels import classes_kept
from flowlaw.semantics.engines.runs import outcome_on
from flowlaw.semantics.engines.transplants import transplant
from flowlaw.semantics.outcomes.comparison import Comparison, Raised, Rows, Sheet, to_python
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.loader import user_modules

Status = Literal["reproduced", "not forceable", "failed", "not replayed"]
Reload = Callable[[Job], AbstractContextManager[Job]]  # gives a job that imports the real engine


@dataclass(frozen=True)
class Run:
    program: str
    layout: Layout
    label: str
    is_native: bool  # the user's own function ran on the engine's own datasets
    predicted: Any  # by the reference
    outcome: Any
    as_predicted: bool


@dataclass(frozen=True)
class Replay:
    engine: str
    status: Status
    message: str
    runs: tuple[Run, ...] = ()
    is_rearranged: bool = False

    def __str__(self) -> str:
        lines = ["other partitions of the same records stand in for the arrival order"]
        lines *= self.is_rearranged
        if self.runs:
            table = messages.columns([(run.label, run.outcome) for run in self.runs])
            lines += [f"{self.engine} gave:", *table]
        lines += [
            f"{name} is not written for {self.engine}, so flowlaw ran its steps there"
            for name in dict.fromkeys(run.program for run in self.runs if not run.is_native)
        ]
        heading = "REPRODUCED" if self.status == "reproduced" else "NOT REPRODUCED"
        return "\n  ".join([f"{heading}  {self.message}", *lines])


def replay(
    question: Question, found: Counterexample, engine: str, reload: Reload = nullcontext
) -> Replay:
    """Run both halves of `found` on `engine`. Only what the engine gave counts as reproduced."""
    try:
        with redirect_stdout(sys.stderr):
            reported = trials_of(question, found)
            restated = in_arrival_order(reported, question)
            if any(trial.backend.queries for trial in reported) and engine != "spark":
                raise FlowlawError("DataFrames and SQL run only on spark")
            with engines.started(engine) as running:
                for trials in _attempts(restated, question):
                    runs = _runs(trials, question, running, reload)
                    status, message = _judge(engine, runs, question)
                    if status != "not forceable":
                        break
    except FlowlawError as error:
        return Replay(engine, "not replayed", f"nothing was replayed on {engine}: {error}")
    return Replay(engine, status, message, runs, trials is not reported)


def _attempts(trials: Sequence[Trial], question: Question) -> Iterator[Sequence[Trial]]:
    """The reference says that a table's layout matters, but not which one moves Spark."""
    yield trials
    first, inputs = trials[0], question.inputs
    for step in (1, -1) if question.tables and len(question.subjects) == 1 else ():
        spread = Layout(
            [[], *([row] for row in rows[::step])] if given.table else parts
            for given, rows, parts in zip(inputs, first.layout.records, first.layout, strict=True)
        )
        if not _writes(other := try_out(first.subject, inputs, spread)):
            yield first, other


def in_arrival_order(trials: Sequence[Trial], question: Question) -> Sequence[Trial]:
    """Return `trials`, or others like them that need no order of arrival."""
    if not any(trial.layout.schedule for trial in trials):
        return trials
    return replay_layouts.without_schedules(trials, question.inputs, question.options) or trials


def trials_of(question: Question, found: Counterexample) -> Sequence[Trial]:
    """Return the two runs of the reference that `found` tells of."""
    subjects, inputs = question.subjects, question.inputs
    if not all(isinstance(subject, Job) for subject in subjects):
        raise FlowlawError(
            "a script reads its own files, so its partitions cannot be set. Name a function of "
            "datasets, as in job.py:function"
        )
    alone = [] if found.kind == "difference" else [[x, x] for x in subjects]
    for pair in [*alone, *[subjects] * (len(subjects) == 2)]:
        a, b = (try_out(x, inputs, layout) for x, layout in zip(pair, found.layouts, strict=True))
        if not question.same(a.outcome, b.outcome):
            # A query that failed on the reference may come before a write that Spark would reach.
            empty = Layout(
                [[]] if x.table else parts for x, parts in zip(inputs, a.layout, strict=True)
            )
            idle = [try_out(x, inputs, empty) for x in pair if question.tables]
            if saver := next((x.subject for x in (a, b, *idle) if _writes(x)), None):
                raise FlowlawError(f"{saver.name} writes files, which a replay would really do")
            return a, b
    raise FlowlawError("the counterexample did not show again on the reference")


def _writes(trial: Trial) -> bool:
    return bool(trial.backend.saved) or trial.backend.changes_files


def _runs(
    trials: Sequence[Trial], question: Question, running: Engine[Any], reload: Reload
) -> tuple[Run, ...]:
    inputs, matches = question.inputs, _Prediction(not question.options.ieee).same
    runs = []
    for trial, label in zip(trials, _labels(trials, inputs), strict=True):
        job, layout, predicted = trial.subject, Layout(trial.layout), trial.outcome
        assert isinstance(job, Job)
        if is_native := job.api == running.name != "flink" and type(job) is Job:
            seen = _native_outcome(running, job, question, layout, reload)
        else:
            seen = outcome_on(running, job, inputs, layout, writes=False)
        if isinstance(predicted, Rows) and type(seen) is list:
            seen = Rows(seen, predicted.runs if len(seen) == len(predicted.records) else None)
        if isinstance(predicted, Sheet) and isinstance(seen, Sheet):
            seen = replace(seen, runs=(1,) * len(seen.records) if predicted.runs else None)
        agrees = matches(predicted, seen)
        runs.append(Run(job.name, trial.layout, label, is_native, predicted, seen, agrees))
    return tuple(runs)


def _native_outcome(
    engine: Engine[Any], job: Job, question: Question, layout: Layout, reload: Reload
) -> Any:
    with reload(job) as real, ExitStack() as cleanup:
        layout = transplant(layout, user_modules())
        plain = {i: layout[i][0][0] for i, given in enumerate(question.inputs) if given.plain}
        real.timed = job.timed
        if question.tables:
            real.tables, real.frame_options = job.tables, job.frame_options
            frames = spark_frames.frames(engine, question.tables, layout, job.frame_options)
            plain |= cleanup.enter_context(frames)
        try:
            result = _in_exact_partitions(engine, real, layout, plain)
        except Exception as error:
            return recovered(error)
    return transplant(result, user_modules())


def _in_exact_partitions(
    engine: Engine[Any], job: Job, layout: Layout, plain: dict[int, Any]
) -> Any:
    """Spark and Dask keep the partitions of any native run. Beam must be led to."""
    if engine.name == "beam":
        from flowlaw.semantics.engines.adapters import beam_replay

        return beam_replay.call(job, layout, plain)
    with classes_kept():
        result = native.call(engine, job, layout, plain)
        return result if job.tables else to_python(result)


def _labels(trials: Sequence[Trial], inputs: Sequence[Input]) -> list[str]:
    def partitions(trial: Trial) -> str:
        if any(given.table for given in inputs):
            names = map(trial.subject.input_name, range(len(inputs)))
            return "; ".join(map("{} = {}".format, names, map(abridged, trial.layout)))
        named = [x.strip() for x in messages.input_lines(trial.subject, inputs, trial.layout)[1:]]
        text = named[0].partition(" = ")[2] if len(named) == 1 else "; ".join(named)
        return text or "the program's own data"

    left, right = (trial.subject for trial in trials)
    if left is right:
        return list(map(partitions, trials))
    names = left.name, right.name
    if left.name == right.name:
        names = f"the first {left.name}", f"the second {right.name}"
    return [f"{name} on {partitions(x)}" for name, x in zip(names, trials, strict=True)]


class _Prediction(Comparison):
    """Compares the reference's outcome with an engine's, whose lists do not say what is a bag."""

    def same(self, a: Any, b: Any) -> bool:
        if isinstance(a, Raised) and isinstance(b, Raised):
            ours, theirs = type(a.error).__name__, type(b.error).__name__
            return ours == theirs or (ours == "PythonException" and f" {theirs}:" in str(a.error))
        if isinstance(a, Rows) and isinstance(b, Rows | list):
            b = replace(b, runs=a.runs) if isinstance(b, Rows) else Rows(b, a.runs)
            return len(a.records) == len(b.records) and super().same(a, b)
        return super().same(a, b)


def _judge(engine: str, runs: Sequence[Run], question: Question) -> tuple[Status, str]:
    differ = not Comparison(not question.options.ieee).same(*(run.outcome for run in runs))
    surprises = [run for run in runs if not run.as_predicted]
    if differ and not surprises:
        return "reproduced", f"{engine} gives both results that the reference gives"
    if any(isinstance(run.outcome, Raised) for run in surprises):
        return "failed", f"{engine} raised an error that the reference did not"
    if differ and question.tables and len(question.subjects) == 1:
        return "reproduced", f"{engine} gives two results too, though it breaks the ties otherwise"
    if question.tables and runs[0].layout == runs[1].layout and runs[0].program != runs[1].program:
        return "not forceable", f"{engine} does not give both results that the reference gives"
    unless_ordered = "" if any(run.layout.schedule for run in runs) else " or those partitions"
    message = f"{engine} cannot be forced into that merge order{unless_ordered}"
    return "not forceable", message + ", but its own two results differ too" * differ
