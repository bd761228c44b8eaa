"""The soundness campaign: every proof about a generated pair of programs is tested.

The prover is called directly, so no fuzzing shields it from the pairs that differ. A pair is
fixed by the seed and its number: `--first N --pairs 1` replays one. A proof is limited by its
number of queries, so a busy machine does not change the counts.
"""

import argparse
import gc
import itertools
import random
import sys
import time
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass

import flowlaw.proofs.smt.polynomials  # noqa: F401  (loads SymPy once, and not in every batch)
from flowlaw.checkers.driver.proof_guard import contradiction
from flowlaw.checkers.driver.subjects import try_out
from flowlaw.generators.data import examples
from flowlaw.generators.programs import idioms, pipelines, variations
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.smt.solver import NESTED, STEADY
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Comparison
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import OutOfTime, Unsupported
from flowlaw.spec.inputs.descriptions import dataset
from flowlaw.spec.jobs.job import Job

BATCH, REPORT_EVERY, RANDOM_EXAMPLES, GUARDED_EXAMPLES = 100, 200, 10, 2
# Most proofs are quick. A few pairs get longer, to reach the solver's higher efforts.
QUERIES, LONG_QUERIES, LONG_EVERY, SECONDS_OF_A_HANG = 40, 150, 100, 120
RLIMIT = 25_000
INDEPENDENCE_SHARE = 0.2  # of the pairs without a proof
IDIOM_SHARE = 0.5
INPUTS = {
    "plain": dataset(tuple[int, int]),
    "optional values": dataset(tuple[int, int | None]),
    "ordered": dataset(tuple[int, int], ordered=True),
    "unique keys": dataset(tuple[int, int], unique=lambda r: r[0]),
    "not empty": dataset(tuple[int, int], min_size=1),
}
TOTALS = (
    "pairs",
    "proved",
    "valid",
    "valid proved",
    "damaged",
    "damaged proved",
    "idioms",
    "idioms proved",
    "independence proved",
    "given up",
    "examples",
    "false proofs",
    "crashes",
)
same = Comparison(tolerant=True).same


@dataclass(frozen=True)
class Pair:
    name: str
    kind: str
    inputs: str
    left: str
    right: str
    idiom: str | None = None

    def __str__(self):
        return f"pair {self.name} ({self.kind}; inputs: {self.inputs})\n{self.left}{self.right}"


def pair_of(seed, number):
    chance = random.Random(name := f"{seed}/{number}")
    kind, idiom = chance.choice(("valid", "damaged")), None
    if chance.random() < IDIOM_SHARE:
        left, right = idioms.spellings(chance, idiom := chance.choice(list(idioms.IDIOMS)))
    else:
        left = right = pipelines.risky_program(chance)
    for _ in range(chance.randint(1, 2) - (kind == "damaged" or idiom is not None)):
        right = variations.rewritten(chance, right)
    if kind == "damaged":
        right = variations.damaged(chance, right)
    inputs = chance.choices(list(INPUTS), (10, 4, 2, 2, 1))[0]
    return Pair(name, kind, inputs, left, right, idiom)


def small_inputs(pair):
    """Yield every input of up to two records in all, over a small domain."""
    values = (-1, 0, None if pair.inputs == "optional values" else 2)
    sides = (0, 1) if (pair.left + pair.right).count("ys") > 2 else (0,)
    placed = list(itertools.product(sides, itertools.product((0, 1), values)))
    # An input that is not read must still meet its constraints.
    unread = [] if 1 in sides else [(1, (0, 0))]
    for size in range(3):
        for picked in itertools.combinations_with_replacement(placed, size):
            yield [[r for at, r in (*picked, *unread) if at == side] for side in (0, 1)]


def random_inputs(chance, pair):
    for _ in range(RANDOM_EXAMPLES):
        keys, values = (range(-(n := chance.choice((1, 2, 3, 9))) + 1, n + 1) for _ in range(2))
        if pair.inputs == "optional values" and chance.random() < 0.5:
            values = [*values, None]
        yield [
            INPUTS[pair.inputs].admitted(
                (chance.choice(keys), chance.choice(values))
                for _ in range(chance.choice(examples.SMALL_SIZES))
            )
            for _ in range(2)
        ]


def layouts_to_test(pair):
    given, chance = INPUTS[pair.inputs], random.Random(pair.name)
    for records in filter(lambda rs: all(map(given.admits, rs)), small_inputs(pair)):
        apart = Layout([[r] for r in (rs if given.ordered else rs[::-1])] + [[]] for rs in records)
        yield chance.sample([examples.plain_layout(records), apart], 2)
    for records in filter(lambda rs: all(map(given.admits, rs)), random_inputs(chance, pair)):
        yield [examples.random_layout(chance, [given] * 2, records) for _ in range(2)]


