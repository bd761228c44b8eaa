"""Numbers the variables of a statement in the order in which they are bound."""

import ast
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from flowlaw.diff.discovery import scopes

_REFLECTION = {"locals", "vars", "dir", "inspect", "__code__", "_getframe", "f_locals", "eval"}
Names = dict[str, str]


class Pins:
    """The names on which something other than a variable may depend, among all of a job's nodes."""

    def __init__(self, nodes: Sequence[ast.AST], parameters: set[str]) -> None:
        attributes = {x.attr for x in nodes if isinstance(x, ast.Attribute)}
        strings = {x.value for x in nodes if isinstance(x, ast.Constant)}
        called = {id(x.func) for x in nodes if isinstance(x, ast.Call)}
        loads = [x for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)]
        keywords = {x.arg for x in nodes if isinstance(x, ast.keyword)}
        is_reflective = _REFLECTION & (attributes | {x.id for x in loads})
        self.everything = bool(is_reflective) or "query" in attributes  # pandas reads `@variable`
        self.all_parameters = None in keywords
        self.of_parameters = keywords | parameters
        self.of_globals = attributes | strings
        self.handed_on = {x.id for x in loads if id(x) not in called}
        self.anywhere = {name for node in nodes for name in self._fixed_by(node)}

    def _fixed_by(self, node: ast.AST) -> Iterator[str]:
        match node:
            case ast.ClassDef(name, body=body):
                yield from (name, *(x for each in body for x in scopes.assigned(each)))
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                # A function that is handed on may give its name to a column, as a UDF does.
                yield from [name] * (bool(node.decorator_list) or name in self.handed_on)
            case ast.Global(names) | ast.Nonlocal(names):
                yield from names
            case ast.alias(name, alias):
                yield from (name.partition(".")[0], alias or name)
            case ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
                yield name
            case ast.MatchMapping(rest=str(name)):
                yield name


class Renamer:
    def __init__(self, pins: Pins) -> None:
        self.pins, self.numbers = pins, itertools.count()

    def scope(self, names: Iterable[str], outer: Names, kept: Iterable[Any] = ()) -> Names:
        fixed = self.pins.anywhere.union(kept)
        return outer | {
            x: x if x in fixed or self.pins.everything else f"<{next(self.numbers)}>"
            for x in dict.fromkeys(names)
        }

    def rename(self, node: ast.AST, names: Names, is_method: bool = False) -> None:
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, scopes.FUNCTIONS):
            self._function(node, names, is_method)
        elif isinstance(node, scopes.COMPREHENSIONS):
            first = node.generators[0].iter
            self.rename(first, names)
            targets = (x for each in node.generators for x in scopes.assigned(each.target))
            inner = self.scope(targets, names)
            for part in ast.iter_child_nodes(node):
                for x in ast.iter_child_nodes(part) if part is node.generators[0] else [part]:
                    if x is not first:
                        self.rename(x, inner)
        else:
            if isinstance(node, ast.ExceptHandler) and node.name:
                node.name = names.get(node.name, node.name)
            for child in ast.iter_child_nodes(node):
                self.rename(child, names, bool(getattr(node, "bases", None)))

    def _function(self, node: scopes.Function, names: Names, is_inherited: bool) -> None:
        for part in scopes.outside(node):
            self.rename(part, names)
        given = scopes.parameters(node)
        # Code that we do not see may call it by the names of its parameters.
        is_open = is_inherited or self.pins.all_parameters
        if not isinstance(node, ast.Lambda):
            is_open |= bool(node.decorator_list) or node.name in self.pins.handed_on
            node.name = names.get(node.name, node.name)
        kept = [x.arg for x in given if is_open or x.arg in self.pins.of_parameters]
        inner = self.scope(scopes.own_names(node), names, kept)
        for parameter in given:
            parameter.arg = inner.get(parameter.arg, parameter.arg)
        for part in scopes.body_of(node):
            self.rename(part, inner)
