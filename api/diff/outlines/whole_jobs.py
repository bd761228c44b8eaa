"""Proves that a job keeps its result on every schema, for any arguments, in any environment."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import MappingProxyType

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
    with suppress(FlowlawError):  # it ran out of time or memory
        return sandbox.isolated(lambda _: have_one_outline(task, schemas), task.options.timeout)
    return False


def have_one_outline(task: Task, schemas: Mapping[str, str] = MappingProxyType({})) -> bool:
    """It changes Python's built-in names, so it needs a process of its own."""
    change, settings = task.change, task.settings.of(task.change.target)
    codes, conf = (change.old.text, change.new.text), f"{task.options.conf}\n{settings}"
    if settings.get("dialect", "spark") != "spark" or _is_out_of_reach("\n".join([*codes, conf])):
        return False
    if change.old.resources or change.new.resources:
        return False
    project = Project(task.new, change.new, schemas)
    if not (programs := next(filter(runs.are_alike, _tries(task, project)), None)):
        return False
    if project.sets_another_reading(conf + codes[0], programs[0].spellings | programs[1].spellings):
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


def _is_out_of_reach(text: str) -> bool:
    reads_variables = ".query(" in text and re.search(r"'.*\B@", text)  # as pandas does
    return bool(reads_variables or _OUT_OF_REACH.search(text) or IS_OBSERVED.search(text))
