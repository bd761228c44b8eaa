"""Arithmetic and casts, on operands that are not null. None means that a call is not modelled."""

import math

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.cells import Cell, present
from flowlaw.proofs.relations.context import Context
from flowlaw.proofs.relations.inputs import within
from flowlaw.proofs.relations.operations import floats
from flowlaw.spec.functions import casts
from flowlaw.spec.functions.operators import NEGATED_DIGITS
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import hazards
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Aggregation, Call, Expr
from flowlaw.spec.symbolic import rounding

NO_OVERFLOW = "overflow is left out: whole numbers and decimals are computed exactly"
FAILED = "failed"  # begins the name of the unknown that a failing operation gives
DAY = t.const(86_400 * 10**6)
MOST_ROWS = 10**10 - 1  # as Spark takes it, when it gives a sum of decimals ten more digits
_ZERO = t.const(0, t.REAL)
_RING = {"+": t.add, "-": t.sub, "*": t.mul}


def _failing(call: Call | Aggregation, fails: Term, result: Cell, *operands: Term) -> Cell:
    if call.settings.is_lenient:
        return cs.nullified(result, fails)
    failure = t.Symbol((FAILED, call.name), result.value.sort)(*operands)
    return cs.chosen(fails, present(failure), result)


def _unless_failed(value: Term) -> tuple[Term, Term]:
    """Return when `value` comes of a failure, and what it is otherwise."""
    if value.op == "ite" and cs.head(value.args[1]) == FAILED:
        return value.args[0], value.args[2]
    return t.FALSE, value


def _on_doubles(context: Context, call: Call, values: list[Term]) -> Cell:
    """What is computed of a division by zero fails with it."""
    (first, a), (second, b) = map(_unless_failed, values)
    if call.name == "/":
        quotient = present(floats.applied(context.m, "div", a, b))
        found = _failing(call, t.eq(b, _ZERO), quotient, a, b)
    else:
        b = floats.negated(context.m, b) if call.name == "-" else b
        found = present(floats.applied(context.m, "mul" if call.name == "*" else "add", a, b))
    if (inherited := t.or_(first, second)) is t.FALSE:
        return found
    own, value = _unless_failed(found.value)
    failure = t.Symbol((FAILED, call.name, "again"), t.REAL)(*values)
    return Cell(t.and_(found.null, t.not_(second)), t.ite(t.or_(inherited, own), failure, value))


def with_one_failure(value: Term) -> Term:
    """A failure that reaches a result is certain, so there it does not matter which it is."""
    options = t.subterms(value, into=lambda term: term.op == "ite" and term.sort == value.sort)
    failure = t.Symbol((FAILED,), value.sort)()
    failed = {term: failure for term in options if cs.head(term) == FAILED}
    return t.replace(value, failed, lambda term: term.op == "ite" and term.sort == value.sort)


def fitted(context: Context, call: Call | Aggregation, exact: Term) -> Cell:
    """Return the result of an operation that may overflow."""
    kind = call.type
    if not call.settings.is_lenient:
        context.m.assume(NO_OVERFLOW)
        if kind not in context.python_types or not isinstance(call, Call):
            return present(exact)
        # Python would go on where this fails, so the two must not be taken for the same.
        found = in_range(context, kind, present(exact)).value
        context.exact[found] = exact
        return present(found)
    if call.settings.is_trying or not kind.is_integral:
        return Cell(t.not_(_fits(context, kind, exact)), exact)
    return present(_wrapped(context, kind, exact))


def in_range(context: Context, kind: DataType, cell: Cell, *, is_stored: bool = False) -> Cell:
    """Return `cell` with an unknown in place of each whole number that is too large for it."""
    if cell.fields:
        each = zip(kind.parts, cell.fields, strict=True)
        fields = (in_range(context, part, field, is_stored=is_stored) for part, field in each)
        return cell._replace(fields=tuple(fields))
    if is_stored and kind is dt.BIGINT:
        context.m.assume(NO_OVERFLOW)
    elif kind.is_integral:
        other = t.Symbol(("too large", kind), t.INT)(cell.value)
        return Cell(cell.null, t.ite(_fits(context, kind, cell.value), cell.value, other))
    return cell


