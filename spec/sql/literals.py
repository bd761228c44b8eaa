"""Types and literals in SQL."""

import contextlib
import math
import re
from decimal import Decimal
from typing import Any

from sqlglot import exp

from flowlaw.spec.functions.spelling import (
    read_date,
    read_time,
    read_timestamp,
    single,
)
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import OutOfModel, PySparkException, error, refuse
from flowlaw.spec.sql import intervals
from flowlaw.spec.sql.parser import described

_TYPES = {
    **dict.fromkeys(("TEXT", "VARCHAR", "CHAR", "NVARCHAR"), dt.STRING),
    **dict.fromkeys(("BINARY", "VARBINARY"), dt.BINARY),
    **dict.fromkeys(("TIMESTAMPTZ", "TIMESTAMPLTZ"), dt.TIMESTAMP),
    **dict.fromkeys(("TIMESTAMPNTZ", "TIMESTAMP", "DATETIME"), dt.TIMESTAMP_NTZ),
    **{kind.name.upper(): kind for kind in (dt.TINYINT, dt.SMALLINT, dt.INT, dt.BIGINT)},
    **{kind.name.upper(): kind for kind in (dt.BOOLEAN, dt.FLOAT, dt.DOUBLE, dt.DATE, dt.VOID)},
    "NULL": dt.VOID,
}
_NUMBER = re.compile(
    r"(?P<digits>-?(\d+\.?\d*|\.\d+)(E[-+]?\d{1,3})?)(?P<suffix>[YSLFD]|BD)?", re.I | re.A
)
_SUFFIXES = {"Y": dt.TINYINT, "S": dt.SMALLINT, "L": dt.BIGINT, "F": dt.FLOAT, "D": dt.DOUBLE}


def sizes(node: Any) -> list[int]:
    return [int(part.name) for part in node.expressions if isinstance(part, exp.DataTypeParam)]


def data_type(node: Any, dialect: str) -> DataType:
    if isinstance(node.this, exp.Interval):
        return dt.parsed(node.sql("spark"))
    name, parts = getattr(node.this, "name", ""), node.expressions
    if name in _TYPES:
        return _TYPES[name]
    if name == "DECIMAL":
        return dt.NUMERIC if dialect == "postgres" and not parts else dt.decimal(*sizes(node))
    if name == "STRUCT" and all(isinstance(part, exp.ColumnDef) for part in parts):
        return dt.struct(
            (part.name, data_type(part.args["kind"], dialect), not part.constraints)
            for part in parts
        )
    if (name, len(parts)) in (("ARRAY", 1), ("MAP", 2)):
        inner = [data_type(part, dialect) for part in parts]
        return dt.array(inner[0]) if name == "ARRAY" else dt.mapping(inner[0], inner[1])
    refuse(f"the type {described(node)}")


def cast_type(node: Any) -> DataType:
    """Spark has fewer names for types than sqlglot."""
    text = node.meta.get("text") or node.sql("spark")
    if not node.meta.get("is_prefix") and not re.search(r"(?i)char\b(?!\s*\()|\bcollate\b", text):
        try:
            return dt.parsed(f"array<{text}>").element
        except PySparkException:
            pass
    if not re.fullmatch(r"(?i)date|time|timestamp(_[ln]tz)?", text):
        refuse(f"the type {text}{' before a literal' * bool(node.meta.get('is_prefix'))}")
    return dt.parsed(text)


def time_of_day(text: str) -> x.Literal:
    if (value := read_time(text)) is None:
        raise error("ParseException", "INVALID_TYPED_LITERAL", f"{text!r} is no time")
    return x.literal(value, dt.TIME)


def require_moment(text: str, kind: DataType) -> None:
    """A literal such as `DATE '2020-01-31'` is read with the query, whatever ANSI mode says."""
    if not re.search(r"\d", text):
        refuse(f"the {kind} {text!r}")
    if kind is dt.TIMESTAMP_NTZ and re.search(r":.*[-+a-zA-Z]", text):
        refuse(f"the zone in the {kind} {text!r}")
    try:
        value = read_date(text) if kind is dt.DATE else read_timestamp(text, "UTC")
    except (OutOfModel, OverflowError):
        refuse(f"the {kind} {text!r}")
    if value is None:
        raise error("ParseException", "INVALID_TYPED_LITERAL", f"{text!r} is no {kind}")


def number(text: str, dialect: str) -> x.Literal:
    if not (found := _NUMBER.fullmatch(text)) or len(text) > 400:
        refuse(f"the number {text[:40]}")
    text, suffix = found["digits"], (found["suffix"] or "").upper()
    is_whole = text.lstrip("-").isdigit()
    if kind := _SUFFIXES.get(suffix or "D" * ("e" in text.lower() and dialect == "spark")):
        if kind.is_integral and not is_whole:
            refuse(f"the number {found[0]}")
        near = single(float(text)) if kind is dt.FLOAT else float(text)
        if not (int(text) in kind.bounds if kind.is_integral else math.isfinite(near)):
            raise error("ParseException", "INVALID_NUMERIC_LITERAL_RANGE", f"{text} is no {kind}")
        return x.literal(int(text) if kind.is_integral else near, kind)
    for kind in (dt.INT, dt.BIGINT) if is_whole and not suffix else ():
        if int(text) in kind.bounds:
            return x.literal(int(text), kind)
    value = Decimal(text) or Decimal(text).copy_abs()
    if int(value.as_tuple().exponent) > 0:
        value = Decimal(f"{value:f}")
    scale = max(-int(value.as_tuple().exponent), 0)
    digits = max(len(value.as_tuple().digits), scale)
    return x.literal(value, dt.NUMERIC if dialect == "postgres" else dt.decimal(digits, scale))


def interval(node: Any) -> x.Literal:
    """Spark's parser has left the value. PostgreSQL takes more forms than those that Spark has."""
    if isinstance(value := node.meta.get("value"), x.Literal):
        return value
    unit, amount = node.args.get("unit"), node.this
    units = [unit.this, unit.expression] if isinstance(unit, exp.IntervalSpan) else [unit]
    with contextlib.suppress(PySparkException):
        if isinstance(amount, exp.Literal) and not unit:
            return intervals.of_text(amount.name)
        if isinstance(amount, exp.Literal):
            return intervals.of_parts([intervals.Part(amount.name, *(u.name for u in units))])
    refuse(f"the interval {described(node)}")
