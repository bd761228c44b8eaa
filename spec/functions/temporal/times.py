"""Functions of dates and timestamps."""

import calendar
import math
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from flowlaw.spec.functions import time_patterns
from flowlaw.spec.functions.casts import EPOCH, cast, require_time_type
from flowlaw.spec.functions.registry import (
    DEFAULTS,
    RULES,
    apply,
    call,
    define,
    expected,
    function,
    require_count,
    rule,
)
from flowlaw.spec.functions.row_functions import constant, is_constant
from flowlaw.spec.functions.temporal import intervals
from flowlaw.spec.functions.temporal.intervals import plus_months
from flowlaw.spec.functions.time_patterns import DAYS, MONTHS
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import settings as zones
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, fail, mismatch, refuse, reject
from flowlaw.spec.relations.settings import Settings

_USUAL = "yyyy-MM-dd HH:mm:ss"
_UNITS = {
    name: timedelta(**{f"{name}s": 1})
    for name in "microsecond millisecond second minute hour day week".split()
}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_SPELLINGS = {"yyyy": "year", "yy": "year", "mon": "month", "mm": "month", "dd": "day"}
_PARTS = {
    spelling: name
    for name, spellings in {
        "year": "year y years yr yrs", "quarter": "quarter qtr", "month": "month mon mons months",
        "weekofyear": "week w weeks", "dayofmonth": "day d days", "dayofweek": "dayofweek dow",
        "dayofyear": "doy", "hour": "hour h hours hr hrs", "minute": "minute m min mins minutes",
        "exact_second": "second s sec seconds secs", "yearofweek": "yearofweek",
        "isoweekday": "dayofweek_iso dow_iso",
    }.items()
    for spelling in spellings.split()
}  # fmt: skip

for _names, _part in {
    "year": lambda day: day.year,
    "quarter": lambda day: (day.month + 2) // 3,
    "month": lambda day: day.month,
    "dayofmonth day": lambda day: day.day,
    "dayofweek": lambda day: day.isoweekday() % 7 + 1,
    "weekday": date.weekday,
    "dayofyear": lambda day: day.timetuple().tm_yday,
    "weekofyear": lambda day: day.isocalendar().week,
    "yearofweek": lambda day: day.isocalendar().year,
    "isoweekday": date.isoweekday,
}.items():
    define(_names, "date -> int", _part)
define("unix_date", "!date -> int", lambda day: (day - EPOCH.date()).days)
for _name in ("hour", "minute", "second"):
    define(
        _name, "timestamp -> int", lambda call, t, n=_name: getattr(call.settings.on_the_wall(t), n)
    )
