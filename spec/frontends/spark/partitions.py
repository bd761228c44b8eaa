"""The functions that PySpark's own methods run over a partition."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.frontends.adapters import Adapter, OnKey
from flowlaw.spec.ir.backend import Group


def as_one_list(records: Iterable[Any]) -> list[list[Any]]:
    return [list(records)]


def index_if_filled(index: int, records: Iterable[Any]) -> list[int]:
    return [index for _ in records]


@dataclass(frozen=True)
class Only:
    index: int

    def __call__(self, index: int, records: Iterable[Any]) -> Iterable[Any]:
        return records if index == self.index else ()


class Drain(Adapter):
    def __call__(self, records: Iterable[Any]) -> Iterable[Any]:
        result = self.function(records)
        return result if isinstance(result, Iterable) else ()


class RangedKey(OnKey):
    """The key of `sortByKey`. To find its range, PySpark compares it with keys as they came."""

    def __call__(self, pair: Any) -> Any:
        ranked = self.function(pair[0])
        _ = pair[0] < ranked
        return ranked


@dataclass(frozen=True)
class SortLocally(Adapter):
    ascending: bool

    def __call__(self, pairs: Iterable[Any]) -> list[Any]:
        return sorted(pairs, key=lambda pair: self.function(pair[0]), reverse=not self.ascending)


@dataclass(frozen=True)
class UniqueIds:
    partitions: int

    def __call__(self, index: int, records: Iterable[Any]) -> Iterator[tuple[Any, int]]:
        return ((x, i * self.partitions + index) for i, x in enumerate(records))


@dataclass(frozen=True)
class AppendGroup:
    """Widens the tuple of `width` groups that a cogroup holds by one more."""

    width: int

    def __call__(self, groups: Any) -> tuple[Group, ...]:
        earlier, last = groups
        return (*next(iter(earlier), [Group() for _ in range(self.width)]), last)


def seed_or_random(seed: int | None) -> int:
    return random.getrandbits(32) if seed is None else seed


def _chance(seed: int, index: int) -> random.Random:
    """Return the generator that PySpark samples partition `index` with."""
    chance = random.Random(seed ^ index)
    for _ in range(10):
        chance.randint(0, 1)
    return chance


@dataclass(frozen=True)
class Sampler:
    replacing: bool
    fraction: Any  # one number, or one per key
    seed: int

    def __call__(self, index: int, records: Iterable[Any]) -> Iterator[Any]:
        chance = _chance(self.seed, index)
        for record in records:
            rate = self.fraction[record[0]] if isinstance(self.fraction, dict) else self.fraction
            if self.replacing:
                yield from itertools.repeat(record, _poisson(chance, rate))
            elif chance.random() < rate:
                yield record


def _poisson(chance: random.Random, mean: float) -> int:
    arrivals, clock = 0, 0.0
    while (clock := clock - math.log(chance.random() or 1.0)) < mean:
        arrivals += 1
    return arrivals


@dataclass(frozen=True)
class Slice:
    low: float
    high: float
    seed: int

    def __call__(self, index: int, records: Iterable[Any]) -> Iterator[Any]:
        chance = _chance(self.seed, index)
        return (record for record in records if self.low <= chance.random() < self.high)


def slices(weights: Iterable[float], seed: int) -> list[Slice]:
    weights = list(weights)
    if any(weight < 0 for weight in weights) or not sum(weights) > 0:
        raise ValueError("Weights must be nonnegative, and their sum positive")
    edges = itertools.accumulate((weight / sum(weights) for weight in weights), initial=0.0)
    return [Slice(low, high, seed) for low, high in itertools.pairwise(edges)]
