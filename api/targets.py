"""Loads the functions, scripts and inputs that a command names."""

import argparse
import ast
import contextlib
import datetime
import decimal
import inspect
import os
import re
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import flowlaw
from flowlaw import calls, loader
from flowlaw.semantics import sandbox
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, Location, function_location
from flowlaw.spec.inputs import descriptions
from flowlaw.spec.inputs.tables import sql_in
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.query import Query
from flowlaw.spec.meteor.job import MeteorJob, is_script
from flowlaw.spec.python.loader import Checkout

_TARGET = re.compile(r"(.+?):([^\W\d][\w.]*(?:\(.*\)[\w.]*)?)", re.DOTALL)


def is_query(path: str | Path) -> bool:
    return str(path).lower().endswith(".sql")


def split_target(target: str) -> tuple[Path, str | None]:
    """Return a target's file, and the name of its function. A Meteor script is a function."""
    if is_script(target) or is_query(target):
        return Path(target), Path(target).stem
    found = None if os.path.exists(target) else _TARGET.fullmatch(target)
    return (Path(found[1]), found[2]) if found else (Path(target), None)


def modules_of(targets: Sequence[str]) -> list[ModuleType]:
    located = (split_target(target) for target in targets)
    paths = (path for path, name in located if name and not (is_script(path) or is_query(path)))
    return list(map(loader.module_at, paths))


def apis(arguments: argparse.Namespace, count: int) -> list[str | None]:
    """Return what each of `count` targets is written for: `--api` names one, or one for each."""
    if "," not in (arguments.api or ""):
        return calls.api_of_each(arguments.api, count)
    names = [name.strip() for name in arguments.api.split(",")]
    if len(names) != count:
        raise FlowlawError(f"--api takes one name, or one for each target, not {arguments.api}")
    return calls.api_of_each(names, count)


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
    if is_query(path):
        return query_in(path, getattr(arguments, "dialect", "spark"))
    if is_script(path):
        if not is_script(target):
            raise FlowlawError(f"a Meteor script is a target as a whole; leave out :{name}")
        return MeteorJob(path)
    if name is None:
        if arguments.input:
            raise FlowlawError(f"a script names its own files; --input is for {path}:function")
        return Script(str(path), arguments.script_arguments)
    return _job(loader.module_at(path), name, path, api)


def query_in(path: Path, dialect: str) -> Job:
    return Job(Query(sql_in(path), dialect, path.name, Location(str(path.resolve()), 1)))


def _job(module: ModuleType, name: str, path: Path, api: str | None) -> Job:
    checkout = Checkout.of(vars(module))
    assert checkout is not None
    with checkout.active():
        return Job(find_function(module, name, path), api, checkout)


def find_function(found: Any, name: str, path: Path) -> Any:
    """Return what `name` means in a module: a dotted name, or a call such as `Above(3)`."""
    if "(" in name:
        try:
            call = compile(ast.parse(name, mode="eval"), "<string>", "eval")
        except SyntaxError as error:
            raise FlowlawError(f"{name} is no Python expression: {error.msg}") from None
        with loader.running(name):
            return eval(call, dict(vars(found)))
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
    advice = f". Give its arguments in the target, as in '{path}:{cls.__name__}(...)'"
    try:
        with loader.running(f"{cls.__name__}()", advice):
            return cls()
    except FlowlawError as error:
        raise FlowlawError(error.message, error.where or function_location(cls.__init__)) from None


@contextlib.contextmanager
def with_real_imports(target: str, api: str, writes: bool = False) -> Iterator[Job]:
    """Import the function `target` afresh, so that its `pyspark` is no stand-in."""
    path, name = split_target(target)
    if is_script(path):
        yield MeteorJob(path)
        return
    view = contextlib.nullcontext() if writes else sandbox.fresh_view(from_the_start=True)
    with view, (checkout := Checkout(path)).active():
        with loader.running(f"importing {path}"):
            module = checkout.load(path)
        yield _job(module, name or "", path, api)


def read_input(text: str, modules: Sequence[ModuleType]) -> Any:
    """Return the sample in the file `text`, or the value of `text` among the `modules`' names."""
    if os.path.exists(text):
        return descriptions.sample(text)
    names = vars(typing) | {"datetime": datetime, "date": datetime.date, "Decimal": decimal.Decimal}
    for module in reversed(modules):
        names |= vars(module)
    # A star import may have brought in other things of these names.
    ours = {name: getattr(descriptions, name) for name in ("dataset", "param", "sample")}
    ours |= {"table": flowlaw.table} if "table" in text else {}
    names |= {x: y for x, y in ours.items() if not any(_defines(m, x) for m in modules)}
    try:
        return eval(text, names)
    except FlowlawError:
        raise
    except Exception as error:
        raise FlowlawError(f"--input {text} is no file, and no type either: {error}") from None


def _defines(module: ModuleType, name: str) -> bool:
    return getattr(vars(module).get(name), "__module__", None) == module.__name__
