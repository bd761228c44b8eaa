"""The small functions that front ends put between the user's functions and the plan."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.ir.backend import Group
from flowlaw.spec.ir.plan import Function


def identity(x: Any) -> Any:
    return x


def key_of(pair: Any) -> Any:
    return pair[0]


def value_of(pair: Any) -> Any:
    return pair[1]


def as_key(x: Any) -> tuple[Any, None]:
    return x, None


def once(x: Any) -> tuple[Any, int]:
    return x, 1


def strict_pair(pair: Any) -> tuple[Any, Any]:
    key, value = pair
    return key, value


class GroupList(list[Any], Group):
    """A group as Beam and Dask give it: a list, which compares as a bag until it is sorted."""

    def sort(self, **keywords: Any) -> None:
        super().sort(**keywords)
        self.__class__ = _SortedList  # type: ignore[assignment]


class _SortedList(list[Any]):
    pass


@dataclass(frozen=True)
class Adapter:
    function: Function


class KeyBy(Adapter):
    def __call__(self, x: Any) -> tuple[Any, Any]:
        return self.function(x), x


class OnKey(Adapter):
    def __call__(self, pair: Any) -> Any:
        return self.function(pair[0])


class OnValue(Adapter):
    def __call__(self, pair: Any) -> tuple[Any, Any]:
        return pair[0], self.function(pair[1])


class FlatOnValue(Adapter):
    def __call__(self, pair: Any) -> Iterator[tuple[Any, Any]]:
        return ((pair[0], x) for x in self.function(pair[1]))


class WithoutIndex(Adapter):
    def __call__(self, index: int, records: Iterable[Any]) -> Any:
        return self.function(records)


class Larger(Adapter):
    def __call__(self, a: Any, b: Any) -> Any:
        return max(a, b, key=self.function)


class Smaller(Adapter):
    def __call__(self, a: Any, b: Any) -> Any:
        return min(a, b, key=self.function)


@dataclass(frozen=True)
class FromZero(Adapter):
    zero: Any

    def __call__(self, value: Any) -> Any:
        return self.function(copy.deepcopy(self.zero), value)


def unwrap(function: Any) -> Any:
    """Return the user's own function inside an adapter."""
    while isinstance(function, Adapter):
        function = function.function
    return function
