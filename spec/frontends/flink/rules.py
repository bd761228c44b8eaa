"""What the lifter makes of Flink's coders, and of the order in which a key's records come."""

from collections.abc import Iterator
from typing import Any

from flowlaw.spec.frontends.beam import key_rules  # noqa: F401
from flowlaw.spec.frontends.flink import tasks, types
from flowlaw.spec.frontends.flink.types import TypeInformation
from flowlaw.spec.frontends.windows import rules  # noqa: F401
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter.rules.registry import models
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine


@models(types.Coded.__call__)
def _coded(m: Machine, coder: types.Coded, record: Any) -> Any:
    if m.executing:
        m.refuse("a coder is run as Python")
    for name, fits in _bounds(m, coder.kind, record):
        if coder.is_total:
            m.assume(f"no count or total overflows Flink's type {name}")
        else:
            m.raise_if(t.not_(fits), OverflowError)
    return record


@models(types.Chained.__call__)
def _chained(m: Machine, chained: types.Chained, record: Any) -> Any:
    """A proof must hold with the coder too."""
    for name, fits in () if m.executing else _bounds(m, chained.coder.kind, record):
        if not m.proves(fits):
            what = "count or total" if chained.coder.is_total else "number between two steps"
            m.assume(f"no {what} overflows Flink's type {name}")
    return record


def _bounds(m: Machine, kind: TypeInformation, value: Any) -> Iterator[tuple[str, Term]]:
    """Give up unless `value` has its type. Yield each of its narrow ints' type, and if it fits."""
    if kind == types.PICKLED:
        return
    cls = v.class_of(value := m.force(value))
    if kind.name == "Tuple" and type(value) is tuple and len(value) == len(kind.parts):
        for part, field in zip(kind.parts, value, strict=True):
            yield from _bounds(m, part, field)
    elif cls is not types.CLASSES.get(kind.name):
        m.approximate(f"Flink's coder for the type {kind.name} may change a {cls.__name__}")
    elif kind.name in types.BITS:
        number, limit = v.as_term(value), 2 ** (types.BITS[kind.name] - 1)
        yield kind.name, t.and_(t.le(t.const(-limit), number), t.lt(number, t.const(limit)))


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


@models(tasks.of_one_key)
def _of_one_key(m: Machine, entry: Any) -> Any:
    m.refuse(tasks.LOST_SESSIONS)
