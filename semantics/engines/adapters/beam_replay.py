"""One Beam bundle for each list, as far as FnApiRunner allows.

The runner deals the keys of a GroupByKey to its workers in turn, and each worker takes its share as
one bundle. So there is a worker for each partition, and each partition is put behind its own key.
"""

import itertools
import logging
import time
from collections.abc import Mapping
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.utils.timestamp import Timestamp

from flowlaw.semantics.outcomes.comparison import Rows, normalise, to_python
from flowlaw.semantics.placement.layout import Layout, Partitions
from flowlaw.spec.jobs.job import Job

# Bundles run side by side and deliver as they end. A head start only makes their order likely.
HEAD_START_SECONDS = 0.1
# The workers are threads of this process, but are given copies of all that a function holds.
_sinks: dict[int, list[Any]] = {}
_sink_numbers = itertools.count()


def call(job: Job, layout: Layout, plain: Mapping[int, Any]) -> Any:
    """Return the result, with PCollections and groups as lists."""
    options = PipelineOptions([], direct_num_workers=max([1, *map(len, layout)]))
    pipeline = beam.Pipeline(FnApiRunner(), options)
    values = [
        plain[i] if i in plain else pipeline | f"flowlaw input {i}" >> _Bundles(partitions)
        for i, partitions in enumerate(layout)
    ]
    for i in job.timed:
        values[i] |= f"flowlaw times {i}" >> beam.Map(_stamped).with_output_types(Any)
    result = job.native(*values)
    sink_of: dict[Any, int] = {}

    def as_rows(value: Any) -> Rows | None:
        if not isinstance(value, beam.PCollection):
            return None
        if value not in sink_of:
            sink_of[value] = number = next(_sink_numbers)
            _sinks[number] = []
            value | f"flowlaw output {number}" >> beam.Map(_keep, number)
        return Rows(_sinks[sink_of[value]])

    log = logging.getLogger(FnApiRunner.__module__)
    log.addFilter(_is_no_advice_on_speed)
    try:
        normalise(result, as_rows)  # gives each PCollection in the result a sink
        pipeline.run().wait_until_finish()
        return to_python(normalise(result, as_rows))
    finally:
        log.removeFilter(_is_no_advice_on_speed)
        for number in sink_of.values():
            del _sinks[number]


class _Bundles(beam.PTransform):  # type: ignore[misc]
    def __init__(self, partitions: Partitions) -> None:
        super().__init__()
        self.partitions = partitions

    def expand(self, start: Any) -> Any:
        partitions = self.partitions

        def records(group: Any) -> Any:
            time.sleep(group[0] * HEAD_START_SECONDS)
            return partitions[group[0]]

        keys = [(index, None) for index in range(len(partitions))]
        groups = start | beam.Impulse() | beam.FlatMap(lambda _: keys) | beam.GroupByKey()
        return groups | beam.FlatMap(records).with_output_types(Any)


def _stamped(record: Any) -> Any:
    return beam.window.TimestampedValue(record.value, Timestamp(micros=record.millis * 1000))


def _keep(record: Any, sink: int) -> None:
    _sinks[sink].append(record)


def _is_no_advice_on_speed(record: logging.LogRecord) -> bool:
    return "direct_running_mode" not in record.getMessage()
