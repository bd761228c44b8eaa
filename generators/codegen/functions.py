"""The functions of mutants as readable source."""

import ast
import types
from typing import Any

from flowlaw.spec.errors import function_name
from flowlaw.spec.python.calls import is_name
from flowlaw.spec.python.source import syntax_of


def function_text(function: Any) -> str:
    if isinstance(function, types.MethodType):
        return f"{_name(function.__self__)}().{_name(function)}"
    node = syntax_of(function) if isinstance(function, types.FunctionType) else None
    if isinstance(node, ast.Lambda):
        return ast.unparse(node)
    return _name(function)


def _name(function: Any) -> str:
    return name if is_name(name := function_name(function)) else "f"


def applied(function: str, arguments: str) -> str:
    return f"({function})({arguments})" if " " in function else f"{function}({arguments})"


def on_result(function: str, change: str) -> str:
    """Return a lambda that calls `function` and puts its result at the {0} of `change`."""
    node = ast.parse(function, mode="eval").body
    if isinstance(node, ast.Lambda):
        head, result = f"lambda {ast.unparse(node.args)}", ast.unparse(node.body)
    else:
        head, result = "lambda x", applied(function, "x")
    return ast.unparse(ast.parse(f"{head}: {change.format(f'({result})')}"))
