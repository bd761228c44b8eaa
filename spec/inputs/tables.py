"""Tables as inputs. Their records are tuples, with lists for arrays and dicts for maps."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from flowlaw.spec.analysis import resolution
from flowlaw.spec.analysis.frames import literal_frame
from flowlaw.spec.analysis.scopes import Environment, Scope
from flowlaw.spec.errors import FlowlawError, caller_location
from flowlaw.spec.functions import casts, row_functions
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import types
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import PySparkException
from flowlaw.spec.relations.settings import Settings, require_dialect
from flowlaw.spec.relations.tables import ForeignKey, Table, positions

_CLASSES: dict[str, type] = {
    **dict.fromkeys(dt.BITS, int), "float": float, "double": float, "decimal": Decimal,
    "numeric": Decimal, "string": str, "binary": bytes, "boolean": bool, "date": date,
    "timestamp": datetime, "timestamp_ntz": datetime,
}  # fmt: skip


def record_type(kind: DataType, nullable: bool = False) -> types.Type:
    parts = list(map(record_type, kind.parts, kind.nulls))
    found: types.Type
    if kind.is_nested:
        item = parts[0] if kind.name == "array" else types.tuple_of(*parts)
        found = (
            item
            if kind.name == "struct"
            else types.Many(list if kind.name == "array" else dict, item)
        )
    elif kind.name in _CLASSES:
        found = types.Scalar(_CLASSES[kind.name])
    elif kind is dt.VOID:
        return types.NONE
    else:
        raise FlowlawError(f"a table with a column of the type {kind} is not modelled")
    return types.one_of([types.NONE, found]) if nullable else found


def stored(value: Any, kind: DataType) -> Any:
    """Return a part of a record as relations hold it."""
    if value is None or not kind.is_nested:
        return casts.fitted(value, kind) if type(value) is Decimal else value
    if kind.name == "struct":
        return tuple(map(stored, value, kind.parts))
    if kind.name == "map":
        return tuple(tuple(map(stored, pair, kind.parts)) for pair in value.items())
    return tuple(stored(item, kind.element) for item in value)


def plain(value: Any, kind: DataType, row: Callable[[DataType, Iterable[Any]], Any]) -> Any:
    """The reverse of `stored`. `row` makes a struct."""
    if value is None or not kind.is_nested:
        return value
    if kind.name == "struct":
        return row(kind, (plain(*pair, row) for pair in zip(value, kind.parts, strict=True)))
    if kind.name == "map":
        return {key: plain(item, kind.parts[1], row) for key, item in value}
    return [plain(item, kind.element, row) for item in value]


def fits(value: Any, kind: DataType) -> bool:
    if value is None or type(value) in (str, bool):
        return True
    if kind.is_nested:
        parts = value.items() if kind.name == "map" else value
        if kind.name == "struct":
            return all(map(fits, parts, kind.parts))
        return all(
            all(map(fits, part, kind.parts)) if kind.name == "map" else fits(part, kind.element)
            for part in parts
        )
    if kind.is_decimal:
        return bool(casts.fitted(value, kind) == value)
    if kind is dt.FLOAT:
        return bool(value != value or casts.converter(dt.DOUBLE, kind, Settings())(value) == value)
    return not kind.is_integral or value in kind.bounds


def admitted(table: Table, records: Iterable[Any]) -> list[Any]:
    """Return the records that fit and meet the conditions, less those that repeat a key."""
    found, seen = [], set[Any]()
    for record in records:
        lengths = zip(record, table.lengths, strict=False)
        if not fits(record, table.schema) or any(
            most and len(text or "") > most for text, most in lengths
        ):
            continue
        row = stored(record, table.schema) if table.conditions else record
        own = ((key, [record[i] for i in key]) for key in table.keys)
        keys = {(key, *map(_as_key, values)) for key, values in own if None not in values}
        if seen.isdisjoint(keys) and all(_passes(test, row) for test in table.conditions):
            seen |= keys
            found.append(record)
    return found


def _as_key(value: Any) -> Any:
    return repr(value) if value != value or isinstance(value, list | dict | tuple) else value


def _passes(test: Any, row: Sequence[Any]) -> bool:
    try:
        return bool(row_functions.compiled(test)(row, row_functions.Context()))
    except PySparkException:
        return False


def table_input(table: Table) -> Input:
    return Input(record_type(table.schema), table=table, admission=admitted)


def _names(text: str) -> list[str]:
    return [name.strip().strip("`") for name in text.split(",")]


def described(
    schema: DataType,
    name: str | None,
    unique: str | Sequence[str] | None,
    where: str | None,
    references: Mapping[str, str] | None,
) -> Input:
    if schema.name != "struct" or not schema.parts:
        raise FlowlawError(f'a schema lists columns, as in "id long, city string", not {schema}')
    keys = [
        positions(schema, _names(key) if isinstance(key, str) else list(key))
        for key in ([unique] if isinstance(unique, str) else unique or ())
    ]
    conditions, links = [], []
    if where is not None:
        from flowlaw.spec.sql.expressions import parsed_expression  # loads sqlglot

        scope = Scope(literal_frame([], schema), Environment(Settings()))
        conditions.append(resolution.predicate(parsed_expression(where), scope))
        if not row_functions.is_constant(conditions[0]) and not conditions[0].reads:
            raise FlowlawError("where= must be a condition on the table's own columns")
    for columns, target in (references or {}).items():
        parent, dot, targets = _names(target)[0].rpartition(".")
        if not dot:
            raise FlowlawError(f'references= gives "table.column" for each column, not {target!r}')
        others = [part.rpartition(".")[2] for part in _names(target)[1:]]
        links.append(ForeignKey(positions(schema, _names(columns)), parent, (targets, *others)))
    return table_input(Table(schema, name, tuple(keys), tuple(conditions), tuple(links)))


def declared(ddl_or_path: str | os.PathLike[str], dialect: str) -> list[Input]:
    from flowlaw.spec.sql.schemas import tables_in  # loads sqlglot

    require_dialect(dialect)
    is_text = (
        isinstance(ddl_or_path, str) and "(" in ddl_or_path and not os.path.exists(ddl_or_path)
    )
    text = str(ddl_or_path) if is_text else sql_in(Path(ddl_or_path))
    if not (found := tables_in(text, dialect)):
        raise FlowlawError("the schema has no CREATE TABLE", caller_location())
    return list(map(table_input, found))


def sql_in(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        raise FlowlawError(f"cannot read {path}: {error}") from None
