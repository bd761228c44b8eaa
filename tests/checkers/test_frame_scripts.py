"""Whole scripts that read and write tables."""

import pytest

import flowlaw
from flowlaw import FlowlawError

START = """
from pyspark.sql import SparkSession, functions as F
spark = SparkSession.builder.getOrCreate()
"""
READ = 'df = spark.read.schema("k string, v int").parquet("s3://bucket/in")\n'
TABLES = flowlaw.tables("create table t (k int, v int); create table s (k int primary key, v int)")


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(a, b, *tables):
        for name, text in (("a.py", a), ("b.py", b)):
            (tmp_path / name).write_text(START + text)
        return flowlaw.equivalent("a.py", "b.py", *tables, examples=60)

    return run


@pytest.mark.campaign
def test_a_script_that_only_writes_is_proved(compare, tmp_path):
    write = READ + 'df.where("{}").write.mode("{}").csv("out/daily")\ndf.show()\nprint("done")'
    old = write.format("v > 1", "overwrite")
    assert compare(old, write.format("not v <= 1", "overwrite")).status == "proved"
    found = compare(old, write.format("v >= 1", "overwrite")).counterexample
    assert [row[1] for row in found.inputs[0]] == [1]
    assert compare(old, write.format("v > 1", "append")).status == "refuted"
    assert compare(old, old.replace("done", "ready")).status == "refuted"
    assert not (tmp_path / "out").exists()


@pytest.mark.campaign
def test_a_sample_gives_the_columns_and_collected_rows_are_a_bag(compare, tmp_path):
    (tmp_path / "in.csv").write_text("k,v\na,1\nb,2\n")
    read = 'df = spark.read.csv("in.csv", header=True, inferSchema=True)\n'
    old = read + 'print(df.groupBy("k").agg(F.max("v").alias("v")).collect())'
    assert compare(old, old.replace('F.max("v")', 'F.max(F.col("v"))')).status == "tested"
    assert compare(old, old.replace("F.max", "F.min")).status == "refuted"
    with pytest.raises(FlowlawError, match="different options"):
        compare(old, old.replace(", inferSchema=True", ""))


def test_shown_rows_count_where_nothing_is_written(compare):
    assert compare(READ + "df.show()", READ + "df.distinct().show()").status == "refuted"


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, start=START):
        (tmp_path / "job.py").write_text(start + text)
        return flowlaw.partition_independent("job.py", examples=40)

    return run


def test_a_printed_count_does_not_hide_what_is_shown(check):
    rows = 'df = spark.createDataFrame([("a", 1), ("a", 2)], "k string, v int")\n'
    found = check(rows + 'print(df.count())\ndf.dropDuplicates(["k"]).show()').counterexample
    assert found.where.line == 6 and "dropDuplicates" in found.law


@pytest.mark.campaign
def test_a_report_has_the_line_of_a_query_and_only_the_lines_that_differ(check):
    verdict = check(READ + 'print("begin", df.count())\ntop = df.sort("v")\nprint(top.take(1))')
    assert verdict.counterexample.where.line in (6, 7) and "begin" not in str(verdict)


@pytest.mark.campaign
def test_a_long_range_stands_for_any_of_its_rows(check):
    groups = 'df = spark.range(10**9).groupBy((F.col("id") % 3).alias("k")).count()\n'
    verdict = check(groups + 'df.sort("k").show()')
    assert verdict.proved and "range(0, 1000000000)" in verdict.left_out[0]
    assert check(groups + "df.select(F.rand()).show()").refuted
    assert not check("spark.range(0, 10**9, 1, 1).select('id', F.randn(7)).show()").refuted
    with pytest.raises(FlowlawError, match="on a few rows of range"):  # on all, no counts may tie
        check(groups + 'df.sort("count").show()')


@pytest.mark.campaign
def test_the_clock_in_a_dict_is_left_out_and_the_rest_is_judged(check):
    report = READ + (
        "import json, time\nstart = time.time()\nfacts = {{'at': start, 'v': {}}}\n"
        "facts['took'] = time.time() - start\njson.dump(facts, open('facts.json', 'w'), indent=1)"
    )
    assert check(report.format("df.count()")).left_out == ("a value from the clock",)
    assert check(report.format("df.take(1)")).refuted


