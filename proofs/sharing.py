"""Congruence up to proof: a step that provably equals an earlier one takes its place.

Two long programs that differ in spelling then differ in one round at a time, and never in all.
"""

from flowlaw.proofs.lemmas import Effort
from flowlaw.proofs.solver import SURFACE, Solver
from flowlaw.spec import terms as t
from flowlaw.spec.lifter import bags, compare, loops
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.compare import Equality, Mode
from flowlaw.spec.lifter.machine import Machine
from flowlaw.spec.lifter.values import Items
from flowlaw.spec.terms import Term

LOOK_AHEAD = 2
SHALLOW = (*SURFACE, Effort(3, 150_000, relate=True), Effort(5, 400_000, relate=True))


def same_bag(m: Machine, a: Items, b: Items) -> list[Term]:
    """Return claims that together say that no code can tell `a` from `b`."""
    same = Equality(m, Mode.SAME)

    def as_often(value: object) -> Term:
        return t.eq(same.occurrences(a.rows, value), same.occurrences(b.rows, value))

    return [compare.every(m, [row], as_often) for row in a.rows + b.rows]


def forms(items: Items) -> frozenset[object]:
    return frozenset(loops.forms_of(row.value) for row in items.rows)


class Sharing:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.matching = False  # first one program's steps are noted, then the other's matched
        self.shared = 0
        self._noted: list[Items] = []
        self._positions: dict[object, int] = {}
        self._next = 0

    @property
    def noted(self) -> int:
        return len(self._noted)

    def representative(self, m: Machine, items: Items) -> Items:
        """Return `items`, or an earlier bag that is the same. Both are independent of layout."""
        values = tuple(row.value for row in items.rows)
        if any(term.tags for term in v.terms_in(items)) or bags.generic(m, values) is None:
            return items
        shapes, terms = bags.identity(m, items)
        key = shapes, *terms
        if not self.matching:
            self._positions.setdefault(key, len(self._noted))
            self._noted += [items] * (self._positions[key] == len(self._noted))
            return items
        if key not in self._positions:
            ahead = range(self._next, len(self._noted))
            alike = [i for i in ahead if forms(self._noted[i]) == forms(items)][:LOOK_AHEAD]
            found = next((i for i in alike if self._is_same(m, items, self._noted[i])), None)
            if found is None:
                return items
            # Not remembered, since it was proved only on this path of the driver.
            self.shared += 1
        else:
            found = self._positions[key]
        self._next = max(self._next, found + 1)
        return self._noted[found]

    def _is_same(self, m: Machine, a: Items, b: Items) -> bool:
        return all(self.solver.proves(m.context, claim, SHALLOW) for claim in same_bag(m, a, b))
