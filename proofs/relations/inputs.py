"""Tables of any size, with their keys, foreign keys and conditions.

A row is named by a key without nulls, so that a join on that key needs no variable of its own.
Without such a key it has an identity. The other columns are functions of the name.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.blocks import Block, Row, where
from flowlaw.proofs.relations.cells import Cell
from flowlaw.proofs.relations.constraints import Constraint
from flowlaw.proofs.smt.normal_form import ROW_OF
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.nodes import Relation
from flowlaw.spec.relations.tables import Link, Table

FINDER = "row with"  # begins the name of a function from the values of a key to their row
_STORED = {dt.DATE: dt.INT, dt.TIMESTAMP: dt.BIGINT, dt.TIMESTAMP_NTZ: dt.BIGINT}
_serials = itertools.count()


def within(kind: DataType, value: Term) -> Term:
    return t.and_(t.le(t.const(kind.bounds.start), value), t.lt(value, t.const(kind.bounds.stop)))


class Inputs:
    def __init__(
        self,
        tables: Mapping[int, Table],
        links: Sequence[Link],
        read: Mapping[int, set[int]],
        truth: Callable[[Expr, Row], Term],
        needs_bounds: Callable[[], bool],
    ) -> None:
        self.tables, self.read, self._truth, self._needs_bounds = tables, read, truth, needs_bounds
        self.used: dict[Constraint, None] = {}  # those that a proof was given
        self._serial = next(_serials)  # a symbol's name must determine its facts
        self._links: list[Link] = []
        for link in links:
            # A cycle of foreign keys would name rows without end.
            if self._is_usable(link) and link.child not in self._above(link.parent):
                self._links.append(link)

    def _is_usable(self, link: Link) -> bool:
        if link.child not in self.read or link.parent not in self.read:
            return False
        child, parent = (self.tables[i].schema.parts for i in (link.child, link.parent))
        kinds = [(child[i], parent[j]) for i, j in zip(link.columns, link.targets, strict=True)]
        return all(not a.is_nested and (a is b or a.is_integral & b.is_integral) for a, b in kinds)

    def _above(self, index: int) -> set[int]:
        return {index}.union(*(self._above(k.parent) for k in self._links if k.child == index))

    def _key(self, index: int) -> tuple[int, ...]:
        schema = self.tables[index].schema
        for key in self.tables[index].keys:
            if not any(schema.nulls[i] or schema.parts[i].is_nested for i in key):
                return tuple(dict.fromkeys(key))
        return ()

    def _sorts(self, index: int) -> list[str]:
        kinds = self.tables[index].schema.parts
        return [cs.sort_of(kinds[i]) for i in self._key(index)] or [f"table{index}"]

    def _note_key(self, index: int, key: Sequence[int]) -> None:
        self.used[Constraint("key", index, tuple(key))] = None

    def scan(self, index: int, columns: set[int]) -> list[Block]:
        name = tuple(map(c.fresh, self._sorts(index)))
        cells = self._row(index, name, sorted({*columns, *self._key(index)}))
        return [Block(name, self._member(index, name), cells)]

    def pinned(self, block: Block) -> Block:
        """Name by its key each row of which the guard gives a whole key."""
        parts = t.conjuncts(block.guard)
        equations = [pair for p in parts if p.op == "eq" for pair in (p.args, p.args[::-1])]
        for part in parts:
            if cs.head(part) != ROW_OF or part.data.name[1] not in self.tables:
                continue
            index, name = part.data.name[1], part.args
            given = {a: b for a, b in equations if b.free.isdisjoint(name)}
            for key in self._other_keys(index) if set(name) <= set(block.vars) else ():
                cells = self._row(index, name, key).values()
                if all(k.value in given and t.not_(k.null) in (t.TRUE, *parts) for k in cells):
                    found = self._finder(index, key, [given[cell.value] for cell in cells])
                    self._note_key(index, key)
                    return self.pinned(where(block, *map(t.eq, name, found)))
        return block

    def _member(self, index: int, name: Sequence[Term]) -> Term:
        if key := self._key(index):
            self._note_key(index, key)
            self._row(index, name, key)  # which notes that it has no nulls
        fact = functools.partial(self._facts, index) if self._has_facts(index) else None
        return t.Symbol((ROW_OF, index, self._serial), t.BOOL, fact)(*name)

    def _has_facts(self, index: int) -> bool:
        table, is_child = self.tables[index], any(k.child == index for k in self._links)
        kinds = (table.schema.parts[i] for i in self.read[index])
        return bool(is_child or table.conditions or self._other_keys(index)) or any(
            kind.is_integral or kind.is_moment for kind in kinds
        )

    def _other_keys(self, index: int) -> list[tuple[int, ...]]:
        keys = (tuple(dict.fromkeys(key)) for key in self.tables[index].keys)
        return [k for k in keys if set(k) != set(self._key(index)) and set(k) <= self.read[index]]

    def _row(self, index: int, name: Sequence[Term], columns: Iterable[int]) -> dict[int, Cell]:
        schema, key = self.tables[index].schema, self._key(index)

        def cell(i: int) -> Cell:
            if not schema.nulls[i]:
                self.used[Constraint("not null", index, i)] = None
            if i in key:
                return cs.present(name[key.index(i)])
            label = cs.COLUMN, schema.parts[i], index, i, self._serial
            found = cs.unknown(label, schema.parts[i], name)
            return constrained(found, schema.parts[i], schema.nulls[i])

        return {i: cell(i) for i in columns}

    def _finder(self, index: int, columns: Sequence[int], values: Sequence[Term]) -> list[Term]:
        """Return the name of a row that has these values, if any has."""
        given, key = dict(zip(columns, values, strict=True)), self._key(index)
        if key and set(key) <= set(given):
            return [given[i] for i in key]
        label = FINDER, index, tuple(columns), self._serial
        return [t.Symbol((*label, i), sort)(*values) for i, sort in enumerate(self._sorts(index))]

    def _facts(self, index: int, member: Term) -> Term:
        table, name, facts = self.tables[index], member.args, []
        for key in self._other_keys(index):
            cells = self._row(index, name, key).values()
            if not any(cell.fields for cell in cells):
                found = self._finder(index, key, [cell.value for cell in cells])
                facts.append(t.or_(*(cell.null for cell in cells), t.and_(*map(t.eq, found, name))))
                self._note_key(index, key)
        for link in self._links:
            if link.child == index and set(link.columns) <= self.read[index]:
                facts.append(self._linked(link, name))
        for condition in table.conditions:
            try:
                facts.append(self._truth(condition, self._row(index, name, condition.reads)))
            except Unsupported:
                continue
            self.used[Constraint("condition", index, condition)] = None
        if self._needs_bounds():
            kinds = table.schema.parts
            read = (i for i in self.read[index] if kinds[i].is_integral or kinds[i].is_moment)
            row = self._row(index, name, sorted(read))
            facts += [within(_STORED.get(kinds[i], kinds[i]), k.value) for i, k in row.items()]
        return t.implies(member, t.and_(*facts))

    def _linked(self, link: Link, name: Sequence[Term]) -> Term:
        own = self._row(link.child, name, link.columns)
        cells = [own[i] for i in link.columns]
        found = self._finder(link.parent, link.targets, [cell.value for cell in cells])
        targets = self._row(link.parent, found, link.targets)
        self.used[Constraint("link", link.child, link)] = None
        equal = (
            t.and_(t.not_(targets[i].null), t.eq(targets[i].value, cell.value))
            for i, cell in zip(link.targets, cells, strict=True)
        )
        return t.or_(
            *(cell.null for cell in cells), t.and_(self._member(link.parent, found), *equal)
        )


def any_table(number: int, like: Relation, columns: Iterable[int]) -> Block:
    """Return the rows of any table that has the types of `like`."""
    row, kinds = c.fresh(f"step{number}"), [column.type for column in like.columns]
    cells = {i: cs.unknown(("of step", number, kinds[i].bare, i), kinds[i], [row]) for i in columns}
    return Block((row,), t.Symbol((ROW_OF, "step", number), t.BOOL)(row), cells)


def constrained(cell: Cell, kind: DataType, is_nullable: bool) -> Cell:
    fields = tuple(map(constrained, cell.fields, kind.parts, kind.nulls))
    return Cell(cell.null if is_nullable else t.FALSE, cell.value, fields)
