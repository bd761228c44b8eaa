"""The global variables and the attributes that some code may set, as far as its text shows."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

from flowlaw.diff.discovery import scopes
from flowlaw.diff.discovery.modules import chain_of, is_main_guard
from flowlaw.diff.outlines.syntax.excerpts import CHANGING, CONSTRUCTORS

Path = tuple[str, ...]  # a variable, and the attributes that lead on from it
ANY = "*"  # an attribute whose name is computed


@dataclass
class Stores:
    variables: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)

    @classmethod
    def of_functions(cls, nodes: Iterable[ast.AST]) -> Self:
        """What the job's own files may set after they are imported."""
        statements = (x for x in nodes if isinstance(x, ast.stmt))
        later = [x for x in statements if isinstance(x, ast.FunctionDef) or is_main_guard(x)]
        found, changers = cls(), _changers(later)
        for code in later:
            own = scopes.own_names(code) if isinstance(code, ast.FunctionDef) else ()
            is_new = getattr(code, "name", "") in CONSTRUCTORS
            for first, *rest in _changed(code, changers):
                found.variables.update([first] * (first not in own))
                found.attributes.update(() if is_new and first == "self" else {*rest} - {ANY})
            found.variables.update(() if own or hasattr(code, "name") else scopes.assigned(code))
            shared = (x for x in ast.walk(code) if isinstance(x, ast.Global))
            found.variables.update(name for x in shared for name in x.names)
        return found

    @classmethod
    def of_users(cls, trees: Iterable[ast.Module]) -> Self:
        """What other files may set of that which they import."""
        found = cls()
        for tree in trees:
            nodes = list(ast.walk(tree))
            imported = {x.asname or x.name: x.name for x in nodes if isinstance(x, ast.alias)}
            for first, *rest in _changed(tree, _changers(nodes)):
                found.variables.add(imported.get(first, first * ("*" in imported)))
                found.attributes.update(
                    x for x in rest[first == "self" :] if x != ANY or first in imported
                )
        return found


def _changers(nodes: Iterable[ast.AST]) -> set[str]:
    return {x.name for x in nodes if isinstance(x, ast.FunctionDef) and _changes_input(x)}


def _path(node: ast.expr) -> Path:
    if isinstance(node, ast.Attribute | ast.Subscript):
        return (*_path(node.value), *[getattr(node, "attr", "")] * hasattr(node, "attr"))
    return (getattr(node, "id", ""),)


def _stores(code: ast.AST) -> Iterator[Path]:
    for node in ast.walk(code):
        if isinstance(node, ast.Attribute | ast.Subscript):
            if not isinstance(node.ctx, ast.Load):
                yield _path(node)
            elif getattr(node, "attr", "") in CHANGING:
                yield _path(node.value)
        elif isinstance(node, ast.Call) and chain_of(node.func) == ("setattr",) and node.args[1:]:
            name = node.args[1].value if isinstance(node.args[1], ast.Constant) else ANY
            yield *_path(node.args[0]), str(name)


def _changes_input(function: ast.FunctionDef) -> bool:
    given = {x.arg for x in scopes.parameters(function)} - {"self", "cls"}
    return any(path[0] in given for path in _stores(function))


def _changed(code: ast.AST, changers: set[str]) -> Iterator[Path]:
    """Yield what `code` changes: itself, under another name, or through one of the `changers`."""
    yield from (stores := list(_stores(code)))
    for node in ast.walk(code):
        match node:
            case ast.Assign([ast.Name(name)], value) if any(x[0] == name for x in stores):
                yield _path(value)
            case ast.Call(function, given, named) if changers & {*chain_of(function)[-1:]}:
                yield from map(_path, (*given, *(x.value for x in named)))
