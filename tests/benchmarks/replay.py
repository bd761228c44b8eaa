"""Refutes each false case in some folders, and replays its counterexample on one real engine.

python tests/benchmarks/replay.py tests/cases/layout
"""

import argparse
import runpy
import sys
from collections import Counter
from pathlib import Path

from flowlaw import table
from flowlaw.calls import shared_inputs
from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.engines.replay import replay
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.programs.independence import Independence
from flowlaw.programs import as_job
from flowlaw.semantics.engines import started


def false_cases(folders):
    for path in sorted(path for folder in folders for path in folder.glob("*.py")):
        for case in runpy.run_path(str(path)).values():
            if getattr(case, "expect", None) in ("sensitive", "different"):
                yield case


def refute(case):
    is_alone, keys = hasattr(case, "program"), getattr(case, "unique", {})
    jobs = list(map(as_job, [case.program] if is_alone else [case.left, case.right]))
    given = [
        table(x, unique=keys.get(i)) if isinstance(x, str) else x for i, x in enumerate(case.inputs)
    ]
    options = Options(timeout=60, floats=getattr(case, "floats", "real"))
    question = (Independence if is_alone else Equivalence)(
        jobs, shared_inputs(jobs, given), options
    )
    return question, inquiry.answer(question).counterexample


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--engine", default="spark")
    parser.add_argument("--at-least", type=int, default=20, help="that must be reproduced")
    parser.add_argument("--every", type=int, default=1, help="take one case in so many")
    arguments = parser.parse_args()
    cases = list(false_cases(arguments.folders))[:: arguments.every]
    refuted = {case.__name__: refute(case) for case in cases}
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
