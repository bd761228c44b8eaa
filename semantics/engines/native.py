"""Calls a job on the real datasets of the engine that it was written for, with no front end."""

import copy
import functools
import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from flowlaw.semantics.engines import spark_frames
from flowlaw.semantics.outcomes.comparison import Rows, normalise
from flowlaw.semantics.placement.layout import Layout, Partitions
from flowlaw.semantics.placement.shipping import by_value
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.errors import FlowlawError, is_user_function
from flowlaw.spec.frontends.beam.program import names_in
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.frames import session
from flowlaw.spec.frontends.spark import context
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.loader import user_modules

_CONTEXTS = {"SparkContext", "SparkSession"}
_STAND_INS = ("flowlaw.spec.frontends.spark.", "flowlaw.spec.frontends.dask.")

Arguments = Callable[[Callable[[Any], Any]], list[Any]]  # takes the way to distribute partitions


def suits(engine: Any, job: Job, adopted: dict[int, Any]) -> bool:
    """Return whether `job` can be handed the real datasets of `engine`."""
    if type(job) is not Job:  # an edited job's `native` is the function without its edits
        return False
    if job.api == "flink" or job.timed:  # their plans are run instead
        return False
    if job.api != engine.name or (job.api == "beam" and adopted):  # it would alter their pipeline
        return False
    return not any(name in _CONTEXTS or _is_stand_in(x) for name, x in names_used(job.native))


def require_real_imports(job: Job) -> None:
    for name, value in names_used(job.native):
        home = (
            value.__module__ if isinstance(value, type | FunctionType) else type(value).__module__
        )
        if home.startswith(("flowlaw.spec.frontends.", "flowlaw.spec.jobs.")):
            raise FlowlawError(
                f"{name} in {job.name} is a stand-in, which real Spark cannot use. Import the "
                "job as usual, and not with flowlaw.load",
                job.where,
            )


def call(engine: Any, job: Job, layout: Layout, given: dict[int, Any]) -> Any:
    """Return the normalised result. `given` holds the arguments that need no distributing."""

    def arguments(distribute: Callable[[Any], Any]) -> list[Any]:
        inputs = (
            [[record.value for record in part] for part in parts] if i in job.timed else parts
            for i, parts in enumerate(layout)
        )
        return [given[i] if i in given else distribute(parts) for i, parts in enumerate(inputs)]

    return {"spark": _on_spark, "beam": _on_beam, "dask": _on_dask}[job.api](engine, job, arguments)


def _on_spark(engine: Any, job: Job, arguments: Arguments) -> Any:
    import pyspark
    from pyspark.resultiterable import ResultIterable
    from pyspark.sql import DataFrame

    def distribute(partitions: Any) -> Any:
        # Spark sends data with the plain pickler, which names classes.
        parcels = [[pyspark.cloudpickle.dumps(part)] for part in partitions]
        return engine.distribute(parcels).flatMap(pyspark.cloudpickle.loads)

    def real_context(value: Any) -> Any:
        if isinstance(value, session.SparkSession):
            return spark_frames.session_of(engine)
        return engine.context if isinstance(value, context.SparkContext) else value

    def as_rows(value: Any) -> Rows | None:
        if isinstance(value, DataFrame):
            return spark_frames.sheet_of(value, job.frame_options)
        if not isinstance(value, pyspark.RDD | ResultIterable):
            return None
        records = value.collect() if isinstance(value, pyspark.RDD) else value
        return Rows([normalise(record, as_rows) for record in records])

    with _users_code_by_value(pyspark.cloudpickle):
        given = dict(enumerate(arguments(distribute)))
        # The job knows where its contexts go, and puts stand-ins there.
        placed = job.arguments(Session(Reference(Layout([]))), len(given), given)
        values = list(map(real_context, placed))
        return normalise(job.native(*values), as_rows)


def _on_beam(engine: Any, job: Job, arguments: Arguments) -> Any:
    import apache_beam as beam
    from apache_beam.internal.cloudpickle import cloudpickle as beams_pickler

    pipeline = beam.Pipeline(*engine.settings(None))
    returned = set()

    def distribute(partitions: Any) -> Any:
        label = f"flowlaw input {len(pipeline.applied_labels)}"
        parcels = pipeline | label >> beam.Create(list(map(cloudpickle.dumps, partitions)))
        return parcels | f"{label}, read" >> beam.FlatMap(cloudpickle.loads).with_output_types(Any)

    def as_rows(value: Any) -> Rows | None:
        if not engine.owns(value):
            return None
        returned.add(value.producer)
        return Rows(engine.collect(engine.adopt(value)))

    with _users_code_by_value(beams_pickler), _users_code_by_value(cloudpickle), _beam_quiet():
        result = normalise(job.native(*arguments(distribute)), as_rows)
        # Collecting runs only what a result needs, and a pipeline may also write.
        steps = pipeline.transforms_stack[0].parts
        read = {source for step in steps for source in step.inputs}
        ends = [x for step in steps for x in step.outputs.values() if x not in read]
        if any(end.producer not in returned for end in ends) or not returned:
            pipeline.run().wait_until_finish()
        return result


@contextmanager
def _beam_quiet() -> Iterator[None]:
    """Beam logs the traceback of an error in a task before it raises it."""
    logger = logging.getLogger("apache_beam.runners.common")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _on_dask(engine: Any, job: Job, arguments: Arguments) -> Any:
    import dask

    def as_rows(value: Any) -> Rows | None:
        return Rows(value.compute()) if engine.owns(value) else None

    with _users_code_by_value(cloudpickle), dask.config.set(scheduler=engine.scheduler):
        return _computed(normalise(job.native(*arguments(_as_bag)), as_rows))


def _as_bag(partitions: Partitions) -> Any:
    import dask.bag

    # Dask would search records that are passed as arguments for tasks and keys.
    makers = [functools.partial(copy.deepcopy, part) for part in partitions or [[]]]
    return dask.bag.from_delayed([dask.delayed(make)() for make in makers])


def _computed(result: Any) -> Any:
    """Compute the lazy single values in `result`, and leave its rows unsearched."""
    import dask

    if type(result) in (tuple, list):
        return type(result)(map(_computed, result))
    if type(result) is dict:
        return {key: _computed(item) for key, item in result.items()}
    return result if isinstance(result, Rows) else normalise(dask.compute(result)[0])


def _users_code_by_value(pickler: Any) -> AbstractContextManager[None]:
    return by_value(user_modules().values(), pickler)


def _is_stand_in(value: Any) -> bool:
    cls = value if isinstance(value, type) else type(value)
    return cls.__module__.startswith(_STAND_INS)


def names_used(program: Any) -> Iterator[tuple[str, Any]]:
    """Yield each name in the user's code that `program` can reach, and its global value if any."""
    seen, waiting = set(), [getattr(program, "func", program)]
    while waiting:
        item = waiting.pop()
        item = inspect.unwrap(item) if isinstance(item, FunctionType) else item
        if not isinstance(item, FunctionType) or item in seen or not is_user_function(item):
            continue
        seen.add(item)
        names = names_in(item.__code__)
        found = {name: item.__globals__.get(name) for name in names}
        for name, value in (found | _closure(item)).items():
            yield name, value
            members = vars(value) if isinstance(value, ModuleType | type) else {}
            waiting += [value, *(members[x] for x in names & members.keys())]


def _closure(function: FunctionType) -> dict[str, Any]:
    try:
        return dict(inspect.getclosurevars(function).nonlocals)
    except ValueError:  # a variable that is not bound yet
        return {}
