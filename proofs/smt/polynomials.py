"""Identities between rational functions, which SymPy settles and Z3 does not."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import sympy

from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term

MOST_CASES = 32
_ARITHMETIC = ("add", "neg", "mul", "div", "real")


def _is_arithmetic(term: Term) -> bool:
    return term.op in _ARITHMETIC


def identities(equation: Term, answers: Callable[[Term], list[Term]]) -> Iterator[Term]:
    """Yield true statements, each giving conditions under which `equation` holds."""
    return (t.implies(condition, equation) for condition in conditions(equation, answers))


def conditions(equation: Term, answers: Callable[[Term], list[Term]]) -> Iterator[Term]:
    """`answers` says which truth values of a test in `equation` are worth looking at."""
    if equation.op != "eq":
        yield equation
        return
    inside = t.subterms(*equation.args, into=lambda x: _is_arithmetic(x) or x.op == "ite")
    tests = list(dict.fromkeys(x.args[0] for x in inside if x.op == "ite" and x.sort != t.BOOL))
    for picked in itertools.islice(itertools.product(*map(answers, tests)), MOST_CASES):
        case = dict(zip(tests, picked, strict=True))
        condition = _equal_where(*(t.replace(side, case, lambda _: True) for side in equation.args))
        if condition is not None:
            yield t.and_(*map(t.eq, tests, picked), condition)


def _equal_where(a: Term, b: Term) -> Term | None:
    """Return that no divisor is 0, if `a` and `b` are equal wherever that holds."""
    terms = list(t.subterms(a, b, into=_is_arithmetic))
    atoms = [term for term in terms if not _is_arithmetic(term) and term.op != "const"]
    field, *names = sympy.field([f"x{i}" for i in range(len(atoms) + 1)], sympy.QQ)
    values: dict[Term, Any] = dict(zip(atoms, names, strict=False))
    divisors = []
    for term in (term for term in terms if term not in values):
        x, y, *_ = *(values[arg] for arg in term.args), None, None
        if term.op == "const":
            values[term] = field(sympy.QQ(*term.data.as_integer_ratio()))
        elif term.op == "div":
            # Noted before SymPy sees it, since it would cancel x / x.
            divisors.append(term.args[1])
            if y == 0:
                return None
            values[term] = x / y
        elif term.op in ("neg", "real"):
            values[term] = -x if term.op == "neg" else x
        else:
            values[term] = x + y if term.op == "add" else x * y
    if values[a] != values[b]:
        return None
    return t.and_(*(t.not_(t.eq(divisor, t.zero_like(divisor))) for divisor in divisors))
