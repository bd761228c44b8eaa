"""A file of sample data, read as the records that a program takes."""

import collections
import functools
import re
import typing
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowlaw.spec import files, types
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.tables import delimited, values
from flowlaw.spec.tables.columns import Columns

TABLES = (".csv", ".tsv", ".tab", ".psv")
JSON = (".json", *values.LINE_FORMATS)
PARQUET = (".parquet", ".parq", ".pq")
TEXT = types.Scalar(str)


@dataclass(frozen=True)
class Reading:
    records: list[Any]
    type: types.Type | None = None  # None where it was not declared
    has_header: bool = False  # the first record is a line that names the columns


class SampleFile:
    """A file, or a folder or pattern of part files."""

    def __init__(self, name: str, header: bool | None = None) -> None:
        self.name, self._header = name, header
        self._paths = files.matching_files(name)
        whole = files.local_path(name)
        parts = self._paths or whole.rglob("*.parquet")
        known = (x for x in map(_suffix, [whole, *parts]) if x in (*TABLES, *JSON, *PARQUET))
        self._format = next(known, "")
        self._readings: dict[tuple[types.Type | None, type | None], Reading] = {}

    @property
    def has_columns(self) -> bool:
        return self._format in (*TABLES, *PARQUET)

    @property
    def has_lines(self) -> bool:
        return self._format not in PARQUET

    @property
    def is_text(self) -> bool:
        return not self._format

    def read(self, hint: Any = None) -> Reading:
        """Return records of the type `hint`, or without one, of the type that the file shows."""
        if (wanted := _declared(hint)) not in self._readings:
            self._readings[wanted] = self._read(*wanted)
        return self._readings[wanted]

    def _read(self, kind: types.Type | None, shape: type | None) -> Reading:
        if self._format in PARQUET:
            return self._typed(self._parquet(), kind, shape)
        if self._format in JSON:
            return self._json(kind, shape)
        if kind == TEXT or (self.is_text and kind is None and shape is None):
            return self._lines()
        return self._table(kind, shape)

    @functools.cached_property
    def _texts(self) -> dict[str, str]:
        return {str(path): text for path, text in files.read_parts(self._paths, self.name)}

    def _lines(self) -> Reading:
        lines: list[str] = []
        has_header = bool(self._header)
        for file, text in self._texts.items():
            some = files.lines_of(text)
            if self.has_columns:
                try:
                    table = delimited.read(text, file)
                except FlowlawError:
                    pass  # a job that parses lines may well expect broken ones
                else:
                    some = some[table.rows[0].line - 1 :] if table.rows else []
                    if self._header is None and table.rows and not lines:
                        has_header = bool(table.has_header())
                some = [line for line in some if line.strip(delimited.SEPARATORS + " ")]
            lines += some
        return Reading(lines, TEXT, has_header)

    def _json(self, kind: types.Type | None, shape: type | None) -> Reading:
        records: list[Any] = []
        has_lines = self._format in values.LINE_FORMATS
        lines = [x for text in self._texts.values() for x in files.lines_of(text) if x.strip()]
        if kind == TEXT and lines and (has_lines or lines[0].lstrip().startswith("{")):
            if not all(line.lstrip().startswith('"') for line in lines):
                return Reading(lines, TEXT)
        for file, text in self._texts.items():
            some = values.from_json(text, file, has_lines)
            if not has_lines and len(some) == 1 and text.lstrip().startswith("{") and not kind:
                if lists := [key for key, x in some[0].items() if isinstance(x, list)]:
                    raise FlowlawError(
                        f"{file} must hold one array of records. If they are under "
                        f"{lists[0]!r}, save that alone; if this is one record, put it in [ ]"
                    )
            records += some
        return self._typed(records, kind, shape)

    def _parquet(self) -> list[Any]:
        whole = files.local_path(self.name)
        paths = [whole] if whole.exists() else self._paths
        return [row for path in paths for row in values.from_parquet(path)]

    def _typed(self, records: list[Any], kind: types.Type | None, shape: type | None) -> Reading:
        if kind is None:
            if self.has_columns and records:
                return _shaped(list(records[0]), [list(x.values()) for x in records], shape)
            return Reading([tuple(x) if shape is tuple and type(x) is list else x for x in records])
        if self.has_columns and records and len(records[0]) == 1 and _is_single(kind):
            records = [value for record in records for value in record.values()]
        typed = []
        for number, record in enumerate(records, 1):
            try:
                typed.append(values.converted(record, kind))
            except (ValueError, TypeError) as fault:
                raise FlowlawError(f"{self.name}, record {number}: {fault}") from None
        return Reading(typed, kind)

    def _table(self, kind: types.Type | None, shape: type | None) -> Reading:
        tables = [delimited.read(text, file) for file, text in self._texts.items()]
        if not (tables := [table for table in tables if table.rows]):
            return Reading([], kind)
        if isinstance(kind, types.OneOf) and isinstance(kind.options[0], types.Struct):
            return Reading(self._records(tables, kind.options[0], shape).records, kind)
        return self._records(tables, kind, shape)

    def _records(
        self, tables: Sequence[delimited.Table], kind: types.Type | None, shape: type | None
    ) -> Reading:
        first = tables[0].rows[0]
        names = tables[0].names() if self._has_header(tables[0], kind) else None
        for table in tables[1:]:
            start = table.rows[0]
            if len(start.cells) != len(first.cells) or (names and table.names() != names):
                raise start.error(f"the columns are not those of {first.file}")
        rows = [row for table in tables for row in table.rows[bool(names) :]]
        if not rows:
            return Reading([], kind)
        if names and (again := next((row for row in rows if row.cells == first.cells), None)):
            raise again.error("the header is repeated. Remove it, or give header=False")
        labels = names or [str(i + 1) for i in range(len(first.cells))]
        columns = Columns(rows, labels, tables[0].separator)

        def cells(fields: Sequence[Any], places: Sequence[int] = range(len(labels))) -> Any:
            return zip(*map(columns.values, places, fields), strict=True)

        match kind:
            case None:
                return _shaped(names, cells([None] * len(labels)), shape)
            case types.Struct(_, _, fields):
                places = _places(kind, names, first)
                try:
                    return Reading(list(map(kind.build, cells(fields, places))), kind)
                except (ValueError, TypeError) as fault:
                    raise FlowlawError(f"{self.name}: a row is refused: {fault}") from None
            case types.Many(cls, types.Struct(fields=(_, field))) if cls is dict and names:
                return Reading(_shaped(names, cells([field] * len(names)), dict).records, kind)
            case types.Many(cls, field) if cls is not dict:
                return Reading(list(map(cls, cells([field] * len(labels)))), kind)
        if len(labels) > 1:
            raise first.error(f"a row of {len(labels)} fields is no {types.describe(kind)}")
        return Reading(columns.values(0, kind), kind)

    def _has_header(self, table: delimited.Table, kind: types.Type | None) -> bool:
        if self._header is not None:
            return self._header
        first, shown = table.rows[0], table.has_header()
        if isinstance(kind, types.Struct) and kind.cls is not tuple:
            if set(map(_key, kind.names)) <= set(map(_key, first.cells)):
                return True
            if shown is None and set(map(_key, kind.names)) & set(map(_key, first.cells)):
                return True
        if shown is None and kind is not None and getattr(kind, "cls", None) is not dict:
            raise first.error(
                "this row could be a header or a record. "
                f"Say which with sample({self.name!r}, header=True) or header=False"
            )
        return shown is not False


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _declared(hint: Any) -> tuple[types.Type | None, type | None]:
    """Return the type that `hint` describes, or else its container, as for `dict[str, Any]`."""
    try:
        return (None if hint is None else types.from_annotation(hint)), None
    except FlowlawError:
        cls = typing.get_origin(hint) or hint
        return None, cls if cls in (dict, tuple, list) else None


