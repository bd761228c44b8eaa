"""A relation as a list of blocks. A block has one row for each value of its variables that passes
its guard, and there are finitely many of those, whatever its other variables are.
"""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.cells import Cell, Key
from flowlaw.proofs.smt import normal_form
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import buckets

Row = Mapping[int, Cell]  # only the columns that are needed
_LOGIC = frozenset(["and", "or", "not", "ite", "all"])


class Block(NamedTuple):
    vars: tuple[Term, ...]
    guard: Term
    cells: Row
    order: tuple[Key, ...] = ()

    @property
    def values(self) -> list[Cell]:
        return list(self.cells.values())

    def holding(self, cells: Iterable[Cell]) -> "Block":
        return self._replace(cells=dict(enumerate(cells)))


def _changed(block: Block, change: Callable[[Term], Term]) -> Block:
    """Change all cells at once, since they share much."""
    cells = (*block.cells.values(), *(cell for cell, _ in block.order))
    terms = tuple(term for cell in cells for term in cs.terms_of(cell))
    changed = change(t.make("all", t.BOOL, terms)).args
    if changed == terms:
        return block
    new = dict(zip(terms, changed, strict=True)).__getitem__
    return block._replace(
        cells={i: cs.mapped(cell, new) for i, cell in block.cells.items()},
        order=tuple((cs.mapped(cell, new), direction) for cell, direction in block.order),
    )


def at(block: Block, names: Sequence[Term]) -> Block:
    new = dict(zip(block.vars, names, strict=True))
    block = block._replace(vars=tuple(names), guard=t.substitute(block.guard, new))
    return _changed(block, lambda term: t.substitute(term, new))


def renamed(block: Block) -> Block:
    return at(block, [c.fresh(v.sort) for v in block.vars]) if block.vars else block


def by_role(block: Block) -> Block:
    return block._replace(vars=normal_form.in_order(block.vars, block.guard))


def _known(parts: Iterable[Term]) -> dict[Term, Term]:
    return {p.args[0] if p.op == "not" else p: t.const(p.op != "not") for p in parts}


def _is_logic(term: Term) -> bool:
    return term.op in _LOGIC or (term.op == "eq" and term.args[0].sort == t.BOOL)


def _propagated(guard: Term) -> Term:
    """Simplify the compound parts of a conjunction by its plain ones."""
    while True:
        parts = t.conjuncts(guard)
        known = _known(p for p in parts if not _is_logic(p.args[0] if p.op == "not" else p))
        each = (p if p in known or t.not_(p) in known else _given(p, known) for p in parts)
        if (simpler := t.and_(*each)) is guard or simpler is t.FALSE:
            return simpler
        guard = simpler


def _given(term: Term, known: Mapping[Term, Term]) -> Term:
    return t.replace(term, known, _is_logic)


def where(block: Block, *conditions: Term) -> Block:
    """Keep some rows, drop the variables that are then defined, and simplify the cells."""
    bound, guard = list(block.vars), t.and_(block.guard, *conditions)
    while True:
        bound, guard, values = c.eliminate(bound, _propagated(guard))
        if not values:
            break
        block = _changed(block, lambda term, new=values: t.substitute(term, new))  # type: ignore[misc]
    block = block._replace(vars=tuple(bound), guard=guard)
    if guard.op == "const":
        return block
    known = _known(t.conjuncts(guard))
    return _changed(block, lambda term: _given(term, known))


def kept(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if block.guard is not t.FALSE]


def has_row(blocks: Iterable[Block]) -> Term:
    return t.or_(*(c.exists(block.vars, block.guard) for block in blocks))


def count(blocks: Iterable[Block]) -> Term:
    return t.plus(*(c.total(block.vars, block.guard) for block in blocks))


def _representatives(guard: Term) -> dict[Term, Term]:
    """Return one term for each class of those that `guard` equates, a constant if it can."""
    classes: dict[Term, list[Term]] = {}
    for part in t.conjuncts(guard):
        if part.op == "eq":
            a, b = (classes.get(side, [side]) for side in part.args)
            classes |= dict.fromkeys(a + b, a if a is b else a + b)
    return {
        term: min(
            others, key=lambda other: (other.op != "const", bool(other.free), other.op != "var")
        )
        for term, others in classes.items()
    }


def _height(term: Term) -> int:
    heights: dict[Term, int] = {}
    for part in t.subterms(term):
        heights[part] = 1 + max((heights[arg] for arg in part.args), default=0)
    return heights[term]


