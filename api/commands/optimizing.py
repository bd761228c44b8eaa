"""`flowlaw optimize`."""

import argparse
import json
from typing import Any

from flowlaw import cli, optimizing, reports
from flowlaw.checkers.options import Options
from flowlaw.commands import checking, targets
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.program import Job

_COUNTS = ("records_before", "records_after", "fields_before", "fields_after", "saved")


def optimize(arguments: argparse.Namespace) -> int:
    file, function = targets.split_target(arguments.targets[0])
    if function is None and file.is_file() and file.suffix != ".meteor":
        raise FlowlawError(f"a whole script is never proved; name a function, as in {file}:main")
    (job,), inputs = checking.load(arguments)
    assert isinstance(job, Job)
    with checking.progress_line() as progress:
        named = {x: getattr(arguments, x) for x in ("timeout", "floats", "seed", "examples")}
        found = optimizing.find(job, inputs, Options(**named, progress=progress))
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
        checking.print_safely(f"{job.name}: {found.text(arguments.explain)}")
    return cli.HOLDS


def _as_json(rewrite: optimizing.Rewrite, *more: str) -> dict[str, Any]:
    names = ("rule", "description", "where", "before", "after", "changes", *more)
    fields = {name: reports.jsonable(getattr(rewrite, name)) for name in names}
    return fields | {"verdict": reports.as_json(rewrite.verdict)}
