"""Mutants of DataFrame and SQL jobs: what is shown, and that it is what runs."""

import pytest

import flowlaw
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference, execute

ORDERS = flowlaw.table("shop long, day int, cents int")
SHOPS = flowlaw.table("shop long, day int, region string")
JOBS = """
from pyspark.sql import Window
from pyspark.sql import functions as sf

def paid(df):
    return df.filter((sf.col("cents") > 0) & sf.col("day").isNotNull())

def report(orders, shops):
    window = Window.partitionBy("region").orderBy(sf.desc("total")).rowsBetween(-1, 0)
    return (
        paid(orders)
        .join(shops, ["shop", "day"], "left")
        .groupBy("region", "shop")
        .agg(sf.sum("cents").alias("total"))
        .withColumn("moving", sf.max("total").over(window))
    )

def above(least):
    return lambda orders: orders.where(sf.col("cents") >= least).unionByName(orders)

def by_text(orders, least):
    orders.createOrReplaceTempView("orders")
    return orders.sparkSession.sql(f"select shop from orders where cents > {least}")
"""


@pytest.fixture
def jobs(write):
    return flowlaw.load(write("jobs.py", JOBS))


def changes(found):
    return {(x.operator, x.after): x for x in found}


def rows(mutant, *records):
    inputs = mutant.program.inputs
    outcome = execute(mutant.job, inputs, Reference(Layout([some] for some in records)))
    return sorted(map(tuple, outcome.records), key=repr)


def test_each_fault_is_shown_in_the_users_own_calls(jobs):
    found = changes(flowlaw.mutants(jobs.report, ORDERS, SHOPS))
    ordered = "Window.partitionBy('region').orderBy(sf.desc('total'))"
    assert {
        ("CBR", "sf.col('cents') >= 0"): 5,
        ("COD", "sf.col('cents') > 0"): 5,
        ("NHR", "sf.col('day').isNull()"): 5,
        ("WPD", "Window.partitionBy()"): 8,
        ("WOR", "sf.asc('total')"): 8,
        ("WFR", f"{ordered}.rowsBetween(-2, 0)"): 8,
        ("JTR", "df.join(shops, ['shop', 'day'], 'inner')"): 11,
        ("JKD", "df.join(shops.drop('day'), ['shop'], 'left')"): 11,
        ("ATR", "sf.avg('cents')"): 13,
        ("MTR", "sf.lit(0).cast('bigint')"): 14,
    }.items() <= {key: mutant.line for key, mutant in found.items()}.items()
    data = [(1, 1, 0), (1, 2, 5)], [(1, 2, "north")]
    assert rows(found["CBR", "sf.col('cents') >= 0"], *data) == [
        ("north", 1, 5, 5),
        (None, 1, 0, 0),
    ]
    assert rows(found["ATR", "sf.avg('cents')"], *data) == [("north", 1, 5.0, 5.0)]


def test_a_closure_is_mutated_even_if_it_loses_its_variable(jobs):
    found = changes(flowlaw.mutants(jobs.above(3), ORDERS))
    assert rows(found["UTD", "orders"], [(1, 1, 0)]) == [(1, 1, 0)] * 2
    assert flowlaw.equivalent(
        jobs.above(3), found["UPR", "df.union(orders)"].program, ORDERS
    ).proved


def test_sql_that_is_built_in_each_call_is_mutated_in_each(jobs):
    found = flowlaw.mutants(jobs.by_text, ORDERS, flowlaw.param(int))
    (boundary,) = (mutant for mutant in found if mutant.operator == "CBR")
    assert rows(boundary, [(1, 1, 77)], [77]) == [(1,)]
    assert rows(boundary, [(1, 1, 77)], [78]) == []


@pytest.mark.parametrize(
    ("text", "operator", "afters"),
    [
        ("select a from t where b between 1 and 2", "CBR", ["(b > 1 and", "and b < 2)"]),
        ("SELECT a, b, COUNT(*) FROM t GROUP BY a, 2", "GCD", ["MAX(a) AS a, b", "a, MAX(b) AS b"]),
        ("SELECT t.a FROM t JOIN t u ON t.a = u.a AND t.b = u.b", "JKD", ["ON t.b", "= u.a"]),
        ("SELECT a FROM t WHERE 'x < y' <> 'it''s' OR a < 1", "CBR", ["OR a <= 1"]),
        ("SELECT a, b FROM t UNION SELECT a, b FROM t", "UPR", ["SELECT b, a"]),
        ("SELECT COALESCE(a + 1, 0) * 2 FROM t", "NHR", ["(a + 1) * 2"]),
        ("SELECT SUM(a) OVER (ORDER BY b) FROM t", "WFR", ["CURRENT ROW)", "FOLLOWING)"]),
        # Without its order, Spark would reject the rank.
        ("SELECT RANK() OVER (ORDER BY b) FROM t", "WOR", ["ORDER BY b DESC)"]),
    ],
)
def test_sql_keeps_the_users_own_text(text, operator, afters):
    found = flowlaw.mutants(flowlaw.sql(text), flowlaw.table("a int, b int", name="t"))
    own = [mutant for mutant in found if mutant.operator == operator]
    assert [mutant.before for mutant in own] == [text] * len(afters)
    assert all(part in mutant.after for part, mutant in zip(afters, own, strict=True))
