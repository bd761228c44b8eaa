"""Aggregate functions on sets of rows: the groups of a key, or the frames of a window."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from flowlaw.semantics.relations.evaluation import reduced_values
from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import codes, numbers, vectors
from flowlaw.semantics.vector.relations.batches import Batch
from flowlaw.semantics.vector.relations.numbers import Exact
from flowlaw.semantics.vector.relations.tables import Table
from flowlaw.semantics.vector.relations.vectors import WIDE, Vector, is_exact
from flowlaw.spec.functions.aggregates import REDUCTIONS
from flowlaw.spec.functions.row_functions import Context
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Aggregation, Direction

_SPREADS = ("var_pop", "var_samp", "stddev_pop", "stddev_samp")
FEW_ROWS = 1024  # up to which a spread is rounded just as in the reference


class Sets(ABC):
    """Sets of the rows of a batch."""

    ids: Array | None = None  # the set of each row, if each is in just one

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
    ids: Array

    def __init__(self, ids: Array, number: int) -> None:
        self.ids, self.number = ids, number

    @functools.cached_property
    def sizes(self) -> Array:
        if self.number == 1:
            return np.array([len(self.ids)])
        return np.bincount(self.ids, minlength=self.number)

    def fold(self, operation: np.ufunc, values: Array, identity: Any) -> Array:
        found = np.full(self.number, identity, values.dtype)
        # numpy would add a few floats in another order than the reference does.
        if self.number == 1 and len(values) > FEW_ROWS:
            found[0] = operation.reduce(values, initial=identity)
        else:
            operation.at(found, self.ids, values)
        return found

    def members(self) -> Iterable[Array]:
        order = codes.order_of([codes.Codes(self.ids, max(self.number, 1))], len(self.ids))
        return np.split(order, np.cumsum(self.sizes))[:-1]


def _blanked(values: Array, mask: Array | None, blank: Any) -> Array:
    return values if mask is None else np.where(mask, values, blank)


def total(vector: Vector, mask: Array | None, sets: Sets) -> Vector:
    """Return sums that are exact, and may be too large for their type."""
    if vector.type.is_floating:
        with np.errstate(all="ignore"):
            found = sets.fold(np.add, _blanked(vector.values, mask, -0.0), -0.0)
    else:
        digits = _blanked(vector.values, mask, 0)
        digits = digits if digits.dtype == object else digits.astype(np.int64, copy=False)
        if digits.dtype == object or vector.magnitude * len(vector) < WIDE:
            found = sets.fold(np.add, digits, 0)
        else:
            high, low = (sets.fold(np.add, half, 0) for half in (digits >> 32, digits & 2**32 - 1))
            found = vectors.narrowed(high.astype(object) * 2**32 + low.astype(object))
    return Vector(vector.type, found, _where_any(mask, sets))


def _where_any(mask: Array | None, sets: Sets) -> Array | None:
    found = sets.count(mask) > 0
    return None if found.all() else found


def extreme(name: str, vector: Vector, mask: Array | None, sets: Sets) -> Vector:
    """Return the `min` or `max` of each set. Of equal values, such as zeros, it is the first."""
    values, is_max = vector.values, name == "max"
    blank: float | None = None
    if vector.is_machine_integer or vector.type is dt.BOOLEAN:
        values, blank = values.astype(np.int64, copy=False), -WIDE if is_max else WIDE - 1
    elif (
        vector.type.is_floating and not (np.isnan(values) | (values.view(np.int64) == -WIDE)).any()
    ):
        blank = -math.inf if is_max else math.inf
    if blank is None:
        ranks = codes.ranks(vector, Direction(is_max))
        return _first_by(ranks * len(vector) + np.arange(len(vector)), vector, mask, sets)
    found = sets.fold(np.maximum if is_max else np.minimum, _blanked(values, mask, blank), blank)
    found = _blanked(found, valid := _where_any(mask, sets), 0)
    return Vector(vector.type, found.astype(vector.values.dtype, copy=False), valid)


def _first_by(places: Array, vector: Vector, mask: Array | None, sets: Sets) -> Vector:
    """Return the value in the least place of each set. A place is a row, modulo their number."""
    best = sets.fold(np.minimum, _blanked(places, mask, WIDE - 1), WIDE - 1)
    rows = np.where(best < WIDE - 1, best % max(len(vector), 1), -1)
    return vectors.padded(vector, rows, vector.type)


def _spread(name: str, vector: Vector, mask: Array | None, sets: Sets) -> Vector:
    counts = sets.count(mask)
    with np.errstate(all="ignore"):
        gaps = vector.values - (total(vector, mask, sets).values / counts)[sets.ids]
        squares = total(Vector(vector.type, gaps * gaps), mask, sets).values
        degrees = counts - name.endswith("samp")
        found = squares / degrees
        return Vector(dt.DOUBLE, np.sqrt(found) if "stddev" in name else found, degrees > 0)


@functools.lru_cache(maxsize=256)
def parts_of(call: Aggregation) -> tuple[Aggregation, ...] | None:
    """Return the counts, totals and extremes from which `call` follows, if there are such."""
    if call.name in ("count", "min", "max"):
        return (call,)
    given = call.args[-1].type
    if call.name not in ("sum", "avg") or vectors.is_coded(given) or vectors.is_coded(call.type):
        return None
    if call.is_distinct and given.is_floating:  # it matters which of two zeros is kept
        return None
    summed = call.but(name="total", type=given)
    return summed, call.but(name="count", type=dt.BIGINT, nullable=False)


def _operands(call: Aggregation, batch: Batch) -> tuple[list[Vector], Array | None]:
    """Return the arguments, and the rows that count."""
    mask = None if call.args[0] is x.TRUE else batch.value(call.args[0]).truth
    args = [batch.value_where(arg, mask) for arg in call.args[1:]]
    if call.name == "total" or REDUCTIONS[call.name].skips_nulls:
        mask = functools.reduce(vectors.both, (arg.valid for arg in args), mask)
    return args, mask


def part(call: Aggregation, batch: Batch, sets: Sets) -> Vector:
    """Compute one of `parts_of`."""
    args, mask = _operands(call, batch)
    if call.is_distinct and call.name in ("count", "total"):
        assert sets.ids is not None
        rows = np.arange(batch.size) if mask is None else np.flatnonzero(mask)
        own = [codes.of_equality(arg.take(rows)) for arg in args]
        alike = codes.combined([codes.Codes(sets.ids[rows], len(sets.sizes)), *own], len(rows))
        mask = np.zeros(batch.size, bool)
        mask[rows[codes.grouped(alike).first]] = True
    if call.name == "count":
        return Vector(dt.BIGINT, sets.count(mask))
    return (
        total(args[0], mask, sets)
        if call.name == "total"
        else extreme(call.name, args[0], mask, sets)
    )


def merged(call: Aggregation, partial: Vector, sets: Sets) -> Vector:
    """Combine the values that `part` has given for several batches."""
    if call.name in ("count", "total"):
        return total(partial, partial.valid, sets)
    return extreme(call.name, partial, partial.valid, sets)


def finished(call: Aggregation, parts: Sequence[Vector], context: Context) -> Vector:
    """Return the value of `call` from those of its parts."""
    if len(parts) == 1:
        return parts[0]
    sums, counts = parts[0], np.maximum(parts[1].values, 1)
    if not is_exact(sums.type):
        return Vector(call.type, sums.values / counts, sums.valid) if call.name == "avg" else sums
    number = Exact.of(sums)
    if call.type is dt.DOUBLE:
        return Vector(call.type, number.as_doubles(counts), sums.valid)
    if call.name == "avg":
        number = numbers.quotient(number, Exact.of(Vector(dt.BIGINT, counts)), call.type.scale)
    found, outside = numbers.fitted(number, call.type, len(sums))
    if outside is None or not outside.any():
        return found.masked(sums.valid)
    # The function itself wraps, fails or gives null, for a group of just this one value.
    rows = np.flatnonzero(outside)
    large = Vector(call.type, np.broadcast_to(number.digits, len(sums))[rows]).to_python()
    own = vectors.from_python([reduced_values(call, [(v,)], context) for v in large], call.type)
    return vectors.chosen(outside, vectors.spread(own, rows, len(sums)), found.masked(sums.valid))


def reduced(calls: Sequence[Aggregation], batch: Batch, sets: Sets) -> list[Vector]:
    part_of = functools.cache(lambda call: part(call, batch, sets))
    return [
        finished(call, list(map(part_of, parts)), batch.context)
        if (parts := parts_of(call)) and not (call.is_distinct and sets.ids is None)
        else _in_one_piece(call, batch, sets)
        for call in calls
    ]


def _in_one_piece(call: Aggregation, batch: Batch, sets: Sets) -> Vector:
    args, mask = _operands(call, batch)
    if not call.is_distinct:
        if call.name == "nth" and call.detail in (0, -1):
            rows = np.arange(batch.size)
            places = rows if call.detail == 0 else rows - rows * batch.size
            return _first_by(places, args[0], mask, sets)
        if call.name in _SPREADS and sets.ids is not None and batch.size > FEW_ROWS:
            return _spread(call.name, args[0], mask, sets)
    given = Table(batch.size, [arg.masked(mask) for arg in args]).rows()
    counted = (rows if mask is None else rows[mask[rows]] for rows in sets.members())
    found = [
        reduced_values(call, [given[i] for i in rows.tolist()], batch.context) for rows in counted
    ]
    return vectors.from_python(found, call.type)
