"""Sets of rows that an aggregate function reduces: groups, runs, and a window's frames."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import codes

FEW_ROWS = 1024  # up to which floats are added in just the order of the reference
SHORT_RUN = 16


class Sets(ABC):
    """Sets of the rows of a batch."""

    may_be_empty = False

    @property
    @abstractmethod
    def sizes(self) -> Array: ...

    @abstractmethod
    def fold(self, operation: np.ufunc, values: Array, identity: Any) -> Array:
        """Combine the values of each set."""

    @abstractmethod
    def members(self) -> Iterable[Array]:
        """Return the rows of each set, in order."""

    def count(self, mask: Array | None) -> Array:
        return self.sizes if mask is None else self.fold(np.add, mask.astype(np.int64), 0)


class Partition(Sets):
    """Each row is in the one set that `ids` names."""

    def __init__(self, ids: Array, first: Array) -> None:
        self.ids, self.first = ids, first

    @functools.cached_property
    def sizes(self) -> Array:
        return np.bincount(self.ids, minlength=len(self.first))

    def fold(self, operation: np.ufunc, values: Array, identity: Any) -> Array:
        found = np.full(len(self.first), identity, values.dtype)
        operation.at(found, self.ids, values)
        return found

    def members(self) -> Iterable[Array]:
        order = codes.order_of([codes.Codes(self.ids, max(len(self.first), 1))], len(self.ids))
        return np.split(order, np.cumsum(self.sizes))[:-1]


class Runs(Partition):
    """Sets of neighbouring rows, which start at `first`. Only one set of all rows may be empty."""

    def __init__(self, first: Array, size: int) -> None:
        self.first, self._size, self.may_be_empty = first, size, not size

    @functools.cached_property
    def sizes(self) -> Array:
        return np.asarray(self._stops - self.first)

    @functools.cached_property
    def _stops(self) -> Array:
        return np.append(self.first[1:], self._size)[: len(self.first)]

    @functools.cached_property
    def ids(self) -> Array:  # type: ignore[override]
        return np.repeat(np.arange(len(self.first)), self.sizes)

    @functools.cached_property
    def starts(self) -> Array:
        """For each row, where its run starts."""
        return np.repeat(self.first, self.sizes)

    @functools.cached_property
    def ends(self) -> Array:
        return np.repeat(self._stops, self.sizes)

    def fold(self, operation: np.ufunc, values: Array, identity: Any) -> Array:
        if self._size <= FEW_ROWS:
            return super().fold(operation, values, identity)
        if (
            operation is np.add
            and values.dtype == np.int64
            and self._size < SHORT_RUN * len(self.first)
        ):
            sums = np.cumsum(values)  # what wraps around here comes out right in the differences
            sums = sums.take(self._stops - 1)
            sums[1:] -= sums[:-1].copy()
            return sums
        return operation.reduceat(values, self.first)


class Frames(Sets):
    """The rows from each start up to its end."""

    may_be_empty = True

    def __init__(self, starts: Array, ends: Array) -> None:
        self._starts, self._ends = starts, np.maximum(starts, ends)

    @functools.cached_property
    def sizes(self) -> Array:
        return np.asarray(self._ends - self._starts)

    def fold(self, operation: np.ufunc, values: Array, identity: Any) -> Array:
        if operation is np.add and values.dtype.kind != "f":
            sums = np.concatenate([np.zeros(1, values.dtype), np.cumsum(values)])
            return np.asarray(sums[self._ends] - sums[self._starts])
        found, longest = (
            np.full(len(self._starts), identity, values.dtype),
            int(self.sizes.max(initial=0)),
        )
        if longest <= SHORT_RUN:
            for step in range(longest):
                given = values.take(self._starts + step, mode="clip")
                operation(found, given, out=found, where=self.sizes > step)
            return found
        # Cut each frame into powers of two, since to subtract running sums would lose digits.
        places = self._starts.copy()
        for length in (2**bit for bit in range(longest.bit_length())):
            rows = np.flatnonzero((self.sizes & length) != 0)
            at = places[rows]
            found[rows], places[rows] = operation(found[rows], values[at]), at + length
            values = operation(values[:-length], values[length:])
        return found

    def members(self) -> Iterable[Array]:
        return map(np.arange, self._starts, self._ends)
