"""The model's transformations, each defined by the six primitives alone."""

import operator
from collections.abc import Callable
from typing import Any

from flowlaw.semantics.algebra.primitives import cogroup, flatmap, groupby, orderby, reduce, repeat

Bag = list[Any]
Function = Callable[..., Any]


def flat_map(xs: Bag, f: Function) -> Bag:
    return flatmap(f, xs)


def map_(xs: Bag, f: Function) -> Bag:
    return flatmap(lambda x: [f(x)], xs)


def filter_(xs: Bag, p: Function) -> Bag:
    return flatmap(lambda x: [x] if p(x) else [], xs)


def group_by_key(xs: Bag) -> Bag:
    return groupby(xs)


def group_by(xs: Bag, key: Function) -> Bag:
    return groupby(map_(xs, lambda x: (key(x), x)))


def union(xs: Bag, ys: Bag) -> Bag:
    return xs + ys


def some(xs: Bag, p: Function) -> bool:
    return bool(reduce(operator.or_, union([False], map_(xs, lambda x: bool(p(x))))))


def all_(xs: Bag, p: Function) -> bool:
    return bool(reduce(operator.and_, union([True], map_(xs, lambda x: bool(p(x))))))


def intersection(xs: Bag, ys: Bag) -> Bag:
    return filter_(xs, lambda x: some(ys, lambda y: x == y))


def subtract(xs: Bag, ys: Bag) -> Bag:
    return filter_(xs, lambda x: all_(ys, lambda y: x != y))


def distinct(xs: Bag) -> Bag:
    return map_(group_by(xs, lambda x: x), lambda group: group[0])


def reduce_by_key(xs: Bag, f: Function) -> Bag:
    return map_(groupby(xs), lambda group: (group[0], reduce(f, group[1])))


def join(xs: Bag, ys: Bag, on_left: Function = list, on_right: Function = list) -> Bag:
    """The inner join, after `on_left` and `on_right` have rewritten each key's two bags."""

    def pairs(entry: Any) -> Bag:
        key, (left, right) = entry
        return flatmap(lambda x: map_(on_right(right), lambda y: (key, (x, y))), on_left(left))

    return flatmap(pairs, cogroup(xs, ys))


def _optional(values: Bag) -> Bag:
    return map_(values, lambda value: [value]) or [[]]


def left_outer_join(xs: Bag, ys: Bag) -> Bag:
    return join(xs, ys, on_right=_optional)


def right_outer_join(xs: Bag, ys: Bag) -> Bag:
    return join(xs, ys, on_left=_optional)


def full_outer_join(xs: Bag, ys: Bag) -> Bag:
    return join(xs, ys, _optional, _optional)


def order_by(xs: Bag, desc: bool = False, key: Function = lambda x: x) -> Bag:
    return map_(orderby(map_(xs, lambda x: (key(x), x)), desc), lambda pair: pair[1])


def order_by_key(xs: Bag, desc: bool = False) -> Bag:
    return order_by(xs, desc, key=lambda pair: pair[0])


def iterate(xs: Bag, step: Function, n: int, p: Function = lambda _: True) -> Any:
    return repeat(step, p, n, xs)


def padded(is_kept: bool) -> Function:
    """Return what an outer join makes of one side's values, if the other side `is_kept`."""
    return (lambda values: values or [None]) if is_kept else list


def semi_join(xs: Bag, ys: Bag, matched: bool) -> Bag:
    def kept(entry: Any) -> Bag:
        key, (mine, theirs) = entry
        return map_(mine, lambda x: (key, x)) if bool(theirs) == matched else []

    return flatmap(kept, cogroup(xs, ys))
