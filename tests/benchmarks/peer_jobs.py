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


def largest(readings):
    return readings.reduceByKey(max)


def largest_from_zero(readings):
    return readings.aggregateByKey(0, max, max)


def latest(events):
    return events.reduceByKey(lambda a, b: a if a[0] > b[0] else b)


def unknown_users(orders, users):
    return orders.subtractByKey(users).keys()


def unknown_by_join(orders, users):
    return orders.leftOuterJoin(users).filter(lambda row: not row[1][1]).keys()


def words(lines):
    return lines.flatMap(lambda line: line.split())


def words_by_space(lines):
    return lines.flatMap(lambda line: line.split(" "))


def visitors(visits):
    return visits.distinct().mapValues(lambda _: 1).reduceByKey(add)


def visits_counted(visits):
    return visits.mapValues(lambda _: 1).reduceByKey(add)


def hours(seconds):
    return seconds.map(lambda s: s // 3600)


def hours_cut(seconds):
    return seconds.map(lambda s: int(s / 3600))


def postage(parcels):
    return parcels.map(lambda p: 0 if p[0] == "DE" and p[1] >= 5_000 else 495)


def postage_slipped(parcels):
    return parcels.map(lambda p: 0 if p[0] == "DE" and p[1] > 5_000 else 495)


def capped(amounts):
    return amounts.reduce(lambda a, b: min(a + b, 1_000))


def counted(items):
    return items.aggregate(0, lambda n, _: n + 1, lambda n, _: n + 1)


def errors(requests):
    return requests.filter(lambda r: (r[1] >= 400 and r[1] != 404) or r[0] == "/health")


def errors_regrouped(requests):
    return requests.filter(lambda r: r[1] >= 400 and (r[1] != 404 or r[0] == "/health"))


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
    "zero": Claim((largest, largest_from_zero), (tuple[str, int],), False),
    "tie": Claim((latest,), (tuple[str, tuple[int, str]],), False),
    "falsy": Claim((unknown_users, unknown_by_join), ORDERS_AND_USERS, False),
    "split": Claim((words, words_by_space), (str,), False),
    "distinct": Claim((visitors, visits_counted), (tuple[str, int],), False),
    "floor": Claim((hours, hours_cut), (int,), False),
    "boundary": Claim((postage, postage_slipped), (tuple[str, int],), False),
    "cap": Claim((capped,), (int,), False),
    "merge": Claim((counted,), (int,), False),
    "brackets": Claim((errors, errors_regrouped), (tuple[str, int],), False),
}
