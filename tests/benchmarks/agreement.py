"""The agreement campaign: generated programs run on the numpy engine and on the reference.

A program is fixed by the seed and its number: `--first N --programs 1` replays one.
"""

import argparse
import random
import sys
import time
from collections import Counter

from flowlaw.checkers.driver.subjects import try_out
from flowlaw.checkers.engines.agreement import Agreement
from flowlaw.checkers.options import Options
from flowlaw.generators.data import examples
from flowlaw.generators.programs import pipelines
from flowlaw.programs import as_job
from flowlaw.spec.inputs.descriptions import dataset

INPUTS = [dataset(tuple[int, int])] * 2
EXTREMES = (2**31, 2**53 + 1, 2**62, 2**63 - 1, 2**63, -(2**62), -(2**63), 10**20)


def layouts(chance, extreme):
    """Return a few records in two layouts. The second has an empty partition in each input."""

    def number():
        return chance.choice(EXTREMES) if chance.random() < extreme else chance.randint(-3, 3)

    records = [[(number(), number()) for _ in range(chance.randint(0, 12))] for _ in INPUTS]
    scattered = examples.random_layout(chance, INPUTS, records)
    for partitions in scattered:
        partitions.insert(chance.randint(0, len(partitions)), [])
    return examples.plain_layout(records), scattered


def compare(number, seed=0):
    """Return how program `number` fares, and the report if an engine is at fault."""
    chance = random.Random(f"{seed} {number}")
    source = (pipelines.risky_program if number % 4 == 3 else pipelines.program)(chance)
    question = Agreement([as_job(pipelines.compiled(source), None)], INPUTS, Options())
    for extreme in (0, 0.3):
        run = lambda job, layout: try_out(job, INPUTS, layout)  # noqa: E731
        failure = question.failure(run, layouts(chance, extreme))
        if failure is not None and failure.kind == "layout":
            return "depend on layout", None
        if failure is not None:
            return "differ", f"program {number}\n{source}{question.describe(failure)[1]}"
    return "agree", None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    totals, started = Counter(), time.monotonic()
    for number in range(arguments.first, arguments.first + arguments.programs):
        result, report = compare(number, arguments.seed)
        totals[result] += 1
        if report:
            print(report, end="\n\n", flush=True)
    counts = ", ".join(f"{count} {result}" for result, count in totals.most_common())
    print(f"{arguments.programs} programs in {time.monotonic() - started:.0f} s: {counts}")
    return bool(totals["differ"])


if __name__ == "__main__":
    sys.exit(main())
