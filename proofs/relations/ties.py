"""What the layout decides in one run of a program.

Rows that tie are put in order by an uninterpreted function that is one to one. Each such function
is an order that the rows might take, and each order is such a function. So two programs that agree
when they are given the same functions have the same possible results.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from flowlaw.proofs.relations import blocks as bs
from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.blocks import Block
from flowlaw.proofs.relations.cells import Cell
from flowlaw.proofs.relations.context import Context
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations.expressions import Direction
from flowlaw.spec.relations.nodes import Relation

MOST_BLOCKS = 8  # among which ties are looked for
_serials = itertools.count()


class Ties:
    def __init__(self, context: Context, layout: str, shared: Collection[Relation] = ()) -> None:
        self.context, self.layout, self._shared = context, layout, shared
        self.open: dict[str, None] = {}  # the choices that may show
        self.given: list[tuple[Relation, Block]] = []  # what this run took for any table
        self._counts: Counter[Any] = Counter()

    def _alike(self, blocks: Sequence[Block], keys: int, shown: bool) -> bool:
        """Return whether no rows tie, or with `shown`, whether those that do look the same."""
        if len(blocks) > MOST_BLOCKS:
            return False
        claims = []
        for a, b, both in bs.pairs(blocks):
            own = ([*row.values[:keys], *(cell for cell, _ in row.order)] for row in (a, b))
            alike = cs.same(a.values[keys:], b.values[keys:]) if shown else t.FALSE
            claims.append(t.implies(t.and_(both, cs.same(*own)), alike))
        return self.context.proves(t.and_(*claims))

    def are_none(self, blocks: Sequence[Block], keys: int) -> bool:
        return self._alike(blocks, keys, shown=False)

    def are_harmless(self, blocks: Sequence[Block]) -> bool:
        return any(self._alike(blocks, 0, shown) for shown in (False, True))

    def broken(
        self,
        node: Relation,
        what: str,
        blocks: Sequence[Block],
        keys: int,
        outer: Sequence[Cell],
        *,
        picks_one: bool = False,
    ) -> list[tuple[cs.Key, ...]]:
        """Return for each block its order, with no ties left that matter.

        The first cells of a block are the `keys` of its partition, and the rest are all that is
        read of it. Whoever `picks_one` row has no need to tell apart those that look the same.
        """
        is_total = self._alike(blocks, keys, shown=False)
        is_harmless = is_total or self._alike(blocks, keys, shown=True)
        if is_total or (is_harmless and picks_one):
            return [block.order for block in blocks]
        if not is_harmless:
            self.open[what] = None
        site = node if node in self._shared else None
        self._counts[site] += 1
        name = "" if is_harmless else self.layout, site, self._counts[site]
        scope = cs.flat(*outer)
        places = (_place(name, i, [*bs.by_role(b).vars, *scope]) for i, b in enumerate(blocks))
        pairs = zip(blocks, places, strict=True)
        return [(*block.order, (cs.present(place), Direction())) for block, place in pairs]

    def drawn(self, what: str, sort: str, args: Sequence[Term]) -> Term:
        """Return a value of which nothing is known, not even that another run may draw it."""
        self.open[what] = None
        return t.Symbol(("drawn", next(_serials)), sort)(*args)


def _place(name: Any, block: int, args: Sequence[Term]) -> Term:
    own = name, block, tuple(arg.sort for arg in args)

    def fact(call: Term) -> Term:
        back = (
            t.eq(t.Symbol(("row at", own, i), a.sort)(call), a) for i, a in enumerate(call.args)
        )
        return t.and_(t.eq(t.Symbol(("block at", name), t.INT)(call), t.const(block)), *back)

    return t.Symbol(("place", own), t.REAL, fact)(*args)
