"""What Dask's tasks do to records and partitions, around the user's functions."""

import itertools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.spec.frontends.adapters import Adapter
from flowlaw.spec.ir.plan import Function

NO_DEFAULT = "__no_default__"


@dataclass(frozen=True)
class Applied(Adapter):
    """A function with further arguments. An `Item` among them is replaced by its value."""

    arguments: tuple[Any, ...] = ()
    keywords: tuple[tuple[str, Any], ...] = ()

    @property
    def extras(self) -> tuple[Any, ...]:
        return *self.arguments, *(value for _, value in self.keywords)

    def __call__(self, x: Any) -> Any:
        return self.function(x, *self.arguments, **dict(self.keywords))


class Starred(Applied):
    def __call__(self, x: Any) -> Any:
        return self.function(*x, **dict(self.keywords))


class MethodCall(Applied):
    def __call__(self, x: Any) -> Any:
        return self.function(x)(*self.arguments, **dict(self.keywords))


@dataclass(frozen=True)
class OnPartition(Applied):
    is_last: bool = False  # `compute` lists results that are no collections, such as lengths
    # With the step before it, which then hands over an iterator. None: in some layouts.
    is_fused: bool | None = False
    leading: int = 0  # so many of the first partitions are iterators in any case
    is_shared: bool = False  # several tasks read the result

    @property
    def directly(self) -> "OnPartition":
        return replace(self, is_fused=True)

    def partition(self, index: int, records: Iterable[Any]) -> Iterable[Any]:
        is_fused = is_fused_here() if self.is_fused is None else self.is_fused
        is_leading = self.leading > 0 and index < self.leading
        return records if is_fused or is_leading else list(records)

    def __call__(self, index: int, records: Iterable[Any]) -> Any:  # type: ignore[override]
        result = self.function(
            self.partition(index, records), *self.arguments, **dict(self.keywords)
        )
        if self.is_last and (result is None or isinstance(result, (int, float, str))):
            return [result]
        return require_collection(result) if self.is_shared else result


def is_fused_here() -> bool:
    """Only the prover asks, since it stands for all layouts. It has a rule for this."""
    return True


def require_collection(partition: Any) -> Any:
    if isinstance(partition, Iterator):
        raise TypeError(
            "a partition is an iterator, and several tasks read it. Dask cannot pickle a "
            "generator, and in one process only the first reader gets the records"
        )
    return partition


@dataclass(frozen=True)
class Slot:
    """Stands for a bag among the arguments of a function."""

    index: int


class OnSlots(Applied):
    def __call__(self, values: Any) -> Any:
        def filled(x: Any) -> Any:
            return values[x.index] if isinstance(x, Slot) else x

        keywords = {name: filled(x) for name, x in self.keywords}
        return self.function(*map(filled, self.arguments), **keywords)


class Negated(Adapter):
    def __call__(self, x: Any) -> bool:
        return not self.function(x)


@dataclass(frozen=True)
class Field:
    index: Any
    default: Any = NO_DEFAULT
    optional: bool = False

    def __call__(self, record: Any) -> Any:
        if isinstance(self.index, list):
            return tuple([self.one(record, index) for index in self.index])
        return self.one(record, self.index)

    def one(self, record: Any, index: Any) -> Any:
        if not self.optional:
            return record[index]
        try:
            return record[index]
        except (KeyError, IndexError):
            return self.default


def never(record: Any) -> bool:
    return False


def first_of(a: Any, b: Any) -> Any:
    return a


def right_then_left(match: Any) -> tuple[Any, Any]:
    return match[1][1], match[1][0]


# Partitions


def whole(index: int, records: Iterable[Any]) -> list[tuple[list[Any]]]:
    return [(list(records),)]


@dataclass(frozen=True)
class Repeated(OnPartition):
    """One bag that is given several times. If it is fused, they are all one iterator."""

    times: int = 1

    def __call__(self, index: int, records: Iterable[Any]) -> Any:  # type: ignore[override]
        return [(self.partition(index, records),) * self.times]


def side_by_side(pair: Any) -> Any:
    return pair[0] + pair[1]


