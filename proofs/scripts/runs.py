"""One symbolic run of a script.

Python runs the statements at its start, up to the first that sends a function to the engine or
reads a clock. The lifter runs the rest. Beam gives its driver no records, so Python runs all of it.
"""

import __future__

import ast
import contextlib
import dataclasses
import io
import itertools
import re
import traceback
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from flowlaw.proofs.plans import runs
from flowlaw.proofs.plans.backend import Symbolic
from flowlaw.proofs.scripts import lines
from flowlaw.proofs.scripts.driver import Done, ScriptLifter, Transcript
from flowlaw.spec.errors import Location, Refused, Unsupported, caller_location, is_user_frame
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend, Group
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.lifter import loops, operators, scopes
from flowlaw.spec.lifter.scopes import Frame
from flowlaw.spec.python.reachability import outside_source_of
from flowlaw.spec.python.source import is_inside_try
from flowlaw.spec.symbolic import bags
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.accumulation import additions
from flowlaw.spec.symbolic.admission import admit
from flowlaw.spec.symbolic.machine import Raise
from flowlaw.spec.symbolic.values import Cell, Collection, Items, Order

SAME_SETUP = "the script has the same arguments, environment and other files in every run"
TASKS_LOG = "what a task prints is a log, except in a last step that only prints"
PRINTED = "printed"


class Script(Protocol):
    """A script, and the files that it finds."""

    name: str
    path: str
    where: Location | None
    dialect: Dialect
    tree: ast.Module
    is_compared: bool  # with another script

    def input_name(self, index: int) -> str: ...
    def running(self, backend: Backend) -> contextlib.AbstractContextManager[dict[str, Any]]: ...
    def is_aside(self, where: Location) -> bool: ...
    def name_of(self, path: str) -> str: ...
    def files_of(self, pattern: str) -> list[str]: ...
    def source(self, path: str, step: plan.Step) -> plan.Plan: ...


class _ForTheLifter(BaseException):
    """Python has come to a statement that it must not run."""


