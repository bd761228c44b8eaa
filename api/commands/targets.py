"""Loads the functions, scripts and inputs that a command names."""

import argparse
import contextlib
import datetime
import decimal
import importlib.util
import inspect
import os
import sys
import time
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from flowlaw import asking
from flowlaw.checkers import budget
from flowlaw.semantics.engines.parcels import user_modules
from flowlaw.semantics.scripts import Script
from flowlaw.spec import inputs
from flowlaw.spec.errors import (
    FlowlawError,
    Location,
    OutOfTime,
    Refused,
    error_location,
    function_location,
)
from flowlaw.spec.frontends.spark_modules import imports_redirected
from flowlaw.spec.meteor.job import MeteorJob, is_script
from flowlaw.spec.program import Job

IMPORT_SECONDS = 60
loaded_modules: dict[Path, ModuleType] = {}
_imported_with_stand_ins: set[str] = set()  # the targets, and the user's modules that they import


def split_target(target: str) -> tuple[Path, str | None]:
    """Return a target's file, and the name of its function. A Meteor script is a function."""
    if is_script(target):
        return Path(target), Path(target).stem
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
    if path.resolve() in loaded_modules:
        return loaded_modules[path.resolve()]
    folder, name = import_root(path)
    while name in sys.modules:
        name += "_"
    sys.path[:0] = [str(folder), os.getcwd()]
    known = user_modules()
    with imports_redirected():
        module = loaded_modules[path.resolve()] = _execute(path, name, timeout)
    _imported_with_stand_ins.update({name}, user_modules().keys() - known.keys())
    return module


def _execute(path: Path, name: str, timeout: float) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None or spec.loader is None:
        raise FlowlawError(f"{path} is no Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        with contextlib.redirect_stdout(sys.stderr), budget.alarm_until(time.monotonic() + timeout):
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


def apis(arguments: argparse.Namespace, count: int) -> list[str | None]:
    """Return what each of `count` targets is written for: `--api` names one, or one for each."""
    if "," not in (arguments.api or ""):
        return asking.api_of_each(arguments.api, count)
    names = [name.strip() for name in arguments.api.split(",")]
    if len(names) != count:
        raise FlowlawError(f"--api takes one name, or one for each target, not {arguments.api}")
    return asking.api_of_each(names, count)


def load(target: str, arguments: argparse.Namespace) -> Job | Script:
    return load_all([target], arguments)[0]


def load_all(targets: Sequence[str], arguments: argparse.Namespace) -> list[Job | Script]:
    each = zip(targets, apis(arguments, len(targets)), strict=True)
    return [_load(target, api, arguments) for target, api in each]


def _load(target: str, api: str | None, arguments: argparse.Namespace) -> Job | Script:
    path, name = split_target(target)
    if not path.is_file():
        raise FlowlawError(f"no such file: {path}")
    if name is not None and arguments.script_arguments:
        raise FlowlawError(f"what follows -- is for a whole script; give {target} an --input")
    if is_script(path):
        if not is_script(target):
            raise FlowlawError(f"a Meteor script is a target as a whole; leave out :{name}")
        return MeteorJob(path)
    if name is None:
        if arguments.input:
            raise FlowlawError(f"a script names its own files; --input is for {path}:function")
        return Script(str(path), arguments.script_arguments)
    return Job(
        find_function(load_module(path, arguments.timeout or IMPORT_SECONDS), name, path), api
    )


def find_function(found: Any, name: str, path: Path) -> Any:
    for part in name.split("."):
        if not hasattr(found, part):
            home = getattr(found, "__module__", None) or found.__name__
            names = [
                n
                for n, x in vars(found).items()
                if callable(x) and getattr(x, "__module__", 0) == home
            ]
            raise FlowlawError(
                f"{path} has no function {name!r}. It has: {', '.join(names) or 'none'}"
            )
        if needs_instance(found, part):
            found = _instance(found, path)
        found = getattr(found, part)
    return _instance(found, path) if isinstance(found, type) else found


def needs_instance(owner: Any, name: str) -> bool:
    """Return whether `owner` is a class, and `name` a method or property of its instances."""
    member = inspect.getattr_static(owner, name, None) if isinstance(owner, type) else None
    return hasattr(member, "__get__") and not isinstance(member, staticmethod | classmethod)


def _instance(cls: Any, path: Path) -> Any:
    try:
        with (
            contextlib.redirect_stdout(sys.stderr),
            budget.alarm_until(time.monotonic() + IMPORT_SECONDS),
        ):
            return cls()
    except Refused as refusal:
        raise refusal.error from None
    except (Exception, SystemExit, OutOfTime) as error:
        raise FlowlawError(
            f"{cls.__name__}() raised {error!r}. Make an instance in {path}, as in "
            f"`job = {cls.__name__}(...)`, and name that in place of the class",
            error_location(error) or function_location(cls.__init__),
        ) from None


@contextlib.contextmanager
def with_real_imports(target: str, api: str) -> Iterator[Job]:
    """Import the function `target` afresh, so that its `pyspark` is no stand-in."""
    path, name = split_target(target)
    if is_script(path):
        yield MeteorJob(path)
        return
    known = user_modules()
    aside = {x: sys.modules.pop(x) for x in _imported_with_stand_ins if x in sys.modules}
    try:
        module = _execute(path, loaded_modules[path.resolve()].__name__, IMPORT_SECONDS)
        yield Job(find_function(module, name or "", path), api)
    finally:
        for imported in user_modules().keys() - known.keys():
            del sys.modules[imported]
        sys.modules.update(aside)


def read_input(text: str, targets: list[str]) -> Any:
    """Return the sample in the file `text`, or the value of `text` among the targets' names."""
    if os.path.exists(text):
        return inputs.sample(text)
    names = vars(typing) | {"datetime": datetime, "date": datetime.date, "Decimal": decimal.Decimal}
    names |= {name: getattr(inputs, name) for name in ("dataset", "param", "sample")}
    for target in reversed(targets):
        names |= vars(loaded_modules.get(split_target(target)[0].resolve(), ModuleType("none")))
    try:
        return eval(text, names)
    except FlowlawError:
        raise
    except Exception as error:
        raise FlowlawError(f"--input {text} is no file, and no type either: {error}") from None
