"""The types of records, as far as runs have shown them."""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.spec.ir.backend import Group

MOST_ITEMS, DEEPEST = 20, 8
_SCALARS = (bool, int, float, str, bytes)
_COLLECTIONS = (list, set, frozenset, Group)


@dataclass(frozen=True)
class Shape:
    """`kind` is a built-in class's name, "record", "sequence" (a tuple of any length) or "mixed".

    It is None where no value was seen.
    """

    kind: str | None = None
    parts: tuple["Shape", ...] = ()  # a tuple's fields, or a collection's elements
    label: Any = None  # a record's class, or the keys that a dict always has
    optional: bool = False

    @property
    def is_pair(self) -> bool:
        return self.kind == "tuple" and len(self.parts) == 2

    @property
    def is_complete(self) -> bool:
        return self.kind is not None and all(part.is_complete for part in self.parts)


UNKNOWN = Shape()


def shape_of(value: Any, depth: int = DEEPEST) -> Shape:
    def of_all(items: Iterable[Any]) -> Shape:
        return common(shape_of(x, depth - 1) for x in itertools.islice(items, MOST_ITEMS))

    if value is None:
        return Shape(optional=True)
    if depth == 0:
        return Shape("mixed")
    if type(value) in _SCALARS:
        return Shape(type(value).__name__)
    if type(value) is tuple:
        return Shape("tuple", tuple(shape_of(part, depth - 1) for part in value))
    if isinstance(value, dict):
        return Shape("dict", (of_all(value), of_all(value.values())), frozenset(value))
    for cls in _COLLECTIONS:
        if isinstance(value, cls):
            return Shape(cls.__name__, (of_all(value),))
    return Shape("record", label=type(value).__qualname__)


def common(shapes: Iterable[Shape]) -> Shape:
    return functools.reduce(merged, shapes, UNKNOWN)


def merged(a: Shape, b: Shape) -> Shape:
    """Return the shape of values that have either shape."""
    optional, kinds = a.optional or b.optional, {a.kind, b.kind}
    if a == b or None in kinds:
        return replace(a if a.kind else b, optional=optional)
    if kinds == {"int", "float"}:
        return Shape("float", optional=optional)
    if a.kind == b.kind != "record" and len(a.parts) == len(b.parts):
        label = a.label if a.label == b.label else None
        return Shape(a.kind, tuple(map(merged, a.parts, b.parts)), label, optional)
    if kinds <= {"tuple", "sequence"}:
        return Shape("sequence", (common(a.parts + b.parts),), optional=optional)
    if a.kind == b.kind == "record" and a.label == b.label:
        return replace(a, optional=optional)
    return Shape("mixed", optional=optional)


def same(a: Shape, b: Shape) -> bool:
    """Return whether two datasets were seen to hold records of one type."""
    return a.kind not in (None, "mixed") and b.kind is not None and _agree(a, b)


def _agree(a: Shape, b: Shape) -> bool:
    if UNKNOWN in (a, b):  # the elements of lists that were always empty
        return True
    alike = replace(a, parts=()) == replace(b, parts=()) and len(a.parts) == len(b.parts)
    return alike and all(map(_agree, a.parts, b.parts))
