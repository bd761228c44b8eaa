"""The table that a sample stands for. Only its columns and their types are used, and no value."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.tables import table_input
from flowlaw.spec.ir import types
from flowlaw.spec.relations import arrow_types
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.tables import Table

_OF_CLASS = {
    bool: dt.BOOLEAN, int: dt.BIGINT, float: dt.DOUBLE, str: dt.STRING, bytes: dt.BINARY,
    date: dt.DATE, datetime: dt.TIMESTAMP, Decimal: dt.decimal(38, 18),
}  # fmt: skip


def _unknown(name: str) -> FlowlawError:
    advice = 'Declare the table, as in table("id long, city string")'
    return FlowlawError(f"the sample does not show one type for {name}. {advice}")


def _of_records(kind: types.Type | None, name: str) -> DataType:
    options = kind.options if isinstance(kind, types.OneOf) else [kind] if kind else []
    match [option for option in types.seen(options) if option != types.NONE]:
        case [types.Scalar(cls)]:
            return _OF_CLASS[cls]
        case [types.Scalar(a), types.Scalar(b)] if {a, b} == {int, float}:
            return dt.DOUBLE
        case [types.Many(cls, element)] if cls is list:
            return dt.array(_of_records(element, name))
        case [types.Struct(), *_] as shapes if all(isinstance(x, types.Struct) for x in shapes):
            fields: dict[Any, list[types.Type]] = {}
            for shape in shapes:
                for key, field in zip(shape.names, shape.fields, strict=True):  # type: ignore[union-attr]
                    fields.setdefault(key, []).append(field)
            if all(isinstance(key, str) for key in fields):
                return dt.struct(
                    (k, _of_records(types.one_of(v), k), True) for k, v in fields.items()
                )
    raise _unknown(name)


def as_table(given: Input) -> Input:
    """Return a sample of records as a table. Any column may be null, as Spark has it of a file."""
    if (schema := _of_records(given.type, "its records")).name != "struct":
        raise _unknown("its columns")
    return table_input(Table(schema))


def of_frame(frame: Any) -> Input:
    """Return the table of a Spark DataFrame, or of anything with an Arrow stream."""
    if hasattr(type(frame), "createOrReplaceTempView"):
        fields = ((x.name, dt.parsed(x.dataType.simpleString()), x.nullable) for x in frame.schema)
        return table_input(Table(dt.struct(fields)))
    arrow = arrow_types.library("an Arrow table")
    schema = arrow.RecordBatchReader.from_stream(frame).schema
    return table_input(Table(arrow_types.type_of(arrow.struct(schema), "its columns")))
