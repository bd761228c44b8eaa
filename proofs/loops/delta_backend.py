"""The symbolic backends that hand loops on a keyed solution to `proofs.delta`, not unrolled."""

from typing import Any

from flowlaw.proofs.folds.equality import depends_on_layout
from flowlaw.proofs.loops.delta import Induction
from flowlaw.proofs.plans.backend import Symbolic
from flowlaw.proofs.plans.rounds import DeclaredLoop
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.frontends.bag.delta import latest
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.ir import plan
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.values import Items


class HasLoop(Exception):
    """A program declares a loop. Whether to unroll it depends on the other loops."""


class HasWorkset(Exception):
    """A program has a delta loop, so no keyed loop should be unrolled."""


def _has_workset(condition: Any, data: Any) -> bool:
    is_pair = type(data) is tuple and len(data) == 2
    return condition is not None and is_pair and all(isinstance(x, Dataset) for x in data)


class Loopless(Symbolic):
    def loop(self, step: Any, condition: Any, n: Any, data: Any) -> Any:
        raise HasLoop


class Scout(Symbolic):
    """Looks for a delta loop, and skips all others. What it computes is not used."""

    def loop(self, step: Any, condition: Any, n: Any, data: Any) -> Any:
        if _has_workset(condition, data):
            raise HasWorkset
        return data


class Inductive(Symbolic):
    keeps_loops = True

    def __init__(self, induction: Induction, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._induction = induction

    def loop(self, step: Any, condition: Any, n: Any, data: Any) -> Any:
        # An inner loop's result varies with the outer one's state, so it is no single unknown.
        if self.m.driver_level == 1 and v.class_of(n) is int:
            if _has_workset(condition, data):
                return self._after_rounds(DeclaredLoop(self, step, condition, n, data))
            if isinstance(data, Dataset):
                try:
                    return self._after_rounds(DeclaredLoop(self, step, condition, n, data))
                except Unsupported:
                    if not isinstance(n, int):
                        raise
        if not isinstance(n, int):
            self.m.refuse("a loop of unknown length is nested, or has no keyed solution")
        return super().loop(step, condition, n, data)

    def _after_rounds(self, loop: DeclaredLoop) -> Any:
        # A step that is equal only under one loop's invariant must not stand in elsewhere.
        sharing, self.prover.sharing = self.prover.sharing, None
        try:
            return loop.datasets(self._induction.result(loop))
        finally:
            self.prover.sharing = sharing

    def transform(self, node: plan.Plan, *inputs: Items) -> tuple[Items, Term]:
        """A delta without repeated keys needs no groups: it joins the records that it leaves."""
        match node:
            case plan.FlatMap(plan.CoGroup(left, right), function) if function is latest:
                sides = self.data(left), self.data(right)
                if not depends_on_layout(sides):
                    old, new = (self.as_pairs(node.source, side.items)[0] for side in sides)
                    if self._induction.has_unique_keys(new):
                        self.require_one_key_type(old, new)
                        untouched = self.with_match(old, new, matched=False)
                        return self.shuffled([*new.rows, *untouched]), t.FALSE
        return super().transform(node, *inputs)
