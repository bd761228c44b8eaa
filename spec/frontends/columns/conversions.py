"""Python's values as those of relations, and back. Outside, a timestamp is in local time."""

import array
import functools
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NoReturn

from flowlaw.spec.analysis.frames import Attribute, Frame
from flowlaw.spec.errors import Unmodelled
from flowlaw.spec.frontends.columns import types
from flowlaw.spec.functions import casts, spelling
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import IN_CHECK, misuse, refuse
from flowlaw.spec.relations.settings import Settings, instant_of, on_the_wall, process_zone

ARROW = "spark.sql.execution.arrow.pyspark.enabled"
_INFERRED: dict[type, DataType] = {
    type(None): dt.VOID, bool: dt.BOOLEAN, int: dt.BIGINT, float: dt.DOUBLE, str: dt.STRING,
    bytes: dt.BINARY, bytearray: dt.BINARY, Decimal: dt.decimal(38, 18), date: dt.DATE,
    datetime: dt.TIMESTAMP, timedelta: dt.DURATION,
}  # fmt: skip
_ACCEPTED: dict[str, Any] = {
    **dict.fromkeys(dt.BITS, int), "float": float, "double": float, "boolean": bool,
    "decimal": Decimal, "numeric": Decimal, "binary": (bytes, bytearray), "date": date,
    "timestamp": datetime, "timestamp_ntz": datetime, "duration": timedelta, "map": dict,
    "array": (list, tuple, array.array), "void": type(None), "string": object, "struct": object,
}  # fmt: skip


def _unfit(condition: str, message: str) -> NoReturn:
    misuse(condition, message, "PySparkValueError")


def _fields(value: Any, kind: DataType) -> Sequence[Any]:
    if isinstance(value, tuple | list):
        if len(value) != len(kind.parts):
            sizes = f"({len(value)}) does not match with length of fields ({len(kind.parts)})"
            _unfit("FIELD_STRUCT_LENGTH_MISMATCH", f"Length of object {sizes}.")
        return value
    if not isinstance(value, dict) and not hasattr(value, "__dict__"):
        misuse("FIELD_DATA_TYPE_UNACCEPTABLE", f"StructType can not accept object {value!r}")
    return [*map((value if isinstance(value, dict) else vars(value)).get, kind.names)]


def _text(value: Any) -> str:
    """Whatever is given for a string is spelled by Java or by Python, by the version."""
    if isinstance(value, str):
        return str.__str__(value)
    is_plain = type(value) is float and spelling.float_text(value) == str(value)
    if type(value) not in (bool, int, Decimal) and not is_plain:
        refuse(f"the {type(value).__name__} {value} in a column of strings")
    return str(value).lower() if type(value) is bool else str(value)


def from_python(value: Any, kind: DataType, nullable: bool = True) -> Any:
    """Convert with the checks of `createDataFrame`."""
    if value is None:
        return None if nullable else _unfit("FIELD_NOT_NULLABLE", "A field is not nullable")
    if kind.name not in _ACCEPTED:
        refuse(f"a Python value of type {kind}")
    if not isinstance(value, _ACCEPTED[kind.name]):
        message = f"{types.as_theirs(kind)} can not accept object {value!r} in type {type(value)}."
        misuse("FIELD_DATA_TYPE_UNACCEPTABLE", message)
    if kind.is_integral:
        if type(value) is bool:
            refuse("a bool in a column of whole numbers")
        if int(value) not in kind.bounds:
            _unfit("VALUE_OUT_OF_BOUNDS", f"{value} is out of the range of {kind}")
        return int(value)
    match kind.name:
        case "string":
            return _text(value)
        case "double":
            return float(value)
        case "float":
            return spelling.single(value)
        case "decimal":
            fitted = casts.fitted(value, kind) if value.is_finite() else None
            return refuse(f"the value {value} for a {kind}") if fitted is None else fitted
        case "binary":
            return bytes(value)
        case "date":
            return date(value.year, value.month, value.day)
        case "timestamp" | "timestamp_ntz":
            wall = datetime.combine(value.date(), value.timetz())
            if kind is dt.TIMESTAMP_NTZ:
                return wall.replace(tzinfo=None)
            if wall.tzinfo is None:
                return instant_of(wall, process_zone())
            return wall.astimezone(UTC).replace(tzinfo=None)
        case "array":
            return tuple(from_python(item, kind.element, kind.nulls[0]) for item in value)
        case "map":
            return tuple(tuple(map(from_python, p, kind.parts, kind.nulls)) for p in value.items())
        case "struct":
            return tuple(map(from_python, _fields(value, kind), kind.parts, kind.nulls))
    return value


