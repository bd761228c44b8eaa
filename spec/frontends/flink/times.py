"""Durations, watermark strategies and window assigners. PyFlink counts in milliseconds."""

from dataclasses import dataclass
from typing import Any

from flowlaw.spec.frontends.windows.spans import MILLISECOND, Gap, Sliding

NO_TIME, END_OF_TIME = -(2**63) * MILLISECOND, (2**63 - 1) * MILLISECOND


@dataclass(frozen=True)
class Time:
    _milliseconds: int

    def to_milliseconds(self) -> int:
        return self._milliseconds

    @staticmethod
    def milliseconds(milliseconds: int) -> "Time":
        return Time(milliseconds)

    @staticmethod
    def seconds(seconds: int) -> "Time":
        return Time(seconds * 1000)

    @staticmethod
    def minutes(minutes: int) -> "Time":
        return Time.seconds(minutes * 60)

    @staticmethod
    def hours(hours: int) -> "Time":
        return Time.minutes(hours * 60)

    @staticmethod
    def days(days: int) -> "Time":
        return Time.hours(days * 24)


@dataclass(frozen=True)
class Duration:
    """It only ever says how late or idle a source may be, which bounded input ignores."""

    _amount: int

    @staticmethod
    def of_seconds(seconds: int) -> "Duration":
        return Duration(seconds)

    of_nanos = of_millis = of_minutes = of_hours = of_days = of_seconds


@dataclass(frozen=True)
class WatermarkStrategy:
    advances: bool  # before the input ends, so that in streaming mode a record can be late
    assigner: Any = None

    @staticmethod
    def no_watermarks() -> "WatermarkStrategy":
        return WatermarkStrategy(False)

    @staticmethod
    def for_monotonous_timestamps() -> "WatermarkStrategy":
        return WatermarkStrategy(True)

    @staticmethod
    def for_bounded_out_of_orderness(max_out_of_orderness: Duration) -> "WatermarkStrategy":
        return WatermarkStrategy(True)

    def with_idleness(self, idle_timeout: Duration) -> "WatermarkStrategy":
        return WatermarkStrategy(self.advances)  # PyFlink forgets the assigner here

    def with_timestamp_assigner(self, timestamp_assigner: Any) -> "WatermarkStrategy":
        return WatermarkStrategy(self.advances, timestamp_assigner)


@dataclass(frozen=True)
class TimeWindow:
    start: int
    end: int

    def max_timestamp(self) -> int:
        return self.end - 1


@dataclass(frozen=True)
class CountWindow:
    id: int

    def max_timestamp(self) -> int:
        return END_OF_TIME // MILLISECOND


@dataclass(frozen=True)
class Counted:
    size: int
    slide: int


@dataclass(frozen=True)
class DynamicGap:
    extractor: Any


class SlidingEventTimeWindows:
    @staticmethod
    def of(size: Time, slide: Time, offset: Time | None = None) -> Sliding:
        length, period = size.to_milliseconds(), slide.to_milliseconds()
        shift = 0 if offset is None else offset.to_milliseconds()
        if abs(shift) >= period or length <= 0:
            raise ValueError("a window needs a positive size, and an offset less than its slide")
        return Sliding(length * MILLISECOND, period * MILLISECOND, shift % period * MILLISECOND)


class TumblingEventTimeWindows:
    @staticmethod
    def of(size: Time, offset: Time | None = None) -> Sliding:
        return SlidingEventTimeWindows.of(size, size, offset)


class EventTimeSessionWindows:
    @staticmethod
    def with_gap(size: Time) -> Gap:
        if size.to_milliseconds() <= 0:
            raise ValueError("the gap of a session must be positive")
        return Gap(size.to_milliseconds() * MILLISECOND)

    @staticmethod
    def with_dynamic_gap(extractor: Any) -> DynamicGap:
        return DynamicGap(extractor)


class CountTumblingWindowAssigner:
    @staticmethod
    def of(window_size: int) -> Counted:
        return Counted(window_size, window_size)


class CountSlidingWindowAssigner:
    @staticmethod
    def of(window_size: int, window_slide: int) -> Counted:
        return Counted(window_size, window_slide)
