"""The symbolic backends that hand loops on a keyed solution to `proofs.delta`, not unrolled."""

import functools
from typing import Any

from flowlaw.proofs.delta import Induction, Round, State
from flowlaw.proofs.symbolic import Symbolic
from flowlaw.spec import plan
from flowlaw.spec import terms as t
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.frontends.delta import latest
from flowlaw.spec.lifter import bags, operators
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.values import Items
from flowlaw.spec.terms import Term


class HasLoop(Exception):
    """A program declares a loop. Whether to unroll it depends on the other loops."""


class HasWorkset(Exception):
    """A program has a delta loop, so no keyed loop should be unrolled."""


def _has_workset(condition: Any, data: Any) -> bool:
    is_pair = type(data) is tuple and len(data) == 2
    return condition is not None and is_pair and all(isinstance(x, Dataset) for x in data)


class Loopless(Symbolic):
    def iterate(self, step: Any, condition: Any, n: Any, data: Any) -> Any:
        raise HasLoop

    iterate.lowers = True  # type: ignore[attr-defined]


class Scout(Symbolic):
    """Looks for a delta loop, and skips all others. What it computes is not used."""

    def iterate(self, step: Any, condition: Any, n: Any, data: Any) -> Any:
        if _has_workset(condition, data):
            raise HasWorkset
        return data

    iterate.lowers = True  # type: ignore[attr-defined]


class Inductive(Symbolic):
    keeps_loops = True

    def __init__(self, induction: Induction, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._induction = induction

    def iterate(self, step: Any, condition: Any, n: Any, data: Any) -> Any:
        # An inner loop's result varies with the outer one's state, so it is no single unknown.
        if self.m.driver_level == 1 and v.class_of(n) is int:
            if _has_workset(condition, data):
                return self._after_rounds(step, condition, n, data)
            if isinstance(data, Dataset):
                try:
                    return self._after_rounds(step, condition, n, data)
                except Unsupported:
                    if not isinstance(n, int):
                        raise
        if not isinstance(n, int):
            self.m.refuse("a loop of unknown length is nested, or has no keyed solution")
        return super().iterate(step, condition, n, data)

    iterate.lowers = True  # type: ignore[attr-defined]

    def transform(self, node: plan.Plan, *inputs: Items) -> tuple[Items, Term]:
        """A delta without repeated keys needs no groups: it joins the records that it leaves."""
        match node:
            case plan.FlatMap(plan.CoGroup(left, right), function) if function is latest:
                sides = self.data(left), self.data(right)
                if not any(term.tags for term in v.terms_in(sides)):
                    old, new = (self._as_pairs(node.source, side.items) for side in sides)
                    if self._induction.has_unique_keys(new):
                        self._require_one_key_type(old, new)
                        untouched = self._with_match(old, new, matched=False)
                        return self.shuffled([*new.rows, *untouched]), t.FALSE
        return super().transform(node, *inputs)

    def _as_pairs(self, node: plan.Plan, items: Items) -> Items:
        return self.each(items, functools.partial(self._pair, node))[0]

    def _after_rounds(self, step: Any, condition: Any, n: Any, data: Any) -> Any:
        where, count = self.m.where, self._rounds(v.as_term(n))
        start = self._state(data, data)
        self.m.where = where
        take = functools.partial(self._round, step, condition, data)
        # A step that is equal only under one loop's invariant must not stand in elsewhere.
        sharing, self.prover.sharing = self.prover.sharing, None
        try:
            return self._datasets(self._induction.result(count, start, take), data)
        finally:
            self.prover.sharing = sharing

    def _round(self, step: Any, condition: Any, like: Any, before: State) -> Round:
        m, given, where = self.m, self._datasets(before, like), self.m.where
        m.driver_level += 1
        try:
            test = m.summarise(
                lambda: operators.truth(m, True if condition is None else m.call(condition, given))
            )
            result = m.summarise(lambda: m.call(step, given))
            if not m.proves(t.not_(t.or_(test.raises, result.raises))):
                m.refuse("a round of a loop may raise")
            if (goes_on := v.as_term(test.value)).tags:
                m.refuse("when a loop stops depends on the layout")
            return Round(before, goes_on, self._state(result.value, like))
        finally:
            m.driver_level -= 1
            m.where = where

    def _state(self, data: Any, like: Any) -> State:
        parts = _parts(data)
        if list(map(type, (data, *parts))) != list(map(type, (like, *_parts(like)))):
            self.m.refuse("a round of a loop branches, or returns another kind of state")
        return tuple(map(self._settled, parts))

    def _settled(self, dataset: Dataset[Any]) -> Items:
        found = self.data(dataset._build(certain=False))
        if found.items.sorted or any(term.tags for term in v.terms_in(found)):
            self.m.refuse("the state of a loop is sorted, or may depend on the layout")
        if found.raises_anywhere is not t.FALSE:
            self.m.refuse("a round of a loop may raise")
        return bags.unordered(found.items.rows)

    def _datasets(self, state: State, like: Any) -> Any:
        made = []
        for items, dataset in zip(state, _parts(like), strict=True):
            self.sources.append(items)
            source = plan.Source(len(self.sources) - 1, step=plan.Step("iterate", self.m.where))
            made.append(dataset._derive(source))
        return tuple(made) if type(like) is tuple else made[0]


def _parts(data: Any) -> tuple[Any, ...]:
    return data if type(data) is tuple else (data,)
