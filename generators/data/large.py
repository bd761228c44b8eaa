"""Large examples, drawn as columns: skewed keys, empty partitions and ints that overflow."""

import itertools
import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from flowlaw.generators.data.constants import Constants
from flowlaw.generators.data.records import Records
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.vector import columns
from flowlaw.semantics.vector.columns import Array, Column, Fields, Numbers, from_python
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import types

SHAPES = UNIFORM, ZIPF, HOT, EMPTY, EXTREME = (
    "uniform",
    "Zipf",
    "one hot key",
    "empty partitions",
    "extreme ints",
)
EDGES = np.array([2**31, 2**53, 2**62, 2**63 - 1, -(2**31), -(2**53), -(2**62), -(2**63) + 7])
VALUE_SPAN, POOL_SIZE, MOST_WORDS = 1_000, 300, 100_000


@dataclass(frozen=True)
class Large:
    """The records of each input, and which of them lie in each partition of a scattered layout."""

    data: tuple[Column, ...]
    parts: tuple[list[Array], ...]

    @property
    def sizes(self) -> list[int]:
        return [len(column) for column in self.data]

    @property
    def whole(self) -> list[list[Column]]:
        return [[column] for column in self.data]

    @property
    def scattered(self) -> list[list[Column]]:
        pairs = zip(self.data, self.parts, strict=True)
        return [[column.take(rows) for rows in parts] for column, parts in pairs]

    def without(self, index: int, start: int, count: int) -> "Large":
        """Drop `count` consecutive records of one input. The others stay in their partitions."""
        data, parts = list(self.data), list(self.parts)
        kept = np.ones(len(data[index]), bool)
        kept[start : start + count] = False
        numbers = np.cumsum(kept) - 1
        data[index] = data[index].take(np.flatnonzero(kept))
        parts[index] = [numbers[rows[kept[rows]]] for rows in parts[index]]
        return replace(self, data=tuple(data), parts=tuple(parts))


def as_layout(sources: Sequence[Sequence[Column]]) -> Layout:
    return Layout([part.to_python() for part in parts] for parts in sources)


class LargeExamples:
    def __init__(self, inputs: Sequence[Input], constants: Constants, seed: int) -> None:
        self.inputs, self.constants = inputs, constants
        self.chance = random.Random(seed)
        self.numbers = np.random.default_rng(self.chance.getrandbits(64))
        self.pools: list[Sequence[object]] = [()] * len(inputs)
        if any(given.strategy is not None for given in inputs):
            from flowlaw.generators.data.strategies import draw_many  # loads Hypothesis

            self.pools = [() if x.strategy is None else draw_many(x.strategy, seed) for x in inputs]

    def draw(self, shape: str, rows: int) -> Large | None:
        """Return up to `rows` records for each dataset, or None if a constraint was not met."""
        # Only one dataset is skewed, since a join of two hot keys would be quadratic.
        datasets = [i for i, given in enumerate(self.inputs) if not given.plain]
        skewed = self.chance.choice(datasets or [0])
        data = []
        for i, given in enumerate(self.inputs):
            own = shape if i == skewed or shape not in (ZIPF, HOT) else UNIFORM
            data.append(self._dataset(given, self.pools[i], own, max(rows, given.min_size)))
            if len(data[-1]) < given.min_size:
                return None
        pairs = zip(self.inputs, data, strict=True)
        return Large(tuple(data), tuple(self._parts(x, len(some), shape) for x, some in pairs))

    def _parts(self, given: Input, size: int, shape: str) -> list[Array]:
        if given.plain:
            return [np.arange(size)]
        order = np.arange(size) if given.ordered else self.numbers.permutation(size)
        cuts = self.numbers.integers(0, size + 1, self.chance.choice((1, 2, 3, 7))).tolist()
        cuts += [0, cuts[0], size] if shape == EMPTY else []
        return [order[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), size])]

    def _records(self) -> Records:
        return Records(self.chance, self.constants)

    def _dataset(self, given: Input, pool: Sequence[object], shape: str, rows: int) -> Column:
        def small(times: int) -> list[object]:
            drawn = (self._records().dataset(given, 10, pool) for _ in range(times))
            return [record for some in drawn for record in some or ()]

        if given.plain:
            return from_python(small(3)[:1])
        if given.type is None or given.samples:
            records = [*given.samples[:MOST_WORDS], *small(POOL_SIZE // 10)]
        else:
            column = self._column(given.type, shape, rows, max(rows // 2, 1), bool(given.unique))
            if given.where is None and given.unique is None:
                return column
            records = [*column.to_python(), *small(POOL_SIZE // 10)]
        records = given.admitted(records)[:rows]
        column = from_python(records)
        if given.unique is not None or len(records) in (0, rows):
            return column
        more = column.take(self._ranks(shape, rows - len(records), len(records)))
        return columns.concatenate([column, more])

    def _ranks(self, shape: str, rows: int, span: int) -> Array:
        """Return which of `span` values each row has."""
        if shape == ZIPF:
            return (self.numbers.zipf(1.3, rows) - 1) % span
        ranks: Array = self.numbers.integers(0, span, rows)
        if shape == HOT:
            ranks[self.numbers.random(rows) < 0.5] = self.chance.randrange(span)
        return ranks

    def _column(self, kind: types.Type, shape: str, rows: int, span: int, unique: bool) -> Column:
        if isinstance(kind, types.Struct) and not kind.checks_itself:
            form = from_python([self._records().value(kind)])
            if isinstance(form, Fields) and len(form.fields) == len(kind.fields):
                # The first field is the likely key, so it has the most values.
                spans = [span] + [VALUE_SPAN] * (len(kind.fields) - 1)
                pairs = zip(kind.fields, spans, strict=True)
                fields = (self._column(field, shape, rows, n, unique) for field, n in pairs)
                return Fields(form.example, tuple(fields))
        ranks = self.numbers.permutation(rows) if unique else self._ranks(shape, rows, span)
        if kind in (types.Scalar(int), types.Scalar(float)):
            # Most shapes leave out zero, so that a program that divides gets to its end.
            values = ranks - span // 2 if shape in (EMPTY, EXTREME) else ranks + 1
            if kind == types.Scalar(float):
                return Numbers(values / 4)  # sums of quarters are exact in any order
            if shape == EXTREME:
                values = np.where(ranks % 4, values, EDGES[ranks // 4 % 8] - ranks // 32 % 8)
            return Numbers(values)
        pool = self._pool(kind, min(span, POOL_SIZE))
        if kind == types.Scalar(str):
            pool += [f"w{n}" for n in range(rows if unique else min(span, MOST_WORDS) - len(pool))]
        return from_python(pool).take(ranks % len(pool))

    def _pool(self, kind: types.Type, tries: int) -> list[object]:
        pool = []
        for _ in range(tries):
            with suppress(types.Rejected):
                pool.append(self._records().value(kind))
        return pool or [self._records().value(kind)]
