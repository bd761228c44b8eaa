"""Optimises the five jobs of docs/examples/naive.py, and prints what each then shuffles.

With --spark, the original and the best rewritten source also run on a local Spark. With --frames,
the jobs are those of naive_frames.py, and Spark is timed on a Parquet table of --rows rows.
"""

import argparse
import os
import random
import runpy
import sys
import tempfile
import time
from pathlib import Path

import flowlaw

NAIVE = Path(__file__).parents[2] / "docs/examples/naive.py"
JOBS = "mean_price", "revenue_by_city", "slowest_request", "last_visit", "balances"
FRAME_JOBS = """sizes net_revenue late_orders items_per_shop bulk_orders share_of_shop latest_orders
shop_report extremes quality card_orders first_orders has_cash items_sold""".split()
BROADCASTS = "spark.sql.autoBroadcastJoinThreshold"
ORDERS = """
SELECT id, CAST(pmod(hash(id, 1), 500) AS INT) AS shop,
  IF(id % 50 = 0, NULL, pmod(xxhash64(id, 2), 20000)) AS customer,
  hash(id, 3) % 500000 AS minute, pmod(hash(id, 4), 12) AS items,
  IF(id % 30 = 0, NULL, pmod(xxhash64(id, 5), 30000)) AS cents,
  element_at(array('card', 'cash', 'voucher', NULL), pmod(hash(id, 6), 4) + 1) AS payment
FROM range({rows})
"""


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
    settings = {"spark.ui.enabled": "false", "spark.default.parallelism": "1"}
    settings |= {"spark.sql.shuffle.partitions": "1", "spark.ui.showConsoleProgress": "false"}
    settings |= dict.fromkeys(("spark.driver.host", "spark.driver.bindAddress"), "127.0.0.1")
    context = pyspark.SparkContext("local[1]", conf=pyspark.SparkConf().setAll(settings.items()))
    context.setLogLevel("OFF")
    return context


def timed(spark, job):
    """Return a digest of the result, and the seconds of one run."""
    start = time.monotonic()
    if hasattr(result := job(spark), "schema"):
        digest = "count(*)", "sum(CAST(xxhash64(*) AS DECIMAL(38, 0)))"
        result = result.dtypes, result.selectExpr(*digest).first()
    return result, time.monotonic() - start


def compared(spark, name, rule, forms):
    """Print the best times of both forms, which take turns, and return whether they agree."""
    runs = [[timed(spark, form) for form in forms]]
    while len(runs) < 4 and sum(seconds for pair in runs for _, seconds in pair) < 6:
        runs.append([timed(spark, form) for form in forms])
    best = (min(pair[side][1] for pair in runs) for side in (0, 1))
    is_same = runs[0][0][0] == runs[0][1][0]
    print(f"| `{name}` | {rule} |", *(f"{x:.2f} |" for x in best), f"{is_same} |", flush=True)
    return is_same


def on_frames(arguments):
    from pyspark.sql import SparkSession
    from pyspark.sql.functions import udf

    jobs = runpy.run_path(str(NAIVE.with_name("naive_frames.py")))
    tables = flowlaw.tables(NAIVE.with_name("naive_frames.sql"))
    best = {}
    for name in arguments.jobs:
        found = flowlaw.rewrites(jobs[name], *tables, timeout=arguments.timeout)
        best[name] = (found or found.conditional)[0]
    spark, passed = SparkSession(local_spark()), True
    print("| Job | Rule | Seconds before | After | Same result |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        spark.sql(ORDERS.format(rows=arguments.rows)).write.parquet(f"{folder}/orders")
        orders = spark.read.parquet(f"{folder}/orders")
        orders.createOrReplaceTempView("orders")
        # Start both kinds of Python workers.
        orders.limit(9).select(udf(str)("id")).rdd.count()
        for name, found in best.items():
            forms = jobs[name], found.function
            passed &= compared(spark, name, found.rule, forms)
            if found.condition:
                spark.conf.set(BROADCASTS, -1)
                passed &= compared(spark, name, f"{found.rule}, with no broadcast", forms)
                spark.conf.unset(BROADCASTS)
    return 0 if passed else 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark", action="store_true", help="compare the results on real Spark")
    parser.add_argument("--timeout", type=float, default=60)
    parser.add_argument("--frames", action="store_true", help="time the DataFrame jobs on Spark")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--jobs", nargs="+", choices=FRAME_JOBS, default=FRAME_JOBS)
    arguments = parser.parse_args()
    if arguments.frames:
        return on_frames(arguments)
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
