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


def zero(values: list[int]) -> bool:
    """post: _"""
    return not values or reduce(max, values) == reduce(max, values, 0)


def tie(first: list[tuple[int, str]], second: list[tuple[int, str]]) -> bool:
    """post: _"""

    def later(a, b):
        return a if a[0] > b[0] else b

    return not first or reduce(later, first + second) == reduce(later, second + first)


def falsy(orders: list[tuple[int, int]], users: list[tuple[int, str]]) -> bool:
    """post: _"""
    unknown = [key for key, _ in orders if all(key != other for other, _ in users)]
    names = [(key, [b for other, b in users if key == other] or [None]) for key, _ in orders]
    return unknown == [key for key, found in names for name in found if not name]


def split(lines: list[str]) -> bool:
    """post: _"""
    return [w for x in lines for w in x.split()] == [w for x in lines for w in x.split(" ")]


def distinct(visits: list[int]) -> bool:
    """post: _"""
    return len(set(visits)) == len(visits)


def floor(seconds: list[int]) -> bool:
    """post: _"""
    return [s // 3600 for s in seconds] == [int(s / 3600) for s in seconds]


def boundary(parcels: list[tuple[str, int]]) -> bool:
    """post: _"""
    before = [0 if p[0] == "DE" and p[1] >= 5_000 else 495 for p in parcels]
    return before == [0 if p[0] == "DE" and p[1] > 5_000 else 495 for p in parcels]


def cap(first: list[int], second: list[int]) -> bool:
    """post: _"""
    whole, split = whole_and_split(lambda a, b: min(a + b, 1_000), first, second)
    return whole == split


def merge(first: list[int], second: list[int]) -> bool:
    """post: _"""

    def counted(*partitions):
        counts = [reduce(lambda n, _: n + 1, partition, 0) for partition in partitions]
        return reduce(lambda n, _: n + 1, counts, 0)

    return counted(first + second) == counted(first, second)


def brackets(requests: list[tuple[str, int]]) -> bool:
    """post: _"""
    before = [r for r in requests if (r[1] >= 400 and r[1] != 404) or r[0] == "/health"]
    return before == [r for r in requests if r[1] >= 400 and (r[1] != 404 or r[0] == "/health")]
