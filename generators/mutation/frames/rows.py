"""New rows from those that a job's tests have: repeated, crossed, and with values left out."""

import json
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.inputs.descriptions import Input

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
            return _thinned(chance.choice(pool)[column], chance)

        rows = [tuple(map(cell, range(len(base)))) for _ in range(chance.choice(SIZES))]
        return given.admitted(rows + rows[:1] * (chance.random() < 0.2))

    for _ in range(count * any(pools)):
        yield [drawn(*pair) for pair in zip(pools, inputs, strict=True)]
    yield from (layout.records for layout in tested)


def _thinned(value: Any, chance: random.Random) -> Any:
    """Of a JSON object in a string, leave out one field, or all but one."""
    if type(value) is str and value.startswith("{"):
        with suppress(ValueError, IndexError):
            fields = json.loads(value)
            key, keeps = chance.choice(list(fields)), chance.random() < 0.4
            return json.dumps({k: v for k, v in fields.items() if (k == key) == keeps})
    return value
