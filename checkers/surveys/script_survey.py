"""Runs scripts as they are, to learn which files they read and which outputs never repeat."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowlaw.checkers.driver import discretion
from flowlaw.checkers.surveys.partial_results import partial_prints
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Comparison, Raised, Rows
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.scripts import timing
from flowlaw.semantics.scripts.recorder import PRINTED, Recorder
from flowlaw.semantics.scripts.script import Script
from flowlaw.semantics.scripts.transcript import INTEGER, Noise
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.errors import FlowlawError, OutOfTime, error_location
from flowlaw.spec.frontends.frames.store import Source, require_alike
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.tables import table_input
from flowlaw.spec.ir import plan, types
from flowlaw.spec.jobs import engine_imports
from flowlaw.spec.relations.settings import FrameOptions
from flowlaw.spec.relations.tables import Table

PROBED_LINES, MISCOUNT = 50, 37
_SAME = Comparison(tolerant=True).same


@dataclass
class _Findings:
    seeds: dict[str, list[str]]  # the lines of each input
    emptied: set[str]
    noise: Noise
    tables: list[Table]
    ways: dict[Source, int]
    opens_files: bool = True
    needs_beam: bool = False  # which a module of the script may import
    manners: set[tuple[Any, ...]] = field(default_factory=set)  # in which tables are read

    def tell(self, script: Script) -> None:
        script.files, script.emptied = list(self.seeds), self.emptied
        script.noise, script.opens_files = self.noise, self.opens_files
        script.manners = self.manners
        script.tables, script.ways, script.is_surveyed = self.tables, self.ways, True

    def add(self, way: Source, table: Table) -> None:
        """Two readings are of one input if they give the same columns from the same text."""
        same = (i for other, i in self.ways.items() if other.manner == way.manner)
        index = next((i for i in same if self.tables[i].schema is table.schema), len(self.tables))
        self.ways[way] = index
        self.tables += [table] * (index == len(self.tables))


def script_inputs(
    scripts: Sequence[Script],
    timeout: float,
    given: Sequence[Any] = (),
    conf: Mapping[str, Any] | None = None,
) -> tuple[Input, ...]:
    """Make an input of each table and text file that one of `scripts` reads.

    A text file is seeded with its lines. The `given` tables come first among the tables.
    """
    if not all(isinstance(x, Input) and x.table and x.table.name for x in given):
        raise FlowlawError(
            'a script names its own files. Give it a list, as in arguments=["in.txt"], '
            "and describe what it reads with flowlaw.table(schema, name=...)"
        )
    for script in scripts:
        script.given = [x.table for x in given]
        script.frame_options = FrameOptions(conf=conf or {})

    def survey(_send: sandbox.Send) -> _Findings:
        try:
            with sandbox.until(time.monotonic() + timeout):
                return _findings(scripts)
        except OutOfTime as stop:
            raise FlowlawError("the script did not end in time", error_location(stop)) from None

    findings = sandbox.isolated(survey, timeout)
    for script in scripts:
        findings.tell(script)
        script.needs_beam |= findings.needs_beam
        script.load_engine()
    found = map(table_input, findings.tables[len(given) :])
    return (*map(_seeded, findings.seeds.values()), *given, *found)


def _seeded(lines: list[str]) -> Input:
    return Input(types.Scalar(str), ordered=True, samples=tuple(lines), is_text=True)


def _findings(scripts: Sequence[Script]) -> _Findings:
    had_beam = engine_imports.has_beam()
    findings = _Findings({}, set(), Noise(), list(scripts[0].given), {})
    readings: list[set[tuple[Any, ...]]] = []
    has_actions = False
    for script in scripts:
        first = _recorded(script)
        with timing.hurried():
            second = _recorded(script)
        has_actions |= bool(first.actions or first.saved)
        a, b = _by_source(first), _by_source(second)
        findings.noise.unsteady |= {x for x in a | b if not _SAME(Rows(a[x]), Rows(b[x]))}
        if _only_logs(first, findings.noise):
            raise FlowlawError(
                f"{script.name} only logs what it computes, and logs are not judged. Print or "
                f"write the result, or name a function, as in {script.name}:function"
            )
        findings.noise.counts |= _printed_counts(first)
        findings.noise.partial |= partial_prints(first)
        for name, lines in first.files.found.items():
            if lines is None:
                findings.emptied.add(name)
            else:
                findings.seeds[name] = lines
        for way, found in first.tables.found.items():
            findings.add(way, found.table(way.name))
        own = (x._replace(name=first.tables.name_of(x.name)) for x in first.tables.store.readings)
        readings.append({(*way.manner, findings.ways.get(way)) for way in own})
    require_alike(readings[0], readings[-1])
    findings.manners = readings[0] | readings[-1]
    if findings.seeds or has_actions:  # otherwise there is no text file to spare
        findings.opens_files = any(_opens_files(script, findings) for script in scripts)
    findings.needs_beam = engine_imports.has_beam() and not had_beam
    return findings


class _Miscounting(Recorder):
    def _perform(self, action: plan.Action) -> Any:
        result = super()._perform(action)
        return result + MISCOUNT if isinstance(action, plan.CountPartitions) else result


class _Misanswering(Recorder):
    """Gives each count another value, and every other query no rows."""

    def rows_of(self, frame: Frame) -> list[tuple[Any, ...]]:
        rows = super().rows_of(frame)
        is_count = len(rows) == 1 and tuple(map(type, rows[0])) == (int,)
        return [(0 if rows[0][0] else MISCOUNT,)] if is_count else []


def _only_logs(run: Recorder, noise: Noise) -> bool:
    """Return whether a script that logs prints the same, whatever its queries give."""
    if ("logging", None) not in run.transcript.left_out or run.actions or len(run.outputs) != 1:
        return False
    other = _Misanswering(Layout(), run.script)
    # Its made-up rows may have stopped the first run before it wrote.
    if isinstance(other.outcome(), Raised) or len(other.outputs) != 1:
        return False
    a, b = _by_source(run), _by_source(other)
    return all(_SAME(Rows(a[x]), Rows(b[x])) for x in (a | b).keys() - noise.unsteady)


def _printed_counts(run: Recorder) -> dict[Any, set[int]]:
    """Find the partition counts that reach a print through other functions, by giving wrong ones.

    Return their places among the numbers that each statement prints.
    """
    asked = zip(run.actions, run.results, strict=False)
    counts = {result for action, result in asked if isinstance(action, plan.CountPartitions)}
    other = _Miscounting(Layout(), run.script)
    if not counts or isinstance(other.outcome(), Raised):
        return {}
    pairs, found = {(str(n), str(n + MISCOUNT)) for n in counts}, {}
    theirs = _by_source(other)
    for calls, lines in _by_source(run).items():
        places = [
            {
                i
                for i, pair in enumerate(zip(*map(INTEGER.findall, both), strict=False))
                if pair in pairs
            }
            for both in zip(lines, theirs[calls], strict=False)
        ]
        if places and (common := set.intersection(*places)):
            found[calls] = common
    return found


def _opens_files(script: Script, findings: _Findings) -> bool:
    """Writing the inputs and what is saved would be most of a run's cost, so see if it matters."""
    texts = ([lines[:PROBED_LINES]] for lines in findings.seeds.values())
    layout = Layout([*texts, *([[]] for _ in findings.tables)])
    findings.tell(script)
    expected = Recorder(layout, script).outcome()
    script.opens_files = False
    with sandbox.private_view(), suppress(FlowlawError):
        for name in findings.seeds:
            Path(name).write_bytes(b"")
        outcome = Recorder(layout, script).outcome()
        return isinstance(outcome, Raised) or not _SAME(outcome, expected)
    return True


def _recorded(script: Script) -> Recorder:
    recorder = Recorder(Layout(), script)
    if isinstance(outcome := recorder.outcome(), Raised):
        if recorder.tables.has_made_up_rows and recorder.queries:  # other rows may do better
            return recorder
        read = [_seeded(lines) for lines in recorder.files.found.values() if lines]
        read += [_seeded(list(map(str, x.rows))) for x in recorder.tables.found.values()]
        raise FlowlawError(f"{script.name} {discretion.masked(outcome, read)}", outcome.where)
    if not (recorder.actions or recorder.queries):
        raise FlowlawError(
            f"{script.name} runs no action, pipeline or compute, so there is nothing to check. "
            f"Give it the arguments that it needs, or name a function, as in {script.name}:function"
        )
    return recorder


def _by_source(recorder: Recorder) -> dict[Any, list[Any]]:
    """Return the driver's lines by statement or file. A saved dataset must repeat."""
    lines = defaultdict(list, {name: recorder.outputs[name].records for name in recorder.by_driver})
    for line in recorder.outputs.get(PRINTED, Rows([])).records:
        if line.calls:
            lines[line.calls].append(line)
    return lines