class _Passing(BaseException):
    """Carries an outcome of the lifter past the handlers of code that Python runs."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _Backend(Symbolic):
    m: ScriptLifter

    def __init__(self, m: ScriptLifter, sources: Sequence[Any], script: Script) -> None:
        super().__init__(m, m.theory, sources, script.dialect)  # type: ignore[arg-type]
        self.script, self.is_lifted = script, False
        self.saved: dict[str, Any] = {}
        self._is_beam = script.dialect.name == "beam"

    def locate(self) -> Location | None:
        return self.m.where if self.is_lifted else caller_location()

    def files_of(self, pattern: str) -> list[str]:
        return self.script.files_of(pattern)

    def read(self, path: str, partitions: int | None, step: plan.Step) -> plan.Plan:
        names, own = self.files_of(path), self.script.name_of(path)
        stems = (re.split(r"[* ]", name)[0] for name in self.saved)
        if any(
            len(names) != 1 or self.script.name_of(names[0]) != own or own.startswith(x)
            for x in stems
        ):
            raise Refused("a script that may read what it has saved is not modelled")
        parts = [self.script.source(name, step) for name in names]
        return plan.united([x for x in parts if isinstance(x, plan.Source)], step)

    def read_text(self, path: str, step: plan.Step) -> str:
        if isinstance(self.script.source(path, step), plan.Source):
            raise Refused("reading a file as a whole is not modelled")
        return ""

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        if not (self.is_lifted or self._is_beam):
            raise _ForTheLifter
        try:
            with self.m.in_tasks():
                yield
        except Exception as error:
            raise error if self.is_lifted or self.m.task_level else _Passing(error) from None

    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        with self._working():
            return super().snapshot(value, certain=certain)

    def perform(self, action: plan.Action) -> Any:
        m, transcript = self.m, self.m.transcript
        with self._working():
            if transcript.is_stopped:
                m.refuse("an action runs after the engine was stopped")
            if isinstance(action, plan.CountPartitions):
                return v.Reading("the result may depend on the number of partitions", m.where, 1)
            nodes = plan.ancestors(action.source)
            is_sorting = isinstance(action, plan.Top) or any(type(x) is plan.Sort for x in nodes)
            transcript.has_sorted |= is_sorting
            if isinstance(action, plan.Save):
                return self._save(action)
            result = super().perform(action)
            if transcript.tasks_print and type(action) in (plan.Count, plan.Collect):
                self._echo(action.source)
            return result

    def _save(self, action: plan.Save) -> None:
        m, name = self.m, self.script.name_of(action.path)
        if name in self.saved:
            m.refuse(f"{name} is saved twice")
        items = super().perform(plan.Collect(action.source, step=action.step)).content
        for part in v.walk(items):
            if isinstance(part, lines.ListedGroup):
                part.is_changed = True  # in a file, its order counts
        arranging = (plan.Records, plan.Sort, plan.MapPartitions)
        is_arranged = any(isinstance(x, arranging) for x in plan.in_turn(action.source))
        is_meant = is_arranged and m.transcript.has_sorted and self.dialect.keeps_order
        if is_meant and not items.sorted and (self.script.is_compared or m.choices):
            m.refuse("the order in which these lines are saved may be meant, and is not modelled")
        text, raises = self.each(items, lambda record: lines.shown(m, record))
        m.raise_if(raises, self._task_error)
        self.saved[name] = Collection(list, text)

    def _echo(self, last: plan.Plan) -> None:
        """Keep what a last step prints for the records for which it gives nothing."""
        m, transcript = self.m, self.m.transcript
        if isinstance(last, plan.MapPartitions) and self.script.is_compared:
            m.refuse("what the last step prints for a whole partition is not modelled")
        if type(last) not in (plan.Map, plan.FlatMap):
            return

        def printed(record: Any) -> Any:
            echo = transcript.echo = Collection(list, Items())
            try:
                result = m.call(last.functions[0], record)
                if isinstance(last, plan.Map):
                    gives_some = operators.relation(m, "is_not", result, None)
                else:
                    gives_some = bags.nonempty(m, loops.drain(m, result))
            finally:
                transcript.echo = None
            return () if m.branch(gives_some) else echo

        said, _ = self.flatten(bags.unordered(self.data(last.parents[0]).items.rows), printed)
        transcript.next_passage()
        additions.extend(m, transcript.stream(None), said)
        transcript.passages[-1].follows_a_sort = False  # they come in no order


def _statements(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if (
            isinstance(statement, ast.If)
            and ast.unparse(statement.test) == "__name__ == '__main__'"
        ):
            yield from _statements(statement.body)
        else:
            yield statement


def _bound(statements: Sequence[ast.stmt]) -> frozenset[str]:
    nothing = ast.arguments([], [], None, [], [], None, [])
    return scopes.local_names(ast.FunctionDef("", nothing, list(statements), []))


def _names(statement: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(statement) if isinstance(x, ast.Name)}


def _postponed(first: Sequence[ast.stmt], rest: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Return those of the `first` statements that the lifter runs again, to own what they make."""

    def is_wanted(statement: ast.stmt, later: frozenset[str]) -> bool:
        own, others = _bound([statement]), [x for x in first if x is not statement]
        if own & _bound(others):
            return False
        match statement:
            case ast.FunctionDef(decorator_list=[], args=ast.arguments(defaults=[], kwonlyargs=[])):
                return not scopes.outer_names(statement).isdisjoint(later)
            case ast.Assign([ast.Name()], ast.List([]) | ast.Dict([])):
                return not any(own & _names(x) for x in others)
        return False

    found: list[ast.stmt] = []
    while len(more := [x for x in first if is_wanted(x, _bound([*found, *rest]))]) > len(found):
        found = more
    return found


