"""A stand-in for the methods of a session that give DataFrames."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from flowlaw.diff.outlines.forms import Former, StandIn, form
from flowlaw.diff.outlines.frames import channels, schemas
from flowlaw.diff.outlines.frames.stand_ins import Frame
from flowlaw.diff.outlines.frames.statements import Statement
from flowlaw.diff.outlines.frames.tables import Table
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.unknowns import event, is_unknown, parts_of
from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.failures import PySparkException


class Session(StandIn):
    def __init__(self, run: Run) -> None:
        self._run = run

    def _handed(self, former: Former) -> Any:
        former.words.add("set")  # as a query may
        return "session"

    def _source(self, *what: Any, has: schemas.Columns = (), is_whole: bool = False) -> Frame:
        self._run.need(source := term("@source", *what))  # it may not be there
        table = Table.unknown(source, self._run.notes, has, is_whole)
        return Frame(table, self._run)

    @property
    def _moment(self) -> Any:
        """All on which a table outside the job may depend."""
        views = self._run.views if self._run.has_other_views else {}
        return self._run.epoch, frozenset((x, y.form) for x, y in views.items())

    @property
    def _views(self) -> Any:
        return tuple((x, Former(self._run).table(y)) for x, y in sorted(self._run.views.items()))

    @property
    def read(self) -> channels.Channel:
        def loaded(how: Term) -> Frame:
            views = self._views if how.op == "table" else ()
            return self._source(how, self._moment, views, has=channels.columns_of(how))

        return channels.Channel(self._run, self, loaded, writes=False)

    def table(self, tableName: Any) -> Frame:
        if type(tableName) is str:
            return Frame(self._named(tableName, self._run.views), self._run)
        parts = parts_of(tableName) if is_unknown(tableName) else ()
        views = () if any(type(x) is str and "." in x for x in parts) else self._views
        return self._source("table", form(self._run, tableName), self._moment, views)

    def _named(self, name: str, views: Mapping[str, Table]) -> Table:
        (plain,) = self._run.notes.spelled(name.replace("`", ""))
        self._run.read_views |= {plain} & views.keys()
        may_be_new = self._run.has_other_views or any(x.op == "write" for x in self._run.events)
        has = () if may_be_new else self._run.columns.get(name, ())
        if (table := views.get(plain)) is None:
            table = self._source("table", name, self._moment, has=has, is_whole=bool(has))._table
        return table.aliased(plain.rpartition(".")[2])

    def createDataFrame(self, data: Any, schema: Any = None) -> Frame:
        columns, kind = schemas.of_rows(data, schema)
        are_plain = kind and type(data) is list and all(map(schemas.is_a_row, data))
        rows = form(self._run, [*map(tuple, data)] if are_plain else data)
        given = rows, kind or form(self._run, schema)
        return self._source("rows", given, has=columns, is_whole=bool(columns))

    def range(self, *given: Any, **named: Any) -> Frame:
        how = form(self._run, ((0, *given) if len(given) == 1 and not named else given, named))
        return self._source("range", how, has=(("id", dt.BIGINT),), is_whole=True)

    def sql(self, sqlQuery: Any) -> Any:
        run, statement = self._run, Statement(sqlQuery) if type(sqlQuery) is str else give_up()
        if statement.is_a_query:
            return Frame(self._query(statement, run.views, {}), run)
        head, query = statement.around_its_query() or (statement, None)
        if not (query and query.is_a_query):
            return event(run, self.sql, statement.spelling)
        if "view" in head.names:  # it reads the other views anew at each use
            table = self._query(query, {}, {})
            return event(run, self.sql, head.spelling, Frame(table, run)._bare)
        if head.names & run.views.keys():  # the rows may go to the files of that view
            give_up()
        table = self._query(query, run.views, {})
        table.compute()
        nullables = "using" in head.names and frozenset(run.notes.nullables)
        run.note(term("write", table.form, head.spelling, nullables), changes="tables")
        return self._source("nothing", self._moment)

    def _query(self, query: Statement, views: dict[str, Table], common: dict[str, Table]) -> Table:
        """Follow as much of a query as can be, and take each other part as it is written."""

        def named(name: str) -> Table:
            return common.get(name.lower()) or self._named(name, views)

        with suppress(Refused, FlowlawError, PySparkException):
            return _outlined(query.text(), named)
        parts, last = query.common_tables()
        for name, part in parts.items():
            table = self._query(part, views, common) if part.is_a_query else give_up()
            common = common | {name: table.aliased(name)}
        if parts:
            return self._query(last, views, common)
        read = {x: named(x) for x in sorted(query.names & {*views, *common})}
        tables = tuple((x, Former(self._run).table(y)) for x, y in read.items())
        # A function that is not known may give other values at each use.
        self._run.notes.uses[query.spelling] += 1
        turn = self._run.notes.uses[query.spelling]
        self._run.notes.qualifiers |= {x.partition(".")[0] for x in query.names}
        found = self._source("query", query.spelling, tables, self._moment, turn)._table
        return found.after(*read.values())


def _outlined(text: str, named: Callable[[str], Table]) -> Table:
    from flowlaw.diff.outlines.frames.queries import Outliner
    from flowlaw.spec.sql.parser import parsed_strictly

    (node,) = parsed_strictly(text, "spark")
    return Outliner(named).query(node)
