"""Emits a program as PySpark, loads that text, and compares it with the original."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.surveys import exploration
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.codegen import pyspark
from flowlaw.generators.porting import scaffolding
from flowlaw.generators.programs.pipelines import compiled
from flowlaw.generators.trace.edits import EditedJob, edited
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.spark_imports import imports_redirected

T = TypeVar("T")


def checked_source(job: Job, inputs: Sequence[Input], options: Options) -> tuple[str, Verdict]:
    """Return PySpark source for `job`, and whether it is equivalent."""

    def checked(module: pyspark.Module) -> tuple[str, Verdict]:
        try:
            with imports_redirected():
                emitted = Job(compiled(module.text, module.function), "spark")
        except Exception as error:
            raise FlowlawError(f"the emitted source does not load: {error!r}", job.where) from None
        emitted.name = "the emitted source"
        return module.text, inquiry.answer(Equivalence([job, emitted], inputs, options))

    # Its own text keeps the driver's code too, which no trace shows, but it holds no edits.
    if job.api == "spark" and not isinstance(job, EditedJob):
        with suppress(FlowlawError):
            return checked(in_time(lambda: pyspark.as_written(job), job, inputs, options))
    attempts: list[tuple[str, Verdict]] = []
    for form in forms_of(job):
        try:
            module = emitted_module(form, inputs, options)
            if all(module.text != text for text, _ in attempts):
                attempts.append(checked(module))
        except FlowlawError:
            if not attempts:
                raise
        if not differs(attempts[-1][1]):
            return attempts[-1]
    return attempts[0]


def emitted_module(job: Job, inputs: Sequence[Input], options: Options) -> pyspark.Module:
    return in_time(lambda: pyspark.emit(job, inputs, options.timeout / 3), job, inputs, options)


def in_time(work: Callable[[], T], job: Job, inputs: Sequence[Input], options: Options) -> T:
    """Do some `work` on `job` in a process that can be stopped."""

    def limited() -> T:
        try:
            with exploration.in_time(job, options.timeout, ". A long job needs a longer timeout"):
                return work()
        except RecursionError:
            message = f"{job.name} has an expression that is too deep. Split it into statements"
            raise FlowlawError(message, job.where) from None

    return exploration.confined(limited, job, inputs, options.timeout)


def differs(verdict: Verdict) -> bool:
    return verdict.counterexample is not None and verdict.counterexample.kind == "difference"


def forms_of(job: Job) -> list[Job]:
    """Return ways to write `job`, from the most readable to the most faithful."""
    if job.api not in ("beam", "dask"):
        return [job]
    unlisted = edited(job, scaffolding.groups_unlisted)
    return [edited(job, scaffolding.idiomatic), edited(unlisted, scaffolding.idiomatic), job]
