"""`flowlaw optimize`."""

import argparse
import json
from typing import Any

from flowlaw import cli, optimizing, reports
from flowlaw.commands import checking
from flowlaw.mutation.wording import printable

_COUNTS = ("records_before", "records_after", "fields_before", "fields_after", "saved")


def optimize(arguments: argparse.Namespace) -> int:
    (job,), inputs = checking.load_functions(arguments.targets, arguments)
    with checking.progress_line() as progress:
        found = optimizing.find(job, inputs, checking.options(arguments, progress=progress))
    if arguments.json:
        fields = {
            "version": reports.FORMAT_VERSION,
            "program": job.name,
            "measured_on": found.measured_on,
            "shuffled": reports.jsonable(found.shuffled),
            "suggestions": [_as_json(x, *_COUNTS) for x in found],
            "rejected": [_as_json(x, "why") for x in found.rejected],
        }
        print(json.dumps(fields, indent=2))
    else:
        checking.print_safely(printable(f"{job.name}: {found.text(arguments.explain)}"))
    return cli.HOLDS


def _as_json(rewrite: optimizing.Rewrite, *more: str) -> dict[str, Any]:
    names = ("rule", "description", "where", "before", "after", "changes", *more)
    fields = {name: reports.jsonable(getattr(rewrite, name)) for name in names}
    return fields | {"verdict": reports.as_json(rewrite.verdict)}
