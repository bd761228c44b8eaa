"""Functions of text that are Python's own methods, so that both get the same unknown function."""

from collections.abc import Sequence
from typing import Any

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.context import Context
from flowlaw.proofs.relations.operations.synonyms import plain_text
from flowlaw.spec.functions.patterns import OUTER_SPACE, WORD
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.expressions import Call
from flowlaw.spec.symbolic import bags
from flowlaw.spec.symbolic import values as v

SAME_LETTERS = "no letter of the text has a case that is newer than Python's or Spark's Unicode"


def _in_python(call: Call, constants: Sequence[Any]) -> tuple[Any, ...] | None:
    """Return the function that `call` applies to its first argument, and its other arguments."""
    match call.name, constants:
        case "upper" | "lower", []:
            return (getattr(str, call.name),)
        case "cast", [] if call.args[0].type.is_integral and call.type is dt.STRING:
            return (str,)
        case "replace", [old, new] if old:
            return str.replace, old, new
        case "regexp_replace", [pattern, "", 1] if pattern == OUTER_SPACE:
            return (str.strip,)
        case "regexp_extract_all", [pattern, 0] if pattern == WORD:
            return (str.split,)
        case "split", [pattern, -1] if mark := plain_text(pattern):
            return str.split, mark
    return None


def computed(context: Context, call: Call, values: Sequence[Term]) -> Term | None:
    m = context.m
    if m.searching or not values or t.is_const(values[0]) or not t.is_const(*values[1:]):
        return None
    if (found := _in_python(call, [value.data for value in values[1:]])) is None:
        return None
    function, *others = found
    if function in (str.upper, str.lower):
        m.assume(SAME_LETTERS)
    result = m.summarise(lambda: m.call(function, values[0], *others)).value
    if function is not str.split:
        return v.as_term(result)
    (row,), length = result.content.rows, bags.indexed_length(result.content)
    assert length is not None
    name = cs.PIECES, length.data, row.value.data
    return t.Symbol(name, t.REAL, compute=lambda *given: tuple(function(*given)))(*length.args)
