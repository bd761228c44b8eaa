"""Writes the pytest test that passes on a program and fails on one of its mutants."""

import ast
import builtins
import io
import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from datetime import date, datetime
from typing import Any

from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.codegen.expectations import Expectations
from flowlaw.generators.codegen.literals import Literals, definition
from flowlaw.generators.mutation.mutant import Mutant
from flowlaw.semantics.outcomes.comparison import Raised, Rows, normalise, outcome_of
from flowlaw.semantics.placement.layout import Layout, Partitions
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.errors import FlowlawError, is_ours
from flowlaw.spec.frontends.beam.program import is_transform
from flowlaw.spec.frontends.dask.graph import Item
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import SparkContext
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.variables import mentioned_names

WIDTH = 88
_SPELLED_ALIKE = (type(None), bool, int, str, date, datetime)  # if they are equal
_IMPORTS = {
    "pytest": "import pytest",
    "beam": "import apache_beam as beam",
    "db": "import dask.bag as db",
    "assert_that": "from apache_beam.testing.util import assert_that, equal_to",
    "Bag": "from flowlaw import Bag",
    "SimpleNamespace": "from types import SimpleNamespace",
}


def killing_test(
    module: str, function: str, job: Job, inputs: Sequence[Input], mutant: Mutant, verdict: Verdict
) -> str:
    """Return a test, with its imports, from the `verdict` of a killable mutant."""
    if verdict.counterexample is None:
        raise FlowlawError(f"no input is known that kills {mutant.id}", mutant.where)
    writer = _Writer(job, inputs, verdict.counterexample.layouts[0])
    with redirect_stdout(io.StringIO()):
        body = writer.body(function, _is_transform(module, function))
    title = re.sub(r"\W+", "_", f"test_{function}_kills_{mutant.id}".lower())
    change = " ".join(f"# Fails if {mutant.before} becomes {mutant.after}".split())
    test = [f"def {title}({'flowlaw_sc' * (job.api == 'spark')}):", *indented([change, *body])]

    names, helpers = {module: {function.partition(".")[0]}}, writer.expected.helpers
    for cls in writer.given.classes | writer.expected.classes:
        if is_ours(cls.__module__):
            helpers.add(definition(cls, on_spark=job.api == "spark"))
        else:
            is_beside = cls.__module__ == getattr(job.native, "__module__", None)
            names.setdefault(module if is_beside else cls.__module__, set()).add(cls.__name__)
    used = mentioned_names(ast.parse("\n".join(body)))
    imports = [line for name, line in _IMPORTS.items() if name in used]
    imports += [f"from {home} import {', '.join(sorted(names[home]))}" for home in sorted(names)]
    return "\n\n\n".join(["\n".join(imports), *sorted(helpers), "\n".join(test)]) + "\n"


def _is_transform(module: str, function: str) -> bool:
    return is_transform(getattr(sys.modules.get(module), function, None))


