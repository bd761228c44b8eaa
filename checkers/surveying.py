"""Runs scripts as they are, to learn which files they read and which outputs never repeat."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from flowlaw.checkers import discretion
from flowlaw.semantics import sandbox
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import Comparison, Raised, Rows
from flowlaw.semantics.recorder import PRINTED, Recorder
from flowlaw.semantics.scripts import Script
from flowlaw.spec import types
from flowlaw.spec.errors import FlowlawError, OutOfTime, error_location
from flowlaw.spec.inputs import Input


def script_inputs(scripts: Sequence[Script], timeout: float) -> tuple[Input, ...]:
    """Make an input of each text file that one of `scripts` reads, seeded with its lines."""

    def survey(_send: sandbox.Send) -> list[tuple[dict[str, list[str] | None], set[Any]]]:
        try:
            with sandbox.until(time.monotonic() + timeout):
                return list(map(_survey, scripts))
        except OutOfTime as stop:
            raise FlowlawError("the script did not end in time", error_location(stop)) from None

    found: dict[str, list[str] | None] = {}
    unsteady: set[Any] = set()
    for read, noise in sandbox.isolated(survey, timeout):
        found |= {name: lines for name, lines in read.items() if found.get(name) is None}
        unsteady |= noise
    seeds = {name: lines for name, lines in found.items() if lines is not None}
    for script in scripts:
        script.files, script.emptied = list(seeds), found.keys() - seeds.keys()
        script.unsteady = unsteady
    return tuple(map(_seeded, seeds.values()))


def _seeded(lines: list[str]) -> Input:
    return Input(types.Scalar(str), ordered=True, samples=tuple(lines))


def _survey(script: Script) -> tuple[dict[str, list[str] | None], set[Any]]:
    first, second = (_recorded(script) for _ in range(2))
    a, b = _by_source(first), _by_source(second)
    same = Comparison(tolerant=True).same
    return first.files.found, {x for x in a.keys() | b.keys() if not same(Rows(a[x]), Rows(b[x]))}


def _recorded(script: Script) -> Recorder:
    recorder = Recorder(Layout(), script)
    if isinstance(outcome := recorder.outcome(), Raised):
        read = [_seeded(lines) for lines in recorder.files.found.values() if lines]
        raise FlowlawError(f"{script.name} {discretion.masked(outcome, read)}", outcome.where)
    if not recorder.actions:
        raise FlowlawError(
            f"{script.name} runs no action, pipeline or compute, so there is nothing to check. "
            f"Give it the arguments that it needs, or name a function, as in {script.name}:function"
        )
    return recorder


def _by_source(recorder: Recorder) -> dict[Any, list[Any]]:
    """Return the driver's lines by statement or file. A saved dataset must repeat."""
    lines = defaultdict(list, {name: recorder.outputs[name].records for name in recorder.by_driver})
    for line in recorder.outputs[PRINTED].records:
        if line.site is not None:
            lines[line.site].append(line)
    return lines
