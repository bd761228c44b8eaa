"""What Beam does with windowed records: triples of a value, its time, and its window's span.

The global window has the span None. The time is None for an input that was given no timestamps.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from apache_beam import pvalue
from apache_beam.transforms import window
from apache_beam.utils.timestamp import MIN_TIMESTAMP, Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from flowlaw.spec.frontends.adapters import Adapter
from flowlaw.spec.frontends.beam import functions
from flowlaw.spec.frontends.windows.spans import MILLISECOND, ByWindow, Span
from flowlaw.spec.ir.plan import Function

Windowed = tuple[Any, Any, Span | None]

EARLIEST, GLOBAL_END = MIN_TIMESTAMP.micros, window.GlobalWindow().end.micros


def known(time: int | None) -> int:
    """Records that nobody has stamped have the earliest time, as those of `Create` do."""
    return EARLIEST if time is None else time


def last_moment(span: Span | None) -> int:
    """Coders keep only milliseconds, so this is what a step sees after a grouping."""
    return (GLOBAL_END if span is None else span[1]) - MILLISECOND


def globally(time: int) -> list[None]:
    return [None]


def from_the_start(value: Any) -> Windowed:
    return value, EARLIEST, None


class OnElement(Adapter):
    def __call__(self, record: Windowed) -> Windowed:
        return self.function(record[0]), record[1], record[2]


class Assigned(Adapter):
    def __call__(self, record: Windowed) -> Iterator[Windowed]:
        time = known(record[1])
        for span in self.function(time):
            yield record[0], time, span


def in_global_window(record: Windowed) -> Windowed:
    return record[0], record[1], None


# Grouping, for which the window is a part of the key


def window_in_key(record: Windowed) -> tuple[Any, Any]:
    key, value = record[0]
    return (key, record[2]), value


class EndingWindowInKey(Adapter, ByWindow):
    def __call__(self, record: Windowed) -> Any:
        return self.function(record)


def window_in_value(record: Any) -> tuple[Any, Any]:
    (key, value), _, (start, end) = record
    return key, (value, (start - start % MILLISECOND, end - end % MILLISECOND))


def window_from_key(pair: Any) -> Windowed:
    (key, span), value = pair
    return (key, value), last_moment(span), span


@dataclass(frozen=True)
class OfSide:
    number: int

    def __call__(self, pair: Any) -> list[tuple[Any, Any]]:
        key, (number, value) = pair
        return [(key, value)] if number == self.number else []


# What a function is told


def as_timestamp(time: int) -> Any:
    return Timestamp(micros=time)


def as_window(span: Span | None) -> Any:
    return (
        window.GlobalWindow() if span is None else window.IntervalWindow(*map(as_timestamp, span))
    )


class Varying:
    """An argument whose value depends on the record's time or window."""

    def at(self, time: int | None, span: Span | None) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class TimestampParam(Varying):
    def at(self, time: int | None, span: Span | None) -> Any:
        return as_timestamp(known(time))


@dataclass(frozen=True)
class WindowParam(Varying):
    def at(self, time: int | None, span: Span | None) -> Any:
        return as_window(span)


@dataclass(frozen=True)
class WindowedSide(Varying):
    """A record sees the earliest window of the side input that holds the end of its own."""

    records: Any
    assign: Function
    view: Function

    def at(self, time: int | None, span: Span | None) -> Any:
        wanted = self.assign(last_moment(span))[-1]
        return self.view([x[0] for x in functions.given(self.records) if x[2] == wanted])


def _argument(argument: Any, record: Windowed) -> Any:
    if isinstance(argument, Varying):
        return argument.at(record[1], record[2])
    return functions.given(argument)


@dataclass(frozen=True)
class Informed(Adapter):
    """Calls a function on the value of a record, with its extra arguments."""

    arguments: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...]
    spreads: bool

    def __call__(self, record: Windowed) -> Any:
        first = record[0] if self.spreads else (record[0],)
        keywords = {name: _argument(x, record) for name, x in self.keywords}
        return self.function(*first, *[_argument(x, record) for x in self.arguments], **keywords)


# What a function gives


def unwrapped(output: Any) -> tuple[str | None, Any, int | None, list[Span | None] | None]:
    """Return the tag and value of an output, and the time and windows that it names, if any."""
    tag = None
    if isinstance(output, pvalue.TaggedOutput):
        tag, output = output.tag, output.value
    if isinstance(output, WindowedValue):
        return tag, output.value, output.timestamp.micros, list(map(_span_of, output.windows))
    if isinstance(output, window.TimestampedValue):
        return tag, output.value, output.timestamp.micros, None
    return tag, output, None, None


def _span_of(given: Any) -> Span | None:
    is_global = isinstance(given, window.GlobalWindow)
    return None if is_global else (given.start.micros, given.end.micros)


@dataclass(frozen=True)
class Emitted(Adapter):
    """The outputs of a function, each with its tag if `is_tagged`, and else only the main ones.

    An output with a timestamp of its own is assigned to windows anew.
    """

    assign: Function
    is_tagged: bool

    def __call__(self, record: Windowed) -> Iterator[Windowed]:
        outputs = self.function(record)
        if outputs is not None:
            for output in outputs:
                yield from self.placed(output, record)

    def placed(self, output: Any, record: Windowed) -> Iterator[Windowed]:
        tag, value, time, spans = unwrapped(output)
        if time is None:
            time, spans = record[1], [record[2]]
        if self.is_tagged or tag is None:
            for span in self.assign(time) if spans is None else spans:
                yield (tag, value) if self.is_tagged else value, time, span


class Kept(Adapter):
    def __call__(self, record: Windowed) -> list[Any]:
        return [record[0]] if self.function(record) else []


class Bundle(functions.Bundle):
    def outputs(self, records: Iterable[Any]) -> Iterator[Any]:
        emitted: Any = self.function
        for record in records:
            yield from emitted(record)
        for output in self.finish() or ():
            yield from emitted.placed(output, from_the_start(None))