class _Writer:
    """Runs the original once more, since a test must know where its result holds datasets."""

    def __init__(self, job: Job, inputs: Sequence[Input], layout: Layout) -> None:
        self.job, self.inputs, self.layout = job, inputs, layout
        self.given, self.expected = Literals(), Expectations()
        self.backend = Reference(layout, job.dialect)

    def body(self, function: str, is_transform: bool) -> list[str]:
        job, session = self.job, Session(self.backend)
        plain = {i: self.layout[i][0][0] for i, given in enumerate(self.inputs) if given.plain}
        taken = {function.partition(".")[0], "result", "rows", "pipeline", *_IMPORTS}
        taken |= vars(builtins).keys()
        names = [job.input_name(i).replace(" ", "") for i in range(len(self.inputs))]
        names = [name + "_" * (name in taken) for name in names]
        setup = [line for i, name in enumerate(names) for line in self._input(i, name)]
        with job.running(session):
            arguments = job.arguments(session, len(names), plain)
            unused = iter(names)
            spelled = ", ".join(_context(x) or next(unused) for x in arguments)
            result = outcome_of(lambda: job.function(*arguments))
            parts = [] if isinstance(result, Raised) else list(self._parts("result", result))
            outcomes = [self._outcome(value) for _, value in parts]
        call = f"{function}({spelled})"
        if is_transform:
            call = f"{spelled if len(names) == 1 else f'({spelled})'} | {function}"
        raised = next((x for x in (result, *outcomes) if isinstance(x, Raised)), None)
        steps = [f"result = {call}" if parts else call]
        for (name, value), outcome in zip(parts, outcomes, strict=True):
            if raised is None:
                steps += self._checks(name, value, outcome)
            elif job.dialect.fetch and self._fetched(name, value) != name:
                steps.append(self._fetched(name, value))
        if not job.dialect.fetch:
            setup, steps = [], ["with beam.Pipeline() as pipeline:", *indented(setup + steps)]
        if raised is not None:  # engines wrap the error in classes of their own
            opening = f"with pytest.raises(Exception):  # {type(raised.error).__name__}"
            steps = [opening, *indented(steps)]
        return setup + steps

    def _input(self, index: int, name: str) -> list[str]:
        partitions: Partitions = self.layout[index]
        records = [self.given.of(record) for record in self.layout.records[index]]
        if self.inputs[index].plain:
            return [f"{name} = {records[0]}"]
        if len(partitions) > 1:
            parts = [self.given.of(part) for part in partitions]
            closing = f", {len(parts)}).flatMap(list)  # each list is one partition"
            return listed(f"{name} = flowlaw_sc.parallelize(", parts, closing)
        opening, closing = {
            "spark": ("flowlaw_sc.parallelize(", ", 1)"),
            "bag": ("Bag(", ")"),
            "dask": ("db.from_sequence(", ", npartitions=1)"),
            "beam": (f"pipeline | {name!r} >> beam.Create(", ")"),
        }[self.job.api]
        return listed(f"{name} = {opening}", records, closing)

    def _parts(self, name: str, value: Any) -> Iterator[tuple[str, Any]]:
        """Yield `value`, or if there are datasets in it, its parts, each with its expression."""
        inside: dict[str, Any] = {}
        if isinstance(value, dict):
            inside = {f"{name}[{self.given.of(key)}]": part for key, part in value.items()}
        elif isinstance(value, tuple | list):
            inside = {f"{name}[{i}]": part for i, part in enumerate(value)}
        elif hasattr(value, "__dataclass_fields__"):
            inside = {f"{name}.{x}": getattr(value, x) for x in value.__dataclass_fields__}
        parts = [part for each in inside.items() for part in self._parts(*each)]
        is_lazy = any(isinstance(part, Dataset | Item) for _, part in parts)
        yield from parts if is_lazy else [(name, value)]

    def _outcome(self, value: Any) -> Any:
        return outcome_of(lambda: normalise(value, self.backend.as_rows))

    def _fetched(self, name: str, value: Any) -> str:
        if not isinstance(value, Dataset | Item):
            return name
        return f"{name}.{self.job.dialect.fetch}()"

    def _checks(self, name: str, value: Any, outcome: Any) -> list[str]:
        if not self.job.dialect.fetch and isinstance(value, Dataset):
            label = f", label={name!r}" * (name != "result")
            records = list(map(self.expected.of, outcome.records))
            return listed(f"assert_that({name}, equal_to(", records, f"){label})")
        found = self._fetched(name, value)
        if not isinstance(outcome, Rows):
            return [f"assert {found} == {self.expected.of(outcome)}"]
        runs = self.expected.runs(outcome)
        if all(len(run) == 1 for run in runs):
            return listed(f"assert {found} == ", list(map(self.expected.of, outcome.records)), "")
        if len(runs) == 1:
            return same_bag(self.expected, found, outcome.records)
        lines = [f"rows = {found}  # rows with equal sort keys may come in any order"]
        ends = list(itertools.accumulate(map(len, runs)))
        for run, start, end in zip(runs, [0, *ends], [*ends[:-1], ""], strict=False):
            lines += same_bag(self.expected, f"rows[{start or ''}:{end}]", run)
        return lines


def same_bag(expected: Expectations, found: str, records: list[Any]) -> list[str]:
    """Return the assertion that the list `found` has these records, in any order."""
    if len(records) <= 1:
        return listed(f"assert {found} == ", list(map(expected.of, records)), "")
    if (ordered := expected.sorted(records)) is not None:
        return listed(f"assert sorted({found}) == ", list(map(expected.of, ordered)), "")
    cells = (x for record in records for x in (record if type(record) is tuple else [record]))
    if all(type(cell) in _SPELLED_ALIKE for cell in cells):
        items = list(map(expected.of, sorted(records, key=repr)))
        return listed(f"assert sorted({found}, key=repr) == ", items, "")
    return [f"assert {found} == {expected.of(Rows(records))}"]


def _context(argument: Any) -> str | None:
    if isinstance(argument, SparkSession):
        return "SimpleNamespace(sparkContext=flowlaw_sc)"
    return "flowlaw_sc" if isinstance(argument, SparkContext) else None


def listed(opening: str, items: Sequence[str], closing: str) -> list[str]:
    """Return a statement with a list in it, on one line if that is short."""
    line = f"{opening}[{', '.join(items)}]{closing}"
    if len(line.partition("  # ")[0]) <= WIDTH or not items:
        return [line]
    return [f"{opening}[", *indented([f"{item}," for item in items]), f"]{closing}"]


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]
