"""A report shows the part of a long value that matters."""

from typing import NamedTuple

import pytest

import flowlaw
from flowlaw.checkers.driver.abridgement import abridged, contrasted
from flowlaw.semantics.outcomes.comparison import Rows

Wide = NamedTuple("Wide", [(f"c{i}", int) for i in range(200)])
ZEROS = Wide(*[0] * 200)


def test_a_wide_counterexample_shows_its_field():
    verdict = flowlaw.equivalent(
        lambda rows: rows.filter(lambda row: row.c150 > 100).count(),
        lambda rows: rows.filter(lambda row: row.c150 >= 100).count(),
        Wide,
        timeout=60,
    )
    assert "[Wide(c150=100, 199 fields that are 0)]" in str(verdict)


@pytest.mark.parametrize(
    ("shape", "form"),
    [
        (lambda row: row, "c150={}"),
        (tuple, "[150]={}"),
        (Wide._asdict, "'c150': {}"),
        (lambda row: Rows([*range(300), ("key", row), *range(300)]), "c150={}"),
        (lambda row: ",".join(map(str, row)), "149,{},151"),
    ],
)
def test_two_long_values_show_where_they_differ(shape, form):
    row = Wide(*range(200))
    a, b = contrasted(shape(row._replace(c150=777)), shape(row._replace(c150=888)))
    assert form.format(777) in a and form.format(888) in b


def test_a_short_value_is_shown_whole():
    assert abridged((0, 0, 0, 0, 0)) == "(0, 0, 0, 0, 0)"
    assert contrasted(Rows([1, 2]), Rows([])) == ("1, 2", "no rows")


def test_a_nested_record_keeps_its_key():
    assert abridged(("k", ZEROS._replace(c9=1))) == "('k', Wide(c9=1, 199 fields that are 0))"
