"""Turns the rows of tables into records: of a declared type, or of the one that they show."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import column_names, delimited
from flowlaw.spec.inputs.columns import Columns
from flowlaw.spec.inputs.partitions import Key, Keys
from flowlaw.spec.inputs.rows import SparkRow, shaped
from flowlaw.spec.inputs.values import converted
from flowlaw.spec.ir import types


def has_header(tables: Sequence[delimited.Table], kind: types.Type | None) -> bool | None:
    """Return None where the first row could be a record of the type `kind` too."""
    table, kind = tables[0], _fullest(kind)
    shown = table.has_header()
    if isinstance(kind, types.Struct) and kind.cls is not tuple:
        fields, first = (
            set(map(column_names.key, kind.names)),
            set(map(column_names.key, table.rows[0].cells)),
        )
        if fields <= first or (shown is None and fields & first):
            return True
    if table.is_by_spark:  # which writes a header into every part, or by default into none
        if not all(table.rows[0].cells):
            return False
        if len(tables) > 1 and shown is None:
            return all(other.rows[0].cells == table.rows[0].cells for other in tables)
        return shown
    needs_names = kind is None or getattr(kind, "cls", None) is dict
    return True if shown is None and needs_names else shown


class Grid:
    """The parts of one table, each with the `keys` of its partition."""

    def __init__(self, tables: Sequence[delimited.Table], keys: Sequence[Keys], header: bool):
        self._tables, self._keys, self._header = tables, keys, header
        self._first = first = tables[0].rows[0]
        own = tables[0].names() if header else [f"_c{i}" for i in range(len(first.cells))]
        for table in tables[1:]:
            if len(table.rows[0].cells) != len(own) or (header and table.names() != own):
                raise table.rows[0].error(f"the columns are not those of {first.file}")
        self._parts = [table.below_header() if header else table.rows for table in tables]
        self._rows = [row for part in self._parts for row in part]
        labels = own if header else [str(i + 1) for i in range(len(own))]
        self._columns = Columns(self._rows, labels, tables[0].separator)
        self._names = own + [name for name in keys[0] if name not in own]
        self._read: dict[tuple[int, types.Type | None], list[Any]] = {}

    def records(self, kind: types.Type | None, shape: type | None) -> list[Any]:
        """Return records of the type `kind`, or else in the container `shape`, or else as rows."""
        names, first = self._names, self._first
        match _fullest(kind):
            case None if self._header:
                return shaped(names, self._all_of(None), shape)
            case None if shape is SparkRow or (self._keys[0] and shape is None):
                return shaped(names, self._all_of(None), SparkRow)
            case None:
                return shaped(None, self._all_of(None), shape)
            case types.Struct() as struct:
                places = _places(struct, names, self._header, first)
                found = map(self._column, places, struct.fields)
                return list(map(functools.partial(_built, struct), self._rows, *found))
            case types.Many(cls, types.Struct(fields=(_, field))) if cls is dict and self._header:
                return shaped(names, self._all_of(field), dict)
            case types.Many(cls, field) if cls is not dict:
                return list(map(cls, self._all_of(field)))
            case single if len(first.cells) > 1:
                what = f"a row of {len(first.cells)} fields"
                raise first.error(f"{what} is no {types.describe(single)}")
        return self._column(0, kind)

    def _all_of(self, field: types.Type | None) -> Iterable[Any]:
        return zip(*(self._column(i, field) for i in range(len(self._names))), strict=True)

    def _column(self, index: int, field: types.Type | None) -> list[Any]:
        if (name := self._names[index]) in self._keys[0]:
            parts = zip(self._keys, self._tables, self._parts, strict=True)
            values = ([_value(keys[name], field, table)] * len(rows) for keys, table, rows in parts)
            return [value for some in values for value in some]
        if (index, field) not in self._read:
            self._read[index, field] = self._columns.values(index, field)
        return self._read[index, field]


def _value(key: Key, field: types.Type | None, table: delimited.Table) -> Any:
    try:
        return converted(key.text, field) if field else key.value
    except ValueError as fault:
        raise FlowlawError(f"in the folders of {table.rows[0].file}, {fault}") from None


def _fullest(kind: types.Type | None) -> types.Type | None:
    """A TypedDict with optional keys is one of several shapes, and the first has every key."""
    if isinstance(kind, types.OneOf) and isinstance(kind.options[0], types.Struct):
        return kind.options[0]
    return kind


def _places(
    kind: types.Struct, names: Sequence[str], header: bool, first: delimited.Row
) -> list[int]:
    """Return the column of each field: by name if both have names, and else by position."""
    if not header or kind.cls is tuple:
        if len(names) != len(kind.fields):
            wanted = f"{types.describe(kind)} has {len(kind.fields)}"
            raise first.error(f"{len(names)} fields, but {wanted}")
        return list(range(len(kind.fields)))
    places = []
    for field in kind.names:
        if (name := column_names.matching(field, names)) is None:
            raise first.error(f"no single column is named {field!r}; there are {', '.join(names)}")
        places.append(names.index(name))
    return places


def _built(kind: types.Struct, row: delimited.Row, *values: Any) -> Any:
    try:
        return kind.build(values)
    except types.Rejected as error:
        raise row.error(f"{types.describe(kind)} refuses this row: {error.__cause__!r}") from None
