"""Proofs about jobs that mix DataFrames with RDDs and Python, and what their verdicts list."""

import json
import logging
import time
from typing import NamedTuple

import pytest

from flowlaw import equivalent, partition_independent, sql, table, tables
from flowlaw.proofs.goals import lockstep
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.relations.operations import dates
from flowlaw.spec.errors import OutOfTime, Unsupported
from flowlaw.spec.frontends.columns.udfs import udf
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

SALES = table("shop string not null, cents long not null, kilos double not null", name="sales")
ORDERS = table("id long not null, qty int, day date", unique="id")
# No example is run on which these differ, so the verdict is the prover's.
BRIEF = {"examples": 1, "timeout": 20}


class Sale(NamedTuple):
    shop: str
    cents: int
    kilos: float


def sales_of(spark):
    return spark.table("sales").rdd.map(lambda row: Sale(*row))


def totals(spark):
    return sales_of(spark).map(lambda s: (s.shop, s.cents)).reduceByKey(lambda a, b: a + b)


def heaviest(spark):
    return sales_of(spark).map(lambda s: s.kilos).filter(lambda x: x > 0).map(lambda x: (x,))


def shops_in_order(spark):
    return sales_of(spark).map(lambda s: (s.shop,)).distinct().sortBy(lambda x: x[0], False)


@pytest.mark.parametrize(
    ("job", "query"),
    [
        (totals, "SELECT shop, sum(cents) FROM sales GROUP BY shop"),
        (heaviest, "SELECT kilos FROM sales WHERE kilos > 0"),
        (shops_in_order, "SELECT DISTINCT shop FROM sales ORDER BY shop DESC"),
    ],
)
def test_an_rdd_job_is_proved_against_its_query(job, query):
    assert equivalent(job, sql(query), SALES, **BRIEF).proved


def test_a_detour_is_removed_only_where_it_keeps_the_result():
    def detour(orders):
        large = orders.where("qty is not null").rdd.filter(lambda row: row.qty * 7 > 64_001)
        return large.map(lambda row: (row["id"],)).toDF("id long")

    assert equivalent(detour, lambda o: o.where("qty > 9143").select("id"), ORDERS, **BRIEF).proved
    verdict = equivalent(detour, lambda o: o.where("qty > 9142 + 2").select("id"), ORDERS, **BRIEF)
    assert not verdict.proved


def test_python_does_not_overflow_where_an_int_column_does():
    def exact(orders):
        return orders.where("qty * 1L * 3 = 23757").rdd.map(lambda row: (row.qty * 1_000_000,))

    def narrow(orders):
        return orders.where("qty * 1L * 3 = 23757").selectExpr("qty * 1000000")

    assert not equivalent(exact, narrow, ORDERS, **BRIEF).proved


def test_a_reducer_that_keeps_the_first_is_not_proved_independent():
    def first(spark):
        rare = sales_of(spark).filter(lambda s: s.cents * 7 % 99_991 == 5)
        pairs = rare.map(lambda s: (s.shop, s.kilos)).reduceByKey(lambda a, _: a)
        return pairs.toDF("shop string, kilos double")

    assert not partition_independent(first, SALES, **BRIEF).proved


def without_returns(orders):
    returns = orders.where("qty < 0")
    logging.info(f"{returns.count()} returns")
    if returns.isEmpty():
        return orders.select("id")
    return orders.join(returns, "id", "left_anti").select("id")


def test_a_driver_that_branches_on_rows_is_followed_both_ways():
    def kept(orders):
        return orders.where("qty is null or qty >= 0").select("id")

    def capped(orders):
        return kept(orders) if orders.count() * 3 < 3_000 else kept(orders).limit(0)

    assert equivalent(without_returns, kept, ORDERS, **BRIEF).proved
    assert not equivalent(capped, kept, ORDERS, **BRIEF).proved


def test_a_value_that_the_driver_reads_goes_back_into_a_query():
    def newest(orders):
        return orders.where(orders.day == orders.selectExpr("max(day)").first()[0]).select("id")

    def joined(orders):
        return orders.join(orders.selectExpr("max(day) AS day"), "day").select("id")

    def spelled(orders):
        return orders.where(f"{orders.count()} < 999 + 1").select("id")

    assert equivalent(newest, joined, ORDERS, **BRIEF).proved
    verdict = equivalent(spelled, lambda orders: orders.select("id"), ORDERS, **BRIEF)
    assert verdict.status == "tested" and "a value that the driver has read" in verdict.reason


def test_a_driver_that_looks_at_classes_gets_no_proof():
    def by_type(orders):
        return orders.limit(0) if type(n := orders.count()) is int and n > 999 else orders

    def by_error(orders):
        try:
            return orders.limit(0) if len(json.dumps(orders.count())) > 3 else orders
        except TypeError:
            return orders

    for job in (by_type, by_error):
        assert equivalent(job, lambda orders: orders, ORDERS, **BRIEF).status == "tested"


