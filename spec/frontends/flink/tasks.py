"""What Flink's operators do with records. A timed record is a pair of a value and its time."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.errors import Unmodelled
from flowlaw.spec.frontends.adapters import Adapter, value_of
from flowlaw.spec.frontends.beam.values import Encoded, decode, encode
from flowlaw.spec.frontends.flink import types
from flowlaw.spec.frontends.flink.functions import Context, WindowContext
from flowlaw.spec.frontends.flink.rows import Row
from flowlaw.spec.frontends.flink.times import NO_TIME, CountWindow, TimeWindow
from flowlaw.spec.frontends.windows.spans import MILLISECOND, ByWindow
from flowlaw.spec.ir.plan import Function
from flowlaw.spec.relations.failures import IN_CHECK

LOST_SESSIONS = "in batch mode, PyFlink can lose the session windows of several keys"

# Record by record


class KeepingTime(Adapter):
    def __call__(self, timed: Any) -> tuple[Any, Any]:
        return self.function(timed[0]), timed[1]


class EachKeepingTime(Adapter):
    def __call__(self, timed: Any) -> Iterator[tuple[Any, Any]]:
        for output in self.function(timed[0]):
            yield output, timed[1]


@dataclass(frozen=True)
class At:
    time: int

    def __call__(self, value: Any) -> tuple[Any, int]:
        return value, self.time


class Assigned(Adapter):
    def __call__(self, timed: Any) -> tuple[Any, int]:
        millis = self.function(timed[0], timed[1] // MILLISECOND)
        if not isinstance(millis, int | float):
            raise TypeError("a timestamp is a number of milliseconds")
        return timed[0], int(millis) * MILLISECOND


def between_tasks(value: Any) -> Any:
    if value is None:
        raise TypeError("Flink cannot send None from one task to another")
    return value


class UnlessNone(Adapter):
    def __call__(self, value: Any) -> list[Any]:
        output = self.function(value)
        return [] if output is None else [output]


class IfAny(Adapter):
    def __call__(self, value: Any) -> Iterator[Any]:
        outputs = self.function(value)
        if outputs is not None:
            yield from outputs


@dataclass(frozen=True)
class FromSide(Adapter):
    number: int

    def __call__(self, value: Any) -> tuple[int, Any]:
        return self.number, self.function(value)


@dataclass(frozen=True)
class EitherSide:
    first: Function
    second: Function

    def __call__(self, numbered: Any, *more: Any) -> Any:
        return (self.first if numbered[0] == 0 else self.second)(numbered[1], *more)


class Processed(Adapter):
    """A process function, on a key and a timed record."""

    def __call__(self, pair: Any) -> Iterator[tuple[Any, Any]]:
        key, (value, time) = pair
        outputs = self.function(value, Context(time, decode(key)))
        if outputs is not None:
            for output in outputs:
                yield output, time


@dataclass(frozen=True)
class Projected:
    places: tuple[int, ...]

    def __call__(self, record: Any) -> tuple[Any, ...]:
        return tuple([record[i] for i in self.places])


@dataclass(frozen=True)
class Printed:
    kind: types.TypeInformation
    prefix: str

    def __call__(self, value: Any) -> None:
        print(self.prefix + types.printed(self.kind, value))


# Keys


def no_key(value: Any) -> int:
    return 0


def as_bytes(key: Any) -> Any:
    """Flink compares keys as bytes, as Beam does, but takes any that can be pickled."""
    try:
        return encode(key)
    except TypeError:
        return Encoded(pickle.dumps(key).hex(), key)


@dataclass(frozen=True)
class Keyed(Adapter):
    code_key: Function
    code_value: Function

    def __call__(self, value: Any) -> tuple[Any, Any]:
        return as_bytes(self.code_key(self.function(value))), self.code_value(value)


class TimedKeyed(Adapter):
    def __call__(self, timed: Any) -> tuple[Any, Any]:
        key, value = self.function(timed[0])
        return key, (value, timed[1])


def timed_value_of(pair: Any) -> Any:
    return pair[1][0]


def in_time_order(records: Iterable[Any]) -> list[Any]:
    """Batch mode sorts the records of a key by their times, and leaves ties to chance."""
    return sorted(records, key=value_of)


def values_by_time(records: Iterable[Any]) -> list[Any]:
    return [value for value, _ in in_time_order(records)]


# Reducing


class Reducing(Adapter):
    """Flink's state takes None for empty."""

    def __call__(self, total: Any, value: Any) -> Any:
        return value if total is None else self.function(total, value)


class Folded(Adapter):
    def __call__(self, values: Iterable[Any]) -> Any:
        total = None
        for value in values:
            total = self.function(total, value)
        return total


def present(pair: Any) -> list[Any]:
    return [] if pair[1] is None else [pair[1]]


