"""Functions that read and write one record of JSON or CSV, with the options that files have."""

import re
from collections.abc import Mapping
from typing import Any

from flowlaw.spec.formats import csv_files, json_files
from flowlaw.spec.formats import options as o
from flowlaw.spec.functions import documents
from flowlaw.spec.functions.registry import call, code, expected, rule
from flowlaw.spec.functions.row_functions import constant, is_constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, fail, mismatch, refuse, reject
from flowlaw.spec.relations.settings import Settings

_MOMENTS = {"dateformat": "", "timestampformat": "", "timezone": "", "mode": "permissive"}
_PLAIN_CSV = ("header", "multiline", "comment", "encoding", "linesep", "inferschema")
_OPTIONS: dict[str, Mapping[str, str]] = {
    "from_json": _MOMENTS | {"allowunquotedfieldnames": "false", "multiline": "false"},
    "schema_of_json": {"allowunquotedfieldnames": "false", "mode": "permissive"},
    "to_json": _MOMENTS | {"ignorenullfields": "true", "pretty": "false"},
    "from_csv": o.READ["csv"],
    "schema_of_csv": o.READ["csv"] | {"inferschema": "true"},
    "to_csv": o.WRITE["csv"] | {"mode": "permissive"},
}


def _given(name: str, options: Expr | None) -> tuple[tuple[str, str], ...]:
    if options and options.type.name != "map":
        reject("INVALID_OPTIONS.NON_MAP_FUNCTION", "The options must be a map of strings")
    if options and str(options.type) not in ("map<string,string>", "map<void,void>"):
        reject("INVALID_OPTIONS.NON_STRING_TYPE", "The options must be a map of strings")
    given = o.spelled(dict((constant(options) if options else None) or ()))
    for key, value in given.items():
        usual = _OPTIONS[name].get(key)
        is_fixed = key == "pretty" or ("csv" in name and key in _PLAIN_CSV)
        is_odd = key == "mode" and str(value).lower() not in ("permissive", "failfast")
        if usual is None or value is None or is_odd or (is_fixed and value.lower() != usual):
            refuse(f"the option {key}={value} of `{name}`")
    return tuple(given.items())


def _options(call: Call) -> o.Options:
    return o.chosen(dict(call.detail), _OPTIONS[call.name], call.settings)


def _schema(schema: Expr) -> DataType:
    """It is text, or a null of its type."""
    if schema.type.is_nested and isinstance(schema, x.Literal) and schema.value is None:
        return schema.type.bare
    if schema.type is not dt.STRING or not is_constant(schema) or constant(schema) is None:
        reject("INVALID_SCHEMA.NON_STRING_LITERAL", "A schema is a constant text")
    if constant(schema).lstrip().startswith("{"):
        refuse("a schema that is written as JSON")
    dt.require_no_lengths(text := constant(schema))
    return dt.parsed(text).bare


def _sample(name: str, text: Expr) -> str:
    if not isinstance(given := constant(text, "the sample"), str):
        mismatch("UNEXPECTED_INPUT_TYPE", f"`{name}` takes a string")
    return given


# JSON


@rule("to_json")
def _to_json(settings: Settings, value: Expr, options: Expr | None = None) -> Expr:
    given = _given("to_json", options)
    if not value.type.is_nested and value.type is not dt.VARIANT:
        message = f'`to_json` takes a struct, array or map, not "{value.type.sql}"'
        mismatch("INVALID_JSON_SCHEMA", message)
    return call("to_json", settings, [value], dt.STRING, True, given)


@code("to_json")
def _json_text(call: Call, value: Any) -> str:
    if not call.detail:
        return documents.written(value, call.args[0].type, call.settings)
    return json_files.written(call.args[0].type, [value], _options(call))[0]


@rule("from_json")
def _from_json(settings: Settings, text: Expr, schema: Expr, options: Expr | None = None) -> Expr:
    kind, given = _schema(schema), _given("from_json", options)
    if kind is dt.VARIANT:
        refuse("`from_json` of a variant")
    if not kind.is_nested:
        message = f'`from_json` gives a struct, array or map, not "{kind.sql}"'
        mismatch("INVALID_JSON_SCHEMA", message)
    text = expected("from_json", settings, text, "!string")
    return call("from_json", settings, [text], kind, None, given)


