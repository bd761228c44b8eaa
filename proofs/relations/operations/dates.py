"""The calendar, on days and microseconds since 1970. None means that a call is not modelled."""

import calendar
import itertools
import re
from datetime import date, timedelta

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.cells import EPOCH
from flowlaw.proofs.relations.operations.arithmetic import DAY, day_of, is_utc
from flowlaw.spec.functions.time_patterns import DAYS, MONTHS
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.expressions import Call
from flowlaw.spec.symbolic.machine import Machine

_BEFORE = (0, *itertools.accumulate((31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)))
_MONTHS_IN = {"year": 12, "yyyy": 12, "yy": 12, "quarter": 3, "month": 1, "mon": 1, "mm": 1}
_MICROS_IN = {"seconds": 10**6, "millis": 1000, "micros": 1}
_LETTERS = {"M": "month", "d": "dayofmonth", "H": "hour", "m": "minute", "s": "second"}
_FIELDS = {letter * count: name for letter, name in _LETTERS.items() for count in (1, 2)}
_FIELDS["yyyy"] = "year"
STORED_YEARS = "a table holds no date before the year 1, where Spark's range begins"
_YEAR_0 = -719_528  # its first day, counted from 1970
_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "dd": 86_400}


def _plus(a: Term, number: int) -> Term:
    return t.add(a, t.const(number))


def _over(a: Term, number: int) -> Term:
    return t.floordiv(a, t.const(number))


def _modulo(a: Term, number: int) -> Term:
    return t.mod(a, t.const(number))


def _days_before(year: Term) -> Term:
    past = _plus(year, -1)
    leap_days = t.add(t.sub(_over(past, 4), _over(past, 100)), _over(past, 400))
    return _plus(t.add(t.mul(t.const(365), past), leap_days), 1 - EPOCH.toordinal())


def _of_a_new_year(day: Term) -> Term:
    return t.eq(day, _days_before(*day.args))


_NEW_YEAR = t.Symbol(
    "new year", t.INT, _of_a_new_year, lambda y: _days_before(t.const(y)).data, is_costly=True
)


def _new_year(year: Term) -> Term:
    return _days_before(year) if t.is_const(year) else _NEW_YEAR(year)


def _first_day(year: Term, month: Term) -> Term:
    """The month after the last is number 13."""
    start, end = _new_year(year), _new_year(_plus(year, 1))
    found = end
    for number in range(12, 0, -1):
        days = _BEFORE[number - 1]
        first = _plus(start, days) if number <= 2 else _plus(end, days - 365)
        found = t.ite(t.le(month, t.const(number)), first, found)
    return found


def _between(low: Term, a: Term, beyond: Term) -> Term:
    return t.and_(t.le(low, a), t.lt(a, beyond))


def _of_a_year(year: Term) -> Term:
    (day,), low, high = year.args, t.const(-(2**31)), t.const(2**31)
    fits = t.implies(_between(low, day, high), _between(low, year, high))  # slow to derive
    start, end = _new_year(year), _new_year(_plus(year, 1))
    by_4, by_100, by_400 = (t.eq(_modulo(year, size), t.ZERO) for size in (4, 100, 400))
    is_leap = t.and_(by_4, t.or_(t.not_(by_100), by_400))
    length = t.eq(t.sub(end, start), _plus(t.as_int(is_leap), 365))
    found = [_between(start, day, end), length, fits]
    if day.op == "add" and t.is_const(step := day.args[1]) and abs(step.data) <= 365:
        near = _YEAR(day.args[0])
        found.append(t.or_(*(t.eq(year, _plus(near, i)) for i in (0, 1 if step.data > 0 else -1))))
    return t.and_(*found)


def _of_a_month(month: Term) -> Term:
    (day,) = month.args
    start, end = (_first_day(_YEAR(day), _plus(month, i)) for i in (0, 1))
    return t.and_(_between(t.ONE, month, t.const(13)), _between(start, day, end))


def _date(day: int) -> date:
    return EPOCH.fromordinal(day + EPOCH.toordinal())


_YEAR = t.Symbol("year", t.INT, _of_a_year, lambda day: _date(day).year, is_costly=True)
_MONTH = t.Symbol("month", t.INT, _of_a_month, lambda day: _date(day).month, is_costly=True)


