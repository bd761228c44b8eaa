"""A script that writes tables may print as others log. Rewording that is no change of result."""

import ast
import builtins
import re
from collections import Counter

from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.python import loader

_WRITES = re.compile(r"\.(write|writeTo|writeStream|merge)\b|(?i:(insert|merge) into)")
_OF_TEXT = ("format", "strftime", "isoformat", "now", "upper", "lower", "join", "str")


def _is_message(node: ast.AST) -> bool:
    """What a call in it computes may be a result."""
    match node:
        case ast.Call(ast.Name("print")):
            calls = (ast.unparse(x.func) for x in ast.walk(node) if isinstance(x, ast.Call))
            return all(x.rpartition(".")[2] in ("print", *_OF_TEXT) for x in calls)
    return False


def leave_out(inventor: Inventor) -> bool:
    """Silence the messages that only one revision has. Return whether there are any."""
    trees = (ast.walk(ast.parse(text)) for text in inventor.texts)
    before, after = (Counter(map(ast.dump, filter(_is_message, nodes))) for nodes in trees)
    changed = {x for x in before | after if before[x] != after[x]}
    if not changed or not all(map(_WRITES.search, inventor.texts)):
        return False

    def edit(tree: ast.Module, _file: str) -> None:
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and _is_message(node) and ast.dump(node) in changed:
                node.func = ast.Name("_flowlaw_quiet", ast.Load())

    vars(builtins)["_flowlaw_quiet"] = lambda *_given, **_named: None
    loader.edit_with(edit)
    return True
