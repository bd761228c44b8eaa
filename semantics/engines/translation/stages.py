"""Turns a plan into stages of an engine: passes over each partition, with exchanges between."""

import functools
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, assert_never

from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.engines.failures import recovered, summary
from flowlaw.semantics.engines.parcels import packed, sealed
from flowlaw.semantics.engines.translation import tasks
from flowlaw.semantics.placement.layout import Partitions, split
from flowlaw.semantics.placement.shipping import copy_record
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.adapters import KeyBy, identity
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Function, Plan

Piece = tuple[list[Any], BaseException | None]  # a partition's records, up to its error if any

KEYS_PER_RANGE = 20  # how many keys a sort samples from each partition, for each range it makes
MOST_PASSES = 50  # each pass is a nested generator
_RECORDWISE: dict[type, Function] = {
    plan.Map: tasks.mapped,
    plan.Filter: tasks.filtered,
    plan.FlatMap: tasks.flat_mapped,
}


@dataclass(frozen=True)
class Stage:
    """`count` partitions, and the passes over them that the engine has not been told of yet."""

    data: Any  # the engine's dataset of (index, content)
    count: int
    opener: Function = tasks.unpack
    passes: tuple[tasks.Pass, ...] = ()

    def then(self, at: Plan | plan.Action, function: Function, *arguments: Any) -> "Stage":
        where = at.step.where
        line = where and (where.file, where.line)
        return replace(self, passes=(*self.passes, (partial(function, *arguments), line)))