def test_a_script_does_not_sleep_and_a_rounded_duration_is_left_out(check):
    timed = "def timed():\n    start = time.time(); time.sleep(60); return time.time() - start\n"
    verdict = check(f"import time\n{timed}spark.range(2).show()\nprint(round(timed()))")
    assert verdict.left_out[0].startswith("a line that differs from run to run")


@pytest.mark.campaign
def test_rows_of_one_key_reach_one_task(check):
    keys = ".rdd.mapPartitions(lambda rows: {row.k for row in rows}).count())"
    rows = 'print(spark.createDataFrame([(1,), (2,), (1,), (2,)], "k int")'
    assert check(rows + '.repartition("k")' + keys).status == "tested"
    assert check(rows + ".repartition(2)" + keys).refuted


def test_a_script_that_only_logs_its_result_is_no_pass(check):
    logs = READ + 'import logging\ntitle = "done"\nlogging.info(n := df.count())\nprint(title{})'
    with pytest.raises(FlowlawError, match="only logs"):
        check(logs.format(""))
    assert not check(logs.format(", n")).refuted


def test_of_several_sorts_the_one_with_ties_is_blamed(check):
    rows = 'df = spark.createDataFrame([("a", 1), ("b", 1)], "k string, v int")\n'
    assert check(rows + 'df.sort("k").show()\ndf.sort("v").show()').counterexample.where.line == 6


def test_a_notebook_cell_in_another_language_is_not_passed_over(check):
    cells = [
        "# MAGIC %md\n# MAGIC %sql is next",
        "spark.range(2).show()",
        "# MAGIC %sql DROP TABLE t",
    ]
    start, cut = "# Databricks notebook source\n", "\n\n# COMMAND ----------\n\n"
    assert not check(cut.join(cells[:2]), start).refuted
    with pytest.raises(FlowlawError, match=r"job.py:11: a cell of %sql"):
        check(cut.join(cells), start)


def test_a_connector_goes_by_its_table_and_shows_no_secret(compare):
    write = READ + 'df.write.format("mongodb").mode("append").option("collection", "out")'
    write += '.option("uri", "mongodb://me:{}@{}/db").save()'
    old = write.format("hush", "live")
    assert compare(old, write.format("new", "live")).proved
    moved = compare(old, write.format("hush", "staging"))
    assert moved.refuted and "hush" not in str(moved)


def test_a_table_with_no_columns_asks_for_them(compare):
    with pytest.raises(FlowlawError, match="--schema"):
        compare(*['spark.table("t").show()'] * 2)


def test_text_that_is_read_back_has_lost_its_empty_strings(compare):
    old = READ + 'df.write.csv("mid")\n{}.write.saveAsTable("out")'
    verdict = compare(old.format("df"), old.format('spark.read.csv("mid", df.schema)'))
    assert verdict.status == "refuted"


@pytest.mark.campaign
def test_merges(compare):
    sql = 'spark.sql("merge into t using s on t.k = s.k when matched then update set v = s.v")'
    api = (
        "from delta.tables import DeltaTable\n"
        'DeltaTable.forName(spark, "t").merge(spark.table("s"), "t.k = s.k")'
        '.whenMatchedUpdate({}set={{"v": "s.v"}}).execute()'
    )
    assert compare(sql, api.format(""), *TABLES).status in ("proved", "tested")
    assert compare(sql, api.format('"s.v != t.v", '), *TABLES).status == "refuted"


def test_the_options_of_a_functions_reader_count():
    def reading(**options):
        return lambda spark: spark.read.csv("in.csv", header=True, **options).where("v > '10'")

    table = flowlaw.table("v int", name="in.csv")
    with pytest.raises(FlowlawError, match="different options"):
        flowlaw.equivalent(reading(), reading(nullValue="0"), table)
    texts = flowlaw.equivalent(reading(), lambda spark: reading()(spark).where("v < '2'"), table)
    assert texts.status == "refuted"


def test_the_order_of_writes_counts(compare):
    write = 'df.write.partitionBy("k")'
    write += '.option("partitionOverwriteMode", "dynamic").parquet("o", "{}")\n'
    add, replace = write.format("append"), write.format("overwrite")
    assert compare(READ + add + replace, READ + replace + add).status == "refuted"


