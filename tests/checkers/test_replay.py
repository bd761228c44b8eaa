"""`--replay`: a counterexample counts as reproduced only if the real engine showed it."""

import json
import os
import subprocess
import sys

import pytest

from flowlaw import Layout
from flowlaw.checkers.driver.subjects import try_out
from flowlaw.checkers.engines.replay_layouts import without_schedules
from flowlaw.checkers.options import Options
from flowlaw.programs import as_job
from flowlaw.spec.inputs.descriptions import dataset

SPARK_JOBS = """
    from pyspark import RDD
    from replay_shapes import Sale, stored

    def opening_balance(xs: RDD[int]):
        return xs.fold(100, lambda a, b: a + b)

    def every_sale(sales: RDD[Sale]):
        return stored(sales)

    def distinct_sales(sales: RDD[Sale]):
        return sales.filter(lambda sale: isinstance(sale, Sale)).distinct()

    def first_of_each(xs: RDD[int]):
        return xs.mapPartitions(lambda part: [list(part)[0]]).count() > 0

    def saving(xs: RDD[int]):
        xs.glom().saveAsTextFile("out")

    def total(xs: RDD[int]):
        return xs.sum()
"""
SHAPES = """
    from dataclasses import dataclass
    from pyspark import StorageLevel

    @dataclass(frozen=True)
    class Sale:
        cents: int

    def stored(data):
        return data.persist(StorageLevel.MEMORY_ONLY)
"""
DASK_JOBS = """
    import operator

    def opening_balance(xs):
        return xs.fold(operator.add, initial=100).compute()
"""
BEAM_JOBS = """
    import apache_beam as beam
    from engine_jobs import Sum

    class FromOpeningBalance(Sum, beam.CombineFn):
        def create_accumulator(self):
            return 100

    balances = beam.CombinePerKey(FromOpeningBalance())
    totals = beam.CombinePerKey(sum)

    def spark_totals(pairs):
        return pairs.reduceByKey(lambda a, b: a + b)
"""


@pytest.fixture
def spark_jobs(write, request, monkeypatch):
    if "spark_context" in request.fixturenames:
        # A command starts its own JVM. This one is shared to save time, so it needs a folder that
        # the command may write in.
        monkeypatch.setattr(request.getfixturevalue("spark_context"), "_temp_dir", None)
    write("replay_shapes.py", SHAPES)
    yield write("jobs.py", SPARK_JOBS)
    sys.modules.pop("replay_shapes", None)


@pytest.fixture
def replayed(flowlaw_cli):
    def run(*words):
        status, out, err = flowlaw_cli(*words, "--json", "--timeout=60")
        assert status == 1, err
        return json.loads(out)["replay"]

    return run


@pytest.mark.engine
def test_a_replay_starts_spark_and_imports_with_no_effect(pyspark, write):
    write("report.txt", "real")
    text = """
        import os
        os.remove("report.txt")

        def balance(xs):
            return xs.reduce(lambda a, b: a - b)
        """
    words = "check", write("job.py", text) + ":balance", "--input=int", "--replay=spark"
    done = subprocess.run([sys.executable, "-m", "flowlaw", *words], capture_output=True, text=True)
    assert "\nREPRODUCED" in done.stdout, done.stdout + done.stderr
    assert sorted(os.listdir()) == ["job.py", "report.txt"]


@pytest.mark.engine
def test_spark_is_given_empty_partitions_too(spark_context, spark_jobs, replayed):
    replay = replayed("check", "jobs.py:opening_balance", "--replay=spark")
    assert replay["status"] == "reproduced", replay
    for run in replay["runs"]:
        (partitions,) = run["layout"]
        assert run["native"] and not any(partitions)
        assert run["outcome"] == 100 * (len(partitions) + 1)


@pytest.mark.engine
def test_a_difference_replays_with_real_imports(spark_context, spark_jobs, flowlaw_cli):
    words = "equiv", "jobs.py:every_sale", "jobs.py:distinct_sales", "--timeout=60"
    status, out, _ = flowlaw_cli(*words, "--replay=spark")
    heading, _, every, distinct = out.splitlines()[-4:]
    assert status == 1 and heading.startswith("REPRODUCED"), out
    assert every.endswith("->  Sale(cents=0), Sale(cents=0)")
    assert distinct.endswith("->  Sale(cents=0)")


