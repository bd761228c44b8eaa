"""How the items of `dask.bag` get their values. The lifter reads these like the user's code."""

import itertools
import operator
from typing import Any

from flowlaw.spec.frontends.dask import tasks
from flowlaw.spec.frontends.dask.graph import Built
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Function


def count(bag: Built) -> Any:
    return bag.perform(plan.Count)


def total(bag: Built) -> Any:
    return bag.perform(plan.Fold, 0, operator.add, operator.add)


def extreme(bag: Built, pick: Function) -> Any:
    return bag.perform(plan.Reduce, pick)


def some_true(bag: Built) -> bool:
    """Like Dask's, this need not read on to a record that raises."""
    return len(bag.then(plan.Filter, bool).perform(plan.Take, 1)) > 0


def all_true(bag: Built) -> bool:
    return not some_true(bag.then(plan.Map, operator.not_))


def mean(bag: Built) -> Any:
    n, amount = bag.perform(
        plan.Fold,
        (0, bag.real(0)),
        lambda sums, x: (sums[0] + 1, sums[1] + x),
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
    )
    if n == 0:
        raise bag.error_of_no_mean()("an empty bag has no mean")
    return amount / n


def variance(bag: Built, ddof: Any) -> Any:
    n, amount, squares = bag.perform(
        plan.Fold,
        (0, bag.real(0), bag.real(0)),
        lambda sums, x: (sums[0] + 1, sums[1] + x, sums[2] + x**2),
        lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2]),
    )
    if n == 0:
        raise bag.error_of_no_mean()("an empty bag has no variance")
    return (squares / n - (amount / n) ** 2) * n / (n - ddof)


def reduced(bag: Built, binop: Function) -> Any:
    if count(bag) == 0:
        raise TypeError("fold of an empty bag with no initial value")
    return bag.perform(plan.Reduce, binop)


def folded(bag: Built, add: tasks.AddToFold, merge: tasks.MergeFolds) -> Any:
    result = bag.perform(plan.Fold, (), add, merge)
    if result:
        return result[0]
    if add.initial is None:
        raise TypeError("fold of an empty bag with no initial value")
    if bag.npartitions() > 1:
        raise TypeError("fold of several empty partitions: Dask skips them, and `initial` too")
    return add.initial.value


def reduction(partials: Built, aggregate: Function, split_every: Any) -> Any:
    partitions = partials.npartitions()
    results = list(partials.perform(plan.Collect))
    width = 8 if split_every is None else split_every or partitions
    if width < 2 <= partitions:
        raise ValueError("split_every must be at least 2")
    while len(results) > width:
        groups = [_joined(results[i : i + width]) for i in range(0, len(results), width)]
        results = [[aggregate(iter(group))] if group else [] for group in groups]
    return aggregate(iter(_joined(results)))


def _joined(lists: list[list[Any]]) -> list[Any]:
    return [x for part in lists for x in part]


def largest(bag: Built, k: int, key: Function | None) -> Any:
    return bag.perform(plan.Top, k, key, True)


def leading(bag: Built, k: int, partitions: tasks.Leading | None) -> Any:
    if k < 0:
        raise ValueError("take needs a count that is not negative")
    read = bag if partitions is None else bag.then(plan.MapPartitions, partitions)
    return read.perform(plan.Take, k)


def running_totals(bag: Built, binop: Function, start: tuple[Any, ...]) -> list[list[Any]]:
    """Return the partitions of `accumulate`. After an empty first one, Dask goes on from `[]`."""
    partitions = bag.then(plan.MapPartitions, tasks.whole).perform(plan.Collect)
    results: list[list[Any]] = []
    for (records,) in partitions:
        totals = list(itertools.accumulate([*start, *records], binop))
        results.append(totals[1:] if results else totals)
        start = (totals[-1] if totals else [],)
    return results