def test_a_table_in_another_database_is_another_table(compare):
    write = 'spark.table("t").write.jdbc("jdbc:postgresql://{}/shop?password={}", "out", "append")'
    old = write.format("live", "hush")
    assert compare(old, write.format("live", "new"), *TABLES[:1]).status == "proved"
    moved = compare(old, write.format("staging", "hush"), *TABLES[:1])
    assert moved.refuted and "hush" not in str(moved)
    read = 'spark.read.jdbc("jdbc:postgresql://{}/shop", "t")'
    missing = f'{read.format("live")}.exceptAll({read}).write.csv("out")'
    with pytest.raises(FlowlawError, match="options"):
        compare(missing.format("live"), missing.format("staging"), *TABLES[:1])


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("steps", "whole", "is_same"),
    [
        (["overwrite k = 'a'", "overwrite k = 'b'"], "k IN ('a', 'b')", True),
        (["overwrite v = 1", "overwrite v = 2"], "v IN (1, 2)", False),
        (["append v = 1", "overwrite v > 0"], "v > 0", True),
        (["append v = 1", "overwrite v > 1"], "v > 1", False),
        (["overwrite v = 1", "append v = 2"], "v IN (1, 2)", False),
    ],
)
def test_overwrites_of_partitions_count_by_their_effect(compare, steps, whole, is_same):
    def script(*steps):
        write = 'df.where("{1}").write.partitionBy("k").parquet("o", "{0}")\n'
        start = 'spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")\n'
        return READ + start + "".join(write.format(*x.split(" ", 1)) for x in steps)

    assert compare(script(*steps), script(f"overwrite {whole}")).refuted != is_same


@pytest.mark.campaign
@pytest.mark.parametrize("action", ["show()", 'write.save("o", "xml")'])
def test_a_time_is_shown_in_the_zone_of_the_session(compare, action):
    show = f'spark.table("t").{action}'
    zone = 'spark.conf.set("spark.sql.session.timeZone", "Japan")\n'
    assert not compare(show, zone + show, flowlaw.table("at timestamp", name="t")).proved
    assert compare(show, zone + show, flowlaw.table("n int", name="t")).proved


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("write", "is_same"),
    [
        ('insertInto("s")', True),
        ('saveAsTable("s", mode="append")', True),
        ('saveAsTable("new", mode="append")', False),
        ('insertInto("s", overwrite=True)', False),
    ],
)
def test_a_write_of_no_rows_may_have_no_effect(compare, write, is_same):
    start = 'df = spark.table("t")\n'
    guarded = f"{start}if not df.isEmpty(): df.write.{write}"
    assert compare(f"{start}df.write.{write}", guarded, *TABLES).refuted != is_same


@pytest.mark.campaign
def test_a_condition_to_replace_may_be_spelled_otherwise(compare):
    write = READ + 'df.write.save("o", "delta", "overwrite", replaceWhere="{}")'
    assert compare(write.format("v=1"), write.format("(v == 1)")).proved
    assert compare(write.format("v=1"), write.format("v=2")).refuted
    assert not compare(write.format("k='v'"), write.format("k=v")).proved


def test_a_script_is_quoted_as_it_is_now(compare):
    for sign in (">", "!="):
        found = compare(READ + "df.show()", READ + f"df.where('v {sign} 1').show()")
        assert f"v {sign} 1" in str(found)


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("start", "format", "option"),
    [
        ('spark.conf.set("spark.sql.session.timeZone", "Etc/UTC")\n', "csv", ""),
        ("", "csv", 'timeZone="UTC"'),
        ("", "json", "ignoreNullFields=False"),
        ("", "delta", "optimizeWrite=True"),
    ],
)
def test_a_setting_that_changes_no_file_is_no_difference(compare, start, format, option):
    write = f'spark.table("t").write.save("o", "{format}", {{}})'
    table = flowlaw.table("at timestamp not null", name="t")
    assert not compare(write.format(""), start + write.format(option), table).refuted


@pytest.mark.campaign
@pytest.mark.parametrize("mode", ["PERMISSIVE", "FAILFAST", "DROPMALFORMED"])
def test_a_cache_parses_all_columns(compare, mode):
    read = f'spark.read.csv("s3://b/c", "k int, v int", mode="{mode}")'
    scripts = (f'{read}{step}.select("k").write.parquet("o")' for step in ("", ".cache()"))
    assert compare(*scripts).proved == (mode == "PERMISSIVE")
