"""Proves that a job keeps its result on every schema, for any arguments, in any environment."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType

from flowlaw.diff.discovery.parts import gets_changed_objects, parts_of
from flowlaw.diff.findings import Task
from flowlaw.diff.outlines import runs
from flowlaw.diff.outlines.programs import Program
from flowlaw.diff.outlines.projects import Project
from flowlaw.diff.restyling.logs import IS_OBSERVED
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError

_FEW_QUESTIONS, _MORE_QUESTIONS = 3, 7  # at one place
# An outline does not follow reflection, libraries that read variables by their names, or these
# ways in which Spark can be set or can read.
_OUT_OF_REACH = re.compile(
    r"\b(eval|exec|globals|locals|vars|__import__|import_module|newSession|_getframe)\(|"
    r"\b(inspect|builtins|sys\.modules|__dict__|__subclasses__|duckdb|sqldf)\b|"
    r"(?i:dropmalformed|corrupt_?record|collat)"
)


def are_alike(task: Task, schemas: Mapping[str, str] = MappingProxyType({})) -> bool:
    """The parameters and tables that have `schemas` are taken to have just those columns."""
    return (not schemas and _are_alike_in_parts(task)) or _are_alike(task, schemas)


def _are_alike_in_parts(task: Task) -> bool:
    """The rest of a job need not be followed, if it cannot tell its changed functions apart."""
    job = task.change
    if job.has_other_files or job.target.endswith(".sql") or _is_beyond_reach(task):
        return False
    each = (parts_of(job, (task.old, task.new), task.settings, x) for x in (True, False))
    covers = {tuple(x.target for x in parts): parts for parts in each if parts}
    return any(
        all(_are_alike(replace(task, change=x, whole=job), {}) for x in parts)
        for parts in covers.values()
    )


def _are_alike(task: Task, schemas: Mapping[str, str]) -> bool:
    seconds = max(min(task.options.timeout, task.deadline - time.monotonic()), 0.01)
    with suppress(FlowlawError):  # it ran out of time or memory
        return sandbox.isolated(lambda _: have_one_outline(task, schemas), seconds)
    return False


def have_one_outline(task: Task, schemas: Mapping[str, str] = MappingProxyType({})) -> bool:
    """It changes Python's built-in names, so it needs a process of its own."""
    change = task.change
    if _is_beyond_reach(task):
        return False
    project = Project(task.new, change, schemas)
    if not (programs := next(filter(runs.are_alike, _tries(task, project)), None)):
        return False
    names = programs[0].spellings | programs[1].spellings
    if project.sets_another_reading(_with_settings(task), names):
        return False
    return not (change.has_other_files and any(x.may_read_files for x in programs))


def _tries(task: Task, project: Project) -> Iterator[list[Program]]:
    """Yield the revisions to be followed in each way that may help where the earlier did not."""

    def both(most_questions: int) -> list[Program]:
        return [Program(task, project, is_new, most_questions) for is_new in (False, True)]

    shallow = both(_FEW_QUESTIONS)
    for program in shallow:
        program.modules.skip_the_unchanged()
    if any(x.modules.skipped for x in shallow):
        yield shallow
    yield (deep := both(_FEW_QUESTIONS))
    if any(x.modules.is_crowded for x in deep):
        yield both(_MORE_QUESTIONS)


def _with_settings(task: Task) -> str:
    job = task.whole or task.change
    return f"{job.old.text}\n{job.new.text}\n{task.options.conf}\n{task.settings.of(job.target)}"


def _is_beyond_reach(task: Task) -> bool:
    change, text = task.change, _with_settings(task)
    if task.settings.of(change.target).get("dialect", "spark") != "spark":
        return True
    if gets_changed_objects(change, (task.old, task.new), task.settings):
        return True  # a run takes those for unknowns, which are the same in both
    reads_variables = ".query(" in text and re.search(r"'.*\B@", text)  # as pandas does
    reads_changes = change.old.resources or change.new.resources
    return bool(
        reads_variables or reads_changes or _OUT_OF_REACH.search(text) or IS_OBSERVED.search(text)
    )
