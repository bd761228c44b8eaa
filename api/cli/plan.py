"""`flowlaw plan`."""

import argparse
import json
import sys
from pathlib import Path

from flowlaw import cli
from flowlaw.checkers.engines.physical import PhysicalPlan
from flowlaw.cli import net, shared
from flowlaw.reports import drawing, serialization
from flowlaw.reports.drawing import jobs
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.output import write_atomically

FORMATS = net.FORMATS | {"": "text", ".txt": "text", ".json": "json"}


def plan(arguments: argparse.Namespace) -> int:
    format = _format(arguments)
    output = arguments.output
    shared.refuse_overwriting(output, arguments.targets, arguments)
    (job,), inputs = shared.load_functions(arguments.targets, arguments)
    with shared.progress_line() as progress:
        options = shared.options(arguments, progress=progress)
        physical = PhysicalPlan(job, inputs, arguments.parallelism, options)
        verdicts = [physical.verify()] if arguments.verify else []
    described = jobs.as_json(physical)
    if format == "json":
        verdict = serialization.as_json(*verdicts) if verdicts else None
        shown = json.dumps(described | {"verdict": verdict}, indent=2) + "\n"
    elif format == "text":
        shown = jobs.text(described)
    else:
        shown = drawing.render(jobs.figure(described), format)
    if output:
        sandbox.outside(write_atomically, output, shown)
    elif format in ("text", "json"):
        shared.print_safely(shown.removesuffix("\n"))
    else:
        shared.print_as_utf8(shown)
    if verdicts and (output or format == "text"):
        shared.print_safely(str(*verdicts))
    elif verdicts and format != "json":
        print(*verdicts, file=sys.stderr)
    return cli.REFUTED if any(verdict.refuted for verdict in verdicts) else cli.HOLDS


def _format(arguments: argparse.Namespace) -> str:
    if arguments.json and arguments.format:
        raise FlowlawError("give --json or --format, and not both")
    ending = Path(arguments.output or "").suffix.lower()
    format: str | None = "json" if arguments.json else arguments.format or FORMATS.get(ending)
    if format is None:
        endings = ".txt, .json, .svg, .dot or .mmd"
        raise FlowlawError(f"cannot write a {ending} file; use {endings}, or give --format")
    return format
