"""`flowlaw run`."""

import argparse
import contextlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from flowlaw import cli, loader, programs, targets
from flowlaw.checkers.surveys.readings import settled
from flowlaw.cli import shared
from flowlaw.cli.confinement import relayed
from flowlaw.reports import serialization
from flowlaw.semantics import engines, sandbox
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, OutOfTime, error_location
from flowlaw.spec.inputs import parquet
from flowlaw.spec.inputs.descriptions import Input, NoRecords, as_input, in_full, sample
from flowlaw.spec.inputs.sampled_tables import as_table
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.meteor.job import MeteorJob
from flowlaw.spec.output import write_atomically


def run(arguments: argparse.Namespace) -> int:
    loader.forget()
    if not arguments.timeout:
        _run(arguments)
    elif arguments.engine in engines.NAMES:
        _run_in_time(arguments)  # a real engine has to be shut down, and not killed
    else:
        relayed(lambda: _run_in_time(arguments), arguments.timeout, sandbox.Effects.ANY)
    return cli.HOLDS


def _run_in_time(arguments: argparse.Namespace) -> None:
    try:
        with sandbox.until(time.monotonic() + arguments.timeout):
            _run(arguments)
    except OutOfTime as stop:
        path, name = targets.split_target(arguments.targets[0])
        message = f"{name or path.name} did not end in time"
        raise FlowlawError(message, error_location(stop)) from None


def _run(arguments: argparse.Namespace) -> None:
    subject = targets.load(arguments.targets[0], arguments)
    if isinstance(subject, Script):
        _run_script(subject, arguments)
    else:
        _run_job(subject, arguments)


def _run_script(script: Script, arguments: argparse.Namespace) -> None:
    # The script's own sources are cut into as many pieces as the layout's widest input.
    layout = Layout([[[]] * programs.partition_count(arguments.partitions)])
    if arguments.engine == "numpy":
        raise FlowlawError(f"the numpy engine runs a function, as in {script.name}:function")
    if arguments.table:
        raise FlowlawError(f"--table is for a query or a function, as in {script.name}:function")
    if arguments.json:
        raise FlowlawError(f"--json prints a function's result, as in {script.name}:function")
    if arguments.engine == "reference":
        raised = script.run(Reference(layout, script.dialect, writes=True))
    else:
        from flowlaw.semantics.engines.runs import run_script

        with engines.started(arguments.engine) as engine:
            raised = run_script(engine, script, layout)
    if raised is not None:
        raise programs.program_error(script.name, raised)


def _given(text: str, named: list[str]) -> Any:
    try:
        given = targets.read_input(text, targets.modules_of(named))
    except NoRecords:
        return []
    return in_full(given) if isinstance(given, Input) else given


def _by_example(value: Any) -> Input:
    is_dataset = isinstance(value, list)
    return Input(None, samples=tuple(value) if is_dataset else (value,), plain=not is_dataset)


def _table(path: str) -> Any:
    """Return a file's columns. Parquet keeps its types, and text gets those that it shows."""
    if not os.path.exists(path):
        raise FlowlawError(f"no such file: {path}")
    if parquet.is_in(Path(path)):
        return parquet.arrow_table(Path(path))
    from flowlaw.semantics.vector.columns import object_array  # loads numpy

    given = in_full(sample(path))
    given = as_input(given) if given.file else given
    names = as_table(given).table.schema.names  # type: ignore[union-attr]
    records = [
        x if isinstance(x, dict) else dict(zip(names, x, strict=True)) for x in given.samples
    ]
    return {name: object_array([record.get(name) for record in records]) for name in names}


def _named_tables(texts: list[str]) -> dict[str, Any]:
    if wrong := [text for text in texts if "=" not in text]:
        raise FlowlawError(f"--table takes NAME=FILE, not {wrong[0]}")
    return {name: _table(path) for name, path in (text.split("=", 1) for text in texts)}


def _run_job(job: Job, arguments: argparse.Namespace) -> None:
    tables = _named_tables(arguments.table)
    given = [
        _table(text)
        if job.takes_a_frame(i) and os.path.exists(text)
        else _given(text, arguments.targets)
        for i, text in enumerate(arguments.input)
    ]
    if any(isinstance(x, Input) and x.file for x in given):
        stand_ins = [x if isinstance(x, Input) else _by_example(x) for x in given]
        read = settled([job], stand_ins)
        given = [
            as_input(y) if isinstance(x, Input) else x for x, y in zip(given, read, strict=True)
        ]
    data = [x.admitted(x.samples) if isinstance(x, Input) and x.samples else x for x in given]
    for text, value in zip(arguments.input, data, strict=True):
        if isinstance(value, type | Input) or hasattr(value, "__args__"):
            raise FlowlawError(f"run needs a file or a value such as '[1, 2]', not the type {text}")
    with contextlib.ExitStack() as stack:
        stack.enter_context(
            contextlib.redirect_stdout(sys.stderr if arguments.json else sys.stdout)
        )
        if arguments.engine == "spark" and not job.is_of_tables:
            from flowlaw.semantics.engines import spark_sessions

            if (
                tables
                or any(map(job.takes_a_frame, range(len(data))))
                or spark_sessions.suits(job, ())
            ):
                real = targets.with_real_imports(arguments.targets[0], job.api, writes=True)
                job = stack.enter_context(real)
        result = programs.run(
            job, *data, engine=arguments.engine, partitions=arguments.partitions, tables=tables
        )
    if isinstance(job, MeteorJob):
        for path, text in job.outputs(result).items():
            write_atomically(path, text)
    if arguments.json:
        print(json.dumps(serialization.jsonable(result)))
    elif result is not None:
        shared.print_safely("\n".join(map(str, result if isinstance(result, list) else [result])))