def zipped(partitions: Any) -> Iterator[Any]:
    return zip(*partitions, strict=False)


def zipped_evenly(partitions: Any) -> Iterator[Any]:
    """Dask looks for leftovers after its last try, which took a record from the earlier bags."""
    if all(part is partitions[0] for part in partitions):
        return zipped(partitions)
    lengths = list(map(len, partitions))
    first = lengths.index(shortest := min(lengths))
    if any(length > shortest + (i < first) for i, length in enumerate(lengths)):
        raise ValueError("the bags of a map must have partitions of the same lengths")
    return zipped(partitions)


@dataclass(frozen=True)
class Leading:
    count: int

    def __call__(self, index: int, records: Iterable[Any]) -> Iterable[Any]:
        return records if index < self.count else []


@dataclass(frozen=True)
class Pieces:
    """Cuts `before` partitions into `after` numbered pieces. The last one gives the odd ones."""

    before: int
    after: int

    def __call__(self, index: int, records: Iterable[Any]) -> list[tuple[int, list[Any]]]:
        each, odd = divmod(self.after, self.before)
        count, listed = each + odd * (index == self.before - 1), list(records)
        cuts = [int(len(listed) / count * i) for i in range(count)] + [len(listed)]
        return [(index * each + i, listed[cuts[i] : cuts[i + 1]]) for i in range(count)]


class Replaced(Applied):
    """Gives each partition the records that the driver has worked out for it."""

    def __call__(self, index: int, records: Iterable[Any]) -> Any:  # type: ignore[override]
        return self.function(self.arguments[0], index)


def replaced_by(partitions: Any) -> Replaced:
    return Replaced(operator.getitem, (partitions,))


@dataclass(frozen=True)
class Partial(OnPartition):
    """Gives a list of the partition's one result, which is empty if Dask skips the partition."""

    even_if_empty: bool = False

    def __call__(self, index: int, records: Iterable[Any]) -> Any:  # type: ignore[override]
        partition = self.partition(index, records)
        if self.even_if_empty:
            return [[self.function(partition)]]
        if isinstance(partition, Iterator):
            first = list(itertools.islice(partition, 1))
            is_filled, partition = bool(first), itertools.chain(first, partition)
        else:
            is_filled = len(partition) > 0  # type: ignore[arg-type]
        return [[self.function(partition)] if is_filled else []]


# Folds. An accumulator is a tuple of one value or none, so an empty partition adds no zero.


@dataclass(frozen=True)
class Uncopied:
    """The one `initial` object that all partitions of a `fold` start from."""

    value: Any
    shared_with_tasks = True


@dataclass(frozen=True)
class AddToFold(Adapter):
    initial: Uncopied | None

    def __call__(self, state: Any, x: Any) -> tuple[Any]:
        if state:
            return (self.function(state[0], x),)
        return (x if self.initial is None else self.function(self.initial.value, x),)


class MergeFolds(Adapter):
    def __call__(self, a: Any, b: Any) -> Any:
        return (self.function(a[0], b[0]),) if a and b else a + b


@dataclass(frozen=True)
class FromInitial(Adapter):
    """The first step of a key in `foldby`. All keys share `initial`, unless it is a function."""

    initial: Any
    is_factory: bool

    def __call__(self, x: Any) -> Any:
        return self.function(self.initial() if self.is_factory else self.initial, x)


# With `combine_initial`, an accumulator also says whether that value has entered it.


class CreateUnmerged(Adapter):
    def __call__(self, x: Any) -> tuple[bool, Any]:
        return False, self.function(x)


class AddUnmerged(Adapter):
    def __call__(self, state: Any, x: Any) -> tuple[bool, Any]:
        return False, self.function(state[1], x)


class Merged(Adapter):
    def __call__(self, state: Any) -> Any:
        return state[1] if state[0] else self.function(state[1])


@dataclass(frozen=True)
class MergeFromInitial(Adapter):
    merged: Function

    def __call__(self, a: Any, b: Any) -> tuple[bool, Any]:
        return True, self.function(self.merged(a), b[1])
