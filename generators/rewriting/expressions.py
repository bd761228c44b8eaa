"""A step's function as one expression, which rules can take apart and put together."""

import ast
import builtins
import copy
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flowlaw.generators.rewriting.rule import Step
from flowlaw.generators.variables import mentioned_names, own_names
from flowlaw.spec.errors import is_user_function
from flowlaw.spec.source import syntax_of
from flowlaw.spec.state import captured

DEEPEST_HELPER = 4
_BINDERS = ast.Lambda | ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp
_MEANING = "meaning"  # set on a name: a function that returns what it stood for in the traced run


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
        if isinstance(part, _BINDERS) and (hidden := own_names(part) & values.keys()):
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


def meaning(node: ast.expr) -> Any:
    """Return the object that a name, or a path of names, stood for. A built-in may be shadowed."""
    if isinstance(node, ast.Attribute) and isinstance(
        home := meaning(node.value), types.ModuleType
    ):
        return getattr(home, node.attr, None)
    if hasattr(node, _MEANING):
        return getattr(node, _MEANING)()
    return vars(builtins).get(node.id) if isinstance(node, ast.Name) else None


def _meaning(node: ast.expr, value: Any) -> ast.expr:
    setattr(node := copy.copy(node), _MEANING, lambda: value)
    return node


def unpacked(target: ast.expr, value: ast.expr) -> dict[str, ast.expr]:
    """Return what an assignment of `value` to `target` gives each variable."""
    if isinstance(target, ast.Name):
        return {target.id: value}
    parts = enumerate(getattr(target, "elts", ()))
    each = (unpacked(part, parsed(f"whole[{i}]", whole=value)) for i, part in parts)
    return {name: x for found in each for name, x in found.items()}


def body_of(step: Step, *arguments: ast.expr) -> ast.expr | None:
    """Return the first function of `step` applied to `arguments`, with helpers written out."""
    if not (step.arguments and step.values):
        return None
    function = _meaning(step.arguments[0], step.values[0])
    return simplified(applied(function, arguments))


def applied(function: ast.expr, arguments: Sequence[ast.expr], depth: int = 0) -> ast.expr:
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
    known = {k: _meaning(parsed(k), x) for k, x in (captured(value) if is_users else ())}

    def inline(part: ast.expr) -> ast.expr | None:
        if isinstance(part, ast.Call) and not part.keywords and not isinstance(part.func, _BINDERS):
            if isinstance(meaning(part.func), types.FunctionType):
                return applied(part.func, [changed(x, inline) for x in part.args], depth + 1)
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


def after_step(step: Step, record: ast.expr) -> ast.expr | None:
    """Return what `step` makes of `record`, if it gives one record for each."""
    key, value = (simplified(parsed(f"record[{i}]", record=record)) for i in (0, 1))
    if step.method in ("keys", "values"):
        return key if step.method == "keys" else value
    if step.method not in ("map", "mapValues", "keyBy"):
        return None
    result = body_of(step, value if step.method == "mapValues" else record)
    if result is None or step.method == "map":
        return result
    return ast.Tuple([key, result] if step.method == "mapValues" else [result, record], ast.Load())


def run_up_to(step: Step, methods: Sequence[str]) -> list[Step]:
    """Return the unbroken run of `methods` that ends in `step`, after the step that it reads."""
    run = [step]
    while run[0].method in methods:
        run.insert(0, run[0].source)
    return run
