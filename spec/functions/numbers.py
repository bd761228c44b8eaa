"""Functions of numbers."""

import decimal
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from flowlaw.spec.functions import casts, coercion, spelling, strict_math
from flowlaw.spec.functions.casts import EXACT, cast
from flowlaw.spec.functions.operators import in_range
from flowlaw.spec.functions.registry import (
    DEFAULTS,
    RULES,
    apply,
    call,
    code,
    define,
    expected,
    function,
    rule,
)
from flowlaw.spec.functions.row_functions import constant, is_constant
from flowlaw.spec.functions.temporal import intervals
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, fail, overflow, reject
from flowlaw.spec.relations.settings import Settings

_ROUNDINGS = {
    "round": decimal.ROUND_HALF_UP,
    "bround": decimal.ROUND_HALF_EVEN,
    "ceil": decimal.ROUND_CEILING,
    "floor": decimal.ROUND_FLOOR,
}


def _as_java(compute: Callable[..., float]) -> Callable[..., float]:
    """Java gives NaN or an infinity where Python raises."""

    def total(*values: float) -> float:
        try:
            return compute(*values)
        except ValueError:
            return math.nan
        except OverflowError:
            return -math.inf if compute is math.sinh and values[0] < 0 else math.inf

    return total


def _cube_root(value: float) -> float:
    """Java's is exact for a cube."""
    root = math.cbrt(value)
    return float(round(root)) if 1 <= abs(root) < 2**17 and round(root) ** 3 == value else root


define("cbrt", "double -> double~", _cube_root)
_PLAIN = "sqrt expm1 sin cos tan asin acos atan sinh tanh asinh acosh degrees radians"
for _name in _PLAIN.split():
    define(_name, "double -> double~", _as_java(getattr(math, _name)))
define("exp", "double -> double~", _as_java(strict_math.exp))
define("cosh", "double -> double~", _as_java(strict_math.cosh))
define(
    "atanh",
    "double -> double~",
    _as_java(lambda v: math.copysign(math.inf, v) if abs(v) == 1 else math.atanh(v)),
)
for _name, _inverse in {"cot": math.tan, "sec": math.cos, "csc": math.sin}.items():
    define(
        _name,
        "double -> double~",
        _as_java(lambda v, f=_inverse: 1 / f(v) if f(v) else math.copysign(math.inf, v)),
    )
define("atan2", "double, double -> double", lambda a, b: math.atan2(a + 0.0, b + 0.0))
define("hypot", "double, double -> double", math.hypot)
for _name, _log in {
    "ln": strict_math.log,
    "log10": math.log10,
    "log2": lambda v: strict_math.log(v) / math.log(2),
}.items():
    define(_name, "double -> double?", lambda v, f=_log: None if v <= 0 else f(v))
define("log1p", "double -> double?", lambda v: None if v <= -1 else math.log1p(v))
define("signum sign", "double -> double~", lambda v: math.copysign(1, v) if v and v == v else v)
define("rint", "double -> double~", lambda v: math.copysign(round(v), v) if math.isfinite(v) else v)
define("factorial", "int -> bigint?", lambda n: math.factorial(n) if 0 <= n <= 20 else None)
define("isnan", "double -> boolean!", lambda v: v is not None and v != v, strict=False)
define("bin", "bigint -> string", lambda n: f"{n % 2**64:b}")
code("bit_count")(lambda n: (n % 2**64).bit_count())
rule("pi")(lambda _: x.literal(math.pi, dt.DOUBLE))
rule("e")(lambda _: x.literal(math.e, dt.DOUBLE))


@rule("bit_count")
def _bit_count(settings: Settings, value: Expr) -> Expr:
    value = (
        value if value.type is dt.BOOLEAN else expected("bit_count", settings, value, "integral")
    )
    return call("bit_count", settings, [value], dt.INT)


@function("log_base", "double, double -> double?")
def _log_with_base(base: float, value: float) -> float | None:
    if base == 1 and value > 0:
        raise OutOfModel("the base 1")
    return None if base <= 0 or value <= 0 else strict_math.log(value) / strict_math.log(base)


@rule("log")
def _logarithm(settings: Settings, a: Expr, b: Expr | None = None) -> Expr:
    if b is None:
        return apply("log10" if settings.is_postgres else "ln", settings, a)
    return apply("log_base", settings, a, b)


@function("power pow", "double, double -> double")
def _power(base: float, exponent: float) -> float:
    if abs(base) == 1 and not math.isfinite(exponent):
        return math.nan
    try:
        return strict_math.power(base, exponent)
    except (ValueError, OverflowError) as error:
        if base and isinstance(error, ValueError):
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


@rule("nanvl")
def _nanvl(settings: Settings, a: Expr, b: Expr) -> Expr:
    kind = dt.FLOAT if a.type is b.type is dt.FLOAT else dt.DOUBLE
    a, b = (cast(settings, expected("nanvl", settings, e, "double"), kind) for e in (a, b))
    return apply("case", settings, apply("isnan", settings, a), b, a)


