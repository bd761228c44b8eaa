"""A call of the user's function as one expression, with its helpers written out."""

import ast
import builtins
import copy
import types
from collections.abc import Sequence
from typing import Any

from flowlaw.generators.codegen.expressions import changed, parsed, substituted, unpacked
from flowlaw.spec.errors import is_user_function
from flowlaw.spec.python.captures import captured
from flowlaw.spec.python.source import syntax_of

DEEPEST_HELPER = 4
_MEANING = "meaning"  # set on a name: a function that returns what it stood for in the traced run


def meaning(node: ast.expr) -> Any:
    """Return the object that a name, or a path of names, stood for. A built-in may be shadowed."""
    if isinstance(node, ast.Attribute):
        if isinstance(home := meaning(node.value), types.ModuleType):
            return getattr(home, node.attr, None)
    if hasattr(node, _MEANING):
        return getattr(node, _MEANING)()
    return vars(builtins).get(node.id) if isinstance(node, ast.Name) else None


def with_meaning(node: ast.expr, value: Any) -> ast.expr:
    setattr(node := copy.copy(node), _MEANING, lambda: value)
    return node


def inlined(function: ast.expr, arguments: Sequence[ast.expr], depth: int = 0) -> ast.expr:
    call, value = ast.Call(function, list(arguments), []), meaning(function)
    is_users = isinstance(value, types.FunctionType) and is_user_function(value)
    node = function if isinstance(function, ast.Lambda) else syntax_of(value) if is_users else None
    if node and len(arguments) == 1 and isinstance(spread := arguments[0], ast.Starred):
        arguments = [parsed(f"x[{i}]", x=spread.value) for i in range(len(node.args.args))]
    if node is None or len(node.args.args) != len(arguments) or depth > DEEPEST_HELPER:
        return call
    body = node.body if isinstance(node, ast.Lambda) else _result(node.body, {})
    if body is None:
        return call
    known = {k: with_meaning(parsed(k), x) for k, x in (captured(value) if is_users else ())}

    def inline(part: ast.expr) -> ast.expr | None:
        if isinstance(part, ast.Call) and not part.keywords:
            if isinstance(part.func, ast.Lambda) or isinstance(
                meaning(part.func), types.FunctionType
            ):
                return inlined(part.func, [changed(x, inline) for x in part.args], depth + 1)
        return None

    body = changed(substituted(body, known), inline)
    return substituted(body, {p.arg: x for p, x in zip(node.args.args, arguments, strict=True)})


def _result(statements: Sequence[ast.stmt], known: dict[str, ast.expr]) -> ast.expr | None:
    for position, statement in enumerate(statements):
        match statement:
            case ast.Expr(ast.Constant()):
                pass
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                known = known | unpacked(target, substituted(value, known))
            case ast.For(target, source, body, []):
                if (totals := _totals(target, source, body, None)) is None:
                    return None
                known = known | {k: _added(known, k, substituted(x, known)) for k, x in totals}
            case ast.Return(ast.expr() as value):
                return substituted(value, known)
            case ast.If(test, then, otherwise):
                rest = statements[position + 1 :]
                a, b = (_result([*branch, *rest], known) for branch in (then, otherwise))
                return a and b and ast.IfExp(substituted(test, known), a, b)
            case _:
                return None
    return None


def _added(known: dict[str, ast.expr], name: str, total: ast.expr) -> ast.expr:
    start = known.get(name, parsed(name))
    return total if ast.unparse(start) == "0" else parsed("a + b", a=start, b=total)


def _totals(
    target: ast.expr, source: ast.expr, body: Sequence[ast.stmt], guard: ast.expr | None
) -> list[tuple[str, ast.expr]] | None:
    """Return the sum that a loop adds to each variable, if it does nothing else."""
    found: list[tuple[str, ast.expr]] = []
    for statement in body:
        match statement:
            case ast.AugAssign(ast.Name(name), ast.Add(), value):
                loop = ast.comprehension(target, source, [guard] if guard else [], 0)
                found.append((name, parsed("sum(each)", each=ast.GeneratorExp(value, [loop]))))
            case ast.If(test, then, []) if guard is None:
                if (inner := _totals(target, source, then, test)) is None:
                    return None
                found += inner
            case _:
                return None
    return found
