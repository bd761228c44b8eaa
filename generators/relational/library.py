"""Python's built-in functions and methods, on columns."""

import copy
import dataclasses
import functools
import math
import operator
import re
import statistics
from collections.abc import Callable
from typing import Any

from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational import operators as o
from flowlaw.generators.relational import records as r
from flowlaw.generators.relational.columns import Column, Untranslatable, call
from flowlaw.generators.relational.records import Record
from flowlaw.spec.functions.patterns import OUTER_SPACE, WORD
from flowlaw.spec.relations import datatypes as dt

WORDS = dt.array(dt.STRING, has_nulls=False)
DATE_FIELDS = {"year": "year", "month": "month", "day": "dayofmonth", "hour": "hour"}


def _extreme(is_max: bool, *values: Any, default: Any = r.RAISES) -> Any:
    if len(values) == 1 and (items := r.items_of(values[0])).over is r.GROUP:
        ((test, item),) = items.entries
        found = c.aggregate("max" if is_max else "min", c.chosen(test, c.column_of(item), c.NULL))
        if test == c.TRUE or default is r.RAISES:
            return found
        return r.chosen(c.is_null(found.or_null()), default, found)
    values = tuple(r.listed(values[0])) if len(values) == 1 else values
    if all(map(c.is_scalar, values)):
        kind = c.common_type(*map(c.column_of, values))
        return call("greatest" if is_max else "least", kind, *values) if values[1:] else values[0]
    better = ">" if is_max else "<"
    return functools.reduce(lambda a, b: r.chosen(o.truth(o.binary(better, b, a)), b, a), values)


def _any(values: Any, wanted: bool = True) -> Column:
    items = r.items_of(values)
    if isinstance(items.over, Column):
        raise Untranslatable("a search in an array has no translation")
    tests = ((test, o.truth(item)) for test, item in items.entries)
    found = c.either(*(c.both(test, x if wanted else c.negated(x)) for test, x in tests))
    return found if items.over is None else c.aggregate("bool_or", found)


def text_of(value: Any) -> Any:
    if o.is_constant(value):
        return str(value)
    column = c.column_of(value)
    if column.type is dt.BOOLEAN:
        text = r.chosen(column.or_null(False), "True", "False")
    elif column.type.is_integral or column.type in (dt.STRING, dt.DATE):
        text = c.cast(column, dt.STRING).or_null(False)
    else:
        raise Untranslatable(f"Spark spells a {column.type} otherwise than Python does")
    return r.chosen(c.is_null(column), "None", text)


def _converted(kind: dt.DataType, value: Any) -> Column:
    column = c.column_of(value).or_null(False)
    return column if kind.is_integral and column.type.is_integral else c.cast(column, kind)


def _whole(name: str, value: Any) -> Column:
    column = o.number(value)
    return column if column.type.is_integral else call(name, dt.BIGINT, column)


def _absolute(value: Any) -> Column:
    column = o.widened(o.number(value))
    return call("abs", column.type, column)


def _rounded(value: Any, digits: int | None = None) -> Column:
    """Python rounds a half to the even neighbour, as `bround` does and `round` does not."""
    column = o.number(value)
    found = call("bround", column.type, column, digits or 0)
    return c.cast(found, dt.BIGINT) if digits is None else found


def _sequence(cls: type, values: Any = ()) -> Any:
    try:
        return cls(r.listed(values))
    except Untranslatable:
        return r.items_of(values)


def _replaced(record: Record, **changes: Any) -> Record:
    return Record(record.cls, record.fields | changes)