class Stages:
    def __init__(self, engine: Engine[Any], sources: Sequence[Any], partitions: int) -> None:
        """A source is a list of partitions, or a dataset that is already on the engine."""
        self._engine, self._default_count = engine, partitions
        self._sources = [x if isinstance(x, list) else self._adopted(x) for x in sources]
        self._stages: dict[Plan, Stage] = {}
        self._counts: dict[Plan, int] = {}

    def count(self, root: Plan) -> int:
        """Return the number of partitions of `root`, without running anything."""
        for node in plan.ancestors(root):
            if node not in self._counts:
                self._counts[node] = self._count(node, [self._counts[p] for p in node.parents])
        return self._counts[root]

    def of(self, root: Plan) -> Stage:
        self.count(root)
        for node in plan.ancestors(root):
            if node not in self._stages:
                stage = self._lower(node, *(self._stages[parent] for parent in node.parents))
                if len(stage.passes) > MOST_PASSES:
                    stage = Stage(self._stored(stage), stage.count)
                self._stages[node] = stage
        return self._stages[root]

    def has_lowered(self, node: Plan) -> bool:
        return node in self._stages

    def collect(self, stage: Stage) -> Iterator[Any]:
        """Run the job. Reading its records raises a task's error at the place where it arose."""
        return (x for data in self._blocks(stage) for x in tasks.unpack(data))

    def pieces(self, stage: Stage) -> list[Piece]:
        """Run the job, and leave each task's error in its partition."""
        return list(map(pickle.loads, self._blocks(stage)))

    def _blocks(self, stage: Stage) -> list[bytes]:
        stored = self._stored(stage)
        try:
            blocks = self._engine.collect(stored) if stage.count else []
        except Exception as error:  # the program's own errors come as data
            refusal = Refused(f"{self._engine.name} failed: {summary(error)}")
            refusal.error.where = recovered(error).where or refusal.error.where
            raise refusal from None
        return [data for _, data in sorted(blocks, key=itemgetter(0))]

    def _count(self, node: Plan, before: list[int]) -> int:
        match node:
            case plan.Source(index):
                source = self._sources[index]
                return source.count if isinstance(source, Stage) else len(source)
            case plan.Records(_, count):
                return self._default_count if count is None else count
            case plan.Product():
                return before[0] * before[1]
            case plan.Zip():
                if before[0] != before[1]:
                    raise ValueError(
                        "Can only zip with RDD which has the same number of partitions"
                    )
                return before[0]
            case plan.Sort(partitions=count):
                return count or before[0]
            case plan.Repartition(_, "neighbours", shuffle):
                return min(shuffle.partitions or 1, before[0])
        shuffle = getattr(node, "shuffle", plan.Shuffle())
        return before[0] if shuffle.skipped else shuffle.partitions or sum(before)

    def _lower(self, node: plan.Node, *sides: Stage) -> Stage:
        count = self._counts[node]
        match node:
            case plan.Source(index):
                source = self._sources[index]
                return source if isinstance(source, Stage) else self._distributed(source)
            case plan.Records(records):
                return self._distributed(split(records, count))
            case plan.Elementwise(_, function):
                return sides[0].then(node, _RECORDWISE[type(node)], function)
            case plan.MapPartitions():
                fused = node.fused
                return self._stages[fused.source].then(node, fused.function)
            case plan.Cache():
                return Stage(self._engine.cache(self._stored(sides[0])), count)
            case plan.Union():
                left, right = self._stored(sides[0]), self._stored(sides[1], sides[0].count)
                return Stage(self._engine.union(left, right), count)
            case plan.Product():
                width = sides[1].count
                rows = [range(i * width, (i + 1) * width) for i in range(sides[0].count)]
                columns = [range(j, count, width) for j in range(width)]
                left = sides[0].then(node, tasks.by_table, rows)
                right = sides[1].then(node, tasks.by_table, columns)
                return self._exchange(node, tasks.product, left, right)
            case plan.Join(_, _, False, False, shuffle) if (
                shuffle.in_order and sides[0].count == count
            ):
                right = sides[1].then(node, tasks.by_table, [range(count)] * sides[1].count)
                return self._exchange(node, tasks.looked_up, _in_place(node, sides[0]), right)
            case plan.Zip():
                return self._exchange(node, tasks.zipped, *(_in_place(node, x) for x in sides))
            case plan.Enumerate():
                sizes = sides[0].then(node, tasks.size_to_later, count)
                return self._exchange(node, tasks.positioned, _in_place(node, sides[0]), sizes)
            case plan.Sort():
                return self._sort(node, sides[0])
            case plan.Repartition(_, "neighbours"):
                merged = split(range(sides[0].count), count)
                targets = [[i] for i, neighbours in enumerate(merged) for _ in neighbours]
                return self._exchange(node, iter, sides[0].then(node, tasks.by_table, targets))
            case plan.Repartition(_, "chance"):
                return self._exchange(node, iter, sides[0].then(node, tasks.in_turn, count))
        return self._keyed(node, sides)

    def _keyed(self, node: plan.Keyed, sides: Sequence[Stage]) -> Stage:
        before, after = _local_steps(node)
        sides = [side.then(node, tasks.whole, before) for side in sides]
        if not node.shuffle.skipped:
            place, count = node.shuffle.place, self._counts[node]
            sides = [side.then(node, tasks.by_key, place, count) for side in sides]
        elif len(sides) == 1:
            return sides[0].then(node, tasks.whole, after)
        else:
            sides = [_in_place(node, side) for side in sides]
        return self._exchange(node, after, *sides)

    def _sort(self, node: plan.Sort, source: Stage) -> Stage:
        count, bounds = self._counts[node], []
        keyed = source.then(node, tasks.mapped, KeyBy(node.key))
        if count > 1:
            sampler = partial(tasks.sampled_keys, KEYS_PER_RANGE * count)
            keys = sorted(self.collect(keyed.then(node, tasks.whole, sampler)))
            bounds = [keys[len(keys) * i // count] for i in range(1, count) if keys]
        placed = keyed.then(node, tasks.by_range, bounds, node.ascending, count - 1)
        return self._exchange(node, partial(tasks.in_order, node.ascending), placed)

    def _exchange(self, node: Plan, receive: Function, *sides: Stage) -> Stage:
        """Deliver each side's (partition, record) pairs, and `receive` them with one side each."""
        engine, count = self._engine, self._counts[node]
        sent = [
            engine.flat_map(x.data, sealed(partial(tasks.send, x.opener, x.passes, side, count)))
            for side, x in enumerate(sides)
            if x.count
        ]
        if not sent:
            return self._distributed([[]] * count)
        arrived = engine.gather(functools.reduce(engine.union, sent), count)
        opener = partial(tasks.open_messages, len(sides))
        return Stage(arrived, count, opener).then(node, tasks.received, receive)

    def _stored(self, stage: Stage, offset: int = 0) -> Any:
        store = partial(tasks.store, stage.opener, stage.passes, offset)
        return self._engine.flat_map(stage.data, sealed(store))

    def _distributed(self, partitions: Partitions) -> Stage:
        blocks = [packed((list(map(copy_record, part)), None)) for part in partitions]
        return Stage(self._engine.distribute([[x] for x in enumerate(blocks)] or [[]]), len(blocks))

    def _adopted(self, native: Any) -> Stage:
        engine, count = self._engine, self._default_count
        if (own := engine.numbered(native)) is not None:
            return Stage(own[1], own[0], tasks.open_own)
        dealt = engine.flat_map(engine.adopt(native), tasks.dealer(count))
        empty = engine.distribute([[(index, []) for index in range(count)]])
        return Stage(engine.gather(engine.union(dealt, empty), count), count, tasks.open_dealt)


def _in_place(node: Plan, stage: Stage) -> Stage:
    return stage.then(node, tasks.by_table, [[index] for index in range(stage.count)])


def _local_steps(node: plan.Keyed) -> tuple[Function, Function]:
    """Return what a keyed node does to each partition before its shuffle, and after it."""
    match node:
        case plan.Combine(_, create, add, merge):
            return partial(tasks.combined, create, add), partial(tasks.combined, identity, merge)
        case plan.Distinct():
            return tasks.distinct_keys, tasks.keys_once
        case plan.GroupByKey():
            return tasks.pairs_of, tasks.grouped
        case plan.CoGroup():
            return tasks.first_two, tasks.cogrouped
        case plan.Join(_, _, keep_left, keep_right):
            return tasks.first_two, partial(tasks.joined, keep_left, keep_right)
        case plan.SemiJoin(_, _, matched):
            return tasks.first_two, partial(tasks.semi_joined, matched)
        case plan.Repartition():
            return tasks.pairs_of, iter
        case _:
            assert_never(node)
