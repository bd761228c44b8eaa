"""Large examples for tables: many values in each column, among them those that the job tests."""

import itertools
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from flowlaw.generators.data.large import EXTREME, Large, LargeExamples
from flowlaw.generators.data.tables import START, Tables
from flowlaw.semantics.vector.columns import Column, from_python
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.tables import fits
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType

SMALL_EXAMPLES, DAYS = 40, 100_000
SHARE_OF_TESTED, SHARE_OF_ODD = 0.6, 0.03


def _numbered(number: int, kind: DataType, shape: str) -> Any:
    """Return the value of a type that has this number, or None if the type has few values."""
    if kind.is_integral:
        highest = kind.bounds[-1]
        return (
            highest - number % 8 if shape == EXTREME and number % 50 == 0 else number % highest + 1
        )
    if kind.is_floating or kind.is_decimal:  # sums of quarters are exact in any order
        value = (number % 2**16 + 1) / 4 if kind.is_floating else Decimal(number + 1)
        return value if fits(value, kind) else None
    if kind.is_moment:
        moment = START + timedelta(number % DAYS)
        return moment.date() if kind is dt.DATE else moment
    return f"w{number}" if kind is dt.STRING else None


class LargeTables(LargeExamples):
    def __init__(self, source: Tables, seed: int) -> None:
        super().__init__(source.inputs, source.constants, seed)
        self._source = source
        drawn = filter(None, itertools.islice(source.examples(seed), SMALL_EXAMPLES))
        self._small = [layout.records for layout, _ in drawn]

    def _dataset(self, given: Input, pool: Sequence[object], shape: str, rows: int) -> Column:
        if given.table is None:
            return super()._dataset(given, pool, shape, rows)
        index = next(i for i, x in enumerate(self.inputs) if x is given)
        if not (small := [row for records in self._small for row in records[index]]):
            return from_python([])  # nothing reads it
        cells = [self._cells(index, c, small, shape, rows) for c in range(len(small[0]))]
        records = list(zip(*cells, strict=True))
        is_bound = given.table.keys or given.table.conditions or any(given.table.lengths)
        return from_python(given.admitted(records) if is_bound else records)

    def _cells(self, index: int, column: int, small: list[Any], shape: str, rows: int) -> list[Any]:
        table, pool = self._source.tables[index], [row[column] for row in small]
        kind, is_key = table.schema.parts[column], (column,) in table.keys
        if not is_key and len(set(map(repr, pool))) == 1:
            return pool[:1] * rows
        ranks = (
            self.numbers.permutation(rows) if is_key else self._ranks(shape, rows, rows // 2 + 1)
        )
        share = SHARE_OF_TESTED if self._source.pools((index, column), kind)[0] else SHARE_OF_ODD
        is_small = self.numbers.random(rows) < (0 if is_key else share)
        values = {rank: _numbered(rank, kind, shape) for rank in set(ranks.tolist())}
        picks = self.numbers.integers(0, len(pool), rows).tolist()
        return [
            pool[pick] if small or values[rank] is None else values[rank]
            for rank, small, pick in zip(ranks.tolist(), is_small.tolist(), picks, strict=True)
        ]

    def draw(self, shape: str, rows: int) -> Large | None:
        """Rows whose foreign key has no match are left out."""
        if (large := super().draw(shape, rows)) is None or not self._source.links:
            return large
        records, before = [column.to_python() for column in large.data], None
        while before != (before := sum(map(len, records))):
            for child, columns, parent, targets in self._source.links:
                known = {tuple(row[c] for c in targets) for row in records[parent]}
                keyed = ((row, tuple(row[c] for c in columns)) for row in records[child])
                records[child] = [row for row, key in keyed if None in key or key in known]
        parts = (
            self._parts(x, len(some), shape) for x, some in zip(self.inputs, records, strict=True)
        )
        return Large(tuple(map(from_python, records)), tuple(parts))
