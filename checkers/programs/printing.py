"""What a script prints of the values that it has read, while a proof traces it.

Such a value prints as a number that stands for it. That is allowed only where the source shows that
the text goes straight to the output, so equal texts with equal values print the same.
"""

import ast
import dis
import functools
import linecache
import re
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from flowlaw.spec.errors import is_user_frame

Position = tuple[int | None, ...]
FIRST_TOKEN = 739_104_628_551_000_000
TOKEN = re.compile(rf"{FIRST_TOKEN // 10**6}\d{{6}}")
_PLAIN_PERCENT = re.compile(r"([^%]|%[sdir%])*")


def user_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_user_frame(frame):
        frame = frame.f_back
    return frame


def position_of(node: Any) -> Position:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def position_at(frame: FrameType) -> Position:
    return list(frame.f_code.co_positions())[frame.f_lasti // 2]


@functools.lru_cache(maxsize=16)
def tree_of(source: str) -> ast.Module:
    return ast.parse(source)


def source_at(frame: FrameType) -> str:
    return "".join(linecache.getlines(frame.f_code.co_filename))


def _is_text(node: ast.expr) -> bool:
    match node:
        case ast.Constant(str()) | ast.JoinedStr() | ast.Call(ast.Name("str" | "repr"), [_]):
            return True
        case ast.BinOp(ast.Constant(str(text)), ast.Mod()):
            return bool(_PLAIN_PERCENT.fullmatch(text))
        case ast.Call(ast.Attribute(ast.Constant(str(text)), "format")):
            return not re.search(r"\{[^}]*[!{]", text)
        case ast.BinOp(left, ast.Add(), right):
            return _is_text(left) or _is_text(right)
    return False


def _parts(node: ast.expr) -> Iterator[tuple[ast.expr, bool]]:
    """Yield the nodes that make a text, and the values that they show, which are leaves."""
    yield node, not _is_text(node)
    match node if _is_text(node) else None:
        case ast.BinOp(left, ast.Add(), right):
            yield from (*_parts(left), *_parts(right))
        case ast.BinOp(_, _, right):
            yield from ((x, True) for x in (right.elts if type(right) is ast.Tuple else [right]))
        case ast.Call(_, given, named):
            yield from ((x, True) for x in (*given, *(keyword.value for keyword in named)))
        case ast.JoinedStr(values):
            for value in (x for x in values if isinstance(x, ast.FormattedValue)):
                yield from ((value, False), (value.value, True))


def printed_by(node: ast.AST) -> list[tuple[ast.expr, bool]] | None:
    """Return the parts of a statement that only prints."""
    match node:
        case ast.Expr(ast.Call(ast.Name("print"), given, named) as call):
            fields = (x for x in ast.walk(call) if isinstance(x, ast.FormattedValue))
            pads_a_text = any(x.format_spec and x.conversion != -1 for x in fields)
            if not pads_a_text and all(x.arg in ("sep", "end", "flush") for x in named):
                return [(call, False), *(part for x in given for part in _parts(x))]
    return None


@functools.lru_cache(maxsize=16)
def _places(source: str) -> frozenset[tuple[Position, bool]]:
    each = (printed_by(node) or () for node in ast.walk(tree_of(source)))
    return frozenset((position_of(x), is_leaf) for parts in each for x, is_leaf in parts)


def is_printing() -> bool:
    """Return whether the user's code is making text that it prints at once."""
    if (frame := user_frame()) is None:
        return False
    places, position = _places(source_at(frame)), position_at(frame)
    if (
        position,
        True,
    ) in places:  # Python may compile `%` to fields that have their values' places
        operation = dis.opname[frame.f_code.co_code[frame.f_lasti]]
        is_own = any(
            isinstance(x, ast.JoinedStr) and position_of(x) == position
            for x in ast.walk(tree_of(source_at(frame)))
        )
        return operation in ("FORMAT_VALUE", "CONVERT_VALUE") and not is_own
    return (position, False) in places
