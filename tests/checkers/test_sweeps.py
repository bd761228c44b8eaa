"""Slips that few values show, or only many records at once."""

import calendar
import math
import re
from datetime import date, datetime
from decimal import Decimal
from operator import add

import pytest

import flowlaw
from flowlaw.checkers.driver import fuzzer
from flowlaw.checkers.driver.guided_search import Guide
from flowlaw.checkers.driver.solver_search import Searcher
from flowlaw.checkers.driver.sweeps import Sweeper
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.generators.data.crowds import Crowd, InexactCrowd
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

COMMA = re.compile(r",\s*")


def searching(left, right, element):
    question = Equivalence([Job(left), Job(right)], [as_input(element)], Options(timeout=600))
    return fuzzer.Tester(question, lambda *_: None)


def mapped(*functions):
    return map(lambda f: lambda xs: xs.map(f), functions)


def heights(lines):
    rows = lines.map(COMMA.split).filter(lambda cells: len(cells) == 4)
    return rows.map(lambda cells: (cells[1], float(cells[3])))


@pytest.mark.parametrize(
    ("left", "right", "element"),
    [
        (*mapped(lambda d: calendar.isleap(d.year), lambda d: d.year % 4 == 0), date),
        (*mapped(datetime.isoformat, lambda t: t.strftime("%Y-%m-%dT%H:%M:%S")), datetime),
        (
            *mapped(lambda d: d.quantize(Decimal(".01"), "ROUND_HALF_UP"), lambda d: round(d, 2)),
            Decimal,
        ),
        (lambda xs: sorted(xs.distinct().collect()), lambda xs: xs.distinct().takeOrdered(99), int),
    ],
)
def test_a_crowd_shows_the_slip(left, right, element):
    assert Sweeper(searching(left, right, element)).crowds(8, math.inf, Crowd)


def test_a_crowd_has_sums_that_meet_a_threshold():
    def large(pairs):
        return pairs.reduceByKey(add).filter(lambda pair: pair[1] > 1000).keys()

    tester = searching(large, large, tuple[str, float])
    tester._counts_rounding = True
    assert Sweeper(tester).crowds(8, math.inf, InexactCrowd).failure.is_rounding


@pytest.mark.parametrize(
    ("left", "right", "element"),
    [
        (
            *mapped(
                lambda t: t < datetime(2024, 7, 1), lambda t: t <= datetime(2024, 6, 30, 23, 59, 59)
            ),
            datetime,
        ),
        (
            *mapped(
                lambda s: bool(re.match(r"^[A-Z]{2}\d{4}$", s)),
                lambda s: bool(re.fullmatch(r"[A-Z]{2}\d{4}", s)),
            ),
            str,
        ),
        (
            lambda lines: heights(lines).filter(lambda pair: pair[1] > 40).count(),
            lambda lines: heights(lines).filter(lambda pair: not pair[1] <= 40).count(),
            str,
        ),
        (
            lambda pairs: sorted(pairs.reduceByKey(add).collect()),
            lambda pairs: pairs.reduceByKey(add).sortByKey().take(700),
            tuple[str, int],
        ),
    ],
)
def test_the_slip_lies_beside_a_record_that_came_far(left, right, element):
    guide = Guide(tester := searching(left, right, element))
    assert tester.fuzz(8, math.inf) is None
    assert guide.search(80, math.inf) or Sweeper(tester).around(guide.seeds, math.inf)


def test_a_record_on_which_both_sides_raise_does_not_hide_the_rest():
    left, right = mapped(lambda n: 60 // (n - 8) + (n == 6), lambda n: 60 // (n - 8))
    assert Sweeper(searching(left, right, int)).around([[[7]]], math.inf)


def test_the_solver_gets_past_a_test_that_comes_before_what_it_cannot_read():
    def digits(number):
        total = 0
        while number > 0:
            total, number = total + number % 10, number // 10
        return total

    def job(field):
        return lambda pairs: pairs.map(
            lambda p: digits(p[field]) if p[0] * 3 + p[1] == 70_123 and p[0] - p[1] == 1_237 else 0
        )

    assert [[(17_840, 16_603)]] in Searcher(
        searching(job(0), job(1), tuple[int, int])
    ).deep_records()


def test_a_moment_is_shrunk_to_the_part_that_matters():
    left, right = mapped(
        lambda t: t.replace(second=0, microsecond=0), lambda t: t.replace(second=0)
    )
    ((moment,),) = flowlaw.equivalent(left, right, datetime, timeout=60).counterexample.inputs
    assert moment.replace(microsecond=0) == datetime(2024, 1, 1)
