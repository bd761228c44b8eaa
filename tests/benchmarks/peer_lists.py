"""The jobs of peers.py on lists, for CrossHair. Each claim is that its function returns True.

The rewrite spares CrossHair what it can: a reducer gets the values of one key, a layout is two
partitions, keys are integers, and joins are compared in order.
"""

from functools import reduce
from operator import add


def group(sales: list[tuple[int, int]]) -> bool:
    """post: _"""
    groups, totals = {}, {}
    for key, value in sales:
        groups.setdefault(key, []).append(value)
        totals[key] = totals[key] + value if key in totals else value
    return {key: sum(values) for key, values in groups.items()} == totals


def join(left, right):
    return [(key, (a, b)) for key, a in left for other, b in right if key == other]


def push(orders: list[tuple[int, int]], users: list[tuple[int, str]]) -> bool:
    """post: _"""
    late = [row for row in join(orders, users) if row[1][0] > 100]
    return late == join([order for order in orders if order[1] > 100], users)


def wrong_push(orders: list[tuple[int, int]], users: list[tuple[int, str]]) -> bool:
    """post: _"""
    late = [row for row in join(orders, users) if row[1][0] > 100]
    return late == join([order for order in orders if order[1] >= 100], users)


def whole_and_split(op, first, second):
    if not (first and second):
        return 0, 0
    return reduce(op, first + second), op(reduce(op, first), reduce(op, second))


def mean(first: list[int], second: list[int]) -> bool:
    """post: _"""
    # With floats, NaN and overflow would give counterexamples that miss the fault.
    whole, split = whole_and_split(lambda a, b: (a + b) / 2, first, second)
    return whole == split


def folded(*partitions):
    return reduce(add, [reduce(add, partition, 1) for partition in partitions], 1)


def fold(first: list[int], second: list[int]) -> bool:
    """post: _"""
    return folded(first + second) == folded(first, second)


def magic(first: list[int], second: list[int]) -> bool:
    """post: _"""
    whole, split = whole_and_split(lambda a, b: 0 if a + b == 86_399 else a + b, first, second)
    return whole == split


def hidden(first: list[int], second: list[int]) -> bool:
    """post: _"""
    whole, split = whole_and_split(
        lambda a, b: 0 if 3 * (a + b) + 11 == 259_208 else a + b, first, second
    )
    return whole == split
