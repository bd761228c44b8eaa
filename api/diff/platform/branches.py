"""Leads a job down the other side of a test of its surroundings, such as whether a table exists."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from flowlaw.diff.discovery import notebooks
from flowlaw.diff.discovery.edits import Lines
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.python import loader
from flowlaw.spec.relations.failures import reject

LABEL = "the outcomes of tests"
MOST_WAYS = 3
_LEAVES = re.compile(r"return|raise|continue|[\w.]*exit\(")
_ASKS = r"tableExists|isDeltaTable|getenv|environ|widgets\.get|weekday\(|today\(\)|parse_args\("
_ASKS += r"|\.exists\("
_READS = re.compile(r"^[^\n]*(\.read\.|\.table\(|DeltaTable\.for)[^\n]*$")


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


def _fallbacks(text: str) -> dict[str, str]:
    """Return what the handlers do, by the statement that reads a table which may be missing."""
    tries = (x for x in ast.walk(ast.parse(text)) if isinstance(x, ast.Try))
    return {
        read: "\n".join(ast.unparse(y) for each in x.handlers for y in each.body if _has_value(y))
        for x in tries
        if _READS.search(read := ast.unparse(x.body[0]))
    }


def _has_value(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.Return) or ".write" in ast.unparse(statement)


def _ways(inventor: Inventor, missed: Sequence[Lines]) -> Iterator[dict[str, bool]]:
    before, after = map(_tests, inventor.texts)
    if before == after:
        yield from ({x: y for x, y in _way_to(*lines[:2]) if x in before} for lines in missed)
    # A test that is gone may have been put in other words.
    asks = [len(re.findall(rf"{_ASKS}|\btry:", x)) for x in inventor.texts]
    if {*after} <= {*before} and asks[0] - asks[1] >= len(before) - len(after):
        yield from ({x: "!=" not in x} for x in before if inventor.vicinity.has_changed(x))
    ours, theirs = map(_fallbacks, inventor.texts)
    yield from ({x: False} for x in ours if ours[x] and ours[x] != theirs.get(x, ours[x]))


def turned(inventor: Inventor, missed: Sequence[Lines]) -> Iterator[None]:
    """Lead to each of the `missed` lines in turn, and to the other side of each changed choice."""
    ways = []
    with suppress(SyntaxError):  # as of a query
        ways = list(_ways(inventor, missed))
    if not (ways := [x for i, x in enumerate(ways) if x and x not in ways[:i]]):
        return

    def edit(tree: ast.Module, _file: str) -> None:
        for fork in _forks(tree):
            test, is_negated = _bare(fork.test)
            if (truth := inventor.made.get(LABEL, {}).get(test)) is not None:
                fork.test = ast.copy_location(ast.Constant(truth != is_negated), fork.test)
        for block in (x.body for x in ast.walk(tree) if isinstance(x, ast.Try)):
            if ast.unparse(block[0]) in inventor.made.get(LABEL, {}):
                call = ast.Expr(ast.Call(ast.Name("_flowlaw_missing", ast.Load()), [], []))
                block[0] = ast.fix_missing_locations(ast.copy_location(call, block[0]))

    vars(builtins)["_flowlaw_missing"] = lambda: reject(
        "TABLE_OR_VIEW_NOT_FOUND", "The table or view cannot be found. Path does not exist"
    )
    loader.edit_with(edit)
    for way in ways[:MOST_WAYS]:
        inventor.note(LABEL, way)
        yield
    del inventor.made[LABEL]
