"""CSV. Python's `csv` has other rules than Spark for quotes and escapes, so it cannot serve."""

import functools
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from typing import Any

from flowlaw.spec.formats.options import Contents, Options, Rows
from flowlaw.spec.functions import casts, spelling, time_patterns
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import PySparkException, refuse, reject

_BLANKS = spelling.BLANKS[:-1]
_WHOLE = re.compile(r"[-+]?[0-9]{1,400}")
_NUMBERS = (dt.INT, dt.BIGINT)
Record = list[str | None]


def require_flat(schema: DataType) -> None:
    for name, kind, _ in dt.fields_of(schema):
        if kind.is_nested or kind is dt.VOID:
            message = f'The CSV datasource does not support the column `{name}` of "{kind.sql}"'
            reject("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", message)
        if kind.is_interval or kind is dt.BINARY or kind.name in dt.COMPUTED:
            refuse(f"a column of {kind} in CSV")


@functools.cache
def _field(sep: str, quote: str, escape: str, trims: bool) -> re.Pattern[str]:
    """Match a quoted field, one with a stray quote, or a plain one, and what ends it."""
    s, q, e = map(re.escape, (sep, quote, escape or quote))
    blank, plain = rf"(?:(?!{s})[\0-\t\v-\ ])*", rf"(?:(?!{s})[^\n])*"
    inner = rf"(?:{e}{q}|{e}{e}|[^{q}])*+" if e != q else rf"(?:{q}{q}|[^{q}])*+"
    forms = rf"{q}({inner}){q}{blank}|({q}{inner}{q}?{plain})|({plain})"
    return re.compile(rf"{blank * trims}(?:{forms})({s}|\n|\Z)")


def _records(text: str, options: Options) -> Iterator[Record]:
    quote, escape, comment = options["quote"], options["escape"], options["comment"]
    field = _field(options["sep"], quote, escape, options.is_on("ignoreleadingwhitespace"))
    escaped = re.compile(f"{re.escape(escape or quote)}([{re.escape(escape + quote)}])")
    trims, spans = options.is_on("ignoretrailingwhitespace"), options.is_on("multiline")
    if spans and text.count("\r") not in (0, text.count("\n")):
        refuse("CSV of several lines per record that ends its lines in different ways")
    text = re.sub(r"\r\n?", "\n", text)
    for piece in [text] if spans else text.split("\n"):
        at = 0
        while at < len(piece):
            line = piece[at : piece.find("\n", at) % (len(piece) + 1)]
            if not (line if spans else line.strip(" ")) or (comment and line.startswith(comment)):
                at += len(line) + 1
                continue
            record: Record = []
            end = options["sep"]
            while end == options["sep"] and (found := field.match(piece, at)):
                quoted, stray, plain, end = found.groups()
                if quoted is not None:
                    record.append(escaped.sub(r"\1", quoted))
                elif stray is not None:
                    record.append(_with_stray_quote(stray, options))
                else:
                    record.append((plain.rstrip(_BLANKS) if trims else plain) or None)
                at = found.end()
            yield record


def _with_stray_quote(text: str, options: Options) -> str:
    """Spark keeps the quotes of such a field, and the rest of a line whose quote never closes."""
    quote, escape = options["quote"], options["escape"]
    _, closes, rest = text[1:].partition(quote)
    if escape in text or "\n" in text or rest[:1].isspace() or text.startswith(quote * 2):
        refuse(f"the CSV field {text[:40]!r}, with its stray quote (see the option escape),")
    return text if closes else text[1:]


def _moment(text: str, kind: DataType, options: Options) -> Any:
    settings = options.settings if kind is dt.TIMESTAMP else options.settings.but(zone="UTC")
    pattern = {dt.DATE: options["dateformat"], dt.TIMESTAMP: options["timestampformat"]}.get(kind)
    try:
        if not pattern:
            return casts.converter(dt.STRING, kind, settings)(text)
        found = time_patterns.read(text, pattern, settings)
    except PySparkException as error:
        if not error.is_soft:  # the pattern is wrong, and not the text
            raise
        return None
    return found.date() if kind is dt.DATE else found


def value_of(text: str, kind: DataType, options: Options) -> Any:
    """Return None for text that is no value of the type."""
    if kind.is_integral:
        return int(text) if _WHOLE.fullmatch(text) and int(text) in kind.bounds else None
    if kind.is_floating:
        text = {options["nanvalue"]: "NaN", "Inf": "Infinity", "-Inf": "-Infinity"}.get(text, text)
        is_odd = re.search("(?i)nan|inf", text) and not re.search("NaN|Infinity", text)
        number = None if is_odd else spelling.read_float(text)
        return spelling.single(number) if number is not None and kind is dt.FLOAT else number
    if kind.is_decimal:
        exact = spelling.read_decimal(text.replace(",", "")) if text == text.strip() else None
        return None if exact is None else casts.fitted(exact, kind)
    if kind is dt.BOOLEAN:
        return {"true": True, "false": False}.get(text.lower())
    return _moment(text, kind, options) if kind.is_moment else text


