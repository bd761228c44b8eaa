"""Finds the function that a target names, as the tests have imported it."""

import functools
import importlib
import inspect
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from flowlaw import targets
from flowlaw.spec.errors import FlowlawError, Refused, error_location, function_location
from flowlaw.spec.python.loader import import_root


class Subject:
    def __init__(self, target: str) -> None:
        home, colon, self.name = target.rpartition(":")
        if not (home and colon and self.name):
            raise FlowlawError(f"a target is module:function or file.py:function, not {target!r}")
        self.target = target
        self.module = _from_file(Path(home)) if home.endswith(".py") else _imported(home)
        self.function = targets.find_function(self.module, self.name, Path(home))
        if _needs_instance(self.module, self.name):
            raise FlowlawError(
                f"{self.name} needs an instance, which the prover cannot make. Mutate a function "
                "or a static method that it calls",
                function_location(self.function),
            )

    def read_inputs(self, texts: Sequence[str]) -> list[Any]:
        """Return what each `--input` means among the names of the function's module."""
        return [targets.read_input(text, [self.module]) for text in texts]


def _needs_instance(module: ModuleType, name: str) -> bool:
    *path, last = name.split(".")
    owner: object = functools.reduce(getattr, path, module)
    return isinstance(owner, type) and inspect.isfunction(inspect.getattr_static(owner, last, None))


def _from_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise FlowlawError(f"no such file: {path}")
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if file and Path(file).name == path.name and Path(file).resolve() == path.resolve():
            return module
    folder, name = import_root(path)
    return _imported(name, str(folder))


def _imported(name: str, folder: str | None = None) -> ModuleType:
    if name not in sys.modules:
        sys.path.append(folder or os.getcwd())
    try:
        return importlib.import_module(name)
    except Refused as refusal:
        raise refusal.error from None
    except Exception as error:
        raise FlowlawError(f"importing {name} raised {error!r}", error_location(error)) from None