def _end_of_month(name: str, step: int) -> t.Symbol:
    """Return the first day of a month, or with a `step` of 1 its last. It lies in that month."""

    def fact(day: Term) -> Term:
        year, month = day.args
        is_in_it = t.and_(t.eq(_YEAR(day), year), t.eq(_MONTH(day), month))
        is_a_month = _between(t.ONE, month, t.const(13))
        exact = _plus(_first_day(year, _plus(month, step)), -step)
        return t.and_(t.eq(day, exact), t.implies(is_a_month, is_in_it))

    def computed(year: int, month: int) -> int:
        day = calendar.monthrange(year, month)[1] if step else 1
        return date(year, month, day).toordinal() - EPOCH.toordinal()

    return t.Symbol(name, t.INT, fact, computed, is_costly=True)


FIRST_DAY, _LAST = _end_of_month("first of the month", 0), _end_of_month("last of the month", 1)


def year_and_month(day: Term) -> tuple[Term, ...]:
    is_an_end = day.op == "call" and day.data in (FIRST_DAY, _LAST)
    return day.args if is_an_end else (_YEAR(day), _MONTH(day))


def of_a_day(name: str, day: Term) -> Term | None:
    year, month = year_and_month(day)
    match name:
        case "year":
            return year
        case "month":
            return month
        case "quarter":
            return _over(_plus(month, 2), 3)
        case "dayofmonth":
            return _plus(t.sub(day, _first_day(year, month)), 1)
        case "dayofyear":
            return _plus(t.sub(day, _new_year(year)), 1)
        case "last_day":
            return _LAST(year, month)
        case "dayofweek":
            return _plus(_modulo(_plus(day, 4), 7), 1)
        case "weekday":
            return _modulo(_plus(day, 3), 7)
    return None


def _truncated(day: Term, unit: str) -> Term | None:
    if unit == "week":
        return t.sub(day, _modulo(_plus(day, 3), 7))
    if (size := _MONTHS_IN.get(unit)) is None:
        return None
    year, month = year_and_month(day)
    month = month if size == 1 else t.sub(month, _modulo(_plus(month, -1), size))
    return FIRST_DAY(year, t.ONE if size == 12 else month)


def made(year: Term, month: Term, day: Term) -> tuple[Term, Term]:
    """Return whether these name a date, and that date."""
    first = FIRST_DAY(year, month)
    found = t.add(first, _plus(day, -1))
    is_in_month = t.or_(t.le(day, t.const(28)), t.le(found, _LAST(year, month)))
    is_year = t.TRUE if year.data is _YEAR else _between(t.ONE, year, t.const(10_000))
    is_month = t.TRUE if month.data is _MONTH else _between(t.ONE, month, t.const(13))
    return t.and_(is_year, is_month, t.le(t.ONE, day), is_in_month), found


def _months_later(day: Term, count: Term) -> Term:
    year, month = year_and_month(day)
    year, month = t.add(year, _over(count, 12)), t.add(month, _modulo(count, 12))
    is_next = t.lt(t.const(12), month)
    year, month = t.ite(is_next, _plus(year, 1), year), t.ite(is_next, _plus(month, -12), month)
    first = FIRST_DAY(year, month)
    if day.data is FIRST_DAY:
        return first
    same = t.add(first, t.sub(day, FIRST_DAY(*year_and_month(day))))
    return t.ite(t.le(same, _LAST(year, month)), same, _LAST(year, month))


def usual_instant(call: Call, instant: Term, pattern: Term) -> Term | None:
    """Return the first instant that `date_format` is sure to write as it writes this one."""
    if not (t.is_const(pattern) and is_utc(call, dt.TIMESTAMP)) or _names(pattern.data):
        return None
    letters, day = set(re.findall("[a-zA-Z']", pattern.data)), day_of(instant)
    if not letters <= set("yMLQqdDE") or pattern.data in _FIELDS:
        return None
    return t.mul(FIRST_DAY(*year_and_month(day)) if letters <= set("yMLQq") else day, DAY)


def _names(pattern: str) -> list[str]:
    names = DAYS if re.fullmatch("E{1,4}", pattern) else MONTHS * (pattern in ("MMM", "MMMM"))
    return [name if len(pattern) == 4 else name[:3] for name in names]


def _named(instant: Term, pattern: str) -> Term | None:
    number = of_a_day("weekday" if pattern[:1] == "E" else "month", day_of(instant))
    if not (names := list(map(t.const, _names(pattern)))) or number is None:
        return None
    found = names.pop()
    for i, name in reversed(list(enumerate(names, int(pattern[0] == "M")))):
        found = t.ite(t.eq(number, t.const(i)), name, found)
    return found


