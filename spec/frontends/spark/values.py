"""The plain objects of PySpark's API: rows, statistics, shared variables and settings."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

from flowlaw.spec.frontends.spark.sharing import Lifetime, Tally

T = TypeVar("T")


class Row(tuple[Any, ...]):
    __fields__: list[str]

    def __new__(cls, *values: Any, **named: Any) -> Self:
        row = super().__new__(cls, values or named.values())
        row.__fields__ = list(named)
        return row

    def __call__(self, *values: Any) -> "Row":
        return Row(**dict(zip(self, values, strict=True)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Row, tuple(self), vars(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in self.__fields__:
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, at: Any) -> Any:
        return super().__getitem__(self.__fields__.index(at) if isinstance(at, str) else at)

    def __contains__(self, item: object) -> bool:
        return item in (self.__fields__ or tuple(self))

    def asDict(self, recursive: bool = False) -> dict[str, Any]:
        values = map(_without_rows, self) if recursive else self
        return dict(zip(self.__fields__, values, strict=True))

    def __repr__(self) -> str:
        if not self.__fields__:
            return f"<Row({', '.join(map(repr, self))})>"
        return f"Row({', '.join(map('{}={!r}'.format, self.__fields__, self))})"


def _without_rows(value: Any) -> Any:
    if isinstance(value, Row):
        return value.asDict(recursive=True)
    if isinstance(value, dict):
        return {key: _without_rows(part) for key, part in value.items()}
    return list(map(_without_rows, value)) if isinstance(value, list) else value


Spread = tuple[int, Any, Any]  # the count, the mean, and the sum of squared deviations


def observe(spread: Spread, x: Any) -> Spread:
    """Welford's update."""
    n, mean, squares = spread
    new_mean = mean + (x - mean) / (n + 1)
    return n + 1, new_mean, squares + (x - mean) * (x - new_mean)


def pool(a: Spread, b: Spread) -> Spread:
    """Chan's merge."""
    if a[0] == 0 or b[0] == 0:
        return a if a[0] else b
    n, gap = a[0] + b[0], b[1] - a[1]
    return n, a[1] + gap * b[0] / n, a[2] + b[2] + gap * gap * a[0] * b[0] / n


class StatCounter:
    def __init__(self, values: Iterable[Any] | None = None) -> None:
        self.n = 0
        self.mu = self.m2 = 0.0
        self.maxValue, self.minValue = -math.inf, math.inf
        for value in values or ():
            self.merge(value)

    def merge(self, value: Any) -> Self:
        self.n, self.mu, self.m2 = observe((self.n, self.mu, self.m2), value)
        self.maxValue = max(self.maxValue, float(value))
        self.minValue = min(self.minValue, float(value))
        return self

    def mergeStats(self, other: "StatCounter") -> Self:
        self.n, self.mu, self.m2 = pool((self.n, self.mu, self.m2), (other.n, other.mu, other.m2))
        self.maxValue = max(self.maxValue, other.maxValue)
        self.minValue = min(self.minValue, other.minValue)
        return self

    def count(self) -> int:
        return self.n

    def mean(self) -> float:
        return self.mu

    def sum(self) -> float:
        return self.n * self.mu

    def min(self) -> float:
        return self.minValue

    def max(self) -> float:
        return self.maxValue

    def variance(self) -> float:
        return self.m2 / self.n if self.n else math.nan

    def sampleVariance(self) -> float:
        return self.m2 / (self.n - 1) if self.n > 1 else math.nan

    def stdev(self) -> float:
        return math.sqrt(self.variance())

    def sampleStdev(self) -> float:
        return math.sqrt(self.sampleVariance())

    def asDict(self, sample: bool = False) -> dict[str, float]:
        variance = self.variance() if sample else self.sampleVariance()  # as PySpark has it
        totals = {"count": self.n, "mean": self.mu, "sum": self.sum()}
        extremes = {"min": self.minValue, "max": self.maxValue}
        return totals | extremes | {"stdev": math.sqrt(variance), "variance": variance}

    def __repr__(self) -> str:
        return (
            f"(count: {self.n}, mean: {self.mu}, stdev: {self.stdev()}, "
            f"max: {self.maxValue}, min: {self.minValue})"
        )


