"""A stand-in for a DataFrame of which nothing is known."""

import functools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from flowlaw.diff.outlines.forms import Former, StandIn, form
from flowlaw.diff.outlines.frames import channels, headings, results, scopes
from flowlaw.diff.outlines.frames.channels import Channel
from flowlaw.diff.outlines.frames.joins import joined
from flowlaw.diff.outlines.frames.tables import Table
from flowlaw.diff.outlines.needs import of_any_rows
from flowlaw.diff.outlines.terms import give_up, risks, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.traits import Trait
from flowlaw.diff.outlines.unknowns import Unknown, derived, is_unknown, place
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.columns import texts
from flowlaw.spec.frontends.columns.column import (
    Column,
    column_of,
    columns_of,
    parsed,
    spread,
    value_of,
)
from flowlaw.spec.frontends.frames.dataframe import JOINS, DataFrame
from flowlaw.spec.frontends.spark.values import StorageLevel

_SYNONYMS = {"unionAll": "union", "melt": "unpivot"}
_OF_SETS = ("union", "unionByName", "intersect", "intersectAll", "subtract", "exceptAll")
_FILLS = {"fillna": "fill", "dropna": "drop", "replace": "replace"}
_OF_NUMBERS = ("sum", "avg", "mean", "min", "max")
_SHOWING = ("show", "display", "printSchema")
_UNMODELLED = frozenset(
    """plot asTable executionInfo writeStream pandas_api semanticHash sameSemantics mergeInto
    lateralJoin metadataColumn withWatermark dropDuplicatesWithinWatermark toArrow""".split()
)
METHODS = frozenset([*_SYNONYMS, *_OF_SETS, *_SHOWING, "replace", "unpivot"])
# These see its rows and its schema, but not how its columns can be called or what was dropped.
_OF_THE_RESULT = frozenset(
    """rdd schema dtypes toPandas toLocalIterator toJSON tail foreach foreachPartition writeTo
    writeStream describe summary approxQuantile""".split()
)
_PLAIN_NAME = re.compile(r"[^.`*]+")


def _are_texts(*names: Any) -> bool:
    return all(type(name) is str for name in names)


def _plain_names(given: Any) -> list[str] | None:
    names = [given] if type(given) is str else list(given) if type(given) in (list, tuple) else []
    are_plain = _are_texts(*names) and all(map(_PLAIN_NAME.fullmatch, names))
    return names if are_plain and len({*map(str.lower, names)}) == len(names) > 0 else None


def _of_show(n: Any = 20, truncate: Any = True, vertical: Any = False) -> tuple[Any, ...]:
    return n, truncate, vertical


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
        self._kind_of_items = str
        self._traits = Trait.RECORD | Trait.LIST
        self._origins, self._heading = (), headings.shown(df._table.heading)

    def __contains__(self, name: Any) -> bool:
        where = place(self._run)
        if not _are_texts(name) or self._label.op != "@names":
            return self._run.ask(where, "has", form(self._run, (self, name)))
        found = list(headings.named(self._heading, *self._run.notes.spelled(name)))
        maybe = frozenset(field.term for field in found if not field.is_spelled)
        is_sure = any(field.is_spelled and field.name == name for field in found)
        return is_sure or (bool(maybe) and self._run.ask(where, "has", maybe, name))


class _Bare(StandIn):
    def __init__(self, table: Table) -> None:
        self._table = table

    def _handed(self, former: Former) -> Any:
        self._table.compute()
        return self._table.form, frozenset(self._table.notes.nullables)


