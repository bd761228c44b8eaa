"""Shows that two lists of blocks hold the same bag of rows."""

import itertools
from collections.abc import Iterator, Sequence

from flowlaw.proofs.relations import blocks as bs
from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.blocks import Block
from flowlaw.proofs.relations.cells import Cell
from flowlaw.proofs.relations.operations import arithmetic
from flowlaw.proofs.smt import normal_form
from flowlaw.proofs.smt.lemmas import Effort
from flowlaw.proofs.smt.solver import Solver
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.symbolic import rounding
from flowlaw.spec.symbolic.machine import Machine

Stage = Sequence[Effort]
STAGES: tuple[Stage, ...] = (
    (Effort(0, 100_000), Effort(2, 60_000, relate=True)),
    (Effort(4, 150_000, relate=True, nesting=1),),
    (
        Effort(5, 400_000, relate=True, nesting=2, symmetric=True),
        Effort(5, 400_000, relate=True, support=True, quantified=True),
    ),
)
MOST_MATCHINGS, MOST_ORDERS, MOST_FOR_SETS = 6, 720, 6


def comparable(m: Machine | None, cell: Cell, kind: DataType, other: DataType) -> Cell:
    """Return a result's cell in a form that one of the type `other` can take too.

    With `m`, a float loses the rounding that reaches only its last digits.
    """
    if kind.name == other.name == "struct" and len(kind.parts) == len(other.parts):
        fields = (
            comparable(m, *each) for each in zip(cell.fields, kind.parts, other.parts, strict=True)
        )
        return Cell(cell.null, cell.value, tuple(fields))
    if m and kind.is_floating:
        cell = Cell(cell.null, rounding.loosened(m, arithmetic.with_one_failure(cell.value)))
    if kind.is_numeric and other.is_numeric:
        return cell if other.is_integral else cell._replace(value=t.real(cell.value))
    if kind.bare is other.bare or (kind.is_interval and kind.name == other.name):
        return cell
    return Cell(cell.null, t.const(repr(kind)))  # only their nulls are equal


def _sorts(block: Block) -> tuple[str, ...]:
    return tuple(v.sort for v in block.vars)


def _matchings(a: Block, b: Block) -> Iterator[Block]:
    """Yield `b` in the variables of `a`, in the likeliest ways first."""
    if _sorts(a) != _sorts(b):
        return
    runs = [list(run) for _, run in itertools.groupby(a.vars, lambda v: v.sort)]
    each = (itertools.islice(itertools.permutations(run), MOST_ORDERS) for run in runs)
    orders = [sum(order, ()) for order in itertools.islice(itertools.product(*each), MOST_ORDERS)]
    own, theirs = (normal_form.roles(block.vars, block.guard) for block in (a, b))

    def clashes(order: tuple[Term, ...]) -> int:
        return sum(own[p] != theirs[q] for p, q in zip(order, b.vars, strict=True))

    least = min(map(clashes, orders))
    likely = [bs.at(b, order) for order in [o for o in orders if clashes(o) == least][:24]]
    mine = set(t.subterms(a.guard, *cs.flat(*a.values)))

    def distance(other: Block) -> tuple[int, int]:
        cells = sum(p != q for p, q in zip(a.values, other.values, strict=True))
        return cells, len(set(t.subterms(other.guard, *cs.flat(*other.values))) - mine)

    yield from sorted(likely, key=distance)[:MOST_MATCHINGS]


def _by_label(block: Block, column: int, labels: Sequence[Cell]) -> list[Block]:
    tests = [cs.same([block.cells[column]], [label]) for label in labels]
    parts = (bs.where(block, test) for test in (*tests, t.not_(t.or_(*tests))))
    return list(map(bs.by_role, bs.kept(parts)))


