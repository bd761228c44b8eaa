"""Congruence up to proof: a step that provably equals an earlier one takes its place.

Two long programs that differ in spelling then differ in one round at a time, and never in all.
"""

from flowlaw.proofs.lemmas import Effort
from flowlaw.proofs.solver import Solver
from flowlaw.spec import terms as t
from flowlaw.spec.lifter import bags, compare, loops
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.compare import Equality, Mode
from flowlaw.spec.lifter.machine import Machine
from flowlaw.spec.lifter.values import Items
from flowlaw.spec.terms import Term

LOOK_AHEAD, MOST_MISSES = 2, 2
POINTWISE = (Effort(1, 100_000, relate=True),)
SHALLOW = (Effort(2, 100_000, relate=True), Effort(4, 300_000, relate=True))


def same_bag(m: Machine, a: Items, b: Items) -> list[Term]:
    """Return claims that together say that no code can tell `a` from `b`."""
    same = Equality(m, Mode.SAME)

    def as_often(value: object) -> Term:
        return t.eq(same.occurrences(a.rows, value), same.occurrences(b.rows, value))

    return [compare.every(m, [row], as_often) for row in a.rows + b.rows]


def row_by_row(m: Machine, a: Items, b: Items, mode: Mode) -> Term:
    """Return the simplest reason for two bags to be equal: their rows are, for all values."""
    if [[x.sort for x in row.vars] for row in a.rows] != [[x.sort for x in r.vars] for r in b.rows]:
        return t.FALSE
    claims = []
    for mine, theirs in zip(map(m.renamed, a.rows), b.rows, strict=True):
        theirs = v.substitute(theirs, dict(zip(theirs.vars, mine.vars, strict=True)))
        equal = Equality(m, mode)(mine.value, theirs.value)
        claims += [t.eq(mine.guard, theirs.guard), t.implies(mine.guard, equal)]
    return t.and_(*claims)


def forms(items: Items) -> frozenset[object]:
    return frozenset(loops.forms_of(row.value) for row in items.rows)


class Sharing:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.matching = False  # first one program's steps are noted, then the other's matched
        self.shared = 0
        self._noted: list[Items] = []
        self._positions: dict[object, int] = {}
        self._next = self._misses = 0

    @property
    def noted(self) -> int:
        return len(self._noted)

    def representative(self, m: Machine, items: Items) -> Items:
        """Return `items`, or an earlier bag that is the same. Both are independent of layout."""
        values = tuple(row.value for row in items.rows)
        if any(term.tags for term in v.terms_in(items)) or bags.generic(m, values) is None:
            return items
        if bags.may_show_sign(m, values):
            return items
        shapes, terms = bags.identity(m, items)
        key = shapes, *terms
        if not self.matching:
            self._positions.setdefault(key, len(self._noted))
            self._noted += [items] * (self._positions[key] == len(self._noted))
            return items
        if key not in self._positions:
            if self._misses >= MOST_MISSES:
                return items
            ahead = range(self._next, len(self._noted))
            alike = [i for i in ahead[: 2 * LOOK_AHEAD] if forms(self._noted[i]) == forms(items)][
                :LOOK_AHEAD
            ]
            found = self._match(m, items, alike)
            self._misses = 0 if found is not None else self._misses + bool(alike)
            if found is None:
                return items
            # Not remembered, since it was proved only on this path of the driver.
            self.shared += 1
        else:
            found = self._positions[key]
        self._next = max(self._next, found + 1)
        return self._noted[found]

    def _match(self, m: Machine, items: Items, candidates: list[int]) -> int | None:
        for i in candidates:
            if self.solver.proves(
                m.context, row_by_row(m, items, self._noted[i], Mode.SAME), POINTWISE
            ):
                return i
        for i in candidates:
            claims = same_bag(m, items, self._noted[i])
            if all(self.solver.proves(m.context, claim, SHALLOW) for claim in claims):
                return i
        return None
