"""Records whose attributes are assigned. While code owns one, each field is a variable.

A machine knows the classes whose objects are `changing`. Between steps, these are plain records.
"""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Deferred, Machine
from flowlaw.spec.symbolic.values import Cell


class Attributes(Deferred):
    """A record that stands for an object of a plain class, which `==` tells by its identity."""

    stands_for: Any

    def opened(self, m: Machine) -> Any:
        return self


@functools.cache
def attributes_of(cls: type, names: tuple[str, ...]) -> Any:
    members = {"stands_for": cls}
    record = dataclasses.make_dataclass(
        cls.__name__, names, bases=(Attributes,), namespace=members, eq=False, frozen=True
    )
    record.__module__ = __name__
    return record


def class_of(record: Any) -> type:
    return record.stands_for if isinstance(record, Attributes) else type(record)


@dataclass(frozen=True, eq=False)
class Owned(Deferred):
    """A record whose fields are cells. Any use but of an attribute takes it as it is, for good."""

    cells: Any

    def opened(self, m: Machine) -> Any:
        cells = [m.chosen(cell) for cell in v.parts(self.cells) or ()]
        for cell in cells:
            cell.frozen = True
        return v.with_parts(self.cells, [m.read(cell) for cell in cells])

    def spend(self, m: Machine) -> None:
        """Forbid any later use, since an action has changed the record out of sight."""
        for cell in map(m.chosen, v.parts(self.cells) or ()):
            m.write(cell, v.Poison("the zero is used after the driver has merged into it"))

    def cell(self, m: Machine, name: str) -> Cell | None:
        is_field = name in self.cells.__dataclass_fields__
        return m.chosen(getattr(self.cells, name)) if is_field else None


def own(record: Any) -> Owned:
    return Owned(v.with_parts(record, [Cell(part) for part in v.parts(record) or ()]))


def changing_in(m: Machine, value: Any) -> list[Any]:
    """Return the records in `value` that are not owned, and that some code may change."""
    parts = list(v.walk(value)) if m.changing else []
    owned = {id(part.cells) for part in parts if isinstance(part, Owned)}
    return [x for x in parts if class_of(x) in m.changing and id(x) not in owned and v.is_record(x)]


def is_new(m: Machine, value: Any, since: int, own: Any) -> bool:
    """Return whether each mutable object in `value` is there once, and is new or in `own`."""
    given = {id(part) for part in v.walk(own)}
    boxes, others = [x for x in v.walk(value) if isinstance(x, v.Box)], changing_in(m, value)
    is_once = len({*map(id, boxes), *map(id, others)}) == len(boxes) + len(others)
    made = (id(box) in given or (box.born >= since and not box.frozen) for box in boxes)
    return is_once and all(made) and all(id(record) in given for record in others)


def thawed(m: Machine, value: Any) -> Any:
    """Return a copy in which those records may be changed. None of them may be there twice."""
    if not changing_in(m, value):
        return value
    if isinstance(value, v.Choice):
        return v.Choice(tuple((guard, thawed(m, option)) for guard, option in value.options))
    if isinstance(value, Owned) or (fields := v.parts(value)) is None:
        return value
    record = v.with_parts(value, [thawed(m, field) for field in fields])
    return own(record) if class_of(record) in m.changing else record


def settled(value: Any) -> Any:
    """Return `value` with plain records in place of the owned ones."""
    owned = [part for part in v.walk(value) if isinstance(part, Owned)]
    return _settled(value, {}) if owned else value


def _settled(value: Any, boxes: dict[int, Any]) -> Any:
    if isinstance(value, Owned):
        fields = (
            v.choose((guard, _settled(cell.content, boxes)) for guard, cell in v.options_of(cells))
            for cells in v.parts(value.cells) or ()
        )
        return v.with_parts(value.cells, list(fields))
    if isinstance(value, v.Choice):
        return v.choose((guard, _settled(option, boxes)) for guard, option in value.options)
    if not any(isinstance(part, Owned) for part in v.walk(value)):
        return value
    if isinstance(value, v.Collection):
        if id(value) not in boxes:
            content = _settled(value.content, boxes)
            boxes[id(value)] = v.freeze((v.Collection(value.cls, content, value.default), value))[0]
        return boxes[id(value)]
    if isinstance(value, v.Closure | v.Method) or (parts := v.parts(value)) is None:
        return value
    return v.with_parts(value, [_settled(part, boxes) for part in parts])
