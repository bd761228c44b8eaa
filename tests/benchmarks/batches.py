"""Datasets tried per second of CPU time: in batches, and by Hypothesis with the reference."""

import time
from operator import add

import hypothesis
from hypothesis import strategies as st

from flowlaw import strategies
from flowlaw.checkers.driver.batches import rounds
from flowlaw.checkers.driver.subjects import try_out
from flowlaw.checkers.options import Options
from flowlaw.semantics.outcomes.comparison import Comparison
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

PAIRS = tuple[int, int]
EXAMPLES = 300


def word_count(lines):
    return lines.flatMap(lambda line: line.split()).map(lambda word: (word, 1)).reduceByKey(add)


def joined_totals(a, b):
    return a.join(b).mapValues(lambda p: p[0] * p[1]).reduceByKey(add)


CASES = {
    "filter and map, two ways": (
        [
            lambda r: r.map(lambda x: x + 1).filter(lambda x: x > 5),
            lambda r: r.filter(lambda x: x > 4).map(lambda x: x + 1),
        ],
        [int],
    ),
    "keyed sum, two ways": (
        [lambda r: r.reduceByKey(add), lambda r: r.groupByKey().mapValues(sum)],
        [tuple[str, int]],
    ),
    "word count, layouts": ([word_count], [str]),
    "join and sum, layouts": ([joined_totals], [PAIRS, PAIRS]),
    "distinct count, layouts": ([lambda r: r.distinct().count()], [PAIRS]),
}


def in_batches(jobs, inputs):
    done = list(rounds(jobs, inputs, Options(), time.monotonic() + 60))
    assert not any(x.suspects for x in done)
    return sum(x.trials for x in done)


def by_hypothesis(jobs, inputs):
    same, tried = Comparison(tolerant=True).same, []
    # The largest size that a batch draws.
    datasets = [strategies.datasets(given, max_size=8) for given in inputs]

    @hypothesis.seed(0)
    @hypothesis.settings(
        max_examples=EXAMPLES,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(st.data())
    def check(data):
        records = [data.draw(some) for some in datasets]
        first = second = Layout([some] for some in records)
        if len(jobs) == 1:
            second = Layout(data.draw(strategies.layouts(some)) for some in records)
        tried.append(first)
        a, b = try_out(jobs[0], inputs, first), try_out(jobs[-1], inputs, second)
        assert same(a.outcome, b.outcome)

    check()
    return len(tried)


def measured(method, *question):
    start = time.process_time()
    return method(*question), time.process_time() - start


def main():
    print(f"{'':26}{'trials':>8}{'seconds':>9}{'batched/s':>11}{'Hypothesis/s':>14}{'ratio':>7}")
    questions = {
        name: ([Job(p) for p in programs], [as_input(kind) for kind in kinds])
        for name, (programs, kinds) in CASES.items()
    }
    # Neither side pays for its imports and tables.
    for method in (in_batches, by_hypothesis):
        method(*questions["word count, layouts"])
    for name, question in questions.items():
        trials, seconds = measured(in_batches, *question)
        examples, slow_seconds = measured(by_hypothesis, *question)
        fast, slow = trials / seconds, examples / slow_seconds
        print(f"{name:26}{trials:8}{seconds:9.2f}{fast:11.0f}{slow:14.0f}{fast / slow:7.0f}")


if __name__ == "__main__":
    main()
