"""The built-in functions. They are offered just as a package offers its own."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

from flowlaw.spec.meteor.runtime import as_string, element, elements, rank

Function = Callable[..., Any]


def count(array: Any) -> int:
    return len(elements(array))


def total(array: Any) -> Any:
    return sum(elements(array))


def smallest(array: Any) -> Any:
    return min(elements(array), default=None)


def largest(array: Any) -> Any:
    return max(elements(array), default=None)


def mean(array: Any) -> Any:
    return total(array) / len(array) if count(array) > 0 else None


def first(array: Any) -> Any:
    return element(array, 0)


def in_order(array: Any) -> list[Any]:
    return sorted(elements(array), key=rank)


def concat(*parts: Any) -> str:
    is_array = len(parts) == 1 and isinstance(parts[0], list)
    return "".join([as_string(part) for part in (parts[0] if is_array else parts)])


def length(value: Any) -> int:
    return len(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("expected a string")
    return value


def substring(text: Any, start: int, end: int | None = None) -> str:
    return _text(text)[start:end]


def split(text: Any, separator: str | None = None) -> list[str]:
    return _text(text).split(separator)


def trim(text: Any) -> str:
    return _text(text).strip()


def replace(text: Any, old: str, new: str) -> str:
    return _text(text).replace(old, new)


def like(text: Any, pattern: Any) -> bool:
    pieces = [
        "".join(["." if letter == "_" else re.escape(letter) for letter in piece])
        for piece in _text(pattern).split("%")
    ]
    # An inner piece takes its first match for good, or many % would take exponential time.
    inner = "".join([f"(?>.*?{piece})" for piece in pieces[1:-1]])
    last = f".*{pieces[-1]}" if len(pieces) > 1 else ""
    return re.fullmatch(f"(?s){pieces[0]}{inner}{last}", _text(text)) is not None


def formatted(template: Any, *values: Any) -> str:
    return _text(template) % values


def square_root(number: Any) -> float:
    return math.sqrt(number)


def mapped(array: Any, f: Function) -> list[Any]:
    return [f(item) for item in elements(array)]


def filtered(array: Any, p: Function) -> list[Any]:
    return [item for item in elements(array) if p(item)]


def find(array: Any, p: Function) -> Any:
    return first(filtered(array, p))


def fold(array: Any, initial: Any, f: Function) -> Any:
    return functools.reduce(f, elements(array), initial)


FUNCTIONS: dict[str, Function] = {
    "count": count, "sum": total, "min": smallest, "max": largest, "mean": mean, "first": first,
    "all": elements, "sort": in_order, "concat": concat, "length": length, "substring": substring,
    "split": split, "trim": trim, "replace": replace, "like": like, "format": formatted,
    "sqrt": square_root, "map": mapped, "filter": filtered, "find": find, "fold": fold,
}  # fmt: skip
