"""The user's modules, and values that pass between two imports of them."""

import functools
import io
import pickle
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import cloudpickle

from flowlaw.spec.errors import is_library_file, is_ours

Modules = Mapping[str, ModuleType]


def user_modules() -> dict[str, ModuleType]:
    """Return the imported modules that are neither ours nor installed."""
    return {
        name: module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and module.__name__ == name
        and name != "__main__"
        and not is_ours(name)
        and (file := vars(module).get("__file__") or "").endswith(".py")
        and not is_library_file(file)
    }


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
