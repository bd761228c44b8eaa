"""`flowlaw port`."""

import argparse
import json
import sys
import textwrap
from pathlib import Path
from typing import Any

from flowlaw import cli, targets
from flowlaw.checkers.edits import ports
from flowlaw.checkers.edits.ported_source import checked_source, differs
from flowlaw.checkers.verdict import Verdict
from flowlaw.cli import shared
from flowlaw.generators.porting.operators import TARGETS
from flowlaw.reports import serialization
from flowlaw.reports.phrases import printable
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.output import write_atomically


def port(arguments: argparse.Namespace) -> int:
    file, _ = targets.split_target(arguments.targets[0])
    if arguments.output and arguments.to != "spark":
        raise FlowlawError("--output needs --to spark: source is emitted for Spark only")
    if arguments.output and Path(arguments.output).resolve() == file.resolve():
        raise FlowlawError(f"--output would overwrite {file}, which holds the program")
    (job,), inputs = shared.load_functions(arguments.targets, arguments)
    source = emitted = failure = None
    with shared.progress_line() as progress:
        options = shared.options(arguments, progress=progress)
        found = ports.port(job, inputs, arguments.to, options)
        try:
            if arguments.to == "spark":
                source, emitted = checked_source(job, inputs, options)
        except FlowlawError as error:
            failure = error
    if emitted is not None and differs(emitted):
        source = None
    if source is not None and arguments.output:
        sandbox.outside(write_atomically, Path(arguments.output), source)
    if arguments.json:
        fields = _as_json(job, found, arguments.to)
        fields |= {"source": source, "source_error": failure and str(failure)}
        print(json.dumps(fields | {"emitted": _json_or_none(emitted)}, indent=2))
    else:
        is_piped = source is not None and not arguments.output
        # Only the source goes to standard output, so that it can be sent to a file.
        report = printable(_as_text(job, found, emitted, arguments))
        shared.print_safely(report, file=sys.stderr if is_piped else sys.stdout)
        if source is not None and is_piped:
            shared.print_as_utf8(source)
    if failure is not None:
        raise failure
    verdicts = [*found.verdicts, *([] if emitted is None else [emitted])]
    return shared.exit_status(verdicts, arguments) if verdicts else cli.HOLDS


def _status(call: ports.Call, verdict: Verdict) -> str:
    return verdict.status if call.translation.operator else "none"


def _json_or_none(verdict: Verdict | None) -> dict[str, Any] | None:
    return None if verdict is None else serialization.as_json(verdict)


def _as_json(job: Job, found: ports.Port, target: str) -> dict[str, Any]:
    steps = [
        {
            "where": serialization.jsonable(call.where),
            "method": call.method,
            "operator": call.translation.operator,
            "status": _status(call, verdict),
            "differences": [difference.words for difference in call.translation.differences],
            "verdict": serialization.as_json(verdict),
        }
        for call, verdict in found.steps
    ]
    return {
        "version": serialization.FORMAT_VERSION,
        "program": job.name,
        "from": job.api,
        "to": target,
        "steps": steps,
        "together": _json_or_none(found.together),
    }


def _as_text(
    job: Job, found: ports.Port, emitted: Verdict | None, arguments: argparse.Namespace
) -> str:
    def shown(verdict: Verdict) -> str:
        return verdict.explain() if arguments.explain else str(verdict)

    lines, last_line = [f"{job.name} to {TARGETS[arguments.to]}, word for word"], None
    for call, verdict in found.steps:
        if call.where not in (None, last_line):
            lines.append(call.where.quote() if call.where else "")
        last_line, how = call.where, call.translation
        heading = f"  {_status(call, verdict).upper():8} {call.method} -> {how.operator or 'none'}"
        details = shown(verdict).split("\n")[1:]
        if how.operator is None:
            heading, details = f"{heading}: {verdict.reason}", []
        elif how.is_same_by_definition:
            heading, details = f"{heading}: {verdict.method}", []
        elif how.differences:
            words = "; ".join(difference.words for difference in how.differences)
            heading += f", although {words}" if verdict.proved else f": {words}"
        if verdict.counterexample is not None and verdict.counterexample.where is not None:
            details = details[1:]  # the line to blame is the one above
        if verdict.refuted and not differs(verdict):
            details = [f"  {verdict.claim}", *details]
        lines += [heading, *(textwrap.indent(line, " " * 9) for line in details)]
    if found.together is not None:
        lines += ["all steps at once", textwrap.indent(shown(found.together), "  ")]
    if emitted is not None:
        lines += ["PySpark source", textwrap.indent(shown(emitted), "  ")]
    return "\n".join(lines)
