"""What may be done with a reading of a clock on its way to a log. None of it can raise."""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any

from flowlaw.spec.lifter.machine import Machine
from flowlaw.spec.lifter.values import Reading


def derived(m: Machine, reading: Reading, compute: Callable[[Any], Any]) -> Any:
    """Apply `compute`, which fails on all values of a class or on none."""
    try:
        return dataclasses.replace(reading, example=compute(reading.example))
    except (TypeError, ValueError, OverflowError):
        return m.force(reading)


def binary(m: Machine, op: str, left: Reading, right: Any) -> Any:
    """Return the time between two readings, or a time in another unit."""
    if op == "sub" and isinstance(right, Reading):
        return derived(m, left, lambda example: example - right.example)
    if op in ("mul", "truediv") and type(left.example) is float and type(right) is int and right:
        return derived(m, left, lambda example: getattr(operator, op)(example, right))
    return m.force(left)


def formatted(m: Machine, reading: Reading, spec: Any) -> Any:
    return derived(m, reading, lambda example: format(example, spec))
