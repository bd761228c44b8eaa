"""Functions of arrays, maps and structs, and those that give rows."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any

from flowlaw.spec.functions import coercion, patterns
from flowlaw.spec.functions.casts import cast
from flowlaw.spec.functions.operators import plus_months
from flowlaw.spec.functions.registry import (
    DEFAULTS,
    apply,
    call,
    code,
    define,
    expected,
    function,
    require_count,
    rule,
)
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import ordering
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, fail, mismatch, reject
from flowlaw.spec.relations.settings import Settings

Items = tuple[Any, ...]
LONGEST_ARRAY = 10**6

# Structs

code("struct", strict=False)(lambda *fields: fields)
code("field", gives_null=True)(lambda call, fields: fields[call.detail])
code("fields")(lambda call, items: tuple(item and item[call.detail] for item in items))


def struct(settings: Settings, names: Iterable[str], values: Sequence[Expr]) -> Expr:
    kind = dt.struct((n, v.type, v.nullable) for n, v in zip(names, values, strict=True))
    return call("struct", settings, values, kind, False)


@rule("named_struct")
def _named_struct(settings: Settings, *args: Expr) -> Expr:
    require_count("named_struct", len(args) % 2, 0, 0)
    return struct(settings, [str(constant(name, "a name")) for name in args[::2]], args[1::2])


def field(settings: Settings, value: Expr, index: int) -> Expr:
    if isinstance(value, Call) and value.name == "struct":
        return value.args[index]
    nullable = value.nullable or value.type.nulls[index]
    return call("field", settings, [value], value.type.parts[index], nullable, index)


def field_index(settings: Settings, kind: DataType, name: str) -> int:
    found = [i for i, own in enumerate(kind.names) if settings.key(own) == settings.key(name)]
    if len(found) != 1:
        condition = "AMBIGUOUS_REFERENCE_TO_FIELDS" if found else "FIELD_NOT_FOUND"
        reject(condition, f"No such struct field `{name}` in {', '.join(kind.names)}, or several")
    return found[0]


@rule("[]")
def _item(settings: Settings, value: Expr, key: Expr) -> Expr:
    kind = value.type
    is_name = isinstance(key, x.Literal) and key.type is dt.STRING
    if kind.name == "struct" and is_name:
        return field(settings, value, field_index(settings, kind, constant(key)))
    if kind.name == "array" and kind.element.name == "struct" and is_name:
        i, inner = field_index(settings, kind.element, constant(key)), kind.element
        result = dt.array(inner.parts[i], kind.nulls[0] or inner.nulls[i])
        return call("fields", settings, [value], result, detail=i)
    if kind.name == "array":
        index = expected("[]", settings, key, "bigint" if key.type is dt.STRING else "integral")
        return call("item", settings, [value, index], kind.element, True)
    if kind.name != "map":
        condition = "FIELD_TYPE" if kind.name == "struct" else "BASE_FIELD_TYPE"
        reject(f"INVALID_EXTRACT_{condition}", f'cannot take this part of a "{kind.sql}"')
    if kind.element is not dt.VOID:
        wanted = str(kind.element) if not kind.element.is_nested else "any"
        key = (
            cast(settings, expected("[]", settings, key, wanted), kind.element)
            if key.type is not kind.element
            else key
        )
        if is_name:
            constant(key)  # Spark casts a name when it plans the query
    return call("lookup", settings, [value, key], kind.parts[1], True)


def with_field(settings: Settings, value: Expr, path: Sequence[str], new: Expr | None) -> Expr:
    """Return a struct with one field set, or if there is no `new` value, dropped."""
    if value.type.name != "struct":
        mismatch("UNEXPECTED_INPUT_TYPE", f'a "{value.type.sql}" has no fields to change')
    if path[1:]:
        inner = field(settings, value, field_index(settings, value.type, path[0]))
        new = with_field(settings, inner, path[1:], new)
    fields = [(name, field(settings, value, i)) for i, name in enumerate(value.type.names)]
    is_it = [settings.key(name) == settings.key(path[0]) for name, _ in fields]
    changed = [(path[0], new) if it else pair for it, pair in zip(is_it, fields, strict=True)]
    kept = [(n, v) for n, v in changed + [(path[0], new)] * (not any(is_it)) if v is not None]
    if not kept:
        mismatch("CANNOT_DROP_ALL_FIELDS", "a struct must keep a field")
    made = struct(settings, *zip(*kept, strict=True))
    return (
        apply("case", settings, apply("isnull", settings, value), x.NULL, made)
        if value.nullable
        else made
    )


# Arrays


def _key(call: Call) -> Callable[[Any], Any]:
    return ordering.nullable_key_of(call.args[0].type.element)


def _no_such_index(condition: str, index: int, items: Items) -> None:
    message = f"the index {index} is out of bounds. The array has {len(items)} elements"
    fail(condition, message, "ArrayIndexOutOfBoundsException", is_soft=True)


@code("item", gives_null=True)
def _at(items: Items, index: int) -> Any:
    return (
        items[index]
        if 0 <= index < len(items)
        else _no_such_index("INVALID_ARRAY_INDEX", index, items)
    )


@code("element_at", gives_null=True)
def _at_position(items: Items, position: int) -> Any:
    if position == 0:
        fail("INVALID_INDEX_OF_ZERO", "the first element has the index 1")
    if abs(position) > len(items):
        _no_such_index("INVALID_ARRAY_INDEX_IN_ELEMENT_AT", position, items)
    return items[position - (position > 0)]


@rule("element_at")
def _element_at(settings: Settings, value: Expr, key: Expr) -> Expr:
    if value.type.name == "map":
        return _item(settings, value, key)
    args = (
        expected("element_at", settings, value, "array"),
        expected("element_at", settings, key, "int"),
    )
    return call("element_at", settings, args, args[0].type.element)


rule("try_element_at")(lambda s, value, key: _element_at(s.trying, value, key))


@rule("get")
def _get(settings: Settings, items: Expr, index: Expr) -> Expr:
    if items.type.name != "array":
        mismatch("UNEXPECTED_INPUT_TYPE", f'`get` takes an array, not "{items.type.sql}"')
    return _item(settings.trying, items, index)


@rule("array")
def _array(settings: Settings, *args: Expr) -> Expr:
    items = coercion.unified("array", settings, args)
    kind = dt.array(items[0].type if items else dt.VOID, any(item.nullable for item in items))
    return call("array", settings, items, kind, False)


code("array", strict=False)(lambda *items: items)
code("size")(len)


@rule("size cardinality")
def _size(settings: Settings, value: Expr) -> Expr:
    value = value if value.type.name == "map" else expected("size", settings, value, "array")
    size = call("size", settings, [value], dt.INT)
    return size if settings.is_ansi else apply("coalesce", settings, size, x.literal(-1, dt.INT))


rule("array_size")(lambda s, a: call("size", s, [expected("array_size", s, a, "array")], dt.INT))


def _with_element(
    name: str, result: DataType | None, body: Callable[..., Any], **how: bool
) -> None:
    """Define a function of an array and of an item, which is its last argument."""

    @rule(name)
    def typing(settings: Settings, *args: Expr) -> Expr:
        require_count(name, len(args) - (name == "array_insert"), 2, 2)
        items, item = expected(name, settings, args[0], "array"), args[-1]
        kinds = items.type.element, item.type
        is_mixed = (kinds[0] is dt.STRING) != (kinds[1] is dt.STRING) and dt.VOID not in kinds
        kind = None if is_mixed else coercion.wider(settings, *kinds)
        if kind is None or (item.type is dt.VOID and result is dt.BOOLEAN):
            mismatch(
                "ARRAY_FUNCTION_DIFF_TYPES",
                f'`{name}` got "{items.type.sql}" and "{item.type.sql}"',
            )
        wide = dt.array(kind, items.type.nulls[0] or not how.get("strict", True))
        middle = (expected(name, settings, arg, "int") for arg in args[1:-1])
        typed = [cast(settings, items, wide), *middle, cast(settings, item, kind)]
        is_known = name == "array_contains" and not wide.nulls[0]
        return call(
            name,
            settings,
            typed,
            result or wide,
            items.nullable or item.nullable if is_known else None,
        )

    code(name, **how)(body)


def _position(call: Call, items: Items, item: Any) -> int:
    key = _key(call)
    return next((i for i, other in enumerate(items, 1) if key(other) == key(item)), 0)


def _inserted(items: Items | None, position: int | None, item: Any) -> Items | None:
    if items is None or position is None:
        return None
    if position == 0:
        fail("INVALID_INDEX_OF_ZERO", "the first element has the index 1")
    padding = (None,) * _sized(abs(position) - 1 - len(items))
    items = items + padding if position > 0 else padding + items
    cut = position - 1 if position > 0 else len(items) + position + 1
    return (*items[:cut], item, *items[cut:])


def _sized(count: int) -> int:
    if count > LONGEST_ARRAY:
        raise OutOfModel("an array this long")
    return count


def _contains(call: Call, items: Items, item: Any) -> bool | None:
    return bool(_position(call, items, item)) or (None if None in items else False)


def _without(call: Call, items: Items, item: Any) -> Items:
    return tuple(other for other in items if _key(call)(other) != _key(call)(item))


_with_element("array_position", dt.BIGINT, _position)
_with_element("array_contains", dt.BOOLEAN, _contains, gives_null=True)
_with_element("array_remove", None, _without)
_with_element("array_insert", None, _inserted, strict=False)
_with_element("array_append", None, lambda a, item: _inserted(a, -1, item), strict=False)
_with_element("array_prepend", None, lambda a, item: _inserted(a, 1, item), strict=False)


@function("array_distinct", "array -> 0")
def _distinct(call: Call, items: Iterable[Any]) -> Items:
    first: dict[Any, Any] = {}
    for item in items:
        first.setdefault(_key(call)(item), item)
    return tuple(first.values())


def _kept(call: Call, a: Items, b: Items, is_in: bool) -> Items:
    theirs = set(map(_key(call), b))
    return _distinct(call, (item for item in a if (_key(call)(item) in theirs) == is_in))


def _overlap(call: Call, a: Items, b: Items) -> bool | None:
    if any(item is not None for item in _kept(call, a, b, True)):
        return True
    return None if a and b and None in a + b else False


def _of_two_arrays(name: str, body: Callable[..., Any], result: DataType | None = None) -> None:
    @rule(name)
    def typing(settings: Settings, a: Expr, b: Expr) -> Expr:
        args = coercion.unified(
            name, settings, [expected(name, settings, e, "array") for e in (a, b)]
        )
        return call(name, settings, args, result or args[0].type)

    code(name, gives_null=result is not None)(body)


_of_two_arrays("array_union", lambda call, a, b: _distinct(call, a + b))
_of_two_arrays("array_intersect", lambda call, a, b: _kept(call, a, b, True))
_of_two_arrays("array_except", lambda call, a, b: _kept(call, a, b, False))
_of_two_arrays("arrays_overlap", _overlap, dt.BOOLEAN)


@rule("sort_array")
def _sort_array(settings: Settings, items: Expr, is_ascending: Expr = x.TRUE) -> Expr:
    if is_ascending.type is dt.STRING:
        mismatch("UNEXPECTED_INPUT_TYPE", "the direction of `sort_array` is a boolean")
    args = (expected("sort_array", settings, items, "array"),)
    direction = expected("sort_array", settings, is_ascending, "boolean")
    return call("sort_array", settings, (*args, direction), args[0].type)


DEFAULTS["sort_array"] = [None, "true"]


@code("sort_array")
def _sorted(call: Call, items: Items, is_ascending: bool) -> Items:
    return tuple(sorted(items, key=_key(call), reverse=not is_ascending))


@function("sort_nulls_last", "array -> 0")
def _sorted_nulls_last(call: Call, items: Items) -> Items:
    return _sorted(call, items, True)[items.count(None) :] + (None,) * items.count(None)


@function("slice", "array, int, int -> 0")
def _slice(items: Items, start: int, length: int) -> Items:
    if start == 0 or length < 0:
        what = "START" if start == 0 else "LENGTH"
        fail(
            f"INVALID_PARAMETER_VALUE.{what}", "a slice starts at 1, and has a length of 0 or more"
        )
    first = start - 1 if start > 0 else len(items) + start
    return items[first : first + length] if first >= 0 else ()


@rule("array_join")
def _array_join(settings: Settings, items: Expr, separator: Expr, null: Expr | None = None) -> Expr:
    texts = cast(settings, expected("array_join", settings, items, "array"), dt.array(dt.STRING))
    more = (expected("array_join", settings, e, "string") for e in (separator, null) if e)
    return call("joined", settings, [texts, *more], dt.STRING)


@code("joined")
def _joined(items: Items, separator: str, null: str | None = None) -> str:
    return separator.join(t for item in items if (t := null if item is None else item) is not None)


define("reverse_array", "array -> 0", lambda items: items[::-1])


@rule("reverse")
def _reverse(settings: Settings, value: Expr) -> Expr:
    if value.type is dt.BINARY:
        raise OutOfModel("a binary value")  # Spark's versions differ
    return apply("reverse_array" if value.type.name == "array" else "reverse_text", settings, value)


def _of_array(
    name: str, typing: Callable[[DataType], DataType], body: Callable[..., Any], gives_null: bool
) -> None:
    @rule(name)
    def typed(settings: Settings, items: Expr) -> Expr:
        items = expected(name, settings, items, "map" if name in _OF_MAPS else "array")
        inner = {"flatten": "array", "map_from_entries": "struct"}.get(name)
        if inner and (
            items.type.element.name != inner
            or (inner == "struct" and len(items.type.element.parts) != 2)
        ):
            mismatch("UNEXPECTED_INPUT_TYPE", f"`{name}` takes an array of {inner}s")
        return call(name, settings, [items], typing(items.type))

    code(name, gives_null=gives_null)(body)


def _best(best: Callable[..., Any]) -> Callable[..., Any]:
    return lambda call, items: best(
        (i for i in items if i is not None), key=_key(call), default=None
    )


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


_OF_MAPS = ("map_keys", "map_values", "map_entries")
_body: Any
for _name, _typing, _body, _gives_null in [
    ("array_max", lambda k: k.element, _best(max), True),
    ("array_min", lambda k: k.element, _best(min), True),
    (
        "array_compact",
        lambda k: dt.array(k.element, False),
        lambda a: tuple(i for i in a if i is not None),
        False,
    ),
    (
        "flatten",
        lambda k: k.element,
        lambda arrays: None if None in arrays else sum(arrays, ()),
        True,
    ),
    ("map_keys", lambda k: dt.array(k.parts[0]), lambda pairs: tuple(p[0] for p in pairs), False),
    ("map_values", lambda k: dt.array(k.parts[1]), lambda pairs: tuple(p[1] for p in pairs), False),
    ("map_entries", entry_type, lambda pairs: pairs, False),
    (
        "map_from_entries",
        lambda k: dt.mapping(k.element.parts[0], k.element.parts[1], k.element.nulls[1]),
        lambda call, pairs: None if None in pairs else as_map(call, pairs),
        True,
    ),
]:
    _of_array(_name, _typing, _body, _gives_null)


@rule("array_repeat")
def _array_repeat(settings: Settings, item: Expr, count: Expr) -> Expr:
    count = expected("array_repeat", settings, count, "int")
    return call(
        "array_repeat", settings, [item, count], dt.array(item.type, item.nullable), count.nullable
    )


code("array_repeat", strict=False)(lambda item, n: None if n is None else (item,) * _sized(n))
code("arrays_zip")(lambda *arrays: tuple(itertools.zip_longest(*arrays)))


def zipped(settings: Settings, names: Sequence[str], args: Sequence[Expr]) -> Expr:
    args = [expected("arrays_zip", settings, arg, "array") for arg in args]
    row = dt.struct((name, arg.type.element, True) for name, arg in zip(names, args, strict=True))
    return call("arrays_zip", settings, args, dt.array(row, False))


@rule("sequence")
def _sequence(settings: Settings, start: Expr, stop: Expr, step: Expr | None = None) -> Expr:
    ends, steps = coercion.unified("sequence", settings, [start, stop]), [step] if step else []
    if not ends[0].type.is_moment:
        ends = [
            expected("sequence", settings, e, "integral")
            for e in coercion.unified("sequence", settings, ends + steps)
        ]
    elif step and not step.type.is_interval:
        mismatch("SEQUENCE_WRONG_INPUT_TYPES", "the step between two times is an interval")
    args = ends + steps * ends[0].type.is_moment
    return call("sequence", settings, args, dt.array(ends[0].type, False))


@code("sequence")
def _run_of_values(call: Call, start: Any, stop: Any, step: Any = None) -> Items:
    is_time = call.type.element.is_moment
    if step is None:
        step = (1 if start <= stop else -1) * (timedelta(1) if is_time else 1)
    if call.type.element is dt.TIMESTAMP and call.settings.zone != "UTC":
        raise OutOfModel("a sequence of timestamps outside UTC")
    if start != stop and (not step or (step > type(step)()) != (start < stop)):
        fail(
            "_LEGACY_ERROR_TEMP_3243",
            "the step does not lead to the end",
            "IllegalArgumentException",
        )
    found: list[Any] = []
    in_months = is_time and isinstance(step, int)
    if step and not in_months:
        _sized((stop - start) // step)
    while not found or step:
        value = plus_months(start, step * len(found)) if in_months else start + step * len(found)
        if not min(start, stop) <= value <= max(start, stop):
            break
        found.append(value)
    return tuple(found)


# Maps


@code("lookup", gives_null=True)
def _lookup(call: Call, pairs: Items, wanted: Any) -> Any:
    return next((value for key, value in pairs if _key(call)(key) == _key(call)(wanted)), None)


@rule("map")
def _map(settings: Settings, *args: Expr) -> Expr:
    require_count("map", len(args) % 2, 0, 0)
    return _map_from_arrays(settings, _array(settings, *args[::2]), _array(settings, *args[1::2]))


@rule("map_from_arrays")
def _map_from_arrays(settings: Settings, keys: Expr, values: Expr) -> Expr:
    keys, values = (expected("map_from_arrays", settings, e, "array") for e in (keys, values))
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
    return call("map_concat", settings, maps, maps[0].type) if maps else _map(settings)


code("map_concat")(lambda call, *maps: as_map(call, sum(maps, ())))
rule("map_contains_key")(
    lambda s, pairs, key: apply("array_contains", s, apply("map_keys", s, pairs), key)
)


@function("str_to_map", "string, string?, string? -> map<string,string>")
def _str_to_map(call: Call, text: str, between: str = ",", within: str = ":") -> Items:
    pairs = (patterns.split(piece, within, 2) for piece in patterns.split(text, between))
    return as_map(call, ((*pair, None)[:2] for pair in pairs))


DEFAULTS["str_to_map"] = [None, "','", "':'"]

# Generators


def _generator(name: str) -> Callable[..., Expr]:
    def typing(settings: Settings, items: Expr) -> Expr:
        spreads = items.type.name == "map" or "inline" in name
        items = apply("map_entries", settings, items) if items.type.name == "map" else items
        if items.type.name != "array" or (spreads and items.type.element.name != "struct"):
            mismatch("UNEXPECTED_INPUT_TYPE", f'`{name}` does not take a "{items.type.sql}"')
        names = ("pos",) * ("pos" in name) + (items.type.element.names if spreads else ("col",))
        return x.Generator(
            items.type.element, True, (items,), names, "pos" in name, spreads, "outer" in name
        )

    return typing


for _name in ("explode", "posexplode", "inline"):
    rule(_name)(_generator(_name))
    rule(f"{_name}_outer")(_generator(f"{_name}_outer"))


@rule("stack")
def _stack(settings: Settings, *args: Expr) -> Expr:
    require_count("stack", len(args), 2, math.inf)
    count = constant(expected("stack", settings, args[0], "int"))
    if not count or count < 0:
        mismatch("VALUE_OUT_OF_RANGE", "`stack` makes at least one row")
    width = math.ceil((len(args) - 1) / count)
    cells = [*args[1:], *[x.NULL] * (_sized(count) * width - len(args) + 1)]
    if any(len({cell.type.bare for cell in cells[i::width]} - {dt.VOID}) > 1 for i in range(width)):
        mismatch("STACK_COLUMN_DIFF_TYPES", "each column of `stack` must have one type")
    names = [f"col{i}" for i in range(width)]
    rows = (struct(settings, names, cells[i : i + width]) for i in range(0, len(cells), width))
    items = _array(settings, *rows)
    return apply("inline", settings, cast(settings, items, items.type.bare))
