"""Queries on page ranks and visits: functions 1, 2, 3 and 10."""

from __future__ import annotations

from collections.abc import Iterable
from operator import add
from typing import TYPE_CHECKING

from mutation_subjects.records import parse_rank, parse_visit

if TYPE_CHECKING:
    from pyspark import RDD


def aggregation(lines: RDD[str]) -> RDD[tuple[str, float]]:
    visits = lines.map(parse_visit)
    revenues = visits.map(lambda visit: (visit.ip[:7], visit.revenue))
    return revenues.reduceByKey(add)


def distinct_user_visits_per_page(lines: RDD[str]) -> RDD[tuple[str, frozenset[str]]]:
    visits = lines.map(parse_visit)
    pairs = visits.map(lambda visit: (visit.url, visit.ip))
    visitors = pairs.map(lambda pair: (pair[0], frozenset([pair[1]])))
    return visitors.reduceByKey(lambda a, b: a | b)


def revenue_and_rank(group: tuple[str, Iterable[tuple[float, int]]]) -> tuple[str, float, int]:
    ip, pairs = group
    ranks = [rank for _, rank in pairs]
    return ip, sum(revenue for revenue, _ in pairs), sum(ranks) // len(ranks)


def join(rank_lines: RDD[str], visit_lines: RDD[str]) -> RDD[tuple[str, float, int]]:
    ranks = rank_lines.map(parse_rank)
    visits = visit_lines.map(parse_visit)
    in_season = visits.filter(lambda visit: "1980-01-01" < visit.date < "1980-04-01")
    visits_by_url = in_season.map(lambda visit: (visit.url, visit))
    ranks_by_url = ranks.map(lambda rank: (rank.url, rank))
    joined = ranks_by_url.join(visits_by_url)
    pairs = joined.values()
    by_ip = pairs.map(lambda pair: (pair[1].ip, (pair[1].revenue, pair[0].rank)))
    groups = by_ip.groupByKey()
    totals = groups.map(revenue_and_rank)
    return totals.sortBy(lambda total: total[1], ascending=False)


def scan(lines: RDD[str]) -> RDD[tuple[str, int]]:
    ranks = lines.map(parse_rank)
    high = ranks.filter(lambda page: page.rank > 300)
    return high.map(lambda page: (page.url, page.rank))
