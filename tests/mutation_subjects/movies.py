"""An exploration of movies, ratings and tags: functions 12 to 19."""

from __future__ import annotations

from collections.abc import Iterable
from operator import add
from typing import TYPE_CHECKING

from mutation_subjects.records import Movie, Rating, Tag, parse_movie, parse_rating, parse_tag

if TYPE_CHECKING:
    from pyspark import RDD

Heading = tuple[int, str, int]  # id, title, year
Statistics = tuple[Heading, tuple[int, float, float, float]]  # count, mean, least, greatest
Weighted = tuple[int, float, float, float, float]  # those, and the weighted rating
Counted = tuple[str, int]


def parse_rdds(
    rating_lines: RDD[str], movie_lines: RDD[str], tag_lines: RDD[str]
) -> tuple[RDD[Rating], RDD[Movie], RDD[Tag]]:
    ratings = rating_lines.flatMap(parse_rating)
    movies = movie_lines.flatMap(parse_movie)
    tags = tag_lines.flatMap(parse_tag)
    return ratings, movies, tags


def movies_per_year_count(movies: RDD[Movie]) -> RDD[tuple[int, int]]:
    ones = movies.map(lambda movie: (movie.year, 1))
    counts = ones.reduceByKey(add)
    by_count = counts.map(lambda row: (row[1], row[0]))
    return by_count.sortByKey(ascending=False)


def most_popular_genres_by_year(movies: RDD[Movie]) -> RDD[tuple[int, Counted]]:
    ones = movies.flatMap(lambda movie: [((movie.year, genre), 1) for genre in movie.genres])
    counts = ones.reduceByKey(add)
    by_year = counts.map(lambda row: (row[0][0], (row[0][1], row[1])))
    return by_year.reduceByKey(lambda a, b: a if a[1] > b[1] else b)


def headed_score(row: tuple[int, tuple[Movie, Rating]]) -> tuple[Heading, float]:
    _, (movie, rating) = row
    return (movie.id, movie.title, movie.year), rating.score


def summarised(group: tuple[Heading, Iterable[float]]) -> Statistics:
    heading, scores = group[0], list(group[1])
    return heading, (len(scores), sum(scores) / len(scores), min(scores), max(scores))


def ratings_statistics(movies: RDD[Movie], ratings: RDD[Rating]) -> RDD[Statistics]:
    movies_by_id = movies.map(lambda movie: (movie.id, movie))
    ratings_by_movie = ratings.map(lambda rating: (rating.movie, rating))
    joined = movies_by_id.join(ratings_by_movie)
    scores = joined.map(headed_score)
    groups = scores.groupByKey()
    return groups.map(summarised)


def mean_of_means_of_ratings(statistics: RDD[Statistics]) -> float:
    means = statistics.map(lambda row: (row[1][1], 1))
    total, count = means.reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]))
    return total / count


def weighted(row: Statistics, least_votes: int, overall_mean: float) -> tuple[Heading, Weighted]:
    heading, (count, mean, least, greatest) = row
    rating = (count * mean + least_votes * overall_mean) / (count + least_votes)
    return heading, (count, mean, least, greatest, rating)


def best_movies_decade(
    statistics: RDD[Statistics], least_votes: int, overall_mean: float
) -> RDD[tuple[int, tuple[str, Weighted]]]:
    rated = statistics.map(lambda row: weighted(row, least_votes, overall_mean))
    by_decade = rated.map(lambda row: (row[0][2] // 10 * 10, (row[0][1], row[1])))
    groups = by_decade.groupByKey()
    best = groups.map(lambda group: (group[0], max(group[1], key=lambda movie: movie[1][4])))
    return best.sortByKey()


def genres_tags_count(movies: RDD[Movie], tags: RDD[Tag]) -> RDD[tuple[str, Counted]]:
    movies_by_id = movies.map(lambda movie: (movie.id, movie))
    tags_by_movie = tags.map(lambda tag: (tag.movie, tag.tag))
    joined = movies_by_id.join(tags_by_movie)
    ones = joined.flatMap(lambda row: [((genre, row[1][1]), 1) for genre in row[1][0].genres])
    counts = ones.reduceByKey(add)
    by_genre = counts.map(lambda row: (row[0][0], (row[0][1], row[1])))
    return by_genre.sortByKey()


def tag_best_summarize_genre(counts: RDD[tuple[str, Counted]]) -> RDD[tuple[str, list[Counted]]]:
    groups = counts.groupByKey()
    return groups.map(lambda group: (group[0], sorted(group[1], key=lambda tag: -tag[1])[:5]))
