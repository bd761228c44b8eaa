"""The JSON and csv files that a script reads and writes."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowlaw.spec import files, inputs
from flowlaw.spec.errors import FlowlawError, Location

_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class DataFile:
    name: str  # as the script spells it
    path: Path
    where: Location
    is_csv: bool = False
    columns: tuple[str, ...] | None = None  # None: the first line of a csv file names them
    delimiter: str = ","

    def records(self) -> list[Any]:
        try:
            text = files.read_text(self.path)
        except FlowlawError as error:
            raise FlowlawError(error.message, self.where) from None
        return list(self._csv_records(text)) if self.is_csv else self._json_records(text)

    def as_input(self) -> inputs.Input:
        if not (records := self.records()):
            raise FlowlawError(f"{self.name} has no records to infer a type from", self.where)
        try:
            return inputs.sample(records)
        except RecursionError:
            raise FlowlawError(f"{self.name} is nested too deeply", self.where) from None

    def _fault(self, line: int, cause: str) -> FlowlawError:
        return FlowlawError(f"{self.name}, line {line}: {cause}", self.where)

    def _json_records(self, text: str) -> list[Any]:
        """Return the elements of one array, or else the values that follow one another."""
        values, end, decoder = [], 0, json.JSONDecoder()
        try:
            while (space := _SPACE.match(text, end)) and space.end() < len(text):
                value, end = decoder.raw_decode(text, space.end())
                values.append(value)
        except json.JSONDecodeError as error:
            raise self._fault(error.lineno, f"not valid JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            raise self._fault(text.count("\n", 0, end) + 1, "a value is too large") from None
        has_lines = self.path.suffix.lower() in (".jsonl", ".ndjson")
        is_array = len(values) == 1 and isinstance(values[0], list) and not has_lines
        return values[0] if is_array else values

    def _csv_records(self, text: str) -> Iterator[dict[str, str]]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=self.delimiter, strict=True)
        rows = (row for row in reader if row and not (len(row) == 1 and row[0].isspace()))
        try:
            columns = self.columns or [name.strip() for name in next(rows, [])]
            if not self.columns and text.startswith("sep="):
                raise self._fault(1, "remove the sep= line, and give the `delimiter`")
            if len(set(columns)) < len(columns):
                raise self._fault(reader.line_num, "two columns have one name")
            if len(columns) == 1 and not self.columns and re.search("[,;\t|]", columns[0]):
                raise self._fault(1, f"the header has no {self.delimiter!r}; give the `delimiter`")
            for row in rows:
                if len(row) != len(columns):
                    raise self._fault(reader.line_num, f"{len(row)} fields, not {len(columns)}")
                yield dict(zip(columns, row, strict=True))
        except csv.Error as error:
            raise self._fault(reader.line_num, f"not valid csv: {error}") from None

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
        if self.path.suffix.lower() in (".jsonl", ".ndjson"):
            return "".join(f"{line}\n" for line in lines)
        return "[" + ",".join(f"\n  {line}" for line in lines) + "\n]\n"

    def _csv_text(self, records: Sequence[Any]) -> str:
        if not all(isinstance(record, dict) for record in records):
            raise TypeError("a record of a csv file must be an object")
        columns = self.columns or list({name: None for record in records for name in record})
        out = io.StringIO()
        writer = csv.writer(out, delimiter=self.delimiter, lineterminator="\n")
        writer.writerows([] if self.columns or not records else [columns])
        for record in records:
            cells = map(record.get, columns)
            writer.writerow(x if x is None or isinstance(x, str) else _as_json(x) for x in cells)
        return out.getvalue()


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
