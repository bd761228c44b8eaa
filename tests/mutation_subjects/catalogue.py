"""Each subject program with its inputs, its published count of mutants, and their labels.

The counts, and which mutants were marked as equivalent, are from the reports of TRANSMUT-Spark's
authors: github.com/jbsneto-ppgsc-ufrn/transmut-spark-scalamu-comparison-experiments, at b08845e.
The sample records are our own. `MISLABELLED` and `BREAK_TIES_BY_ARRIVAL` are model-labelled.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from flowlaw import dataset, param
from flowlaw.generators.mutation.mutant import Mutant
from flowlaw.spec.inputs.descriptions import Input
from mutation_subjects import movies, recommendations, text, web
from mutation_subjects.records import Movie, Rating, Tag, parse_movie, parse_rating, parse_tag

_SOURCE_OF_VARIANT = {
    "": "",
    "swapped": r"\(y, x\)",
    "first": r"\[:1\]|\)\[0\]\]",
    "reversed": r"\[::-1\]",
    "count is 1": r"\(v\[0\], 1\)",
    **{side: f"{side}OuterJoin" for side in ("left", "right", "full")},
}


class Label(NamedTuple):
    """A mutant, by its operator and the steps that it changes, counted from 1."""

    operator: str
    steps: tuple[int, ...]  # for UTR, the step that is replaced comes first
    variant: str = ""  # where the operator makes several

    def __str__(self) -> str:
        return f"{self.operator}@{','.join(map(str, self.steps))} {self.variant}".rstrip()

    def names(self, mutant: Mutant) -> bool:
        start = f"{self.operator}-{'.'.join(map(str, self.steps))}"
        is_here = mutant.id == start or mutant.id.startswith(f"{start}.")
        return is_here and re.search(_SOURCE_OF_VARIANT[self.variant], mutant.after) is not None


@dataclass(frozen=True)
class Subject:
    number: int
    function: Callable[..., Any]
    inputs: tuple[Input, ...]
    published: int  # mutants, with no reduction rules
    equivalent: Sequence[Label] = ()

    @property
    def data(self) -> list[Any]:
        """Sample arguments for `flowlaw.run`."""
        return [x.samples[0] if x.plain else list(x.samples) for x in self.inputs]


def _records(kind: Any, *samples: Any) -> Input:
    return replace(dataset(kind), samples=samples)


def _at(operator: str, variant: str = "") -> Callable[..., list[Label]]:
    return lambda *steps: [Label(operator, (step,), variant) for step in steps]


dti, swapped = _at("DTI"), _at("ATR", "swapped")
first, rev, one = _at("MTR", "first"), _at("MTR", "reversed"), _at("MTR", "count is 1")

RANK_LINES = _records(str, "a.org,400,5", "b.org,300,7", "c.org,20,1", "a.org,310,2")
VISIT_LINES = _records(
    str,
    "10.0.0.1,a.org,1980-02-15,1.5,lynx,BR,pt,sun,3",
    "10.0.0.2,a.org,1980-03-01,2.0,lynx,FR,fr,rain,4",
    "10.0.0.1,b.org,1980-01-20,0.25,mosaic,BR,pt,sun,1",
    "10.9.9.9,c.org,1985-06-30,4.0,mosaic,MX,es,wind,9",
)
RATING_LINES = _records(
    str, "1,1,4.0,10", "1,2,3.0,11", "2,1,5.0,12", "2,2,1.0,13", "2,3,2.5,14", "user,movie"
)
MOVIE_LINES = _records(
    str,
    "1,Alien,1979,Horror|Space",
    "2,Brazil,1985,Comedy",
    "3,Clue,1985,Comedy|Crime|Mystery",
    "id,title",
)
TAG_LINES = _records(str, "1,1,dark,10", "2,1,dark,11", "2,2,odd,12", "1,3,odd,13", "user,movie")
LOG = _records(str, "host\tpath\tbytes", "a.org\t/\t10", "b.org\t/x\t20", "a.org\t/y\t5")
OTHER_LOG = _records(str, "host\tpath\tbytes", "a.org\t/\t10", "c.org\t/z\t7")
PROSE = _records(str, "The cat sat. The cat ran", "to be or not to be", "a  dog!")
MOVIES = _records(Movie, *(x for line in MOVIE_LINES.samples for x in parse_movie(line)))
RATINGS = _records(Rating, *(x for line in RATING_LINES.samples for x in parse_rating(line)))
TAGS = _records(Tag, *(x for line in TAG_LINES.samples for x in parse_tag(line)))
SIMILARITIES = _records(
    recommendations.Similarity, ((1, 2), (0.95, 3)), ((1, 3), (1.0, 2)), ((2, 3), (0.5, 4))
)
STATISTICS = _records(
    movies.Statistics,
    ((1, "Alien", 1979), (2, 4.5, 4.0, 5.0)),
    ((2, "Brazil", 1985), (2, 2.0, 1.0, 3.0)),
    ((3, "Clue", 1985), (1, 2.5, 2.5, 2.5)),
)
TAG_COUNTS = _records(
    tuple[str, movies.Counted], ("Comedy", ("odd", 2)), ("Comedy", ("dry", 1)), ("War", ("sad", 1))
)
LEAST_VOTES = replace(param(int), samples=(2,))
OVERALL_MEAN = replace(param(float), samples=(3.0,))

SUBJECTS = [
    Subject(1, web.aggregation, (VISIT_LINES,), 16, dti(3) + swapped(3)),
    Subject(
        2,
        web.distinct_user_visits_per_page,
        (VISIT_LINES,),
        17,
        first(3) + dti(1, 2, 3, 4) + swapped(4),
    ),
    Subject(3, web.join, (RANK_LINES, VISIT_LINES), 37, dti(9, 10)),
    Subject(
        4,
        recommendations.movies_ratings_average,
        (RATING_LINES,),
        19,
        first(1) + rev(1) + dti(2, 3) + swapped(2),
    ),
    Subject(
        5,
        recommendations.movies_similarities_table,
        (RATING_LINES,),
        40,
        first(1)
        + rev(1)
        + dti(1, 2, 3, 5, 6)
        + [Label("JTR", (2,), side) for side in ("left", "right", "full")],
    ),
    Subject(
        6,
        recommendations.top_n_movies_recommendation,
        (SIMILARITIES,),
        16,
        rev(2) + dti(1, 2, 3, 5),
    ),
    Subject(
        7,
        text.same_host_problem,
        (LOG, OTHER_LOG),
        24,
        [Label("UTS", (1, 2)), Label("UTR", (1, 2)), Label("UTR", (2, 1)), *dti(1, 2, 3, 4)],
    ),
    Subject(8, text.union_logs_problem, (LOG, OTHER_LOG), 14, [Label("UTS", (2, 3)), *dti(1, 3)]),
    Subject(9, text.count_n_grams, (PROSE,), 32, rev(1, 2) + one(4) + dti(5) + swapped(5)),
    Subject(10, web.scan, (RANK_LINES,), 13),
    Subject(11, text.word_count, (PROSE,), 20, rev(1) + one(2) + dti(3) + swapped(3)),
    Subject(
        12,
        movies.parse_rdds,
        (RATING_LINES, MOVIE_LINES, TAG_LINES),
        15,
        first(1, 2, 3) + rev(1, 2, 3),
    ),
    Subject(13, movies.movies_per_year_count, (MOVIES,), 43, one(1) + dti(2, 3) + swapped(2)),
    Subject(14, movies.most_popular_genres_by_year, (MOVIES,), 31, rev(1) + dti(4) + swapped(2)),
    Subject(15, movies.ratings_statistics, (MOVIES, RATINGS), 26, dti(5, 6)),
    Subject(16, movies.mean_of_means_of_ratings, (STATISTICS,), 11, one(1)),
    Subject(
        17, movies.best_movies_decade, (STATISTICS, LEAST_VOTES, OVERALL_MEAN), 20, dti(1, 2, 3, 4)
    ),
    Subject(18, movies.genres_tags_count, (MOVIES, TAGS), 42, rev(4) + swapped(5)),
    Subject(19, movies.tag_best_summarize_genre, (TAG_COUNTS,), 7, dti(1, 2)),
]

PUBLISHED_BY_OPERATOR = {
    "UTS": 7,
    "BTS": 0,
    "UTR": 14,
    "BTR": 0,
    "UTD": 29,
    "MTR": 215,
    "FTD": 7,
    "STR": 8,
    "DTD": 1,
    "DTI": 84,
    "ATR": 45,
    "JTR": 12,
    "OTD": 7,
    "NFTP": 7,
    "OTI": 7,
}
# Marked as equivalent, but a record that occurs twice tells each from its original.
MISLABELLED = {5: dti(1, 2, 3), 6: dti(1, 2)}
BREAK_TIES_BY_ARRIVAL = (6, 14, 17, 19)
