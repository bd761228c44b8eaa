"""The steps of a DataFrame job: the calls that its code makes, and the clauses of its SQL."""

import itertools
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

from flowlaw.generators.trace import tables
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.analysis.frames import Frame, frame_of
from flowlaw.spec.errors import FlowlawError, Location, is_user_frame
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.frontends.frames.store import Store, Write
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.calls import CallSite
from flowlaw.spec.relations import nodes as n

COMPARED = 12
# What a call gives on the way to a step, which is then named by both, as `groupBy.agg` is.
_ON_THE_WAY = ("GroupedData", "DataFrameWriter", "DataFrameWriterV2")
_FRONT_ENDS, _WRAPPERS = "flowlaw.spec.frontends.", ("pyspark.", "functools")
_NAMELESS = {"__getitem__": "filter", "write": "write", "rdd": "rdd"}  # no call spells these
_CLAUSES: dict[type, str] = {
    n.Filter: "WHERE", n.Window: "OVER", n.Union: "UNION", n.Sort: "ORDER BY", n.Limit: "LIMIT",
    n.Generate: "LATERAL VIEW", n.Values: "VALUES", n.Repartition: "DISTRIBUTE BY",
}  # fmt: skip


@dataclass(eq=False)
class FrameStep:
    """Without operands, it is a source."""

    method: str
    where: Location | None
    operands: tuple["FrameStep", ...] = ()
    columns: str | None = None  # of its result
    site: Hashable = None  # all rounds of a loop share it
    is_output: bool = False
    target: str = ""  # the table or path that it writes


class _Effects(NamedTuple):
    reads: int
    writes: tuple[Write, ...]


def _columns(frame: Frame | None) -> str | None:
    if frame is None:
        return None
    pairs = zip(frame.names, frame.schema.parts, strict=True)
    return "{" + ", ".join(f"{name}: {kind}" for name, kind in pairs) + "}"


def _clause(node: n.Relation) -> str:
    if isinstance(node, n.Join):
        return f"{node.kind.upper()} JOIN".removeprefix("INNER ")
    if isinstance(node, n.Aggregate):
        return "aggregate" if node.is_whole else "GROUP BY" if node.outputs else "DISTINCT"
    if isinstance(node, n.Filter) and isinstance(node.source, n.Aggregate):
        return "HAVING"
    if isinstance(node, n.Overlap):
        return "EXCEPT" if node.subtracts else "INTERSECT"
    return _CLAUSES.get(type(node), "SELECT")


