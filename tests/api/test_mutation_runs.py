"""Mutation runs from end to end, each in a pytest of its own."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from flowlaw.semantics.sandbox import kernel

JOBS = """
def positives(xs):
    return xs.filter(lambda x: x > 0)

def largest(xs):
    return xs.reduce(max)
"""
WEAK = """
from jobs import positives

def test_weak(flowlaw_sc):
    assert positives(flowlaw_sc.parallelize([1, 2])).collect() == [1, 2]

def test_elsewhere():
    with open("elsewhere.log", "a") as log:
        log.write("ran")
"""
OWN_CONTEXTS = """
import unittest
import pytest
from pyspark import SparkContext
from pyspark.sql import SparkSession
from jobs import positives

shared = SparkContext("local[3]", "tests")
THREE = shared.parallelize(range(6)).getNumPartitions()

@pytest.fixture
def spark():
    session = SparkSession.builder.master("local").appName("tests").getOrCreate()
    yield session
    session.stop()

def test_masters(spark):
    assert (THREE, spark.sparkContext.parallelize(range(6)).getNumPartitions()) == (3, 1)

class Shared(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.sc = SparkContext.getOrCreate()
        cls.result = positives(cls.sc.parallelize([1, 1, -1])).collect()

    @classmethod
    def tearDownClass(cls):
        cls.sc.stop()

    def test_first(self):
        self.assertIsInstance(self.result, list)

    def test_second(self):
        self.assertEqual(self.result, [1, 1])
"""
# Its test waits for ever on the mutant that deletes the filter, and so does a child of the test.
HANGING = """
import os, subprocess, sys, time
from pathlib import Path
from jobs import positives

def test_waits(flowlaw_sc, tmp_path_factory):
    result = positives(flowlaw_sc.parallelize([1, 1, -1])).collect()
    if result == [1, 1, -1]:
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
        os.chdir(tmp_path_factory.getbasetemp())
        Path("draft").write_text(f"{os.getpid()} {child.pid}")
        Path("draft").rename("pids")
        time.sleep(100)
    assert result == [1, 1]
"""
MUTATE = [sys.executable, "-m", "flowlaw", "mutate"]


@pytest.fixture(autouse=True)
def project(write, monkeypatch):
    # Other plugins would only cost time.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "flowlaw.pytest_plugin")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)  # they may be another plugin's
    write("jobs.py", JOBS)


def mutate(*words):
    return subprocess.run([*MUTATE, "--timeout=60", *words], capture_output=True, text=True)


def run_pytest(*words):
    return subprocess.run([sys.executable, "-m", "pytest", *words], capture_output=True, text=True)


def results(text):
    (run,) = json.loads(text)["runs"]
    return run["mutants"]


def statuses(text):
    return {mutant["status"] for mutant in results(text)} - {"removed"}


def have_ended(pids):
    for _ in range(200):
        listed = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)
        if all(state.startswith(b"Z") for state in listed.stdout.split()):
            return True
        time.sleep(0.05)
    return False


@pytest.mark.campaign
def test_the_suggested_tests_kill_the_survivors(write):
    write("test_jobs.py", WEAK)
    first = mutate("jobs.py:positives", "--json", "--fail-under=100", "--html=report.html")
    assert first.returncode == 1, first.stderr
    assert "killable" in statuses(first.stdout)
    assert "survivors judged" in first.stderr
    assert "positives" in Path("report.html").read_text("utf-8")
    assert Path("elsewhere.log").read_text() == "ran"
    assert Path("jobs.py").read_text() == JOBS.lstrip()

    write("test_more.py", "\n".join(x["test"] for x in results(first.stdout) if x.get("test")))
    options = "--flowlaw-fail-under=100", "--flowlaw-json=report.json"
    second = run_pytest("--flowlaw-mutate=jobs:positives", *options)
    assert second.returncode == 0, second.stdout
    assert statuses(Path("report.json").read_text()) == {"killed"}


@pytest.mark.campaign
def test_a_proved_survivor_leaves_the_score_and_checks_see_mutants(write):
    write(
        "test_jobs.py",
        """
        import flowlaw, jobs

        def test_largest():
            def top(xs):
                return xs.reduce(lambda a, b: b if a < b else a)

            flowlaw.assert_equivalent(jobs.largest, top, int, require_proof=True)
        """,
    )
    done = mutate("jobs:largest", "--json", "--all-mutants", "--fail-under=100")
    assert done.returncode == 0, done.stderr
    assert statuses(done.stdout) == {"killed", "equivalent"}


@pytest.mark.campaign
def test_tests_that_start_their_own_spark_get_the_stand_in(write):
    write("pyspark.py", "raise ImportError('PySpark is not installed')")
    write("test_jobs.py", OWN_CONTEXTS)
    done = mutate("jobs:positives", "--stand-in", "--json")
    assert done.returncode == 0, done.stderr
    killers = {x["killed_by"] for x in results(done.stdout) if x["status"] != "removed"}
    assert killers == {"test_jobs.py::Shared::test_second"}


def test_mutants_see_no_state_of_other_runs(write):
    write(
        "test_jobs.py",
        """
        import functools, os
        from jobs import positives

        @functools.cache
        def result(sc):
            return positives(sc.parallelize([1, 1, -1])).collect()

        def test_cached(flowlaw_sc):
            if result(flowlaw_sc) != [1, 1]:
                os._exit(1)
        """,
    )
    assert statuses(mutate("jobs:positives", "--json", "--workers=1").stdout) == {"killed"}


# Each would make the tests fail for a later mutant, and only a mutant leaves it.
LEFTOVERS = {
    "none": ("False", "pass"),
    "list": ("SEEN['runs']", "SEEN['runs'].append(1)"),
    "library": ("os.curdir != '.'", "os.curdir = 'x'"),
    "variable": ("'LEFT' in os.environ", "os.environ['LEFT'] = '1'"),
    "file": ("os.path.exists('left')", "open('left', 'w').close()"),
    "view": ("spark.catalog.tableExists('left')", "spark.range(1).createTempView('left')"),
}


@pytest.mark.campaign
@pytest.mark.parametrize("kind", LEFTOVERS)
def test_mutants_share_a_process_until_one_leaves_something(write, kind):
    is_left, leave = LEFTOVERS[kind]
    write(
        "test_jobs.py",
        f"""
        import os
        from pyspark.sql import SparkSession
        from jobs import positives

        SEEN, spark = {{"runs": []}}, SparkSession.builder.getOrCreate()
        spark.catalog.listTables()

        def test_leaves():
            assert not ({is_left}), "left"
            if positives(spark.sparkContext.parallelize([1, 1, -1])).collect() != [1, 1]:
                {leave}
                raise ValueError(os.getpid())
        """,
    )
    done = mutate("jobs:positives", "--stand-in", "--json", "--workers=1", "--all-mutants")
    reasons = [x["reason"] for x in results(done.stdout)]
    assert len(reasons) > 2 and all(x.startswith("ValueError") for x in reasons)
    assert len(set(reasons)) == (1 if kind == "none" else len(reasons))


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("target", "more", "message"),
    [
        ("jobs:positives", "def test_wrong(): assert False", "fail with nothing mutated"),
        ("jobs:largest", "", "no passing test calls jobs:largest"),
        (
            "test_jobs:Job.run",
            "class Job:\n    def run(self, xs): pass\ndef test_run(): Job().run([])",
            "needs an instance",
        ),
        ("jobs:missing", "", "It has: positives, largest"),
        (
            "jobs:largest",
            "import jobs\ndef test_after(flowlaw_sc):\n"
            "    open('once', 'x').close()\n    jobs.largest(flowlaw_sc.range(3))",
            "test_after fails when it is run as for a mutant",
        ),
    ],
)
def test_refusals(write, target, more, message):
    write("test_jobs.py", WEAK + more)
    done = mutate(target)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.fixture
def pids(tmp_path_factory, monkeypatch):
    """The file in which a hanging mutant names its processes. It can write nowhere else."""
    folder = tmp_path_factory.mktemp("basetemp")
    monkeypatch.setenv("PYTEST_ADDOPTS", f"--basetemp={folder}")
    return folder / "pids"


WRITING = """
import os, shutil, sqlite3, subprocess
from jobs import positives

def test_writes(flowlaw_sc, tmp_path):
    result = positives(flowlaw_sc.parallelize([1, 1, -1]))
    shutil.rmtree("out", ignore_errors=True)
    result.saveAsTextFile("out")
    with sqlite3.connect("shop.db") as db:
        db.execute("create table if not exists runs (n)")
        db.execute("insert into runs values (1)")
    subprocess.run("echo ran >> run.log", shell=True)
    subprocess.run(["cp", "jobs.py", tmp_path], check=True)
    assert open("out/part-00000").read() == "1\\n1\\n"
"""


@pytest.mark.campaign
@pytest.mark.skipif(kernel.landlock_version() < 3, reason="needs Landlock")
@pytest.mark.parametrize("has_overlay", [True, False])
def test_only_the_unmutated_run_writes_to_the_project(write, has_overlay):
    write("test_jobs.py", WRITING)
    if not has_overlay:
        patch = "from flowlaw.semantics.sandbox import kernel\nkernel.overlay = lambda *_: False"
        write("conftest.py", patch)
    done = mutate("jobs:positives", "--json")
    assert "killed" in statuses(done.stdout) and "error" not in statuses(done.stdout), done.stderr
    assert (Path("run.log").read_text(), Path("out/part-00000").read_text()) == ("ran\n", "1\n1\n")
    with closing(sqlite3.connect("shop.db")) as db:
        assert db.execute("select count(*) from runs").fetchone() == (1,)


@pytest.mark.engine
def test_a_jvm_that_was_running_already_saves_no_mutants_result(write, pyspark, monkeypatch):
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    text = """
        from pyspark import SparkContext
        from jobs import positives
        sc = SparkContext("local[1]")

        def test_saves(tmp_path):
            result = positives(sc.parallelize([1, -1]))
            result.saveAsTextFile(str(tmp_path / "fine"))
            if result.collect() != [1]:
                result.saveAsTextFile("out")
        """
    write("test_jobs.py", text)
    done = mutate("jobs:positives", "--json")
    assert "cannot saveAsTextFile outside" in done.stdout and not os.path.exists("out")


@pytest.mark.campaign
def test_a_mutant_that_hangs_is_timed_out(write, pids):
    write("test_jobs.py", HANGING)
    write("conftest.py", "from flowlaw.mutation import runner\nrunner.SLACK_SECONDS = 2")
    assert "timeout" in statuses(mutate("jobs:positives", "--json").stdout)
    assert have_ended(pids.read_text().split())


@pytest.mark.campaign
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_process_outlives_a_stopped_run(write, pids, stop, status):
    write("test_jobs.py", HANGING)
    # A shell leaves SIGINT ignored in a job that it starts in the background.
    write("conftest.py", "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)")
    with subprocess.Popen([*MUTATE, "jobs:positives"], stderr=subprocess.DEVNULL) as process:
        while not pids.exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
    assert process.returncode == status
    assert have_ended(pids.read_text().split())


def test_the_plugin_imports_nothing_else_of_ours():
    source = "import sys, flowlaw.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    ours = {name for name in loaded if name.startswith("flowlaw")}
    assert ours == {"flowlaw", "flowlaw.pytest_plugin", "flowlaw.surroundings"}
