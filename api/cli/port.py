"""`flowlaw port`."""

import argparse
import functools
import json
import sys
import textwrap
from pathlib import Path
from typing import Any

from flowlaw import cli
from flowlaw.checkers.edits import ported_query, ports
from flowlaw.checkers.edits.ported_source import IDIOMS, checked_source, differs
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
    target, is_query = arguments.to, arguments.to in ported_query.TARGETS
    has_source = is_query or target == "spark" or target in IDIOMS
    if arguments.output and not has_source:
        raise FlowlawError(f"no source is emitted for {TARGETS[target]}, so there is no --output")
    shared.refuse_overwriting(arguments.output, arguments.targets, arguments)
    (job,), inputs = shared.load_functions(arguments.targets, arguments)
    if job.tables and not is_query:
        raise FlowlawError("a job that reads tables is ported only to sql or dataframe", job.where)
    source = emitted = failure = None
    with shared.progress_line() as progress:
        options = shared.options(arguments, progress=progress)
        found = ports.Port((), None) if is_query else ports.port(job, inputs, target, options)
        try:
            if has_source:
                checked = ported_query.checked_query if is_query else checked_source
                source, emitted = checked(job, inputs, options, target)
        except FlowlawError as error:
            failure = error
    if emitted is not None and not _may_show(emitted, arguments):
        source = None
    if source is not None and arguments.output:
        sandbox.outside(write_atomically, Path(arguments.output), source)
    if arguments.json:
        fields = _as_json(job, found, target)
        fields |= {"source": source, "source_error": failure and str(failure)}
        print(json.dumps(fields | {"emitted": _json_or_none(emitted)}, indent=2))
    elif emitted is not None or not is_query:
        is_piped = source is not None and not arguments.output
        # Only the source goes to standard output, so that it can be sent to a file.
        lines = [] if is_query else _step_lines(job, found, arguments)
        report = printable("\n".join(lines + _source_lines(emitted, failure, arguments)))
        shared.print_safely(report, file=sys.stderr if is_piped else sys.stdout)
        if source is not None and is_piped:
            shared.print_as_utf8(source)
    needs_source = is_query or target == "spark" or arguments.output
    if failure is not None and needs_source:
        raise failure
    verdicts = [*found.verdicts, *([] if emitted is None else [emitted])]
    status = shared.exit_status(verdicts, arguments) if verdicts else cli.HOLDS
    return cli.UNPROVED if status == cli.HOLDS and needs_source and source is None else status


def _may_show(emitted: Verdict, arguments: argparse.Namespace) -> bool:
    if arguments.to == "spark":  # its functions are the user's own, and so are its operators
        return not differs(emitted)
    return emitted.proved or (arguments.allow_tested and not emitted.refuted)


def _source_lines(
    emitted: Verdict | None, failure: FlowlawError | None, arguments: argparse.Namespace
) -> list[str]:
    if emitted is None:
        return [f"no source: {failure}"] if failure and arguments.to != "spark" else []
    language = {**TARGETS, **ported_query.TARGETS, "spark": "PySpark"}[arguments.to]
    lines = [f"{language} source", textwrap.indent(shared.text_of(emitted, arguments), "  ")]
    if not (emitted.refuted or _may_show(emitted, arguments)):
        lines.append("It is withheld, since it has no proof. --allow-tested gives it.")
    return lines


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


def _step_lines(job: Job, found: ports.Port, arguments: argparse.Namespace) -> list[str]:
    shown = functools.partial(shared.text_of, arguments=arguments)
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
    return lines