class Comparison:
    def __init__(self, solver: Solver, left: Sequence[Block], right: Sequence[Block]) -> None:
        self.solver = solver
        self.left, self.right = (list(map(bs.by_role, side)) for side in (left, right))
        self.column: int | None = None  # in which rows that were matched may differ
        self._point = [
            c.fresh(part.sort) for b in [*left, *right][:1] for part in cs.flat(*b.values)
        ]
        self._shown: set[tuple[Term, Term]] = set()

    def method(self, stages: Sequence[Stage]) -> str | None:
        """Return how the bags were shown to be equal, if they were."""
        if self._cancel(()):
            return "both sides come to the very same terms"
        for stage in stages:
            if self._cancel(stage):
                return "each row of one side was matched with an equal row of the other"
            if self._split() and self._cancel(stage):
                return "each row of one side was matched with an equal row of the other"
            self.left, self.right = (
                [block for block in side if not self._proves(block.guard, t.FALSE, stage)]
                for side in (self.left, self.right)
            )
            if self._by_cases(stage):
                return "the same rows of the inputs give the same rows on both sides"
            if self._as_sets(stage):
                return "neither side repeats a row, and each has all rows of the other"
            counts = (bs.count(map(self._at_point, side)) for side in (self.left, self.right))
            if self._proves(t.TRUE, t.eq(*counts), stage):
                return "each row occurs as often on both sides"
        return None

    def _split(self) -> bool:
        """Where one side has a block for each of some labels, give the other side the same."""
        for labelled, other in ((self.left, self.right), (self.right, self.left)):
            is_apart = set(map(_sorts, labelled)).isdisjoint(map(_sorts, other))
            for i in labelled[0].cells if is_apart and len(labelled) > len(other) > 0 else ():
                labels = list(dict.fromkeys(block.cells[i] for block in labelled))
                are_plain = all(k.null is t.FALSE and t.is_const(k.value) for k in labels)
                is_text = labels[0].value.sort in (t.STR, t.INT) and not labels[0].fields
                if are_plain and is_text and 1 < len({k.value for k in labels}) == len(labels):
                    other[:] = [part for block in other for part in _by_label(block, i, labels)]
                    return True
        return False

    def _proves(self, context: Term, claim: Term, stage: Stage) -> bool:
        if claim is t.TRUE or (context, claim) in self._shown:
            return True
        if not stage or not self.solver.proves(context, claim, stage):
            return False
        self._shown.add((context, claim))
        return True

    def _cancel(self, stage: Stage) -> bool:
        unmatched = []
        for a in self.left:
            for i, b in enumerate(self.right):
                if any(self._agree(a, other, stage) for other in _matchings(a, b)):
                    del self.right[i]
                    break
            else:
                unmatched.append(a)
        self.left = unmatched
        return not self.left and not self.right

    def _agree(self, a: Block, b: Block, stage: Stage) -> bool:
        cells = {i: cs.same([cell], [b.cells[i]]) for i, cell in a.cells.items()}
        if t.FALSE in cells.values():
            return False
        both = t.and_(a.guard, b.guard)
        plain = t.and_(*(claim for claim in cells.values() if not c.comprehensions_in(claim)))
        for one, other in ((a, b), (b, a)):
            known = set(t.conjuncts(one.guard))
            rest = t.and_(*(part for part in t.conjuncts(other.guard) if part not in known))
            if not self._proves(one.guard, rest, stage):
                return False
        is_plain_equal = self._proves(both, plain, stage)
        for i, claim in cells.items():
            if not is_plain_equal or c.comprehensions_in(claim):
                if not all(self._proves(both, part, stage) for part in t.conjuncts(claim)):
                    self.column = i if stage else None
                    return False
        return True

    def _is_point(self, block: Block) -> Term:
        return t.and_(*map(t.eq, self._point, cs.flat(*block.values)))

    def _at_point(self, block: Block) -> Block:
        return bs.where(block._replace(cells={}), self._is_point(block))

    def _by_cases(self, stage: Stage) -> bool:
        """Compare together all blocks that range over the same variables."""
        kinds = dict.fromkeys(map(_sorts, self.left + self.right))
        for sorts in kinds:
            left, right = (
                [b for b in side if _sorts(b) == sorts] for side in (self.left, self.right)
            )
            if not left or not right or len(left) == len(right) == 1:
                continue
            sides = [[next(_matchings(left[0], b)) for b in side] for side in (left, right)]
            counts = (
                t.plus(*(t.as_int(t.and_(b.guard, self._is_point(b))) for b in side))
                for side in sides
            )
            few, many = sorted(sides, key=len)
            if self._is_divided(few, many, stage) or self._proves(t.TRUE, t.eq(*counts), stage):
                self.left, self.right = (
                    [b for b in side if _sorts(b) != sorts] for side in (self.left, self.right)
                )
        return not self.left and not self.right

    def _is_divided(self, wholes: Sequence[Block], parts: Sequence[Block], stage: Stage) -> bool:
        """Sums are compared more easily in one case and one column at a time."""
        whole, *others = wholes
        if others or not c.comprehensions_in(*cs.flat(*whole.values)):
            return False
        counts = t.as_int(whole.guard), t.plus(*(t.as_int(part.guard) for part in parts))
        return self._proves(t.TRUE, t.eq(*counts), stage) and all(
            self._agree(part, whole._replace(guard=part.guard), stage) for part in parts
        )

    def _as_sets(self, stage: Stage) -> bool:
        sides = self.left, self.right
        if not all(0 < len(side) <= MOST_FOR_SETS for side in sides):
            return False
        for a, b, both in (pair for side in sides for pair in bs.pairs(side)):
            if not self._proves(both, t.not_(cs.same(a.values, b.values)), stage):
                return False
        for own, others in (sides, sides[::-1]):
            for block in own:
                equal = (
                    bs.where(b, cs.same(b.values, block.values)) for b in map(bs.renamed, others)
                )
                if not self._proves(block.guard, bs.has_row(equal), stage):
                    return False
        return True
