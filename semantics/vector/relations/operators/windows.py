"""Window functions, on all partitions at once."""

import functools
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import codes, vectors
from flowlaw.semantics.vector.relations.expressions import batches
from flowlaw.semantics.vector.relations.expressions.batches import Batch, Context
from flowlaw.semantics.vector.relations.expressions.totality import is_total
from flowlaw.semantics.vector.relations.operators import reductions
from flowlaw.semantics.vector.relations.operators.row_sets import Frames, Runs
from flowlaw.semantics.vector.relations.tables import Picked, Table
from flowlaw.semantics.vector.relations.vectors import DAY, WIDE, Column, Vector
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Over

ROWS_WORTH_PRUNING = 4  # for each row that is kept
LONGER = 6  # than other batches, so that each has many rows of a partition


def is_covered(window: Over) -> bool:
    """Whether the window can run on columns."""
    counts_rows, low, high = window.span
    if not counts_rows and any(
        _step(offset, window.order[0].type) is None for offset in (low, high) if offset
    ):
        return False
    # A row that is in no frame must not fail.
    holds_its_row = all(
        not end or (end > type(end)()) == side for side, end in enumerate((low, high))
    )
    reads_all = holds_its_row and window.function.name != "shift"
    return reads_all or all(map(is_total, window.function.args))


