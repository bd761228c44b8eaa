"""Where Spark raises, or gives other rows, though the results of two programs look alike."""

from operator import methodcaller

import pytest

import flowlaw
from flowlaw.spec.frontends.columns import functions

pytest.importorskip("sqlglot")
pytestmark = pytest.mark.campaign
TABLE = flowlaw.table("k int, v int, s string", name="a")
udf = functions.NAMES["udf"]


def verdict(left, right, **options):
    given = (flowlaw.sql(x) if isinstance(x, str) else x for x in (left, right))
    return flowlaw.equivalent(*given, TABLE, examples=20, **options)


def job(item, step=lambda rows: None, kept="k != 0"):
    def run(spark):
        rows = spark.table("a").withColumn("n", item() if callable(item) else functions.expr(item))
        step(rows)
        return rows.filter(kept)

    return run


@pytest.mark.parametrize(
    "step",
    [
        lambda rows: rows.show(),
        lambda rows: rows.cache(),
        lambda rows: rows.selectExpr("regexp_extract(s, '(', 1)").show(),
        lambda rows: rows.selectExpr("tinyint(v)").show(),
        lambda rows: rows.localCheckpoint(),
        lambda rows: rows.filter("n > 0").count(),
        lambda rows: rows.write.format("noop").mode("append").save(),
    ],
)
def test_a_step_that_may_meet_a_bad_row_is_not_proved_idle(step):
    assert "one of them may fail" in verdict(job("v / k"), job("v / k", step)).reason


@pytest.mark.parametrize(
    "item", ["v / 2", "if(k = 0, 0, v / k)", lambda: udf(lambda s: s or "", "string")("s")]
)
def test_it_is_if_no_row_is_bad(item):
    assert verdict(job(item), job(item, lambda rows: rows.show())).proved


def test_a_udf_that_raises_on_null_counts():
    def item():
        return udf(lambda s: s.strip(), "string")("s")

    assert not verdict(job(item), job(item, lambda rows: rows.show())).proved


def test_it_is_if_the_other_program_meets_that_row_too():
    def show(rows):
        rows.show()

    assert verdict(job("v / k", show), job("(v + 0) / k", show, "k <> 0")).proved
    assert verdict(job("v / k"), job("v / k", lambda rows: rows.filter("k != 0").cache())).proved


def test_a_write_that_is_overwritten_was_still_computed():
    def writing(*items):
        def run(spark):
            for item in items:
                spark.table("a").selectExpr(item).write.parquet("out", "overwrite")

        return run

    assert verdict(writing("v", "k"), writing("k")).proved
    assert not verdict(writing("int(s)", "k"), writing("k")).proved


@pytest.mark.parametrize(
    ("item", "key"),
    [("k", "cast(k AS int)"), ("if(k > 0, 1, 0)", "CASE WHEN k > 0 THEN 1 ELSE 0 END")],
)
def test_a_key_is_found_only_as_it_is_written(item, key):
    def query(item, key):
        return f"SELECT {item} x FROM a GROUP BY {key}"

    assert "two ways" in verdict(query(item, key), query(item, item)).reason
    assert verdict(query(key, key), query(item, item)).proved


def test_the_plan_decides_whether_a_change_of_case_is_dropped():
    steps = "SELECT lower(u) x FROM (SELECT upper(s) u FROM a WHERE s = 'ß')"
    for other in ("'ß'", "'ss'"):
        found = verdict(steps, f"SELECT {other} x FROM a WHERE s = 'ß'")
        assert not found.proved and not found.refuted


def test_a_whole_number_beside_a_constant_may_stay_whole():
    tests = (f"SELECT k FROM a WHERE {side} > 16777216" for side in ("float(v)", "v"))
    assert not verdict(*tests).refuted


def test_a_static_partition_is_emptied_in_the_dynamic_mode_too():
    spark = flowlaw.spark_session()
    spark.sql("SET spark.sql.sources.partitionOverwriteMode = dynamic")
    spark.sql("CREATE TABLE o USING parquet PARTITIONED BY (k) AS SELECT id, id k FROM range(2)")
    spark.sql("INSERT OVERWRITE o PARTITION (k = 1) SELECT id FROM range(0)")
    assert spark.table("o").collect() == [(0, 0)]


