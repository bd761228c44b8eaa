"""Gets a job past an unchanged statement that fails only for what was made up, or is missing here.

It also finds the errors that a job's own handlers hide, since those can be mended like any other.
"""

import ast
import builtins
import linecache
import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

from flowlaw.checkers.driver.subjects import Subject, try_out
from flowlaw.diff.discovery.dependencies import digest
from flowlaw.diff.discovery.modules import chain_of
from flowlaw.diff.platform import detours, ledgers
from flowlaw.diff.platform.answers import Answer
from flowlaw.diff.platform.inventions import Bundle, Inventor
from flowlaw.semantics import sandbox
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import (
    FlowlawError,
    Location,
    Unmodelled,
    error_location,
    is_library_file,
    is_user_frame,
)
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python import loader

MOST_STATEMENTS = 6
STOPS = re.compile(r" raise[sd] (?!(Name|UnboundLocal|Syntax|Indentation)Error|\w*Spark|Analysis)")
MAY_HIDE_ONE = re.compile(
    r"runs no action|exit(ed|s) with|returns nothing|no example gets|empty on every|no result that"
)
_SIMPLE = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Return, ast.Raise, ast.Assert)
_LEAVES = re.compile(r"raise\b|assert\b|(sys\.)?exit\(")


def _statements(file: str) -> Iterator[tuple[ast.stmt, ast.expr | None]]:
    """Yield each that can be passed over, and its test if it is there to stop the job."""
    with suppress(SyntaxError):
        for parent in ast.walk(ast.parse("".join(linecache.getlines(file)))):
            for node in (x for x in ast.iter_child_nodes(parent) if isinstance(x, _SIMPLE)):
                if not _LEAVES.match(ast.unparse(node)):
                    yield node, None
                elif isinstance(node, ast.Assert):
                    yield node, node.test
                elif isinstance(parent, ast.If):
                    yield node, parent.test


