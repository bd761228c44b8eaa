"""The time of a warm simple check, beside that of another installation of flowlaw."""

import argparse
import statistics
import subprocess
import sys

WORKER = """
import sys, time, flowlaw
sys.path.insert(0, sys.argv[1])
from peer_jobs import grouped, reduced

checks = {
    "proof": lambda: flowlaw.equivalent(grouped, reduced, tuple[str, int]).proved,
    "refutation": lambda: flowlaw.equivalent(grouped, distinct, tuple[str, int]).refuted,
}
distinct = lambda xs: reduced(xs.distinct())
for line in sys.stdin:
    start = time.perf_counter()
    assert checks[line.strip()]()
    print(time.perf_counter() - start, flush=True)
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="the Python of an environment with another flowlaw")
    parser.add_argument("--runs", type=int, default=60, help="of each check (60)")
    arguments = parser.parse_args()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [
        subprocess.Popen([python, "-c", WORKER, sys.path[0]], **pipes)
        for python in (sys.executable, arguments.peer)
    ]
    print("| Check | This one | The peer | Ratio |\n|---|---|---|---|")
    for check in ("proof", "refutation"):
        times = [[], []]
        for _ in range(arguments.runs):  # in turns, so that a busy spell falls on both
            for worker, seconds in zip(workers, times, strict=True):
                print(check, file=worker.stdin, flush=True)
                seconds.append(float(worker.stdout.readline()))
        ours, theirs = map(statistics.median, times)
        print(f"| {check} | {ours * 1e3:.1f} ms | {theirs * 1e3:.1f} ms | {ours / theirs:.2f} |")
    for worker in workers:
        worker.communicate()


if __name__ == "__main__":
    main()
