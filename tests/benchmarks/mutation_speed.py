"""What a mutant costs with the stand-in, and with the same tests on real local Spark.

    python tests/benchmarks/mutation_speed.py

It needs PySpark and Java. The cost is the time from one mutant's result to the next with one
worker, so it includes the fork. It leaves out the first mutant, which pays for starting the JVM.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = 20
JOBS = """
def frequent_words(lines):
    words = lines.flatMap(str.split).filter(lambda word: len(word) > 1)
    return words.map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b)
"""
TESTS = """
from jobs import frequent_words

def test_counts(sc):
    counts = frequent_words(sc.parallelize(["to be or", "not to be", "to to"])).collect()
    assert sorted(counts) == [("be", 2), ("not", 1), ("or", 1), ("to", 4)]

def test_letters_are_no_words(sc):
    assert frequent_words(sc.parallelize(["a b cd"])).collect() == [("cd", 1)]
"""
CONFTEST = """
import time
import pytest
from pyspark import SparkConf, SparkContext
from flowlaw.mutation.plugin import Mutation

@pytest.fixture(scope="session")
def sc():
    conf = SparkConf().set("spark.ui.enabled", "false")
    conf.set("spark.driver.host", "127.0.0.1").set("spark.driver.bindAddress", "127.0.0.1")
    with SparkContext("local[2]", conf=conf) as context:
        yield context

def note_time(self, stage, done, total):
    if stage.endswith("tested"):
        with open("times", "a") as file:
            print(time.monotonic(), file=file)

Mutation._show_progress = note_time
"""


def measure(*options):
    """Return the mean seconds of a mutant, and what became of each."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in {"jobs": JOBS, "test_jobs": TESTS, "conftest": CONFTEST}.items():
            (folder / f"{file}.py").write_text(text)
        command = ["flowlaw", "mutate", "jobs:frequent_words", "--json", "--workers=1", *options]
        environment = os.environ | {"PYSPARK_PYTHON": sys.executable}
        report = subprocess.check_output(
            [sys.executable, "-m", *command], cwd=name, env=environment
        )
        times = list(map(float, (folder / "times").read_text().split()))
    times.pop()  # the last mutant pays for stopping Spark
    (run,) = json.loads(report)["runs"]
    fates = {x["id"]: x["status"] for x in run["mutants"] if x["status"] != "removed"}
    return (times[-1] - times[0]) / (len(times) - 1), fates


def main():
    load = os.getloadavg()[0]
    stand_in, fates = measure("--stand-in")
    real, real_fates = measure()
    differing = sorted(name for name in fates if fates[name] != real_fates[name])
    print(f"{len(fates)} mutants; results that differ: {', '.join(differing) or 'none'}")
    print(f"stand-in    {stand_in * 1000:7.1f} ms a mutant")
    print(f"real Spark  {real * 1000:7.1f} ms a mutant")
    print(f"ratio       {real / stand_in:7.1f} (target: at least {TARGET})")
    print(f"load        {load:.1f} before, {os.getloadavg()[0]:.1f} after, {os.cpu_count()} cores")
    return int(real < TARGET * stand_in)


if __name__ == "__main__":
    sys.exit(main())
