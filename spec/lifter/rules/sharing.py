"""Rules for Spark's broadcasts and accumulators."""

from typing import Any

from flowlaw.spec.frontends.spark import sharing
from flowlaw.spec.lifter.rules.registry import models
from flowlaw.spec.symbolic.machine import Machine
from flowlaw.spec.symbolic.values import freeze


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


@models(sharing.Tally.add, sharing.Tally.on_driver)
def _accumulate(m: Machine, *_arguments: Any) -> None:
    m.refuse("accumulators are not modelled")
