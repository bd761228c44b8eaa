"""Where Spark's plan gives another result than the text suggests. Each was seen on real Spark."""

import logging
from operator import methodcaller
from types import SimpleNamespace

import pytest

import flowlaw
from flowlaw.spec.frontends.columns import functions

pytest.importorskip("sqlglot")
F = pytest.importorskip("pyspark.sql.functions")

pytestmark = pytest.mark.campaign
TABLES = """
CREATE TABLE a (id BIGINT PRIMARY KEY, k INT, v INT, s STRING, c CHAR(5));
CREATE TABLE b (k INT NOT NULL, p STRING NOT NULL, s STRING, UNIQUE (k, p));
"""
SORTED, LOOKED_UP = "(SELECT * FROM a ORDER BY id) t", "(SELECT max(p) FROM b WHERE b.k = t.k) m"
TOP = "(SELECT * FROM a ORDER BY id LIMIT 2)"
SPLIT = """WITH d AS (SELECT * FROM a QUALIFY row_number() OVER (PARTITION BY k ORDER BY {}) = 1)
SELECT k FROM d WHERE v IS NULL UNION ALL SELECT k FROM d WHERE v IS NOT NULL"""
IN_SECONDS = "unix_timestamp", "bigint"
PIVOTED = "SELECT * FROM b PIVOT ({}(s) FOR p IN ('x', 'y'))"
# Each has a pair that is not equal, and a pair like it that is.
PAIRS = {
    "a few best values are not all values": (
        ("SELECT size(max_by(v, id, 10)) n FROM a", "SELECT size(max_by(v, id, 20)) n FROM a"),
        ("SELECT size(collect_list(id)) n FROM a", "SELECT int(count(*)) n FROM a"),
    ),
    "only one task keeps a sort for an aggregate": tuple(
        tuple(f"SELECT {pick} f FROM {rows}" for pick in ("first(v)", "min_by(v, id)"))
        for rows in (SORTED, TOP)
    ),
    "a distinct aggregate loses a sort": tuple(
        tuple(f"SELECT {pick} f, {n} n FROM {TOP}" for pick in ("first(v)", "min_by(v, id)"))
        for n in ("count(DISTINCT k)", "count(k)")
    ),
    "each reader may get other rows": tuple(
        (SPLIT.format(order), "SELECT DISTINCT k FROM a") for order in ("s", "id")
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
    "a CHAR is not the text that it equals": tuple(
        ("SELECT c FROM a WHERE c = 'zq'", f"SELECT {shown} c FROM a WHERE 'zq' = c")
        for shown in ("'zq'", "c")
    ),
}


def verdict(left, right, **options):
    given = (flowlaw.sql(x) if isinstance(x, str) else x for x in (left, right))
    tables = flowlaw.tables(TABLES)
    return flowlaw.equivalent(*given, *tables, examples=20, check_schema=False, **options)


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


@pytest.mark.parametrize(
    "test", ["length(c) = 5", "c = rtrim(c) OR c LIKE '% '", "c = 'ab ' OR c != 'ab'"]
)
def test_no_example_lacks_the_padding_of_a_char(test):
    assert not verdict(f"SELECT id FROM a WHERE {test}", "SELECT id FROM a WHERE c = c").refuted


def test_a_padded_char_is_not_its_trimmed_text():
    assert verdict("SELECT c FROM a", "SELECT rtrim(c) FROM a").refuted


@pytest.mark.parametrize(
    ("key", "is_proved"),
    [("shuffle.partitions", True), ("parquet.mergeSchema", False), ("of.a.later.version", False)],
)
def test_programs_may_differ_only_in_settings_that_change_no_result(key, is_proved):
    table, job = flowlaw.table("at timestamp", name="in"), copying("parquet", {key: "1"})
    assert flowlaw.equivalent(job, copying("parquet", {key: "1"}), table).proved
    found = flowlaw.equivalent(job, copying("parquet", {}), table, examples=5)
    assert found.proved == is_proved and (is_proved or key in str(found))


def test_it_matters_when_an_unknown_setting_is_made():
    def early(spark):
        spark.conf.set("spark.sql.files.ignoreCorruptFiles", True)
        return spark.table("a")

    def late(spark):
        rows = spark.table("a")
        spark.sql("SET spark.sql.files.ignoreCorruptFiles = true")
        return rows

    assert not verdict(early, late).proved


def test_rows_that_are_read_back_have_no_order():
    def first_two(is_sorted_again):
        def job(spark):
            spark.table("a").orderBy("id").write.parquet("out")
            rows = spark.read.parquet("out")
            return (rows.orderBy("id") if is_sorted_again else rows).limit(2)

        return job

    assert verdict(first_two(True), first_two(True)).proved
    assert verdict(first_two(True), first_two(False)).refuted


def read_back(write, read):
    def job(spark):
        write(spark.table("a").select("id", "s").write)
        return read(spark)

    return job


@pytest.mark.parametrize("write", [methodcaller("partitionBy", "s"), methodcaller("format", "csv")])
def test_a_table_may_give_a_null_for_an_empty_string(write):
    def job(read):
        return read_back(lambda w: write(w).saveAsTable("o"), read)

    stored, given = methodcaller("table", "o"), methodcaller("sql", "SELECT id, s FROM a")
    assert not verdict(job(stored), job(given)).proved


@pytest.mark.parametrize(
    "job",
    [
        read_back(lambda w: w.partitionBy("s").orc("o/x"), lambda s: s.read.orc("o/x")),
        read_back(lambda w: w.orc("o/x"), lambda s: s.read.parquet("o/x")),
        read_back(lambda w: w.parquet("o/x"), lambda s: s.read.parquet("o/X")),
        read_back(lambda w: w.parquet("o/x"), lambda s: s.read.parquet("o/x", pathGlobFilter="a")),
    ],
)
def test_other_ways_of_reading_back_are_refused(job):
    with pytest.raises(flowlaw.FlowlawError):
        verdict(job, "SELECT id, s FROM a")


def writing(change, columns=("k", "s")):
    return lambda spark: change(spark.table("a").select(*columns).write)


def test_writes_are_the_same_just_if_their_files_are():
    def same(first, second, *columns):
        return verdict(writing(first), writing(second, *columns)).proved

    assert not same(lambda w: w.saveAsTable("o"), lambda w: w.saveAsTable("o", "csv"))
    assert not same(*(methodcaller("csv", "o", nullValue=text) for text in ("TRUE", "true")))
    assert same(lambda w: w.csv("o", sep=";"), lambda w: w.options(sep=";", delimiter="|").csv("o"))
    assert same(*[lambda w: w.partitionBy("k").parquet("o")] * 2, ("s", "k"))


def test_the_keys_of_partitions_come_last():
    text = "CREATE TABLE t (d STRING, a INT) USING {} PARTITIONED BY (d)"
    for format, columns in (("parquet", "a, d"), ("delta", "d, a")):
        queries = map(flowlaw.sql, ("SELECT * FROM t", f"SELECT {columns} FROM t"))
        assert flowlaw.equivalent(*queries, *flowlaw.tables(text.format(format))).proved


def test_the_plan_decides_which_rows_are_malformed():
    def job(spark):
        return spark.read.csv("in", "a int, b int", mode="DROPMALFORMED").select("a")

    found = flowlaw.equivalent(job, job, flowlaw.table("a int, b int", name="in"), examples=3)
    assert not found.proved and "malformed" in found.reason


def test_arrow_decides_what_becomes_of_a_result_of_another_type():
    def job(kind, zero, **how):
        return lambda spark: spark.table("b").select(F.udf(lambda k: k or zero, kind, **how)("k"))

    assert not verdict(job("double", 0.0), job("double", 0.0, useArrow=False)).proved
    assert verdict(job("int", 0), job("int", 0, useArrow=False)).proved


@pytest.mark.parametrize("udf", [F.udf, functions.NAMES["udf"]], ids=["PySpark", "stand-in"])
def test_a_decorator_keeps_what_it_says_about_arrow(udf):
    def job(**how):
        return lambda spark: spark.table("b").select(udf("double", **how)(lambda k: k or 0.0)("k"))

    assert not verdict(job(), job(useArrow=False)).proved


OLD, NEW_YORK = {"ansi.enabled": False}, {"session.timeZone": "America/New_York"}
FRAME = "SELECT count(*) OVER (ORDER BY {} RANGE BETWEEN CURRENT ROW AND 5 FOLLOWING) FROM a"
WALL = "TIMESTAMP_NTZ '2024-03-10 02:30:00'"


@pytest.mark.parametrize(
    ("settings", "left", "right"),
    [
        (
            OLD,
            "SELECT id FROM a WHERE s IN (SELECT k FROM b)",
            "SELECT id FROM a SEMI JOIN b ON a.s = b.k",
        ),
        (OLD, FRAME.format("v"), FRAME.format("bigint(v)")),
        (NEW_YORK, *(f"SELECT {t} - timestamp(v) FROM a" for t in (WALL, f"timestamp({WALL})"))),
    ],
)
def test_pairs_that_differ_under_a_setting_are_not_proved(settings, left, right):
    conf = {f"spark.sql.{key}": value for key, value in settings.items()}
    assert not verdict(left, right, conf=conf).proved


def test_hours_are_counted_on_the_instant_over_a_change_of_the_clocks():
    spark = flowlaw.spark_session()
    spark.sql("SET TIME ZONE 'America/New_York'")
    noon = "TIMESTAMP '2024-03-09 12:00:00'"
    later = f"timestampadd(HOUR, 24, {noon})"
    row = spark.sql(f"SELECT hour({later}), months_between({later}, {noon})").first()
    assert row == (13, round(1 / 31, 8))


@pytest.mark.parametrize(
    "text",
    [
        "SELECT k FROM a GROUP BY ROLLUP(k) ORDER BY sum(k)",
        "SELECT k, sum(v) v FROM a GROUP BY k ORDER BY sum(v)",
        "SELECT k, explode(array(max(v))), count(*) OVER () FROM a GROUP BY k",
        lambda spark: spark.table("a").groupBy("k").pivot("s", ["x"]).agg(F.count("*")),
        lambda spark: spark.table("a").groupBy(F.lit(2)).count(),
    ],
)
def test_what_spark_reads_in_a_way_of_its_own_is_refused(text):
    with pytest.raises(flowlaw.FlowlawError, match="not modelled"):
        verdict(text, text)


def test_dataframes_are_read_as_spark_reads_them():
    F = SimpleNamespace(**functions.NAMES)  # outside a check, PySpark's would use a live Spark
    t = flowlaw.spark_session().createDataFrame([(1, None), (2, 5)], "k int, v int")
    groups, chance = t.groupBy("k").count(), F.rand()
    assert t.join(groups, F.when(t.k != groups.k, True)).count() == 2
    assert t.select(F.expr("1.5") * F.lit(9).alias("n")).dtypes[0][1] == "decimal(13,1)"
    with pytest.raises(Exception, match="SET_OPERATION_ON_MAP_TYPE"):
        t.select(F.create_map("k", "v")).distinct()
    assert t.agg(F.count(t["*"])).first() == (2,)
    assert t.select("k").distinct().filter("v = 5").collect() == [(2,)]
    assert t.select("k").selectExpr("count(*) OVER ()").filter("v = 5").collect() == [(2,)]
    assert t.filter(chance == chance).count() == 2 > t.filter(chance == F.rand()).count()


def test_only_the_outer_of_two_changes_of_case_counts():
    tests = (f"SELECT id FROM a WHERE lower({text}) = 'straße'" for text in ("s", "upper(s)"))
    assert verdict(*tests).proved


def test_a_branch_for_a_table_that_exists_is_not_proved_unseen():
    def adding(least):
        def job(spark):
            rows = spark.table("a")
            rows = rows.filter(rows.v > least) if spark.catalog.tableExists("out") else rows
            rows.write.saveAsTable("out", mode="append")

        return job

    assert "whether out exists" in verdict(adding(0), adding(5)).reason


def test_it_matters_what_is_written_before_a_job_raises():
    def guarded(is_early, bound="v < 0"):
        def job(spark):
            rows = spark.table("a")
            if is_early:
                rows.write.parquet("out")
            if rows.filter(bound).count():
                raise ValueError
            if not is_early:
                rows.write.parquet("out")

        return job

    assert not verdict(guarded(True), guarded(False)).proved
    assert verdict(guarded(True), guarded(True, "v <= -1")).proved


def test_a_branch_for_a_setting_is_proved_only_if_that_is_given():
    def picking(least):
        def job(spark):
            rows = spark.table("a")
            return rows.filter(rows.v > least) if spark.conf.get("stage", "") == "live" else rows

        return job

    assert "the setting stage" in verdict(picking(0), picking(5)).reason
    assert verdict(picking(0), picking(5), conf={"stage": "trial"}).proved


def test_a_handler_counts_if_a_query_may_fail():
    def falling_back(text, least):
        def job(spark):
            try:
                spark.table("a").selectExpr(text).write.parquet("out")
            except Exception:
                spark.table("a").filter(f"v > {least}").write.parquet("rest")

        return job

    assert "may fail" in verdict(falling_back("k / v", 0), falling_back("k / v", 5)).reason
    assert verdict(falling_back("k", 0), falling_back("k", 5)).proved


def test_a_sort_that_spark_often_keeps_is_not_proved_idle():
    def picking(order, bound):
        return lambda spark: spark.table("a").filter(bound).orderBy(order).dropDuplicates(["k"])

    def same(order):
        pair = picking("id", "v > 0"), picking(order, "v >= 1")
        return verdict(*pair, require_determinism=False).proved

    assert same("id") and not same("s")


def test_the_name_of_an_external_table_counts():
    def saving(name):
        return writing(lambda w: w.saveAsTable(name, path="out/files"))

    assert "the table new" in verdict(saving("old"), saving("new")).reason


def test_generated_ids_feel_the_partitions():
    def numbering(*how):
        return lambda spark: (
            spark.table("a").repartition(*how).select(F.monotonically_increasing_id())
        )

    def same(first, second):
        return verdict(numbering(*first), numbering(*second), require_determinism=False).proved

    assert same([2, "k"], [2, "k"]) and not same([1], [2]) and not same([2, "k"], [2, "v"])


def test_the_first_table_of_a_union_often_wins():
    def preferring(*names):
        def job(spark):
            first, second = (spark.table(name).select("k", "s") for name in names)
            return first.union(second).dropDuplicates(["k"])

        return job

    assert not verdict(preferring(*"ab"), preferring(*"ba"), require_determinism=False).proved


def test_one_window_in_two_steps_breaks_its_ties_once():
    window = "OVER (PARTITION BY k ORDER BY s)"
    items = f"lag(id) {window} x", f"lag(v) {window} y"
    once = f"SELECT id, {', '.join(items)} FROM a"
    twice = f"SELECT id, x, {items[1]} FROM (SELECT *, {items[0]} FROM a)"
    queries, tables = map(flowlaw.sql, (once, twice)), flowlaw.tables(TABLES)
    assert not flowlaw.equivalent(*queries, *tables, require_determinism=False, examples=80).refuted


def test_two_readings_of_a_table_may_be_a_self_join():
    def joining(column):
        def job(spark):
            first, second = spark.table("a"), spark.table("a").select("id", "v")
            return first.join(second, first.id == second.id).select(column(first, second))

        return job

    left, right = joining(lambda first, _: first.v), joining(lambda _, second: second.v)
    assert verdict(left, lambda spark: spark.table("a").select("v")).proved
    assert "two readings" in verdict(left, right).reason


def test_the_order_of_a_text_file_is_not_proved_idle():
    def saving(format, order, bound="v > 0"):
        return lambda spark: spark.table("a").filter(bound).orderBy(order).write.save("o", format)

    assert verdict(saving("csv", "k"), saving("csv", "k", "v >= 1")).proved
    assert "the order of the rows" in verdict(saving("csv", "k"), saving("csv", "v")).reason
    assert verdict(saving("parquet", "k"), saving("parquet", "v")).proved


@pytest.mark.parametrize(
    "tune",
    [
        lambda spark, rows: rows.checkpoint(),
        lambda spark, rows: rows.persist("MEMORY_AND_DISK"),
        lambda spark, rows: spark.conf.set("spark.executor.memory", "4g") or rows,
        lambda spark, rows: spark.conf.set("spark.sql.shuffle.partitions", "auto") or rows,
        lambda spark, rows: spark.conf.set("spark.sql.autoBroadcastJoinThreshold", 1e8) or rows,
        lambda spark, rows: spark.sparkContext._jsc.hadoopConfiguration().set("a.b", "c") and rows,
    ],
)
def test_tuning_that_spark_may_reject_or_feel_is_not_proved(tune):
    assert not verdict(lambda spark: tune(spark, spark.table("b")), "SELECT * FROM b").proved


def test_a_wrong_call_of_a_logger_is_not_passed_over():
    def logged(**more):
        def job(spark):
            if (size := spark.table("b").count()) > 20:
                logging.getLogger("job").warning("%s rows", size, **more)
            return spark.table("b")

        return job

    assert verdict(logged(), "SELECT * FROM b").proved
    assert not verdict(logged(rows=1), "SELECT * FROM b").proved
