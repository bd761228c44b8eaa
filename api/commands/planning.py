"""`flowlaw plan`."""

import argparse
import json
import os
import sys
from pathlib import Path

from flowlaw import drawing, reports
from flowlaw.checkers.options import Options
from flowlaw.checkers.physical import PhysicalPlan
from flowlaw.commands import checking, nets, targets
from flowlaw.drawing import jobs
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.program import Job
from flowlaw.spec.writing import write_atomically

FORMATS = nets.FORMATS | {"": "text", ".txt": "text", ".json": "json"}


def plan(arguments: argparse.Namespace) -> int:
    format = _format(arguments)
    if arguments.require_proof:
        raise FlowlawError("a plan is tested and never proved, so --require-proof cannot be met")
    path, output = targets.split_target(arguments.targets[0])[0], arguments.output
    read = [file for file in (path, *arguments.input) if os.path.exists(file)]
    if output and os.path.exists(output) and any(os.path.samefile(x, output) for x in read):
        raise FlowlawError(f"--output would overwrite {output}, which is read")
    (job,), inputs = checking.load(arguments)
    if not isinstance(job, Job):
        raise FlowlawError(f"{path} is a whole file; name a function, as in {path}:function")
    with checking.progress_line() as progress:
        named = {n: getattr(arguments, n) for n in ("timeout", "floats", "seed", "examples")}
        options = Options(**named, progress=progress)
        physical = PhysicalPlan(job, inputs, arguments.parallelism, options)
        verdicts = [physical.verify()] if arguments.verify else []
    described = jobs.as_json(physical)
    if format == "json":
        verdict = reports.as_json(*verdicts) if verdicts else None
        shown = json.dumps(described | {"verdict": verdict}, indent=2) + "\n"
    elif format == "text":
        shown = jobs.text(described)
    else:
        shown = drawing.render(jobs.figure(described), format)
    if output:
        write_atomically(output, shown)
    elif format in ("text", "json"):
        checking.print_safely(shown.removesuffix("\n"))
    else:  # a drawing is UTF-8, whatever the terminal is
        sys.stdout.flush()
        sys.stdout.buffer.write(shown.encode())
    if verdicts and (output or format == "text"):
        checking.print_safely(str(*verdicts))
    elif verdicts and format != "json":
        print(*verdicts, file=sys.stderr)
    return checking.exit_status(verdicts, arguments)


def _format(arguments: argparse.Namespace) -> str:
    if arguments.json and arguments.format:
        raise FlowlawError("give --json or --format, and not both")
    ending = Path(arguments.output or "").suffix.lower()
    format: str | None = "json" if arguments.json else arguments.format or FORMATS.get(ending)
    if format is None:
        endings = ".txt, .json, .svg, .dot or .mmd"
        raise FlowlawError(f"cannot write a {ending} file; use {endings}, or give --format")
    return format