def _fits(context: Context, kind: DataType, value: Term) -> Term:
    context.needs_bounds = True
    if kind.is_integral:
        return within(kind, value)
    if kind is dt.NUMERIC:
        return t.TRUE
    bound = t.const(10 ** (kind.precision - kind.scale), t.REAL)
    return t.and_(t.lt(t.neg(bound), value), t.lt(value, bound))


def _wrapped(context: Context, kind: DataType, exact: Term) -> Term:
    low, size = t.const(kind.bounds.start), t.const(2 * kind.bounds.stop)
    around = t.add(t.mod(t.sub(exact, low), size), low)
    other = around if context.m.searching else t.Symbol(("wrapped", kind), t.INT)(exact)
    return t.ite(_fits(context, kind, exact), exact, other)


def rounded(context: Context, value: Term, scale: int) -> Term:
    """Round half away from zero."""
    if value.op == "real" and scale >= 0:
        return value
    if not (context.m.searching or t.is_const(value)):
        return t.Symbol(("rounded to", scale), t.REAL)(value)
    unit, half = t.const(10**scale, t.REAL), t.const(0.5)
    size = t.div(t.real(t.floor(t.add(t.mul(_absolute(value), unit), half))), unit)
    return t.ite(t.lt(value, t.zero_like(value)), t.sub(t.zero_like(size), size), size)


def _absolute(a: Term) -> Term:
    return t.ite(t.lt(a, t.zero_like(a)), t.sub(t.zero_like(a), a), a)


def as_double(context: Context, whole: Term) -> Term:
    found = rounding.converted(context.m, whole) if context.m.rounds else t.real(whole)
    if rounding.name_of(found) != "int":
        return found
    return rounding.applied(context.m, "int", *found.args, is_finite=True)


def quotient(context: Context, kind: DataType, a: Term, b: Term) -> Term:
    if kind is not dt.NUMERIC:
        return rounded(context, t.div(a, b), kind.scale)
    return t.div(a, b) if context.m.searching else t.Symbol("quotient", t.REAL)(a, b)


def _division(context: Context, call: Call, a: Term, b: Term) -> Cell | None:
    result: Cell
    if call.name == "/":
        exact = quotient(context, call.type, a, b)
        has_room = call.type.name == "decimal" and call.type.precision < dt.MOST_DIGITS
        result = present(exact) if has_room else fitted(context, call, exact)
    elif a.sort != t.INT:
        return None
    elif call.name == "div":
        is_positive = t.eq(t.le(t.ZERO, a), t.lt(t.ZERO, b))
        exact = t.ite(is_positive, t.floordiv(a, b), t.neg(t.floordiv(t.neg(a), b)))
        is_safe = t.is_const(b) and b.data != -1
        result = present(exact) if is_safe else fitted(context, call, exact)
    elif call.name == "%":
        size = _absolute(b)
        result = present(t.ite(t.le(t.ZERO, a), t.mod(a, size), t.neg(t.mod(t.neg(a), size))))
    elif t.is_const(b) and b.data > 0:
        result = present(t.mod(a, b))
    else:
        return None
    return _failing(call, t.eq(b, t.zero_like(b)), result, a, b)


def _is_like(arg: Expr, call: Call) -> bool:
    return isinstance(arg, Call) and arg.name in _RING and arg.settings is call.settings


