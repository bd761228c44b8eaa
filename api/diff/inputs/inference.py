"""Finds columns and types with which both revisions of a job can be built.

A job is run on empty tables, and each complaint of the analyzer suggests the next schemas to try.
"""

import functools
import itertools
import re
import time
from collections.abc import Callable, Iterator

from flowlaw.diff.inputs import hints, nesting, pivots
from flowlaw.diff.inputs.nesting import Schemas
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType

Complaint = tuple[int, str]  # which revision failed, and with what message
Probe = Callable[..., Complaint | None]  # of schemas, and maybe `without` one revision

FILLER = "other_column"  # a table needs a column, also if the job names none
TYPES: tuple[str, ...] = (
    "bigint",
    "string",
    "date",
    "timestamp",
    "boolean",
    "double",
    "array<string>",
    "int",
)
TYPES += ("map<string,string>", "array<bigint>", f"array<{nesting.STRUCT}>", nesting.STRUCT)
MOST_PROBES, SECONDS, FEW_COLUMNS, MOST_MERGED = 400, 10, 8, 60
_MISSING = re.compile(
    r"(?:UNRESOLVED_(?:USING_)?COLUMN|ATTRIBUTE_NOT_SUPPORTED|CANNOT_RESOLVE_DATAFRAME_COLUMN"
    r"|PARTITION_COLUMN_NOT_FOUND)"
    r"""[^`"]*[`"]((?:`\.`|[^`"])+)[`"]|'(?:DataFrame|Row)' object has no attribute '(\w+)'"""
    r"|'(\w+)' is not in list|AttributeError: (\w+) \("  # as a Row says
    r"|Error: (?i:missing [\w ]*columns?\W+|columns? (?=\S+ (?:is )?(?:not found|missing)))'?(\w+)"
)
_MISTYPED = re.compile("DATATYPE_MISMATCH|INVALID_EXTRACT|INCOMPATIBLE_COLUMN_TYPE|NOT_NUMERIC")
_UNALIKE = re.compile("NUM_COLUMNS_MISMATCH|AMONG_FIELD_NAMES")
_UNFIT = re.compile(
    r"The table has the columns (struct<.*>), and the data has (struct<.*>)"
    r"|writing the columns (struct<.*>) to .*, which has (struct<.*>), is"
)
_TWICE = re.compile(r"Reference `(\w+)` is ambiguous")
_MERGES_ALL = re.compile(r"(?i)UpdateAll\(|InsertAll\(|(set|insert)\s+\*")
_ARITY = re.compile("ASSIGNMENT_ARITY_MISMATCH")
_NARROW = re.compile("ALL_PARTITION_COLUMNS_NOT_ALLOWED")


def is_about_schema(message: str) -> bool:
    return (
        any(x.search(message) for x in (_MISSING, _MISTYPED, _UNALIKE, _NARROW, _UNFIT, _ARITY))
        or nesting.is_about_parts(message)
        or "AMBIG" in message
        or "which a side has twice" in message
    )


def inferred(start: Schemas, probe: Probe, text: str) -> Schemas:
    """Return schemas that suit both revisions. `text` is their code."""
    deadline, seen = time.monotonic() + SECONDS, set[str]()
    stack: list[tuple[Iterator[Schemas], Complaint | None]] = [(iter([start]), None)]
    dead_end: tuple[Schemas, Complaint] | None = None
    while stack and len(seen) < MOST_PROBES and time.monotonic() < deadline:
        candidates, cause = stack[-1]
        if (schemas := next(candidates, None)) is None:
            stack.pop()
        elif (key := repr({t: sorted(c.items()) for t, c in schemas.items()})) not in seen:
            seen.add(key)
            complaint = _past_pivots(schemas, probe, text)
            if complaint is None or not is_about_schema(complaint[1]):
                schemas, complaint = _as_looked_for(schemas, probe, text, complaint)
                return _with_quiet_columns(schemas, probe, text, complaint)
            if cause is None or _gist(complaint) != _gist(cause):
                if dead_end is None or complaint[0] >= dead_end[1][0]:
                    dead_end = schemas, complaint
                if _is_beyond_help(schemas, complaint, probe):
                    return _for_one_revision(schemas, complaint, probe, text)
                # A complaint that comes again with other types is likely a detour, so it waits.
                is_again = any(x and _is_akin(x, complaint) for _, x in stack)
                entry = _remedies(schemas, complaint[1], text), complaint
                stack.insert(0 if is_again else len(stack), entry)
    assert dead_end is not None
    if not stack and (_MISSING.search(dead_end[1][1]) or _ARITY.search(dead_end[1][1])):
        return _for_one_revision(*dead_end, probe, text)
    raise _failure(first[1] if (first := _earliest(stack)) else dead_end[1][1])


