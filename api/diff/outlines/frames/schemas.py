"""The columns that a job itself gives to a table."""

from contextlib import suppress
from typing import Any

from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.frontends.columns.types import StructType, as_schema
from flowlaw.spec.frontends.spark.values import Row
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import PySparkException

Columns = tuple[tuple[str, DataType | None], ...]
_INFERRED = {int: dt.BIGINT, float: dt.DOUBLE, str: dt.STRING, bool: dt.BOOLEAN}


def declared(schema: Any) -> DataType | None:
    """Return the struct that a text or a `StructType` spells, if that says all of it."""
    if type(schema) in (str, StructType):
        with suppress(Refused, FlowlawError, PySparkException):
            text = schema.lower() if type(schema) is str else ""
            is_plain = "comment" not in text and "{" not in text if text else _is_plain(schema)
            if is_plain and (kind := as_schema(schema)).name == "struct":
                return kind
    return None


def _is_plain(kind: Any) -> bool:
    fields = list(kind) if type(kind) is StructType else []
    if any(type(x.name) is not str or type(x.nullable) is not bool or x.metadata for x in fields):
        return False
    inner = [vars(kind).get(x) for x in ("elementType", "keyType", "valueType")]
    return all(map(_is_plain, filter(None, inner + [x.dataType for x in fields])))


def columns_of(kind: DataType) -> Columns:
    return _apart(tuple((name, part) for name, part, _ in dt.fields_of(kind)))


def _apart(columns: Columns) -> Columns:
    return columns * (len({name.lower() for name, _ in columns}) == len(columns))


def is_a_row(value: Any) -> bool:
    """Spark takes the values of these by their places."""
    return type(value) in (tuple, list) or issubclass(type(value), Row)


def of_rows(rows: Any, schema: Any) -> tuple[Columns, DataType | None]:
    """Return what is known of the columns of `createDataFrame`, and their struct if all is."""
    if kind := declared(schema):
        return columns_of(kind), kind
    if type(rows) is not list or not rows:
        return (), None
    if schema is None and all(issubclass(type(x), Row) for x in rows):
        each = {tuple(getattr(x, "__fields__", ())) for x in rows}
        schema = None if len(each) > 1 else each.pop()
    elif not all(type(x) in (tuple, list) for x in rows):
        return (), None
    are_names = type(schema) in (list, tuple) and all(type(x) is str for x in schema)
    if not are_names or {*map(len, rows)} != {len(schema)}:
        return (), None
    classes = ({*map(type, x)} - {type(None)} for x in zip(*rows, strict=True))
    kinds = [_INFERRED.get(x.pop()) if len(x) == 1 else None for x in classes]
    columns = _apart(tuple(zip(schema, kinds, strict=True)))
    fields = [(name, kind, True) for name, kind in columns if kind]
    return columns, dt.struct(fields) if len(fields) == len(kinds) else None