class Running(Adapter):
    """In streaming mode, each record of a key gives the total so far."""

    def __call__(self, entry: Any) -> Iterator[tuple[Any, int]]:
        total = None
        for value, time in entry[1]:
            total = self.function(total, value)
            yield total, time


@dataclass(frozen=True)
class Aggregated(Adapter):
    create: Function
    result: Function

    def __call__(self, values: Iterable[Any]) -> Any:
        total = self.create()
        for value in values:
            total = self.function(value, total)
        return self.result(total)


def added(a: Any, b: Any) -> Any:
    return a + b


@dataclass(frozen=True)
class OnField(Adapter):
    """`sum`, `min` and `max` change one field, and keep the others of the first record."""

    position: Any

    def __call__(self, a: Any, b: Any) -> Any:
        if not isinstance(b, (tuple, list, Row)):
            if self.position != 0:
                raise TypeError("a record that has no fields takes only the position 0")
            return self.function(a, b)
        fields = list(a) if isinstance(b, tuple) else a
        fields[self.position] = self.function(a[self.position], b[self.position])
        return tuple(fields) if isinstance(b, tuple) else fields


@dataclass(frozen=True)
class ByField:
    """`min_by` and `max_by` keep the first of the best records."""

    position: Any
    largest: bool

    def __call__(self, a: Any, b: Any) -> Any:
        has_fields = isinstance(b, (tuple, list, Row))
        x, y = (a[self.position], b[self.position]) if has_fields else (a, b)
        return b if (y > x if self.largest else y < x) else a


# Windows


def missing_time(value: Any) -> Any:
    raise ValueError("a record has no timestamp. Call assign_timestamps_and_watermarks first")


def maybe_late(pair: Any) -> Any:
    """Streaming mode may drop this record. No run of the model does, and no proof is made."""
    return pair


def with_all_others(pair: Any) -> tuple[int, Any]:
    return 0, pair


def of_one_key(entry: Any) -> list[Any]:
    """In batch mode, PyFlink can drop a key's sessions before it has registered their timers."""
    pairs = list(entry[1])
    if IN_CHECK.get() and len({key for key, _ in pairs}) > 1:
        raise Unmodelled(LOST_SESSIONS)
    return pairs


class InWindows(Adapter, ByWindow):
    """Adds each window to the key of a timed record."""

    def __call__(self, pair: Any) -> Iterator[tuple[Any, Any]]:
        key, timed = pair
        for span in self.function(timed[1]):
            yield (key, span), timed


class WithSpan(Adapter):
    def __call__(self, pair: Any) -> tuple[Any, Any]:
        key, timed = pair
        return key, (timed, self.function(timed[1])[0])


class WithOwnSpan(Adapter):
    def __call__(self, pair: Any) -> tuple[Any, Any]:
        key, (value, time) = pair
        gap = self.function(value)
        if gap <= 0:
            raise ValueError("the gap of a session must be positive")
        return key, ((value, time), (time, time + gap * MILLISECOND))


@dataclass(frozen=True)
class Contents:
    """What a window function is given, for one window of one key."""

    key: Any
    window: Any
    values: list[Any]
    time: int


@dataclass(frozen=True)
class OfTimeWindow:
    is_sorted: bool

    def __call__(self, entry: Any) -> Contents:
        (key, (start, end)), records = entry
        values = values_by_time(records) if self.is_sorted else [value for value, _ in records]
        window = TimeWindow(start // MILLISECOND, end // MILLISECOND)
        return Contents(decode(key), window, values, end - MILLISECOND)


@dataclass(frozen=True)
class OfCountWindows:
    """Only full windows fire, at the time of their last record."""

    size: int
    slide: int
    is_sorted: bool

    def __call__(self, entry: Any) -> Iterator[Contents]:
        records = in_time_order(entry[1]) if self.is_sorted else list(entry[1])
        for start in range(0, len(records) - self.size + 1, self.slide):
            held = records[start : start + self.size]
            window = CountWindow(start // self.slide)
            yield Contents(decode(entry[0]), window, [value for value, _ in held], held[-1][1])


@dataclass(frozen=True)
class Fired:
    """Calls a window function, with all the values or with their one `summary`."""

    function: Function | None
    summary: Function | None
    takes_key: bool
    takes_context: bool

    def __call__(self, contents: Contents) -> Iterator[tuple[Any, int]]:
        outputs = contents.values
        if self.summary is not None:
            total = self.summary(outputs)
            if total is None:
                return
            outputs = [total]
        if self.function is not None:
            key = (contents.key,) if self.takes_key else ()
            window = WindowContext(contents.window) if self.takes_context else contents.window
            outputs = self.function(*key, window, outputs)
        for output in outputs:
            yield output, contents.time


UNTIMED = At(NO_TIME)