@dataclass(frozen=True, eq=False)
class Broadcast(Generic[T]):
    _value: T
    _lifetime: Lifetime = field(default_factory=Lifetime)

    @property
    def value(self) -> T:
        value: T = self._lifetime.read(self._value)
        return value

    def unpersist(self, blocking: bool = False) -> None:
        pass

    def destroy(self, blocking: bool = False) -> None:
        self._lifetime.end()


class AccumulatorParam(Generic[T]):
    def zero(self, value: T) -> T:
        raise NotImplementedError

    def addInPlace(self, value1: T, value2: T) -> T:
        raise NotImplementedError


@dataclass(frozen=True)
class _Adding:
    start: Any

    def zero(self, value: Any) -> Any:
        return self.start

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        return value1 + value2


def _arrived(tally: Tally) -> "Accumulator[Any]":
    tally.enlist()
    accumulator = object.__new__(Accumulator)
    accumulator._tally = tally
    return accumulator


class Accumulator(Generic[T]):
    def __init__(self, value: T, rule: Any = None) -> None:
        if rule is None and not isinstance(value, numbers.Number):
            raise TypeError(f"No default accumulator param for type {type(value)}")
        self._tally = Tally(value, _Adding(type(value)(0)) if rule is None else rule)  # type: ignore[call-arg]

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self._tally,)

    @property
    def value(self) -> Any:
        return self._tally.on_driver().value

    @value.setter
    def value(self, value: T) -> None:
        self._tally.on_driver().value = value

    def add(self, term: T) -> None:
        self._tally.add(term)

    def __iadd__(self, term: T) -> Self:
        self.add(term)
        return self

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True)
class StorageLevel:
    useDisk: bool
    useMemory: bool
    useOffHeap: bool
    deserialized: bool
    replication: int = 1

    NONE: ClassVar["StorageLevel"]
    MEMORY_ONLY: ClassVar["StorageLevel"]

    def __repr__(self) -> str:
        return f"StorageLevel({', '.join(map(str, vars(self).values()))})"

    def __str__(self) -> str:
        places = {"Disk": self.useDisk, "Memory": self.useMemory, "OffHeap": self.useOffHeap}
        form = "Deserialized" if self.deserialized else "Serialized"
        used = [place for place, is_used in places.items() if is_used]
        return " ".join([*used, form, f"{self.replication}x Replicated"])


for _name in [
    "NONE",
    "DISK_ONLY",
    "DISK_ONLY_2",
    "DISK_ONLY_3",
    "MEMORY_ONLY",
    "MEMORY_ONLY_2",
    "MEMORY_AND_DISK",
    "MEMORY_AND_DISK_2",
    "MEMORY_AND_DISK_DESER",
    "OFF_HEAP",
]:
    _off_heap = _name == "OFF_HEAP"
    _level = StorageLevel(
        "DISK" in _name or _off_heap,
        "MEMORY" in _name or _off_heap,
        _off_heap,
        _name.endswith("DESER"),
        int(_name[-1]) if _name[-1].isdigit() else 1,
    )
    setattr(StorageLevel, _name, _level)


class SparkConf:
    def __init__(self, loadDefaults: bool = True) -> None:
        self._settings: dict[str, str] = {}

    def set(self, key: str, value: Any) -> Self:
        self._settings[key] = str(value)
        return self

    def setIfMissing(self, key: str, value: Any) -> Self:
        return self.set(key, self.get(key, value))

    def setAll(self, pairs: Iterable[tuple[str, Any]]) -> Self:
        self._settings.update((key, str(value)) for key, value in pairs)
        return self

    def setMaster(self, value: str) -> Self:
        return self.set("spark.master", value)

    def setAppName(self, value: str) -> Self:
        return self.set("spark.app.name", value)

    def setSparkHome(self, value: str) -> Self:
        return self.set("spark.home", value)

    def setExecutorEnv(self, key: Any = None, value: Any = None, pairs: Any = None) -> Self:
        return self.setAll((f"spark.executorEnv.{k}", x) for k, x in pairs or [(key, value)])

    def get(self, key: str, defaultValue: Any = None) -> Any:
        return self._settings.get(key, defaultValue)

    def getAll(self) -> list[tuple[str, str]]:
        return list(self._settings.items())

    def contains(self, key: str) -> bool:
        return key in self._settings
