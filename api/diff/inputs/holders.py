"""A result that only holds DataFrames, as an object or a generator does, is compared by those."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

from flowlaw.spec.errors import is_ours
from flowlaw.spec.frontends.frames.dataframe import DataFrame
from flowlaw.spec.frontends.frames.groups import GroupedData

FOUND = "its result holds DataFrames"
LABEL = "the parts of its result"
_PLAIN = (DataFrame, bool, int, float, str)


def _attributes(value: Any) -> dict[str, Any]:
    if is_ours(type(value).__module__) or inspect.ismodule(value) or inspect.isroutine(value):
        return {}
    slots = (x for cls in type(value).__mro__ for x in vars(cls).get("__slots__", ()))
    own = {x: getattr(value, x, None) for x in slots if x[:2] != "__"}
    return own | dict(getattr(value, "__dict__", {}))


def _has_frames(value: Any) -> bool:
    items = value.values() if type(value) is dict else value if type(value) is list else [value]
    return any(isinstance(x, DataFrame) for x in items)


def is_holder(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return any(map(is_holder, value.values() if type(value) is dict else value))
    if dataclasses.is_dataclass(value):  # a check compares its fields, if it can
        return not all(isinstance(x, _PLAIN) for x in _attributes(value).values()) and _holds(value)
    return isinstance(value, GroupedData) or inspect.isgenerator(value) or _holds(value)


def _holds(value: Any) -> bool:
    return any(map(_has_frames, _attributes(value).values()))


def parts_of(value: Any, texts: tuple[str, str]) -> Any:
    """Of an object, leave out what only one revision names. Its callers cannot yet rest on that."""
    if isinstance(value, GroupedData):
        return [value.count(), value._df]
    if isinstance(value, Iterator) or type(value) in (list, tuple):
        return [parts_of(x, texts) for x in value]
    if type(value) is dict:
        return {key: parts_of(x, texts) for key, x in value.items()}
    if not _holds(value):
        return value
    return {
        name: part
        for name, part in _attributes(value).items()
        if isinstance(part, _PLAIN) or _has_frames(part)
        if len({bool(re.search(rf"\b{name}\b", x)) for x in texts}) == 1
    } or None


def opened(function: Callable[..., Any], texts: tuple[str, str]) -> Callable[..., Any]:
    @functools.wraps(function)
    def by_parts(*given: Any, **named: Any) -> Any:
        return parts_of(function(*given, **named), texts)

    return by_parts
