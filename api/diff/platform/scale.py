"""A job that makes a great many rows of its own in Python is run on a few, in both revisions."""

import ast
import builtins
import functools
import re
from collections.abc import Callable
from typing import Any

from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.python import loader

LABEL, LONG, FEW = "a long range", 1000, 20
TOO_MUCH = re.compile(r"did not end in time|no example finished|too many to try")
_LARGE = re.compile(r"(?<![\w.'])\d{4,}\b(?!')")
_MAKES_ROWS = re.compile(r"createDataFrame\(|parallelize\(")
_COUNT = re.compile(
    r"(?i)(\brange\((\d+, )?|\b(n|(n|num|number)_\w+|\w*(rows|records|samples))(: int)? ?= ?)\d{4,}"
)


def is_called_for(text: str) -> bool:
    return bool(_COUNT.search(text))


def _cut(inventor: Inventor, make: Callable[..., Any]) -> Callable[..., Any]:
    def shorter(*given: Any) -> Any:
        whole = make(*given)
        is_long = isinstance(whole, range) and len(whole) >= LONG and LABEL in inventor.made
        return whole[: FEW + len(whole) % 11] if is_long else whole  # one more or less still shows

    return shorter


def _edit(tree: ast.Module, _file: str) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "range" and not node.keywords:
            node.func = ast.Call(ast.Name("_flowlaw_cut", ast.Load()), [node.func], [])


def _sizes(text: str) -> list[str]:
    """Return each use of a size. One that is not cut would no longer fit those that are."""
    ranges = re.findall(r"(?<![\w.])range\(([^()]*)", text)
    names = set(re.findall(r"[A-Za-z_]\w*", " ".join(ranges)))
    uses = [word for word in re.findall(r"\w+", text) if word in names]
    return sorted([*_LARGE.findall(text), *ranges, *uses])


def hides_a_change(inventor: Inventor) -> bool:
    """Return whether the revisions differ in their sizes. Cut ones can then only refute."""
    before, after = map(_sizes, inventor.texts)
    return before != after


def install(inventor: Inventor) -> bool:
    """Return whether that may help."""
    if hasattr(builtins, "_flowlaw_cut") or not _MAKES_ROWS.search(inventor.text):
        return False
    vars(builtins)["_flowlaw_cut"] = functools.partial(_cut, inventor)
    loader.edit_with(_edit)
    inventor.note(LABEL, f"about {FEW} numbers")
    return True
