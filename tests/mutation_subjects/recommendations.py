"""Mean ratings and similar movies: functions 4, 5 and 6."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from mutation_subjects.records import parse_rating

if TYPE_CHECKING:
    from pyspark import RDD

TITLES = {1: "Alien", 2: "Brazil", 3: "Casablanca"}
LEAST_COSINE, LEAST_COUNT, NEIGHBOURS = 0.9, 1, 2
Similarity = tuple[tuple[int, int], tuple[float, int]]  # two movies; their cosine and pair count


def counted_score(line: str) -> list[tuple[int, tuple[float, float]]]:
    return [(rating.movie, (rating.score, 1.0)) for rating in parse_rating(line)]


def movies_ratings_average(lines: RDD[str]) -> RDD[str]:
    titles = lines.context.broadcast(TITLES)
    scores = lines.flatMap(counted_score)
    totals = scores.reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]))
    means = totals.mapValues(lambda total: total[0] / total[1])
    ordered = means.sortByKey(ascending=False)
    return ordered.map(lambda row: f"{row[0]},{titles.value.get(row[0], '')},{row[1]}")


def score_by_user(line: str) -> list[tuple[int, tuple[int, float]]]:
    return [(rating.user, (rating.movie, rating.score)) for rating in parse_rating(line)]


def by_movie_pair(
    row: tuple[int, tuple[tuple[int, float], tuple[int, float]]],
) -> tuple[tuple[int, int], tuple[float, float]]:
    _, ((movie1, score1), (movie2, score2)) = row
    return (movie1, movie2), (score1, score2)


def cosine_and_count(pairs: Iterable[tuple[float, float]]) -> tuple[float, int]:
    norms = math.sqrt(sum(x * x for x, _ in pairs)) * math.sqrt(sum(y * y for _, y in pairs))
    cosine = sum(x * y for x, y in pairs) / norms if norms else 0.0
    return cosine, len(list(pairs))


def movies_similarities_table(lines: RDD[str]) -> RDD[Similarity]:
    scores = lines.flatMap(score_by_user)
    joined = scores.join(scores)
    ascending = joined.filter(lambda row: row[1][0][0] < row[1][1][0])
    pairs = ascending.map(by_movie_pair)
    groups = pairs.groupByKey()
    similarities = groups.mapValues(cosine_and_count)
    return similarities.sortByKey()


def both_ways(row: Similarity) -> list[tuple[int, tuple[int, float]]]:
    (movie1, movie2), (cosine, _) = row
    return [(movie1, (movie2, cosine)), (movie2, (movie1, cosine))]


def recommendation(group: tuple[int, Iterable[tuple[int, float]]]) -> str:
    movie, others = group
    nearest = sorted(others, key=lambda other: other[1], reverse=True)[:NEIGHBOURS]
    return f"{movie}: " + ", ".join(str(other) for other, _ in nearest)


def top_n_movies_recommendation(similarities: RDD[Similarity]) -> RDD[str]:
    close = similarities.filter(lambda row: row[1][0] > LEAST_COSINE and row[1][1] > LEAST_COUNT)
    neighbours = close.flatMap(both_ways)
    groups = neighbours.groupByKey()
    ordered = groups.sortByKey()
    return ordered.map(recommendation)