class Frame(StandIn):
    def __init__(self, table: Table, run: Run, is_variable: bool = False) -> None:
        self._own, self._run, self._is_variable = table, run, is_variable
        self._settings, self._label = run.settings, table.base

    @property
    def _table(self) -> Table:
        """A variable may hold None, unless the old revision uses it as a DataFrame."""
        if self._is_variable:
            self._run.need("is a DataFrame", self._label)
        self._note_its_use()
        if self._settings == self._run.settings:
            return self._own
        return self._own.step("settings", self._settings)  # a step keeps those of its time

    def _note_its_use(self) -> None:
        if self._run.added:
            self._run.added.use(self._own, self._run.epoch)

    def _handed(self, former: Former) -> Any:
        self._note_its_use()
        return former.table(self._own), self._settings

    @property
    def _bare(self) -> _Bare:
        return _Bare(self._table)

    def __bool__(self) -> bool:
        where = place(self._run)
        return not (self._is_variable and self._run.ask(where, "is", self._label, "None"))

    def _new(self, table: Table) -> "Frame":
        return Frame(table, self._run)

    def _step(self, name: str, /, *given: Any, **named: Any) -> "Frame":
        table = self._table
        if name in _OF_SETS and len(given) == 1 and not named:
            other = as_frame(given[0])
            rest = other._table if type(other) is Frame else give_up()
            is_by_name = name == "unionByName"
            return self._new(
                table.united_by_name(rest) if is_by_name else table.refilled(name, [rest])
            )
        arguments = form(self._run, (given, sorted(named.items())), table)
        if name in _FILLS:
            return self._new(table.refilled(name, [], arguments))
        if name in _SHOWING:
            table.compute()
            arguments = form(self._run, _of_show(*given, **named)) if name == "show" else arguments
            nullables = name == "printSchema" and frozenset(table.notes.nullables)
            self._run.note(term(name, table.form, arguments, nullables), changes="nothing")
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
            is_known = fields is not None and all(x.is_spelled for x in fields)
            return [x.name for x in fields or ()] if is_known else _Names(self)
        if name == "write":
            return Channel(self._run, self, self._written, writes=True)
        if not hasattr(DataFrame, name) and name not in _UNMODELLED:
            for field in headings.named(headings.shown(table.heading), name.lower()):
                # Unlike `df["name"]`, this minds the case of letters.
                if not field.is_spelled or field.name != name:
                    self._run.need("is spelled", of_any_rows(field.term), field.name, name)
            return self[name]
        place(self._run)
        found = derived(
            self._run, ".", self._bare if name in _OF_THE_RESULT else self, name, is_sure=True
        )
        found._name = name
        if name == "rdd":
            found.isEmpty = self.isEmpty
        return found

    def _written(self, how: Any) -> None:
        table = self._table  # a database keeps what is nullable, and a file does not
        table.compute()
        nullables = not channels.is_of_files(how) and frozenset(table.notes.nullables)
        self._run.note(term("write", table.form, how, nullables), changes="tables")

    def __getitem__(self, item: Any) -> Any:
        if type(item) in (Column, list, tuple):
            return self.filter(item) if type(item) is Column else self.select(*item)
        if not isinstance(name := column_of(item), s.Name | scopes.Given):
            give_up()
        if isinstance(name, scopes.Given) and name.name == "anything":  # or a position, or a test
            name = item._given("anything", "as a key")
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
        if all(type(x) is Column and isinstance(x._syntax, s.Bound) for x in cols):
            with suppress(Refused):
                return self._new(self._table.without([x._syntax for x in cols]))
        # A column that is dropped by its name need not exist.
        names = (getattr(x._syntax, "parts", x) if type(x) is Column else x for x in cols)
        return self._step("drop", *names)

    def toDF(self, *cols: Any) -> "Frame":
        fields = headings.all_fields(self._table.heading)
        if fields is None and (titles := _plain_names(cols)):
            return self._new(self._table.step("toDF", cols, titles=titles))
        if fields is None or not _are_texts(*cols) or len(cols) != len(fields):
            return self._step("toDF", *cols)
        self._run.notes.spelled(*cols)
        made = (headings.new_field(x, y.term) for x, y in zip(cols, fields, strict=True))
        return self._new(self._table.queried(tuple(made), None))

    def dropna(self, how: Any = "any", thresh: Any = None, subset: Any = None) -> "Frame":
        names = _plain_names(self.columns if subset is None else subset)
        if names and thresh is None and type(how) is str and how == "any":
            return self._new(self._table.complete(names))
        return self._step("dropna", how, thresh, subset)

    def fillna(self, value: Any, subset: Any = None) -> "Frame":
        is_by_name = type(value) is dict
        names = _plain_names([*value] if is_by_name else self.columns if subset is None else subset)
        fillers = {x: value[x] if is_by_name else value for x in names or ()}
        if not fillers or not all(type(x) in (str, int, float, bool) for x in fillers.values()):
            return self._step("fillna", value, subset)
        each = {x: self._table.scope.term(value_of(y)) for x, y in fillers.items()}
        return self._new(self._table.filled(each, "each" if is_by_name else "all that suit"))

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
            return self._new(joined(self._table, other._table, kind, test))
        if not _are_texts(*keys):
            return self._step("join", other, on, kind)
        return self._new(joined(self._table, other._table, kind, keys or None))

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

    def transform(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> "Frame":
        result = as_frame(func(self._new(self._table), *args, **kwargs))
        return result._new(result._table) if type(result) is Frame else give_up()

    def count(self) -> results.Count:
        return results.Count(self._table.rows, self._run)

    def collect(self) -> Any:
        self._table.compute()
        return results.collected(self._table, self._run)

    def take(self, num: Any) -> Any:
        is_all = type(num) is int and num > 0 and results.is_one_row(self._table)
        return (self if is_all else self.limit(num)).collect()

    def head(self, n: Any = None) -> Any:
        return self.first() if n is None else self.take(n)

    def first(self) -> Any:
        rows = self.take(1)
        return rows[0] if type(rows) is list else results.First(rows)

    def isEmpty(self) -> bool:
        return not self.limit(1).count()

    def createOrReplaceTempView(self, name: str) -> None:
        if type(name) is str and not re.fullmatch(r"\w+", name, re.ASCII):
            give_up()  # Spark parses it
        self._run.views[self._run.notes.spelled(name)[0]] = table = self._table
        if self._run.attempts:  # a failure may come before it, or after
            self._run.note(term("view", name.lower(), table.form), changes="nothing")

    def hint(self, name: str) -> "Frame":
        return self._new(self._table) if name.lower() == "broadcast" else give_up()

    def cache(self) -> "Frame":
        return self.persist()

    def persist(self, storageLevel: Any = None) -> "Frame":
        """It computes all rows and columns, and keeps them for plans that begin as its own does."""
        path = vars(storageLevel).get("_path", "") if is_unknown(storageLevel) else ""
        name = path.partition(".StorageLevel.")[2]
        is_a_level = storageLevel is None or (name.isupper() and hasattr(StorageLevel, name))
        if self._run.added and is_a_level:
            for part in headings.terms_in(self._table.heading):
                for risk in risks(part):  # even in a row that a later filter drops
                    self._run.need("is cached", risk)
            self._run.kept.append(self)
            self._run.added.since.setdefault(id(self), self._run.epoch)
            return self
        level, self._own = form(self._run, storageLevel), self._table.picked("cache")
        self._settings, self._run.has_cached = self._run.settings, True
        self._run.note(term("cache", self._own.form, level), changes="tables")
        return self

    def unpersist(self, blocking: Any = False) -> "Frame":
        if not self._run.added or self._run.added.since.pop(id(self), None) is None:
            self._run.note(term("unpersist", self._table.form), changes="tables")
        return self

    where, orderBy, groupby, drop_duplicates = filter, sort, groupBy, dropDuplicates
    __repr__ = __iter__ = __eq__ = __ne__ = __hash__ = __reduce_ex__ = give_up


def _call(name: str, column: str) -> Column:
    return Column(s.Apply("avg" if name == "mean" else name, (s.Name((column,)),)))


class _Groups(StandIn):
    """`how` tells of grouping sets and a pivot."""

    def __init__(self, df: Frame, keys: Sequence[s.Syntax], how: tuple[Any, ...]) -> None:
        self._df, self._keys, self._how = df, keys, how

    def _handed(self, former: Former) -> Any:
        return "groups", former.each((self._df, *map(Column, self._keys))), self._how

    def agg(self, *exprs: Any) -> Frame:
        match exprs:
            case [named] if (
                type(named) is dict and len(named) == 1 and _are_texts(*named, *named.values())
            ):
                ((column, name),) = named.items()
                if name in _OF_NUMBERS and _plain_names(column):
                    exprs = (_call(name, column),)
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

    def _of_numbers(self, name: str, *given: Any) -> Frame:
        """These take only numbers, unlike the functions of the same names."""
        if not _plain_names(given):
            return self._other(name, *given)
        for value in (self._df._table.scope.checked(s.Name((x,))) for x in given):
            if not (value.kind and value.kind.is_numeric):
                self._df._run.need("is a number", of_any_rows(value))
        return self.agg(*(_call(name, x) for x in given))

    def __getattr__(self, name: str) -> Any:
        if name in _OF_NUMBERS:
            return functools.partial(self._of_numbers, name)
        return give_up() if name[0] == "_" else derived(self._df._run, ".", self, name)
