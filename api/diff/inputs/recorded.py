"""How a recording spells the type of an RDD's records and a plain object, and what that gives."""

import argparse
import dataclasses
import functools
import operator
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from types import ModuleType, SimpleNamespace
from typing import Any, TypedDict

from flowlaw.diff.platform.inventions import Inventor

MOST_ITEMS, LONGEST_TEXT, DEEPEST = 20, 200, 4
_SECRETS = ("password", "secret", "token", "credential", "api_key", "access_key")
_CLASSES: tuple[type, ...] = (bool, int, float, str, bytes, date, datetime, Decimal, type(None))
_SCALARS = {cls.__name__: cls for cls in _CLASSES}
_NAMESPACES = (SimpleNamespace, argparse.Namespace)


def is_secret(name: str) -> bool:
    return any(word in name.lower() for word in _SECRETS)


def is_plain(value: Any, depth: int = 0) -> bool:
    """A collection of collections may be rows, so it is left out."""
    if type(value) in (list, dict) and not depth and len(value) <= MOST_ITEMS:
        if isinstance(value, dict):
            keys_are_plain = all(type(x) is str and not is_secret(x) for x in value)
            return keys_are_plain and all(is_plain(x, 1) for x in value.values())
        return all(is_plain(item, 1) for item in value)
    if type(value) is str:
        return len(value) <= LONGEST_TEXT
    return value is None or (type(value) in (bool, int, float) and abs(value) < float("inf"))


def shape_of(values: Sequence[Any]) -> Any:
    """Return the type of `values` as JSON. Raise ValueError if they do not show one."""
    kinds: dict[tuple[str, int], list[Any]] = {}
    for value in values:
        width = len(value) if type(value) is tuple else 0
        kinds.setdefault((type(value).__name__, width), []).append(value)
    if not kinds:
        raise ValueError("no values")
    if len(kinds) > 1:
        return {"one_of": [shape_of(kinds[key]) for key in sorted(kinds)]}
    if (cls := type(values[0])) in _CLASSES:
        return cls.__name__
    if cls is tuple:
        return {"tuple": list(map(shape_of, zip(*values, strict=True)))}
    if cls is list:
        return {"list": shape_of([item for value in values for item in value])}
    if cls is not dict:
        raise ValueError(f"a {cls.__name__}")
    # Keys that are not the same names in several records may be data.
    keys = values[0].keys()
    if values[1:] and all(x.keys() == keys for x in values) and all(map(_is_name, keys)):
        return {"fields": {key: shape_of([x[key] for x in values]) for key in keys}}
    return {"dict": shape_of([pair for value in values for pair in value.items()])["tuple"]}


def _is_name(key: Any) -> bool:
    return isinstance(key, str) and key.isidentifier()


def record_type(shape: Any) -> Any:
    generics: Any = {"tuple": tuple, "dict": dict, "list": list, "fields": TypedDict}
    match shape:
        case {"one_of": options}:
            return functools.reduce(operator.or_, map(record_type, options))
        case {"fields": fields}:
            return generics["fields"]("Record", {x: record_type(y) for x, y in fields.items()})
        case {"list": element}:
            return generics["list"][record_type(element)]
        case {"tuple": parts} | {"dict": parts}:
            return generics[next(iter(shape))][tuple(map(record_type, parts))]
    return _SCALARS[shape]


def is_object(value: Any) -> bool:
    return type(value) in _NAMESPACES or dataclasses.is_dataclass(type(value))


def object_of(value: Any, depth: int = 0) -> dict[str, Any] | None:
    """Return a dataclass or a namespace as JSON, if it holds only plain values and its like."""
    if not is_object(value) or depth > DEEPEST:
        return None
    fields = [] if type(value) in _NAMESPACES else [x for x in dataclasses.fields(value) if x.init]
    given = {x.name: getattr(value, x.name) for x in fields} or vars(value)
    shown = {name: item for name, item in given.items() if not is_secret(name)}
    objects = {x: object_of(y, depth + 1) for x, y in shown.items() if not is_plain(y)}
    if None in objects.values():
        return None

    def default(field: dataclasses.Field[Any]) -> Any:
        return field.default_factory() if callable(field.default_factory) else field.default

    return {
        "class": f"{type(value).__module__}:{type(value).__qualname__}",
        "arguments": {name: item for name, item in shown.items() if name not in objects},
        "objects": objects,
        "defaults": [x.name for x in fields if x.name in shown and default(x) == shown[x.name]],
        "secrets": sorted(given.keys() - shown.keys()),
    }


def made(recording: dict[str, Any], modules: Mapping[str, ModuleType], inventor: Inventor) -> Any:
    """Make the object of a revision's own class, and with that revision's own defaults."""
    values = recording["arguments"] | {x: inventor.note(x, x) for x in recording["secrets"]}
    values |= {name: made(own, modules, inventor) for name, own in recording["objects"].items()}
    home, _, name = recording["class"].partition(":")
    nearest = sorted(modules, key=lambda x: x.rpartition(".")[2] != home.rpartition(".")[2])
    classes = (vars(modules[x]).get(name) for x in nearest)
    cls: Any = next((x for x in classes if dataclasses.is_dataclass(x)), None)
    if cls is None:
        return (argparse.Namespace if home == "argparse" else SimpleNamespace)(**values)
    own = {
        x.name
        for x in dataclasses.fields(cls)
        if x.name not in recording["defaults"] or x.default is x.default_factory  # it has none
    }
    return cls(**{name: value for name, value in values.items() if name in own})


def shown(recording: dict[str, Any]) -> str:
    fields = [f"{name}={value!r}" for name, value in recording["arguments"].items()]
    fields += [f"{name}={shown(own)}" for name, own in recording["objects"].items()]
    return f"{recording['class'].partition(':')[2]}({', '.join(fields)})"
