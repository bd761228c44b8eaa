"""The text of a function or a script, which can be loaded again after an edit."""

import ast
import io
import linecache
import os
import types
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flowlaw.generators.rewriting.text import Text, end_of, first_line, lines_of
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.jobs.spark_imports import imports_redirected
from flowlaw.spec.python.reachability import functions_within_reach
from flowlaw.spec.python.source import FunctionNode, nested_code, syntax_of


@dataclass(frozen=True)
class ScriptSource(Text):
    original: Script

    @classmethod
    def of(cls, script: Script) -> "ScriptSource":
        return cls(script.path, script.text, script.text, script)

    @cached_property
    def script(self) -> Script:
        if self.text == self.old_text:
            return self.original
        return self.original.edited(self.text, _registered(self))

    @property
    def code_file(self) -> str:
        return self.script.path

    def editable(self) -> list[ast.AST]:
        return [self.tree]


@dataclass(frozen=True)
class Source(Text):
    original: types.FunctionType

    @classmethod
    def of(cls, function: Any) -> "Source | None":
        if not isinstance(function, types.FunctionType) or syntax_of(function) is None:
            return None
        file = function.__code__.co_filename
        text = "".join(linecache.getlines(file, function.__globals__))
        return (
            cls(file, text, text, function)
            if function.__code__ in _namesakes(text, function)
            else None
        )

    @property
    def code_file(self) -> str:
        return self.function.__code__.co_filename

    @cached_property
    def function(self) -> types.FunctionType:
        """The program in this text, for the stand-ins."""
        return self.loaded(imports_redirected)

    def loaded(
        self, importing: Callable[[], AbstractContextManager[Any]] = nullcontext
    ) -> types.FunctionType:
        """Return the program in this text. Of the rest of the file, only what is new is run."""
        old, original = self.old_text, self.original
        if self.text == old:
            return original
        file, added = _registered(self), self._added()
        helpers = self._affected_helpers(old) - {original.__qualname__}
        namespace = dict(original.__globals__) if helpers or added else original.__globals__
        if added:
            with importing():
                exec(compile(ast.Module(added, []), file, "exec", dont_inherit=True), namespace)

        def rebuilt(function: types.FunctionType) -> types.FunctionType:
            position = _namesakes(old, function).index(function.__code__)
            code = _namesakes(self.text, function, file)[position]
            cells = dict(
                zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            )
            closure = tuple(cells[name] for name in code.co_freevars)
            new = types.FunctionType(code, namespace, None, function.__defaults__, closure)
            new.__kwdefaults__, new.__annotations__ = (
                function.__kwdefaults__,
                function.__annotations__,
            )
            return new

        namespace.update({name: rebuilt(namespace[name]) for name in helpers})
        return rebuilt(original)

    def _added(self) -> list[ast.stmt]:
        """Return the imports and classes that rewrites have given the module."""
        old = {ast.dump(statement) for statement in ast.parse(self.old_text).body}
        known = self.original.__globals__
        return [
            x
            for x in self.tree.body
            if ast.dump(x) not in old
            and (
                isinstance(x, ast.Import | ast.ImportFrom)
                or (isinstance(x, ast.ClassDef) and x.name not in known)
            )
        ]

    def editable(self) -> list[ast.AST]:
        """Return what `function` makes anew: the program, and the module's plain functions."""
        line = self.function.__code__.co_firstlineno
        functions = (x for x in ast.walk(self.tree) if isinstance(x, FunctionNode))
        helpers = (x for x in self.tree.body if isinstance(x, ast.FunctionDef))
        return [
            *(x for x in functions if first_line(x) == line),
            *(x for x in helpers if not (x.decorator_list or _holds(x, line))),
        ]

    def _affected_helpers(self, old_text: str) -> set[str]:
        """Return the module's functions that were edited, or that the program reaches them by."""
        old, old_lines, lines = ast.parse(old_text), lines_of(old_text), lines_of(self.text)
        before = {_text_of(node, old_lines) for node in old.body}
        homes = {x.name: x for x in self.tree.body if isinstance(x, ast.FunctionDef)}
        line = self.original.__code__.co_firstlineno
        own = {getattr(x, "name", "") for x in old.body if _holds(x, line)}
        found = {name for name, node in homes.items() if _text_of(node, lines) not in before} - own
        reads = {k: {getattr(x, "id", "") for x in ast.walk(node)} for k, node in homes.items()}
        while callers := {name for name in homes.keys() - found - own if reads[name] & found}:
            found |= callers
        scope, file = self.original.__globals__, self.original.__code__.co_filename
        codes = {name: getattr(scope.get(name), "__code__", None) for name in found}
        return {k for k, x in codes.items() if x and (x.co_filename, x.co_name) == (file, k)}

    def unedited_use(self) -> str | None:
        """Return a function that this text edits, if the program can still reach its old code.

        That happens by way of a class or a container, which `function` does not make anew.
        """
        file, edited = self.file, self.edited_lines
        for function in functions_within_reach(self.function):
            code = function.__code__
            if code.co_filename == file and any(x[0] in edited for x in code.co_positions()):
                return function.__qualname__
        return None


def _registered(source: Text) -> str:
    """Return a file name under which tracebacks and the lifter find the edited text."""
    file = f"<rewritten {os.path.basename(source.file).strip('<>')} {hash(source.text) % 16**12:x}>"
    linecache.cache[file] = len(source.text), None, io.StringIO(source.text).readlines(), file
    return file


def _holds(statement: ast.stmt, line: int) -> bool:
    return first_line(statement) <= line <= end_of(statement)[0]


def _text_of(statement: ast.stmt, lines: list[str]) -> str:
    return "\n".join(lines[statement.lineno - 1 : statement.end_lineno])


def _namesakes(text: str, function: types.FunctionType, file: str = "") -> list[types.CodeType]:
    """Return the code of each function in `text` that has the qualified name of `function`."""

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = compile(text, file or function.__code__.co_filename, "exec", dont_inherit=True)
    return [
        code for code in nested_code(module) if code.co_qualname == function.__code__.co_qualname
    ]
