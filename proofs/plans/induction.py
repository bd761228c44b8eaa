"""Loops with an unknown number of rounds.

The step runs once, on a bag that stands for the data of any round. If it only moves each field
along a line, the loop has a closed form. Otherwise its result is an unknown bag, which two loops
share if they start alike, stop alike, and take alike steps: by induction, they then end alike.
"""

import operator
from dataclasses import dataclass
from typing import Any

from flowlaw.proofs.folds.equality import forms, same_bag, types_of
from flowlaw.proofs.folds.fold import MOST_WIDENINGS, Prover
from flowlaw.proofs.plans.rounds import DeclaredLoop
from flowlaw.proofs.smt.solver import STEADY
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter import unknowns
from flowlaw.spec.symbolic import bags
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine
from flowlaw.spec.symbolic.values import Items


@dataclass(frozen=True)
class Loop:
    name: str  # of its state
    context: Term  # the path on which its invariant holds at the start
    count: Term
    start: Items
    state: Items  # the data of any round
    invariant: Term
    goes_on: Term
    stepped: Items
    result: Items


def _has_unique_keys(m: Machine, items: Items) -> Term:
    if not all(isinstance(row.value, tuple) and row.value for row in items.rows):
        return t.FALSE
    return unknowns.all_distinct(m, bags.project(items, operator.itemgetter(0)).rows)


def _has_unique_records(m: Machine, items: Items) -> Term:
    return unknowns.all_distinct(m, items.rows)


def _either(m: Machine, *sides: Items) -> Any:
    values = [m.pruned(row.value) for side in sides for row in bags.opened(m, side.rows)]
    return bags.any_of(values, lambda: m.fresh(t.BOOL))


def after_rounds(m: Machine, prover: Prover, loop: DeclaredLoop) -> Items:
    def proves(*claims: Term) -> bool:
        return all(prover.solver.proves(m.context, claim, STEADY) for claim in claims)

    count, (start,) = loop.count, loop.start
    if not start.rows:
        m.refuse("a loop of unknown length starts from no data")
    example = _either(m, start)
    invariants = [f for f in (_has_unique_keys, _has_unique_records) if m.proves(f(m, start))]
    for _ in range(MOST_WIDENINGS):
        name = f"round {m.driver_level} {[repr(v.shape(x)) for _, x in v.variants(example)]}"
        state = bags.unordered([unknowns.relation(m, name, example)])
        # One that cannot be stated of this state comes out false, and from that all would follow.
        invariants = [holds for holds in invariants if holds(m, state) is not t.FALSE]
        invariant = t.and_(*(holds(m, state) for holds in invariants))
        with m.given(invariant):
            taken = loop.round_from((state,))
            (stepped,), goes_on = taken.after, taken.goes_on
            kept = [holds for holds in invariants if proves(holds(m, stepped))]
            wider = _either(m, state, stepped)
        if kept == invariants and types_of(wider) == types_of(example):
            break
        example, invariants = wider, kept
    else:
        m.refuse("the records of a loop keep changing their type")
    if goes_on is t.TRUE and (closed := _closed_form(m, count, start, state, stepped)):
        prover.note(m, "each round moves each field along a line, so the loop has a closed form")
        return closed
    earlier: list[Loop] = prover.loops
    for other in earlier:
        if other.name != name or forms(other.state) != forms(state):
            continue
        if proves(other.context, t.eq(count, other.count), *same_bag(m, start, other.start)):
            with m.given(t.and_(invariant, other.invariant)):
                if proves(t.eq(goes_on, other.goes_on), *same_bag(m, stepped, other.stepped)):
                    prover.note(m, "both loops start, step and stop alike: induction on the rounds")
                    return other.result
    result = bags.unordered([unknowns.relation(m, f"loop {len(prover.loops)}", example)])
    known = t.and_(*(holds(m, result) for holds in invariants))
    prover.solver.facts.append(t.implies(m.context, known))
    earlier.append(Loop(name, m.context, count, start, state, invariant, goes_on, stepped, result))
    prover.note(m, "every round of the loop is independent of layout")
    return result


def _closed_form(
    m: Machine, count: Term, start: Items, state: Items, stepped: Items
) -> Items | None:
    """If a round maps each field x to a * x + b, n rounds give a**n * x + b * (1 + a + ...)."""
    if len(stepped.rows) != 1 or len(stepped.rows[0].vars) != 1:
        return None
    (before,), (after,) = state.rows, stepped.rows
    if after.vars[0].sort != before.vars[0].sort or m.ieee:
        return None
    after = v.substitute(after, {after.vars[0]: before.vars[0]})
    shapes = {v.shape(row.value) for row in (before, after, *start.rows)}
    if after.guard is not before.guard or len(shapes) > 1:
        return None
    rules: list[tuple[Term, Term] | None] = []
    for x, y in zip(_scalars(before.value), _scalars(after.value), strict=True):
        if x is y:
            rules.append(None)
        elif x.sort not in (t.INT, t.REAL) or (line := _line(m, x, y)) is None:
            return None
        else:
            rules.append(line)

    def advanced(x: Term, a: Term, b: Term) -> Term:
        if a.data == 1:
            return t.plus(x, t.times(b, count))
        power = t.Symbol("int power", t.INT, compute=operator.pow)(t.const(int(a.data)), count)
        rounds = t.floordiv(t.sub(power, t.ONE), t.const(int(a.data) - 1))
        return t.plus(t.times(power, x), t.times(b, rounds))

    def finish(value: Any) -> Any:
        fields = zip(_scalars(value), rules, strict=True)
        ends = [x if r is None else advanced(x, *r) for x, r in fields]
        return _with_scalars(value, ends)

    return bags.project(start, finish)


def _line(m: Machine, x: Term, y: Term) -> tuple[Term, Term] | None:
    """Return a whole number a, and b, with y == a * x + b. Neither may depend on the data."""
    b, at_one = (t.replace(y, {x: t.const(n, x.sort)}, lambda _: True) for n in (0, 1))
    if b.free or any(part.op == "comprehension" for part in t.subterms(y)):
        return None
    slopes = [t.sub(at_one, b).data, 1] if t.is_const(at_one, b) else [1]
    for a in (t.const(n, x.sort) for n in slopes if n == int(n)):
        if m.proves(t.eq(y, t.add(t.mul(a, x), b))):
            return a, b
    return None


def _scalars(value: Any) -> list[Term]:
    if v.is_scalar(value):
        return [v.as_term(value)]
    return [term for part in v.parts(value) or () for term in _scalars(part)]


def _with_scalars(value: Any, terms: list[Term]) -> Any:
    if v.is_scalar(value):
        return terms.pop(0)
    fields = v.parts(value)
    return (
        value if fields is None else v.with_parts(value, [_with_scalars(f, terms) for f in fields])
    )