def _is_stored(day: Term) -> bool:
    """Return whether it is the day of a table's date or timestamp, or the first of that month."""
    if day.op == "call" and day.data is FIRST_DAY and day.args[0].args:
        day = day.args[0].args[0]
    day = day.args[0] if day.op == "floordiv" and day.args[1] is DAY else day
    return bool(cs.head(day) == cs.COLUMN and day.data.name[1].is_moment)


def formatted(m: Machine, instant: Term, pattern: str) -> Term | None:
    """Return the number that `date_format` writes in UTC, if the pattern has only numbers."""
    if pattern not in _FIELDS and not re.fullmatch("yyyyMM(dd)?|MMdd|HHmm", pattern):
        return None
    found, is_early = None, t.FALSE
    if pattern.startswith("yyyyMM") and _is_stored(day_of(instant)):
        m.assume(STORED_YEARS)
    elif pattern.startswith("yyyyMM"):
        is_early = t.lt(day_of(instant), t.const(_YEAR_0))
    for name in map(_FIELDS.__getitem__, re.findall("yyyy|..?", pattern)):
        is_time = name in _SECONDS_IN
        part = _of_an_instant(name, instant) if is_time else of_a_day(name, day_of(instant))
        assert part is not None
        if found is not None:  # the digits of a year before 0 follow its sign
            part = t.add(t.mul(found, t.const(100)), t.ite(is_early, t.neg(part), part))
        found = part
    return found


def _of_an_instant(name: str, instant: Term) -> Term:
    return _modulo(_over(instant, _SECONDS_IN[name] * 10**6), 24 if name == "hour" else 60)


def window(call: Call, instant: Term) -> tuple[Term, Term]:
    step, shift, size, back = (duration // timedelta(microseconds=1) for duration in call.detail)
    start = _plus(t.sub(instant, _modulo(_plus(instant, -shift), step)), -back)
    return start, _plus(start, size)


def _micros_in(unit: Term) -> int | None:
    name = unit.data.lower() if t.is_const(unit) else ""
    return _SECONDS_IN[name] * 10**6 if name in ("second", "minute", "hour", "day") else None


def computed(call: Call, values: list[Term]) -> Term | None:
    kinds = [arg.type for arg in call.args]
    direction, _, ending = call.name.partition("_")
    if ending in _MICROS_IN and direction == "unix":
        return _over(values[0], _MICROS_IN[ending])
    if ending in _MICROS_IN and direction == "timestamp" and kinds[0].is_integral:
        return t.mul(values[0], t.const(_MICROS_IN[ending]))
    if call.name == "cast" and kinds[0] is dt.TIMESTAMP and call.type is dt.BIGINT:
        return _over(values[0], _MICROS_IN["seconds"])
    if not any(kind.is_moment for kind in kinds) or not is_utc(call, *kinds):
        return None
    match call.name, values:
        case "trunc", [day, unit] if t.is_const(unit):
            return _truncated(day, unit.data.lower())
        case "date_trunc", [unit, instant] if t.is_const(unit):
            if seconds := _SECONDS_IN.get(unit.data.lower()):
                return t.mul(_over(instant, seconds * 10**6), t.const(seconds * 10**6))
            first = _truncated(day_of(instant), unit.data.lower())
            return None if first is None else t.mul(first, DAY)
        case "timestampadd", [unit, count, instant] if size := _micros_in(unit):
            return t.add(instant, t.mul(count, t.const(size)))
        case "timestampdiff", [unit, start, end] if size := _micros_in(unit):
            ahead, back = _over(t.sub(end, start), size), _over(t.sub(start, end), size)
            return t.ite(t.le(start, end), ahead, t.neg(back))
        case "next_day", [day, name] if t.is_const(name):
            for number, full in enumerate(map(str.lower, DAYS)):
                if name.data.lower() in (full, full[:2], full[:3]):
                    return t.add(_plus(day, 1), _modulo(t.sub(t.const(number - 4), day), 7))
            return None
        case "add_months", [day, count]:
            return _months_later(day, count)
        case "date_format", [instant, pattern] if t.is_const(pattern):
            return _named(instant, pattern.data)
        case "hour" | "minute" | "second", [instant]:
            return _of_an_instant(call.name, instant)
        case name, [day]:
            return of_a_day(name, day)
    return None
