"""Tells whether tests have left anything in their process that later tests could see."""

import collections
import datetime
import decimal
import enum
import functools
import gc
import logging
import operator
import os
import pathlib
import re
import sys
import threading
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pytest

from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.errors import is_library_file, is_ours, is_user_class
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.frames.store import Store
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.relations.interning import Interned

MOST_OBJECTS = 20_000  # to compare more would cost as much as a new process
_IMMUTABLE_TYPE = 1 << 8  # the flag of a class that is written in C
_VALUES = (
    *(type(None), type(...), int, float, complex, str, bytes, range, decimal.Decimal, enum.Enum),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo, pathlib.PurePath),
    *(re.Pattern, types.GenericAlias, types.UnionType, types.MemberDescriptorType),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, Interned, Frame),
)
# No result is kept in these.
_MACHINERY = (logging.Logger, pytest.Config, Session, type(threading.RLock()))
# Classes of C whose whole state the garbage collector can list.
_OPEN = {
    *(object, dict, list, tuple, set, frozenset, staticmethod, classmethod, property),
    *(collections.deque, collections.defaultdict, collections.OrderedDict),
    *(functools.partial, type(functools.cache(id)), operator.itemgetter, operator.attrgetter),
    *(types.MethodType, types.BuiltinFunctionType, types.CellType, types.SimpleNamespace),
    *(types.MappingProxyType, type(vars(collections.namedtuple("Pair", "first"))["first"])),
}


@dataclass(frozen=True)
class Residue:
    """What the user's modules hold, however deep, and the libraries whose names they may rebind."""

    holders: list[Any]
    libraries: list[Any]

    @staticmethod
    def found() -> "Residue | None":
        """Return None if anything hides its state, as a connection or an iterator does."""
        stack = [*_user_modules(sys.modules), *getattr(RUNNING.get(None), "contexts", {}).values()]
        residue, seen = Residue([], []), dict[int, Any]()
        while stack:
            cls = type(item := stack.pop())
            if id(item) in seen or issubclass(cls, _VALUES + _MACHINERY) or _is_a_hint(cls):
                continue
            seen[id(item)] = item
            if _is_a_librarys(item):
                residue.libraries.append(item)
            elif _is_open(cls) and len(seen) < MOST_OBJECTS:
                residue.holders.append(item)
                stack += _parts(item)
            elif not hasattr(cls, "__copy__") or item.__copy__() is not item:  # as a constant is
                return None
        return residue

    def watch(self) -> Callable[[], bool]:
        """Return a test of whether all is still as it is now."""
        held, surroundings, modules = self._held(), _surroundings(), set(sys.modules)
        names = [list(vars(library).values()) for library in self.libraries]

        def is_untouched() -> bool:
            now = self._held()
            return (
                len(now) == len(held)
                and all(map(operator.is_, now, held))
                and _surroundings() == surroundings
                and not _user_modules(sys.modules.keys() - modules)
                # A library may gain names, as it loads its parts when they are first used.
                and all(
                    all(map(operator.is_, vars(library).values(), own))
                    for library, own in zip(self.libraries, names, strict=True)
                )
            )

        return is_untouched

    def _held(self) -> list[Any]:
        return [part for holder in self.holders for part in (*_parts(holder), holder)]


def _surroundings() -> tuple[Any, ...]:
    variables = {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"}
    return variables, os.getcwd(), list(sys.path), threading.active_count()


def _user_modules(names: Iterable[str]) -> list[Any]:
    found = (sys.modules[name] for name in list(names) if name != "__main__")
    return [x for x in found if isinstance(x, types.ModuleType) and not _is_a_librarys(x)]


def _is_a_librarys(item: Any) -> bool:
    if not issubclass(type(item), types.ModuleType):
        return issubclass(type(item), type) and not is_user_class(item)
    name, file = vars(item).get("__name__"), vars(item).get("__file__")
    return is_ours(name) or not isinstance(file, str) or is_library_file(file)


def _is_a_hint(cls: type) -> bool:
    return cls.__module__ in ("typing", "typing_extensions")


def _is_open(cls: type) -> bool:
    def is_native(base: type) -> bool:
        new = vars(base).get("__new__")
        return bool(base.__flags__ & _IMMUTABLE_TYPE) or type(new) is types.BuiltinFunctionType

    native = next(filter(is_native, cls.__mro__))
    return native in _OPEN or issubclass(cls, type | types.ModuleType | types.FunctionType)


def _parts(item: Any) -> list[Any]:
    cls = type(item)
    if cls is dict:
        return [*item, *item.values()]
    if cls is types.FunctionType:
        return [item.__closure__, item.__defaults__, item.__kwdefaults__, *vars(item).values()]
    if issubclass(cls, type | types.ModuleType):  # Python keeps its own caches under such names
        return [x for name, x in vars(item).items() if not name.startswith(("__", "_abc_"))]
    if cls is Store:
        return [x for x in vars(item).values() if x is not item.serials]
    if cls.__dictoffset__:
        object.__getattribute__(item, "__dict__")  # once it exists, it is listed for the attributes
    return gc.get_referents(item)
