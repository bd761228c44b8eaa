"""Groups rows by their keys. Few groups are reduced batch by batch, and the results merged."""

from collections.abc import Sequence

import numpy as np

from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.keys import Groups
from flowlaw.semantics.vector.relations import batches, codes, reductions, tables, vectors
from flowlaw.semantics.vector.relations.batches import BATCH_ROWS, Batch
from flowlaw.semantics.vector.relations.codes import Codes
from flowlaw.semantics.vector.relations.reductions import Partition
from flowlaw.semantics.vector.relations.tables import Picked, Table
from flowlaw.semantics.vector.relations.totality import is_total
from flowlaw.spec.functions.row_functions import Context
from flowlaw.spec.relations.expressions import Aggregation, Expr

SAMPLE_ROWS = 4096


def _groups(keys: Table, exprs: Sequence[Expr]) -> Groups:
    """A text is not read if the numbers in the key already tell which row of its table it is in."""
    texts = [i for i, expr in enumerate(exprs) if vectors.is_coded(expr.type)]
    numbers = [codes.of_equality(keys.vector(i)) for i in range(len(exprs)) if i not in texts]
    if numbers and any(_origin(keys, i) is not None for i in texts):
        groups = codes.grouped(codes.combined(numbers, keys.size))
        leaders, numbers = groups.first[groups.ids], [Codes(groups.ids, max(groups.count, 1))]
        origins = {id(rows): rows for i in texts if (rows := _origin(keys, i)) is not None}
        settled = {key for key, rows in origins.items() if np.array_equal(rows[leaders], rows)}
        if not (texts := [i for i in texts if id(_origin(keys, i)) not in settled]):
            return groups
    each = [*numbers, *(codes.of_equality(keys.vector(i)) for i in texts)]
    return codes.grouped(codes.combined(each, keys.size))


def _origin(table: Table, index: int) -> Array | None:
    column = table.columns[index]
    return (
        column.rows if isinstance(column, Picked) and not isinstance(column.rows, slice) else None
    )


def _partitioned(keys: Table, exprs: Sequence[Expr], is_whole: bool) -> tuple[Partition, Array]:
    """Return the groups, and the first row of each."""
    if is_whole:
        return Partition(np.broadcast_to(np.int64(0), keys.size), 1), np.zeros(1, np.int64)
    groups = _groups(keys, exprs)
    return Partition(groups.ids, groups.count), groups.first


def _in_order(keys: Table, first: Array, outputs: Sequence[vectors.Vector]) -> Table:
    """Return the keys and outputs of the groups, in the order of their first rows."""
    found = keys.picked(first).beside(Table(len(first), outputs))
    if codes.is_rising(first):
        return found
    return found.picked(codes.order_of([Codes(first, keys.size)], len(first)))


def _has_few_groups(table: Table, keys: Sequence[Expr], context: Context) -> bool:
    if not all(map(is_total, keys)):
        return False
    sample = table.only(batches.reads(keys)).sample(SAMPLE_ROWS)
    return (
        not keys or 2 * _groups(batches.projected(sample, keys, context), keys).count < SAMPLE_ROWS
    )


def aggregated(
    table: Table,
    keys: Sequence[Expr],
    calls: Sequence[Aggregation],
    is_whole: bool,
    context: Context,
) -> Table:
    """Return the keys of each group, followed by the value of each call."""
    each = [None if call.is_distinct else reductions.parts_of(call) for call in calls]
    if table.size <= BATCH_ROWS or None in each or not _has_few_groups(table, keys, context):
        given = batches.projected(table, keys, context)
        sets, first = _partitioned(given, keys, is_whole)
        return _in_order(given, first, reductions.reduced(calls, Batch(table, context), sets))
    parts = list(dict.fromkeys(part for some in each for part in some or ()))

    def partial(batch: Batch, _start: int) -> Table:
        given = Table(batch.size, list(map(batch.value, keys)))
        sets, first = _partitioned(given, keys, is_whole)
        found = _in_order(given, first, [reductions.part(part, batch, sets) for part in parts])
        return Table(found.size, list(map(found.vector, range(len(found.columns)))))

    pieces = batches.in_batches(partial, table, [*keys, *parts], context)
    whole = tables.concatenated(pieces, range(len(keys) + len(parts)))
    given = Table(whole.size, whole.columns[: len(keys)])
    sets, first = _partitioned(given, keys, is_whole)
    merged = {
        part: reductions.merged(part, whole.vector(i), sets)
        for i, part in enumerate(parts, len(keys))
    }
    outputs = [
        reductions.finished(call, [merged[part] for part in some or ()], context)
        for call, some in zip(calls, each, strict=True)
    ]
    return _in_order(given, first, outputs)
