"""The stand-in for `DataFrame`: its columns and its transformations."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from flowlaw.spec.analysis import combination, grouping, resolution, selection
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Attribute, Frame
from flowlaw.spec.frontends.columns import types
from flowlaw.spec.frontends.columns.arguments import fits, require
from flowlaw.spec.frontends.columns.column import (
    Column,
    column_of,
    columns_of,
    parsed,
    required,
    spread,
)
from flowlaw.spec.frontends.frames import groups, missing, reshaping, statistics
from flowlaw.spec.frontends.frames.actions import Actions
from flowlaw.spec.frontends.frames.correlation import Correlated, reads_outer
from flowlaw.spec.frontends.frames.session import RANGE
from flowlaw.spec.functions import coercion, patterns
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.failures import misuse, refuse, reject

JOINS = {
    name: kind
    for kind, names in {
        "inner": "inner cross", "left": "left leftouter", "right": "right rightouter",
        "full": "full outer fullouter", "semi": "semi leftsemi", "anti": "anti leftanti",
    }.items()
    for name in names.split()
}  # fmt: skip
_NOT_MODELLED = """
    asTable dropDuplicatesWithinWatermark executionInfo lateralJoin mergeInto metadataColumn
    nearestByJoin pandas_api plot repartitionById semanticHash to_koalas to_pandas_on_spark
    writeStream
