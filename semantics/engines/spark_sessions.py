"""Hands a DataFrame job to a real session: the user's own, or else a local one."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from flowlaw.semantics.engines import failures, native, spark_frames
from flowlaw.semantics.engines.registry import is_live, started
from flowlaw.semantics.outcomes.comparison import Rows, normalise
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.jobs.job import Job


def suits(job: Job, values: Sequence[Any]) -> bool:
    """Return whether `job` is one of DataFrames, by what it is given or by what it asks for."""
    if job.is_of_tables or any(map(is_live, values)):
        return True
    names = {name for name, _ in native.names_used(job.native)}
    asks = not names.isdisjoint(("sql", "table", "read", "createDataFrame"))
    return job.api == "spark" and asks and not names & {"rdd", "sparkContext", "toDF"}


@contextmanager
def _session(engine: Any, values: Sequence[Any]) -> Iterator[Any]:
    """A session of Spark Connect has no context, so one that exists is taken as it is."""
    sessions = [engine] if is_live(engine, "SparkSession") else []
    sessions += [value.sparkSession for value in values if is_live(value)]
    if not sessions and engine == "spark" and (sql := sys.modules.get("pyspark.sql")):
        sessions += filter(None, [sql.SparkSession.getActiveSession()])
    if sessions:
        yield sessions[0]
        return
    with started(engine) as running:
        yield spark_frames.session_of(running)


def outcome_of(
    engine: Any, job: Job, values: Sequence[Any], names: Mapping[int, str], partitions: int
) -> Any:
    """Call `job` with these values, of which those with `names` become temporary views.

    A table of `job` is given as its rows. The session keeps its own settings.
    """
    native.require_real_imports(job)
    with _session(engine, values) as spark, ExitStack() as cleanup:
        given = list(values)
        for i, table in job.tables.items():
            rows = [spark_frames.for_spark(row, table.schema) for row in given[i]]
            given[i] = spark.createDataFrame(rows, spark_frames.ddl(table.schema))
            given[i] = given[i].repartition(partitions) if partitions > 1 else given[i]
        for i, name in names.items():
            if not name.isidentifier() or spark.catalog.tableExists(name):
                raise FlowlawError(f"no new temporary view of this session can be named {name}")
            given[i].createTempView(name)
            cleanup.callback(spark.catalog.dropTempView, name)

        def as_rows(value: Any) -> Rows | None:
            return spark_frames.sheet_of(value, job.frame_options) if is_live(value) else None

        arguments = job.with_contexts(
            [value for i, value in enumerate(given) if i not in names],
            lambda role: spark if role == "SparkSession" else spark.sparkContext,
        )
        try:
            return normalise(job.native(*arguments), as_rows)
        except FlowlawError:
            raise
        except Exception as error:
            return failures.recovered(error)
