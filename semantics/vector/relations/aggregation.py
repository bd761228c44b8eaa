"""Groups rows by their keys. Where near rows share keys, each batch is reduced by itself first."""

from collections.abc import Iterable, Sequence

import numpy as np

from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import batches, codes, reductions, tables, vectors
from flowlaw.semantics.vector.relations.batches import Batch, Context
from flowlaw.semantics.vector.relations.codes import Codes
from flowlaw.semantics.vector.relations.row_sets import SHORT_RUN, Partition, Runs
from flowlaw.semantics.vector.relations.tables import Picked, Table
from flowlaw.semantics.vector.relations.totality import is_total
from flowlaw.semantics.vector.relations.vectors import Vector
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.expressions import Aggregation, Expr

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


def _has_near_repeats(table: Table, keys: Sequence[Expr], context: Context) -> bool:
    if not keys or not all(map(is_total, keys)):
        return not keys
    sample = table.only(batches.reads(keys)).picked(slice(0, SAMPLE_ROWS))
    groups = _groups(batches.projected(sample, keys, context), keys)
    # Runs are cheap to find among all rows, so only long ones are worth a second pass.
    return len(groups.first) * (SHORT_RUN if isinstance(groups, Runs) else 2) < SAMPLE_ROWS


def aggregated(
    table: Table,
    keys: Sequence[Expr],
    calls: Sequence[Aggregation],
    is_whole: bool,
    context: Context,
) -> Table:
    """Return the keys of each group, followed by the value of each call."""
    each = [None if call.is_distinct else reductions.parts_of(call) for call in calls]
    if (
        table.size <= batches.BATCH_ROWS
        or None in each
        or not _has_near_repeats(table, keys, context)
    ):
        given = batches.projected(table, keys, context)
        sets = _groups(given, keys, is_whole)
        return _in_order(given, sets.first, reductions.reduced(calls, Batch(table, context), sets))
    parts = list(dict.fromkeys(part for some in each for part in some or ()))

    def partial(batch: Batch, start: int) -> Table:
        """Return the first row of each group, and its parts."""
        sets = _groups(batches.projected(batch.table, keys, context), keys, is_whole)
        found = [reductions.part(part, batch, sets) for part in parts]
        return _by_first(
            Table(len(sets.first), [Vector(dt.BIGINT, sets.first + start), *found]),
            sets.first,
            batch.size,
        )

    whole = tables.concatenated(
        batches.in_batches(partial, table, [*keys, *parts], context), range(1 + len(parts))
    )
    leaders = table.only(batches.reads(keys)).picked(whole.vector(0).values)
    given = batches.projected(leaders, keys, context)
    sets = _groups(given, keys, is_whole)
    merged = {
        part: reductions.merged(part, whole.vector(i), sets) for i, part in enumerate(parts, 1)
    }
    outputs = [
        reductions.finished(call, [merged[part] for part in some or ()], context)
        for call, some in zip(calls, each, strict=True)
    ]
    return _in_order(given, sets.first, outputs)
