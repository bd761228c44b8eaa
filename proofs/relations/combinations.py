"""Rows made of the blocks of two relations."""

from collections.abc import Sequence

from flowlaw.proofs.relations import blocks as bs
from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.blocks import Block
from flowlaw.proofs.relations.cells import Cell
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import nodes as n


def matched(block: Block, rows: Sequence[Block], padding: bs.Row | None) -> list[Block]:
    """Join each row of `block` with its `rows`, and with `padding` if it has none."""
    if padding is not None and len(rows) == 1 and not rows[0].vars:
        absent = t.not_(rows[0].guard)
        cells = {i: cs.nullified(cell, absent) for i, cell in rows[0].cells.items()}
        return [bs.where(block._replace(cells={**block.cells, **cells}))]
    found = [
        bs.where(Block(block.vars + row.vars, block.guard, {**block.cells, **row.cells}), row.guard)
        for row in rows
    ]
    if padding is not None:
        alone = block._replace(cells={**block.cells, **padding})
        found.append(bs.where(alone, t.not_(bs.has_row(rows))))
    return found


def overlap(node: n.Overlap, left: Sequence[Block], right: Sequence[Block]) -> list[Block]:
    def copies(blocks: Sequence[Block], cells: Sequence[Cell]) -> Term:
        others = map(bs.renamed, blocks)
        return bs.count(bs.where(other, cs.same(other.values, cells)) for other in others)

    if not right:
        return list(left) if node.subtracts else []
    found = []
    if not any(block.vars for block in left):
        for i, block in enumerate(left):
            is_matched = t.lt(copies(left[:i], block.values), copies(right, block.values))
            found.append(bs.where(block, t.not_(is_matched) if node.subtracts else is_matched))
        return found
    for group, rows in bs.groups(left, [block.values for block in left]):
        own, others, copy = bs.count(rows), copies(right, group.values), c.fresh(t.INT)
        size = t.sub(own, others) if node.subtracts else t.ite(t.lt(others, own), others, own)
        wider = group._replace(vars=(*group.vars, copy))
        found.append(bs.where(wider, t.le(t.ZERO, copy), t.lt(copy, size)))
    return found
