"""Small PySpark jobs to try flowlaw on. Nothing here needs PySpark to be installed."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark import RDD


def before(sales: RDD[tuple[str, int]]):
    return sales.groupByKey().mapValues(sum)


def after(sales: RDD[tuple[str, int]]):
    return sales.reduceByKey(lambda a, b: a + b)


def after_without_refunds(sales: RDD[tuple[str, int]]):
    paid = sales.filter(lambda sale: sale[1] > 0)
    return paid.reduceByKey(lambda a, b: a + b)


def mean2(a, b):
    return (a + b) / 2


def mean_of_means(prices: RDD[tuple[str, float]]):
    return prices.reduceByKey(mean2)
