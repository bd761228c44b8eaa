"""`DataFrame.na`: dropping, filling and replacing values."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Attribute
from flowlaw.spec.frontends.columns.arguments import require
from flowlaw.spec.frontends.columns.column import (
    Column,
    StandIn,
    applied,
    name_of,
    require_no_column,
    value_of,
)
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.failures import misuse, refuse

_ABSENT: Any = object()


def _chosen(df: Any, subset: Any) -> list[x.Expr]:
    if subset is None:
        return list(df._frame.columns)
    if not isinstance(subset, str | list | tuple):
        misuse("NOT_LIST_OR_STR_OR_TUPLE", "Argument `subset` should be a list, str or tuple.")
    require(names := [subset] if isinstance(subset, str) else subset, Sequence[str], "subset")
    if "*" in names:
        refuse("a star in `subset`")
    return [df._resolved(name_of(name)) for name in names]


def _without_nan(expr: x.Expr) -> Column:
    column = Column(s.Value(expr))
    null = Column(s.Value(x.literal(None, expr.type)))
    return applied("nanvl", column, null) if expr.type.is_floating else column


def _suits(value: Any, kind: dt.DataType) -> bool:
    if isinstance(value, bool | str):
        return kind is (dt.STRING if isinstance(value, str) else dt.BOOLEAN)
    return kind.is_numeric


def _as(value: Any, kind: dt.DataType) -> Column:
    return Column(s.Cast(value_of(value), kind))


def _changed(df: Any, change: Callable[[x.Expr], Column | None]) -> Any:
    return df._of_items(
        [
            (a, old)
            if (new := change(old)) is None
            else (Attribute(a.name), df._resolved(new._syntax))
            for a, old in df._items()
        ]
    )


def dropna(df: Any, how: str | None = "any", thresh: int | None = None, subset: Any = None) -> Any:
    require(how, str | None, "how")
    require(thresh, int | None, "thresh")
    if how not in ("any", "all", None):
        misuse("VALUE_NOT_ANY_OR_ALL", "`how` must be 'any' or 'all'", "PySparkValueError")
    if subset is None and len(set(df.columns)) < len(df.columns):
        refuse("`dropna` where two columns have one name")
    columns = _chosen(df, df.columns if subset is None else subset)  # Spark parses these names
    tests = [_without_nan(column).isNotNull() for column in columns]
    least = thresh if thresh is not None else len(tests) if how == "any" else 1
    if tests and least in (1, len(tests)):
        return df.filter(applied("or" if least == 1 else "and", *tests) if tests[1:] else tests[0])
    counts = (applied("when", test, 1, 0) for test in tests)
    return df.filter(functools.reduce(Column.__add__, counts, Column(s.Value(x.ZERO))) >= least)


def fillna(df: Any, value: Any, subset: Any = None) -> Any:
    if not isinstance(value, float | int | str | dict):
        message = "Argument `value` should be a bool, dict, float, int or str."
        misuse("NOT_BOOL_OR_DICT_OR_FLOAT_OR_INT_OR_STR", message)
    if isinstance(value, dict):
        if not all(isinstance(each, float | int | str) for each in value.values()):
            misuse("_LEGACY_ERROR_TEMP", "Unsupported value type", "IllegalArgumentException")
        fills = dict(zip(_chosen(df, list(value)), value.values(), strict=True))
    else:
        value = float(value) if type(value) is int else value
        fills = {column: value for column in _chosen(df, subset) if _suits(value, column.type)}
    if not all(isinstance(column, x.Ref) for column in fills):
        refuse("filling a struct's field")

    def filled(column: x.Expr) -> Column | None:
        if column not in fills:
            return None
        return applied("coalesce", _without_nan(column), _as(fills[column], column.type))

    return _changed(df, filled)


def replace(df: Any, to_replace: Any, value: Any = _ABSENT, subset: Any = None) -> Any:
    if isinstance(to_replace, dict):
        pairs = to_replace
    elif value is _ABSENT:
        misuse("ARGUMENT_REQUIRED", "`value` is required when `to_replace` is no dict.")
    else:
        require_no_column(to_replace, value)
        old = to_replace if isinstance(to_replace, list | tuple) else [to_replace]
        new = value if isinstance(value, list | tuple) else [value] * len(old)
        if len(old) != len(new):
            misuse("LENGTH_SHOULD_BE_THE_SAME", "The lists differ in length", "PySparkValueError")
        pairs = dict(zip(old, new, strict=True))
    given = [*pairs, *(each for each in pairs.values() if each is not None)]
    if not any(all(isinstance(v, cls) for v in given) for cls in (bool, str, int | float)):
        misuse("MIXED_TYPE_REPLACEMENT", "Mixed types are not supported.", "PySparkValueError")
    chosen = _chosen(df, subset)
    for name in [subset] if isinstance(subset, str) else subset or ():
        if name not in df.columns and name.lower() in map(str.lower, df.columns):
            refuse(f"`replace` in {name}, where the column is spelled in another case,")

    def replaced(expr: x.Expr) -> Column | None:
        if not pairs or expr not in chosen or not _suits(given[0], expr.type):
            return None
        column, branches = Column(s.Value(expr)), []
        for pair in pairs.items():
            old, new = (float(each) if type(each) is int else each for each in pair)
            branches += [column == old, _as(new, expr.type)]
        return applied("when", *branches, column)

    return _changed(df, replaced)


class DataFrameNaFunctions(StandIn):
    _home = "dataframe"

    def __init__(self, df: Any) -> None:
        self.df = df
        self.drop, self.fill, self.replace = df.dropna, df.fillna, df.replace
