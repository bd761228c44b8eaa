"""Dates, naive times and durations. Apart from the order of the first two, all is uninterpreted."""

import operator
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from flowlaw.spec.lifter import uninterpreted
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine

# The class of the result, by operator and classes of the operands.
ARITHMETIC: dict[tuple[str, type, type], type] = {
    **{("sub", cls, cls): timedelta for cls in v.MOMENTS},
    **{("add", timedelta, cls): cls for cls in v.MOMENTS},
    **{(op, cls, timedelta): cls for op in ("add", "sub") for cls in v.TIMES},
}


def call(m: Machine, function: Any, returns: type, given: Sequence[Any], **options: Any) -> Any:
    if m.searching or m.executing:
        m.refuse("dates are modelled only in proofs")
    known = [x for x in given if isinstance(x, datetime)]
    if returns is datetime and any(x.tzinfo is not None or x.fold for x in known):
        m.refuse("a time with a zone or a fold is not modelled")
    return uninterpreted.call(m, function, returns, given, **options)


def arithmetic(m: Machine, op: str, a: Any, b: Any) -> Any:
    classes = v.class_of(a), v.class_of(b)
    raises = OverflowError if timedelta in classes else False
    return call(m, getattr(operator, op), ARITHMETIC[op, *classes], (a, b), raises=raises)