def to_python(value: Any, kind: DataType) -> Any:
    if value is None and kind.name not in (
        "months",
        "interval",
    ):  # PySpark fails on their nulls too
        return None
    match kind.name:
        case "timestamp":
            return on_the_wall(value, process_zone())
        case "array":
            return [to_python(item, kind.element) for item in value]
        case "map":
            return {to_python(k, kind.parts[0]): to_python(v, kind.parts[1]) for k, v in value}
        case "struct":
            return types.row_of(kind.names, [*map(to_python, value, kind.parts)])
        case "months" | "interval" | "variant":
            refuse(f"a Python value of the type {kind}")
    return value


def literal_of(value: Any) -> x.Literal:
    kind = next((kind for cls, kind in _INFERRED.items() if type(value) is cls), None)
    if type(value).__module__ == "numpy" and not value.shape:
        widths = {"int8": dt.TINYINT, "int16": dt.SMALLINT, "int32": dt.INT, "float32": dt.FLOAT}
        kind = widths.get(value.dtype.name) or _INFERRED.get(type(value.item()))
        value = value.item()
    elif kind is dt.BIGINT and value in dt.INT.bounds:
        kind = dt.INT
    elif isinstance(value, Decimal) and value.is_finite():
        _, digits, exponent = Decimal(f"{value:f}").as_tuple()
        kind = dt.decimal(max(len(digits), -int(exponent)), -int(exponent))
    elif kind is None:
        kind = next((_INFERRED[cls] for cls in type(value).__mro__ if cls in _INFERRED), None)
        kind = dt.INT if kind is dt.BIGINT and int(value) in dt.INT.bounds else kind
    if isinstance(value, time):
        return x.literal(value.replace(tzinfo=None), dt.TIME)
    if kind is None:
        message = f"A {type(value).__name__} is no literal"
        misuse("UNSUPPORTED_FEATURE.LITERAL_TYPE", message, "SparkRuntimeException")
    return x.literal(from_python(value, kind), kind)


def _record_type(row: Any, names: Sequence[str] = ()) -> DataType:
    if isinstance(row, dict):
        pairs = sorted(row.items())
    elif isinstance(row, tuple | list):
        own = getattr(row, "__fields__", None) or getattr(row, "_fields", None)
        made = [*names, *(f"_{i + 1}" for i in range(len(names), len(row)))]
        pairs = list(zip(own or made, row, strict=False))
    elif hasattr(row, "__dict__"):
        pairs = sorted(vars(row).items())
    else:
        misuse("CANNOT_INFER_SCHEMA_FOR_TYPE", f"Can not infer schema for type: `{type(row)}`.")
    return dt.struct((name, _type_of(part), True) for name, part in pairs)


def _type_of(value: Any) -> DataType:
    if type(value) in _INFERRED:
        return _INFERRED[type(value)]
    if isinstance(value, dict):
        return dt.mapping(inferred(value), inferred(value.values()))
    if isinstance(value, array.array | time) or hasattr(value, "__UDT__"):
        refuse(f"inferring the type of a {type(value).__name__}")
    return dt.array(inferred(value)) if isinstance(value, list) else _record_type(value)