def _past_pivots(schemas: Schemas, probe: Probe, text: str) -> Complaint | None:
    """A missing column may be one that a pivot makes of a value."""
    complaint = probe(schemas)
    while complaint and (found := _MISSING.search(complaint[1])):
        if not pivots.may_make(found[found.lastindex or 0], text):
            break
        if (other := probe(schemas)) and _gist(other) == _gist(complaint):
            pivots.VALUES.pop()
            break
        complaint = other
    return complaint


def _earliest(stack: list[tuple[Iterator[Schemas], Complaint | None]]) -> Complaint | None:
    """Once a type is wrong, each remedy for it may only bring another complaint."""
    return next((x for _, x in stack if x and _MISTYPED.search(x[1])), None)


def _is_beyond_help(schemas: Schemas, complaint: Complaint, probe: Probe) -> bool:
    """Return whether a revision misses a column even if every table has it."""
    found = re.search(r"UNRESOLVED_COLUMN.WITH_SUGGESTION[^`]*`(\w+)` cannot", complaint[1])
    if not found or len(schemas) < 3:  # with few tables, the search itself soon shows that
        return False
    other = probe({table: {found[1]: "string"} | columns for table, columns in schemas.items()})
    return other is not None and _gist(other) == _gist(complaint)


def _for_one_revision(schemas: Schemas, complaint: Complaint, probe: Probe, text: str) -> Schemas:
    """No input can supply what one revision misses, so suit the other."""
    side, message = complaint
    if isinstance(probe, functools.partial):  # it is the other's turn, and that fails too
        raise _failure(message)
    return inferred(schemas, functools.partial(probe, without=side), text)


def _failure(message: str) -> FlowlawError:
    return FlowlawError(
        f"no schema could be inferred: {message}. Give one with --schema or in [tool.flowlaw]"
    )


def widened(schemas: Schemas, probe: Probe, text: str) -> Schemas:
    """Add columns that the code does not name, if both revisions can take them."""
    complaint = probe(schemas)
    nested = {f"{FILLER}_{name}": kind for name, kind in nesting.asked_about(text).items()}
    for name, kind in ({FILLER: "string"} | nested).items():
        schemas = with_column(schemas, {name: kind}, probe, complaint)
    return schemas


def with_fractions(schemas: Schemas, probe: Probe, text: str) -> Schemas:
    """Make doubles of the whole numbers that may be none, if both revisions can take that."""
    complaint = probe(schemas)
    for name in [x for own in schemas.values() for x in own if own[x] == "bigint"]:
        if hints.may_have_fractions(name, text):
            finer = {t: c | {name: "double"} if name in c else c for t, c in schemas.items()}
            schemas = finer if probe(finer) == complaint else schemas
    return schemas


def with_other_types(schemas: Schemas, probe: Probe, text: str) -> Schemas:
    """Python may compute with what was taken for text, and a variable may hold no number."""
    complaint = probe(schemas)
    for name, kind in {x: y for own in schemas.values() for x, y in own.items()}.items():
        if kind == "array<string>" or (kind == "string" and hints.says_nothing(name, text)):
            column = {name: kind.replace("string", "double")}
        elif kind == "bigint" and re.search(rf"\b{re.escape(name)}\W* [<>]=? [^\W\d]", text):
            column = {name: "string"}
        else:
            continue
        other = {t: c | column if name in c else c for t, c in schemas.items()}
        schemas = other if probe(other) == complaint else schemas
    return schemas


