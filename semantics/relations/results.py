"""A DataFrame's rows as an outcome."""

from collections.abc import Iterable
from typing import Any

from flowlaw.semantics.outcomes.comparison import Sheet
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.frontends.spark.values import Row
from flowlaw.spec.inputs.tables import plain
from flowlaw.spec.relations.datatypes import DataType


def row_of(kind: DataType, values: Iterable[Any]) -> Row:
    row = tuple.__new__(Row, values)
    row.__fields__ = list(kind.names)
    return row


def sheet(
    frame: Frame, rows: list[tuple[Any, ...]], checks_schema: bool, checks_order: bool
) -> Sheet:
    schema = frame.schema
    is_nested = any(part.is_nested for part in schema.parts)
    records = [plain(row, schema, row_of) if is_nested else row_of(schema, row) for row in rows]
    runs = (1,) * len(rows) if checks_order and frame.relation.sort else None
    return Sheet(
        records, runs, schema.names, tuple(map(str, schema.parts)) if checks_schema else None
    )
