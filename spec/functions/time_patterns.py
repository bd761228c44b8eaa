"""Java's patterns for dates and times, as Spark writes and reads them."""

import calendar
import functools
import re
import zoneinfo
from datetime import UTC, date, datetime, timedelta
from typing import NoReturn

from flowlaw.spec.relations import settings as zones
from flowlaw.spec.relations.failures import OutOfModel, fail
from flowlaw.spec.relations.settings import Settings

MONTHS = (
    "January February March April May June July August September October November December".split()
)
DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_PIECE = re.compile(r"'((?:[^']|'')*)'|(([a-zA-Z])\3*)|(.)", re.S)
# Each letter with the lengths that a run of it may have.
_LENGTHS = {
    letter: lengths
    for letters, lengths in {
        "aF": "1", "dHhKkms": "12", "D": "123", "GMLEQqz": "1234", "XxZ": "12345", "y": "123456",
        "S": "123456789", "V": "2", "O": "14",
    }.items()
    for letter in letters
}  # fmt: skip
_OLD_PATTERN = re.compile("(?:[GyMdkHmsSEDFwWahKzZYuL]|X{1,3}(?!X)|'[^']*'|[^a-zA-Z'])*")
_AMERICAN = {"E": "New_York", "C": "Chicago", "M": "Denver", "P": "Los_Angeles"}
_regions = functools.cache(zoneinfo.available_timezones)
_FIELDS = {"M": "month", "L": "month", "d": "day", "H": "hour", "m": "minute", "s": "second"}


def _reject(pattern: str, settings: Settings) -> NoReturn:
    message = f"{pattern!r} is no pattern for this"
    if settings.has_old_times:
        raise OutOfModel(f"the pattern {pattern!r} in the formatter of Spark 2")
    parts = pattern.split("'")[::2]  # Spark searches each in turn for these letters
    each = (re.search(letters, part) for part in parts for letters in ("[YWwuec]", "[ABNnp]"))
    first = next(filter(None, each), None)
    if first[0] in "YWwuec" if first else _OLD_PATTERN.fullmatch(pattern):
        condition = "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION"
        fail(condition, f"{message} since Spark 3", "SparkUpgradeException")
    fail("INVALID_DATETIME_PATTERN.WITH_SUGGESTION", message)


@functools.lru_cache(maxsize=256)
def _pieces(pattern: str, settings: Settings) -> list[tuple[str, int]]:
    """Return each letter with its count, a text with 0, or a bracket of an option with -1."""
    pieces = []
    for quoted, run, letter, other in _PIECE.findall(pattern):
        if letter == "g":
            raise OutOfModel(f"{run!r} in the pattern {pattern!r}")
        if (letter and str(len(run)) not in {*_LENGTHS.get(letter, "")}) or other in {*"{}#'"}:
            _reject(pattern, settings)
        text = other or quoted.replace("''", "'") or "'"
        pieces.append((letter, len(run)) if letter else (text, -(other in ("[", "]"))))
    if not re.fullmatch(r"(\[(\[\])*\])*", "".join(piece for piece, count in pieces if count < 0)):
        raise OutOfModel(f"the brackets in the pattern {pattern!r}")
    return pieces


