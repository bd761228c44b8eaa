"""One delayed Dask partition for each list."""

import copy
import functools
from collections.abc import Mapping
from typing import Any

import dask
import dask.bag

from flowlaw.semantics.layout import Layout, Partitions
from flowlaw.semantics.outcomes import normalise
from flowlaw.spec.program import Job


def call(job: Job, layout: Layout, plain: Mapping[int, Any], _engine: Any) -> Any:
    values = [plain[i] if i in plain else distribute(parts) for i, parts in enumerate(layout)]
    # The graph fixes the order of Dask's merges, so worker processes would only add their start-up.
    with dask.config.set(scheduler="synchronous"):
        return normalise(dask.compute(job.native(*values))[0])


def distribute(partitions: Partitions) -> Any:
    # Dask would search records that are passed as arguments for tasks and keys.
    makers = [functools.partial(copy.deepcopy, part) for part in partitions or [[]]]
    return dask.bag.from_delayed([dask.delayed(make)() for make in makers])
