"""JSON: writing values, and reading them by a schema or a path."""

import base64
import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from flowlaw.spec.functions import casts, spelling, time_patterns
from flowlaw.spec.functions.collections import structs
from flowlaw.spec.functions.registry import (
    apply,
    call,
    code,
    function,
    require_count,
    rule,
)
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, mismatch
from flowlaw.spec.relations.settings import Settings

BROKEN: Any = object()
_STEP = re.compile(r"\.([^.\[*]+)|\['([^']+)'\]|\[(\d+|\*)\]")
_WORD = re.compile(r""""(?:[^"\\]|\\.)*"|'((?:[^'\\]|\\.)*)'|([\w$]+)(?=\s*:)""", re.S)


def written(value: Any, kind: DataType, settings: Settings) -> str:
    def inner(part: Any, of: DataType) -> str:
        return written(part, of, settings)

    if value is None:
        return "null"
    if kind.name == "array":
        return f"[{','.join(inner(item, kind.element) for item in value)}]"
    if kind.name == "struct":
        fields = zip(kind.names, value, kind.parts, strict=True)
        pairs = [(name, inner(part, of)) for name, part, of in fields if part is not None]
    elif kind.name == "map":
        if kind.element.is_nested:
            raise OutOfModel("JSON of a map with nested keys")
        pairs = [
            (spelling.text_of(k, kind.parts[0], settings), inner(v, kind.parts[1]))
            for k, v in value
        ]
    else:
        return _scalar_text(value, kind, settings)
    return f"{{{','.join(f'{inner(name, dt.STRING)}:{text}' for name, text in pairs)}}}"


def _scalar_text(value: Any, kind: DataType, settings: Settings) -> str:
    if kind is dt.VARIANT:
        return str(value)
    text = spelling.text_of(value, kind, settings)
    if kind is dt.BOOLEAN or (kind.is_numeric and math.isfinite(value)):
        return text
    if kind.is_timestamp:
        pattern = "yyyy-MM-dd'T'HH:mm:ss.SSS" + "XXX" * (kind is dt.TIMESTAMP)
        text = time_patterns.written(
            value, pattern, settings if kind is dt.TIMESTAMP else Settings()
        )
    text = base64.b64encode(value).decode() if kind is dt.BINARY else text
    return _quoted(text)