def _rounding(name: str) -> Callable[..., Expr]:
    def typing(settings: Settings, value: Expr, digits: Expr | None = None) -> Expr:
        if (is_whole := name in ("ceil", "floor")) and digits is not None:
            if digits.type is not dt.INT or not is_constant(digits) or constant(digits) is None:
                reject("NON_FOLDABLE_ARGUMENT", f"the scale of `{name}` is a constant int")
            if value.type is dt.STRING:
                value = cast(settings, value, dt.decimal(38, 18))
        value = expected(name, settings, value, "numeric")
        places = 0 if digits is None else constant(expected(name, settings, digits, "int"))
        if is_whole and digits is None and not value.type.is_decimal and not settings.is_postgres:
            if value.type.is_integral:
                return cast(settings, value, dt.BIGINT).but(nullable=True)
            return call(name, settings, [cast(settings, value, dt.DOUBLE)], dt.BIGINT, True, 0)
        if is_whole and digits is not None and not value.type.is_decimal:
            value = cast(settings, value, coercion.as_decimal(value.type))
        kind = value.type
        if kind.name == "decimal" and places is not None:
            whole, scale = kind.precision - kind.scale + 1, min(kind.scale, max(places, 0))
            is_kept = is_whole and digits is None and kind.scale == 0
            kind = kind if is_kept else dt.bounded(max(whole, 1 - places) + scale, scale)
        if places is not None and places < -(10**6):
            raise OutOfModel("a scale this far below 0")
        if places is None:
            return x.literal(None, kind)
        return call(name, settings, [value], kind, True, places)

    return typing


def _rounded(call: Call, value: Any) -> Any:
    source, places = call.args[0].type, min(max(call.detail, -400), 400)
    if source.is_floating and call.type is dt.BIGINT:
        whole = getattr(math, call.name)(value) if math.isfinite(value) else value
        if call.settings.is_ansi and abs(whole) >= 2**63:  # only recent Sparks raise
            raise OutOfModel(f"{call.name} of a number beyond the longs")
        return casts.converter(dt.DOUBLE, dt.BIGINT, Settings(is_ansi=False))(float(whole))
    if source.is_floating and not math.isfinite(value):
        return value
    number = spelling.digits_of(value) if source.is_floating else Decimal(value)
    is_even = call.settings.is_postgres and source.is_floating and call.name == "round"
    rounding = _ROUNDINGS["bround" if is_even else call.name]
    if source is dt.NUMERIC or -places > number.as_tuple().exponent:  # type: ignore[operator]
        number = number.quantize(Decimal(1).scaleb(-places), rounding, EXACT)
    return in_range(call, float(number) + 0.0 if source.is_floating else type(value)(number))


for _name in _ROUNDINGS:
    rule(_name + " ceiling" * (_name == "ceil"))(_rounding(_name))
    code(_name)(_rounded)
DEFAULTS["round"] = DEFAULTS["bround"] = [None, "0"]


def _shift(name: str, sign: str, move: Callable[[int, int, int], int]) -> None:
    @rule(f"{name} {sign}")
    def typing(settings: Settings, value: Expr, by: Expr) -> Expr:
        value = expected(name, settings, value, "bigint" if value.type is dt.BIGINT else "int")
        return call(name, settings, [value, expected(name, settings, by, "int")], value.type)

    @code(name)
    def shifted(call: Call, value: int, by: int) -> int:
        bits = dt.BITS[call.type.name]
        return casts.wrapped(move(value, by % bits, bits), call.type)


_shift("shiftleft", "<<", lambda value, by, _: value << by)
_shift("shiftright", ">>", lambda value, by, _: value >> by)
_shift("shiftrightunsigned", ">>>", lambda value, by, bits: value % 2**bits >> by)


@function("bit_get getbit", "integral, int -> tinyint")
def _bit(call: Call, value: int, position: int) -> int:
    if not 0 <= position < dt.BITS[call.args[0].type.name]:
        condition = "INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE"
        fail(condition, f"there is no bit {position}", "IllegalArgumentException")
    return value >> position & 1


@function("width_bucket", "double, double, double, bigint -> bigint?")
def _bucket(value: float, start: float, end: float, count: int) -> int | None:
    if (
        not 0 < count < 2**63 - 1
        or start == end
        or value != value
        or not math.isfinite(start - end)
    ):
        return None
    if (value < start) if start < end else (value > start):
        return 0
    is_past = value >= end if start < end else value <= end
    return count + 1 if is_past else int(count * (value - start) / (end - start)) + 1


for _name in ("signum", "sign", "width_bucket"):
    rule(_name)(lambda s, *args, typing=RULES[_name]: intervals.counted(s, typing, *args))


@function("conv", "string, int, int -> string?")
def _conv(call: Call, text: str, source: int, target: int) -> str | None:
    """The number has 64 bits, and a sign only if the target base is negative."""
    digits, text = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", text.strip(" ")
    if not (text and 2 <= source <= 36 and 2 <= abs(target) <= 36):
        return None
    is_negative = text[0] == "-"
    known = re.findall(f"(?ai)^[{digits[:source]}]*", text[is_negative:])[0].lstrip("0")
    if (number := int(known[:99] or "0", source)) >= 2**64 and call.settings.is_ansi:
        overflow("the number has more than 64 bits")
    number = min(number, 2**64 - 1)
    if is_negative and target > 0:
        number = 2**64 - 1 if number >= 2**63 else -number % 2**64
    if target < 0 and number >= 2**63:
        number, is_negative = 2**64 - number, True
    sign, target, found = "-" * (is_negative and target < 0), abs(target), ""
    while number:
        number, digit = divmod(number, target)
        found = digits[digit] + found
    return sign + (found or "0")


@function("format_number", "!numeric, !int -> string?")
def _format_number(value: Any, places: int) -> str | None:
    if not math.isfinite(value):
        raise OutOfModel("a float that is not finite")
    if places > 340:  # the most that Java writes of a double
        raise OutOfModel("this many places")
    return None if places < 0 else f"{Decimal(value):,.{places}f}"