def refutation(pair, jobs, proof, totals):
    """A proof covers all layouts, so each side runs in its own, which tests both claims at once."""
    inputs, trials = [INPUTS[pair.inputs]] * 2, []
    for layouts in layouts_to_test(pair):
        totals["examples"] += 1
        trials += (try_out(job, inputs, x) for job, x in zip(jobs, layouts, strict=True))
        a, b = (trial.outcome for trial in trials[-2:])
        if not same(a, b):
            return f"  {layouts[0]} gives {a!r}\n  {layouts[1]} gives {b!r}"
    # A fault that both sides share shows only if the terms are held against a run.
    small = [trial for trial in trials if sum(map(len, trial.layout.records)) < 5]
    trial = contradiction(proof.models, small[-2 * GUARDED_EXAMPLES :], inputs)
    return trial and f"  {trial.layout} gives {trial.outcome!r}, and the terms do not"


class Limited(Attempt):
    def __init__(self, pair, queries):
        self.queries = queries
        super().__init__([INPUTS[pair.inputs]] * 2, "real", time.monotonic() + SECONDS_OF_A_HANG)
        self.efforts = self.efforts if queries >= LONG_QUERIES else (*STEADY, NESTED)

    def start(self, floats, deadline):
        super().start(floats, deadline)
        solver, check = self.solver, self.solver.check
        solver.most_queries = self.queries
        if self.queries < LONG_QUERIES:  # what Z3 proves at all, it mostly proves at once
            solver.check = lambda assertions, rlimit: check(assertions, min(rlimit, RLIMIT))


def proof_of(prove, jobs, pair, queries, totals):
    attempt = Limited(pair, queries)
    deadline = attempt.solver.deadline + 1
    try:
        with sandbox.until(deadline):
            return prove(attempt, *jobs)
    except Unsupported:
        pass
    except OutOfTime:
        totals["given up"] += 1
    except Exception:
        if time.monotonic() < deadline:  # Z3's bindings disguise an interruption
            raise
    return None


def examine(pair, queries, totals):
    """Return a description of the fault that `pair` shows, if any."""
    left, right = (Job(pipelines.compiled(source)) for source in (pair.left, pair.right))
    claim, jobs = "equivalence", (left, right)
    if proof := proof_of(Attempt.equivalence, jobs, pair, queries, totals):
        totals.update(["proved", f"{pair.kind} proved", *["idioms proved"] * bool(pair.idiom)])
    elif random.Random(pair.right).random() < INDEPENDENCE_SHARE:
        claim, jobs = "independence of the second program", (right, right)
        proof = proof_of(Attempt.independence, (right,), pair, queries, totals)
        totals["independence proved"] += bool(proof)
    if not proof or (found := refutation(pair, jobs, proof, totals)) is None:
        return None
    totals["false proofs"] += 1
    return f"FALSE PROOF of {claim}: {pair}{found}"


def batch(seed, numbers, queries):
    """Examine pairs in a fresh process, until they end or it dies."""

    def work(send):
        gc.disable()
        warnings.simplefilter("ignore", SyntaxWarning)
        totals, faults = Counter(), []
        for number in numbers:
            send("so far", (totals, faults, False))
            pair = pair_of(seed, number)
            try:
                limit = max(queries, LONG_QUERIES) if number % LONG_EVERY == 0 else queries
                fault = examine(pair, limit, totals)
            except Exception:
                totals["crashes"] += 1
                fault = f"CRASH: {pair}{traceback.format_exc(-6)}"
            totals.update(["pairs", pair.kind, *["idioms"] * bool(pair.idiom)])
            faults += [fault] if fault else []
        return totals, faults, True

    totals, faults, ended = sandbox.isolated(work, 10 * SECONDS_OF_A_HANG)
    if not ended:
        pair = pair_of(seed, numbers[totals["pairs"]])
        totals.update(["pairs", pair.kind, "crashes"])
        faults.append(f"CRASH: the process died or hung on {pair}")
    return totals, faults


def campaign(pairs, seed=0, first=0, queries=QUERIES):
    """Print faults and running totals, and return the totals."""
    totals, started = Counter(), time.monotonic()
    while (done := totals["pairs"]) < pairs:
        end = min(done - done % BATCH + BATCH, pairs)
        more, faults = batch(seed, range(first + done, first + end), queries)
        totals += more
        for fault in faults:
            print(fault, end="\n\n", flush=True)
        if totals["pairs"] % REPORT_EVERY == 0 or totals["pairs"] == pairs:
            figures = ", ".join(f"{name} {totals[name]}" for name in TOTALS)
            print(f"{time.monotonic() - started:.0f} s: {figures}", flush=True)
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the number of the first pair")
    parser.add_argument("--queries", type=int, default=QUERIES, help="the most for one proof")
    totals = campaign(**vars(parser.parse_args()))
    return int(bool(totals["false proofs"] or totals["crashes"]))


if __name__ == "__main__":
    sys.exit(main())
