"""The statements inside functions that only one revision of a job has."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from flowlaw.diff.discovery.dependencies import Reach

Lines = tuple[str, int, int]  # a file, and the first and last line of a statement
Edits = tuple[tuple[Lines, ...], tuple[Lines, ...]]
_MESSAGE = re.compile(r"(?i)print\(|[\w.]*log\w*\.\w+\(")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def _heads(node: ast.AST, place: str) -> Iterator[tuple[str, ast.AST]]:
    """Yield each statement, spelled with its place in the others and without its own blocks."""
    inner = [(name, x) for name in _BLOCKS for x in getattr(node, name, ())]
    head = ast.unparse(node)
    if inner:
        head = head[: head.find(":\n")]
    yield f"{place}{head}", node
    for name, child in inner:
        yield from _heads(
            child, f"{place}{type(node).__name__} {getattr(node, 'name', '')} {name}:"
        )


def _is_aside(text: str, node: ast.AST) -> bool:
    """Messages and the handling of errors need not run for a check to be worth something."""
    is_message = isinstance(node, ast.Expr) and _MESSAGE.match(ast.unparse(node))
    return bool(is_message or isinstance(node, ast.Raise | ast.Try) or " handlers:" in text)


def edits(old: Reach, new: Reach, job: str | None) -> Edits:
    """Return none if something has changed that is computed when a file is loaded."""
    sides = [
        [
            (text, statement, node)
            for statement in sorted(reach.statements, key=lambda x: (x.file, x.order, x.text))
            for text, node in _heads(statement.node, "")
            if not isinstance(node, ast.Import | ast.ImportFrom | ast.Pass)
        ]
        for reach in (old, new)
    ]
    before, after = (Counter(text for text, _, _ in side) for side in sides)
    functions = (x for side in sides for _, x, _ in side if hasattr(x.node, "name"))
    called = set[str]().union(*(x.words for x in set(functions)))
    found: tuple[list[Lines], list[Lines]] = [], []
    for side, own, other, lines in zip(sides, (before, after), (after, before), found, strict=True):
        for text, statement, node in (x for x in side if own[x[0]] > other[x[0]]):
            is_inside = text.startswith("FunctionDef ") or " body:FunctionDef " in text
            if not is_inside or isinstance(node, ast.FunctionDef | ast.ClassDef):
                return (), ()
            # A function that is only registered somewhere at import may be no part of this job.
            owner = getattr(statement.node, "name", "")
            if _is_aside(text, node):
                continue
            if isinstance(node, ast.stmt) and (not job or owner in (*called, *job.split("."))):
                body = getattr(node, "body", None)
                last = max(node.lineno, body[0].lineno - 1) if body else node.end_lineno
                lines.append((statement.file, node.lineno, last or node.lineno))
    return tuple(found[0]), tuple(found[1])
