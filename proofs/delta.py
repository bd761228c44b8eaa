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

from flowlaw.proofs.folds import Prover
from flowlaw.proofs.lemmas import Effort
from flowlaw.proofs.sharing import row_by_row, same_bag
from flowlaw.proofs.solver import QUICK, STEADY
from flowlaw.spec import terms as t
from flowlaw.spec.lifter import bags, loops, unknowns
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.compare import Equality, Mode
from flowlaw.spec.lifter.machine import Machine
from flowlaw.spec.lifter.values import Items, Row
from flowlaw.spec.terms import Term

MOST_WIDENINGS = 6
# With unique keys, solutions are compared as sets, and no sums need be related.
DEEP = (*QUICK, Effort(6, 400_000), Effort(12, 2_000_000))

State = tuple[Items, ...]  # the solution, and the workset if there is one
Invariant = Callable[[State], Term]


@dataclass(frozen=True)
class Round:
    before: State
    goes_on: Term
    after: State

    @property
    def outcomes(self) -> list[tuple[Term, Items]]:
        """The solution that the round leaves, if it is taken and if it is not."""
        return [(self.goes_on, self.after[0]), (t.not_(self.goes_on), self.before[0])]


@dataclass(frozen=True)
class Loop:
    context: Term
    count: Term
    examples: list[Any]  # a record of each part of the state
    first: Round
    some: Round  # from any state
    following: Round  # from any solution, with the workset that `some` leaves
    known: Term  # of the state before `some`
    known_next: Term  # of the state before `following`, if `some` was taken

    @property
    def has_workset(self) -> bool:
        return len(self.examples) > 1


