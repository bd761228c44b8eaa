"""Glue's transforms of columns, on a frame whose records all have the same columns and types."""

import inspect
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.relations.failures import refuse

_IDLE = ("transformation_ctx", "info", "stageThreshold", "totalThreshold")


def _plain(*names: str) -> tuple[str, ...]:
    if nested := [x for x in names if "." in x or "`" in x]:
        refuse(f"Glue's path {nested[0]}")
    return names


def apply_mapping(df: Any, mappings: Sequence[Sequence[str]]) -> Any:
    """A field is taken to have the type that its mapping gives. One that cannot be cast is null."""
    if any(len(x) != 4 for x in mappings):
        refuse("a mapping of Glue without both types")
    column = functions.col
    return df.select(
        [column(*_plain(x)).try_cast(a).try_cast(b).alias(*_plain(y)) for x, a, y, b in mappings]
    )


def select_fields(df: Any, paths: Sequence[str]) -> Any:
    df.select(*_plain(*paths))  # so that an inferred schema has them
    return df.select([x for x in df.columns if x in paths])


def drop_fields(df: Any, paths: Sequence[str]) -> Any:
    df.select(*_plain(*paths))
    return df.drop(*paths)


def rename_field(df: Any, old_name: str, new_name: str) -> Any:
    df.select(*_plain(old_name))
    return df.withColumnRenamed(old_name, *_plain(new_name))


BY_CLASS: dict[str, Callable[..., Any]] = {
    "ApplyMapping": apply_mapping,
    "SelectFields": select_fields,
    "DropFields": drop_fields,
    "RenameField": rename_field,
}
BY_METHOD = {x.__name__: x for x in BY_CLASS.values()}


def applied(transform: Callable[..., Any], frame: Any, *given: Any, **named: Any) -> Any:
    named = {x.replace("Name", "_name"): y for x, y in named.items() if x not in _IDLE}
    count = len(inspect.signature(transform).parameters) - 1
    return type(frame)(transform(frame.toDF(), *given[:count], **named))


def as_class(transform: Callable[..., Any]) -> Any:
    return SimpleNamespace(apply=lambda frame, *x, **y: applied(transform, frame, *x, **y))
