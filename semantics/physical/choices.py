"""The ways to run one node of a plan, given how its inputs are run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from flowlaw.semantics.physical import costs
from flowlaw.semantics.physical.costs import Cost, Shipping
from flowlaw.semantics.physical.properties import EVERYTHING, KEY, Copies, Fields, Properties
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.frontends.bag import pact
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Plan

Strategy = Literal[
    "read",
    "pipelined",
    "sort",
    "group",
    "merge",
    "hash, building left",
    "hash, building right",
    "nested loops",
]
GROUPING = plan.Combine | plan.GroupByKey | plan.Distinct
MATCHING = plan.Join | plan.SemiJoin | plan.CoGroup


@dataclass(frozen=True)
class Facts:
    """What the planner knows about one node. Sizes are measured, so they only steer costs."""

    records: int = 0
    size: int = 0
    combined: int = 0  # the size of its input after a combiner
    key: Fields = ()  # the fields that make up its key
    copies: Copies = field(default_factory=dict)  # by its function


@dataclass(frozen=True)
class Channel:
    """How a node receives one input."""

    shipping: Shipping = "forward"
    fields: Fields = ()  # that are hashed
    combines: bool = False  # before shipping
    sorts: bool = False  # after shipping
    size: int = 0
    cost: Cost = field(default_factory=Cost)


@dataclass(frozen=True)
class Choice:
    """The annotation of one node."""

    strategy: Strategy
    channels: tuple[Channel, ...] = ()
    properties: Properties = field(default_factory=Properties)  # of its output
    key: Fields = ()
    local_cost: Cost = field(default_factory=Cost)

    @property
    def cost(self) -> Cost:
        return sum((channel.cost for channel in self.channels), self.local_cost)


def is_optional_combiner(node: Plan) -> bool:
    """Such a node only hands records on. Its function runs if the next edge has a combiner."""
    return isinstance(node, plan.MapPartitions) and isinstance(node.function, pact.Combiner)


def is_combinable(node: Plan) -> bool:
    is_reduce = isinstance(node, plan.GroupByKey) and is_optional_combiner(node.source)
    return is_reduce or isinstance(node, plan.Combine | plan.Distinct)


def copies_of(node: Plan, facts: Facts) -> list[Copies]:
    """Return, for each input of `node`, the fields that reach the output unchanged."""
    match node:
        case plan.Map() | plan.FlatMap():
            return [facts.copies]
        case plan.MapPartitions() if not is_optional_combiner(node):
            return [{}]
        case plan.Enumerate():
            return [{(0,): ()}]
        case plan.Product():
            return [{(0,): ()}, {(1,): ()}]
        case plan.Join():
            return [{KEY: KEY, (1, side): (1,)} for side in (0, 1)]
        case plan.Combine() | plan.GroupByKey() | plan.CoGroup() | plan.SemiJoin():
            return [{KEY: KEY} for _ in node.parents]
    return [EVERYTHING for _ in node.parents]


@dataclass(frozen=True)
class Chooser:
    node: Plan
    facts: Mapping[Plan, Facts]
    parallelism: int
    interesting: Collection[Fields]  # keys of later steps, as fields of this node's output

    def choices(self, given: Sequence[Properties]) -> Iterator[Choice]:
        """Yield each valid choice for inputs that have the `given` properties."""
        node = self.node
        if isinstance(node, plan.Zip):
            message = "zip pairs records by their place, which a physical plan is free to change"
            raise FlowlawError(message, node.step.where)
        if not given:
            yield Choice("read")
        elif isinstance(node, GROUPING):
            yield from self._groupings(*given)
        elif isinstance(node, MATCHING):
            yield from self._partitioned_matches(given)
            yield from self._broadcasts(given)
        elif isinstance(node, plan.Product):
            yield from self._broadcasts(given)
        elif isinstance(node, plan.Sort):
            placed = Properties("range", self._key) if self._key else Properties()
            yield Choice("sort", (self._channel(0, "range", sorts=True),), placed)
        elif isinstance(node, plan.Union):
            left, right = (replace(side, order=()) for side in given)
            alike = left == right and left.partitioning == "hash"
            channels = self._channel(0, "forward"), self._channel(1, "forward")
            yield Choice("pipelined", channels, left if alike else Properties())
        else:
            yield Choice("pipelined", (self._channel(0, "forward"),), self._kept(0, *given))

    @property
    def _key(self) -> Fields:
        return self.facts[self.node].key

    def _kept(self, side: int, given: Properties) -> Properties:
        return given.after(copies_of(self.node, self.facts[self.node])[side])

    def _channel(
        self, side: int, shipping: Shipping, fields: Fields = (), *, sorts: bool = False
    ) -> Channel:
        size, cost = self.facts[self.node.parents[side]].size, Cost()
        if combines := shipping == "hash" and is_combinable(self.node):
            size, cost = self.facts[self.node].combined, costs.of_sorting(size)
        cost += costs.of_shipping(shipping, size, self.parallelism)
        cost += costs.of_sorting(size * sorts)
        return Channel(shipping, fields, combines, sorts, size, cost)

    def _hashable_fields(self) -> list[Fields]:
        """Return the key, and each part of it that would serve a later step as well."""
        parts = (tuple(f for f in self._key if f in later) for later in self.interesting)
        return list(dict.fromkeys([self._key, *filter(None, parts)]))

    def _groupings(self, given: Properties) -> Iterator[Choice]:
        key = self._key
        if given.gathers(key):
            sorts = not given.is_grouped(key)
            order = key if sorts else given.order[: len(key)]
            channel = self._channel(0, "forward", sorts=sorts)
            yield Choice("group", (channel,), replace(given, order=order), key)
        for fields in self._hashable_fields():
            channel = self._channel(0, "hash", fields, sorts=True)
            yield Choice("group", (channel,), Properties("hash", fields, key), key)

    def _partitioned_matches(self, given: Sequence[Properties]) -> Iterator[Choice]:
        key = self._key
        present = [x.fields for x in given if x.partitioning == "hash" and x.gathers(key)]
        for fields in dict.fromkeys([*self._hashable_fields(), *present]):
            placed = Properties("hash", fields)
            unsorted, sorted_ = [], []
            for side, has in enumerate(given):
                stays = replace(has, order=()) == placed
                route: tuple[Shipping, Fields] = ("forward", ()) if stays else ("hash", fields)
                unsorted.append(self._channel(side, *route))
                sorts = not (stays and has.is_ordered(key))
                sorted_.append(self._channel(side, *route, sorts=sorts))
            yield Choice("merge", tuple(sorted_), replace(placed, order=key), key)
            if not isinstance(self.node, plan.CoGroup):
                yield from (self._hash_join(build, unsorted, placed) for build in (0, 1))

    def _broadcasts(self, given: Sequence[Properties]) -> Iterator[Choice]:
        for sent in self._replicable_sides():
            channels = [self._channel(i, "broadcast" if i == sent else "forward") for i in (0, 1)]
            kept = replace(self._kept(1 - sent, given[1 - sent]), order=())
            if isinstance(self.node, plan.Product):
                yield Choice("nested loops", tuple(channels), kept)
            else:
                yield self._hash_join(sent, channels, kept)

    def _replicable_sides(self) -> list[int]:
        """Every task would emit the unmatched records of a side that is kept and replicated."""
        match self.node:
            case plan.Join(_, _, keep_left, keep_right):
                return [side for side, kept in enumerate((keep_left, keep_right)) if not kept]
            case plan.SemiJoin():
                return [1]
            case plan.Product():
                return [0, 1]
        return []

    def _hash_join(self, build: int, channels: Sequence[Channel], output: Properties) -> Choice:
        copies = self.parallelism if channels[build].shipping == "broadcast" else 1
        cost = costs.of_hash_join(channels[build].size * copies, channels[1 - build].size)
        strategy: Strategy = "hash, building right" if build else "hash, building left"
        return Choice(strategy, tuple(channels), output, self._key, cost)
