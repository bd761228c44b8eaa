"""Emits a program as PySpark, loads that text, and compares it with the original."""

import functools
import time
from collections.abc import Sequence
from contextlib import suppress

from flowlaw.checkers import budget, inquiry
from flowlaw.checkers.equivalence import Equivalence
from flowlaw.checkers.options import Options
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.editing import EditedJob, edited
from flowlaw.generators.emitting import pyspark
from flowlaw.generators.porting import scaffolding
from flowlaw.generators.programs import compiled
from flowlaw.spec.errors import FlowlawError, OutOfTime, error_location
from flowlaw.spec.frontends.spark_modules import imports_redirected
from flowlaw.spec.inputs import Input
from flowlaw.spec.program import Job


def checked_source(job: Job, inputs: Sequence[Input], options: Options) -> tuple[str, Verdict]:
    """Return PySpark source for `job`, and whether it is equivalent."""

    def traced(form: Job, _send: budget.Send) -> pyspark.Module:
        try:
            with budget.until(time.monotonic() + options.timeout):
                return pyspark.emit(form, inputs)
        except OutOfTime as stop:
            raise FlowlawError(f"{job.name} did not return in time", error_location(stop)) from None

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
            return checked(pyspark.as_written(job))
    attempts: list[tuple[str, Verdict]] = []
    for form in forms_of(job):
        try:
            module = budget.isolated(functools.partial(traced, form), options.timeout)
            if all(module.text != text for text, _ in attempts):
                attempts.append(checked(module))
        except FlowlawError:
            if not attempts:
                raise
        if not differs(attempts[-1][1]):
            return attempts[-1]
    return attempts[0]


def differs(verdict: Verdict) -> bool:
    return verdict.counterexample is not None and verdict.counterexample.kind == "difference"


def forms_of(job: Job) -> list[Job]:
    """Return ways to write `job`, from the most readable to the most faithful."""
    if job.api not in ("beam", "dask"):
        return [job]
    unlisted = edited(job, scaffolding.groups_unlisted)
    return [edited(job, scaffolding.idiomatic), edited(unlisted, scaffolding.idiomatic), job]
