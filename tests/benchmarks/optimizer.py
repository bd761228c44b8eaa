"""Optimises the five jobs of docs/examples/naive.py, and prints what each then shuffles.

With --spark, the original and the best rewritten source also run on a local Spark.
"""

import argparse
import os
import random
import runpy
import sys
import time
from pathlib import Path

import flowlaw

NAIVE = Path(__file__).parents[2] / "docs/examples/naive.py"
JOBS = "mean_price", "revenue_by_city", "slowest_request", "last_visit", "balances"


def agrees_on_spark(context, job, suggestion):
    chance = random.Random(0)
    draw = {int: lambda: chance.randrange(50), str: lambda: f"k{chance.randrange(50)}"}
    rdds = [
        context.parallelize(
            [tuple(draw[x.cls]() for x in given.type.fields) for _ in range(500)], 2
        )
        for given in suggestion.program.inputs
    ]
    before, after = (sorted(f(*rdds).collect()) for f in (job, suggestion.function))
    return bool(before) and before == after


def local_spark():
    import pyspark

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.ui.enabled": "false", "spark.default.parallelism": "2"}
    settings |= dict.fromkeys(("spark.driver.host", "spark.driver.bindAddress"), "127.0.0.1")
    context = pyspark.SparkContext("local[2]", conf=pyspark.SparkConf().setAll(settings.items()))
    context.setLogLevel("OFF")
    return context


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark", action="store_true", help="compare the results on real Spark")
    parser.add_argument("--timeout", type=float, default=30)
    arguments = parser.parse_args()
    jobs = runpy.run_path(str(NAIVE))
    context = local_spark() if arguments.spark else None
    print("| Job | Before | After | Seconds | Same on Spark | Rewrites |\n" + "|---" * 6 + "|")
    passed = True
    for name in JOBS:
        started = time.monotonic()
        best = flowlaw.rewrites(jobs[name], timeout=arguments.timeout)[0]
        seconds = time.monotonic() - started
        same = agrees_on_spark(context, jobs[name], best) if context else "not run"
        row = name, best.records_before, best.records_after, f"{seconds:.1f}", same
        print("|", " | ".join(map(str, [*row, best.description])), "|", flush=True)
        passed &= 2 * best.records_after <= best.records_before and bool(same)
    if context:
        context.stop()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