def test_sql_on_a_view_may_be_a_self_join():
    def joining(column):
        def run(spark):
            (rows := spark.table("a")).createTempView("w")
            tops = spark.sql("SELECT k, max(v) top FROM w GROUP BY k")
            return rows.join(tops, rows.k == tops.k).select(column(rows, tops))

        return run

    assert verdict(joining(lambda *_: "top"), joining(lambda _, tops: tops.top)).proved
    first, second = joining(lambda rows, _: rows.k), joining(lambda _, tops: tops.k)
    assert "two readings" in verdict(first, second).reason


@pytest.mark.parametrize(
    "run",
    [
        lambda spark: spark.sql("SELECT k FROM a").filter("v > 0"),
        lambda spark: spark.table("a").groupBy(functions.expr("k j")).count().orderBy("k"),
        lambda spark: spark.table("a").groupBy("k").count().filter("k > 0").filter("sum(v) > 0"),
        lambda spark: spark.table("a").selectExpr("explode(array(k, v)) e", "e f"),
    ],
)
def test_what_spark_finds_in_a_way_of_its_own_is_not_said_to_raise(run):
    with pytest.raises(flowlaw.FlowlawError, match="not modelled"):
        verdict(run, "SELECT k FROM a")


def test_a_table_is_the_same_however_it_is_replaced_but_is_no_folder():
    def saving(*statements, **how):
        def run(spark):
            for text in statements:
                spark.sql(text)
            spark.table("a").write.saveAsTable("o", **how)

        return run

    assert verdict(saving("DROP TABLE IF EXISTS o"), saving(mode="overwrite")).proved
    assert "the format of o" in verdict(saving(), saving(format="parqet")).reason
    assert not verdict(saving(), lambda spark: spark.table("a").write.parquet("o")).proved


def writing(write):
    return lambda spark: write(spark.table("a"))


def test_a_sort_that_a_write_loses_was_still_computed():
    def saving(key):
        return writing(lambda rows: rows.orderBy(functions.expr(key)).write.parquet("o/x"))

    assert verdict(saving("k"), saving("-v")).proved
    assert "may fail" in verdict(saving("k"), saving("int(s)")).reason


def test_only_an_option_that_shows_is_a_difference():
    def saving(**options):
        return writing(lambda rows: rows.write.csv("o/x", **options))

    assert verdict(saving(), saving(encoding="utf-8", dateFormat="yyyy-MM-dd")).proved
    assert "the option dateformat" in verdict(saving(), saving(dateFormat="dd")).reason
    assert verdict(saving(), saving(nullValue="NA")).refuted


def test_a_job_may_stop_spark_only_at_its_end():
    def saving(is_early):
        def run(spark):
            rows = spark.table("a")
            steps = [lambda: rows.write.parquet("o/x"), spark.stop]
            for step in reversed(steps) if is_early else steps:
                step()

        return run

    plain = writing(lambda rows: rows.write.parquet("o/x"))
    assert verdict(plain, saving(False)).proved
    assert "stopped" in verdict(plain, saving(True)).reason


def test_a_table_that_was_given_keeps_its_partitioning():
    (table,) = flowlaw.tables("CREATE TABLE a (v INT, k INT) USING parquet PARTITIONED BY (k)")

    def appending(*keys):
        job = writing(lambda rows: rows.write.partitionBy(*keys).saveAsTable("a", mode="append"))
        return flowlaw.equivalent(
            job, writing(lambda rows: rows.write.insertInto("a")), table, examples=5
        )

    assert appending("k").proved and "partitioning" in appending().reason


def test_orc_does_not_keep_all_dates():
    def copying(item):
        def run(spark):
            spark.table("a").selectExpr(item).write.orc("o/x")
            return spark.read.orc("o/x")

        return run

    assert verdict(copying("k"), copying("k")).proved
    assert "ORC" in verdict(*[copying("date_from_unix_date(k) d")] * 2).reason


