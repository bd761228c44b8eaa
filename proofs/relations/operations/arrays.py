"""The items of an array, as rows. A map is the array of its entries."""

from collections.abc import Callable, Sequence

from flowlaw.proofs.relations import blocks as bs
from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations import picks
from flowlaw.proofs.relations.blocks import Block
from flowlaw.proofs.relations.cells import Cell, present
from flowlaw.proofs.relations.context import Context
from flowlaw.proofs.relations.operations import floats
from flowlaw.spec.functions.row_functions import is_constant
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import hazards
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Direction, Expr, Lambda

# The first argument of these is the bag of their items.
LISTED = "collected"  # in an order that its second argument decides
SORTED = "sorted"
# Its first argument is a bag of items, each with its position in the array that it was made of.
# If more is known of the bag of that array's items, the second is that of its own.
DERIVED = "made item by item"
_OF_SETS = ("array_distinct", "array_union", "array_intersect", "array_except")
_REARRANGED = (LISTED, SORTED, *_OF_SETS, "concat_arrays", "flatten", "reverse_array", "sequence")
Body = Callable[[Expr, Cell, Sequence[Cell]], Cell]  # of a lambda, on an item and what it captures


def _at_place(bound: tuple[Term, ...], guard: Term, position: Term, item: Cell) -> Block:
    return Block(bound, guard, {0: item}, ((present(position), Direction()),))


def _is_rearranged(array: Term) -> bool:
    is_derived = cs.head(array) == DERIVED
    return len(array.args) > 1 if is_derived else array.op == "ite" or cs.head(array) in _REARRANGED


def _present(rows: Sequence[Block]) -> list[Block]:
    return bs.kept(bs.where(row, t.not_(row.cells[0].null)) for row in rows)


