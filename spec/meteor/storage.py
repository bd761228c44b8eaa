"""The JSON and csv files that a script reads and writes."""

import csv
import io
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from flowlaw.spec import limits
from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.inputs import delimited, descriptions, files, values
from flowlaw.spec.inputs.columns import Columns
from flowlaw.spec.meteor.usage import Usage


@dataclass(frozen=True)
class DataFile:
    name: str  # as the script spells it
    path: Path
    where: Location
    usage: Usage
    is_csv: bool = False
    columns: tuple[str, ...] | None = None  # None: the first line of a csv file names them
    delimiter: str | None = None  # None: the one that the file shows, or the usual one to write
    used: dict[str, Location] = field(default_factory=dict, compare=False)  # fields that are read

    def is_at(self, path: Path) -> bool:
        return os.path.realpath(self.path) == os.path.realpath(path)

    def reads_like(self, other: "DataFile") -> bool:
        forms = {(x.is_csv, x.columns, x.delimiter) for x in (self, other)}
        return self.is_at(other.path) and len(forms) == 1

    def records(self) -> list[Any]:
        return self._read(None)[0]

    def _read(self, most: int | None) -> tuple[list[Any], bool]:
        """Return the records in about `most` bytes, and whether they are all that there are."""
        try:
            (start,) = files.excerpts([self.path], self.name, most=most)
            start = start._replace(path=Path(self.name))
            if self.is_csv:
                return self.csv_records(start), start.is_whole
            return values.from_json(start, self._has_lines), start.is_whole
        except FlowlawError as error:
            raise FlowlawError(error.message, error.where or self.where) from None

    @property
    def _has_lines(self) -> bool:
        return files.suffix(self.path) in values.LINE_FORMATS

    def as_input(self) -> descriptions.Input:
        records, is_whole = self._read(limits.SAMPLE_BYTES)
        if not (records or is_whole):
            records, is_whole = self._read(limits.LONGEST_SAMPLE_BYTES)
        if not records:
            raise FlowlawError(f"{self.name} has no records to infer a type from", self.where)
        return replace(
            descriptions.sample(records), origin=descriptions.Origin(self.name, is_whole)
        )

    def csv_records(self, excerpt: files.Excerpt) -> list[dict[str, str]]:
        table = delimited.read(excerpt, self.delimiter, len(self.columns or ()) or None)
        if not table.rows:
            return []
        first, names = table.rows[0], self.columns or table.names()
        if self.columns and [cell.strip() for cell in first.cells] == list(names):
            raise first.error("this row is a header, so leave out `columns`")
        for name, where in self.used.items():
            if name not in names:
                message = f"{excerpt.path} has no column {name!r}; it has {', '.join(names)}"
                raise FlowlawError(message, where)
        rows = table.rows if self.columns else table.below_header()
        columns = Columns(rows, names, table.separator)
        texts = [self.usage.texts(columns, i, name) for i, name in enumerate(names)]
        return [dict(zip(names, row, strict=True)) for row in zip(*texts, strict=True)]

    def text(self, records: Sequence[Any]) -> str:
        """Return what the file holds once `records` are written to it."""
        try:
            text = self._csv_text(records) if self.is_csv else self._json_text(records)
            text.encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise FlowlawError(f"cannot write {self.name}: {error}", self.where) from None
        return text

    def _json_text(self, records: Sequence[Any]) -> str:
        lines = list(map(_as_json, records))
        if self._has_lines:
            return "".join(f"{line}\n" for line in lines)
        return "[" + ",".join(f"\n  {line}" for line in lines) + "\n]\n"

    def _csv_text(self, records: Sequence[Any]) -> str:
        if not all(isinstance(record, dict) for record in records):
            raise TypeError("a record of a csv file must be an object")
        columns = self.columns or list({name: None for record in records for name in record})
        out = io.StringIO()
        delimiter = self.delimiter or delimited.usual_separator(self.name)
        writer = csv.writer(out, delimiter=delimiter, lineterminator="\n")
        writer.writerows([] if self.columns or not records else [columns])
        for record in records:
            cells = map(record.get, columns)
            writer.writerow(x if x is None or isinstance(x, str) else _as_json(x) for x in cells)
        return out.getvalue()


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
