"""Runs four programs on engines that are too slow for CI, and compares each with the reference.

    python tests/benchmarks/engines.py spark local-cluster beam dask numpy
    flink-env/bin/python tests/benchmarks/engines.py flink flink-catalogue flink-rules
    python tests/benchmarks/engines.py linq-rules

`flink-catalogue` compares the stand-in with the real PyFlink, on each method that it models.
`flink-rules` and `linq-rules` check what `port` assumes of Flink's and LINQ's operators. The latter
needs the `dotnet` of an SDK on the path.
`local-cluster` is Spark's `local-cluster[2,1,1024]`: two executors, each in a JVM of its own.

PyFlink needs Java and an environment of its own, because it pins an old Beam:

    python3.11 -m venv flink-env
    flink-env/bin/pip install apache-flink
    flink-env/bin/pip install .

Install in two steps. That Beam asks for cloudpickle 2.2 and flowlaw for 3, so pip reports a
conflict in the second step and installs 3, with which PyFlink 2.3.0 runs these programs.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import port_rules

import flowlaw
from flowlaw.programs import ENGINES
from flowlaw.semantics.engines import NAMES, started
from flowlaw.semantics.outcomes.comparison import Comparison, Rows

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from conformance import flink
from engine_jobs import JOBS

PARTITIONS = 3


@contextmanager
def local_cluster():
    import pyspark

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    conf = pyspark.SparkConf().setAll(settings.items())
    with pyspark.SparkContext("local-cluster[2,1,1024]", "flowlaw", conf=conf) as context:
        yield context


def opened(name):
    """Start an engine once for all the programs."""
    if name == "local-cluster":
        return local_cluster()
    return started(name) if name in NAMES else nullcontext(name)


def difference(engine, program, data):
    """Return how the engine's result differs from the reference's, or None."""
    expected = flowlaw.run(program, *data, partitions=PARTITIONS)
    try:
        found = flowlaw.run(program, *data, engine=engine, partitions=PARTITIONS)
    except flowlaw.FlowlawError as error:
        return f"FAILED: {error}"
    if Comparison(tolerant=True).same(Rows(expected, None), Rows(found, None)):
        return None
    return f"DIFFERS: {found!r}, not {expected!r}"


def flink_catalogue(folder):
    """Return the number of entries on which Flink and the stand-in differ."""
    failures = 0
    for name, real, modelled in flink.comparisons(folder):
        failures += real != modelled
        verdict = "agrees" if real == modelled else f"DIFFERS: {real!r}, not {modelled!r}"
        print(f"{'flink':14}{name:22}{verdict}", flush=True)
    return failures


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "engines",
        nargs="+",
        choices=[*ENGINES, "local-cluster", "flink-catalogue", *port_rules.RUNS],
    )
    failures = 0
    for name in parser.parse_args().engines:
        if name in port_rules.RUNS:
            failures += port_rules.report(name, port_rules.RUNS[name]())
            continue
        if name == "flink-catalogue":
            with tempfile.TemporaryDirectory() as folder:
                failures += flink_catalogue(Path(folder))
            continue
        with opened(name) as engine:
            for title, (program, data) in JOBS.items():
                start = time.monotonic()
                fault = difference(engine, program, data)
                failures += fault is not None
                seconds = time.monotonic() - start
                print(f"{name:14}{title:22}{seconds:6.1f} s  {fault or 'agrees'}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except flowlaw.FlowlawError as error:
        sys.exit(str(error))
