"""A program that mixes DataFrames with RDDs, or reads values on the driver, as relations.

It is called once for each way in which its tests of those values can go. Nothing is computed: an
RDD that becomes a DataFrame is a `Detour`, and a value that is read is a subquery.
"""

import dis
import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple, NoReturn

from flowlaw.checkers.programs.read_values import EXACT, DividedByZero, ReadValue, widened
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.relations.detours import Detour, Detours, Origin
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised, outcome_of
from flowlaw.semantics.placement import shipping
from flowlaw.semantics.reference.traces import RESULT
from flowlaw.spec.analysis.frames import Frame, frame_of
from flowlaw.spec.errors import FlowlawError, Location, Unsupported, caller_location, is_user_frame
from flowlaw.spec.frontends.columns import conversions, types
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.captures import Reach, reach
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.symbolic.values import Poison

MOST_CASES = 32
RAISES = "raises"
_RAISE = dis.opmap["RAISE_VARARGS"]


class Output(NamedTuple):
    relation: n.Relation
    form: str = "rows"  # outputs of different forms are never equal
    schema: DataType | None = None  # of a DataFrame

    @staticmethod
    def of(frame: Frame) -> "Output":
        return Output(frame.exposed.relation, schema=frame.schema)


@dataclass(frozen=True)
class Case:
    outputs: dict[str, Output]
    tests: tuple[x.Expr, ...] = ()  # all are true in this case
    ending: str | Unsupported | None = None  # `RAISES`, or why the case must not occur
    reads: list[n.Relation] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Collected(Poison):
    """The records that an action gives. They can only be returned."""

    action: plan.Action


class _Stop(BaseException):
    """Ends a trace, past the program's own handlers."""


