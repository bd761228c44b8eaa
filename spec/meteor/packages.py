"""Packages: Python files that offer `OPERATORS` and `FUNCTIONS` to a script."""

import contextlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowlaw.spec.errors import Refused, error_location
from flowlaw.spec.jobs.spark_imports import imports_redirected
from flowlaw.spec.meteor.syntax import Mistake, Node

Table = dict[str, Callable[..., Any]]


@dataclass(frozen=True)
class Package:
    operators: Table
    functions: Table


def load(name: Node, folder: Path) -> Package:
    path = folder / f"{name}.py"
    spec = importlib.util.spec_from_file_location(f"meteor_package_{name}", path)
    if spec is None or spec.loader is None or not path.exists():
        raise Mistake(f"there is no package {name}: {path.name} is not beside the script", name)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        with imports_redirected(), contextlib.redirect_stdout(sys.stderr):
            spec.loader.exec_module(module)
    except Refused as refusal:
        raise refusal.error from None
    except (Exception, SystemExit) as error:
        where = f" at {place}" if (place := error_location(error)) else ""
        raise Mistake(f"importing {path.name} raised {error!r}{where}", name) from None
    tables = [getattr(module, table, {}) for table in ("OPERATORS", "FUNCTIONS")]
    if not any(tables) or not all(map(_is_table, tables)):
        raise Mistake(f"{path.name} must set OPERATORS or FUNCTIONS to a dict of functions", name)
    return Package(*tables)


def _is_table(table: Any) -> bool:
    return isinstance(table, dict) and all(map(callable, table.values()))


def check_call(
    function: Callable[..., Any], name: str, at: Node, count: int, keywords: Iterable[str] = ()
) -> None:
    try:
        inspect.signature(function).bind(*range(count), **dict.fromkeys(keywords))
    except TypeError as error:
        raise Mistake(f"{name}: {error}", at) from None
    except ValueError:  # some functions written in C do not tell their signature
        return
