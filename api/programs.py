"""Running and capturing programs."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from flowlaw.checkers.options import Options
from flowlaw.checkers.surveys import clocks, tracer
from flowlaw.nets import Net
from flowlaw.semantics import engines, sandbox
from flowlaw.semantics.engines.registry import home_of, is_live
from flowlaw.semantics.outcomes.comparison import Comparison, Raised, normalise, to_python
from flowlaw.semantics.placement.layout import Layout, split
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.errors import Fault, FlowlawError
from flowlaw.spec.frontends.bag import operators
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.sampled_tables import as_table
from flowlaw.spec.inputs.timestamps import has_timestamps
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.dialect import BAG
from flowlaw.spec.jobs.job import DATASETS, Job
from flowlaw.spec.jobs.query import Query
from flowlaw.spec.limits import MOST_PARTITIONS
from flowlaw.spec.meteor.job import MeteorJob, is_script
from flowlaw.spec.relations.tables import Table

T = TypeVar("T")
ENGINES = ("reference", "numpy", *engines.NAMES)


class Bag(operators.Bag[T]):
    """A bag of `records` with the model's operators. Annotate a program's inputs with it."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, records: Iterable[T] = ()) -> None:
        session = Session(Reference(Layout(), BAG))
        super().__init__(session, plan.Records(list(records), 1, step=session.step("Bag")))

    def _rows(self) -> Any:
        return normalise(self, self._session.backend.as_rows)  # type: ignore[attr-defined]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bag) and Comparison(False).same(self._rows(), other._rows())

    def __repr__(self) -> str:
        return f"Bag({to_python(self._rows())!r})"


class Program:
    """A program with its inputs, and the steps that it was seen to take."""

    def __init__(self, job: Job, inputs: Sequence[Input], trace: tracer.Outline) -> None:
        self._job, self._trace = job, trace
        self.inputs = tuple(inputs)

    @property
    def depends_on_data(self) -> bool:
        """Whether other records led to other steps. The longest trace is then the one kept."""
        return self._trace.varies

    def net(self, literal: bool = False) -> Net:
        """Return the data flow as a Petri net. `literal` leaves out the repairs to the paper's."""
        from flowlaw.checkers.nets.from_program import net_of

        return Net._of(net_of(self._job, self.inputs, self._trace, literal))

    def unfold(self, n: int | Sequence[int]) -> Net:
        """Return the net with `n` rounds in place of each loop: one count, or one per loop."""
        return self.net().unfold(n)

    def __str__(self) -> str:
        steps = self._trace.steps
        width = max((len(method) for method, _ in steps), default=0)
        lines = [f"{method:{width}}  {where or ''}".rstrip() for method, where in steps]
        note = " (as traced: its steps depend on the data)" * self.depends_on_data
        return "\n  ".join([f"{self._job.name}{note}", *lines])

    __repr__ = __str__


def as_job(program: Any, api: str | None = None) -> Job:
    if isinstance(program, Program):
        return program._job
    if is_script(program):
        with sandbox.private_view():  # it imports the script's packages
            return MeteorJob(program)
    if isinstance(program, str | os.PathLike):
        raise FlowlawError(f"this needs a function, and not a whole script such as {program}")
    return program if isinstance(program, Job) else Job(program, api)


def with_tables(jobs: Sequence[Job], given: Sequence[Any]) -> list[Any]:
    """Return the inputs, with a table in place of each sample that stands for a DataFrame."""
    return [
        as_table(x)
        if isinstance(x, Input) and x.samples and any(job.takes_a_frame(i) for job in jobs)
        else x
        for i, x in enumerate(given)
    ]


def described(job: Job, given: Sequence[Any]) -> tuple[Input, ...]:
    return job.inputs(with_tables([job], given))


def capture(program: Any, *inputs: Any, api: str | None = None, timeout: float = 10) -> Program:
    """Return the steps of `program`. Every check accepts the result in its place."""
    with sandbox.whole_call(Options(timeout).timeout):
        job = as_job(program, api)
        given = described(job, inputs or getattr(program, "inputs", ()))
        job.prepare(given := clocks.with_timestamps([job], given))
        return Program(job, given, tracer.outline(job, given, timeout))


