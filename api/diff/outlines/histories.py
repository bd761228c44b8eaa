"""What other code may have changed before a function is called. From then on it is unknown."""

import ast
import inspect
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from flowlaw.diff.discovery import scopes
from flowlaw.diff.discovery.modules import chain_of, is_main_guard
from flowlaw.diff.outlines import unknowns
from flowlaw.diff.outlines.excerpts import CHANGING, CONSTRUCTORS
from flowlaw.diff.outlines.forms import form
from flowlaw.diff.outlines.terms import give_up, term
from flowlaw.diff.outlines.traces import Run

Path = tuple[str, ...]  # a variable, and the attributes that lead on from it


class History:
    """Only the `names` that a job spells can matter to it. Its `users` are other files."""

    def __init__(self, run: Run, names: frozenset[str], users: Sequence[ast.Module]) -> None:
        self._run, self._names = run, names
        self._seen: set[int] = set()
        nodes = (x for source in run.sources.values() for x in source.nodes)
        statements = (x for x in nodes if isinstance(x, ast.stmt))
        later = [x for x in statements if isinstance(x, ast.FunctionDef) or is_main_guard(x)]
        changers = {x.name for x in later if isinstance(x, ast.FunctionDef) and _changes_input(x)}
        self._variables, self._attributes = set[str](), set[str]()
        for code in later:
            own = scopes.own_names(code) if isinstance(code, ast.FunctionDef) else ()
            is_new = getattr(code, "name", "") in CONSTRUCTORS
            for first, *rest in _changed(code, changers):
                self._variables.update([first] * (first not in own))
                self._attributes.update(() if is_new and first == "self" else rest)
            self._variables.update(() if own or hasattr(code, "name") else scopes.assigned(code))
            shared = (x for x in ast.walk(code) if isinstance(x, ast.Global))
            self._variables.update(name for x in shared for name in x.names)
        for user in users:
            imports = (x for x in ast.walk(user) if isinstance(x, ast.alias))
            imported = {x.asname or x.name: x.name for x in imports}
            for first, *rest in _changed(user, changers):
                self._variables.add(imported.get(first, first * ("*" in imported)))
                self._attributes.update(rest[first == "self" :])
                if "*" in rest and first.isidentifier():  # any attribute of what it has imported
                    self._attributes.update(names if first in imported else ())

    def forget_globals(self, homes: dict[str, dict[str, Any]]) -> None:
        """`homes` are the namespaces of the job's files."""
        for file, home in homes.items():
            for name in sorted((self._variables | self._attributes) & self._names & {*home}):
                first = home[name]
                if not (unknowns.is_unknown(first) or inspect.ismodule(first)):
                    home[name] = self._unknown(f"{file}:{name}", first)
                    for other in homes.values() if type(first) in (list, dict) else ():
                        other.update({x: home[name] for x, y in other.items() if y is first})
            for name in sorted(self._names & {*home}):
                self._forget_within(home[name], f"{file}:{name}")

    def forget_attributes(self, instance: Any) -> None:
        """A method may also set one that its object was made without."""
        if "setattr" in self._names:
            give_up()
        self._forget_within(instance, "self", self._attributes & self._names)

    def _forget_within(self, value: Any, label: str, more: Iterable[str] = ()) -> None:
        cls = value if issubclass(type(value), type) else type(value)
        if cls not in self._run.classes or id(value) in self._seen:
            return
        self._seen.add(id(value))
        for name in sorted(self._names & {*getattr(value, "__dict__", ()), *vars(cls), *more}):
            first = inspect.getattr_static(value, name, None)
            if name not in self._attributes:
                self._forget_within(first, f"{label}.{name}")
            elif cls is value:
                setattr(cls, name, self._unknown(f"{label}.{name}", first))
            else:
                vars(value)[name] = self._unknown(f"{label}.{name}", first)

    def _unknown(self, label: str, first: Any) -> Any:
        self._run.note(term("starts", label, form(self._run, first)), changes=False)
        return unknowns.variable(label, "", self._run)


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
            name = node.args[1].value if isinstance(node.args[1], ast.Constant) else "*"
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
