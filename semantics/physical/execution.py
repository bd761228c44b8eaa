"""Runs a job graph in one layout, while one of its tasks fails and runs again."""

import functools
import heapq
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

from flowlaw.semantics.algebra import primitives
from flowlaw.semantics.physical.choices import Channel, Choice, is_optional_combiner
from flowlaw.semantics.physical.jobs import JobGraph, Vertex
from flowlaw.semantics.physical.properties import Fields, value_at
from flowlaw.semantics.placement.layout import Layout, Partitions, split, stable_hash
from flowlaw.semantics.placement.shipping import copy_record, per_task
from flowlaw.semantics.reference.evaluator import Evaluator, Task
from flowlaw.semantics.reference.steps import blame, local_steps, stream
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Plan

Output = list[tuple[int, Any]]  # of one task: records, each with its run of equal sort keys


class Cluster(Evaluator):
    """Runs each action as the job graph that `graph_of` gives for it."""

    def __init__(self, layout: Layout, graph_of: Callable[[Plan], JobGraph], seed: int) -> None:
        super().__init__(layout)
        self.graph_of = graph_of
        self.history: list[dict[Plan, list[Output]]] = []  # what each step of each job wrote
        self.failures: list[tuple[Vertex, int, int]] = []  # the task, and what it had written
        self._luck = random.Random(f"{seed} {layout.schedule} {[*map(len, layout.records)]}")
        self._ranks: dict[Any, int] = {}

    def recover(self, output: Output) -> None:
        """Make ready for the second attempt of a task that had begun to write `output`."""
        output.clear()

    def run_stages(self, root: Plan) -> list[Task]:
        graph = self.graph_of(root)
        self.history.append({})
        doomed = self._luck.choice(graph.vertices)
        for vertex in graph.vertices:
            self._run_vertex(graph, vertex, vertex is doomed)
        return [functools.partial(self._read, output) for output in self.history[-1][root]]

    def _run_vertex(self, graph: JobGraph, vertex: Vertex, fails: bool) -> None:
        written, head, last = self.history[-1], vertex.steps[0], vertex.steps[-1]
        sent = [written[graph.vertices[edge.source].steps[-1]] for edge in vertex.edges]
        received = [
            self._ship(head, edge.channel, outputs)
            for edge, outputs in zip(vertex.edges, sent, strict=True)
        ] or [self._input(head, graph.parallelism)]
        attempts = [self._attempt(graph, vertex, received, i) for i in range(graph.parallelism)]
        if fails:
            # An idle task has nothing to lose, so a busy one fails if there is any.
            busy = [i for i, attempt in enumerate(attempts) if attempt[last]]
            index = self._luck.choice(busy or [0])
            output = attempts[index][last]
            del output[self._luck.randint(1, max(len(output), 1)) :]
            self.failures.append((vertex, index, len(output)))
            self.recover(output)
            output += self._attempt(graph, vertex, received, index)[last]
        written |= {node: [attempt[node] for attempt in attempts] for node in vertex.steps}

    def _attempt(
        self, graph: JobGraph, vertex: Vertex, received: Sequence[list[Output]], index: int
    ) -> dict[Plan, Output]:
        """Run one task, with fresh copies of its functions and its input."""
        inputs, made = [outputs[index] for outputs in received], {}
        for node in vertex.steps:
            try:
                if isinstance(node, plan.Enumerate):
                    start = sum(map(len, received[0][:index]))
                    records: Iterable[Any] = zip(self._read(*inputs), itertools.count(start))
                else:
                    records = self._local(node, graph.choices[node], index, inputs)
                made[node] = [(self.run_of_ties, copy_record(record)) for record in records]
            except Exception as error:
                blame(error, node)
                raise
            inputs = [made[node]]
        return made

    def _read(self, output: Output) -> Iterator[Any]:
        for self.run_of_ties, record in output:
            yield copy_record(record)

    def _input(self, source: Plan, count: int) -> list[Output]:
        parts = [list(task()) for task in self.tasks(source)]
        return [_untagged(itertools.chain(*neighbours)) for neighbours in split(parts, count)]

    def _ship(self, reader: Plan, channel: Channel, outputs: list[Output]) -> list[Output]:
        """Return what each task of `reader` receives."""
        if channel.shipping == "forward" and not channel.combines:
            return outputs
        blocks: Partitions = [list(self._read(output)) for output in outputs]
        if channel.shipping == "broadcast":
            return [_untagged(self._arrival(blocks)) for _ in blocks]
        if isinstance(reader, plan.Sort):
            return self._ranges(reader, self._arrival(blocks), len(blocks))
        if channel.combines:
            blocks = [combined(reader, block) for block in blocks]
        if channel.shipping == "forward":
            return list(map(_untagged, blocks))
        received: list[Partitions] = [[] for _ in blocks]
        for block in blocks:
            places = (stable_hash(_values(x, channel.fields)) % len(blocks) for x in block)
            for index, records in primitives.groupby(zip(places, block, strict=True)):
                received[index].append(records)
        return [_untagged(self._arrival(some)) for some in received]

    def _ranges(self, sort: plan.Sort, records: list[Any], count: int) -> list[Output]:
        """Cut the keys into ranges, and tag each record with the rank of its key."""
        keys = list(map(per_task(sort.key)(), records))
        order = sorted(range(len(keys)), key=keys.__getitem__, reverse=not sort.ascending)
        runs = [list(run) for _, run in itertools.groupby(order, keys.__getitem__)]
        if len(runs) < len(records):
            self.tied_sorts.add(sort)
        ranges = split(list(enumerate(runs)), count)
        return [[(rank, records[i]) for rank, run in some for i in run] for some in ranges]

    def _local(self, node: Plan, choice: Choice, index: int, inputs: list[Output]) -> Iterable[Any]:
        sides = list(map(self._read, inputs))
        match node:
            case plan.Elementwise(_, function):
                return stream([node], [per_task(function)()], *sides)
            case plan.MapPartitions(_, function) if not is_optional_combiner(node):
                return (record for record in per_task(function)()(index, *sides))
            case plan.Product():
                return itertools.product(*sides)
        return self._by_key(node, choice, sides) if choice.key else itertools.chain(*sides)

    def _by_key(self, node: Plan, choice: Choice, sides: Sequence[Iterator[Any]]) -> Iterator[Any]:
        before, after = local_steps(cast(plan.Keyed, node))

        def finish(*groups: Iterable[Any]) -> Any:
            is_begun = isinstance(node, plan.Combine) and choice.channels[0].combines
            return after(*(list(group if is_begun else before(group)) for group in groups))

        def rank(entry: tuple[int, Any]) -> list[int]:
            # Keys need not be comparable, and any order that all tasks share will do.
            values = _values(entry[1], choice.key)
            return [self._ranks.setdefault(value, len(self._ranks)) for value in values]

        if choice.strategy not in ("group", "merge"):
            yield from finish(*sides)
            return
        # Only neighbours are grouped, so that a plan that wrongly omits a sort goes wrong.
        entries = [[(number, x) for x in side] for number, side in enumerate(sides)]
        for some, channel in zip(entries, choice.channels, strict=True):
            if channel.sorts:
                some.sort(key=rank)
        for _, run in itertools.groupby(heapq.merge(*entries, key=rank), rank):
            group = list(run)
            yield from finish(*([x for n, x in group if n == i] for i in range(len(sides))))


def _untagged(records: Iterable[Any]) -> Output:
    return [(0, record) for record in records]


def _values(record: Any, fields: Fields) -> tuple[Any, ...]:
    return tuple(value_at(record, path) for path in fields)


def combined(node: Plan, records: list[Any]) -> list[Any]:
    """Return what the combiner of `node` leaves of one task's records."""
    if isinstance(node, plan.GroupByKey):
        return list(per_task(*node.source.functions)()(0, records))
    pairs = local_steps(cast(plan.Keyed, node))[0](records)
    return [key for key, _ in pairs] if isinstance(node, plan.Distinct) else list(pairs)
