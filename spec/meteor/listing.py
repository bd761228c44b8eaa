"""Python source that is laid out line for line like its script.

Tracebacks, blame and the lifter all name a line of Python, which is thus the script's line too.
"""

import ast
import linecache
import re
from pathlib import Path
from typing import Any

from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.meteor.syntax import lines_of

# Some releases of CPython 3.12 and 3.13 crash when they compile over 20 nested comprehensions.
DEEPEST_LOOP = 16


def mark(line: int) -> str:
    """Return a note that the code after it stems from `line`. No `repr` holds such a note."""
    return f"\0{line}\0"


def _laid_out(code: str) -> str:
    reached = 1

    def advance(note: re.Match[str]) -> str:
        nonlocal reached
        before, reached = reached, max(reached, int(note[1]))
        return " \\\n" * (reached - before)

    return re.sub("\0([0-9]+)\0", advance, code) + "\n"


class _Listing(list[str]):
    """Read whole, as by the lifter, this is the Python. A single line is quoted from the script."""

    def __init__(self, python: str, script: str) -> None:
        self._script = lines_of(script)
        lines = lines_of(python)
        super().__init__(lines + ["\n"] * (len(self._script) - len(lines)))

    def __getitem__(self, index: Any) -> Any:
        is_quote = isinstance(index, int) and index < len(self._script)
        return self._script[index] if is_quote else super().__getitem__(index)


def _require_shallow_loops(python: str, file: str) -> None:
    stack: list[tuple[ast.AST, int]] = [(ast.parse(python, file), 0)]
    while stack:
        node, depth = stack.pop()
        if isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp):
            if (depth := depth + 1) > DEEPEST_LOOP:
                message = f"loops over arrays, such as [*], nest at most {DEEPEST_LOOP} deep"
                raise FlowlawError(message, Location(file, node.lineno))
        stack += [(child, depth) for child in ast.iter_child_nodes(node)]


def execute(code: str, path: Path, script: str, namespace: dict[str, Any]) -> None:
    """Run `code`, which is one logical line with marks in it, as if it stood in `path`."""
    python, file = _laid_out(code), str(path)
    _require_shallow_loops(python, file)
    exec(compile(python, file, "exec", dont_inherit=True), namespace)
    linecache.cache[file] = len(python), None, _Listing(python, script), file
