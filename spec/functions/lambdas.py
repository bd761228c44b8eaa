"""Functions that take a function."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from flowlaw.spec.functions.casts import cast, is_lossless
from flowlaw.spec.functions.coercion import anonymous, wider
from flowlaw.spec.functions.collections import maps
from flowlaw.spec.functions.registry import apply, call, code, expected, require_count
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, fail, mismatch, refuse
from flowlaw.spec.relations.settings import Settings

# Given the type of each parameter and whether it may be null, returns the typed lambda.
Binder = Callable[[Sequence[tuple[DataType, bool]]], Expr]
Items = tuple[Any, ...]


def _test(name: str, function: Expr) -> Expr:
    if function.type is not dt.BOOLEAN:
        mismatch("UNEXPECTED_INPUT_TYPE", f"the function of `{name}` must give a boolean")
    return function


def _parts(value: Expr) -> list[tuple[DataType, bool]]:
    return list(zip(value.type.parts, value.type.nulls, strict=True))


def _on_items(name: str, settings: Settings, items: Expr, bind: Binder) -> Expr:
    items = expected(name, settings, items, "array")
    function = bind([*_parts(items), (dt.INT, False)])
    if name == "transform":
        return call(
            name,
            settings,
            [items, function],
            dt.array(function.type, function.nullable),
            items.nullable,
        )
    kind, nullable = (items.type, items.nullable) if name == "filter" else (dt.BOOLEAN, None)
    return call(name, settings, [items, _test(name, function)], kind, nullable)


def _on_entries(name: str, settings: Settings, pairs: Expr, bind: Binder) -> Expr:
    pairs = expected(name, settings, pairs, "map")
    function, (key, value) = bind(_parts(pairs)), pairs.type.parts
    function = _test(name, function) if name == "map_filter" else function
    kind = {
        "transform_keys": dt.mapping(function.type, value, pairs.type.nulls[1]),
        "transform_values": dt.mapping(key, function.type, function.nullable),
    }.get(name, pairs.type)
    return call(name, settings, [pairs, function], kind, pairs.nullable)


def _fold(
    name: str,
    settings: Settings,
    items: Expr,
    zero: Expr,
    add: Binder,
    finish: Binder | None = None,
) -> Expr:
    items = expected(name, settings, items, "array")
    functions = [
        add([(zero.type, True), *_parts(items)]),
        *([finish([(zero.type, True)])] if finish else []),
    ]
    if anonymous(functions[0].type.bare) is not anonymous(zero.type.bare):
        mismatch("UNEXPECTED_INPUT_TYPE", f'the function of `{name}` must give a "{zero.type.sql}"')
    is_renamed = not finish and functions[0].type.bare is not zero.type.bare
    kind = zero.type.bare if is_renamed else functions[-1].type
    return call("aggregate", settings, [items, zero, *functions], kind, True)


def _zip_with(name: str, settings: Settings, a: Expr, b: Expr, bind: Binder) -> Expr:
    a, b = (expected(name, settings, e, "array") for e in (a, b))
    function = bind([(e.type.element, True) for e in (a, b)])
    return call(
        name,
        settings,
        [a, b, function],
        dt.array(function.type, function.nullable),
        a.nullable or b.nullable,
    )


def _map_zip_with(name: str, settings: Settings, a: Expr, b: Expr, bind: Binder) -> Expr:
    a, b = (expected(name, settings, e, "map") for e in (a, b))
    if (key := wider(settings, a.type.element, b.type.element)) is None:
        mismatch("MAP_ZIP_WITH_DIFF_TYPES", f"the keys of `{name}` must have one type")
    if not all(
        k is key or is_lossless(k, key) or (k.is_numeric and key is dt.DOUBLE)
        for k in (a.type.element, b.type.element)
    ):
        refuse("map_zip_with of these types of keys")
    a, b = (cast(settings, e, e.type.but(parts=(key, e.type.parts[1]))) for e in (a, b))
    function = bind([(key, False), *((e.type.parts[1], True) for e in (a, b))])
    kind = dt.mapping(key, function.type, function.nullable)
    return call(name, settings, [a, b, function], kind, a.nullable or b.nullable)


@code("map_zip_with")
def _merged(a: Items, b: Items, function: Callable[..., Any]) -> Items:
    left, right = dict(a), dict(b)
    if any("nan" in repr(key) and not isinstance(key, str) for key in left | right):
        raise OutOfModel("NaN as a key")
    return tuple((key, function(key, left.get(key), right.get(key))) for key in left | right)


def _array_sort(name: str, settings: Settings, items: Expr, bind: Binder | None = None) -> Expr:
    if items.type is dt.VOID:
        mismatch("UNEXPECTED_INPUT_TYPE", f"`{name}` takes no null without a type")
    if bind is None:
        return apply("sort_nulls_last", settings, items)
    items = expected(name, settings, items, "array")
    if (function := bind(_parts(items) * 2)).type is not dt.INT:
        mismatch("UNEXPECTED_RETURN_TYPE", "a comparator must give an int")
    return call(name, settings, [items, function], items.type, items.nullable)


# Each takes so many plain arguments, and then functions.
RULES: dict[str, tuple[int, Callable[..., Expr]]] = {
    **dict.fromkeys(("transform", "filter", "exists", "forall"), (1, _on_items)),
    **dict.fromkeys(("transform_keys", "transform_values", "map_filter"), (1, _on_entries)),
    **dict.fromkeys(("aggregate", "reduce"), (2, _fold)),
    "zip_with": (2, _zip_with),
    "map_zip_with": (2, _map_zip_with),
    "array_sort": (1, _array_sort),
}


def applied(name: str, settings: Settings, args: Sequence[Any]) -> Expr:
    plain, typing = RULES[name]
    require_count(name, len(args) - plain, name != "array_sort", 1 + (typing is _fold))
    return typing(name, settings, *args)


def _decided(decisive: bool) -> Callable[..., bool | None]:
    def decide(items: Items, test: Callable[..., bool | None]) -> bool | None:
        result: bool | None = not decisive
        for i, item in enumerate(items):
            if (answer := test(item, i)) is decisive:
                return decisive
            result = None if answer is None else result
        return result

    return decide


code("transform")(lambda items, f: tuple(map(f, items, itertools.count())))
code("filter")(lambda items, f: tuple(item for i, item in enumerate(items) if f(item, i)))
code("exists", gives_null=True)(_decided(True))
code("forall", gives_null=True)(_decided(False))
code("zip_with")(lambda a, b, f: tuple(itertools.starmap(f, itertools.zip_longest(a, b))))
code("transform_values")(lambda pairs, f: tuple((key, f(key, value)) for key, value in pairs))
code("map_filter")(lambda pairs, f: tuple(pair for pair in pairs if f(*pair)))


@code("transform_keys")
def _with_keys(call: Call, pairs: Items, function: Callable[..., Any]) -> Items:
    return maps.as_map(call, ((function(key, value), value) for key, value in pairs))


@code("aggregate", strict=False, gives_null=True)
def _folded(items: Items | None, zero: Any, add: Any, finish: Any = lambda total: total) -> Any:
    return None if items is None else finish(functools.reduce(add, items, zero))


@code("array_sort")
def _sorted(items: Items, compare: Callable[..., int | None]) -> Items:
    def order(a: Any, b: Any) -> int:
        if (answer := compare(a, b)) is None:
            fail("COMPARATOR_RETURNS_NULL", "the comparator gave null")
        return answer

    return tuple(sorted(items, key=functools.cmp_to_key(order)))
