"""Ten queries of TPC-H and a top 3 per group, on the numpy engine and on its peers, in one run.

Needs `pip install tpchgen-cli polars duckdb pyarrow pyspark`. Each engine holds the tables in
memory in its own form, which for the numpy engine is Arrow's. A time includes planning the query.
"""

import argparse
import functools
import inspect
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from decimal import Decimal
from pathlib import Path

import on_spark
import pyarrow as pa
from in_sql import QUERIES
from pyarrow import compute, parquet

import flowlaw

TABLES = {name: list(inspect.signature(getattr(on_spark, name)).parameters) for name in QUERIES}
PEERS = ("polars", "duckdb", "spark")
POOLS = []  # each must outlive the buffers that it has counted


def columns_in(text):
    return set(re.findall(r"\b[a-z]_[a-z]+\b", text))


def loaded(folder, scale, as_doubles):
    """Return the columns that some query reads. The files are made once."""
    folder = folder / f"scale-{scale:g}"
    names = sorted({table for some in TABLES.values() for table in some})
    if not all((folder / f"{name}.parquet").exists() for name in names):
        options = ["-s", str(scale), "--tables", ",".join(names), "--output-dir", folder]
        subprocess.run(["tpchgen-cli", "parquet", *options], check=True)
    wanted, found = columns_in(" ".join(QUERIES.values())), {}
    for name in names:
        file = parquet.ParquetFile(folder / f"{name}.parquet")
        table = file.read([x for x in file.schema_arrow.names if x in wanted])
        found[name] = pa.table({x: plain(table[x], as_doubles) for x in table.column_names})
    return found


def plain(column, as_doubles):
    if pa.types.is_decimal(column.type) and as_doubles:
        return compute.round(column.cast(pa.float64()), 2).combine_chunks()
    is_text = "string" in str(column.type)
    return (column.cast(pa.string()) if is_text else column).combine_chunks()


# Each engine gives a function that runs a query by name, and one that lists the result's rows.


def numpy_engine(tables, _threads):
    def run(name):
        data = [tables[table] for table in TABLES[name]]
        return flowlaw.run(getattr(on_spark, name), *data, engine="numpy", columns=True)

    return run, lambda found: list(zip(*(x.tolist() for x in found.values()), strict=True))


def polars_engine(tables, threads):
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import on_polars
    import polars

    frames = {name: polars.from_arrow(table).lazy() for name, table in tables.items()}
    return (
        lambda name: getattr(on_polars, name)(*map(frames.get, TABLES[name])).collect(),
        polars.DataFrame.rows,
    )


def duckdb_engine(tables, threads):
    import duckdb

    connection = duckdb.connect(config={"threads": threads})
    for name, table in tables.items():
        connection.from_arrow(table).create(name)
    return lambda name: connection.sql(QUERIES[name]).to_arrow_table(), arrow_rows


def spark_engine(tables, threads):
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": "6g",
        "spark.sql.shuffle.partitions": threads,
    }
    spark = SparkSession.builder.master(f"local[{threads}]").config(map=settings).getOrCreate()
    spark.catalog.clearCache()
    frames = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            parquet.write_table(table, f"{folder}/{name}", compression="none")
            frames[name] = spark.read.parquet(f"{folder}/{name}").cache()
            frames[name].count()
    return lambda name: getattr(on_spark, name)(
        *map(frames.get, TABLES[name])
    ).toArrow(), arrow_rows


def arrow_rows(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def timed(run, arguments):
    """Return the best time, and the result."""
    clock, times = time.process_time if arguments.cpu_time else time.perf_counter, []
    while len(times) < 2 or (sum(times) < arguments.seconds and len(times) < 20):
        started = clock()
        found = run()
        times.append(clock() - started)
    return min(times), found


def agree(name, ours, theirs, share):
    """Whether two results are the same, but for this `share` of a number that has a fraction."""
    if name == "top3":  # it has no order
        ours, theirs = sorted(ours), sorted(theirs)

    def same(a, b):
        is_fraction = isinstance(a, float | Decimal)
        return math.isclose(a, b, rel_tol=share, abs_tol=1e-6) if is_fraction else a == b

    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) > 0 and all(all(map(same, a, b)) for a, b in pairs)


def memory(run, tables, name):
    """Return the peak, with the columns that the query reads, over the size of those."""
    wanted = columns_in(QUERIES[name])
    read = sum(t[x].nbytes for t in tables.values() for x in wanted.intersection(t.column_names))
    usual = pa.default_memory_pool()
    pa.set_memory_pool(pool := pa.proxy_memory_pool(usual))
    tracemalloc.start()
    run(name)
    peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    tracemalloc.stop()
    pa.set_memory_pool(usual)
    POOLS.append(pool)
    return 1 + peak / read


def measured(scale, arguments):
    """Print the times at one scale. Return ours, and whether all results agree."""
    tables = loaded(arguments.data, scale, arguments.doubles)
    makers = {name: globals()[f"{name}_engine"] for name in ("numpy", *arguments.peers)}
    engines = {name: make(tables, arguments.threads) for name, make in makers.items()}
    times, is_right = {engine: {} for engine in engines}, True
    print(f"\nscale {scale:<4g}" + "".join(f"{x:>10}" for x in (*engines, "memory")) + "  (ms)")
    for name in arguments.queries:
        rows = {}
        for engine, (run, listed) in engines.items():
            times[engine][name], found = timed(functools.partial(run, name), arguments)
            rows[engine] = listed(found)
        # Polars rounds each product of decimals to cents.
        shares = {peer: 1e-5 if peer == "polars" else 1e-9 for peer in arguments.peers}
        wrong = [x for x in shares if not agree(name, rows["numpy"], rows[x], shares[x])]
        line = "".join(f"{1000 * each[name]:10.1f}" for each in times.values())
        line += f"{memory(engines['numpy'][0], tables, name):10.2f}"
        print(f"{name:10}{line}", *(f"DIFFERS from {peer}" for peer in wrong), flush=True)
        is_right &= not wrong
    for peer in arguments.peers:
        ratios = [times["numpy"][name] / times[peer][name] for name in arguments.queries]
        mean = statistics.geometric_mean(ratios)
        print(f"our time over that of {peer}: {mean:.3f} in the mean, {max(ratios):.2f} at most")
    return times["numpy"], is_right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder for the generated tables")
    add("--scales", type=float, nargs="+", default=[0.1, 1])
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--queries", nargs="+", choices=QUERIES, default=list(QUERIES))
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--doubles", action="store_true", help="hold money and quantities as doubles")
    add(
        "--cpu-time", action="store_true", help="count this process's CPU time, which omits Spark's"
    )
    add("--seconds", type=float, default=0.3, help="repeat a query for so long, and at least twice")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-arguments.threads :])
    results = [measured(scale, arguments) for scale in arguments.scales]
    if results[1:]:
        growth = (f"{x} {results[-1][0][x] / results[0][0][x]:.1f}" for x in arguments.queries)
        print("\nour time at the last scale over that at the first:", ", ".join(growth))
    return not all(is_right for _, is_right in results)


if __name__ == "__main__":
    sys.exit(main())
