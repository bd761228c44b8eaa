"""`flowlaw optimize`."""

import argparse
import json
from typing import Any

from flowlaw import cli, optimizer
from flowlaw.cli import shared
from flowlaw.reports import serialization
from flowlaw.reports.phrases import printable

_COUNTS = (
    "records_before",
    "records_after",
    "fields_before",
    "fields_after",
    "saved",
    "work_before",
    "work_after",
)


def optimize(arguments: argparse.Namespace) -> int:
    (job,), inputs = shared.load(arguments)
    with shared.progress_line() as progress:
        found = optimizer.find(job, inputs, shared.options(arguments, progress=progress))
    if arguments.json:
        fields = {
            "version": serialization.FORMAT_VERSION,
            "program": job.name,
            "measured_on": found.measured_on,
            "shuffled": serialization.jsonable(found.shuffled),
            "suggestions": [_as_json(x, *_COUNTS) for x in found],
            "conditional": [_as_json(x, *_COUNTS, "condition") for x in found.conditional],
            "rejected": [_as_json(x, "why") for x in found.rejected],
            "untranslated": found.untranslated,
        }
        print(json.dumps(fields, indent=2))
    else:
        shared.print_safely(printable(f"{job.name}: {found.text(arguments.explain)}"))
    return cli.HOLDS


def _as_json(rewrite: optimizer.Rewrite, *more: str) -> dict[str, Any]:
    names = ("rule", "description", "where", "before", "after", "changes", *more)
    fields = {name: serialization.jsonable(getattr(rewrite, name)) for name in names}
    return fields | {"verdict": serialization.as_json(rewrite.verdict)}
