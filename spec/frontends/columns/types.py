"""The classes of `pyspark.sql.types`, and the way between them and the types of relations."""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

from flowlaw.spec.frontends.spark.values import Row
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.failures import misuse, refuse, reject

_INTERNAL = re.compile(
    r"(from|to)Internal|needConversion|EPOCH_ORDINAL|provider.*|\w+Collation.*|collationProvider"
)

# PySpark's JSON, and `StructType.add`, know none of SQL's other names, such as `int`.
_JSON_NAME = re.compile(
    r"string|binary|boolean|decimal|float|double|byte|short|integer|long|date|timestamp(_ntz)?|"
    r"void|variant|interval( .*)?|(decimal|time|char|varchar)\(.*|string collate .*"
)


class DataType:
    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, vars(self).values()))})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __getattr__(self, name: str) -> Any:
        if _INTERNAL.fullmatch(name):
            refuse(f"{type(self).__name__}.{name}")
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    @classmethod
    def typeName(cls) -> str:
        return cls.__name__[:-4].lower().replace("ntz", "_ntz").replace("null", "void")

    def simpleString(self) -> str:
        return str(as_ours(self))

    def jsonValue(self) -> Any:
        return self.simpleString() if vars(self) else self.typeName()

    def json(self) -> str:
        return json.dumps(self.jsonValue(), separators=(",", ":"), sort_keys=True)

    def toNullable(self) -> Any:
        metadata = [field.metadata for field in getattr(self, "fields", ())]
        return as_theirs(as_ours(self).bare, metadata)

    @classmethod
    def fromDDL(cls, ddl: str) -> Any:
        return as_theirs(dt.parsed(ddl))


NAMES: dict[str, Any] = {"DataType": DataType, "Row": Row}
for _base, _names in {
    "Data": "Atomic Null CalendarInterval",
    "Atomic": "Numeric String Binary Boolean Date Timestamp TimestampNTZ Variant",
    "Numeric": "Integral Fractional",
    "Integral": "Byte Short Integer Long",
    "Fractional": "Float Double",
}.items():
    for _name in (f"{name}Type" for name in _names.split()):
        NAMES[_name] = type(_name, (NAMES[f"{_base}Type"],), {"__module__": __name__})
globals().update(NAMES)
_Atomic: Any = NAMES["AtomicType"]
_Fractional: Any = NAMES["FractionalType"]


class DecimalType(_Fractional):  # type: ignore[misc]
    def __init__(self, precision: int = 10, scale: int = 0) -> None:
        self.precision, self.scale = precision, scale

    def __repr__(self) -> str:
        return f"DecimalType({self.precision},{self.scale})"


class TimeType(_Atomic):  # type: ignore[misc]
    def __init__(self, precision: int = 6) -> None:
        self.precision = precision


class VarcharType(_Atomic):  # type: ignore[misc]
    def __init__(self, length: int) -> None:
        self.length = length

    def simpleString(self) -> str:
        return f"{self.typeName()}({self.length})"


class CharType(VarcharType):
    pass


class DayTimeIntervalType(_Atomic):  # type: ignore[misc]
    DAY, HOUR, MINUTE, SECOND = range(4)
    _last = SECOND

    def __init__(self, startField: int | None = None, endField: int | None = None) -> None:
        self.startField = startField or 0
        self.endField = next(x for x in (endField, startField, self._last) if x is not None)


class YearMonthIntervalType(DayTimeIntervalType):
    YEAR, MONTH = range(2)
    _last = MONTH


def _instance(kind: Any) -> Any:
    is_instance = hasattr(kind, "simpleString") and not isinstance(kind, type)
    assert is_instance, f"dataType {kind} should be an instance of DataType"
    return kind


class ArrayType(DataType):
    def __init__(self, elementType: Any, containsNull: bool = True) -> None:
        self.elementType, self.containsNull = _instance(elementType), containsNull

    @staticmethod
    def fromJson(json: Mapping[str, Any]) -> Any:
        return from_json(json)

    def jsonValue(self) -> Any:
        return {"type": self.typeName(), **_as_json(self)}


class MapType(DataType):
    def __init__(self, keyType: Any, valueType: Any, valueContainsNull: bool = True) -> None:
        self.keyType, self.valueType = _instance(keyType), _instance(valueType)
        self.valueContainsNull = valueContainsNull

    @staticmethod
    def fromJson(json: Mapping[str, Any]) -> Any:
        return from_json(json)

    def jsonValue(self) -> Any:
        return {"type": self.typeName(), **_as_json(self)}


