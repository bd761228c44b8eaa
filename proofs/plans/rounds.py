"""A loop that the program declared, as a function from the rows of one round to the next."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flowlaw.proofs.folds.equality import depends_on_layout
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.ir import plan
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter import operators
from flowlaw.spec.symbolic import bags
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.values import Items

if TYPE_CHECKING:
    from flowlaw.proofs.plans.backend import Symbolic

State = tuple[Items, ...]  # the rows of each dataset that the loop carries


@dataclass(frozen=True)
class Round:
    before: State
    goes_on: Term
    after: State


class DeclaredLoop:
    """Induction needs rounds that cannot raise, and that the layout has no say in."""

    def __init__(self, backend: "Symbolic", step: Any, condition: Any, n: Any, data: Any) -> None:
        self.backend, self.m, self.where = backend, backend.m, backend.m.where
        self._step, self._condition, self._data = step, condition, data
        if self.m.tallies:
            self.m.refuse("accumulators are not modelled beside a loop of unknown length")
        if depends_on_layout(n):
            self.m.refuse("the number of rounds of a loop depends on the layout")
        self.count = bags.larger(v.as_term(n), t.ZERO)
        self.start = self._state(data)

    def round_from(self, before: State) -> Round:
        m, given = self.m, self.datasets(before)
        m.driver_level += 1
        try:
            test = m.summarise(
                lambda: (
                    self._condition is None or operators.truth(m, m.call(self._condition, given))
                )
            )
            result = m.summarise(lambda: m.call(self._step, given))
        finally:
            m.driver_level -= 1
        if not m.proves(t.not_(t.or_(test.raises, result.raises))):
            m.refuse("a round of a loop may raise")
        if depends_on_layout(test.value):
            m.refuse("when a loop stops depends on the layout")
        return Round(before, v.as_term(test.value), self._state(result.value))

    def datasets(self, state: State) -> Any:
        """Return `state` as the program sees it."""
        made, sources = [], self.backend.sources
        for items, dataset in zip(state, _parts(self._data), strict=True):
            sources.append(items)
            source = plan.Source(len(sources) - 1, step=plan.Step("iterate", self.where))
            made.append(dataset._derive(source))
        return tuple(made) if type(self._data) is tuple else made[0]

    def _state(self, data: Any) -> State:
        if _types(data) != _types(self._data):
            self.m.refuse("a round of a loop branches, or returns another kind of state")
        return tuple(map(self._rows, _parts(data)))

    def _rows(self, dataset: Dataset[Any]) -> Items:
        found = self.backend.data(dataset._build(certain=False))
        self.m.where = self.where
        if found.items.sorted or depends_on_layout(found):
            self.m.refuse("the state of a loop is sorted, or may depend on the layout")
        if found.raises_anywhere is not t.FALSE:
            self.m.refuse("a round of a loop may raise")
        return bags.unordered(found.items.rows)


def _parts(data: Any) -> tuple[Any, ...]:
    return data if type(data) is tuple else (data,)


def _types(data: Any) -> list[type]:
    return [type(part) for part in (data, *_parts(data))]
