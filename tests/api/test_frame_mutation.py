"""Mutation runs on DataFrames, from tests that start their own session to the tests to add."""

import json
import subprocess
import sys

import pytest

JOBS = """
from datetime import date

from pyspark.sql import functions as F

class Report:
    def __init__(self, least):
        self.least = least

    def large(self, orders, strict=False):
        kept = orders.filter(F.col("cents") > self.least).withColumn("day", F.lit(date.today()))
        return kept.select("shop", "day") if strict else kept.select("day", "shop")
"""
QUERY = "select shop from orders\norder by shop"
TESTS = """
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

from jobs import Report

@pytest.fixture
def session():
    return SparkSession.builder.getOrCreate()

def orders(session):
    return session.createDataFrame([(1, 9, "x"), (2, 1, "y")], "shop int, cents int, note string")

def test_large(session):
    assert [row.shop for row in Report(5).large(orders(session)).collect()] == [1]

def test_query(session):
    orders(session).createOrReplaceTempView("orders")
    assert session.sql(Path("shops.sql").read_text()).count() == 2
"""


@pytest.fixture(autouse=True)
def project(write, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "flowlaw.pytest_plugin")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    write("jobs.py", JOBS)
    write("shops.sql", QUERY)
    write("test_jobs.py", TESTS)


def mutated():
    words = ["mutate", "jobs:Report.large", "shops.sql", "--stand-in", "--json", "--timeout=60"]
    done = subprocess.run([sys.executable, "-m", "flowlaw", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    runs = json.loads(done.stdout)["runs"]
    return [x for run in runs for x in run["mutants"] if x["status"] != "removed"]


@pytest.mark.campaign
def test_the_written_tests_kill_every_survivor(write):
    alive = [mutant for mutant in mutated() if mutant["status"] != "killed"]
    assert {mutant["status"] for mutant in alive} == {"killable"}
    tests = {mutant["after"]: mutant["test"] for mutant in alive}
    boundary = tests["F.col('cents') >= self.least"]
    assert "Report(least=5).large(orders)" in boundary and "(session)" in boundary
    assert "'shop int, cents int'" in boundary
    assert "is None for row" in tests["F.lit(None).cast('date')"]  # no test can name today
    assert "for step in (1, -1)" in tests["(deleted)"]

    written = (x["test"].replace("_kills_", f"_{n}_") for n, x in enumerate(alive))
    write("test_jobs.py", "\n".join([TESTS, *written]))
    assert {mutant["status"] for mutant in mutated()} == {"killed"}