class _Watcher:
    """Takes the place of a job's function, and sees each call from the user's code into ours."""

    shared_with_tasks = True

    def __init__(self, job: Job, run: Reference) -> None:
        self._job, self._run = job, run
        self.steps: list[FrameStep] = []
        self._of_object: dict[int, tuple[Any, str, tuple[FrameStep, ...]]] = {}
        self._of_relation: dict[n.Relation, FrameStep] = {}
        self._calls: list[tuple[FrameType, list[Any], _Effects]] = []

    def around(self, function: Callable[..., Any]) -> "_Watcher":
        self._function = function
        return self

    def __call__(self, *arguments: Any) -> Any:
        for value in arguments:
            if (frame := frame_of(value)) is not None:
                self._hold(value, "", (self._of_sql(frame.relation, None),))
        before = sys.getprofile()
        sys.setprofile(self._see)
        try:
            result = self._function(*arguments)
        finally:
            sys.setprofile(before)
        for step in self._operands(result):
            step.is_output = True
        return result

    def _see(self, frame: FrameType, event: str, value: Any) -> None:
        if event == "call" and frame.f_globals.get("__name__", "").startswith(_FRONT_ENDS):
            caller = frame.f_back
            while caller and caller.f_globals.get("__name__", "").startswith(_WRAPPERS):
                caller = caller.f_back
            if caller and is_user_frame(caller):
                self._calls.append((frame, list(frame.f_locals.values()), self._effects()))
        elif event == "return" and self._calls and self._calls[-1][0] is frame:
            _, given, before = self._calls.pop()
            self._note(frame, given, value, before)

    def _effects(self) -> _Effects:
        store = RUNNING.get().contexts.get(Store)
        reads = len(self._run.queries) + len(self._run.actions)
        return _Effects(reads, tuple(store.writes) if store else ())

    def _hold(self, value: Any, path: str, steps: tuple[FrameStep, ...]) -> None:
        self._of_object[id(value)] = value, path, steps

    def _operands(self, value: Any) -> list[FrameStep]:
        if id(value) in self._of_object:
            return list(self._of_object[id(value)][2])
        if (frame := frame_of(value)) is not None:  # no call of the user's has made it
            step = self._of_sql(frame.exposed.relation, self._job.where, frame)
            self._hold(value, "", (step,))
            return [step]
        if isinstance(value, Dataset):
            self._hold(value, "", (self._added(FrameStep(value._base.step.method, None)),))
            return self._operands(value)
        parts = getattr(value, "__dataclass_fields__", ()) and vars(value).values()
        parts = (
            value.values()
            if type(value) is dict
            else value
            if isinstance(value, list | tuple)
            else parts
        )
        return [step for part in parts for step in self._operands(part)]

    def _added(self, step: FrameStep) -> FrameStep:
        self.steps.append(step)
        return step

    def _note(self, call: FrameType, given: list[Any], value: Any, before: _Effects) -> None:
        now = self._effects()
        target = next((x.target for x in now.writes if x not in before.writes), "")
        has_effects = bool(target) or now.reads > before.reads
        frame, is_on_the_way = frame_of(value), type(value).__name__ in _ON_THE_WAY
        is_data = frame is not None or isinstance(value, Dataset)
        if id(value) in self._of_object or not (is_data or is_on_the_way or has_effects):
            return
        callers = list(filter(is_user_frame, _stack(call)))
        where = Location(callers[0].f_code.co_filename, callers[0].f_lineno)
        written, own = CallSite.of(callers[0]).call(), call.f_code.co_name
        name = _NAMELESS.get(own) or (written.method if written else own)
        path = next((self._of_object[id(x)][1] for x in given if id(x) in self._of_object), "")
        operands = tuple(self._operands(given))
        if is_on_the_way:
            self._hold(value, path or f"{name}.", operands)
        elif frame is not None and (own == "sql" or (not operands and _has_a_past(frame))):
            self._hold(value, "", (self._of_sql(frame.exposed.relation, where, frame),))
        else:
            inner = n.subqueries(frame.relation) if frame else ()
            operands += tuple(self._of_sql(query.relation, where) for query in inner)
            site = tuple((x.f_code, x.f_lasti) for x in callers)
            columns = _columns(frame)
            step = FrameStep(path + name, where, operands, columns, site, not is_data, target)
            self.steps.append(step)
            if is_data:
                self._hold(value, "", (step,))
            if frame is not None:
                self._of_relation[frame.exposed.relation] = step

    def _of_sql(
        self, root: n.Relation, where: Location | None, frame: Frame | None = None
    ) -> FrameStep:
        """Return the step of a relation, with a new one for each clause that no call has made."""
        known = self._of_relation
        if root in known:
            return known[root]
        if isinstance(root, n.Scan):
            columns = _columns(Frame.of(root, root.schema.names))
            known[root] = self._added(
                FrameStep(self._job.input_name(root.index), None, (), columns)
            )
            return known[root]
        sources = [*root.inputs, *(query.relation for query in n.subqueries(root))]
        operands = tuple(self._of_sql(source, where) for source in sources)
        if isinstance(root, n.Project) and frame is None and len(operands) == 1:
            return operands[0]  # the analyzer puts these between the clauses
        known[root] = FrameStep(_clause(root), where, operands, _columns(frame), object())
        return self._added(known[root])


def _has_a_past(frame: Frame) -> bool:
    """What is read by its name is an input, or the result of earlier steps."""
    return bool(frame.relation.inputs) or isinstance(frame.relation, n.Scan)


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None and frame.f_code is not execute.__code__:
        yield frame
        frame = frame.f_back


def steps_in(
    job: Job, inputs: Sequence[Input], layout: Layout
) -> tuple[list[FrameStep] | Raised, bool]:
    """Return the steps that a result depends on, and whether other rows would give the same."""
    run = Reference(layout, job.dialect)
    watcher, job.shortcut = _Watcher(job, run), None
    if isinstance(outcome := execute(job, inputs, run, watcher.around), Raised):
        return outcome, False
    wanted = {step for step in watcher.steps if step.is_output}
    for step in reversed(watcher.steps):
        wanted.update(step.operands if step in wanted else ())
    return [step for step in watcher.steps if step in wanted], tables.only_builds(run, inputs)


def traced(
    job: Job, inputs: Sequence[Input], first: Sequence[Layout]
) -> tuple[list[FrameStep], Layout, bool]:
    """Return the most steps that any example gives, that example, and whether others differ."""
    found, raised = [], None
    for layout in itertools.islice(tables.examples(job, inputs, first), len(first) + 4 * COMPARED):
        steps, is_fixed = steps_in(job, inputs, layout)
        if isinstance(steps, Raised):
            raised = steps
            continue
        found.append((steps, layout))
        if is_fixed or len(found) == len(first) + COMPARED:
            break
    if not found:
        raise FlowlawError(
            f"{job.name} {raised!r} on all rows tried", raised.where if raised else None
        )
    outlines = {tuple((step.method, step.where) for step in steps) for steps, _ in found}
    return *max(found, key=lambda pair: len(pair[0])), len(outlines) > 1
