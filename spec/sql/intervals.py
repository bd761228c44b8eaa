"""Literals of intervals."""

import itertools
import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple, NoReturn

from flowlaw.spec.functions.spelling import BLANKS, MICROSECONDS
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.failures import error

_SIZES = MICROSECONDS | {"year": 12, "month": 1, "week": 7 * MICROSECONDS["day"]}
_SIZES |= {"millisecond": 1000, "microsecond": 1}
WORDS = {f"{unit}{end}".upper() for unit in (*_SIZES, "nanosecond") for end in ("", "s")}
_SPANS = {("year", "month"), *itertools.combinations(dt.UNITS[2:], 2)}
_MOST = {"month": 12, "hour": 24, "minute": 60, "second": 60}  # after a larger unit
_FIELDS = {"week": "day", "millisecond": "second", "microsecond": "second"}


class Part(NamedTuple):
    """As in `-'1 02' DAY TO HOUR`, or `3 WEEKS`."""

    amount: str
    unit: str
    last_unit: str | None = None
    is_negative: bool = False
    is_text: bool = True


def _reject(text: str, condition: str = "INVALID_INTERVAL_FORMAT.INTERVAL_PARSING") -> NoReturn:
    raise error("ParseException", condition, f"{text!r} is no interval of these units")


def _literal(total: int, units: Sequence[str], text: str) -> x.Literal:
    fields = sorted((_FIELDS.get(unit, unit) for unit in units), key=dt.UNITS.index)
    if (fields[0] in dt.UNITS[:2]) != (fields[-1] in dt.UNITS[:2]):
        raise error("ParseException", None, "An interval cannot mix months with days or times")
    kind = dt.interval(fields[0], fields[-1])
    if total not in (dt.INT if kind.name == "months" else dt.BIGINT).bounds:
        _reject(text)
    return x.literal(total if kind.name == "months" else timedelta(microseconds=total), kind)


def _of_span(part: Part) -> x.Literal:
    span = part.unit.lower(), str(part.last_unit).lower()
    if span not in _SPANS or not part.is_text:
        _reject(part.amount)
    units = dt.interval(*span).units
    rest = "".join({"month": "-", "hour": " "}.get(u, ":") + "([0-9]{1,2})" for u in units[1:])
    pattern = r"([-+]?)([0-9]{1,18})" + rest.replace("-([0-9]{1,2})", "-([0-9]{1,18})")
    pattern += r"(\.[0-9]{1,9})?" if span[1] == "second" else "()"
    if not (found := re.fullmatch(pattern, part.amount.strip(BLANKS))):
        _reject(part.amount)
    sign, *counts, fraction = found.groups()
    if any(int(count) >= _MOST[unit] for count, unit in zip(counts[1:], units[1:], strict=True)):
        _reject(part.amount)
    total = sum(int(count) * _SIZES[unit] for count, unit in zip(counts, units, strict=True))
    total += int(Decimal(fraction or 0) * 10**6)
    return _literal(-total if (sign == "-") != part.is_negative else total, span, part.amount)


def of_parts(parts: Sequence[Part]) -> x.Literal:
    if any(part.last_unit for part in parts):
        return _reject(parts[0].amount) if parts[1:] else _of_span(parts[0])
    total, units = 0, [part.unit.lower().removesuffix("s") for part in parts]
    for part, unit in zip(parts, units, strict=True):
        digits = r"[0-9]{1,19}" + r"(?:\.[0-9]{0,9})?|\.[0-9]{1,9}" * (unit == "second")
        found = re.fullmatch(rf"([-+]?)\s*({digits})", part.amount.strip(BLANKS))
        if not found or unit not in _SIZES:
            _reject(part.amount)
        count = int(Decimal(found[2]) * _SIZES[unit])
        total += -count if (found[1] == "-") != part.is_negative else count
    return _literal(total, units, parts[0].amount)


def of_text(text: str) -> x.Literal:
    """As in `INTERVAL '1 day 2 hours'`."""
    pair = r"([-+]?\s*[0-9.]+)\s+([a-z]+)"
    rest = re.sub(r"^interval\s+", "", text.lower().strip(BLANKS))
    if not re.fullmatch(rf"{pair}(?:\s+{pair})*", rest):
        _reject(text, "INVALID_TYPED_LITERAL")
    return of_parts([Part(*each) for each in re.findall(pair, rest)])
