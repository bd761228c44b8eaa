"""Sends code by value, since a worker may have neither flowlaw nor the user's modules."""

import io
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from flowlaw.semantics.placement.shipping import PortablePickler, by_value
from flowlaw.spec.errors import Refused, is_ours
from flowlaw.spec.frontends.spark.values import Accumulator
from flowlaw.spec.python.loader import user_modules

_BY_NAME = ContextVar("users_modules_by_name", default=False)


def _our_modules() -> list[ModuleType]:
    modules = list(sys.modules.items())
    return [x for name, x in modules if is_ours(name) and getattr(x, "__name__", "") == name]


@contextmanager
def classes_kept() -> Iterator[None]:
    """Undo what cloudpickle does to a class that comes home: it swaps its methods for copies."""
    before = [
        (item, dict(vars(item)))
        for module in (*_our_modules(), *user_modules().values())
        for item in list(vars(module).values())
        if issubclass(type(item), type) and item.__module__ == module.__name__
    ]
    try:
        yield
    finally:
        for cls, attributes in before:
            for name, value in attributes.items():
                if vars(cls).get(name) is not value and _is_definition(name, value):
                    setattr(cls, name, value)


def _is_definition(name: str, value: Any) -> bool:
    return name.startswith("_") or hasattr(value, "__get__")


class _Pickler(PortablePickler):
    def reducer_override(self, item: Any) -> Any:
        if type(item) is Accumulator:
            raise Refused("an Accumulator works only in a Spark function that is run on Spark")
        return super().reducer_override(item)


def _dumps(value: Any, modules: Iterable[ModuleType]) -> bytes:
    file = io.BytesIO()
    with by_value(modules):
        _Pickler(file).dump(value)
    return file.getvalue()


def packed(value: Any) -> bytes:
    if not _BY_NAME.get():
        # A module may hold a lock or a connection, and then workers have to import it.
        with suppress(TypeError, pickle.PicklingError):
            return _dumps(value, [*_our_modules(), *user_modules().values()])
    return _dumps(value, _our_modules())


@contextmanager
def users_modules_by_name() -> Iterator[None]:
    """Leave it to the workers to import the user's modules, as an engine itself does."""
    token = _BY_NAME.set(True)
    try:
        yield
    finally:
        _BY_NAME.reset(token)


def sealed(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a function that any engine can send. Each call runs a fresh copy of `function`."""
    parcel = packed(function)
    return lambda element: pickle.loads(parcel)(element)