@contextmanager
def _reporting_faults() -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise fault.error from None


@_reporting_faults()
def run(
    program: Any,
    *data: Any,
    engine: Any = "reference",
    partitions: int | Layout = 1,
    api: str | None = None,
    columns: bool = False,
    on_fallback: Callable[[str], Any] | None = None,
    tables: Mapping[str, Any] | None = None,
) -> Any:
    """Return the result of `program` on `data`, with datasets and groups as lists.

    `engine` is a name, or your own session, context, options, client or Flink environment.
    `partitions` is a number of pieces for each dataset, or a `Layout` in place of `data`. On the
    numpy engine, `columns` returns a dataset as arrays, and `on_fallback` is told of each step
    that ran row by row.

    A DataFrame's data is anything with an Arrow stream, or a dict of arrays. `tables` holds the
    data of those that the program reads by name. A live DataFrame is run in its own session.
    """
    if engine == "reference" and any(map(is_live, (*data, *(tables or {}).values()))):
        engine = "spark"
    real = engines.name_of(engine)
    if real is None and engine not in ENGINES:
        raise FlowlawError(
            f"engine= is one of {', '.join(ENGINES)}, or your own context, options, client or "
            f"environment, not {engine!r}"
        )
    if columns and engine != "numpy":
        raise FlowlawError('columns=True needs engine="numpy"')
    job, layout = MeteorJob(program) if is_script(program) else as_job(program, api), None
    if isinstance(partitions, list) and all(isinstance(x, list | tuple) for x in partitions):
        layout = Layout(partitions, getattr(partitions, "schedule", 0))
        data, partitions = tuple(layout.records), 1
    partitions = partition_count(partitions)
    if isinstance(job, MeteorJob) and not data:
        data = tuple(job.data())
    if isinstance(job.native, Query) and data and layout is None:
        raise FlowlawError('a query reads its tables by name, as in tables={"orders": data}')
    job.check_count(len(data))
    job, frames = _with_tables(job, data if layout is None else (), tables or {})
    data = (*data, *(tables or {}).values())
    roles = [parameter.role for parameter in job.parameters] + [None] * len(data)
    plain = {
        i: x if layout is None else x[0]
        for i, x in enumerate(data)
        if i not in frames and not _is_dataset(x, roles[i])
    }
    adopted = {i: x for i, x in enumerate(data) if i not in plain and home_of(x)}
    job.timed = {i for i, x in enumerate(data) if i not in plain and has_timestamps(x)}
    if real == "spark" and layout is None:
        from flowlaw.semantics.engines import spark_sessions

        is_of_records = any(
            i not in (*plain, *frames) and not is_live(x) for i, x in enumerate(data)
        )
        if not is_of_records and spark_sessions.suits(job, data):
            names = dict(enumerate(tables or {}, len(data) - len(tables or {})))
            given = _as_records(job, data, frames)
            return _result(job, spark_sessions.outcome_of(engine, job, given, names, partitions))
    for x in adopted.values():
        if home_of(x) != real:
            raise FlowlawError(
                f'this {type(x).__name__} can only be run with engine="{home_of(x)}"'
            )
    if engine == "numpy":
        from flowlaw.semantics.vector import backend as vector
        from flowlaw.semantics.vector.relations.backend import Tabular

        sources = [
            []
            if i in plain
            else vector.partitioned(
                [] if i in frames else x, partitions if layout is None else layout[i]
            )
            for i, x in enumerate(data)
        ]
        backend = Tabular(job, sources, frames, partitions, writes=True)
        outcome = vector.execute(job, plain, backend, columns)
        for note in backend.fallbacks if on_fallback else ():
            on_fallback(note)  # type: ignore[misc]
    else:
        data = _as_records(job, data, frames)
        if layout is None:
            layout = Layout(
                [[x]] if i in plain else split([] if i in adopted else _records(x), partitions)
                for i, x in enumerate(data)
            )
        inputs = [Input(None, plain=i in plain, table=job.tables.get(i)) for i in range(len(data))]
        if real is None:
            outcome = execute(job, inputs, Reference(layout, job.dialect, writes=True))
        else:
            from flowlaw.semantics.engines.runs import outcome_on

            with engines.started(engine) as running:
                outcome = outcome_on(running, job, inputs, layout, adopted)
    return _result(job, outcome)


