"""A stand-in for a DataFrame of which nothing is known."""

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from flowlaw.diff.outlines import terms
from flowlaw.diff.outlines.forms import Former, StandIn, form
from flowlaw.diff.outlines.frames import channels, headings, scopes
from flowlaw.diff.outlines.frames.channels import Channel
from flowlaw.diff.outlines.frames.tables import Table
from flowlaw.diff.outlines.terms import give_up, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.unknowns import Count, Unknown, derived, is_unknown, place
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.frontends.columns import texts
from flowlaw.spec.frontends.columns.column import Column, column_of, columns_of, parsed, spread
from flowlaw.spec.frontends.frames.dataframe import JOINS, DataFrame

_SYNONYMS = {"unionAll": "union", "melt": "unpivot"}
_OF_SETS = ("union", "unionByName", "intersect", "intersectAll", "subtract", "exceptAll")
_FILLS = {"fillna": "fill", "dropna": "drop", "replace": "replace"}
_SHOWING = ("show", "display", "printSchema")
_UNMODELLED = frozenset(
    """plot asTable executionInfo writeStream pandas_api semanticHash sameSemantics mergeInto
    lateralJoin metadataColumn withWatermark dropDuplicatesWithinWatermark toArrow""".split()
)
METHODS = frozenset([*_SYNONYMS, *_OF_SETS, *_FILLS, *_SHOWING, "toDF", "unpivot"])


def _are_texts(*names: Any) -> bool:
    return all(type(name) is str for name in names)


def _syntax_of(column: Any, *how: str) -> s.Syntax:
    if type(column) is Column:
        return column._syntax
    return (
        Unknown._given(column, "anything", "as a Column", *how) if is_unknown(column) else give_up()
    )


def as_frame(value: Any) -> Any:
    """Return the DataFrame that an unknown value is taken for from now on. Any other stays."""
    if not is_unknown(value) or value._kind or value._label.op == "@library":
        return value
    if value._frame is None:
        run = value._run
        run.need("is a DataFrame", value._label)
        run.notes.qualifiers |= run.notes.aliases  # skipped code may have given it one
        value._frame = Frame(Table.unknown(term("@source", value._label), run.notes), run)
    return value._frame


class _Names(Unknown):
    """`df.columns`. Whether it holds a name may be known, until skipped code has had it."""

    def __init__(self, df: "Frame") -> None:
        label = term("@names", headings.form_of(df._table.heading))
        super().__init__(label, df._run)
        self._origins, self._heading = (), headings.shown(df._table.heading)

    def __contains__(self, name: Any) -> bool:
        where = place(self._run)
        if not _are_texts(name) or self._label.op != "@names":
            return self._run.ask(where, "has", form(self._run, (self, name)))
        found = list(headings.named(self._heading, name.lower()))
        maybe = frozenset(field.term for field in found if not field.is_sure)
        is_sure = any(field.is_sure and field.name == name for field in found)
        return is_sure or (bool(maybe) and self._run.ask(where, "has", maybe, name))


