"""Casts: which are allowed, and what they give."""

import contextlib
import decimal
import functools
import json
import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NoReturn

from flowlaw.spec.functions import row_functions, spelling
from flowlaw.spec.functions.registry import RULES, call, code, rule
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import (
    OutOfModel,
    PySparkException,
    fail,
    mismatch,
    overflow,
    refuse,
)
from flowlaw.spec.relations.settings import TIME_TYPE, Settings

EPOCH = datetime(1970, 1, 1)
EXACT = decimal.Context(prec=200, rounding=decimal.ROUND_HALF_UP, Emax=10**6, Emin=-(10**6))


def wrapped(value: int, kind: DataType) -> int:
    bounds = kind.bounds
    return (value - bounds.start) % (2 * bounds.stop) + bounds.start


def fitted(value: Decimal, kind: DataType) -> Decimal | None:
    """Return `value` at the scale of `kind`, if it has room."""
    if kind is dt.NUMERIC:
        return value
    if value and value.adjusted() >= kind.precision - kind.scale:
        return None
    scaled = value.quantize(Decimal(1).scaleb(-kind.scale), context=EXACT)
    fits = not scaled or scaled.adjusted() < kind.precision - kind.scale
    return (scaled or scaled.copy_abs()) if fits else None


def require_time_type(settings: Settings) -> None:
    if not settings.has_time_type:
        refuse(f"this use of the type time, without the setting {TIME_TYPE},")


def is_allowed(source: DataType, target: DataType, settings: Settings) -> bool:
    if source.bare is target.bare or source is dt.VOID or target is dt.STRING:
        return True
    if target.name == "time" and source.name in ("string", "time"):
        require_time_type(settings)
        return True
    if source.name == "time" and (target.is_integral or target.is_decimal):
        return True
    if source.name in dt.COMPUTED or target.name in dt.COMPUTED:
        if source.is_interval or target.is_interval:
            return source is dt.VARIANT and refuse("a cast of a variant to an interval")
        refuse(f"a cast of {source} to {target}")
    if source.is_nested or target.is_nested:
        is_alike = source.name == target.name and len(source.parts) == len(target.parts)
        pairs = zip(source.parts, target.parts, strict=False)
        if is_alike and source.name == "map" and settings.is_lenient:
            if source.element is not target.element and _may_give_null(
                source.element, target.element
            ):
                refuse("a cast of the keys of a map that may make them null")
        return is_alike and all(is_allowed(a, b, settings) for a, b in pairs)
    if source.is_interval or target.is_interval:
        other = target if source.is_interval else source
        return (
            other.name == source.name == target.name
            or other is dt.STRING
            or other.is_integral
            or other.is_decimal
        )
    if source is dt.STRING or (source.is_moment and target.is_moment):
        return target is not dt.VOID
    plain = [kind.is_numeric or kind is dt.BOOLEAN for kind in (source, target)]
    if all(plain) or (
        dt.TIMESTAMP in (source, target) and (source.is_numeric or target.is_numeric)
    ):
        return True
    is_old = (
        (source in (dt.DATE, dt.TIMESTAMP) and plain[1])
        or (source, target) == (dt.BOOLEAN, dt.TIMESTAMP)
        or (source.is_integral and target is dt.BINARY)
    )
    return is_old and not settings.is_ansi


def is_lossless(source: DataType, target: DataType) -> bool:
    """Return whether the cast keeps every number as it is."""
    if source.is_integral and target.is_integral:
        return dt.BITS[source.name] <= dt.BITS[target.name]
    if not (target.is_decimal and (source.is_integral or source.is_decimal)):
        return (source, target) == (dt.FLOAT, dt.DOUBLE)
    if dt.NUMERIC in (source, target):
        return target is dt.NUMERIC
    whole = len(str(source.bounds.stop)) if source.is_integral else source.precision - source.scale
    return source.scale <= target.scale and whole <= target.precision - target.scale


def _may_give_null(source: DataType, target: DataType) -> bool:
    """As Spark's schemas have it."""
    if source is dt.STRING:
        return target is not dt.BINARY
    if target is dt.STRING or source is dt.VOID or source.is_nested:
        return False
    if target.is_decimal:
        return not is_lossless(source, target) and source is not dt.BOOLEAN
    is_fraction = source.is_floating or source.is_decimal
    loses = is_fraction and (target.is_integral or target is dt.TIMESTAMP)
    return loses or (source is dt.DATE and not target.is_timestamp)


