"""The model's own dataset, for programs that are tied to no engine."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar, Unpack

from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.bag import pact
from flowlaw.spec.frontends.dataset import Dataset, iterate, iterate_while, lowering
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.ir.plan import Function

T = TypeVar("T")


def _singletons(values: Any) -> list[Group]:
    return [Group([value]) for value in values] if len(values) > 0 else [Group([])]


def _left_outer(entry: Any) -> list[Any]:
    key, (xs, ys) = entry
    return [(key, (x, y)) for x in xs for y in _singletons(ys)]


def _right_outer(entry: Any) -> list[Any]:
    key, (xs, ys) = entry
    return [(key, (x, y)) for x in _singletons(xs) for y in ys]


def _full_outer(entry: Any) -> list[Any]:
    key, (xs, ys) = entry
    return [(key, (x, y)) for x in _singletons(xs) for y in _singletons(ys)]


class Bag(Dataset[T]):
    """A bag with the model's operators. Each function is captured when it is passed."""

    def _unary(self, node: Callable[..., plan.Unary], **fields: Any) -> Self:
        return self._derive(self._then(node, **fields)._plan())

    def _binary(self, node: Callable[..., plan.Binary], other: "Bag[Any]", **fields: Any) -> Self:
        if not isinstance(other, Bag):
            raise TypeError(f"expected a Bag, not {type(other).__name__}")
        return self._derive(node(self._plan(), other._plan(), **fields, step=self._step))

    def _semijoin(self, other: "Bag[Any]", matched: bool) -> Self:
        keyed = self.map(adapters.as_key)
        pairs = keyed._binary(plan.SemiJoin, other.map(adapters.as_key), matched=matched)
        return pairs.map(adapters.key_of)

    @lowering
    def flatMap(self, f: Function) -> Self:
        return self._unary(plan.FlatMap, function=f)

    @lowering
    def map(self, f: Function) -> Self:
        return self._unary(plan.Map, function=f)

    @lowering
    def filter(self, p: Function) -> Self:
        return self._unary(plan.Filter, function=p)

    @lowering
    def groupByKey(self) -> Self:
        return self._unary(plan.GroupByKey)

    @lowering
    def groupBy(self, key: Function) -> Self:
        return self.map(adapters.KeyBy(key)).groupByKey()

    @lowering
    def cogroup(self, other: "Bag[Any]") -> Self:
        return self._binary(plan.CoGroup, other)

    @lowering
    def union(self, other: "Bag[Any]") -> Self:
        return self._binary(plan.Union, other)

    @lowering
    def intersection(self, other: "Bag[Any]") -> Self:
        """Keep each record, duplicates included, that `other` holds too."""
        return self._semijoin(other, matched=True)

    @lowering
    def subtract(self, other: "Bag[Any]") -> Self:
        """Keep each record, duplicates included, that `other` lacks."""
        return self._semijoin(other, matched=False)

    @lowering
    def distinct(self) -> Self:
        return self._unary(plan.Distinct)

    @lowering
    def reduceByKey(self, f: Function) -> Self:
        return self._unary(plan.Combine, create=adapters.identity, add=f, merge=f)

    @lowering
    def innerJoin(self, other: "Bag[Any]") -> Self:
        return self._binary(plan.Join, other)

    @lowering
    def leftOuterJoin(self, other: "Bag[Any]") -> Self:
        """Return (key, (x, {y})), or (key, (x, {})) where x has no match."""
        return self.cogroup(other).flatMap(_left_outer)

    @lowering
    def rightOuterJoin(self, other: "Bag[Any]") -> Self:
        return self.cogroup(other).flatMap(_right_outer)

    @lowering
    def fullOuterJoin(self, other: "Bag[Any]") -> Self:
        return self.cogroup(other).flatMap(_full_outer)

    @lowering
    def orderBy(self, desc: bool = False) -> Self:
        return self._unary(plan.Sort, key=adapters.identity, ascending=not desc)

    @lowering
    def orderByKey(self, desc: bool = False) -> Self:
        return self._unary(plan.Sort, key=adapters.key_of, ascending=not desc)

    @lowering
    def pactMap(self, f: Function, **promised: Unpack[pact.Promises]) -> Self:
        """Emit the records of `f(record)` for each record."""
        return self.flatMap(pact.Map.of(f, promised))

    @lowering
    def pactReduce(
        self, f: Function, combinable: bool = False, **promised: Unpack[pact.Promises]
    ) -> Self:
        """Emit `f(key, values)` for each key. If `combinable`, `f` runs before the shuffle too."""
        pairs = self._unary(plan.MapPartitions, function=pact.Combiner(f)) if combinable else self
        return pairs.groupByKey().flatMap(pact.Reduce.of(f, promised))

    @lowering
    def pactCross(self, other: "Bag[Any]", f: Function, **promised: Unpack[pact.Promises]) -> Self:
        """Emit `f(x, y)` for each record x of this bag and y of `other`."""
        return self._binary(plan.Product, other).flatMap(pact.Cross.of(f, promised))

    @lowering
    def pactMatch(self, other: "Bag[Any]", f: Function, **promised: Unpack[pact.Promises]) -> Self:
        """Emit `f(key, x, y)` for each (key, x) of this bag and (key, y) of `other`."""
        return self.innerJoin(other).flatMap(pact.Match.of(f, promised))

    @lowering
    def pactCoGroup(
        self, other: "Bag[Any]", f: Function, **promised: Unpack[pact.Promises]
    ) -> Self:
        """Emit `f(key, xs, ys)` for each key of either bag. One group may be empty."""
        return self.cogroup(other).flatMap(pact.CoGroup.of(f, promised))

    @lowering
    def reduce(self, f: Function) -> Any:
        """Combine all records with `f`. Raises ValueError on an empty bag."""
        return self._perform(plan.Reduce, f)

    @lowering
    def max(self) -> Any:
        return self.reduce(max)

    @lowering
    def min(self) -> Any:
        return self.reduce(min)

    @lowering
    def sum(self) -> Any:
        return self.reduce(operator.add)

    @lowering
    def count(self) -> Any:
        return self._perform(plan.Count)

    @lowering
    def collect(self) -> Any:
        return self._collect()

    def some(self, p: Function) -> Any:
        return self.filter(p).count() > 0

    def all(self, p: Function) -> Any:
        return self.filter(lambda x: not p(x)).count() == 0

    def iterate(self, step: Function, n: int) -> Any:
        return iterate(step, n, self)

    def iterateWithCondition(self, step: Function, p: Function, n: int) -> Any:
        return iterate_while(step, p, n, self)

    def __iter__(self) -> Iterator[T]:
        return iter(list(self.collect()))

    def __len__(self) -> int:
        return int(self.count())