def _step(offset: Any, kind: DataType) -> int | None:
    """Return the offset of a range in the units in which `kind` is held, if it is whole in them."""
    if isinstance(offset, timedelta) and kind.is_moment:
        count, rest = divmod(offset // timedelta.resolution, DAY if kind is dt.DATE else 1)
        return None if rest else count
    if isinstance(offset, timedelta | float) or not (vectors.is_exact(kind) or kind is dt.DATE):
        return None
    top, bottom = offset.as_integer_ratio()
    count, rest = divmod(top * 10**kind.scale, bottom)
    return None if rest else int(count)


class _Sorted:
    """A table in the order of one window's partitions and keys."""

    def __init__(self, table: Table, window: Over, context: Context) -> None:
        given = batches.computed(table, window.args[1:], context)
        count = len(window.partition)
        outer = [digit for vector in given[:count] for digit in codes.of_order(vector)]
        each = map(codes.of_order, given[count:], window.directions)
        self._inner = [digit for digits in each for digit in digits]
        self.order = codes.order_of([*outer, *self._inner], table.size)
        self._is_new = codes.changes(outer, self.order)
        self.parts = Runs(np.flatnonzero(self._is_new), table.size)
        self.batch, self._keys = Batch(table.picked(self.order), context), given[count:]

    @functools.cached_property
    def ties(self) -> Runs:
        is_new = self._is_new | codes.changes(self._inner, self.order)
        return Runs(np.flatnonzero(is_new), len(is_new))

    def values(self, window: Over) -> Vector:
        function, (counts_rows, low, high) = window.function, window.span
        if function.name == "shift":
            return self._shifted(function)
        if (ranks := self._ranks(function)) is not None:
            return Vector(window.type, ranks)
        if low is None and high is None:
            return reductions.reduced([function], self.batch, self.parts)[0].take(self.parts.ids)
        bound = self._row_bound if counts_rows else functools.partial(self._range_bound, window)
        starts = self.parts.starts if low is None else bound(low, 0)
        ends = self.parts.ends if high is None else bound(high, 1)
        if counts_rows:
            return reductions.reduced([function], self.batch, Frames(starts, ends))[0]
        shared = Frames(starts[self.ties.first], ends[self.ties.first])
        return reductions.reduced([function], self.batch, shared)[0].take(self.ties.ids)

    def _ranks(self, function: x.Aggregation) -> Any:
        parts, size = self.parts, self.batch.size
        match function.name:
            case "row_number":
                return np.arange(1, size + 1) - parts.starts
            case "rank":
                return self.ties.starts - parts.starts + 1
            case "dense_rank":
                return self.ties.ids - self.ties.ids[parts.starts] + 1
            case "percent_rank":
                others = np.maximum(parts.ends - parts.starts - 1, 1)
                return (self.ties.starts - parts.starts) / others
            case "cume_dist":
                return (self.ties.ends - parts.starts) / (parts.ends - parts.starts)
            case "ntile":
                place = np.arange(size) - parts.starts
                least, larger = np.divmod(parts.ends - parts.starts, function.detail)
                is_in_larger = place < larger * (least + 1)
                later = (place - larger) // np.maximum(least, 1)
                return np.where(is_in_larger, place // (least + 1), later) + 1
        return None

    def _shifted(self, function: x.Aggregation) -> Vector:
        offset, (counts, value, default) = function.detail, map(self.batch.value, function.args)
        if not offset:
            return value
        counted = np.flatnonzero(counts.truth)
        before = np.cumsum(counts.truth) - (counts.truth if offset < 0 else 1)
        places = before + offset
        is_real = (places >= 0) & (places < len(counted))
        rows = counted.take(places, mode="clip") if len(counted) else np.zeros_like(places)
        is_real &= (rows >= self.parts.starts) & (rows < self.parts.ends)
        return vectors.chosen(is_real, value.take(rows), default)

    def _row_bound(self, offset: int, side: int) -> Array:
        size = self.batch.size
        places = np.arange(size) + (max(min(int(offset), size), -size) + side)
        return np.asarray(np.clip(places, self.parts.starts, self.parts.ends))

    def _range_bound(self, window: Over, offset: Any, side: int) -> Array:
        tied = self.ties.ends if side else self.ties.starts
        if not offset:
            return tied
        key, direction = self._keys[0].take(self.order), window.directions[0]
        low, high = vectors.bounds(key.values)
        step = _step(offset, key.type) or 0
        # The partitions lie on one line, each with room at both ends for nulls and for overshoots.
        width = high - low + 5
        is_wide = max(width * len(self.parts.first), key.magnitude) + width + abs(step) >= WIDE
        storage = object if is_wide else np.int64
        values, bases = key.values.astype(storage), self.parts.ids.astype(storage) * width
        own = (high - values if direction.is_descending else values - low) + 2
        sought = bases + np.minimum(np.maximum(own + step, 1), width - 2)
        own[~key.present] = 0 if direction.has_nulls_first else width - 1
        found = np.searchsorted(bases + own, sought, "right" if side else "left")
        return np.where(key.present, found, tied)


def pruned(table: Table, window: Over, most: int, context: Context) -> Table:
    """Drop rows that are behind `most` others of their partition, where that is cheap to see."""
    if not window.order:
        return table
    exprs = (*window.partition, window.order[0])

    def work(batch: Batch, start: int) -> Array:
        return _contenders(batch, window, most) + start

    if at := batches.cuts(table.size, LONGER):
        table = table.picked(np.concatenate(batches.in_batches(work, table, exprs, context, at)))
    return table.picked(_contenders(Batch(table, context), window, most))


def _contenders(batch: Batch, window: Over, most: int) -> Array:
    """Deal the rows to `most` hands. A row behind the best of every hand is out."""
    keys = (codes.of_equality(batch.value(key)) for key in window.partition)
    ids, span = codes.combined(keys, batch.size)
    if span * most * ROWS_WORTH_PRUNING > batch.size:
        groups = codes.grouped(codes.Codes(ids, span))
        ids, span = groups.ids, max(groups.count, 1)
    if span * most * ROWS_WORTH_PRUNING > batch.size:
        return np.arange(batch.size)
    values = codes.leading(batch.value(window.order[0]), window.directions[0])
    best = np.full((most, span), WIDE - 1)
    for hand in range(most):
        np.minimum.at(best[hand], ids[hand::most], values[hand::most])
    return np.flatnonzero(values <= best.max(axis=0).take(ids))


def windowed(table: Table, windows: Sequence[Over | None], context: Context) -> Table:
    """Return the rows with the value of each window, in the order of the last sort."""
    alike: dict[Any, list[Over]] = {}
    for window in filter(None, windows):
        alike.setdefault((window.args[1:], window.directions), []).append(window)
    made: dict[Over | None, Column] = {}
    found, order = table, None
    for some in alike.values():
        rows = _Sorted(table, some[0], context)
        if order is not None:
            places = np.empty_like(order)
            places[order] = np.arange(table.size)
            made = {w: Picked(column, places[rows.order]) for w, column in made.items()}
        made |= {window: rows.values(window) for window in some}
        found, order = rows.batch.table, rows.order
    return found.beside(Table(table.size, list(map(made.get, windows))))
