"""Time to a minimal counterexample or a proof: flowlaw, Hypothesis on local PySpark, and CrossHair.

Needs `pip install pyspark crosshair-tool`. Every tool is warm: docs/figures.md has the method.
"""

import argparse
import ast
import math
import multiprocessing
import os
import re
import statistics
import sys
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple, get_args

import peer_jobs
import peer_lists

import flowlaw

EXAMPLES = 100  # Hypothesis's default, for true claims; on false ones it searches until the cap
MOST_PARTITIONS = 3


class Result(NamedTuple):
    seconds: float
    answer: str
    is_capped: bool = False

    def __str__(self):
        shown = f"more than {self.seconds:g}" if self.is_capped else f"{self.seconds:.3g}"
        return f"{shown} s | {self.answer}"


def found(records):
    return f"found, {records} record{'s' * (records != 1)}"


def warm_medians(repeats, *measures):
    """The tools take turns, so that a busy spell slows them alike.

    The first run warms a tool up, and counts only if the cap stops it.
    """
    pairs = [(measure, measure()) for measure in measures]
    rounds = [[first if first.is_capped else f() for f, first in pairs] for _ in range(repeats)]
    return [sorted(runs)[repeats // 2] for runs in zip(*rounds, strict=True)]


# flowlaw


def with_flowlaw(claim, seed):
    check = flowlaw.equivalent if len(claim.programs) == 2 else flowlaw.partition_independent
    started = time.perf_counter()
    verdict = check(*claim.programs, *claim.inputs, seed=seed)
    seconds = time.perf_counter() - started
    if not (verdict.proved if claim.is_true else verdict.refuted):
        sys.exit(f"flowlaw did not settle the claim:\n{verdict}")
    if verdict.proved:
        return Result(seconds, "proved")
    return Result(seconds, found(sum(map(len, verdict.counterexample.inputs))))


# Hypothesis on PySpark


class CapReached(BaseException):
    """Not an `Exception`, which Hypothesis would take for a failing example."""


def layouts(element):
    """Records, each with the number of its partition. Keys are few, so that they meet."""
    from hypothesis import strategies as st

    keys = {int: st.integers(0, 2), str: st.sampled_from("abc")}
    values = {int: st.integers(), str: st.text(), float: st.floats(-1e6, 1e6)}
    fields = get_args(element)
    record = st.tuples(keys[fields[0]], values[fields[1]]) if fields else values[element]
    placed = st.lists(st.tuples(record, st.integers(0, MOST_PARTITIONS - 1)))

    def split(placed, count):
        return [[x for x, place in placed if place % count == n] for n in range(count)]

    return st.builds(split, placed, st.integers(1, MOST_PARTITIONS))


def on_spark(context, program, layout):
    inputs = [context.parallelize(parts, len(parts)).flatMap(iter) for parts in layout]
    result = program(*inputs)
    return sorted(result.collect()) if hasattr(result, "collect") else result


def same(left, right):
    if isinstance(left, list | tuple):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, float):
        return math.isclose(left, right, rel_tol=1e-9, abs_tol=1e-12)
    return left == right


def with_hypothesis(context, claim, seed, cap):
    import hypothesis

    passed, failed = [], []  # the number of records in each example

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=EXAMPLES if claim.is_true else sys.maxsize,
        deadline=None,
        database=None,
        phases=["generate", "shrink"],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(hypothesis.strategies.tuples(*map(layouts, claim.inputs)))
    def test(layout):
        if time.perf_counter() - started > cap:
            raise CapReached
        whole = [[[record for part in parts for record in part]] for parts in layout]
        left = on_spark(context, claim.programs[0], layout if claim.programs[1:] else whole)
        agree = same(left, on_spark(context, claim.programs[-1], layout))
        (passed if agree else failed).append(sum(len(records) for (records,) in whole))
        assert agree

    started = time.perf_counter()
    try:
        with suppress(AssertionError):
            test()
    except CapReached:
        if failed:
            return Result(cap, f"{found(min(failed))}, still shrinking", True)
        answer = "no proof" if claim.is_true else "not found"
        return Result(cap, f"{answer}, {len(passed)} tried", True)
    answer = found(failed[-1]) if failed else f"no proof, {len(passed)} tried"
    return Result(time.perf_counter() - started, answer)


def hypothesis_results(claims, arguments):
    import pyspark.cloudpickle

    os.environ["PYSPARK_PYTHON"] = sys.executable
    pyspark.cloudpickle.register_pickle_by_value(peer_jobs)
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
    }
    conf = pyspark.SparkConf().setAll(settings.items())
    with pyspark.SparkContext("local[2]", conf=conf) as context:
        context.setLogLevel("OFF")
        for claim in claims.values():
            on_spark(context, claim.programs[0], [[[], []] for _ in claim.inputs])  # to warm up
            yield with_hypothesis(context, claim, arguments.seed, arguments.cap)


