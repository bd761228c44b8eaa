"""Groups rows by their keys. Where near rows share keys, each batch is reduced by itself first."""

import functools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import codes, tables, vectors
from flowlaw.semantics.vector.relations.codes import Codes
from flowlaw.semantics.vector.relations.expressions import batches
from flowlaw.semantics.vector.relations.expressions.batches import Batch, Context
from flowlaw.semantics.vector.relations.expressions.totality import is_total
from flowlaw.semantics.vector.relations.operators import reductions
from flowlaw.semantics.vector.relations.operators.row_sets import Partition, Runs
from flowlaw.semantics.vector.relations.tables import Picked, Table
from flowlaw.semantics.vector.relations.vectors import Vector
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.expressions import Aggregation, Expr, Ref

SAMPLE_ROWS = 4096


def _classes(each: Iterable[Codes], size: int) -> Partition:
    alike = codes.combined(each, size)
    if codes.is_rising(alike.values):
        return Runs(np.flatnonzero(codes.starts_of_runs(alike.values)), size)
    groups = codes.grouped(alike)
    return Partition(groups.ids, groups.first)


def _groups(keys: Table, exprs: Sequence[Expr], is_whole: bool = False) -> Partition:
    """A text is not read if the numbers in the key already tell which row of its table it is in."""
    if not exprs:
        return Runs(np.zeros(1 if is_whole or keys.size else 0, np.int64), keys.size)
    texts = [i for i, expr in enumerate(exprs) if vectors.is_coded(expr.type)]
    numbers = [codes.of_equality(keys.vector(i)) for i in range(len(exprs)) if i not in texts]
    if numbers and any(_origin(keys, i) is not None for i in texts):
        groups = _classes(numbers, keys.size)
        leaders, numbers = groups.first[groups.ids], [Codes(groups.ids, max(len(groups.first), 1))]
        origins = {id(rows): rows for i in texts if (rows := _origin(keys, i)) is not None}
        settled = {key for key, rows in origins.items() if np.array_equal(rows[leaders], rows)}
        if not (texts := [i for i in texts if id(_origin(keys, i)) not in settled]):
            return groups
    return _classes([*numbers, *(codes.of_equality(keys.vector(i)) for i in texts)], keys.size)


def _origin(table: Table, index: int) -> Array | None:
    column = table.columns[index]
    return (
        column.rows if isinstance(column, Picked) and not isinstance(column.rows, slice) else None
    )


def _by_first(groups: Table, first: Array, size: int) -> Table:
    """Put a row for each group in the order of their first rows, which are below `size`."""
    if codes.is_rising(first):
        return groups
    return groups.picked(codes.order_of([Codes(first, size)], len(first)))


def _in_order(keys: Table, first: Array, outputs: Sequence[Vector]) -> Table:
    return _by_first(keys.picked(first).beside(Table(len(first), outputs)), first, keys.size)


def _cuts_between_groups(table: Table, key: Expr) -> list[int] | None:
    """Return cuts that part no group, if the rows are sorted by this key."""
    if not isinstance(key, Ref) or not (key.type.is_integral or key.type.is_moment):
        return None
    for rows in (table.picked(slice(0, SAMPLE_ROWS)), table):
        vector = rows.vector(key.index)
        if vector.valid is not None or not codes.is_rising(vector.values):
            return None
    at = np.searchsorted(vector.values, vector.values[batches.cuts(table.size)])
    return sorted(set(at.tolist()) - {0})


def _has_near_repeats(table: Table, keys: Sequence[Expr], context: Context) -> bool:
    sample = table.only(batches.reads(keys)).picked(slice(0, SAMPLE_ROWS))
    return 2 * len(_groups(batches.projected(sample, keys, context), keys).first) < SAMPLE_ROWS


def _by_batches(
    table: Table,
    keys: Sequence[Expr],
    calls: Sequence[Aggregation],
    reduce: Callable[[Batch, Partition], list[Vector]],
    context: Context,
    at: Sequence[int] | None = None,
) -> Table:
    """Return the keys of the groups of each batch, and what `reduce` gives for each of `calls`."""

    def work(batch: Batch, start: int) -> Table:
        sets = _groups(batches.projected(batch.table, keys, context), keys)
        columns = [*reduce(batch, sets), Vector(dt.BIGINT, sets.first + start)]
        return _by_first(Table(len(sets.first), columns), sets.first, batch.size)

    pieces = batches.in_batches(work, table, [*keys, *calls], context, at)
    found = tables.concatenated(pieces, range(len(calls) + 1))
    leaders = table.only(batches.reads(keys)).picked(found.vector(len(calls)).values)
    return batches.projected(leaders, keys, context).beside(Table(found.size, found.columns[:-1]))


def _in_two_steps(
    table: Table, keys: Sequence[Expr], calls: Sequence[Aggregation], context: Context
) -> Table:
    each = [reductions.parts_of(call) or () for call in calls]
    parts = list(dict.fromkeys(part for some in each for part in some))

    def reduce(batch: Batch, sets: Partition) -> list[Vector]:
        return [reductions.part(part, batch, sets) for part in parts]

    partial = _by_batches(table, keys, parts, reduce, context)
    given = Table(partial.size, partial.columns[: len(keys)])
    sets = _groups(given, keys)
    merged = {
        part: reductions.merged(part, partial.vector(i), sets)
        for i, part in enumerate(parts, len(keys))
    }
    outputs = [
        reductions.finished(call, [merged[part] for part in some], context)
        for call, some in zip(calls, each, strict=True)
    ]
    return _in_order(given, sets.first, outputs)


def aggregated(
    table: Table,
    keys: Sequence[Expr],
    calls: Sequence[Aggregation],
    is_whole: bool,
    context: Context,
) -> Table:
    """Return the keys of each group, followed by the value of each call."""
    if table.size > batches.BATCH_ROWS and all(map(is_total, keys)):
        if keys and (at := _cuts_between_groups(table, keys[0])):
            reduce = functools.partial(reductions.reduced, calls)
            return _by_batches(table, keys, calls, reduce, context, at)
        can_merge = all(reductions.parts_of(call) and not call.is_distinct for call in calls)
        if can_merge and _has_near_repeats(table, keys, context):
            return _in_two_steps(table, keys, calls, context)
    given = batches.projected(table, keys, context)
    sets = _groups(given, keys, is_whole)
    return _in_order(given, sets.first, reductions.reduced(calls, Batch(table, context), sets))
