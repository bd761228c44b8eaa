"""Times the proof of a long DataFrame job over 12 tables of 200 columns, with one step refactored.

    python tests/benchmarks/long_queries.py

It exits with 1 unless 100 steps take under 3 s, and 1,000 steps at most 15 times as long.
"""

import functools
import sys
import time

import flowlaw

TABLES, COLUMNS = 12, 200


def job(spark, steps, is_refactored):
    df, joined = spark.table("t0"), 0
    for i in range(steps):
        name, other = f"c0_{5 + i % 190}", f"c0_{6 + i % 190}"
        if i == steps // 2:
            df = df.where(~(df.c0_3 < df.c0_4) if is_refactored else df.c0_4 <= df.c0_3)
        elif i % (steps // TABLES) == 1 and joined < TABLES - 1:
            joined += 1
            right = spark.table(f"t{joined}")
            both = df.join(right, df.c0_1 == right[f"c{joined}_0"], "left")
            df = both.select(*df.columns, f"c{joined}_5")
        elif i % 3:
            df = df.withColumn(name, df[name] + df[other])
        else:
            df = df.where(df[name].isNull() | (df[name] >= df.c0_2))
    return df


def seconds_for(steps):
    tables = [
        flowlaw.table(
            ", ".join(f"c{t}_{c} long" + " not null" * (c == 0) for c in range(COLUMNS)),
            name=f"t{t}",
            unique=f"c{t}_0",
        )
        for t in range(TABLES)
    ]
    jobs = (functools.partial(job, steps=steps, is_refactored=x) for x in (False, True))
    started = time.perf_counter()
    verdict = flowlaw.equivalent(*jobs, *tables, timeout=100)
    seconds = time.perf_counter() - started
    print(f"{steps} steps: {verdict.status} in {seconds:.1f} s", verdict.reason or "", flush=True)
    return seconds if verdict.proved else float("nan")


if __name__ == "__main__":
    short, long = seconds_for(100), seconds_for(1000)
    sys.exit(not (short < 3 and long <= 15 * short))
