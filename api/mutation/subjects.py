"""Finds the function that a target names, as the tests have imported it."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from types import ModuleType
from typing import Any

from flowlaw import targets
from flowlaw.mutation.diversion import OnCheck, diverted, text_diverted
from flowlaw.spec.errors import FlowlawError, Refused, error_location
from flowlaw.spec.python.loader import import_root


class Subject:
    """A function, a method or a query. From its `root`, all code that it runs can be reached."""

    function: Any
    root: Any

    def __init__(self, target: str) -> None:
        self.target, self._is_file = target, targets.is_query(target)
        if self._is_file:
            self.module, self.name = ModuleType(target), Path(target).stem
            self.root = self.function = targets.query_in(Path(target), "spark").native
            self.needs_instance = False
            return
        home, colon, self.name = target.rpartition(":")
        if not (home and colon and self.name):
            raise FlowlawError(
                f"a target is module:function, file.py:function or file.sql, not {target!r}"
            )
        self.module = _from_file(Path(home)) if home.endswith(".py") else _imported(home)
        *path, last = self.name.split(".")
        owner: Any = self.module
        for name in path:
            owner = getattr(owner, name, None)
        member = inspect.getattr_static(owner, last, None)
        self.needs_instance = isinstance(owner, type) and inspect.isfunction(member)
        self.function = (
            member
            if self.needs_instance
            else targets.find_function(self.module, self.name, Path(home))
        )
        self.root = (self.function, owner) if isinstance(owner, type) else self.function

    def read_inputs(self, texts: Sequence[str]) -> list[Any]:
        """Return what each `--input` means among the names of the function's module."""
        return [targets.read_input(text, [self.module]) for text in texts]

    def diverted(
        self, replacement: Callable[..., Any], on_check: OnCheck
    ) -> AbstractContextManager[None]:
        if self._is_file:
            return text_diverted(self.function.text, replacement)
        return diverted(self.function, replacement, on_check)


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
