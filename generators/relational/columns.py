"""Typed expressions of Spark SQL, with constructors that keep them short."""

import datetime
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType

MOST_PARTS = 600
AGGREGATES = frozenset("count count_if count_distinct sum min max bool_or bool_and".split())
RING = ("+", "-", "*", "negative")
_LITERALS = {
    type(None): dt.VOID, bool: dt.BOOLEAN, int: dt.INT, float: dt.DOUBLE, str: dt.STRING,
    datetime.date: dt.DATE,
}  # fmt: skip
_OPPOSITES = {"=": "!=", "<": ">=", ">": "<=", "isnull": "isnotnull"}
_OPPOSITES |= {b: a for a, b in _OPPOSITES.items()}
_TAKE_NULLS = ("case", "coalesce", "greatest", "least", "isnull", "isnotnull", "<=>", "and", "or")


class Untranslatable(FlowlawError):
    """Says what has no counterpart among Spark's built-in functions."""


@dataclass(frozen=True)
class Column:
    """`op` is an operator or function of Spark SQL, or one of these, with its `detail`.

    A "name" reads a column, a "literal" holds a value, and "written" is the user's own source.
    """

    op: str
    args: tuple["Column", ...]
    type: DataType
    detail: Any = None
    # Whether Python may see None here. A test narrows it, so it is no part of the identity.
    nullable: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if self.size > MOST_PARTS:
            raise Untranslatable("the expression would be too long to read")

    @cached_property
    def size(self) -> int:
        return 1 + sum(arg.size for arg in self.args)

    @property
    def is_literal(self) -> bool:
        return self.op == "literal"

    def parts(self) -> Iterator["Column"]:
        yield self
        for arg in self.args:
            yield from arg.parts()

    def changed(self, change: Callable[["Column"], "Column | None"]) -> "Column":
        """Return this with each outermost part that `change` answers replaced."""
        if (new := change(self)) is not None:
            return new
        return replace(self, args=tuple(arg.changed(change) for arg in self.args))

    def or_null(self, nullable: bool = True) -> "Column":
        return replace(self, nullable=nullable)


def named(name: str, kind: DataType, nullable: bool = False) -> Column:
    return Column("name", (), kind, name, nullable)


def is_scalar(value: Any) -> bool:
    return isinstance(value, Column) or type(value) in _LITERALS


def column_of(value: Any) -> Column:
    if isinstance(value, Column):
        return value
    if (kind := _LITERALS.get(type(value))) is None:
        what = getattr(value, "description", None) or f"a {type(value).__name__}"
        raise Untranslatable(f"{what} cannot stand in a column expression")
    if kind is dt.INT and value not in kind.bounds:
        if value not in (kind := dt.BIGINT).bounds:
            raise Untranslatable(f"{value} has more than 64 bits")
    return Column("literal", (), kind, value, value is None)


TRUE, FALSE, NULL = map(column_of, (True, False, None))


def call(op: str, kind: DataType, *args: Any) -> Column:
    return Column(op, tuple(map(column_of, args)), kind)


def cast(column: Column, kind: DataType) -> Column:
    if column.type.bare is kind.bare:
        return column
    if column.is_literal and column.type.is_integral and kind is dt.DOUBLE:
        return column_of(float(column.detail))
    return Column("cast", (column,), kind, nullable=column.nullable)


def common_type(*columns: Column) -> DataType:
    kinds = {column.type.bare for column in columns} - {dt.VOID}
    if len(kinds) < 2:
        return next(iter(kinds), dt.VOID)
    if all(kind.is_integral for kind in kinds):
        return max(kinds, key=lambda kind: dt.BITS[kind.name])
    if all(kind.is_integral or kind.is_floating for kind in kinds):
        return dt.DOUBLE
    raise Untranslatable(f"one column cannot hold {' and '.join(sorted(map(str, kinds)))}")


def fitted(column: Column, kind: DataType) -> Column:
    """Return `column` in the type `kind`. What was widened only to be narrowed again stays."""

    def narrow(part: Column) -> Column:
        if part.op == "cast" and part.type is dt.BIGINT and part.args[0].type is kind:
            return part.args[0]
        if part.op not in (*RING, "case", "coalesce"):
            return part
        args = tuple(narrow(x) if x.type is dt.BIGINT else x for x in part.args)
        return replace(part, args=args, type=common_type(*(x for x in args if x.type.is_numeric)))

    return cast(narrow(column) if kind is dt.INT and column.type is dt.BIGINT else column, kind)


# Tests. They are never null where Python's own test has a value.