def cast(settings: Settings, expr: Expr, target: DataType) -> Expr:
    source = expr.type
    if source is target:
        return expr
    if not is_allowed(source, target, settings):
        is_old = is_allowed(source, target, settings.but(is_ansi=False))
        how = "CAST_WITH_CONF_SUGGESTION" if is_old else "CAST_WITHOUT_SUGGESTION"
        mismatch(how, f'cannot cast "{source.sql}" to "{target.sql}"')
    nullable = expr.nullable or settings.is_trying or _may_give_null(source, target)
    found = call("cast", settings, [expr], target, nullable)
    if isinstance(expr, x.Literal):  # one that fails is left for the rows that reach it
        with contextlib.suppress(*row_functions.FAILURES):
            value = None if expr.value is None else converter(source, target, settings)(expr.value)
            return x.literal(value, target).but(nullable=nullable)
    return found


RULES["cast"] = cast
NAMED = (
    "boolean tinyint smallint int bigint float double decimal string binary date time timestamp"
).split()
for _name in NAMED:
    rule(_name)(lambda settings, arg, *, name=_name: cast(settings, arg, dt.parsed(name)))


@code("cast", gives_null=True)
def _cast(call: Call, value: Any) -> Any:
    return converter(call.args[0].type, call.type, call.settings)(value)


def _invalid(value: Any, source: DataType, target: DataType) -> NoReturn:
    kind = "NumberFormatException" if target.is_numeric else "SparkRuntimeException"
    message = f'the value {value!r} of the type "{source.sql}" cannot be cast to "{target.sql}"'
    fail(
        "CAST_INVALID_INPUT",
        message,
        "DateTimeException" if target.is_moment else kind,
        is_soft=True,
    )


def _too_large(value: Any, target: DataType, settings: Settings) -> NoReturn:
    condition = (
        "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION" if target.is_decimal else "CAST_OVERFLOW"
    )
    message = f'{value} does not fit in "{target.sql}"'
    if settings.is_postgres:  # where a query casts each sum back to the type of its terms
        overflow(message, condition)
    fail(condition, message, "ArithmeticException", is_soft=True)


