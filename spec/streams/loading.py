"""Reads a graph of components from a YAML file, or from a dict of the same shape."""

import os
import pathlib
from collections.abc import Mapping
from typing import Any

from flowlaw.spec.errors import Location, caller_location, function_location
from flowlaw.spec.streams.documents import Value, read_yaml
from flowlaw.spec.streams.graph import (
    PATH_LABELS,
    Attributes,
    Component,
    Graph,
    OneToOne,
    Path,
    Stream,
)

WIRING_KEYS = ("streams", "one_to_one")
COMPONENT_KEYS = ("annotation", "Rep", "step", "state", "inputs")
PATH_KEYS = ("from", "to", "label", "subscript", "lineage")
STREAM_KEYS = ("from", "to", "seal", "producers")
Fields = Mapping[str, Value]


def read_graph(path: str | os.PathLike[str]) -> Graph:
    return _graph(read_yaml(pathlib.Path(path)), has_code=False)


def graph_of(description: Mapping[str, Any], where: Location | None = None) -> Graph:
    """Return the graph of a dict. Errors point to `where`, or else to the calling line."""
    return _graph(Value(description, where or caller_location()), has_code=True)


def _graph(root: Value, has_code: bool) -> Graph:
    entries = {} if root.is_empty else root.entries("a graph")
    if "components" in entries:
        entries = root.fields("the graph", ("components", *WIRING_KEYS))
        components = entries["components"].entries("components") if "components" in entries else {}
    else:  # Blazes's own files have their components at the top
        components = {name: part for name, part in entries.items() if name not in WIRING_KEYS}
    if not components:
        raise root.error("the graph has no components")
    streams, dependencies = (
        entries[key].each() if key in entries and not entries[key].is_empty else []
        for key in WIRING_KEYS
    )
    return Graph(
        tuple(_component(name, part, has_code) for name, part in components.items()),
        tuple(map(_stream, streams)),
        tuple(map(_one_to_one, dependencies)),
    )


def _component(name: str, value: Value, has_code: bool) -> Component:
    what = f"the component {name}"
    is_bare_path = "from" in value.entries(what)
    fields = {"annotation": value} if is_bare_path else value.fields(what, COMPONENT_KEYS)
    for key in ("step", "state", "inputs"):
        if key in fields and not has_code:
            raise fields[key].error(f"`{key}` is for a graph in Python; a YAML file holds no code")
        if key in fields and "step" not in fields:
            raise fields[key].error(f"{what} has `{key}`, but no `step`")
    step = fields["step"].data if "step" in fields else None
    if step is not None and not callable(step):
        raise value.error(f"the step of {name} must be a function of a state and a message")
    inputs = fields["inputs"].entries(f"the inputs of {name}") if "inputs" in fields else {}
    return Component(
        name,
        tuple(map(_path, _needed(fields, "annotation", what, value).each())),
        replicated="Rep" in fields and fields["Rep"].flag("Rep"),
        step=step,
        state=fields["state"].data if "state" in fields else None,
        messages={interface: kind.data for interface, kind in inputs.items()},
        where=function_location(step) or value.where,
    )


def _path(value: Value) -> Path:
    fields = value.fields("a path", PATH_KEYS)
    source, target = (_needed(fields, x, "a path", value).name(f"`{x}`") for x in ("from", "to"))
    label: Any = fields["label"].name("a label") if "label" in fields else None
    if label is not None and label not in PATH_LABELS:
        raise fields["label"].error(f"unknown label {label!r}; use CR, CW, OR or OW")
    gate = _gate(fields["subscript"], label) if "subscript" in fields else None
    lineage = _lineage(fields["lineage"]) if "lineage" in fields else None
    return Path(source, target, label, gate, value.where, lineage)


def _gate(value: Value, label: str | None) -> Attributes | None:
    if label in ("CR", "CW"):
        raise value.error(f"malformed gate: a {label} path is confluent; only OR and OW have one")
    if [item.data for item in value.each()] == ["*"]:
        return None
    return _attributes(value, "gate")


def _lineage(value: Value) -> frozenset[tuple[str, str]]:
    entries = value.entries("a lineage").items()
    return frozenset((old, new) for old, part in entries for new in _attributes(part, "lineage"))


def _stream(value: Value) -> Stream:
    fields = value.fields("a stream", STREAM_KEYS)
    source, target = (fields[x].name(f"`{x}`") if x in fields else None for x in ("from", "to"))
    seal = _attributes(fields["seal"], "seal") if "seal" in fields else None
    producers = fields["producers"].count("producers") if "producers" in fields else 1
    return Stream(source, target, seal, producers, value.where)


def _one_to_one(value: Value) -> OneToOne:
    what = "a one-to-one dependency"
    fields = value.fields(what, ("from", "to"))
    sides = (_attributes(_needed(fields, x, what, value), "dependency") for x in ("from", "to"))
    return OneToOne(next(sides), next(sides), value.where)


def _attributes(value: Value, what: str) -> Attributes:
    names = [item.name(f"malformed {what}: an attribute") for item in value.each()]
    if not names:
        raise value.error(f"malformed {what}: it needs at least one attribute")
    for name in names:
        if name == "*":
            raise value.error(f'malformed {what}: "*" is the unknown gate, and no attribute')
        if set(name) & set(",[]{}"):
            raise value.error(f"malformed {what} {name!r}: write a list, as in [word, batch]")
    return frozenset(names)


def _needed(fields: Fields, key: str, what: str, owner: Value) -> Value:
    if key not in fields:
        raise owner.error(f"{what} needs `{key}`")
    return fields[key]
