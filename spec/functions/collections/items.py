"""One part of a struct, an array or a map."""

from typing import Any

from flowlaw.spec.functions.casts import cast
from flowlaw.spec.functions.coercion import tightest
from flowlaw.spec.functions.collections.arrays import Items, element_key, position
from flowlaw.spec.functions.collections.structs import field, field_index
from flowlaw.spec.functions.registry import (
    call,
    code,
    expected,
    rule,
)
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import fail, mismatch, reject
from flowlaw.spec.relations.settings import Settings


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
        index = expected("[]", settings, key, "integral")
        return call("item", settings, [value, index], kind.element, True)
    if kind.name != "map":
        condition = "FIELD_TYPE" if kind.name == "struct" else "BASE_FIELD_TYPE"
        part = f"the part `{key.value}`" if isinstance(key, x.Literal) else "this part"
        reject(f"INVALID_EXTRACT_{condition}", f'cannot take {part} of a "{kind.sql}"')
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
        if (kind := tightest(settings, value.type.element, key.type)) is None:
            mismatch("MAP_FUNCTION_DIFF_TYPES", f'"{key.type.sql}" is no key of "{value.type.sql}"')
        pairs = cast(settings, value, value.type.but(parts=(kind, value.type.parts[1])))
        return _item(settings, pairs, key)
    if value.type is dt.VOID:
        mismatch("UNEXPECTED_INPUT_TYPE", "`element_at` takes no null without a type")
    args = (
        expected("element_at", settings, value, "array"),
        position("element_at", settings, key),
    )
    return call("element_at", settings, args, args[0].type.element)


rule("try_element_at")(lambda s, value, key: _element_at(s.trying, value, key))


@rule("get")
def _get(settings: Settings, items: Expr, index: Expr) -> Expr:
    if items.type.name != "array":
        mismatch("UNEXPECTED_INPUT_TYPE", f'`get` takes an array, not "{items.type.sql}"')
    return _item(settings.trying, items, expected("get", settings, index, "int"))


@code("lookup", gives_null=True)
def _lookup(call: Call, pairs: Items, wanted: Any) -> Any:
    return next(
        (value for key, value in pairs if element_key(call)(key) == element_key(call)(wanted)), None
    )
