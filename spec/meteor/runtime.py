"""What compiled scripts call on JSON values. The lifter reads it like any other code."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def field(value: Any, name: str) -> Any:
    if not isinstance(value, dict):
        raise TypeError(f"cannot take .{name} of a value that is no object")
    return value.get(name)


def safe_field(value: Any, name: str) -> Any:
    return None if value is None else field(value, name)


def fields(value: Any) -> Any:
    if value is not None and not isinstance(value, dict):
        raise TypeError("cannot take .* of a value that is no object")
    return {} if value is None else value


def elements(value: Any) -> Any:
    if not isinstance(value, (list, tuple)):
        raise TypeError("expected an array")
    return value


def element(array: Any, index: Any) -> Any:
    return array[index] if -len(elements(array)) <= index < len(array) else None


def between(array: Any, first: Any, last: Any) -> Any:
    return elements(array)[first:] if last == -1 else elements(array)[first : last + 1]


def as_string(value: Any) -> str:
    if isinstance(value, (dict, list)):
        raise TypeError("an object or array cannot be cast to a string")
    if isinstance(value, bool):
        return "true" if value else "false"
    return "null" if value is None else str(value)


def as_bool(value: Any) -> bool:
    if isinstance(value, str) and value.lower() not in ("true", "false"):
        raise ValueError("only the strings 'true' and 'false' can be cast to bool")
    return value.lower() == "true" if isinstance(value, str) else bool(value)


def frozen(value: Any) -> Any:
    """Return a hashable form of `value`. Equal values have equal forms."""
    if isinstance(value, dict):
        return "object", tuple([(name, frozen(value[name])) for name in sorted(value)])
    if isinstance(value, (list, tuple)):
        return "array", tuple([frozen(item) for item in value])
    return value


def thawed(form: Any) -> Any:
    if not isinstance(form, tuple):
        return form
    if form[0] == "object":
        return {name: thawed(item) for name, item in form[1]}
    return [thawed(item) for item in form[1]]


def rank(value: Any) -> Any:
    """Return a key that orders all values: null, numbers, strings, arrays, objects."""
    if isinstance(value, dict):
        return 4, tuple([(name, rank(value[name])) for name in sorted(value)])
    if isinstance(value, (list, tuple)):
        return 3, tuple([rank(item) for item in value])
    if value is None:
        return 0, 0
    return 2 if isinstance(value, str) else 1, value


def outer_pairs(
    xs: Iterable[Any],
    ys: Iterable[Any],
    matches: Callable[[Any], Any],
    keeps_xs: bool,
    keeps_ys: bool,
    no_x: Any,
) -> Iterator[Any]:
    """Yield the pairs that match, and the records of a kept side that are in no such pair."""
    for x in xs:
        for y in ys:
            if matches((x, y)):
                yield x, y
        if keeps_xs and not any(matches((x, y)) for y in ys):
            yield x, None
    if keeps_ys:
        for y in ys:
            if not any(matches((x, y)) for x in xs):
                yield no_x, y


HELPERS = (
    field, safe_field, fields, elements, element, between, as_string, as_bool,
    frozen, thawed, rank, outer_pairs,
)  # fmt: skip
