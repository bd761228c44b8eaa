"""The first of some rows in an order, as in a minimum or the latest row of a key."""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from flowlaw.proofs.relations import blocks as bs
from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.blocks import Block
from flowlaw.proofs.relations.cells import Cell, Key, present
from flowlaw.proofs.relations.context import Context
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations.expressions import Direction

MOST_CONSTANTS, MOST_BLOCKS = 6, 8


class _Contest(NamedTuple):
    """The rows among which a `such` picks. Each has the order, and the `names` as its cells."""

    parameters: tuple[Term, ...]
    names: tuple[Term, ...]
    rows: list[Block]


_contests: WeakKeyDictionary[c.Family, _Contest] = WeakKeyDictionary()


def first(context: Context, blocks: Sequence[Block]) -> Block:
    """Return the first row, if any. Rows that tie must have the same cells."""
    opened = [row for block in blocks for row in _entrants(context, block)]
    blocks = opened if 0 < len(opened) <= MOST_BLOCKS else blocks
    return _best(blocks) if any(block.vars for block in blocks) else _best_of_few(blocks)


def _best_of_few(blocks: Sequence[Block]) -> Block:
    best = blocks[0]
    for block in blocks[1:]:
        wins = t.and_(block.guard, t.or_(t.not_(best.guard), cs.before(block.order, best.order)))
        keys = zip(block.order, best.order, strict=True)
        best = Block(
            (),
            t.or_(best.guard, block.guard),
            {i: cs.chosen(wins, block.cells[i], cell) for i, cell in best.cells.items()},
            tuple((cs.chosen(wins, a, b), direction) for (a, direction), (b, _) in keys),
        )
    return best


def _closed(blocks: Sequence[Block]) -> tuple[list[Block], dict[Term, Term]]:
    """Put a variable in place of each term from outside, and return what those stand for.

    A pick is then a function of its key alone, whichever row has that key.
    """
    names: dict[Term, Term] = {}
    found = []
    for block in blocks:

        def is_inside(term: Term, bound: Sequence[Term] = block.vars) -> bool:
            return term.op == "not" or not term.free.isdisjoint(bound)

        parts = t.subterms(*bs.terms_of(block), into=is_inside)
        outside = [p for p in parts if not is_inside(p) and p.op not in ("const", "var")]
        own = {part: names.setdefault(part, c.fresh(part.sort)) for part in outside}
        found.append(bs.replaced(block, own, is_inside))
    return found, {name: term for term, name in names.items()}


def _best(blocks: Sequence[Block]) -> Block:
    (blocks, outside), like = _closed(blocks), blocks[0]
    given = [[*(cell for cell, _ in b.order), *(b.cells[i] for i in like.cells)] for b in blocks]
    names, cells, equal = bs.abstracted(blocks, given)
    order = tuple((cell, key[1]) for cell, key in zip(cells, like.order, strict=False))
    own = dict(zip(like.cells, cells[len(order) :], strict=True))
    some = bs.has_row(blocks)
    earlier = (b._replace(guard=t.and_(b.guard, cs.before(b.order, order))) for b in blocks)
    fact = t.implies(some, t.and_(bs.has_row(equal), t.not_(bs.has_row(earlier))))
    chosen = c.such(names, fact) if names else []
    if chosen:
        rows = [Block((*names, *row.vars), row.guard, {}, order) for row in equal]
        rows = [bs.where(row.holding(map(present, names))) for row in rows]
        if all(bs.free_in(row) <= set(chosen[0].args) for row in rows):
            _contests[chosen[0].data.family] = _Contest(chosen[0].args, names, rows)
    best = bs.at(Block(names, t.TRUE, own, order), chosen)
    return bs.substituted(best._replace(vars=(), guard=some), outside)


def _entrants(context: Context, block: Block) -> list[Block]:
    """The first of some first rows is the first of all those rows. Return them, if it is one."""
    keys = [cell for cell, _ in block.order]
    picks = (term for term in t.subterms(*cs.flat(*keys)) if c.family_of(term, c.SUCH))
    pick = next((term for term in picks if term.data.family in _contests), None)
    if pick is None or not block.vars or pick.free.isdisjoint(block.vars):
        return [block]
    family, contest = pick.data.family, _contests[pick.data.family]
    chosen = [
        t.make(pick.op, name.sort, pick.args, c.Component(family, i))
        for i, name in enumerate(contest.names)
    ]
    given = dict(zip(contest.parameters, pick.args, strict=True))
    rows = [bs.substituted(bs.renamed(row), given) for row in contest.rows]
    if not set(chosen).isdisjoint(t.subterms(block.guard)):
        return [block]
    found = []
    for row in rows:
        values = dict(zip(chosen, (cell.value for cell in row.values), strict=True))
        own = bs.replaced(block, values, lambda _: True)
        own = own._replace(vars=(*block.vars, *row.vars), guard=t.and_(block.guard, row.guard))
        if not _is_same_order(context, own.guard, own.order, row.order):
            return [block]
        found.append(bs.without_witnessed(bs.where(own)))
    has_rows = context.proves(t.implies(block.guard, bs.has_row(rows)))
    return bs.kept(found) if has_rows else [block]


def _is_same_order(context: Context, guard: Term, a: Sequence[Key], b: Sequence[Key]) -> bool:
    def shape(order: Sequence[Key]) -> list[object]:
        return [([part.sort for part in cs.flat(cell)], way) for cell, way in order]

    cells = ([cell for cell, _ in order] for order in (a, b))
    return shape(a) == shape(b) and context.proves(t.implies(guard, cs.same(*cells)))


def value(context: Context, rows: Sequence[Block]) -> Cell:
    """Return the first cell of the first row, or null."""
    best = first(context, [row.holding(row.values[:1]) for row in rows])
    return cs.nullified(best.cells[0], t.not_(best.guard))


def extreme(context: Context, rows: Sequence[Block], is_greatest: bool) -> Cell:
    """Return the least or greatest of the first cells of `rows`, which are not null."""
    each = [_options(row.cells[0]) for row in rows]
    constants = {constant for options in each for constant in options or ()}
    if None in each or len(constants) > MOST_CONSTANTS or not any(row.vars for row in rows):
        way = Direction(is_greatest)
        return value(context, [row._replace(order=((row.cells[0], way),)) for row in rows])
    # Of a few constants, such as flags, it is the best one that some row has.
    found, *better = sorted(constants, key=lambda term: term.data, reverse=not is_greatest)
    for constant in better:
        tests = ((options or {}).get(constant, t.FALSE) for options in each)
        having = (bs.where(row.holding(()), test) for row, test in zip(rows, tests, strict=True))
        found = t.ite(bs.has_row(having), constant, found)
    return Cell(t.not_(bs.has_row(rows)), found)


def _options(cell: Cell) -> dict[Term, Term] | None:
    """If a cell chooses among constants, return when it is each."""
    if cell.fields:
        return None
    if cell.value.sort == t.BOOL:
        return {t.TRUE: cell.value, t.FALSE: t.not_(cell.value)}
    found: dict[Term, Term] = {}
    pending = [(t.TRUE, cell.value)]
    for test, term in pending:
        if term.op == "ite" and len(pending) < 4 * MOST_CONSTANTS:
            ways = term.args[0], t.not_(term.args[0])
            pending += [(t.and_(test, way), x) for way, x in zip(ways, term.args[1:], strict=True)]
        elif term.op == "const":
            found[term] = t.or_(found.get(term, t.FALSE), test)
        else:
            return None
    return found
