"""Writes the pytest test, in plain PySpark, that tells a DataFrame job from one of its mutants."""

import ast
import builtins
import inspect
import io
import itertools
import re
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from flowlaw.checkers.driver.subjects import try_out
from flowlaw.checkers.edits.observations import Kill, kills
from flowlaw.generators.codegen.expectations import Expectations
from flowlaw.generators.data.examples import plain_layout
from flowlaw.generators.mutation.frames.arguments import Arguments, Named
from flowlaw.generators.mutation.frames.patches import Patch, PatchedJob
from flowlaw.generators.mutation.frames.sites import spark_name
from flowlaw.generators.mutation.mutant import Mutant
from flowlaw.reports.killing_tests import indented, listed, same_bag
from flowlaw.semantics.outcomes.comparison import Rows
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import RUNNING, LocalSession
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.query import Query
from flowlaw.spec.python.calls import call_text, is_name
from flowlaw.spec.python.variables import mentioned_names
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.needs import needs

MOST_LOOKS, WIDTH = 24, 88
_IMPORTS = {
    "Path": "from pathlib import Path",
    "pytest": "import pytest",
    "SparkSession": "from pyspark.sql import SparkSession",
    "F": "from pyspark.sql import functions as F",
}
Columns = frozenset[tuple[int, int]]  # each is an input, and a column of it


class Calling(NamedTuple):
    """How a test names and calls a job."""

    module: ModuleType
    name: str
    function: Any
    arguments: Callable[[Any, Sequence[Any]], inspect.BoundArguments]  # of a session and inputs
    fixture: str | None  # that gives the session


def killing_test(
    calling: Calling,
    job: Job,
    changed: Job,
    inputs: Sequence[Input],
    records: list[list[Any]],
    mutant: Mutant,
) -> str:
    """Return a test that was seen to pass on the original, and to fail on the mutant."""
    trials = [try_out(x, inputs, plain_layout(records)) for x in (job, changed)]
    if any(trial.backend.saved for trial in trials):
        raise FlowlawError("the job writes its result")
    if any(x.table and x.table.name and not is_name(x.table.name) for x in inputs):
        raise FlowlawError("the job reads what no temporary view can stand for")
    assert isinstance(mutant.job, PatchedJob) and isinstance(job, PatchedJob)
    for kill in itertools.islice(kills(job, changed, inputs, records), MOST_LOOKS):
        writer = _Writer(calling, job, inputs, records, kill, mutant.job.patch)
        if failure := writer.failure(frozenset()):
            queries = [query for trial in trials for query in trial.backend.queries]
            return writer.test(writer.narrowed(queries, failure), mutant)
    raise FlowlawError("what differs may depend on the clock, or on an object's hidden state")


def _type_text(kind: DataType) -> str:
    if kind.name == "struct":
        return f"struct<{', '.join(_field(*field) for field in dt.fields_of(kind))}>"
    return f"{kind.name}<{', '.join(map(_type_text, kind.parts))}>" if kind.parts else str(kind)


def _field(name: str, kind: DataType, nullable: bool) -> str:
    quoted = (
        name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else f"`{name.replace('`', '``')}`"
    )
    return f"{quoted} {_type_text(kind)}" + " not null" * (not nullable)


def _bare(value: Any) -> Any:
    """A Row equals the tuple of its values, which needs no import."""
    if isinstance(value, dict):
        return {key: _bare(item) for key, item in value.items()}
    if isinstance(value, list) or hasattr(value, "__fields__") or type(value) is tuple:
        return (list if isinstance(value, list) else tuple)(map(_bare, value))
    return value


