"""How a `Column` prints in Spark 4: as it was built, and not as the column that it gives."""

import copy
from typing import assert_never

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis import titles
from flowlaw.spec.functions import spelling
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.settings import Settings

_FORMS = {
    "not": "!({})", "!=": "!(=({}, {}))", "[]": "{}[{}]", "isnull": "isNull({})",
    "isnotnull": "isNotNull({})", "isnan": "isNaN({})", "with_field": "update_field({}, {}, {})",
}  # fmt: skip
_DEFAULTS = {  # the arguments that PySpark fills in, by position
    **dict.fromkeys(("first", "last"), ("", "false")),
    **dict.fromkeys(("lag", "lead"), ("", "1", "NULL", "false")),
    **dict.fromkeys(("round", "bround"), ("", "0")),
    **dict.fromkeys(("from_unixtime", "unix_timestamp"), ("", "'yyyy-MM-dd HH:mm:ss'")),
    "sort_array": ("", "true"),
    "split": ("", "", "-1"),
}


def as_written(syntax: s.Syntax, text: str) -> s.Syntax:
    """Return an equal expression that prints as the SQL which it was read from."""
    vars(twin := copy.copy(syntax))["written"] = text
    return twin


def text(syntax: s.Syntax) -> str:
    if written := vars(syntax).get("written"):
        return str(written)
    match syntax:
        case s.Name(parts):
            return ".".join(parts)
        case s.Value(expr):
            return _literal(expr)
        case s.Apply():
            return _call(syntax.name, list(map(text, syntax.args)))
        case s.Udf(name, args):
            return f"{name}({', '.join(map(text, args))})"
        case s.Cast(arg, kind, is_trying):
            return f"{'TRY_' * is_trying}CAST({text(arg)} AS {kind.sql})"
        case s.Alias(arg, names):
            return f"{text(arg)} AS " + (f"({', '.join(names)})" if names[1:] else names[0])
        case s.Ordering(arg, direction):
            return f"{text(arg)} {direction.sql}"
        case s.Windowed():
            return _windowed(syntax)
        case s.Function(parameters, body):
            listed = f"({', '.join(parameters)})" if parameters[1:] else parameters[0]
            return f"{listed} -> {text(body)}"
        case s.Bound() | s.Star() | s.Query():
            return titles.text(syntax)
        case _:
            assert_never(syntax)


def _literal(expr: x.Expr) -> str:
    value = getattr(expr, "value", None)
    if isinstance(value, str):
        return "'{}'".format(value.replace("\\", "\\\\").replace("'", "\\'"))
    return spelling.text_of(value, expr.type, Settings(), "NULL") + "L" * (expr.type is dt.BIGINT)


def _call(name: str, args: list[str]) -> str:
    if name in _FORMS:
        return _FORMS[name].format(*args)
    if name == "when":
        branches = "".join(map(" WHEN {} THEN {}".format, args[::2], args[1::2]))
        return f"CASE{branches}{f' ELSE {args[-1]}' * (len(args) % 2)} END"
    defaults = _DEFAULTS.get(name, ())
    return f"{name}({', '.join([*args, *filter(None, defaults[len(args) :])])})"


def _windowed(window: s.Windowed) -> str:
    clauses = ("PARTITION BY", window.partition), ("ORDER BY", window.order)
    parts = [f"{clause} {', '.join(map(text, keys))}" for clause, keys in clauses if keys]
    if (span := window.span) is not None:
        mark = "" if span.counts_rows else "L"
        low, high = (
            f"UNBOUNDED {side}" if end is None else f"{end}{mark}" if end else "CURRENT ROW"
            for end, side in ((span.low, "PRECEDING"), (span.high, "FOLLOWING"))
        )
        parts.append(f"{'ROWS' if span.counts_rows else 'RANGE'} BETWEEN {low} AND {high}")
    return f"{text(window.function)} OVER ({' '.join(parts)})"
