"""What counts in an output beyond the values of its rows, and what does not."""

from datetime import date, timedelta

import pytest

import flowlaw
from flowlaw.spec.frontends.columns.functions import NAMES

pytestmark = pytest.mark.campaign
START = """
from pyspark.sql import SparkSession, functions as F
spark = SparkSession.builder.getOrCreate()
"""
TABLE = flowlaw.table("k int, x double, y double", name="t")
FEW = {"examples": 3, "timeout": 120}
CSV = "{}.write.csv('o')"


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(a, b):
        for name, text in (("a.py", a), ("b.py", b)):
            (tmp_path / name).write_text(START + text)
        return flowlaw.equivalent("a.py", "b.py", TABLE, **FEW)

    return run


def ending(form, *queries):
    return (form.format(f"spark.sql({query!r})") for query in queries)


@pytest.mark.parametrize(
    ("form", "is_text"),
    [
        (CSV, True),
        ("{}.show()", True),
        ("{}.write.partitionBy('z').parquet('o')", True),
        ("{}.selectExpr('string(z)').write.text('o')", True),
        ("for row in {}.orderBy('k', 'z').collect(): print(row.z)", True),
        ("{}.write.parquet('o')", False),
    ],
)
def test_text_shows_the_sign_of_a_zero(compare, form, is_text):
    queries = (f"select k, if(x {test} 0, x, 0d) z from t" for test in (">", ">="))
    verdict = compare(*ending(form, *queries))
    assert verdict.proved != is_text
    assert verdict.proved or verdict.refuted or "-0.0" in verdict.reason


@pytest.mark.parametrize(
    "queries",
    [
        ("select -0d z", "select 0d z"),
        ("select -(x - y) z from t", "select y - x z from t"),
        ("select x from t where x = y", "select y x from t where x = y"),
        ("select array(x) z from t where x = 0", "select array(0d) z from t where x = 0"),
    ],
)
def test_equal_numbers_may_be_written_differently(compare, queries):
    assert "-0.0" in compare(*ending("{}.write.json('o')", *queries)).reason


@pytest.mark.parametrize(
    "queries",
    [
        ("select x * y z from t where x > 0", "select y * x z from t where not x <= 0"),
        (
            "select k, sum(x * 2) s, max(y) m from t where k > 1 group by k",
            "select k, sum(z) s, max(y) m from (select *, x * 2 z from t) group by k having k > 1",
        ),
        (
            "select sum(x) s from t",
            "select sum(s) s from (select sum(x) s from t group by k)",
        ),
        ("select avg(x) m from t group by k", "select sum(x) / count(x) m from t group by k"),
    ],
)
def test_zeros_that_are_made_alike_keep_the_proof(compare, queries):
    assert compare(*ending(CSV, *queries)).proved


def statements(*texts):
    def job(spark):
        for text in texts:
            spark.sql(text)

    return job


def test_a_table_may_be_dropped_and_made_in_place_of_being_replaced():
    made = "table o using delta as select k from t"
    replaced = statements(f"create or replace {made}")
    for steps in (
        [f"create {made}"],
        ["create table o (k int) using delta", "insert into o select k from t"],
    ):
        dropped = statements("drop table if exists o", *steps)
        assert flowlaw.equivalent(dropped, replaced, TABLE, **FEW).proved

    def overwritten(spark):
        spark.table("t").select("k").write.saveAsTable("o", "delta", "overwrite")

    assert "columns of o" in flowlaw.equivalent(dropped, overwritten, TABLE, **FEW).reason


@pytest.mark.parametrize(("other", "is_same"), [("ab ", True), ("ab", False)])
def test_a_varchar_drops_the_blanks_beyond_its_length(other, is_same):
    jobs = [statements(f"insert into v values ('{text}')") for text in ("ab    ", other)]
    tables = flowlaw.tables("create table v (s varchar(3))")
    assert flowlaw.equivalent(*jobs, *tables, **FEW).refuted != is_same


@pytest.mark.parametrize(
    ("zones", "status"),
    [
        (("US/Pacific", "America/Los_Angeles"), "proved"),
        (("+05:00", "Etc/GMT-5"), "proved"),
        (("US/Pacific", "US/Eastern"), "refuted"),
    ],
)
def test_aliases_are_one_time_zone(zones, status):
    def written_in(zone):
        def job(spark):
            spark.conf.set("spark.sql.session.timeZone", zone)
            spark.table("t").write.csv("o")

        return job

    table = flowlaw.table("at timestamp", name="t")
    assert flowlaw.equivalent(*map(written_in, zones), table, **FEW).status == status


@pytest.mark.parametrize(("days", "status"), [(0, "tested"), (7, "refuted")])
def test_python_and_spark_have_one_date(days, status):
    lit = NAMES["lit"]

    def by_python(spark):
        return spark.range(1).select(lit(date.today() - timedelta(days)).alias("d"))

    by_spark = flowlaw.sql("select current_date() d")
    assert flowlaw.equivalent(by_python, by_spark, TABLE, **FEW).status == status
