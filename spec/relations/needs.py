"""Which columns of each relation can matter to a result. The others are never computed."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import assert_never

from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr

Needs = dict[n.Relation, set[int]]


@functools.lru_cache(maxsize=64)
def needs(*roots: n.Relation) -> Needs:
    """Return the needed columns of each relation that is needed at all. It is not to change."""
    found: Needs = defaultdict(set, {root: set(range(len(root.columns))) for root in roots})
    for node in reversed(n.ancestors(*roots)):
        if node not in found:
            continue
        used, passed = used_by(node, found[node]), _passed(node, found[node])
        reads = set().union(passed, *(expr.reads for expr in used))
        if isinstance(node, n.Join):
            width = len(node.source.columns)
            found[node.inputs[0]] |= {i for i in reads if i < width}
            found[node.inputs[1]] |= {i - width for i in reads if i >= width}
        else:
            for source in node.inputs:
                found[source] |= reads
        for query in _subqueries(used):
            found[query.relation] |= set() if query.is_test else {0}
    return dict(found)


def _subqueries(roots: Iterable[Expr]) -> Iterator[x.Subquery]:
    for part in x.parts(*(root for root in roots if x.Subquery in root.forms)):
        yield from [part] if isinstance(part, x.Subquery) else []
        yield from _subqueries([part.body]) if isinstance(part, x.Lambda) else []


def used_by(node: n.Relation, wanted: set[int]) -> list[Expr]:
    """Return the expressions that `node` computes if only these of its columns are read."""
    if not isinstance(node, n.Project | n.Aggregate | n.Window):
        return list(node.expressions)
    start = len(node.columns) - len(node.outputs)
    outputs = (expr for i, expr in enumerate(node.outputs, start) if i in wanted)
    return [*getattr(node, "keys", ()), *outputs]


def _passed(node: n.Node, wanted: set[int]) -> Iterable[int]:
    match node:
        case n.Scan() | n.Values() | n.Project() | n.Aggregate():
            return ()
        case n.Filter() | n.Sort() | n.Limit() | n.Repartition() | n.Union() | n.Join():
            return wanted
        case n.Window() | n.Generate():
            return (i for i in wanted if i < len(node.source.columns))
        case n.Overlap() | n.Batches():
            return range(len(node.source.columns))
        case _:
            assert_never(node)
