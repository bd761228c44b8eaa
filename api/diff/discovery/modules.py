"""A Python file as its top-level statements, with the names that each binds and uses.

Nothing is imported here: the user's code runs only in the sandbox.
"""

import ast
import builtins
import copy
import functools
import keyword
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from flowlaw.diff.discovery import notebooks, scopes
from flowlaw.spec.errors import FlowlawError

Chain = tuple[str, ...]  # a name, and the attributes that are taken of it
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_TYPING = ("typing", "collections", "pyspark", "apache_beam", "dask")
_CHANGERS = frozenset("append add update setdefault extend insert register pop remove".split())


class Import(NamedTuple):
    level: int
    path: Chain  # with the imported name, if there is one
    alias: str  # "*" for all names, and "" for `import a.b`, which binds `a`


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    file: str
    order: int
    chains: set[Chain] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    imports: list[Import] = field(default_factory=list)

    def __post_init__(self) -> None:
        pending: list[ast.AST] = [self.node]
        while pending:
            node = pending.pop()
            if chain := chain_of(node):
                self.chains.add(chain)
                self.attributes.update(chain[1:])
                continue
            pending += ast.iter_child_nodes(node)
            if isinstance(node, ast.Attribute):
                self.attributes.add(node.attr)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.strings.add(node.value)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self.imports += _imports(node)

    @functools.cached_property
    def text(self) -> str:
        return ast.unparse(self.node)

    @functools.cached_property
    def free_names(self) -> set[str]:
        return scopes.free_names(self.node)

    @property
    def words(self) -> set[str]:
        return self.attributes | {chain[0] for chain in self.chains}


def chain_of(node: ast.AST) -> Chain:
    if isinstance(node, ast.Attribute):
        return (*start, node.attr) if (start := chain_of(node.value)) else ()
    return (node.id,) if isinstance(node, ast.Name) else ()


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[Import]:
    for x in node.names:
        if isinstance(node, ast.Import):
            yield Import(0, tuple(x.name.split(".")), x.asname or "")
        else:
            parts = [*(node.module or "").split("."), x.name.strip("*")]
            yield Import(node.level, tuple(filter(None, parts)), x.asname or x.name)


def is_main_guard(node: ast.AST) -> bool:
    tests = ("__name__ == '__main__'", "'__main__' == __name__")
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) in tests


def _bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _DEFINITIONS):
        yield node.name
        yield from (x for n in ast.walk(node) if isinstance(n, ast.Global) for x in n.names)
    elif isinstance(node, ast.Import | ast.ImportFrom):
        yield from (x.alias or x.path[0] for x in _imports(node))
    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bound(child)


def changes_something(node: ast.AST) -> bool:
    """Return whether `node` visibly changes an object that may have been there before."""
    return any(
        not isinstance(x.ctx, ast.Load) or getattr(x, "attr", "") in _CHANGERS
        for x in ast.walk(node)
        if isinstance(x, ast.Attribute | ast.Subscript)
    )


def _own_part(annotation: ast.expr | None, foreign: set[str]) -> ast.expr | None:
    """Keep the user's own classes, since a job gets instances of them and runs their code."""
    text = ast.unparse(annotation) if annotation else ""
    names = {x for x in re.findall(r"[^\W\d][\w.]*", text) if x.partition(".")[0] not in foreign}
    own = [x for x in sorted(names) if all(map(_is_name, x.split(".")))]
    return ast.parse(", ".join(own), mode="eval").body if own else None


def _is_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)


def _is_comment(node: ast.stmt) -> bool:
    """A text that stands alone is one, wherever it stands."""
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def _stripped(tree: ast.Module) -> ast.Module:
    """Remove docstrings, and of annotations what neither a decorator nor a caller can act on."""
    nodes = (x for x in ast.walk(tree) if isinstance(x, ast.Import | ast.ImportFrom))
    imports = (x for node in nodes for x in _imports(node) if not x.level)
    foreign = {x.alias or x.path[0] for x in imports if x.path[0] in _TYPING} | set(vars(builtins))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and not node.decorator_list:
            node.returns = None
            for parameter in ast.walk(node.args):
                if isinstance(parameter, ast.arg):
                    parameter.annotation = _own_part(parameter.annotation, foreign)
        if isinstance(body := getattr(node, "body", None), list):
            vars(node)["body"] = [x for x in body if not _is_comment(x)] or [ast.Pass()]
    return tree


def _singly(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Split imports, so that one more name in a list changes no job that does not use it."""
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            is_of_spark = (getattr(node, "module", None) or "").startswith("pyspark")
            # The order of such names has no effect.
            for alias in sorted(node.names, key=lambda x: (x.asname or x.name) * is_of_spark):
                single = copy.copy(node)
                single.names = [alias]
                yield single
        elif not isinstance(node, ast.Pass):
            yield node


def _definitions(body: list[ast.stmt]) -> Iterator[tuple[str, ast.FunctionDef]]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield node.name, node
        elif isinstance(node, ast.ClassDef):
            methods = (x for x in node.body if isinstance(x, ast.FunctionDef))
            yield from ((f"{node.name}.{x.name}", x) for x in methods)


class Module:
    def __init__(self, root: Path, file: str) -> None:
        self.file, self.error = file, ""
        self.is_notebook = notebooks.is_notebook(path := root / file)
        try:
            text = notebooks.source(path) if self.is_notebook else path.read_bytes()
            written, body = ast.parse(text, file).body, _stripped(ast.parse(text, file)).body
        except (SyntaxError, ValueError, RecursionError, FlowlawError) as error:
            self.error = str(error)
            written = body = [ast.Expr(ast.Constant(path.read_bytes()))]
        self.statements = [Statement(node, file, i) for i, node in enumerate(_singly(body))]
        self.binders: dict[str, list[Statement]] = defaultdict(list)
        self.effects: list[Statement] = []  # what importing it does besides binding names
        self.definitions = dict(_definitions(written))
        for statement in self.statements:
            if not is_main_guard(statement.node):
                self._note(statement)

    def _note(self, statement: Statement) -> None:
        node = statement.node
        for name in _bound(node):
            self.binders[name].append(statement)
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            self.effects += [statement] * changes_something(node)
        elif not isinstance(node, (ast.Import, ast.ImportFrom, *_DEFINITIONS)):
            self.effects.append(statement)
