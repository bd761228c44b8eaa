"""Spark's types.

A value is None, or a bool, int, float, Decimal, str, bytes, date or time. A timestamp is a naive
datetime in UTC. An interval is a timedelta, or a number of months. An array or a struct is a tuple,
a map is a tuple of pairs, and a variant is its JSON.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NoReturn

from flowlaw.spec.limits import DEEPEST_TYPE
from flowlaw.spec.relations.failures import error, refuse, reject
from flowlaw.spec.relations.interning import Interned

MOST_DIGITS = 38
BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
UNITS = ("year", "month", "day", "hour", "minute", "second")


class DataType(Interned):
    name: str
    precision: int = 0  # of an interval: its first unit
    scale: int = 0  # and its last
    parts: tuple["DataType", ...] = ()  # an element, a key and a value, or fields
    names: tuple[str, ...] = ()
    nulls: tuple[bool, ...] = ()  # whether each part may be null

    def __repr__(self) -> str:
        if self.name == "decimal":
            return f"decimal({self.precision},{self.scale})"
        if self.name == "time":
            return f"time({self.precision})"
        if self.is_interval:
            return "interval " + " to ".join(dict.fromkeys(self.units[:: len(self.units) - 1 or 1]))
        if self.name == "struct":
            return f"struct<{','.join(map('{}:{}'.format, self.names, self.parts))}>"
        return self.name + f"<{','.join(map(str, self.parts))}>" * bool(self.parts)

    @property
    def sql(self) -> str:
        if self.name == "struct":
            fields = (
                f"{name}: {part.sql}" for name, part in zip(self.names, self.parts, strict=True)
            )
            return f"STRUCT<{', '.join(fields)}>"
        inner = ", ".join(part.sql for part in self.parts)
        return f"{self.name.upper()}<{inner}>" if self.parts else str(self).upper()

    @functools.cached_property
    def bare(self) -> "DataType":
        """The same type, with every part nullable."""
        if not self.parts:
            return self
        return self.but(parts=tuple(x.bare for x in self.parts), nulls=(True,) * len(self.parts))

    @property
    def is_integral(self) -> bool:
        return self.name in BITS

    @property
    def is_floating(self) -> bool:
        return self.name in ("float", "double")

    @property
    def is_decimal(self) -> bool:
        return self.name in ("decimal", "numeric")

    @property
    def is_numeric(self) -> bool:
        return self.name in BITS or self.is_floating or self.is_decimal

    @property
    def is_timestamp(self) -> bool:
        return self.name in ("timestamp", "timestamp_ntz")

    @property
    def is_moment(self) -> bool:
        return self.name == "date" or self.is_timestamp

    @property
    def is_interval(self) -> bool:
        return self.name in ("months", "duration")

    @property
    def is_nested(self) -> bool:
        return self.name in ("array", "map", "struct")

    @property
    def has_map(self) -> bool:
        return any(part.name == "map" for part in self.within())

    @property
    def units(self) -> tuple[str, ...]:
        return UNITS[self.precision : self.scale + 1]

    @property
    def element(self) -> "DataType":
        return self.parts[0]

    @functools.cached_property
    def bounds(self) -> range:
        return range(-(2 ** (BITS[self.name] - 1)), 2 ** (BITS[self.name] - 1))

    def within(self) -> Iterator["DataType"]:
        yield self
        for part in self.parts:
            yield from part.within()


VOID, BOOLEAN, STRING, BINARY = map(DataType, ("void", "boolean", "string", "binary"))
TINYINT, SMALLINT, INT, BIGINT = map(DataType, BITS)
FLOAT, DOUBLE, DATE = map(DataType, ("float", "double", "date"))
TIMESTAMP, TIMESTAMP_NTZ = DataType("timestamp"), DataType("timestamp_ntz")
NUMERIC = DataType("numeric")  # PostgreSQL's, which has any number of digits
MONTHS, DURATION = DataType("months", 0, 1), DataType("duration", 2, 5)
TIME, CALENDAR, VARIANT = DataType("time", 6), DataType("interval"), DataType("variant")
COMPUTED = ("time", "interval", "variant")  # a query can make these, but no input holds them


def decimal(precision: int = 10, scale: int = 0) -> DataType:
    if precision > MOST_DIGITS or scale > precision:
        message = f"decimal({precision},{scale}) has more than {MOST_DIGITS} digits, or too few"
        raise error("ArithmeticException", "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", message)
    return DataType("decimal", precision, scale)


def bounded(precision: int, scale: int) -> DataType:
    return decimal(min(precision, MOST_DIGITS), min(scale, MOST_DIGITS))


def interval(first: str, last: str | None = None) -> DataType:
    start, end = (UNITS.index(unit.lower().removesuffix("s")) for unit in (first, last or first))
    return DataType("months" if start < 2 else "duration", start, end)


def array(element: DataType, has_nulls: bool = True) -> DataType:
    return DataType("array", parts=(element,), nulls=(has_nulls,))


def mapping(key: DataType, value: DataType, has_nulls: bool = True) -> DataType:
    return DataType("map", parts=(key, value), nulls=(False, has_nulls))


def struct(fields: Iterable[tuple[str, DataType, bool]]) -> DataType:
    names, parts, nulls = tuple(zip(*fields, strict=True)) or ((), (), ())
    return DataType("struct", parts=parts, names=names, nulls=nulls)


def fields_of(kind: DataType) -> list[tuple[str, DataType, bool]]:
    return list(zip(kind.names, kind.parts, kind.nulls, strict=True))


_SIMPLE = {
    name: kind
    for kind, names in {
        VOID: "void null", BOOLEAN: "boolean", STRING: "string", BINARY: "binary",
        TINYINT: "tinyint byte", SMALLINT: "smallint short", INT: "int integer",
        BIGINT: "bigint long", FLOAT: "float real", DOUBLE: "double", DATE: "date",
        TIMESTAMP: "timestamp timestamp_ltz", TIMESTAMP_NTZ: "timestamp_ntz", VARIANT: "variant",
    }.items()
    for name in names.split()
}  # fmt: skip
_TOKEN = re.compile(r"--[^\n]*|(`(?:[^`]|``)*`|'(?:[^'\\]|\\.)*'|\w+|\S)")


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.depth = text, 0
        self.tokens: list[str] = [token for token in reversed(_TOKEN.findall(text)) if token]

    def stop(self, condition: str = "PARSE_SYNTAX_ERROR") -> NoReturn:
        raise error("ParseException", condition, f"{self.text!r} is no data type or schema")

    def takes(self, word: str) -> bool:
        return bool(self.tokens) and self.tokens[-1].lower() == word and bool(self.tokens.pop())

    def need(self, pattern: str) -> str:
        if not (self.tokens and re.fullmatch(pattern, self.tokens[-1], re.I | re.S)):
            self.stop()
        return self.tokens.pop()

    def numbers(self) -> list[int]:
        found: list[int] = []
        while self.takes("," if found else "("):
            found.append(int(self.need(r"[0-9]{1,9}")))
        if found:
            self.need(r"\)")
        return found

    def kind(self) -> DataType:
        name = self.need(r"\w+").lower()
        if name in _SIMPLE:
            return _SIMPLE[name]
        if name in ("decimal", "dec", "numeric", "varchar", "char"):
            if len(sizes := self.numbers()) > 2:
                self.stop()
            return STRING if "char" in name else decimal(*sizes)
        if name == "interval":
            if not self.tokens or self.tokens[-1].lower() not in UNITS:
                return CALENDAR
            unit = "|".join(UNITS)
            return interval(self.need(unit), self.need(unit) if self.takes("to") else None)
        if name == "time" and (digits := self.numbers() or [6]) <= [6] and not digits[1:]:
            if self.takes("without"):
                self.need("time"), self.need("zone")
            return DataType(name, digits[0])
        if name in ("time", "geometry", "geography"):
            refuse(f"the type {name}")
        if name not in ("array", "map", "struct"):
            self.stop("UNSUPPORTED_DATATYPE")
        if (depth := self.depth + 1) > DEEPEST_TYPE:
            refuse(f"a type that is nested more than {DEEPEST_TYPE} deep")
        self.depth = depth
        self.need("<")
        if name == "struct":
            found = struct([]) if self.tokens[-1:] == [">"] else self.fields()
        elif name == "map":
            key, _ = self.kind(), self.need(",")
            found = mapping(key, self.kind())
        else:
            found = array(self.kind())
        self.need(">")
        self.depth -= 1
        return found

    def fields(self) -> DataType:
        found: list[tuple[str, DataType, bool]] = []
        while not found or self.takes(","):
            name = self.need(r"\w+|`.*`")
            self.takes(":")
            kind, is_required = self.kind(), self.takes("not") and self.need("null")
            if self.takes("comment"):
                self.need("'.*'")
            name = name[1:-1].replace("``", "`") if name[0] == "`" else name
            found.append((name, kind, not is_required))
        return struct(found)


@functools.lru_cache(maxsize=1024)
def parsed(text: str) -> DataType:
    """Return the type that `text` names. A list of columns is a struct."""
    reader = _Reader(text)
    second = reader.tokens[-2] if len(reader.tokens) > 1 else "<"
    is_type = second in ("<", "(") or (reader.tokens[-1].lower(), second.lower() in UNITS) == (
        "interval",
        True,
    )
    found = reader.kind() if is_type else reader.fields()
    return reader.stop() if reader.tokens else found


def require_no_lengths(text: str) -> None:
    """`text` is the DDL of a type, or its spelling in Python."""
    if re.search(r"(?i)\b(var)?char(type)?\s*\(\s*\d", text):
        reject("UNSUPPORTED_CHAR_OR_VARCHAR_AS_STRING", "CHAR and VARCHAR are not taken here")
