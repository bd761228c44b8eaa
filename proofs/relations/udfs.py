"""A user's Python function of cells, through the lifter."""

from collections.abc import Sequence
from typing import Any

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.cells import Cell
from flowlaw.proofs.relations.context import Context
from flowlaw.proofs.relations.inputs import within
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call
from flowlaw.spec.symbolic import values as v


def _class_for(kind: DataType) -> type:
    classes = {dt.BOOLEAN: bool, dt.STRING: str, dt.DOUBLE: float}
    if not kind.is_integral and kind not in classes:
        raise Unsupported(f"a Python function that takes or gives a {kind} is not lifted")
    return classes.get(kind, int)


def lifted(context: Context, call: Call, args: Sequence[Cell]) -> tuple[Cell, Term]:
    """Return the function's result, and when it raises."""
    m, function = context.m, getattr(call.detail, "function", None)
    if function is None:
        raise Unsupported("a Python function of batches of rows is not lifted")
    for arg in call.args:
        _class_for(arg.type)
    given: list[Any] = [
        v.choose([(cell.null, None), (t.not_(cell.null), v.lower(cell.value))]) for cell in args
    ]
    result = m.summarise(lambda: m.call(function, *given))
    found, wanted = cs.missing(call.type), _class_for(call.type)
    for condition, option in v.options_of(result.value) if result.raises is not t.TRUE else ():
        if option is not None:
            if v.class_of(option) is not wanted:
                raise Unsupported(f"a Python function may return something that is no {call.type}")
            found = cs.chosen(condition, cs.present(v.as_term(option)), found)
    if call.type.is_integral:
        context.needs_bounds = True
        other = cs.unknown(("too large", call.type), call.type, [found.value])
        found = cs.chosen(t.or_(found.null, within(call.type, found.value)), found, other)
    failure = cs.unknown(("raised", call.detail), call.type, cs.flat(*args))._replace(null=t.FALSE)
    return cs.chosen(result.raises, failure, found), result.raises
