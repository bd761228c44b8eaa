"""What is known of the tables, one constraint at a time, and which of those a proof needs."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from flowlaw.proofs.goals.programs import Attempt
from flowlaw.spec.errors import OutOfTime, Unsupported
from flowlaw.spec.relations.tables import Link, Table

FIRST_QUERIES, BRIEF_QUERIES, LEAST_LIMIT = 6, 14, 400_000
MOST_WORK = 100  # tries and their queries, in looking for fewer constraints


class Constraint(NamedTuple):
    kind: Literal["key", "link", "not null", "condition"]
    table: int
    detail: Any  # the columns, the `Link`, the column or the condition


class Schema(NamedTuple):
    tables: Mapping[int, Table]
    links: Sequence[Link]

    def keeping(self, kept: Collection[Constraint]) -> "Schema":
        def loosened(index: int, table: Table) -> Table:
            own = {(kind, detail) for kind, i, detail in kept if i == index}
            nulls = tuple(("not null", i) not in own for i in range(len(table.schema.nulls)))
            return replace(
                table,
                schema=table.schema.but(nulls=nulls),
                keys=tuple(key for key in table.keys if ("key", tuple(dict.fromkeys(key))) in own),
                conditions=tuple(test for test in table.conditions if ("condition", test) in own),
            )

        links = [link for link in self.links if Constraint("link", link.child, link) in kept]
        return Schema({i: loosened(i, table) for i, table in self.tables.items()}, links)

    def _title(self, index: int, columns: Sequence[int]) -> str:
        table = self.tables[index]
        names = ", ".join(table.schema.names[i] for i in columns)
        return f"{table.name or f'input {index + 1}'}({names})"

    def described(self, constraint: Constraint) -> str:
        kind, index, detail = constraint
        if kind == "link":
            return f"{self._title(*detail[:2])} is a foreign key to {self._title(*detail[2:])}"
        if kind == "condition":
            return f"the condition on {self._title(index, sorted(detail.reads))} holds"
        if kind == "key":
            return f"{self._title(index, detail)} is a key"
        return f"{self._title(index, [detail])} is not null"


class Constrained(Protocol):
    @property
    def constraints(self) -> Sequence[Constraint]: ...


P = TypeVar("P", bound=Constrained)


def with_fewest(attempt: Attempt, schema: Schema, prove: Callable[[Schema], P]) -> P:
    """Return a proof from which no constraint can be left out, as far as brief tries show."""
    floats, deadline, assumed = attempt.m.floats, attempt.solver.deadline, attempt.m.assumptions

    def share(part: float) -> float:
        return deadline - (deadline - time.monotonic()) * (1 - part)

    def afresh(given: Schema, until: float, queries: float, limit: float) -> P:
        attempt.start(floats, until)
        attempt.m.assumptions = dict(assumed)
        attempt.solver.most_queries, attempt.solver.highest_limit = queries, limit
        return prove(given)

    if any(x.keys or x.conditions or not all(x.schema.nulls) for x in schema.tables.values()):
        with suppress(Unsupported, OutOfTime):  # most proofs need none of them
            return afresh(schema.keeping(()), share(0.2), FIRST_QUERIES, LEAST_LIMIT)
    most = (BRIEF_QUERIES, LEAST_LIMIT) if attempt.is_brief else (math.inf, math.inf)
    best = afresh(schema, deadline, *most)
    limits, pending, work = attempt.solver.limits, _halves(best.constraints), 0
    queries, limit = len(limits) + FIRST_QUERIES, max([LEAST_LIMIT, *limits])
    late = share(0.4)
    while pending and work < MOST_WORK and time.monotonic() < late:
        if not (spared := [x for x in pending.pop() if x in best.constraints]):
            continue
        try:
            kept = set(best.constraints).difference(spared)
            best = afresh(schema.keeping(kept), late, queries, limit)
        except (Unsupported, OutOfTime):
            pending[:0] = _halves(spared) if spared[1:] else []
        work += 1 + len(attempt.solver.limits)
    return best


def _halves(some: Sequence[Constraint]) -> list[Sequence[Constraint]]:
    return [some[: len(some) // 2], some[len(some) // 2 :]]
