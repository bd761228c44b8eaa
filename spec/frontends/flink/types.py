"""The types that a job declares, what their coders do to a record, and how Java prints it."""

import decimal
import math
import struct
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.flink.rows import Row, named_row

BITS = {"Byte": 8, "Short": 16, "Integer": 32}
CLASSES = {
    **dict.fromkeys((*BITS, "Long"), int),
    "Double": float,
    "String": str,
    "Boolean": bool,
}


@dataclass(frozen=True)
class TypeInformation:
    name: str
    parts: tuple["TypeInformation", ...] = ()
    field_names: tuple[str, ...] = ()


PICKLED = TypeInformation("Pickled")


def _simple(name: str) -> Any:
    return staticmethod(lambda: TypeInformation(name))


def _of_items(name: str) -> Any:
    return staticmethod(lambda element_type: TypeInformation(name, (element_type,)))


def _unmodelled(name: str) -> Any:
    def refuse() -> None:
        raise Refused(f"the coder of Types.{name} is not modelled")

    return staticmethod(refuse)


class Types:
    STRING, BOOLEAN, PICKLED_BYTE_ARRAY = map(_simple, ("String", "Boolean", "Pickled"))
    BYTE, SHORT, INT, LONG = map(_simple, ("Byte", "Short", "Integer", "Long"))
    FLOAT, DOUBLE = map(_simple, ("Float", "Double"))
    LIST = _of_items("List")
    BASIC_ARRAY = OBJECT_ARRAY = PRIMITIVE_ARRAY = _of_items("Array")
    BIG_INT, BIG_DEC, CHAR, INSTANT = map(_unmodelled, ("BIG_INT", "BIG_DEC", "CHAR", "INSTANT"))
    SQL_DATE, SQL_TIME, SQL_TIMESTAMP = map(_unmodelled, ("SQL_DATE", "SQL_TIME", "SQL_TIMESTAMP"))

    @staticmethod
    def TUPLE(field_types: Any) -> TypeInformation:
        return TypeInformation("Tuple", tuple(field_types))

    @staticmethod
    def ROW(field_types: Any) -> TypeInformation:
        return Types.ROW_NAMED([f"f{i}" for i in range(len(field_types))], field_types)

    @staticmethod
    def ROW_NAMED(field_names: Any, field_types: Any) -> TypeInformation:
        return TypeInformation("Row", tuple(field_types), tuple(field_names))

    @staticmethod
    def MAP(key_type_info: Any, value_type_info: Any) -> TypeInformation:
        return TypeInformation("Map", (key_type_info, value_type_info))


def declared(given: Any) -> TypeInformation:
    if given is None:
        return PICKLED
    if isinstance(given, list):
        return Types.ROW(given)
    if type(given).__module__.startswith("pyflink."):
        raise Refused("this type was made by the real PyFlink. Import the job with flowlaw.load")
    if not isinstance(given, TypeInformation):
        raise TypeError(f"a type is one of Types, not {given!r}")
    return given


@dataclass(frozen=True)
class Coded:
    """Gives a record as it is once it has been written and read."""

    kind: TypeInformation
    is_total: bool  # its numbers may have been added up over many records

    def __call__(self, record: Any) -> Any:
        return _nullable(self.kind, record)


@dataclass(frozen=True)
class Chained:
    """Flink mostly chains two functions, and then no coder is between them."""

    coder: Coded

    def __call__(self, record: Any) -> Any:
        return record


def _nullable(kind: TypeInformation, value: Any) -> Any:
    return None if value is None else _recoded(kind, value)


def _recoded(kind: TypeInformation, value: Any) -> Any:
    name, parts = kind.name, kind.parts
    if name == "Tuple" and type(value) is tuple:
        return tuple(_recoded(part, value[i]) for i, part in enumerate(parts))
    if name == "Row" and isinstance(value, Row):
        places = kind.field_names if value._fields else range(len(parts))
        fields = [_nullable(part, value[i]) for part, i in zip(parts, places, strict=True)]
        return named_row(kind.field_names, fields, value.get_row_kind())
    if name in ("List", "Array") and type(value) is list:
        return [_nullable(parts[0], item) for item in value]
    if name == "Map":
        return {_recoded(parts[0], key): _nullable(parts[1], value[key]) for key in value}
    if name == "Pickled" or (name == "String" and isinstance(value, str)):
        return value
    if name in ("Float", "Double") and isinstance(value, int | float):
        number = value if isinstance(value, float) else float(value)
        return number if name == "Double" else _in_32_bits(number)
    if CLASSES.get(name) in (int, bool) and isinstance(value, int | float):
        if name in BITS and not -(2 ** (BITS[name] - 1)) <= value < 2 ** (BITS[name] - 1):
            raise OverflowError(f"{value} is too large for Flink's type {name}")
        return bool(int(value)) if name == "Boolean" else int(value)
    raise TypeError(f"a {type(value).__name__} meets the coder of Flink's type {name}")


def _in_32_bits(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def adopted(kind: TypeInformation, value: Any) -> Any:
    """`from_collection` makes rows and tuples of any sequences."""
    if value is None or kind.name not in ("Row", "Tuple"):
        return value
    if isinstance(value, dict) or (isinstance(value, Row) and value._fields):
        value = [value[name] for name in kind.field_names]
    fields = [adopted(part, x) for part, x in zip(kind.parts, value, strict=True)]
    return tuple(fields) if kind.name == "Tuple" else Row(*fields)


def printed(kind: TypeInformation, value: Any) -> str:
    """Python makes the text of rows and of pickled records, and Java that of the others."""
    if kind.name == "Row":
        return f"{value.get_row_kind()}[{','.join(map(str, value))}]"
    return str(value) if kind == PICKLED else java_text(kind, value)


def java_text(kind: TypeInformation, value: Any) -> str:
    name, parts = kind.name, kind.parts
    if name in ("Pickled", "Array"):
        raise Refused(f"Java writes an address for a value of the type {name}. Give an output_type")
    if value is None:
        return "null"
    if name == "Tuple":
        return f"({','.join(map(java_text, parts, value))})"
    if name == "Row":
        return f"{value.get_row_kind()}[{', '.join(map(java_text, parts, value))}]"
    if name == "List":
        return f"[{', '.join(java_text(parts[0], item) for item in value)}]"
    if name == "Map":
        return f"{{{', '.join('='.join(map(java_text, parts, x)) for x in value.items())}}}"
    if name in ("Float", "Double"):
        return _java_number(value, is_single=name == "Float")
    return str(value).lower() if name == "Boolean" else str(value)


def _java_number(number: float, is_single: bool) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "-" * (number < 0) + "Infinity"
    if is_single:
        shorter = (float(f"{number:.{digits}g}") for digits in range(1, 10))
        number = next(x for x in shorter if _in_32_bits(x) == number)
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return float.__repr__(number)
    digits, _, exponent = f"{decimal.Decimal(float.__repr__(number)).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
