"""Nets, claims, contracts, large runs and engines, for jobs of DataFrames."""

import time
from collections import Counter

import pytest

import flowlaw
from flowlaw import FlowlawError, sql, table
from flowlaw.checkers.driver.large_runs import LargeRun
from flowlaw.checkers.edits.observations import kills
from flowlaw.checkers.options import Options
from flowlaw.generators.trace.tables import source_of
from flowlaw.spec.jobs.job import Job

ORDERS = table("id long not null, shop long, cents int", unique="id")
NAMED = table("id long not null, shop long, cents int", name="orders")
FEW = {"examples": 60}


def paid(orders):
    return orders.where("cents > 0")


def revenue(orders):
    return paid(orders).groupBy("shop").sum("cents").toDF("shop", "total")


def test_a_net_has_the_calls_with_their_lines():
    def job(orders):
        kept = paid(orders)
        for _ in range(3):
            kept = kept.distinct()
        return kept.join(orders.select("id"), "id"), orders.rdd.map(len).count()

    program = flowlaw.capture(job, ORDERS)
    assert f"test_table_tools.py:{paid.__code__.co_firstlineno + 1}" in str(program)
    net = program.net()
    assert {"where", "t_iterative", "distinct", "join", "rdd", "map", "count"} < {*net.transitions}
    assert net.check("well_formed").proved


def test_a_net_names_what_is_written():
    def job(orders):
        paid(orders).write.saveAsTable("paid")
        orders.write.parquet("all")

    assert flowlaw.capture(job, ORDERS).net().places == ("orders", "d1", "paid", "all")


def test_a_parameter_gets_the_table_of_its_name(write, flowlaw_cli):
    schema = write("tables.sql", "CREATE TABLE a (x INT PRIMARY KEY); CREATE TABLE b (x INT)")
    file = write("jobs.py", "def job(b, a): return a.distinct()\ndef same(b, a): return a")
    assert flowlaw_cli("equiv", f"{file}:job", f"{file}:same", "--schema", schema)[0] == 0


def test_a_net_of_sql_has_its_clauses():
    query = sql("SELECT shop FROM orders WHERE cents > 0 GROUP BY shop HAVING count(*) > 1")
    net = flowlaw.capture(query, NAMED).net()
    assert net.transitions == ("WHERE", "GROUP BY", "HAVING", "SELECT")


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        (lambda rows, _: all(x.shop is None or x.shop < 1 or x.shop >= 1 for x in rows), "proved"),
        (lambda rows, _: len({x.shop for x in rows}) == len(rows), "proved"),
        (lambda rows, given: {x.shop for x in rows} <= {x["shop"] for x in given}, "proved"),
        (lambda rows, _: all(x.shop < 1 or x.shop >= 1 for x in rows), "refuted"),
        (lambda rows, given: len(rows) == len(given), "refuted"),
        (lambda rows, _: all(x.total != 123_456_789 for x in rows), "refuted"),
        (lambda rows, _: sorted(map(repr, rows)) is not None, "tested"),
    ],
)
def test_claims(claim, status):
    assert flowlaw.holds(revenue, claim, ORDERS, timeout=60, **FEW).status == status


def test_a_job_that_may_fail_has_no_proved_claim():
    def job(orders):
        return orders.selectExpr("id", "1 / (hash(id) - 123456) AS share")

    verdict = flowlaw.holds(job, lambda rows, given: len(rows) == len(given), ORDERS, **FEW)
    assert verdict.status == "tested" and "may fail" in verdict.reason


@pytest.mark.parametrize(("mode", "status"), [("overwrite", "proved"), ("append", "refuted")])
def test_a_write_keeps_the_key_of_its_table(mode, status):
    def load(spark):
        spark.table("orders").select("id").distinct().write.mode(mode).saveAsTable("ids")

    ids = table("id long not null", name="ids", unique="id")
    assert flowlaw.contracts(load, NAMED, ids, timeout=60).status == status


def test_a_large_run_finds_what_needs_many_rows():
    def capped(orders):
        return orders.groupBy("shop").count().where("count < 3 * 4 * 5")

    def whole(orders):
        return orders.groupBy("shop").count()

    jobs = [Job(whole), Job(capped)]
    for job in jobs:
        job.prepare([ORDERS])
    run = LargeRun(jobs, [ORDERS], Options(rows=150), with_reference=False)
    layout, _ = next(run.suspects(source_of(jobs[1], [ORDERS]), time.monotonic() + 600))
    assert max(Counter(shop for _, shop, _ in layout.records[0]).values()) >= 60


def test_numpy_agrees_on_a_job_of_tables():
    verdict = flowlaw.engines_agree(revenue, ORDERS, rows=200, timeout=60, **FEW)
    assert verdict.status == "tested" and "reached 200 rows" in verdict.reason
    with pytest.raises(FlowlawError, match="do not run on dask"):
        flowlaw.engines_agree(revenue, ORDERS, engines=["dask"])


def test_no_test_asserts_what_a_tie_decides():
    def any_row(orders):
        return orders.dropDuplicates(["shop"])

    jobs, rows = [Job(any_row), Job(lambda orders: orders)], [[(1, 7, 1), (2, 7, 2)]]
    for job in jobs:
        job.prepare([ORDERS])
    assert {kill.look.columns for kill in kills(*jobs, [ORDERS], rows)} == {("shop",)}


def test_a_live_session_runs_the_job_with_its_own_views(spark_session):
    live = spark_session.sql("SELECT * FROM VALUES (1, 7, 2), (2, 7, 3) AS t(id, shop, cents)")
    assert flowlaw.run(revenue, live) == [(7, 5)]
    live.createOrReplaceTempView("orders")
    query = sql("SELECT count(*) FROM orders JOIN shops USING (shop)")
    assert flowlaw.run(query, tables={"shops": {"shop": [7, 8]}}, engine=spark_session) == [(2,)]
    assert not spark_session.catalog.tableExists("shops")
    with pytest.raises(FlowlawError, match="can be named orders"):
        flowlaw.run(query, tables={"orders": live}, engine=spark_session)


@pytest.mark.engine
def test_a_check_makes_a_udf_beside_a_live_session(spark_session):
    from pyspark.sql import functions as F

    def job(orders):
        return orders.select(F.udf(lambda n: n is None, "boolean")("shop"))

    assert not flowlaw.partition_independent(job, ORDERS, examples=5).refuted


def test_a_job_that_asks_its_rdd_for_emptiness_is_proved():
    def guarded(step):
        return lambda orders: None if orders.rdd.isEmpty() else step(orders)

    def twice(orders):
        return paid(paid(orders))

    assert flowlaw.equivalent(guarded(paid), guarded(twice), ORDERS, timeout=60).proved
