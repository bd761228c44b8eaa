"""The numpy engine beside plain Python, Polars and local PySpark, all in one run.

Each gets its input ready in its own form, and is timed until its result is complete in that form.
Two threads or cores are allowed to all but plain Python.
"""

import argparse
import os
import statistics
import sys
import time
import tracemalloc
from collections import Counter, defaultdict
from operator import add

import numpy as np

import flowlaw

THREADS, ROUNDS = 2, 10
os.environ["POLARS_MAX_THREADS"] = str(THREADS)


def make_inputs(rows):
    chance = np.random.default_rng(0)

    def ints(high, size=rows):
        return chance.integers(0, high, size)

    vocabulary = np.array([f"w{i}" for i in range(50_000)])
    return {
        "word count": [vocabulary[chance.zipf(1.2, rows) % len(vocabulary)]],
        "keyed sum, dense": [(ints(1000), ints(1000))],
        "keyed sum, sparse": [(ints(2**40, rows // 10)[ints(rows // 10)], ints(1000))],
        "join, aggregate": [
            (ints(rows // 10), ints(1000)),
            (np.arange(rows // 10), ints(100, rows // 10)),
        ],
        "distinct": [ints(rows // 2)],
        "sort": [(ints(2**30), ints(1000))],
        "PageRank": [(ints(rows // 10), ints(rows // 10))],
    }


def keyed_sum(pairs):
    return pairs.filter(lambda r: r[1] % 3 != 0).mapValues(lambda v: 2 * v + 1).reduceByKey(add)


def pagerank(edges):
    links = edges.groupByKey().cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(ROUNDS):
        joined = links.join(ranks, THREADS).values()
        shares = joined.flatMap(lambda v: [(page, v[1] / len(v[0])) for page in v[0]])
        ranks = shares.reduceByKey(add).mapValues(lambda total: 0.15 + 0.85 * total)
    return ranks


JOBS = {
    "word count": lambda words: words.map(lambda w: (w, 1)).reduceByKey(add),
    "keyed sum, dense": keyed_sum,
    "keyed sum, sparse": keyed_sum,
    "join, aggregate": lambda a, b: a.join(b).map(lambda r: (r[1][1], r[1][0])).reduceByKey(add),
    "distinct": lambda xs: xs.distinct(),
    "sort": lambda pairs: pairs.sortByKey(),
    "PageRank": pagerank,
}


def plain_keyed_sum(pairs):
    sums = defaultdict(int)
    for key, value in pairs:
        if value % 3 != 0:
            sums[key] += 2 * value + 1
    return sums


def plain_join(sales, regions):
    region_of, sums = defaultdict(list), defaultdict(int)
    for key, region in regions:
        region_of[key].append(region)
    for key, value in sales:
        for region in region_of[key]:
            sums[region] += value
    return sums


def plain_pagerank(edges):
    links = defaultdict(list)
    for page, target in edges:
        links[page].append(target)
    ranks = dict.fromkeys(links, 1.0)
    for _ in range(ROUNDS):
        totals = defaultdict(float)
        for page, targets in links.items():
            if page in ranks:
                share = ranks[page] / len(targets)
                for target in targets:
                    totals[target] += share
        ranks = {page: 0.15 + 0.85 * total for page, total in totals.items()}
    return ranks


def by_key(pairs):
    return sorted(pairs, key=lambda pair: pair[0])


PLAIN = dict(
    zip(
        JOBS,
        (Counter, plain_keyed_sum, plain_keyed_sum, plain_join, set, by_key, plain_pagerank),
        strict=True,
    )
)


def polars_jobs():
    import polars as pl

    k, v = pl.col("k"), pl.col("v")

    def summed(frame):
        return frame.lazy().filter(v % 3 != 0).group_by("k").agg((2 * v + 1).sum()).collect()

    def ranked(edges):
        edges = edges.join(edges.group_by("k").len(), on="k")
        ranks = edges.select(k.unique(), rank=pl.lit(1.0))
        for _ in range(ROUNDS):
            totals = (
                edges.lazy()
                .join(ranks.lazy(), on="k")
                .group_by("v")
                .agg((pl.col("rank") / pl.col("len")).sum())
            )
            ranks = totals.select(k=v, rank=0.15 + 0.85 * pl.col("rank")).collect()
        return ranks

    jobs = (
        lambda words: words.group_by("k").len(),
        summed,
        summed,
        lambda a, b: a.lazy().join(b.lazy(), on="k").group_by("v_right").agg(v.sum()).collect(),
        lambda xs: xs.unique(),
        lambda pairs: pairs.sort("k"),
        ranked,
    )
    return dict(zip(JOBS, jobs, strict=True)), lambda x: pl.DataFrame(
        dict(zip("kv", fields(x), strict=False))
    )


def fields(data):
    return data if isinstance(data, tuple) else (data,)


def as_rows(data):
    return (
        list(zip(*(x.tolist() for x in data), strict=True))
        if isinstance(data, tuple)
        else data.tolist()
    )


def spark_jobs():
    import pyspark

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": "6g",
    }
    context = pyspark.SparkContext(
        f"local[{THREADS}]", conf=pyspark.SparkConf().setAll(settings.items())
    )
    context.setLogLevel("OFF")

    def prepare(data):
        rdd = context.parallelize(as_rows(data), THREADS).cache()
        rdd.count()
        return rdd

    return {name: lambda *rdds, job=job: job(*rdds).count() for name, job in JOBS.items()}, prepare


PEERS = {"python": lambda: (PLAIN, as_rows), "polars": polars_jobs, "spark": spark_jobs}


def timed(job, inputs):
    """Return the best time of a second's worth of runs, since short ones are noisy."""
    seconds = []
    while sum(seconds) < 1:
        started = time.perf_counter()
        result = job(*inputs)
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def vectorized(name):
    def fail(note):
        raise AssertionError(note)

    options = {"engine": "numpy", "partitions": THREADS, "columns": True, "on_fallback": fail}
    return lambda *inputs: flowlaw.run(JOBS[name], *inputs, **options)


def measured(name, inputs):
    """Return our seconds, our peak memory over that of input and output, and the output's rows."""
    seconds, result = timed(vectorized(name), inputs)
    tracemalloc.start()
    vectorized(name)(*inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    held = sum(x.nbytes for data in inputs for x in fields(data))
    memory = (held + peak) / (held + sum(x.nbytes for x in fields(result)))
    return seconds, memory, len(fields(result)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    ours = {}
    for rows in arguments.rows:
        for name, inputs in make_inputs(rows).items():
            seconds, memory, _ = ours[rows, name] = measured(name, inputs)
            growth = seconds / ours[arguments.rows[0], name][0]
            print(
                f"{rows:>9} {name:18} numpy  {seconds:7.3f} s, memory {memory:3.1f} x, "
                f"{growth:4.1f} x the time at the first size"
            )
    # Spark comes last, since its JVM goes on using the cores after a job.
    for peer in (peer for peer in PEERS if peer in arguments.peers):
        jobs, prepare = PEERS[peer]()
        for rows in arguments.rows:
            ratios = []
            for name, inputs in make_inputs(rows).items():
                seconds, theirs = timed(jobs[name], list(map(prepare, inputs)))
                assert (theirs if peer == "spark" else len(theirs)) == ours[rows, name][2]
                ratios.append(seconds / ours[rows, name][0])
                print(f"{rows:>9} {name:18} {peer:6} {seconds:7.3f} s", flush=True)
            mean = statistics.geometric_mean(ratios)
            print(f"{rows:>9} geometric mean of {peer}'s time over ours: {mean:.2f}", flush=True)


if __name__ == "__main__":
    main()
