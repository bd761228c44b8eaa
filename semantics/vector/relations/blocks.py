"""Merges filters, projections and inner joins that cannot fail, so that their order is free."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from flowlaw.semantics.vector.relations.expressions.totality import is_total
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import needs
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr

DEEPEST, MOST_LEAVES = 24, 12


class Block(NamedTuple):
    """The `outputs` of each row of the product of `leaves` that passes `tests`.

    Its expressions read the columns of all leaves, side by side.
    """

    leaves: tuple[n.Relation, ...]
    tests: tuple[Expr, ...]
    outputs: tuple[Expr | None, ...]

    @property
    def width(self) -> int:
        return sum(len(leaf.columns) for leaf in self.leaves)

    def inlined(self, expr: Expr) -> Expr:
        """Return an expression of the outputs as one of the leaves."""
        return substituted(expr, self.outputs)


def substituted(expr: Expr, columns: Sequence[Expr | None]) -> Expr:
    def change(part: Expr) -> Expr | None:
        return columns[part.index] if isinstance(part, x.Ref) else None if part.reads else part

    return x.rewritten(expr, change)


@functools.lru_cache(maxsize=4096)
def shifted(expr: Expr, by: int) -> Expr:
    """Return `expr` as it reads a row with `by` more columns in front."""
    if not (by and expr.reads):
        return expr
    if isinstance(expr, x.Ref):
        return x.ref(expr.index + by, expr.type, expr.nullable)
    return expr.but(args=tuple(shifted(arg, by) for arg in expr.args))


@functools.lru_cache(maxsize=4096)
def _depth(expr: Expr) -> int:
    return 1 + max(map(_depth, expr.args), default=0)


def implied(test: Expr, columns: range) -> Expr | None:
    """Return a weaker condition than `test` that reads only these columns, if there is one."""
    if all(i in columns for i in test.reads):
        return test
    if not isinstance(test, x.Call) or test.name not in ("and", "or"):
        return None
    parts = [part for arg in test.args if (part := implied(arg, columns)) is not None]
    if not parts or (test.name == "or" and len(parts) < len(test.args)):
        return None
    return test.but(args=tuple(parts)) if parts[1:] else parts[0]


def _with_common_parts(tests: Iterable[Expr]) -> Iterable[Expr]:
    """What each branch of an `or` requires may be the key of a join."""
    for test in tests:
        if isinstance(test, x.Call) and test.name == "or":
            first, *others = map(x.conjuncts, test.args)
            yield from (part for part in first if all(part in other for other in others))
        yield test


def _bound(test: Expr, width: int) -> int:
    """Return the greatest rank that `test` lets through, or 0. The ranks follow `width` columns."""
    if not (isinstance(test, x.Call) and test.name in ("<", "<=", "=")):
        return 0
    rank, most = test.args
    if not (isinstance(rank, x.Ref) and rank.index >= width and isinstance(most, x.Literal)):
        return 0
    return int(most.value or 0) - (test.name == "<")


class Blocks:
    """The blocks of one query."""

    def __init__(self, root: n.Relation) -> None:
        self.needs = needs.needs(root)
        self.nodes = [node for node in n.ancestors(root) if node in self.needs]
        self.readers: Counter[n.Relation] = Counter()
        self.varying: set[n.Relation] = set()  # those that read the outer row of a subquery
        self.merged: dict[n.Relation, Block] = {}
        for node in self.nodes:
            forms = frozenset().union(*(expr.forms for expr in node.expressions))
            queries = n.subqueries(node) if x.Subquery in forms else []
            self.readers.update([*node.inputs, *(query.relation for query in queries)])
            if x.Outer in forms or self.varying.intersection(node.inputs):
                self.varying.add(node)
        for node in self.nodes:
            if (block := self._merged(node)) is not None:
                self.merged[node] = block
        # How many of its first rows are read of a sort, or of each partition of a window.
        self.limits = dict(filter(None, map(self._limit, self.nodes)))

    def _limit(self, node: n.Node) -> tuple[n.Relation, int] | None:
        if not isinstance(node, n.Limit | n.Filter):
            return None
        source = node.source
        while isinstance(source, n.Project) and source in self.merged and self.readers[source] == 1:
            source = source.source
        if self.readers[source] > 1:
            return None
        if isinstance(node, n.Limit):
            is_top = isinstance(source, n.Sort) and node.count is not None
            return (source, node.offset + (node.count or 0)) if is_top else None
        block = self.merged.get(node)
        if not isinstance(source, n.Window) or block is None or block.leaves != (source,):
            return None
        windows = [window for window in self.wanted(source) if window]
        if len({(w.args[1:], w.directions) for w in windows}) != 1 or not all(
            w.function.name in ("row_number", "rank") and all(map(is_total, w.args[1:]))
            for w in windows
        ):
            return None
        bounds = (_bound(test, len(source.source.columns)) for test in block.tests)
        return min(
            ((source, most) for most in bounds if most > 0), key=lambda p: p[1], default=None
        )

    def wanted(self, node: n.Project | n.Aggregate | n.Window) -> list[Any]:
        """Return the outputs of `node`, with None for each that nothing reads."""
        start = len(node.columns) - len(node.outputs)
        return [e if i in self.needs[node] else None for i, e in enumerate(node.outputs, start)]

    def of(self, node: n.Relation) -> Block:
        """Return `node` as its readers get it. Work that they share stays one leaf."""
        block = self.merged.get(node)
        if block is not None:
            is_shared = self.readers[node] > 1 and bool(block.tests or block.leaves[1:])
            is_deep = any(_depth(expr) > DEEPEST for expr in block.outputs if expr)
            if not (is_shared or is_deep or len(block.leaves) > MOST_LEAVES):
                return block
        wanted = self.needs[node]
        return Block((node,), (), tuple(c if c.index in wanted else None for c in node.columns))

    def _merged(self, node: n.Node) -> Block | None:
        match node:
            case n.Repartition():
                return self.of(node.source)
            case n.Project() if all(is_total(e) for e in self.wanted(node) if e):
                block = self.of(node.source)
                return block._replace(
                    outputs=tuple(e and block.inlined(e) for e in self.wanted(node))
                )
            case n.Filter() if is_total(node.condition):
                return _tested(self.of(node.source), node.condition)
            case n.Join(kind="inner", captured=()) if is_total(node.condition):
                left, right = map(self.of, node.inputs)
                width = left.width
                pairs = Block(
                    left.leaves + right.leaves,
                    left.tests + tuple(shifted(test, width) for test in right.tests),
                    left.outputs + tuple(e and shifted(e, width) for e in right.outputs),
                )
                return _tested(pairs, node.condition)
        return None


def _tested(block: Block, condition: Expr) -> Block:
    tests = _with_common_parts(x.conjuncts(block.inlined(condition)))
    return block._replace(tests=tuple(dict.fromkeys([*block.tests, *tests])))
