"""Rules for Spark's broadcasts and accumulators."""

from dataclasses import dataclass
from typing import Any

from flowlaw.spec.frontends.spark import sharing
from flowlaw.spec.frontends.spark.context import SparkContext
from flowlaw.spec.lifter.rules.registry import models
from flowlaw.spec.symbolic import numbers
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine
from flowlaw.spec.symbolic.values import freeze

_ONLY_INTS = "only accumulators of ints are modelled, which the driver makes and reads"


@models(sharing.Lifetime.read)
def _read_broadcast(m: Machine, lifetime: sharing.Lifetime, sent: Any) -> Any:
    if lifetime.is_over:
        m.refuse("a broadcast is read after it was destroyed")
    return freeze(sent)  # the driver and the tasks have copies of their own


@models(sharing.Lifetime.end)
def _destroy_broadcast(m: Machine, lifetime: sharing.Lifetime) -> None:
    if lifetime.is_over or not m.on_driver:
        m.refuse("a broadcast is destroyed twice, or in a task or a loop of unknown length")
    lifetime.end()


@models(SparkContext.accumulator)
def _accumulator(m: Machine, context: SparkContext, value: Any) -> Any:
    if (
        m.searching
        or m.executing
        or m.driver_level > 1
        or not m.on_driver
        or type(value) is not int
    ):
        m.refuse(_ONLY_INTS)
    accumulator = context.accumulator(value)
    m.tallies[accumulator._tally] = v.Cell(value)
    return accumulator


@models(sharing.Tally.add)
def _add(m: Machine, tally: sharing.Tally, term: Any) -> None:
    if tally not in m.tallies or v.class_of(term := m.force(term)) not in (bool, int):
        m.refuse(_ONLY_INTS)
    if not isinstance(total := m.read(cell := m.tallies[tally]), v.Reading):
        m.write(cell, numbers.arithmetic(m, "add", total, term))


@dataclass(frozen=True)
class _Read:
    value: Any


@models(sharing.Tally.on_driver)
def _read(m: Machine, tally: sharing.Tally) -> _Read:
    if tally not in m.tallies or not m.on_driver:
        m.refuse(_ONLY_INTS)
    return _Read(m.read(m.tallies[tally]))


@models(sharing.may_stop_early)
def _may_stop_early(m: Machine) -> None:
    m.refuse("`toLocalIterator` runs only the partitions that are read, and here that may show")
