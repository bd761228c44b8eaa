"""Types and literals in SQL."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Any

from sqlglot import exp

from flowlaw.spec.functions.spelling import MICROSECONDS
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import refuse, reject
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


def number(text: str, dialect: str) -> x.Literal:
    if not re.fullmatch(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) or len(text) > 400:
        refuse(f"the number {text[:40]}")
    if "e" in text.lower() and dialect == "spark":
        return x.literal(float(text), dt.DOUBLE)
    for kind in (dt.INT, dt.BIGINT) if text.lstrip("-").isdigit() else ():
        if int(text) in kind.bounds:
            return x.literal(int(text), kind)
    value = Decimal(text) or Decimal(text).copy_abs()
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


def interval(node: Any) -> x.Literal:
    first, last = (_units(node) * 2)[0], _units(node)[-1]
    units = dt.interval(first, last).units if first != last else (first,)
    amount = node.this.this if isinstance(node.this, exp.Neg) else node.this
    if not isinstance(amount, exp.Literal):
        refuse(f"the interval {described(node)}")
    text = amount.name.strip()
    counts = re.split(r"[-: ]", text.lstrip("+-"))
    pattern = r"\d{1,18}(\.\d*)?" if last == "second" else r"\d{1,18}"
    if len(counts) != len(units) or not all(re.fullmatch(pattern, count) for count in counts):
        reject("INVALID_INTERVAL_FORMAT", f"{text!r} is no interval of these units")
    total = int(
        sum(Decimal(count) * _SIZES[unit] for count, unit in zip(counts, units, strict=True))
    )
    total *= -1 if text.startswith("-") != (amount is not node.this) else 1
    own = (
        {"week": "day"}.get(unit, unit if unit in dt.UNITS else "second") for unit in (first, last)
    )
    kind = dt.interval(*own)
    if abs(total) >= 2**63:
        refuse("an interval this long")
    return x.literal(total if kind.name == "months" else timedelta(microseconds=total), kind)