class _Writer:
    def __init__(
        self,
        calling: Calling,
        job: PatchedJob,
        inputs: Sequence[Input],
        records: list[list[Any]],
        kill: Kill,
        patch: Patch,
    ) -> None:
        self._calling, self._job, self._patch = calling, job, patch
        self._inputs, self._records, self._kill = inputs, records, kill
        self._spark = calling.fixture or "spark"
        self._given, self._expected = Arguments(), Expectations()
        taken = {calling.name.partition(".")[0], self._spark, "result", "rows", "row", "step"}
        taken |= {*_IMPORTS, *vars(builtins)}
        names = [re.sub(r"\W", "_", job.input_name(i)) for i in range(len(inputs))]
        self._names = [name + "_" * (name in taken) for name in names]

    # Text

    def _table(self, index: int, dropped: Columns) -> list[str]:
        table, name = self._inputs[index].table, self._names[index]
        assert table is not None
        fields = dict(enumerate(dt.fields_of(table.schema)))
        fields = {c: field for c, field in fields.items() if (index, c) not in dropped}
        if not fields:
            return []
        rows = self._records[index]
        filled = [c for c in fields if any(row[c] is not None for row in rows)]
        filled = filled or [next(iter(fields))]
        is_sparse = len(fields) - len(filled) > 1 and len({x[0] for x in fields.values()}) == len(
            fields
        )
        items = [
            self._given.of(
                {fields[c][0]: row[c] for c in filled}
                if is_sparse
                else tuple(row[c] for c in fields)
            )
            for row in rows
        ]
        schema = ", ".join(_field(*field) for field in fields.values())
        order = "[::step]" * (self._kill.in_both_orders and len(rows) > 1)
        opening = f"{name} = {self._spark}.createDataFrame("
        lines = listed(opening, items, f"{order}, {schema!r})")
        if len(lines[-1]) > WIDTH or lines[1:]:
            pieces = [*map(repr, re.findall(rf".{{1,{WIDTH - 12}}}(?:$|, )|.+", schema, re.DOTALL))]
            given = [*listed("", items, f"{order},"), *pieces[:-1], f"{pieces[-1]},"]
            lines = [opening, *indented(given), ")"]
        return lines + [f"{name}.createOrReplaceTempView({table.name!r})"] * bool(table.name)

    def _call(self) -> str:
        calling, spell = self._calling, self._given.of
        if isinstance(calling.function, Query) and not hasattr(calling.module, calling.name):
            return f"{self._spark}.sql(Path({calling.module.__name__!r}).read_text())"
        values = [
            Named(name) if given.table else rows[0]
            for name, given, rows in zip(self._names, self._inputs, self._records, strict=True)
            if not (given.table and given.table.name)
        ]
        bound, callee = calling.arguments(Named(self._spark), values), calling.name
        arguments, keywords = list(bound.args), dict(bound.kwargs)
        owner = getattr(calling.module, callee.rpartition(".")[0], None)
        if isinstance(owner, type) and arguments and isinstance(arguments[0], owner):
            callee = f"{spell(arguments.pop(0))}.{callee.rpartition('.')[2]}"
        return call_text(
            callee, map(spell, arguments), ((k, spell(x)) for k, x in keywords.items())
        )

    def _checks(self) -> list[str]:
        (part, aspect, columns), expected, _ = self._kill
        call, spell = self._call(), self._expected.of
        if aspect == "raising":
            return ["with pytest.raises(Exception):", *indented([call])]
        if aspect == "types":
            return [
                f"result = {call}",
                *listed(f"assert {part}.dtypes == ", [*map(spell, expected)], ""),
            ]
        if aspect == "nulls":
            nulls = f"sum(row[{columns[0]!r}] is None for row in {part}.collect())"
            return [f"result = {call}", f"assert {nulls} == {expected}"]
        if not isinstance(expected, Rows):
            return [f"result = {call}", f"assert {part} == {spell(_bare(expected))}"]
        if aspect != "value" and not (columns and expected.records):
            return [f"result = {call}", f"assert len({part}.collect()) == {len(expected.records)}"]
        records = [_bare(row[0] if len(columns) == 1 else row) for row in expected.records]
        cells = ", ".join(f"row[{name!r}]" for name in columns)
        found = f"[{f'({cells})' if columns[1:] else cells} for row in {part}.collect()]"
        lines = [f"result = {call}", f"rows = {found if columns else part}"]
        if aspect == "order":
            return lines + listed("assert rows == ", [*map(spell, records)], "")
        return lines + same_bag(self._expected, "rows", records)

    def _body(self, dropped: Columns) -> list[str]:
        tables = (self._table(i, dropped) for i, x in enumerate(self._inputs) if x.table)
        lines = [*itertools.chain.from_iterable(tables), *self._checks()]
        if not self._kill.in_both_orders:
            return lines
        return ["for step in (1, -1):  # the order of the rows must not matter", *indented(lines)]

    def _preamble(self, body: Sequence[str]) -> list[str]:
        calling, homes = self._calling, dict[str, set[str]]()
        used = mentioned_names(ast.parse("\n".join(body)))
        if (head := calling.name.partition(".")[0]) in used:
            homes[calling.module.__name__] = {head}
        for item in self._given.classes | self._expected.classes:
            if item.__name__ in used:
                homes.setdefault(item.__module__, set()).add(item.__name__)
        lines = [line for name, line in _IMPORTS.items() if name in used]
        return lines + [
            f"from {home} import {', '.join(sorted(homes[home]))}" for home in sorted(homes)
        ]

    def test(self, dropped: Columns, mutant: Mutant) -> str:
        calling, body = self._calling, self._body(dropped)
        body = ["spark = SparkSession.builder.getOrCreate()"] * (not calling.fixture) + body
        title = re.sub(r"\W+", "_", f"test_{calling.name}_kills_{mutant.id}".lower())
        change = " ".join(f"# Fails if {mutant.before} becomes {mutant.after}".split())
        test = "\n".join([f"def {title}({calling.fixture or ''}):", *indented([change, *body])])
        helpers = sorted(
            x for x in self._expected.helpers if x.split()[1].partition("(")[0] in test
        )
        return "\n\n\n".join(["\n".join(self._preamble(body)), *helpers, test]).lstrip() + "\n"

    # Trying it out

    def _outcome(self, code: Any, patch: Patch) -> type | None:
        """Run a test as pytest would on the stand-in, with the real clock. Return its error."""
        session = LocalSession(Reference(Layout(), writes=True))
        spark, token = SparkSession.of(session), RUNNING.set(session)
        sessions = [x for x in self._job.patch.settings if type(x.value) is SparkSession]
        names = {self._spark: spark, "F": _Functions(), "Path": self._path}
        try:
            for key, value in self._job.frame_options.conf.items():
                spark.conf.set(key, value)
            with Patch((*sessions, *patch.settings)).applied(), redirect_stdout(io.StringIO()):
                exec(code, names)
        except Refused:
            return Refused
        except BaseException as error:  # pytest's own failures are no `Exception`
            if not isinstance(error, Exception) and type(error).__name__ != "Failed":
                raise
            return type(error)
        finally:
            RUNNING.reset(token)
        return None

    def _path(self, name: str) -> Any:
        """The text of a query's file is that of the query, which a mutant changes."""
        query = self._calling.function
        is_query = isinstance(query, Query)
        return SimpleNamespace(read_text=lambda: query.text) if is_query else Path(name)

    def failure(self, dropped: Columns) -> type | None:
        """Return the error with which the mutant fails the test, if the original passes it."""
        body = self._body(dropped)
        imports = [x for x in self._preamble(body) if x not in (_IMPORTS["F"], _IMPORTS["Path"])]
        code = compile("\n".join([*imports, *self._expected.helpers, *body]), "<test>", "exec")
        if self._outcome(code, Patch()) is not None:
            return None
        return None if (found := self._outcome(code, self._patch)) is Refused else found

    def narrowed(self, queries: Sequence[n.Relation], failure: type) -> Columns:
        """Return the columns that the test can do without. Only those of one value are tried."""
        dropped: Columns = frozenset()

        def drop(some: list[tuple[int, int]]) -> None:
            nonlocal dropped
            if some and self.failure(dropped.union(some)) is failure:
                dropped = dropped.union(some)
            elif some[1:]:
                drop(some[: len(some) // 2])
                drop(some[len(some) // 2 :])

        read = {x.index: some for x, some in needs(*queries).items() if isinstance(x, n.Scan)}
        for index, given in enumerate(self._inputs):
            width = len(given.table.schema.parts) if given.table else 0
            rows = self._records[index]
            alike = [c for c in range(width) if len({repr(row[c]) for row in rows}) <= 1]
            for is_read in (False, True):
                drop([(index, c) for c in alike if (c in read.get(index, ())) == is_read])
        return dropped


class _Functions:
    def __getattr__(self, name: str) -> Any:
        return spark_name(name)