def _as_json(kind: DataType) -> dict[str, Any]:
    return {k: v.jsonValue() if isinstance(v, DataType) else v for k, v in vars(kind).items()}


class StructField(DataType):
    def __init__(
        self, name: str, dataType: Any, nullable: bool = True, metadata: Any = None
    ) -> None:
        self.name, self.dataType, self.nullable = name, _instance(dataType), nullable
        self.metadata = metadata or {}

    def __repr__(self) -> str:
        return f"StructField('{self.name}', {self.dataType}, {self.nullable})"

    def simpleString(self) -> str:
        return f"{self.name}:{self.dataType.simpleString()}"

    def jsonValue(self) -> Any:
        return {key.replace("dataType", "type"): part for key, part in _as_json(self).items()}

    @classmethod
    def fromJson(cls, json: Mapping[str, Any]) -> Self:
        kind = from_json(json["type"])
        return cls(json["name"], kind, json.get("nullable", True), json.get("metadata"))


class StructType(DataType):
    def __init__(self, fields: list[StructField] | None = None) -> None:
        self.fields = fields or []

    def add(
        self, field: Any, data_type: Any = None, nullable: bool = True, metadata: Any = None
    ) -> Self:
        if isinstance(field, str):
            kind = from_json(data_type) if isinstance(data_type, str) else data_type
            field = StructField(field, kind, nullable, metadata)
        self.fields.append(field)
        return self

    def fieldNames(self) -> list[str]:
        return [field.name for field in self.fields]

    names: ClassVar[Any] = property(fieldNames)

    def __iter__(self) -> Iterator[StructField]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return StructType(self.fields[key])
        return {x.name: x for x in self.fields[::-1]}[key] if type(key) is str else self.fields[key]

    def jsonValue(self) -> Any:
        return {"type": "struct", "fields": [field.jsonValue() for field in self]}

    @classmethod
    def fromJson(cls, json: Mapping[str, Any]) -> Self:
        return cls([StructField.fromJson(field) for field in json["fields"]])

    def treeString(self, maxDepth: int | None = None) -> str:
        return tree(as_ours(self), maxDepth)

    def toDDL(self) -> str:
        fields = dt.fields_of(kind := as_ours(self))
        nulls = (null for part in kind.parts for inner in part.within() for null in inner.nulls)
        is_plain = all(name.isidentifier() for part in kind.within() for name in part.names)
        if not is_plain or not all(nulls) or any(field.metadata for field in self):
            refuse("the DDL of this schema")
        return ",".join(f"{name} {t.sql}{' NOT NULL' * (not null)}" for name, t, null in fields)


for _class in (
    *(DecimalType, VarcharType, CharType, DayTimeIntervalType, YearMonthIntervalType),
    *(TimeType, ArrayType, MapType, StructField, StructType),
):
    NAMES[_class.__name__] = _class
_PLAIN = {
    "NullType": dt.VOID, "BooleanType": dt.BOOLEAN, "StringType": dt.STRING, "DateType": dt.DATE,
    "BinaryType": dt.BINARY, "ByteType": dt.TINYINT, "ShortType": dt.SMALLINT,
    "IntegerType": dt.INT, "LongType": dt.BIGINT, "FloatType": dt.FLOAT, "DoubleType": dt.DOUBLE,
    "TimestampType": dt.TIMESTAMP, "TimestampNTZType": dt.TIMESTAMP_NTZ,
    "CalendarIntervalType": dt.CALENDAR, "VariantType": dt.VARIANT,
}  # fmt: skip
_CLASS_NAMES = {kind: name for name, kind in _PLAIN.items()}


def from_json(value: Any) -> Any:
    if isinstance(value, str):
        if not _JSON_NAME.fullmatch(value):
            misuse("CANNOT_PARSE_DATATYPE", f"Unable to parse {value}.", "PySparkValueError")
        return as_theirs(dt.parsed(value), module=sys.modules[__name__])
    if value["type"] == "array":
        return ArrayType(from_json(value["elementType"]), value["containsNull"])
    if value["type"] == "map":
        key, item = from_json(value["keyType"]), from_json(value["valueType"])
        return MapType(key, item, value["valueContainsNull"])
    return StructType.fromJson(value)


