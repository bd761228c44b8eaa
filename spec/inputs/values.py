"""Reads JSON and JSON Lines, and converts values that carry their own types to a declared one."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from flowlaw.spec import limits
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import cells, column_names, files
from flowlaw.spec.ir import types

LINE_FORMATS = (".jsonl", ".ndjson")
_SPACE = re.compile(r"[\s\ufeff]*")  # files that were joined keep their byte-order marks
_COMMA = re.compile(r"\s*,?\s*")
_LONGEST_WORD = len("-Infinity")  # an error so near the end of an excerpt is where it was cut


def from_json(excerpt: files.Excerpt, has_lines: bool) -> list[Any]:
    """Return the elements of one array, or else the values that follow one another."""
    excerpt = excerpt._replace(text=re.sub(r"\r\n?", "\n", excerpt.text))
    values = list(_values(excerpt, 0, _SPACE))
    if not excerpt.is_whole:
        opening = None if values else re.match(r"\s*\[", excerpt.text)
        return list(_values(excerpt, opening.end(), _COMMA)) if opening else values
    if len(values) != 1 or not isinstance(values[0], list):
        return values
    holds_objects = bool(values[0]) and all(isinstance(item, dict) for item in values[0])
    return values[0] if holds_objects or not has_lines else values


def _values(excerpt: files.Excerpt, end: int, gap: re.Pattern[str]) -> Iterator[Any]:
    """Yield the values after `end`, but not one that the end of the excerpt cuts off."""
    file, text, is_whole = excerpt
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    cut = len(text) + 1 if is_whole else len(text) - _LONGEST_WORD
    while (space := gap.match(text, end)) and (start := space.end()) < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
            _require_shallow(value)
        except json.JSONDecodeError as error:
            if error.pos >= cut or (not is_whole and error.msg.startswith("Unterminated string")):
                return
            raise FlowlawError(
                f"{file}, line {error.lineno}: not valid JSON: {error.msg}, "
                f"at {text[error.pos : error.pos + 20]!r}"
            ) from None
        except (RecursionError, ValueError) as error:
            deep = f"a value is nested more than {limits.DEEPEST_TYPE} deep"
            cause = deep if isinstance(error, RecursionError) else str(error).partition(";")[0]
            line = text.count("\n", 0, start) + 1
            raise FlowlawError(f"{file}, line {line}: {cause}") from None
        if end < cut:
            yield value
        else:
            return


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
            keys = [column_names.matching(name, value) for name in names]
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
