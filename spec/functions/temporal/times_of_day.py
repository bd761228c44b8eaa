"""Functions of the type TIME, most of which Spark has only behind a setting."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from flowlaw.spec.functions import spelling, time_patterns
from flowlaw.spec.functions.casts import EPOCH, EXACT, require_time_type
from flowlaw.spec.functions.registry import RULES, apply, code, define, function, rule
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import PySparkException, fail
from flowlaw.spec.relations.settings import Settings

_UNITS = "hour minute second millisecond microsecond".split()


def on_a_day(clock: time, day: date = EPOCH) -> datetime:
    return datetime.combine(day, clock)


def _unit(name: str) -> timedelta:
    if name.lower() not in _UNITS:
        condition = "INVALID_PARAMETER_VALUE.TIME_UNIT"
        fail(condition, f"{name!r} is no unit of a time", "IllegalArgumentException")
    return timedelta(**{f"{name.lower()}s": 1})


code("time between")(lambda end, start: on_a_day(end) - on_a_day(start))
define("time_on_a_day", "time -> timestamp_ntz", on_a_day)
define("day_and_time", "date, time -> timestamp_ntz", lambda day, clock: on_a_day(clock, day))


@code("shifted time")
def _shifted(start: time, by: timedelta) -> time:
    if not timedelta() <= on_a_day(start) - EPOCH + by < timedelta(1):
        fail("DATETIME_OVERFLOW", "the time leaves its day", "ArithmeticException")
    return (on_a_day(start) + by).time()


@function("make_time", "int, int, seconds -> time")
def _make_time(hour: int, minute: int, second: Decimal) -> time:
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60):
        condition = "DATETIME_FIELD_OUT_OF_BOUNDS.WITHOUT_SUGGESTION"
        fail(condition, "a field of the time is out of its range", "DateTimeException")
    return time(hour, minute, int(second), int(second % 1 * 10**6))


@function("time_trunc", "string, time -> 1")
def _truncated(unit: str, clock: time) -> time:
    return (on_a_day(clock) - (on_a_day(clock) - EPOCH) % _unit(unit)).time()


@function("time_diff", "string, time, time -> bigint")
def _difference(unit: str, start: time, end: time) -> int:
    lengths = on_a_day(end) - on_a_day(start), _unit(unit)
    return int(EXACT.divide_int(*(length // timedelta.resolution for length in lengths)))


@function("to_time", "!string, !string? -> time?")
def _to_time(call: Call, text: str, pattern: str | None = None) -> time:
    found = spelling.read_time(text)
    try:
        if pattern is not None:
            found = time_patterns.read(text, pattern, Settings()).time()
    except PySparkException as error:
        found = None
        if not error.is_soft:
            raise
    if found is None:
        is_soft = call.settings.is_trying
        fail("CANNOT_PARSE_TIME", f"{text!r} is no time", "DateTimeException", is_soft=is_soft)
    return found


def _behind_the_setting(typing: Callable[..., Expr]) -> Callable[..., Expr]:
    def checked(settings: Settings, *args: Expr) -> Expr:
        require_time_type(settings)
        return typing(settings, *args)

    return checked


for _name in ("make_time", "time_trunc", "time_diff", "to_time"):
    rule(_name)(_behind_the_setting(RULES[_name]))
rule("try_to_time")(lambda s, *args: apply("to_time", s.trying, *args))
