"""Runs a program's queries in one layout, under the rule for errors.

Spark skips some failing operations and meets others that the text guards against. So a failure is
certain only where the result changes with the value that is put in its place.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from flowlaw.semantics.relations.choices import Choices
from flowlaw.semantics.relations.evaluation import Evaluation, Rows
from flowlaw.spec.functions.row_functions import raise_for
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Expr, conjuncts
from flowlaw.spec.relations.failures import IN_CHECK, PySparkException

_GUESSES: dict[str, tuple[Any, ...]] = {
    "boolean": (False, True, True),
    "string": ("", "a", "zz"),
    "binary": (b"", b"a", b"zz"),
    "date": (date(1970, 1, 1), date(1, 2, 2), date(9000, 3, 3)),
    "time": (time(0), time(1), time(23)),
    "interval": ((0, 0, 0), (-9, 0, 0), (0, 9, 0)),
    "variant": ("null", "1", '"a"'),
    "duration": tuple(map(timedelta, (0, -9, 9))),
    **dict.fromkeys(
        ("timestamp", "timestamp_ntz"),
        (datetime(1970, 1, 1), datetime(2, 2, 2), datetime(9000, 3, 3)),
    ),
}
NOW = datetime(2024, 1, 2, 12, 30)  # in a check
MOMENT = ContextVar("moment", default=NOW)
MANY_ROWS = 500
# A calendar, say, is the same in every example of a check, and would take most of its time.
_CONSTANT: dict[n.Relation, Rows] = {}


class Failure(NamedTuple):
    error: Exception
    expr: Expr
    operands: Any
    node: n.Relation

    @property
    def is_overflow(self) -> bool:
        """Whether a proof leaves it out, as it does a value that no model covers."""
        return getattr(self.error, "is_overflow", not isinstance(self.error, PySparkException))


def guess(kind: DataType, number: int) -> Any:
    if kind.name == "struct":
        return tuple(guess(part, number) for part in kind.parts)
    if kind.is_nested:
        items = tuple(guess(part, number) for part in kind.parts)
        return ((items if kind.name == "map" else items[0]),) * (number > 0)
    if kind.name in _GUESSES:
        return _GUESSES[kind.name][number]
    value = (1, -99, 99)[number] * (10**4 if kind.name in ("int", "bigint", "double") else 1) ** (
        number > 0
    )
    return float(value) if kind.is_floating else Decimal(value) if kind.is_decimal else value


class Queries:
    def __init__(self, scan: Callable[[n.Scan], Rows], choices: Callable[[], Choices]) -> None:
        self._scan, self.choices = scan, choices
        self.asked: list[n.Relation] = []
        self.failures: list[Failure] = []  # of operations as they are written
        self.last: Evaluation | None = None
        self.made_choices = False
        self.steps: dict[tuple[n.Relation, str], Rows] = {}  # to explain a difference with
        self.cached: dict[n.Relation, Rows | None] = {}  # None until a query needs the rows

    def rows(self, relation: n.Relation) -> Rows:
        self.asked.append(relation)
        for step in n.ancestors(relation) if self.cached else ():
            if step in self.cached and self.cached[step] is None:
                self.cached[step] = self._computed(step)
        return list(self._computed(relation))

    def _computed(self, relation: n.Relation) -> Rows:
        known, moment = len(self.failures), now()
        choices = self.choices()

        def instead(number: int, error: Exception, expr: Expr, operands: Any) -> Any:
            assert self.last is not None
            self.failures += [Failure(error, expr, operands, self.last.node)] * (number == 0)
            return guess(expr.type, number)

        def run(number: int) -> Rows:
            self.last = Evaluation(
                relation,
                self._scan,
                self.choices() if number else choices,
                moment,
                functools.partial(instead, number),
            )
            self.last.known = {x: y for x, y in self.cached.items() if y is not None}
            self.last.known |= {relation: _CONSTANT[relation]} if relation in _CONSTANT else {}
            return self.last.rows(relation)

        rows = run(0)
        self.steps.update(self.last.done if self.last else {})
        self.made_choices |= choices.were_made
        if IN_CHECK.get() and len(rows) > MANY_ROWS and _is_constant(relation):
            if not (choices.were_made or self.failures[known:]):
                _CONSTANT[relation] = rows
        judge(self.failures[known:], relation, lambda number: are_unlike(run(number), rows))
        return rows


def _is_constant(relation: n.Relation) -> bool:
    """Return whether it reads no input and no clock, and runs none of the user's functions."""
    return not any(
        isinstance(step, n.Scan | n.Batches)
        or any(x.forms & {"udf", "now"} for x in step.expressions)
        for step in n.ancestors(relation)
    )


def now() -> datetime:
    return MOMENT.get() if IN_CHECK.get() else datetime.now(UTC).replace(tzinfo=None)


@contextmanager
def at_present() -> Iterator[None]:
    """Give the queries of a check the time that Python's `datetime.now()` shows."""
    token = MOMENT.set(datetime.now())
    try:
        yield
    finally:
        MOMENT.reset(token)


def are_unlike(a: Rows, b: Rows) -> bool:
    return Counter(map(repr, a)) != Counter(map(repr, b))


def judge(met: list[Failure], root: n.Relation, changes: Callable[[int], bool]) -> None:
    """Raise if a failure is certain. `changes` tells whether another guess gives other rows."""
    if met:
        # A test's session also raises where Spark all but surely would.
        decides = not IN_CHECK.get() and any(is_sure(f.node, root) for f in met)
        if decides or changes(1) or changes(2) or _is_void(met):
            raise_for(met[0].error, met[0].expr)


def is_sure(node: n.Relation, root: n.Relation) -> bool:
    """Spark puts off a projection or a join until it has dropped the rows that it can."""
    is_joining = isinstance(node.source if isinstance(node, n.Filter) else node, n.Join)
    if is_joining and len(conjuncts(node.expressions[0])) > 1:
        return False
    droppers = (r for r in n.ancestors(root) if isinstance(r, n.Filter | n.Join | n.Limit))
    is_put_off = any(node is not r and node in n.ancestors(r) for r in droppers)
    return not (isinstance(node, n.Project | n.Join) and is_put_off)


def _is_void(failures: list[Failure]) -> bool:
    return any(
        getattr(failure.expr, "name", "") in ("raise_error", "assert_true") for failure in failures
    )
