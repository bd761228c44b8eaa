"""Lets a mutant drop duplicates among records that Python cannot hash, such as lists and sets."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.ir.backend import Group


@dataclass(frozen=True)
class _List:
    items: tuple[Any, ...]


@dataclass(frozen=True)
class _Set:
    items: frozenset[Any]


class _Whole:
    """Any other value. As this is no dataclass, the prover declines it, and does not guess."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Whole) and bool(self.value == other.value)

    def __hash__(self) -> int:
        return _digest(self.value)


def frozen(value: Any) -> Any:
    """Return a hashable value that equals another just where the originals are equal."""
    if isinstance(value, list):
        return _List(tuple([frozen(item) for item in value]))
    if value is None or isinstance(value, (str, int, float, frozenset, Group)):
        return value
    if type(value) is tuple:
        return tuple([frozen(part) for part in value])
    return _Set(frozenset(value)) if isinstance(value, set) else _Whole(value)


def thawed(value: Any) -> Any:
    if type(value) is tuple:
        return tuple([thawed(part) for part in value])
    if isinstance(value, _List):
        return [thawed(item) for item in value.items]
    if isinstance(value, _Set):
        return set(value.items)
    return value.value if isinstance(value, _Whole) else value


def _digest(value: Any) -> int:
    """Return a hash on which workers agree, which Python's own is not for None or an object."""
    if isinstance(value, str | bytes | int | float):
        return hash(value)
    if dataclasses.is_dataclass(value):
        value = [getattr(value, f.name) for f in dataclasses.fields(value) if f.compare]
    if isinstance(value, dict):
        value = value.items()
    elif not isinstance(value, tuple | list | set | frozenset):
        return 0
    return hash(tuple(sorted(map(_digest, value))))
