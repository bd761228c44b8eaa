"""Stratosphere's input contracts: how a function is called on each unit, and what it promises."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypedDict

from flowlaw.spec.backend import Group
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.adapters import Adapter
from flowlaw.spec.plan import Function

FIRST, SECOND = 0, 1
_SUFFIXES = {"_first": FIRST, "_second": SECOND}


class Promises(TypedDict, total=False):
    promises: str | Iterable[str]
    constant: Iterable[int]
    constant_second: Iterable[int]


@dataclass(frozen=True)
class Promise:
    """An output contract, about the records that a call gets from its input number `side`."""

    kind: str  # same_key, super_key, unique_key, constant or preservesPartitioning
    words: str  # as the user spelled it
    side: int = FIRST
    positions: tuple[int, ...] = ()


@dataclass(frozen=True)
class Contract(Adapter):
    """Calls the user's function on one unit, which is a record of the plan node before it."""

    promises: tuple[Promise, ...] = ()

    inputs: ClassVar[int] = 1
    keyed: ClassVar[bool] = True  # all records of a unit have one key

    def __call__(self, unit: Any) -> Any:
        raise NotImplementedError

    def records(self, unit: Any, side: int) -> list[Any]:
        """Return the records of input number `side` that are in `unit`."""
        raise NotImplementedError

    @classmethod
    def of(cls, function: Function, given: Promises) -> Self:
        options = list(Promises.__annotations__)[: 1 + cls.inputs]
        if unknown := sorted(given.keys() - options):
            known = ", ".join(options)
            raise Refused(f"pact{cls.__name__} has no option {unknown[0]}=. It takes {known}")
        names = given.get("promises", ())
        promises = [cls._named(x) for x in (names if isinstance(names, list | tuple) else [names])]
        for side, option in enumerate(options[1:]):
            positions = given.get(option, ())
            if not isinstance(positions, list | tuple | range) or not all(
                type(i) is int and i >= 0 for i in positions
            ):
                raise Refused(f"{option}= is a list of positions from 0, not {positions!r}")
            if positions:
                words = f"{option}={list(positions)}"
                promises.append(Promise("constant", words, side, tuple(positions)))
        return cls(function, tuple(promises))

    @classmethod
    def _named(cls, name: Any) -> Promise:
        sides = ({"": FIRST} if cls.keyed else {}) | (_SUFFIXES if cls.inputs == 2 else {})
        known = [
            Promise(kind, kind + suffix, side)
            for kind in ("same_key", "super_key")
            for suffix, side in sides.items()
        ]
        known.append(Promise("unique_key", "unique_key"))
        for promise in known:
            if promise.words == name:
                return promise
        words = ", ".join(promise.words for promise in known)
        raise Refused(f"pact{cls.__name__} can promise {words}, but not {name!r}")


class Map(Contract):
    def __call__(self, unit: Any) -> Any:
        return self.function(unit)

    def records(self, unit: Any, side: int) -> list[Any]:
        return [unit]


class Reduce(Contract):
    def __call__(self, unit: Any) -> Any:
        return self.function(unit[0], unit[1])

    def records(self, unit: Any, side: int) -> list[Any]:
        return [(unit[0], value) for value in unit[1]]


class Cross(Contract):
    inputs, keyed = 2, False

    def __call__(self, unit: Any) -> Any:
        return self.function(unit[0], unit[1])

    def records(self, unit: Any, side: int) -> list[Any]:
        return [unit[side]]


class Match(Contract):
    inputs = 2

    def __call__(self, unit: Any) -> Any:
        return self.function(unit[0], unit[1][0], unit[1][1])

    def records(self, unit: Any, side: int) -> list[Any]:
        return [(unit[0], unit[1][side])]


class CoGroup(Contract):
    inputs = 2

    def __call__(self, unit: Any) -> Any:
        return self.function(unit[0], unit[1][0], unit[1][1])

    def records(self, unit: Any, side: int) -> list[Any]:
        return [(unit[0], value) for value in unit[1][side]]


class Combiner(Adapter):
    """Runs a combinable Reduce within one partition, ahead of the shuffle.

    A lone record passes as it is, so that the result without a combiner is among the layouts'.
    """

    def __call__(self, index: int, pairs: Iterable[Any]) -> Iterator[Any]:
        groups: dict[Any, list[Any]] = {}
        for key, value in pairs:
            groups.setdefault(key, []).append(value)
        for key, values in groups.items():
            yield from self.function(key, Group(values)) if len(values) > 1 else [(key, values[0])]
