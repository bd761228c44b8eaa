"""Many small datasets at once, drawn as columns, with few keys and the constants of a program."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from flowlaw.generators.data.constants import Constants
from flowlaw.generators.data.records import ODD_FLOATS, Records
from flowlaw.semantics.placement.layout import Partitions
from flowlaw.semantics.vector import columns
from flowlaw.semantics.vector.columns import Array, Column, Fields, Numbers
from flowlaw.semantics.vector.keys import Groups
from flowlaw.semantics.vector.trials import Batch, Trials
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import types

SIZES = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8)
MOST_PARTITIONS = 3
POOLS, POOL_SIZE = 16, 12
LARGEST_NUMBER = 2**40  # sums of these are still exact as floats, which the kernels insist on


class Batches:
    """Draws the inputs of `count` trials. A trial has one style in all its inputs, so keys meet."""

    def __init__(self, count: int, constants: Constants, seed: str, ieee: bool = False) -> None:
        self.count, self.constants, self.ieee = count, constants, ieee
        self.chance = random.Random(seed)
        self.rng = np.random.default_rng(self.chance.getrandbits(64))
        self._spread = self.rng.choice((1, 2, 2, 3, 3, 5, 12, 40, 120), count)
        self._lowest = -self._spread * (self.rng.random(count) < 0.6)
        self._oddness = self.rng.choice((0, 0.1, 0.3, 0.7), count)
        self._pool = self.rng.integers(0, POOLS, count)
        self._pools: dict[types.Type, Column] = {}

    def _records(self) -> Records:
        return Records(self.chance, self.constants, self.ieee)

    def argument(self, given: Input) -> Any:
        """Return a plain argument. It shapes the plan, so all trials share it."""
        if given.type is None or not (drawn := self._records().dataset(given, 1)):
            raise Unsupported("no value was found for a plain argument")
        return drawn[0]

    def dataset(self, given: Input) -> Batch:
        """Return records that pass `where` and `unique`. A trial may be left with too few."""
        if given.type is None or given.min_size > 4 * SIZES[-1]:
            raise Unsupported("this input is not drawn in batches")
        sizes = np.maximum(self.rng.choice(SIZES, self.count), given.min_size)
        trials, positions = columns.spread(sizes * (1 if given.where is None else 2))
        if given.samples:
            pools = (self._records().dataset(given, POOL_SIZE) or [] for _ in range(POOLS))
            records = self._pick(columns.from_python([x for pool in pools for x in pool]), trials)
        else:
            records = self._column(given.type, trials)
        again = self.rng.random(len(trials)) < self.rng.choice((0, 0, 0.3), self.count)[trials]
        data = Batch.whole(trials, records.take(np.arange(len(trials)) - (again & (positions > 0))))
        run = Trials({}, self.count)
        if given.where is not None:
            data = run.filtered(given.where, data)
        if (unique := given.unique) is not None:
            keyed = run.mapped(unique, data)
            if len(keyed) < len(data):
                raise Unsupported("unique= raises")
            groups = Groups.of(Fields.of(Numbers(keyed.trials), keyed.records))
            data = data.take(np.sort(groups.first))
        return data

    def scattered(self, data: Batch, ordered: bool) -> Batch:
        """Return the same datasets, each in a layout of its own. The rows stand trial by trial."""
        counts = self.rng.integers(1, MOST_PARTITIONS + 1, self.count)
        homes = self.rng.integers(0, counts[data.trials])
        order = np.argsort(data.trials * MOST_PARTITIONS + homes + self.rng.random(len(data)) / 2)
        return Batch(
            data.trials, homes[order], data.records if ordered else data.records.take(order)
        )

    def _column(self, kind: types.Type, trials: Array) -> Column:
        if kind in (types.Scalar(int), types.Scalar(float)):
            return Numbers(self._numbers(kind == types.Scalar(float), trials))
        if isinstance(kind, types.Struct) and not kind.checks_itself:
            one = columns.from_python([self._records().value(kind)])
            if isinstance(one, Fields) and len(one.fields) == len(kind.fields):
                return Fields(one.example, tuple(self._column(x, trials) for x in kind.fields))
        if kind not in self._pools:
            styles = [self._records() for _ in range(POOLS)]
            values = [style.value(kind) for style in styles for _ in range(POOL_SIZE)]
            self._pools[kind] = columns.from_python(values)
        return self._pick(self._pools[kind], trials)

    def _pick(self, pools: Column, trials: Array) -> Column:
        """Each trial draws on one stretch of `pools`, whose values are alike."""
        if not len(pools):
            raise Unsupported("no records were found")
        places = self.rng.integers(0, self._spread[trials] + 1)
        return pools.take((self._pool[trials] * POOL_SIZE + places) % len(pools))

    def _numbers(self, is_float: bool, trials: Array) -> Array:
        rng = self.rng
        values: Array = rng.integers(self._lowest[trials], self._spread[trials] + 1)
        values = values.astype(np.float64) if is_float else values
        odd = np.flatnonzero(rng.random(len(trials)) < self._oddness[trials])
        known = [x for x in self.constants.numbers if abs(x) < LARGEST_NUMBER] or [256, 2**31]
        near = [y for x in known for y in (x, x, x, x - 1, x + 1, -x, x / 2, x * 2)]
        extremes: Sequence[float] = ODD_FLOATS if is_float and self.ieee else ()
        values[odd] = rng.choice([*near, *extremes], len(odd))
        return values


def partitions_of(data: Batch, trial: int) -> Partitions:
    """Return the partitions of one trial that hold records, or else one empty partition."""
    own = data.take(np.flatnonzero(data.trials == trial))
    homes = (np.flatnonzero(own.partitions == home) for home in np.unique(own.partitions))
    return [own.records.take(rows).to_python() for rows in homes] or [[]]
