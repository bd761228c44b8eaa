"""Proofs about relations: equivalence, and independence of layout.

Each function returns a `Proof`, or raises `Unsupported` with what blocked it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.proofs.relations import aggregates, comparison, limits, udfs, windows
from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.comparison import STAGES, Comparison, Stage
from flowlaw.proofs.relations.context import Context
from flowlaw.proofs.relations.inputs import Inputs
from flowlaw.proofs.relations.lowering import Lowering
from flowlaw.proofs.relations.scalars import Scalars
from flowlaw.proofs.relations.ties import Ties
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.functions.aggregates import REDUCTIONS
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import needs
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.tables import Link, Table

LONG = 12  # steps, beyond which those that both sides share are first taken for any table
MOST_LEVELS = 4  # from the step that changed, at which the sides are compared
Pair = tuple[n.Relation, n.Relation]


def equivalence(
    attempt: Attempt,
    tables: Mapping[int, Table],
    links: Sequence[Link],
    left: Sequence[n.Relation],
    right: Sequence[n.Relation],
    *,
    is_ordered: bool,
    requires_determinism: bool,
) -> Proof:
    goal = _Goal(attempt, tables, links, [*left, *right])
    if len(left) != len(right):
        raise Unsupported("the programs have different numbers of results")
    lefts, rights = (list(map(limits.without_early_limits, side)) for side in (left, right))
    if not requires_determinism and len(left) > 1 and lefts != rights:
        # Results that are each the same may still differ in how their choices go together.
        requires_determinism = True
    for a, b in zip(lefts, rights, strict=True):
        goal.show_equal(a, b, is_ordered)
    if requires_determinism:
        # Both have the same possible results, so it is enough that either has only one.
        for pair in zip(lefts, rights, strict=True):
            one, other = sorted(pair, key=lambda relation: _may_vary(relation, is_ordered))
            try:
                goal.show_independent(one, is_ordered)
            except Unsupported:
                if one is other:
                    raise
                goal.show_independent(other, is_ordered)
    return goal.proof("normal form")


def independence(
    attempt: Attempt,
    tables: Mapping[int, Table],
    links: Sequence[Link],
    relations: Sequence[n.Relation],
    *,
    is_ordered: bool,
) -> Proof:
    goal = _Goal(attempt, tables, links, relations)
    for relation in relations:
        goal.show_independent(limits.without_early_limits(relation), is_ordered)
    return goal.proof("each step is independent of layout")


def columns_read(roots: Sequence[n.Relation]) -> dict[int, set[int]]:
    read: dict[int, set[int]] = defaultdict(set)
    for node, columns in needs.needs(*roots).items():
        if isinstance(node, n.Scan):
            read[node.index] |= columns
    return dict(read)


def _used(root: n.Relation) -> Iterator[x.Expr]:
    """Yield the parts of all expressions that can matter."""
    pending = [e for node, own in needs.needs(root).items() for e in needs.used_by(node, own)]
    while pending:
        parts = list(x.parts(*pending))
        yield from parts
        pending = [part.body for part in parts if isinstance(part, x.Lambda)]


def _may_vary(root: n.Relation, is_ordered: bool) -> bool:
    """Return whether any step leaves something to the layout."""
    if (is_ordered and root.sort) or any(
        isinstance(node, n.Limit | n.Batches) for node in needs.needs(root)
    ):
        return True
    for part in _used(root):
        if isinstance(part, x.Over) and windows.reads_ties(part):
            return True
        if isinstance(part, x.Call) and part.name in x.UNSTEADY:
            return True
        if isinstance(part, x.Aggregation) and part.name in REDUCTIONS:
            rounds = part.type.is_floating and part.name not in ("min", "max")
            if rounds or REDUCTIONS[part.name].is_in_order:
                return True
    return False


def _narrower(left: n.Relation, right: n.Relation) -> list[Pair]:
    """Return pairs of ever earlier steps, such that all after them is the same on both sides."""
    found, wanted = [(left, right)], needs.needs(left)
    while type(left) is type(right) and len(left.inputs) == len(right.inputs):
        changed = {
            pair for pair in zip(left.inputs, right.inputs, strict=True) if pair[0] is not pair[1]
        }
        if len(changed) != 1 or (isinstance(left, n.Join) and left.captured):
            break
        if left.but(inputs=right.inputs) is not right:
            break
        is_alone = len(left.inputs) == 1 and not n.subqueries(left)
        left, right = changed.pop()
        columns = sorted(wanted[left])
        if [k.type for k in left.columns] != [k.type for k in right.columns]:
            return found
        if not is_alone and (_has_choices(left) or _has_choices(right)):
            return found  # the other input may see the same choices
        a, b = (n.project(side, (side.columns[i] for i in columns)) for side in (left, right))
        found.append((a, b))
    if isinstance(left, n.Aggregate) and isinstance(right, n.Aggregate):
        (own, a), (its, b) = _operands(left), _operands(right)
        is_last = left.but(inputs=right.inputs) is not right
        if own == its and is_last and not n.subqueries(left) + n.subqueries(right):
            found.append((a, b))
    return found


def _operands(node: n.Aggregate) -> tuple[object, n.Relation]:
    """Return what a grouping does, and the rows that it does it to."""
    exprs = [*node.keys, *(arg for call in node.outputs for arg in call.args)]
    calls = [(call.but(args=(), nullable=True), len(call.args)) for call in node.outputs]
    shape = node.is_whole, len(node.keys), calls, [expr.type for expr in exprs]
    return shape, n.project(node.source, exprs)


def _has_choices(root: n.Relation) -> bool:
    key = "has_choices"
    if key not in vars(root):
        vars(root)[key] = _may_vary(root, is_ordered=False)
    return bool(vars(root)[key])


def _steps(root: n.Relation) -> Counter[str]:
    names = {n.Join: "join", n.Aggregate: "grouping", n.Window: "window", n.Limit: "limit"}
    return Counter(names[type(node)] for node in n.ancestors(root) if type(node) in names)


def _described(root: n.Relation) -> str:
    counts = [f"{k} {name}{'s' * (k > 1)}" for name, k in sorted(_steps(root).items())]
    return ", ".join(counts) or "no joins or groups"


class _Goal:
    def __init__(
        self,
        attempt: Attempt,
        tables: Mapping[int, Table],
        links: Sequence[Link],
        roots: Sequence[n.Relation],
    ) -> None:
        self.attempt, self.steps = attempt, dict[str, None]()
        self.inputs = Inputs(
            tables,
            links,
            columns_read(roots),
            lambda condition, row: Scalars(self.context, row).truth(condition),
            lambda: self.context.needs_bounds,
        )
        self.context: Context = Context(
            attempt.m, attempt.solver, self.inputs.scan, self.inputs.pinned
        )

    def proof(self, method: str) -> Proof:
        assumptions = (*self.inputs.used, *self.attempt.m.assumptions)
        return Proof(method, tuple(self.steps), assumptions, self.attempt.solver.obligations)

    def show_equal(self, left: n.Relation, right: n.Relation, is_ordered: bool) -> None:
        """Show that both have the same possible results."""
        if left is right:
            self.steps["both programs come to the same steps"] = None
            return
        if len(left.columns) != len(right.columns):
            raise Unsupported("the results have different numbers of columns")
        whole, *inner = _narrower(left, right)
        tries = [(pair, True) for pair in inner[::-1][:MOST_LEVELS]] + [(whole, is_ordered)]
        pending: list[tuple[Pair, Comparison]] = []
        obstacle = None
        for pair, has_order in tries:
            for hidden in self._hidings(*pair):
                try:
                    pending.append(
                        (
                            pair,
                            self._comparison(pair, ("", ""), has_order, hidden, pair is whole)[0],
                        )
                    )
                except Unsupported as error:
                    obstacle = error
                    continue
                if self._concludes(pending[-1][1], STAGES[:1], pair is not whole):
                    return
        for stage in STAGES[1:]:
            for pair, each in dict.fromkeys([*pending[-1:], *pending[:1]]):
                if self._concludes(each, [stage], pair is not whole):
                    return
        if obstacle and not (pending and pending[-1][0] is whole):
            raise obstacle
        column = pending[-1][1].column
        what = "the same rows"
        if column is not None:
            what = (
                "the same order" if column >= len(left.columns) else f"the same column {column + 1}"
            )
        raise Unsupported(
            f"the solver could not show that both sides have {what}; "
            f"one has {_described(left)}, and the other {_described(right)}"
        )

    def _concludes(self, each: Comparison, stages: Sequence[Stage], is_part: bool) -> bool:
        if (method := each.method(stages)) is None:
            return False
        self.steps[f"{method}, for tables of any size"] = None
        if is_part:
            self.steps["the steps after the one that changed are the same on both sides"] = None
        return True

    def _hidings(self, left: n.Relation, right: n.Relation) -> list[dict[n.Relation, int]]:
        own = n.ancestors(left, with_subqueries=False)
        shared = set(own) & set(n.ancestors(right, with_subqueries=False))
        lateral = any(getattr(node, "captured", ()) for node in n.ancestors(left, right))
        if len(shared) <= LONG or lateral:
            return [{}]
        inner = {
            node
            for step in n.ancestors(left, right)
            for query in n.subqueries(step)
            for node in n.ancestors(query.relation)
        }
        steps = (node for node in own if node in shared - inner and node.inputs and not node.sort)
        return [{node: i for i, node in enumerate(steps)}, {}]

    def _comparison(
        self,
        pair: Pair,
        layouts: tuple[str, str],
        is_ordered: bool,
        hidden: Mapping[n.Relation, int] | None = None,
        is_result: bool = True,
    ) -> tuple[Comparison, list[str]]:
        """Return the comparison, and what the layout may decide."""
        shared = set(n.ancestors(pair[0])) & set(n.ancestors(pair[1]))
        ties = [Ties(self.context, layout, shared) for layout in layouts]
        sides = [Lowering(t_, [r], hidden).blocks(r) for t_, r in zip(ties, pair, strict=True)]
        shapes = {
            tuple((cell.value.sort, len(cell.fields), way) for cell, way in block.order)
            for side in sides
            for block in side
        }
        kinds = [[key.type.bare for key in root.sort.keys] if root.sort else [] for root in pair]
        by_keys = len(shapes) == 1 and kinds[0] == kinds[1]
        results, m = [], self.context.m if is_result else None
        for blocks, root, other in zip(sides, pair, pair[::-1], strict=True):
            rows = []
            for block in blocks:
                each = zip(block.values, root.columns, other.columns, strict=True)
                cells = [comparison.comparable(m, v, a.type, b.type) for v, a, b in each]
                if is_ordered and by_keys:
                    cells += [cell for cell, _ in block.order]
                elif is_ordered:
                    cells.append(cs.present(aggregates.earlier(blocks, block.order)))
                rows.append(block.holding(cells)._replace(order=()))
            results.append(rows)
        return Comparison(self.context.solver, *results), list(ties[0].open)

    def show_independent(self, root: n.Relation, is_ordered: bool) -> None:
        self._require_pure_functions(root)
        if not _may_vary(root, is_ordered):
            self.steps["the result is a function of the bags of rows alone"] = None
            return
        ties = Ties(self.context, "one layout")
        blocks = Lowering(ties, [root]).blocks(root)
        if is_ordered and root.sort and not ties.are_harmless(blocks):
            raise Unsupported("rows that differ may tie in the order of the result")
        if not ties.open:
            self.steps["rows that tie in an order are the same in all that is read of them"] = None
            return
        each, choices = self._comparison((root, root), ("one layout", "another"), is_ordered)
        if each.method(STAGES[:2]) is None:
            raise Unsupported(min(choices or ties.open, key=lambda choice: "floats" in choice))
        self.steps["what the layout decides does not reach the result"] = None

    def _require_pure_functions(self, root: n.Relation) -> None:
        """What the lifter can read depends on nothing but its arguments."""
        for call in _used(root):
            if isinstance(call, x.Call) and call.name == "udf":
                args = [cs.made(arg.type, lambda _, sort: c.fresh(sort)) for arg in call.args]
                udfs.lifted(self.context, call, args)
