"""What the lifter makes of Flink's coders, and of the order in which a key's records come."""

from typing import Any

from flowlaw.spec.frontends.beam import key_rules  # noqa: F401
from flowlaw.spec.frontends.flink import tasks, types
from flowlaw.spec.frontends.flink.types import TypeInformation
from flowlaw.spec.frontends.windows import rules  # noqa: F401
from flowlaw.spec.ir import terms as t
from flowlaw.spec.lifter.rules.registry import models
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine


@models(types.Coded.__call__)
def _coded(m: Machine, coder: types.Coded, record: Any) -> Any:
    if m.executing:
        m.refuse("a coder is run as Python")
    if (record := m.force(record)) is not None:
        _require_fit(m, coder.kind, record, coder.is_total)
    return record


def _require_fit(m: Machine, kind: TypeInformation, value: Any, is_total: bool) -> None:
    if kind == types.PICKLED:
        return
    cls = v.class_of(value := m.force(value))
    if kind.name == "Tuple" and type(value) is tuple and len(value) == len(kind.parts):
        for part, field in zip(kind.parts, value, strict=True):
            _require_fit(m, part, field, is_total)
    elif cls is not types.CLASSES.get(kind.name):
        m.approximate(f"Flink's coder for the type {kind.name} may change a {cls.__name__}")
    elif kind.name in types.BITS and is_total:
        m.assume(f"no count or total overflows Flink's type {kind.name}")
    elif kind.name in types.BITS:
        number, limit = v.as_term(value), 2 ** (types.BITS[kind.name] - 1)
        fits = t.and_(t.le(t.const(-limit), number), t.lt(number, t.const(limit)))
        m.raise_if(t.not_(fits), OverflowError)


@models(tasks.in_time_order)
def _in_time_order(m: Machine, records: Any) -> Any:
    """A proof for every order covers this one."""
    if m.executing:
        m.refuse("records are sorted by Python")
    return m.call(list, records)


@models(tasks.maybe_late)
def _maybe_late(m: Machine, pair: Any) -> Any:
    m.approximate("in streaming mode, the moment of a watermark decides which records are late")
    return pair
