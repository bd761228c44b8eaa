"""Ties the calls in a program's text to the values that they were given, and gave, in one run."""

import ast
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from flowlaw.generators.rewriting.rule import Step
from flowlaw.generators.rewriting.text import Text, end_of
from flowlaw.spec.analysis.frames import frame_of
from flowlaw.spec.errors import Location, is_user_frame
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.python.calls import CallSite


@dataclass
class _Seen:
    given: list[Any]  # a method's object comes first
    result: Any = None


def _given(frame: FrameType) -> list[Any]:
    names, rest, keywords, values = inspect.getargvalues(frame)
    spread = (*values.get(rest or "", ()), *values.get(keywords or "", {}).values())
    return [*(values.get(name) for name in names), *spread]


def is_data(value: Any) -> bool:
    return isinstance(value, Dataset) or frame_of(value) is not None


class Watch:
    """Its `steps` are the calls into a library, and each `.rdd`, in the order of their ends."""

    def __init__(self, source: Text, run: Callable[[], Any]) -> None:
        self.source = source
        nodes = [node for part in source.editable() for node in ast.walk(part)]
        self._parent = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        self._written: dict[Any, Any] = {
            end_of(x): x
            for x in nodes
            if isinstance(x, ast.Call) or getattr(x, "attr", "") == "rdd"
        }
        self._file = source.code_file
        self._open: dict[FrameType, tuple[ast.expr, _Seen]] = {}
        self._seen: dict[ast.expr, _Seen] = {}
        self.scopes: dict[ast.AST, dict[str, Any]] = {}  # the variables when a step first ran
        self.times: Counter[ast.AST] = Counter()  # how often it ran
        before = sys.getprofile()
        sys.setprofile(self._note)
        try:
            self.backend = run()
        finally:
            sys.setprofile(before)
        self._steps: dict[ast.expr, Step] = {}
        for node, seen in self._seen.items():
            self._steps[node] = self._step(node, seen)
        self.steps = list(self._steps.values())

    def _note(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "return" and frame in self._open:
            node, seen = self._open.pop(frame)
            seen.result = result
            self._seen.setdefault(node, seen)
        elif event == "call" and (caller := frame.f_back) and is_user_frame(caller):
            if caller.f_code.co_filename == self._file and not is_user_frame(frame):
                site = CallSite.of(caller)
                if (end := (site.end_line, site.end_column)) in self._written:
                    node = self._written[end]
                    self._open[frame] = node, _Seen(_given(frame))
                    self.scopes.setdefault(node, {**caller.f_globals, **caller.f_locals})
                    self.times[node] += is_data(next(iter(self._open[frame][1].given), None))

    def _step(self, node: ast.expr, seen: _Seen) -> Step:
        callee: Any = getattr(node, "func", node)
        step = Step(node, where=Location(self._file, end_of(callee)[0]), result=seen.result)
        step.values = tuple(seen.given)
        if isinstance(callee, ast.Attribute) and seen.given:
            if hasattr(type(seen.given[0]), callee.attr):  # and so no function of a module
                step.method, step.values = callee.attr, tuple(seen.given[1:])
                given = zip(step.arguments, step.values, strict=False)
                written = [(callee.value, seen.given[0]), *(x for x in given if is_data(x[1]))]
                step.operands = tuple(self._operand(*pair) for pair in written)
        match self._parent[node]:
            case ast.Assign([ast.Name(name)]) as assignment:
                step.assignment, step.readers = assignment, self._readers(name, node)
        return step

    def _readers(self, name: str, node: ast.AST) -> int:
        """A variable that is assigned twice counts as shared, so that it is never dropped."""
        scopes = (x for x in self.around(node) if isinstance(x, ast.FunctionDef))
        parts = ast.walk(next(scopes, self.source.tree))
        uses = Counter(type(x.ctx) for x in parts if isinstance(x, ast.Name) and x.id == name)
        return uses[ast.Load] if uses[ast.Store] == 1 else 2

    def _operand(self, node: ast.expr, value: Any) -> Step:
        if node in self._steps:
            return self._steps[node]
        makers = (x for x in self._steps.values() if x.result is value and x.assignment)
        is_named = isinstance(node, ast.Name)
        found = (x for x in makers if is_named and str(x) == ast.unparse(node))
        return next(found, Step(node, result=value))

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield what holds `node`, from the inside out."""
        while node in self._parent:
            yield (node := self._parent[node])
