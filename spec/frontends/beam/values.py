"""Keys and grouped values as Beam treats them. Nothing here imports Beam."""

import contextlib
import dataclasses
import enum
import logging
import sys
from dataclasses import dataclass, field
from typing import Any

from flowlaw.spec.frontends.adapters import GroupList
from flowlaw.spec.ir.backend import Group


@dataclass(frozen=True)
class Encoded:
    """A key, or part of one, that equals another only if Beam would write the same bytes."""

    text: str
    value: Any = field(compare=False, repr=False)


def encode(key: Any) -> Any:
    """Return a key whose `==` is Beam's. For the usual keys, that is the key itself."""
    cls = type(key)
    if cls in (str, int, bytes) or key is None:
        return key
    return tuple(map(encode, key)) if cls is tuple else Encoded(_spelling(key), key)


def decode(key: Any) -> Any:
    if type(key) is tuple:
        return tuple(map(decode, key))
    return key.value if type(key) is Encoded else key


def _spelling(key: Any) -> str:
    cls: Any = type(key)
    if isinstance(key, float):
        return float.__repr__(key)
    if key is None or isinstance(key, int | str | bytes | enum.Enum):
        return repr(key)
    if isinstance(key, list):
        return f"[{', '.join(map(_spelling, key))}]"
    if isinstance(key, dict | set):
        parts = sorted(map(_spelling, key.items() if isinstance(key, dict) else key))
    elif isinstance(key, tuple):
        parts = list(map(_spelling, key))
    elif dataclasses.is_dataclass(key) and cls.__dataclass_params__.frozen:
        parts = [_spelling(getattr(key, f.name)) for f in dataclasses.fields(key)]
    elif not dataclasses.is_dataclass(key) and _saves_its_state(cls):
        parts = [_spelling(key.__getstate__())]
    elif (coder := _registered_coder(cls)) is not None:
        parts = [repr(coder.encode(key))]
    else:
        parts = [repr(_as_beam_writes(key))]
    return f"{cls.__qualname__}({', '.join(parts)})"


def _as_beam_writes(key: Any) -> Any:
    """Which other keys there can be, such as dates, depends on Beam's version."""
    with contextlib.suppress(TypeError):
        if "apache_beam.coders" in sys.modules:
            coder = sys.modules["apache_beam.coders"].FastPrimitivesCoder()
            exact = coder.as_deterministic_coder("a shuffle").get_impl()
            disabled = logging.root.manager.disable
            logging.disable(max(disabled, logging.WARNING))  # Beam warns that this is slow
            try:
                return exact.encode(key)
            finally:
                logging.disable(disabled)
    raise TypeError(f"Beam cannot encode a key of type {type(key).__name__} deterministically")


def _registered_coder(cls: type) -> Any:
    """Return the deterministic coder that the program has registered for its class, if any."""
    registry = getattr(sys.modules.get("apache_beam.coders"), "registry", None)
    if registry is None or cls not in registry.custom_types:
        return None
    coder = registry.get_coder(cls)
    return coder if coder.is_deterministic() else None


def _saves_its_state(cls: Any) -> bool:
    return hasattr(cls, "__setstate__") and cls.__getstate__ is not object.__getstate__


def encode_key(pair: Any) -> tuple[Any, Any]:
    key, value = pair
    return encode(key), value


def decode_key(pair: Any) -> tuple[Any, Any]:
    return decode(pair[0]), pair[1]


class BundleKeys:
    """Encodes the keys of a combine. Within a bundle they meet in a dict, which keeps the first."""

    def __init__(self) -> None:
        self.seen: dict[Any, Any] = {}

    def __call__(self, pair: Any) -> tuple[Any, Any]:
        key, value = pair
        return key if type(key) is str else encode(self.seen.setdefault(key, key)), value


def listed(group: Any) -> list[Any]:
    return GroupList(group)


def grouped(group: Any) -> Any:
    """The values of a GroupByKey are a list if they are few. Proofs take them as any iterable."""
    return listed(group)


def with_list(entry: Any) -> tuple[Any, Any]:
    return entry[0], grouped(entry[1])


def with_lists(entry: Any) -> tuple[Any, Any]:
    key, groups = entry
    if isinstance(groups, tuple):
        return key, tuple([listed(group) for group in groups])
    return key, {tag: listed(group) for tag, group in groups.items()}


@dataclass(frozen=True)
class Numbered:
    """Marks a value with the input of a CoGroupByKey that it came from."""

    number: int

    def __call__(self, pair: Any) -> tuple[Any, Any]:
        key, value = pair
        return encode(key), (self.number, value)


@dataclass(frozen=True)
class Separated:
    """Deals numbered values back into one group for each input."""

    count: int

    def __call__(self, entry: Any) -> tuple[Any, Any]:
        key, values = entry
        return key, tuple([Group([x for n, x in values if n == i]) for i in range(self.count)])


@dataclass(frozen=True)
class Named:
    tags: tuple[Any, ...]

    def __call__(self, entry: Any) -> tuple[Any, Any]:
        key, groups = entry
        return key, {tag: groups[i] for i, tag in enumerate(self.tags)}
