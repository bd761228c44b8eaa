"""Reads the values back out of a line of output, so that they compare as the values do."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from flowlaw.semantics.outcomes.comparison import Line, Readings, Rows
from flowlaw.spec.errors import Location

ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}")
_TOKEN = re.compile(r"""(?<!\w)b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|[][(){},]""")
_CLOSER = {"[": "]", "(": ")", "{": "}"}
_VIEWS_OF_A_DICT = ("dict_items", "dict_keys", "dict_values")


def _words(text: str) -> tuple[str, ...]:
    """Return what `repr`, `pprint` and JSON have in common when they show one value."""
    return tuple(re.findall(r"\w+", ADDRESS.sub("", text)))


class Collections:
    """The datasets and groups that one run has seen, found by the text that shows them."""

    def __init__(self) -> None:
        self._unread: dict[int, list[Rows]] = defaultdict(list)
        self._runs: dict[tuple[int, tuple[str, ...]], set[Any]] = defaultdict(set)

    def add(self, rows: Rows) -> None:
        self._unread[len(rows.records)].append(rows)

    def orders(self, text: str, size: int) -> set[tuple[int, ...] | None]:
        """Return the runs of ties of each collection that `text` may show. A bag has None."""
        for rows in self._unread.pop(size, ()):
            with suppress(Exception):  # what has no text was not printed
                self._runs[size, _words(repr(rows.records))].add(rows.runs)
        return self._runs.get((size, _words(text)), set())


class Shown(Line):
    """A line in which dicts, sets and the lists of `known` have the order of their values."""

    known: Collections | None = None
    calls: tuple[Location, ...] = ()  # the driver's statement that printed it, then its callers
    actions: int | None = None  # how many had been performed by then
    is_result = True  # it may depend on the data

    @classmethod
    def of(cls, text: str, known: Collections | None) -> "Shown":
        line = cls(text)
        line.known = known
        return line

    @property
    def site(self) -> Location | None:
        return self.calls[0] if self.calls else None

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def parts(self) -> list[Any]:
        if "_parts" not in vars(self):
            self._parts = list(self._read())
        return self._parts

    def _read(self) -> Iterator[Any]:
        done = 0
        for cuts in _outermost_brackets(self):
            start, end = cuts[0], cuts[-1] + 1
            texts = [self[a + 1 : b].strip() for a, b in itertools.pairwise(cuts)]
            if self.endswith(_VIEWS_OF_A_DICT, 0, start):  # it has no more order than the dict
                texts = [f"{{{text[1:-1]}}}" for text in texts]
            items = [_Item.of(text, self.known) for text in texts]
            yield from Line(self[done : start + 1]).parts()
            yield Readings([Rows(items, runs) for runs in self._orders(start, end, len(items))])
            done = end
        yield from Line(self[done:]).parts()

    def _orders(self, start: int, end: int, size: int) -> Iterable[tuple[int, ...] | None]:
        if self[start] == "{":
            return [None]
        known = self.known and size > 1 and self.known.orders(self[start:end], size)
        return known or [(1,) * size]


class _Item(Shown):
    __repr__ = str.__str__  # a report shows it as it stands in its line


def _outermost_brackets(text: str) -> Iterator[list[int]]:
    """Yield the places of each opening bracket, the commas directly inside, and its partner."""
    closers: list[str] = []
    cuts: list[int] = []
    for token in _TOKEN.finditer(text):
        sign = token[0]
        if sign in _CLOSER:
            cuts = cuts if closers else [token.start()]
            closers.append(_CLOSER[sign])
        elif sign == "," and len(closers) == 1:
            cuts.append(token.start())
        elif closers and sign == closers[-1]:
            closers.pop()
            if not closers:
                yield [*cuts, token.start()]


def spans(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield each line with its place. A value that `pprint` or JSON has indented is one line."""
    start = 0
    while start < len(lines):
        end, first = start + 1, lines[start]
        if first.endswith(("[", "{", ",")) and re.search(r"[\[{]", first):
            while end < len(lines) and lines[end].startswith(" "):
                end += 1
            end += end > start + 1 and end < len(lines) and lines[end] in ("]", "}")
        whole = "\n".join(lines[start:end])
        if end > start + 1 and all(cuts[-1] < len(first) for cuts in _outermost_brackets(whole)):
            end, whole = start + 1, first
        yield start, whole
        start = end