def test_a_name_that_spark_makes_up_depends_on_the_wording():
    negated = writing(lambda rows: rows.select(-rows.k))
    assert "give them an alias" in verdict("SELECT -k FROM a", negated).reason
    assert verdict("SELECT -k FROM a", negated, check_schema=False).proved
    assert verdict("SELECT k * 2 FROM a", writing(lambda rows: rows.select(2 * rows.k))).proved
    counted = writing(lambda rows: rows.groupBy(rows.k.cast("long")).count())
    assert verdict("SELECT bigint(k) k, count(*) count FROM a GROUP BY 1", counted).refuted


def test_a_filter_is_no_guard_for_its_aggregate():
    items = "sum(v / k) FILTER (WHERE k != 0)", "sum(CASE WHEN k != 0 THEN v / k END)"
    assert "FILTER" in verdict(*(f"SELECT {item} OVER () n FROM a" for item in items)).reason


def test_grouping_may_stand_in_the_step_after_its_groups():
    cubed = writing(lambda rows: rows.cube("k").count().where("grouping(k) = 0"))
    assert verdict(cubed, "SELECT k, count(*) count FROM a GROUP BY k").proved


@pytest.mark.parametrize(("value", "is_proved"), [("v", True), ("bigint(v)", False)])
def test_the_order_decides_whether_a_part_of_a_sum_overflows(value, is_proved):
    query = flowlaw.sql(f"SELECT try_sum({value}) n FROM a")
    assert flowlaw.partition_independent(query, TABLE, examples=5).proved == is_proved


def test_a_writer_keeps_what_a_call_has_set():
    def twice(first, second, is_shared):
        def run(spark):
            first(writer := spark.table("a").write)
            second(writer if is_shared else spark.table("a").write)

        return run

    inserts = methodcaller("insertInto", "new", True), methodcaller("insertInto", "all")
    for calls in (inserts, (methodcaller("csv", "o/x"), methodcaller("save", "o/y"))):
        assert verdict(twice(*calls, True), twice(*calls, False)).refuted


def test_a_dot_in_backticks_is_part_of_the_name():
    with pytest.raises(flowlaw.FlowlawError, match="inside its backticks"):
        verdict("SELECT k FROM `default.a`", "SELECT k FROM default.a")


def test_the_name_of_the_null_partition_is_read_back_as_null():
    def copying(name):
        def run(spark):
            spark.table("a").write.partitionBy("s").saveAsTable("w")
            return spark.table(name).where("length(s) > 20").select("k")

        return run

    assert not verdict(copying("a"), copying("w")).proved


def test_not_in_may_lose_a_null_in_the_condition_of_a_join():
    query = "SELECT a.k, b.v FROM a LEFT JOIN a b ON a.k = b.k AND {}"
    not_in = query.format("a.v NOT IN (SELECT v FROM a)")
    not_exists = query.format("NOT EXISTS (SELECT 1 FROM a c WHERE (c.v = a.v) IS NOT FALSE)")
    assert verdict(not_in, not_exists).status == "tested"


@pytest.mark.parametrize("is_ansi", [True, False])
def test_a_null_is_outside_an_empty_list_only_in_ansi_mode(is_ansi):
    def job(spark):
        rows = spark.table("a")
        known = [row.k for row in rows.filter("k = 918273").select("k").collect()]
        return rows.filter(~rows.v.isin(known))

    options = {"conf": {"spark.sql.ansi.enabled": is_ansi}}
    query = "SELECT * FROM a WHERE {} NOT IN (SELECT k FROM a WHERE k = 918273)"
    assert verdict(job, query.format("v"), **options).status == ("proved" if is_ansi else "refuted")
    empty = "SELECT * FROM a WHERE NOT EXISTS (SELECT 1 FROM a WHERE k = 918273)"
    assert verdict(query.format("NULL"), empty, **options).proved == is_ansi


@pytest.mark.parametrize(
    ("test", "is_accepted"),
    [
        ("(k, v) = (1, 2)", True),
        ("(k, v) IN ((1, 2))", True),
        ("struct(k, v) IN (SELECT 1, 2)", True),
        ("(k, v) = (1, 2L)", False),
        ("(k, v) IN ((1, 2L))", False),
        ("struct(k, v) IN (SELECT struct(1, 2))", False),
        ("if(k > 0, struct(k, v), struct(k, v)) IN (SELECT 1, 2)", False),
    ],
)
def test_tuples_are_compared_only_as_spark_compares_them(test, is_accepted):
    known = "SELECT * FROM (SELECT nvl(k, 0) k, nvl(v, 0) v FROM a) WHERE {}"
    queries = known.format("k = 1 AND v = 2"), known.format(test)
    if is_accepted:
        assert verdict(*queries).proved
    else:
        with pytest.raises(flowlaw.FlowlawError, match=r"DIFF_TYPES|wrong number of columns"):
            verdict(*queries)


