"""The items of an array, as rows. A map is the array of its entries."""

from collections.abc import Callable, Sequence

from flowlaw.proofs.relations import blocks as bs
from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.blocks import Block
from flowlaw.proofs.relations.cells import Cell, present
from flowlaw.proofs.relations.context import Context
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Direction, Expr, Lambda

LISTED = "collected"  # an array of a bag of items, in an order that its second argument decides
DERIVED = "made item by item"
Body = Callable[[Expr, Cell, Sequence[Cell]], Cell]  # of a lambda, on an item and what it captures


class Arrays:
    """Each block of items has the item as its one cell, and its place as its order."""

    def __init__(self, context: Context, body: Body) -> None:
        self.context, self._body = context, body

    def in_place(self, kind: DataType, array: Term) -> list[Block]:
        """Return the items, in an order that is also their position."""

        def row(bound: tuple[Term, ...], guard: Term, position: Term, item: Cell) -> Block:
            return Block(bound, guard, {0: item}, ((present(position), Direction()),))

        if (known := cs.items_of(kind, array)) is not None:
            return [row((), t.TRUE, t.const(i), item) for i, item in enumerate(known)]
        is_search = self.context.m.searching
        places = map(t.const, range(self.context.longest)) if is_search else [c.fresh(t.INT)]
        return [
            row(
                tuple(at.free),
                t.and_(t.le(t.ZERO, at), t.lt(at, cs.size(array))),
                at,
                cs.item(kind, array, at),
            )
            for at in places
        ]

    def items(self, kind: DataType, array: Term) -> list[Block]:
        if cs.head(array) != DERIVED:
            return self.in_place(kind, array)
        _, name, source, body, kinds = array.data.name
        parts, found = iter(array.args[1:]), []
        captured = [cs.unflattened(cs.missing(each), parts) for each in kinds]
        for row in self.items(source, array.args[0]):
            result = self._body(body, row.cells[0], captured)
            if name == "filter":
                found.append(bs.where(row, t.not_(result.null), result.value))
            else:
                found.append(row.holding([result]))
        return bs.kept(found)

    def size(self, kind: DataType, array: Term) -> Term:
        if cs.head(array) == LISTED:
            return array.args[2]
        if (known := cs.items_of(kind, array)) is not None:
            return t.const(len(known))
        if cs.head(array) != DERIVED:
            return cs.size(array)
        _, name, source, *_ = array.data.name
        if name == "filter":
            return bs.count(self.items(kind, array))
        return self.size(source, array.args[0])

    def with_lambda(self, call: Call, array: Cell, captured: Sequence[Cell]) -> Cell:
        """`call` is a `transform`, `filter`, `exists` or `forall` that reads no position."""
        kind, function = call.args[0].type.bare, call.args[1]
        assert isinstance(function, Lambda)
        if call.name in ("transform", "filter"):
            kinds = tuple(arg.type.bare for arg in function.args)
            made = t.Symbol((DERIVED, call.name, kind, function.body, kinds), t.REAL)
            return Cell(array.null, made(array.value, *cs.flat(*captured)))

        def test(item: Cell) -> Cell:
            answer = self._body(function.body, item, captured)
            return answer if call.name == "exists" else Cell(answer.null, t.not_(answer.value))

        some = self._any(kind, array.value, test)
        value = some.value if call.name == "exists" else t.not_(some.value)
        return Cell(t.or_(array.null, some.null), value)

    def _any(self, kind: DataType, array: Term, test: Callable[[Cell], Cell]) -> Cell:
        rows = [row.holding([test(row.cells[0])]) for row in self.items(kind, array)]
        true = bs.has_row(bs.where(r, t.not_(r.cells[0].null), r.cells[0].value) for r in rows)
        is_open = bs.has_row(bs.where(row, row.cells[0].null) for row in rows)
        return Cell(t.and_(t.not_(true), is_open), true)

    def computed(self, call: Call, args: Sequence[Cell]) -> Cell | None:
        """The operands are not null. None means that the call is not modelled."""
        kind, array = call.args[0].type, args[0].value
        match call.name:
            case "size":
                return present(self.size(kind, array))
            case "array_contains" if cs.head(array) == LISTED:
                bag = array.args[0]
                return present(t.lt(t.ZERO, bag.data.family.open(bag.args, cs.flat(args[1]))))
            case "array_distinct" if cs.head(array) == LISTED:
                return _without_repeats(kind.element.bare, array)
            case "array_contains":
                return self._any(kind, array, lambda item: Cell(item.null, cs.equal(item, args[1])))
            case "item":
                return _at(call, array, args[1].value)
            case "element_at" if t.is_const(place := args[1].value) and place.data > 0:
                return _at(call, array, t.sub(place, t.ONE))
            case "map_entries":
                return args[0]
            case "map_from_arrays":
                return _written_map(call, array, args[1].value)
            case "lookup" if (entries := cs.items_of(cs.entries(kind), array)) is not None:
                found = cs.missing(call.type)
                for key, value in (entry.fields for entry in reversed(entries)):
                    found = cs.chosen(cs.equal(key, args[1]), value, found)
                return found
        return None


def _without_repeats(kind: DataType, listed: Term) -> Cell | None:
    if any(part.is_floating for part in kind.within()):
        return None
    bag, point = listed.args[0], [c.fresh(part.sort) for part in cs.flat(cs.missing(kind))]
    occurs = t.lt(t.ZERO, bag.data.family.open(bag.args, point))
    once = c.bag(point, t.as_int(occurs), ((kind,), tuple(part.sort for part in point)))
    return present(t.Symbol((LISTED, "distinct"), t.REAL)(once, listed, c.total(point, occurs)))


def _at(call: Call, array: Term, position: Term) -> Cell:
    kind = call.args[0].type
    beyond = cs.unknown(("no such item", kind.bare), call.type, [array, position])
    beyond = beyond._replace(null=t.const(call.settings.is_lenient))
    is_inside = t.and_(t.le(t.ZERO, position), t.lt(position, cs.size(array)))
    return cs.chosen(is_inside, cs.item(kind, array, position), beyond)


def _written_map(call: Call, key_array: Term, value_array: Term) -> Cell | None:
    """Only keys that are different constants are sure not to fail."""
    keys = cs.items_of(call.args[0].type, key_array)
    values = cs.items_of(call.args[1].type, value_array)
    if keys is None or values is None or len({key.value for key in keys}) != len(values):
        return None
    is_plain = all(k.null is t.FALSE and t.is_const(k.value) and not k.fields for k in keys)
    if not is_plain or len(keys) != len(values):
        return None
    pairs = zip(keys, values, strict=True)
    return cs.array(cs.entries(call.type), [Cell(t.FALSE, t.FALSE, pair) for pair in pairs])
