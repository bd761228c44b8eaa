"""A job that makes a great many rows of its own is run on a few, in both revisions."""

import ast
import builtins
import re
from collections.abc import Callable
from typing import Any

from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.python import loader

LABEL, LONG, FEW = "a long range", 1000, 20
TOO_MUCH = re.compile(r"a range of over|did not end in time|no example finished")
_LARGE = re.compile(r"(?<![\w.'])\d{4,}\b(?!')")
_MAKES_ROWS = re.compile(r"createDataFrame\(|parallelize\(|\.range\(")
_COUNT = re.compile(
    r"(?i)(\brange\((\d+, )?|\b(n|(n|num|number)_\w+|\w*(rows|records|samples))(: int)? ?= ?)\d{4,}"
)


def is_called_for(text: str) -> bool:
    return bool(_COUNT.search(text))


def _cut(make: Callable[..., Any]) -> Callable[..., Any]:
    def shorter(*given: Any, **named: Any) -> Any:
        if named or not given or not all(type(x) is int for x in given[:3]):
            return make(*given, **named)
        if (count := len(whole := range(*given[:3]))) < LONG:
            return make(*given)
        few = whole[: FEW + count % 11]  # so that one row more or less still shows
        return make(few.start, few.stop, few.step, *given[3:])

    return shorter


def _edit(tree: ast.Module, _file: str) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "range":
            node.func = ast.Call(ast.Name("_flowlaw_cut", ast.Load()), [node.func], [])


def install(inventor: Inventor) -> bool:
    """Return whether that may help. If the revisions differ in their sizes, it would hide that."""
    before, after = (sorted(_LARGE.findall(text)) for text in inventor.texts)
    if LABEL in inventor.made or before != after or not _MAKES_ROWS.search(inventor.text):
        return False
    vars(builtins)["_flowlaw_cut"] = _cut
    loader.edit_with(_edit)
    inventor.note(LABEL, f"about {FEW} numbers")
    return True
