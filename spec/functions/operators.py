"""Logic, comparison, conditionals and arithmetic."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from flowlaw.spec.functions import casts, coercion, spelling
from flowlaw.spec.functions.casts import EXACT, cast
from flowlaw.spec.functions.registry import apply, call, code, define, expected, require_count, rule
from flowlaw.spec.functions.temporal import intervals
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import ordering
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import IN_CHECK, OutOfModel, fail, mismatch, overflow
from flowlaw.spec.relations.settings import Settings

LEAST_SCALE, POSTGRES_SCALE = 6, 16

# Logic

NEGATED_DIGITS = 34  # to which Spark rounds a decimal that it negates


def condition(name: str, settings: Settings, expr: Expr) -> Expr:
    is_text = expr.type is dt.STRING and settings.is_ansi and name != "case"
    if expr.type not in (dt.BOOLEAN, dt.VOID) and not is_text:
        kind = "BINARY_OP_DIFF_TYPES" if name in ("and", "or") else "UNEXPECTED_INPUT_TYPE"
        mismatch(kind, f'`{name}` takes a boolean, not "{expr.type.sql}"')
    return cast(settings, expr, dt.BOOLEAN)


def _junction(name: str) -> Callable[..., Expr]:
    def typing(settings: Settings, *args: Expr) -> Expr:
        kinds = {arg.type for arg in args[:2]}
        if args[1:] and kinds - {dt.VOID} == {dt.STRING} and not settings.is_postgres:
            mismatch("BINARY_OP_WRONG_TYPE", f"`{name}` does not take two strings")
        each = (condition(name, settings, arg) for arg in args)
        flat = [y for e in each for y in (e.args if getattr(e, "name", "") == name else [e])]
        if len(flat) < 2:
            return flat[0] if flat else x.literal(name == "and", dt.BOOLEAN)
        return call(name, settings, flat, dt.BOOLEAN, any(arg.nullable for arg in flat))

    return typing


rule("and")(_junction("and"))
rule("or")(_junction("or"))
define("not !", "boolean -> boolean", operator.not_)
define("isnull", "any -> boolean!", lambda value: value is None, strict=False)
rule("isnotnull")(lambda s, a: apply("not", s, apply("isnull", s, a)))


def _require_no_rounded_whole(comparison: Call) -> None:
    """Beside a constant, Spark may compare a whole number without its cast to a float."""
    has_floats = any(part.type is dt.FLOAT for part in x.parts(comparison))
    if has_floats and not all(arg.reads for arg in comparison.args):
        raise OutOfModel("a float of 2**24 or more that equals a constant")


def _comparison(name: str, holds: Callable[[Any, Any], bool]) -> None:
    @rule(name)
    def typing(settings: Settings, a: Expr, b: Expr) -> Expr:
        pair = coercion.comparable(name, settings, a, b)
        return call(name, settings, pair, dt.BOOLEAN, False if name == "<=>" else None)

    @code(name, strict=name != "<=>")
    def compare(call: Call, a: Any, b: Any) -> bool:
        if type(a) in (int, str) and b is not None:
            return holds(a, b)
        if type(a) is float and a == b and abs(a) >= 2**24 and IN_CHECK.get():
            _require_no_rounded_whole(call)
        key = ordering.nullable_key_of(call.args[0].type)
        return holds(key(a), key(b))


for _name, _holds in {
    "=": operator.eq,
    "<=>": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
}.items():
    _comparison(_name, _holds)
rule("==")(lambda s, a, b: apply("=", s, a, b))
rule("equal_null")(lambda s, a, b: apply("<=>", s, a, b))
rule("!= <>")(lambda s, a, b: apply("not", s, apply("=", s, a, b)))
rule(">")(lambda s, a, b: apply("<", s, b, a))
rule(">=")(lambda s, a, b: apply("<=", s, b, a))
rule("between")(lambda s, a, b, c: apply("and", s, apply(">=", s, a, b), apply("<=", s, a, c)))


@rule("in")
def _in(settings: Settings, value: Expr, *options: Expr) -> Expr:
    if not options:
        unknown = apply("and", settings, apply("isnull", settings, value), x.NULL)
        return x.FALSE.but(nullable=value.nullable) if settings.is_ansi else unknown
    given = [value, *options]
    if value.type.is_nested and coercion.can_ignore_names(settings, [e.type for e in given]):
        given = [cast(settings, e, coercion.anonymous(e.type)) for e in given]
    value, *rest = coercion.unified("in", settings, given)
    return apply("or", settings, *(apply("=", settings, value, option) for option in rest))


@rule("membership")
def _membership(settings: Settings, test: Expr) -> Expr:
    return call("membership", settings, [test], dt.BOOLEAN, False) if test.nullable else test


@code("membership", strict=False)
def _known(is_in: bool | None) -> bool:
    """Where IN of a subquery is a value and should be null, Spark's plan decides what it is."""
    if is_in is None:
        raise OutOfModel("a null among the operands of IN with a subquery, outside a condition,")
    return is_in


