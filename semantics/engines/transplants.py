"""Values that pass between two imports of the user's modules."""

import functools
import io
import pickle
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import cloudpickle

Modules = Mapping[str, ModuleType]


def transplant(value: Any, modules: Modules) -> Any:
    """Return a copy of `value` whose classes are their namesakes in `modules`."""
    classes: list[type] = []

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, item: Any) -> int | None:
            if not isinstance(item, type):
                return None
            classes.append(item)
            return len(classes) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            cls = classes[number]
            try:
                home = modules[cls.__module__]
                return functools.reduce(getattr, cls.__qualname__.split("."), home)
            except (KeyError, AttributeError):
                return cls

    file = io.BytesIO()
    Pickler(file).dump(value)
    return Unpickler(io.BytesIO(file.getvalue())).load()
