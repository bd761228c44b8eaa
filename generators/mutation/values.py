"""The values that stand in for a function's result, or for the absent side of a join."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.generators.mutation import faults
from flowlaw.generators.mutation.shapes import Shape
from flowlaw.spec.frontends.adapters import identity
from flowlaw.spec.ir.plan import Function

# Python's integers have no bounds, so these are the JVM's.
_NUMBERS = {
    "int": (0, 1, 2**31 - 1, -(2**31)),
    "float": (0.0, 1.0, sys.float_info.max, -sys.float_info.max),
}
_BLANKS = {"int": 0, "float": 0.0, "bool": False, "str": "", "bytes": b""}
_COLLECTIONS: dict[str | None, type] = {
    "list": list,
    "sequence": tuple,
    "set": set,
    "frozenset": frozenset,
}


@dataclass(frozen=True)
class Value:
    make: Function  # from the value that it replaces
    text: str  # with {0} for that value
    is_trivial: bool = False  # almost any test kills it, or none can


def _constant(value: Any, is_trivial: bool = False) -> Value:
    return Value(faults.Constant(value), repr(value), is_trivial)


_FIRST = Value(faults.first_only, "[list({0})[0]]")
_REST = Value(faults.all_but_first, "list({0})[1:]")
_REVERSED = Value(faults.backwards, "list({0})[::-1]", is_trivial=True)
_EMPTY = Value(faults.emptied, "[]")
OF_FLAT_MAP = (Value(faults.first_if_any, "list({0})[:1]"), _REST, _REVERSED, _EMPTY)


def _as(cls: type, value: Value) -> Value:
    if cls is list:
        return value
    return replace(value, make=faults.Then(value.make, cls), text=f"{cls.__name__}({value.text})")


def replacements(shape: Shape) -> Iterator[Value]:
    """Yield what a mutant may give in place of a value of this shape."""
    if shape.optional:
        yield from [_constant(None)] if shape.kind else []
    elif shape.kind in _NUMBERS:
        yield from (_constant(x, abs(x) > 1) for x in _NUMBERS[shape.kind])
        yield Value(faults.negative, "-{0}")
    elif shape.kind == "bool":
        yield from (_constant(False), _constant(True), Value(faults.opposite, "not {0}"))
    elif shape.kind in ("str", "bytes", "record"):
        yield _constant(_BLANKS.get(shape.kind), is_trivial=True)
    elif cls := _COLLECTIONS.get(shape.kind):
        has_order = cls in (list, tuple)
        yield from (_as(cls, x) for x in (_FIRST, _REST, *[_REVERSED] * has_order, _EMPTY))
    elif shape.is_pair:
        kept = Value(identity, "{0}")
        yield from (_pair(key, kept) for key in replacements(shape.parts[0]))
        yield from (_pair(kept, value) for value in replacements(shape.parts[1]))


def _pair(key: Value, value: Value) -> Value:
    text = f"({key.text.format('{0}[0]')}, {value.text.format('{0}[1]')})"
    return Value(faults.OnPair(key.make, value.make), text, key.is_trivial or value.is_trivial)


def default(shape: Shape) -> Value:
    """Return the blank value of this shape, which is made without looking at any other."""
    if shape.optional:
        return _constant(None)
    if cls := _COLLECTIONS.get(shape.kind):
        return _as(cls, _EMPTY)
    if shape.is_pair:
        pair = _pair(*map(default, shape.parts))
        return replace(pair, make=faults.Then(faults.Constant((None, None)), pair.make))
    return _constant(_BLANKS.get(shape.kind or ""))
