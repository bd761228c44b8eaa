"""Values as text, as a cast to string gives them, and text as values."""

import decimal
import math
import re
import struct
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import settings as zones
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import OutOfModel, PySparkException
from flowlaw.spec.relations.settings import Settings

BLANKS = "".join(map(chr, [*range(33), 127]))
MICROSECONDS = {"day": 86_400_000_000, "hour": 3_600_000_000, "minute": 60_000_000, "second": 10**6}
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_SPECIAL = {"nan": math.nan, "inf": math.inf, "infinity": math.inf}
_DAY = r"([-+]?[0-9]{4,7})(?:-([0-9]{1,2})(?:-([0-9]{1,2})"
_DATE = re.compile(_DAY + r"(?:[ T].*)?)?)?", re.S)
_TIME = r"([0-9]{1,2})(?::([0-9]{1,2})(?::([0-9]{1,2})(?:\.([0-9]*))?\s*(\S.*)?)?)?"
_TIMESTAMP = re.compile(_DAY + rf"(?:[ T]{_TIME})?)?)?")
_TRUTHS = dict.fromkeys("t true y yes 1".split(), True) | dict.fromkeys(
    "f false n no 0".split(), False
)


def single(value: float) -> float:
    """Return the nearest 32-bit float."""
    try:
        return float(struct.unpack("f", struct.pack("f", value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)


def digits_of(value: float, kind: DataType = dt.DOUBLE) -> Decimal:
    """Return the shortest decimal that reads back as `value`, or the longer one of Java 17."""
    if 2 ** (bits := 24 if kind is dt.FLOAT else 53) <= abs(value) < 2**63:
        unit = 10 ** (len(str(2 ** max(math.frexp(value)[1] - bits - 2, 0))) - 1)
        return Decimal((int(abs(value)) + unit // 2) // unit * unit).copy_sign(Decimal(value))
    if kind is dt.FLOAT:
        texts = (f"{value:.{count}e}" for count in range(1, 9))
        return Decimal(next(text for text in texts if single(float(text)) == value))
    return Decimal(repr(value))


def float_text(value: float, kind: DataType = dt.DOUBLE) -> str:
    if not math.isfinite(value):
        return "NaN" if value != value else "Infinity" if value > 0 else "-Infinity"
    number = digits_of(value, kind).normalize()
    exponent = 0 if value == 0 or 1e-3 <= abs(value) < 1e7 else number.adjusted()
    text = f"{number.scaleb(-exponent):f}"
    return text + ".0" * ("." not in text) + f"E{exponent}" * bool(exponent)


def interval_text(value: Any, kind: DataType) -> str:
    sizes = MICROSECONDS | {"year": 12, "month": 1}
    whole = value // timedelta.resolution if kind.name == "duration" else value
    text, rest = "-" * (whole < 0), abs(whole)
    for unit in kind.units:
        count, rest = divmod(rest, sizes[unit])
        separator = {"month": "-", "hour": " "}.get(unit, ":") * (unit != kind.units[0])
        text += separator + str(count).zfill(2 if unit in dt.UNITS[3:] else 1)
    fraction = f".{rest:06}".rstrip("0") if rest and kind.units[-1] == "second" else ""
    return f"INTERVAL '{text}{fraction}' {kind.sql.removeprefix('INTERVAL ')}"


def _calendar_text(months: int, days: int, micros: int) -> str:
    def split(count: int, *sizes: int) -> list[int]:
        wholes = zip((abs(count) + 1, *sizes), (*sizes, 1), strict=True)
        return [abs(count) % above // size * (-1 if count < 0 else 1) for above, size in wholes]

    hours, minutes, rest = split(micros, MICROSECONDS["hour"], MICROSECONDS["minute"])
    wholes = map(Decimal, (*split(months, 12), days, hours, minutes))
    counts = (*wholes, Decimal(rest).scaleb(-6).normalize())
    parts = (f"{n:f} {unit}s" for n, unit in zip(counts, dt.UNITS, strict=True) if n)
    return " ".join(parts) or "0 seconds"


def text_of(value: Any, kind: DataType, settings: Settings, null: str = "null") -> str:
    def inner(part: Any, of: DataType) -> str:
        return text_of(part, of, settings, null)

    if value is None:
        return null
    if kind.is_floating:
        text = float_text(value, kind)
        if settings.is_postgres and "E" in text:
            raise OutOfModel("the text of a float with an exponent")
        return text.removesuffix(".0") if settings.is_postgres else text
    if kind.is_timestamp:
        wall = settings.on_the_wall(value) if kind is dt.TIMESTAMP else value
        return wall.isoformat(" ").rstrip("0") if wall.microsecond else str(wall.isoformat(" "))
    if kind.is_interval:
        return interval_text(value, kind)
    match kind.name:
        case "time":
            return str(value).rstrip("0") if value.microsecond else str(value)
        case "interval":
            return _calendar_text(*value)
        case "boolean":
            return str(value).lower()
        case "decimal" | "numeric":
            return f"{value:f}" if settings.is_ansi or null == "NULL" else str(value)
        case "binary" if null == "NULL":
            return f"[{value.hex(' ').upper()}]"
        case "binary":
            return str(value.decode(errors="replace"))
        case "array":
            return f"[{', '.join(inner(item, kind.element) for item in value)}]"
        case "struct":
            return f"{{{', '.join(map(inner, value, kind.parts))}}}"
        case "map":
            return f"{{{', '.join(' -> '.join(map(inner, pair, kind.parts)) for pair in value)}}}"
    return str(value)


def read_whole(text: str, is_strict: bool) -> int | None:
    pattern = r"([-+]?[0-9]+)" if is_strict else r"([-+]?[0-9]+|[-+]?(?=\.))(?:\.[0-9]*)?"
    found = re.fullmatch(pattern, text.strip(BLANKS))
    return int(found[1] if found[1].strip("+-") else 0) if found and len(text) < 4000 else None


def read_float(text: str) -> float | None:
    text = text.strip(BLANKS)
    if found := re.fullmatch(rf"({_NUMBER})[dDfF]?", text):
        return float(found[1])
    if re.match(r"[-+]?0[xX].*[pP]", text):
        raise OutOfModel("a hexadecimal float")
    found = re.fullmatch(r"(?i)nan|[-+]?inf(inity)?|(?-i:[-+]NaN)", text)
    return found and float(text)


def read_decimal(text: str) -> Decimal | None:
    try:
        return Decimal(text.strip(BLANKS)) if re.fullmatch(_NUMBER, text.strip(BLANKS)) else None
    except decimal.InvalidOperation:
        return None


def read_boolean(text: str) -> bool | None:
    return _TRUTHS.get(text.strip(BLANKS).lower())


def _day(found: re.Match[str]) -> date | None:
    if not 1 <= int(found[1]) <= 9999:
        raise OutOfModel("a year before 1 or after 9999")
    try:
        return date(int(found[1]), int(found[2] or 1), int(found[3] or 1))
    except ValueError:
        return None


def _require_no_word(text: str) -> None:
    if re.match(r"(?i)(epoch|now|today|yesterday|tomorrow)\b|T?[0-9]{1,2}:[0-9]", text):
        raise OutOfModel(f"the time {text!r}, which depends on the clock,")


def read_date(text: str) -> date | None:
    if (found := _DATE.fullmatch(text := text.strip(BLANKS))) is None and ":" not in text:
        _require_no_word(text)
    return found and _day(found)


def read_time(text: str) -> time | None:
    pattern = r"(?i)T?(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)? *([AP]M)?"
    if not (found := re.fullmatch(pattern, text.strip(BLANKS), re.ASCII)):
        return None
    hour, minute, second = (int(found[i] or 0) for i in (1, 2, 3))
    if found[5]:
        hour = hour % 12 + 12 * (found[5].upper() == "PM") if 1 <= hour <= 12 else 24
    is_valid = hour < 24 and minute < 60 and second < 60
    return time(hour, minute, second, int(f"{found[4] or '':0<6}"[:6])) if is_valid else None


def read_timestamp(text: str, zone: str | None) -> datetime | None:
    """Without a `zone`, return the time on the wall."""
    _require_no_word(text := text.strip(BLANKS))
    if not (found := _TIMESTAMP.fullmatch(text)) or not (day := _day(found)):
        return None
    hour, minute, second = (int(found[i] or 0) for i in (4, 5, 6))
    try:
        wall = datetime(
            *day.timetuple()[:3], hour, minute, second, int(f"{found[7] or '':0<6}"[:6])
        )
        instant = zones.instant_of(wall, found[8] or zone or "UTC")
    except (ValueError, PySparkException):
        return None
    return instant if zone else wall