def _junction(op: str, neutral: Column, tests: tuple[Column, ...]) -> Column:
    flat = (part for test in tests for part in (test.args if test.op == op else (test,)))
    parts = tuple(dict.fromkeys(part for part in flat if part != neutral))
    if negated(neutral) in parts:
        return negated(neutral)
    return call(op, dt.BOOLEAN, *parts) if parts[1:] else next(iter(parts), neutral)


def both(*tests: Column) -> Column:
    return _junction("and", TRUE, tests)


def either(*tests: Column) -> Column:
    return _junction("or", FALSE, tests)


def negated(test: Column) -> Column:
    if test.is_literal:
        return column_of(not test.detail)
    if test.op in _OPPOSITES:
        return replace(test, op=_OPPOSITES[test.op])
    if test.op in ("and", "or"):
        return (either if test.op == "and" else both)(*map(negated, test.args))
    return test.args[0] if test.op == "not" else call("not", dt.BOOLEAN, test)


def is_null(column: Column) -> Column:
    if column.is_literal or not column.nullable:
        return column_of(column == NULL)
    if column.op == "case" and len(column.args) == 3:
        return chosen(column.args[0], *map(is_null, column.args[1:]))
    return call("isnull", dt.BOOLEAN, column)


def present_if(test: Column) -> set[Column]:
    """Return the columns that are not null where `test` holds."""
    if test.op == "and":
        return set().union(*map(present_if, test.args))
    is_match = test.op == "<=>" and not test.args[1].nullable
    return {test.args[0]} if test.op == "isnotnull" or is_match else set()


def _rejects_null(column: Column, operand: Column) -> bool:
    """Return whether `column` is null whenever `operand` is."""
    if column.op in _TAKE_NULLS or column.op in AGGREGATES:
        return column == operand
    reached = column.args[:1] if column.op == "in" else column.args
    return column == operand or any(_rejects_null(arg, operand) for arg in reached)


def condition(test: Column) -> Column:
    """Return `test` for a place where null counts as false."""
    if test.op == "<=>" and not test.args[1].nullable:
        return test.args[0] if test.args[1] == TRUE else replace(test, op="=")
    if test.op == "or":
        return either(*map(condition, test.args))
    if test.op != "and":
        return test
    parts = [condition(part) for part in test.args]

    def is_implied(part: Column) -> bool:
        return part.op == "isnotnull" and any(_rejects_null(x, part.args[0]) for x in parts)

    return both(*(part for part in parts if not is_implied(part)))


def chosen(test: Column, a: Column, b: Column) -> Column:
    """Return `a` where `test` holds, and `b` elsewhere."""
    if test.is_literal or a == b:
        return b if test == FALSE else a if test == TRUE else a.or_null(a.nullable or b.nullable)
    a, b = TRUE if a == test else a, FALSE if b == test else b
    kind, nullable = common_type(a, b), a.nullable or b.nullable
    if kind is dt.BOOLEAN and not nullable and (a.is_literal or b.is_literal):
        if b.is_literal:
            return either(negated(test), a) if b == TRUE else both(test, a)
        return either(test, b) if a == TRUE else both(negated(test), b)
    if test.op == "isnull" or (a == NULL and test.op == "or"):
        if short := _without_case(negated(test), b, a):
            return short
    if short := _without_case(test, a, b):
        return short
    rest = b.args if b.op == "case" else (b,)
    return Column("case", (test, a, *rest), kind, nullable=nullable)


def _without_case(test: Column, a: Column, b: Column) -> Column | None:
    tests = test.args if test.op == "and" else (test,)
    if b == NULL and all(x.op == "isnotnull" and _rejects_null(a, x.args[0]) for x in tests):
        return a.or_null()
    if test.op == "isnotnull" and test.args[0] == a:
        return call("coalesce", common_type(a, b), a, b).or_null(b.nullable)
    if test.op in ("<", "<=", ">", ">=") and set(test.args) == {a, b}:
        keeps_less = (test.op[0] == "<") == (test.args[0] == a)
        return call("least" if keeps_less else "greatest", common_type(a, b), a, b)
    return None


def aggregate(op: str, *args: Column) -> Column:
    """Return an aggregate of a group that has rows."""
    if op == "sum" and args[0].type.is_integral:
        match args[0]:
            case Column("literal", detail=1):
                return aggregate("count")
            case Column("cast", (test,)) if test.type is dt.BOOLEAN:
                return aggregate("count_if", test)
            case Column("case", (test, Column("literal", detail=1), Column("literal", detail=0))):
                return aggregate("count_if", test)
    if op == "count_if" and args[0] == TRUE:
        return aggregate("count")
    is_whole = op.startswith("count") or (op == "sum" and args[0].type.is_integral)
    return call(op, dt.BIGINT if is_whole else args[0].type, *args)