@pytest.mark.engine
def test_an_error_in_a_task_is_shown_as_the_users_own(spark_context, spark_jobs, replayed):
    replay = replayed("check", "jobs.py:first_of_each", "--replay=spark")
    assert replay["status"] == "reproduced", replay
    error = {"raises": "IndexError", "message": "list index out of range"}
    assert error in [run["outcome"] for run in replay["runs"]]


@pytest.mark.engine
def test_dask_runs_its_own_programs(dask_bag, write, replayed):
    write("bags.py", DASK_JOBS)
    replay = replayed(
        "check", "bags.py:opening_balance", "--input=int", "--api=dask", "--replay=dask"
    )
    assert replay["status"] == "reproduced" and all(run["native"] for run in replay["runs"]), replay


@pytest.mark.engine
def test_beam_makes_a_bundle_of_each_partition(beam, write, replayed):
    write("steps.py", BEAM_JOBS)
    replay = replayed(
        "check", "steps.py:balances", "--input=tuple[str, int]", "--api=beam", "--replay=beam"
    )
    assert replay["status"] == "reproduced", replay
    assert sorted(run["outcome"][0][1] for run in replay["runs"]) == [100, 200]


@pytest.mark.engine
def test_each_target_has_its_own_api(beam, write, flowlaw_cli):
    write("steps.py", BEAM_JOBS)
    words = "equiv", "steps.py:spark_totals", "steps.py:totals", "--input=tuple[str, int]"
    status, test, _ = flowlaw_cli(*words, "--api=spark,beam", "--emit-test", "--timeout=60")
    assert status == 0 and "api=('spark', 'beam')" in test


def test_there_are_no_more_apis_than_targets(spark_jobs, flowlaw_cli):
    status, _, err = flowlaw_cli("check", "jobs.py:total", "--api=spark,beam")
    assert status == 2 and "one for each target" in err


@pytest.mark.engine
def test_an_order_that_cannot_be_forced_is_no_reproduction(dask_bag, write, flowlaw_cli):
    write(
        "arrival.py",
        """
        def first_to_arrive(sc):
            pairs = sc.parallelize([(0, "a"), (0, "b")], 2)
            return pairs.reduceByKey(lambda a, b: a)
        """,
    )
    status, out, _ = flowlaw_cli(
        "check", "arrival.py:first_to_arrive", "--replay=dask", "--timeout=60"
    )
    assert status == 1 and "\nREPRODUCED" not in out
    assert "NOT REPRODUCED  dask cannot be forced into that merge order\n" in out
    assert out.partition("dask gave:")[2].count("->  (0, 'a')") == 2


@pytest.mark.parametrize("ordered", [False, True])
def test_other_partitions_stand_in_for_an_arrival_order(ordered):
    job = as_job(lambda pairs: pairs.reduceByKey(lambda a, b: a))
    inputs, partitions = [dataset(tuple[int, str], ordered=ordered)], [[(0, "a")], [(0, "b")]]
    trials = [try_out(job, inputs, Layout([partitions], schedule)) for schedule in range(9)]
    late = next(trial for trial in trials if trial.outcome.records == [(0, "b")])
    restated = without_schedules([trials[0], late], inputs, Options(timeout=60))
    if ordered:  # its pieces never change places
        assert restated is None
    else:
        assert [trial.layout.schedule for trial in restated] == [0, 0]
        assert [trial.outcome.records for trial in restated] == [[(0, "a")], [(0, "b")]]


def test_a_program_that_saves_is_not_replayed(spark_jobs, replayed, tmp_path):
    replay = replayed("check", "jobs.py:saving", "--replay=spark")
    assert replay["status"] == "not replayed" and "writes files" in replay["message"]
    assert not (tmp_path / "out").exists()


def test_a_script_is_not_replayed(write, replayed):
    write("lines.txt", "a\nb\n")
    write(
        "script.py",
        """
        from pyspark import SparkContext
        print(SparkContext().textFile("lines.txt").fold("-", str.__add__))
        """,
    )
    replay = replayed("check", "script.py", "--replay=spark")
    assert replay["status"] == "not replayed" and "Name a function" in replay["message"]


def test_without_a_refutation_nothing_is_replayed(spark_jobs, flowlaw_cli):
    status, out, _ = flowlaw_cli("check", "jobs.py:total", "--replay=flink", "--timeout=60")
    assert status == 0 and "REPRODUCED" not in out