class _Tracer(Backend):
    def __init__(self, attempt: Attempt, detours: Detours, decisions: list[bool]) -> None:
        self.attempt, self.detours, self._decisions = attempt, detours, decisions
        self.tests: dict[x.Expr, bool] = {}
        self.reads: list[n.Relation] = []
        self.obstacle: Unsupported | None = None
        self.has_given_values = False
        self.doubt: Unsupported | None = None  # that the program took such a value for a real one

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note the ways in which the program can tell a `ReadValue` from what it stands for."""

        def seen(frame: FrameType, event: str, detail: Any) -> Any:
            code = frame.f_code
            if not is_user_frame(frame):
                return None
            frame.f_trace_lines = False
            is_error = event == "exception" and issubclass(detail[0], TypeError | AttributeError)
            if is_error or {"type", "id"} & _globals_read(code):
                what = "the driver may look at the class of a value that it has read"
                self.doubt = Unsupported(what, Location(code.co_filename, frame.f_lineno))
            return seen

        before = sys.gettrace()
        sys.settrace(seen)
        try:
            yield
        finally:
            sys.settrace(before)

    def decide(self, test: x.Expr) -> bool:
        if test not in self.tests:
            if len(self.tests) == MOST_CASES:
                self.refuse("a loop on the driver depends on the rows")
            self._decisions += [True] * (len(self.tests) == len(self._decisions))
            self.tests[test] = self._decisions[len(self.tests)]
        return self.tests[test]

    def refuse(self, reason: str) -> NoReturn:
        self.obstacle = self.obstacle or Unsupported(reason, caller_location())
        raise _Stop

    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        if not certain and reach(value) is not Reach.FIXED:
            self.refuse("the layout decides when a function of an RDD is pickled")
        return shipping.snapshot(value)

    def rows_of(self, frame: Frame) -> list[tuple[Any, ...]]:
        relation = frame.exposed.relation
        if isinstance(relation, n.Limit) and relation.count and not relation.offset:
            relation = relation.source if _has_one_row(relation.source) else relation
        if _has_one_row(relation):
            return [self._row(relation)]
        if not (isinstance(relation, n.Limit) and relation.count == 1):
            self.refuse("the driver reads the rows of a DataFrame, and there may be several")
        return [self._row(relation)] if self._has_rows(relation) else []

    def _has_rows(self, relation: n.Relation) -> bool:
        return self.decide(x.Subquery(dt.BOOLEAN, False, (), relation, True))

    def _row(self, relation: n.Relation) -> tuple[Any, ...]:
        self.has_given_values = True
        self.reads += [relation] * (relation.columns[1:] != ())  # its columns must go together

        def value(column: x.Ref) -> Any:
            expr = x.Subquery(column.type, True, (), n.project(relation, [column]), False)
            if not _is_a_count(relation, column) and self.decide(apply("isnull", EXACT, expr)):
                return None
            return self.decide(expr) if column.type is dt.BOOLEAN else ReadValue(self, expr)

        return tuple(map(value, relation.columns))

    def plan_of(self, frame: Frame) -> plan.Plan:
        index = self._or_stop(self.detours.source, frame.exposed.relation, frame.schema)
        return plan.Source(index, step=plan.Step("rdd", caller_location()))

    def frame_of(self, rdd: Any, schema: Any) -> Frame:
        records = rdd._plan()
        if schema is not None and not isinstance(schema, list | tuple):
            if (kind := types.as_ours(schema)).name != "struct":
                self.refuse("a DataFrame of an RDD of bare values is not modelled in proofs")
            return Frame.of(self.detours.scan(Detour(records, kind)), kind.names)
        kind = self._or_stop(self.detours.inferred, self.attempt, records)
        if kind.name != "struct" or len(schema or ()) > len(kind.names):
            self.refuse("the names of the columns do not fit the records of the RDD")
        scan = self.detours.scan(Detour(records, kind, is_inferred=True))
        if not self._has_rows(scan):
            raise _NoSchema("RDD is empty")
        return Frame.of(scan, [*(schema or ()), *kind.names[len(schema or ()) :]])

    def perform(self, action: plan.Action) -> Any:
        known = self.detours.relations.get(getattr(action.source, "index", -1))
        if known is not None and action.step.method == "isEmpty":
            return [()] if self._has_rows(known) else []
        if isinstance(action, plan.Collect | plan.Top | plan.Take):
            return _Collected("the driver reads the records of an RDD", action)
        if isinstance(action, plan.Probe):
            return None  # a proof shows that no step raises
        relation, is_tuple = self._or_stop(self.detours.result, self.attempt, action)
        return self._row(relation) if is_tuple else self._row(relation)[0]

    def _or_stop(self, step: Any, *arguments: Any) -> Any:
        try:
            return step(*arguments)
        except Unsupported as obstacle:
            self.obstacle = self.obstacle or obstacle
            raise _Stop from None

    def outputs(self, result: Any, name: str = RESULT) -> Iterator[tuple[str, Output]]:
        cls = type(result)
        if cls is ReadValue or cls in (bool, int, float, str):
            expr = result._expr if cls is ReadValue else widened(conversions.literal_of(result))
            form = "a number" if expr.type.is_numeric else f"a {expr.type}"
            yield name, Output(n.project(n.ONE_ROW, [expr]), form)
        elif (frame := frame_of(result)) is not None:
            yield name, Output.of(frame)
        elif cls is _Collected or isinstance(result, RDD):
            yield name, self._records(result.action if cls is _Collected else result._plan())
        elif cls in (tuple, list, dict) and result:
            for key, part in result.items() if cls is dict else enumerate(result):
                yield from self.outputs(part, f"{name}, {cls.__name__}[{key!r}]")
        elif result is None:
            yield from [(name, Output(n.ONE_ROW, "None"))] * (name != RESULT)
        else:
            raise Unsupported(
                f"a result of the class {cls.__name__} is not modelled beside queries"
            )

    def _records(self, origin: Origin) -> Output:
        relation, are_tuples = self.detours.result(self.attempt, origin)
        if isinstance(origin, plan.Top | plan.Take):
            # A list keeps its order, whatever a check does with that of a dataset.
            return Output(relation, "first rows" if are_tuples else "first values")
        return Output(relation, "rows" if are_tuples else "values")


@functools.lru_cache(maxsize=256)
def _globals_read(code: CodeType) -> frozenset[str]:
    return frozenset(op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")


class _NoSchema(ValueError):
    """Spark infers no schema from an empty RDD."""


def _has_one_row(relation: n.Relation) -> bool:
    while isinstance(relation, n.Project):
        relation = relation.source
    return isinstance(relation, n.Aggregate) and relation.is_whole


def _is_a_count(relation: n.Relation, expr: x.Expr) -> bool:
    while isinstance(relation, n.Project | n.Aggregate) and isinstance(expr, x.Ref):
        relation, expr = relation.source, relation.expressions[expr.index]
    return getattr(expr, "name", "") == "count"


def _ending(raised: Raised) -> str | Unsupported:
    """Any other error may come from tracing, and not from the program."""
    last: Any = raised.error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    is_meant = is_user_frame(last.tb_frame) and code.co_code[last.tb_lasti] == _RAISE
    if is_meant or isinstance(raised.error, DividedByZero | _NoSchema):
        return RAISES
    return Unsupported(f"the driver may raise {type(raised.error).__name__}", raised.where)


def _followed(job: Job, tracer: _Tracer) -> Case:
    session = Session(tracer)

    def run() -> Any:
        with job.running(session), tracer.watching():
            result = job.function(*job.arguments(session, len(tracer.detours.inputs), {}))
            written = {name: Output.of(frame) for name, frame in job.written(session).items()}
            return tracer._or_stop(lambda: dict(tracer.outputs(result))) | written

    outcome: Any = None
    try:
        with sandbox.fresh_view():
            outcome = outcome_of(run)
    except _Stop:
        pass
    except FlowlawError as error:
        tracer.obstacle = tracer.obstacle or Unsupported(error.message, error.where)
    if tracer.has_given_values:
        tracer.obstacle = tracer.obstacle or tracer.doubt
    tests = tuple(e if holds else apply("not", EXACT, e) for e, holds in tracer.tests.items())
    if tracer.obstacle or isinstance(outcome, Raised):
        return Case({}, tests, tracer.obstacle or _ending(outcome))
    return Case(outcome, tests, None, tracer.reads)


def cases_of(job: Job, attempt: Attempt, detours: Detours) -> list[Case]:
    if job.api != "spark" or any(given.plain for given in detours.inputs):
        raise Unsupported("a query beside a plain argument or another engine is only tested")
    found, decisions = list[Case](), list[bool]()
    while len(found) < MOST_CASES:
        found.append(_followed(job, _Tracer(attempt, detours, decisions)))
        while decisions and not decisions[-1]:
            decisions.pop()
        if not decisions:
            return found
        decisions[-1] = False
    raise Unsupported(f"what the driver reads leads to over {MOST_CASES} cases", job.where)
