"""`Decimal` values, on which adding, subtracting and multiplying are exact."""

import decimal
import functools
import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, ClassVar

from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic import widths
from flowlaw.spec.symbolic.machine import Deferred, Machine

DIGITS = 28
UNIT = widths.SCALE
LONGEST_CONSTANT = 12  # digits. A longer one leaves too few for exact results
LONGEST_PRODUCT = 20  # digits, as of three inputs. The rest are for sums of such products
EXACT = f"a Decimal input is finite, and sums of products of three fit in {DIGITS} digits"
_ROUNDINGS = {getattr(decimal, name) for name in dir(decimal) if name.startswith("ROUND_")}


@dataclass(frozen=True, eq=False)
class Amount(Deferred):
    """The value is `units / UNIT`. The other fields show only in text, as in 1.50 and -0."""

    units: Any
    exponent: Any = 0
    is_minus_zero: Any = False
    stands_for: ClassVar[Any] = Decimal

    def opened(self, m: Machine) -> Any:
        m.refuse("this use of a Decimal is not modelled")

    @property
    def terms(self) -> list[Term]:
        return [v.as_term(x) for x in (self.units, self.exponent, self.is_minus_zero)]

    @property
    def is_signed(self) -> Term:
        units, _, is_minus_zero = self.terms
        return t.or_(t.lt(units, t.ZERO), is_minus_zero)


def from_decimal(number: Decimal) -> Amount:
    is_minus_zero = number.is_signed() and not number
    return Amount(int(Fraction(number) * UNIT), number.as_tuple().exponent, is_minus_zero)


def to_decimal(units: int, exponent: int, is_minus_zero: bool) -> Decimal:
    exponent = max(exponent, -DIGITS)
    while units % 10 ** (DIGITS + exponent):
        exponent -= 1
    digits = abs(units) // 10 ** (DIGITS + exponent)
    if digits >= UNIT:
        raise OverflowError(f"a Decimal has over {DIGITS} digits")
    return Decimal(f"{'-' * (units < 0 or is_minus_zero)}{digits}e{exponent}")


def require_defaults(m: Machine) -> None:
    if m.searching or m.executing or m.ieee:
        m.refuse('Decimals are modelled only in proofs, and not under floats="ieee"')
    now, usual = decimal.getcontext(), decimal.Context(DIGITS, decimal.ROUND_HALF_EVEN)
    if (now.prec, now.rounding, now.traps) != (usual.prec, usual.rounding, usual.traps):
        m.refuse("the context of Decimals is changed, and a worker may have either")


def lifted(m: Machine, value: Any) -> Any:
    """Return a constant Decimal in the form of an unknown one, so that the two can be merged."""
    is_proving = not (m.searching or m.executing or m.ieee)
    return (amount_of(value) or value) if is_proving and type(value) is Decimal else value


def amount_of(value: Any) -> Amount | None:
    """Return a number as a Decimal takes it, if that is exact."""
    if type(value) is Decimal and value.is_finite():
        _, digits, exponent = value.as_tuple()
        is_short = max(len(digits), abs(int(exponent))) <= LONGEST_CONSTANT
        return from_decimal(value) if is_short else None
    if v.class_of(value) in (bool, int):
        return Amount(v.lower(t.mul(t.as_int(v.as_term(value)), t.const(UNIT))))
    return value if isinstance(value, Amount) else None


def _made(m: Machine, *terms: Term) -> Amount:
    require_defaults(m)
    m.assume(EXACT)
    return Amount(*map(v.lower, terms))


def _is_zero(units: Term) -> Term:
    return t.eq(units, t.ZERO)


def arithmetic(m: Machine, op: str, a: Amount, b: Amount) -> Amount | None:
    (x, e, minus_x), (y, f, minus_y) = a.terms, b.terms
    least = t.ite(t.le(e, f), e, f)
    if op == "add":
        return _made(m, t.add(x, y), least, t.and_(minus_x, minus_y))
    if op == "sub":
        return _made(m, t.sub(x, y), least, t.and_(minus_x, _is_zero(y), t.not_(minus_y)))
    if op != "mul":
        return None
    signs_differ = t.not_(t.eq(a.is_signed, b.is_signed))
    is_minus_zero = t.and_(t.or_(_is_zero(x), _is_zero(y)), signs_differ)
    # What a loop carries may be a product already. A long one rounds, and so has no exact rule.
    if widths.digits(units := _product(x, y), scaled=True, unknown=math.inf) > LONGEST_PRODUCT:
        return None
    if t.is_const(e, f) and e.data + f.data < -DIGITS:
        return None
    return _made(m, units, t.add(e, f), is_minus_zero)


def _product(x: Term, y: Term) -> Term:
    for one, other in ((x, y), (y, x)):
        if one.op == "mul" and one.args[1] is t.const(UNIT):  # an int
            return t.mul(other, one.args[0])
        if t.is_const(one):
            factor = Fraction(one.data, UNIT)
            scaled = t.mul(other, t.const(factor.numerator))
            whole = factor.denominator == 1
            return scaled if whole else t.floordiv(scaled, t.const(factor.denominator))
    return t.floordiv(t.mul(x, y), t.const(UNIT))


def unary(m: Machine, op: str, a: Amount) -> Amount | None:
    units, exponent, _ = a.terms
    size = t.ite(t.lt(units, t.ZERO), t.neg(units), units)
    result = {"pos": units, "neg": t.neg(units), "abs": size}.get(op)
    return None if result is None else _made(m, result, exponent, t.FALSE)


def _rounded(exponent: int, rounding: str, units: int) -> int:
    wide = decimal.Context(decimal.MAX_PREC, rounding)
    result = Decimal(f"{units}e-{DIGITS}").quantize(Decimal(f"1e{exponent}"), context=wide)
    return int(Fraction(result) * UNIT)


def quantized(m: Machine, a: Amount, exponent: Any, rounding: Any) -> Amount | None:
    rounding = rounding or decimal.ROUND_HALF_EVEN
    is_known = type(exponent) is int and abs(exponent) <= LONGEST_CONSTANT
    if not (is_known and type(rounding) is str and rounding in _ROUNDINGS):
        return None
    compute = functools.partial(_rounded, exponent, rounding)
    units = t.Symbol(("quantize", exponent, rounding), t.INT, compute=compute)(a.terms[0])
    if t.is_const(a.terms[0]):
        units = t.const(compute(a.units))
    limit = t.const(10 ** (2 * DIGITS + exponent))
    m.raise_if(t.or_(t.le(limit, units), t.le(units, t.neg(limit))), decimal.InvalidOperation)
    return _made(m, units, t.const(exponent), t.and_(_is_zero(units), a.is_signed))