@functools.cache
def converter(source: DataType, target: DataType, settings: Settings) -> Callable[[Any], Any]:
    """Return the cast of the values that are not null."""
    if source.bare is target.bare:
        return lambda value: value
    if source is dt.VARIANT:
        return lambda text: json.loads(text) if text[0] == '"' or text == "null" else text
    if target is dt.STRING:
        return lambda value: spelling.text_of(value, source, settings)
    if source.is_nested:
        return _of_parts(source, target, settings)
    if source is dt.STRING:
        return functools.partial(_from_text, target, settings)
    if source.name == "time":
        return functools.partial(_of_time, target, settings)
    if source.is_interval or target.is_interval:
        return functools.partial(_of_interval, source, target, settings)
    if source.is_moment and target.is_moment:
        return functools.partial(_of_moment, source, target, settings)
    if source is dt.DATE:
        return lambda _: None
    if source is dt.TIMESTAMP:
        return functools.partial(_from_instant, target, settings)
    if target is dt.BINARY:
        return lambda value: value.to_bytes(dt.BITS[source.name] // 8, signed=True)
    return functools.partial(_from_number, source, target, settings)


def _of_parts(source: DataType, target: DataType, settings: Settings) -> Callable[[Any], Any]:
    def careful(a: DataType, b: DataType) -> Callable[[Any], Any]:
        def convert(value: Any) -> Any:
            try:
                return None if value is None else converter(a, b, settings)(value)
            except PySparkException as error:
                if not (error.is_soft and settings.is_lenient):
                    raise
                return None

        return convert

    each = list(map(careful, source.parts, target.parts))

    def fields(values: Any) -> tuple[Any, ...]:
        return tuple(convert(value) for convert, value in zip(each, values, strict=True))

    item = each[0] if source.name == "array" else fields
    return fields if source.name == "struct" else lambda items: tuple(map(item, items))


def _of_time(target: DataType, settings: Settings, clock: time) -> Any:
    if target.name != "time":
        seconds = clock.hour * 3600 + clock.minute * 60 + clock.second
        exact = seconds + Decimal(clock.microsecond).scaleb(-6)
        return _from_number(dt.NUMERIC, target, settings.but(is_ansi=True), exact)
    extra = clock.microsecond % 10 ** (6 - target.precision)
    return clock.replace(microsecond=clock.microsecond - extra)


def _from_text(target: DataType, settings: Settings, text: str) -> Any:
    value: Any
    if target.is_integral:
        value = spelling.read_whole(text, settings.is_ansi)
        value = value if value is not None and value in target.bounds else None
    elif target.is_floating:
        value = spelling.read_float(text)
        value = spelling.single(value) if value is not None and target is dt.FLOAT else value
    elif target.is_decimal:
        if any(letter.isdecimal() and not letter.isascii() for letter in text):
            raise OutOfModel("a decimal in the digits of another script")
        if (value := spelling.read_decimal(text)) is not None:
            return _from_number(dt.NUMERIC, target, settings, value)
    elif target.is_timestamp:
        value = spelling.read_timestamp(text, settings.zone if target is dt.TIMESTAMP else None)
    elif target.is_interval:
        refuse("a cast of text to an interval")
    elif target.name == "time":
        value = (clock := spelling.read_time(text)) and _of_time(target, settings, clock)
    else:
        readers = {"boolean": spelling.read_boolean, "date": spelling.read_date}
        value = readers.get(target.name, str.encode)(text)
    return _invalid(text, dt.STRING, target) if value is None else value


def _from_number(source: DataType, target: DataType, settings: Settings, value: Any) -> Any:
    if target is dt.BOOLEAN:
        return bool(value != 0)
    if target.is_floating:
        return spelling.single(float(value)) if target is dt.FLOAT else float(value)
    is_finite = not source.is_floating or math.isfinite(value)
    if target is dt.TIMESTAMP:
        if not is_finite:
            _invalid(value, source, target)
        micros = int(value) if source is dt.BOOLEAN else int(value * 10**6)
        return EPOCH + timedelta(microseconds=micros)
    if target.is_decimal:
        if not is_finite:
            return None
        number = spelling.digits_of(value) if source.is_floating else Decimal(value)
        found = fitted(number, target)
        return _too_large(value, target, settings) if found is None else found
    if settings.is_postgres and is_finite:
        value = round(value) if source.is_floating else Decimal(value).to_integral(context=EXACT)
    if is_finite and int(value) in target.bounds:
        return int(value)
    if source.is_floating and value == 2.0**63 and target is dt.BIGINT:
        return target.bounds[-1]
    if settings.is_ansi:
        _too_large(value, target, settings)
    if source.is_floating:
        bounds = (dt.BIGINT if target is dt.BIGINT else dt.INT).bounds
        value = 0 if value != value else min(max(value, bounds.start), bounds.stop - 1)
    return wrapped(int(value), target)


def _from_instant(target: DataType, settings: Settings, instant: datetime) -> Any:
    micros = (instant - EPOCH) // timedelta.resolution
    if not target.is_integral:
        return _from_number(dt.DOUBLE, target, settings, micros / 10**6)
    seconds = micros // 10**6
    return seconds if seconds in target.bounds else _too_large(instant, target, settings)


def _of_moment(source: DataType, target: DataType, settings: Settings, value: Any) -> date:
    wall = settings.on_the_wall(value) if source is dt.TIMESTAMP else value
    wall = datetime.combine(wall, time()) if source is dt.DATE else wall
    return (
        wall.date()
        if target is dt.DATE
        else settings.instant(wall)
        if target is dt.TIMESTAMP
        else wall
    )


def _of_interval(source: DataType, target: DataType, settings: Settings, value: Any) -> Any:
    try:
        return _counted(source, target, settings, value)
    except PySparkException as error:
        error.is_soft = settings.is_trying  # whatever ANSI mode says
        raise


def _counted(source: DataType, target: DataType, settings: Settings, value: Any) -> Any:
    def size(kind: DataType) -> int:
        return (spelling.MICROSECONDS | {"year": 12, "month": 1})[kind.units[-1]]

    if not source.is_interval:
        if target.units[-1] != "second":
            value = Decimal(value).to_integral(context=EXACT)
        count = int(EXACT.multiply(value, size(target)).to_integral(context=EXACT))
        if count not in (dt.INT if target.name == "months" else dt.BIGINT).bounds:
            _too_large(value, target, settings.but(is_ansi=True))
    else:
        count = value // timedelta.resolution if source.name == "duration" else value
        if not target.is_interval:
            number = EXACT.divide(count, size(source))
            return _from_number(dt.NUMERIC, target, settings.but(is_ansi=True), number)
        if target.units[-1] != "second":
            count = int(EXACT.divide(count, size(target))) * size(target)
    if target.name == "duration" and abs(count) > 2**62:
        raise OutOfModel("an interval this long")
    return timedelta(microseconds=count) if target.name == "duration" else count
