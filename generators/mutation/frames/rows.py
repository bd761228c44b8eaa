"""New rows from those that a job's tests have: repeated, crossed, and with values left out."""

import itertools
import json
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.relations.tables import Table

SIZES = (1, 1, 2, 2, 3)


def recombined(
    tested: Sequence[Layout], inputs: Sequence[Input], chance: random.Random, count: int
) -> Iterator[list[list[Any]]]:
    pools = [[row for layout in tested for row in layout.records[i]] for i in range(len(inputs))]

    def drawn(pool: list[Any], given: Input) -> list[Any]:
        if given.table is None or not pool:
            return pool[:1]
        base, rate = chance.choice(pool), chance.choice((0, 0.1, 0.2, 0.5))
        nulls = given.table.schema.nulls

        def cell(column: int) -> Any:
            if chance.random() >= rate + (len(base) < 4) / 2:
                return base[column]
            if nulls[column] and chance.random() < 0.3:
                return None
            return chance.choice(pool)[column]

        rows = [tuple(map(cell, range(len(base)))) for _ in range(chance.choice(SIZES))]
        return given.admitted(rows + rows[:1] * (chance.random() < 0.2))

    if len(inputs) == 1 and (table := inputs[0].table):
        yield from ([[row]] for row in itertools.islice(_neighbours(pools[0], table), count))
    for _ in range(count * any(pools)):
        yield [drawn(*pair) for pair in zip(pools, inputs, strict=True)]
    yield from (layout.records for layout in tested)


def _others(value: Any, nullable: bool) -> Iterator[Any]:
    """Yield null, and of a JSON object in a string, each field changed, left out, and alone."""
    yield from [None] * (nullable and value is not None)
    if type(value) is str and value.startswith("{"):
        with suppress(ValueError):
            fields = json.loads(value)
            yield from (json.dumps(fields | {k: "a"}) for k in fields if type(fields[k]) is str)
            for keeps, key in itertools.product((False, True), fields):
                yield json.dumps({k: v for k, v in fields.items() if (k == key) == keeps})


def _neighbours(pool: Sequence[Any], table: Table) -> Iterator[Any]:
    """Yield the rows that differ from one of the tests' in one value."""
    for row in sorted(pool, key=lambda row: -len(repr(row))):  # the fullest first
        for c, (value, nullable) in enumerate(zip(row, table.schema.nulls, strict=True)):
            yield from ((*row[:c], new, *row[c + 1 :]) for new in _others(value, nullable))
