"""Checks nets with known answers: `python tests/benchmarks/nets.py FOLDER [PART_OF_A_NAME ...]`.

The folder holds `expected.json` and `pnml/`.
"""

import json
import os
import sys
import time
from collections import Counter
from pathlib import Path

from flowlaw.checkers.nets.properties import PROPERTIES, check
from flowlaw.checkers.options import Options
from flowlaw.spec.nets.pnml import read

SECONDS = 10


def cpu_seconds():
    return sum(os.times()[:4])


def main(folder, *wanted):
    outcomes = Counter()
    for file, known in json.loads((Path(folder) / "expected.json").read_text()).items():
        if wanted and not any(part in file for part in wanted):
            continue
        net = read(Path(folder) / "pnml" / file)
        known["deadlock_free"] = None if known["deadlock"] is None else not known["deadlock"]
        for name in (name for name in PROPERTIES if known[name] is not None):
            started, cpu = time.monotonic(), cpu_seconds()
            verdict = check(net, name, Options(timeout=SECONDS))
            took, cpu = time.monotonic() - started, cpu_seconds() - cpu
            if verdict.status != "tested" and verdict.proved != known[name]:
                outcome = "wrong"
            else:
                outcome = "undecided" if verdict.status == "tested" or took > SECONDS else "right"
            outcomes[outcome] += 1
            times = f"{took:5.2f} s {cpu:5.2f} cpu"
            print(f"{outcome:9} {times} {file} {name}: {verdict.method}", flush=True)
    print(f"{outcomes['right']} of {outcomes.total()} decided, {outcomes['wrong']} wrong")
    return 1 if outcomes["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
