"""Reads the cells of one column as numbers, dates or flags, and never guesses between two."""

import datetime
import re
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from typing import Any

Parser = Callable[[str], Any]  # raises ValueError

MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "\\n", "-"})
NUMBERS = (int, float, Decimal)
LONGEST_NUMBER = 400
_FLAGS = {"true": True, "false": False}
_DECLARED_FLAGS = _FLAGS | {"1": True, "0": False, "yes": True, "no": False}
_DAYS = (
    "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%Y-%m-%d",
    "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y",
)  # fmt: skip
_HOLDS_DAY = re.compile(r"\d{4}[-/]\d\d?[-/]\d|\w+[-/. ]\w+,?[-/. ]\d{4}\b")
_CODE = re.compile(r"[-+]?0\d+$|\+\d{7,}$")  # a postcode or telephone number is no quantity
_DOTTED = re.compile(r"\d+(\.\d+){2,}")  # may be a version or an address


class Ambiguous(Exception):
    """A cell that reads in two ways."""

    def __init__(self, cell: str, first: str, second: str, is_day: bool) -> None:
        self.cell = cell
        fix = "dates as year-month-day" if is_day else "numbers with a decimal point and ungrouped"
        super().__init__(f"{cell!r} could be {first} or {second}. Write {fix}")


def _number_parser(mark: str, grouping: str) -> Parser:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+"
    form = re.compile(rf"[-+]?(?:(?:{whole})(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?")
    plain = str.maketrans({mark: "."} | dict.fromkeys(grouping))

    def parse(cell: str) -> Decimal:
        cell = cell.replace("\N{MINUS SIGN}", "-")
        is_special = cell.lower() in ("nan", "inf", "-inf", "infinity", "-infinity")
        if not (is_special or (len(cell) <= LONGEST_NUMBER and form.fullmatch(cell))):
            raise ValueError
        return Decimal(cell.translate(plain))

    return parse


_GAPS = "'\u00a0\u202f\u2009"
MARKS = {".": _number_parser(".", "," + _GAPS), ",": _number_parser(",", ". " + _GAPS)}


def _moment_parser(form: str | None) -> Parser:
    def parse(cell: str) -> datetime.datetime:
        if not _HOLDS_DAY.match(cell):
            raise ValueError
        if form is None:
            return in_utc(datetime.datetime.fromisoformat(cell))
        clock = ("", " %H:%M", " %H:%M:%S")[min(cell.count(":"), 2)]
        return datetime.datetime.strptime(cell, form + clock)

    return parse


_ISO = _moment_parser(None)
_MOMENTS = [_ISO, *map(_moment_parser, _DAYS)]


def in_utc(moment: datetime.datetime) -> datetime.datetime:
    """Generated times have no zone, and could not be compared with one that has."""
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _read(parser: Parser, cells: Iterable[str]) -> dict[str, Any]:
    """Return the value of each cell that `parser` takes."""
    values = {}
    for cell in cells:
        try:
            values[cell] = parser(cell)
        except (ValueError, OverflowError):
            continue
    return values


def _fits(parser: Parser, cell: str) -> bool:
    return bool(_read(parser, [cell]))


def _is_number(cell: str) -> bool:
    return any(_fits(parser, cell) for parser in MARKS.values())


def _is_moment(cell: str) -> bool:
    return bool(_HOLDS_DAY.match(cell)) and any(_fits(parser, cell) for parser in _MOMENTS)


def is_value(cell: str) -> bool:
    """Whether `cell` is a number, a date or a flag, and so no name of a column."""
    return cell.lower() in _FLAGS or _is_number(cell) or _is_moment(cell)


def is_local(cell: str) -> bool:
    """Whether `cell` is a number or a date in a spelling that Python does not read."""
    is_plain = _fits(float, cell) or _fits(_ISO, cell)
    return not is_plain and (_is_number(cell) or _is_moment(cell))


def marks_shown(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that some of `cells` can only be read with."""
    telling = (cell for cell in cells if not _DOTTED.fullmatch(cell))
    fitting = ([mark for mark in MARKS if _fits(MARKS[mark], cell)] for cell in telling)
    return {marks[0] for marks in fitting if len(marks) == 1}


def likely_class(cells: Collection[str], mark: str | None) -> type:
    """Return the class that most of a column's distinct cells have. `Decimal` is any number."""
    if not cells or any(map(_CODE.match, cells)):
        return str
    if all(cell.lower() in _FLAGS for cell in cells):
        return bool
    numbers = [x for x in cells if _is_number(x) and (mark == "," or not _DOTTED.fullmatch(x))]
    if len(numbers) * 2 > len(cells):
        return Decimal
    if sum(map(_is_moment, cells)) * 2 > len(cells):
        return datetime.datetime if any(":" in cell for cell in cells) else datetime.date
    return str


def plainly(cell: str, value: Any) -> str:
    """Return `cell` if Python reads it as `value`, and else a spelling that it does read so."""
    if isinstance(value, Decimal):
        return cell if _fits(float, cell) and str(Decimal(cell)) == str(value) else str(value)
    return str(value) if isinstance(value, datetime.date) and is_local(cell) else cell


def parse(cells: Collection[str], cls: type, mark: str | None) -> dict[str, Any]:
    """Return the value of each cell that is a `cls`. `mark` is the file's decimal mark."""
    if cls is bool:
        return {x: _DECLARED_FLAGS[x.lower()] for x in cells if x.lower() in _DECLARED_FLAGS}
    if cls in NUMBERS:
        numbers = _agreed(cells, MARKS.values(), MARKS[mark] if mark else None)
        if cls is int:
            numbers = {x: n for x, n in numbers.items() if n.is_finite() and n == int(n)}
        return {cell: cls(number) for cell, number in numbers.items()}
    if cls is datetime.datetime:
        return _agreed(cells, _MOMENTS)
    if cls is datetime.date:
        moments = _agreed(cells, _MOMENTS).items()
        return {cell: x.date() for cell, x in moments if x.time() == datetime.time()}
    return {cell: cell.encode() if cls is bytes else cell for cell in cells}


def _agreed(
    cells: Collection[str], parsers: Iterable[Parser], preferred: Parser | None = None
) -> dict[str, Any]:
    """Read `cells` in the one convention that fits the most of them."""
    readings = {parser: _read(parser, cells) for parser in parsers}
    most = max(map(len, readings.values()))
    if preferred is not None and len(readings[preferred]) == most:
        return readings[preferred]
    first, *others = (reading for reading in readings.values() if len(reading) == most)
    for other in others:
        for cell, value in first.items():
            if str(other.get(cell, value)) != str(value):
                a, b = (str(x).removesuffix(" 00:00:00") for x in (value, other[cell]))
                raise Ambiguous(cell, a, b, isinstance(value, datetime.date))
    return first