def _result(job: Job, outcome: Any) -> Any:
    if isinstance(outcome, Raised):
        raise program_error(job.name, outcome) from None
    return to_python(outcome)


def _as_records(job: Job, data: Sequence[Any], frames: Mapping[int, Any]) -> tuple[Any, ...]:
    if not frames:
        return tuple(data)
    from flowlaw.semantics.vector.relations.arrays import records  # loads numpy

    return tuple(
        records(job.tables[i].schema, frames[i]) if i in frames else x for i, x in enumerate(data)
    )


def partition_count(count: Any) -> int:
    if type(count) is not int or count < 1:
        raise FlowlawError(f"partitions= is a count of at least 1, or a Layout, not {count!r}")
    if count > MOST_PARTITIONS:
        raise FlowlawError(f"partitions= is at most {MOST_PARTITIONS:,}, not {count:,}")
    return count


def _with_tables(job: Job, data: Sequence[Any], named: Mapping[str, Any]) -> tuple[Job, Any]:
    """Return a job that knows the schemas of its tables, and the columns of each by its place."""
    given: dict[int, tuple[str | None, Any]] = {
        i: (None, x) for i, x in enumerate(data) if _is_table(x, job, i)
    }
    given |= dict(enumerate(named.items(), len(data)))
    given = {i: pair for i, pair in given.items() if not is_live(pair[1])}
    if not given:
        return job, {}
    from flowlaw.semantics.vector.relations import arrays

    job, frames = copy.copy(job), {}
    job.tables = {}
    for i, (name, value) in given.items():
        if not (isinstance(value, Mapping) or hasattr(type(value), "__arrow_c_stream__")):
            raise FlowlawError(
                f"the data of {name or job.input_name(i)} must have an Arrow stream or be a dict "
                f"of arrays, and it is a {type(value).__name__}"
            )
        schema, frames[i] = arrays.read(value)
        job.tables[i] = Table(schema, name)
    return job, frames


def _is_table(value: Any, job: Job, index: int) -> bool:
    """Without an annotation, a dict of lists is a table only for a job that uses DataFrames."""
    role = job.parameters[min(index, len(job.parameters) - 1)].role
    if role is not None or job.api != "spark" or home_of(value):
        return role == "frame"
    if not isinstance(value, Mapping):
        is_column = any(hasattr(type(value), name) for name in ("dtype", "chunks"))
        return hasattr(type(value), "__arrow_c_stream__") and not is_column
    takes_lists = job.takes_a_frame(index)
    return bool(value) and all(
        (hasattr(x, "__array__") and hasattr(x, "__len__")) or (takes_lists and type(x) is list)
        for x in value.values()
    )


def _is_dataset(value: Any, role: str | None) -> bool:
    if is_live(value):
        return True
    if role is not None:
        return role in DATASETS
    is_one_value = isinstance(value, str | bytes | dict | set | frozenset)
    return home_of(value) is not None or (isinstance(value, Iterable) and not is_one_value)


def _records(data: Any) -> list[Any]:
    if isinstance(data, tuple) and data and all(hasattr(field, "dtype") for field in data):
        return list(zip(*(field.tolist() for field in data), strict=True))
    return list(data.tolist() if hasattr(data, "tolist") else data)


def program_error(name: str, raised: Raised) -> FlowlawError:
    """Return an error that names the user's line, and that `except` takes for the original too."""
    cls: Any = type(raised.error)
    try:
        both = type(cls.__name__, (FlowlawError, cls), {"__module__": cls.__module__})
        error: FlowlawError = both(f"{name} {raised!r}", raised.where)
    except TypeError:
        error = FlowlawError(f"{name} {raised!r}", raised.where)
    return error
