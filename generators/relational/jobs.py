"""A whole RDD job on tables as one query. Its driver runs, and no record is computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational import operators as o
from flowlaw.generators.relational import queries as q
from flowlaw.generators.relational import records as r
from flowlaw.generators.relational.columns import Column, Untranslatable
from flowlaw.generators.relational.datasets import Dataset
from flowlaw.generators.relational.functions import applied
from flowlaw.generators.relational.plans import Plans, merged, ordered, translating
from flowlaw.semantics.placement import shipping
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.errors import FlowlawError, Refused, caller_location, error_location
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.flat_records import Fields, Shape
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations.nodes import Scan

MOST_TESTS = 4  # that the driver makes of the results of actions


@dataclass(frozen=True)
class Translation:
    query: q.Query
    shape: Shape  # of the record that a row stands for
    form: Literal["dataset", "list", "value"]  # of what the job returns
    wishes: dict[q.Query, str]


def _operator(sign: str, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: "_Value", other: Any) -> Any:
        a, b = (self.column, _columns(other))[:: -1 if is_reflected else 1]
        return _Value(c.column_of(o.binary(sign, a, b)), self.decide)

    return method


class _Value:
    """What the driver computes from the results of actions."""

    shared_with_tasks, description = True, "the result of an action"

    def __init__(self, column: Column, decide: Callable[[Column], bool]) -> None:
        self.column, self.decide = column, decide

    def __bool__(self) -> bool:
        return self.decide(o.truth(self.column))


for _sign, _function in o.FUNCTIONS.items():
    setattr(_Value, f"__{_function.__name__.rstrip('_')}__", _operator(_sign))
    setattr(_Value, f"__r{_function.__name__.rstrip('_')}__", _operator(_sign, is_reflected=True))


def _columns(value: Any) -> Any:
    if (fields := r.fields_of(value)) is not None:
        return r.with_fields(value, {name: _columns(part) for name, part in fields.items()})
    return value.column if isinstance(value, _Value) else value


@dataclass(frozen=True)
class _Collected:
    dataset: Dataset
    count: int | None = None

    def __iter__(self) -> Any:
        raise Untranslatable("the driver reads the records of a dataset", caller_location())

    __len__ = __bool__ = __iter__


class _Driver(Backend):
    def __init__(self, job: Job, decisions: Sequence[bool]) -> None:
        self.job, self.decisions = job, decisions
        self.tests: list[Column] = []
        self.plans = Plans()

    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        return shipping.snapshot(value)

    def plan_of(self, frame: Frame) -> plan.Plan:
        if not isinstance(scan := frame.exposed.relation, Scan):
            raise Refused("the job has steps on DataFrames already; `optimize` removes its RDDs")
        table = q.Table(self.job.input_name(scan.index), scan.schema.names)
        source = plan.Source(scan.index, step=plan.Step("rdd", None))
        self.plans.add(source, Dataset(table, r.row_of(scan.schema)))
        return source

    def decide(self, test: Column) -> bool:
        if test.is_literal:
            return bool(test.detail)
        if len(self.tests) == MOST_TESTS:
            raise Untranslatable("the driver tests too many results", caller_location())
        self.tests.append(test)
        return len(self.tests) > len(self.decisions) or self.decisions[len(self.tests) - 1]

    def perform(self, action: plan.Action) -> Any:
        with translating(action.step):
            match action:
                case plan.Probe():
                    return None
                case plan.Collect(source):
                    return _Collected(self.plans.dataset(source))
                case plan.Take(source, count):
                    return _Collected(self.plans.dataset(source), count)
                case plan.Top(source, count, key, largest):
                    return _Collected(ordered(self.plans.dataset(source), key, not largest), count)
                case plan.Count() | plan.Reduce() | plan.Fold():
                    return self._aggregated(action, self.plans.plain(action.source))
            raise Untranslatable(f"{action.step.method} has no translation")

    def _aggregated(self, action: plan.Action, rows: Dataset) -> Any:
        found, zero = c.aggregate("count"), {}
        if isinstance(action, plan.Reduce):
            found = merged(rows.record, action.function)
        elif isinstance(action, plan.Fold):
            found = merged(applied(action.add, action.zero, rows.record), action.merge)
            zero = r.leaves(action.zero)

        def value(path: r.Path, column: Column) -> _Value:
            result = Column("result", (), column.type, (rows.query, column))
            if path in zero and not column.op.startswith("count"):  # of no rows, it is null
                result = c.call("coalesce", column.type, result, zero[path])
            return _Value(result, self.decide)

        return r.mapped(found, value)


def _run(job: Job, inputs: Sequence[Input], decisions: Sequence[bool]) -> tuple[Any, _Driver]:
    session = Session(driver := _Driver(job, decisions))
    try:
        with job.running(session):
            result = job.function(*job.arguments(session, len(inputs), {}))
            return (result._collect() if isinstance(result, RDD) else result), driver
    except Refused as refusal:
        raise refusal.error from None
    except FlowlawError:
        raise
    except Exception as error:
        message = f"what the driver does here has no translation ({type(error).__name__})"
        raise Untranslatable(message, error_location(error) or job.where) from None


def _value(job: Job, inputs: Sequence[Input], decisions: tuple[bool, ...]) -> Any:
    """Return the result of `job` for every way in which its further tests can go."""
    result, driver = _run(job, inputs, decisions)
    found = _columns(result)
    for index in reversed(range(len(decisions), len(driver.tests))):
        before = (*decisions, *[True] * (index - len(decisions)))
        found = r.chosen(driver.tests[index], found, _value(job, inputs, (*before, False)))
    return found


def _one_row(value: Any) -> Dataset:
    """Return the query of a value. The aggregates of one dataset share a pass over it."""
    results = (x for leaf in r.leaves(value).values() for x in leaf.parts() if x.op == "result")
    passes: dict[q.Query, dict[Column, str]] = {}
    taken: set[str] = set()
    for source, aggregate in dict.fromkeys(result.detail for result in results):
        passes.setdefault(source, {})[aggregate] = q.fresh(aggregate.op, taken)
    if not passes:
        raise Untranslatable("the job returns nothing that it computes from its inputs")
    query, *others = (
        q.Aggregate(source, (), tuple((name, x) for x, name in own.items()))
        for source, own in passes.items()
    )

    def read(part: Column) -> Column | None:
        is_result = part.op == "result"
        return c.named(passes[part.detail[0]][part.detail[1]], part.type) if is_result else None

    joined: q.Query = query
    for other in others:
        joined = q.Join(joined, other, "cross")
    return Dataset(joined, r.mapped(value, lambda _, column: column.changed(read)))


def shape_of(value: Any) -> Shape:
    if isinstance(value, r.Maybe):
        inner = shape_of(value.value)
        return inner and inner._replace(is_optional=True)
    if (fields := r.fields_of(value)) is None:
        return None
    cls = getattr(r.as_record(value), "cls", type(value))
    return Fields(cls, tuple(fields), tuple(map(shape_of, fields.values())))


def translated(job: Job, inputs: Sequence[Input]) -> Translation:
    """Return `job`, whose inputs are all tables, as a query."""
    result, driver = _run(job, inputs, ())
    wishes = driver.plans.wishes
    with translating(plan.Step(job.name, job.where)):
        if not isinstance(result, _Collected):
            row = _one_row(_value(job, inputs, ()))
            return Translation(row.finished(), shape_of(row.record), "value", wishes)
        if driver.tests:
            raise Untranslatable("the driver chooses its steps by the result of an action")
        found = Translation(
            result.dataset.finished(), shape_of(result.dataset.record), "dataset", wishes
        )
    if result.count is None:
        return found
    return replace(found, query=q.Limit(found.query, result.count), form="list")
