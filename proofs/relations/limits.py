"""Drops a limit that only spares work for a later one, as when a top ten is taken of top tens."""

from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Direction, Expr

Order = tuple[tuple[Expr, Direction], ...]


def without_early_limits(root: n.Relation) -> n.Relation:
    """Return a relation with the same possible results."""
    nodes = n.ancestors(root, with_subqueries=False)
    if sum(isinstance(node, n.Limit) for node in nodes) < 2:
        return root
    everything = n.ancestors(root)
    read = [side for node in everything for side in node.inputs]
    read += [query.relation for node in everything for query in n.subqueries(node)]
    new: dict[n.Relation, n.Relation] = {}
    for node in nodes:
        changed = node.but(inputs=tuple(new[side] for side in node.inputs))
        if isinstance(changed, n.Limit) and changed.count is not None:
            source = _relieved(changed.source, None, changed.offset + changed.count)
            # Another reader of a dropped limit would have seen the same choice of rows.
            gone = set(n.ancestors(changed.source)) - set(n.ancestors(source))
            inside = [side for each in n.ancestors(node) for side in each.inputs]
            if all(read.count(each) == inside.count(each) for each in gone):
                changed = changed.but(inputs=(source,))
        new[node] = changed
    return new[root]


def _order_of(node: n.Relation) -> Order | None:
    """Return the order of the rows, if their columns show it."""
    if node.sort is None:
        return ()
    if isinstance(node, n.Sort):
        return tuple(zip(node.keys, node.directions, strict=True))
    return _order_of(node.source) if isinstance(node, n.Limit | n.Filter) else None


def _relieved(node: n.Relation, order: Order | None, count: int) -> n.Relation:
    """Only the first `count` rows are read, in `order`, or without one, in the order they have."""
    if order is None and node.sort is None:
        order = ()
    if any(not expr.forms.isdisjoint(x.UNSTEADY) for expr in node.expressions):
        return node
    match node:
        case n.Sort(is_whole=True):
            order = _order_of(node) if order is None else order
            return node.but(inputs=(_relieved(node.source, order, count),))
        case n.Project():
            inner = order and tuple((_through(key, node), way) for key, way in order)
            return node.but(inputs=(_relieved(node.source, inner, count),))
        case n.Union():
            return node.but(inputs=tuple(_relieved(side, order, count) for side in node.inputs))
        case n.Limit(offset=0) if node.count is None or node.count >= count:
            if order is None or _is_same(node.source, order):
                return _relieved(node.source, order, count)
        case n.Join(kind="left" | "right", captured=()) if order is not None:
            side, width = int(node.kind == "right"), len(node.source.columns)
            if all((i >= width) == side for key, _ in order for i in key.reads):
                own = node.inputs[side].columns
                moved = tuple((_moved(key, own, width * side), way) for key, way in order)
                inputs = list(node.inputs)
                inputs[side] = _relieved(inputs[side], moved, count)
                return node.but(inputs=tuple(inputs))
    return node


def _is_same(node: n.Relation, order: Order) -> bool:
    while isinstance(node, n.Project):
        order = tuple((_through(key, node), way) for key, way in order)
        node = node.source
    return _order_of(node) == order


def _through(key: Expr, node: n.Relation) -> Expr:
    return x.rewritten(key, lambda e: node.expressions[e.index] if isinstance(e, x.Ref) else None)


def _moved(key: Expr, columns: tuple[x.Ref, ...], start: int) -> Expr:
    return x.rewritten(key, lambda e: columns[e.index - start] if isinstance(e, x.Ref) else None)