def abstracted(
    blocks: Sequence[Block], given: Sequence[Sequence[Cell]]
) -> tuple[tuple[Term, ...], list[Cell], list[Block]]:
    """Return new variables, cells made of them, and the rows whose `given` cells equal those."""
    columns = []
    for block, cells in zip(blocks, given, strict=True):
        known = _representatives(block.guard)
        columns.append([known.get(part, part) for part in cs.flat(*cells)])
    bound = {v for block in blocks for v in block.vars}
    names: dict[tuple[Term, ...], Term] = {}
    found: dict[tuple[Term, ...], Term] = {}
    wanted = list(zip(*columns, strict=True))
    named: list[dict[Term, Term]] = [{} for _ in blocks]

    def is_open(term: Term) -> bool:
        return not term.free.isdisjoint(bound)

    # A part that is a function of smaller ones, as a row's column is of its key, needs no variable.
    for column in sorted(dict.fromkeys(wanted), key=lambda parts: _height(parts[0])):
        first, *others = map(t.replace, column, named, itertools.repeat(is_open))
        if not is_open(first) and all(other is first for other in others):
            found[column] = first
            continue
        numbers, *line = buckets.numbers_of(column) or (column, 1, 0)
        found[column] = buckets.bound(names.setdefault(numbers, c.fresh(first.sort)), *line)
        for own, part in zip(named, column, strict=True):
            own |= {part: found[column]} if is_open(part) and part not in own else {}
    rows = [
        where(block, *(t.eq(name, column[i]) for column, name in names.items()))
        for i, block in enumerate(blocks)
    ]
    each = map(found.__getitem__, wanted)
    return tuple(names.values()), [cs.unflattened(cell, each) for cell in given[0]], kept(rows)


def groups(
    blocks: Sequence[Block], keys: Sequence[Sequence[Cell]]
) -> list[tuple[Block, list[Block]]]:
    """Return blocks with a row for each distinct key, each with the rows of its group."""
    if any(block.vars for block in blocks):
        names, cells, rows = abstracted(blocks, keys)
        return [(Block(names, has_row(rows), dict(enumerate(cells))), rows)]
    found = []
    for i, (block, key) in enumerate(zip(blocks, keys, strict=True)):
        rows = [
            other._replace(guard=t.and_(other.guard, cs.same(its, key)))
            for other, its in zip(blocks, keys, strict=True)
        ]
        guard = t.and_(block.guard, t.not_(has_row(rows[:i])))
        if guard is not t.FALSE:
            found.append((Block((), guard, dict(enumerate(key))), kept(rows[i:])))
    return found


def distinct(blocks: Sequence[Block]) -> list[Block]:
    return kept(where(group) for group, _ in groups(blocks, [block.values for block in blocks]))


def first(blocks: Sequence[Block]) -> Block:
    """Return the first row, if any. Rows that tie must have the same cells."""
    if not any(block.vars for block in blocks):
        best = blocks[0]
        for block in blocks[1:]:
            wins = t.and_(
                block.guard, t.or_(t.not_(best.guard), cs.before(block.order, best.order))
            )
            keys = zip(block.order, best.order, strict=True)
            best = Block(
                (),
                t.or_(best.guard, block.guard),
                {i: cs.chosen(wins, block.cells[i], cell) for i, cell in best.cells.items()},
                tuple((cs.chosen(wins, a, b), direction) for (a, direction), (b, _) in keys),
            )
        return best
    like = blocks[0]
    given = [[*(cell for cell, _ in b.order), *(b.cells[i] for i in like.cells)] for b in blocks]
    names, cells, equal = abstracted(blocks, given)
    order = tuple((cell, key[1]) for cell, key in zip(cells, like.order, strict=False))
    own = dict(zip(like.cells, cells[len(order) :], strict=True))
    some = has_row(blocks)
    earlier = has_row(b._replace(guard=t.and_(b.guard, cs.before(b.order, order))) for b in blocks)
    fact = t.implies(some, t.and_(has_row(equal), t.not_(earlier)))
    best = at(Block(names, t.TRUE, own, order), c.such(names, fact) if names else ())
    return best._replace(vars=(), guard=some)


def bag(blocks: Sequence[Block], shape: object) -> Term:
    """Return the identity of the bag of these rows."""
    parts = [cs.flat(*block.values) for block in blocks]
    point = [c.fresh(part.sort) for part in parts[0]]
    rows = (where(b, *map(t.eq, point, own)) for b, own in zip(blocks, parts, strict=True))
    return c.bag(point, count(rows), (shape, tuple(v.sort for v in point)))


def pairs(blocks: Sequence[Block]) -> Iterable[tuple[Block, Block, Term]]:
    """Yield blocks for each two different rows, and when those exist."""
    others = [renamed(block) for block in blocks]
    for i, j in itertools.combinations_with_replacement(range(len(blocks)), 2):
        a, b = blocks[i], others[j]
        apart = t.not_(t.and_(*map(t.eq, a.vars, b.vars))) if i == j else t.TRUE
        yield a, b, t.and_(a.guard, b.guard, apart)
