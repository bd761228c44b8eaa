"""Tables that an RDD makes, from inputs or from the rows of other relations.

Such a table is a `Scan` with a negative index. Its plan gets the meaning that it has in any proof
about RDDs, so whatever the layout decides in it is a new unknown each time.
"""

import enum
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple

from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.plans import runs
from flowlaw.proofs.plans.backend import Symbolic
from flowlaw.proofs.relations import blocks as bs
from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.blocks import Block
from flowlaw.proofs.relations.cells import Cell
from flowlaw.proofs.relations.context import Context
from flowlaw.proofs.relations.inputs import any_table
from flowlaw.proofs.relations.operations import arithmetic, objects
from flowlaw.proofs.smt.solver import STEADY
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.dialect import SPARK, Dialect
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Direction
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Result
from flowlaw.spec.symbolic.values import Collection, Items, Row

ARGUMENT = "plain argument"  # names the one column of its table
Origin = plan.Plan | plan.Action


@dataclass(frozen=True)
class Detour:
    origin: Origin
    schema: DataType
    is_result: bool = False  # its rows are a record, and then the keys of its order
    is_inferred: bool = False  # so a None, which tells no type, may make Spark raise
    dialect: Dialect = SPARK


class Option(NamedTuple):
    """One of the forms that a plain argument may have: its value, or else whether it has it."""

    input: int
    number: int
    is_test: bool


class Detours:
    """The crossings between RDDs and relations, in all the programs of one question."""

    def __init__(self, inputs: Sequence[Input] = ()) -> None:
        self.inputs = inputs
        self.sources: dict[int, tuple[n.Relation, DataType]] = {}  # by the index of a `Source`
        self.tables: dict[int, Detour] = {}  # by the index of a `Scan`
        self.dialect = SPARK  # of the program that is being read
        self.values: dict[Option | str, n.Scan] = {}  # tables of one cell; a text is of the clock

    @property
    def has_rdds(self) -> bool:
        return bool(self.tables)

    def value(self, name: Option | str, kind: DataType) -> x.Expr:
        """Return an unknown that all programs share."""
        if name not in self.values:
            self.values[name] = n.Scan((), self._next_index, dt.struct([(ARGUMENT, kind, False)]))
        return x.Subquery(kind, False, (), self.values[name], False)

    @property
    def _next_index(self) -> int:
        return -1 - len(self.tables) - len(self.values)

    def options(self, attempt: Attempt, index: int) -> list[tuple[x.Expr, Any]]:
        """Return when a plain argument has each of its forms, and an expression or a constant."""
        found = []
        for i, (_, form) in enumerate(v.options_of(self.any_inputs(attempt)[index])):
            if isinstance(form, Term):
                kind = objects.type_of([form], only_tuples=True)
                form = self.value(Option(index, i, False), kind)
            elif not (form is None or isinstance(form, str | int | float | date | enum.Enum)):
                raise Unsupported("beside a query, only a plain argument of one value is modelled")
            found.append((self.value(Option(index, i, True), dt.BOOLEAN), form))
        return found

    def _cell(self, attempt: Attempt, context: Context, name: Option | str) -> Cell:
        kind = self.values[name].schema.parts[0]
        if isinstance(name, str):
            return cs.present(t.Symbol(("instant", name), cs.sort_of(kind))())
        test, form = v.options_of(self.any_inputs(attempt)[name.input])[name.number]
        cell = cs.present(test) if name.is_test else objects.cell_of(context, form, kind)[0]
        return arithmetic.in_range(context, kind, cell, is_stored=True)

    def source(self, relation: n.Relation, schema: DataType) -> int:
        """Return the index of an RDD of the rows of `relation`."""
        if relation.sort:
            raise Unsupported("the order of a sorted DataFrame is not modelled in its RDD")
        self.sources[index := len(self.inputs) + len(self.sources)] = relation, schema
        return index

    def scan(self, detour: Detour) -> n.Scan:
        self.tables[index := self._next_index] = detour
        return n.Scan((), index, detour.schema)

    def sources_of(self, origin: Origin) -> list[int]:
        root = origin.source if isinstance(origin, plan.Action) else origin
        return [node.index for node in plan.ancestors(root) if isinstance(node, plan.Source)]

    def result(self, attempt: Attempt, origin: Origin) -> tuple[n.Relation, bool]:
        """Return the relation of what a program returns, and whether its records are tuples."""
        items = self._any_items(attempt, origin)
        kind = objects.type_of(v.values_of(items), only_tuples=True)
        is_cut = isinstance(origin, plan.Take) and origin.source.order.sort is not None
        is_sorted = items.sorted or is_cut or isinstance(origin, plan.Top)
        keys = [list(_keys(row.rank)) if is_sorted else [] for row in items.rows]
        if len({tuple(way for _, way in own) for own in keys}) > 1 or (items.limit and not keys[0]):
            raise Unsupported("the order of the records that an RDD gives is not modelled")
        key_columns = ([key for key, _ in column] for column in zip(*keys, strict=True))
        kinds = [objects.type_of(column, only_tuples=True) for column in key_columns]
        own = kind.parts if kind.name == "struct" else (kind,)
        schema = dt.struct((f"_{i + 1}", part, True) for i, part in enumerate((*own, *kinds)))
        found: n.Relation = self.scan(Detour(origin, schema, is_result=True, dialect=self.dialect))
        if is_sorted:
            found = n.Sort((found,), found.columns[len(own) :], tuple(way for _, way in keys[0]))
        if items.limit:
            found = n.Limit((found,), items.limit)
        return n.project(found, found.columns[: len(own)]), kind.name == "struct"

    def inferred(self, attempt: Attempt, origin: plan.Plan) -> DataType:
        return objects.type_of(v.values_of(self._any_items(attempt, origin)), only_tuples=False)

    def _any_items(self, attempt: Attempt, origin: Origin) -> Items:
        """Return the records that `origin` makes of any tables, to learn their types."""
        aside, numbers = Attempt([], attempt.m.floats, attempt.solver.deadline), itertools.count()
        context = Context(aside.m, aside.solver, lambda *_: [])

        def any_rows(relation: n.Relation) -> list[Block]:
            rows = any_table(next(numbers), relation, range(len(relation.columns)))
            return [rows.holding(cell._replace(null=t.FALSE) for cell in rows.values)]

        return _computed(
            aside, origin, self._given(aside, context, origin, any_rows), self.dialect
        )[0]

    def any_inputs(self, attempt: Attempt) -> dict[int, Any]:
        """Return each input that is an RDD, and tell the solver what is known of it."""
        datasets = ((i, given) for i, given in enumerate(self.inputs) if not given.table)
        described = {i: runs.any_input(attempt.m, i, given) for i, given in datasets}
        attempt.solver.facts = [fact for _, fact in described.values()]
        return {i: source for i, (source, _) in described.items()}

    def _given(
        self,
        attempt: Attempt,
        context: Context,
        origin: Origin,
        lowered: Callable[[n.Relation], list[Block]],
    ) -> list[Any]:
        found = self.any_inputs(attempt)
        for index in set(self.sources_of(origin)) & self.sources.keys():
            relation, schema = self.sources[index]
            records = [(b, Cell(t.FALSE, t.FALSE, tuple(b.values))) for b in lowered(relation)]
            rows = (
                Row(b.vars, b.guard, objects.value_of(context, own, schema)) for b, own in records
            )
            found[index] = Items(tuple(rows), v.Order.PARTIAL)
        return [found.get(i) for i in range(len(self.inputs) + len(self.sources))]

    def blocks(
        self,
        attempt: Attempt,
        context: Context,
        index: int,
        lowered: Callable[[n.Relation], list[Block]],
    ) -> list[Block]:
        for name, scan in self.values.items():
            if scan.index == index:
                return [Block((), t.TRUE, {0: self._cell(attempt, context, name)})]
        detour = self.tables[index]
        where, sources = detour.origin.step.where, (attempt, context, detour.origin, lowered)
        items, raises = _computed(attempt, detour.origin, self._given(*sources), detour.dialect)
        if not attempt.solver.proves(t.TRUE, t.not_(raises), STEADY):
            raise Unsupported("a step of an RDD may raise, and a query has no such rule", where)
        if items.sorted and not detour.is_result:
            raise Unsupported("the order of a sorted RDD is not modelled in its DataFrame", where)
        found, schema = [], detour.schema
        schema = _without_nulls(schema) if detour.is_inferred else schema
        for row in items.rows:
            record = _with_keys(row, schema) if detour.is_result else row.value
            cell, misfit = objects.cell_of(
                context, record, schema, nullable=False, widens=detour.is_result
            )
            if not attempt.solver.proves(row.guard, t.not_(misfit), STEADY):
                raise Unsupported(f"a record of an RDD may not fit {detour.schema}", where)
            cells = arithmetic.in_range(context, schema, cell, is_stored=True).fields
            in_spark = functools.partial(objects.in_spark, context.m)
            block = Block(row.vars, in_spark(row.guard), {})
            found.append(bs.where(bs.renamed(block.holding(cs.mapped(k, in_spark) for k in cells))))
        return found

    @property
    def relations(self) -> Mapping[int, n.Relation]:
        return {index: relation for index, (relation, _) in self.sources.items()}