class Arrays:
    """Each block of items has the item as its one cell, and its place as its order."""

    def __init__(self, context: Context, body: Body) -> None:
        self.context, self._body = context, body

    def in_place(self, kind: DataType, array: Term) -> list[Block]:
        """Return the items, in an order that is also their position."""
        if (known := cs.items_of(kind, array)) is not None:
            return [_at_place((), t.TRUE, t.const(i), item) for i, item in enumerate(known)]
        is_search = self.context.m.searching
        places = map(t.const, range(self.context.longest)) if is_search else [c.fresh(t.INT)]
        return [
            _at_place(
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
        rows = bs.rows_in(array.args[0], (dt.BIGINT, kind.element))
        return [_at_place(r.vars, r.guard, r.cells[0].value, r.cells[1]) for r in rows]

    def members(self, kind: DataType, array: Term) -> list[Block]:
        """Return the items in no order."""
        name, given = cs.head(array), array.args
        if not _is_rearranged(array):
            rows = self.items(kind, array)
        elif array.op == "ite":
            ways = zip((given[0], t.not_(given[0])), given[1:], strict=True)
            rows = [bs.where(row, way) for way, own in ways for row in self.members(kind, own)]
        elif name in (LISTED, SORTED, DERIVED):
            rows = bs.rows_in(given[name == DERIVED], (kind.element,))
        elif name == "flatten":
            rows = [
                Block(outer.vars + inner.vars, t.and_(outer.guard, inner.guard), inner.cells)
                for outer in _present(self.members(dt.array(kind), given[0]))
                for inner in self.members(kind, outer.cells[0].value)
            ]
        elif name == "sequence":
            rows = self._run_of_values(kind, array)
        else:
            rows = self._combined(kind, array)
        return bs.kept(row._replace(order=()) for row in rows)

    def _run_of_values(self, kind: DataType, array: Term) -> list[Block]:
        if len(array.args) > 2 or kind.element.is_timestamp or self.context.m.searching:
            return self.in_place(kind, array)
        (a, b), value = array.args, c.fresh(t.INT)
        low, high = t.ite(t.le(a, b), a, b), t.ite(t.le(a, b), b, a)
        return [Block((value,), t.and_(t.le(low, value), t.le(value, high)), {0: present(value)})]

    def _combined(self, kind: DataType, array: Term) -> list[Block]:
        name = cs.head(array)
        if name in _OF_SETS and hazards.has_floats(kind):
            return self.in_place(kind, array)
        rows, *others = (self.members(kind, source) for source in array.args)
        if name in ("array_intersect", "array_except"):
            tests = (_is_among(row.cells[0], others[0]) for row in rows)
            wanted = (t.eq(test, t.const(name == "array_intersect")) for test in tests)
            rows = bs.kept(map(bs.where, rows, wanted))
        else:
            rows += [row for other in others for row in other]
        return bs.distinct(rows) if name in _OF_SETS else rows

    def size(self, kind: DataType, array: Term) -> Term:
        if (known := cs.items_of(kind, array)) is not None:
            return t.const(len(known))
        if cs.head(array) != DERIVED and not _is_rearranged(array):
            return cs.size(array)
        return bs.total([row.holding([present(t.ONE)]) for row in self.members(kind, array)], True)

    def _derived(
        self, kind: DataType, array: Term, result: DataType, change: Callable[[Block], Block]
    ) -> Term:
        """`change` replaces an item, or leaves it out."""
        if not (rows := bs.kept(map(change, self.items(kind, array)))):
            return cs.array(result, []).value
        kinds = (result.element.bare,)
        bags = [bs.bag([r.holding([r.order[0][0], r.cells[0]]) for r in rows], (dt.BIGINT, *kinds))]
        if _is_rearranged(array):
            if not (members := bs.kept(map(change, self.members(kind, array)))):
                return cs.array(result, []).value
            bags.append(bs.bag(members, kinds))
        return t.Symbol((DERIVED, result.bare, len(bags)), t.REAL)(*bags)

    def with_lambda(self, call: Call, array: Cell, captured: Sequence[Cell]) -> Cell:
        """`call` is a `transform`, `filter`, `exists` or `forall` that reads no position."""
        kind, function = call.args[0].type.bare, call.args[1]
        assert isinstance(function, Lambda)

        def changed(row: Block) -> Block:
            found = self._body(function.body, row.cells[0], captured)
            is_true = t.not_(found.null), found.value
            return bs.where(row, *is_true) if call.name == "filter" else row.holding([found])

        if call.name in ("transform", "filter"):
            return Cell(array.null, self._derived(kind, array.value, call.type, changed))

        def test(item: Cell) -> Cell:
            answer = self._body(function.body, item, captured)
            return answer if call.name == "exists" else Cell(answer.null, t.not_(answer.value))

        some = self._any(kind, array.value, test)
        value = some.value if call.name == "exists" else t.not_(some.value)
        return Cell(t.or_(array.null, some.null), value)

    def _any(self, kind: DataType, array: Term, test: Callable[[Cell], Cell]) -> Cell:
        rows = [row.holding([test(row.cells[0])]) for row in self.members(kind, array)]
        true = bs.has_row(bs.where(r, t.not_(r.cells[0].null), r.cells[0].value) for r in rows)
        return Cell(t.and_(t.not_(true), _has_null(rows)), true)

    def computed(self, call: Call, args: Sequence[Cell]) -> Cell | None:
        """The operands are not null. None means that the call is not modelled."""
        kind, array = call.args[0].type, args[0].value
        match call.name:
            case "size":
                return present(self.size(kind, array))
            case "array_contains":
                return self._any(kind, array, lambda item: Cell(item.null, cs.equal(item, args[1])))
            case "item":
                return self._at(call, array, args[1].value)
            case "element_at" if t.is_const(place := args[1].value) and place.data != 0:
                return self._at(call, array, t.const(place.data - (place.data > 0)), place.data < 0)
            case "map_entries":
                return args[0]
            case "map_keys" | "map_values" if not is_constant(call):
                return self._fields(cs.entries(kind), array, call.type, call.name == "map_values")
            case "map_from_arrays":
                return _written_map(call, array, args[1].value)
            case "lookup" if (entries := cs.items_of(cs.entries(kind), array)) is not None:
                found = cs.missing(call.type)
                for key, value in (entry.fields for entry in reversed(entries)):
                    found = cs.chosen(cs.equal(key, args[1]), value, found)
                return found
        return None if is_constant(call) or kind.name != "array" else self._of_items(call, args)

    def _of_items(self, call: Call, args: Sequence[Cell]) -> Cell | None:
        kind, array = call.args[0].type, args[0].value
        if hazards.has_floats(kind):
            self.context.m.assume(floats.ONE_ZERO)

        def keeping(test: Callable[[Cell], Term]) -> Cell:
            return present(
                self._derived(kind, array, kind, lambda r: bs.where(r, test(r.cells[0])))
            )

        match call.name:
            case "array_compact":
                return keeping(lambda item: t.not_(item.null))
            case "array_remove":
                return keeping(lambda item: t.not_(cs.same([item], args[1:])))
            case "fields":
                return self._fields(kind, array, call.type, int(call.detail))
            case "array_min" | "array_max":
                if not (rows := _present(self.members(kind, array))):
                    return cs.missing(call.type)
                return picks.extreme(self.context, rows, call.name == "array_max")
            case "sort_array" if t.is_const(args[1].value):
                return self._sorted(
                    kind, array, Direction(not args[1].value.data, args[1].value.data)
                )
            case "sort_nulls_last":
                has_no_null = _has_null(self.members(kind, array)) is t.FALSE
                return self._sorted(kind, array, Direction(False, has_no_null))
            case "arrays_overlap" if not hazards.has_floats(kind):
                a, b = (self.members(kind, arg.value) for arg in args)
                true = bs.has_row(bs.where(r, _is_among(r.cells[0], b)) for r in _present(a))
                is_open = t.and_(bs.has_row(a), bs.has_row(b), _has_null([*a, *b]))
                return Cell(t.and_(t.not_(true), is_open), true)
        return None

    def _fields(self, kind: DataType, array: Term, result: DataType, index: int) -> Cell:
        def field(row: Block) -> Block:
            return row.holding([cs.nullified(row.cells[0].fields[index], row.cells[0].null)])

        return present(self._derived(kind, array, result, field))

    def _sorted(self, kind: DataType, array: Term, way: Direction) -> Cell:
        if not (rows := self.members(kind, array)):
            return cs.array(kind, [])
        bag = bs.bag(rows, (kind.element.bare,))
        return present(t.Symbol((SORTED, kind.bare, way), t.REAL)(bag))

    def is_null(self, call: Call, array: Term) -> Term:
        """Return whether `flatten` gives null."""
        return _has_null(self.members(call.args[0].type, array))

    def _at(self, call: Call, array: Term, index: Term, is_from_end: bool = False) -> Cell:
        kind = call.args[0].type
        size = self.size(kind, array)
        position = t.add(size, index) if is_from_end else index
        beyond = cs.unknown(("no such item", kind.bare), call.type, [array, position])
        beyond = beyond._replace(null=t.const(call.settings.is_lenient))
        if cs.head(array) == SORTED and index is t.const(-is_from_end):
            way, rows = array.data.name[2], self.members(kind, array)
            keys = (((row.cells[0], way),) for row in rows)
            orders = map(cs.backwards, keys) if is_from_end else keys
            ordered = [r._replace(order=order) for r, order in zip(rows, orders, strict=True)]
            if ordered:
                best = picks.first(self.context, ordered)
                return cs.chosen(best.guard, best.cells[0], beyond)
        is_inside = t.and_(t.le(t.ZERO, position), t.lt(position, size))
        return cs.chosen(is_inside, cs.item(kind, array, position), beyond)


def _has_null(rows: Sequence[Block]) -> Term:
    return bs.has_row(bs.where(row, row.cells[0].null) for row in rows)


def _is_among(item: Cell, rows: Sequence[Block]) -> Term:
    return bs.has_row(bs.where(row, cs.same([item], row.values)) for row in map(bs.renamed, rows))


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
