"""Rewrites of DataFrame jobs, of scripts and of Beam pipelines."""

import ast
import linecache
import runpy
from dataclasses import replace
from pathlib import Path

import pytest

import flowlaw
from flowlaw.checkers.edits.drafts import Draft
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.scripts import Lifted
from flowlaw.generators.rewriting import traffic
from flowlaw.generators.rewriting.sources import ScriptSource
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.spark_imports import imports_redirected

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
TABLES = flowlaw.tables(EXAMPLES / "naive_frames.sql")
BRIEF = {"examples": 5, "timeout": 120}
with imports_redirected():
    from pyspark.sql import functions as F

    NAIVE = runpy.run_path(str(EXAMPLES / "naive_frames.py"))


def proposed(program):
    """Return what the rules propose, unproved, and why they leave some Python."""
    inputs = (job := Job(program)).inputs(TABLES)
    layout = next(traffic.workloads(job, inputs, 0))
    draft = Draft(job, inputs, Options(), layout, has_queries=True)
    proposals, obstacles = draft.proposed(draft.source)
    return [x.after for x in proposals], [x.message for x in obstacles]


@pytest.mark.parametrize(
    ("name", "after"),
    [
        ("net_revenue", "F.coalesce('cents', F.lit(0)) - F.when(F.col('payment') == 'card', 30)"),
        ("items_per_shop", ".groupBy('shop').agg(F.sum('items').alias('items'))"),
        ("share_of_shop", ".withColumn('total', F.sum('items').over(Window.partitionBy('shop')))"),
        ("shop_report", """F.sum(F.when(F.expr("payment = 'card'"), F.col('cents')))"""),
        ("extremes", "orders.where((F.col('items') == 1) | (F.col('items') > 8))"),
        ("card_orders", ".select('id', 'cents')"),
        ("first_orders", "spark.table('orders')"),
        ("has_cash", ".where(F.col('payment') == 'cash').isEmpty()"),
        ("items_sold", ".select('items').rdd.map("),
    ],
)
def test_each_rule_proposes_its_edit(name, after):
    assert after in proposed(NAIVE[name])[0][-1]


def test_a_window_keeps_out_the_null_keys_that_the_join_dropped():
    every = flowlaw.rewrites(NAIVE["latest_orders"], *TABLES, **BRIEF)
    (found,) = every.conditional
    assert not every and "may be slower" in str(every)
    assert 'orders.where(F.col("customer").isNotNull())' in found.after
    assert (found.work_before.shuffles, found.work_after.shuffles) == (3, 1)
    assert max(map(len, found.source.splitlines())) <= 100


def test_a_sort_that_a_reader_sees_or_that_spark_drops_is_left():
    def job(spark):
        in_order = spark.table("orders").orderBy("minute")
        return in_order.select("id"), in_order.groupBy("shop").count()

    assert proposed(job) == ([], [])


def test_readings_are_not_merged_across_a_cache():
    def job(spark):
        orders = spark.table("orders")
        most = orders.select(F.max("items")).collect()[0][0]
        count = orders.count()
        return most, count, orders.cache().count(), orders.count()

    inputs = (job := Job(job)).inputs(TABLES)
    draft = Draft(job, inputs, Options(), next(traffic.workloads(job, inputs, 0)), True)
    merged = [[*x.preludes.values()] for x in draft.proposed(draft.source)[0]]
    assert merged[0] == ["most, count = orders.agg(F.max('items'), F.count('*')).first()"]


def test_a_value_that_may_change_is_not_written_out():
    def job(spark, least=3, fees=(1, 2)):
        orders = spark.table("orders").where(F.udf(lambda n: n > least, "boolean")("items"))
        return orders.where(F.udf(lambda n: n in fees, "boolean")("items"))

    afters, obstacles = proposed(job)
    assert afters == ["F.col('items') > F.lit(least)"]
    assert obstacles == ["`fees` is no literal constant, so its value cannot be written out"]