# CrossHair


def with_crosshair(function, cap):
    from crosshair.core_and_libs import MessageType, analyze_function, run_checkables
    from crosshair.options import AnalysisOptionSet

    options = AnalysisOptionSet(
        per_condition_timeout=2 * cap, max_uninteresting_iterations=sys.maxsize, report_all=True
    )
    started = time.perf_counter()
    (message,) = run_checkables(analyze_function(function, options))
    seconds = time.perf_counter() - started
    if message.state == MessageType.POST_FAIL:
        call = re.search(r"when calling (.*?)(?: \(which returns .*)?$", message.message)[1]
        lists = ast.parse(call, mode="eval").body.args
        return Result(seconds, found(sum(len(records.elts) for records in lists)))
    answers = {MessageType.CONFIRMED: "proved", MessageType.CANNOT_CONFIRM: "gave up"}
    return Result(seconds, answers.get(message.state, message.message))


def in_worker(worker, name, claim, cap):
    function = getattr(peer_lists, name.replace(" ", "_"))
    try:
        return worker.apply_async(with_crosshair, (function, cap)).get(cap)
    except multiprocessing.TimeoutError:
        worker.terminate()
        return Result(cap, "no proof" if claim.is_true else "not found", True)


def beside_crosshair(name, claim, arguments):
    """Return flowlaw's result and CrossHair's."""
    # CrossHair patches the interpreter, and overruns its own timeout, so it gets a process.
    with multiprocessing.get_context("spawn").Pool(1) as worker:
        worker.apply(with_crosshair, (peer_lists.fold, 60))  # loads it
        return warm_medians(
            arguments.repeats,
            partial(with_flowlaw, claim, arguments.seed),
            partial(in_worker, worker, name, claim, arguments.cap),
        )


# The table


def report(names, results):
    print(f"| Job | {' | '.join(f'{tool} | Answer' for tool in results)} |")
    print("|---" * (1 + 2 * len(results)) + "|")
    for name, *row in zip(names, *results.values(), strict=True):
        print(f"| {name} | {' | '.join(map(str, row))} |")
    print()
    for peer in list(results)[1:]:
        pairs = list(zip(results["flowlaw"], results[peer], strict=True))
        ratios = [theirs.seconds / ours.seconds for ours, theirs in pairs]
        bound = "more than " if any(theirs.is_capped for _, theirs in pairs) else ""
        print(
            f"{peer} takes {bound}{statistics.geometric_mean(ratios):.1f} times as long in the "
            f"geometric mean. flowlaw is faster on {sum(x > 1 for x in ratios)} of {len(ratios)}."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cap", type=float, default=40, metavar="SECONDS", help="for each run of a peer (40)")
    add("--seed", type=int, default=0, help="of flowlaw and Hypothesis (0)")
    add("--job", action="append", choices=peer_jobs.CLAIMS, help="only this job; may be repeated")
    add("--false", action="store_true", help="only the false claims")
    add("--repeats", type=int, default=15, help="of each job, by flowlaw and CrossHair (15)")
    add("--without-spark", action="store_true", help="leave out Hypothesis on Spark")
    arguments = parser.parse_args()
    claims = {name: peer_jobs.CLAIMS[name] for name in arguments.job or peer_jobs.CLAIMS}
    claims = {name: x for name, x in claims.items() if not (arguments.false and x.is_true)}
    results = {}

    def note(tool, name, result):
        print(f"{tool}, {name}: {result}", file=sys.stderr, flush=True)
        results.setdefault(tool, []).append(result)

    for name, claim in claims.items():
        ours, theirs = beside_crosshair(name, claim, arguments)
        note("flowlaw", name, ours)
        note("CrossHair", name, theirs)
    if not arguments.without_spark:
        for name, result in zip(claims, hypothesis_results(claims, arguments), strict=True):
            note("Hypothesis on Spark", name, result)
    report(claims, results)


if __name__ == "__main__":
    main()
