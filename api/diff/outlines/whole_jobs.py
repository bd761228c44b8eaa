"""Proves that a job keeps its result on every schema, for any arguments, in any environment."""

import re
from contextlib import suppress

from flowlaw.diff.findings import Task
from flowlaw.diff.outlines import runs
from flowlaw.diff.outlines.programs import Program
from flowlaw.diff.outlines.sources import cleanups
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError

# An outline does not follow reflection, libraries that read variables by their names, or these
# ways in which Spark can be set or can read.
_OUT_OF_REACH = re.compile(
    r"\b(eval|exec|globals|locals|vars|__import__|import_module|newSession|_getframe)\(|"
    r"\b(inspect|builtins|sys\.modules|__dict__|__subclasses__|duckdb|sqldf)\b|"
    r"(?i:dropmalformed|corrupt_?record|collat)"
)


def are_alike(task: Task) -> bool:
    with suppress(FlowlawError):  # it ran out of time or memory
        return sandbox.isolated(lambda _: have_one_outline(task), task.options.timeout)
    return False


def have_one_outline(task: Task) -> bool:
    """It changes Python's built-in names, so it needs a process of its own."""
    change, settings = task.change, task.settings.of(task.change.target)
    text = f"{change.old.text}\n{change.new.text}\n{task.options.conf}\n{settings}"
    is_of_spark = settings.get("dialect", "spark") == "spark"
    is_hidden = _OUT_OF_REACH.search(text) or (".query(" in text and re.search(r"'.*\B@", text))
    if is_hidden or change.old.resources or change.new.resources:
        return False
    if not change.target.endswith(".sql") and cleanups(change.old.text) != cleanups(
        change.new.text
    ):
        return False
    programs = [Program(task, is_new) for is_new in (False, True)]
    if not is_of_spark or programs[1].project.sets_another_reading(text):
        return False
    if not runs.are_alike(programs):
        return False
    return not (change.has_other_files and any(x.may_read_files for x in programs))
