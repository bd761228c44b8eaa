"""Arrow's types and values as those of relations, and back. pyarrow is loaded when it is needed."""

import functools
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType

_NAMES = {
    dt.VOID: "null", dt.BOOLEAN: "bool", dt.TINYINT: "int8", dt.SMALLINT: "int16", dt.INT: "int32",
    dt.BIGINT: "int64", dt.FLOAT: "float", dt.DOUBLE: "double", dt.STRING: "string",
    dt.BINARY: "binary", dt.DATE: "date32",
}  # fmt: skip
# An unsigned number gets a type that has room for it.
_TYPES = {name: kind for kind, name in _NAMES.items()} | {
    "uint8": dt.SMALLINT, "uint16": dt.INT, "uint32": dt.BIGINT, "uint64": dt.decimal(20),
    "date64": dt.DATE, "duration": dt.DURATION, "fixed_size_binary": dt.BINARY,
}  # fmt: skip


def library(subject: str) -> Any:
    """Return pyarrow, or say that `subject` needs it."""
    try:
        import pyarrow
    except ImportError:
        raise FlowlawError(f"{subject} needs `pip install pyarrow`") from None
    return pyarrow


def type_of(
    kind: Any, column: str, time: Callable[[Any], DataType] = lambda _: dt.TIMESTAMP
) -> DataType:
    """Return Spark's type for Arrow's. `time` decides that of a timestamp."""
    text = str(kind).removeprefix("large_").replace("_view", "")
    if text.startswith("decimal") and 0 <= kind.scale <= kind.precision <= dt.MOST_DIGITS:
        return dt.decimal(kind.precision, kind.scale)
    if text.startswith("timestamp"):
        return time(kind)
    if text.startswith("dictionary<"):
        return type_of(kind.value_type, column, time)
    if text.startswith(("list<", "fixed_size_list<")):
        return dt.array(type_of(kind.value_type, column, time))
    if text.startswith("map<"):
        return dt.mapping(
            type_of(kind.key_type, column, time), type_of(kind.item_type, column, time)
        )
    if text.startswith("struct<"):
        return dt.struct((x.name, type_of(x.type, x.name, time), x.nullable) for x in kind)
    if (found := _TYPES.get(text.partition("[")[0])) is None:
        raise FlowlawError(f"Spark has no type for {column}, whose type in Arrow is {kind}")
    return found


@functools.cache
def arrow_type(kind: DataType) -> Any:
    arrow, parts = library("an Arrow table"), list(map(arrow_type, kind.parts))
    if kind.is_timestamp:
        return arrow.timestamp("us", "UTC" if kind is dt.TIMESTAMP else None)
    match kind.name:
        case "decimal":
            return arrow.decimal128(kind.precision, kind.scale)
        case "duration":
            return arrow.duration("us")
        case "array":
            return arrow.list_(*parts)
        case "map":
            return arrow.map_(*parts)
        case "struct":
            return arrow.struct(zip(kind.names, parts, strict=True))
    if kind not in _NAMES:
        raise FlowlawError(f"Arrow has no type for a column of the type {kind}; cast it first")
    return arrow.type_for_alias(_NAMES[kind])


def stored(value: Any, kind: DataType) -> Any:
    """Return pyarrow's Python value as relations hold it."""
    if isinstance(value, datetime):  # it may be one of pandas
        moment = value.astimezone(UTC) if value.tzinfo else value
        return datetime.combine(moment.date(), moment.time())
    if value is None or not kind.is_nested:
        return Decimal(value) if kind.is_decimal and type(value) is int else value
    if kind.name == "array":
        return tuple(stored(item, kind.element) for item in value)
    if kind.name == "map":
        return tuple(tuple(map(stored, pair, kind.parts)) for pair in value)
    return tuple(map(stored, value.values(), kind.parts))
