"""Spark's order and equality of values, as keys that Python can compare and hash.

Null is the least value, and NaN is the greatest and equals itself.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Direction

Key = Callable[[Any], Any]


def _itself(value: Any) -> Any:
    return value


def _of_float(value: float) -> tuple[float, bool]:
    return (value, False) if value == value else (math.inf, True)


@functools.cache
def key_of(kind: DataType) -> Key:
    """Return the key of the values of `kind` that are not null."""
    if kind.is_floating:
        return _of_float
    keys = list(map(nullable_key_of, kind.parts))
    if kind.name == "array":
        return lambda items: tuple(map(keys[0], items))
    if kind.name == "map":
        return lambda pairs: tuple(sorted((keys[0](key), keys[1](item)) for key, item in pairs))
    return row_key(kind.parts) if kind.name == "struct" else _itself


def is_plain(kind: DataType) -> bool:
    return key_of(kind) is _itself


@functools.cache
def nullable_key_of(kind: DataType) -> Key:
    key = key_of(kind)
    return lambda value: () if value is None else (key(value),)


def row_key(kinds: Sequence[DataType]) -> Key:
    keys = list(map(nullable_key_of, kinds))
    return lambda row: tuple([key(value) for key, value in zip(keys, row, strict=True)])


def grouping_key(kinds: Sequence[DataType]) -> Key:
    """As `row_key`, but only good for telling rows apart."""
    return _itself if all(map(is_plain, kinds)) else row_key(kinds)


def in_order(
    pairs: list[tuple[Any, Any]], kinds: Sequence[DataType], directions: Sequence[Direction]
) -> list[tuple[Any, Any]]:
    """Sort pairs by their first part, which holds a value of each kind. Ties keep their order."""
    for i in reversed(range(len(kinds))):
        key, (is_descending, has_nulls_first) = key_of(kinds[i]), directions[i]
        nulls = [pair for pair in pairs if pair[0][i] is None]
        others = [pair for pair in pairs if pair[0][i] is not None] if nulls else pairs
        others = sorted(others, key=lambda pair: key(pair[0][i]), reverse=is_descending)
        pairs = nulls + others if has_nulls_first else others + nulls
    return pairs
