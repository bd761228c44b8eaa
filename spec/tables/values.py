"""Reads the formats whose values carry their own types: JSON, JSON Lines and Parquet."""

import datetime
import json
import re
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

from flowlaw.spec import files, limits, types
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.tables import cells, naming

LINE_FORMATS = (".jsonl", ".ndjson")
_SPACE = re.compile(r"[\s\ufeff]*")  # files that were joined keep their byte-order marks


def from_json(text: str, file: str, has_lines: bool) -> list[Any]:
    """Return the elements of one array, or else the values that follow one another."""
    values, end, decoder = [], 0, json.JSONDecoder(object_pairs_hook=_object)
    text = re.sub(r"\r\n?", "\n", text)
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
            _require_shallow(value)
        except json.JSONDecodeError as error:
            raise FlowlawError(
                f"{file}, line {error.lineno}: not valid JSON: {error.msg}, "
                f"at {text[error.pos : error.pos + 20]!r}"
            ) from None
        except (RecursionError, ValueError) as error:
            deep = f"a value is nested more than {limits.DEEPEST_TYPE} deep"
            cause = deep if isinstance(error, RecursionError) else str(error).partition(";")[0]
            line = text.count("\n", 0, start) + 1
            raise FlowlawError(f"{file}, line {line}: {cause}") from None
        values.append(value)
    if len(values) != 1 or not isinstance(values[0], list):
        return values
    holds_objects = bool(values[0]) and all(isinstance(item, dict) for item in values[0])
    return values[0] if holds_objects or not has_lines else values


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object in this value has the key {key!r} twice. Remove one")
    return found


def _require_shallow(value: Any) -> None:
    level = [value]
    for _ in range(limits.DEEPEST_TYPE + 1):
        nested = (x.values() if type(x) is dict else x for x in level if type(x) in (dict, list))
        if not (level := [item for items in nested for item in items]):
            return
    raise RecursionError


def from_parquet(path: Path) -> list[dict[str, Any]]:
    """Return the rows of a file or folder. Folders named `key=value` give further columns."""
    try:
        import pyarrow
        from pyarrow import dataset
    except ImportError:
        raise FlowlawError(f"reading {path} needs `pip install 'flowlaw[parquet]'`") from None
    rows: list[dict[str, Any]] = []
    size = 0
    try:
        source = dataset.dataset(path.absolute(), format="parquet", partitioning="hive")
        for part in source.get_fragments():
            files.require_small(
                size := size + sum(x.total_byte_size for x in part.row_groups), path
            )
        size, batches = 0, []
        # Repeated values are stored once, so only decoding shows the true size.
        for batch in source.to_batches(batch_size=1024, use_threads=False):
            files.require_small(size := size + max(batch.nbytes, batch.num_rows), path)
            batches.append(batch)
        for batch in batches:
            rows += map(_plain, batch.to_pylist())
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).splitlines()[0]
        raise FlowlawError(f"cannot read {path} as Parquet: {cause}") from None
    return rows


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, datetime.datetime):  # it may be one of pandas
        return cells.in_utc(datetime.datetime.combine(value.date(), value.timetz()))
    return value


def aligned(records: list[Any]) -> list[Any]:
    """Give objects with the same keys one order of keys, since a tuple takes them by position."""
    orders: dict[frozenset[str], list[str]] = {}
    return [
        {key: x[key] for key in orders.setdefault(frozenset(x), list(x))} if type(x) is dict else x
        for x in records
    ]


def converted(value: Any, kind: types.Type) -> Any:
    """Return `value` as a `kind`, or raise a ValueError that says what does not fit."""
    if types.conforms(value, kind):
        return value
    match kind, value:
        case types.OneOf(options), _:
            faults = []
            for option in options:
                try:
                    return converted(value, option)
                except ValueError as fault:
                    faults.append(fault)
            if isinstance(value, dict):
                raise faults[0]
        case types.Constant(constant), _ if getattr(constant, "value", constant) == value:
            return constant
        case types.Scalar(cls), int() | float() | Decimal() if cls in cells.NUMBERS:
            if read := cells.parse([str(value)], cls, "."):
                return read[str(value)]
        case types.Scalar(cls), str():
            try:
                if read := cells.parse([value], cls, None if "," in value else "."):
                    return read[value]
            except cells.Ambiguous as doubt:
                raise ValueError(doubt) from None
        case types.Struct(cls, names, fields), dict() if cls is not tuple:
            keys = [naming.matching(name, value) for name in names]
            for name, key, field in zip(names, keys, fields, strict=True):
                if key is None and not types.conforms(None, field):
                    raise ValueError(f"there is no field {name!r}, only {', '.join(value)}")
            return kind.build(map(converted, map(value.get, keys), fields))
        case types.Struct(_, _, fields), list() | tuple() | dict() if len(value) == len(fields):
            parts = value.values() if isinstance(value, dict) else value
            return kind.build(map(converted, parts, fields))
        case types.Many(cls, element), list() | dict() if cls is dict or type(value) is list:
            items = value.items() if isinstance(value, dict) else value
            return cls(converted(item, element) for item in items)
    raise ValueError(f"{value!r:.80} is no {types.describe(kind)}")
