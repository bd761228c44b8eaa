"""Whether a proof of a script for one choice of its arguments or widgets holds for all."""

import ast
import re
from collections.abc import Iterator, Sequence

from flowlaw.diff.discovery import scopes
from flowlaw.diff.discovery.modules import is_main_guard

_PARSES = re.compile(
    r"(?m)^ *(import|from) (argparse|optparse|click|typer|docopt|fire)\b|from sys import argv"
    r"|dbutils\.widgets\.get|getArgument\("
)
_TAKES_PATHS = ("textFile", "saveAsTextFile")
_PLACES = re.compile(r"argv\[(\d)(?::(\d))?\]")
_FORKS = (ast.If, ast.IfExp, ast.Try, ast.BoolOp, ast.For, ast.While)
_USAGE = re.compile(r"if len\(sys\.argv\) (!=|<) \d:\n(    print.*\n)*    (sys\.)?exit\(.*\)")


def are_read(text: str) -> bool:
    return "sys.argv" in text or bool(_PARSES.search(text))


def only_name_files(texts: Sequence[str]) -> bool:
    """Return whether the revisions only print their arguments, and read or save under them."""
    if any(map(_PARSES.search, texts)):
        return False
    old, new = map(_Uses, texts)
    are_alike = old.usages == new.usages and new.places <= old.places
    return are_alike and old.are_harmless() and new.are_harmless()


class _Uses:
    """A name that holds an argument anywhere is taken to hold one everywhere."""

    def __init__(self, text: str) -> None:
        nodes = list(ast.walk(ast.parse(text)))
        usage = [x for x in nodes if isinstance(x, ast.If) and _USAGE.fullmatch(ast.unparse(x))]
        left_out = {y for x in usage for y in ast.walk(x)}
        self._nodes = [x for x in nodes if x not in left_out]
        self._parents = {y: x for x in nodes for y in ast.iter_child_nodes(x)}
        self._functions = [x for x in nodes if isinstance(x, ast.FunctionDef)]
        self.usages = [*map(self._with_all_before, usage)]
        self.places = {
            y for x in _PLACES.findall(text) for y in range(int(x[0]), int(x[1] or int(x[0]) + 1))
        }

    def _with_all_before(self, usage: ast.If) -> list[str]:
        block = getattr(self._parents[usage], "body", [])
        first = block[: block.index(usage)] if usage in block else block
        steps = (x for x in first if not (hasattr(x, "name") or hasattr(x, "names")))
        return [*map(ast.unparse, (*steps, usage))]

    def _is_always_read(self, use: ast.AST) -> bool:
        if (parent := self._parents.get(use)) is None:
            return True
        is_a_fork = isinstance(parent, _FORKS) and not is_main_guard(parent)
        return not is_a_fork and self._is_always_read(parent)

    def are_harmless(self) -> bool:
        pending: list[ast.AST] = [x for x in self._nodes if getattr(x, "attr", "") == "argv"]
        if not all(map(self._is_always_read, pending)):
            return False
        seen = set[str]()
        for use in pending:
            if (names := self._holders(use)) is None:
                return False
            pending += self._reads(names - seen)
            seen |= names
        return True

    def _reads(self, names: set[str]) -> Iterator[ast.Name]:
        each = (x for x in self._nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load))
        return (x for x in each if x.id in names)

    def _holders(self, use: ast.AST) -> set[str] | None:
        """Return the variables that get the value of `use`, or None if it may decide anything."""
        match parent := self._parents[use]:
            case ast.Subscript(ast.Attribute() as whole, place) if whole is use:
                is_fixed = re.fullmatch(r"\d(:\d)?", ast.unparse(place))
                return self._holders(parent) if is_fixed else None
            case ast.Assign([ast.Name() | ast.Tuple() as target]):
                return {*scopes.assigned(target)}
            case ast.FormattedValue():
                return set() if self._is_printed(self._parents[parent]) else None
            case ast.Call(ast.Attribute(ast.Constant(), "format")):
                return set() if self._is_printed(parent) else None
            case ast.Call(ast.Attribute(_, name), [first, *_]) if first is use:
                return set() if name in _TAKES_PATHS else None
            case ast.Call(ast.Name(name), given) if use in given:
                own = [scopes.parameters(x) for x in self._functions if x.name == name]
                if own or name == "print":
                    return {x.arg for each in own for x in each[given.index(use) :][:1]}
        return None

    def _is_printed(self, text: ast.AST) -> bool:
        return getattr(getattr(self._parents[text], "func", None), "id", "") == "print"
