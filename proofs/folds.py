"""Turns a user's fold into comprehensions, field by field.

Nothing is guessed from a name. A field becomes a sum, a selection or a collection only once Z3 has
proved that the user's functions act so on every reachable accumulator; by induction over the tree
of merges, the result then holds in every layout. Any other field is an unknown function of the bag
if the reducer is associative and commutative, and otherwise left to the layout's choice.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from flowlaw.proofs import adding, collecting, states
from flowlaw.proofs.sharing import Sharing
from flowlaw.proofs.solver import QUICK, STEADY, SURFACE, Solver
from flowlaw.proofs.states import Form, alike
from flowlaw.spec import comprehensions as c
from flowlaw.spec import terms as t
from flowlaw.spec.lifter import bags, compare
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.machine import Machine, Result, Step, Theory
from flowlaw.spec.lifter.values import Collection, Items, Row
from flowlaw.spec.terms import Term

NO_ZERO = object()


@dataclass(frozen=True)
class Reducer:
    name: str
    create: Callable[[Any], Result]
    add: Step
    merge: Step | None = None  # a loop has none
    zero: Any = NO_ZERO  # the result for no items; with a `merge`, it may enter any number of times


class Prover(Theory):
    """The solver as the lifter sees it, with the steps of the proof so far."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.steps: dict[str, None] = {}
        self.sharing: Sharing | None = None
        self.loops: list[Any] = []  # those of unknown length that have been met

    def valid(self, context: Term, claim: Term) -> bool:
        return self.solver.proves(context, claim)

    def note(self, machine: Machine, step: str) -> None:
        self.steps[f"{machine.where}: {step}" if machine.where else step] = None

    def fold(self, machine: Machine, items: Items, start: Any, step: Step) -> Any:
        if len(items.rows) == 1 and not (row := items.rows[0]).vars:
            with machine.given(row.guard):
                once = step(start, row.value)
                if machine.proves(t.not_(once.raises)):
                    return v.choose([(row.guard, once.value), (t.not_(row.guard), start)])
        loop = Reducer("the loop", functools.partial(step, start), step, zero=start)
        return Fold(self, machine, items, loop).result(may_raise=False)


