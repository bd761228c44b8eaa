"""What the commands share around a check: its subjects, options, progress, output and status."""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import flowlaw
from flowlaw import calls, cli, targets
from flowlaw.checkers.driver import subjects
from flowlaw.checkers.options import Options
from flowlaw.checkers.surveys import script_survey
from flowlaw.checkers.verdict import Verdict
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.tables import table_input
from flowlaw.spec.jobs.job import Job

QUIET_SECONDS = 1.0


def load(arguments: argparse.Namespace) -> tuple[list[subjects.Subject], tuple[Input, ...]]:
    """Return the targets, which are all functions or all scripts, and their inputs."""
    are_scripts = {targets.split_target(target)[1] is None for target in arguments.targets}
    if True not in are_scripts:
        jobs, inputs = load_functions(arguments.targets, arguments)
        return [*jobs], inputs
    loaded = targets.load_all(arguments.targets, arguments)
    scripts = [subject for subject in loaded if isinstance(subject, Script)]
    if len(scripts) < len(loaded):
        raise FlowlawError("compare two functions or two scripts, not one of each")
    given, conf = declared_tables(arguments), options(arguments).conf
    return loaded, script_survey.script_inputs(scripts, arguments.timeout, given, conf)


def load_functions(
    names: list[str], arguments: argparse.Namespace
) -> tuple[list[Job], tuple[Input, ...]]:
    jobs = []
    for name, job in zip(names, targets.load_all(names, arguments), strict=True):
        if not isinstance(job, Job):
            raise FlowlawError(f"{name} is a whole file; name a function, as in {name}:function")
        jobs.append(job)
    given = [targets.read_input(text, targets.modules_of(names)) for text in arguments.input]
    declared = declared_tables(arguments)
    inputs = [*given, *declared] if given else _as_arguments(declared, jobs[0])
    return jobs, calls.shared_inputs(jobs, inputs)


def _as_arguments(declared: list[Input], job: Job) -> list[Input]:
    """A job whose parameters all have the names of tables is given those tables."""
    others = {x.table.name: x.table for x in declared if x.table}
    names = [parameter.name for parameter in job.parameters if parameter.required]
    if not (names and others.keys() >= set(names)):
        return declared
    own = [replace(others.pop(name), name=None) for name in names]
    return list(map(table_input, [*own, *others.values()]))


def declared_tables(arguments: argparse.Namespace) -> list[Input]:
    files = getattr(arguments, "schema", ())
    return [table for file in files for table in flowlaw.tables(Path(file), arguments.dialect)]


def options(arguments: argparse.Namespace, **more: Any) -> Options:
    names = ("timeout", "floats", "seed", "examples")
    if hasattr(arguments, "ignore_schema"):
        if wrong := [text for text in arguments.conf if "=" not in text]:
            raise FlowlawError(f"--conf takes KEY=VALUE, not {wrong[0]}")
        more = {
            "check_schema": not arguments.ignore_schema,
            "check_order": not arguments.ignore_order,
            "require_determinism": not arguments.allow_ties,
            "conf": dict(text.split("=", 1) for text in arguments.conf),
        } | more
    return Options(**{name: getattr(arguments, name) for name in names}, **more)


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None] | None]:
    """Show what a long check is doing, on a terminal only."""
    started = time.monotonic()

    def show(text: str) -> None:
        if (seconds := time.monotonic() - started) > QUIET_SECONDS:
            print(f"\r\033[K{seconds:4.0f} s  {text}", end="", file=sys.stderr, flush=True)

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def refuse_overwriting(output: str | None, names: list[str], arguments: argparse.Namespace) -> None:
    """Raise if `output` is the file of one of the targets `names`, or of an input."""
    if output and os.path.exists(output):
        read = [*(targets.split_target(name)[0] for name in names), *arguments.input]
        if any(os.path.exists(file) and os.path.samefile(file, output) for file in read):
            raise FlowlawError(f"the output would overwrite {output}, which is read")


def text_of(verdict: Verdict, arguments: argparse.Namespace) -> str:
    return verdict.explain() if arguments.explain else str(verdict)


def print_safely(text: str, end: str = "\n", file: TextIO | None = None) -> None:
    """Print `text`, whichever characters the stream can hold."""
    encoding = (file or sys.stdout).encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end=end, file=file)


def print_as_utf8(text: str) -> None:
    """Print the content of a file whose format prescribes UTF-8, whatever the terminal is."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))


def exit_status(verdicts: list[Verdict], arguments: argparse.Namespace) -> int:
    if arguments.require_proof and not verdicts:
        raise FlowlawError("--require-proof needs a claim to prove; name one with --check")
    if any(verdict.refuted for verdict in verdicts):
        return cli.REFUTED
    is_unproved = not all(verdict.proved for verdict in verdicts)
    return cli.UNPROVED if arguments.require_proof and is_unproved else cli.HOLDS
