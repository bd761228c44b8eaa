"""What a run has shown of the user's tests, and which values would have taken it elsewhere."""

import datetime
import decimal
import itertools
import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from flowlaw.generators.data.patterns import matching_texts
from flowlaw.generators.data.records import EPOCH

MOST_MEETINGS, MOST_MEMBERS, EXACT_LENGTHS = 6, 12, 16
NUMBERS = (int, float, decimal.Decimal)
MOMENTS = (datetime.date, datetime.datetime)
_SIZED = (str, bytes, list, tuple, set, frozenset, dict)
_READABLE: dict[str, Sequence[str]] = {  # by a parser of one operand
    **dict.fromkeys(("int", "float", "Decimal", "isdigit", "isdecimal", "isnumeric"), ("1",)),
    **dict.fromkeys(("urlparse", "urlsplit"), ("https://www.a.example:81/b/c.d?e=1&e=2#f",)),
    **dict.fromkeys(("parse_qs", "parse_qsl"), ("e=1&e=2",)),
    "isalpha": ("a",),
    "isupper": ("A",),
    "loads": ('{"a": 1}', "{}"),
    "fromisoformat": (EPOCH.date().isoformat(), EPOCH.isoformat()),
}
_DIGITS = "1234567890"
_ORDERING = ("<", "min", "max")  # "<" stands for any comparison
_MATCHING = ("match", "fullmatch", "search", "findall", "finditer")
_SPLITTING = ("split", "rsplit", "partition", "rpartition", "find", "index", "count", "replace")
_AFFIXES = ("startswith", "endswith", "removeprefix", "removesuffix")
CALLS = (*_READABLE, *_MATCHING, *_SPLITTING, *_AFFIXES, "strptime", "reader", "get", "min", "max")


Sign = tuple[Any, ...]  # a site, and what happened there


class Wish(NamedTuple):
    """A value that a run has seen, and one that might take its place."""

    seen: Any
    wanted: Any