def _ring(context: Context, call: Call, a: Term, b: Term) -> Cell:
    kind = call.type
    if kind in context.python_types:  # if an operand is too large, this fails with it
        operands = zip((a, b), call.args, strict=True)
        a, b = (context.exact.get(x, x) if _is_like(arg, call) else x for x, arg in operands)
    exact = _RING[call.name](a, b)
    if kind.name == "decimal":
        scales = [arg.type.scale for arg in call.args]
        if kind.scale < (sum(scales) if call.name == "*" else max(scales)):
            exact = rounded(context, exact, kind.scale)
        if kind.precision < dt.MOST_DIGITS:
            return present(exact)
    return fitted(context, call, exact)


def _room(kind: DataType) -> float:
    if kind.is_integral:
        return kind.bounds.stop
    return 10 ** (kind.precision - kind.scale) if kind.name == "decimal" else math.inf


def _largest(value: Term) -> float:
    """Return a bound on the size of an exact number, from the types of the columns in it."""

    def is_open(term: Term) -> bool:
        return term.op in ("add", "mul", "neg", "real", "ite") and term.sort != t.BOOL

    sizes: dict[Term, float] = {}
    for part in t.subterms(value, into=is_open):
        size = math.inf
        if part.op == "const" and part.sort in (t.INT, t.REAL):
            size = max(math.ceil(abs(part.data)), 1)
        elif cs.head(part) == cs.COLUMN:
            size = _room(part.data.name[1])
        elif family := c.family_of(part, c.SUM):
            size = MOST_ROWS * _largest(family.body)
        elif is_open(part):
            each = [sizes[arg] for arg in part.args]
            size = math.prod(each) if part.op == "mul" else sum(each)
            size = max(each[1:]) if part.op == "ite" else size
        sizes[part] = size if size < 10**dt.MOST_DIGITS else math.inf
    return sizes[value]


def day_of(instant: Term) -> Term:
    is_midnight = instant.op == "mul" and DAY in instant.args
    return instant.args[instant.args[0] is DAY] if is_midnight else t.floordiv(instant, DAY)


def is_utc(call: Call, *kinds: DataType) -> bool:
    return call.settings.zone == "UTC" or dt.TIMESTAMP not in kinds


def _cast(context: Context, call: Call, a: Term) -> Cell | None:
    source, target, settings = call.args[0].type, call.type, call.settings
    if source.is_moment and target.is_moment and is_utc(call, source, target):
        if source is dt.DATE:
            return present(t.mul(a, DAY))
        return present(day_of(a) if target is dt.DATE else a)
    if source is dt.BOOLEAN and (target.is_integral or target.is_floating):
        return present(t.as_int(a) if target.is_integral else t.real(t.as_int(a)))
    if source.is_integral and source is not dt.BIGINT and target is dt.TIMESTAMP:
        return present(t.mul(a, t.const(10**6)))
    if source.is_numeric and target is dt.BOOLEAN:
        return present(t.not_(t.eq(a, t.zero_like(a))))
    if not (source.is_numeric and target.is_numeric):
        return None
    if casts.is_lossless(source, target):
        return present(a if target.is_integral else t.real(a))
    if source.is_integral and target is dt.DOUBLE:
        return present(as_double(context, a) if source is dt.BIGINT else t.real(a))
    if source.is_floating or target.is_floating:
        return present(t.real(a)) if context.m.searching and target.is_floating else None
    if target.is_decimal:
        keeps_digits = source is not dt.NUMERIC and source.scale <= target.scale
        value = t.real(a) if keeps_digits else rounded(context, a, target.scale)
        if source.name == "decimal" and (
            source.precision - source.scale < target.precision - target.scale
        ):
            return present(value)
    elif source.is_integral:
        value = a
    else:
        whole = rounded(context, a, 0) if settings.is_postgres else a
        value = t.ite(t.lt(whole, t.zero_like(a)), t.neg(t.floor(t.neg(whole))), t.floor(whole))
        value = a.args[0] if a.op == "real" else value
    is_a_size = context.has_sizes and target is dt.INT and _largest(a) == MOST_ROWS
    if is_a_size or _largest(a) < _room(target):
        if c.comprehensions_in(a):
            context.m.assume(NO_OVERFLOW)
        return present(value)
    if settings.is_postgres and not settings.is_lenient:
        context.m.assume(NO_OVERFLOW)
        return present(value)
    if target.is_integral and not settings.is_ansi:
        return present(_wrapped(context, target, value))
    return _failing(call, t.not_(_fits(context, target, value)), present(value), value)