define(
    "exact_second", "timestamp -> decimal(8,6)", lambda t: Decimal(f"{t.second}.{t.microsecond:06}")
)
define("dayname", "date -> string", lambda day: DAYS[day.weekday()][:3])
define("monthname", "date -> string", lambda day: MONTHS[day.month - 1][:3])
define("last_day", "date -> date", lambda d: d.replace(day=calendar.monthrange(d.year, d.month)[1]))
define("add_months", "date, int -> date", plus_months)
define("plus_days", "date, int -> date", lambda day, count: day + timedelta(count))
define("days_between", "date, date -> int", lambda end, start: (end - start).days)
define("date_from_unix_date", "int -> date", lambda count: EPOCH.date() + timedelta(count))
for _name in ("second", "millisecond", "microsecond"):
    _short, _unit = _name.replace("isecond", "i").replace("osecond", "o"), _UNITS[_name]
    define(f"unix_{_short}s", "!timestamp -> bigint", lambda t, unit=_unit: (t - EPOCH) // unit)
    define(
        f"timestamp_{_short}s",
        "!numeric -> timestamp?" if _name == "second" else "!integral -> timestamp",
        lambda n, unit=_unit: _after_epoch(n, unit),
    )
define("from_utc_timestamp", "timestamp, string -> timestamp", zones.on_the_wall)
define("to_utc_timestamp", "timestamp, string -> timestamp", zones.instant_of)
rule("current_timestamp now")(lambda s: call("now", s, [], dt.TIMESTAMP, False))
rule("current_date curdate")(lambda s: cast(s, apply("now", s), dt.DATE))
rule("localtimestamp")(lambda s: cast(s, apply("now", s), dt.TIMESTAMP_NTZ))


def _after_epoch(count: Any, unit: timedelta) -> datetime | None:
    if not math.isfinite(count):
        return None
    if isinstance(count, Decimal) and count * 10**6 % 1:
        raise OutOfModel("a fraction of a microsecond")
    return EPOCH + timedelta(microseconds=int(count * (unit // timedelta.resolution)))


def _of_wall_times(typing: Callable[..., Expr]) -> Callable[..., Expr]:
    """A time that has no zone is read as it stands, even if the session's zone skips it."""

    def typed(settings: Settings, *args: Expr) -> Expr:
        if args and args[0].type.name == "time":
            require_time_type(settings)
            args = apply("time_on_a_day", settings, args[0]), *args[1:]
        is_plain = bool(args) and args[0].type is dt.TIMESTAMP_NTZ
        return typing(settings.but(zone="UTC") if is_plain else settings, *args)

    return typed


for _name in ("hour", "minute", "second", "exact_second"):
    rule(_name)(_of_wall_times(RULES[_name]))


@rule("current_timezone")
def _zone(settings: Settings) -> Expr:
    if settings.zone == zones.LOCAL:
        refuse("the name of the machine's time zone")
    return x.literal(settings.zone, dt.STRING)


def _days(name: str, settings: Settings, count: Expr) -> Expr:
    if count.type.is_numeric and count.type not in (dt.TINYINT, dt.SMALLINT, dt.INT):
        mismatch("UNEXPECTED_INPUT_TYPE", f'`{name}` takes an int, not "{count.type.sql}"')
    if count.type is dt.STRING and not settings.is_ansi:  # only a whole literal is cast
        count = cast(settings.but(is_ansi=True), count, dt.INT)
        if is_constant(count) and not isinstance(count, x.Literal):
            reject("SECOND_FUNCTION_ARGUMENT_NOT_INTEGER", f"`{name}` takes a number of days")
        constant(count, "a number of days that is a string")
    return expected(name, settings, count, "int")


@rule("date_add dateadd")
def _date_add(settings: Settings, a: Expr, b: Expr, moment: Expr | None = None) -> Expr:
    if moment is not None:
        return apply("timestampadd", settings, a, b, moment)
    return apply("plus_days", settings, a, _days("date_add", settings, b))


@rule("date_sub")
def _date_sub(settings: Settings, day: Expr, count: Expr) -> Expr:
    back = apply("negative", settings, _days("date_sub", settings, count))
    return apply("plus_days", settings, day, back)


@rule("datediff date_diff")
def _datediff(settings: Settings, *args: Expr) -> Expr:
    return apply("timestampdiff" if len(args) == 3 else "days_between", settings, *args)


@rule("extract date_part datepart")
def _extract(settings: Settings, field: Expr, moment: Expr) -> Expr:
    if not is_constant(field):
        reject("NON_FOLDABLE_ARGUMENT", "the field to extract must be a constant")
    name = _PARTS.get(text := str(constant(field)).lower())
    is_length = moment.type.is_interval or moment.type is dt.CALENDAR
    if settings.is_postgres and (
        is_length or name in (None, "dayofweek", "isoweekday", "yearofweek")
    ):
        refuse(f"extracting {text} from a {moment.type}")
    if constant(field) is None:
        return x.literal(None, dt.DOUBLE)
    if is_length:
        unit = {"dayofmonth": "day", "exact_second": "second"}.get(str(name), name)
        return intervals.part(settings, unit, moment)
    if name is None:
        reject("INVALID_EXTRACT_FIELD", f"a {moment.type} has no field {text}")
    found = apply(name, settings, moment)
    return cast(settings, found, dt.NUMERIC) if settings.is_postgres else found


@function("make_date", "int, int, int -> date?")
def _make_date(year: int, month: int, day: int) -> date:
    if not 1 <= year <= 9999:
        raise OutOfModel("a year before 1 or after 9999")
    try:
        return date(year, month, day)
    except ValueError as error:
        condition = "DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION"
        fail(condition, str(error), "DateTimeException", is_soft=True)


@rule("make_timestamp_ltz")
def _local_timestamp_of(settings: Settings, *args: Expr) -> Expr:
    require_count("make_timestamp_ltz", len(args), 2, 7)
    return _timestamp_of(settings, *args)


@rule("make_timestamp")
def _timestamp_of(settings: Settings, *args: Expr) -> Expr:
    if len(args) > 3:
        return apply("timestamp_of", settings, *args)
    require_count("make_timestamp", len(args), 1, 3)
    clock = args[1] if args[1:] else x.literal(time(), dt.TIME)
    given = zip((args[0], clock), ("!date", "!time"), strict=True)
    wall = apply(
        "day_and_time", settings, *(expected("make_timestamp", settings, *g) for g in given)
    )
    if not args[2:]:
        return cast(settings, wall, dt.TIMESTAMP)
    return apply("to_utc_timestamp", settings.but(zone="UTC"), wall, args[2])


@function("timestamp_of", "int, int, int, int, int, seconds, string? -> timestamp?")
def _make_timestamp(call: Call, *fields: Any) -> datetime:
    hour, minute, second, *zone = fields[3:]
    if 60 < second < 61:
        fail(
            "INVALID_FRACTION_OF_SECOND",
            "a leap second has no fraction",
            "DateTimeException",
            is_soft=True,
        )
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60):
        _make_date(1, 0, 0)
    midnight = datetime(*_make_date(*fields[:3]).timetuple()[:3])
    wall = midnight + timedelta(hours=hour, minutes=minute, microseconds=int(second * 10**6))
    return zones.instant_of(wall, zone[0] if zone else call.settings.zone)


@function("next_day", "date, string -> date?")
def _next_day(day: date, name: str) -> date:
    for number, full in enumerate(DAYS):
        if name.title() in (full, full[:2], full[:3]):
            return day + timedelta((number - day.weekday() - 1) % 7 + 1)
    fail("ILLEGAL_DAY_OF_WEEK", f"{name!r} is no day", "IllegalArgumentException", is_soft=True)


@function("trunc", "date, string -> date?")
def _truncated_date(day: date, unit: str) -> date | None:
    unit = _SPELLINGS.get(unit.lower(), unit.lower())
    if unit in _MONTHS_IN:
        return day.replace(month=day.month - (day.month - 1) % _MONTHS_IN[unit], day=1)
    return day - timedelta(day.weekday()) if unit == "week" else None


@function("date_trunc", "string, timestamp -> timestamp?")
def _truncated(call: Call, unit: str, instant: datetime) -> datetime | None:
    unit, wall = _SPELLINGS.get(unit.lower(), unit.lower()), call.settings.on_the_wall(instant)
    if day := _truncated_date(wall.date(), unit):
        return call.settings.instant(datetime(day.year, day.month, day.day))
    if unit not in _UNITS:
        return None
    extra = (wall - datetime.min) % _UNITS[unit]
    return call.settings.instant(wall - extra) if unit == "day" else instant - extra


def _unit_first(name: str, place: int) -> None:
    """Where Spark does not know the unit, it does not read the text of the time."""
    typing = RULES[name]

    @rule(name)
    def typed(settings: Settings, a: Expr, b: Expr) -> Expr:
        found, trial = typing(settings, a, b), [a, b]
        given, trial[place] = trial[place], x.literal(EPOCH.date(), dt.DATE)
        is_known = apply("isnotnull", settings, typing(settings, *trial))
        if given.type is not dt.STRING or (is_constant(is_known) and constant(is_known)):
            return found
        return apply("case", settings, is_known, found)


_unit_first("trunc", 0)
_unit_first("date_trunc", 1)


@function("months_between", "timestamp, timestamp, boolean=true -> double")
def _months_between(call: Call, end: datetime, start: datetime, rounds: bool) -> float:
    a, b = map(call.settings.on_the_wall, (end, start))
    months = (a.year - b.year) * 12 + a.month - b.month
    if a.day == b.day or all(t.day == calendar.monthrange(t.year, t.month)[1] for t in (a, b)):
        return float(months)
    midnights = (call.settings.instant(datetime.combine(t, time())) for t in (a, b))
    times = zip((a, b), (end, start), midnights, strict=True)
    seconds = [t.day * 86_400 + (at - midnight) // _UNITS["second"] for t, at, midnight in times]
    found = months + (seconds[0] - seconds[1]) / (31 * 86_400)
    return math.floor(found * 1e8 + 0.5) / 1e8 if rounds else found


def _named_unit(name: str) -> str:
    if name.lower() not in _UNITS | _MONTHS_IN:
        raise OutOfModel(f"the unit {name}")
    return name.lower()


@function("timestampadd timestamp_add", "string, bigint, timestamp -> timestamp")
def _timestamp_add(call: Call, unit: str, count: int, instant: datetime) -> datetime:
    settings, unit = call.settings, _named_unit(unit)
    wall = settings.on_the_wall(instant)
    if unit in _MONTHS_IN:
        return settings.instant(plus_months(wall, count * _MONTHS_IN[unit]))
    length = count * _UNITS[unit]
    return (
        settings.instant(wall + length) if unit in ("day", "week") and count else instant + length
    )


_of_zoned_times = RULES["timestampadd"]


@rule("timestampadd timestamp_add")
def _added(settings: Settings, unit: Expr, count: Expr, moment: Expr) -> Expr:
    if moment.type is not dt.TIMESTAMP_NTZ:
        return _of_zoned_times(settings, unit, count, moment)
    utc = settings.but(zone="UTC")
    return cast(utc, _of_zoned_times(utc, unit, count, moment), dt.TIMESTAMP_NTZ)


@function("timestampdiff timestamp_diff timediff", "string, timestamp, timestamp -> bigint")
def _timestamp_diff(call: Call, unit: str, start: datetime, end: datetime) -> int:
    a, b = sorted(map(call.settings.on_the_wall, (start, end)))
    if (unit := _named_unit(unit)) in _MONTHS_IN:
        months = (
            (b.year - a.year) * 12 + b.month - a.month - ((b.day, b.time()) < (a.day, a.time()))
        )
        count = months // _MONTHS_IN[unit]
    else:
        count = (b - a) // _UNITS[unit]
    return count if start <= end else -count


@function("date_format", "timestamp, string -> string")
def _date_format(call: Call, instant: datetime, pattern: str) -> str:
    return time_patterns.written(instant, pattern, call.settings)


_of_instants = RULES["date_format"]


@rule("date_format")
def _formatted(settings: Settings, moment: Expr, pattern: Expr) -> Expr:
    if moment.type.name != "time":
        return _of_instants(settings, moment, pattern)
    if not is_constant(pattern) or re.search("[^HhKkmsSa:. ]", str(constant(pattern))):
        refuse("this pattern for a time")
    return _of_wall_times(_of_instants)(settings, moment, pattern)


@function("from_unixtime", f"bigint, string='{_USUAL}' -> string~")
def _from_unixtime(call: Call, seconds: int, pattern: str) -> str:
    return _date_format(call, EPOCH + timedelta(seconds=seconds), pattern)


@function("read_time", "string, string -> timestamp?")
def _read_time(call: Call, text: str, pattern: str) -> datetime:
    return time_patterns.read(text, pattern, call.settings)


def _reading(kind: DataType, is_trying: bool = False) -> Callable[..., Expr]:
    def typing(settings: Settings, value: Expr, pattern: Expr | None = None) -> Expr:
        settings = settings.trying if is_trying else settings
        if pattern is not None:
            pattern = expected("to_timestamp", settings, pattern, "string")
        if pattern is not None and value.type.is_numeric and kind is dt.TIMESTAMP:
            refuse("to_timestamp of a number, with a pattern,")
        if pattern is not None and value.type is kind is dt.DATE:
            return value
        if pattern is not None and not value.type.is_moment:
            settings = settings.but(zone="UTC") if kind is dt.TIMESTAMP_NTZ else settings
            value = apply("read_time", settings, value, pattern)
        elif pattern is not None:  # Spark then takes a time of one type for one of the other
            value = cast(settings, value, dt.TIMESTAMP) if value.type is dt.DATE else value
            own = kind if kind.is_timestamp else dt.TIMESTAMP
            value = cast(settings.but(zone="UTC"), value, own)
        elif not (value.type.is_moment or (kind is dt.TIMESTAMP and value.type.is_numeric)):
            value = expected("to_date", settings, value, "string")
        return cast(settings, value, kind)

    return typing


rule("to_date")(_reading(dt.DATE))
rule("try_to_date")(_reading(dt.DATE, is_trying=True))
rule("to_timestamp to_timestamp_ltz")(_reading(dt.TIMESTAMP))
rule("try_to_timestamp")(_reading(dt.TIMESTAMP, is_trying=True))
rule("to_timestamp_ntz")(_reading(dt.TIMESTAMP_NTZ))


@rule("unix_timestamp to_unix_timestamp")
def _unix_timestamp(
    settings: Settings, value: Expr | None = None, form: Expr | None = None
) -> Expr:
    if value and not value.type.is_moment:
        value = expected("unix_timestamp", settings, value, "!string")
    form = expected("unix_timestamp", settings, form or x.literal(_USUAL, dt.STRING), "!string")
    given = value or apply("now", settings), form
    instant = apply("to_timestamp", settings, *given)
    is_whole = isinstance(form, x.Literal) and "S" not in str(form.value)
    if is_whole and not given[0].type.is_timestamp:
        return apply("unix_seconds", settings, instant)
    micros, second = apply("unix_micros", settings, instant), x.literal(10**6, dt.BIGINT)
    return apply("div", settings, micros, second).but(nullable=instant.nullable)  # towards 1970


DEFAULTS["unix_timestamp"] = DEFAULTS["to_unix_timestamp"] = [None, _USUAL]
