"""`flowlaw confluence`."""

import argparse
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flowlaw import cli, loader, streams, targets
from flowlaw.checkers.options import Options
from flowlaw.cli import net, shared
from flowlaw.reports import serialization
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.meteor.job import is_script
from flowlaw.spec.output import write_atomically
from flowlaw.spec.streams.loading import graph_of


def confluence(arguments: argparse.Namespace) -> int:
    format = _drawing_format(arguments)
    found = _analysed(arguments)
    if arguments.require_proof and not found.verdicts:
        raise FlowlawError("--require-proof needs code to prove labels from; these are declared")
    simulation = found.simulate(arguments.seed) if arguments.simulate else None
    if format:
        sandbox.outside(write_atomically, arguments.draw, found.draw(format))
    if arguments.json:
        simulated = None if simulation is None else serialization.jsonable(simulation.as_json())
        print(json.dumps(found.as_json() | {"simulation": simulated}, indent=2))
    else:
        shared.print_safely(found.explain() if arguments.explain else str(found))
        if simulation is not None:
            shared.print_safely(str(simulation))
    if found.anomalies:
        return cli.REFUTED
    return shared.exit_status(list(found.verdicts.values()), arguments)


def _drawing_format(arguments: argparse.Namespace) -> str | None:
    if arguments.draw is None:
        return None
    if (format := net.FORMATS.get(Path(arguments.draw).suffix.lower())) is None:
        raise FlowlawError(f"--draw writes a .svg, .dot or .mmd file, not {arguments.draw!r}")
    read = (targets.split_target(arguments.targets[0])[0], *arguments.input)
    if os.path.exists(arguments.draw):
        if any(os.path.exists(x) and os.path.samefile(x, arguments.draw) for x in read):
            raise FlowlawError(f"--draw would overwrite {arguments.draw}, which is read")
    return format


def _analysed(arguments: argparse.Namespace) -> streams.Confluence:
    target = arguments.targets[0]
    path, name = targets.split_target(target)
    options: Any = {x: getattr(arguments, x) for x in ("timeout", "floats", "seed", "examples")}
    if name is None and path.suffix == ".py":
        raise FlowlawError(f"{path} is a whole file; name a dict or a function, as in {path}:name")
    subject: Any = path
    if name is not None:
        is_module = path.is_file() and not is_script(path)
        module = loader.module_at(path) if is_module else None
        subject = getattr(module, name, None)
        if not isinstance(subject, Mapping):
            subject = targets.load(target, arguments)
        elif not (arguments.input or arguments.seal):
            graph = graph_of(subject, _definition(path, name))
            return streams.checked(name, graph, Options(**options))
    modules = targets.modules_of(arguments.targets)
    inputs = [targets.read_input(text, modules) for text in arguments.input]
    return streams.confluence(subject, *inputs, seals=_seals(arguments.seal), **options)


def _definition(path: Path, name: str) -> Location | None:
    """Return the line that assigns `name`, which is the best that a dict's errors can point to."""
    lines = enumerate(path.read_bytes().splitlines(), 1)
    starts = tuple(f"{name}{after}".encode() for after in " =:")
    return next((Location(str(path), n) for n, line in lines if line.startswith(starts)), None)


def _seals(texts: list[str]) -> dict[str, list[str]]:
    seals: dict[str, list[str]] = {}
    for text in texts:
        name, _, fields = text.partition("=")
        if not (name and fields):
            raise FlowlawError(f"--seal takes input=field or input=field,field, not {text!r}")
        seals.setdefault(name.strip(), []).extend(field.strip() for field in fields.split(","))
    return seals
