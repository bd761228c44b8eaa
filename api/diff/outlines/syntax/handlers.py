"""What the handlers and the end of a `try` can make of a failure."""

import ast
import re
from collections.abc import Sequence

from flowlaw.diff.restyling.logs import LEVELS

_FAILS = re.compile(r"raise\b(?! [\w.]*(Exit|Skip))|(sys\.)?exit\([1-9]\d*\)$")
# These calls leave nothing behind that tells how far a failed job has come.
_TIDY = re.compile(
    rf"""(?ix)(print|str|repr|len|type|round|traceback\.\w+|time\.\w+|perf_counter|[\w.]*\.now|.*\.format
      | ([\w.]*[._])?log(ger|ging)?\.({"|".join(LEVELS)}))\(.*
    | [\w.]+\.(stop|close|unpersist|dispose)\(\)"""
)
_ENDS_WELL = re.compile(r"(?<!sys)\.exit\(|\.Exit\b")  # by an exception, as in click
_NOTES_A_TIME = re.compile(r"\w+\[.*\] = .*(time|perf_counter|now)\(\)")
_PLAIN = (ast.Expr, ast.Assign, ast.If, ast.Pass)
_MAY_CATCH = re.compile(r"(?i)suppress|__exit__|retry|backoff|submit\(|Thread\(")


def leaps(block: Sequence[ast.AST]) -> bool:
    inside = (y for x in block for y in ast.walk(x))
    return any(isinstance(x, ast.Return | ast.Break | ast.Continue) for x in inside)


def only_fail(node: ast.Try) -> bool:
    """Return whether a failure in its body is a failure of the job, and no more than that."""
    may_end = any(_ENDS_WELL.search(ast.unparse(x)) for x in node.body)
    are_failures = all(_only_fails(x, may_end) for x in node.handlers)
    return are_failures and _only_tidies(node.finalbody, may_note=True)


def _only_fails(handler: ast.ExceptHandler, may_end: bool) -> bool:
    *first, last = handler.body
    meets_exits = not handler.type or re.search("BaseException|Exit", ast.unparse(handler.type))
    end = ast.unparse(last)
    return bool(
        end == "raise" or (_FAILS.match(end) and not (may_end or meets_exits))
    ) and _only_tidies(first)


def _only_tidies(block: Sequence[ast.stmt], may_note: bool = False) -> bool:
    """A block that also runs after a success `may_note` a time in a dict."""
    for node in (y for x in block for y in ast.walk(x)):
        if isinstance(node, ast.stmt) and not isinstance(node, _PLAIN):
            return False
        if isinstance(node, ast.Assign) and not all(type(x) is ast.Name for x in node.targets):
            if not (may_note and _NOTES_A_TIME.match(ast.unparse(node))):
                return False
        if isinstance(node, ast.Call) and not _TIDY.fullmatch(ast.unparse(node)):
            return False
        if getattr(node, "arg", "") == "file" and not ast.unparse(node).startswith("file=sys."):
            return False
    return True


def sort_errors(node: ast.Try) -> bool:
    """Return whether they may tell one error from another."""
    for handler in node.handlers:
        if handler.type and ast.unparse(handler.type) not in ("Exception", "BaseException"):
            return True
        if handler.name and not _only_tidies([x for x in handler.body if _spells(x, handler.name)]):
            return True
    return False


def _spells(node: ast.AST, name: str) -> bool:
    return any(getattr(x, "id", "") == name for x in ast.walk(node))


def may_catch(code: str) -> bool:
    """Return whether it can matter to `code` where one of its functions fails."""
    tries = [x for x in ast.walk(ast.parse(code)) if isinstance(x, ast.Try | ast.TryStar)]
    are_plain = all(isinstance(x, ast.Try) and only_fail(x) for x in tries)
    return bool(_MAY_CATCH.search(code)) or not are_plain
