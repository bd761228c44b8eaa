"""`flowlaw run`."""

import argparse
import contextlib
import io
import json
import sys
import time
from typing import Any

from flowlaw import cli, programs, reports
from flowlaw.checkers import budget
from flowlaw.checkers.readings import settled
from flowlaw.commands import checking, targets
from flowlaw.semantics import engines
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.reference import Reference
from flowlaw.semantics.scripts import Script
from flowlaw.spec.errors import FlowlawError, OutOfTime, error_location
from flowlaw.spec.inputs import Input, NoRecords, as_input
from flowlaw.spec.meteor.job import MeteorJob
from flowlaw.spec.program import Job
from flowlaw.spec.writing import write_atomically


def run(arguments: argparse.Namespace) -> int:
    subject = targets.load(arguments.targets[0], arguments)
    if not arguments.timeout:
        _run(subject, arguments)
    elif arguments.engine in engines.NAMES or not budget.can_isolate():
        _run_in_time(subject, arguments)  # a real engine has to be shut down, and not killed
    else:

        def relayed(send: budget.Send) -> None:
            out, err = _Relay("stdout", send), _Relay("stderr", send)
            with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
                _run_in_time(subject, arguments)

        budget.isolated(relayed, arguments.timeout, progress=_Relay.deliver)
    return cli.HOLDS


class _Relay(io.StringIO):
    """Passes what a confined run prints on to a stream of the caller."""

    def __init__(self, stream: str, send: budget.Send) -> None:
        super().__init__()
        self._stream, self._send = stream, send

    def write(self, text: str) -> int:
        self._send("progress", (self._stream, text))
        return len(text)

    @staticmethod
    def deliver(printed: Any) -> None:
        stream, text = printed
        checking.print_safely(text, "", getattr(sys, stream))


def _run_in_time(subject: Job | Script, arguments: argparse.Namespace) -> None:
    try:
        with budget.until(time.monotonic() + arguments.timeout):
            _run(subject, arguments)
    except OutOfTime as stop:
        raise FlowlawError(f"{subject.name} did not end in time", error_location(stop)) from None


def _run(subject: Job | Script, arguments: argparse.Namespace) -> None:
    if isinstance(subject, Script):
        _run_script(subject, arguments)
    else:
        _run_job(subject, arguments)


def _run_script(script: Script, arguments: argparse.Namespace) -> None:
    # The script's own sources are cut into as many pieces as the layout's widest input.
    layout = Layout([[[]] * programs.partition_count(arguments.partitions)])
    if arguments.engine == "numpy":
        raise FlowlawError(f"the numpy engine runs a function, as in {script.name}:function")
    if arguments.json:
        raise FlowlawError(f"--json prints a function's result, as in {script.name}:function")
    if arguments.engine == "reference":
        raised = script.run(Reference(layout, writes=True))
    else:
        from flowlaw.semantics.engines.running import run_script

        with engines.started(arguments.engine) as engine:
            raised = run_script(engine, script, layout)
    if raised is not None:
        raise programs.program_error(script.name, raised)


def _given(text: str, named: list[str]) -> Any:
    try:
        return targets.read_input(text, named)
    except NoRecords:
        return []


def _by_example(value: Any) -> Input:
    is_dataset = isinstance(value, list)
    return Input(None, samples=tuple(value) if is_dataset else (value,), plain=not is_dataset)


def _run_job(job: Job, arguments: argparse.Namespace) -> None:
    given = [_given(text, arguments.targets) for text in arguments.input]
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
    with contextlib.redirect_stdout(sys.stderr if arguments.json else sys.stdout):
        result = programs.run(job, *data, engine=arguments.engine, partitions=arguments.partitions)
    if isinstance(job, MeteorJob):
        for path, text in job.outputs(result).items():
            write_atomically(path, text)
    if arguments.json:
        print(json.dumps(reports.jsonable(result)))
    elif result is not None:
        checking.print_safely("\n".join(map(str, result if isinstance(result, list) else [result])))
