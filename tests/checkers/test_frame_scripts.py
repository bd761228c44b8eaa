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


def test_shown_rows_count_where_nothing_else_does(compare):
    assert compare(READ + "df.show()", READ + "df.distinct().show()").status == "refuted"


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
