"""Where Spark's plan gives another result than the text suggests. Each was seen on real Spark."""

import pytest

import flowlaw

pytest.importorskip("sqlglot")
F = pytest.importorskip("pyspark.sql.functions")

pytestmark = pytest.mark.campaign
TABLES = """
CREATE TABLE a (id BIGINT PRIMARY KEY, k INT, v INT, s STRING, c CHAR(5));
CREATE TABLE b (k INT NOT NULL, p STRING NOT NULL, s STRING, UNIQUE (k, p));
"""
SORTED, LOOKED_UP = "(SELECT * FROM a ORDER BY id) t", "(SELECT max(p) FROM b WHERE b.k = t.k) m"
IN_SECONDS = "unix_timestamp", "bigint"
PIVOTED = "SELECT * FROM b PIVOT ({}(s) FOR p IN ('x', 'y'))"
# Each has a pair that is not equal, and a pair like it that is.
PAIRS = {
    "a few best values are not all values": (
        ("SELECT size(max_by(v, id, 10)) n FROM a", "SELECT size(max_by(v, id, 20)) n FROM a"),
        ("SELECT size(collect_list(id)) n FROM a", "SELECT int(count(*)) n FROM a"),
    ),
    "a distinct aggregate loses a sort": tuple(
        (f"SELECT first(v) f, {n} n FROM {SORTED}", f"SELECT min_by(v, id) f, {n} n FROM a")
        for n in ("count(DISTINCT k)", "count(k)")
    ),
    "a correlated subquery loses a sort": tuple(
        (f"SELECT id, {m} FROM {SORTED} LIMIT 2", f"SELECT id, {m} FROM a t ORDER BY id LIMIT 2")
        for m in (LOOKED_UP, "(SELECT max(p) FROM b) m")
    ),
    "any_value sees other rows of a pivot": tuple(
        (PIVOTED.format(name), PIVOTED.format("max")) for name in ("any_value", "first")
    ),
    "unix_timestamp cuts towards 1970": tuple(
        tuple(f"SELECT {f}(timestamp_millis(v)) n FROM a WHERE {test}" for f in IN_SECONDS)
        for test in ("true", "v > 0")
    ),
    "a mean of short decimals is one of doubles": tuple(
        tuple(f"SELECT avg(CAST(v % 9 AS DECIMAL({size}, 2))) m FROM a" for size in sizes)
        for sizes in ((11, 18), (12, 18))
    ),
    "a CHAR is padded": tuple(
        ("SELECT id FROM a WHERE c = 'zq'", f"SELECT id FROM a WHERE c = 'zq' AND {more}")
        for more in ("length(c) = 2", "c != 'a'")
    ),
}


def verdict(left, right):
    given = (flowlaw.sql(x) if isinstance(x, str) else x for x in (left, right))
    return flowlaw.equivalent(*given, *flowlaw.tables(TABLES), examples=20, check_schema=False)


@pytest.mark.parametrize("name", PAIRS)
def test_only_the_pair_that_is_equal_on_spark_is_proved(name):
    assert [verdict(*pair).proved for pair in PAIRS[name]] == [False, True]


def test_a_sort_within_one_partition_is_whole():
    def first_two(count):
        return lambda spark: spark.table("a").repartition(count).sortWithinPartitions("id").limit(2)

    assert verdict(first_two(1), "SELECT * FROM a ORDER BY id LIMIT 2").proved
    assert verdict(first_two(2), "SELECT * FROM a ORDER BY id LIMIT 2").refuted


def test_a_literal_int_is_no_key_of_a_sort():
    with pytest.raises(flowlaw.FlowlawError, match="position of a column"):
        verdict(lambda spark: spark.table("a").orderBy(F.lit(1)), "SELECT * FROM a")


def test_an_overwrite_deletes_the_folders_within_it():
    def writing(*paths):
        def job(spark):
            for path in paths:
                spark.table("b").write.mode("overwrite").parquet(path)

        return job

    assert verdict(writing("out/more", "out"), writing("out")).proved
    assert verdict(writing("out/more", "out"), writing("out", "out/more")).refuted


def test_a_text_file_shows_the_time_zone():
    def writing(zone, format):
        def job(spark):
            spark.conf.set("spark.sql.session.timeZone", zone)
            spark.table("a").select(F.timestamp_seconds("v").alias("at")).write.save("out", format)

        return job

    assert verdict(writing("UTC", "csv"), writing("Asia/Tokyo", "csv")).refuted
    assert not verdict(writing("UTC", "parquet"), writing("Asia/Tokyo", "parquet")).refuted


def copying(format, settings):
    def job(spark):
        for key, value in settings.items():
            spark.conf.set(f"spark.sql.{key}", value)
        spark.read.schema("at timestamp").load("in", format).write.parquet("out")

    return job


def test_a_setting_may_decide_how_a_time_is_read_or_written():
    table, zone = flowlaw.table("at timestamp", name="in"), {"session.timeZone": "Asia/Tokyo"}
    assert flowlaw.equivalent(copying("parquet", {}), copying("parquet", zone), table).proved
    with pytest.raises(flowlaw.FlowlawError, match="ways of reading"):
        flowlaw.equivalent(copying("csv", {}), copying("csv", zone), table)
    cut = copying("parquet", {"parquet.outputTimestampType": "TIMESTAMP_MILLIS"})
    assert not flowlaw.equivalent(copying("parquet", {}), cut, table).proved
