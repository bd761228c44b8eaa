"""Emits an RDD job as SQL or as DataFrames, loads that text, and compares it with the original.

Both run on tables. The original reads each row as a record, and its result is taken as rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.edits.ported_source import EMITTED, in_time, loaded
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.programs.tracer import Collected
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.codegen.modules import Module
from flowlaw.generators.relational import dataframes, sql
from flowlaw.generators.relational.jobs import Translation, translated
from flowlaw.semantics.outcomes.comparison import Rows
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import RUNNING, SparkContext
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.inputs import flat_records
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.flat_records import AsRecord, AsRow, Shape
from flowlaw.spec.inputs.tables import table_input
from flowlaw.spec.jobs import frame_inputs
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.query import Query
from flowlaw.spec.python.calls import is_name
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.tables import Table

TARGETS = {"sql": "SQL", "dataframe": "DataFrame"}


class _OnTables(Job):
    """A job whose inputs are all named tables. It gets those in `readers` as its arguments."""

    def __init__(
        self,
        job: Job,
        tables: Sequence[Input],
        readers: dict[int, AsRecord | None],
        finish: Callable[[Any], Any] = lambda result: result,
    ) -> None:
        vars(self).update(vars(job))
        self.tables = {i: given.table for i, given in enumerate(tables) if given.table}
        self._readers, self.function = readers, _Finished(job.function, finish)

    def arguments(self, session: Session, count: int, plain: dict[int, Any]) -> list[Any]:
        frames = [frame_inputs.stand_in(session, i, table) for i, table in self.tables.items()]
        values = [
            frames[i].rdd.map(read) if read else frames[i] for i, read in self._readers.items()
        ]
        return self.with_contexts(
            values,
            lambda role: (SparkSession if role == "SparkSession" else SparkContext).of(session),
        )


@dataclass(frozen=True)
class _Finished:
    function: Callable[..., Any]
    finish: Callable[[Any], Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.finish(self.function(*arguments))


@dataclass(frozen=True)
class _AsRows:
    """Takes what the original returns as the rows, or the one row, of a query."""

    form: str
    shape: Shape

    def __call__(self, result: Any) -> Any:
        row = AsRow(self.shape)
        if self.form == "value":
            return row(result)
        if isinstance(result, Collected):
            return result.mapped(row)
        if isinstance(result, RDD):
            return result.map(row)
        backend: Any = RUNNING.get().backend
        rows = backend.as_rows(result) or Rows(result, (1,) * len(result))
        return Rows(list(map(row, rows.records)), rows.runs)


def _as_table(job: Job, index: int, given: Input) -> Input:
    name = job.input_name(index)
    if given.table:
        return table_input(replace(given.table, name=name))
    if given.plain:
        advice = "Give it a value, as with functools.partial or a default"
        raise FlowlawError(f"a query has no parameter such as {name}. {advice}", job.where)
    if given.type is None:
        raise FlowlawError(f"the columns of {name} need the type of its records", job.where)
    try:
        return table_input(Table(flat_records.schema_of(given.type), name.replace(" ", "_")))
    except FlowlawError as error:
        raise FlowlawError(f"{name} is no table: {error.message}", job.where) from None


def _declaration(table: Table) -> str:
    columns = (
        f"{sql.identifier(name)} {kind.sql}{' NOT NULL' * (not nullable)}"
        for name, kind, nullable in dt.fields_of(table.schema)
    )
    return " ".join(f"{table.name} ({', '.join(columns)})".split())


def _as_dataframes(job: Job, found: Translation, tables: list[Table], given: list[int]) -> Module:
    """The tables at the places `given` are parameters, and the session has the others."""
    names = [str(table.name) for table in tables]
    parameters = ["spark"] * (len(given) < len(names)) + [names[i] for i in given]
    reads = {x: x if x in parameters else f"spark.table({x!r})" for x in names}
    name = job.name if is_name(job.name) else "job"
    comments = "".join(f"\n    # {_declaration(table)}" for table in tables)
    header, taken = f"def {name}({', '.join(parameters)}):{comments}", {*map(str.lower, parameters)}
    return Module(dataframes.function(header, found.query, found.wishes, reads, taken), name)


def checked_query(
    job: Job, inputs: Sequence[Input], options: Options, target: str
) -> tuple[str, Verdict]:
    """Return `job` as the source of one of `TARGETS`, and whether it is equivalent."""
    if job.api != "spark":
        advice = "Port it with --to spark first"
        raise FlowlawError(f"only an RDD job is ported to a query. {advice}", job.where)
    described = [_as_table(job, i, given) for i, given in enumerate(inputs)]
    tables = [given.table for given in described if given.table]
    readers = {
        i: None if x.table or x.type is None else AsRecord(flat_records.shape_of(x.type))
        for i, x in enumerate(inputs)
        if not (x.table and x.table.name)
    }
    reading = _OnTables(job, described, readers)
    found = in_time(lambda: translated(reading, described), job, inputs, options)
    if target == "sql":
        comments = "".join(f"-- {_declaration(table)}\n" for table in tables)
        text = comments + sql.statement(found.query, found.wishes)
        ported, arguments = Job(Query(text, "spark", EMITTED, job.where)), []
    else:
        module = _as_dataframes(job, found, tables, arguments := list(readers))
        text, ported = module.text, loaded(module, job, "spark")
    finish = (lambda frame: tuple(frame.first())) if found.form == "value" else (lambda x: x)
    sides = [
        _OnTables(job, described, readers, _AsRows(found.form, found.shape)),
        _OnTables(ported, described, dict.fromkeys(arguments), finish),
    ]
    options = replace(options, check_schema=False)  # an RDD has none
    return text, inquiry.answer(Equivalence(sides, described, options))
