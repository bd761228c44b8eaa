"""The source of the functions that a job can reach, and their code after an edit."""

import ast
import copy
import linecache
import warnings
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any, TypeVar

from flowlaw.spec.errors import is_user_function
from flowlaw.spec.jobs.query import Query
from flowlaw.spec.python.reachability import within_reach
from flowlaw.spec.python.source import nested_code, syntax_of

N = TypeVar("N", bound=ast.AST)
Changes = dict[tuple[int, str], Any]  # by the number of an owner, and the name of its attribute
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def owners_within(root: Any) -> list[FunctionType | Query]:
    """Return the user's functions and queries that `root` could come to run."""
    return [
        x
        for x in within_reach(root)
        if type(x) is Query or (type(x) is FunctionType and is_user_function(x))
    ]


def rebuilt(node: N, change: Callable[[Any], Any]) -> N:
    """Return a copy in which each node, the outer ones first, has passed through `change`."""
    made: N = copy.copy(change(node))
    for name, value in ast.iter_fields(made):
        if isinstance(value, list):
            parts = [rebuilt(x, change) if isinstance(x, ast.AST) else x for x in value]
            setattr(made, name, parts)
        elif isinstance(value, ast.AST):
            setattr(made, name, rebuilt(value, change))
    return made


def imported(module: str, name: str) -> ast.expr:
    """Return an expression for one of our names, which needs nothing in the user's globals."""
    found = ast.parse(f"__import__({module!r}, fromlist=['_']).{name}", mode="eval").body
    for node in ast.walk(found):
        vars(node).pop("lineno", None)
    return found


class Source:
    """A file, and those of the owners that are functions in it."""

    def __init__(self, file: str, functions: Mapping[int, FunctionType]) -> None:
        self.file, self._functions = file, functions
        self.namespace = next(iter(functions.values())).__globals__
        self.tree = ast.parse("".join(linecache.getlines(file, self.namespace)))
        lines = {function.__code__.co_firstlineno for function in functions.values()}
        self.statements = [x for x in self.tree.body if not lines.isdisjoint(_lines(x))]
        self._homes = {node: x for x in self.statements for node in ast.walk(x)}

    def with_edits(self, edits: Mapping[ast.expr, ast.expr]) -> Changes | None:
        """Return the new code of the functions around `edits`, unless one cannot take it."""
        waiting = dict(edits)

        def edited(node: Any) -> Any:
            if (new := waiting.pop(node, None)) is None:
                return node
            # The dead branch keeps the function's free variables, which its closure fixes.
            return ast.copy_location(ast.IfExp(ast.Constant(True), new, node), node)

        homes = {self._homes[node] for node in edits}
        codes = self.compiled({home: rebuilt(home, edited) for home in homes})
        for (number, _), code in codes.items():
            if code.co_freevars != self._functions[number].__code__.co_freevars:
                return None
        return codes or None

    def compiled(self, statements: Mapping[ast.stmt, ast.stmt]) -> Changes:
        """Return the code of the functions in these statements, once others take their place."""
        # Imports stay, since they change how calls are compiled, and so what the lifter knows.
        body = [x for x in self.tree.body if x in statements or not isinstance(x, _DEFINITIONS)]
        module = ast.Module([_located(statements[x]) if x in statements else x for x in body], [])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            whole = compile(module, self.file, "exec", dont_inherit=True)
        codes: dict[tuple[str, int], list[CodeType]] = {}
        for code in nested_code(whole):
            codes.setdefault((code.co_qualname, code.co_firstlineno), []).append(code)
        found: Changes = {}
        for number, function in self._functions.items():
            old = function.__code__
            new = codes.get((old.co_qualname, old.co_firstlineno), [])
            if len(new) == 1 and any(old.co_firstlineno in _lines(x) for x in statements):
                found[number, "__code__"] = new[0]
        return found


def _lines(statement: ast.stmt) -> range:
    first = min(x.lineno for x in (statement, *getattr(statement, "decorator_list", ())))
    return range(first, (statement.end_lineno or first) + 1)


def _located(node: N) -> N:
    """Give each new node the place of the one around it."""
    for child in ast.iter_child_nodes(node):
        is_placed = hasattr(node, "lineno")
        for part in [child] if "lineno" in child._attributes else ast.iter_child_nodes(child):
            if is_placed and "lineno" in part._attributes and not hasattr(part, "lineno"):
                ast.copy_location(part, node)
        _located(child)
    return node


def sources_of(owners: list[FunctionType | Query], run: set[CodeType]) -> Iterator[Source]:
    files: dict[str, dict[int, FunctionType]] = {}
    for number, owner in enumerate(owners):
        if (
            isinstance(owner, FunctionType)
            and owner.__code__ in run
            and syntax_of(owner) is not None
        ):
            files.setdefault(owner.__code__.co_filename, {})[number] = owner
    return (Source(file, functions) for file, functions in files.items())