class Frame(StandIn):
    def __init__(self, table: Table, run: Run, is_variable: bool = False) -> None:
        self._own, self._run, self._is_variable = table, run, is_variable
        self._settings, self._label = run.settings, table.base

    @property
    def _table(self) -> Table:
        """A variable may hold None, unless the old revision uses it as a DataFrame."""
        if self._is_variable:
            self._run.need("is a DataFrame", self._label)
        if self._settings == self._run.settings:
            return self._own
        return self._own.step("settings", self._settings)  # a step keeps those of its time

    def _handed(self, former: Former) -> Any:
        return former.table(self._own), self._settings

    def __bool__(self) -> bool:
        where = place(self._run)
        return not (self._is_variable and self._run.ask(where, "is", self._label, "None"))

    def _new(self, table: Table) -> "Frame":
        return Frame(table, self._run)

    def _step(self, name: str, /, *given: Any, **named: Any) -> "Frame":
        table = self._table
        if name in _OF_SETS and len(given) == 1 and not named:
            other = as_frame(given[0])
            return self._new(
                table.refilled(name, [other._table if type(other) is Frame else give_up()])
            )
        arguments = form(self._run, (given, sorted(named.items())), table)
        if name in _FILLS:
            return self._new(table.refilled(name, [], arguments))
        if name in _SHOWING:
            sums = name == "printSchema" and frozenset(table.notes.sums)
            self._run.note(term(name, table.form, arguments, sums), changes=False)
            return None  # type: ignore[return-value]
        return self._new(table.step(name, arguments))

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_":
            give_up()
        table = self._table
        if name in METHODS:
            return functools.partial(self._step, _SYNONYMS.get(name, name))
        if name == "na":
            return SimpleNamespace(**{short: getattr(self, x) for x, short in _FILLS.items()})
        if name == "columns":
            fields = headings.all_fields(table.heading)
            return _Names(self) if fields is None else [x.name for x in fields]
        if name == "write":
            return Channel(self._run, self, self._written, writes=True)
        if not hasattr(DataFrame, name) and name not in _UNMODELLED:
            for field in headings.named(headings.shown(table.heading), name.lower()):
                # Unlike `df["name"]`, this minds the case of letters.
                if not field.is_sure or field.name != name:
                    self._run.need("is spelled", terms.of_any_rows(field.term), field.name, name)
            return self[name]
        place(self._run)
        found = derived(self._run, ".", self, name, is_sure=True)
        if name == "rdd":
            found.isEmpty = self.isEmpty
        return found

    def _written(self, how: Any) -> None:
        table = self._table  # a database keeps what is nullable, and a file does not
        sums = not channels.is_of_files(how) and frozenset(table.notes.sums)
        self._run.note(term("write", table.form, table.layouts, how, sums), changes=True)

    def __getitem__(self, item: Any) -> Any:
        if type(item) in (Column, list, tuple):
            return self.filter(item) if type(item) is Column else self.select(*item)
        if not isinstance(name := column_of(item), s.Name | scopes.Given):
            give_up()
        if len(getattr(name, "parts", ())) > 1:
            give_up()
        self._table.scope.checked(name)
        return Column(s.Bound(scopes.Taken(self._table.scope, name), 0))

    def select(self, *cols: Any) -> "Frame":
        return self._new(self._table.selected(columns_of(cols)))

    def selectExpr(self, *expr: Any) -> "Frame":
        items = [texts.as_written(parsed(x), x) for x in spread(expr, list)]
        return self._new(self._table.selected(items))

    def filter(self, condition: Any) -> "Frame":
        test = parsed(condition) if _are_texts(condition) else _syntax_of(condition, "or a text")
        return self._new(self._table.filtered(test))

    def _with(self, pairs: Any) -> "Frame":
        items = [s.Alias(_syntax_of(column), (name,)) for name, column in pairs]
        return self._new(self._table.extended(items))

    def withColumn(self, colName: Any, col: Any) -> "Frame":
        return self._with([(colName, col)])

    def withColumns(self, colsMap: dict[str, Any]) -> "Frame":
        are_apart = len({name.lower() for name in colsMap}) == len(colsMap)
        return self._with(colsMap.items()) if are_apart else give_up()

    def withColumnRenamed(self, existing: Any, new: Any) -> "Frame":
        if not _are_texts(existing, new):
            return self._step("rename", existing, new)
        return self._new(self._table.renamed(existing, new))

    def withColumnsRenamed(self, colsMap: dict[str, str]) -> "Frame":
        return functools.reduce(lambda df, pair: df.withColumnRenamed(*pair), colsMap.items(), self)

    def drop(self, *cols: Any) -> "Frame":
        if _are_texts(*cols):
            return self._new(self._table.dropped(cols))
        # A column that is dropped by its name need not exist.
        names = (getattr(x._syntax, "parts", x) if type(x) is Column else x for x in cols)
        return self._step("drop", *names)

    def alias(self, alias: str) -> "Frame":
        return self._new(self._table.aliased(alias))

    def join(self, other: Any, on: Any = None, how: str | None = None) -> "Frame":
        other = as_frame(other)
        keys = on if type(on) is list else [] if on is None else [on]
        kind = JOINS.get((how or "inner").lower().replace("_", ""))
        if type(other) is not Frame or kind is None or not (keys or on is None):
            give_up()
        if keys and all(type(key) is Column for key in keys):
            test = s.Apply("and", columns_of(keys)) if keys[1:] else keys[0]._syntax
            return self._new(self._table.joined(other._table, kind, test))
        if not _are_texts(*keys):
            return self._step("join", other, on, kind)
        return self._new(self._table.joined(other._table, kind, keys or None))

    def crossJoin(self, other: Any) -> "Frame":
        return self.join(other)

    def distinct(self) -> "Frame":
        return self.dropDuplicates()

    def dropDuplicates(self, subset: Any = None) -> "Frame":
        if subset is not None and not (type(subset) in (list, tuple) and _are_texts(*subset)):
            return self._step("dropDuplicates", subset)
        return self._new(self._table.deduplicated(subset))

    def sort(self, *cols: Any, ascending: Any = True) -> "Frame":
        keys = [Column(key) for key in columns_of(cols)]
        flags = ascending if type(ascending) is list else [ascending] * len(keys)
        if not all(type(flag) in (bool, int) for flag in flags):
            give_up()
        order = [(key if up else key.desc())._syntax for key, up in zip(keys, flags, strict=True)]
        return self._new(self._table.sorted_by(order))

    def limit(self, num: Any) -> "Frame":
        return self._new(self._table.picked("limit", form(self._run, num)))

    def repartition(self, numPartitions: Any, *cols: Any) -> "Frame":
        kind = numPartitions._kind if is_unknown(numPartitions) else type(numPartitions)
        count = form(self._run, numPartitions) if kind is int else None
        keys = tuple(map(column_of, cols if count else (numPartitions, *cols)))
        return self._new(self._table.repartitioned("repartition", count, keys))

    def coalesce(self, numPartitions: Any) -> "Frame":
        return self._new(self._table.repartitioned("coalesce", form(self._run, numPartitions), ()))

    def groupBy(self, *cols: Any) -> "_Groups":
        return _Groups(self, columns_of(cols), ())

    def rollup(self, *cols: Any) -> "_Groups":
        return _Groups(self, columns_of(cols), ("rollup",))

    def cube(self, *cols: Any) -> "_Groups":
        return _Groups(self, columns_of(cols), ("cube",))

    def agg(self, *exprs: Any) -> "Frame":
        return self.groupBy().agg(*exprs)

    def transform(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = as_frame(func(self._new(self._table), *args, **kwargs))
        return result._new(result._table) if type(result) is Frame else give_up()

    def count(self) -> Count:
        self._run.actions.add(label := term("@count", self._table.rows, self._run.epoch))
        return Count(label, self._run, int)

    def collect(self) -> Unknown:
        self._run.actions.add(label := term("@collected", self._table.form, self._run.epoch))
        (rows := Unknown(label, self._run))._origins = ()
        return rows

    def isEmpty(self) -> bool:
        return not self._run.ask(place(self._run), "<", "0", self.count()._label)

    def createOrReplaceTempView(self, name: str) -> None:
        self._run.views[name.lower()] = self._table

    def hint(self, name: str) -> "Frame":
        return self._new(self._table) if name.lower() == "broadcast" else give_up()

    def cache(self) -> "Frame":
        return self.persist()

    def persist(self, storageLevel: Any = None) -> "Frame":
        """It computes all rows and columns, and keeps them for plans that begin as its own does."""
        level, self._own = form(self._run, storageLevel), self._table.picked("cache")
        self._settings = self._run.settings
        self._run.note(term("cache", self._own.form, self._own.layouts, level), changes=True)
        return self

    def unpersist(self, blocking: Any = False) -> "Frame":
        self._run.note(term("unpersist", self._table.form), changes=True)
        return self

    where, orderBy, groupby, drop_duplicates = filter, sort, groupBy, dropDuplicates
    __repr__ = __iter__ = __eq__ = __ne__ = __hash__ = __reduce_ex__ = give_up


class _Groups(StandIn):
    """`how` tells of grouping sets and a pivot."""

    def __init__(self, df: Frame, keys: Sequence[s.Syntax], how: tuple[Any, ...]) -> None:
        self._df, self._keys, self._how = df, keys, how

    def _handed(self, former: Former) -> Any:
        return "groups", former.each((self._df, *map(Column, self._keys))), self._how

    def agg(self, *exprs: Any) -> Frame:
        if not all(type(each) is Column for each in exprs):
            return self._other("agg", *exprs)
        return self._df._new(self._df._table.selected(columns_of(exprs), self._keys, self._how))

    def count(self) -> Frame:
        return self.agg(Column(s.Alias(s.Apply("count", (s.Star(),)), ("count",))))

    def pivot(self, pivot_col: Any, values: Any = None) -> "_Groups":
        how = (
            "pivot",
            self._df._table.scope.checked(column_of(pivot_col)),
            form(self._df._run, values),
        )
        return _Groups(self._df, self._keys, (*self._how, *how))

    def _other(self, name: str, *given: Any) -> Frame:
        how = (*self._how, name, form(self._df._run, given))
        return self._df._new(self._df._table.selected((), self._keys, how))

    def __getattr__(self, name: str) -> Any:
        """These take only numbers, unlike the functions of the same names."""
        if name in ("sum", "avg", "mean", "min", "max"):
            return functools.partial(self._other, name)
        return give_up() if name[0] == "_" else derived(self._df._run, ".", self, name)
