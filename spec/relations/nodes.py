"""The relational operators. A relation is a bag of rows, whose columns have positions and types."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeAlias, assert_never, cast

from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Aggregation, Direction, Expr, Over, Ref
from flowlaw.spec.relations.interning import Interned

Shape: TypeAlias = tuple[DataType, bool]  # a column's type, and whether it may be null


class Relation(Interned):
    inputs: tuple["Relation", ...]

    @property
    def source(self) -> "Relation":
        return self.inputs[0]

    @functools.cached_property
    def columns(self) -> tuple[Ref, ...]:
        if isinstance(self, Filter | Sort | Limit | Repartition):
            return self.source.columns
        return tuple(x.ref(i, *shape) for i, shape in enumerate(_shapes(known(self))))

    @functools.cached_property
    def expressions(self) -> tuple[Expr, ...]:
        found = (getattr(self, name, ()) for name in ("keys", "outputs", "captured"))
        own = (getattr(self, name) for name in ("condition", "items") if hasattr(self, name))
        return (*own, *(expr for some in found for expr in some))

    @functools.cached_property
    def sort(self) -> "Sort | None":
        """The sort whose order the rows are in."""
        if isinstance(self, Project | Filter | Limit | Generate):
            return self.source.sort
        if isinstance(self, Repartition) and not self.shuffles:
            return self.source.sort
        return self if isinstance(self, Sort) and self.is_whole else None


class Scan(Relation):
    """The program's input number `index`."""

    index: int
    schema: DataType


class Values(Relation):
    rows: tuple[tuple[Any, ...], ...]
    schema: DataType
    text: str = ""  # keeps 0.0 and -0.0 apart


class Project(Relation):
    outputs: tuple[Expr, ...]


class Filter(Relation):
    condition: Expr


class Join(Relation):
    """With `captured`, the right side is computed for each left row, from these values of it."""

    kind: Literal["inner", "left", "right", "full", "semi", "anti"]
    condition: Expr
    captured: tuple[Expr, ...] = ()


class Aggregate(Relation):
    """The keys and outputs of each group. One that `is_whole` has a row even for no rows."""

    keys: tuple[Expr, ...]
    outputs: tuple[Aggregation, ...]
    is_whole: bool = False


class Window(Relation):
    """Each row, followed by its outputs."""

    outputs: tuple[Over, ...]


class Union(Relation):
    pass


class Overlap(Relation):
    """`INTERSECT ALL`, or if it `subtracts`, `EXCEPT ALL`."""

    subtracts: bool


class Sort(Relation):
    keys: tuple[Expr, ...]
    directions: tuple[Direction, ...]
    is_whole: bool = True  # and not only within partitions


class Limit(Relation):
    count: int | None
    offset: int = 0


class Generate(Relation):
    """Each row with each of its `items`, as a position and an item."""

    items: Expr
    is_outer: bool


class Repartition(Relation):
    count: int | None
    shuffles: bool = True
    placing: tuple[Expr, ...] = ()  # its keys, which no result needs
    is_by_range: bool = False


class Batches(Relation):
    """`function(rows)` of each group of rows. With no `keys`, the layout makes the groups."""

    keys: tuple[Expr, ...]
    function: Any
    schema: DataType


Node: TypeAlias = (
    Scan | Values | Project | Filter | Join | Aggregate | Window | Union | Overlap | Sort | Limit
    | Generate | Repartition | Batches
)  # fmt: skip


def known(relation: Relation) -> Node:
    """Readers match on this and end in `assert_never`, so mypy names one that lacks a node."""
    return cast(Node, relation)


def _shapes(node: Node) -> list[Shape]:
    def of(exprs: Iterable[Expr], is_padded: bool = False) -> list[Shape]:
        return [(expr.type, expr.nullable or is_padded) for expr in exprs]

    sides = [side.columns for side in node.inputs]
    match node:
        case Scan() | Values() | Batches():
            return list(zip(node.schema.parts, node.schema.nulls, strict=True))
        case Project():
            return of(node.outputs)
        case Filter() | Sort() | Limit() | Repartition():
            return of(sides[0])
        case Join():
            right = () if node.kind in ("semi", "anti") else sides[1]
            padded = node.kind in ("right", "full"), node.kind in ("left", "full")
            return of(sides[0], padded[0]) + of(right, padded[1])
        case Aggregate():
            return of((*node.keys, *node.outputs))
        case Window():
            return of((*sides[0], *node.outputs))
        case Union():
            return [(c[0].type, any(r.nullable for r in c)) for c in zip(*sides, strict=True)]
        case Overlap():
            pairs = zip(*sides, strict=True)
            return [(a.type, a.nullable and (node.subtracts or b.nullable)) for a, b in pairs]
        case Generate():
            item = node.items.type.element, node.is_outer or node.items.type.nulls[0]
            return [*of(sides[0]), (dt.INT, node.is_outer), item]
        case _:
            assert_never(node)


def values(rows: Iterable[tuple[Any, ...]], schema: DataType) -> Values:
    rows = tuple(rows)
    has_floats = any(kind.is_floating for kind in schema.within())
    return Values((), rows, schema, repr(rows) if has_floats else "")


ONE_ROW = values([()], dt.struct([]))


def project(source: Relation, outputs: Iterable[Expr]) -> Relation:
    outputs = tuple(outputs)
    return source if outputs == source.columns else Project((source,), outputs)


def distinct(source: Relation) -> Relation:
    return Aggregate((source,), source.columns, ())


def is_one_task(node: Relation) -> bool:
    """Return whether the rows are sure to be in one partition."""
    while isinstance(node, Project | Filter | Sort | Generate):
        node = node.source
    if isinstance(node, Limit):
        return node.count is not None
    return isinstance(node, Repartition) and node.count == 1


def has_one_row(relation: Relation) -> bool:
    while isinstance(relation, Project):
        relation = relation.source
    return isinstance(relation, Aggregate) and relation.is_whole


def subqueries(node: Relation) -> list[x.Subquery]:
    def inside(roots: Iterable[Expr]) -> Iterator[x.Subquery]:
        for part in x.parts(*(root for root in roots if x.Subquery in root.forms)):
            yield from [part] if isinstance(part, x.Subquery) else []
            yield from inside([part.body]) if isinstance(part, x.Lambda) else []

    return list(inside(node.expressions))


def ancestors(*roots: Relation, with_subqueries: bool = True) -> list[Node]:
    """Return the roots and all that they are made from, each once, and inputs first."""
    seen: set[Relation] = set()
    found, stack = [], [(root, False) for root in reversed(roots)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            found.append(known(node))
        elif node not in seen:
            seen.add(node)
            inner = [query.relation for query in subqueries(node)] if with_subqueries else []
            stack += [(node, True), *((parent, False) for parent in (*inner, *node.inputs[::-1]))]
    return found


def all_expressions(*roots: Relation) -> Iterator[Expr]:
    pending = [expr for node in ancestors(*roots) for expr in node.expressions]
    while pending:
        found = list(x.parts(*pending))
        yield from found
        pending = [part.body for part in found if isinstance(part, x.Lambda)]


def clock_readings(*roots: Relation) -> int:
    """Return on how many ways the roots come to a step that asks for the current time."""
    found: dict[Relation, int] = {}
    for node in ancestors(*roots):
        sides = (*node.inputs, *(query.relation for query in subqueries(node)))
        asks = any("now" in expr.forms for expr in node.expressions)
        found[node] = asks + sum(found[side] for side in sides)
    return sum(found[root] for root in roots)