def _computed(
    attempt: Attempt, origin: Origin, sources: Sequence[Any], dialect: Dialect
) -> tuple[Items, Term]:
    """Return the records of a plan, or the result of an action as its records; and if it raises."""
    m = attempt.m

    def run() -> Any:
        backend = Symbolic(m, attempt.prover, sources, dialect)
        step = origin.step
        return backend.perform(
            origin if isinstance(origin, plan.Action) else plan.Collect(origin, step=step)
        )

    result = Result.of(m.explore(run))
    if isinstance(origin, plan.Plan | plan.Collect | plan.Take | plan.Top):
        if not isinstance(result.value, Collection):
            raise Unsupported("a step of an RDD always raises", origin.step.where)
        return replace(result.value.content, collected=False), result.raises
    return Items.of([result.value]), result.raises


def _keys(rank: Any, is_descending: bool = False) -> Iterator[tuple[Any, Direction]]:
    if isinstance(rank, v.Descending):
        yield from _keys(rank.value, not is_descending)
    elif isinstance(rank, Term) and rank.op == "neg":
        yield from _keys(rank.args[0], not is_descending)
    elif isinstance(rank, tuple):
        yield from (key for part in rank for key in _keys(part, is_descending))
    else:
        yield rank, Direction(is_descending, not is_descending)


def _with_keys(row: Row, schema: DataType) -> Any:
    """Only a sorted result has columns for its keys."""
    keys, options = [key for key, _ in _keys(row.rank)], []
    for condition, form in v.options_of(row.value):
        if form is None:
            raise Unsupported("a record of an RDD may be None, which no row is")
        own = tuple(form) if isinstance(form, tuple) else (form,)
        options.append((condition, (*own, *keys)[: max(len(schema.parts), len(own))]))
    return v.choose(options)


def _without_nulls(kind: DataType) -> DataType:
    parts = tuple(map(_without_nulls, kind.parts))
    return kind.but(parts=parts, nulls=(False,) * len(parts))
