"""A file of sample data, read as the records that a program takes."""

import functools
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flowlaw.spec import files, types
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.tables import delimited, records, values

JSON = (".json", *values.LINE_FORMATS)
PARQUET = (".parquet", ".parq", ".pq")
TEXT = types.Scalar(str)


@dataclass(frozen=True)
class Reading:
    records: list[Any]
    type: types.Type | None = None  # None where it was not declared
    has_header: bool = False  # the first record is a line that names the columns


@dataclass(frozen=True)
class TableReader:
    """Stands in place of a type, for a program that has its own way to read a table."""

    records: Callable[[str, str], list[Any]]  # of a file's text and its name


class SampleFile:
    """A file, or a folder or pattern of part files."""

    def __init__(self, name: str, header: bool | None = None, encoding: str | None = None) -> None:
        self.name, self._header, self._encoding = name, header, encoding
        self._paths = files.matching_files(name)
        whole = files.local_path(name)
        endings = map(files.suffix, [whole, *(self._paths or whole.rglob("*.parquet"))])
        self._format = next((x for x in endings if x in (*delimited.FORMATS, *JSON, *PARQUET)), "")
        self._readings: dict[tuple[types.Type | None, type | None], Reading] = {}

    @property
    def has_columns(self) -> bool:
        return self._format in (*delimited.FORMATS, *PARQUET)

    @property
    def has_lines(self) -> bool:
        return self._format not in PARQUET

    @property
    def is_text(self) -> bool:
        return not self._format

    def read(self, hint: Any = None) -> Reading:
        """Return records of the type `hint`, or without one, of the type that the file shows."""
        if isinstance(hint, TableReader):
            if self._format in (*JSON, *PARQUET):
                return self.read(dict)
            return Reading([x for f, text in self._texts.items() for x in hint.records(text, f)])
        if (wanted := _declared(hint)) not in self._readings:
            self._readings[wanted] = self._read(*wanted)
        return self._readings[wanted]

    def _read(self, kind: types.Type | None, shape: type | None) -> Reading:
        if self._format in PARQUET:
            return Reading(self._parquet(kind, shape), kind)
        if self._format in JSON:
            return Reading(self._json(kind, shape), kind)
        if kind == TEXT or (self.is_text and kind is None and shape is None):
            return self._lines()
        return Reading(self._table(kind, shape), kind)

    @functools.cached_property
    def _texts(self) -> dict[str, str]:
        parts = files.read_parts(self._paths, self.name, self._encoding)
        try:
            return {str(path): text for path, text in parts}
        except files.UnknownEncoding as error:
            example = "cp1250" if self._encoding == "cp1252" else "cp1252"
            fix = f"name its encoding, as in sample({self.name!r}, encoding={example!r})"
            raise files.UnknownEncoding(f"{error.message}, or {fix}") from None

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

    def _table(self, kind: types.Type | None, shape: type | None) -> list[Any]:
        tables = [delimited.read(text, file) for file, text in self._texts.items()]
        if not (tables := [table for table in tables if table.rows]):
            return []
        header = records.has_header(tables[0], kind) if self._header is None else self._header
        if header is None:
            first = tables[0].rows[0]
            raise first.error(
                "this row could be a header or a record. "
                f"Say which with sample({self.name!r}, header=True) or header=False"
            )
        return records.from_tables(tables, header, kind, shape)

    def _json(self, kind: types.Type | None, shape: type | None) -> list[Any]:
        has_lines = self._format in values.LINE_FORMATS
        if kind == TEXT:
            lines = [x for text in self._texts.values() for x in files.lines_of(text) if x.strip()]
            starts = [line.lstrip()[0] for line in lines]
            if (has_lines or starts[:1] == ["{"]) and set(starts) != {'"'}:
                return lines
        found: list[Any] = []
        for file, text in self._texts.items():
            some = values.from_json(text, file, has_lines)
            is_one_object = not has_lines and len(some) == 1 and text.lstrip().startswith("{")
            if is_one_object and kind is None:
                _refuse_a_wrapper(some[0], file)
            found += some
        if kind is not None:
            return self._converted(values.aligned(found), kind)
        return [tuple(x) if shape is tuple and type(x) is list else x for x in found]

    def _parquet(self, kind: types.Type | None, shape: type | None) -> list[Any]:
        whole = files.local_path(self.name)
        paths = [whole] if whole.exists() else self._paths
        if not (rows := values.aligned([row for x in paths for row in values.from_parquet(x)])):
            return []
        if any(row.keys() != rows[0].keys() for row in rows):
            raise FlowlawError(f"the parts of {self.name} have different columns")
        if kind is None:
            return records.shaped(list(rows[0]), (row.values() for row in rows), shape)
        if len(rows[0]) == 1 and _is_single(kind):
            rows = [value for row in rows for value in row.values()]
        return self._converted(rows, kind)

    def _converted(self, found: list[Any], kind: types.Type) -> list[Any]:
        typed = []
        for number, record in enumerate(found, 1):
            try:
                typed.append(values.converted(record, kind))
            except Exception as fault:  # the user's class may check its fields
                cause = str(fault) or repr(fault)
                raise FlowlawError(f"{self.name}, record {number}: {cause}") from None
        return typed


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


def _refuse_a_wrapper(found: dict[str, Any], file: str) -> None:
    if lists := [key for key, x in found.items() if isinstance(x, list)]:
        raise FlowlawError(
            f"{file} must hold one array of records. If they are under "
            f"{lists[0]!r}, save that alone; if this is one record, put it in [ ]"
        )
