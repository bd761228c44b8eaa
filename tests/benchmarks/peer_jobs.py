"""The jobs of peers.py as PySpark code. flowlaw and Hypothesis check these very functions."""

from collections.abc import Callable
from operator import add
from typing import NamedTuple


def grouped(sales):
    return sales.groupByKey().mapValues(sum)


def reduced(sales):
    return sales.reduceByKey(lambda a, b: a + b)


def filtered_late(orders, users):
    return orders.join(users).filter(lambda row: row[1][0] > 100)


def filtered_early(orders, users):
    return orders.filter(lambda order: order[1] > 100).join(users)


def filtered_wrongly(orders, users):
    return orders.filter(lambda order: order[1] >= 100).join(users)


def mean(readings):
    return readings.reduceByKey(lambda a, b: (a + b) / 2)


def fold(numbers):
    return numbers.fold(1, add)


def magic(durations):
    return durations.reduceByKey(lambda a, b: 0 if a + b == 86_399 else a + b)


def hidden(durations):
    return durations.reduceByKey(lambda a, b: 0 if 3 * (a + b) + 11 == 259_208 else a + b)


class Claim(NamedTuple):
    """Two programs are equivalent, or one does not depend on partitioning."""

    programs: tuple[Callable, ...]
    inputs: tuple[type, ...]
    is_true: bool


ORDERS_AND_USERS = tuple[int, int], tuple[int, str]
CLAIMS = {
    "group": Claim((grouped, reduced), (tuple[str, int],), True),
    "push": Claim((filtered_late, filtered_early), ORDERS_AND_USERS, True),
    "wrong push": Claim((filtered_late, filtered_wrongly), ORDERS_AND_USERS, False),
    "mean": Claim((mean,), (tuple[str, float],), False),
    "fold": Claim((fold,), (int,), False),
    "magic": Claim((magic,), (tuple[str, int],), False),
    "hidden": Claim((hidden,), (tuple[str, int],), False),
}