def _quoted(value: Any) -> str:
    """Jackson spells the code of a control character in capitals."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub(r"\\(u00..|.)", lambda x: x[0][:2] + x[0][2:].upper(), text)


def parsed(text: str, has_bare_names: bool = False, members: Any = dict) -> Any:
    """Return a document, or `BROKEN`. Like Spark, this reads only the first value in the text."""

    def quoted(word: re.Match[str]) -> str:
        if word[1] is None:
            return f'"{word[2]}"' if word[2] and has_bare_names else word[0]
        escapes = {'"': '\\"', "\\'": "'"}
        return '"{}"'.format(re.sub(r'\\.|"', lambda c: escapes.get(c[0], c[0]), word[1]))

    text = _WORD.sub(quoted, text) if has_bare_names or "'" in text else text
    try:
        decoder = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=members)
        return decoder.raw_decode(text.lstrip())[0]
    except (ValueError, RecursionError):
        return BROKEN


def _as_double(number: Any) -> str:
    return str(number) if isinstance(number, int) else spelling.float_text(float(number))


def text_of(node: Any, number: Callable[[Any], str] = _as_double) -> str:
    """Return a parsed document without spaces. `number` spells each of its numbers."""
    if isinstance(node, dict):
        members = (f"{text_of(key)}:{text_of(part, number)}" for key, part in node.items())
        return f"{{{','.join(members)}}}"
    if isinstance(node, list):
        return f"[{','.join(text_of(item, number) for item in node)}]"
    is_number = type(node) in (int, float, Decimal)
    return number(node) if is_number else _quoted(node)


def value_of(node: Any, kind: DataType, settings: Settings) -> Any:
    """Return a parsed document as a value of `kind`. A field of the wrong type is null."""
    if node is None or node is BROKEN:
        return None
    if kind is dt.STRING:
        return node if isinstance(node, str) else text_of(node)
    if kind.name == "struct" and isinstance(node, dict):
        return tuple(
            value_of(node.get(name), of, settings)
            for name, of in zip(kind.names, kind.parts, strict=True)
        )
    if kind.is_nested:
        if not isinstance(node, list if kind.name == "array" else dict):
            return None
        given = list(node.values()) if isinstance(node, dict) else node
        items = [value_of(item, kind.parts[-1], settings) for item in given]
        if kind.name == "map" and kind.element is not dt.STRING:
            raise OutOfModel(f"JSON of the type {kind}")
        if items.count(None) > given.count(None):
            return None
        return tuple(zip(node, items, strict=True) if kind.name == "map" else items)
    return _scalar(node, kind, settings)


def _scalar(node: Any, kind: DataType, settings: Settings) -> Any:
    if isinstance(node, str) and kind.is_moment:
        zone = settings.zone if kind is dt.TIMESTAMP else None
        return spelling.read_date(node) if kind is dt.DATE else spelling.read_timestamp(node, zone)
    is_number = type(node) in (int, float, Decimal)
    if kind.is_integral or kind is dt.BOOLEAN:
        fits = (
            type(node) is bool if kind is dt.BOOLEAN else type(node) is int and node in kind.bounds
        )
        return node if fits else None
    if is_number and kind.is_numeric:
        return (
            casts.converter(dt.NUMERIC, kind, settings)(node)
            if kind.is_floating
            else casts.fitted(Decimal(node), kind)
        )
    if kind.is_floating and not (isinstance(node, str) and re.search("NaN|INF|Infinity", node)):
        return None
    raise OutOfModel(f"reading the JSON value {node!r} as a {kind}")


def _unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise OutOfModel("a path into JSON that has a name twice")
    return members


@function("get_json_object", "!string, !string -> string?")
def _at_path(call: Call, text: str, path: str) -> Any:
    if path.count("*") > min(path.count("[*]"), 1):
        raise OutOfModel("a wildcard for names in a JSON path, or several,")
    is_path = path[:1] == "$" and not _STEP.sub("", path[1:])
    nodes = [parsed(text, members=_unrepeated)] if is_path else []
    for name, quoted, index in _STEP.findall(path):
        if index:
            chosen = slice(None) if index == "*" else slice(int(index), int(index) + 1)
            nodes = [item for node in nodes if isinstance(node, list) for item in node[chosen]]
        else:
            found = (node.get(name or quoted) for node in nodes if isinstance(node, dict))
            nodes = [node for node in found if node is not None]
    if not nodes or nodes[0] is BROKEN:
        return None
    if "*" in path or nodes == [None]:
        return text_of(nodes if nodes[1:] else nodes[0])
    return value_of(nodes[0], dt.STRING, call.settings)


@function("json_field", "string, string -> string?")
def _json_field(call: Call, text: str, name: str) -> Any:
    node = parsed(text)
    return value_of(node.get(name), dt.STRING, call.settings) if isinstance(node, dict) else None


@rule("json_tuple")
def _json_tuple(settings: Settings, *args: Expr) -> Expr:
    require_count("json_tuple", len(args), 2, math.inf)
    if any(arg.type is not dt.STRING for arg in args):
        mismatch("NON_STRING_TYPE", "`json_tuple` takes only strings")
    fields = [apply("json_field", settings, args[0], name) for name in args[1:]]
    row = structs.struct(settings, (f"c{i}" for i in range(len(fields))), fields)
    return apply("inline", settings, apply("array", settings, row))


def _of_document(name: str, result: DataType, shape: type, body: Callable[[Any], Any]) -> None:
    @rule(name)
    def typing(settings: Settings, text: Expr) -> Expr:
        if text.type not in (dt.STRING, dt.VOID):
            mismatch("UNEXPECTED_INPUT_TYPE", f'`{name}` takes a string, not "{text.type.sql}"')
        return call(name, settings, [text], result)

    @code(name, gives_null=True)
    def read(text: str) -> Any:
        return body(node) if isinstance(node := parsed(text), shape) else None


_of_document("json_array_length", dt.INT, list, len)
_of_document("json_object_keys", dt.array(dt.STRING), dict, tuple)


def schema_text(node: Any) -> str:
    if isinstance(node, dict) and node and all(re.fullmatch(r"[a-zA-Z_]\w*", k) for k in node):
        return f"STRUCT<{', '.join(f'{k}: {schema_text(node[k])}' for k in sorted(node))}>"
    if isinstance(node, list) and len(kinds := {*map(schema_text, node)} or {"STRING"}) == 1:
        return f"ARRAY<{kinds.pop()}>"
    plain = {bool: "BOOLEAN", int: "BIGINT", Decimal: "DOUBLE", str: "STRING", type(None): "STRING"}
    if type(node) not in plain or (type(node) is int and node not in dt.BIGINT.bounds):
        raise OutOfModel("the schema of this document")
    return plain[type(node)]
