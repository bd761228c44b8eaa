"""What the lifter makes of Beam's timestamps and windows."""

from dataclasses import dataclass
from typing import Any

from apache_beam.transforms import window
from apache_beam.utils.timestamp import Timestamp

from flowlaw.spec.frontends.beam import event_time
from flowlaw.spec.frontends.windows import rules  # noqa: F401
from flowlaw.spec.frontends.windows.spans import MILLISECOND, SECOND
from flowlaw.spec.ir import terms as t
from flowlaw.spec.lifter import operators
from flowlaw.spec.lifter.rules.registry import SPECIAL, models
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine


@dataclass(frozen=True, eq=False)
class _Timestamp:
    micros: Any

    stands_for = Timestamp

    def seconds(self) -> Any:
        return self.micros // SECOND


@dataclass(frozen=True, eq=False)
class _IntervalWindow:
    start: _Timestamp
    end: _Timestamp

    stands_for = window.IntervalWindow

    def max_timestamp(self) -> _Timestamp:
        return _Timestamp(self.end.micros - 1)


@dataclass(frozen=True, eq=False)
class TimestampedValue:
    value: Any
    timestamp: _Timestamp

    stands_for = window.TimestampedValue


SPECIAL[int, _Timestamp] = lambda m, time: operators.binary(m, "floordiv", time.micros, SECOND)
SPECIAL[float, _Timestamp] = lambda m, time: operators.binary(m, "truediv", time.micros, SECOND)


@models(event_time.known)
def _known(m: Machine, time: Any) -> Any:
    if (time := m.force(time)) is None:
        m.approximate("a step reads the timestamp of an input that was given none")
    return event_time.known(time)


@models(event_time.as_timestamp)
def _read_timestamp(m: Machine, time: Any) -> _Timestamp:
    timestamp, rest = _as_timestamp(m, time), operators.binary(m, "mod", time, MILLISECOND)
    if not m.proves(t.eq(v.as_term(rest), t.const(0))):
        m.approximate("a step reads a timestamp, which a coder may have cut to milliseconds")
    return timestamp


def _as_timestamp(m: Machine, time: Any) -> _Timestamp:
    if m.executing:
        m.refuse("timestamps are made by Python")
    return _Timestamp(time)


@models(event_time.as_window)
def _as_window(m: Machine, span: Any) -> _IntervalWindow:
    if (span := m.force(span)) is None:
        m.refuse("the global window is not modelled as a value")
    return _IntervalWindow(*(_as_timestamp(m, time) for time in span))


@models(window.TimestampedValue)
def _timestamped_value(m: Machine, value: Any, timestamp: Any) -> TimestampedValue:
    if type(timestamp := m.force(timestamp)) is _Timestamp:
        return TimestampedValue(value, timestamp)
    if v.class_of(timestamp) not in (int, float):
        m.refuse(f"a timestamp that is made of a {v.class_name(timestamp)} is not modelled")
    micros = operators.binary(m, "mul", timestamp, SECOND)
    is_whole = v.class_of(timestamp) is int
    return TimestampedValue(value, _as_timestamp(m, micros if is_whole else m.call(round, micros)))
