"""Finds the pairs of rows of two tables whose keys are equal."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowlaw.semantics.vector import keys as key_tables
from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import codes, vectors
from flowlaw.semantics.vector.relations.expressions import batches
from flowlaw.semantics.vector.relations.expressions.batches import Context
from flowlaw.semantics.vector.relations.operators import filters
from flowlaw.semantics.vector.relations.operators.filters import Test
from flowlaw.semantics.vector.relations.tables import Table
from flowlaw.semantics.vector.relations.vectors import Vector
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Expr

MOST_PAIRS = 2**20  # that are listed at once, unless one row has more
SLOTS_PER_ROW, MOST_SPARE_SLOTS = 64, 2**23  # to clear so many costs less than to hash
Pairs = tuple[Array, Array]


class Key(NamedTuple):
    left: Expr
    right: Expr
    matches_null: bool

    @property
    def swapped(self) -> "Key":
        return Key(self.right, self.left, self.matches_null)


@functools.lru_cache(maxsize=1024)
def key_in(test: Expr) -> Key | None:
    """Return the two sides of an equality between columns."""
    if isinstance(test, x.Call) and test.name in ("=", "<=>"):
        a, b = test.args
        if a.reads and b.reads and (a.type.name, a.type.scale) == (b.type.name, b.type.scale):
            return Key(a, b, test.name == "<=>")
    return None


def sieves(keys: Sequence[Key], left: Table, rows: int, context: Context) -> list[Test]:
    """Return tests for a right side of so many rows. A row that fails one has no match."""
    found = []
    for key in keys:
        if not (key.matches_null or vectors.is_coded(key.left.type) or key.left.type.is_floating):
            (given,) = batches.computed(left, [key.left], context)
            if (sieve := filters.sieve_of(given, rows)) is not None:
                found.append(Test(key.right, sieve))
    return found


class _Side(NamedTuple):
    rows: Array | None  # those that may have a match, or None for all
    size: int
    keys: list[Vector]

    @staticmethod
    def of(table: Table, rows: Array | None, keys: Sequence[Key], context: Context) -> "_Side":
        exprs = [key.left for key in keys]
        table = table if rows is None else table.only(batches.reads(exprs)).picked(rows)
        given, valid = batches.computed(table, exprs, context), None
        for key, vector in zip(keys, given, strict=True):
            valid = valid if key.matches_null else vectors.both(valid, vector.valid)
        if valid is None:
            return _Side(rows, table.size, given)
        kept = np.flatnonzero(valid)
        return _Side(kept if rows is None else rows[kept], len(kept), [v.take(kept) for v in given])

    @property
    def is_sorted_key(self) -> bool:
        """Whether it is plain to see that no key repeats."""
        values = [key.values for key in self.keys[:1] if key.is_machine_integer]
        return any(all((v[1:] > v[:-1]).all() for v in (own[:64], own)) for own in values)

    def among(self, places: Array) -> Array:
        return places if self.rows is None else self.rows[places]


class Matching:
    """One side fills a table with a slot for each key, and the other looks there.

    The smaller side fills it, unless only the other is known to need just one row in each slot.
    """

    def __init__(self, left: Table, right: Table, keys: Sequence[Key], context: Context) -> None:
        self._is_swapped, self._left_size = left.size < right.size, left.size
        large, small, others = left, right, [key.swapped for key in keys]
        if self._is_swapped:
            large, small, keys, others = right, left, others, list(keys)
        rows = None
        if large.size > max(4 * small.size, filters.ROWS_WORTH_A_SIEVE):
            plain = [key for key in others if isinstance(key.right, x.Ref)]
            tests = sieves(plain, small, large.size, context)
            rows = filters.passing(large, tests, context) if tests else None
        self._seeker = _Side.of(large, rows, keys, context)
        self._holder = _Side.of(small, None, others, context)
        if (
            self._seeker.size <= 4 * self._holder.size
            and self._seeker.is_sorted_key
            and not self._holder.is_sorted_key
        ):
            self._seeker, self._holder, self._is_swapped = (
                self._holder,
                self._seeker,
                not self._is_swapped,
            )
        size, pairs = (
            self._seeker.size + self._holder.size,
            zip(self._seeker.keys, self._holder.keys, strict=True),
        )
        joint = codes.combined((codes.of_equality(vectors.concatenated(p)) for p in pairs), size)
        is_direct = joint.span <= max(4 * size, min(SLOTS_PER_ROW * (size + 512), MOST_SPARE_SLOTS))
        slots, self._span = joint if is_direct else codes.numbered(joint.values)
        self._sought, self._held = slots[: self._seeker.size], slots[self._seeker.size :]

    def left_rows(self) -> Array:
        """Return whether each left row has a match."""
        side, own, other = (
            (self._holder, self._held, self._sought)
            if self._is_swapped
            else (self._seeker, self._sought, self._held)
        )
        marks, found = np.zeros(self._span, bool), np.zeros(self._left_size, bool)
        marks[other] = True
        found[slice(None) if side.rows is None else side.rows] = marks[own]
        return found

    def pairs(self) -> Iterator[Pairs]:
        """Yield left and right rows, in one or more runs."""
        for sought, held in self._places():
            pair = self._seeker.among(sought), self._holder.among(held)
            yield pair[::-1] if self._is_swapped else pair

    def _places(self) -> Iterator[Pairs]:
        numbers = np.arange(1, len(self._held) + 1)
        table = np.zeros(self._span, np.min_scalar_type(len(numbers)))
        table[self._held] = numbers
        found, own = table[self._sought], table[self._held]
        hits = np.flatnonzero(found != 0)
        found = (found if len(hits) == len(found) else found[hits]).astype(np.int64)
        if np.array_equal(own, numbers):  # no key repeats
            found -= 1
            yield hits, found
            return
        own = own.astype(np.int64)
        order = key_tables.stable_order(own, len(numbers) + 1)
        sizes = np.bincount(own, minlength=len(numbers) + 1)
        starts, counts = (np.cumsum(sizes) - sizes)[found], sizes[found]
        ends = np.cumsum(counts)
        cuts = np.searchsorted(
            ends, np.arange(MOST_PAIRS, ends[-1] if len(ends) else 0, MOST_PAIRS)
        )
        for run in itertools.starmap(slice, itertools.pairwise([0, *cuts, len(hits)])):
            yield np.repeat(hits[run], counts[run]), order[ranges(starts[run], counts[run])]


def ranges(starts: Array, counts: Array) -> Array:
    """Return `counts[i]` numbers from `starts[i]` on, for each `i` in turn."""
    found = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    found += np.arange(len(found))
    return found
