"""Keeps what a script prints, apart from the lines that describe its run."""

import io
import itertools
import logging
import re
import sys
from collections.abc import Callable, Collection, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

from flowlaw.semantics.scripts.asides import LAYOUT, TIME, asides_in
from flowlaw.semantics.scripts.values import ADDRESS, Collections, Shown, spans
from flowlaw.spec.errors import Location, is_user_frame

Omission = tuple[str, Location | None]  # what was left out, and the statement that gave it
UNSTEADY = "differs from run to run"
# How the engines' own objects show, and any object that has no text of its own.
_HANDLE = re.compile(
    r"\b(RDD|PCollection|DataFrame)\[[^\]]*\]|dask\.bag[\w.]*<[^>]*>"
    r"|<(SparkContext|Client|lineage) [^>]*>"
    rf"|<[\w.<> ]+{ADDRESS.pattern}>"
)
INTEGER = re.compile(r"\d+")
_SCALAR = r"""("[^"]*"|'[^']*'|[-+\w.]+(\([^()]*\))?)"""
_DATA = re.compile(r"(?<![\w.])\d|[\[({]\W*\w")


@dataclass
class Noise:
    """What trial runs have shown to describe the run. A print is known by its stack of lines."""

    unsteady: set[Any] = field(default_factory=set)  # the prints and files that never repeat
    partial: set[Any] = field(default_factory=set)
    counts: dict[Any, set[int]] = field(default_factory=dict)  # which numbers count partitions


class Stream(io.BufferedIOBase):
    """Hands `receive` the text that is written to `self.text`."""

    def __init__(self, receive: Callable[[str], None]) -> None:
        self._receive = receive
        self.text = io.TextIOWrapper(
            self,  # type: ignore[type-var]
            "utf-8",
            "backslashreplace",
            newline="\n",
            write_through=True,
        )

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._receive(bytes(data).decode("utf-8", "backslashreplace"))
        return len(data)

    def close(self) -> None:
        pass


class _Origin(NamedTuple):
    calls: tuple[Location, ...]  # the statement that printed, and those that led to it
    actions: int
    topic: str | None = None  # if the line is about the run alone
    is_fixed: bool = False
    follows_rows: bool = False


class Transcript:
    def __init__(self, count_actions: Callable[[], int], timed_keys: Collection[str]) -> None:
        self._count_actions, self._timed_keys = count_actions, timed_keys
        self._texts: list[str] = []
        self._origins: list[_Origin] = []
        self.has_rows = False  # the driver has asked for those of a DataFrame
        self._is_open = False  # the last line has not ended
        self.left_out: dict[Omission, None] = {}

    def leave_out(self, what: str, site: Location | None = None) -> None:
        self.left_out[what, site] = None

    def without_times(self, text: str, site: Location | None = None) -> str:
        """Blank what a dict or JSON shows under a key that the script fills from the clock."""
        for key in self._timed_keys:
            text, count = re.subn(rf"""(["']{re.escape(key)}["']: ?){_SCALAR}""", r"\1...", text)
            if count:
                self.leave_out(f"a value from {TIME}", site)
        return text

    def print(self, text: str) -> None:
        """Add text that the driver prints now."""
        if not text:
            return
        first, *rest = text.removesuffix("\n").split("\n")
        origin = self._origin()
        if self._is_open:
            self._texts[-1] += first
            if (first.strip() and not (origin.topic or origin.is_fixed)) or (
                origin.topic and self._origins[-1].is_fixed
            ):
                self._origins[-1] = origin
        new = rest if self._is_open else [first, *rest]
        self._texts += new
        self._origins += [origin] * len(new)
        self._is_open = not text.endswith("\n")

    def echo(self, text: str) -> None:
        """Add lines that tasks have printed, which come in no order."""
        lines = text.splitlines()
        place = len(self._texts) - self._is_open
        self._texts[place:place] = lines
        self._origins[place:place] = [_Origin((), self._count_actions())] * len(lines)

    def _origin(self) -> _Origin:
        actions, calls = self._count_actions(), tuple(_calls())
        for site in calls:
            if topic := asides_in(site.file).about_the_run.get(site.line):
                return _Origin((site,), actions, topic)
        is_fixed = bool(calls) and calls[0].line in asides_in(calls[0].file).fixed
        return _Origin(calls, actions, None, is_fixed, self.has_rows)

    def lines(self, known: Collections, noise: Noise) -> list[Shown]:
        """Return the lines to judge, and note those that are left out."""
        kept = []
        for place, text in spans(self._texts):
            calls, actions, topic, is_fixed, follows_rows = self._origins[place]
            site = calls[0] if calls else None
            if topic:
                self.leave_out(f"a line about {topic}", site)
                continue
            if calls in noise.unsteady:
                self.leave_out(f"a line that {UNSTEADY}", site)
                continue
            if calls in noise.partial:
                self.leave_out("a line of partial results", site)
                continue
            if calls in noise.counts:
                self.leave_out(f"a value from {LAYOUT}", site)
                text = _without_numbers(text, noise.counts[calls])
                is_fixed = not _DATA.search(text)
            text = self.without_times(text, site)
            if _HANDLE.search(text):
                self.leave_out("an object's name or address", site)
                if not _DATA.search(_HANDLE.sub("", text)):
                    continue
            line = Shown.of(_HANDLE.sub("<object>", text), known)
            line.calls, line.actions = calls, actions
            line.is_result = bool(actions or follows_rows) and not is_fixed
            kept.append(line)
        return kept


def _calls() -> Iterator[Location]:
    """Yield the user's lines on the stack, from the innermost to the top level of their file."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if is_user_frame(frame):
            yield Location(frame.f_code.co_filename, frame.f_lineno)
            if frame.f_code.co_name == "<module>":
                return
        frame = frame.f_back


def _without_numbers(text: str, places: Container[int]) -> str:
    numbers = itertools.count()
    return INTEGER.sub(lambda found: "..." if next(numbers) in places else found[0], text)


@contextmanager
def handlers_restored() -> Iterator[None]:
    """Close the log handlers that the block adds, since the next run adds its own."""

    def loggers() -> list[logging.Logger]:
        named = list(logging.root.manager.loggerDict.values())
        return [logging.root, *(x for x in named if isinstance(x, logging.Logger))]

    before = {logger: list(logger.handlers) for logger in loggers() if logger.handlers}
    try:
        yield
    finally:
        for logger in loggers():
            for handler in [x for x in logger.handlers if x not in before.get(logger, ())]:
                logger.removeHandler(handler)
                handler.close()
