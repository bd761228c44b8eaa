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
    expected,
    function,
    require_count,
    rule,
)
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, mismatch, refuse, reject
from flowlaw.spec.relations.settings import Settings

BROKEN: Any = object()
_USUAL_OPTIONS = {("mode", "permissive"), ("ignorenullfields", "true"), ("pretty", "false")}
_STEP = re.compile(r"\.([^.\[*]+)|\['([^']+)'\]|\[(\d+)\]")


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
    text = spelling.text_of(value, kind, settings)
    if kind is dt.BOOLEAN or (kind.is_numeric and math.isfinite(value)):
        return text
    if kind.is_timestamp:
        pattern = "yyyy-MM-dd'T'HH:mm:ss.SSS" + "XXX" * (kind is dt.TIMESTAMP)
        text = time_patterns.written(
            value, pattern, settings if kind is dt.TIMESTAMP else Settings()
        )
    text = base64.b64encode(value).decode() if kind is dt.BINARY else text
    return json.dumps(text, ensure_ascii=False)


def parsed(text: str) -> Any:
    """Return a document, or `BROKEN`. Like Spark, this reads only the first value in the text."""
    try:
        return json.JSONDecoder(parse_float=Decimal).raw_decode(text.lstrip())[0]
    except (ValueError, RecursionError):
        if "'" in text:
            raise OutOfModel("JSON that may be written with single quotes") from None
        return BROKEN


def _as_text(node: Any) -> str:
    if isinstance(node, dict):
        return f"{{{','.join(f'{_as_text(key)}:{_as_text(part)}' for key, part in node.items())}}}"
    if isinstance(node, list):
        return f"[{','.join(map(_as_text, node))}]"
    is_fraction = isinstance(node, Decimal | float)
    return spelling.float_text(float(node)) if is_fraction else json.dumps(node, ensure_ascii=False)


def value_of(node: Any, kind: DataType, settings: Settings) -> Any:
    """Return a parsed document as a value of `kind`. A field of the wrong type is null."""
    if node is None or node is BROKEN:
        return None
    if kind is dt.STRING:
        return node if isinstance(node, str) else _as_text(node)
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
        if items.count(None) > given.count(None) or (
            kind.name == "map" and kind.element is not dt.STRING
        ):
            raise OutOfModel(f"JSON that does not fit the type {kind}")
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


def _require_no_options(name: str, options: Expr | None) -> None:
    if options and str(options.type) not in ("map<string,string>", "map<void,void>"):
        reject("INVALID_OPTIONS.NON_MAP_FUNCTION", "The options must be a map of strings")
    for key, value in (constant(options) if options else None) or ():
        if (key.lower(), str(value).lower()) not in _USUAL_OPTIONS:
            refuse(f"the option {key}={value} of `{name}`")


@rule("to_json")
def _to_json(settings: Settings, value: Expr, options: Expr | None = None) -> Expr:
    _require_no_options("to_json", options)
    if not value.type.is_nested:
        mismatch(
            "INVALID_JSON_SCHEMA", f'`to_json` takes a struct, array or map, not "{value.type.sql}"'
        )
    return call("to_json", settings, [value], dt.STRING, True)


code("to_json")(lambda call, value: written(value, call.args[0].type, call.settings))


@rule("from_json")
def _from_json(settings: Settings, text: Expr, schema: Expr, options: Expr | None = None) -> Expr:
    """The schema is text, or a null of its type."""
    _require_no_options("from_json", options)
    kind = dt.parsed(constant(schema, "a schema")) if schema.type is dt.STRING else schema.type
    if not kind.is_nested:
        mismatch(
            "INVALID_JSON_SCHEMA", f'`from_json` gives a struct, array or map, not "{kind.sql}"'
        )
    return call("from_json", settings, [expected("from_json", settings, text, "string")], kind.bare)


@code("from_json", gives_null=True)
def _read(call: Call, text: str) -> Any:
    node, kind = parsed(text), call.type
    if kind.name == "array" and kind.element.name == "struct" and isinstance(node, dict):
        node = [node]
    if kind.name == "struct" and not isinstance(node, dict):
        if "_corrupt_record" in kind.names or (
            node is BROKEN and re.match(r'\s*\{\s*".*:', text, re.S)
        ):
            raise OutOfModel("JSON that breaks off after a field")
        return (None,) * len(kind.parts) if text.strip() else None
    return value_of(node, kind, call.settings)


@function("get_json_object", "string, string -> string?")
def _at_path(call: Call, text: str, path: str) -> Any:
    if "*" in path:
        raise OutOfModel("a wildcard in a JSON path")
    node = parsed(text) if path[:1] == "$" and not _STEP.sub("", path[1:]) else None
    for name, quoted, index in _STEP.findall(path):
        if index:
            node = node[int(index)] if isinstance(node, list) and int(index) < len(node) else None
        else:
            node = node.get(name or quoted) if isinstance(node, dict) else None
    return value_of(node, dt.STRING, call.settings)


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


def _schema_text(node: Any) -> str:
    if isinstance(node, dict) and node and all(re.fullmatch(r"[a-zA-Z_]\w*", k) for k in node):
        return f"STRUCT<{', '.join(f'{k}: {_schema_text(node[k])}' for k in sorted(node))}>"
    if isinstance(node, list) and len(kinds := {*map(_schema_text, node)} or {"STRING"}) == 1:
        return f"ARRAY<{kinds.pop()}>"
    plain = {bool: "BOOLEAN", int: "BIGINT", Decimal: "DOUBLE", str: "STRING", type(None): "STRING"}
    if type(node) not in plain or (type(node) is int and node not in dt.BIGINT.bounds):
        raise OutOfModel("the schema of this document")
    return plain[type(node)]


@rule("schema_of_json")
def _schema_of_json(settings: Settings, text: Expr, options: Expr | None = None) -> Expr:
    _require_no_options("schema_of_json", options)
    if not isinstance(given := constant(text, "the document"), str):
        mismatch("UNEXPECTED_INPUT_TYPE", "`schema_of_json` takes a string")
    return x.literal(_schema_text(parsed(given)), dt.STRING)
