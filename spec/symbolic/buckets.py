"""Keys that name a bucket of numbers, such as a window of time.

Sums over keys are compared key by key. So `t - t % 60`, `t // 60` and a window's two ends in any
unit must all become the same variable, which is the number of the bucket.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term

Linear = dict[Term, int]  # the factor of each term. That of `t.ONE` is the constant


def _sum(*scaled: tuple[int, Linear]) -> Linear:
    total: Counter[Term] = Counter()
    for scale, form in scaled:
        total.update({term: scale * factor for term, factor in form.items()})
    return {term: factor for term, factor in total.items() if factor}


def _term(form: Linear) -> Term:
    return t.plus(*(t.mul(t.const(factor), term) for term, factor in form.items()))


def _quotient(form: Linear, divisor: int) -> Linear:
    """Return `form // divisor` in lowest terms."""
    common = math.gcd(divisor, *(factor for term, factor in form.items() if term is not t.ONE))
    form, divisor = {term: factor // common for term, factor in form.items()}, divisor // common
    whole, rest = divmod(form.pop(t.ONE, 0), divisor)
    if divisor > 1:
        form = {t.floordiv(t.plus(_term(form), t.const(rest)), t.const(divisor)): 1}
    return _sum((1, form), (whole, {t.ONE: 1}))


def _linear(term: Term) -> Linear:
    match term.op, term.args:
        case "const", _:
            return _sum((term.data, {t.ONE: 1}))
        case "add", parts:
            return _sum(*((1, _linear(part)) for part in parts))
        case "neg", (part,):
            return _sum((-1, _linear(part)))
        case "mul", (a, b) if t.is_const(a) or t.is_const(b):
            return _sum((a.data, _linear(b)) if t.is_const(a) else (b.data, _linear(a)))
        case "floordiv", (a, b) if t.is_const(b) and b.data > 1:
            return _quotient(_linear(a), b.data)
        case "mod", (a, b) if t.is_const(b) and b.data > 0:
            return _sum((1, form := _linear(a)), (-b.data, _quotient(form, b.data)))
    return {term: 1}


def _bucket(value: Any) -> tuple[int, Term, int] | None:
    """Return `a`, `n` and `b` if `value` is `a * n + b`, for a quotient `n` and a positive `a`."""
    if not isinstance(value, Term) or value.sort != t.INT:
        return None
    if not any(part.op in ("floordiv", "mod") for part in t.subterms(value)):
        return None
    form = _linear(value)
    shift = form.pop(t.ONE, 0)
    match list(form.items()):
        case [(number, scale)] if number.op == "floordiv" and scale > 0:
            return scale, number.args[0] if number.args[1] is t.ONE else number, shift
    return None


def _leaves(value: Any) -> list[Any]:
    return [x for part in value for x in _leaves(part)] if type(value) is tuple else [value]


def _like(value: Any, leaves: Iterator[Any]) -> Any:
    return tuple(_like(part, leaves) for part in value) if type(value) is tuple else next(leaves)


def numbers_of(column: Sequence[Any]) -> tuple[tuple[Term, ...], int, int] | None:
    """Return `n` for each value, `a` and `b`, such that each is `a * n + b`."""
    found = list(filter(None, map(_bucket, column)))
    if len(found) < len(column) or len({(a, b % a) for a, _, b in found}) > 1:
        return None
    scale, _, shift = found[0]
    return tuple(t.plus(n, t.const((b - shift) // a)) for a, n, b in found), scale, shift


def bound(number: Any, scale: int, shift: int) -> Any:
    """Return `scale * number + shift`. A division by 1 lets a later grouping see the bucket."""
    if (scale, shift) == (1, 0):
        return number
    return t.plus(t.mul(t.const(scale), t.floordiv(number, t.ONE)), t.const(shift))


def numbered(keys: Sequence[Any]) -> tuple[list[Any], Callable[[Any], Any]] | None:
    """Return `keys` as flat tuples with one number for each bucket, and the way back.

    Two keys are equal just if their tuples are. Return None if nothing is gained.
    """
    if len({repr(_like(key, iter(int, 1))) for key in keys}) > 1:
        return None
    columns: list[tuple[Any, ...]] = []
    ways: list[tuple[int, int, int]] = []  # the column of each leaf, and its `a` and `b`
    places: dict[tuple[Term, ...], int] = {}
    for column in zip(*map(_leaves, keys), strict=True):
        found = numbers_of(column)
        place = places.setdefault(found[0], len(columns)) if found else len(columns)
        columns += [found[0] if found else column] * (place == len(columns))
        ways.append((place, *found[1:]) if found else (place, 1, 0))
    if ways == [(place, 1, 0) for place in range(len(ways))]:
        return None

    def key_of(flat: Any) -> Any:
        return _like(keys[0], (bound(flat[place], a, b) for place, a, b in ways))

    return list(zip(*columns, strict=True)), key_of
