"""Intervals, and arithmetic with times.

Besides intervals of months and of days to seconds there is the older kind that `make_interval`
gives. Its value is a number of months, one of days, and one of microseconds.
"""

import calendar
import math
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from flowlaw.spec.functions import coercion, spelling
from flowlaw.spec.functions.casts import EXACT, cast
from flowlaw.spec.functions.registry import DEFAULTS, apply, call, code, expected, function, rule
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import error, fail, mismatch, refuse, reject
from flowlaw.spec.relations.settings import Settings

_DAY = spelling.MICROSECONDS["day"]
# What each field counts, and at what count the next larger one takes over.
_PART_SIZES = {
    "year": (12, 2**31),
    "month": (1, 12),
    "day": (_DAY, 2**31),
    "hour": (_DAY // 24, 24),
}
_PART_SIZES |= {"minute": (60 * 10**6, 60), "second": (1, 60 * 10**6)}
_PART_TYPES = {"year": dt.INT, "day": dt.INT, "second": dt.decimal(8, 6)}


def count_of(value: Any) -> int:
    """Return the months or the microseconds of an interval."""
    return int(value if isinstance(value, int) else value // timedelta.resolution)


def _bounded(count: Any, kind: DataType, is_soft: bool) -> int:
    if not (math.isfinite(count) and int(count) in kind.bounds):
        condition = "INTERVAL_ARITHMETIC_OVERFLOW.WITHOUT_SUGGESTION"
        failure = error("ArithmeticException", condition, "the interval is too long")
        failure.is_soft, failure.is_overflow = is_soft, True
        raise failure
    return int(count)


def of_count(call: Any, count: Any) -> Any:
    """Return the interval that `call` gives. ANSI mode has no say in its overflow."""
    is_months, count = call.type.name == "months", Decimal(count).to_integral(context=EXACT)
    count = _bounded(count, dt.INT if is_months else dt.BIGINT, call.settings.is_trying)
    return count if is_months else timedelta(microseconds=count)


def _is_length(kind: DataType) -> bool:
    return kind.is_interval or kind is dt.CALENDAR


def concerns(*args: Expr) -> bool:
    return any(e.type.is_moment or e.type.name == "time" or _is_length(e.type) for e in args)


def arithmetic(name: str, settings: Settings, a: Expr, b: Expr) -> Expr:
    """Type an operator of which an operand is a time or an interval."""
    shown = f'"{a.type.sql}" and "{b.type.sql}"'
    if name == "*" and _is_length(b.type):
        a, b = b, a
    if name == "+" and not a.type.is_moment and a.type.name != "time":
        a, b = (b, a) if _is_length(a.type) or not _is_length(b.type) else (a, b)
    found: Expr | None = None
    if name in ("+", "-"):
        found = _difference(settings, a, b) if name == "-" else None
        found = found or _sum(name, settings, a, b)
    elif name in ("*", "/") and _is_length(a.type) and not concerns(b):
        kind = {"months": dt.MONTHS, "duration": dt.DURATION}.get(a.type.name, a.type)
        factor = expected(name, settings, b, "double" if kind is dt.CALENDAR else "numeric")
        found = call("scaled interval", settings, [a, factor], kind, detail=name)
    elif name == "div" and a.type.is_interval and a.type.name == b.type.name:
        counts = (call("length of time", settings, [e], dt.BIGINT) for e in (a, b))
        found = apply("div", settings, *counts)
    is_open = any(e.type.is_interval or e.type in (dt.STRING, dt.VOID) for e in (a, b))
    if found is None and settings.is_postgres and is_open:
        refuse(f"{a.type} {name} {b.type}")
    return found or mismatch("BINARY_OP_DIFF_TYPES", f"{name} does not take {shown}")


def _difference(settings: Settings, a: Expr, b: Expr) -> Expr | None:
    kinds = {a.type, b.type} - {dt.VOID, dt.STRING}
    if all(kind.name == "time" for kind in kinds):
        pair = [cast(settings, e, dt.TIME) for e in (a, b)]
        return call("time between", settings, pair, dt.interval("hour", "second"))
    if not all(kind.is_moment for kind in kinds):
        return None
    if dt.STRING in (a.type, b.type) and not settings.is_ansi and b.type is not dt.DATE:
        return None
    kind = coercion.wider(settings.but(is_ansi=True), a.type, b.type) or dt.TIMESTAMP
    kind = dt.TIMESTAMP_NTZ if dt.TIMESTAMP_NTZ in kinds and not settings.is_postgres else kind
    a, b = cast(settings, a, kind), cast(settings, b, kind)
    if kind is dt.DATE and settings.is_postgres:
        return apply("datediff", settings, a, b)
    return call("elapsed", settings, [a, b], dt.interval("day") if kind is dt.DATE else dt.DURATION)


def _sum(name: str, settings: Settings, a: Expr, b: Expr) -> Expr | None:
    if a.type is dt.DATE and b.type in (dt.TINYINT, dt.SMALLINT, dt.INT):
        return apply("date_add" if name == "+" else "date_sub", settings, a, b)
    if settings.is_postgres and {a.type, b.type} & {dt.VOID, dt.STRING}:
        return None
    if b.type is dt.VOID:
        b = cast(settings, b, a.type if _is_length(a.type) else dt.DURATION)
    if not _is_length(b.type):
        return None
    if a.type.name in (b.type.name, "void"):
        a, b = coercion.unified(name, settings, [a, b])
    elif a.type is dt.STRING and b.type.name != "months":
        shifted = _sum(name, settings, cast(settings, a, dt.TIMESTAMP), b)
        return shifted and cast(settings, shifted, dt.STRING)
    elif not a.type.is_moment and (a.type.name, b.type.name) != ("time", "duration"):
        return None
    has_hours = b.type.name == "duration" and b.type.units[-1] != "day"
    if a.type is dt.DATE and (settings.is_postgres or has_hours):
        a = cast(settings, a, dt.TIMESTAMP_NTZ if settings.is_postgres else dt.TIMESTAMP)
    kind = dt.TIME if a.type.name == "time" and b.type.units[-1] == "second" else a.type
    by = b if name == "+" else apply("negative", settings, b)
    return call("shifted time" if kind.name == "time" else "shifted", settings, [a, by], kind)


def plus_months(day: Any, months: int) -> Any:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    if not date.min.year <= year <= date.max.year:
        raise OverflowError
    return day.replace(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


code("length of time")(count_of)


@code("shifted")
def _shifted(call: Call, start: Any, by: Any) -> Any:
    """Months and days move the clock on the wall, and smaller units the instant."""
    if call.type is dt.CALENDAR:
        return _calendar(call, *map(sum, zip(start, by, strict=True)))
    if call.type.is_interval:
        return of_count(call, count_of(start) + count_of(by))
    if isinstance(by, timedelta):
        days = int(EXACT.divide_int(count_of(by), _DAY))
        by = 0, days, count_of(by) - days * _DAY
    months, days, micros = (by, 0, 0) if isinstance(by, int) else by
    if call.type is dt.DATE and micros:
        if call.settings.is_ansi:
            condition = "INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION"
            message, is_soft = "a date takes only whole days", call.settings.is_trying
            fail(condition, message, "IllegalArgumentException", is_soft=is_soft)
        midnight = call.settings.instant(datetime.combine(start, datetime.min.time()))
        moved = _shifted(call.but(type=dt.TIMESTAMP), midnight, by)
        return call.settings.on_the_wall(moved).date()
    settings = call.settings if call.type is dt.TIMESTAMP else Settings()
    if months or days:
        start = settings.instant(plus_months(settings.on_the_wall(start), months) + timedelta(days))
    return start + timedelta(microseconds=micros)


@code("elapsed")
def _elapsed(call: Call, end: Any, start: Any) -> Any:
    settings = call.settings if call.args[0].type is dt.TIMESTAMP else Settings()
    return settings.on_the_wall(end) - settings.on_the_wall(start)


@code("scaled interval")
def _scaled(call: Call, value: Any, factor: Any) -> Any:
    is_old, divides = call.type is dt.CALENDAR, call.detail == "/"
    if divides and factor == 0:
        is_soft = is_old or call.settings.is_trying
        fail("INTERVAL_DIVIDED_BY_ZERO", "division by zero", "ArithmeticException", is_soft=is_soft)
    if is_old:
        months, days, micros = (part / factor if divides else part * factor for part in value)
        rest = micros + _DAY * math.modf(days)[0]
        return _calendar(call, months, days, math.floor(rest + 0.5) if rest == rest else rest)
    count = count_of(value)
    if type(factor) is float:
        return of_count(call, count / factor if divides else count * factor)
    return of_count(call, (EXACT.divide if divides else EXACT.multiply)(count, factor))


def _calendar(call: Call, *counts: Any) -> tuple[int, ...]:
    kinds = (dt.INT, dt.INT, dt.BIGINT)
    if not call.settings.is_ansi and call.name != "make_interval":
        if not all(abs(n) < kind.bounds.stop for n, kind in zip(counts, kinds, strict=True)):
            raise OverflowError  # some operators wrap around, and others stop at the bound
    return tuple(_bounded(count, kind, True) for count, kind in zip(counts, kinds, strict=True))


@code("negative calendar")
def _negative(call: Call, value: tuple[int, ...]) -> tuple[int, ...]:
    return _calendar(call, *(-count for count in value))


def _micros(days: int, hours: int, minutes: int, seconds: Decimal) -> int:
    return ((days * 24 + hours) * 60 + minutes) * 60 * 10**6 + int(seconds * 10**6)


@function("make_interval", "int=0, int=0, int=0, int=0, int=0, int=0, seconds=0 -> interval?")
def _make_calendar(call: Call, years: int, months: int, weeks: int, days: int, *rest: Any) -> Any:
    return _calendar(call, 12 * years + months, 7 * weeks + days, _micros(0, *rest))


@function("make_dt_interval", "int=0, int=0, int=0, seconds=0 -> interval day to second")
def _make_duration(call: Call, *fields: Any) -> Any:
    return of_count(call, _micros(*fields))


@function("make_ym_interval", "int=0, int=0 -> interval year to month")
def _make_months(call: Call, years: int, months: int) -> Any:
    return of_count(call, 12 * years + months)


@rule("try_make_interval")
def _try_make_interval(settings: Settings, *args: Expr) -> Expr:
    """The casts of its arguments may still fail."""
    return apply("make_interval", settings.trying, *apply("make_interval", settings, *args).args)


for _name in ("make_interval", "make_dt_interval"):
    DEFAULTS[_name] = [*DEFAULTS[_name][:-1], "0.000000"]
DEFAULTS["try_make_interval"] = DEFAULTS["make_interval"]


def part(settings: Settings, unit: str | None, value: Expr) -> Expr:
    """Type `extract` of an interval."""
    if unit not in (dt.UNITS if value.type is dt.CALENDAR else value.type.units):
        reject("INVALID_EXTRACT_FIELD", f"an {value.type} has no such field")
    kind = _PART_TYPES.get(str(unit), dt.TINYINT)
    return call("part of interval", settings, [value], kind, detail=unit)


@code("part of interval")
def _part(call: Call, value: Any) -> Any:
    months, days, micros = (
        value if isinstance(value, tuple) else (count_of(value), 0, count_of(value))
    )
    size, whole = _PART_SIZES[call.detail]
    count = months if call.detail in ("year", "month") else micros
    found = int(EXACT.remainder(EXACT.divide_int(count, size), whole))
    return Decimal(found).scaleb(-6) if call.detail == "second" else found + days * (size == _DAY)


def counted(settings: Settings, typing: Callable[..., Expr], *args: Expr) -> Expr:
    """Type a function that takes intervals of one kind for their lengths."""
    kinds = {arg.type.name for arg in args[:3]} - {"void"}
    if any(arg.type.is_interval for arg in args) and (len(kinds) > 1 or concerns(*args[3:])):
        mismatch("UNEXPECTED_INPUT_TYPE", "the intervals must be of one kind")
    lengths = (
        call("length of time", settings, [arg], dt.BIGINT) if arg.type.is_interval else arg
        for arg in args
    )
    return typing(settings, *lengths)