def as_ours(given: Any) -> dt.DataType:
    """`given` is DDL text, or an instance of a type's class, be it ours or PySpark's."""
    if isinstance(given, dt.DataType):
        return given
    if isinstance(given, str):
        if given.strip().lower() in ("char", "varchar"):
            reject("DATATYPE_MISSING_SIZE", f"The type {given} needs a length")
        is_json = given.lstrip().startswith("{")
        return as_ours(from_json(json.loads(given))) if is_json else dt.parsed(given)
    if isinstance(given, type) or not hasattr(given, "simpleString"):
        misuse("NOT_DATATYPE_OR_STR", f"{given!r} should be a DataType or a str")
    if getattr(given, "collation", "UTF8_BINARY") not in ("UTF8_BINARY", None):
        refuse(f"the collation {given.collation}")
    for name in (cls.__name__ for cls in type(given).__mro__):
        match name:
            case "StructType":
                return dt.struct((x.name, as_ours(x.dataType), bool(x.nullable)) for x in given)
            case "ArrayType":
                return dt.array(as_ours(given.elementType), bool(given.containsNull))
            case "MapType":
                key, value = as_ours(given.keyType), as_ours(given.valueType)
                return dt.mapping(key, value, bool(given.valueContainsNull))
            case "DecimalType":
                return dt.decimal(given.precision, given.scale)
            case "TimeType":
                return dt.DataType("time", given.precision)
            case "YearMonthIntervalType":
                return dt.DataType("months", given.startField, given.endField)
            case "DayTimeIntervalType":
                return dt.DataType("duration", given.startField + 2, given.endField + 2)
            case _ if name in _PLAIN:
                return _PLAIN[name]
    refuse(f"the type {type(given).__name__}")


def as_schema(given: Any) -> dt.DataType:
    """Return the type of values that Spark is to make. Only tables and casts take a length."""
    dt.require_no_lengths(given if isinstance(given, str) else repr(given))
    return as_ours(given)


def _classes() -> Any:
    """Return the module whose classes the user's code holds."""
    module = sys.modules.get("pyspark.sql.types")
    return module if module and "StructType" in vars(module) else sys.modules[__name__]


def as_theirs(kind: dt.DataType, metadata: Sequence[Any] = (), module: Any = None) -> Any:
    """`metadata` is that of each field of a struct."""
    t = module or _classes()
    parts = [as_theirs(part, module=t) for part in kind.parts]
    match kind.name:
        case "struct":
            notes: list[Any] = [dict(x or {}) for x in metadata] or [{} for _ in parts]
            return t.StructType([*map(t.StructField, kind.names, parts, kind.nulls, notes)])
        case "array":
            return t.ArrayType(*parts, kind.nulls[0])
        case "map":
            return t.MapType(*parts, kind.nulls[1])
        case "decimal":
            return t.DecimalType(kind.precision, kind.scale)
        case "numeric":
            return t.DecimalType(dt.MOST_DIGITS, 18)
        case "time":
            return t.TimeType(kind.precision)
        case "months":
            return t.YearMonthIntervalType(kind.precision, kind.scale)
        case "duration":
            return t.DayTimeIntervalType(kind.precision - 2, kind.scale - 2)
    return getattr(t, _CLASS_NAMES[kind])()


def _inferred(value: Any) -> Any:
    from flowlaw.spec.frontends.columns import conversions

    return as_theirs(conversions.inferred([value]))


# They are private, but libraries call them.
NAMES["_infer_type"] = _inferred
NAMES["_parse_datatype_string"] = DataType.fromDDL
NAMES["_parse_datatype_json_string"] = lambda text: from_json(json.loads(text))


def row_of(names: Sequence[str], values: Sequence[Any]) -> Any:
    row = _classes().Row(*values)
    row.__fields__ = list(names)
    return row


def tree(schema: dt.DataType, level: int | None = None) -> str:
    """Return what `printSchema` prints."""

    def lines(kind: dt.DataType, depth: int) -> Iterator[str]:
        labels = {"array": ("element",), "map": ("key", "value")}.get(kind.name, kind.names)
        flag = {"array": "containsNull", "map": "valueContainsNull"}.get(kind.name, "nullable")
        for label, part, nullable in zip(labels, kind.parts, kind.nulls, strict=True):
            name = part.name if part.is_nested else as_theirs(part).jsonValue()
            is_key = kind.name == "map" and label == "key"
            note = "" if is_key else f" ({flag} = {str(nullable).lower()})"
            yield f"{' |   ' * depth} |-- {label}: {name}{note}\n"
            yield from lines(part, depth + 1) if depth + 1 != level else ()

    return "".join(["root\n", *lines(schema, 0)])
