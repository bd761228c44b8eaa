"""JSON, with a record on each line or a document in each file."""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from flowlaw.spec.formats import csv_files
from flowlaw.spec.formats.options import Contents, Options, Rows
from flowlaw.spec.functions import documents
from flowlaw.spec.inputs.files import lines_of
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import refuse, reject


class _Record(NamedTuple):
    node: dict[str, Any] | None  # None if it is corrupt
    text: str


def _records(text: str, options: Options) -> Iterator[_Record]:
    for piece in [text] if options.is_on("multiline") else lines_of(text):
        node = documents.parsed(piece) if piece.strip() else []
        nodes = node if isinstance(node, list) else [node]
        if all(isinstance(x, dict) for x in nodes):
            yield from (_Record(x, piece) for x in nodes)
        elif options["mode"].lower() == "permissive":
            yield _Record(None, piece)
        elif options["mode"].lower() != "dropmalformed":
            refuse(f"the malformed JSON {piece[:40]!r} in the mode {options['mode']}")


def _type_of(node: Any, options: Options) -> DataType:
    if isinstance(node, dict):
        return dt.struct((name, _type_of(node[name], options), True) for name in sorted(node))
    if isinstance(node, list):
        return dt.array(functools.reduce(_wider, (_type_of(x, options) for x in node), dt.VOID))
    if node is None or isinstance(node, str) or options.is_on("primitivesasstring"):
        return dt.VOID if node in (None, "") else dt.STRING
    if type(node) is int:
        digits = len(str(abs(node)))
        huge = dt.decimal(digits) if digits <= dt.MOST_DIGITS else dt.DOUBLE
        return dt.BIGINT if node in dt.BIGINT.bounds else huge
    return dt.DOUBLE if isinstance(node, Decimal | float) else dt.BOOLEAN


def _wider(a: DataType, b: DataType) -> DataType:
    if a is b or dt.VOID in (a, b):
        return b if a is dt.VOID else a
    if a.is_numeric and b.is_numeric:
        return dt.DOUBLE if dt.DOUBLE in (a, b) else dt.decimal(max(a.precision, b.precision, 20))
    if a.name == b.name == "array":
        return dt.array(_wider(a.element, b.element))
    if a.name == b.name == "struct":
        left, right = (dict(zip(x.names, x.parts, strict=True)) for x in (a, b))
        both = ((k, left.get(k, dt.VOID), right.get(k, dt.VOID)) for k in sorted(left | right))
        return dt.struct((name, _wider(x, y), True) for name, x, y in both)
    return dt.STRING


def _settled(kind: DataType) -> DataType | None:
    """Only nulls make a string, and a struct with no fields is dropped."""
    if kind.name == "array":
        element = _settled(kind.element)
        return element and dt.array(element)
    if kind.name == "struct":
        fields = zip(kind.names, map(_settled, kind.parts), strict=True)
        kept = [(name, part, True) for name, part in fields if part and name]
        return dt.struct(kept) if kept else None
    return dt.STRING if kind is dt.VOID else kind


def _with_texts(node: Any, kind: DataType, source: str) -> Any:
    """A value that is read as a string keeps the spelling that it has in `source`."""
    if isinstance(node, dict) and kind.name in ("struct", "map"):
        kinds = dict(zip(kind.names, kind.parts, strict=False))
        other = kind.parts[1] if kind.name == "map" else dt.VOID
        return {k: _with_texts(part, kinds.get(k, other), source) for k, part in node.items()}
    if isinstance(node, list) and kind.name == "array":
        return [_with_texts(item, kind.element, source) for item in node]
    if kind is not dt.STRING or node is None or isinstance(node, str):
        return node
    styles = (",", ":"), (", ", ": ")
    texts = {json.dumps(node, separators=x, ensure_ascii=False, default=float) for x in styles}
    texts = {str(node)} if isinstance(node, Decimal) else texts
    if len(found := [text for text in texts if text in source]) != 1:
        refuse(f"reading the JSON value {min(texts)[:40]} as a string")
    return found[0]


def read(texts: Sequence[str], schema: DataType | None, options: Options) -> list[Contents]:
    files = [list(_records(text, options)) for text in texts]
    corrupt = options["columnnameofcorruptrecord"]
    if options["dateformat"] or options["timestampformat"]:
        refuse("reading JSON with the option dateFormat or timestampFormat")

    def node_of(record: _Record) -> dict[str, Any]:
        return {corrupt: record.text} if record.node is None else record.node

    if schema is None:
        kinds = (_type_of(node_of(x), options) for records in files for x in records)
        schema = _settled(functools.reduce(_wider, kinds, dt.struct([]))) or dt.struct([])
    if schema.names == (corrupt,):
        message = "No line holds a JSON record. For a document of many lines, set multiLine"
        reject("UNSUPPORTED_FEATURE.QUERY_ONLY_CORRUPT_RECORD_COLUMN", message)
    is_strict = options["mode"].lower() != "permissive" or corrupt in schema.names

    def row_of(record: _Record) -> Any:
        node = _with_texts(node_of(record), schema, record.text)
        row = documents.value_of(node, schema, options.settings)
        pairs = zip(schema.names, row, strict=True)
        if is_strict and any(value is None and node.get(name) is not None for name, value in pairs):
            refuse(f"the ill-typed JSON record {node!r:.60}, unless it is just read as nulls,")
        return row

    for text in (x.text for f in files for x in f if x.node is None):
        if re.match(r'\s*\{\s*"[^"]*"\s*:\s*[\[{]', text) and corrupt not in schema.names:
            refuse(f"JSON that breaks off inside a field, as {text[:40]!r} does,")
    return [(schema, list(map(row_of, records))) for records in files]


def written(schema: DataType, rows: Rows, options: Options) -> list[str]:
    keeps_nulls = not options.is_on("ignorenullfields")

    def text(value: Any, kind: DataType) -> str:
        if value is not None and kind.name == "struct":
            fields = zip(kind.names, value, kind.parts, strict=True)
            kept = ((k, text(v, of)) for k, v, of in fields if keeps_nulls or v is not None)
            return "{" + ",".join(f"{text(k, dt.STRING)}:{v}" for k, v in kept) + "}"
        if value is not None and kind.name == "array":
            return "[" + ",".join(text(item, kind.element) for item in value) + "]"
        if value is not None and kind.name == "map" and kind.parts[0] is dt.STRING:
            pairs = (f"{text(k, dt.STRING)}:{text(v, kind.parts[1])}" for k, v in value)
            return "{" + ",".join(pairs) + "}"
        if value is not None and kind.is_moment:
            return json.dumps(csv_files.moment_text(value, kind, options), ensure_ascii=False)
        return documents.written(value, kind, options.settings)

    return [text(row, schema) for row in rows]
