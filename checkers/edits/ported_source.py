"""Emits a program for an engine, loads that text, and compares it with the original."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.surveys import exploration
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.codegen import modules
from flowlaw.generators.codegen.beam import Beam
from flowlaw.generators.codegen.dask import Dask
from flowlaw.generators.codegen.flink import Flink
from flowlaw.generators.codegen.idioms import Idiom
from flowlaw.generators.codegen.modules import Module, Speaker
from flowlaw.generators.porting import scaffolding
from flowlaw.generators.programs.pipelines import compiled
from flowlaw.generators.trace.edits import EditedJob, edited
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs import engine_imports
from flowlaw.spec.jobs.job import Job

T = TypeVar("T")
EMITTED = "the emitted source"
IDIOMS: dict[str, type[Idiom]] = {"beam": Beam, "dask": Dask, "flink": Flink}


def checked_source(
    job: Job, inputs: Sequence[Input], options: Options, target: str = "spark"
) -> tuple[str, Verdict]:
    """Return source of `job` for the engine `target`, and whether it is equivalent."""

    def checked(module: Module) -> tuple[str, Verdict]:
        emitted = loaded(module, job, target)
        return module.text, inquiry.answer(Equivalence([job, emitted], inputs, options))

    # Its own text keeps the driver's code too, which no trace shows, but it holds no edits.
    if job.api == target and not isinstance(job, EditedJob):
        with suppress(FlowlawError):
            return checked(in_time(lambda: modules.as_written(job), job, inputs, options))
    attempts: list[tuple[str, Verdict]] = []
    for form, idiom in _ways(job, target):
        try:
            module = emitted_module(form, inputs, options, idiom)
            if all(module.text != text for text, _ in attempts):
                attempts.append(checked(module))
        except FlowlawError:
            if not attempts:
                raise
        if attempts[-1][1].proved or (target == "spark" and not differs(attempts[-1][1])):
            return attempts[-1]
    return min(attempts, key=lambda attempt: differs(attempt[1]))


def _ways(job: Job, target: str) -> Iterator[tuple[Job, Speaker | None]]:
    for form in forms_of(job):
        if target not in IDIOMS:
            yield form, None
        for is_brief in (True, False) if target in IDIOMS else ():
            yield form, functools.partial(IDIOMS[target], is_brief=is_brief)


def loaded(module: Module, original: Job, api: str) -> Job:
    """Return the program in `module`, on the stand-ins of its engine."""
    try:
        with engine_imports.modelled():
            emitted = Job(compiled(module.text, module.function), api)
    except FlowlawError:
        raise
    except Exception as error:
        raise FlowlawError(f"{EMITTED} does not load: {error!r}", original.where) from None
    emitted.name = EMITTED
    return emitted


def emitted_module(
    job: Job, inputs: Sequence[Input], options: Options, idiom: Speaker | None = None
) -> Module:
    seconds = options.timeout / 3
    return in_time(lambda: modules.emit(job, inputs, seconds, idiom), job, inputs, options)


def in_time(
    work: Callable[[], T], job: Job | Script, inputs: Sequence[Input], options: Options
) -> T:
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
