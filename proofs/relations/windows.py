"""Window functions, as aggregates over the rows that stand in some relation to the current one."""

from collections.abc import Sequence
from fractions import Fraction

from flowlaw.proofs.relations import aggregates
from flowlaw.proofs.relations import blocks as bs
from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.blocks import Block
from flowlaw.proofs.relations.cells import Cell, present
from flowlaw.proofs.relations.operations import arithmetic, floats
from flowlaw.proofs.relations.ties import Ties
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.functions.aggregates import RANKINGS, REDUCTIONS
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.expressions import Over


def counts_rows(window: Over) -> bool:
    """Return whether rows that tie may get different values."""
    if window.function.name in RANKINGS:
        return window.function.name in ("row_number", "ntile", "shift")
    return window.span.counts_rows and window.span[1:] != (None, None)


def reads_ties(window: Over) -> bool:
    name = window.function.name
    return counts_rows(window) or (name not in RANKINGS and REDUCTIONS[name].is_in_order)


def value(ties: Ties, window: Over, row: Block, partition: Sequence[Block]) -> Cell:
    """The cells of the blocks are the function's operands, and their order is the window's."""
    call, context = window.function, ties.context
    if call.name not in RANKINGS:
        frame = (bs.where(other, _in_frame(window, row, other, partition)) for other in partition)
        return aggregates.reduced(ties, call, bs.kept(frame))
    if call.name == "shift":
        return _shifted(call.detail, row, partition)
    if call.name == "dense_rank":
        rows = (bs.where(other, cs.before(other.order, row.order)) for other in partition)
        keys = [Block(r.vars, r.guard, {}).holding(cell for cell, _ in r.order) for r in rows]
        return present(t.add(bs.count(bs.distinct(bs.kept(keys))), t.ONE))
    earlier = aggregates.earlier(partition, row.order)
    if call.name in ("row_number", "rank"):
        return present(t.add(earlier, t.ONE))
    size = bs.count(partition)
    if call.name == "ntile":
        return present(t.Symbol(("ntile", call.detail), t.INT)(earlier, size))
    if call.name == "percent_rank":
        parts = earlier, t.ite(t.lt(t.ONE, size), t.sub(size, t.ONE), t.ONE)
    else:
        parts = (
            bs.count(bs.where(b, t.not_(cs.before(row.order, b.order))) for b in partition),
            size,
        )
    a, b = (arithmetic.as_double(context, part) for part in parts)
    return present(floats.applied(context.m, "div", a, b))


def _shifted(offset: int, row: Block, partition: Sequence[Block]) -> Cell:
    _, own, default = row.values
    if offset == 0:
        return own

    def is_beyond(other: Block) -> Term:
        return cs.before(*((row.order, other.order) if offset > 0 else (other.order, row.order)))

    beyond = (bs.where(b.holding([b.cells[1]]), b.cells[0].value, is_beyond(b)) for b in partition)
    if not (rows := bs.kept(beyond)):
        return default
    found = bs.first(aggregates.nth(rows, offset - (offset > 0)))
    return cs.chosen(found.guard, found.cells[0], default)


def _in_frame(window: Over, row: Block, other: Block, partition: Sequence[Block]) -> Term:
    by_rows, low, high = window.span
    width = None if by_rows else len(window.directions)
    own, its, tests = row.order[:width], other.order[:width], []
    for offset, is_low in ((low, True), (high, False)):
        if offset is None:
            continue
        if by_rows and offset == (1 if is_low else -1):
            tests.append(cs.before(*((own, its) if is_low else (its, own))))
        elif by_rows and offset != 0:
            here, there = (aggregates.earlier(partition, keys) for keys in (own, its))
            edge = t.add(here, t.const(offset))
            tests.append(t.le(edge, there) if is_low else t.le(there, edge))
        else:
            keys = own if offset == 0 else _moved(window, own[0], offset)
            tests.append(t.not_(cs.before(*((its, keys) if is_low else (keys, its)))))
    return t.and_(*tests)


def _moved(window: Over, key: cs.Key, offset: object) -> tuple[cs.Key, ...]:
    (cell, direction), kind = key, window.order[0].type
    if not isinstance(offset, int) or not (kind.is_integral or kind.is_decimal or kind is dt.DATE):
        raise Unsupported(f"a window's range over a {kind} is not modelled in proofs")
    step = Fraction(-offset if direction.is_descending else offset)
    distance = t.const(step if kind.is_decimal else int(step), cell.value.sort)
    return ((Cell(cell.null, t.add(cell.value, distance)), direction),)
