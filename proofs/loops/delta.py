"""Induction over the rounds of loops on a keyed solution, which may also carry a workset.

Two loops end with the same solution if they start with the same one, agree after the first round,
and agree after any round that follows one on which they agreed. Looking one round back is what
relates a workset to its solution, so nothing need be known of what a workset means.

A loop that has stopped counts as taking rounds that change nothing.
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flowlaw.proofs.folds.equality import row_by_row, same_bag, types_of
from flowlaw.proofs.folds.fold import Prover
from flowlaw.proofs.plans.rounds import DeclaredLoop, Round, State
from flowlaw.proofs.smt import instantiation
from flowlaw.proofs.smt.solver import STEADY
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter import unknowns
from flowlaw.spec.symbolic import bags
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.comparisons import Equality, Mode
from flowlaw.spec.symbolic.machine import Machine
from flowlaw.spec.symbolic.values import Items, Row

MOST_WIDENINGS = 6

Invariant = Callable[[State], Term]  # a state is the solution, and the workset if there is one


@dataclass(frozen=True)
class Loop:
    context: Term
    count: Term
    start: State
    examples: list[Any]  # a record of each part of the state
    some: Round  # from any state
    known: Term  # of the state before `some`
    following: Round  # from the state that `some` leaves, given `link`
    link: Term
    first: Round  # from the start, given `entry`
    entry: Term

    @property
    def has_workset(self) -> bool:
        return len(self.start) > 1


class Induction:
    """The keyed loops of one proof. Those that provably end alike share their unknown result."""

    def __init__(self, m: Machine, prover: Prover) -> None:
        self.m, self.prover = m, prover
        self.met: list[tuple[Loop, State]] = []

    def result(self, declared: DeclaredLoop) -> State:
        loop = self._summary(declared)
        result = self._any_state(f"keyed loop {len(self.met)}", loop.examples, tables=1)
        self._note("every round keeps the keys unique, cannot raise, and is independent of layout")
        for other, its_result in self.met:
            if not self._start_alike(loop, other):
                continue
            if loop.has_workset == other.has_workset:
                if self._step_alike(loop, other):
                    self._note("both loops start, step and stop alike: induction on the rounds")
                    return its_result
            elif self._stay_equal(loop, other):
                self._note("the bulk and the delta loop have one solution after the first round")
                self._note("if they have after a round, they have after the next: induction")
                self._note("once one loop stops, a round of the other changes nothing")
                result = its_result[0], *result[1:]
                break
        self.met.append((loop, result))
        return result

    def has_unique_keys(self, pairs: Items) -> bool:
        return all(_is_pair(row.value) for row in pairs.rows) and self._proves(
            unknowns.all_distinct(self.m, _keys(pairs))
        )

    def _note(self, step: str) -> None:
        self.prover.note(self.m, step)

    def _proves(self, *claims: Term) -> bool:
        return all(instantiation.proves(self.prover.solver, self.m.context, x) for x in claims)

    # One loop

    def _summary(self, declared: DeclaredLoop) -> Loop:
        m, count, start, take = self.m, declared.count, declared.start, declared.round_from
        examples = [self._example(part) for part in start]
        tables = self._leading_tables(start, examples)
        if not tables:
            m.refuse("the first solution of a loop may hold a key twice, or is not made of pairs")
        invariants = [f for f in self._candidates(start, tables) if self._proves(f(start))]
        for _ in range(MOST_WIDENINGS):
            state = self._any_state("round", examples, tables)
            known = t.and_(*(holds(state) for holds in invariants))
            with m.given(known):
                some = take(state)
                wider = [self._example(*parts) for parts in zip(state, some.after, strict=True)]
                if not (still := self._leading_tables(some.after[:tables], wider)):
                    m.refuse("a round may leave a key twice in the solution, or change its type")
                kept = [holds for holds in invariants if self._proves(holds(some.after))]
            if (kept, _forms(wider), still) == (invariants, _forms(examples), tables):
                break
            examples, invariants, tables = wider, kept, still
        else:
            m.refuse("the records of a loop keep changing their type")
        named = self._any_state("next round", examples, tables)[:tables]

        def from_state(source: State) -> tuple[State, Term]:
            """Tables get a name, which keeps the terms of the next round small."""
            state = *named, *source[tables:]
            equations = map(self._always_same, named, source)
            return state, t.and_(*equations, *(holds(state) for holds in invariants))

        (second, link), (initial, entry) = from_state(some.after), from_state(start)
        if tables == len(start):
            with m.given(t.and_(*(holds(named) for holds in invariants))):
                first = following = take(named)
        else:
            with m.given(t.and_(known, link)):
                following = take(second)
            with m.given(entry):
                first = take(initial)
        return Loop(m.context, count, start, examples, some, known, following, link, first, entry)

    def _leading_tables(self, state: State, examples: Sequence[Any]) -> int:
        """Return how many parts of `state`, from the first, hold one value for each key."""
        parts = zip(state, examples, strict=False)
        tables = (_is_pair(example) and self.has_unique_keys(part) for part, example in parts)
        return len(list(itertools.takewhile(bool, tables)))

    def _candidates(self, start: State, tables: int) -> Iterator[Invariant]:
        equal = Equality(self.m, Mode.SAME)
        yield lambda state: equal.subset(_keys(start[0]), _keys(state[0]))
        if tables > 1:
            yield lambda state: equal.subset(state[1].rows, state[0].rows)

    def _example(self, *sides: Items) -> Any:
        """Return a value that has each type that a record of `sides` has."""
        m = self.m
        values = [m.pruned(row.value) for side in sides for row in bags.opened(m, side.rows)]
        floats = [part for part in v.walk(tuple(values)) if v.class_of(part) is float]
        if floats and m.ieee:
            m.refuse("a loop holds floats whose rounding matters")
        if any(type(x) is float and not math.isfinite(x) for x in floats):
            m.refuse("a loop holds a float that is not finite")
        if not values:
            m.refuse("a loop starts from no data")
        return bags.any_of(values, lambda: m.fresh(t.BOOL))

    def _any_state(self, name: str, examples: Sequence[Any], tables: int) -> State:
        """Return any state. In its first `tables` parts, the value is a function of the key."""
        rows = [
            (_table if i < tables else unknowns.relation)(self.m, f"part {i} of {name}", example)
            for i, example in enumerate(examples)
        ]
        return tuple(bags.unordered([row]) for row in rows)

    # Two loops

    def _same_at_a_key(self, a: Items, b: Items) -> tuple[list[Term], Term]:
        """Return the variables of a key, and whether two tables agree on that key."""
        m, equal = self.m, Equality(self.m, Mode.SAME)
        keys = [row.value for row in (*_keys(a), *_keys(b))]
        if len(set(map(v.shape, keys))) != 1:
            m.refuse("the keys of two loops may differ in type")
        key, bound = _generic(m, keys[0])
        xs, ys = (bags.matching(m, side, key).rows for side in (a, b))
        return bound, t.and_(equal.subset(xs, ys), equal.subset(ys, xs))

    def _same(self, a: Items, b: Items) -> Term:
        """Return a claim: its key is free, and so stands for any."""
        return self._same_at_a_key(a, b)[1]

    def _always_same(self, a: Items, b: Items) -> Term:
        bound, same = self._same_at_a_key(a, b)
        return t.not_(c.exists(bound, t.not_(same)))

    def _same_workset(self, a: State, b: State) -> bool:
        m, solver = self.m, self.prover.solver
        return all(
            self._proves(row_by_row(m, x, y, Mode.SAME))
            or (all(map(self.has_unique_keys, (x, y))) and self._proves(self._same(x, y)))
            or all(solver.proves(m.context, claim, STEADY) for claim in same_bag(m, x, y))
            for x, y in zip(a[1:], b[1:], strict=True)
        )

    def _start_alike(self, a: Loop, b: Loop) -> bool:
        if v.shape(a.examples[0][0]) != v.shape(b.examples[0][0]):
            return False
        # The summary of `b` must hold on this path, and speak of the same unknown solutions.
        return self._proves(
            b.context,
            t.eq(a.count, b.count),
            self._same(a.some.before[0], b.some.before[0]),
            self._same(a.following.before[0], b.following.before[0]),
            self._same(a.start[0], b.start[0]),
        )

    def _step_alike(self, a: Loop, b: Loop) -> bool:
        if not all(map(self._same_workset, (a.start, a.some.before), (b.start, b.some.before))):
            return False
        with self.m.given(t.and_(a.known, b.known)):
            return self._proves(
                t.eq(a.some.goes_on, b.some.goes_on),
                self._same(a.some.after[0], b.some.after[0]),
            ) and self._same_workset(a.some.after, b.some.after)

    def _stay_equal(self, a: Loop, b: Loop) -> bool:
        with self.m.given(t.and_(a.entry, b.entry)):
            if not self._agree(_outcomes(a.first), _outcomes(b.first)):
                return False
        for (x, after_x), (y, after_y) in itertools.product(self._turns(a), self._turns(b)):
            with self.m.given(t.and_(a.known, b.known, x, y)):
                if not self._agree(after_x, after_y):
                    return False
        return True

    def _turns(self, loop: Loop) -> Iterator[tuple[Term, list[tuple[Term, Items]]]]:
        """Yield each way for a round to lead to the next solution, and what may follow it."""
        before, reached = loop.some.before[0], loop.following.before[0]
        yield t.and_(loop.some.goes_on, loop.link), _outcomes(loop.following)
        stays = self._always_same(before, reached)
        yield t.and_(t.not_(loop.some.goes_on), stays), [(t.TRUE, reached)]

    def _agree(self, left: list[tuple[Term, Items]], right: list[tuple[Term, Items]]) -> bool:
        return all(
            self._proves(t.implies(t.and_(x, y), self._same(a, b)))
            for (x, a), (y, b) in itertools.product(left, right)
        )


def _outcomes(taken: Round) -> list[tuple[Term, Items]]:
    """Return the solution that a round leaves, if it is taken and if it is not."""
    return [(taken.goes_on, taken.after[0]), (t.not_(taken.goes_on), taken.before[0])]


def _generic(m: Machine, example: Any) -> tuple[Any, list[Term]]:
    return bags.generic(m, example) or m.refuse("the records of a loop hold collections")


def _table(m: Machine, name: str, example: Any) -> Row:
    (key, bound), (value, fields) = (_generic(m, part) for part in example)
    values = {x: t.Symbol(f"{name}.{i}", x.sort)(*bound) for i, x in enumerate(fields)}
    present = t.Symbol(f"is a key of {name}", t.BOOL)(*bound)
    return Row(tuple(bound), present, (key, v.substitute(value, values)))


def _is_pair(value: Any) -> bool:
    """Its key must have one type, for keys that are equal to be the same."""
    if type(value) is not tuple or len(value) != 2:
        return False
    return not any(isinstance(part, v.Choice | v.Box) for part in v.walk(value[0]))


def _keys(pairs: Items) -> Sequence[Row]:
    return bags.project(pairs, operator.itemgetter(0)).rows


def _forms(examples: Sequence[Any]) -> list[Any]:
    return list(map(types_of, examples))
