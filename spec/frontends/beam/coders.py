"""What the coder that a type hint selects does to a record. Beam does not check the hint."""

import numbers
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.frontends.beam.functions import LazyGroup
from flowlaw.spec.ir import types
from flowlaw.spec.ir.backend import Group

# A scalar class, a tuple of shapes, one of the classes below, or None where all values survive.
Shape = Any
_SCALARS = (int, float, bool, str, bytes)
GROUPS = (Group, LazyGroup)


@dataclass(frozen=True)
class Listing:
    item: Shape
    takes_groups: bool = False  # as they are, since a coder has made them


@dataclass(frozen=True)
class Registered:
    """A class with a coder of its own, such as a row's. A run takes that to keep each record."""


@dataclass(frozen=True)
class Nullable:
    otherwise: Shape


@dataclass(frozen=True)
class Mapping:
    key: Shape
    value: Shape


def shape_of(hint: Any) -> Shape:
    from apache_beam.coders import registry
    from apache_beam.typehints import typehints

    if any(hint is cls for cls in _SCALARS):
        return hint
    if isinstance(hint, typehints.TupleConstraint):
        return tuple(map(shape_of, hint.tuple_types))
    if isinstance(hint, typehints.ListConstraint):
        return Listing(shape_of(hint.inner_type))
    if isinstance(hint, typehints.IterableTypeConstraint):
        return Listing(shape_of(hint.inner_type), takes_groups=True)
    if isinstance(hint, typehints.DictConstraint):
        return Mapping(shape_of(hint.key_type), shape_of(hint.value_type))
    if typehints.is_nullable(hint):
        inner = shape_of(typehints.get_concrete_type_from_nullable(hint))
        return None if inner is None else Nullable(inner)
    return Registered() if any(hint is cls for cls in registry.custom_types) else None


def shape_of_type(kind: types.Type | None) -> Shape:
    if isinstance(kind, types.Struct) and kind.cls is tuple:
        return tuple(map(shape_of_type, kind.fields))
    if isinstance(kind, types.Many) and kind.cls is list:
        return Listing(shape_of_type(kind.element))
    return kind.cls if isinstance(kind, types.Scalar) and kind.cls in _SCALARS else None


def hint_of(shape: Shape) -> Any:
    from apache_beam.typehints import typehints

    if isinstance(shape, tuple):
        return typehints.Tuple[tuple(map(hint_of, shape))]
    if isinstance(shape, Listing):
        return typehints.List[hint_of(shape.item)]
    return shape or typehints.Any


def is_binding(shape: Shape) -> bool:
    """Return whether `shape` says more than Beam's own transforms say of their pairs."""
    return any(map(is_binding, shape)) if isinstance(shape, tuple) else shape is not None


def recoded(shape: Shape, value: Any) -> Any:
    """Return `value` as it is once it has been written and read."""
    if shape is None or type(value) is shape or isinstance(shape, Registered):
        return value
    if isinstance(shape, tuple):
        if len(value) != len(shape):
            raise ValueError("a record has another number of fields than its type hint")
        return tuple(recoded(part, value[i]) for i, part in enumerate(shape))
    if isinstance(shape, Listing):
        if shape.takes_groups and type(value) in GROUPS:
            return value
        return [recoded(shape.item, item) for item in value]
    if isinstance(shape, Mapping):
        return {recoded(shape.key, k): recoded(shape.value, x) for k, x in value.items()}
    if isinstance(shape, Nullable):
        return None if value is None else recoded(shape.otherwise, value)
    if shape is bool:
        return bool(value)
    if shape in (int, float) and isinstance(value, numbers.Number):
        return value if shape is float and not isinstance(value, int) else shape(value)
    if shape is str and isinstance(value, str):
        return str.__str__(value)
    raise TypeError(f"a {type(value).__name__} meets the coder of the type hint {shape.__name__}")


@dataclass(frozen=True)
class Coded:
    shape: Shape

    def __call__(self, record: Any) -> Any:
        return recoded(self.shape, record)


@dataclass(frozen=True)
class Unchanged:
    """Only a proof calls this, and stops at a record that its coder would change."""

    shape: Shape

    def __call__(self, record: Any) -> None:
        recoded(self.shape, record)