def _merged(a: DataType, b: DataType) -> DataType:
    if a is b or dt.VOID in (a, b):
        return b if a is dt.VOID else a
    if dt.STRING in (a, b) and not (a.is_nested or b.is_nested):
        return dt.STRING
    if a.name != b.name:
        first, second = (type(types.as_theirs(kind)).__name__ for kind in (a, b))
        misuse("CANNOT_MERGE_TYPE", f"Can not merge type `{first}` and `{second}`.")
    if a.name != "struct":
        return a.but(parts=tuple(map(_merged, a.parts, b.parts)))
    others = dict(zip(b.names, b.parts, strict=True))
    if a.names == b.names:
        return a.but(parts=tuple(map(_merged, a.parts, b.parts)))
    own = [(name, _merged(t, others.get(name, dt.VOID)), True) for name, t, _ in dt.fields_of(a)]
    return dt.struct([*own, *(field for field in dt.fields_of(b) if field[0] not in a.names)])


def inferred(values: Iterable[Any]) -> DataType:
    """Return the one type that PySpark infers for `values`. It is void if they do not tell."""
    return functools.reduce(_merged, dict.fromkeys(map(_type_of, values)), dt.VOID)


def _inferred_schema(rows: Sequence[Any], names: Sequence[str], is_sampled: bool) -> DataType:
    if not rows:
        _unfit("CANNOT_INFER_EMPTY_SCHEMA", "Can not infer schema from an empty dataset.")
    kind = dt.VOID
    for row in rows[:100] if is_sampled else rows:
        kind = _merged(kind, _record_type(row, names))
        if is_sampled and dt.VOID not in kind.within():
            break
    if dt.VOID in kind.within():
        _unfit("CANNOT_DETERMINE_TYPE", "Some of types cannot be determined after inferring.")
    if len(names) > len(kind.names):
        _unfit("AXIS_LENGTH_MISMATCH", f"There are {len(names)} names for {len(kind.names)} fields")
    return kind


def _unchecked(value: Any, kind: DataType) -> Any:
    try:
        return from_python(value, kind)
    except (TypeError, ValueError) as error:
        if IN_CHECK.get() and getattr(error, "_condition", None) == "VALUE_OUT_OF_BOUNDS":
            raise Unmodelled(f"a number too large for {kind} is not modelled") from None
        refuse(f"the value {value!r}, which is unchecked and does not fit {kind},")


def frame_of(
    data: Any,
    schema: Any = None,
    verifies: bool = True,
    settings: Settings | None = None,
    arrow: str | None = None,
) -> Frame:
    """Return the frame of `createDataFrame`. `arrow` is that setting, if it is set."""
    names = list(schema) if isinstance(schema, list | tuple) else []
    kind = None if schema is None or isinstance(schema, list | tuple) else types.as_schema(schema)
    if isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        from flowlaw.spec.frontends.columns import pandas_tables

        return pandas_tables.frame_of(data, kind, names, settings or Settings(), arrow)
    if hasattr(type(data), "sparkSession"):
        misuse("INVALID_TYPE", "Argument `data` should not be a DataFrame.")
    if type(data).__module__.partition(".")[0] in ("numpy", "pyarrow"):
        refuse(f"a DataFrame from {type(data).__module__}")
    is_rdd = hasattr(type(data), "mapPartitions")
    rows = data.collect() if is_rdd else list(data)
    if kind is None:
        kind, verifies = _inferred_schema(rows, names, is_rdd), False
        names = [*names, *kind.names[len(names) :]]
    elif kind.name != "struct":
        kind, rows = dt.struct([("value", kind, True)]), [(row,) for row in rows]
    blank = (None,) * len(kind.parts)
    convert = from_python if verifies else _unchecked
    values = [convert(blank if row is None else row, kind) for row in rows]
    notes = [x.metadata or None for x in getattr(schema, "fields", ())] or blank
    kind = kind.but(names=tuple(names or kind.names))
    attributes = (Attribute(a, metadata=b) for a, b in zip(kind.names, notes, strict=True))
    return Frame(n.values(values, kind), tuple(attributes))
