"""Takes expressions apart and puts them together."""

import ast
import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flowlaw.spec.python.variables import mentioned_names, own_names

BINDERS = ast.Lambda | ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp


def parsed(text: str, **parts: ast.expr) -> ast.expr:
    """Return the expression `text`, with `parts` in place of the variables that they name."""
    return substituted(ast.parse(text, mode="eval").body, parts)


def changed(node: ast.expr, change: Callable[[ast.expr], ast.expr | None]) -> ast.expr:
    """Return a copy of `node` in which each outermost part that `change` answers is replaced."""

    def visit(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(visit, part))
        if not isinstance(part, ast.AST):
            return part
        if isinstance(part, ast.expr) and (new := change(part)) is not None:
            return new
        twin = copy.copy(part)
        vars(twin).update({name: visit(value) for name, value in ast.iter_fields(part)})
        return twin

    result: ast.expr = visit(node)
    return result


def substituted(node: ast.expr, values: Mapping[str, ast.expr]) -> ast.expr:
    def change(part: ast.expr) -> ast.expr | None:
        if isinstance(part, BINDERS) and (hidden := own_names(part) & values.keys()):
            return substituted(part, {k: x for k, x in values.items() if k not in hidden})
        return values.get(part.id) if isinstance(part, ast.Name) else None

    return changed(node, change)


def simplified(node: ast.expr) -> ast.expr:
    """Return `node` with `(a, b)[0]` written as `a`."""

    def change(part: ast.expr) -> ast.expr | None:
        match part:
            case ast.Subscript(whole, ast.Constant(int(index))):
                whole = simplified(whole)
                if isinstance(whole, ast.Tuple) and 0 <= index < len(whole.elts):
                    return whole.elts[index]
                return ast.Subscript(whole, part.slice, ast.Load())
        return None

    return changed(node, change)


def fresh(wish: str, *around: ast.AST) -> str:
    """Return a name that hides nothing in `around`."""
    taken = set().union(*map(mentioned_names, around))
    while wish in taken:
        wish += "_"
    return wish


def as_lambda(body: ast.expr, parameters: Sequence[str], **parts: str) -> str:
    """Return a lambda. Each of `parts` replaces a variable, with {0} for the first parameter."""
    names = [fresh(name, body) for name in parameters]
    values = {name: parsed(text.format(*names)) for name, text in parts.items()}
    return f"lambda {', '.join(names)}: {ast.unparse(simplified(substituted(body, values)))}"


def unpacked(target: ast.expr, value: ast.expr) -> dict[str, ast.expr]:
    """Return what an assignment of `value` to `target` gives each variable."""
    if isinstance(target, ast.Name):
        return {target.id: value}
    parts = enumerate(getattr(target, "elts", ()))
    each = (unpacked(part, parsed(f"whole[{i}]", whole=value)) for i, part in parts)
    return {name: x for found in each for name, x in found.items()}
