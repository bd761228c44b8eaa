"""Counts what Spark has to do for a query, after its own optimiser."""

import functools
from collections.abc import Iterator, Sequence

from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Aggregation, parts
from flowlaw.spec.relations.needs import needs

_KEEP_ORDER = n.Project | n.Filter | n.Generate


def _ignores_order(call: Aggregation) -> bool:
    is_exact = call.name in ("sum", "avg") and not call.args[-1].type.is_floating
    return is_exact or call.name in ("min", "max", "count")


def _drops_sort(node: n.Relation) -> bool:
    """Return whether Spark removes a sort that comes before `node`."""
    if isinstance(node, n.Aggregate):
        return all(map(_ignores_order, node.outputs))
    return isinstance(node, n.Join | n.Sort) or (isinstance(node, n.Repartition) and node.shuffles)


def _sorts_read(nodes: Sequence[n.Relation]) -> Iterator[tuple[n.Relation, n.Sort]]:
    for node in nodes:
        for source in () if isinstance(node, _KEEP_ORDER) else node.inputs:
            while isinstance(source, _KEEP_ORDER):
                source = source.source
            if isinstance(source, n.Sort):
                yield node, source


def wasted_sorts(queries: Sequence[n.Relation]) -> set[n.Sort]:
    """Return the sorts that Spark keeps, although a window or a grouping shuffles the rows."""
    read = [pair for pair in _sorts_read(n.ancestors(*queries)) if not _drops_sort(pair[0])]
    seen = {sort for node, sort in read if not isinstance(node, n.Window | n.Aggregate)}
    return {sort for _, sort in read} - seen - {query.sort for query in queries}


def shuffles(query: n.Relation) -> int:
    """Equal parts of one query share their shuffles."""
    nodes = n.ancestors(query)
    dropped = {sort for node, sort in _sorts_read(nodes) if _drops_sort(node)}

    def own(node: n.Relation) -> int:
        if isinstance(node, n.Join | n.Overlap):
            return 2
        if isinstance(node, n.Repartition):
            return node.shuffles
        if isinstance(node, n.Aggregate):
            return not node.is_whole
        return isinstance(node, n.Window | n.Sort) and node not in dropped

    windows = [node for node in nodes if isinstance(node, n.Window)]
    chained = sum(_continues(window) for window in windows)
    return sum(map(own, nodes)) - chained


def _continues(window: n.Window) -> bool:
    """Return whether the rows are in place, after a window with the same partitions."""
    source = window.source
    while isinstance(source, _KEEP_ORDER):
        source = source.source
    return (
        isinstance(source, n.Window) and source.outputs[0].partition == window.outputs[0].partition
    )


def passes(query: n.Relation) -> int:
    """Return how often the query reads a table."""

    @functools.cache
    def reads(node: n.Relation) -> int:
        inner = (subquery.relation for subquery in n.subqueries(node))
        return sum(map(reads, (*node.inputs, *inner))) + (not node.inputs)

    for node in n.ancestors(query):  # inputs first, so that the recursion stays shallow
        reads(node)
    return reads(query)


def columns(query: n.Relation) -> int:
    """Return how many columns of tables the query reads to their ends. To count rows takes one."""
    read, streamed = needs(query), set[n.Relation]()
    for node in read:
        source = node.source if isinstance(node, n.Limit) else None
        while isinstance(source, _KEEP_ORDER):
            source = source.source
        streamed.update([source] if source else [])
    return sum(max(len(own), 1) for x, own in read.items() if not x.inputs and x not in streamed)


def python_steps(query: n.Relation) -> int:
    nodes = n.ancestors(query)
    calls = (part for node in nodes for part in parts(*node.expressions))
    return sum(getattr(x, "name", "") == "udf" for x in calls) + sum(
        isinstance(node, n.Batches) for node in nodes
    )