def _offset_text(offset: timedelta, letter: str, count: int) -> str:
    minutes, seconds = divmod(abs(offset) // timedelta(seconds=1), 60)
    sign, (hours, minutes) = "-" if offset < timedelta() else "+", divmod(minutes, 60)
    if letter == "Z":
        letter, count = {4: ("O", 4), 5: ("X", 5)}.get(count, ("x", 2))
    if not offset and letter != "x":
        return "Z" if letter == "X" else "GMT"
    seconds *= count > 3 or letter == "O"
    parts = [minutes] * (count > 1 or bool(minutes or seconds)) + [seconds] * bool(seconds)
    rest = "".join(f"{':' * (count in (3, 5) or letter == 'O')}{part:02}" for part in parts)
    return (
        f"GMT{sign}{hours:0{min(count, 2)}}{rest}" if letter == "O" else f"{sign}{hours:02}{rest}"
    )


def _zone_text(instant: datetime, letter: str, count: int, zone: str) -> str:
    if zone == "UTC":
        return "Coordinated Universal Time" if count == 4 else zone
    name = str(instant.replace(tzinfo=UTC).astimezone(zones.zone_named(zone)).tzname())
    if letter == "V" and "/" in zone:
        return zone
    if count == 4 or not (zone.startswith("America/") and re.fullmatch("[ECMP][SD]T", name)):
        raise OutOfModel(f"Java's name for the time zone {zone}")
    return name


def _zone_of(name: str, letter: str) -> str:
    name = name.upper() if letter in "XxZ" else name
    if letter == "z" and re.fullmatch("[ECMP][SD]T", name):
        return f"America/{_AMERICAN[name[0]]}"
    if not re.fullmatch("UTC|GMT|Z|[-+].*", name) and ("/" not in name or name not in _regions()):
        raise OutOfModel(f"the time zone {name}")
    return name


def written(instant: datetime, pattern: str, settings: Settings) -> str:
    wall = settings.on_the_wall(instant)
    numbers = {letter: getattr(wall, name) for letter, name in _FIELDS.items()} | {
        "y": wall.year, "D": wall.timetuple().tm_yday, "h": wall.hour % 12 or 12,
        "K": wall.hour % 12, "k": wall.hour or 24, "F": (wall.day - 1) % 7 + 1,
    } | dict.fromkeys("Qq", (wall.month + 2) // 3)  # fmt: skip

    def text(letter: str, count: int) -> str:
        if letter == "E" or (letter in "ML" and count > 2):
            name = DAYS[wall.weekday()] if letter == "E" else MONTHS[wall.month - 1]
            return name if count == 4 else name[:3]
        if letter in "XxZO":
            return _offset_text(wall - instant, letter, count)
        if letter in "zV":
            return _zone_text(instant, letter, count, settings.zone)
        if letter == "G":
            return "Anno Domini" if count == 4 else "AD"
        if letter in "Qq" and count > 2:
            ordinal = ("1st", "2nd", "3rd", "4th")[numbers[letter] - 1]
            return f"{ordinal} quarter" if count == 4 else f"Q{ordinal[0]}"
        if letter in "Sa":
            return (
                f"{wall.microsecond:06}000"[:count]
                if letter == "S"
                else "AP"[wall.hour // 12] + "M"
            )
        return str(numbers[letter] % 100 if (letter, count) == ("y", 2) else numbers[letter]).zfill(
            count
        )

    pieces = ((piece, count) for piece, count in _pieces(pattern, settings) if count >= 0)
    return "".join(text(piece, count) if count else piece for piece, count in pieces)


@functools.lru_cache(maxsize=256)
def _reader(pattern: str, settings: Settings, is_lenient: bool) -> re.Pattern[str]:
    def regex(letter: str, count: int) -> str:
        if letter in "EFQq":
            _reject(pattern, settings)
        if letter in "GO" or (letter in "XxZz" and count > 3):
            raise OutOfModel(f"reading with the pattern {pattern!r}")
        if letter in "zV":
            return r"[a-z]+(?:/[a-z_]+)*(?![-+\w])|[-+]\d\d:\d\d"
        if letter in "ML" and count > 2:
            short = [name[:3] for name in MONTHS]
            return "|".join(MONTHS + short if is_lenient else MONTHS if count == 4 else short)
        if letter in "XxZ":
            forms = r"\d\d(?:\d\d)?", r"\d{4}", r"\d\d:\d\d"
            return "Z|" * (letter == "X") + "[-+]" + forms[1 if letter == "Z" else count - 1]
        if letter in "Sa":
            return rf"\d{{1,{9 if is_lenient else count}}}" if letter == "S" else "[AP]M"
        widest = 4 if letter == "y" and (count != 2 or is_lenient) else 3 if letter == "D" else 2
        return rf"\d{{{1 if is_lenient else count},{max(widest, count)}}}"

    def piece(text: str, count: int) -> str:
        if count < 0:
            return "(?:" if text == "[" else ")?+"
        return f"({regex(text, count)})" if count else re.escape(text)

    if re.search("S[yMdHms]", re.sub("'[^']*'", " ", pattern)):
        raise OutOfModel(f"a number right after the fraction in the pattern {pattern!r}")
    return re.compile("".join(piece(*each) for each in _pieces(pattern, settings)), re.I | re.A)


def _moment(found: re.Match[str], pattern: str, settings: Settings) -> datetime | None:
    letters = [piece for piece in _pieces(pattern, settings) if piece[1] > 0]
    given = {pair for pair in zip(letters, found.groups(), strict=True) if pair[1] is not None}
    if len({letter for (letter, _), _ in given}) < len(given):
        raise OutOfModel(f"a field that the pattern {pattern!r} reads twice")
    texts = {
        letter.replace("L", "M"): text
        for (letter, _), text in zip(letters, found.groups(), strict=True)
        if text is not None
    }
    if not texts.get("M", "1").isdigit():
        texts["M"] = str([name[:3] for name in MONTHS].index(texts["M"][:3].title()) + 1)
    zone = next(
        (_zone_of(texts[letter], letter) for letter in "XxZzV" if letter in texts), settings.zone
    )
    micros, is_late = int(f"{texts.get('S', ''):0<6}"[:6]), texts.get("a", "").upper() == "PM"
    n = {letter: int(text) for letter, text in texts.items() if text.isdigit()}
    if not (1 <= n.get("h", 1) <= 12 and n.get("K", 0) < 12 and 1 <= n.get("k", 1) <= 24):
        return None
    year = n.get("y", 1970) + 2000 * (("y", 2) in letters and len(texts["y"]) == 2)
    hour = n.get("H", n["k"] % 24 if "k" in n else n.get("h", n.get("K", 0)) % 12 + 12 * is_late)
    if year == 0 or ("a" in texts and "H" in n):
        raise OutOfModel(f"the time {found[0]!r} in the pattern {pattern!r}")
    try:
        day = date(year, n.get("M", 1), n.get("d", 1))
        if "D" in n:
            day = date(year, 1, 1) + timedelta(n["D"] - 1)
        if (n.get("M", day.month), n.get("d", day.day)) != (day.month, day.day):
            return None
        wall = datetime(year, day.month, day.day, hour, n.get("m", 0), n.get("s", 0), micros)
    except (ValueError, OverflowError):
        return None
    return (
        zones.instant_of(wall, zone) if 0 < n.get("D", 1) <= 365 + calendar.isleap(year) else None
    )


def read(text: str, pattern: str, settings: Settings) -> datetime:
    found, pieces = _reader(pattern, settings, False).fullmatch(text), _pieces(pattern, settings)
    # That parser has another century, counts milliseconds, and knows no options.
    if settings.has_old_times and any(
        piece == ("y", 2) or piece[1] < 0 or (piece[0] == "S" and piece[1] not in (0, 3))
        for piece in pieces
    ):
        raise OutOfModel(f"the pattern {pattern!r} in the parser of Spark 2")
    if not found and {("y", 1), ("y", 3)}.intersection(pieces) and re.search(r"\d{5}", text):
        raise OutOfModel("a year of more than four digits")
    if not found and {"z", "V"} & {*pattern} and re.search("[A-Z][-+]", text):
        raise OutOfModel("a time zone with an offset after its name")
    if (moment := found and _moment(found, pattern, settings)) is not None:
        return moment
    if settings.has_old_times and _reader(pattern, settings, True).match(text.strip()):
        raise OutOfModel(f"reading {text!r} with the parser of Spark 2")
    message = f"the text {text!r} does not have the pattern {pattern!r}"
    fail("CANNOT_PARSE_TIMESTAMP", message, "DateTimeException", is_soft=True)
