"""Surveys a program within a time limit, and gives each of its mutants a `Program`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from flowlaw.checkers.driver import discretion
from flowlaw.checkers.surveys import exploration, tracer
from flowlaw.generators.mutation.frames.patches import Patch, PatchedJob
from flowlaw.generators.mutation.frames.sources import owners_within
from flowlaw.generators.mutation.frames.survey import Case, Finding, patch_of
from flowlaw.generators.mutation.frames.survey import Survey as FrameSurvey
from flowlaw.generators.mutation.mutant import Mutant
from flowlaw.generators.mutation.operators import all_mutants
from flowlaw.generators.mutation.survey import Survey
from flowlaw.programs import Program, as_job, described
from flowlaw.semantics import sandbox
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.functions import registry
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.limits import MOST_MUTATED_STEPS


class TracedLater(Program):
    """Traced only when asked for its steps, since a mutant may raise on every input."""

    def __init__(
        self, job: Job, inputs: Sequence[Input], timeout: float, layouts: Sequence[Layout] = ()
    ) -> None:
        self._job, self._timeout, self._layouts = job, timeout, layouts
        self.inputs = tuple(inputs)

    @cached_property
    def _trace(self) -> tracer.Outline:  # type: ignore[override]
        return tracer.outline(self._job, self.inputs, self._timeout, self._layouts)

    def __repr__(self) -> str:
        return f"<Program {self._job.name}>"


class FrameMutants(NamedTuple):
    mutants: list[Mutant]
    patches: dict[str, Patch]  # by the mutants' ids
    first_cases: dict[str, int]  # that reach each mutant
    returning: list[int]  # the cases in which the job gives a result


def mutants_of(program: Any, given: Sequence[Any], api: str | None, timeout: float) -> list[Mutant]:
    with sandbox.whole_call(timeout):
        job = as_job(program, api)
        inputs = described(job, given or getattr(program, "inputs", ()))
        if job.is_of_tables:
            found = frame_mutants([Case(job, inputs)], owners_within(job.function), timeout).mutants
        else:
            found = exploration.confined(
                lambda: all_mutants(_surveyed(job, inputs, timeout)), job, inputs, timeout
            )
    return [replace(x, program=TracedLater(x.job, inputs, timeout)) for x in found]


def frame_mutants(cases: Sequence[Case], owners: list[Any], timeout: float) -> FrameMutants:
    job, inputs, _ = cases[0]
    registry.load()  # here, where each fork has it too

    def surveyed() -> tuple[list[int], list[Finding]]:
        with exploration.in_time(job, timeout, " for all its mutants. Give a longer timeout"):
            survey = FrameSurvey(cases, owners)
            if returning := survey.explore():
                return returning, survey.findings()
        raised = survey.raised
        raise FlowlawError(
            f"{job.name} {raised!r} on all rows tried", raised.where if raised else None
        )

    returning, findings = exploration.confined(surveyed, job, inputs, timeout)
    patches = {x.id: patch_of(x.changes, owners) for x in findings}
    mutants = [
        Mutant(
            *(x.id, x.operator, x.where, x.before, x.after),
            PatchedJob(job, patches[x.id], f"{job.name}[{x.id}]"),
            removed_by=x.removed_by,
        )
        for x in findings
    ]
    return FrameMutants(mutants, patches, {x.id: x.case for x in findings}, returning)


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
