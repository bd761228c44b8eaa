"""Queries that have a meaning, but that Spark rejects, or runs only in some shapes."""

from collections.abc import Iterable, Sequence

from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import refuse, reject


def _reads_outer(exprs: Iterable[Expr]) -> bool:
    return any(isinstance(part, x.Outer) for part in x.parts(*exprs))


def _own(node: n.Node) -> Sequence[Expr]:
    if isinstance(node, n.Filter | n.Join):
        return [node.condition]
    if isinstance(node, n.Sort):
        return node.keys
    if isinstance(node, n.Aggregate):
        return (*node.keys, *node.outputs)
    return node.outputs if isinstance(node, n.Project | n.Window) else ()


def require_simple_correlation(relation: n.Relation, taken: Sequence[Expr]) -> None:
    """`relation` is a subquery, and `taken` is what it reads of the query around it."""
    if not taken:
        return
    if _reads_outer(taken):
        refuse("a subquery that reads a column from two queries further out")
    correlated: set[n.Node] = set()
    for node in n.ancestors(relation, with_subqueries=False):
        reads = _reads_outer(_own(node))
        if any("rand" in expr.forms for expr in _own(node)):
            refuse("a random number in a correlated subquery")
        if reads or correlated.intersection(node.inputs):
            correlated.add(node)
        if isinstance(node, n.Join) and node.kind != "inner" and not node.captured:
            padded = {"right": node.inputs[:1], "full": node.inputs}.get(node.kind, node.inputs[1:])
            if (reads and node.kind == "full") or correlated.intersection(padded):
                refuse(f"an outer query's column in this side of a {node.kind} join")
        is_grouped = isinstance(node, n.Project) and isinstance(node.source, n.Aggregate)
        if reads and (is_grouped or isinstance(node, n.Aggregate | n.Window | n.Sort)):
            refuse("a column of an outer query in an aggregate, a window or a sort")


def require_no_correlated_value(exprs: Iterable[Expr], place: str) -> None:
    for part in x.parts(*exprs):
        if isinstance(part, x.Subquery) and part.args and not part.is_test:
            refuse(f"a correlated subquery as a value in {place}")


def require_no_maps(columns: Iterable[Expr]) -> None:
    if any(part.name == "map" for column in columns for part in column.type.within()):
        condition = "UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE"
        reject(condition, "DISTINCT and set operations cannot compare maps")