def _is_single(kind: types.Type) -> bool:
    parts = kind.options if isinstance(kind, types.OneOf) else (kind,)
    return not any(isinstance(part, types.Struct | types.Many) for part in parts)


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


def _places(kind: types.Struct, names: Sequence[str] | None, first: delimited.Row) -> list[int]:
    """Return the column of each field: by name if both have names, and else by position."""
    if names is None or kind.cls is tuple:
        if len(first.cells) != len(kind.fields):
            wanted = f"{types.describe(kind)} has {len(kind.fields)}"
            raise first.error(f"{len(first.cells)} fields, but {wanted}")
        return list(range(len(kind.fields)))
    places = []
    for field in kind.names:
        alike = [i for i, name in enumerate(names) if _key(name) == _key(field)]
        if field not in names and len(alike) != 1:
            raise first.error(f"no single column is named {field!r}; there are {', '.join(names)}")
        places.append(names.index(field) if field in names else alike[0])
    return places


def _shaped(names: Sequence[str] | None, rows: Any, shape: type | None) -> Reading:
    if names and shape is dict:
        return Reading([dict(zip(names, row, strict=True)) for row in rows])
    make = _row_class(_field_names(names))._make if names and shape is None else tuple
    return Reading(list(map(list if shape is list else make, rows)))


def _field_names(names: Sequence[str]) -> tuple[str, ...]:
    fields = (re.sub(r"\W+", "_", unicodedata.normalize("NFKC", x)).strip("_") for x in names)
    return tuple(_row_class(tuple(fields))._fields)


@functools.cache
def _row_class(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Row", fields, rename=True)


def Row(**fields: Any) -> Any:
    """Return the row whose `repr` this call is, for the tests that flowlaw writes."""
    return _row_class(tuple(fields))(**fields)