def _type_of(text: str, options: Options) -> DataType:
    for kind in _NUMBERS:
        if value_of(text, kind, options) is not None:
            return kind
    if (exact := spelling.read_decimal(text.replace(",", ""))) is not None and text == text.strip():
        _, digits, exponent = exact.as_tuple()
        if exponent == 0 and len(digits) <= dt.MOST_DIGITS and "," not in text:
            return dt.decimal(len(digits), 0)
    is_day = options["dateformat"] or re.fullmatch(r"\d{4}-\d\d-\d\d", text)
    dates = [dt.DATE] if is_day and options.is_on("preferdate") else []
    times = [dt.TIMESTAMP] if text.strip()[:1].isdigit() or options["timestampformat"] else []
    kinds = (dt.DOUBLE, *dates, *times, dt.BOOLEAN)
    return next((kind for kind in kinds if value_of(text, kind, options) is not None), dt.STRING)


def _inferred(texts: set[str], options: Options) -> DataType:
    kinds = set()
    for text in sorted(texts, reverse=True):
        kinds.add(_type_of(text, options))
        if dt.STRING in kinds:
            return dt.STRING
    if len(kinds) == 1:
        return kinds.pop()
    if kinds == {dt.DATE, dt.TIMESTAMP} and not options["dateformat"] + options["timestampformat"]:
        return dt.TIMESTAMP
    if not kinds or not all(kind.is_numeric for kind in kinds):
        return dt.STRING
    if dt.DOUBLE in kinds or kinds == set(_NUMBERS):
        return dt.DOUBLE if dt.DOUBLE in kinds else dt.BIGINT
    refuse("inferring the type of a column of both small and huge whole numbers")


def _names(first: Record, options: Options) -> list[str]:
    if not options.is_on("header"):
        return [f"_c{i}" for i in range(len(first))]
    keys = [options.settings.key(name or "") for name in first]
    return [
        f"_c{i}" if not name or name == options["nullvalue"] else name + str(i) * (repeats > 1)
        for i, (name, repeats) in enumerate(zip(first, map(keys.count, keys), strict=True))
    ]


def read(texts: Sequence[str], schema: DataType | None, options: Options) -> list[Contents]:
    files = [list(_records(text, options)) for text in texts]
    largest = sorted(zip(texts, files, strict=True), key=lambda pair: -len(pair[0]))
    first = next((records[0] for _, records in largest if records), [])
    files = [records[options.is_on("header") :] for records in files]
    null = options["nullvalue"]
    if schema is None:
        names, infers = _names(first, options), options.is_on("inferschema")
        rest = [r for records in files for r in records if r != first or names[0] == "_c0"]
        columns = ({r[i] or null for r in rest if i < len(r)} - {null} for i in range(len(names)))
        kinds = (_inferred(column, options) if infers else dt.STRING for column in columns)
        schema = dt.struct((name, kind, True) for name, kind in zip(names, kinds, strict=True))
    require_flat(schema)
    corrupt = options["columnnameofcorruptrecord"]
    places = [i for i, name in enumerate(schema.names) if name != corrupt]
    is_strict = options["mode"].lower() != "permissive" or corrupt in schema.names

    def row_of(record: Record) -> tuple[Any, ...]:
        row: list[Any] = [None] * len(schema.names)
        is_sound = len(record) == len(places)
        for i, text in zip(places, record, strict=False):
            if text is not None and text != null:
                row[i] = value_of(text, schema.parts[i], options)
                is_sound &= row[i] is not None
        if is_strict and not is_sound:  # what Spark does depends on the columns that are read
            refuse(f"the malformed CSV record {record!r:.60}, unless it is just read as nulls,")
        return tuple(row)

    return [(schema, list(map(row_of, records))) for records in files]


def moment_text(value: Any, kind: DataType, options: Options) -> str:
    settings = options.settings if kind is dt.TIMESTAMP else options.settings.but(zone="UTC")
    if kind is dt.DATE:
        pattern, value = options["dateformat"] or "yyyy-MM-dd", datetime.combine(value, time())
    else:
        pattern = "yyyy-MM-dd'T'HH:mm:ss.SSS"
        pattern = options["timestampformat"] or pattern + "XXX" if kind is dt.TIMESTAMP else pattern
    return time_patterns.written(value, pattern, settings)


def written(schema: DataType, rows: Rows, options: Options) -> list[str]:
    sep, quote, escape = options["sep"], options["quote"], options["escape"]
    quotes_all = options.is_on("quoteall")

    def field(value: Any, kind: DataType, is_first: bool) -> str:
        if value is None:
            return quote * quotes_all + options["nullvalue"] + quote * quotes_all
        if kind.is_moment:
            text = moment_text(value, kind, options)
        else:
            text = spelling.text_of(value, kind, options.settings.but(is_ansi=False))
        text = text.lstrip(_BLANKS) if options.is_on("ignoreleadingwhitespace") else text
        text = text.rstrip(_BLANKS) if options.is_on("ignoretrailingwhitespace") else text
        if not text:
            return options["emptyvalue"]
        is_special = any(sign in text for sign in (sep, quote, "\n", "\r"))
        if not (quotes_all or is_special or (is_first and text[0] == "#")):
            return text
        return quote + "".join(escape * (c in (quote, escape)) + c for c in text) + quote

    def line(values: Sequence[Any], kinds: Sequence[DataType]) -> str:
        return sep.join(field(value, kinds[i], i == 0) for i, value in enumerate(values))

    header = [line(schema.names, [dt.STRING] * len(schema.names))] * options.is_on("header")
    return header + [text for row in rows if (text := line(row, schema.parts))]