def test_a_udf_keeps_what_it_captured_when_it_was_applied():
    def numbered(orders):
        for n in (1, 2):
            orders = orders.withColumn(f"x{n}", udf(lambda _: n, "int")("qty"))  # noqa: B023
        return orders.select("x1")

    assert equivalent(numbered, lambda o: o.selectExpr("1 AS x1"), ORDERS, **BRIEF).proved


def test_a_udf_gets_its_keywords_by_name():
    def needle(a, b):
        return a is not None and b is not None and a * 7 == 64_001 + 7 * b

    def by_name(orders):
        return orders.where(udf(needle, "boolean")(b="id", a="qty"))

    def by_place(first, second):
        return lambda orders: orders.where(udf(needle, "boolean")(first, second))

    assert equivalent(by_name, by_place("qty", "id"), ORDERS, **BRIEF).proved
    assert not equivalent(by_name, by_place("id", "qty"), ORDERS, **BRIEF).proved


def test_a_udf_of_ints_is_proved_against_its_built_in():
    def by_udf(orders):
        return orders.select(udf(lambda q: q if q is None else 2 * q + 1, "int")("qty").alias("n"))

    assert equivalent(by_udf, lambda o: o.selectExpr("qty * 2 + 1 AS n"), ORDERS, **BRIEF).proved


def test_a_verdict_lists_only_the_constraints_that_it_needs():
    given = tables(
        "CREATE TABLE shops (id INT PRIMARY KEY, size INT NOT NULL CHECK (size > 4));"
        "CREATE TABLE sales (n INT PRIMARY KEY, shop INT NOT NULL REFERENCES shops (id))"
    )
    joined = sql("SELECT n FROM sales JOIN shops ON shop = id")
    listed = set(equivalent(joined, sql("SELECT n FROM sales"), *given, timeout=60).assumptions)
    assert listed - {"shops(id) is not null"} == {
        "shops(id) is a key",
        "sales(shop) is a foreign key to shops(id)",
        "sales(shop) is not null",
    }
    turned = sql("SELECT n FROM shops JOIN sales ON id = shop")
    assert equivalent(joined, turned, *given).assumptions == ()


def test_a_wrong_translation_shows_on_the_examples(monkeypatch):
    def twice(orders):
        return orders.selectExpr("weekday(day) * 2 AS n")

    def added(orders):
        return orders.selectExpr("weekday(day) + weekday(day) AS n")

    assert equivalent(twice, added, ORDERS, **BRIEF).proved
    monkeypatch.setattr("flowlaw.spec.errors.DEBUGGING", False)
    monkeypatch.setattr(dates, "_modulo", lambda a, _: a)
    verdict = equivalent(twice, added, ORDERS, examples=60)
    assert verdict.status == "tested" and "real rows of a query differ" in verdict.reason


def test_an_unproved_case_names_its_column_and_functions():
    left = sql("SELECT reverse(trim(shop)) AS name FROM sales")
    right = sql("SELECT trim(reverse(shop)) AS name FROM sales")
    reason = equivalent(left, right, SALES, **BRIEF).reason
    assert "the same column name" in reason and "trim, reverse only by name" in reason


def first_of(pairs):
    return pairs.reduceByKey(lambda a, _: a)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (
            lambda xs: first_of(xs.filter(lambda x: x[1] > 0)),
            lambda xs: first_of(xs.filter(lambda x: x[1] >= 1)),
        ),
        (
            lambda xs: xs.map(lambda x: x[1] * 2).take(3),
            lambda xs: xs.values().map(lambda n: n + n).take(3),
        ),
        (
            lambda xs: xs.reduceByKey(lambda a, _: a).values().sum(),
            lambda xs: sum(xs.reduceByKey(lambda a, _: a).map(lambda x: x[1]).collect()),
        ),
    ],
)
def test_rdds_that_leave_the_same_open_are_proved(left, right):
    assert equivalent(left, right, tuple[int, int], require_determinism=False, **BRIEF).proved


@pytest.mark.parametrize(
    "other",
    [
        lambda xs: xs.reduceByKey(lambda a, b: b - 1 if b * 7 % 99_991 == 5 else a),
        lambda xs: first_of(xs.filter(lambda x: x[1] * 7 % 99_991 != 5)),
        lambda xs: first_of(xs.sortBy(lambda x: x[1])),
    ],
)
def test_other_code_or_other_records_share_no_choice(other):
    jobs, inputs = (Job(first_of), Job(other)), [as_input(tuple[int, int])]
    with pytest.raises((Unsupported, OutOfTime)):
        lockstep.same_possibilities(Attempt(inputs, "rounded", time.monotonic() + 1), *jobs)
