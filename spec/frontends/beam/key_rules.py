"""What the lifter makes of keys that compare as bytes. Nothing here imports Beam."""

import dataclasses
import functools
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar, cast

from flowlaw.spec.frontends.beam import values as beam_values
from flowlaw.spec.lifter import containers
from flowlaw.spec.lifter.rules.registry import models
from flowlaw.spec.symbolic import admission, bags
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine


@dataclass(frozen=True)
class _Flag:
    """A bool in a key, which equals no int."""

    value: Any


@dataclass(frozen=True)
class _Fields:
    """A named tuple or dataclass in a key. It equals only those of its own class."""

    parts: tuple[Any, ...]
    of: ClassVar[Any]


@functools.cache
def _fields_of(cls: Any) -> Any:
    return type(cls.__name__, (_Fields,), {"of": cls, "__module__": __name__})


def _is_its_fields(cls: Any) -> bool:
    if admission.unmodelled(cls):
        return False
    if issubclass(cls, tuple):
        return hasattr(cls, "_fields")
    return (
        dataclasses.is_dataclass(cls)
        and cast(Any, cls).__dataclass_params__.frozen
        and all(field.init and field.compare for field in dataclasses.fields(cls))
        and not hasattr(cls, "__post_init__")
    )


@functools.cache
def _encodes_dates() -> bool:
    try:
        return bool(beam_values.encode(date.min))
    except TypeError:
        return False


@models(beam_values.encode)
def _encode(m: Machine, key: Any) -> Any:
    cls = v.class_of(key := m.force(key))
    if cls is tuple and isinstance(key, tuple):
        return tuple(_encode(m, part) for part in key)
    if cls in (str, int, bytes, type(None)):
        return key
    if cls is date and not m.executing and _encodes_dates():
        return key
    if cls is bool and not m.executing:
        return _Flag(key)
    if not m.executing and (parts := v.parts(key)) is not None and _is_its_fields(cls):
        return _fields_of(cls)(_encode(m, tuple(parts)))
    m.refuse(f"the engine compares keys as bytes, which is not modelled for a {cls.__name__}")


@models(beam_values.decode)
def _decode(m: Machine, key: Any) -> Any:
    if type(key := m.force(key)) is tuple:
        return tuple(_decode(m, part) for part in key)
    if isinstance(key, _Fields):
        base: Any = tuple if issubclass(key.of, tuple) else object
        return v.with_parts(base.__new__(key.of), _decode(m, key.parts))
    if type(key) is beam_values.Encoded:
        m.refuse("an encoded key is not modelled")
    return key.value if type(key) is _Flag else key


@models(beam_values.BundleKeys.__call__)
def _bundle_keys(m: Machine, keys: beam_values.BundleKeys, pair: Any) -> Any:
    key, value = containers.destructure(m, pair, 2, None)
    encoded = _encode(m, bags.require_hashable(m, key))
    if not m.executing:
        plain = _decode(m, encoded)
        if keys.seen.setdefault(bags.loose_shape(m, plain), v.shape(plain)) != v.shape(plain):
            m.refuse("keys may be equal, yet of different types, and then bundles decide")
    return encoded, value
