"""A value that may be null, as terms.

Moments and intervals are integers, and decimals and floats are reals. An array, a map or a string
of bytes is a point among the reals, of which only uninterpreted functions tell more.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from fractions import Fraction
from typing import Any, NamedTuple

from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Direction

COLUMN = "column"  # begins the name of a column's function, and is followed by its type
PIECES = "pieces"  # of a text; the name goes on with the functions for its size and its items
EPOCH = datetime(1970, 1, 1)
INFINITY, NAN = (t.const(2**power, t.REAL) for power in (1024, 1025))
BLANKS = {t.BOOL: t.FALSE, t.INT: t.ZERO, t.REAL: t.const(0, t.REAL), t.STR: t.const("")}
# The number of a row that is not the first.
LATER = t.Symbol(
    "at least 2",
    t.INT,
    lambda call: t.eq(call, t.ite(t.lt(t.ONE, call.args[0]), call.args[0], t.const(2))),
    lambda number: max(number, 2),
)


class Cell(NamedTuple):
    null: Term
    value: Term  # means nothing where it is null
    fields: tuple["Cell", ...] = ()  # of a struct, whose `value` is false
    is_normal: bool = False  # in every row, the value is blank where it is null


Key = tuple[Cell, Direction]


def present(value: Term) -> Cell:
    return Cell(t.FALSE, value)


def sort_of(kind: DataType) -> str:
    if kind.is_integral or kind.is_moment or kind.is_interval:
        return t.INT
    if kind.name in ("boolean", "void", "struct"):
        return t.BOOL
    return t.STR if kind is dt.STRING else t.REAL


def is_opaque(kind: DataType) -> bool:
    return sort_of(kind) == t.REAL and not kind.is_numeric


def made(kind: DataType, part: Callable[[Any, str], Term], path: tuple[int, ...] = ()) -> Cell:
    """Return a cell whose terms are `part(name, sort)`."""
    null = part((*path, "null"), t.BOOL)
    if kind.name != "struct":
        return Cell(null, part((*path, "value"), sort_of(kind)))
    return Cell(null, t.FALSE, tuple(made(k, part, (*path, i)) for i, k in enumerate(kind.parts)))


def unknown(name: Any, kind: DataType, args: Sequence[Term]) -> Cell:
    return made(kind, lambda part, sort: t.Symbol((*name, part), sort)(*args))


def missing(kind: DataType) -> Cell:
    return made(kind, lambda part, sort: t.TRUE if part[-1] == "null" else BLANKS[sort])


def nullified(cell: Cell, when: Term) -> Cell:
    return cell if when is t.FALSE else Cell(t.or_(when, cell.null), cell.value, cell.fields)


def chosen(condition: Term, a: Cell, b: Cell) -> Cell:
    null = t.ite(condition, a.null, b.null)
    if a.null is t.TRUE or b.null is t.TRUE:
        kept = b if a.null is t.TRUE else a
        return Cell(null, kept.value, kept.fields)
    fields = tuple(chosen(condition, *pair) for pair in zip(a.fields, b.fields, strict=True))
    return Cell(null, t.ite(condition, a.value, b.value), fields)


def mapped(cell: Cell, change: Callable[[Term], Term]) -> Cell:
    fields = tuple(mapped(field, change) for field in cell.fields)
    return Cell(change(cell.null), change(cell.value), fields, cell.is_normal)


def terms_of(cell: Cell) -> list[Term]:
    return [cell.null, cell.value, *(term for field in cell.fields for term in terms_of(field))]


def flat(*cells: Cell) -> list[Term]:
    """Return terms that are equal just when the cells are not distinct."""
    found: list[Term] = []
    for cell in cells:
        if cell.fields:
            found += [cell.null, *flat(*(nullified(field, cell.null) for field in cell.fields))]
        else:
            blank = t.FALSE if cell.is_normal else cell.null
            found += [cell.null, t.ite(blank, BLANKS[cell.value.sort], cell.value)]
    return found


def unflattened(like: Cell, parts: Iterator[Term]) -> Cell:
    null = next(parts)
    if like.fields:
        return Cell(null, t.FALSE, tuple(unflattened(field, parts) for field in like.fields))
    return Cell(null, next(parts), is_normal=True)


def same(a: Iterable[Cell], b: Iterable[Cell]) -> Term:
    return t.and_(*(t.eq(p, q) for p, q in zip(flat(*a), flat(*b), strict=True)))


def equal(a: Cell, b: Cell) -> Term:
    """Compare cells that are not null, as `less` does too."""
    for number, other in ((a.value, b.value), (b.value, a.value)):
        if other is t.ONE and number.op == "ite" and number.args[2].data is LATER:
            return t.and_(number.args[0], t.eq(number.args[1], other))
    return same(a.fields, b.fields) if a.fields else t.eq(a.value, b.value)


def less(a: Cell, b: Cell) -> Term:
    if a.fields:
        return before(*([(field, Direction()) for field in cell.fields] for cell in (a, b)))
    if a.value.sort == t.BOOL:
        return t.and_(t.not_(a.value), b.value)
    return t.lt(a.value, b.value)


def before(first: Sequence[Key], second: Sequence[Key]) -> Term:
    found = t.FALSE
    for (a, direction), (b, _) in reversed(list(zip(first, second, strict=True))):
        early, late = (a, b) if direction.has_nulls_first else (b, a)
        both = t.and_(t.not_(a.null), t.not_(b.null))
        found = t.or_(
            t.and_(early.null, t.not_(late.null)),
            t.and_(both, less(b, a) if direction.is_descending else less(a, b)),
            t.and_(t.or_(t.and_(a.null, b.null), t.and_(both, equal(a, b))), found),
        )
    return found


def backwards(keys: Iterable[Key]) -> tuple[Key, ...]:
    return tuple((cell, Direction(not down, not first)) for cell, (down, first) in keys)


def constant(value: Any, kind: DataType) -> Cell:
    if value is None:
        return missing(kind)
    if kind.name == "struct":
        return Cell(t.FALSE, t.FALSE, tuple(map(constant, value, kind.parts)))
    if kind.name == "array":
        return array(kind, [constant(item, kind.element) for item in value])
    if kind.name == "map":
        return constant(value, entries(kind))
    if is_opaque(kind):
        return present(t.Symbol(("constant", kind.bare, repr(value)), t.REAL)())
    if kind.is_floating and value - value != 0:
        return present(NAN if value != value else INFINITY if value > 0 else t.neg(INFINITY))
    if isinstance(value, date):
        value = value - EPOCH if isinstance(value, datetime) else (value - EPOCH.date()).days
    if isinstance(value, timedelta):
        value //= timedelta.resolution
    return present(t.const(Fraction(value) if kind.is_decimal else value, sort_of(kind)))


def entries(kind: DataType) -> DataType:
    """Return the type of the array that a map is."""
    return dt.array(dt.struct(zip(("key", "value"), kind.parts, (False, True), strict=True)))


def size(items: Term) -> Term:
    if head(items) == PIECES:
        return items.data.name[1](*items.args)  # type: ignore[no-any-return]

    def fact(call: Term) -> Term:
        return t.and_(t.le(t.ZERO, call), t.lt(call, t.const(dt.INT.bounds.stop)))

    found = t.Symbol("size", t.INT, fact)(items)
    return t.ite(t.lt(found, t.ONE), t.ONE, found) if head(items) == "split" else found


def item(kind: DataType, items: Term, position: Term) -> Cell:
    if head(items) == PIECES:
        return present(items.data.name[2](*items.args, position))
    found = unknown(("item", kind.bare), kind.element, [items, position])
    return found._replace(null=t.FALSE) if head(items) == "split" else found


def array(kind: DataType, items: Sequence[Cell]) -> Cell:
    count = len(items)

    def fact(call: Term) -> Term:
        raw = [part for i in range(count) for part in _raw(item(kind, call, t.const(i)))]
        return t.and_(t.eq(size(call), t.const(count)), *map(t.eq, raw, call.args))

    return present(t.Symbol(("array", kind.bare, count), t.REAL, fact)(*flat(*items)))


def _raw(cell: Cell) -> list[Term]:
    inner = [part for field in cell.fields for part in _raw(field)]
    return [cell.null, *(inner or [cell.value])]


def head(term: Term) -> Any:
    """Return the first word in the name of the function that `term` applies."""
    return term.data.name[0] if term.op == "call" and isinstance(term.data.name, tuple) else None


def items_of(kind: DataType, items: Term) -> list[Cell] | None:
    """Return the items of an array that was written out."""
    if head(items) != "array":
        return None
    parts = iter(items.args)
    return [unflattened(missing(kind.element), parts) for _ in range(items.data.name[2])]
