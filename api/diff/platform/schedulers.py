"""Runs the Python tasks of an Airflow DAG as they are declared, and gives a task its context."""

import ast
import builtins
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from flowlaw.diff.platform.answers import Answer
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.semantics.relations.queries import NOW
from flowlaw.spec.python import loader

LABEL = "the order of tasks"
_MOMENT = re.compile(r"(logical|execution)_date|data_interval_(start|end)")


def _value(name: str, inventor: Inventor) -> Any:
    if name in ("ti", "task_instance"):
        return Answer("airflow.task_instance")
    value = NOW if _MOMENT.fullmatch(name) else inventor.value(name, name)
    return inventor.note(name, value, name)


def keywords(function: Callable[..., Any], inventor: Inventor) -> dict[str, Any]:
    """Return a value for each key that the code requires of the function's `**` parameter."""
    parameters = inspect.signature(function).parameters.values()
    stars = (p.name for p in parameters if p.kind is p.VAR_KEYWORD)
    keys = (x for star in stars for x in re.findall(rf"\b{star}\['(\w+)'\](?! = )", inventor.text))
    return {key: _value(key, inventor) for key in keys}


def _task(
    inventor: Inventor, operator: Any, *given: Any, python_callable: Any, **named: Any
) -> Any:
    if not inspect.isfunction(python_callable):
        return operator(*given, python_callable=python_callable, **named)
    first, values = named.pop("op_args", ()), named.pop("op_kwargs", {})
    rest = [*inspect.signature(python_callable).parameters.values()][len(first) :]
    needed = (p.name for p in rest if p.default is p.empty and "VAR" not in p.kind.name)
    own = {x: _value(x, inventor) for x in needed if x not in values}
    result = python_callable(*first, **keywords(python_callable, inventor) | own | values)
    return operator(*given, result if isinstance(result, str) else None, **named)  # as of a branch


def _edit(tree: ast.Module, _file: str) -> None:
    for node in [x for x in ast.walk(tree) if isinstance(x, ast.Call)]:
        if any(x.arg == "python_callable" for x in node.keywords):
            node.func, node.args = ast.Name("_flowlaw_task", ast.Load()), [node.func, *node.args]


def install(inventor: Inventor) -> None:
    inventor.note(LABEL, "as they are declared")
    vars(builtins)["_flowlaw_task"] = functools.partial(_task, inventor)
    loader.edit_with(_edit)
