"""Types and literals in SQL."""

import itertools
import math
import re
from datetime import timedelta
from decimal import Decimal
from typing import Any

from sqlglot import exp

from flowlaw.spec.functions.spelling import MICROSECONDS, read_date, read_timestamp, single
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import OutOfModel, PySparkException, error, refuse, reject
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
_SPANS = {("year", "month"), *itertools.combinations(dt.UNITS[2:], 2)}
_MOST = {"month": 12, "hour": 24, "minute": 60, "second": 60}  # after a larger unit
_SIZES = MICROSECONDS | {"year": 12, "month": 1, "week": 7 * MICROSECONDS["day"]}
_SIZES |= {"millisecond": 1000, "microsecond": 1}


def sizes(node: Any) -> list[int]:
    return [int(part.name) for part in node.expressions if isinstance(part, exp.DataTypeParam)]


def data_type(node: Any, dialect: str) -> DataType:
    if isinstance(node.this, exp.Interval):
        return dt.interval(*_units(node.this))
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
    if not re.fullmatch(r"(?i)date|timestamp(_[ln]tz)?", text):
        refuse(f"the type {text}{' before a literal' * bool(node.meta.get('is_prefix'))}")
    return dt.parsed(text)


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


def _units(node: Any) -> list[str]:
    unit = node.args.get("unit")
    parts = [unit.this, unit.expression] if isinstance(unit, exp.IntervalSpan) else [unit]
    names = [part.name.lower().removesuffix("s") if part else "" for part in parts]
    if not set(names) <= set(_SIZES):
        refuse(f"the interval {described(node)}")
    return names


def _spelled_out(node: Any) -> x.Literal:
    """As in `INTERVAL '1 day 2 hours'`."""
    if not re.fullmatch(r"(\s*-?\d{1,6}\s+(week|day|hour|minute|second)s?\b)+", node.name.lower()):
        refuse(f"the interval {described(node)}")
    pairs = re.findall(r"(-?\d+)\s+([a-z]+?)s?\b", node.name.lower())
    units = sorted(({"week": "day"}.get(unit, unit) for _, unit in pairs), key=dt.UNITS.index)
    total = sum(int(count) * _SIZES[unit] for count, unit in pairs)
    return x.literal(timedelta(microseconds=total), dt.interval(units[0], units[-1]))


def interval(node: Any) -> x.Literal:
    if not node.args.get("unit"):
        return _spelled_out(node)
    first, last = (_units(node) * 2)[0], _units(node)[-1]
    if first != last and (first, last) not in _SPANS:
        refuse(f"the interval {described(node)}")
    units = dt.interval(first, last).units if first != last else (first,)
    amount = node.this.this if isinstance(node.this, exp.Neg) else node.this
    if not isinstance(amount, exp.Literal):
        refuse(f"the interval {described(node)}")
    text = amount.name.strip()
    counts = re.split(r"[-: ]", text.lstrip("+-"))
    pattern = r"\d{1,18}(\.\d{0,9})?" if last == "second" else r"\d{1,18}"
    if len(counts) != len(units) or not all(re.fullmatch(pattern, count) for count in counts):
        refuse(f"the interval {described(node)}")
    if any(
        Decimal(count) >= _MOST[unit] for count, unit in zip(counts[1:], units[1:], strict=True)
    ):
        reject("INVALID_INTERVAL_FORMAT", f"{text!r} is no interval of these units")
    total = int(
        sum(Decimal(count) * _SIZES[unit] for count, unit in zip(counts, units, strict=True))
    )
    total *= -1 if text.startswith("-") != (amount is not node.this) else 1
    own = (
        {"week": "day"}.get(unit, unit if unit in dt.UNITS else "second") for unit in (first, last)
    )
    kind = dt.interval(*own)
    if abs(total) >= 2 ** (31 if kind.name == "months" else 63):
        refuse("an interval this long")
    return x.literal(total if kind.name == "months" else timedelta(microseconds=total), kind)
