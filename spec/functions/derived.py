"""Functions that are defined by others, and a few small ones."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from flowlaw.spec.functions.casts import EPOCH, cast
from flowlaw.spec.functions.registry import (
    CODE,
    DEFAULTS,
    RULES,
    apply,
    call,
    code,
    define,
    expected,
    require_count,
    rule,
)
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, fail, mismatch, refuse
from flowlaw.spec.relations.settings import Settings

define("quote", "string -> string", lambda text: "'{}'".format(text.replace("'", "\\'")))
rule("current_catalog")(lambda _: x.literal("spark_catalog", dt.STRING))


@rule("make_timestamp_ntz")
def _wall_time(settings: Settings, *args: Expr) -> Expr:
    require_count("make_timestamp_ntz", len(args), *(2, 2) if len(args) < 6 else (6, 6))
    utc = settings.but(zone="UTC")
    return cast(utc, apply("make_timestamp", utc, *args), dt.TIMESTAMP_NTZ)


for _name in ("make_timestamp", "make_timestamp_ltz", "make_timestamp_ntz"):
    rule(f"try_{_name}")(lambda s, *args, name=_name: apply(name, s.trying, *args))


@rule("convert_timezone")
def _converted(settings: Settings, a: Expr, b: Expr, c: Expr | None = None) -> Expr:
    source, target, wall = (a, b, c) if c else (apply("current_timezone", settings), a, b)
    utc = settings.but(zone="UTC")
    wall = expected("convert_timezone", settings, wall, "timestamp_ntz")
    instant = apply("to_utc_timestamp", utc, wall, source)
    return cast(utc, apply("from_utc_timestamp", utc, instant, target), dt.TIMESTAMP_NTZ)


@rule("to_binary")
def _to_binary(settings: Settings, text: Expr, form: Expr | None = None) -> Expr:
    text = expected("to_binary", settings, text, "string")
    form = form and expected("to_binary", settings, form, "string")
    name = "hex" if form is None else str(constant(form)).lower()
    if form and (constant(form) is None or name not in ("utf-8", "utf8", "hex", "base64")):
        if constant(form) is not None and not settings.is_trying:
            mismatch("INVALID_ARG_VALUE", "the format is hex, utf-8 or base64")
        return x.literal(None, dt.BINARY)
    if name in ("utf-8", "utf8"):
        return apply("encode", settings, text, x.literal("utf-8", dt.STRING))
    return apply("from_hex" if name == "hex" else "from_base64", settings, text)


rule("try_to_binary")(lambda s, *args: apply("to_binary", s.trying, *args))


def _require_form(call: Call, pattern: str, text: str) -> None:
    if not re.fullmatch(pattern, text, re.ASCII):
        message, is_soft = f"{text!r} does not have this format", call.settings.is_trying
        fail("CONVERSION_INVALID_INPUT", message, "IllegalArgumentException", is_soft=is_soft)


def _from_base64(call: Call, text: str) -> bytes:
    digit = r"(?:\s*[A-Za-z0-9+/])"
    ends = rf"{digit}{{2}}(?:\s*==)?|{digit}{{3}}(?:\s*=)?"
    _require_form(call, rf"(?:{digit}{{4}})*+(?:{ends})?(?:(?<!=)\s+)?", text)
    return bytes(CODE["unbase64"].function(text))


define("from_base64", "string -> binary?", _from_base64)


def _from_hex(call: Call, text: str) -> bytes:
    _require_form(call, "[0-9a-fA-F]*", text)
    return bytes.fromhex("0" * (len(text) % 2) + text)


def _masked(text: str | None, *marks: str | None) -> str | None:
    if text and not text.isascii():
        raise OutOfModel("a letter outside ASCII")

    def masked(char: str) -> str:
        kind = [char.isupper(), char.islower(), char.isdigit(), True].index(True)
        return (*marks, None)[kind] or char

    return text and "".join(map(masked, text))


define("from_hex", "string -> binary?", _from_hex)
define(
    "mask",
    "!string, !string='X', !string='x', !string='n', !string? -> string~",
    _masked,
    strict=False,
)
DEFAULTS["mask"] = [*DEFAULTS["mask"][:-1], "NULL"]
_typed_mask = RULES["mask"]


@rule("mask")
def _mask(settings: Settings, *args: Expr) -> Expr:
    for mark in args[1:]:
        if isinstance(text := constant(mark, "a mask"), str) and len(text) != 1:
            mismatch("INPUT_SIZE_NOT_ONE", "a mask is one character")
    return _typed_mask(settings, *args)


MOST_WINDOWS = 10_080  # a week, by the minute


def _duration(text: Expr) -> timedelta:
    units = "microsecond|millisecond|second|minute|hour|day|week"
    part = rf"\s*(-?\d+(?:\.\d{{1,6}}(?=\s+second))?)\s+({units})s?"
    given = str(constant(text)).lower().strip().removeprefix("interval")
    if not re.fullmatch(f"({part})+", given):
        refuse(f"a time window of {given.strip()!r}")
    each = (timedelta(**{f"{unit}s": float(count)}) for count, unit in re.findall(part, given))
    return sum(each, timedelta())


@rule("window")
def _time_windows(
    settings: Settings,
    moment: Expr,
    length: Expr,
    slide: Expr | None = None,
    start: Expr | None = None,
) -> Expr:
    """A select drops the rows without a time, and gives a row for each of its `windows`."""
    size, shift = _duration(length), _duration(start) if start else timedelta()
    step = _duration(slide) if slide and constant(slide) else size
    if min(size, step) <= timedelta():
        mismatch("VALUE_OUT_OF_RANGE", "A window's length and slide must be positive")
    if not abs(shift) < step <= size:
        message = "A window's start must be less than its slide, and that at most its length"
        mismatch("PARAMETER_CONSTRAINT_VIOLATION", message)
    moment = (
        moment if moment.type.is_timestamp else expected("window", settings, moment, "timestamp")
    )
    kind = dt.struct([("start", moment.type, True), ("end", moment.type, True)])
    if size > MOST_WINDOWS * step:
        refuse(f"a time that falls in over {MOST_WINDOWS:,} windows")
    # The window starts `back` before the last start that is not after the moment.
    each = [
        call("window", settings, [moment], kind, False, (step, shift, size, step * back))
        for back in range(-(-size // step))
    ]
    return call("windows", settings, each, kind, True) if each[1:] else each[0]


@code("window", strict=False)
def _time_window(call: Call, moment: Any) -> tuple[Any, Any]:
    if moment is None:
        raise OutOfModel("the time window of a null")
    step, shift, size, back = call.detail
    start = moment - (moment - EPOCH - shift) % step - back
    return start, start + size


@code("windows", strict=False)
def _sliding(_call: Call, *_each: Any) -> Any:
    raise OutOfModel("a sliding window outside a select or a grouping")


def _regression(name: str, formula: Callable[..., Expr]) -> None:
    """`formula` gets a way to apply functions, and y and x of the rows that have both."""

    @rule(f"regr_{name}")
    def typing(settings: Settings, a: Expr, b: Expr) -> Expr:
        def f(function: str, *args: Expr) -> Expr:
            return apply(function, settings, *args)

        a, b = (expected(name, settings, e, "numeric") for e in (a, b))
        has_both = f("and", f("isnotnull", a), f("isnotnull", b))
        return formula(f, f("case", has_both, a), f("case", has_both, b))


def _slope(f: Callable[..., Expr], a: Expr, b: Expr) -> Expr:
    return f("try_divide", f("covar_pop", a, b), f("var_pop", b))


_regression("count", lambda f, a, _: f("count", a))
_regression("avgy", lambda f, a, _: f("avg", a))
_regression("avgx", lambda f, _, b: f("avg", b))
_regression("sxx", lambda f, _, b: f("*", f("count", b), f("var_pop", b)))
_regression("syy", lambda f, a, _: f("*", f("count", a), f("var_pop", a)))
_regression("sxy", lambda f, a, b: f("*", f("count", a), f("covar_pop", a, b)))
_regression("slope", _slope)
_regression("intercept", lambda f, a, b: f("-", f("avg", a), f("*", _slope(f, a, b), f("avg", b))))
