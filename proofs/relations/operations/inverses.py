"""Values that are one to one with what they are made of, so that they are equal just if that is."""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.cells import Cell
from flowlaw.proofs.relations.operations.arithmetic import DAY, day_of
from flowlaw.proofs.relations.operations.dates import FIRST_DAY
from flowlaw.spec.functions import row_functions, time_patterns
from flowlaw.spec.functions.casts import is_lossless
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.settings import Settings

USUAL_PATTERN = "yyyy-MM-dd HH:mm:ss"
_WHOLE_DATES = re.compile(r"yyyy([-/._ ]?)MM(\1dd)?|(dd[-/. ])?MM[-/. ]yyyy|MM/dd/yyyy")
Maker = Callable[[Sequence[Cell]], Cell]


def _is_reversible(value: Term) -> bool:
    """Return whether `value` determines its arguments, as a column that is not null has them."""
    if value.op != "call":
        return value.op == "mul" and value.args[1] is DAY
    if cs.head(value) == "cast":
        (source,), target = value.data.name[1:3]
        return target is dt.STRING and (source.is_integral or source is dt.DATE)
    if cs.head(value) == "date_format" and t.is_const(pattern := value.args[1]):
        is_midnight = value.args[0].op == "mul" and value.args[0].args[1] is DAY
        if not (is_midnight and _WHOLE_DATES.fullmatch(pattern.data)):
            return False
        is_whole = "dd" in pattern.data or value.args[0].args[0].data is FIRST_DAY
        return is_whole and value.data.name[3].zone == "UTC"
    return value.data is FIRST_DAY


def _are_alike(values: Sequence[Term]) -> bool:
    """Return whether one reversible function makes them all."""

    def form(value: Term) -> object:
        return value.op, value.data, [arg for arg in value.args[1:] if arg.sort == t.STR]

    return all(_is_reversible(value) and form(value) == form(values[0]) for value in values)


def opened(column: Sequence[Cell]) -> tuple[list[list[Cell]], Maker]:
    """Return for each cell the cells that it is made of, and the way back."""
    like = column[0].value
    if not _are_alike([cell.value for cell in column]):
        return [[cell] for cell in column], lambda parts: parts[0]
    each = zip(*(cell.value.args for cell in column), strict=True)
    varying = {i: args for i, args in enumerate(each) if not t.is_const(*args) or len({*args}) > 1}
    inner = {
        i: opened([Cell(cell.null, arg) for cell, arg in zip(column, args, strict=True)])
        for i, args in varying.items()
    }
    if not inner:
        return [[cell] for cell in column], lambda parts: parts[0]

    def make(parts: Sequence[Cell]) -> Cell:
        given, args = iter(parts), list(like.args)
        for i, (own, back) in inner.items():
            args[i] = back([next(given) for _ in own[0]]).value
        return Cell(parts[0].null, t.rebuild(like, tuple(args)))

    return [[k for own, _ in inner.values() for k in own[i]] for i in range(len(column))], make


def equal(a: Cell, b: Cell) -> Term:
    """Compare cells that are not null."""
    for made, other in ((a.value, b.value), (b.value, a.value)):
        if cs.head(made) == "date_format" and t.is_const(other) and _is_reversible(made):
            if (instant := _read(made, other.data)) is not None:
                return t.eq(made.args[0], instant)
    if not _are_alike([a.value, b.value]):
        return cs.equal(a, b)
    pairs = zip(a.value.args, b.value.args, strict=True)
    return t.and_(*(equal(cs.present(p), cs.present(q)) for p, q in pairs))


def read_back(text: Term, target: DataType, settings: Settings) -> Term | None:
    """Return the value of a cast that reads what a cast or `date_format` has just written."""
    if cs.head(text) == "cast":
        (source,), (value, *_) = text.data.name[1], text.args
        is_wider = source.is_integral and target.is_integral and is_lossless(source, target)
        return value if is_wider or source is target is dt.DATE else None
    if cs.head(text) == "date_format" and text.args[1] is t.const(USUAL_PATTERN):
        if target.is_moment and text.data.name[3].zone == settings.zone == "UTC":
            second = t.const(10**6)
            whole = t.mul(t.floordiv(text.args[0], second), second)
            return day_of(text.args[0]) if target is dt.DATE else whole
    return None


def _read(made: Term, text: str) -> Term | None:
    pattern, settings = made.args[1].data, made.data.name[3]
    try:
        instant = time_patterns.read(text, pattern, settings)
    except row_functions.FAILURES:
        return None
    is_same = time_patterns.written(instant, pattern, settings) == text
    return t.const((instant - cs.EPOCH) // timedelta.resolution) if is_same else None
