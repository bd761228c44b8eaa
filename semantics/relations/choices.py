"""What Spark leaves open in a query: the order of tied rows, and where partitions end."""

import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from flowlaw.semantics.placement.layout import split

T = TypeVar("T")
MOST_TIED = 5


class Choices:
    """Rows come in their order of arrival, or with a `schedule`, in any order."""

    def __init__(self, schedule: int = 0, partitions: int = 1) -> None:
        self.schedule, self._partitions = schedule, partitions
        self._chance = random.Random(schedule) if schedule else None
        self.were_made = False

    def arranged(self, tied: list[T]) -> list[T]:
        self.were_made |= len(tied) > 1
        return self._chance.sample(tied, len(tied)) if self._chance else tied

    def partitioned(self, rows: list[T], count: int | None) -> list[list[T]]:
        self.were_made = True
        return split(rows, count or self._partitions)


class Unlistable(BaseException):
    """There are too many ways to choose. This is no outcome, so no handler may take it."""


class _Listed(Choices):
    def __init__(self, path: list[list[int]]) -> None:
        super().__init__()
        self._path, self._depth = path, 0

    def arranged(self, tied: list[Any]) -> list[Any]:
        if len(tied) < 2:
            return tied
        if len(tied) > MOST_TIED:
            raise Unlistable
        orders = list(itertools.permutations(tied))
        if self._depth == len(self._path):
            self._path.append([0, len(orders)])
        self._depth += 1
        return list(orders[self._path[self._depth - 1][0]])

    def partitioned(self, rows: list[T], count: int | None) -> list[list[T]]:
        raise Unlistable


def every_way(run: Callable[[Choices], T], most: int) -> Iterator[T]:
    """Yield what `run` gives for each way to choose, or raise `Unlistable`."""
    path: list[list[int]] = []  # for each choice so far, the option taken and how many there are
    for _ in range(most):
        yield run(_Listed(path))
        while path and path[-1][0] + 1 == path[-1][1]:
            path.pop()
        if not path:
            return
        path[-1][0] += 1
    raise Unlistable
