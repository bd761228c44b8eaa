"""A script that writes tables may print as others log. Rewording that is no change of result."""

import ast
import builtins
import re
from collections import Counter

from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.python import loader

_WRITES = re.compile(
    r"\.(write|writeTo|writeStream|merge|to_sql)\b|\bwrite_pandas\(|(?i:(insert|merge) into)"
)
_HOLDS_A_RESULT = re.compile(r"(?m)^ *(\w+) = .*\.(?:count|collect|first|head)\(\)")
_OF_TEXT = ("format", "strftime", "isoformat", "now", "upper", "lower", "join", "str")


def _is_message(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == "print"


def _computed(message: ast.AST, results: set[str]) -> set[str]:
    """Return its calls, and the variables that hold `results`."""
    nodes = list(ast.walk(message))
    calls = (x for x in nodes if isinstance(x, ast.Call) and not _is_message(x))
    found = {ast.dump(x) for x in calls if ast.unparse(x.func).rpartition(".")[2] not in _OF_TEXT}
    return found | {x.id for x in nodes if isinstance(x, ast.Name) and x.id in results}


def leave_out(inventor: Inventor) -> bool:
    """Silence the messages that only one revision has. Return whether there are any.

    If each revision computes something of its own for them, that may be a result which has changed.
    """
    sides = [[*filter(_is_message, ast.walk(ast.parse(text)))] for text in inventor.texts]
    before, after = (Counter(map(ast.dump, own)) for own in sides)
    held = set.intersection(*({*_HOLDS_A_RESULT.findall(text)} for text in inventor.texts))
    ours, theirs = (Counter(y for x in own for y in _computed(x, held)) for own in sides)
    lost, gained = ours - theirs, theirs - ours
    results = {*lost, *gained} if lost and gained else set()
    messages = (x for own in sides for x in own if not _computed(x, held) & results)
    changed = {x for x in map(ast.dump, messages) if before[x] != after[x]}
    if not changed or not all(map(_WRITES.search, inventor.texts)):
        return False

    def edit(tree: ast.Module, _file: str) -> None:
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and _is_message(node) and ast.dump(node) in changed:
                node.func = ast.Name("_flowlaw_quiet", ast.Load())

    vars(builtins)["_flowlaw_quiet"] = lambda *_given, **_named: None
    loader.edit_with(edit)
    return True
