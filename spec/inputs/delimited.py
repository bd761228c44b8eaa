"""Finds the table in delimited text: its separator, its header and its rows."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from flowlaw.spec import limits
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import cells, files, quotes
from flowlaw.spec.inputs.quotes import Dialect

SEPARATORS = ",;\t|"
FORMATS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}  # with their usual separators
UNQUOTED_SEPARATORS = "\t|"  # tables with these are often written with no quoting at all
ROWS_TO_JUDGE_BY = 200
_YEAR = re.compile(r"(19|20)\d\d")
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.I)


class Row(NamedTuple):
    file: str
    line: int
    cells: list[str]

    def error(self, message: str) -> FlowlawError:
        return FlowlawError(f"{self.file}, line {self.line}: {message}")


@dataclass(frozen=True)
class Table:
    """Rows of one width. The first may be a header."""

    rows: list[Row]
    separator: str

    @property
    def is_by_spark(self) -> bool:
        return files.is_spark_part(self.rows[0].file)

    def names(self) -> list[str]:
        """Return the first row as the names of the columns."""
        names = [cell.strip() for cell in self.rows[0].cells]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise self.rows[0].error(f"two columns have one name, {repeated[0]!r}; rename one")
        return names

    def below_header(self) -> list[Row]:
        header, *rows = self.rows
        if again := next((row for row in rows if row.cells == header.cells), None):
            raise again.error(
                "the header is repeated. Remove it; or if it is no header, "
                "give header=False, or in Meteor, `columns`"
            )
        if (
            len(rows) > 2
            and not self.is_by_spark
            and _holds_units(rows[0], rows[1:ROWS_TO_JUDGE_BY])
        ):
            raise rows[0].error(
                "this row holds units or further names, and is no record. Remove it"
            )
        return rows

    def has_header(self) -> bool | None:
        """Return None for a table of text alone, whose first row could be either."""
        return _is_header(self.rows[0], self.rows[1:ROWS_TO_JUDGE_BY])


def read(excerpt: files.Excerpt, separator: str | None = None, width: int | None = None) -> Table:
    """Return the table in a file, less blank rows, a title, and empty columns at the right.

    A table whose `width` is known has no header, and so no title either.
    """
    text, file = excerpt.whole_lines, str(excerpt.path)
    if declared := _DECLARATION.match(text):
        text, separator = text[declared.end() :], declared[1]

    def in_dialect(dialect: Dialect) -> Table:
        chosen = separator or _separator(dialect, file)
        rows = list(_rows(dialect, file, chosen, is_cut=not excerpt.is_whole))
        return _table(rows, chosen, width)

    quoted, faults = None, []
    for dialect in quotes.dialects(text, files.is_spark_part(file)):
        try:
            quoted = in_dialect(dialect)
            break
        except FlowlawError as fault:
            faults.append(fault)
    if '"' in text and (quoted is None or quoted.separator in UNQUOTED_SEPARATORS):
        # Where each line is a whole row, a quote that joins lines or is left open is only text.
        with suppress(FlowlawError):
            plain = in_dialect(Dialect(text, has_quotes=False))
            if plain.separator in UNQUOTED_SEPARATORS and _has_more_rows(plain, quoted):
                return plain
    if quoted is None:
        raise faults[0]
    return quoted


def _has_more_rows(plain: Table, quoted: Table | None) -> bool:
    if quoted is None or not (plain.rows and quoted.rows):
        return bool(plain.rows)
    return plain.rows[0].line == quoted.rows[0].line and len(plain.rows) > len(quoted.rows)


def _table(rows: list[Row], separator: str, width: int | None) -> Table:
    if rows and files.is_spark_part(rows[0].file):
        width = width or len(rows[0].cells)
    if rows and width is None:
        rows = rows[_title_length(rows[:ROWS_TO_JUDGE_BY]) :]
    used = max(map(_used_width, rows), default=0)
    width = width or (min(len(rows[0].cells), used) if rows else 0)
    for row in rows:
        if len(row.cells) < width or _used_width(row) > width:
            raise row.error(
                f"{len(row.cells)} fields, not {width}. Give each row as many as line "
                f"{rows[0].line}, and quote a value that holds {separator!r}"
            )
        del row.cells[width:]
    return Table(rows, separator)


def usual_separator(file: str) -> str:
    return FORMATS.get(files.suffix(file), ",")


def _rows(
    dialect: Dialect, file: str, separator: str, strict: bool = True, is_cut: bool = False
) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE_BYTES))
    reader = csv.reader(
        io.StringIO(dialect.text, newline=None),
        delimiter=separator,
        skipinitialspace=separator != " ",
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if dialect.has_quotes else csv.QUOTE_NONE,
    )
    line, keeps_nulls = 1, files.is_spark_part(file)
    try:
        for found in reader:
            if any(map(str.strip, found)) or (found and keeps_nulls):
                yield Row(file, line, found)
            line = reader.line_num + 1
    except csv.Error as error:
        if is_cut and "end of data" in str(error):
            return
        advice = 'Close each quote, and write one inside a value as ""'
        raise Row(file, line, []).error(f"not valid csv: {error}. {advice}") from None


def _separator(dialect: Dialect, file: str) -> str:
    """Return the separator that cuts the most rows into equally many fields."""
    usual, text = usual_separator(file), dialect.text
    heads = {
        x: list(itertools.islice(_rows(dialect, file, x, strict=False), ROWS_TO_JUDGE_BY))
        for x in SEPARATORS
    }
    shares = {x: _share_alike(rows) for x, rows in heads.items()}
    if (most := max(shares.values())) < (1 if files.is_spark_part(file) else 0.5):
        return usual
    best = [x for x in SEPARATORS if shares[x] == most]
    if len(best) > 1 and not re.search(r"(?<!\d),|,(?!\d)", text):
        best = [x for x in best if x != ","]  # they are decimal commas
    # A file of any separator may be named .csv, but Spark's is a comma unless it is told otherwise.
    if usual in best and (usual != "," or files.is_spark_part(file)):
        return usual
    if len(best) > 1:
        raise heads[best[0]][0].error(
            f"the separator could be {best[0]!r} or {best[1]!r}. "
            f"Say which in a first line, such as sep={best[0]}"
        )
    return best[0]


def _share_alike(rows: Sequence[Row]) -> float:
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths.values()) / len(rows) if widths else 0


def _used_width(row: Row) -> int:
    width = len(row.cells)
    while width and not row.cells[width - 1].strip():
        width -= 1
    return width


def _title_length(rows: Sequence[Row]) -> int:
    """Count the rows that stand above a header and fill at most half of its width."""
    filled = [sum(bool(cell.strip()) for cell in row.cells) for row in rows]
    width = max(map(_used_width, rows))
    start = next(
        (
            i
            for i, row in enumerate(rows)
            if filled[i] * 2 > width and len(row.cells) >= width and _used_width(row) == width
        ),
        0,
    )
    if any(len(rows[i].cells) >= width and filled[i] > max(2, width / 2) for i in range(start)):
        return 0
    is_header = _is_header(rows[start], rows[start + 1 :])
    # Above text alone, only a row of one field is known to be no part of the table.
    is_apart = all(len(row.cells) == 1 for row in rows[:start]) and len(rows) > start + 1
    is_set_off = start > 0 and rows[start].line > rows[start - 1].line + 1
    return start if is_header or (is_header is None and (is_apart or is_set_off)) else 0


def _is_header(first: Row, others: Sequence[Row]) -> bool | None:
    names = [cell.strip() for cell in first.cells]
    if values := [i for i, name in enumerate(names) if cells.is_value(name)]:
        # Years may name columns, if nothing below them is a year.
        under = (row.cells[i].strip() for row in others for i in values if i < len(row.cells))
        are_years = len(values) > 1 and all(_YEAR.fullmatch(names[i]) for i in values)
        return are_years and bool(others) and not all(map(_YEAR.fullmatch, filter(None, under)))
    for i, name in enumerate(names):
        below = [row.cells[i].strip() for row in others if i < len(row.cells)]
        if name.lower() not in cells.MISSING and any(map(cells.is_value, below)):
            return True
    return None


def _holds_units(first: Row, others: Sequence[Row]) -> bool:
    """Whether `first` has nothing but words, and those only above numbers or dates."""
    filled = [i for i, cell in enumerate(first.cells) if cell.strip().lower() not in cells.MISSING]
    if not filled or len(first.cells) == 1:
        return False
    return all(
        not cells.is_value(first.cells[i].strip())
        and all(cells.is_value(row.cells[i].strip()) for row in others)
        for i in filled
    )
