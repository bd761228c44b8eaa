"""A user's Python function of cells, through the lifter."""

from collections.abc import Sequence

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.cells import Cell
from flowlaw.proofs.relations.context import Context
from flowlaw.proofs.relations.operations import arithmetic, objects
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.frontends.columns.udfs import RowByRow
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations.expressions import Call


def lifted(context: Context, call: Call, args: Sequence[Cell]) -> tuple[Cell, Term]:
    """Return the function's result, and when it raises."""
    m, udf = context.m, call.detail
    if type(udf) is not RowByRow:
        raise Unsupported("a Python function of batches of rows is not lifted")
    given = [objects.value_of(context, v, a.type) for v, a in zip(args, call.args, strict=True)]
    cut = len(given) - len(udf.keywords)
    named = dict(zip(udf.keywords, given[cut:], strict=True))
    result = m.summarise(lambda: m.call(udf.function, *given[:cut], **named))
    value = None if result.raises is t.TRUE else result.value
    found, misfit = objects.cell_of(context, value, call.type)
    if not context.proves(t.or_(result.raises, t.not_(misfit))):
        raise Unsupported(f"a Python function may return something that is no {call.type}")
    label = "raised", call.type.bare, tuple(arg.type.bare for arg in call.args)
    failure = cs.unknown(label, call.type, cs.flat(*args))._replace(null=t.FALSE)
    found = arithmetic.in_range(context, call.type, found)
    return cs.chosen(result.raises, failure, found), result.raises
