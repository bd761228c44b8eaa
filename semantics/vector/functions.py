"""Runs a user's function on columns: lifted once for their form, and then evaluated as kernels."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from flowlaw.semantics.vector import columns
from flowlaw.semantics.vector.columns import (
    Array,
    Column,
    Fields,
    Mixed,
    Nested,
    Nothing,
    Numbers,
    Text,
)
from flowlaw.semantics.vector.kernels import Frame
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter import loops, operators
from flowlaw.spec.lifter.interpreter import Lifter
from flowlaw.spec.symbolic import admission, bags
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Purpose
from flowlaw.spec.symbolic.values import Choice, Collection, Items, Order, Row

_SORTS = {bool: t.BOOL, int: t.INT, float: t.FP, str: t.STR}
_lifting = threading.Lock()  # terms are interned in one table


class RowRaises(Unsupported):
    """Some row raises. The step runs again row by row, so that the user's own error comes out."""


class Call:
    """One function, lifted for the forms of its argument columns."""

    def __init__(self, function: Any, *arguments: Column, finish: Any = None) -> None:
        self.frame = Frame(len(arguments[0]), {}, {})
        self._items: dict[str, Any] = {}
        with _lifting:
            m = self._m = Lifter(purpose=Purpose.KERNEL, floats="ieee")
            self.arguments = [self._unknown(column, self._bound) for column in arguments]

            def code() -> Any:
                result = m.call(function, *self.arguments)
                return result if finish is None else finish(m, result)

            result = m.summarise(code)
        self.value, self.raises = result.value, result.raises
        if any(term.tags for term in v.terms_in((self.value, self.raises))):
            raise Unsupported("the function depends on the order of a group or set")

    def checked(self) -> "Call":
        if self.raises is not t.FALSE and self.frame.mask(self.raises).any():
            raise RowRaises("a record raises")
        return self

    def _bound(self, value: Any, sort: str) -> Term:
        variable = self._m.fresh(sort)
        self.frame.known[variable] = value
        return variable

    def _unknown(self, column: Column, bind: Callable[[Any, str], Term]) -> Any:
        if isinstance(column, Numbers | Text):
            return bind(
                column.values if isinstance(column, Numbers) else column, _SORTS[column.form]
            )
        if isinstance(column, Nothing):
            return None
        if isinstance(column, Fields):
            fields = [self._unknown(field, bind) for field in column.fields]
            if type(column.example) is dict:
                return Collection(dict, Items.of(zip(column.example, fields, strict=True)))
            if reason := admission.unmodelled(type(column.example)):
                raise Unsupported(reason)
            return v.with_parts(column.example, fields)
        if isinstance(column, Mixed):
            flags = (bind(column.tags == tag, t.BOOL) for tag in range(len(column.options)))
            return bags.any_of(
                [self._unknown(o, bind) for o in column.options], lambda: next(flags)
            )
        if isinstance(column, Nested) and bind == self._bound:
            return self._unknown_list(column)
        raise Unsupported("the records hold objects, or lists in lists, that have no column")

    def _unknown_list(self, column: Nested) -> Collection:
        item = self._m.fresh(f"item {len(self.frame.lists)}")
        is_item, position = (
            t.Symbol(("item of", item.sort), t.BOOL),
            t.Symbol(("place in", item.sort), t.INT),
        )
        read: dict[t.Symbol, Any] = {
            is_item: lambda at: np.ones(1, bool),
            position: lambda at: at.places,
        }
        self.frame.lists[item.sort] = column, read

        def bind(value: Any, sort: str) -> Term:
            symbol = t.Symbol((item.sort, len(read)), sort)
            read[symbol] = lambda at: value.take(at.places)
            return symbol(item)

        if not len(column.items):
            return Collection(column.cls, Items())
        row = Row((item,), is_item(item), self._unknown(column.items, bind), (position(item),))
        self._items[item.sort] = row
        return Collection(column.cls, Items((row,), Order.RANKED))

    def column(self, value: Any, frame: Frame | None = None) -> Column:
        frame = frame or self.frame
        if isinstance(value, Term):
            return frame.column(value)
        if value is None or type(value) in _SORTS:
            one = columns.from_python([value])
            if isinstance(one, Numbers):
                return columns.repeated(one.values, frame.size)
            return one.take(np.zeros(frame.size, np.int64))
        if isinstance(value, Choice):
            tags = np.zeros(frame.size, np.int8)
            for tag, (guard, _) in enumerate(value.options):
                tags[frame.mask(guard)] = tag
            if len(tags) and (tags == tags[0]).all():
                return self.column(value.options[tags[0]][1], frame)
            return Mixed(tags, tuple(self.column(option, frame) for _, option in value.options))
        if isinstance(value, Collection):
            return self._collection(value, frame)
        fields = None if isinstance(value, v.Closure | v.Method) else v.parts(value)
        if not fields:
            raise Unsupported(getattr(value, "reason", f"a {type(value).__name__} has no column"))
        return Fields(value, tuple(self.column(field, frame) for field in fields))

    def _collection(self, value: Collection, frame: Frame) -> Column:
        if frame is not self.frame and value.content.order is not Order.LISTED:
            raise Unsupported("a list is used inside each item of a list")
        items = value.content
        if value.cls is dict and bags.is_fixed(value) and items.rows:
            entries = dict(v.values_of(items))
            return Fields(entries, tuple(self.column(entry, frame) for entry in entries.values()))
        if value.cls not in (list, Group):
            raise Unsupported(f"a {value.cls.__name__} has no column")
        if len(items.rows) == 1 and len(items.rows[0].vars) == 1 and items.limit is None:
            row = items.rows[0]
            if (own := self._items.get(row.vars[0].sort)) is not None:
                with _lifting:
                    renamed = v.substitute(own, {own.vars[0]: row.vars[0]})
                if (
                    v.terms_in(renamed) == v.terms_in(row)
                    and v.shape(renamed.value) == v.shape(row.value)
                    and not any(isinstance(x, v.Descending) for x in row.rank)
                ):
                    nested = frame.lists[row.vars[0].sort][0]
                    return Nested(value.cls, nested.starts, nested.sizes, nested.items)
        flat, owners = self.flattened(items, frame)
        return Nested.packed(value.cls, np.bincount(owners, minlength=frame.size), flat)

    def flattened(self, items: Items, frame: Frame | None = None) -> tuple[Column, Array]:
        """Return the items of all rows' lists in order, and the row that each came from."""
        frame = frame or self.frame
        pieces, owners = [], []
        if items.limit is not None or (
            items.order is not Order.LISTED and not self._is_in_order(items)
        ):
            raise Unsupported("a list is sorted, cut or built from several others")
        for row in items.rows:
            needed = v.terms_in((row.guard, row.value))
            inner, rows = (
                frame.items_of(row.vars[0], needed) if row.vars else (frame, np.arange(frame.size))
            )
            kept = inner.mask(row.guard)
            piece = self.column(row.value, inner)
            if not kept.all():
                piece, rows = piece.take(at := np.flatnonzero(kept)), rows[at]
            pieces.append(piece)
            owners.append(rows)
        flat = columns.concatenate(pieces)
        if len(pieces) < 2:
            return flat, owners[0] if owners else np.zeros(0, np.int64)
        order = np.argsort(together := np.concatenate(owners), kind="stable")
        return flat.take(order), together[order]

    def _is_in_order(self, items: Items) -> bool:
        if items.order is not Order.RANKED or len(items.rows) != 1:
            return False
        row = items.rows[0]
        first = row.rank[0] if row.rank else None
        return len(row.vars) == 1 and getattr(getattr(first, "data", None), "name", None) == (
            "place in",
            row.vars[0].sort,
        )


def mapped(function: Any, column: Column) -> Column:
    call = Call(function, column).checked()
    return call.column(call.value)


def filtered(function: Any, column: Column) -> Column:
    call = Call(function, column, finish=operators.truth).checked()
    return column.take(np.flatnonzero(call.frame.mask(call.value)))


def flat_mapped(function: Any, column: Column) -> Column:
    call = Call(function, column, finish=lambda m, x: Collection(list, loops.drain(m, x))).checked()
    if isinstance(column, Text):
        # The function lifts, so it is pure, and each distinct text needs it only once.
        used, codes = np.unique(column.codes, return_inverse=True)
        lists: Any = columns.from_python([list(function(word)) for word in column.words[used]])
        return lists.take(codes).flat()  # type: ignore[no-any-return]
    if isinstance(call.value, Choice):
        raise Unsupported("a function returns lists of several kinds")
    return call.flattened(call.value.content)[0]
