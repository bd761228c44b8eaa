"""Loads the functions, scripts and inputs that a command names."""

import argparse
import contextlib
import datetime
import decimal
import importlib.util
import os
import sys
import time
import typing
from pathlib import Path
from types import ModuleType
from typing import Any

from flowlaw.checkers import budget
from flowlaw.semantics.scripts import Script
from flowlaw.spec import inputs
from flowlaw.spec.errors import FlowlawError, Location, OutOfTime, Refused, error_location
from flowlaw.spec.frontends.spark_modules import imports_redirected
from flowlaw.spec.program import Job

_modules: dict[Path, ModuleType] = {}


def split_target(target: str) -> tuple[Path, str | None]:
    file, colon, name = target.rpartition(":")
    is_function = (
        colon
        and all(part.isidentifier() for part in name.split("."))
        and not os.path.exists(target)
    )
    return (Path(file), name) if is_function else (Path(target), None)


def import_root(path: Path) -> tuple[Path, str]:
    """Return the folder from which `path` is imported, and its module name there."""
    folder, parts = path.resolve().parent, [path.stem]
    while (folder / "__init__.py").exists():
        folder, parts = folder.parent, [folder.name, *parts]
    return folder, ".".join(parts)


def load_module(path: Path, timeout: float) -> ModuleType:
    if path.resolve() in _modules:
        return _modules[path.resolve()]
    folder, name = import_root(path)
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None or spec.loader is None:
        raise FlowlawError(f"{path} is no Python file")
    sys.path[:0] = [str(folder), os.getcwd()]
    module = sys.modules[name] = _modules[path.resolve()] = importlib.util.module_from_spec(spec)
    try:
        limit = budget.until(time.monotonic() + timeout)
        with imports_redirected(), contextlib.redirect_stdout(sys.stderr), limit:
            spec.loader.exec_module(module)
    except Refused as refusal:
        raise refusal.error from None
    except SyntaxError as error:
        raise FlowlawError(
            error.msg, Location(error.filename or str(path), error.lineno or 1)
        ) from None
    except OutOfTime as stop:
        raise FlowlawError(f"importing {path} did not end in time", error_location(stop)) from None
    except (Exception, SystemExit) as error:
        raise FlowlawError(f"importing {path} raised {error!r}", error_location(error)) from None
    return module


def load(target: str, arguments: argparse.Namespace) -> Job | Script:
    path, name = split_target(target)
    if not path.is_file():
        raise FlowlawError(f"no such file: {path}")
    if name is None:
        if arguments.input:
            raise FlowlawError(f"a script names its own files; --input is for {path}:function")
        return Script(str(path), arguments.script_arguments)
    found: Any = load_module(path, arguments.timeout or 60)
    for part in name.split("."):
        if not hasattr(found, part):
            home = getattr(found, "__module__", found.__name__)
            names = [
                n
                for n, x in vars(found).items()
                if callable(x) and getattr(x, "__module__", 0) == home
            ]
            raise FlowlawError(
                f"{path} has no function {name!r}. It has: {', '.join(names) or 'none'}"
            )
        found = getattr(found, part)
    return Job(found, arguments.api)


def read_input(text: str, targets: list[str]) -> Any:
    """Return the sample in the file `text`, or the value of `text` among the targets' names."""
    if os.path.exists(text):
        return inputs.sample(text)
    names = vars(typing) | {"datetime": datetime, "date": datetime.date, "Decimal": decimal.Decimal}
    names |= {name: getattr(inputs, name) for name in ("dataset", "param", "sample")}
    for target in reversed(targets):
        names |= vars(_modules.get(split_target(target)[0].resolve(), ModuleType("none")))
    try:
        return eval(text, names)
    except FlowlawError:
        raise
    except Exception as error:
        raise FlowlawError(f"--input {text} is no file, and no type either: {error}") from None
