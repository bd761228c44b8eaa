"""Computes expressions on the rows of a table.

An operation that may fail meets just the rows that it meets in the reference. A function without
a kernel runs through the function table, once for each distinct list of arguments.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from flowlaw.semantics.vector import threads
from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import codes, vectors
from flowlaw.semantics.vector.relations.expressions import kernels, totality
from flowlaw.semantics.vector.relations.expressions.kernels import KERNELS
from flowlaw.semantics.vector.relations.tables import Table
from flowlaw.semantics.vector.relations.vectors import Column, Vector
from flowlaw.spec.functions import registry, row_functions
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Call, Expr

T = TypeVar("T")
BATCH_ROWS = 100_000  # whose arrays stay in the cache
_ON_ONE_THREAD = frozenset([x.Subquery, x.Lambda, "udf"])  # they change their context


class Context(row_functions.Context):
    """What an expression needs besides its rows."""

    def subqueries(self, query: x.Subquery, captured: Table) -> Vector | None:
        """Return the value of `query` for each row of `captured`, if it can be had at once."""
        return None


class Batch:
    """Some rows, and the values that have been computed for them."""

    def __init__(self, table: Table, context: Context) -> None:
        self.table, self.size, self.context = table, table.size, context
        self._known: dict[Expr, Vector] = {}

    def value(self, expr: Expr) -> Vector:
        if expr not in self._known:
            self._known[expr] = self._computed(expr) if self.size else vectors.nulls(expr.type, 0)
        return self._known[expr]

    def value_where(self, expr: Expr, mask: Array | None) -> Vector:
        """Return values that are right where `mask` is true. No other row can make it fail."""
        if mask is None or expr in self._known or totality.is_total(expr) or mask.all():
            return self.value(expr)
        rows = np.flatnonzero(mask)
        some = Batch(self.table.only(expr.reads).picked(rows), self.context)
        return vectors.spread(some.value(expr), rows, self.size)

    def _computed(self, expr: Expr) -> Vector:
        if isinstance(expr, x.Ref):
            return self.table.vector(expr.index)
        if (one := totality.constant(expr)) is not None:
            return vectors.repeated(one, self.size)
        if "udf" in expr.forms:  # the user's functions see every row
            return self._by_rows(expr, self.table.only(expr.reads))
        if not expr.reads:
            return vectors.repeated(self._by_rows(expr, Table(1, [])), self.size)
        if any(isinstance(arg, x.Lambda) for arg in expr.args):
            return self._by_values(expr, self.table.only(expr.reads))
        if isinstance(expr, x.Subquery):
            return self._subquery(expr)
        assert isinstance(expr, Call)
        if expr.name == "or" and (options := _options(expr)) is not None:
            return kernels.among(self.value(options[0]), options[1])
        if (found := self._by_words(expr)) is not None:
            return found
        match expr.name:
            case "and" | "or":
                return self._junction(expr)
            case "case":
                return self._case(expr)
            case "coalesce":
                return self._coalesce(expr)
        return self._call(expr)

    def _subquery(self, query: x.Subquery) -> Vector:
        given, places = _distinct(Table(self.size, list(map(self.value, query.args))))
        found = self.context.subqueries(query, given)
        return (self._by_rows(_of_arguments(query), given) if found is None else found).take(places)

    def _by_words(self, call: Call) -> Vector | None:
        """Compute a function of one text on its dictionary, where that is the shorter."""
        if (ref := _only_text(call)) is None:
            return None
        text = self.value(ref)
        assert text.words is not None
        if 2 * (count := len(text.words)) + 2 >= self.size:
            return None
        every = Vector(text.type, np.arange(count), words=text.words)
        places = text.values
        if text.valid is not None:
            every = vectors.spread(every, np.arange(count), count + 1)
            places = np.where(text.valid, places, np.int64(count))
        columns: list[Column | None] = [*[None] * ref.index, every]
        return Batch(Table(len(every), columns), self.context).value(call).take(places)

    def _junction(self, call: Call) -> Vector:
        is_and = call.name == "and"
        is_open: Any = None  # no argument has decided the row
        valid = None
        for arg in call.args:
            found = self.value_where(arg, is_open)
            goes_on = found.values if is_and else ~found.values
            is_open = vectors.both(
                is_open, goes_on if found.valid is None else goes_on | ~found.valid
            )
            valid = vectors.both(valid, found.valid)
        return Vector(
            dt.BOOLEAN, is_open if is_and else ~is_open, None if valid is None else valid | ~is_open
        )

    def _case(self, call: Call) -> Vector:
        is_open, branches = None, []
        for test, value in zip(call.args[::2], call.args[1::2], strict=False):
            holds = self.value_where(test, is_open).truth
            holds = holds if is_open is None else holds & is_open
            branches.append((holds, self.value_where(value, holds)))
            is_open = vectors.both(is_open, ~holds)
        found = self.value_where(call.args[-1], is_open)
        for holds, branch in branches:
            found = vectors.chosen(holds, branch, found)
        return found

    def _coalesce(self, call: Call) -> Vector:
        found = self.value(call.args[0])
        for arg in call.args[1:]:
            if found.valid is None or found.valid.all():
                break
            found = vectors.chosen(found.valid, found, self.value_where(arg, ~found.valid))
        return found

    def _call(self, call: Call) -> Vector:
        is_strict, valid, args = registry.CODE[call.name].is_strict, None, []
        for arg in call.args:
            args.append(self.value_where(arg, valid))
            valid = vectors.both(valid, args[-1].valid) if is_strict else None
        with np.errstate(all="ignore"):
            result = KERNELS[call.name](call, *args) if call.name in KERNELS else None
        if result is None:
            return self._by_values(_of_arguments(call), Table(self.size, args))
        found, doubtful = result[0].masked(valid), result[1]
        if (
            doubtful is None
            or not (doubtful := doubtful if valid is None else doubtful & valid).any()
        ):
            return found
        rows = np.flatnonzero(doubtful)
        exact = self._by_values(_of_arguments(call), Table(self.size, args).picked(rows))
        return vectors.chosen(doubtful, vectors.spread(exact, rows, self.size), found)

    def _by_rows(self, expr: Expr, given: Table) -> Vector:
        function, context = row_functions.compiled(expr), self.context
        return vectors.from_python([function(row, context) for row in given.rows()], expr.type)

    def _by_values(self, expr: Expr, given: Table) -> Vector:
        given, places = _distinct(given)
        return self._by_rows(expr, given).take(places)


def _distinct(table: Table) -> tuple[Table, Array]:
    """Return each row once, in the order in which they come, and where each row is among those."""
    each = (table.vector(i) for i, column in enumerate(table.columns) if column is not None)
    varying = (vector for vector in each if not vector.is_constant or vector.valid is not None)
    groups = codes.grouped(codes.combined(map(codes.of_identity, varying), table.size))
    if codes.is_rising(groups.first):
        return table.picked(groups.first), groups.ids
    order, places = np.argsort(groups.first), np.empty(groups.count, np.int64)
    places[order] = np.arange(groups.count)
    return table.picked(groups.first[order]), places[groups.ids]


@functools.lru_cache(maxsize=1024)
def _of_arguments(expr: Expr) -> Expr:
    """Return `expr` as it reads a row of its arguments."""
    return expr.but(args=tuple(x.ref(i, a.type, a.nullable) for i, a in enumerate(expr.args)))


@functools.lru_cache(maxsize=1024)
def _options(junction: Call) -> tuple[Expr, Vector] | None:
    """Return the text or whole number that `IN` tests, and its list, if that has no null."""
    if any(getattr(test, "name", "") != "=" for test in junction.args):
        return None
    (value, *others), options = {test.args[0] for test in junction.args}, []
    for test in junction.args:
        option = totality.constant(test.args[1])
        if option is None or option.valid is not None or option.type is not value.type:
            return None
        options.append(option)
    is_plain = vectors.is_text(value.type) or value.type.is_integral or value.type.is_moment
    return (value, vectors.concatenated(options)) if is_plain and not others else None


@functools.lru_cache(maxsize=1024)
def _only_text(call: Call) -> x.Ref | None:
    if len(call.reads) > 1 or call.name in ("=", "isnull") or not totality.is_total(call):
        return None
    ref = next(part for part in x.parts(call) if isinstance(part, x.Ref))
    return ref if vectors.is_text(ref.type) else None


def reads(exprs: Iterable[Expr]) -> set[int]:
    return set[int]().union(*(expr.reads for expr in exprs))


def cuts(size: int, scale: int = 1) -> list[int]:
    """Return where batches meet. They are up to `scale` times as long, and shared out evenly."""
    cores = threads.cores()
    count = min(
        math.ceil(size / (BATCH_ROWS * scale * cores)) * cores, math.ceil(size / BATCH_ROWS)
    )
    return [size * i // count for i in range(1, count)]


def in_batches(
    work: Callable[[Batch, int], T],
    table: Table,
    exprs: Sequence[Expr],
    context: Context,
    at: Sequence[int] | None = None,
) -> list[T]:
    """Cut the table, and give `work` each batch with its start, to compute `exprs` there."""
    at = cuts(table.size) if at is None else at
    if not at or not all(expr.forms.isdisjoint(_ON_ONE_THREAD) for expr in exprs):
        return [work(Batch(table, context), 0)]
    table = table.only(reads(exprs))

    def run(rows: slice) -> T:
        return work(Batch(table.picked(rows), context), rows.start)

    return threads.each(run, list(map(slice, [0, *at], [*at, table.size])), table.size)


def projected(table: Table, exprs: Sequence[Expr | None], context: Context) -> Table:
    """Return a column for each expression. One that is only passed on is not read."""
    new = list(dict.fromkeys(e for e in exprs if e is not None and not isinstance(e, x.Ref)))
    pieces = (
        in_batches(lambda batch, _: [*map(batch.value, new)], table, new, context) if new else []
    )
    made: dict[Expr | None, Column] = {
        expr: vectors.concatenated([piece[i] for piece in pieces]) for i, expr in enumerate(new)
    }
    columns = [table.columns[e.index] if isinstance(e, x.Ref) else made.get(e) for e in exprs]
    return Table(table.size, columns)


def computed(table: Table, exprs: Sequence[Expr], context: Context) -> list[Vector]:
    return list(map(projected(table, exprs, context).vector, range(len(exprs))))
