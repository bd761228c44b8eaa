"""Functions of maps."""

from collections.abc import Iterable
from typing import Any

from flowlaw.spec.functions import coercion, patterns
from flowlaw.spec.functions.collections.arrays import Items, array, of_collection
from flowlaw.spec.functions.registry import (
    DEFAULTS,
    apply,
    call,
    code,
    expected,
    function,
    require_count,
    rule,
)
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import ordering
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, fail, mismatch
from flowlaw.spec.relations.settings import Settings


def entry_type(kind: DataType) -> DataType:
    return dt.array(dt.struct(zip(("key", "value"), kind.parts, kind.nulls, strict=True)), False)


def as_map(call: Call, pairs: Iterable[Any]) -> Items:
    pairs = tuple(pairs)
    if any(key is None for key, _ in pairs):
        fail("NULL_MAP_KEY", "the key of a map cannot be null")
    last = {ordering.key_of(call.type.element)(pair[0]): pair for pair in pairs}
    if len(last) < len(pairs) and not call.settings.keeps_last_key:
        fail("DUPLICATED_MAP_KEY", "a key occurs twice in a map")
    return tuple(last.values())


of_collection(
    "map_keys",
    "map",
    lambda k: dt.array(k.parts[0]),
    lambda pairs: tuple(p[0] for p in pairs),
    False,
)
of_collection(
    "map_values",
    "map",
    lambda k: dt.array(k.parts[1]),
    lambda pairs: tuple(p[1] for p in pairs),
    False,
)
of_collection("map_entries", "map", entry_type, lambda pairs: pairs, False)
of_collection(
    "map_from_entries",
    "array",
    lambda k: dt.mapping(k.element.parts[0], k.element.parts[1], k.element.nulls[1]),
    lambda call, pairs: None if None in pairs else as_map(call, pairs),
    True,
)


@rule("map")
def _map(settings: Settings, *args: Expr) -> Expr:
    require_count("map", len(args) % 2, 0, 0)
    return _map_from_arrays(settings, array(settings, *args[::2]), array(settings, *args[1::2]))


@rule("map_from_arrays")
def _map_from_arrays(settings: Settings, keys: Expr, values: Expr) -> Expr:
    keys, values = (expected("map_from_arrays", settings, e, "array") for e in (keys, values))
    if any(part.name in ("map", "variant") for part in keys.type.within()):
        mismatch("INVALID_MAP_KEY_TYPE", f'"{keys.type.element.sql}" is no key of a map')
    kind = dt.mapping(keys.type.element, values.type.element, values.type.nulls[0])
    return call("map_from_arrays", settings, [keys, values], kind)


@code("map_from_arrays")
def _paired(call: Call, keys: Items, values: Items) -> Items:
    if len(keys) != len(values):
        fail("_LEGACY_ERROR_TEMP_2128", "a map takes as many keys as values")
    return as_map(call, zip(keys, values, strict=True))


@rule("map_concat")
def _map_concat(settings: Settings, *args: Expr) -> Expr:
    maps = coercion.unified(
        "map_concat", settings, [expected("map_concat", settings, a, "map") for a in args]
    )
    if not maps:
        return coercion.cast(settings, _map(settings), dt.mapping(dt.STRING, dt.STRING))
    return call("map_concat", settings, maps, maps[0].type)


code("map_concat")(lambda call, *maps: as_map(call, sum(maps, ())))
rule("map_contains_key")(
    lambda s, pairs, key: apply("array_contains", s, apply("map_keys", s, pairs), key)
)


@function("str_to_map", "!string, !string?, !string? -> map<string,string>")
def _str_to_map(call: Call, text: str, between: str = ",", within: str = ":") -> Items:
    pairs = (patterns.split(piece, within, 2) for piece in patterns.split(text, between))
    return as_map(call, ((*pair, None)[:2] for pair in pairs))


DEFAULTS["str_to_map"] = [None, "','", "':'"]


@rule("sorted_maps")
def _with_sorted_maps(settings: Settings, key: Expr) -> Expr:
    """Spark sorts the entries of each map in a key that it groups by."""
    return call("sorted_maps", settings, [key], key.type) if key.type.has_map else key


def _sorted_within(value: Any, kind: DataType) -> Any:
    if value is None or not kind.is_nested:
        return value
    if kind.name == "array":
        return tuple(_sorted_within(item, kind.element) for item in value)
    if kind.name == "struct":
        return tuple(map(_sorted_within, value, kind.parts))
    if any(item is None for _, item in value):  # Spark 4.3 puts another value there
        raise OutOfModel("grouping by a map that holds a null")
    place = ordering.key_of(kind.element)
    pairs = (tuple(map(_sorted_within, pair, kind.parts)) for pair in value)
    return tuple(sorted(pairs, key=lambda pair: place(pair[0])))


code("sorted_maps")(lambda call, value: _sorted_within(value, call.type))
