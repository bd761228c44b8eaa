"""What files and the screen show beyond the values of rows: signs of zeros, and shared instants."""

import pytest

import flowlaw

pytestmark = pytest.mark.campaign
START = """
from pyspark.sql import SparkSession, functions as F
spark = SparkSession.builder.getOrCreate()
"""
TABLE = flowlaw.table("k int, x double, y double", name="t")
CSV = "{}.write.csv('o')"


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(a, b):
        for name, text in (("a.py", a), ("b.py", b)):
            (tmp_path / name).write_text(START + text)
        return flowlaw.equivalent("a.py", "b.py", TABLE, examples=5, timeout=120)

    return run


def ending(form, *queries):
    return (form.format(f"spark.sql({query!r})") for query in queries)


@pytest.mark.parametrize(
    ("form", "is_text"),
    [
        (CSV, True),
        ("{}.write.json('o')", True),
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
        ("select distinct x from t where x = 0", "select x from t where x = 0 limit 1"),
        ("select greatest(x, y) z from t", "select greatest(y, x) z from t"),
        ("select array(x) z from t where x = 0", "select array(0d) z from t where x = 0"),
    ],
)
def test_equal_numbers_may_be_written_differently(compare, queries):
    assert compare(*ending("{}.write.parquet('o')", *queries)).proved
    assert not compare(*ending("{}.write.json('o')", *queries)).proved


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
        ("select coalesce(x, 0d) z from t", "select if(x is null, 0d, x) z from t"),
    ],
)
def test_zeros_that_are_made_alike_keep_the_proof(compare, queries):
    assert compare(*ending(CSV, *queries)).proved


STAMPED = "df = spark.createDataFrame([(1,)], 'k int').withColumn('at', F.current_timestamp())\n"
FIRST, SECOND = "df.write.parquet('o')\n", "df.write.parquet('p')\n"
CACHE = "df.cache()\n"
AS_VIEW = "df.createTempView('v'); spark.sql('cache table v'); df = spark.table('v')\n"
AGAIN = "df.withColumn('later', F.current_timestamp()).write.parquet('o')"


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (FIRST + SECOND, CACHE + FIRST + SECOND, False),
        (FIRST + SECOND, AS_VIEW + FIRST + SECOND, False),
        (FIRST + SECOND, "df = df.localCheckpoint()\n" + FIRST + SECOND, False),
        (FIRST + SECOND, FIRST + "df = spark.read.parquet('o')\n" + SECOND, False),
        (CACHE + FIRST + SECOND, CACHE + FIRST + "df.unpersist()\n" + SECOND, False),
        (AGAIN, CACHE + AGAIN, False),
        (FIRST, CACHE + FIRST, True),
        (CACHE + FIRST + SECOND, CACHE + FIRST + SECOND + "df.unpersist()", True),
    ],
)
def test_a_cache_keeps_the_current_time(compare, old, new, is_same):
    verdict = compare(STAMPED + old, STAMPED + new)
    assert verdict.proved if is_same else "keeps the current time" in verdict.reason
