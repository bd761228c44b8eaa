"""The statements inside functions that only one revision of a job has."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from flowlaw.diff.discovery import scopes
from flowlaw.diff.discovery.dependencies import REFLECTION, Reach
from flowlaw.diff.discovery.modules import Statement
from flowlaw.diff.discovery.recognition import OF_A_FRAME, results_of

Lines = tuple[str, int, int]  # a file, and the first and last line of a statement
Edits = tuple[tuple[Lines, ...], tuple[Lines, ...]]
_MESSAGE = re.compile(r"(?i)print\(|(sys\.)?exit\(f?'|[\w.]*log\w*\.\w+\(")
_PLAIN = re.compile(r"[\w.]*(property|(static|class|abstract)method|override|\.setter)")
_SETS_A_HOME = re.compile(r"environ(\[|\.setdefault\()'((JAVA|HADOOP|SPARK)_HOME|PYSPARK_\w+)'")
_USES_SPARK = re.compile(rf"\b(spark|sc)\b|getOrCreate|\.({OF_A_FRAME})")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def _heads(node: ast.AST, place: str) -> Iterator[tuple[str, ast.AST]]:
    """Yield each statement, spelled with its place in the others and without its own blocks."""
    inner = [(name, x) for name in _BLOCKS for x in getattr(node, name, ())]
    head = ast.unparse(node)
    if inner:
        head = head[: head.find(":\n")]
    yield f"{place}{head}", node
    for name, child in inner:
        yield from _heads(
            child, f"{place}{type(node).__name__} {getattr(node, 'name', '')} {name}:"
        )


def _is_aside(text: str, node: ast.AST) -> bool:
    """Messages and the handling of errors need not run for a check to be worth something."""
    is_message = isinstance(node, ast.Expr) and _MESSAGE.match(ast.unparse(node))
    is_idle = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_handling = " handlers:" in text and not re.search(rf"\.({OF_A_FRAME})", text)
    kinds = ast.Raise | ast.Try | ast.FunctionDef | ast.ClassDef
    return bool(is_message or is_idle or isinstance(node, kinds) or is_handling)


def _only_prepares(statement: Statement) -> bool:
    """A function that tells Spark where Java or Hadoop is runs as this machine has it."""
    node, text = statement.node, statement.text
    is_function = isinstance(node, ast.FunctionDef) and not results_of(node)
    return bool(is_function and _SETS_A_HOME.search(text) and not _USES_SPARK.search(text))


def _has_foreign_base(node: ast.AST, classes: dict[str, ast.ClassDef]) -> bool:
    others = {name: x for name, x in classes.items() if x is not node}
    names = (ast.unparse(x).rpartition(".")[2] for x in getattr(node, "bases", ()))
    return any(
        _has_foreign_base(others[x], others) if x in others else x not in ("ABC", "object")
        for x in names
    )


def _named(statements: Collection[Statement], job: str) -> set[str]:
    """Return the words of all code that can run. A function that is never named cannot."""
    words, waiting = {job}, list[tuple[str, set[str]]]()
    classes = {x.node.name: x.node for x in statements if isinstance(x.node, ast.ClassDef)}
    for x in statements:
        node = x.node
        words |= {y.path[-1] for y in x.imports if y.path and y.alias != y.path[-1]}
        for member in node.body if isinstance(node, ast.ClassDef) else [node]:
            name = member.name if isinstance(member, ast.FunctionDef) else "__"
            own = x if member is node else Statement(member, x.file, x.order)
            # A library may call a method that is decorated, or that overrides one of its own.
            decorators = map(ast.unparse, getattr(member, "decorator_list", ()))
            is_hooked = not all(map(_PLAIN.fullmatch, decorators))
            if name.startswith("__") or is_hooked or _has_foreign_base(node, classes):
                words |= own.words | {name}
            else:
                waiting.append((name, own.words))
    while used := [x for x in waiting if {x[0], "getattr", *REFLECTION} & words]:
        waiting = [x for x in waiting if x not in used]
        words = words.union(*({name, *own} for name, own in used))
    return words


def edits(old: Reach, new: Reach, job: str | None) -> Edits:
    """If only what is set at the top of a file has changed, return the statements that use it."""
    sides = [
        [
            (text, statement, node)
            for statement in sorted(reach.statements, key=lambda x: (x.file, x.order, x.text))
            for text, node in _heads(statement.node, "")
            if not isinstance(node, ast.Import | ast.ImportFrom | ast.Pass)
        ]
        for reach in (old, new)
    ]
    before, after = (Counter(text for text, _, _ in side) for side in sides)
    # A function that is only registered somewhere at import may be no part of this job.
    cores = (Reach(x.tree, x.file, job, with_effects=False) for x in (old, new) if job)
    called = {(x.file, getattr(x.node, "name", "")) for core in cores for x in core.statements}
    named = _named(old.statements | new.statements, (job or "").rpartition(".")[2])

    def lines(heads: Iterable[tuple[str, Statement, ast.AST]]) -> Iterator[Lines]:
        for text, statement, node in heads:
            is_inside = text.startswith("FunctionDef ") or " body:FunctionDef " in text
            is_own = not job or (
                is_inside and (statement.file, getattr(statement.node, "name", "")) in called
            )
            if method := re.match(r"(?:ClassDef \w+ body:)?FunctionDef (\w+)", text):
                is_own &= method[1] in named or method[1].startswith("__")
            is_own &= not _only_prepares(statement)
            if isinstance(node, ast.stmt) and is_own and not _is_aside(text, node):
                body = getattr(node, "body", None)
                last = max(node.lineno, body[0].lineno - 1) if body else node.end_lineno
                yield statement.file, node.lineno, last or node.lineno

    changed = [
        [x for x in side if own[x[0]] > other[x[0]]]
        for side, own, other in zip(sides, (before, after), (after, before), strict=True)
    ]
    constants = [x for x in changed[1] if _is_constant(x[2]) and x[2] is x[1].node]
    ours, theirs = (
        tuple(lines(x for x in own if not _is_constant(x[2]) or x[2] is not x[1].node))
        for own in changed
    )
    if ours or theirs or not constants:
        return ours, theirs
    names = {name for *_, node in constants for name in scopes.assigned(node)}
    users = (x for x in sides[1] if x not in constants and names & {*re.findall(r"\w+", x[0])})
    return (), tuple(lines(users))


def _is_constant(node: ast.AST) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign)
