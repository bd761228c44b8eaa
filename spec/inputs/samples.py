"""A file of sample data, read as the records that a program takes."""

import functools
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from flowlaw.spec import limits
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import (
    cells,
    delimited,
    files,
    formats,
    parquet,
    partitions,
    records,
    rows,
    values,
)
from flowlaw.spec.inputs.inference import Inference
from flowlaw.spec.inputs.rows import SparkRow
from flowlaw.spec.ir import types

JSON = (".json", *values.LINE_FORMATS)
TEXT = types.Scalar(str)
_FORMATS = (*delimited.FORMATS, *JSON, *parquet.FORMATS)


@dataclass(frozen=True)
class Reading:
    records: list[Any]
    type: types.Type | None = None  # None where it was not declared
    has_header: bool = False  # the first record is a line that names the columns
    is_whole: bool = True  # the file has no further records
    inference: Inference = field(default_factory=Inference)
    is_text: bool = False  # the records are the file's lines

    @functools.cached_property
    def inferred_type(self) -> types.Type:
        return self.inference.type_of(self.records)


@dataclass(frozen=True)
class TableReader:
    """Stands in place of a type, for a program that has its own way to read a table."""

    records: Callable[[files.Excerpt], list[Any]]


class SampleFile:
    """A file, or a folder or pattern of part files. Only about `most` bytes of it are read."""

    def __init__(
        self,
        name: str,
        header: bool | None = None,
        encoding: str | None = None,
        most: int | None = limits.SAMPLE_BYTES,
    ) -> None:
        self.name, self._header, self._encoding, self._most = name, header, encoding, most
        # Opens the same file afresh, to be read up to another size, or with None, to its end.
        self.sized = functools.partial(SampleFile, name, header, encoding)
        self._keys = partitions.parts_of(name)
        self._paths = list(self._keys)
        self._is_partitioned = any(self._keys.values())
        endings = map(files.suffix, [*self._paths, files.local_path(name)])
        self._format = next((x for x in endings if x in _FORMATS), "")
        for path in self._paths:
            formats.require_text(path)
        self._readings: dict[tuple[types.Type | None, type | None], Reading] = {}
        self._tables: dict[Path, delimited.Table] = {}
        self._grids: dict[bool, records.Grid] = {}  # with and without a header

    @property
    def has_lines(self) -> bool:
        return self._format not in parquet.FORMATS

    @property
    def other_readings(self) -> list[type]:
        """The hints for the other kinds of record that a job may take the file as."""
        if self._format in JSON:
            return [SparkRow, str]
        if not self._format:
            return [dict, str] * self._is_partitioned
        return [dict, SparkRow, str] if self.has_lines else [dict]

    def read(self, hint: Any = None) -> Reading:
        """Return records of the type `hint`, or without one, of the type that the file shows."""
        if isinstance(hint, TableReader):
            if self._format in (*JSON, *parquet.FORMATS):
                return self.read(dict)
            found = [x | self._columns(e.path) for e in self._excerpts for x in hint.records(e)]
            return Reading(found, is_whole=self._is_whole(self._excerpts))
        if (wanted := _declared(hint)) not in self._readings:
            self._readings[wanted] = self._read(*wanted)
        reading = self._readings[wanted]
        if len(reading.records) > reading.has_header or reading.is_whole:
            return reading
        if self._most == limits.SAMPLE_BYTES:
            return self._longer.read(hint)
        raise FlowlawError(
            f"no record ends in the first {limits.LONGEST_SAMPLE_BYTES // 2**20} MiB of "
            f"{self.name}. A sample holds many records, and not one that wraps them all"
        )

    @functools.cached_property
    def _longer(self) -> "SampleFile":
        return self.sized(limits.LONGEST_SAMPLE_BYTES)

    def _read(self, kind: types.Type | None, shape: type | None) -> Reading:
        if self._format in parquet.FORMATS:
            return self._parquet(kind, shape)
        if self._format in JSON:
            reading = Reading(self._json(kind, shape), kind)
        elif kind == TEXT or not (self._format or self._is_partitioned or kind or shape):
            reading = self._lines()
        elif not self._format and self._is_partitioned:
            lines = ((e.path, x) for e in self._excerpts for x in files.lines_of(e.whole_lines))
            found = [{"value": line} | self._columns(path, kind) for path, line in lines]
            reading = Reading(self._shaped(found, kind, shape), kind)
        else:
            reading = Reading(self._table(kind, shape), kind, inference=Inference(cells.MISSING))
        return replace(reading, is_whole=self._is_whole(self._excerpts))

    def _is_whole(self, parts: Sequence[files.Excerpt | parquet.Part]) -> bool:
        unread = set(self._paths) - {part.path for part in parts}
        return all(part.is_whole for part in parts) and not any(map(files.size_of, unread))

    def _columns(self, path: Path, kind: types.Type | None = None) -> dict[str, Any]:
        return {name: key.read_as(kind) for name, key in self._keys[path].items()}

    @functools.cached_property
    def _excerpts(self) -> list[files.Excerpt]:
        try:
            return files.excerpts(self._paths, self.name, self._encoding, self._most)
        except files.UnknownEncoding as error:
            call = f"sample({self.name!r}, encoding=...)"
            fix = f"name its encoding, such as 'utf-16' or 'cp1252', in {call}"
            raise files.UnknownEncoding(f"{error.message}, or {fix}") from None

    def _lines(self) -> Reading:
        lines: list[str] = []
        has_header = bool(self._header)
        for excerpt in self._excerpts:
            some = files.lines_of(excerpt.whole_lines)
            if self._format:
                try:
                    table = self._table_in(excerpt)
                except FlowlawError:
                    pass  # a job that parses lines may well expect broken ones
                else:
                    some = some[table.rows[0].line - 1 :] if table.rows else []
                    if self._header is None and table.rows and not lines:
                        has_header = bool(table.has_header())
                if not files.is_spark_part(excerpt.path):
                    some = [line for line in some if line.strip(delimited.SEPARATORS + " ")]
            lines += some
        return Reading(lines, TEXT, has_header, is_text=True)

    def _table(self, kind: types.Type | None, shape: type | None) -> list[Any]:
        filled = [excerpt for excerpt in self._excerpts if self._table_in(excerpt).rows]
        if not (tables := list(map(self._table_in, filled))):
            return []
        header = records.has_header(tables, kind) if self._header is None else self._header
        if header is None:
            first = tables[0].rows[0]
            raise first.error(
                "this row could be a header or a record. "
                f"Say which with sample({self.name!r}, header=True) or header=False"
            )
        if header not in self._grids:
            keys = [self._keys[excerpt.path] for excerpt in filled]
            self._grids[header] = records.Grid(tables, keys, header)
        return self._grids[header].records(kind, shape)

    def _table_in(self, excerpt: files.Excerpt) -> delimited.Table:
        if excerpt.path not in self._tables:
            self._tables[excerpt.path] = delimited.read(excerpt)
        return self._tables[excerpt.path]

    def _json(self, kind: types.Type | None, shape: type | None) -> list[Any]:
        has_lines = self._format in values.LINE_FORMATS or any(
            map(files.is_spark_part, self._paths)
        )
        if kind == TEXT:
            texts = (excerpt.whole_lines for excerpt in self._excerpts)
            lines = [x for text in texts for x in files.lines_of(text) if x.strip()]
            starts = [line.lstrip()[0] for line in lines]
            if (has_lines or starts[:1] == ["{"]) and set(starts) != {'"'}:
                return lines
        found: list[Any] = []
        for excerpt in self._excerpts:
            some = values.from_json(excerpt, has_lines)
            is_alone = not has_lines and len(some) == 1 and excerpt.is_whole
            if is_alone and kind is None and excerpt.text.lstrip().startswith("{"):
                _refuse_a_wrapper(some[0], str(excerpt.path))
            found += some if not self._is_partitioned else self._with_columns(some, excerpt, kind)
        if kind is not None:
            return self._converted(values.aligned(found), kind)
        if shape is SparkRow:
            return rows.as_spark_reads(found, last=list(next(iter(self._keys.values()), ())))
        return [tuple(x) if shape is tuple and type(x) is list else x for x in found]

    def _with_columns(
        self, found: list[Any], excerpt: files.Excerpt, kind: types.Type | None
    ) -> list[dict[str, Any]]:
        if not all(type(x) is dict for x in found):
            raise FlowlawError(
                f"{excerpt.path} is in a partitioned folder, so it must hold objects"
            )
        columns = self._columns(excerpt.path, kind)
        return [x | columns for x in found]

    @functools.cached_property
    def _parquet_parts(self) -> list[parquet.Part]:
        return parquet.read(self._paths, self.name, self._most)

    def _parquet(self, kind: types.Type | None, shape: type | None) -> Reading:
        parts = [(part, self._columns(part.path, kind)) for part in self._parquet_parts]
        found = values.aligned([x | columns for part, columns in parts for x in part.records])
        if any(x.keys() != found[0].keys() for x in found):
            raise FlowlawError(f"the parts of {self.name} have different columns")
        inference = Inference(dicts_are_maps=True)
        is_whole = self._is_whole(self._parquet_parts)
        if kind is not None or shape is not dict or not found:
            return Reading(self._shaped(found, kind, shape), kind, False, is_whole, inference)
        # Only as rows do structs differ from maps, so those give the type.
        as_rows = self._shaped(found, None, None)
        kind = rows.type_as_dicts(inference.type_of(as_rows))
        return Reading(list(map(rows.as_dicts, as_rows)), kind, False, is_whole)

    def _shaped(
        self, found: list[dict[str, Any]], kind: types.Type | None, shape: type | None
    ) -> list[Any]:
        """Return rows with the same columns as the records that were asked for."""
        if not found:
            return []
        if kind is None:
            return rows.shaped(list(found[0]), (x.values() for x in found), shape or SparkRow)
        if len(found[0]) == 1 and _is_single(kind):
            return self._converted([value for x in found for value in x.values()], kind)
        return self._converted(list(map(rows.as_dicts, found)), kind)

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
        return None, cls if cls in (dict, tuple, list, SparkRow) else None


def _is_single(kind: types.Type) -> bool:
    parts = kind.options if isinstance(kind, types.OneOf) else (kind,)
    return not any(isinstance(part, types.Struct | types.Many) for part in parts)


def _refuse_a_wrapper(found: dict[str, Any], file: str) -> None:
    if lists := [key for key, x in found.items() if isinstance(x, list)]:
        raise FlowlawError(
            f"{file} must hold one array of records. If they are under "
            f"{lists[0]!r}, save that alone; if this is one record, put it in [ ]"
        )
