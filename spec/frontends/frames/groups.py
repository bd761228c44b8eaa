"""The stand-in for `GroupedData`."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from flowlaw.spec.analysis import grouping, resolution, selection, titles, wording
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Attribute, Frame
from flowlaw.spec.frontends.columns import udfs
from flowlaw.spec.frontends.columns.arguments import require
from flowlaw.spec.frontends.columns.column import (
    Column,
    StandIn,
    column_of,
    operand_of,
    require_no_column,
    required,
)
from flowlaw.spec.functions import coercion, spelling
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.failures import PySparkException, misuse, refuse, reject

_SYNONYMS = {"mean": "avg", "average": "avg", "std": "stddev", "size": "count"}


def _numeric(name: str) -> Callable[..., Any]:
    def method(self: "GroupedData", *cols: str) -> Any:
        require(cols, Sequence[str], "cols")
        df = self._df
        every = (a.name for a, column in df._items() if column.type.is_numeric)
        chosen = [df[col]._syntax for col in cols or every]
        if not all(df._resolved(column).type.is_numeric for column in chosen):
            reject("_LEGACY_ERROR_TEMP_1323", f"`{name}` can only be applied on a numeric column")
        return self._aggregated([s.Apply(name, (column,)) for column in chosen])

    return method


class GroupedData(StandIn):
    _home = "group"

    def __init__(
        self,
        df: Any,
        keys: Sequence[s.Syntax],
        sets: Sequence[Sequence[int]] | None = None,
        pivot: tuple[x.Expr, list[selection.Item]] | None = None,
    ) -> None:
        self._df, self._keys, self._sets, self._pivot = df, keys, sets, pivot

    def __repr__(self) -> str:
        keys, columns = ", ".join(map(titles.text, self._keys)), repr(self._df)[len("DataFrame") :]
        kind = "Pivot" if self._pivot else "GroupingSets" if self._sets else "GroupBy"
        return f"GroupedData[grouping expressions: [{keys}], value: {columns}, type: {kind}]"

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("apply", "cogroup", "transformWith")):
            refuse(f"GroupedData.{name}")
        raise AttributeError(f"'GroupedData' object has no attribute '{name}'")

    def _aggregated(self, measures: Sequence[s.Syntax]) -> Any:
        scope = self._df._scope
        given = [*map(_titled, self._keys)]
        keys = selection.items_of(given, scope)
        items = selection.items_of([*given, *map(_titled, measures)], scope)[len(keys) :]
        if self._pivot is not None:
            key, options = self._pivot
            is_plain = all(e.type.is_numeric or e.type is dt.BOOLEAN for _, e in items)
            if any(attribute.reads_alias for attribute, _ in items):
                refuse("an alias in another aggregate of its pivot")
            if any(map(has_star, measures)):
                refuse("a star in the aggregate of a pivot, which Spark 4 rejects,")
            items = [
                (
                    Attribute(option.name + f"_{measure.name}" * (len(items) > 1)),
                    grouping.pivoted(expr, key, value, scope.settings, is_plain),
                )
                for option, value in options
                for measure, expr in items
            ]
        clauses = selection.Clauses([s.Value(expr) for _, expr in keys], self._sets)
        select = functools.partial(selection.selected, scope.frame, keys + items, scope.environment)

        def regrouped(given: Sequence[s.Syntax], **more: Any) -> Frame | None:
            for syntax in given if self._pivot is None else ():
                with suppress(PySparkException):
                    expr = resolution.resolved(syntax, scope)
                    if resolution.has_aggregate(expr) or not expr.forms.isdisjoint(grouping.MARKS):
                        break
            else:
                return None
            if self._sets and any(isinstance(part, s.Bound) for part in s.all_parts(given)):
                refuse("`df.column` beside an aggregate, in the step after grouping sets,")
            return select(dataclasses.replace(clauses, **more))

        result = self._df._new(select(clauses))
        written = selection.Clauses(self._keys, self._sets)
        wording.mind_keys(scope.frame, [*self._keys, *measures], scope.environment, written)
        result._regrouped = regrouped
        return result

    def agg(self, *exprs: Any) -> Any:
        assert exprs, "exprs should not be empty"
        if exprs[1:] or not isinstance(exprs[0], dict):
            assert all(type(each).__name__ == "Column" for each in exprs), "exprs should be Columns"
            return self._aggregated([required(each, "exprs") for each in exprs])
        names = _in_java_order(list(exprs[0]))
        return self._aggregated([_measure(name, exprs[0][name]) for name in names])

    def count(self) -> Any:
        return self._aggregated([s.Alias(s.Apply("count", (s.Value(x.ONE),)), ("count",))])

    avg = mean = _numeric("avg")
    sum, min, max = map(_numeric, ("sum", "min", "max"))

    def pivot(self, pivot_col: Any, values: Sequence[Any] | None = None) -> "GroupedData":
        require(values, Sequence[Any] | None, "values")
        if self._pivot is not None or self._sets is not None:
            misuse("REPEATED_CLAUSE", "pivot follows a groupBy", "UnsupportedOperationException")
        require_no_column(pivot_col, *values or ())
        return self._pivoted(Column(column_of(pivot_col)), values)

    def _pivoted(self, column: Column, values: Sequence[Any] | None) -> "GroupedData":
        df = self._df
        key, settings = df._resolved(column._syntax), df._scope.settings
        coercion.require_orderable("pivot", key.type)
        if values is None:
            found = df.select(column.alias("key")).distinct().sort("key")
            given: list[x.Expr] = [x.literal(v, key.type) for (v,) in df._spark._rows(found._frame)]
        else:
            given = [df._resolved(operand_of(value)) for value in values]
        names = (spelling.text_of(constant(value), value.type, settings) for value in given)
        cast = [coercion.cast(settings, value, key.type) for value in given]
        if len({*map(constant, cast)}) < len(cast):
            refuse("a pivot that lists a value twice")
        options = list(zip(map(Attribute, names), cast, strict=True))
        return GroupedData(df, self._keys, pivot=(key, options))

    def apply(self, udf: Any) -> Any:
        if getattr(udf, "evalType", None) != udfs.PandasUDFType.GROUPED_MAP:
            misuse("INVALID_UDF_EVAL_TYPE", "The UDF must be a GROUPED_MAP", "PySparkValueError")
        return self.applyInPandas(udf.func, udf.returnType)

    def applyInPandas(self, func: Any, schema: Any) -> Any:
        return self._applied(func, schema, is_arrow=False)

    def applyInArrow(self, func: Any, schema: Any) -> Any:
        return self._applied(func, schema, is_arrow=True)

    def _applied(self, func: Any, schema: Any, is_arrow: bool) -> Any:
        df = self._df._new(self._df._frame.exposed)
        keys = [expr for _, expr in selection.items_of(self._keys, df._scope)]
        return df._batched(keys, func, schema, is_arrow)


def _titled(syntax: s.Syntax) -> s.Syntax:
    """Unlike in a select, a cast of `df.column` does not keep the name of that column here."""
    is_renamed = isinstance(syntax, s.Cast) and isinstance(syntax.arg, s.Bound | s.Cast)
    is_renamed = is_renamed and titles.title(syntax) != titles.text(syntax)
    return s.Alias(syntax, (titles.text(syntax),)) if is_renamed else syntax


def has_star(syntax: s.Syntax) -> bool:
    if hasattr(syntax, "written"):  # the parser of SQL has put a 1 in its place
        return False
    return isinstance(syntax, s.Star) or any(map(has_star, s.parts_of(syntax)))


def _measure(column: str, function: str) -> s.Syntax:
    call = s.Apply(_SYNONYMS.get(function.lower(), function.lower()), (column_of(column),))
    return s.Alias(call, (titles.text(call),))


def _java_hash(text: str) -> int:
    code, units = 0, text.encode("utf-16-be")
    for i in range(0, len(units), 2):
        code = (code * 31 + int.from_bytes(units[i : i + 2])) % 2**32
    return code


def _in_trie_order(names: Sequence[str], shift: int = 0) -> list[str]:
    """Scala's HashMap lists the keys that are alone in their slot, and then each fuller slot."""
    if shift > 32:
        refuse("the order of `agg` with names that have one hash")
    slots = defaultdict(list)
    for name in names:
        code = (_java_hash(name) + ~(_java_hash(name) << 9)) % 2**32
        code ^= code >> 14
        code = (code + (code << 4)) % 2**32
        slots[(code ^ code >> 10) >> shift & 31].append(name)
    in_order = [slots[slot] for slot in sorted(slots)]
    below = (name for own in in_order if own[1:] for name in _in_trie_order(own, shift + 5))
    return [*(own[0] for own in in_order if not own[1:]), *below]


def _in_java_order(names: Sequence[str]) -> list[str]:
    """The dict becomes a Java HashMap, and Scala keeps the order of that for up to four keys."""
    if len(names) > 4:
        return _in_trie_order(names)
    return sorted(names, key=lambda name: (_java_hash(name) ^ _java_hash(name) >> 16) % 16)
