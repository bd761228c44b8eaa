"""One Spark partition for each list."""

from collections.abc import Mapping
from typing import Any

from pyspark import RDD, cloudpickle
from pyspark.resultiterable import ResultIterable
from pyspark.sql import SparkSession

from flowlaw.semantics.engines.parcels import by_value, classes_kept
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import Rows, normalise, to_python
from flowlaw.semantics.replay.modules import user_modules
from flowlaw.spec.program import Job


def call(job: Job, layout: Layout, plain: Mapping[int, Any], engine: Any) -> Any:
    context = engine.context
    # Workers do not have the driver's import path, so they are sent the user's code itself.
    with by_value(user_modules().values(), cloudpickle), classes_kept():
        values = [
            plain[i] if i in plain else engine.distribute(partitions)
            for i, partitions in enumerate(layout)
        ]
        for position, parameter in enumerate(job._parameters):
            if parameter.is_context and position <= len(values):
                is_session = parameter.role == "SparkSession"
                values.insert(position, SparkSession(context) if is_session else context)
        return to_python(normalise(job.native(*values), _as_rows))


def _as_rows(value: Any) -> Rows | None:
    if not isinstance(value, RDD | ResultIterable):
        return None
    records = value.collect() if isinstance(value, RDD) else value
    return Rows([normalise(record, _as_rows) for record in records])
