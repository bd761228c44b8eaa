"""A program with its plan edited, step by step, on its way to whichever backend runs it.

The program's own code runs unchanged, so an edited job suits every check on every route.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from flowlaw.spec.errors import Location
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend
from flowlaw.spec.ir.plan import Action, Plan, Step
from flowlaw.spec.jobs.job import Job

Node = Plan | Action
N = TypeVar("N", bound=Node)


@dataclass(frozen=True)
class StepId:
    """Names a step on every route and in every run.

    All rounds of a declared loop share their ids, since the prover sees one round for them all.
    The rounds of a plain `for` differ in their ordinals.
    """

    where: Location | None
    method: str
    ordinal: int  # among the calls of this method on this line
    loop: tuple[int, ...] = ()  # the declared loops around it, each by its ordinal


class EditedStep(Step):
    """A step whose method and arguments no longer describe its nodes."""


def parents_of(node: Node) -> tuple[Plan, ...]:
    return (node.source,) if isinstance(node, Action) else node.parents


def with_parents(node: N, parents: tuple[Plan, ...], **changes: Any) -> N:
    names = ("source",) if isinstance(node, Action) else node.parent_fields
    changes |= dict(zip(names, parents, strict=True))
    return replace(node, **changes)


@dataclass(frozen=True)
class Unit:
    """One call in the user's code: all the nodes that it was lowered to."""

    last: Node

    @property
    def step(self) -> Step:
        return self.last.step

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Its own nodes, parents first."""

        def own(node: Node) -> Iterator[Node]:
            for parent in parents_of(node):
                if parent.step is self.step:
                    yield from own(parent)
            yield node

        return tuple(dict.fromkeys(own(self.last)))

    @cached_property
    def operands(self) -> tuple[Plan, ...]:
        """The plans that it reads, left to right and once for each use."""

        def read(node: Node) -> Iterator[Plan]:
            for parent in parents_of(node):
                yield from read(parent) if parent.step is self.step else (parent,)

        return tuple(read(self.last))

    def rewritten(self, change: Callable[[Any], Node]) -> Node:
        """Return the last node, after passing each node through `change`, parents first."""
        new: dict[Node, Any] = {}
        for node in self.nodes:
            parents = tuple(new.get(parent, parent) for parent in parents_of(node))
            new[node] = change(node if parents == parents_of(node) else with_parents(node, parents))
        last: Node = new[self.last]
        return last


def units(*roots: Node) -> list[Unit]:
    """Return the steps that `roots` depend on, and their own, operands first."""
    plans = [root.source if isinstance(root, Action) else root for root in roots]
    nodes: list[Node] = [*plan.ancestors(*plans), *(x for x in roots if isinstance(x, Action))]
    lasts = {p for node in nodes for p in parents_of(node) if p.step is not node.step}
    return [Unit(node) for node in nodes if node in lasts or node in roots]


@dataclass(frozen=True)
class Site:
    """What an edit is shown: a step whose operands have been edited already."""

    id: StepId
    unit: Unit
    partition_count: Callable[[Plan], int | None]  # None where a run stands for many layouts
    # The unedited steps that this action or an earlier one depends on, later ones included.
    made: Mapping[StepId, Unit] = field(default_factory=dict)

    @property
    def is_provers(self) -> bool:
        """Whether the step reads a dataset, in a run that stands for all inputs."""
        return any(self.partition_count(x) is None for x in self.unit.operands[:1])


# Returns what takes the step's place: a plan for a plan and an action for an action, or None to
# keep it. New nodes take `site.unit.step`. The user's functions may be symbolic, so an edit can
# wrap and move them, but not call them.
Edit = Callable[[Site], Node | None]


@dataclass(frozen=True)
class Loop:
    """One call of `iterate` or `iterate_while`. Its count and functions may be symbolic."""

    where: Location | None
    depth: int  # of the declared loops around it
    step: Any
    condition: Any
    n: Any

    @property
    def place(self) -> tuple[Location | None, int]:
        """Names the loop on every route and in every run."""
        return self.where, self.depth


@dataclass(frozen=True)
class LoopEdit:
    """An edit that is shown declared loops, and not steps."""

    change: Callable[[Loop], Loop | None]


def edited(job: Job, edit: Edit | LoopEdit, name: str | None = None) -> Job:
    """Return `job` with each of its steps passed through `edit`, after any earlier edits."""
    if isinstance(job, EditedJob):
        return EditedJob(job.original, (*job.edits, edit), name or job.name)
    return EditedJob(job, (edit,), name or job.name)


class EditedJob(Job):
    def __init__(self, original: Job, edits: tuple[Edit | LoopEdit, ...], name: str) -> None:
        vars(self).update(vars(original))
        self.original, self.edits, self.name = original, edits, name
        self.used: set[Edit | LoopEdit] = set()  # the edits that have changed something
        self.met: set[tuple[Location | None, str]] = set()  # the line and method of each step

    def _editing(self, session: Session) -> Session:
        if _EditingSession not in session.contexts:
            session.contexts[_EditingSession] = _EditingSession(session.backend, self)
        found: Session = session.contexts[_EditingSession]
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return EditedJob, (self.original, self.edits, self.name)

    def prepare(self, inputs: Sequence[Input]) -> None:
        self.original.prepare(inputs)

    def arguments(self, session: Session, count: int, plain: dict[int, Any]) -> list[Any]:
        return self.original.arguments(self._editing(session), count, plain)

    @contextmanager
    def running(self, session: Session) -> Iterator[None]:
        with self.original.running(self._editing(session)):
            yield


class _Numbering:
    """Gives steps their ids, in the order in which the program makes them."""

    def __init__(self) -> None:
        self.ids: dict[Step, StepId] = {}
        self.loop: tuple[int, ...] = ()
        self.counts: Counter[Any] = Counter()

    def next_ordinal(self, kind: Any) -> int:
        self.counts[kind] += 1
        return self.counts[kind] - 1

    def id_of(self, step: Step) -> StepId:
        if step not in self.ids:
            # Routes disagree on the line at which a returned dataset is collected, and on `a + b`.
            where = None if step.method == "return" else step.where
            method = "union" if step.method == "__add__" else step.method
            self.ids[step] = StepId(where, method, self.next_ordinal((where, method)), self.loop)
        return self.ids[step]


class _EditingSession(Session):
    """Sees each step as it is made. Any that a front end makes by itself is numbered when run."""

    def __init__(self, backend: Backend, job: EditedJob) -> None:
        self._numbering = _Numbering()
        super().__init__(_Editor(backend, job, self._numbering))

    @property
    def current(self) -> Step | None:
        return self._current

    @current.setter
    def current(self, step: Step | None) -> None:
        self._current = step
        if step is not None:
            self._numbering.id_of(step)

    def step(self, method: str) -> Step:
        self._numbering.id_of(step := super().step(method))
        return step


def _unlifted(method: Callable[..., Any]) -> Any:
    """Have the lifter call `method` as it is."""
    method.lowers = True  # type: ignore[attr-defined]
    return method


class _Editor(Backend):
    """Edits each node once, so that caches and shared plans keep their identity."""

    def __init__(self, backend: Backend, job: EditedJob, numbering: _Numbering) -> None:
        self._backend, self._numbering, self._job = backend, numbering, job
        self.lifter = backend.lifter  # a class attribute, which `__getattr__` would not pass on
        self._edits = [edit for edit in job.edits if not isinstance(edit, LoopEdit)]
        self._loop_edits = [edit for edit in job.edits if isinstance(edit, LoopEdit)]
        self._made: dict[StepId, Unit] = {}
        self._rebuilt: dict[Plan, Plan] = {}  # on edited operands
        self._results: dict[Plan, Plan] = {}  # of editing the step that ends in a node

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def perform(self, action: Action) -> Any:
        self._rebuild(action.source, is_whole=action.source.step is not action.step)
        action = self._on_edited_parents(action)
        is_engines_own = isinstance(action, plan.Probe)
        return self._backend.perform(action if is_engines_own else self._edit(action))

    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        return self._backend.snapshot(value, certain=certain)

    def read(self, path: str, partitions: int | None, step: Step) -> Plan:
        return self._backend.read(path, partitions, step)

    def files_of(self, pattern: str) -> list[str]:
        return self._backend.files_of(pattern)

    def read_text(self, path: str, step: Step) -> str:
        return self._backend.read_text(path, step)

    def partition_count(self, plan: Plan) -> int | None:
        # A front end may ask in the middle of a step, and an edit is only shown whole ones.
        self._rebuild(plan, is_whole=False)
        return self._backend.partition_count(self._rebuilt[plan])

    def has_run(self, cached: Plan) -> bool:
        return self._backend.has_run(self._edited(cached))

    def keep(self, cached: Plan, is_kept: bool) -> None:
        if cached in self._results:  # else no job has met it
            self._backend.keep(self._results[cached], is_kept)

    def locate(self) -> Location | None:
        return self._backend.locate()

    def real(self, number: int) -> Any:
        return self._backend.real(number)

    def _edited(self, root: Plan) -> Plan:
        self._rebuild(root, is_whole=True)
        return self._result(root)

    def _rebuild(self, root: Plan, is_whole: bool) -> None:
        new = list(plan.ancestors(root, skipped=self._rebuilt))
        lasts = [parent for node in new for parent in node.parents if parent.step is not node.step]
        for last in (*lasts, root) if is_whole else lasts:
            if last not in self._results:
                self._made[self._numbering.id_of(last.step)] = Unit(last)
        for node in new:
            self._rebuilt[node] = self._on_edited_parents(node)

    def _result(self, last: Plan) -> Plan:
        if last not in self._results:
            self._results[last] = self._edit(self._rebuilt[last])
        return self._results[last]

    def _on_edited_parents(self, node: N) -> N:
        parents = tuple(
            self._rebuilt[parent] if parent.step is node.step else self._result(parent)
            for parent in parents_of(node)
        )
        if parents == parents_of(node):
            return node
        shuffle = node.movement
        if shuffle is not None and shuffle.skipped:  # an edit may have moved the keys
            return with_parents(node, parents, shuffle=replace(shuffle, skipped=False))
        return with_parents(node, parents)

    def _edit(self, last: N) -> N:
        step, result = last.step, last
        name = self._numbering.id_of(step)
        self._job.met.add((name.where, name.method))
        for edit in self._edits:
            if result.step is step:
                site = Site(name, Unit(result), self._backend.partition_count, self._made)
                if (changed := edit(site)) is not None:
                    result = changed  # type: ignore[assignment]
                    self._job.used.add(edit)
        if result is last or result.step is not step:
            return result
        marked = EditedStep(step.method, step.where, step.arguments, step.keywords)
        self._numbering.ids[marked] = name
        return Unit(result).rewritten(lambda node: replace(node, step=marked))  # type: ignore[return-value]

    # Loops

    @_unlifted
    def iterate(self, step: Any, condition: Any, n: Any, data: Any) -> Any:
        numbering = self._numbering
        call = Loop(self.locate(), len(numbering.loop), step, condition, n)
        for edit in self._loop_edits:
            if (changed := edit.change(call)) is not None:
                call = changed
                self._job.used.add(edit)
        step, condition, n = call.step, call.condition, call.n
        loop = (*numbering.loop, numbering.next_ordinal("loop"))
        outside = numbering.loop, numbering.counts
        # For a loop that it does not unroll, a backend reads the plans without any action.
        hands_over = not isinstance(n, int) or getattr(self._backend, "keeps_loops", False)
        body = _Round(self, step, loop, hands_over)
        test = None if condition is None else _Round(self, condition, (*loop, -1), False)
        try:
            result = self._backend.iterate(body, test, n, self.settled(data, hands_over))
            return self.settled(result, hands_over, is_edited=True)
        finally:
            numbering.loop, numbering.counts = outside

    @_unlifted
    def start_round(self, loop: tuple[int, ...]) -> None:
        self._numbering.loop, self._numbering.counts = loop, Counter()

    @_unlifted
    def settled(self, state: Any, hands_over: bool, is_edited: bool = False) -> Any:
        """Return the datasets in `state` on their edited plans, which are not edited again."""
        if hands_over and type(state) is tuple:
            return tuple(self.settled(part, hands_over, is_edited) for part in state)
        if not (hands_over and isinstance(state, Dataset)):
            return state
        root = state._build(certain=False)
        root = root if is_edited else self._edited(root)
        for node in plan.ancestors(root):
            self._rebuilt.setdefault(node, node)
            self._results.setdefault(node, node)
        return state._derive(root)


@dataclass(frozen=True)
class _Round:
    """The step or condition of a declared loop. The lifter runs this as it runs user code."""

    editor: _Editor
    function: Any
    loop: tuple[int, ...]
    hands_over: bool

    def __call__(self, state: Any) -> Any:
        self.editor.start_round(self.loop)
        result = self.function(state)
        return self.editor.settled(result, True) if self.hands_over else result
