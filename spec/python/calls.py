"""Calls as text: how one is written, and which one in a file a frame is making."""

import ast
import copy
import functools
import linecache
import types
from collections.abc import Iterable
from dataclasses import dataclass, replace
from keyword import iskeyword
from typing import Any

from flowlaw.spec.errors import Location


def is_name(text: str) -> bool:
    return text.isidentifier() and not iskeyword(text)


Keyword = tuple[str | None, str]  # without a name, it is a mapping to unpack


def call_text(callee: str, arguments: Iterable[str], keywords: Iterable[Keyword] = ()) -> str:
    def keyword(name: str | None, text: str) -> str:
        if name is None:
            return f"**{text}"
        return f"{name}={text}" if is_name(name) else f"**{{{name!r}: {text}}}"

    return f"{callee}({', '.join([*arguments, *(keyword(*pair) for pair in keywords)])})"


@dataclass(frozen=True)
class Call:
    receiver: str
    method: str
    arguments: tuple[str, ...] = ()
    keywords: tuple[Keyword, ...] = ()

    @classmethod
    def of(cls, node: ast.Call) -> "Call":
        """Return the call without the chain before it. A receiver that has no name is `rdd`."""
        owner = getattr(node.func, "value", None)
        return cls(
            owner.id if isinstance(owner, ast.Name) else "rdd",
            getattr(node.func, "attr", None) or ast.unparse(node.func),
            tuple(map(ast.unparse, node.args)),
            tuple((x.arg, ast.unparse(x.value)) for x in node.keywords),
        )

    def __str__(self) -> str:
        return f"{self.receiver}.{self.link}"

    @property
    def link(self) -> str:
        """The call without its receiver, as in `filter(lambda x: x > 0)`."""
        return call_text(self.method, self.arguments, self.keywords)

    @property
    def unpacks(self) -> bool:
        """Whether a `*` or `**` hides which argument is which."""
        return any(x.startswith("*") for x in self.arguments) or None in dict(self.keywords)

    def argument(self, position: int, otherwise: str = "f") -> str:
        given = [*self.arguments, *(text for _, text in self.keywords)]
        return given[position] if position < len(given) else otherwise

    def with_argument(self, position: int, text: str) -> "Call":
        index = position - len(self.arguments)
        if 0 <= index < len(self.keywords):
            keywords = dict(self.keywords) | {self.keywords[index][0]: text}
            return replace(self, keywords=tuple(keywords.items()))
        arguments = (*self.arguments[:position], text, *self.arguments[position + 1 :])
        return replace(self, arguments=arguments)


@dataclass(frozen=True)
class CallSite:
    """Where a call's closing bracket stands, which tells apart the calls of one line."""

    file: str
    end_line: int | None
    end_column: int | None

    @classmethod
    def of(cls, frame: types.FrameType) -> "CallSite":
        _, line, _, column = _positions(frame.f_code, frame.f_code.co_filename)[frame.f_lasti // 2]
        return cls(frame.f_code.co_filename, line, column)

    def call(self) -> Call | None:
        node = _outline(self.file).calls.get((self.end_line, self.end_column))
        return Call.of(node) if node else None

    def loop(self) -> tuple[Location, str] | None:
        """Return the line and the header of the innermost loop that this call stands in."""
        if (loop := _outline(self.file).loops.get(self.end_line)) is None:
            return None
        header = copy.copy(loop)
        header.body, header.orelse = [], []
        return Location(self.file, loop.lineno), ast.unparse(header)


def assigned_name(where: Location | None) -> str | None:
    """Return the variable that the statement on a line assigns."""
    return _outline(where.file).names.get(where.line) if where else None


@functools.lru_cache(maxsize=256)
def _positions(code: types.CodeType, file: str) -> list[Any]:
    return list(code.co_positions())


class _Outline:
    """The calls of a file by their ends, and its innermost loops and assignments by their lines."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.calls: dict[tuple[int | None, int | None], ast.Call] = {}
        self.loops: dict[int | None, ast.For | ast.While] = {}
        self.names: dict[int, str] = {}
        try:
            tree = ast.parse("".join(lines))
        except (SyntaxError, ValueError):
            return
        for node in ast.walk(tree):  # outer nodes come first
            match node:
                case ast.Call():
                    self.calls[node.end_lineno, node.end_col_offset] = node
                case ast.For(body=body) | ast.While(body=body):
                    self.loops |= dict.fromkeys(_lines(body[0], body[-1]), node)
                case ast.Assign([ast.Name(name), *_]):
                    self.names |= dict.fromkeys(_lines(node, node), name)


_outlines: dict[str, _Outline] = {}


def _outline(file: str) -> _Outline:
    lines = linecache.getlines(file)
    if file not in _outlines or _outlines[file].lines is not lines:
        _outlines[file] = _Outline(lines)
    return _outlines[file]


def _lines(first: ast.stmt, last: ast.stmt) -> range:
    return range(first.lineno, (last.end_lineno or last.lineno) + 1)
