"""Python values whose scalars may be columns: what a function sees while it is translated.

A tuple, a list and a dict are Python's own. Anything else that holds no column is a constant.
"""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational.columns import FALSE, TRUE, Column, Untranslatable
from flowlaw.spec.frontends.spark.values import Row
from flowlaw.spec.inputs.rows import spark_names
from flowlaw.spec.ir import types
from flowlaw.spec.relations.datatypes import DataType

Path = tuple[Any, ...]
RAISES = object()  # the value of a path that has none
GROUP = object()


@dataclass(frozen=True)
class Record:
    """A named tuple, a dataclass or a `Row`."""

    cls: type
    fields: dict[str, Any]


@dataclass(frozen=True)
class Maybe:
    """None where `absent` holds, and otherwise a value that is no scalar."""

    absent: Column
    value: Any
    is_padded: bool = False  # its columns are null where it is absent


@dataclass(frozen=True)
class Items:
    """A collection that holds each value of `entries` whose test holds.

    It does so once, or for each row of the `GROUP`, or for each item of an array.
    """

    entries: tuple[tuple[Column, Any], ...]
    over: Any = None
    is_set: bool = False


def item_of(array: Column) -> Column:
    return Column("item", (array,), array.type.element, nullable=array.type.nulls[0])


def row_of(schema: DataType) -> Record:
    columns = map(c.named, schema.names, schema.parts, schema.nulls)
    return Record(Row, dict(zip(schema.names, columns, strict=True)))


def as_record(value: Any) -> Any:
    """Return a constant of a class with fields as a `Record`, and any other value as it is."""
    cls = type(value)
    if isinstance(value, tuple) and cls is not tuple:
        names = spark_names(cls) or getattr(value, "__fields__", None) or types.field_names(cls)
        return Record(cls, dict(zip(names, value, strict=True)))
    if dataclasses.is_dataclass(cls) and cls not in (Column, Record, Maybe, Items):
        return Record(cls, {name: getattr(value, name) for name in types.field_names(cls)})
    return value


def fields_of(value: Any) -> dict[Any, Any] | None:
    if isinstance(value := as_record(value), Record):
        return value.fields
    return (
        dict(enumerate(value)) if type(value) is tuple else value if type(value) is dict else None
    )


def with_fields(value: Any, fields: dict[Any, Any]) -> Any:
    if isinstance(value := as_record(value), Record):
        return Record(value.cls, fields)
    return tuple(fields.values()) if type(value) is tuple else fields


def mapped(value: Any, change: Callable[[Path, Column], Any], path: Path = ()) -> Any:
    """Return `value` with each of its scalars changed."""
    if isinstance(value, Maybe):
        inner = mapped(value.value, change, path)
        return replace(value, value=inner, absent=change((*path, "absent"), value.absent))
    if (fields := fields_of(value)) is not None:
        return with_fields(value, {k: mapped(x, change, (*path, k)) for k, x in fields.items()})
    if isinstance(value, Items | list):
        what = "a group" if getattr(value, "over", None) is GROUP else "a list or a set"
        raise Untranslatable(f"{what} is kept in a record, and not only aggregated")
    return change(path, c.column_of(value))


def leaves(value: Any) -> dict[Path, Column]:
    found: dict[Path, Column] = {}
    mapped(value, found.setdefault)
    return found


def cells(value: Any, path: Path = ()) -> Iterator[tuple[Path, Column]]:
    """Yield the columns of `value` as a result, where an absent part is all nulls."""
    if isinstance(value, Maybe):
        for own, column in cells(value.value, path):
            yield (
                own,
                column.or_null() if value.is_padded else c.chosen(value.absent, c.NULL, column),
            )
    elif (fields := fields_of(value)) is not None:
        for name, part in fields.items():
            yield from cells(part, (*path, name))
    else:
        yield path, leaves(value)[()]


def items_of(value: Any) -> Items:
    """Return what a loop over `value` meets."""
    if isinstance(value, Maybe):
        value = value.value
    if isinstance(value, Items):
        return value
    if isinstance(value, Column) and value.type.name == "array":
        return Items(((TRUE, item_of(value)),), value)
    if isinstance(value, Record) and issubclass(value.cls, tuple):
        value = tuple(value.fields.values())
    if not isinstance(value, tuple | list | set | frozenset | dict | range | str):
        what = value.type if isinstance(value, Column) else type(value).__name__
        raise Untranslatable(f"a loop over a {what} has no translation")
    if len(value) > c.MOST_PARTS:
        raise Untranslatable(f"a constant of {len(value):,} items is too large to write out")
    is_set = isinstance(value, set | frozenset)
    return Items(tuple((TRUE, x) for x in (sorted(value, key=repr) if is_set else value)))


def listed(value: Any) -> list[Any]:
    """Return the items of a collection whose length is known."""
    items = items_of(value)
    if items.over is not None or items.is_set or any(test != TRUE for test, _ in items.entries):
        raise Untranslatable("the length of this collection depends on the data")
    return [item for _, item in items.entries]


def chosen(test: Column, a: Any, b: Any) -> Any:
    """Return `a` where `test` holds, and `b` elsewhere."""
    if test == TRUE or b is RAISES or a is b:
        return a
    if test == FALSE or a is RAISES:
        return b
    if c.is_scalar(a) and c.is_scalar(b):
        return c.chosen(test, c.column_of(a), c.column_of(b))
    if any(x is None or isinstance(x, Maybe) for x in (a, b)):
        (no_a, a), (no_b, b) = _optional(a), _optional(b)
        return Maybe(c.chosen(test, no_a, no_b), chosen(test, a, b))
    ours, theirs = fields_of(a), fields_of(b)
    if ours is not None and theirs is not None and ours.keys() == theirs.keys():
        return with_fields(a, {name: chosen(test, x, theirs[name]) for name, x in ours.items()})
    if not all(isinstance(x, Items | list | tuple) for x in (a, b)):
        raise Untranslatable("two branches give values of different shapes")
    return _chosen_items(test, items_of(a), items_of(b))


def _optional(value: Any) -> tuple[Column, Any]:
    if isinstance(value, Maybe):
        return value.absent, value.value
    return (TRUE, RAISES) if value is None else (FALSE, value)


def _chosen_items(test: Column, a: Items, b: Items) -> Items:
    if a.entries and b.entries and a.over != b.over:
        raise Untranslatable("two branches loop over different collections")
    pairs = zip(a.entries, b.entries, strict=False)
    shared = [(c.chosen(test, p, q), chosen(test, x, y)) for (p, x), (q, y) in pairs]
    rests = (test, a.entries[len(shared) :]), (c.negated(test), b.entries[len(shared) :])
    own = [(c.both(side, p), x) for side, rest in rests for p, x in rest]
    return replace(a if a.entries else b, entries=(*shared, *own))