class Fold:
    def __init__(self, prover: Prover, machine: Machine, items: Items, reducer: Reducer) -> None:
        self.prover, self.m, self.items, self.reducer = prover, machine, items, reducer
        self.context = machine.context
        self._has_invariant = False
        self.invariant: list[states.Predicate] = []
        self._selections: dict[tuple[int, ...], list[Any] | None] = {}

    def result(self, may_raise: bool = True) -> Any:
        """Return the accumulator. If `may_raise`, the caller sees to errors in `create`."""
        m, reducer = self.m, self.reducer
        self.rows = []
        for row in bags.opened(m, self.items.ranked):
            created = reducer.create(row.value)
            if not (may_raise or m.proves(t.not_(created.raises))):
                m.refuse("whether a loop raises depends on its earlier rounds")
            if not isinstance(created.value, v.Poison):
                value = m.pruned(row.value), m.pruned(created.value)
                self.rows.append(Row(row.vars, row.guard, (*value, created.raises), row.rank))
        # Empty partitions merge their zeros even if there is no item, so assume none here.
        if reducer.merge is not None and reducer.zero is not NO_ZERO:
            twice = reducer.merge(reducer.zero, reducer.zero)
            if not m.proves(t.and_(t.not_(twice.raises), _stays(m, twice.value, reducer.zero))):
                m.refuse(self._zero_obstacle)
        if not self.rows:
            return v.Poison("no record is folded") if reducer.zero is NO_ZERO else reducer.zero
        self._explore()
        # Most folds need no invariant, and finding one takes many questions.
        fields = self._recognised_fields() if self._obstacle() is None else None
        if fields is None:
            self._find_invariant()
            self._selections.clear()
            if (obstacle := self._obstacle()) is not None:
                m.refuse(obstacle)
            fields = [self._known_field(i) or self._other_field(i) for i in range(len(self.a))]
        fields = [field for (field,) in fields]
        if reducer.zero is NO_ZERO:
            return self.form.join(fields)
        if reducer.merge is not None:
            self.prover.note(m, f"the zero is neutral for {reducer.name}, however often it enters")
        some = m.simplified(compare.some(m, self.rows))
        if (zeros := self.form.split(reducer.zero)) is None:
            return v.choose([(some, self.form.join(fields)), (t.not_(some), reducer.zero)])
        return self.form.join(
            [_unless_empty(some, *pair) for pair in zip(fields, zeros, strict=True)]
        )

    # Reachable accumulators

    def _explore(self) -> None:
        """Apply the functions to unknown accumulators, until no new type appears."""
        m, reducer = self.m, self.reducer
        self.x = states.one_row(m, self.rows)
        self.item, created, self.create_raises = self.x.value
        self.form = Form(m, [created])
        for _ in range(5):
            self.a, self.b = self.form.blank(), self.form.blank()
            with m.given(self.x.guard, self.x.vars):
                self.added = reducer.add(self._whole(self.a), self.item)
            self.merged = self.merge(self.a, self.b) if reducer.merge else None
            results = [
                r.value
                for r in (self.added, self.merged)
                if r and not isinstance(r.value, v.Poison)
            ]
            wider = Form(m, self.form.examples + results)
            if wider.summary() == self.form.summary():
                self.created = self.fields(created)
                return
            self.form = wider
        m.refuse(f"the accumulator of {reducer.name} keeps changing its type")

    @property
    def has_zero(self) -> bool:
        return self.reducer.zero is not NO_ZERO

    def _whole(self, fields: Sequence[Any]) -> Any:
        return self.form.join(list(fields))

    def fields(self, value: Any) -> list[Any]:
        fields = None if isinstance(value, v.Poison) else self.form.split(value)
        return fields or self.m.refuse(f"{self.reducer.name} always raises, or changes its type")

    def merge(self, a: Sequence[Any], b: Sequence[Any]) -> Result:
        assert self.reducer.merge is not None
        return self.reducer.merge(self._whole(a), self._whole(b))

    def _holds(self, fields: Sequence[Any]) -> Term:
        return t.and_(*(predicate(list(fields)) for predicate in self.invariant))

    def law(self, claim: Term, *given: Term) -> bool:
        """Prove `claim` for all reachable accumulators and all items."""
        known = t.and_(self.context, self.x.guard, self._holds(self.a), self._holds(self.b), *given)
        efforts = STEADY if c.comprehensions_in(claim) else SURFACE
        return self.prover.solver.proves(known, claim, efforts)

    @property
    def _item_is_fine(self) -> Term:
        return t.not_(v.as_term(self.create_raises))

    def _find_invariant(self) -> None:
        """Keep the candidate bounds that hold at the start, and that every step keeps."""
        results = [r for r in (self.added, self.merged) if r is not None]
        code = tuple(r.value for r in results), tuple(self.created), *(r.raises for r in results)
        self._has_invariant = True
        start = t.and_(self.context, self.x.guard, self._item_is_fine)
        self.invariant = [
            predicate
            for predicate in states.candidate_invariants(self.form, code)
            if self.prover.solver.proves(
                start, predicate(self.created), _efforts(predicate(self.created))
            )
        ]
        while True:
            kept = [
                predicate
                for predicate in self.invariant
                if all(self.law(predicate(self.fields(r.value)), t.not_(r.raises)) for r in results)
            ]
            if len(kept) == len(self.invariant):
                return
            self.invariant = kept

    def _obstacle(self) -> str | None:
        """Return why the fold cannot be described field by field, if it cannot."""
        m, reducer = self.m, self.reducer
        merge_raises = self.merged.raises if self.merged else t.FALSE
        as_at_start = t.eq(self.added.raises, v.as_term(self.create_raises))
        if not self.law(t.and_(as_at_start, t.not_(merge_raises))):
            return f"{reducer.name} may raise on some partial results"
        if reducer.merge is None or reducer.zero is NO_ZERO:
            return None
        zero, state = reducer.zero, self._whole(self.a)
        claims = []
        for merged in (reducer.merge(zero, state), reducer.merge(state, zero)):
            fields = self.form.split(m.pruned(merged.value)) or [None] * len(self.a)
            claims += [t.not_(merged.raises), *map(functools.partial(alike, m), fields, self.a)]
        if not self.law(t.and_(*claims)):
            return self._zero_obstacle
        return None

    @property
    def _zero_obstacle(self) -> str:
        return f"the zero enters once per partition, and may not be neutral for {self.reducer.name}"

    # One field. Each method returns its value in a list, or None if it does not apply.

    def _recognised_fields(self) -> list[Any] | None:
        found = list(itertools.takewhile(bool, map(self._known_field, range(len(self.a)))))
        return found if len(found) == len(self.a) else None

    def _title(self, index: int) -> str:
        return self.reducer.name + f" (field {index})" * (len(self.a) > 1)

    def _known_field(self, index: int) -> list[Any] | None:
        methods: dict[str, Callable[[int], list[Any] | None]]
        methods = {
            "adds up": functools.partial(adding.summed, self),
            "selects one item": self._selected,
        }
        if self.form.leaves[index].is_collection:
            methods = {
                "keeps its best items in order": functools.partial(collecting.kept_sorted, self),
                "collects its items": functools.partial(collecting.united, self),
                "merges dicts by key": functools.partial(collecting.merged_by_key, self),
            }
        for finding, method in methods.items():
            if (found := method(index)) is not None:
                self.prover.note(self.m, f"{self._title(index)} {finding}, on all partial results")
                return found
        return None

    def _other_field(self, index: int) -> list[Any]:
        what = self._title(index)
        if self.form.leaves[index].is_collection:
            self.m.refuse(f"what {what} does to a collection is not modelled")
        if (found := self._symmetric(index)) is not None:
            self.prover.note(self.m, f"{what} gives one result in every layout")
            return found
        field = self.form.blank()[index]
        bound = t.variables(*v.terms_in(field))
        chosen = self.m.arbitrary(f"{what} was not proved associative and commutative", bound)
        return [v.substitute(field, dict(zip(bound, chosen, strict=True)))]

    def column(self, index: int) -> list[Row]:
        return [Row(r.vars, r.guard, self.fields(r.value[1])[index], r.rank) for r in self.rows]

    def obeys(self, index: int, combines: Callable[[Any, Any, Any], Term]) -> bool:
        """Prove `combines(result, left, right)` of both `add` and `merge`."""
        added = self.fields(self.added.value)[index]
        if not self.law(combines(added, self.a[index], self.created[index]), self._item_is_fine):
            return False
        merged = self.merged and self.fields(self.merged.value)[index]
        return not self.merged or self.law(combines(merged, self.a[index], self.b[index]))

    def inner(self, items: Items, merge: Step) -> Any:
        """Return the fold of the values that one key of a dict meets."""
        return Fold(
            self.prover, self.m, items, Reducer(self.reducer.name, Result, merge, merge)
        ).result()

    def _needs(self, index: int) -> tuple[int, ...] | None:
        """Return the fields that field `index` depends on, unless a collection is among them."""
        results = tuple(self.fields(r.value) for r in (self.added, self.merged) if r is not None)
        needed = [index]
        for field in needed:
            if self.form.leaves[field].is_collection:
                return None
            outputs = tuple(fields[field] for fields in results)
            for other, (leaf, *inputs) in enumerate(
                zip(self.form.leaves, self.a, self.b, strict=True)
            ):
                reads = v.mentions(outputs, t.variables(*v.terms_in(tuple(inputs))))
                if leaf.is_collection:
                    reads = bool(c.comprehensions_in(*v.terms_in(outputs)))
                if reads and other not in needed:
                    needed.append(other)
        return tuple(sorted(needed))

    def _selected(self, index: int) -> list[Any] | None:
        if (needed := self._needs(index)) is None:
            return None
        if needed not in self._selections:
            self._selections[needed] = self._select(needed)
        chosen = self._selections[needed]
        return chosen and [chosen[index]]

    def _select(self, needed: tuple[int, ...]) -> list[Any] | None:
        """If each step keeps one of its two sides by a transitive rule, a best item is left."""
        m = self.m

        def part(state: Any) -> tuple[Any, ...]:
            return tuple(self.fields(state)[i] for i in needed)

        def after(x: Any, y: Any) -> tuple[Any, ...]:
            return part(self.reducer.add(x[1], y[0]).value)

        def wins(x: Any, y: Any) -> Term:
            return t.or_(*(compare.same(m, r, part(x[1])) for r in (after(x, y), after(y, x))))

        rows = [states.one_row(m, self.rows) for _ in range(3)]
        x, y, z = (row.value for row in rows)
        known = [t.and_(row.guard, t.not_(v.as_term(row.value[2]))) for row in rows]
        laws = [t.or_(*(compare.same(m, after(x, y), part(side[1])) for side in (x, y)))]
        if self.reducer.merge is not None:
            laws.append(compare.same(m, part(self.reducer.merge(x[1], y[1]).value), after(x, y)))
        laws.append(t.implies(t.and_(wins(x, y), wins(y, z)), wins(x, z)))
        # That a best item exists becomes an axiom, so it must not rest on the path taken here.
        if not all(self.prover.solver.proves(t.and_(*known), law, _efforts(law)) for law in laws):
            return None
        untied = t.implies(t.and_(wins(x, y), wins(y, x)), compare.same(m, part(x[1]), part(y[1])))
        settled = self.prover.solver.proves(t.and_(self.context, *known), untied, QUICK)
        if not settled and not self._has_invariant:
            return None
        if not settled and self.reducer.merge is None and bags.ties_are_alike(m, self.items):
            return None
        items = [Row(row.vars, row.guard, row.value[0]) for row in self.rows]

        def entry(item: Any) -> tuple[Any, Any]:
            return item, self.reducer.create(item).value

        def is_best(row: Row) -> Term:
            def beaten(other: Any) -> Term:
                return t.or_(v.as_term(other[2]), wins(entry(row.value), other))

            fails = self.reducer.create(row.value).raises
            fine = compare.every(m, self.rows, lambda other: t.not_(v.as_term(other[2])))
            return t.implies(fine, t.and_(t.not_(fails), compare.every(m, self.rows, beaten)))

        why = None if settled else f"{self.reducer.name} breaks ties by the order of arrival"
        return self.fields(entry(bags.pick(m, items, is_best, why))[1])

    def _symmetric(self, index: int) -> list[Any] | None:
        """An order-free fold is some function of its rule and its bag. Only that is kept."""
        m, needed = self.m, self._needs(index)
        if needed is None:
            return None

        def part(fields: Sequence[Any]) -> tuple[Any, ...]:
            return tuple(fields[i] for i in needed)

        if self.merged is not None:
            if not self._is_commutative_semigroup(part):
                return None
            inputs, output = (part(self.a), part(self.b)), part(self.fields(self.merged.value))
            rows = [Row(r.vars, r.guard, part(self.fields(r.value[1]))) for r in self.rows]
            shapes, identity = bags.identity(m, bags.unordered(rows))
        else:
            item, _ = bags.generic(m, self.item) or m.refuse("a loop's items hold collections")
            inputs = part(self.a), item
            output = part(self.fields(self.reducer.add(self._whole(self.a), item).value))
            shapes, identity = self._loop_identity(part)
        blank = part(self.form.blank())
        bound = t.variables(*v.terms_in((inputs, blank)))
        rule = t.as_int(compare.same(m, blank, output))
        outline = repr((v.shape(len(needed)), [str(x.sort) for x in bound], self._outline(part)))
        arguments = c.bag(bound, rule, outline), *identity
        results = t.variables(*v.terms_in(blank))
        name = "fold", self.merged is None, outline, shapes, len(arguments)
        values = {x: t.Symbol((*name, i), x.sort)(*arguments) for i, x in enumerate(results)}
        return [v.substitute(blank[needed.index(index)], values)]

    def _outline(self, part: Callable[[Sequence[Any]], tuple[Any, ...]]) -> Any:
        return [[repr(v.shape(form)) for _, form in v.variants(field)] for field in part(self.a)]

    def _is_commutative_semigroup(self, part: Callable[[Sequence[Any]], tuple[Any, ...]]) -> bool:
        def op(x: Sequence[Any], y: Sequence[Any]) -> list[Any]:
            return self.fields(self.merge(x, y).value)

        a, b, third = self.a, self.b, self.form.blank()
        laws = (
            (self.fields(self.added.value), op(a, self.created)),
            (op(a, b), op(b, a)),
            (op(op(a, b), third), op(a, op(b, third))),
        )
        given = self._holds(third), self._item_is_fine
        return all(self.law(compare.same(self.m, part(x), part(y)), *given) for x, y in laws)

    def _loop_identity(
        self, part: Callable[[Sequence[Any]], tuple[Any, ...]]
    ) -> tuple[Any, list[Term]]:
        """Return terms that determine a loop's start and its items, in order if that matters."""
        m, add = self.m, self.reducer.add
        start = bags.identity(m, Items.of([part(self.fields(self.reducer.zero))]))
        other = states.one_row(m, self.rows)
        orders = (self.item, other.value[0]), (other.value[0], self.item)
        x, y = (self.fields(add(add(self._whole(self.a), p).value, q).value) for p, q in orders)
        commutes = self.law(compare.same(m, part(x), part(y)), other.guard)
        shapes, identity = (bags.identity if commutes else bags.sequence_identity)(m, self.items)
        return (commutes, start[0], shapes), start[1] + identity


def _efforts(claim: Term) -> Any:
    return QUICK if c.comprehensions_in(claim) else SURFACE


def _stays(m: Machine, value: Any, zero: Any) -> Term:
    return t.FALSE if isinstance(value, v.Poison) else compare.same(m, value, zero)


def _unless_empty(some: Term, field: Any, zero: Any) -> Any:
    """Return `field` if there is an item and else `zero`, which a sum or collection is anyway."""
    if isinstance(field, Term) and c.family_of(field, c.SUM) and v.is_scalar(zero):
        if v.as_term(zero) is t.zero_like(field):
            return field
    if isinstance(field, Collection) and v.class_of(zero) is field.cls and not zero.content.rows:
        return field
    return v.choose([(some, field), (t.not_(some), zero)])
