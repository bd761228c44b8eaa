"""Sends code by value, since a worker may have neither flowlaw nor the user's modules."""

import functools
import io
import marshal
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from flowlaw.spec.errors import Refused, is_library_file, is_ours
from flowlaw.spec.frontends.spark_values import Accumulator

_CACHED_FUNCTION = type(functools.cache(len))
_BY_NAME = ContextVar("users_modules_by_name", default=False)


def user_modules() -> dict[str, ModuleType]:
    """Return the imported modules that are neither ours nor installed."""
    return {
        name: module
        for name, module in _imported()
        if not is_ours(name) and _is_users(vars(module).get("__file__"))
    }


def _our_modules() -> list[ModuleType]:
    return [module for name, module in _imported() if is_ours(name)]


def _imported() -> list[tuple[str, ModuleType]]:
    modules = list(sys.modules.items())
    return [(name, x) for name, x in modules if type(x) is ModuleType and x.__name__ == name]


def _is_users(file: Any) -> bool:
    return isinstance(file, str) and file.endswith(".py") and not is_library_file(file)


@contextmanager
def by_value(modules: Iterable[ModuleType], pickler: Any = cloudpickle) -> Iterator[None]:
    """Make `pickler`, which is cloudpickle or an engine's copy of it, send `modules` whole."""
    already = pickler.list_registry_pickle_by_value()
    with ExitStack() as undo:
        for module in modules:
            if module.__name__ not in already:
                pickler.register_pickle_by_value(module)
                undo.callback(pickler.unregister_pickle_by_value, module)
        yield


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


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        if type(item) is Accumulator:
            raise Refused("an Accumulator works only in a Spark function that is run on Spark")
        if type(item) is CodeType:  # cloudpickle may drop the name of its file
            return marshal.loads, (marshal.dumps(item),)
        if type(item) is _CACHED_FUNCTION:  # it would go by name
            unbounded = item.cache_parameters()["maxsize"] is None
            return functools.cache if unbounded else functools.lru_cache, (item.__wrapped__,)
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
