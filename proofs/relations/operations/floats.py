"""Arithmetic on floats that may be NaN or infinite.

NaN and the infinities are reals beyond all floats, so that they have Spark's order and equality.
An operation first settles what they give, and leaves the other cases to one on finite floats.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from flowlaw.proofs.relations import blocks as bs
from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.blocks import Block
from flowlaw.proofs.relations.cells import INFINITY, NAN, Cell
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import hazards
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.symbolic import rounding
from flowlaw.spec.symbolic.machine import Floats, Machine

FINITE = "floats are finite, since the job neither tests for NaN, makes it nor reads it from text"
IN_RANGE = "floats may be NaN or infinite, but no sum or product of finite ones overflows"
ONE_ZERO = "0.0 and -0.0 are taken for the same value"
_ZERO, _LOWEST = t.const(0, t.REAL), t.neg(INFINITY)
_SPECIAL = NAN, INFINITY, _LOWEST
_HIDDEN = t.Symbol("any float", t.REAL, lambda call: t.eq(call, call.args[0]), float)
_EXACT = {"add": t.add, "mul": t.mul, "div": t.div}


class Parts(NamedTuple):
    is_nan: Term
    is_highest: Term
    is_lowest: Term
    finite: Term  # means nothing where one of those holds

    @property
    def is_infinite(self) -> Term:
        return t.or_(self.is_highest, self.is_lowest)

    @property
    def is_zero(self) -> Term:
        return t.and_(*map(t.not_, self[:3]), t.eq(self.finite, _ZERO))

    @property
    def is_negative(self) -> Term:
        """It is not NaN."""
        return t.or_(self.is_lowest, t.and_(t.not_(self.is_highest), t.lt(self.finite, _ZERO)))

    @property
    def whole(self) -> Term:
        """The first test that holds decides."""
        number = t.ite(self.is_highest, INFINITY, t.ite(self.is_lowest, _LOWEST, self.finite))
        return t.ite(self.is_nan, NAN, number)


def are_unbounded(m: Machine) -> bool:
    return m.floats is Floats.UNBOUNDED


def require_no_ieee(m: Machine) -> None:
    if m.ieee:
        raise Unsupported('arithmetic on floats in a query gets no proof under floats="ieee"')


def note_range(m: Machine) -> None:
    m.assume(IN_RANGE if are_unbounded(m) else FINITE)


def expect_nan(m: Machine) -> None:
    """The inquiry asks again, with floats that may be NaN or infinite."""
    if not (are_unbounded(m) or m.searching or m.ieee):
        raise Unsupported(rounding.MAY_BE_NAN)


def constant(m: Machine, value: Any, kind: DataType) -> Cell:
    if hazards.is_special(value):
        expect_nan(m)
    return cs.constant(value, kind)


def _is_finite(term: Term) -> bool:
    if term.op == "call":
        return rounding.name_of(term) is not None and term.data.name.is_finite
    return _is_finite(term.args[0]) if term.op == "neg" else term.op == "real"


def parts(m: Machine, value: Term) -> Parts:
    if not are_unbounded(m):
        return Parts(t.FALSE, t.FALSE, t.FALSE, value)
    return _parts(value)


@functools.lru_cache(maxsize=1024)
def _parts(value: Term) -> Parts:
    found: dict[Term, Parts] = {}
    for term in t.subterms(value, into=lambda term: term.op == "ite" and term.sort == t.REAL):
        if term.op == "ite" and term.sort == t.REAL:
            test, (a, b) = term.args[0], (found[arg] for arg in term.args[1:])
            own = Parts(*(t.ite(test, p, q) for p, q in zip(a, b, strict=True)))
            others = [side.finite for side in (a, b) if side.finite not in _SPECIAL]
            found[term] = own._replace(finite=others[0]) if len(others) == 1 else own
            found[term] = found[term] if others else own._replace(finite=NAN)
        elif term.sort == t.REAL:
            nan, high, low = (t.FALSE if _is_finite(term) else t.eq(term, x) for x in _SPECIAL)
            found[term] = Parts(nan, high, low, term)
    return found[value]


def negated(m: Machine, value: Term) -> Term:
    a = parts(m, value)
    return Parts(a.is_nan, a.is_lowest, a.is_highest, t.neg(a.finite)).whole


def applied(m: Machine, name: str, first: Term, second: Term) -> Term:
    """`name` is "add", "mul" or "div". Whoever divides says what a divisor of 0 gives."""
    require_no_ieee(m)
    note_range(m)
    if not m.rounds:
        return _EXACT[name](first, second)
    a, b = parts(m, first), parts(m, second)
    finite = rounding.applied(m, name, a.finite, b.finite, is_finite=True)
    if not are_unbounded(m):
        return finite
    if name == "add":
        highest, lowest = t.or_(a.is_highest, b.is_highest), t.or_(a.is_lowest, b.is_lowest)
        undefined = t.or_(t.and_(a.is_highest, b.is_lowest), t.and_(a.is_lowest, b.is_highest))
    else:
        infinite, undefined = a.is_infinite, t.and_(a.is_infinite, b.is_infinite)
        if name == "mul":
            infinite = t.or_(a.is_infinite, b.is_infinite)
            undefined = t.or_(t.and_(a.is_infinite, b.is_zero), t.and_(a.is_zero, b.is_infinite))
        else:
            finite = t.ite(b.is_infinite, _ZERO, finite)
        agree = t.eq(a.is_negative, b.is_negative)
        highest, lowest = t.and_(infinite, agree), t.and_(infinite, t.not_(agree))
    return Parts(t.or_(a.is_nan, b.is_nan, undefined), highest, lowest, finite).whole


def root(m: Machine, value: Term) -> Term:
    a = parts(m, value)
    finite = rounding.applied(m, "sqrt", a.finite, is_finite=True)
    return Parts(t.or_(a.is_nan, a.is_negative), a.is_highest, t.FALSE, finite).whole


def total(m: Machine, rows: Sequence[Block], finite: Term) -> Term:
    """Return the sum of the first cells of `rows`, given that of their finite parts."""
    if not are_unbounded(m):
        return finite
    is_nan, highest, lowest = (
        bs.has_row(bs.where(row.holding(()), parts(m, row.cells[0].value)[i]) for row in rows)
        for i in range(3)
    )
    return Parts(t.or_(is_nan, t.and_(highest, lowest)), highest, lowest, finite).whole


def for_python(m: Machine, value: Term) -> Term:
    """The lifter takes a constant for a finite float, so it must not see the ones that are not."""
    return _HIDDEN(value) if are_unbounded(m) else value


def from_python(m: Machine, term: Term) -> Term:
    """Give their meaning to what the lifter knows of such floats only by name."""
    if not are_unbounded(m):
        return term
    new: dict[Term, Term] = {}
    for part in t.subterms(term, into=lambda part: part.data is not _HIDDEN):
        if part.data is _HIDDEN:
            new[part] = part.args[0]
        else:
            new[part] = _in_spark(m, part, tuple(new[arg] for arg in part.args))
    return new[term]


def _in_spark(m: Machine, term: Term, args: tuple[Term, ...]) -> Term:
    name, own = rounding.name_of(term), term.data.name if term.op == "call" else None
    if _is_finite(term):
        return t.rebuild(term, args)
    if own == "NaN":
        return parts(m, args[0]).is_nan
    if own == "infinite":  # which is how a program asks whether something has overflowed
        return t.or_(t.eq(args[0], INFINITY), t.eq(args[0], _LOWEST))
    if term.op == "neg" and term.sort == t.REAL:
        return negated(m, args[0])
    if term.op == "add" and args[0] is _ZERO:
        return args[1]
    if name in _EXACT:
        return applied(m, name, *args)
    if name == "sqrt":
        return root(m, args[0])
    if name == "pow" and args[1] is t.const(2):
        return applied(m, "mul", args[0], args[0])
    if name in ("int", "ratio"):
        return rounding.applied(m, name, *args, is_finite=True)
    found = t.rebuild(term, args)
    is_closed = term.op == "comprehension" and term.sort == t.REAL  # so it may have negated a NaN
    return t.ite(t.eq(found, t.neg(NAN)), NAN, found) if is_closed else found