def _operands(node: ast.AST) -> Iterator[str]:
    """Yield the variables and attributes that a statement reads."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        parts: Any = node.func.value, *node.args, *node.keywords
    elif chain := chain_of(node):
        yield from [".".join(chain)] * isinstance(getattr(node, "ctx", None), ast.Load)
        return
    else:
        parts = ast.iter_child_nodes(node)
    yield from (x for part in parts for x in _operands(part))


def _is_of_this_machine(error: BaseException) -> bool:
    """It may lack a file, or have another version of a library."""
    owner = getattr(error, "obj", None)
    file = getattr(owner, "__file__", None) if type(owner) is ModuleType else None
    return isinstance(error, OSError) or is_library_file(file or "")


class Obstacles:
    def __init__(self, inventor: Inventor) -> None:
        self.inventor, self._texts = inventor, set[str]()

    def passes(self, where: Location) -> bool:
        """Return whether the statement at `where` is one more that may be passed over."""
        for node, test in _statements(where.file):
            if node.lineno <= where.line <= (node.end_lineno or 0):
                text, words = ast.unparse(node), {*_operands(test)} if test else set()
                before, after = (x.count(text) for x in self.inventor.texts)
                # The revisions may well differ on a value that both reject.
                is_at_issue = {x.rpartition(".")[2] for x in words} & self.inventor.vicinity.words
                is_new = text not in self._texts and len(self._texts) < MOST_STATEMENTS
                if is_new and before == after > 0 and not is_at_issue - vars(builtins).keys():
                    self._texts.add(text)
                    vars(builtins)["_flowlaw_pass"] = self._passed
                    detours.install(self.inventor)
                    loader.edit_with(self._edit)
                    return True
        return False

    def _edit(self, tree: ast.Module, file: str) -> None:
        own = {
            (node.lineno, node.col_offset): (node, test)
            for node, test in _statements(file)
            if ast.unparse(node) in self._texts
        }
        for parent in list(ast.walk(tree)) if own else ():
            for block in (getattr(parent, x, None) for x in ("body", "orelse", "finalbody")):
                for i, node in enumerate(block if isinstance(block, list) else ()):
                    if found := own.get((node.lineno, node.col_offset)):
                        block[i] = _attempted(node, *found)  # type: ignore[index]

    def _passed(self, text: str, is_guard: bool, *operands: Callable[[], Any]) -> Any:
        error, values = sys.exception(), []
        assert error is not None
        for operand in operands:
            with suppress(NameError, AttributeError):
                values.append(operand())
        backend = getattr(RUNNING.get(None), "backend", None)
        has_rows = getattr(backend, "queries", None) or getattr(backend, "actions", None)
        if is_guard:  # one that looks at rows says on which of them the job is meant to run
            is_guessing = self.inventor.made.keys() - {detours.LABEL} or self._is_made_up(values)
            is_ours = bool(is_guessing) and not has_rows
        else:
            is_ours = _is_of_this_machine(error) or self._is_made_up(values)
        if ledgers.is_in_task() or hasattr(error, "getCondition") or not is_ours:
            raise error
        name = f"`{textwrap.shorten(text, 60, placeholder=' ...')}`"
        detours.PASSED[name] = ""
        return Answer(name, digest(text), "result")(*values)

    def _is_made_up(self, value: Any) -> bool:
        if isinstance(value, list | tuple | dict):
            items = value.values() if isinstance(value, dict) else value
            return any(map(self._is_made_up, items))
        if isinstance(value, str):
            return any(x and x in value for x in self.inventor.made.values() if type(x) is str)
        return isinstance(value, Answer | Bundle)


def _attempted(node: ast.stmt, written: ast.stmt, test: ast.expr | None) -> ast.stmt:
    operands = "".join(f", lambda: {x}" for x in dict.fromkeys(_operands(test or written)))
    answer = f"_flowlaw_pass({ast.unparse(written)!r}, {test is not None}{operands})"
    targets = getattr(written, "targets", [getattr(written, "target", None)])
    start = "".join(f"{ast.unparse(x)} = " for x in targets if x and type(x) is not ast.Subscript)
    start += "return " * isinstance(written, ast.Return)
    attempt: Any = ast.parse(f"try: pass\nexcept (Exception, SystemExit): {start}{answer}").body[0]
    for part in ast.walk(attempt):
        ast.copy_location(part, node)
    attempt.body = [node]
    return attempt  # type: ignore[no-any-return]


def is_swallowed(frame: FrameType, handles: Callable[[str], bool]) -> bool:
    """Return whether the frame is in a `try` with a handler whose spelling `handles` accepts."""
    tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    return any(
        isinstance(x, ast.Try)
        and x.lineno < frame.f_lineno <= (x.body[-1].end_lineno or 0)
        and any(handles(ast.unparse(each.type) if each.type else "") for each in x.handlers)
        for x in ast.walk(tree)
    )


def hidden(
    subjects: Sequence[Subject], inputs: Sequence[Input], layout: Layout, seconds: float
) -> list[FlowlawError]:
    """Run on `layout`, and return the errors that come to a handler which takes any."""
    found: dict[Location | None, FlowlawError] = {}

    def see(frame: FrameType, event: str, value: Any) -> Any:
        if event == "exception" and not isinstance(error := value[1], StopIteration | SystemExit):
            if isinstance(error, Exception) and is_swallowed(frame, ("", "Exception").__contains__):
                where = error_location(error.with_traceback(value[2]))
                message = f"it raises {type(error).__name__}: {error}"
                found.setdefault(where, FlowlawError(message, where))
        frame.f_trace_lines = False
        return see if is_user_frame(frame) else None

    def work(_send: sandbox.Send) -> list[FlowlawError]:
        for subject in subjects:
            if isinstance(subject, Job):
                subject.shortcut = None
            sys.settrace(see)
            with suppress(FlowlawError, Unmodelled):
                try_out(subject, inputs, layout)
        sys.settrace(None)
        return list(found.values())

    with suppress(FlowlawError):
        return sandbox.isolated(work, seconds)
    return []


def with_cause(error: FlowlawError, caught: Sequence[FlowlawError]) -> FlowlawError:
    for x in caught[:1]:
        return FlowlawError(f"{x.message}, and catches that. So {error.message}", x.where)
    return error
