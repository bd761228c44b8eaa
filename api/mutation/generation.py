"""Surveys a program within a time limit, and gives each of its mutants a `Program`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from flowlaw.checkers.driver import discretion
from flowlaw.checkers.surveys import exploration, tracer
from flowlaw.generators.mutation.mutant import Mutant
from flowlaw.generators.mutation.operators import all_mutants
from flowlaw.generators.mutation.survey import Survey
from flowlaw.programs import Program, as_job
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.limits import MOST_MUTATED_STEPS


class _MutatedProgram(Program):
    """Traced only when asked for its steps, since a mutant may raise on every input."""

    def __init__(self, job: Job, inputs: Sequence[Input], timeout: float) -> None:
        self._job, self._timeout = job, timeout
        self.inputs = tuple(inputs)

    @cached_property
    def _trace(self) -> tracer.Outline:  # type: ignore[override]
        return tracer.outline(self._job, self.inputs, self._timeout)

    def __repr__(self) -> str:
        return f"<Program {self._job.name}>"


def mutants_of(program: Any, given: Sequence[Any], api: str | None, timeout: float) -> list[Mutant]:
    with sandbox.whole_call(timeout):
        job = as_job(program, api)
        inputs = job.inputs(given or getattr(program, "inputs", ()))
        found = exploration.confined(
            lambda: all_mutants(_surveyed(job, inputs, timeout)), job, inputs, timeout
        )
    return [replace(x, program=_MutatedProgram(x.job, inputs, timeout)) for x in found]


def _surveyed(job: Job, inputs: Sequence[Input], timeout: float) -> Survey:
    survey = Survey(job, inputs, MOST_MUTATED_STEPS)
    stall = exploration.explored(survey.explore(), job, timeout)
    if survey.has_returned:
        return survey
    if stall:
        raise stall
    if survey.raised is None:
        raise FlowlawError("no records meet the constraints. Is the element type right?")
    what = discretion.masked(survey.raised, inputs)
    raise FlowlawError(
        f"{job.name} {what} on every input tried. Is the element type right? "
        "flowlaw.sample(records) gives records that it accepts",
        survey.raised.where,
    )