def _with_usual_times(node: Any, kind: DataType, options: o.Options) -> Any:
    """Spell each date and timestamp as if the options gave no pattern."""
    if isinstance(node, list) and kind.name == "array":
        return [_with_usual_times(item, kind.element, options) for item in node]
    if isinstance(node, dict) and kind.name in ("struct", "map"):
        kinds = dict(zip(kind.names, kind.parts, strict=False))
        other = kind.parts[1] if kind.name == "map" else dt.VOID
        return {k: _with_usual_times(v, kinds.get(k, other), options) for k, v in node.items()}
    if not (isinstance(node, str) and kind.is_moment):
        return node
    value = csv_files.value_of(node, kind, options)
    return "" if value is None else f"{value}{'Z' * (kind is dt.TIMESTAMP)}"


def _has_lost(node: Any, value: Any, kind: DataType) -> bool:
    if node is None or value is None or not kind.is_nested:
        return value is None and node is not None
    if kind.name == "struct":
        return any(map(_has_lost, map(node.get, kind.names), value, kind.parts))
    pairs = zip(node.values(), (v for _, v in value)) if kind.name == "map" else zip(node, value)  # noqa: B905
    return any(_has_lost(a, b, kind.parts[-1]) for a, b in pairs)


@code("from_json", gives_null=True)
def _json_value(call: Call, text: str) -> Any:
    options, kind = _options(call), call.type
    node = documents.parsed(text, options.is_on("allowunquotedfieldnames"))
    if kind.name == "array" and kind.element.name == "struct" and isinstance(node, dict):
        node = [node]
    if options["dateformat"] or options["timestampformat"]:
        node = _with_usual_times(node, kind, options)
    value = documents.value_of(node, kind, options.settings)
    is_sound = not text.strip() or not _has_lost(node, value, kind)
    if not is_sound and options["mode"].lower() == "failfast":
        fail("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", f"{text[:40]!r} does not fit")
    if not is_sound and "_corrupt_record" in kind.names:
        raise OutOfModel("a column for JSON that does not fit")
    if kind.name == "struct" and not isinstance(node, dict):
        if node is documents.BROKEN and re.match(r"""\s*\{\s*["'].*:\s*[\[{]""", text, re.S):
            raise OutOfModel("JSON that breaks off inside a field")
        return (None,) * len(kind.parts) if text.strip() else None
    return value


@rule("schema_of_json")
def _schema_of_json(settings: Settings, text: Expr, options: Expr | None = None) -> Expr:
    given = o.chosen(dict(_given("schema_of_json", options)), _OPTIONS["schema_of_json"], settings)
    node = documents.parsed(_sample("schema_of_json", text), given.is_on("allowunquotedfieldnames"))
    return x.literal(documents.schema_text(node), dt.STRING)


# CSV


def _one_line(text: str) -> list[str]:
    if not text.strip() or re.search("[\r\n]", text):
        raise OutOfModel("CSV that is blank or has several lines")
    return [text]


@rule("from_csv")
def _from_csv(settings: Settings, text: Expr, schema: Expr, options: Expr | None = None) -> Expr:
    kind, given = _schema(schema), _given("from_csv", options)
    if kind.name != "struct":
        reject("INVALID_SCHEMA.NON_STRUCT_TYPE", "The schema of `from_csv` is a struct")
    text = expected("from_csv", settings, text, "!string")
    return call("from_csv", settings, [text], kind, None, given)


@code("from_csv")
def _csv_value(call: Call, text: str) -> Any:
    ((_, (row,)),) = csv_files.read(_one_line(text), call.type, _options(call))
    return row


@rule("schema_of_csv")
def _schema_of_csv(settings: Settings, text: Expr, options: Expr | None = None) -> Expr:
    given = o.chosen(dict(_given("schema_of_csv", options)), _OPTIONS["schema_of_csv"], settings)
    ((kind, _),) = csv_files.read(_one_line(_sample("schema_of_csv", text)), None, given)
    return x.literal(kind.sql, dt.STRING)


@rule("to_csv")
def _to_csv(settings: Settings, value: Expr, options: Expr | None = None) -> Expr:
    given = _given("to_csv", options)
    if value.type.name != "struct":
        mismatch("UNEXPECTED_INPUT_TYPE", f'`to_csv` takes a struct, not "{value.type.sql}"')
    for kind in value.type.within():
        if kind.is_interval or kind is dt.BINARY or kind.name in dt.COMPUTED:
            refuse(f"`to_csv` of the type {kind}")
    return call("to_csv", settings, [value], dt.STRING, None, given)


@code("to_csv", gives_null=True)
def _csv_text(call: Call, row: Any) -> str | None:
    for value, kind in zip(row, call.args[0].type.parts, strict=True):
        is_plain = not any(part.is_moment or part.is_decimal for part in kind.within())
        if value and kind.is_nested and not (is_plain and "None" not in repr(value)):
            raise OutOfModel("a null, a time or a decimal inside a field of CSV")
    return "".join(csv_files.written(call.args[0].type, [row], _options(call))) or None
