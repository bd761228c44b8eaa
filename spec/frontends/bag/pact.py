"""Stratosphere's input contracts: how a function is called on each unit, and what it promises."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, TypedDict

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.adapters import Adapter
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.ir.plan import Function
from flowlaw.spec.symbolic import values as v

FIRST, SECOND = 0, 1
_SUFFIXES = {"_first": FIRST, "_second": SECOND}


class Promises(TypedDict, total=False):
    promises: str | Sequence[str]
    constant: Sequence[int]
    constant_second: Sequence[int]


@dataclass(frozen=True)
class Promise:
    """An output contract, about the records that a call gets from its input number `side`."""

    kind: str  # same_key, super_key, unique_key or constant
    words: str  # as the user spelled it
    side: int = FIRST
    positions: tuple[int, ...] = ()


@dataclass(frozen=True)
class Contract(Adapter):
    """Calls the user's function on one unit, which is a record of the plan node before it."""

    promises: tuple[Promise, ...] = ()

    inputs: ClassVar[int] = 1
    keyed: ClassVar[bool] = True  # all records of a unit have one key
    grouped: ClassVar[bool] = False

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
        promises = [cls._named(name) for name in _listed(given.get("promises", ()))]
        for side, option in enumerate(options[1:]):
            positions = _listed(given.get(option, ()))
            if not all(type(i) is int and i >= 0 for i in positions):
                raise Refused(f"{option}= is a list of positions from 0, not {positions!r}")
            if positions:
                words = f"{option}={positions}"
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


def _listed(option: Any) -> list[Any]:
    """Return the items of a list, also as the lifter holds it. Anything else is one item."""
    if isinstance(option, v.Collection) and getattr(option.content, "is_plain", False):
        return list(v.values_of(option.content))
    return list(option) if isinstance(option, list | tuple | range) else [option]


class Map(Contract):
    def __call__(self, unit: Any) -> Any:
        return self.function(unit)

    def records(self, unit: Any, side: int) -> list[Any]:
        return [unit]


class Reduce(Contract):
    grouped = True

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
    inputs, grouped = 2, True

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


# What a promise means. The concrete route runs this code, and the symbolic route lifts it.

PRESERVES = Promise("same_key", "preservesPartitioning=True")
_MAY_PRESERVE = ("map", "flatMap", "mapPartitions", "mapPartitionsWithIndex")


def promises_of(node: plan.Plan, dialect: Dialect) -> tuple[Promise, ...]:
    if isinstance(node, plan.FlatMap) and isinstance(node.function, Contract):
        return node.function.promises
    step = node.step
    if dialect.takes_promises and step.method in _MAY_PRESERVE:
        flags = *step.arguments[1:2], step.keywords.get("preservesPartitioning")
        if any(flags):
            return (PRESERVES,)
    return ()


def witnessed(node: plan.Plan, promise: Promise) -> plan.Plan:
    """Return `node` with each output paired with the records that it may take after."""
    if isinstance(node, plan.MapPartitions):
        return replace(node, function=_PartitionWitness(node.function))
    assert isinstance(node, plan.Elementwise)
    f = node.function
    if not isinstance(f, Contract):
        f = Map(_One(f) if isinstance(node, plan.Map) else f)
    return plan.FlatMap(node.source, _Witness(f, promise), step=node.step)


class CallKey(NamedTuple):
    key: Any

    def __repr__(self) -> str:
        return f"the key {self.key!r}"


class _One(Adapter):
    def __call__(self, record: Any) -> list[Any]:
        return [self.function(record)]


@dataclass(frozen=True)
class _Witness(Adapter):
    function: Contract
    promise: Promise

    def __call__(self, unit: Any) -> list[Any]:
        call, promise = self.function, self.promise
        # A group may be empty, but the key of its call is always there to be copied.
        given = [CallKey(unit[0])] if call.grouped else []
        if promise.kind == "constant" or not call.grouped:
            given += [_frozen(record) for record in call.records(unit, promise.side)]
        return [(given, output) for output in call(unit)]


class _PartitionWitness(Adapter):
    def __call__(self, index: int, partition: Iterable[Any]) -> list[Any]:
        records = list(partition)
        given = [_frozen(record) for record in records]
        return [(given, output) for output in self.function(index, iter(records))]


def keeps(promise: Promise, given: list[Any], output: Any) -> bool:
    """Return whether one output keeps `promise`. Raising means that it does not.

    Of unique keys, one record can only show that it has a key.
    """
    if promise.kind == "unique_key":
        return len({output[0]}) == 1
    return any(_takes_after(promise, record, output) for record in given)


def _takes_after(promise: Promise, record: Any, output: Any) -> bool:
    if promise.kind == "same_key":
        return _equal(record[0], output[0])
    if promise.kind == "super_key":
        old, new = fields(record[0]), fields(output[0])
        positions: Iterable[int] = range(len(old))
    else:
        old, new, positions = fields(record), fields(_frozen(output)), promise.positions
    return all(i < len(old) and i < len(new) and _equal(old[i], new[i]) for i in positions)


def fields(record: Any) -> list[Any]:
    """Return the fields of `record` from left to right, through nested tuples."""
    if not isinstance(record, tuple):
        return [record]
    return [field for part in record for field in fields(part)]


def _equal(a: Any, b: Any) -> bool:
    both_nan = isinstance(a, float) and isinstance(b, float) and a != a and b != b
    return bool(both_nan or a == b)


def _frozen(record: Any) -> Any:
    """A function may change a list in place, so note what it held before."""
    return tuple(record) if isinstance(record, list) else record
