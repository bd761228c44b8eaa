"""Layouts: how records are split into partitions, and in what order shuffles deliver them."""

import _imp
import codecs
import dataclasses
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from enum import Enum
from functools import lru_cache
from typing import Any
from uuid import UUID

from flowlaw.spec.symbolic.admission import is_generated

Partitions = list[list[Any]]


class Layout(list[Partitions]):
    """A list of partitions for each input.

    `schedule` seeds the order in which shuffles deliver. With 0 they deliver in partition order.
    """

    def __init__(self, inputs: Iterable[Iterable[Iterable[Any]]] = (), schedule: int = 0) -> None:
        super().__init__([list(part) for part in partitions] for partitions in inputs)
        self.schedule = schedule

    @property
    def records(self) -> list[list[Any]]:
        return [[record for part in partitions for record in part] for partitions in self]

    def __repr__(self) -> str:
        schedule = f", schedule={self.schedule}" if self.schedule else ""
        return f"Layout({list(self)!r}{schedule})"


def split(records: Sequence[Any], count: int) -> Partitions:
    """Cut `records` into `count` consecutive pieces of nearly equal size."""
    size = len(records)
    return [list(records[i * size // count : (i + 1) * size // count]) for i in range(count)]


def stable_hash(key: Any) -> int:
    """Return the hash by which a Spark worker places `key`. It is the same in every process."""
    if type(key) is int:
        return hash(key)
    if key is None:
        return 0
    if isinstance(key, str):
        return _text_hash(key)
    if isinstance(key, tuple):
        mixed = 0x345678
        for part in key:
            mixed = (mixed ^ stable_hash(part)) * 1000003 & sys.maxsize
        return mixed ^ len(key)
    own = hash(key)
    if isinstance(key, int | float):
        return own if key == key else 0
    if isinstance(key, Enum) and type(key).__eq__ is object.__eq__:
        return _text_hash(key.name or "")
    if isinstance(key, frozenset):
        return sum(map(stable_hash, key))
    if isinstance(key, bytes):
        return _text_hash(key.decode("latin-1"))
    if isinstance(key, date) and key == key:
        is_aware = isinstance(key, datetime) and key.utcoffset() is not None
        return own if is_aware else hash(key.timetuple()[:6])
    if isinstance(key, timedelta | UUID):
        return own
    if hasattr(key, "__dataclass_fields__"):
        names = [name for name, field in key.__dataclass_fields__.items() if field.compare]
        return hash(tuple(stable_hash(getattr(key, name)) for name in names))
    # Other hashes may be salted. Equal numbers must still meet, and any placement is a layout.
    return own if hasattr(key, "as_integer_ratio") else 0


def has_local_hash(key: Any, is_mended: bool = True) -> bool:
    """Return whether workers may disagree on the hash of `key`, since part of it is an address.

    That of None is one before Python 3.12. Spark mends it, but looks only into tuples.
    """
    if key is None:
        return not is_mended and sys.version_info < (3, 12)
    if isinstance(key, tuple | frozenset):
        return any(has_local_hash(part, is_mended and isinstance(key, tuple)) for part in key)
    if isinstance(key, type):
        return True
    if not hasattr(key, "__dataclass_fields__") or not is_generated(type(key).__hash__):
        return False
    fields = (x for x in dataclasses.fields(key) if (x.compare if x.hash is None else x.hash))
    return any(has_local_hash(getattr(key, field.name), False) for field in fields)


@lru_cache(maxsize=4096)
def _text_hash(text: str) -> int:
    """Return `hash(text)` as under PYTHONHASHSEED=0, which Spark sets for its workers."""
    widest = max(map(ord, text), default=0)
    wide = codecs.utf_16_le_encode if widest < 0x10000 else codecs.utf_32_le_encode
    encode = codecs.latin_1_encode if widest < 0x100 else wide
    digest = _imp.source_hash(0, encode(text, "surrogatepass")[0])
    return int.from_bytes(digest, "little", signed=True) if text else 0
