"""The literals in a program, which are the values most likely to matter to it."""

import dataclasses
import functools
import math
import types
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from flowlaw.spec.errors import is_user_function
from flowlaw.spec.python.captures import captured

MOST_OBJECTS, LONGEST_TEXT = 5_000, 80


@dataclass
class Constants:
    numbers: list[int | float] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)


def mine(roots: Iterable[Any]) -> Constants:
    """Return the numbers and strings that `roots` can reach, in the same order in every process."""
    numbers: set[int | float] = set()
    texts: set[str] = set()
    stack = list(roots)
    seen: dict[int, Any] = {}
    while stack and len(seen) < MOST_OBJECTS:
        item = stack.pop()
        if id(item) in seen:
            continue
        seen[id(item)] = item
        if type(item) is int or (type(item) is float and math.isfinite(item)):
            numbers.add(item)
        elif type(item) is str and len(item) <= LONGEST_TEXT:
            texts.add(item)
        else:
            stack += _inside(item)
    return Constants(sorted(numbers), sorted(texts))


def _inside(item: Any) -> list[Any]:
    if isinstance(item, types.CodeType):
        return list(item.co_consts)
    if isinstance(item, types.FunctionType) and is_user_function(item):
        literals = [x for x in item.__code__.co_consts if x is not item.__doc__]
        return [*literals, item.__defaults__, item.__kwdefaults__, *(x for _, x in captured(item))]
    if isinstance(item, functools.partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, types.MethodType):
        return [item.__func__, getattr(item.__self__, "__dict__", None)]
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)[:200]
    if isinstance(item, tuple | list | dict):
        return list(item.items() if isinstance(item, dict) else item)[:200]
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return [getattr(item, f.name) for f in dataclasses.fields(item)]
    return []
