"""Columns side by side. Choosing rows moves only their numbers, until a value is needed."""

import functools
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from flowlaw.semantics.vector.columns import Array, Index
from flowlaw.semantics.vector.relations import vectors
from flowlaw.semantics.vector.relations.vectors import Column, Vector
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType

Row = tuple[Any, ...]
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Picked(Column):
    """Some rows of another column. A slice has a start and a stop, and no step."""

    def __init__(self, source: Column, rows: Index) -> None:
        self.source, self.rows = source, rows

    def take(self, rows: Index) -> Vector:
        return self.source.take(_among(self.rows, rows))


class Positions(Column):
    """The number of each row."""

    def take(self, rows: Index) -> Vector:
        return Vector(
            dt.BIGINT, np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        )


def _among(first: Index, then: Index) -> Index:
    """Return the rows that are picked by picking twice."""
    if not isinstance(first, slice):
        return vectors.at(first, then)
    if isinstance(then, slice):
        return slice(first.start + then.start, first.start + then.stop)
    return then + first.start if first.start else then


class Table(NamedTuple):
    """A column that nothing reads is None."""

    size: int
    columns: Sequence[Column | None]

    @staticmethod
    def of_rows(
        rows: Sequence[Row], kinds: Sequence[DataType], wanted: Collection[int] | None = None
    ) -> "Table":
        """`rows` hold values as `spec.relations.datatypes` has them."""
        return Table(
            len(rows),
            [
                vectors.from_python([row[i] for row in rows], kind)
                if wanted is None or i in wanted
                else None
                for i, kind in enumerate(kinds)
            ],
        )

    def vector(self, index: int) -> Vector:
        column = self.columns[index]
        assert column is not None
        return column.take(slice(0, self.size))

    def rows(self) -> list[Row]:
        columns = [
            self.vector(i).to_python() if column is not None else [None] * self.size
            for i, column in enumerate(self.columns)
        ]
        return list(zip(*columns, strict=True)) if columns else [()] * self.size

    def only(self, wanted: Collection[int]) -> "Table":
        kept = [column if i in wanted else None for i, column in enumerate(self.columns)]
        return Table(self.size, kept)

    def picked(self, rows: Index) -> "Table":
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.size)
            rows = slice(start, max(start, stop))
        composed: dict[int, Index] = {}  # columns that were picked together stay so

        def again(column: Picked) -> Column:
            if id(column.rows) not in composed:
                composed[id(column.rows)] = _among(column.rows, rows)
            return Picked(column.source, composed[id(column.rows)])

        columns = [
            None if x is None else again(x) if type(x) is Picked else Picked(x, rows)
            for x in self.columns
        ]
        return Table(rows.stop - rows.start if isinstance(rows, slice) else len(rows), columns)

    def padded(self, rows: Array, kinds: Iterable[DataType]) -> "Table":
        """Return these rows, with a row of nulls for each that is negative."""
        if not len(rows) or rows.min() >= 0:
            return self.picked(rows)
        pairs = zip(self.columns, kinds, strict=True)
        return Table(
            len(rows), [None if c is None else vectors.padded(c, rows, kind) for c, kind in pairs]
        )

    def beside(self, other: "Table") -> "Table":
        return Table(self.size, [*self.columns, *other.columns])

    def sample(self, count: int) -> "Table":
        """Return about `count` rows, at uneven steps so as to miss any period in the data."""
        if self.size <= count:
            return self
        return self.picked((_shares(count) * self.size).astype(np.int64))


@functools.cache
def _shares(count: int) -> Array:
    return np.sort(np.arange(count) * GOLDEN_RATIO % 1)


def concatenated(tables: Sequence[Table], wanted: Collection[int]) -> Table:
    columns = [
        vectors.concatenated([table.vector(i) for table in tables]) if i in wanted else None
        for i in range(len(tables[0].columns))
    ]
    return Table(sum(table.size for table in tables), columns)
