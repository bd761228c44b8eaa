"""Guesses the type of a component's state. A proof then shows that the step keeps it."""

import dataclasses
import inspect
import typing
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from flowlaw.generators.data.shrinker import map_scalars
from flowlaw.spec.errors import FlowlawError, Unsupported
from flowlaw.spec.ir import types
from flowlaw.spec.streams.graph import Component

TABLES = (dict, defaultdict, Counter)


def state_type(component: Component, seen: Sequence[Any]) -> types.Type:
    """Return the step's annotation if it fits the initial state, or else the type of all `seen`."""
    initial = component.state
    mutable = [id(part) for part in _parts(initial) if type(part).__hash__ is None]
    if len(set(mutable)) < len(mutable):
        raise Unsupported("the initial state holds one object twice")
    with suppress(FlowlawError, NameError, LookupError, TypeError, ValueError):
        assert component.step is not None
        first = next(iter(inspect.signature(component.step).parameters), "")
        kind = types.from_annotation(typing.get_type_hints(component.step)[first])
        # Rebuilding puts the keys of a TypedDict in the order that the prover takes them to have.
        if types.conforms(initial, kind):
            if repr(map_scalars(initial, kind, lambda x: x)) == repr(initial):
                return kind
    try:
        return _shown(seen)
    except FlowlawError:
        raise Unsupported("the state holds an object whose type is not modelled") from None


def _shown(values: Sequence[Any]) -> types.Type:
    if not values:
        return types.Scalar(int)
    first, cls = values[0], type(values[0])
    if any(type(value) is not cls for value in values):
        return types.infer(values)
    if cls in TABLES:
        names = tuple(first)
        if cls is dict and names and all(tuple(value) == names for value in values):
            return types.Struct(dict, names, tuple(_shown([x[n] for x in values]) for n in names))
        keys = [key for value in values for key in value]
        entries = [entry for value in values for entry in value.values()]
        return types.Many(cls, types.tuple_of(_shown(keys), _shown(entries)))
    if issubclass(cls, tuple) or dataclasses.is_dataclass(cls):
        rows = [_members(value) for value in values]
        if any(len(row) != len(rows[0]) for row in rows):
            return types.Many(tuple, _shown([part for row in rows for part in row]))
        fields = getattr(cls, "_fields", None) or getattr(cls, "__dataclass_fields__", None)
        columns = zip(*rows, strict=True)
        return types.Struct(cls, tuple(fields or range(len(rows[0]))), tuple(map(_shown, columns)))
    return types.infer(values)


def default_factory(initial: Any) -> Any:
    """Return what the state's defaultdicts call for a missing key."""
    factories = {x.default_factory for x in _parts(initial) if isinstance(x, defaultdict)}
    if len(factories) > 1:
        raise Unsupported("the state holds defaultdicts with different defaults")
    return next(iter(factories), None)


def has_no_negatives(state: Any) -> bool:
    return all(part >= 0 for part in _parts(state) if type(part) is int)


def has_unreal_floats(initial: Any) -> bool:
    return any(part - part != 0 for part in _parts(initial) if type(part) is float)


def _members(value: Any) -> list[Any]:
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, types.COLLECTIONS) else []


def _parts(value: Any) -> Iterator[Any]:
    yield value
    for member in _members(value):
        yield from _parts(member)
