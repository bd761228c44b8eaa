"""Steps as readable source, in the user's own words where these can be found."""

import ast
import functools
import linecache
import types
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.spec.errors import Location, function_name
from flowlaw.spec.source import syntax_of


@dataclass(frozen=True)
class Call:
    receiver: str
    method: str
    arguments: tuple[str, ...] = ()
    keywords: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        given = [*self.arguments, *(f"{name}={text}" for name, text in self.keywords)]
        return f"{self.receiver}.{self.method}({', '.join(given)})"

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
        for node in _nodes(self.file):
            if isinstance(node, ast.Call) and self._is_end_of(node):
                owner = getattr(node.func, "value", None)
                return Call(
                    owner.id if isinstance(owner, ast.Name) else "rdd",
                    getattr(node.func, "attr", None) or ast.unparse(node.func),
                    tuple(map(ast.unparse, node.args)),
                    tuple((x.arg, ast.unparse(x.value)) for x in node.keywords if x.arg),
                )
        return None

    def _is_end_of(self, node: ast.expr) -> bool:
        return (node.end_lineno, node.end_col_offset) == (self.end_line, self.end_column)

    def loop(self) -> tuple[Location, str] | None:
        """Return the line and the header of the innermost loop that this call stands in."""
        loops = [
            node
            for node in _nodes(self.file)
            if isinstance(node, ast.For | ast.While)
            and node.body[0].lineno <= (self.end_line or 0) <= (node.body[-1].end_lineno or 0)
        ]
        if not loops:
            return None
        loop = max(loops, key=lambda node: node.lineno)
        return Location(self.file, loop.lineno), ast.unparse(loop).partition("\n")[0]


@functools.lru_cache(maxsize=256)
def _positions(code: types.CodeType, file: str) -> list[Any]:
    return list(code.co_positions())


def _nodes(file: str) -> list[ast.AST]:
    return _parsed("".join(linecache.getlines(file)))


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return []


def function_text(function: Any) -> str:
    if isinstance(function, types.MethodType):
        return f"{function_name(function.__self__)}().{function.__name__}"
    node = syntax_of(function) if isinstance(function, types.FunctionType) else None
    if isinstance(node, ast.Lambda):
        return ast.unparse(node)
    return function_name(function).replace("<lambda>", "f")


def applied(function: str, arguments: str) -> str:
    return f"({function})({arguments})" if " " in function else f"{function}({arguments})"


def on_result(function: str, change: str) -> str:
    """Return a lambda that calls `function` and puts its result at the {0} of `change`."""
    node = ast.parse(function.lstrip("*"), mode="eval").body
    if isinstance(node, ast.Lambda):
        head, result = f"lambda {ast.unparse(node.args)}", ast.unparse(node.body)
    else:
        head, result = "lambda x", applied(function, "x")
    return ast.unparse(ast.parse(f"{head}: {change.format(f'({result})')}"))