def with_merged_columns(schemas: Schemas, probe: Probe, text: str) -> Schemas:
    """A merge of all columns takes only those that its target has, so give it those of its source.

    The target is the table for which a column that no table has is an error.
    """
    if not _MERGES_ALL.search(text) or probe(schemas):
        return schemas
    made = re.findall(r"(?:withColumn|alias|Renamed\('\w+', )\(?'(\w+)'|(?i:\bas) (\w+)", text)
    kinds = {x or y: "string" for x, y in made}
    kinds |= {name: kind for columns in schemas.values() for name, kind in columns.items()}
    for table in list(schemas):
        if probe(schemas | {table: schemas[table] | {f"no_{FILLER}": "string"}}):
            for name in [x for x in kinds if x not in schemas[table]][:MOST_MERGED]:
                wider = (
                    schemas | {table: schemas[table] | {name: x}} for x in ("string", kinds[name])
                )
                schemas = next((x for x in wider if not probe(x)), schemas)
    return schemas


def with_column(
    schemas: Schemas, column: dict[str, str], probe: Probe, complaint: Complaint | None
) -> Schemas:
    each = [schemas | {table: schemas[table] | column} for table in schemas]
    each.append({table: columns | column for table, columns in schemas.items()})
    return next((x for x in each if probe(x) == complaint), schemas)


def _as_looked_for(
    schemas: Schemas, probe: Probe, text: str, complaint: Complaint | None
) -> tuple[Schemas, Complaint | None]:
    """A job that looks for columns, or for a nested type, raises in its own words without them."""
    for names in hints.listed_columns(text) if complaint else ():
        listed = {name: hints.type_of(name, text) for name in names}
        for other in (schemas | {table: listed | own} for table, own in schemas.items()):
            if probe(other) is None:
                return other, None
    if complaint and (kinds := nesting.asked_about(text).values()):
        for other in nesting.retyped(schemas, lambda *_: kinds, complaint[1].__contains__):
            if probe(other) is None:
                return other, None
    return schemas, complaint


def _gist(complaint: Complaint) -> tuple[int, str]:
    """Leave out what changes with any new column or type."""
    side, message = complaint
    return side, re.split(
        r"Did you mean|has the type| columns: |, however| among \(| in [\w, ]+, or sev", message
    )[0]


def _is_akin(a: Complaint, b: Complaint) -> bool:
    ours, theirs = (re.sub(r'"[^"]*"', "", message) for _, message in (a, b))
    return ours == theirs and bool(_MISTYPED.search(ours))


