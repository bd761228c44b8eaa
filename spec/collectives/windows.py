"""The two kinds of window. Each tumbles, unless it slides by less than its length."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from flowlaw.spec.collectives.arguments import refuse, require_count, require_function


def _require_sizes(length: int, slide: int | None) -> None:
    require_count("a window's length", length)
    if slide is not None:
        require_count("a window's slide", slide)
        if slide > length:
            refuse(f"a slide of {slide} would skip records, as the window's length is {length}")


@dataclass(frozen=True)
class CountWindow:
    """The last `length` records, after every `slide` records."""

    length: int
    slide: int | None = None

    def __post_init__(self) -> None:
        _require_sizes(self.length, self.slide)


@dataclass(frozen=True)
class TimeWindow:
    """The records with `end - length < timestamp(record) <= end`, for each multiple of `slide`.

    A window closes once every source has sent a timestamp of at least `end + lag`. A record that
    comes too late is passed to `late`, if given, and is in no window.
    """

    length: int
    slide: int | None = None
    _: KW_ONLY
    timestamp: Callable[[Any], float] | None = None  # by default, a record is its own timestamp
    lag: int = 0
    late: Callable[[Any], object] | None = None

    def __post_init__(self) -> None:
        _require_sizes(self.length, self.slide)
        require_count("a window's lag", self.lag, least=0)
        for name, function in ("timestamp", self.timestamp), ("late", self.late):
            if function is not None:
                require_function(name, function)


Window = CountWindow | TimeWindow
