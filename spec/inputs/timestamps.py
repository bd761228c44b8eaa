"""Inputs whose records have timestamps, as those of Beam and Flink may."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import types

T = TypeVar("T")


class Timestamped(NamedTuple, Generic[T]):
    """A record of an input, and its event time in milliseconds since 1970."""

    value: T
    millis: int


def in_microseconds(record: Timestamped[Any]) -> tuple[Any, int]:
    return record[0], record[1] * 1000


def has_timestamps(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Timestamped)


def is_timed(given: Input) -> bool:
    return isinstance(given.type, types.Struct) and given.type.cls is Timestamped


@dataclass(frozen=True)
class _OfValue:
    function: Callable[[Any], Any]

    def __call__(self, record: Timestamped[Any]) -> Any:
        return self.function(record[0])


@dataclass(frozen=True)
class OnValues:
    """A claim sees the records as they were described, without the timestamps that they got."""

    claim: Callable[..., Any]
    places: tuple[int, ...]

    def __call__(self, result: Any, *inputs: Any) -> Any:
        plain = [[x[0] for x in xs] if i in self.places else xs for i, xs in enumerate(inputs)]
        return self.claim(result, *plain)


def timed(given: Input, edges: tuple[int, ...]) -> Input:
    """Return `given` with a timestamp on each record. Tests aim them at the `edges`."""
    if is_timed(given) or given.type is None:
        return replace(given, edges=edges)
    kind = types.Struct(Timestamped, Timestamped._fields, (given.type, types.Scalar(int)))
    where, unique = (f and _OfValue(f) for f in (given.where, given.unique))
    return Input(kind, where, unique, given.min_size, given.ordered, edges=edges, untimed=given)