# Conditionals


@rule("when")
def _when(settings: Settings, *args: Expr) -> Expr:
    if any(test.type is dt.VOID for test in args[:-1:2]):
        mismatch("UNEXPECTED_INPUT_TYPE", "`when` takes no null without a type as its condition")
    return _case(settings, *args)


@rule("case")
def _case(settings: Settings, *args: Expr) -> Expr:
    """The arguments are conditions and values in turn, and perhaps a last value."""
    require_count("case", len(args), 2, math.inf)
    tests = [condition("case", settings, test) for test in args[:-1:2]]
    values = coercion.unified(
        "case", settings, [*args[1::2], args[-1] if len(args) % 2 else x.NULL]
    )
    flat = [part for pair in zip(tests, values, strict=False) for part in pair]
    nullable = any(value.nullable for value in values)
    return call("case", settings, [*flat, values[-1]], values[0].type, nullable)


@rule("coalesce")
def _coalesce(settings: Settings, *args: Expr) -> Expr:
    require_count("coalesce", len(args), 1, math.inf)
    values = coercion.unified("coalesce", settings, args)
    return call("coalesce", settings, values, values[0].type, all(v.nullable for v in values))


rule("if")(lambda s, test, a, b: _case(s, test, a, b))
rule("nvl ifnull")(lambda s, a, b: _coalesce(s, a, b))
rule("nvl2")(lambda s, test, a, b: _case(s, apply("isnull", s, test), b, a))
rule("nullifzero")(lambda s, a: apply("nullif", s, a, x.ZERO))
rule("zeroifnull")(lambda s, a: _coalesce(s, a, x.ZERO))


@rule("nullif")
def _nullif(settings: Settings, a: Expr, b: Expr) -> Expr:
    if settings.is_postgres and a.type.is_numeric and (b.type.is_decimal or b.type.is_floating):
        a = coercion.unified("nullif", settings, [a, b])[0]  # it gives what it has compared
    return _case(settings, apply("=", settings, a, b), x.NULL, a)


@rule("decode")
def _decode(settings: Settings, *args: Expr) -> Expr:
    require_count("decode", len(args), 2, math.inf)
    if len(args) == 2:
        return apply("decode_text", settings, *args)
    value, *rest = args
    tests = [apply("<=>", settings, value, option) for option in rest[:-1:2]]
    rest[: 2 * len(tests) : 2] = tests
    return _case(settings, *rest, *[x.literal(None, dt.STRING)] * (len(rest) % 2 == 0))


def _extreme(name: str, best: Callable[..., Any]) -> None:
    @rule(name)
    def typing(settings: Settings, *args: Expr) -> Expr:
        require_count(name, len(args), 2, math.inf)
        if len({arg.type is dt.STRING for arg in args if arg.type is not dt.VOID}) > 1:
            mismatch("DATA_DIFF_TYPES", f"the arguments of `{name}` must have one type")
        values = coercion.unified(name, settings, args)
        coercion.require_orderable(name, values[0].type)
        return call(name, settings, values, values[0].type, all(v.nullable for v in values))

    @code(name, strict=False)
    def pick(call: Call, *values: Any) -> Any:
        present = (value for value in values if value is not None)
        return best(present, key=ordering.key_of(call.type), default=None)


_extreme("greatest", max)
_extreme("least", min)

# Arithmetic


