"""Counts what crosses a program's shuffles, on the reference semantics and after combining."""

import dataclasses
import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flowlaw.generators.data import constants, examples
from flowlaw.generators.data.constants import Constants
from flowlaw.generators.data.records import Records
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout, split
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.semantics.reference.evaluator import Evaluator
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.jobs.job import Job

PARTITIONS, POOL, MOST_SAMPLED, ROUNDS, TRIES = 4, 8, 5_000, 4, 3
SIZES = (600, 600, 160, 60)  # of each dataset, by their number, since joins multiply them


@dataclass(frozen=True, order=True)
class Traffic:
    records: int
    fields: int

    def is_less_than(self, other: "Traffic") -> bool:
        return self != other and self.records <= other.records and self.fields <= other.fields


def _leaves(value: Any) -> Iterator[Any]:
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, tuple | list | set | frozenset | dict | Group):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    elif value is not None:
        yield value


class _Meter(Evaluator):
    """A stage runs once, however often it is read, as Spark keeps what a shuffle wrote."""

    records = fields = 0

    def _stage(self, node: plan.Plan, run: Callable[[], Any]) -> Callable[[], Any]:
        def counted() -> Any:
            written = run()
            if isinstance(node, plan.Sort):
                blocks = [ties for part in written for _, ties in part]
            else:
                blocks = [block for side in written for some in side.values() for block in some]
            self.records += sum(map(len, blocks))
            self.fields += sum(1 for _ in _leaves(blocks))
            return written

        return super()._stage(node, counted)


def measure(job: Job, inputs: Sequence[Input], layout: Layout) -> Traffic | Raised:
    backend = Reference(layout, job.dialect)
    meter = backend.evaluator = _Meter(layout, job.dialect)
    outcome = execute(job, inputs, backend)
    return outcome if isinstance(outcome, Raised) else Traffic(meter.records, meter.fields)


class _Repeating(Records):
    """Draws each scalar from a few of its class, so that keys repeat and joins match."""

    def __init__(self, chance: random.Random, known: Constants, inputs: Sequence[Input]) -> None:
        super().__init__(chance, known)
        self.spread, self.signed, self.oddness, self.reuse = POOL, False, 0, 0
        sampled = defaultdict(list)
        for value in _leaves([given.samples[:100] for given in inputs]):
            sampled[type(value)].append(value)
        # Values on both sides of the program's constants, so that a filter keeps some records.
        edges = [int(n) + side for n in known.numbers if abs(n) > POOL for side in (0, 1)]
        numbers = [*range(1, POOL + 1), *edges[:POOL]]
        texts = [*"abcdefgh", *known.texts[:POOL]]
        self._pools: dict[type, list[Any]] = {int: numbers, float: [*map(float, numbers)]}
        self._pools[str] = texts
        self._pools.update(sampled)

    def _scalar(self, cls: type) -> Any:
        return self.chance.choice(self._pools[cls]) if cls in self._pools else super()._scalar(cls)

    def some(self, given: Input, size: int) -> list[Any]:
        if given.samples:
            return given.admitted(given.samples[:MOST_SAMPLED])[: 1 if given.plain else None]
        drawn = [self.value(given.type) for _ in range(size)] if given.type else []
        if given.plain:  # an int may count rounds
            return given.admitted([ROUNDS] * any(type(x) is int for x in drawn) + drawn)[:1]
        return given.admitted(drawn)


def workloads(job: Job, inputs: Sequence[Input], seed: int) -> Iterator[Layout]:
    """Yield data to measure on: the best first, and then smaller and more varied records."""
    known, chance = constants.mine([job.function]), random.Random(seed)
    size = SIZES[min(sum(not given.plain for given in inputs), len(SIZES) - 1)]
    draw = _Repeating(chance, known, inputs)
    repeating = ([draw.some(x, max(size >> 2 * n, 8)) for x in inputs] for n in range(TRIES))
    stream = itertools.islice(examples.examples(inputs, known, seed), 40, 400)
    varied = (found[0].records for found in stream if found)
    for records in itertools.chain(
        repeating, (x for x in varied if min(map(len, x), default=0) > 0)
    ):
        if all(some and given.admits(some) for given, some in zip(inputs, records, strict=True)):
            counts = (1 if given.plain else PARTITIONS for given in inputs)
            yield Layout(map(split, records, counts))
