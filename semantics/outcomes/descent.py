"""The one loop by which any failing example is made smaller. Each kind supplies its candidates."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def descended(start: T, smaller: Callable[[T], Iterable[T]], fails: Callable[[T], bool]) -> T:
    """Return an example that fails, and none of whose `smaller` neighbours does."""
    while (found := next(filter(fails, smaller(start)), None)) is not None:
        start = found
    return start