def _remedies(schemas: Schemas, message: str, text: str) -> Iterator[Schemas]:
    if _UNALIKE.search(message) and re.search("(?i)union|except|intersect|subtract", text):
        for pair in (schemas, *itertools.combinations(schemas, 2)):
            columns = {name: kind for table in pair for name, kind in schemas[table].items()}
            yield schemas | dict.fromkeys(pair, columns)
    if found := _UNFIT.search(message):  # a table has the columns that are inserted into it
        own, given = dt.parsed(found[1] or found[4]), dt.parsed(found[2] or found[3])
        kinds = (str(x).replace("void", "string") for x in given.parts)
        columns = dict(zip(given.names, kinds, strict=True))
        yield from (
            schemas | {x: columns} for x in schemas if (*(schemas[x] or [FILLER]),) == own.names
        )
    elif found := _TWICE.search(message):
        owners = [x for x in schemas if found[1] in schemas[x]]
        for table in owners[::-1] if owners[1:] else ():
            yield schemas | {table: {x: y for x, y in schemas[table].items() if x != found[1]}}
    elif _ARITY.search(message):  # `toDF` names the columns of a file that has no header
        for names in re.findall(r"\.toDF\(('[^()]*)\)", text):
            columns = {f"_c{i}": "string" for i in range(names.count("'") // 2)}
            yield from (schemas | {x: columns} for x in schemas if not schemas[x])
    elif _NARROW.search(message):
        yield from (schemas | {x: schemas[x] | {FILLER: "string"}} for x in schemas)
    elif found := _MISSING.search(message):
        if found[5] and len(listed := re.findall(r"'([\w ]+)'", message)) > 1:
            columns = {name: hints.type_of(name, text) for name in sorted(listed)}
            yield from (schemas | {x: columns | schemas[x]} for x in schemas)
        *qualifier, name = found[found.lastindex or 0].replace("`", "").split(".")
        yield from _placings(schemas, name, "".join(qualifier[-1:]), message, text)
        for i, struct in enumerate(qualifier[:2]):  # it may be a column, and no table's alias
            yield from _placings(schemas, struct, "".join(qualifier[:i]), message, text)
        yield from nesting.remedies(schemas, message, text)
    elif nesting.is_about_parts(message):
        yield from nesting.remedies(schemas, message, text)
    elif _MISTYPED.search(message):
        yield from _retypings(schemas, message, text)


def _retypings(schemas: Schemas, message: str, text: str) -> Iterator[Schemas]:
    """First change what has a name or a type that the complaint mentions."""

    def is_named(name: str) -> object:
        return re.search(rf"\b{re.escape(name)}\b", message)

    def of_that_type(name: str, kind: DataType) -> tuple[str, ...]:
        return TYPES * bool(is_named(name) or f'"{kind.sql}"' in message)

    asked = [x for x in TYPES if f'"{x.upper()}"' in message or f"of type {x}," in message]
    yield from nesting.retyped(schemas, lambda *x: asked * bool(of_that_type(*x)), is_named)
    for name in dict.fromkeys(x for own in schemas.values() for x in own):
        if alike := {y for x in hints.rivals(name, text) for y in (x, *hints.rivals(x, text))}:
            for kind in asked:  # columns that are compared can only change together
                yield {
                    table: {x: kind if x.lower() in alike else y for x, y in own.items()}
                    for table, own in schemas.items()
                }
    yield from nesting.retyped(schemas, of_that_type, is_named)
    yield from nesting.retyped(schemas, lambda _, kind: TYPES * (not kind.is_nested), is_named)


def _placings(
    schemas: Schemas, name: str, qualifier: str, message: str, text: str
) -> Iterator[Schemas]:
    owners = [table for table in schemas if name in schemas[table]]
    kind = schemas[owners[0]][name] if owners else hints.type_of(name, text)

    def likelihood(table: str) -> tuple[bool, ...]:
        stem = re.split(r"[./]", table)[-1].lower()
        is_aliased = re.search(rf"{re.escape(stem)}\W+(as\s+|alias\W+)?{qualifier}\b", text, re.I)
        is_named = bool(qualifier) and (qualifier.lower() == stem or bool(is_aliased))
        is_taken = re.search(rf"\b{re.escape(table)}(\.|\[')({re.escape(name)})\b", text)
        is_opposite = not hints.joined_with(name, text) & schemas[table].keys()
        return is_named, bool(is_taken), is_opposite, name.lower().startswith(stem.rstrip("s"))

    def added(base: Schemas, *tables: str) -> Schemas:
        return base | {table: base[table] | {name: kind} for table in tables}

    for old in re.findall(rf"withColumnRenamed\('([^'`]+)', '{re.escape(name)}'\)", text):
        yield from (
            schemas | {x: schemas[x] | {old: kind}} for x in schemas if old not in schemas[x]
        )
    others = sorted((x for x in schemas if x not in owners), key=likelihood, reverse=True)
    without = {t: {x: k for x, k in c.items() if x != name} for t, c in schemas.items()}
    group = next((x for x in hints.column_groups(text) if name in x), [])
    known = {x.lower() for columns in schemas.values() for x in columns}
    more = {x: hints.type_of(x, text) for x in group if x.lower() not in known}
    for table in others:
        if len(more) > FEW_COLUMNS and not owners:  # a run for each would take too long
            yield schemas | {table: schemas[table] | more}
        if owners and "USING" not in message and not qualifier:
            yield added(without, table)
        yield added(schemas, table)
    yield from (added(schemas, *pair) for pair in itertools.combinations(others, 2))


def _with_quiet_columns(
    schemas: Schemas, probe: Probe, text: str, complaint: Complaint | None
) -> Schemas:
    for name in hints.quiet_columns(text):
        if not any(name in columns for columns in schemas.values()):
            column = {name: hints.type_of(name, text)}
            schemas = with_column(schemas, column, probe, complaint)
    return schemas
