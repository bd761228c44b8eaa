"""Whether a proof of a script for one choice of its arguments or widgets holds for all."""

import ast
import re
from collections.abc import Iterator, Sequence

from flowlaw.diff.discovery import scopes

READS_COMMAND_LINE = re.compile(
    r"\b(argv|argparse|optparse|click|typer|docopt|fire|widgets|getArgument)\b"
)
_TAKES_PATHS = ("textFile", "saveAsTextFile")
_USAGE = re.compile(r"if len\(sys\.argv\) (!=|<) \d:\n(    print.*\n)*    (sys\.)?exit\(.*\)")


def only_name_files(texts: Sequence[str]) -> bool:
    """Return whether the revisions only print their arguments, and read or save under them."""
    usages = [[x[0] for x in _USAGE.finditer(_flush(text))] for text in texts]
    return usages[0] == usages[-1] and all(_Uses(text).are_harmless() for text in texts)


def _flush(text: str) -> str:
    tests = (x for x in ast.walk(ast.parse(text)) if isinstance(x, ast.If))
    return "\n".join(map(ast.unparse, tests))


class _Uses:
    """A name that holds an argument anywhere is taken to hold one everywhere."""

    def __init__(self, text: str) -> None:
        nodes = list(ast.walk(ast.parse(text)))
        usage = (x for x in nodes if isinstance(x, ast.If) and _USAGE.fullmatch(ast.unparse(x)))
        left_out = {y for x in usage for y in ast.walk(x)}
        self._nodes = [x for x in nodes if x not in left_out]
        self._parents = {y: x for x in nodes for y in ast.iter_child_nodes(x)}
        self._functions = [x for x in nodes if isinstance(x, ast.FunctionDef)]

    def are_harmless(self) -> bool:
        words = (x for x in self._nodes if isinstance(x, ast.Name | ast.Attribute | ast.alias))
        pending = [x for x in words if READS_COMMAND_LINE.fullmatch(_word(x))]
        if any(ast.unparse(x) != "sys.argv" for x in pending):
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


def _word(node: ast.Name | ast.Attribute | ast.alias) -> str:
    return getattr(node, "id", "") or getattr(node, "attr", "") or getattr(node, "name", "")
