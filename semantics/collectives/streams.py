"""How the values of several sources arrive, and how windows cut them."""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from flowlaw.spec.collectives.arguments import refuse
from flowlaw.spec.collectives.windows import CountWindow, TimeWindow, Window

Streams = Mapping[int, Iterable[Any]]
Arrival = tuple[int, Any]  # a source, and its value


def rounds(sources: Streams) -> Iterator[dict[int, list[Any]]]:
    """Yield the i-th value of every source, for as long as each has one."""
    for values in zip(*sources.values(), strict=False):
        yield {task: [value] for task, value in zip(sources, values, strict=True)}


def arrivals(sources: Streams, order: Sequence[int] = ()) -> Iterator[Arrival]:
    """Yield the next value of each source in `order`, and then let the sources take turns."""
    streams = {task: iter(values) for task, values in sources.items()}
    for task in order:
        yield from ((task, value) for value in itertools.islice(streams[task], 1))
    waiting = deque(streams)
    while waiting:
        task = waiting.popleft()
        for value in itertools.islice(streams[task], 1):
            waiting.append(task)
            yield task, value


def windows(window: Window, sources: Streams, order: Sequence[int] = ()) -> Iterator[list[Any]]:
    match window:
        case CountWindow():
            return _by_count(window, arrivals(sources, order))
        case TimeWindow():
            return _by_time(window, arrivals(sources, order), list(sources))
    refuse(f"a window is a CountWindow or a TimeWindow, not {window!r}")


def _by_count(window: CountWindow, stream: Iterable[Arrival]) -> Iterator[list[Any]]:
    latest: deque[Any] = deque(maxlen=window.length)
    for count, (_, record) in enumerate(stream, 1):
        latest.append(record)
        if count % (window.slide or window.length) == 0:
            yield list(latest)


def _by_time(
    window: TimeWindow, stream: Iterable[Arrival], sources: Sequence[int]
) -> Iterator[list[Any]]:
    slide = window.slide or window.length
    newest = dict.fromkeys(sources, -math.inf)
    watermark = -math.inf
    open_windows: dict[int, list[Any]] = {}
    for source, record in stream:
        time = _timestamp(window, record)
        ends = range(-int(-time // slide) * slide, math.ceil(time) + window.length, slide)
        # A record right on the watermark is late too, if that has closed one of its windows.
        if time < watermark or ends.start <= watermark:
            if window.late is not None:
                window.late(record)
            continue
        for end in ends:
            open_windows.setdefault(end, []).append(record)
        newest[source] = max(newest[source], time)
        watermark = min(newest.values()) - window.lag
        for end in sorted(end for end in open_windows if end <= watermark):
            yield open_windows.pop(end)


def _timestamp(window: TimeWindow, record: Any) -> float:
    time = record if window.timestamp is None else window.timestamp(record)
    if not isinstance(time, int | float) or not -math.inf < time < math.inf:
        advice = ". Give the window a timestamp= function" * (window.timestamp is None)
        refuse(f"the timestamp of {record!r} must be a finite number, not {time!r}{advice}")
    return time