def _is_instance(value: Any, classes: Any) -> Any:
    if isinstance(value, r.Maybe):
        return c.both(c.negated(value.absent), o.truth(_is_instance(value.value, classes)))
    if not isinstance(value, Column):
        return issubclass(value.cls if isinstance(value, Record) else type(value), classes)
    known = {dt.STRING: str, dt.BOOLEAN: bool, dt.DOUBLE: float}
    if (cls := int if value.type.is_integral else known.get(value.type)) is None:
        raise Untranslatable(f"the class of a {value.type} has no translation")
    return r.chosen(c.is_null(value), isinstance(None, classes), issubclass(cls, classes))


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{function: functools.partial(o.binary, sign) for sign, function in o.FUNCTIONS.items()},
    **dict.fromkeys((copy.copy, copy.deepcopy, iter), lambda value: value),
    **dict.fromkeys((sum, math.fsum), o.total),
    **dict.fromkeys(
        (statistics.mean, statistics.fmean), lambda xs: o.binary("/", o.total(xs), o.length(xs))
    ),
    **dict.fromkeys((set, frozenset), lambda xs: dataclasses.replace(r.items_of(xs), is_set=True)),
    operator.neg: o.negative,
    operator.not_: lambda value: c.negated(o.truth(value)),
    abs: _absolute,
    all: lambda values: c.negated(_any(values, wanted=False)),
    any: _any,
    bool: o.truth,
    dict: lambda pairs=(), **named: dict(pairs if type(pairs) is dict else r.listed(pairs)) | named,
    divmod: lambda a, b: (o.binary("//", a, b), o.binary("%", a, b)),
    enumerate: lambda values: list(enumerate(r.listed(values))),
    float: functools.partial(_converted, dt.DOUBLE),
    int: functools.partial(_converted, dt.BIGINT),
    isinstance: _is_instance,
    len: o.length,
    list: functools.partial(_sequence, list),
    max: functools.partial(_extreme, True),
    min: functools.partial(_extreme, False),
    range: range,
    round: _rounded,
    str: text_of,
    tuple: functools.partial(_sequence, tuple),
    zip: lambda *each, strict=False: list(zip(*map(r.listed, each), strict=strict)),
    dataclasses.replace: _replaced,
    math.ceil: functools.partial(_whole, "ceil"),
    math.floor: functools.partial(_whole, "floor"),
    math.sqrt: lambda value: call("sqrt", dt.DOUBLE, o.number(value)),
}


def _has_end(name: str, text: Any, ends: Any) -> Column:
    options = ends if isinstance(ends, tuple) else (ends,)
    return c.either(*(call(name, dt.BOOLEAN, text, end) for end in options))


def _split(text: Any, separator: str | None = None) -> Any:
    if separator is not None:
        return call("split", WORDS, text, re.sub(r"[.$|()\[\]{}^?*+\\]", r"\\\g<0>", separator))
    return call("regexp_extract_all", WORDS, text, WORD, 0)


def _join(separator: Any, values: Any) -> Any:
    return o.concatenated(*[x for value in r.listed(values) for x in (separator, value)][1:])


_OF_TEXT: dict[str, Callable[..., Any]] = {
    "endswith": functools.partial(_has_end, "endswith"),
    "join": _join,
    "lower": lambda text: call("lower", dt.STRING, text),
    "replace": lambda text, old, new: call("replace", dt.STRING, text, old, new),
    "split": _split,
    "startswith": functools.partial(_has_end, "startswith"),
    "strip": lambda text: call("regexp_replace", dt.STRING, text, OUTER_SPACE, ""),
    "upper": lambda text: call("upper", dt.STRING, text),
}
_OF_DICTS: dict[str, Callable[..., Any]] = {
    "copy": dict,
    "get": lambda table, key, default=None: o.looked_up(table, key, default),
    "items": lambda table: list(table.items()),
    "keys": list,
    "values": lambda table: list(table.values()),
}
_OF_RECORDS: dict[str, Callable[..., Any]] = {
    "asDict": lambda record: dict(record.fields),
    "_asdict": lambda record: dict(record.fields),
    "_replace": _replaced,
}


def method(owner: Any, name: str) -> Callable[..., Any] | None:
    """Return the translation of a method, which takes `owner` first."""
    if o.is_text(owner):
        return _OF_TEXT.get(name)
    if isinstance(owner, dict | Record):
        return (_OF_DICTS if isinstance(owner, dict) else _OF_RECORDS).get(name)
    return None
