"""AllReduce and AllGather as programs, each written twice: directly, and through one root.

A program takes a bag of (task, value) pairs and a bag of targets, and returns (target, result)
pairs. The direct forms share no step with the others, so that comparing them can fail.
"""

from dataclasses import dataclass
from typing import Any

from flowlaw.spec.frontends.bag.operators import Bag
from flowlaw.spec.ir.plan import Function

ROOT = 0


def _all_to_all(values: Bag[Any], targets: Bag[int]) -> Bag[Any]:
    return targets.distinct().pactCross(values, lambda target, held: [(target, held[1])])


@dataclass(frozen=True)
class AllReduce:
    """Every target receives every value, and folds them by itself."""

    f: Function

    def __call__(self, values: Bag[Any], targets: Bag[int]) -> Bag[Any]:
        return _all_to_all(values, targets).reduceByKey(self.f)


def all_gather(values: Bag[Any], targets: Bag[int]) -> Bag[Any]:
    return _all_to_all(values, targets).groupByKey()


def _to_root(values: Bag[Any]) -> Bag[Any]:
    return values.map(lambda held: (ROOT, held[1]))


def _broadcast(at_root: Bag[Any], targets: Bag[int]) -> Bag[Any]:
    return at_root.pactCross(targets.distinct(), lambda held, target: [(target, held[1])])


@dataclass(frozen=True)
class ReduceThenBroadcast:
    f: Function

    def __call__(self, values: Bag[Any], targets: Bag[int]) -> Bag[Any]:
        return _broadcast(_to_root(values).reduceByKey(self.f), targets)


def gather_then_broadcast(values: Bag[Any], targets: Bag[int]) -> Bag[Any]:
    return _broadcast(_to_root(values).groupByKey(), targets)
