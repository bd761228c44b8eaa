"""What `flowlaw diff` costs for 10 changed jobs among 1,000 files, and for those 10 files alone.

Each figure is the least CPU time of several runs, which take turns. It fails above twice.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

CHANGED, FILES, MOST = 10, 1_000, 2
JOB = """from pyspark.sql import functions as F
from shop import rules

def job(df):
    return df.filter({}).groupBy("shop").count()
""" + "".join(f"\ndef helper_{i}(x):\n    return x + {i}\n" for i in range(30))


def make(folder, count):
    (package := folder / "shop").mkdir(parents=True)
    (package / "rules.py").write_text("LEAST = 2\n")
    for i in range(count):
        (package / f"job_{i}.py").write_text(JOB.format('F.col("cents") > rules.LEAST'))
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    for words in (["init", "-b", "main"], ["add", "-A"], ["commit", "-m", "base"]):
        subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)
    for i in range(CHANGED):
        (package / f"job_{i}.py").write_text(JOB.format('F.lit(rules.LEAST) < F.col("cents")'))


def seconds_in(folder):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "flowlaw", "diff", "main", "--workers", "1"]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    assert f"{CHANGED} jobs changed: {CHANGED} proved" in printed, printed
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(count)) for count in (CHANGED, FILES)]
        for folder in folders:
            make(folder, int(folder.name))
        times = [list(map(seconds_in, folders)) for _ in range(runs)]
    alone, among = map(min, zip(*times, strict=True))
    print(f"alone {alone:.2f} s, among {FILES:,} files {among:.2f} s: {among / alone:.2f} times")
    return among > MOST * alone


if __name__ == "__main__":
    sys.exit(main())
