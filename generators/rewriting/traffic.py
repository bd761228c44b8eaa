"""Counts what crosses a program's shuffles after combining, and the steps of its queries."""

import dataclasses
import itertools
import operator
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

from flowlaw.generators.data import constants, examples
from flowlaw.generators.data.constants import Constants
from flowlaw.generators.data.records import Records
from flowlaw.generators.rewriting import work
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout, split
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.semantics.reference.evaluator import Evaluator
from flowlaw.semantics.scripts.recorder import Recorder
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan, types
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations.nodes import Relation

PARTITIONS, POOL, MOST_SAMPLED, ROUNDS, TRIES = 4, 8, 5_000, 4, 3
SIZES = (600, 600, 160, 60)  # of each dataset, by their number, since joins multiply them
ROWS = 8  # of a table, whose queries are judged by their plans


@dataclass(frozen=True)
class Traffic:
    records: int
    fields: int
    # Of a program that has queries: the steps of their plans, whatever the rows are.
    python_steps: int = 0
    shuffles: int = 0
    passes: int = 0
    columns: int = 0

    @property
    def counts(self) -> tuple[int, ...]:
        """The weightiest comes first."""
        steps = self.python_steps, self.shuffles, self.passes
        return *steps, self.records, self.fields, self.columns

    def is_less_than(self, other: "Traffic") -> bool:
        """The columns only decide a tie."""
        ours, theirs = self.counts, other.counts
        return ours < theirs and all(map(operator.le, ours[:-1], theirs))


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


def run(program: Job | Script, inputs: Sequence[Input], layout: Layout) -> tuple[Reference, Any]:
    """Return the backend that has run `program`, and the outcome."""
    if isinstance(program, Script):
        recorder = Recorder(layout, program)
        recorder.evaluator = _Meter(layout, program.dialect)
        return recorder, recorder.outcome()
    backend = Reference(layout, program.dialect)
    backend.evaluator = _Meter(layout, program.dialect)
    return backend, execute(program, inputs, backend)


def queries_of(backend: Reference) -> list[Relation]:
    """Spark also runs what a script only shows."""
    shown = [x.exposed.relation for x in backend.shown] if isinstance(backend, Recorder) else []
    return [*backend.queries, *(x for x in shown if x not in backend.queries)]


def measure(program: Job | Script, inputs: Sequence[Input], layout: Layout) -> Traffic | Raised:
    backend, outcome = run(program, inputs, layout)
    meter, queries = cast(_Meter, backend.evaluator), queries_of(backend)
    if isinstance(outcome, Raised) or not queries:
        return outcome if isinstance(outcome, Raised) else Traffic(meter.records, meter.fields)
    exchanges = filter(plan.is_exchange, plan.ancestors(*(x.source for x in backend.actions)))
    return Traffic(
        meter.records,
        meter.fields,
        sum(map(work.python_steps, queries)) + len(backend.actions),
        sum(map(work.shuffles, queries)) + sum(len(node.parents) for node in exchanges),
        sum(map(work.passes, queries)),
        sum(map(work.columns, queries)),
    )


class _Repeating(Records):
    """Draws each scalar from a few of its class, so that keys repeat and joins match."""

    def __init__(self, chance: random.Random, known: Constants, inputs: Sequence[Input]) -> None:
        super().__init__(chance, known)
        self.spread, self.signed, self.oddness, self.reuse = POOL, False, 0, 0
        self._has_tables = any(given.table for given in inputs)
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

    def value(self, kind: types.Type) -> Any:
        """A table's rows have no nulls here, since a naive job often raises on one."""
        if self._has_tables and isinstance(kind, types.OneOf):
            kind = types.one_of([x for x in kind.options if x != types.NONE])
        return super().value(kind)

    def some(self, given: Input, size: int) -> list[Any]:
        if given.samples:
            return given.admitted(given.samples[:MOST_SAMPLED])[: 1 if given.plain else None]
        drawn = [self.value(given.type) for _ in range(size)] if given.type else []
        if given.plain:  # an int may count rounds
            return given.admitted([ROUNDS] * any(type(x) is int for x in drawn) + drawn)[:1]
        return given.admitted(drawn)


def workloads(job: Job | Script, inputs: Sequence[Input], seed: int) -> Iterator[Layout]:
    """Yield data to measure on: the best first, and then smaller and more varied records."""
    code = job.code if isinstance(job, Script) else job.function
    known, chance = constants.mine([code]), random.Random(seed)
    size = SIZES[min(sum(not given.plain for given in inputs), len(SIZES) - 1)]
    size = ROWS if any(given.table for given in inputs) else size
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
