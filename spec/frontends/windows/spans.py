"""Which windows a moment falls in. A span holds its start, and not its end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Span = tuple[int, int]

MILLISECOND, SECOND = 1_000, 1_000_000


@dataclass(frozen=True)
class Sliding:
    """Windows of one size that start every `period`. They are fixed if the two are equal."""

    size: int
    period: int
    offset: int

    def __call__(self, time: int) -> list[Span]:
        last = time - (time - self.offset) % self.period
        whole, rest = divmod(self.size, self.period)
        starts = [last - i * self.period for i in range(whole)]
        if rest and time - last < rest:
            starts.append(last - whole * self.period)
        return [(start, start + self.size) for start in starts]

    @property
    def edges(self) -> tuple[int, ...]:
        """Some moments at which a window starts or ends."""
        return tuple(self.offset + x for x in (0, self.period, self.size, 2 * self.period))


@dataclass(frozen=True)
class Gap:
    """The window of one record, before it merges with others into a session."""

    size: int

    def __call__(self, time: int) -> list[Span]:
        return [(time, time + self.size)]

    @property
    def edges(self) -> tuple[int, ...]:
        return 0, self.size, 2 * self.size


def sessions(members: Iterable[tuple[Any, Span]], slack: int) -> list[tuple[Any, Span]]:
    """Merge the spans that overlap. With a `slack` of 1, those that only touch merge too."""
    members = list(members)
    runs: list[list[Span]] = []
    ends: list[int] = []
    for start, end in sorted(span for _, span in members):
        if not runs or start >= ends[-1] + slack:
            runs.append([])
            ends.append(end)
        runs[-1].append((start, end))
        ends[-1] = max(ends[-1], end)
    merged = {span: (run[0][0], end) for run, end in zip(runs, ends, strict=True) for span in run}
    return [(item, merged[span]) for item, span in members]


class ByWindow:
    """A step that puts a window into the key of each record. The window has an end."""


@dataclass(frozen=True)
class InSessions(ByWindow):
    """From a key's group of (item, span), gives ((key, session), item) for each."""

    slack: int

    def __call__(self, entry: Any) -> Iterator[tuple[Any, Any]]:
        key, members = entry
        for item, session in sessions(members, self.slack):
            yield (key, session), item
