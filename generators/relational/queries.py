"""A query as a chain of steps over named columns. SQL and DataFrame source are printed from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from flowlaw.generators.relational.columns import Column

Outputs: TypeAlias = tuple[tuple[str, Column], ...]
Order: TypeAlias = tuple[tuple[Column, bool], ...]  # each key, and whether it ascends


@dataclass(frozen=True)
class Table:
    name: str  # or, in DataFrame source, any expression
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Where:
    source: "Query"
    test: Column


@dataclass(frozen=True)
class Select:
    source: "Query"
    outputs: Outputs


@dataclass(frozen=True)
class Aggregate:
    source: "Query"
    keys: Outputs
    outputs: Outputs


@dataclass(frozen=True)
class Explode:
    source: "Query"
    array: Column
    name: str


@dataclass(frozen=True)
class Distinct:
    source: "Query"


@dataclass(frozen=True)
class Sort:
    source: "Query"
    order: Order


@dataclass(frozen=True)
class Limit:
    source: "Query"
    count: int


@dataclass(frozen=True)
class Union:
    source: "Query"
    other: "Query"


@dataclass(frozen=True)
class Join:
    """The two sides have no name in common but those in `using`."""

    source: "Query"
    other: "Query"
    kind: str  # inner, left, right, full, semi, anti or cross
    using: tuple[str, ...] = ()
    test: Column | None = None


Query: TypeAlias = (
    Table | Where | Select | Aggregate | Explode | Distinct | Sort | Limit | Union | Join
)


_PARTICIPLES = {
    Aggregate: "grouped", Explode: "items", Distinct: "distinct_rows", Union: "united",
    Join: "joined",
}  # fmt: skip


def operands(query: Query) -> tuple[Query, ...]:
    if isinstance(query, Table):
        return ()
    return (query.source, query.other) if isinstance(query, Union | Join) else (query.source,)


def steps(query: Query) -> list[Query]:
    """Return each step that `query` is made of once, operands first."""
    found: dict[Query, None] = {}

    def visit(step: Query) -> None:
        if step not in found:
            for operand in operands(step):
                visit(operand)
            found[step] = None

    visit(query)
    return list(found)


def reads(query: Query) -> Iterator[Query]:
    """Yield a step once for each step that reads it."""
    return (operand for step in steps(query) for operand in operands(step))


def names_of(query: Query) -> tuple[str, ...]:
    match query:
        case Table(_, columns):
            return columns
        case Select(_, outputs):
            return tuple(dict(outputs))
        case Aggregate(_, keys, outputs):
            return tuple(dict(keys + outputs))
        case Explode(source, _, name):
            return *names_of(source), name
        case Join(source, other, kind, using):
            own = () if kind in ("semi", "anti") else names_of(other)
            return tuple(dict.fromkeys((*using, *names_of(source), *own)))
    return names_of(query.source)


def first_table(query: Query) -> str:
    return query.name if isinstance(query, Table) else first_table(query.source)


def is_copy(name: str, column: Column) -> bool:
    return column.op == "name" and column.detail == name


def selected(source: Query, outputs: Outputs) -> Query:
    is_same = tuple(dict(outputs)) == names_of(source) and all(is_copy(*x) for x in outputs)
    return source if is_same else Select(source, outputs)


def fresh(wish: str, taken: set[str]) -> str:
    """Take a name. Spark's names are the same in any case."""
    name, number = wish, 1
    while name.lower() in taken:
        name = f"{wish}_{(number := number + 1)}"
    taken.add(name.lower())
    return name


def wish_for(query: Query, wishes: Mapping[Query, str]) -> str:
    """Return the user's variable for `query`, or else a word for its main step."""
    if query in wishes:
        return wishes[query]
    while not isinstance(query, Table) and type(query) not in _PARTICIPLES:
        query = query.source
    if not isinstance(query, Table):
        return _PARTICIPLES[type(query)]
    return f"{query.name}_rows" if query.name.isidentifier() else "some_rows"
