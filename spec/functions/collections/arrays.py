"""Functions of arrays."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any

from flowlaw.spec.functions import coercion
from flowlaw.spec.functions.casts import cast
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
from flowlaw.spec.functions.row_functions import is_constant
from flowlaw.spec.functions.temporal.intervals import plus_months
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import ordering
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, fail, mismatch
from flowlaw.spec.relations.settings import Settings

Items = tuple[Any, ...]
LONGEST_ARRAY = 10**6


def element_key(call: Call) -> Callable[[Any], Any]:
    return ordering.nullable_key_of(call.args[0].type.element)


@rule("array")
def array(settings: Settings, *args: Expr) -> Expr:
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


def position(name: str, settings: Settings, index: Expr) -> Expr:
    is_short = index.type in (dt.TINYINT, dt.SMALLINT)
    return expected(name, settings, index, "int" if is_short else "!int")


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
        is_loose = name == "array_contains" and not is_mixed and not item.type.is_nested
        kind = (coercion.wider if is_loose else coercion.tightest)(
            settings.but(is_ansi=False), *kinds
        )
        if kind is None or (dt.VOID in (item.type, args[0].type) and result is dt.BOOLEAN):
            mismatch(
                "ARRAY_FUNCTION_DIFF_TYPES",
                f'`{name}` got "{items.type.sql}" and "{item.type.sql}"',
            )
        if how.get("strict", True):  # it compares
            coercion.require_orderable(name, kind)
        wide = dt.array(kind, items.type.nulls[0] or not how.get("strict", True))
        middle = (position(name, settings, arg) for arg in args[1:-1])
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
    key = element_key(call)
    return next((i for i, other in enumerate(items, 1) if key(other) == key(item)), 0)


def _inserted(items: Items | None, position: int | None, item: Any) -> Items | None:
    if items is None or position is None:
        return None
    if position == 0:
        fail("INVALID_INDEX_OF_ZERO", "the first element has the index 1")
    padding = (None,) * sized(abs(position) - 1 - len(items))
    items = items + padding if position > 0 else padding + items
    cut = position - 1 if position > 0 else len(items) + position + 1
    return (*items[:cut], item, *items[cut:])


def sized(count: int) -> int:
    if count > LONGEST_ARRAY:
        raise OutOfModel("an array this long")
    return count


def _contains(call: Call, items: Items, item: Any) -> bool | None:
    return bool(_position(call, items, item)) or (None if None in items else False)


def _without(call: Call, items: Items, item: Any) -> Items:
    return tuple(other for other in items if element_key(call)(other) != element_key(call)(item))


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
        first.setdefault(element_key(call)(item), item)
    return tuple(first.values())


def _kept(call: Call, a: Items, b: Items, is_in: bool) -> Items:
    theirs = set(map(element_key(call), b))
    return _distinct(call, (item for item in a if (element_key(call)(item) in theirs) == is_in))


def _overlap(call: Call, a: Items, b: Items) -> bool | None:
    if any(item is not None for item in _kept(call, a, b, True)):
        return True
    return None if a and b and None in a + b else False


def _of_two_arrays(name: str, body: Callable[..., Any], result: DataType | None = None) -> None:
    @rule(name)
    def typing(settings: Settings, a: Expr, b: Expr) -> Expr:
        if dt.VOID in (a.type, b.type) and not settings.is_postgres:
            mismatch("BINARY_ARRAY_DIFF_TYPES", f"`{name}` takes no null without a type")
        a, b = (expected(name, settings, e, "array") for e in (a, b))
        if (kind := coercion.tightest(settings.but(is_ansi=False), a.type, b.type)) is None:
            mismatch("BINARY_ARRAY_DIFF_TYPES", f'`{name}` got "{a.type.sql}" and "{b.type.sql}"')
        coercion.require_orderable(name, kind)
        args = cast(settings, a, kind), cast(settings, b, kind)
        return call(name, settings, args, result or args[0].type)

    code(name, gives_null=result is not None)(body)


_of_two_arrays("array_union", lambda call, a, b: _distinct(call, a + b))
_of_two_arrays("array_intersect", lambda call, a, b: _kept(call, a, b, True))
_of_two_arrays("array_except", lambda call, a, b: _kept(call, a, b, False))
_of_two_arrays("arrays_overlap", _overlap, dt.BOOLEAN)


@rule("sort_array")
def _sort_array(settings: Settings, items: Expr, is_ascending: Expr = x.TRUE) -> Expr:
    if is_ascending.type is dt.STRING or not is_constant(is_ascending):
        mismatch("UNEXPECTED_INPUT_TYPE", "the direction of `sort_array` is a constant boolean")
    args = (expected("sort_array", settings, items, "array"),)
    direction = expected("sort_array", settings, is_ascending, "boolean")
    return call("sort_array", settings, (*args, direction), args[0].type)


DEFAULTS["sort_array"] = [None, "true"]


@code("sort_array")
def _sorted(call: Call, items: Items, is_ascending: bool) -> Items:
    return tuple(sorted(items, key=element_key(call), reverse=not is_ascending))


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
    if (items := expected("array_join", settings, items, "array")).type.element.is_nested:
        mismatch("UNEXPECTED_INPUT_TYPE", f'`array_join` does not take "{items.type.sql}"')
    texts = cast(settings, items, dt.array(dt.STRING))
    more = (expected("array_join", settings, e, "!string") for e in (separator, null) if e)
    return call("joined", settings, [texts, *more], dt.STRING)


@code("joined")
def _joined(items: Items, separator: str, null: str | None = None) -> str:
    return separator.join(t for item in items if (t := null if item is None else item) is not None)


define("reverse_array", "array -> 0", lambda items: items[::-1])


@rule("reverse")
def _reverse(settings: Settings, value: Expr) -> Expr:
    form = {"array": "array", "binary": "bytes"}.get(value.type.name, "text")
    return apply(f"reverse_{form}", settings, value)


def of_collection(
    name: str,
    wanted: str,
    typing: Callable[[DataType], DataType],
    body: Callable[..., Any],
    gives_null: bool,
) -> None:
    @rule(name)
    def typed(settings: Settings, items: Expr) -> Expr:
        items = expected(name, settings, items, wanted)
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
        (i for i in items if i is not None), key=element_key(call), default=None
    )


@rule("array_repeat")
def _array_repeat(settings: Settings, item: Expr, count: Expr) -> Expr:
    count = expected("array_repeat", settings, count, "!int")
    return call(
        "array_repeat", settings, [item, count], dt.array(item.type, item.nullable), count.nullable
    )


code("array_repeat", strict=False)(lambda item, n: None if n is None else (item,) * sized(n))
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
    elif step and step.type is dt.CALENDAR:
        raise OutOfModel("a step that `make_interval` gives")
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
        sized((stop - start) // step)
    while not found or step:
        value = plus_months(start, step * len(found)) if in_months else start + step * len(found)
        if not min(start, stop) <= value <= max(start, stop):
            break
        found.append(value)
    return tuple(found)


of_collection("array_max", "array", lambda k: k.element, _best(max), True)
of_collection("array_min", "array", lambda k: k.element, _best(min), True)
of_collection(
    "array_compact",
    "array",
    lambda k: dt.array(k.element, False),
    lambda items: tuple(item for item in items if item is not None),
    False,
)
of_collection(
    "flatten",
    "array",
    lambda k: k.element,
    lambda arrays: None if None in arrays else sum(arrays, ()),
    True,
)
