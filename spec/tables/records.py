"""Turns the rows of tables into records: of a declared type, or of the one that they show."""

import collections
import functools
from collections.abc import Iterable, Sequence
from typing import Any

from flowlaw.spec import types
from flowlaw.spec.tables import delimited, naming
from flowlaw.spec.tables.columns import Columns


def has_header(table: delimited.Table, kind: types.Type | None) -> bool | None:
    """Return None where the first row could be a record of the type `kind` too."""
    shown, kind = table.has_header(), _fullest(kind)
    if isinstance(kind, types.Struct) and kind.cls is not tuple:
        fields, first = set(map(naming.key, kind.names)), set(map(naming.key, table.rows[0].cells))
        if fields <= first or (shown is None and fields & first):
            return True
    needs_names = kind is None or getattr(kind, "cls", None) is dict
    return True if shown is None and needs_names else shown


def from_tables(
    tables: Sequence[delimited.Table], header: bool, kind: types.Type | None, shape: type | None
) -> list[Any]:
    """Return the records in the parts of one table. `shape` is their container, if not a row."""
    first = tables[0].rows[0]
    names = tables[0].names() if header else None
    for table in tables[1:]:
        if len(table.rows[0].cells) != len(first.cells) or (names and table.names() != names):
            raise table.rows[0].error(f"the columns are not those of {first.file}")
    rows = [row for table in tables for row in (table.below_header() if header else table.rows)]
    width = len(first.cells)
    columns = Columns(rows, names or [str(i + 1) for i in range(width)], tables[0].separator)

    def all_of(field: types.Type | None) -> Iterable[Any]:
        return zip(*(columns.values(i, field) for i in range(width)), strict=True)

    match _fullest(kind):
        case None:
            return shaped(names, all_of(None), shape)
        case types.Struct() as struct:
            found = map(columns.values, _places(struct, names, first), struct.fields)
            return list(map(functools.partial(_built, struct), rows, *found))
        case types.Many(cls, types.Struct(fields=(_, field))) if cls is dict and names:
            return shaped(names, all_of(field), dict)
        case types.Many(cls, field) if cls is not dict:
            return list(map(cls, all_of(field)))
        case single if width > 1:
            raise first.error(f"a row of {width} fields is no {types.describe(single)}")
    return columns.values(0, kind)


def _fullest(kind: types.Type | None) -> types.Type | None:
    """A TypedDict with optional keys is one of several shapes, and the first has every key."""
    if isinstance(kind, types.OneOf) and isinstance(kind.options[0], types.Struct):
        return kind.options[0]
    return kind


def _places(kind: types.Struct, names: Sequence[str] | None, first: delimited.Row) -> list[int]:
    """Return the column of each field: by name if both have names, and else by position."""
    if names is None or kind.cls is tuple:
        if len(first.cells) != len(kind.fields):
            wanted = f"{types.describe(kind)} has {len(kind.fields)}"
            raise first.error(f"{len(first.cells)} fields, but {wanted}")
        return list(range(len(kind.fields)))
    places = []
    for field in kind.names:
        if (name := naming.matching(field, names)) is None:
            raise first.error(f"no single column is named {field!r}; there are {', '.join(names)}")
        places.append(names.index(name))
    return places


def _built(kind: types.Struct, row: delimited.Row, *values: Any) -> Any:
    try:
        return kind.build(values)
    except types.Rejected as error:
        raise row.error(f"{types.describe(kind)} refuses this row: {error.__cause__!r}") from None


def shaped(names: Sequence[str] | None, rows: Iterable[Any], shape: type | None) -> list[Any]:
    if names and shape is dict:
        return [dict(zip(names, row, strict=True)) for row in rows]
    if names and shape is None:
        return list(map(_row_class(tuple(map(naming.identifier, names)))._make, rows))
    return list(map(list if shape is list else tuple, rows))


@functools.cache
def _row_class(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Row", fields, rename=True)
