"""Structs, arrays and maps for an inferred schema, from the parts that a job takes of a column."""

import re
from collections.abc import Callable, Iterable, Iterator

from flowlaw.diff.inputs import hints
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType

Schemas = dict[str, dict[str, str]]  # the type of each column of each table
Others = Callable[[str, DataType], Iterable[str]]  # the types to try for a column or a field

STRUCT = "struct<field_1:string,field_2:bigint>"
KINDS = {"Struct": STRUCT, "Array": "array<string>", "Map": "map<string,string>"}
_PART = re.compile(
    r'cannot take (?:the part `(?P<key>[^`]*)`|this part) of a "(?P<base>[^"]+)"'
    r"|'str' object has no attribute '(?P<attribute>\w+)'"  # in a UDF, or in a function of rows
)
_FIELD = re.compile(
    r"No such struct field `(?P<key>\w+)` in (?P<known>.*), or several"
    r"|AttributeError: (?P<attribute>\w+) \(|'(?P<item>\w+)' is not in list"  # as a Row says
)
_TOO_DEEP = re.compile(r"(<[^<>]*){6}")
_STAR = re.compile(r"Cannot resolve `(?:[^`]*\.)?(\w+)`\.\*")


def is_about_parts(message: str) -> bool:
    return any(pattern.search(message) for pattern in (_PART, _FIELD, _STAR))


def asked_about(text: str) -> dict[str, str]:
    """Return the nested types for which a job looks in a schema."""
    test = r"isinstance\(.*\b{0}Type\b|(==|\bis) (\w+\.)?{0}Type\b|(startswith\(|== )'{1}"
    return {x.lower(): y for x, y in KINDS.items() if re.search(test.format(x, x.lower()), text)}


def _variants(name: str, kind: DataType, others: Others) -> Iterator[tuple[str, DataType]]:
    """Yield `kind` with another type in one place, and the name of that place."""
    for i, part in enumerate(kind.parts):
        if kind.name != "map" or i:
            own = kind.names[i] if kind.name == "struct" else name
            for place, other in _variants(own, part, others):
                yield place, kind.but(parts=(*kind.parts[:i], other, *kind.parts[i + 1 :]))
    yield from ((name, dt.parsed(other)) for other in others(name, kind))


def retyped(schemas: Schemas, others: Others, is_likely: Callable[[str], object]) -> list[Schemas]:
    """Return the schemas that differ in one type. The latest columns come first."""
    columns = {name: kind for own in schemas.values() for name, kind in own.items()}
    found = [
        (place, {t: c | {name: str(other)} if name in c else c for t, c in schemas.items()})
        for name, kind in reversed(columns.items())
        for place, other in _variants(name, dt.parsed(kind), others)
    ]
    found = [x for x in found if not _TOO_DEEP.search(str(x[1]))]
    return [each for _, each in sorted(found, key=lambda x: not is_likely(x[0]))]


def remedies(schemas: Schemas, message: str, text: str) -> list[Schemas]:
    if found := _PART.search(message):
        return _with_part(schemas, found, text)
    if found := _FIELD.search(message):
        return _with_field(schemas, found, text)
    if not (star := _STAR.search(message)):
        return []
    added = [schemas | {t: c | {star[1]: STRUCT}} for t, c in schemas.items() if star[1] not in c]
    return retyped(schemas, lambda _, kind: [STRUCT] * (not kind.is_nested), star[1].__eq__) + added


def _is_beside(name: str, key: str, text: str) -> object:
    """Return whether the code takes `key` of a column, or of an item that it explodes from it."""
    exploded = rf"(?i)explode\w*\([^()]*\(?\b{re.escape(name)}\W+(?:\w+ )??(?:as |alias\W+)(\w+)"
    names = "|".join([re.escape(name), *re.findall(exploded, text)])
    return re.search(rf"\b({names})\W+(get(Field|Item)\W+)?{re.escape(key)}\b", text)


def _with_part(schemas: Schemas, found: re.Match[str], text: str) -> list[Schemas]:
    key, base = found["key"] or found["attribute"] or "", found["base"] or "STRING"
    value = hints.type_of(key, text) if key.isidentifier() else "string"
    struct, mapping, array = f"struct<{key}:{value}>", f"map<string,{value}>", KINDS["Array"]
    if key in ("items", "keys", "values", "get") and found["attribute"]:
        kinds = [KINDS["Map"]]
    elif key.isidentifier():
        kinds = [struct, f"array<{struct}>", mapping]
    else:
        kinds = [mapping] if key and not key.isdigit() else [array, mapping]

    def is_beside(name: str) -> object:
        return _is_beside(name, key, text)

    def others(name: str, kind: DataType) -> list[str]:
        is_looped = re.search(rf"for \w+ in [\w.\[']*\b{re.escape(name)}\b", text)
        return kinds[bool(is_looped and kinds[0] == struct) :] * (kind.sql == base)

    return retyped(schemas, others, is_beside)


def _with_field(schemas: Schemas, found: re.Match[str], text: str) -> list[Schemas]:
    key = found["key"] or found["attribute"] or found["item"]
    field = f"{key}:{hints.type_of(key, text)}"

    def others(_name: str, kind: DataType) -> Iterator[str]:
        if kind.name == "struct" and key not in kind.names:
            if found["known"] in (None, ", ".join(kind.names)):
                yield f"{str(kind)[:-1]},{field}>"

    return retyped(schemas, others, lambda name: _is_beside(name, key, text))