class _Runner:
    def __init__(self, m: ScriptLifter, script: Script, sources: Sequence[Any]) -> None:
        self.m, self.script, self.sources = m, script, sources
        self.statements = list(_statements(script.tree.body))
        self.native = len(self.statements)  # how many of them Python runs
        self.actions: list[list[plan.Action]] = []

    def run(self) -> Any:
        m = self.m
        while True:
            backend, m.transcript = (
                _Backend(m, self.sources, self.script),
                Transcript(self.script.is_aside),
            )
            m.transcript.next_passage()
            with self.script.running(backend) as namespace, contextlib.suppress(_ForTheLifter):
                self.actions.append(backend.actions)
                try:
                    self._run_natively(namespace)
                    backend.is_lifted = True
                    self._lift(namespace)
                except Raise as raised:
                    if raised.cls is not Done:
                        raise
                return self._outcome(backend)

    def _run_natively(self, namespace: dict[str, Any]) -> None:
        m, flags = self.m, 0
        for place, statement in enumerate(self.statements[: self.native]):
            m.where = Location(self.script.path, statement.lineno)
            code = compile(ast.Module([statement], []), self.script.path, "exec", flags, True)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            try:
                if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
                    if source := outside_source_of(code, namespace):
                        if self.script.dialect.name == "beam":
                            m.refuse(f"no proof may rest on {source}, which this line may read")
                        raise _ForTheLifter
                    if {"accumulator", "stop"} & {
                        *code.co_names
                    } and self.script.dialect.name != "beam":
                        raise _ForTheLifter
                self._execute(code, namespace)
            except _ForTheLifter:
                self.native = place
                raise

    def _execute(self, code: Any, namespace: dict[str, Any]) -> None:
        m, printed = self.m, io.StringIO()
        try:
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
                exec(code, namespace)
        except _Passing as passing:
            frames = (x for x in traceback.walk_tb(passing.__traceback__) if is_user_frame(x[0]))
            if any(is_inside_try(frame.f_code.co_filename, line) for frame, line in frames):
                if isinstance(passing.error, Raise):
                    m.refuse("a `try` around a pipeline that may fail is not modelled")
            raise passing.error from None
        except Refused as refusal:
            raise Unsupported(refusal.error.message, refusal.error.where) from None
        except SystemExit as stop:
            raise Raise(Done if stop.code in (0, None) else SystemExit) from None
        except Exception as error:
            m.refuse(f"this line raises {type(error).__name__} without the records")
        finally:
            if text := printed.getvalue():
                m.transcript.next_passage()
                if not text.endswith("\n"):
                    m.refuse("`print` is modelled in a script only where it writes whole lines")
                for line in text.removesuffix("\n").split("\n"):
                    m.say([line])

    def _lift(self, namespace: dict[str, Any]) -> None:
        """The variables that are assigned from here on are the lifter's, and Python's no more."""
        first, rest = self.statements[: self.native], self.statements[self.native :]
        statements = [*_postponed(first, rest), *rest]
        cells = {}
        for name in sorted(_bound(statements)):
            cells[name] = Cell(admit(namespace[name]) if name in namespace else v.UNBOUND)
            namespace[name] = v.Poison(f"a function reads {name}, which is assigned later")
        self.m.statements(self.m, Frame(self.script.path, namespace, cells)).block(statements)

    def _outcome(self, backend: _Backend) -> Any:
        m, passages = self.m, self.m.transcript.passages
        if m.transcript.tasks_print:
            m.assume(TASKS_LOG)
        printed: Any
        if m.transcript.has_sorted:
            streams = (
                [self._in_order(x, p.follows_a_sort) for x in p.streams.values()] for p in passages
            )
            printed = tuple(tuple(some) for some in streams if some)
        else:
            said = (bags.whole(m, m.read(x)) for p in passages for x in p.streams.values())
            printed = Collection(Group, bags.unordered([row for x in said for row in x.rows]))
        outputs = [(PRINTED, printed), *sorted(backend.saved.items())]
        return runs.settled(m, tuple(itertools.chain.from_iterable(outputs)))

    def _in_order(self, stream: Collection, follows_a_sort: bool) -> Collection:
        """Lines that come from sorted records keep their ranks, and may tie as the records do."""
        m, items = self.m, self.m.read(stream)
        if items.order is Order.LISTED:
            return stream
        if all(row.rank for row in items.rows):
            return Collection(list, dataclasses.replace(items, collected=True, sorted=True))
        if follows_a_sort and (self.script.is_compared or m.choices):
            m.refuse("the order in which these lines are printed may be meant, and is not modelled")
        return Collection(Group, bags.unordered(items.rows))


def run(m: ScriptLifter, script: Script, sources: Sequence[Any]) -> runs.Run:
    m.keeps_prints = True
    m.assume(SAME_SETUP)
    runner = _Runner(m, script, sources)
    return runs.Run(m.explore(runner.run), runner.actions)
