"""Leads a job down the other side of a test of its surroundings, such as whether a table exists."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from flowlaw.diff.discovery import notebooks
from flowlaw.diff.discovery.edits import Lines
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.python import loader

LABEL = "the outcomes of tests"
MOST_WAYS = 3
_LEAVES = re.compile(r"return|raise|continue|[\w.]*exit\(")
_ASKS = r"tableExists|isDeltaTable|getenv|environ|widgets\.get|weekday\(|today\(\)|parse_args\("


def _bare(test: ast.expr) -> tuple[str, bool]:
    """Return a test without its `not`, and whether it has one."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return ast.unparse(test.operand), True
    return ast.unparse(test), False


def _forks(tree: ast.AST) -> list[ast.If | ast.IfExp]:
    return [x for x in ast.walk(tree) if isinstance(x, ast.If | ast.IfExp)]


def _tests(text: str) -> list[str]:
    """Return the tests that ask about the surroundings, also through a variable or a function."""
    tree, asks = ast.parse(text), _ASKS
    for _ in range(2):
        names = set(re.findall(rf"(?m)^ *(\w+) = .*(?:{asks})", text))
        functions = (x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef))
        for x in functions:
            if re.search(rf"return .*(?:{asks})", ast.unparse(x)):
                names.add(x.name)
        names -= set(re.findall(r"(?m)^ *(\w+) = .*\b(?:spark|F|col)[.(](?!catalog)", text))
        asks = "|".join([_ASKS, *(rf"(?<![\w.']){x}\b" for x in sorted(names))])
    tests = (_bare(x.test)[0] for x in _forks(tree))
    return sorted(x for x in tests if re.search(asks, x) and not x.endswith(" None"))


def _way_to(file: str, line: int) -> Iterator[tuple[str, bool]]:
    """Yield how each test must go for a line to be run."""
    path = Path(file)
    source = notebooks.source(path) if notebooks.is_notebook(path) else path.read_bytes()
    for node in ast.walk(ast.parse(source)):
        blocks = (getattr(node, x, None) for x in ("body", "orelse"))
        for block in (x for x in blocks if isinstance(x, list) and _holds(x, line)):
            for fork in (x for x in block if isinstance(x, ast.If) and x.lineno < line):
                is_inside = _holds([fork], line)
                if is_inside or _LEAVES.match(ast.unparse(fork.body[-1])):
                    test, is_negated = _bare(fork.test)
                    yield test, _holds(fork.body, line) != is_negated


def _holds(block: list[ast.stmt], line: int) -> bool:
    return bool(block) and block[0].lineno <= line <= (block[-1].end_lineno or 0)


def turned(inventor: Inventor, missed: Sequence[Lines]) -> Iterator[None]:
    """Lead to each of the `missed` lines in turn, if both revisions make the same tests."""
    before, after = map(_tests, inventor.texts)
    ways = [{x: y for x, y in _way_to(*lines[:2]) if x in before} for lines in missed]
    ways = [x for i, x in enumerate(ways) if x and x not in ways[:i]]
    if before != after or not ways:
        return

    def edit(tree: ast.Module, _file: str) -> None:
        for fork in _forks(tree):
            test, is_negated = _bare(fork.test)
            if (truth := inventor.made.get(LABEL, {}).get(test)) is not None:
                fork.test = ast.copy_location(ast.Constant(truth != is_negated), fork.test)

    loader.edit_with(edit)
    for way in ways[:MOST_WAYS]:
        inventor.note(LABEL, way)
        yield
    del inventor.made[LABEL]
