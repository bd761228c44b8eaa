"""A program as the text of its file. A rewrite edits that text, and the result is what runs."""

import ast
import difflib
import io
import itertools
import linecache
import os
import re
import textwrap
import types
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from flowlaw.generators.rewriting.rule import Proposal
from flowlaw.spec.errors import Location
from flowlaw.spec.python.reachability import functions_within_reach
from flowlaw.spec.python.source import FunctionNode, nested_code, syntax_of

WIDTH = 100
Patch = tuple[int, int, str]  # the text between two offsets in bytes, and what replaces it


@dataclass(frozen=True)
class Change:
    """Neighbouring lines that a rewrite changes."""

    where: Location
    before: str
    after: str


@dataclass(frozen=True)
class Source:
    original: types.FunctionType
    text: str

    @classmethod
    def of(cls, function: Any) -> "Source | None":
        if not isinstance(function, types.FunctionType) or syntax_of(function) is None:
            return None
        source = cls(function, _file_of(function))
        return source if function.__code__ in _namesakes(source.text, function) else None

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.text)

    @cached_property
    def function(self) -> types.FunctionType:
        """The program in this text. Nothing else in the file is run again."""
        old, original = _file_of(self.original), self.original
        if self.text == old:
            return original
        name = os.path.basename(original.__code__.co_filename).strip("<>")
        file = f"<rewritten {name} {len(linecache.cache)}>"
        linecache.cache[file] = len(self.text), None, io.StringIO(self.text).readlines(), file
        helpers = self._affected_helpers(old) - {original.__qualname__}
        namespace = dict(original.__globals__) if helpers else original.__globals__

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

    def editable(self) -> list[ast.AST]:
        """Return what `function` makes anew: the program, and the module's plain functions."""
        line = self.function.__code__.co_firstlineno
        functions = (x for x in ast.walk(self.tree) if isinstance(x, FunctionNode))
        helpers = (x for x in self.tree.body if isinstance(x, ast.FunctionDef))
        return [
            *(x for x in functions if _first_line(x) == line),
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
        file = self.original.__code__.co_filename
        edited = {line + 1 for _, a, b, _, _ in self._edits for line in range(a, b)}
        for function in functions_within_reach(self.function):
            code = function.__code__
            if code.co_filename == file and any(x[0] in edited for x in code.co_positions()):
                return function.__qualname__
        return None

    @cached_property
    def _edits(self) -> list[tuple[str, int, int, int, int]]:
        old, new = lines_of(_file_of(self.original)), lines_of(self.text)
        edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        return [edit for edit in edits if edit[0] != "equal"]

    def changes(self) -> list[Change]:
        old, new = lines_of(_file_of(self.original)), lines_of(self.text)
        file = self.original.__code__.co_filename
        return [
            Change(Location(file, a + 1), "\n".join(old[a:b]), "\n".join(new[c:d]))
            for _, a, b, c, d in self._edits
        ]

    # Editing

    def rewritten(self, proposal: Proposal) -> "Source":
        step = proposal.step
        dropped = [x.assignment for x in proposal.absorbs if x.assignment and x.readers == 1]
        patches = [self._inserted(*prelude) for prelude in proposal.preludes.items()]
        if step.assignment and proposal.after == str(step):
            dropped.append(step.assignment)
        else:
            patches.append(self._replaced(step.node, proposal.after))
        patches += [(self._starts[x.lineno - 1], self._starts[end_of(x)[0]], "") for x in dropped]
        data = self.text.encode()
        for start, end, text in sorted(set(patches), reverse=True):
            data = data[:start] + text.encode() + data[end:]
        return replace(self, text=data.decode())

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.text.encode().splitlines(keepends=True)))]

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + column

    def _inserted(self, statement: ast.stmt, lines: str) -> Patch:
        start = self._starts[statement.lineno - 1]
        return start, start, textwrap.indent(f"{lines}\n", self._indent(statement))

    def _indent(self, node: ast.stmt | ast.expr) -> str:
        line = self.text.encode()[self._starts[node.lineno - 1] :].decode()
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _replaced(self, node: ast.expr, after: str) -> Patch:
        """Keep the start of a chain that stays as it is, and the user's way to break its lines."""
        new = ast.parse(after, mode="eval").body
        start, end = self._offset(node.lineno, node.col_offset), self._offset(*end_of(node))
        links = {ast.dump(link): link for link in _links(node)}
        calls: list[str] = []
        for link in _links(new):
            if kept := links.get(ast.dump(link)):
                cut = self._offset(*end_of(kept))
                if gap := re.match(rb"([\s\\]*)\.", self.text.encode()[cut:end]):
                    joined = "".join(gap[1].decode() + call for call in calls)
                    if gap[1] or end_of(kept)[1] + len(joined) <= WIDTH:
                        return cut, end, joined
            if inner := _receiver(link):
                calls.insert(0, ast.unparse(link).removeprefix(ast.unparse(inner)))
        if node.col_offset + len(after) <= WIDTH or not all(x[0] == "." for x in calls or ["?"]):
            return start, end, after
        indent = self._indent(node)
        rows = [ast.unparse(link) + calls[0], *calls[1:]]
        if node.col_offset == len(indent) and node.lineno < end_of(node)[0]:
            if self.text.encode()[:start].rstrip().endswith(b"("):
                return start, end, f"\n{indent}".join(rows)
        return start, end, "".join(["(\n", *(f"{indent}    {x}\n" for x in rows), indent, ")"])


def lines_of(text: str) -> list[str]:
    """Split as Python does. `splitlines` also splits at characters that a string may hold."""
    return text.split("\n") if text else []


def end_of(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))


def _holds(statement: ast.stmt, line: int) -> bool:
    return _first_line(statement) <= line <= end_of(statement)[0]


def _text_of(statement: ast.stmt, lines: list[str]) -> str:
    return "\n".join(lines[statement.lineno - 1 : statement.end_lineno])


def _receiver(node: ast.expr) -> ast.expr | None:
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    return node.func.value if is_method else None  # type: ignore[attr-defined]


def _links(node: ast.expr | None) -> Iterator[ast.expr]:
    """Yield a chain of method calls, and each shorter chain that it starts with."""
    while node is not None:
        yield node
        node = _receiver(node)


def _file_of(function: types.FunctionType) -> str:
    return "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))


def _namesakes(text: str, function: types.FunctionType, file: str = "") -> list[types.CodeType]:
    """Return the code of each function in `text` that has the qualified name of `function`."""

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = compile(text, file or function.__code__.co_filename, "exec", dont_inherit=True)
    return [
        code for code in nested_code(module) if code.co_qualname == function.__code__.co_qualname
    ]
