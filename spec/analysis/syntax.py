"""Expressions as they are written, before their names are looked up. A Column holds one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Direction, Expr, Span


@dataclass(frozen=True)
class Name:
    """A column, perhaps after its table's name, and perhaps followed by fields."""

    parts: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Bound:
    """`df["name"]`: the column `index` of that very frame."""

    frame: Any
    index: int
    spelling: str | None = None  # of its name, which Spark keeps


@dataclass(frozen=True)
class Value:
    """A literal, or anything else that has its type already."""

    expr: Expr


@dataclass(frozen=True)
class Apply:
    """A function or operator of the table in `spec.functions`.

    Besides those there are `struct`, `arrays_zip`, `grouping`, `grouping_id`, `outer`, the unsteady
    functions, and `with_field` and `drop_field`, whose second argument is a `Name`. `within group`
    takes a call and its `Ordering`s, and `=>` the text of a parameter's name and its argument.
    """

    name: str
    args: tuple["Syntax", ...] = ()
    is_distinct: bool = False
    condition: "Syntax | None" = None  # FILTER (WHERE ...)
    ignores_nulls: bool = False
    origin: object = None  # all uses of one `Column` of random values have one seed


@dataclass(frozen=True)
class Cast:
    arg: "Syntax"
    type: DataType
    is_trying: bool = False
    is_literal: bool = False  # as in `DATE '2020-01-31'`


@dataclass(frozen=True, eq=False)
class Udf:
    """`detail.function` takes and gives Python's values. `run` does the same for ours.

    The detail of a function that is written in SQL has `value(args)` and `rows(args)` instead.
    """

    name: str
    args: tuple["Syntax", ...]
    type: DataType
    detail: Any  # has `function`, `keywords`, `takes_group` and `run(call, values)`


@dataclass(frozen=True)
class Alias:
    arg: "Syntax"
    names: tuple[str, ...]
    metadata: Mapping[str, Any] | None = field(default=None, hash=False)


@dataclass(frozen=True)
class Star:
    qualifier: tuple[str, ...] = ()
    excepted: tuple[Name, ...] = ()
    frame: Any = None  # of `df["*"]`


@dataclass(frozen=True)
class Ordering:
    arg: "Syntax"
    direction: Direction = Direction()  # noqa: RUF009


@dataclass(frozen=True)
class Windowed:
    function: "Syntax"
    partition: tuple["Syntax", ...] = ()
    order: tuple[Ordering, ...] = ()
    span: Span | None = None
    has_long_bounds: bool = field(default=False, compare=False)  # as `rangeBetween` makes them
    zeros: tuple[Any, ...] = ()  # bounds such as `0 PRECEDING`, which need a key that they fit


@dataclass(frozen=True)
class Function:
    """A lambda. Its body names its parameters as if they were columns."""

    parameters: tuple[str, ...]
    body: "Syntax"


@dataclass(frozen=True, eq=False)
class Query:
    """A subquery. `build` makes its frame, given an `Environment` that reaches the outer row."""

    build: Callable[[Any], Any]
    kind: str = "scalar"  # or "exists", or an operator that holds of `values` and some row
    values: tuple["Syntax", ...] = ()


Syntax: TypeAlias = (
    Name
    | Bound
    | Value
    | Apply
    | Cast
    | Udf
    | Alias
    | Star
    | Ordering
    | Windowed
    | Function
    | Query
)


def is_routine(syntax: Syntax) -> bool:
    return isinstance(syntax, Udf) and hasattr(syntax.detail, "rows")


def all_parts(syntaxes: Iterable[Syntax]) -> list[Syntax]:
    found = list(syntaxes)
    for syntax in found:
        found += parts_of(syntax)
    return found


def parts_of(syntax: Syntax) -> tuple[Syntax, ...]:
    """Return the operands of a call, a cast or an alias."""
    if isinstance(syntax, Alias | Cast):
        return (syntax.arg,)
    return syntax.args if isinstance(syntax, Apply) else ()
