"""The variables in a piece of Python syntax."""

import ast


def mentioned_names(node: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name)}


def bound_names(node: ast.AST) -> set[str]:
    parts = list(ast.walk(node))
    stored = {x.id for x in parts if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    return stored | {x.arg for x in parts if isinstance(x, ast.arg)}


def own_names(node: ast.AST) -> set[str]:
    """Return the parameters of a lambda, or the targets of a comprehension."""
    if isinstance(node, ast.Lambda):
        return bound_names(node.args)
    loops = getattr(node, "generators", ())
    return {name for loop in loops for name in bound_names(loop.target)}


def free_names(node: ast.AST) -> set[str]:
    """Return the names that an expression reads from outside."""
    if isinstance(node, ast.Name):
        return {node.id}
    inside = set().union(*map(free_names, ast.iter_child_nodes(node)))
    return inside - own_names(node)
