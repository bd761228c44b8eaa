"""Keeps a translation from writing out a value that may be another in the next run."""

import ast
import linecache
import types
from typing import Any

from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational.columns import Column, Untranslatable
from flowlaw.spec.errors import function_location, is_user_function
from flowlaw.spec.python.captures import CODE, captured
from flowlaw.spec.python.reachability import functions_within_reach

_HOLDERS = ("broadcast", "frozenset", "set", "tuple")


def _is_spelled_out(name: str, tree: ast.Module) -> bool:
    """Return whether a file gives `name` a value only once, and as a literal."""
    nodes = list(ast.walk(tree))
    stores = [x for x in nodes if getattr(x, "id", 0) == name and isinstance(x.ctx, ast.Store)]  # type: ignore[attr-defined]
    changes = (x for x in nodes if isinstance(x, ast.Subscript) and isinstance(x.ctx, ast.Store))
    if any(getattr(x.value, "id", 0) == name for x in changes):
        return False
    if len(stores) != 1 or any(isinstance(x, ast.arg) and x.arg == name for x in nodes):
        return False
    for node in nodes:
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                if target is stores[0]:
                    return is_literal(value, tree)
    return False


def is_literal(node: ast.AST, tree: ast.Module) -> bool:
    match node:
        case ast.Name(name):
            return _is_spelled_out(name, tree)
        case ast.Call(f, [argument], []):
            return ast.unparse(f).rpartition(".")[2] in _HOLDERS and is_literal(argument, tree)
        case ast.Call() | ast.Attribute() | ast.Subscript():
            return False
    return all(is_literal(part, tree) for part in ast.iter_child_nodes(node))


def _variables(function: types.FunctionType) -> dict[str, Any]:
    """Return what `function` reads from outside, other than code and literal constants."""
    file = function.__code__.co_filename
    tree = ast.parse("".join(linecache.getlines(file, function.__globals__)))
    data = ((k, x) for k, x in captured(function) if not (callable(x) or isinstance(x, CODE)))
    return {name: value for name, value in data if not _is_spelled_out(name, tree)}


def require_fixed(*functions: Any) -> None:
    for function in functions_within_reach(functions):
        for name, value in _variables(function).items():
            if not isinstance(value, Column):
                why = f"`{name}` is no literal constant, so its value cannot be written out"
                raise Untranslatable(why, function_location(function))


def with_names(function: Any, functions: str) -> types.FunctionType:
    """Return a UDF's function with `lit(name)` in place of each scalar variable that it reads."""
    if not isinstance(function, types.FunctionType):
        raise Untranslatable("only a plain function is translated, since an object may change")
    variables = _variables(function) if is_user_function(function) else {}
    names = {
        name: Column("written", (), c.column_of(value).type, f"{functions}.lit({name})")
        for name, value in variables.items()
        if c.is_scalar(value) and value is not None
    }
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    closure = tuple(types.CellType(names[x]) if x in names else cell for x, cell in cells)
    namespace, defaults = function.__globals__ | names, function.__defaults__
    twin = types.FunctionType(function.__code__, namespace, None, defaults, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    require_fixed(twin)
    return twin
