"""How many digits an int may need where the inputs are ordinary. Only products make it long."""

import math

from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term

OF_AN_INPUT = 6
SCALE = 10**28


def digits(root: Term, scaled: bool = False, unknown: float = OF_AN_INPUT) -> float:
    """A `scaled` int has its zeros at the end for free. A variable counts as `unknown`."""
    return _digits(root, scaled, unknown, {})[root]


def _digits(
    root: Term, scaled: bool, unknown: float, known: dict[Term, float]
) -> dict[Term, float]:
    """Return the digits of each part of `root`, given those that are `known`."""
    for term in t.subterms(root, into=lambda x: x not in known):
        if term in known:
            continue
        sizes = [known[arg] for arg in term.args]
        if term.sort != t.INT:
            known[term] = 0
        elif term.op == "const":
            text = str(abs(term.data)).rstrip("0" * scaled) or "1"
            known[term] = math.log10(max(int(text), 1))
        elif term.op == "mul":
            known[term] = sum(sizes)
        elif term.op == "floordiv" and t.is_const(divisor := term.args[1]) and divisor.data > 0:
            known[term] = max(sizes[0] + _gain(divisor.data, sizes[1], scaled), 0)
        elif term.op in ("mod", "floordiv"):
            known[term] = sizes[term.op == "mod"]
        elif family := c.family_of(term):
            known[term] = _inside(family, sizes, scaled)
        elif term.op == "call":
            known[term] = math.inf if _multiplies(term) else OF_AN_INPUT
        else:
            known[term] = unknown if term.op == "var" else max(sizes, default=0)
    return known


def _gain(divisor: int, size: float, scaled: bool) -> float:
    """Dividing a scaled int adds places: an eighth is 0.125. The scale itself adds none."""
    if not scaled:
        return -size
    return 0 if divisor >= SCALE else max(math.log10(divisor), size * math.log(5, 2))


def _inside(family: c.Family, sizes: list[float], scaled: bool) -> float:
    parts = _digits(family.body, scaled, OF_AN_INPUT, dict(zip(family.params, sizes, strict=True)))
    if family.monoid == c.SUM:
        return max(parts[family.body], OF_AN_INPUT)
    tests = (x for x in parts if c.family_of(x, c.ANY))  # of what a value is picked from
    inner = (_inside(x.data.family, [parts[arg] for arg in x.args], scaled) for x in tests)
    return max(OF_AN_INPUT, *parts.values(), *inner)


def _multiplies(call: Term) -> bool:
    """Return whether `call` is a power, or a fold whose rule holds a product."""
    if str(call.data) != "fold":
        return str(call.data) == "int power"
    return any(x.op == "mul" for x in t.subterms(call.args[0].data.family.body))