@pytest.mark.campaign
def test_an_edit_that_hides_a_failure_is_no_suggestion():
    def job(spark):
        return spark.table("orders").select(F.udf(lambda text: text.upper())("payment"))

    found = flowlaw.rewrites(job, *TABLES, **BRIEF)
    (rejected,) = found.rejected
    assert found == [] and str(rejected).startswith("hides a failure")
    assert "(payment) is not null" in str(rejected.where_it_returns)


@pytest.mark.campaign
def test_a_number_that_outgrows_its_column_costs_no_proof():
    def job(spark):
        return spark.table("orders").rdd.map(lambda row: (row.id * 2,)).toDF(["twice"])

    (rejected,) = flowlaw.rewrites(job, *TABLES, examples=40, timeout=120).rejected
    assert rejected.where_it_returns.proved


@pytest.mark.campaign
def test_python_is_sent_one_column_that_may_be_null():
    def job(spark):
        return spark.table("orders").rdd.map(lambda row: row.payment).collect()

    assert '.select("payment").rdd' in flowlaw.rewrites(job, *TABLES, **BRIEF)[0].after


SCRIPT = """
    from pyspark.sql import SparkSession
    from pyspark.sql.functions import col

    spark = SparkSession.builder.getOrCreate()
    orders = spark.table("orders")
    print(f"{orders.count()} orders")
    large = orders.where(col("items") * 7 > 64_001).count()
    print(large, "large", max([0, *(row.items for row in orders.collect())]))
"""


def test_a_script_that_reads_rows_is_proved_by_the_edited_lines(write):
    (found,) = flowlaw.rewrites(write("report.py", SCRIPT), *TABLES, **BRIEF)
    assert found.verdict.method == "the edited lines alone"
    assert "from pyspark.sql import functions as F\n" in found.source
    assert "count_1, large = orders.agg(" in found.source


def test_lines_between_which_a_variable_changes_are_not_proved(write):
    text = """
        from pyspark.sql import SparkSession

        orders, least = SparkSession.builder.getOrCreate().table("orders"), 2_000_000_011
        print(orders.where(orders.cents * 7 % 99_991 == least).count())
        least = 5
        print(orders.where(orders.cents * 7 % 99_991 == least).count())
    """
    found = flowlaw.rewrites(write("report.py", text), *TABLES, examples=1, timeout=8)
    assert found == [] and len(found.rejected) == 1


def test_an_rdd_script_that_the_prover_cannot_read_gets_a_combiner(write):
    text = """
        from pyspark import SparkContext

        words = SparkContext().textFile("words.txt").map(lambda word: (word, eval("1")))
        words.groupByKey().mapValues(sum).saveAsTextFile("counts")
    """
    write("words.txt", "a\nb\n" * 20)
    (found,) = flowlaw.rewrites(write("count.py", text), **BRIEF)
    assert "words holds tuple[str, int]" in found.verdict.assumptions
    assert found.after.startswith("words.reduceByKey(lambda a, b: a + b)")


def test_the_prover_reads_an_edited_script_and_not_its_file(write):
    text = """
        from pyspark import SparkContext

        sizes = SparkContext().textFile("words.txt").map(len)
        sizes.filter(lambda n: n * n % 99_991 == 77_777).distinct().saveAsTextFile("rare")
    """
    write("words.txt", "a\n")
    source = ScriptSource.of(Script(write("rare.py", text)))
    edited = replace(source, text=source.text.replace(".distinct()", "")).script
    assert "distinct" not in ast.unparse(Lifted(edited, is_compared=True).tree)
    assert linecache.getlines(edited.path) == edited.text.splitlines(keepends=True)


def test_a_beam_edit_is_shown_as_beam(beam, write, flowlaw_cli):
    text = """
        import apache_beam as beam

        def totals(sales):
            return (
                sales
                | "Paid" >> beam.Filter(lambda sale: sale[1] > 0)
                | beam.GroupByKey()
                | beam.MapTuple(lambda shop, cents: (shop, sum(cents)))
            )
    """
    target = write("pipeline.py", text) + ":totals"
    words = "--api", "beam", "--input", "tuple[str, int]", "--examples", 5
    printed = flowlaw_cli("optimize", target, *words)[1]
    assert "  +         | beam.CombinePerKey(sum)\n  shuffles" in printed and "Paid" not in printed
