"""Refutes each layout case in a folder, and replays its counterexample on one real engine.

python tests/benchmarks/replay.py tests/cases/layout
"""

import argparse
import runpy
import sys
from collections import Counter
from pathlib import Path

from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.engines.replay import replay
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.independence import Independence
from flowlaw.programs import as_job
from flowlaw.semantics.engines import started


def sensitive_cases(folder):
    for path in sorted(folder.glob("*.py")):
        for case in runpy.run_path(str(path)).values():
            if getattr(case, "expect", None) == "sensitive":
                yield case


def refute(case):
    job = as_job(case.program)
    options = Options(timeout=60, floats=getattr(case, "floats", "real"))
    question = Independence([job], job.inputs(case.inputs), options)
    return question, inquiry.answer(question).counterexample


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--engine", default="spark")
    parser.add_argument("--at-least", type=int, default=20, help="that must be reproduced")
    arguments = parser.parse_args()
    refuted = {case.__name__: refute(case) for case in sensitive_cases(arguments.folder)}
    counts = Counter()
    with started(arguments.engine):
        for name, (question, found) in refuted.items():
            replayed = found and replay(question, found, arguments.engine)
            status = replayed.status if replayed else "not refuted"
            counts[status] += 1
            note = " (rearranged)" if replayed and replayed.is_rearranged else ""
            print(f"{name}: {status}{note}", flush=True)
            if replayed and status != "reproduced":
                print(found, replayed, sep="\n")
    print(f"{len(refuted)} cases:", ", ".join(f"{n} {status}" for status, n in counts.items()))
    return counts["reproduced"] < arguments.at_least


if __name__ == "__main__":
    sys.exit(main())
