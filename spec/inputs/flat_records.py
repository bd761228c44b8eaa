"""Records as the rows of a table: one column for each scalar in them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple, TypeAlias

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.ir import types
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType

_TYPES = {
    int: dt.BIGINT, float: dt.DOUBLE, str: dt.STRING, bool: dt.BOOLEAN, date: dt.DATE,
    datetime: dt.TIMESTAMP_NTZ,
}  # fmt: skip


class Fields(NamedTuple):
    cls: Any
    names: tuple[Any, ...]
    parts: tuple["Shape", ...]
    is_optional: bool = False  # None stands as nulls in all of its columns


Shape: TypeAlias = Fields | None  # None for a scalar


def shape_of(kind: types.Type) -> Shape:
    if not isinstance(kind, types.Struct):
        return None
    return Fields(kind.cls, kind.names, tuple(map(shape_of, kind.fields)))


def _column_type(kind: types.Type) -> tuple[DataType, bool]:
    options = kind.options if isinstance(kind, types.OneOf) else (kind,)
    match [option for option in options if option != types.NONE]:
        case [types.Many(cls, element)] if cls is list:
            return dt.array(*_column_type(element)), types.NONE in options
        case present if len(classes := {getattr(x, "cls", object) for x in present}) == 1:
            if found := _TYPES.get(classes.pop()):
                return found, types.NONE in options
    raise FlowlawError(f"no column holds {types.describe(kind)}")


def _columns(kind: types.Type, name: str) -> Iterator[tuple[str, DataType, bool]]:
    if not isinstance(kind, types.Struct):
        yield name or "value", *_column_type(kind)
        return
    is_pair = kind.names == (0, 1) and not name
    for place, (field, part) in enumerate(zip(kind.names, kind.fields, strict=True)):
        own = ("key", "value")[place] if is_pair else f"{name}_{place + 1}"
        yield from _columns(part, re.sub(r"\W", "_", field) if isinstance(field, str) else own)


def schema_of(kind: types.Type) -> DataType:
    """Return the columns for records of `kind`. A pair has a `key` and a `value`."""
    found: dict[str, tuple[str, DataType, bool]] = {}
    for name, *rest in _columns(kind, ""):
        while name.lower() in found:
            name += "_2"
        found[name.lower()] = name, *rest  # type: ignore[assignment]
    return dt.struct(found.values())


def width(shape: Shape) -> int:
    return 1 if shape is None else sum([width(part) for part in shape.parts])


def _record(shape: Shape, row: Any, start: int) -> Any:
    if shape is None:
        return row[start]
    values = []
    for part in shape.parts:
        values.append(_record(part, row, start))
        start += width(part)
    if shape.cls is dict:
        return {name: values[i] for i, name in enumerate(shape.names)}
    return tuple(values) if shape.cls is tuple else shape.cls(*values)


def _cells(shape: Shape, record: Any) -> tuple[Any, ...]:
    """No two records have the same cells: one that does not fit `shape` raises."""
    if shape is None:
        return (record,)
    if record is None and shape.is_optional:
        return (None,) * width(shape)
    if shape.cls is dict or isinstance(record, tuple):
        if len(record) != len(shape.names):
            raise ValueError("a record has other fields than its columns")
        values = [record[name] for name in shape.names] if shape.cls is dict else list(record)
    else:
        values = [getattr(record, name) for name in shape.names]
    cells: tuple[Any, ...] = ()
    for i, part in enumerate(shape.parts):
        cells += _cells(part, values[i])
    if shape.is_optional and all([cell is None for cell in cells]):
        raise ValueError("a record of Nones looks like a missing one")
    return cells


@dataclass(frozen=True)
class AsRecord:
    shape: Shape

    def __call__(self, row: Any) -> Any:
        return _record(self.shape, row, 0)


@dataclass(frozen=True)
class AsRow:
    shape: Shape

    def __call__(self, record: Any) -> tuple[Any, ...]:
        return _cells(self.shape, record)