class Sights:
    """Observes probed code. `signs` tell runs apart, so a run with a new one has come further."""

    def __init__(self) -> None:
        self.signs: set[Sign] = set()
        self.gaps: dict[Sign, int] = {}  # the least, on each side of a boundary
        self._has_met: dict[int, bool] = {}  # in any run so far
        self._latest: dict[int, Any] = {}
        self._meetings: dict[int, list[tuple[str, Any, Any]]] = {}

    def is_unmet(self, site: int) -> bool:
        """Return whether `site` compares numbers that have never been equal."""
        return not self._has_met.get(site, True)

    def clear(self) -> None:
        self.signs, self.gaps, self._meetings = set(), {}, {}

    def result(self, site: int, value: Any) -> Any:
        cls = type(value)
        if cls in _SIZED:
            self.signs.add((site, cls, _scale(len(value)) if cls is not str else bool(value)))
        else:
            self.signs.add((site, cls, bool(value) if cls in (bool, *NUMBERS) else None))
        return value

    def operand(self, site: int, operation: str, position: int, value: Any) -> Any:
        before: Any = self._latest.get(site) if position else None
        self._latest[site] = _compiled(value) if before is re else value
        if operation in _ORDERING and position and is_number(before) and is_number(value):
            side, gap = (
                (site, position, before < value, before > value),
                abs(int(before) - int(value)),
            )
            self.gaps[side] = min(gap, self.gaps.get(side, gap))
            self._has_met[site] = self._has_met.get(site) or before == value
        elif operation in ("[]", "get") and position == 1:
            self.signs.add((site, _holds(before, value)))
        if position or operation in _READABLE or operation in ("split", "reader"):
            met = self._meetings.setdefault(site, [])
            met.append((operation, before, value))
            if len(met) > MOST_MEETINGS:  # a count is greatest at the end
                del met[MOST_MEETINGS // 2]
        return value

    def unpacked(self, site: int, count: int, value: Any) -> Any:
        if type(value) is list and len(value) != count:
            self._meetings[site] = [("unpack", len(value), count)]
        return self.result(site, value)

    def wishes(self) -> dict[int, list[Wish]]:
        """Return those of each site that has any."""
        found = {
            site: [Wish(*x) for meeting in met for x in _wishes(*meeting) if x[0] != x[1]]
            for site, met in self._meetings.items()
        }
        return {site: wishes for site, wishes in found.items() if wishes}


def is_number(value: Any) -> bool:
    return type(value) is int or (type(value) in NUMBERS and math.isfinite(value))


def _compiled(pattern: Any) -> Any:
    try:
        return re.compile(pattern)
    except (re.error, TypeError):  # which the program is about to raise itself
        return pattern


def _scale(count: int) -> int:
    return count if count < EXACT_LENGTHS else EXACT_LENGTHS + count.bit_length()


def _holds(container: Any, index: Any) -> bool | None:
    if type(container) is dict and type(index) in (str, int):
        return index in container
    if type(container) in (str, list, tuple) and type(index) is int:
        return -len(container) <= index < len(container)
    return None


def _wishes(operation: str, a: Any, b: Any) -> Iterator[tuple[Any, Any]]:
    if operation in _ORDERING:
        yield from _equal(a, b)
    elif operation == "unpack":
        yield a, b
    elif operation == "in":
        yield from _member(a, b)
    elif operation in ("[]", "get"):
        if type(a) in (str, list, tuple) and type(b) is int:
            yield from [(len(a), abs(b) + 1)] * (len(a) <= abs(b))
        elif _holds(a, b) is False:
            yield from _member(b, a)
    elif operation == "reader" and type(b) is list:  # of CSV
        yield from ((line, f"{line},1") for line in b[:1] if type(line) is str)
    elif type(b) is str:
        yield from _readable(operation, a, b)
    elif type(b) is tuple and operation in _AFFIXES:
        yield from (x for affix in b[:MOST_MEMBERS] for x in _wishes(operation, a, affix))


def _equal(a: Any, b: Any) -> Iterator[tuple[Any, Any]]:
    """Either side may be the one that comes from the records."""
    if is_number(a) and is_number(b):
        yield from ((x, y + step) for x, y in ((a, b), (b, a)) for step in (0, 1, -1))
    elif type(a) is type(b) and type(a) in (str, bytes, *MOMENTS):
        yield from ((a, b), (b, a))
    elif type(a) is type(b) is datetime.timedelta:
        yield from _equal(int(a.total_seconds()), int(b.total_seconds()))
    elif type(a) is type(b) and type(a) in (tuple, list):
        for pair in itertools.islice(zip(a, b, strict=False), MOST_MEMBERS):
            yield from _equal(*pair)


def _member(item: Any, container: Any) -> Iterator[tuple[Any, Any]]:
    cls = type(container)
    if cls is str and type(item) is str:
        yield from ((container, x) for x in (container + item, f"{item} {container}"))
        yield container, container.replace(item, "")
        yield from ((item, letter) for letter in container[:MOST_MEMBERS] if len(item) == 1)
    elif cls is range:
        yield from (x for end in (container.start, container.stop) for x in _equal(item, end))
    elif cls in _SIZED and cls is not bytes:
        members = sorted(container, key=repr) if cls in (set, frozenset) else container
        for member in itertools.islice(members, MOST_MEMBERS):
            yield from _equal(item, member)
        if cls is dict and type(item) is str and item not in container:
            yield from _documents(container, item)


def _documents(parsed: dict[Any, Any], key: str) -> Iterator[tuple[str, str]]:
    """The dict may have been read from a line of JSON, which could have had the key."""
    try:
        text = json.dumps(parsed)
    except (TypeError, ValueError):
        return
    values: tuple[Any, ...] = ("a", 1, {}, [1], [{}])
    yield from ((text, json.dumps(parsed | {key: value})) for value in values)


def _readable(operation: str, a: Any, text: str) -> Iterator[tuple[str, str]]:
    if operation in _READABLE:
        yield from ((text, example) for example in _READABLE[operation])
        if _READABLE[operation] == ("1",) and 1 < len(text) <= len(_DIGITS):  # of a fixed width
            yield text, _DIGITS[: len(text)]
    elif isinstance(a, re.Pattern):
        for example in matching_texts(a):
            if operation == "split":
                yield text, f"{text}{example}{len(a.split(text))}"
            else:
                yield from ((text, example), (text, f"{example} {text}"))
    elif type(a) is not str:
        yield from [(text, f"{text} 1")] * (operation == "split" and a is None)
    elif operation == "strptime":
        yield a, EPOCH.strftime(text)
    elif operation in _AFFIXES:
        is_prefix = operation in ("startswith", "removeprefix")
        yield from ((a, text + a if is_prefix else a + text), (a, text))
    elif operation in _SPLITTING:
        # Fields that differ show which of them a later test has seen.
        yield from ((a, f"{a}{text}{a.count(text) + 1}"), (a, f"a{text}{a}"))
