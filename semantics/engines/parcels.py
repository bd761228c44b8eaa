"""Sends code by value, since a worker may have neither flowlaw nor the user's modules."""

import functools
import io
import marshal
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from flowlaw.spec.errors import Refused, is_library_file, is_ours
from flowlaw.spec.frontends.spark_values import Accumulator

_CACHED_FUNCTION = type(functools.cache(len))


def travelling_modules() -> list[ModuleType]:
    """Return our modules, and those of the user's that are not installed."""
    return [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__ == name
        if is_ours(name) or _is_users(vars(module).get("__file__"))
    ]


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
        for module in travelling_modules()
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
    modules = travelling_modules()
    try:
        return _dumps(value, modules)
    except (TypeError, pickle.PicklingError):
        # A module may hold a lock or a connection, and then workers have to import it.
        return _dumps(value, [module for module in modules if is_ours(module.__name__)])


def sealed(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a function that any engine can send. Each call runs a fresh copy of `function`."""
    parcel = packed(function)
    return lambda element: pickle.loads(parcel)(element)
