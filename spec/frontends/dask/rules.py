"""What the lifter makes of the parts of Dask's tasks that look at how they are run."""

from typing import Any

from flowlaw.spec.frontends.dask import tasks
from flowlaw.spec.lifter.rules.registry import models
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine


@models(tasks.require_collection)
def _shared_partition(m: Machine, partition: Any) -> Any:
    if isinstance(partition := m.force(partition), v.Lazy):
        m.approximate("a partition is an iterator, and several tasks read it")
    return partition


@models(tasks.is_fused_here)
def _fusion(m: Machine) -> bool:
    return m.branch(m.maybe("the number of partitions decides whether a partition is an iterator"))