""".split()


def _combining(kind: str, keeps_duplicates: bool) -> Callable[..., "DataFrame"]:
    def method(self: "DataFrame", other: "DataFrame") -> "DataFrame":
        frames = [self._frame, frame_in(other)]
        return self._new(combination.combined(kind, frames, keeps_duplicates, self._environment))

    return method


def _require_count(count: Any) -> int:
    if not fits(count, int) or count < 1:
        message = f"The number of partitions ({count!r}) must be a positive int."
        misuse("_LEGACY_ERROR_TEMP", message, "IllegalArgumentException")
    return int(count)


def frame_in(other: Any) -> Frame:
    if not isinstance(other, DataFrame):
        if type(other).__name__ == "DataFrame" and hasattr(other, "sparkSession"):
            refuse("a DataFrame of a running Spark")
        misuse("NOT_DATAFRAME", f"Argument should be a DataFrame, got {type(other).__name__}.")
    return other._frame


class DataFrame(Actions):
    # Right after `agg`, a filter or a sort may have aggregates of its own.
    _regrouped: Callable[..., Frame | None] | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_frame":
            raise AttributeError(name)
        if added := self._added(name):
            return added
        if name in _NOT_MODELLED:
            refuse(f"DataFrame.{name}")
        if name not in self._frame.names:
            message = f"Attribute `{name}` is not supported."
            misuse("ATTRIBUTE_NOT_SUPPORTED", message, "PySparkAttributeError")
        return self[name]

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, Column):
            return self.filter(item)
        if isinstance(item, list | tuple):
            return self.select(*item)
        if isinstance(item, int):
            return Column(s.Bound(self._frame, self._frame.visible[item]))
        name = column_of(item)
        if not isinstance(name, s.Name):
            return Column(s.Star(frame=self._frame) if item == "*" else name)
        index, fields = self._scope.column(name.parts) or self._scope.unresolved(item)
        column = Column(s.Bound(self._frame, index, name.parts[-1 - len(fields)]))
        for field in fields:
            column = column[field]
        self._resolved(column._syntax)
        return column.alias(fields[-1]) if fields else column

    def _resolved(self, syntax: s.Syntax) -> x.Expr:
        return resolution.resolved(syntax, self._scope)

    def _items(self) -> list[selection.Item]:
        return self._scope.expanded(s.Star())

    def _of_items(self, items: Sequence[selection.Item]) -> Self:
        return self._new(selection.selected(self._frame, items, self._environment))

    def _positional(self, cols: Sequence[Any]) -> list[Any]:
        """A whole number names a column, from 1. A negative one sorts it downwards."""

        def at(place: int) -> Any:
            if not 0 < abs(place) <= len(self.columns):
                misuse("INDEX_NOT_POSITIVE", f"There is no column {place}", "PySparkIndexError")
            self._scope.column([self.columns[abs(place) - 1]])  # it goes by its name
            return self[place - 1] if place > 0 else self[-place - 1].desc()

        return [at(col) if type(col) is int else col for col in spread(cols)]

    def select(self, *cols: Any) -> Any:
        items = columns_of(cols)
        if not self._inside and reads_outer(items):
            return Correlated(self).select(*cols)
        return self._new(selection.select(self._frame, items, self._environment))

    def selectExpr(self, *expr: Any) -> Any:
        require(texts := spread(expr, list), Sequence[str], "expr")
        return self.select([Column(parsed(text)) for text in texts])

    def filter(self, condition: Any) -> Any:
        test = parsed(condition) if isinstance(condition, str) else column_of(condition)
        if not self._inside and reads_outer([test]):
            return Correlated(self).filter(condition)
        if self._regrouped and (frame := self._regrouped([test], having=test)):
            return self._new(frame)
        return self._new(selection.filtered(self._frame, test, self._environment))

    where = filter

    def withColumns(self, *colsMap: Mapping[str, Any]) -> Self:
        require(colsMap, Sequence[Mapping[str, Any]], "colsMap")
        key, (given,) = self._scope.settings.key, colsMap
        new = {key(k): s.Alias(required(column, "col"), (k,), {}) for k, column in given.items()}
        if len(new) < len(given):
            reject("COLUMN_ALREADY_EXISTS", "A column is given twice")
        frame = self._frame
        names = [key(name) for name in frame.names]
        if any(isinstance(alias.arg, s.Star) for alias in new.values()):
            refuse("a star as a new column")
        kept = [new.get(k) or s.Bound(frame, i) for k, i in zip(names, frame.visible, strict=True)]
        added = [alias for name, alias in new.items() if name not in names]
        aliases = [*(each for each in kept if isinstance(each, s.Alias)), *added]
        made = iter(selection.items_of(aliases, self._scope))
        pairs = zip(kept, self._items(), strict=True)
        items = [next(made) if isinstance(each, s.Alias) else old for each, old in pairs]
        return self._of_items([*items, *made])

    def withColumn(self, colName: str, col: Any) -> Self:
        return self.withColumns({colName: col})

    def withColumnsRenamed(self, colsMap: Mapping[str, str]) -> Self:
        require(colsMap, Mapping[str, str], "colsMap")
        key, items = self._scope.settings.key, self._items()
        for old, new in colsMap.items():
            items = [
                (Attribute(new, metadata=a.metadata) if key(a.name) == key(old) else a, column)
                for a, column in items
            ]
        return self._of_items(items)

    def withColumnRenamed(self, existing: str, new: str) -> Self:
        return self.withColumnsRenamed({existing: new})

    def withMetadata(self, columnName: str, metadata: Mapping[str, Any]) -> Self:
        require(columnName, str, "columnName")
        require(metadata, Mapping[str, Any], "metadata")
        column = self._resolved(self[columnName]._syntax)
        items = self._items()
        return self._of_items(
            [(Attribute(a.name, metadata=metadata) if c is column else a, c) for a, c in items]
        )

    def toDF(self, *cols: str) -> Self:
        require(cols, Sequence[str], "cols")
        if len(cols) != len(self.columns):
            message = "The number of columns doesn't match."
            reject("ASSIGNMENT_ARITY_MISMATCH", message)
        pairs = zip(cols, self._items(), strict=True)
        return self._of_items([(Attribute(new, metadata=a.metadata), c) for new, (a, c) in pairs])

    def drop(self, *cols: Any) -> Self:
        scope, gone = self._scope, set[int | None]()
        for col in cols:
            if isinstance(col, str):
                key, names = scope.settings.key, enumerate(self._frame.attributes)
                gone |= {i for i, attribute in names if key(attribute.name) == key(col)}
            elif isinstance(syntax := column_of(col), s.Bound):
                gone.add(scope.index_of(syntax, is_strict=False))
            elif isinstance(syntax, s.Name) and (found := scope.column(syntax.parts)):
                gone.add(None if found[1] else found[0])
        pairs = zip(self._frame.visible, self._items(), strict=True)
        return self._of_items([item for i, item in pairs if i not in gone])

    def colRegex(self, colName: str) -> Any:
        found = re.fullmatch("`(.+)`", colName)
        pattern = found and patterns.regex(
            "(?i)" * (not self._scope.settings.is_case_sensitive) + found[1]
        )
        if not pattern:
            return self[colName]
        gone = (s.Name((name,)) for name in self.columns if not pattern.fullmatch(name))
        return Column(s.Star(excepted=tuple(gone), frame=self._frame))

    def to(self, schema: Any) -> Self:
        settings, items = self._scope.settings, []
        for field, (name, kind, nullable) in zip(
            schema, dt.fields_of(types.as_schema(schema)), strict=True
        ):
            old = self._scope.find([name]) or x.literal(None, kind)
            is_safe = (
                old.type.bare is kind.bare
                or old.type is dt.VOID
                or (
                    not old.type.is_nested
                    and (kind is dt.STRING or (old.type.is_numeric and kind.is_numeric))
                )
            )
            if not is_safe or (old.nullable and not nullable):
                refuse(f"DataFrame.to, from {old.type} to {kind} or to a required column,")
            new = coercion.cast(settings.but(is_ansi=True), old, kind)
            items.append((Attribute(name, metadata=field.metadata or None), new))
        return self._of_items(items)

    def withWatermark(self, eventTime: str, delayThreshold: str) -> Self:
        """On bounded rows it does nothing, but a caller may give a stream."""
        require(eventTime, str, "eventTime")
        require(delayThreshold, str, "delayThreshold")
        self._spark.catalog._store.unseen.add((f"the watermark {delayThreshold}",))
        return self._new(self._frame)

    def alias(self, alias: str) -> Self:
        require(alias, str, "alias")
        return self._new(self._frame.aliased(alias))

    def transform(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = func(self, *args, **kwargs)
        assert isinstance(result, DataFrame), f"Func returned {type(result)}, not a DataFrame."
        return result

    # Joins and sets

    def join(self, other: Any, on: Any = None, how: str | None = None) -> Self:
        require(how, str | None, "how")
        sides = self._frame, frame_in(other)
        if (kind := JOINS.get(("inner" if how is None else how).lower().replace("_", ""))) is None:
            reject("UNSUPPORTED_JOIN_TYPE", f"Unsupported join type '{how}'.")
        if isinstance(on, list) and not on:
            raise IndexError("list index out of range")
        keys = on if isinstance(on, list) else [] if on is None else [on]
        if keys and isinstance(keys[0], str):
            if not all(isinstance(key, str) for key in keys):
                misuse("NOT_STR", "A join is on names or on conditions, and not on both.")
            return self._new(combination.joined_by_name(*sides, kind, keys, self._environment))
        tests = tuple(required(key, "on") for key in keys)
        test = s.Apply("and", tests) if tests[1:] else next(iter(tests), None)
        return self._new(combination.joined(*sides, kind, test, self._environment))

    def crossJoin(self, other: Any) -> Self:
        return self.join(other)

    union = unionAll = _combining("union", True)
    intersect, intersectAll = _combining("intersect", False), _combining("intersect", True)
    subtract, exceptAll = _combining("except", False), _combining("except", True)

    def unionByName(self, other: Any, allowMissingColumns: bool = False) -> "DataFrame":
        require(allowMissingColumns, bool, "allowMissingColumns")
        frame_in(other)
        first, second = reshaping.aligned(self, other, allowMissingColumns)
        return self._of_items(first).union(other._of_items(second))

    def distinct(self) -> Self:
        return self.dropDuplicates()

    def dropDuplicates(self, subset: Any = None) -> Self:
        if subset is not None and not isinstance(subset, list | tuple):
            misuse("NOT_LIST_OR_TUPLE", "Argument `subset` should be a list or tuple.")
        key, keys = self._scope.settings.key, []
        for name in subset or ():
            if not isinstance(name, str):
                misuse("NOT_STR", f"Argument `subset` should hold str, got {type(name).__name__}.")
            found = [column for a, column in self._items() if key(a.name) == key(name)]
            if not found:
                message = f'Cannot resolve column name "{name}" among ({", ".join(self.columns)}).'
                reject("UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", message)
            keys += found
        chosen = None if subset is None else keys
        return self._new(selection.deduplicated(self._frame, chosen, self._environment))

    drop_duplicates = dropDuplicates

    # Order and layout

    def _sorted(self, cols: Sequence[Any], ascending: Any, is_whole: bool) -> Self:
        if not cols:
            misuse("CANNOT_BE_EMPTY", "At least one column must be specified.", "PySparkValueError")
        keys = [Column(key) for key in columns_of(self._positional(cols))]
        if not isinstance(ascending, int | list):
            misuse("NOT_EXPECTED_TYPE", "Argument `ascending` should be a bool, an int or a list.")
        flags = ascending if isinstance(ascending, list) else [ascending] * len(keys)
        order = [(k if up else k.desc())._syntax for k, up in zip(keys, flags, strict=False)]
        if self._regrouped and any(groups.has_star(getattr(key, "arg", key)) for key in order):
            refuse("a star in a sort, which Spark 4 rejects,")
        if self._regrouped and is_whole:
            ordered = resolution.ordered(order)
            if frame := self._regrouped([key.arg for key in ordered], order=ordered):
                return self._new(frame)
        return self._new(selection.sorted_by(self._frame, order, self._environment, is_whole))

    def sort(self, *cols: Any, ascending: Any = True, **_ignored: Any) -> Self:
        return self._sorted(cols, ascending, is_whole=True)

    orderBy = sort

    def sortWithinPartitions(self, *cols: Any, ascending: Any = True, **_ignored: Any) -> Self:
        return self._sorted(cols, ascending, is_whole=False)

    def offset(self, num: int) -> Self:
        require(num, int, "num")
        return self._limited(None, num)

    def _placed(self, numPartitions: Any, cols: Sequence[Any], is_by_range: bool) -> Self:
        count = numPartitions if isinstance(numPartitions, int) else None
        given = columns_of((numPartitions, *cols), ()) if count is None else columns_of(cols)
        _require_count(1 if count is None else count)
        if is_by_range and not given:
            misuse("CANNOT_BE_EMPTY", "A range needs at least one column.", "PySparkValueError")
        if not is_by_range and any(isinstance(key, s.Ordering) for key in given):
            misuse("_LEGACY_ERROR_TEMP", "Only a range has an order", "IllegalArgumentException")
        keys = tuple(key.arg if isinstance(key, s.Ordering) else key for key in given)
        frame = selection.repartitioned(self._frame, keys, self._environment, count, is_by_range)
        df = self._new(frame)
        df._keys = keys
        return df

    def repartition(self, numPartitions: Any, *cols: Any) -> Self:
        return self._placed(numPartitions, cols, is_by_range=False)

    def repartitionByRange(self, numPartitions: Any, *cols: Any) -> Self:
        return self._placed(numPartitions, cols, is_by_range=True)

    def hint(self, name: str, *parameters: Any) -> Self:
        require(name, str, "name")
        given = list(spread(parameters, list))
        if not all(isinstance(each, str | int | float | Column | list) for each in given):
            misuse("NOT_EXPECTED_TYPE", "A hint has a name, and takes numbers and names.")
        if (name := name.lower()) == "coalesce":
            return self.coalesce(given[0] if len(given) == 1 else 0)
        if name in ("repartition", "repartition_by_range", "rebalance"):
            count = _require_count(given.pop(0)) if given and type(given[0]) is int else None
            if not all(isinstance(getattr(each, "_syntax", each), str | s.Name) for each in given):
                refuse(f"these parameters of the hint {name}")
            how = columns_of(given), self._environment, count if name == "repartition" else None
            return self._new(selection.repartitioned(self._frame, *how))
        if re.search("broadcast|mapjoin|merge|shuffle", name) and not fits(given, list[str]):
            refuse("a hint for a join with anything but names")
        if not all(isinstance(each, str | int | float) for each in given):
            refuse("a hint with a column or a list")
        return self._new(self._frame.then(lambda source: source))

    def coalesce(self, numPartitions: int) -> Self:
        _require_count(numPartitions)
        return self._new(self._frame.then(lambda r: n.Repartition((r,), numPartitions, False)))

    # Groups

    def _grouped(self, cols: Sequence[Any], sets: Any = None) -> groups.GroupedData:
        keys = columns_of(self._positional(cols))
        for place, key in enumerate(keys, 1):
            if isinstance(key, s.Star):
                refuse("grouping by a star")
            literal = getattr(key, "expr", None)
            if isinstance(literal, x.Literal) and literal.type is dt.INT and literal.value != place:
                refuse("grouping by a literal int, which Spark takes for the position of a column,")
        return groups.GroupedData(self, keys, sets and sets(len(keys)))

    def groupBy(self, *cols: Any) -> groups.GroupedData:
        return self._grouped(cols)

    groupby = groupBy

    def rollup(self, *cols: Any) -> groups.GroupedData:
        return self._grouped(cols, grouping.rollup)

    def cube(self, *cols: Any) -> groups.GroupedData:
        return self._grouped(cols, grouping.cube)

    def groupingSets(self, groupingSets: Sequence[Any], *cols: Any) -> groups.GroupedData:
        keys = [*map(self._resolved, columns_of(cols))]
        given = [[*map(self._resolved, map(column_of, each))] for each in groupingSets]
        if not all(key in keys for each in given for key in each):
            refuse("a grouping set with a column that is not listed")
        return self._grouped(cols, lambda _: [[*map(keys.index, each)] for each in given])

    def agg(self, *exprs: Any) -> Any:
        return self.groupBy().agg(*exprs)

    def _batched(self, keys: Any, func: Any, schema: Any, is_arrow: bool) -> Self:
        from flowlaw.spec.frontends.columns import batches

        settings = self._scope.settings
        return self._new(batches.batched(self._frame, keys, func, schema, settings, is_arrow))

    def mapInPandas(
        self, func: Any, schema: Any, barrier: bool = False, profile: Any = None
    ) -> Self:
        return self._batched(None, func, schema, is_arrow=False)

    def mapInArrow(
        self, func: Any, schema: Any, barrier: bool = False, profile: Any = None
    ) -> Self:
        return self._batched(None, func, schema, is_arrow=True)

    def sameSemantics(self, other: Any) -> bool:
        """Spark compares plans, so this answers only where they are one, or their rows differ."""
        ours, theirs = self._frame.exposed, frame_in(other).exposed
        sources = [{step for step in f.lineage() if not step.parents} for f in (ours, theirs)]
        are_ranges = all(step.schema is RANGE for step in sources[0] | sources[1])
        if ours.relation is theirs.relation and (sources[0] == sources[1] or are_ranges):
            return True
        if sorted(map(repr, self._spark._rows(ours))) == sorted(
            map(repr, other._spark._rows(theirs))
        ):
            refuse("sameSemantics of two plans with the same rows")
        return False

    def scalar(self) -> Column:
        return Column(s.Query(lambda _: self._frame))

    def exists(self) -> Column:
        return Column(s.Query(lambda _: self._frame, "exists"))

    na, stat = property(missing.DataFrameNaFunctions), property(statistics.DataFrameStatFunctions)
    dropna, fillna, replace = missing.dropna, missing.fillna, missing.replace
    unpivot = melt = reshaping.unpivot
    transpose, zip, zipWithIndex = reshaping.transpose, reshaping.zipped, reshaping.zipWithIndex
    freqItems = statistics.freqItems
    describe, summary = statistics.describe, statistics.summary
    corr, cov, crosstab = statistics.corr, statistics.cov, statistics.crosstab
    approxQuantile, randomSplit = statistics.approxQuantile, statistics.randomSplit
    sample, sampleBy = statistics.sample, statistics.sampleBy
