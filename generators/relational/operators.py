"""Python's operators on columns, spelled so that they keep Python's meaning."""

import ast
import operator
from typing import Any

from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational import records as r
from flowlaw.generators.relational.columns import FALSE, TRUE, Column, Untranslatable, call
from flowlaw.generators.relational.records import Items, Maybe, Record
from flowlaw.spec.relations import datatypes as dt

SIGNS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.BitAnd: "&", ast.BitOr: "|", ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<",
    ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Is: "is", ast.IsNot: "is not", ast.In: "in",
    ast.NotIn: "not in",
}  # fmt: skip
FUNCTIONS: dict[str, Any] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod, "**": operator.pow, "&": operator.and_,
    "|": operator.or_, "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_NEGATIONS = {"!=": "==", "is not": "is", "not in": "in"}
HIGHEST_POWER = 4


def is_constant(value: Any) -> bool:
    if isinstance(value, tuple | list | dict):
        return all(map(is_constant, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, Column | Record | Maybe | Items)


def is_text(value: Any) -> bool:
    return c.is_scalar(value) and c.column_of(value).type is dt.STRING


def truth(value: Any) -> Column:
    if isinstance(value, Maybe):
        return c.both(c.negated(value.absent), truth(value.value))
    if isinstance(value, Items):
        some = c.either(*(test for test, _ in value.entries))
        return some if value.over is None else binary(">", length(value), 0)
    if not isinstance(value, Column):
        return c.column_of(bool(value))
    if value.type is dt.BOOLEAN:
        return equal(value, True) if value.nullable else value
    filled = TRUE
    if value.type.is_numeric or value.type is dt.STRING:
        filled = call("!=", dt.BOOLEAN, value, 0 if value.type.is_numeric else "")
    elif value.type.is_nested:
        filled = binary(">", length(value), 0)
    return c.both(c.negated(c.is_null(value)), filled)


def is_none(value: Any) -> Column:
    if isinstance(value, Maybe):
        return value.absent
    return c.is_null(value) if isinstance(value, Column) else c.column_of(value is None)


def length(value: Any) -> Any:
    if isinstance(value, Column):
        return call("length" if value.type is dt.STRING else "size", dt.INT, value)
    items = r.items_of(value)
    if items.over is r.GROUP and items.is_set and len(items.entries) == 1:
        ((test, item),) = items.entries
        parts = list(r.leaves(item).values())
        if parts[1:] and any(part.nullable for part in parts):
            raise Untranslatable("Spark does not count distinct records that hold a null")
        count = c.aggregate("count_distinct", *(c.chosen(test, x, c.NULL) for x in parts))
        has_none = c.both(test, c.is_null(parts[0]))
        return count if has_none == FALSE else binary("+", count, c.aggregate("bool_or", has_none))
    if isinstance(items.over, Column) and [test for test, _ in items.entries] == [TRUE]:
        return length(items.over)
    return total(Items(tuple((test, 1) for test, _ in items.entries), items.over, items.is_set))


def total(values: Any, start: Any = 0) -> Any:
    items = r.items_of(values)
    if items.is_set or isinstance(items.over, Column):
        raise Untranslatable("a sum or a count over a set or an array has no translation")
    for test, item in items.entries:
        term = c.chosen(test, number(item), c.column_of(0))
        start = binary("+", start, term if items.over is None else c.aggregate("sum", term))
    return start


def number(value: Any) -> Column:
    column = c.column_of(int(value) if type(value) is bool else value)
    if column.type is dt.BOOLEAN or column.type is dt.FLOAT:
        return c.cast(column, dt.BIGINT if column.type is dt.BOOLEAN else dt.DOUBLE)
    if not (column.type.is_integral or column.type is dt.DOUBLE):
        raise Untranslatable(f"arithmetic on a {column.type} has no translation")
    return column


def widened(column: Column) -> Column:
    """Python's ints do not overflow at 32 bits."""
    return c.cast(column, dt.BIGINT) if column.type.is_integral else column


def negative(value: Any) -> Any:
    if is_constant(value):
        return -value
    column = widened(number(value))
    return column.args[0] if column.op == "negative" else call("negative", column.type, column)


def _ring(sign: str, a: Column, b: Column) -> Column:
    neutral = c.column_of(1 if sign == "*" else 0)
    if b == neutral or (a == neutral and sign != "-"):
        return (a if b == neutral else b).or_null(False)
    if sign == "+" and a == c.column_of(0.0) and b.type is dt.DOUBLE:
        return b
    if c.common_type(a, b) not in (dt.BIGINT, dt.DOUBLE):
        a, b = (a, widened(b)) if a.is_literal else (widened(a), b)
    return call(sign, c.common_type(a, b), a, b)


def _remainder(a: Column, b: Column) -> Column:
    """Python's has the sign of the divisor, and Spark's `%` that of the dividend."""
    kind = c.common_type(a, b)
    if b.is_literal and b.detail > 0:
        return call("pmod", kind, a, b)
    shifted = _ring("+", call("%", kind, a, b), b)
    return call("%", shifted.type, shifted, b)


def _arithmetic(sign: str, a: Column, b: Column) -> Column:
    match sign:
        case "+" | "-" | "*":
            return _ring(sign, a, b)
        case "/":
            return call("/", dt.DOUBLE, a, b)
        case "%":
            return _remainder(a, b)
        case "//" if a.type.is_integral and b.type.is_integral:
            # `div` rounds towards zero, and `floor(a / b)` loses digits.
            return call("div", dt.BIGINT, _ring("-", a, _remainder(a, b)), b)
        case "**" if b.is_literal and b.type is dt.INT and 1 <= b.detail <= HIGHEST_POWER:
            lower = c.column_of(b.detail - 1)
            return a if b.detail == 1 else _ring("*", _arithmetic(sign, a, lower), a)
    raise Untranslatable(f"`{sign}` on a {a.type} and a {b.type} has no translation")


def concatenated(*parts: Any) -> Any:
    each = (c.column_of(part) for part in parts if part != "")
    flat = [x for part in each for x in (part.args if part.op == "concat" else (part,))]
    return call("concat", dt.STRING, *flat) if flat[1:] else next(iter(flat), "")


def equal(a: Any, b: Any) -> Column:
    if a is None or b is None:
        return is_none(b if a is None else a)
    if isinstance(a, Maybe) or isinstance(b, Maybe):
        present = equal(*(x.value if isinstance(x, Maybe) else x for x in (a, b)))
        return c.chosen(is_none(a), is_none(b), c.both(c.negated(is_none(b)), present))
    ours, theirs = r.fields_of(a), r.fields_of(b)
    if ours is not None and theirs is not None:
        if type(a) is dict and type(b) is dict and ours.keys() == theirs.keys():
            theirs = {name: theirs[name] for name in ours}
        same = map(equal, ours.values(), theirs.values())
        return c.both(c.column_of(len(ours) == len(theirs)), *same)
    a, b = sorted(_comparable(a, b), key=lambda column: not column.nullable)
    if a.is_literal and b.is_literal:
        return c.column_of(a.detail == b.detail)
    if not (a.type.is_numeric and b.type.is_numeric) and a.type.bare is not b.type.bare:
        return c.both(c.is_null(a), c.is_null(b))  # Spark would cast one to the other
    return call("<=>" if a.nullable else "=", dt.BOOLEAN, a, b)


def _comparable(*values: Any) -> list[Column]:
    columns = list(map(c.column_of, values))
    has_number = any(column.type.is_numeric for column in columns)
    return [number(x) if has_number and x.type is dt.BOOLEAN else x for x in columns]


def _ordered(sign: str, a: Any, b: Any) -> Column:
    """Text needs no care: Spark orders it by its UTF-8, which is the order of code points."""
    if c.is_scalar(a):
        return call(sign, dt.BOOLEAN, *_comparable(a, b))
    (x, *xs), (y, *ys) = r.listed(a), r.listed(b)
    if not (xs and ys):
        return _ordered(sign, x, y)
    return c.either(_ordered(sign[0], x, y), c.both(equal(x, y), _ordered(sign, xs, ys)))


def _contains(whole: Any, part: Any) -> Column:
    if is_text(whole):
        return call("contains", dt.BOOLEAN, whole, part)
    items = r.items_of(whole)
    tests = [c.both(test, equal(part, item)) for test, item in items.entries]
    if items.over is r.GROUP:
        return c.aggregate("bool_or", c.either(*tests))
    if items.over is not None:
        raise Untranslatable("a search in an array has no translation")
    matches = [x for x in tests if x.op in ("=", "<=>") and x.args[1].is_literal]
    if len(matches) < 2 or not isinstance(part, Column):
        return c.either(*tests)
    listed = call("in", dt.BOOLEAN, part, *(x.args[1] for x in matches))
    others = (test for test in tests if test not in matches)
    return c.either(c.both(c.negated(c.is_null(part)), listed), *others)


def binary(sign: str, a: Any, b: Any) -> Any:
    if sign in _NEGATIONS:
        return c.negated(truth(binary(_NEGATIONS[sign], a, b)))
    if sign in FUNCTIONS and is_constant(a) and is_constant(b):
        return FUNCTIONS[sign](a, b)
    match sign:
        case "is" if is_constant(a) and is_constant(b):
            return a is b
        case "==" | "is":
            return equal(a, b)
        case "in":
            return a in b if is_constant(a) and is_constant(b) else _contains(b, a)
        case "<" | "<=" | ">" | ">=":
            return _ordered(sign, a, b)
        case "+" if is_text(a) and is_text(b):
            return concatenated(a, b)
        case "+" if not (c.is_scalar(a) or c.is_scalar(b)):
            return _joined(a, b)
        case "&" | "|" if c.common_type(c.column_of(a), c.column_of(b)) is dt.BOOLEAN:
            return (c.both if sign == "&" else c.either)(c.column_of(a), c.column_of(b))
    return _arithmetic(sign, number(a), number(b))


def _joined(a: Any, b: Any) -> Any:
    if not isinstance(a, Items | list):
        return (*r.listed(a), *r.listed(b))
    ours, theirs = r.items_of(a), r.items_of(b)
    if ours.entries and ours.over != theirs.over:
        raise Untranslatable("a list joins the items of two different collections")
    return Items((*ours.entries, *theirs.entries), theirs.over)


def looked_up(table: dict[Any, Any], key: Any, default: Any = r.RAISES) -> Any:
    if is_constant(key):
        return table.get(key, default)
    for option in reversed(r.listed(table)):
        default = r.chosen(equal(key, option), table[option], default)
    return default


def subscript(whole: Any, index: Any) -> Any:
    if isinstance(whole, Maybe):
        whole = whole.value
    if isinstance(whole, dict):
        return looked_up(whole, index)
    if isinstance(whole, Record) and isinstance(index, str):
        return whole.fields[index]
    if not isinstance(whole, Column) and is_constant(index):
        if isinstance(whole, Record | Items):
            whole = tuple(r.listed(whole))
        return whole[index]
    if isinstance(whole, Column) and whole.type.name == "array" and type(index) is int:
        found = call("element_at", whole.type.element, whole, index + (index >= 0))
        return found.or_null(whole.type.nulls[0])
    if isinstance(whole, Column) and whole.type.name == "map":
        return call("element_at", whole.type.parts[1], whole, index).or_null()
    if is_text(whole):
        return _piece(whole, index)
    return looked_up(dict(enumerate(r.listed(whole))), index)


def _piece(text: Any, index: Any) -> Column:
    if type(index) is int:
        return call("substring", dt.STRING, text, index + (index >= 0), 1)
    if isinstance(index, slice) and index.step is None:
        start, stop = index.start or 0, index.stop
        stop = None if isinstance(stop, Column) and stop == length(text) else stop
        if type(start) is int and stop is None:
            if start < 0:
                return call("right", dt.STRING, text, -start)
            return call("substring", dt.STRING, text, start + 1, length(text))
        if type(start) is int and type(stop) is int and min(start, stop) >= 0:
            return call("substring", dt.STRING, text, start + 1, max(stop - start, 0))
    raise Untranslatable("this part of a string has no translation")
