"""`--replay spark` and `--emit-test` for counterexamples on tables."""

import json
import subprocess
import sys

import pytest

JOBS = """
    from pyspark.sql import functions as F

    ORDERS = "shop long not null, cents int, placed timestamp"

    def counted(orders):
        return orders.groupBy("shop").agg(F.count("*").alias("n"), F.max("placed"))

    def priced(orders):
        return orders.groupBy("shop").agg(F.count("cents").alias("n"), F.max("placed"))

    def one_each(orders):
        return orders.dropDuplicates(["shop"])

    def numbered(orders):
        return orders.select("shop", F.monotonically_increasing_id())

    def saved(orders):
        orders.dropDuplicates(["shop"]).write.parquet("out")
    """
TABLE = "--input=table(ORDERS)"
DIFFERENCE = ("equiv", "jobs.py:counted", "jobs.py:priced", TABLE)
TIE = ("check", "jobs.py:one_each", TABLE)
IDS = ("check", "jobs.py:numbered", TABLE)
QUERIES = ("equiv", "old.sql", "new.sql", "--schema=schema.sql", "--ignore-order")


@pytest.fixture(autouse=True)
def files(write):
    write("jobs.py", JOBS)
    write("schema.sql", "CREATE TABLE orders (shop INT NOT NULL, price DECIMAL(5, 2));")
    write("old.sql", "SELECT shop FROM orders WHERE price > 1 OR price <= 1")
    write("new.sql", "SELECT shop FROM orders")


def replayed(flowlaw_cli, *words):
    status, out, err = flowlaw_cli(*words, "--json", "--timeout=60")
    assert status == 1, err
    return json.loads(out)["replay"]


def summary_of(chosen):
    command = [sys.executable, "-m", "pytest", "-q", "-k", chosen, "test_emitted.py"]
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize("words", [DIFFERENCE, TIE, IDS, QUERIES])
def test_spark_confirms_a_counterexample(spark_context, flowlaw_cli, monkeypatch, words):
    monkeypatch.setattr(spark_context, "_temp_dir", None)  # a folder that a command may write in
    replay = replayed(flowlaw_cli, *words, "--replay=spark")
    assert replay["status"] == "reproduced", replay
    assert all(run["native"] for run in replay["runs"])


def test_a_job_that_writes_is_not_replayed(flowlaw_cli, tmp_path):
    replay = replayed(flowlaw_cli, "check", "jobs.py:saved", TABLE, "--replay=spark")
    assert replay["status"] == "not replayed" and "writes" in replay["message"]
    assert not (tmp_path / "out").exists()


def test_only_spark_replays_tables(flowlaw_cli):
    assert "only on spark" in replayed(flowlaw_cli, *TIE, "--replay=dask")["message"]


@pytest.mark.campaign
@pytest.mark.parametrize(
    "words, file, fault, cure",
    [
        (DIFFERENCE, "jobs.py", 'F.count("cents")', 'F.count("shop")'),
        (TIE, "jobs.py", 'dropDuplicates(["shop"])', "distinct()"),
        (QUERIES, "old.sql", "OR price <= 1", "OR price <= 1 OR price IS NULL"),
    ],
)
def test_an_emitted_test_fails_until_the_cure(flowlaw_cli, tmp_path, words, file, fault, cure):
    (tmp_path / "test_emitted.py").write_text(flowlaw_cli(*words, "--emit-test")[1])
    before = summary_of("stand-in or not these_rows")
    assert "2 failed" in before and "assert first == second" in before and "REFUTED" in before
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(fault, cure))
    assert "1 passed" in (after := summary_of("stand-in")), after


def test_an_emitted_test_runs_on_real_spark(pyspark, flowlaw_cli, tmp_path):
    (tmp_path / "test_emitted.py").write_text(flowlaw_cli(*DIFFERENCE, "--emit-test")[1])
    summary = summary_of("these_rows")
    assert "2 failed" in summary and summary.count(">       assert first == second") == 2, summary