def _round(context: Context, call: Call, a: Term) -> Cell | None:
    source, digits = call.args[0].type, call.detail
    if digits < 0 or source.is_floating or source is dt.NUMERIC:
        return None
    if source.is_integral or digits >= source.scale:
        return present(a)
    if call.name == "round":
        return present(rounded(context, a, digits))
    if call.name == "bround" or digits:
        return None
    return present(t.real(t.floor(a) if call.name == "floor" else t.neg(t.floor(t.neg(a)))))


def whole_part(context: Context, call: Call, number: Term, divisor: int, otherwise: Cell) -> Cell:
    """A quotient of whole numbers that a double holds is never rounded to another whole number."""
    by = t.const(divisor)
    found, up = t.floordiv(number, by), t.neg(t.floordiv(t.neg(number), by))
    found = t.ite(t.lt(number, t.ZERO), up, found) if call.name == "cast" else found
    if call.args[0].args[0].args[0].type is not dt.BIGINT:
        return present(found)
    limit = t.const(rounding.LARGEST_WHOLE)
    is_exact = t.and_(t.lt(t.neg(limit), number), t.lt(number, limit))
    return cs.chosen(t.and_(is_exact, _fits(context, call.type, found)), present(found), otherwise)


def computed(context: Context, call: Call, values: list[Term]) -> Cell | None:
    name, kind = call.name, call.type
    if name == "cast":
        return _cast(context, call, *values)
    if kind is dt.FLOAT:
        return None
    match name:
        case "+" | "-" | "*" | "/" if kind is dt.DOUBLE:
            return _on_doubles(context, call, values)
        case "+" | "-" | "*":
            return _ring(context, call, *values)
        case "/" | "div" | "%" | "pmod":
            return _division(context, call, *values)
        case "negative" | "abs" if kind.is_floating:
            floats.note_range(context.m)
            (a,) = values
            is_turned = t.TRUE if name == "negative" else t.lt(a, _ZERO)
            return present(t.ite(is_turned, floats.negated(context.m, a), a))
        case "sqrt" if floats.are_unbounded(context.m):
            return present(floats.root(context.m, *values))
        case "power" if hazards.constant_number(call.args[1]) == 2:  # Java multiplies
            return present(floats.applied(context.m, "mul", values[0], values[0]))
        case "negative" | "abs" if kind.name == "decimal" and kind.precision > NEGATED_DIGITS:
            return None
        case "negative" | "abs":
            exact = t.neg(*values) if name == "negative" else _absolute(*values)
            return fitted(context, call, exact) if kind.is_integral else present(exact)
        case "signum":
            (a,), one = values, t.const(1, t.REAL)
            sign = t.ite(t.lt(_ZERO, a), one, t.ite(t.lt(a, _ZERO), t.neg(one), _ZERO))
            return present(t.ite(floats.parts(context.m, a).is_nan, cs.NAN, sign))
        case "round" | "bround" | "floor" | "ceil":
            return _round(context, call, values[0])
        case "plus_days":
            if call.args[1].reads:
                context.m.assume(NO_OVERFLOW)
            return present(t.add(*values))
        case "days_between":
            days = present(t.sub(*values))
            return in_range(context, kind, days) if kind in context.python_types else days
        case "elapsed" if is_utc(call, call.args[0].type):
            return present(t.mul(t.sub(*values), DAY if call.args[0].type is dt.DATE else t.ONE))
        case "shifted" if kind.is_interval or (
            kind.is_timestamp and call.args[1].type.name == "duration" and is_utc(call, kind)
        ):
            return present(t.add(*values))
    return None