def _decimal_result(name: str, a: DataType, b: DataType, keeps_scale: bool) -> DataType:
    wholes, scale = (a.precision - a.scale, b.precision - b.scale), max(a.scale, b.scale)
    if name == "*":
        precision, scale = a.precision + b.precision + 1, a.scale + b.scale
    elif name == "/":
        scale = max(LEAST_SCALE, a.scale + b.precision + 1)
        precision = wholes[0] + b.scale + scale
    else:
        precision = scale + (max(wholes) + 1 if name in "+-" else min(wholes))
    if precision > dt.MOST_DIGITS and keeps_scale and name == "/":
        whole, scale = min(precision - scale, dt.MOST_DIGITS), min(scale, dt.MOST_DIGITS)
        excess = whole + scale - dt.MOST_DIGITS
        scale -= excess // 2 + 1 if excess > 0 else 0
    elif precision > dt.MOST_DIGITS and not keeps_scale:
        scale = max(dt.MOST_DIGITS - (precision - scale), min(scale, LEAST_SCALE))
    return dt.bounded(precision, scale)


def _operands(name: str, settings: Settings, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    kinds = {a.type, b.type} - {dt.VOID}
    if not all(kind.is_numeric or kind is dt.STRING for kind in kinds) or (
        kinds == {dt.STRING} and settings.is_ansi
    ):
        problem = "BINARY_OP_DIFF_TYPES" if len(kinds) == 2 else "BINARY_OP_WRONG_TYPE"
        mismatch(problem, f'{name} does not take "{a.type.sql}" and "{b.type.sql}"')
    if dt.STRING in kinds or not kinds:
        other = next(iter(kinds - {dt.STRING}), None)
        kind = other and settings.is_ansi and coercion.wider(settings, dt.STRING, other)
        a, b = (e if e.type.is_numeric else cast(settings, e, kind or dt.DOUBLE) for e in (a, b))
    a, b = (cast(settings, e, o.type) if e.type is dt.VOID else e for e, o in ((a, b), (b, a)))
    return coercion.narrowed(settings, a, b), coercion.narrowed(settings, b, a)


def _arithmetic(name: str) -> Callable[..., Expr]:
    def typing(settings: Settings, a: Expr, b: Expr) -> Expr:
        if intervals.concerns(a, b):
            return intervals.arithmetic(name, settings, a, b)
        a, b = _operands(name, settings, a, b)
        result = kind = coercion.wider(settings, a.type, b.type) or dt.DOUBLE
        if name == "div" and kind.is_floating:
            mismatch("BINARY_OP_WRONG_TYPE", "div takes whole numbers or decimals")
        if kind.name == "decimal" and settings.is_postgres and (name == "/" or kind.precision > 18):
            result = kind = dt.NUMERIC  # where Spark would round
        if kind.name == "decimal":
            kinds = coercion.as_decimal(a.type), coercion.as_decimal(b.type)
            result = _decimal_result(name, *kinds, settings.keeps_scale)
        else:
            if (
                name == "/"
                and not kind.is_decimal
                and not (settings.is_postgres and kind.is_integral)
            ):
                result = kind = dt.DOUBLE
            kinds = (dt.BIGINT,) * 2 if name == "div" and kind.is_integral else (kind, kind)
        args = cast(settings, a, kinds[0]), cast(settings, b, kinds[1])
        may_be_null = name not in "+-*" or (kind.is_decimal and not settings.is_ansi)
        nullable = may_be_null or settings.is_trying or a.nullable or b.nullable
        own = "div" if name == "/" and result.is_integral else name
        return call(own, settings, args, dt.BIGINT if name == "div" else result, nullable)

    return typing


def in_range(call: Any, value: Any) -> Any:
    """Return the exact result of `call` as a value of its type."""
    kind = call.type
    if kind.is_integral:
        if value in kind.bounds:
            return value
        if call.settings.is_ansi:
            overflow(f'{call.name} gives {value}, which does not fit in "{kind.sql}"')
        return casts.wrapped(value, kind)
    if kind.is_floating:
        return spelling.single(value) if kind is dt.FLOAT else value
    if (found := casts.fitted(value, kind)) is None:
        condition = "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION"
        overflow(f'{value} does not fit in "{kind.sql}"', condition)
    return found


def _ring(plain: Callable[[Any, Any], Any], exact: Callable[..., Decimal]) -> Callable[..., Any]:
    return lambda call, a, b: in_range(call, (exact if type(a) is Decimal else plain)(a, b))


def _require_divisor(call: Call, divisor: Any) -> None:
    if divisor == 0:
        condition = "REMAINDER_BY_ZERO" if call.name in ("%", "pmod") else "DIVIDE_BY_ZERO"
        fail(condition, "division by zero", "ArithmeticException", is_soft=True)


def quotient(a: Any, b: Any, kind: DataType) -> Decimal:
    """PostgreSQL keeps at least 16 digits, in blocks of four."""
    exact = EXACT.divide(a, b)
    if kind is not dt.NUMERIC:
        return exact
    (m, first), (n, second) = map(_leading_block, (Decimal(a), Decimal(b)))
    scales = (-Decimal(number).as_tuple().exponent for number in (a, b))  # type: ignore[operator]
    scale = max(POSTGRES_SCALE - 4 * (m - n - (first <= second)), *scales, 0)
    return exact.quantize(Decimal(1).scaleb(-scale), context=EXACT)


def _leading_block(number: Decimal) -> tuple[int, int]:
    weight = number.adjusted() // 4 if number else 0
    return weight, int(number.copy_abs().scaleb(-4 * weight, EXACT))


def _divide(call: Call, a: Any, b: Any) -> Any:
    _require_divisor(call, b)
    return a / b if type(a) is float else in_range(call, quotient(a, b, call.type))


def _whole_quotient(call: Call, a: Any, b: Any) -> Any:
    _require_divisor(call, b)
    return in_range(call, math.trunc(Fraction(a) / Fraction(b)))


def _remainder(call: Call, a: Any, b: Any) -> Any:
    _require_divisor(call, b)
    if type(a) is float:
        return math.fmod(a, b) if math.isfinite(a) else math.nan
    rest = EXACT.remainder(a, b)
    return int(rest) if type(a) is int else in_range(call, rest)


def _positive_remainder(call: Call, a: Any, b: Any) -> Any:
    rest = _remainder(call, a, b)
    if rest >= 0 or rest != rest:
        return rest
    return _remainder(call, EXACT.add(rest, b) if type(b) is Decimal else rest + b, b)


for _name, _function in {
    "+": _ring(operator.add, EXACT.add),
    "-": _ring(operator.sub, EXACT.subtract),
    "*": _ring(operator.mul, EXACT.multiply),
    "/": _divide,
    "%": _remainder,
    "pmod": _positive_remainder,
    "div": _whole_quotient,
}.items():
    code(_name, gives_null=True)(_function)
    rule(_name + " mod" * (_name == "%"))(_arithmetic(_name))


def _trying(sign: str, settings: Settings, *args: Expr) -> Expr:
    """The operands are still cast by the session's rules."""
    is_loose = not settings.is_ansi and not intervals.concerns(*args)
    given = (cast(settings, e, dt.DOUBLE) if is_loose and e.type is dt.STRING else e for e in args)
    if is_loose and sign != "/" and coercion.widest(settings, [e.type for e in args]) is dt.FLOAT:
        given = (cast(settings, e, dt.FLOAT) for e in args)
    return apply(sign, settings.trying, *given)


for _name, _sign in {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "mod": "%",
}.items():
    rule(f"try_{_name}")(lambda s, a, b, *, sign=_sign: _trying(sign, s, a, b))


def _signed(name: str, function: Callable[[Any], Any]) -> None:
    @rule(name)
    def typing(settings: Settings, a: Expr) -> Expr:
        if a.type is dt.CALENDAR and name != "abs":
            return a if name == "positive" else call("negative calendar", settings, [a], a.type)
        a = a if a.type.is_interval else expected(name, settings, a, "numeric")
        return a if name == "positive" else call(name, settings, [a], a.type)

    @code(name)
    def compute(call: Call, value: Any) -> Any:
        if type(value) is Decimal:
            if not value or (name == "abs" and value > 0):
                return value
            if len(value.as_tuple().digits) > NEGATED_DIGITS and not call.settings.is_postgres:
                raise OutOfModel(f"the negative of a decimal of over {NEGATED_DIGITS} digits")
            return value.copy_negate()
        if call.type.is_interval:
            return intervals.of_count(call, function(intervals.count_of(value)))
        return in_range(call, function(value))


_signed("negative", operator.neg)
_signed("abs", abs)
_signed("positive", operator.pos)


def _bitwise(name: str, function: Callable[[int, int], int]) -> None:
    @rule(name)
    def typing(settings: Settings, a: Expr, b: Expr) -> Expr:
        args = coercion.unified(name, settings, [a, b])
        args = [expected(name, settings, arg, "integral") for arg in args]
        return call(name, settings, args, args[0].type)

    code(name)(function)


_bitwise("&", operator.and_)
_bitwise("|", operator.or_)
_bitwise("^", operator.xor)
define("~ bitwise_not", "integral -> 0", operator.invert)
