"""The records of the subject programs, and how each is read from a comma-separated line."""

from typing import NamedTuple


class Rank(NamedTuple):
    url: str
    rank: int
    duration: int


class Visit(NamedTuple):
    ip: str
    url: str
    date: str  # as in 1980-02-15
    revenue: float
    agent: str
    country: str
    language: str
    word: str
    duration: int


class Movie(NamedTuple):
    id: int
    title: str
    year: int
    genres: tuple[str, ...]


class Rating(NamedTuple):
    user: int
    movie: int
    score: float
    time: int


class Tag(NamedTuple):
    user: int
    movie: int
    tag: str
    time: int


def parse_rank(line: str) -> Rank:
    url, rank, duration = line.split(",")
    return Rank(url, int(rank), int(duration))


def parse_visit(line: str) -> Visit:
    ip, url, date, revenue, agent, country, language, word, duration = line.split(",")
    return Visit(ip, url, date, float(revenue), agent, country, language, word, int(duration))


def parse_movie(line: str) -> list[Movie]:
    try:
        movie, title, year, genres = line.split(",")
        return [Movie(int(movie), title, int(year), tuple(genres.split("|")))]
    except ValueError:
        return []


def parse_rating(line: str) -> list[Rating]:
    try:
        user, movie, score, time = line.split(",")
        return [Rating(int(user), int(movie), float(score), int(time))]
    except ValueError:
        return []


def parse_tag(line: str) -> list[Tag]:
    try:
        user, movie, tag, time = line.split(",")
        return [Tag(int(user), int(movie), tag, int(time))]
    except ValueError:
        return []