def test_a_proof_says_that_a_date_does_not_overflow():
    query = "SELECT nvl({}, false) n FROM a"
    tests = "date_add(DATE '2020-01-01', v) > DATE '2020-01-01'", "v > 0"
    assert any("overflow" in x for x in verdict(*map(query.format, tests)).assumptions)


@pytest.mark.parametrize(
    "item", ["percentile_approx(v, 0.5)", "percentile_approx(v, 0.5) OVER (PARTITION BY k)"]
)
def test_an_approximate_percentile_is_not_proved_independent(item):
    query = flowlaw.sql(f"SELECT {item} n FROM a")
    assert not flowlaw.partition_independent(query, TABLE, examples=5).proved


def test_a_group_loses_the_sign_of_a_zero():
    table = flowlaw.table("id int not null, x double", name="t", unique="id")
    queries = (f"SELECT id, string(x) x FROM t {end}" for end in ("", "GROUP BY id, x"))
    assert not flowlaw.equivalent(*map(flowlaw.sql, queries), table, examples=5).proved


@pytest.mark.parametrize(("day", "is_proved"), [("d", True), ("date_sub(d, 400)", False)])
def test_the_month_of_a_year_before_0_follows_its_sign(day, is_proved):
    items = f"int(date_format({day}, 'yyyyMM'))", f"year({day}) * 100 + month({day})"
    queries = (flowlaw.sql(f"SELECT {item} n FROM t") for item in items)
    verdict = flowlaw.equivalent(*queries, flowlaw.table("d date", name="t"), examples=5)
    assert verdict.proved == is_proved


def test_a_group_sorts_the_entries_of_a_map():
    table = flowlaw.table("id int not null, m map<string,int>", name="t", unique="id")
    queries = (f"SELECT id, map_keys(m) k FROM t {end}" for end in ("", "GROUP BY id, m"))
    assert not flowlaw.equivalent(*map(flowlaw.sql, queries), table, examples=5).proved


@pytest.mark.parametrize(
    "source", ["(SELECT *, 'US' k FROM t) WHERE s = k", "t JOIN VALUES ('US') w(k) ON s = k"]
)
def test_a_column_of_constants_is_not_padded_beside_a_char(source):
    queries = (flowlaw.sql(f"SELECT r FROM {x}") for x in ("t WHERE s = 'US'", source))
    tables = flowlaw.tables("CREATE TABLE t (s CHAR(3), r INT)")
    assert not flowlaw.equivalent(*queries, *tables, examples=5).proved


def test_pandas_gets_times_in_the_zone_of_the_session():
    pytest.importorskip("pandas")

    def job(zone):
        def run(spark):
            spark.conf.set("spark.sql.session.timeZone", zone)
            return spark.table("t").orderBy("at").toPandas()

        return run

    table = flowlaw.table("at timestamp", name="t")
    assert flowlaw.equivalent(job("Japan"), job("Japan"), table, examples=5).proved
    assert not flowlaw.equivalent(job("UTC"), job("Japan"), table, examples=5).proved


@pytest.mark.parametrize(("digits", "is_proved"), [(34, True), (38, False)])
def test_a_long_decimal_is_rounded_when_it_is_negated(digits, is_proved):
    queries = (flowlaw.sql(f"SELECT {item} w FROM t") for item in ("w", "-(-w)"))
    table = flowlaw.table(f"w decimal({digits}, 18)", name="t")
    assert flowlaw.equivalent(*queries, table, examples=5).proved == is_proved


def test_the_greatest_of_two_zeros_is_the_first():
    queries = (f"SELECT string(greatest({pair})) n FROM t" for pair in ("x, y", "y, x"))
    table = flowlaw.table("x double, y double", name="t")
    assert not flowlaw.equivalent(*map(flowlaw.sql, queries), table, examples=5).proved
