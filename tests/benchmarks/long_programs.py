"""Times the proofs of two long programs: `python tests/benchmarks/long_programs.py`."""

import functools
import sys
import time
from pathlib import Path

import flowlaw
from flowlaw.generators.programs.pipelines import compiled

sys.path.insert(0, str(Path(__file__).parent.parent))
from proofs.test_prover import PAGERANK, RESPELLED

STEPS = (
    "map(lambda r: (r[0], r[1] + {i}))",
    "filter(lambda r: r[1] % 7 != {i} % 7)",
    "mapValues(lambda v: v - 3 if v > {i} else v)",
    "map(lambda r: (r[0] % 11, r[1]))",
    "reduceByKey(lambda a, b: a + b)",
)


def pipeline(refactored):
    steps = [STEPS[i % len(STEPS)].format(i=i) for i in range(200)]
    if refactored:
        steps[104] = "groupByKey().mapValues(lambda vs: sum(2 * v for v in vs) - sum(vs))"
    return compiled(
        "def job(xs):\n" + "".join(f"    xs = xs.{s}\n" for s in steps) + "    return xs"
    )


if __name__ == "__main__":
    questions = {
        "200 steps, one refactored": (pipeline(False), pipeline(True)),
        "PageRank, 50 rounds, respelled": [
            functools.partial(program, rounds=50) for program in (PAGERANK, RESPELLED)
        ],
    }
    for name, programs in questions.items():
        started = time.perf_counter()
        verdict = flowlaw.equivalent(*programs, tuple[int, int], timeout=60, floats="real")
        print(
            f"{name}: {verdict.status} in {time.perf_counter() - started:.1f} s",
            verdict.reason or "",
        )