class Induction:
    """The keyed loops of one proof. Those that provably end alike share their unknown result."""

    def __init__(self, m: Machine, prover: Prover) -> None:
        self.m, self.prover = m, prover
        self.met: list[tuple[Loop, State]] = []

    def result(self, count: Term, start: State, take: Callable[[State], Round]) -> State:
        loop = self._summary(count, start, take)
        result = self._any_state(f"keyed loop {len(self.met)}", loop.examples)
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

    def _note(self, step: str) -> None:
        self.prover.note(self.m, step)

    def _proves(self, *claims: Term, efforts: Sequence[Effort] = DEEP) -> bool:
        return all(self.prover.solver.proves(self.m.context, x, efforts) for x in claims)

    # One loop

    def _summary(self, count: Term, start: State, take: Callable[[State], Round]) -> Loop:
        m, where = self.m, self.m.where
        if not all(part.rows for part in start):
            m.refuse("a loop starts from no data")
        examples = [self._example(part) for part in start]
        self._require_pairs(examples[0])
        if not self._proves(self._unique_keys(start[0])):
            m.refuse("the first solution of a loop may hold a key twice")
        invariants = [f for f in self._candidates(start) if self._proves(f(start), efforts=QUICK)]
        for _ in range(MOST_WIDENINGS):
            state = self._any_state("round", examples)
            known = t.and_(*(holds(state) for holds in invariants))
            with m.given(known):
                some = take(state)
                if not _holds_pairs(some.after[0]):
                    m.refuse("a round of a loop gives a solution that is not made of pairs")
                kept = [holds for holds in invariants if self._proves(holds(some.after))]
                wider = [self._example(*parts) for parts in zip(state, some.after, strict=True)]
            if kept == invariants and _forms(wider) == _forms(examples):
                break
            examples, invariants = wider, kept
        else:
            m.refuse("the records of a loop keep changing their type")
        next_state = self._any_state("next round", examples)[0], *some.after[1:]
        known_next = t.and_(*(holds(next_state) for holds in invariants))
        with m.given(known):
            if not self._proves(self._unique_keys(some.after[0])):
                m.refuse("a round of a loop may leave a key twice in the solution")
            with m.given(known_next):
                following = take(next_state)
        first = take(start)
        m.where = where
        return Loop(m.context, count, examples, first, some, following, known, known_next)

    def _candidates(self, start: State) -> Iterator[Invariant]:
        equal = Equality(self.m, Mode.SAME)
        yield lambda state: equal.subset(_keys(start[0]), _keys(state[0]))
        if len(start) > 1 and _forms([self._example(start[0])]) == _forms([self._example(start[1])]):
            yield lambda state: self._unique_keys(state[1])
            yield lambda state: equal.subset(state[1].rows, state[0].rows)

    def _unique_keys(self, pairs: Items) -> Term:
        return unknowns.all_distinct(self.m, _keys(pairs)) if _holds_pairs(pairs) else t.FALSE

    def _example(self, *sides: Items) -> Any:
        """Return a value that has each type that a record of `sides` has."""
        m = self.m
        values = [m.pruned(row.value) for side in sides for row in bags.opened(m, side.rows)]
        floats = [part for part in v.walk(tuple(values)) if v.class_of(part) is float]
        if floats and (m.ieee or not m.ignores_signs):
            m.refuse("a loop holds floats whose rounding or sign of zero matters")
        if any(type(x) is float and not math.isfinite(x) for x in floats):
            m.refuse("a loop holds a float that is not finite")
        return bags.any_of(values, lambda: m.fresh(t.BOOL))

    def _require_pairs(self, example: Any) -> None:
        is_pair = type(example) is tuple and len(example) == 2
        if not is_pair or any(isinstance(part, v.Choice | v.Box) for part in v.walk(example[0])):
            self.m.refuse("the solution of a loop is not made of pairs with one type of key")

    def _any_state(self, name: str, examples: Sequence[Any]) -> State:
        """Return a solution whose values are a function of its keys, and any bag as workset."""
        m = self.m
        self._require_pairs(examples[0])
        name = f"{name} {[repr(v.shape(x)) for _, x in v.variants(examples[0][1])]}"
        (key, bound), (value, fields) = (
            bags.generic(m, part) or m.refuse("a loop's records hold collections")
            for part in examples[0]
        )
        values = {x: t.Symbol(f"{name}.{i}", x.sort)(*bound) for i, x in enumerate(fields)}
        present = t.Symbol(f"is a key of {name}", t.BOOL)(*bound)
        rows = [Row(tuple(bound), present, (key, v.substitute(value, values)))]
        rows += [unknowns.relation(m, f"workset of {name}", x) for x in examples[1:]]
        return tuple(bags.unordered([row]) for row in rows)

    # Two loops

    def _same_solution(self, a: Items, b: Items) -> list[Term]:
        """Keys are unique, so equal sets are equal bags. Small claims are easier than one large."""
        equal = Equality(self.m, Mode.SAME)
        return [equal.subset([row], y.rows) for x, y in ((a, b), (b, a)) for row in x.rows]

    def _same_workset(self, a: State, b: State) -> bool:
        return all(
            self._proves(row_by_row(self.m, x, y, Mode.SAME), efforts=QUICK)
            or self._proves(*same_bag(self.m, x, y), efforts=STEADY)
            for x, y in zip(a[1:], b[1:], strict=True)
        )

    def _start_alike(self, a: Loop, b: Loop) -> bool:
        # Both summaries must speak of the same unknown state, and hold on this path.
        states = (bags.identity(self.m, loop.some.before[0]) for loop in (a, b))
        return operator.eq(*states) and self._proves(
            b.context,
            t.eq(a.count, b.count),
            *self._same_solution(a.first.before[0], b.first.before[0]),
        )

    def _step_alike(self, a: Loop, b: Loop) -> bool:
        worksets = ([bags.identity(self.m, x) for x in loop.some.before[1:]] for loop in (a, b))
        if not (operator.eq(*worksets) and self._same_workset(a.first.before, b.first.before)):
            return False
        with self.m.given(t.and_(a.known, b.known)):
            return self._proves(
                t.eq(a.some.goes_on, b.some.goes_on),
                *self._same_solution(a.some.after[0], b.some.after[0]),
            ) and self._same_workset(a.some.after, b.some.after)

    def _stay_equal(self, a: Loop, b: Loop) -> bool:
        if not self._agree(a.first.outcomes, b.first.outcomes):
            return False
        with self.m.given(t.and_(a.known, b.known)):
            for (x, after_x), (y, after_y) in itertools.product(self._turns(a), self._turns(b)):
                with self.m.given(t.and_(x, y)):
                    if not self._agree(after_x, after_y):
                        return False
        return True

    def _turns(self, loop: Loop) -> Iterator[tuple[Term, list[tuple[Term, Items]]]]:
        """Yield each way for a round to lead to the next solution, and what may follow it."""
        reached = loop.following.before[0]
        taken, stopped = (
            t.and_(case, *self._same_solution(solution, reached))
            for case, solution in loop.some.outcomes
        )
        yield t.and_(taken, loop.known_next), loop.following.outcomes
        yield stopped, [(t.TRUE, reached)]

    def _agree(self, left: list[tuple[Term, Items]], right: list[tuple[Term, Items]]) -> bool:
        return all(
            self._proves(t.implies(t.and_(x, y), claim))
            for (x, a), (y, b) in itertools.product(left, right)
            for claim in self._same_solution(a, b)
        )


def _holds_pairs(items: Items) -> bool:
    return all(isinstance(row.value, tuple) and len(row.value) == 2 for row in items.rows)


def _keys(pairs: Items) -> Sequence[Row]:
    return bags.project(pairs, operator.itemgetter(0)).rows


def _forms(examples: Sequence[Any]) -> list[Any]:
    return list(map(loops.forms_of, examples))
