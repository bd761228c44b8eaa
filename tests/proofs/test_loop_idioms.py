"""Heaps, batches, accumulators, extremes and cuts of text: each true claim beside false twins.

The prover is asked alone. A false claim has two layouts on which real runs differ.
"""

import functools
import heapq
import itertools
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal
from operator import add

import lone_prover
import pytest
from lone_prover import by_key, mapping

import flowlaw
from flowlaw.checkers.driver.proof_guard import contradiction
from flowlaw.checkers.driver.subjects import try_out
from flowlaw.semantics.outcomes.comparison import Comparison
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

attempt = functools.partial(lone_prover.attempt, floats="real")
PAIR = tuple[int, int]
PAIRS = [(1, 5), (1, 2), (2, 9), (1, 7), (1, 7)]


def by_partition(function):
    return lambda records: records.mapPartitions(function)


def offer(heap, x):
    if len(heap) < 2:
        heapq.heappush(heap, x)
    else:
        heapq.heappushpop(heap, x)
    return heap


def push_then_pop(heap, x):
    heapq.heappush(heap, x)
    if len(heap) > 2:
        heapq.heappop(heap)
    return heap


def replacing(is_wanted):
    def step(heap, x):
        if len(heap) < 2:
            heapq.heappush(heap, x)
        elif is_wanted(x, heap[0]):
            heapq.heapreplace(heap, x)
        return heap

    return step


def each_with(step):
    def merge(heap, others):
        for x in others:
            step(heap, x)
        return heap

    return merge


def rebuilt(count):
    def merge(a, b):
        heapq.heapify(best := heapq.nlargest(count, a + b))
        return best

    return merge


def in_heaps(step, merge=None, finish=lambda heap: sorted(heap, reverse=True)):
    return lambda pairs: pairs.aggregateByKey([], step, merge or each_with(step)).mapValues(finish)


def from_a_list(values):
    return sorted(each_with(offer)([9, 1], values), reverse=True)


def two_greatest(values):
    return sorted(values, reverse=True)[:2]


def batching(use, rest=True, size=2):
    def batches(rows):
        batch = []
        for row in rows:
            batch.append(row)
            if len(batch) >= size:
                yield from use(batch)
                batch = []
        if rest and batch:
            yield from use(batch)

    return by_partition(batches)


def cleared(rows):
    batch, found = [], []
    for row in rows:
        batch.append(row)
        if len(batch) == 2:
            found.append(batch)
            batch.clear()
    return [row for some in [*found, batch] for row in some]


def numbered_by_batch(rows):
    batch, done = [], 0
    for key, value in rows:
        batch.append((key, value + done))
        if len(batch) == 2:
            yield from batch
            done += 1
            batch = []
    yield from batch


def cut_off(size):
    def batches(rows):
        while batch := list(itertools.islice(rows, size)):
            yield from batch

    return by_partition(batches)


def sliced(step):
    def batches(rows):
        rows = list(rows)
        for i in range(0, len(rows), step):
            yield from rows[i : i + 2]

    return by_partition(batches)


def in_slices(rows):
    rows = list(rows)
    for i in range(0, len(rows), 2):
        yield from rows[i : i + 2]


def counting(then):
    def job(pairs):
        odd = pairs.context.accumulator(0)

        def note(pair):
            odd.add(pair[1] % 2)
            return pair

        then(pairs.map(note))
        return odd.value

    return job


def odd_ones(pairs):
    return pairs.filter(lambda pair: pair[1] % 2 == 1).count()


def twice_from_a_cache(keeps):
    def actions(pairs):
        pairs.cache().count()
        (pairs if keeps else pairs.unpersist()).collect()

    return actions


def counted_best(on_tie):
    def merge(a, b):
        return (a[0], on_tie(a[1], b[1])) if a[0] == b[0] else max(a, b, key=lambda x: x[0])

    return lambda pairs: pairs.mapValues(lambda x: (x, 1)).reduceByKey(merge)


def never_reset(pairs):
    ones = pairs.mapValues(lambda x: (x, 1))
    return ones.reduceByKey(lambda a, b: (max(a[0], b[0]), a[1] + b[1] * (b[0] >= a[0])))


def best_and_count(values):
    return max(values), sum(1 for x in values if x == max(values))


def in_two_stages(first, second):
    def job(pairs):
        partial = pairs.map(lambda p: ((p[0], p[1] % 2), p[1])).reduceByKey(first)
        return partial.map(lambda p: (p[0][0], p[1])).reduceByKey(second)

    return job


def unseen(rows):
    seen = set()
    for row in rows:
        if row not in seen:
            seen.add(row)
            yield row


def new_ones(again):
    def count(values):
        seen, total = set(), 0
        for x in values:
            if x in seen:
                total += again
            else:
                seen.add(x)
                total += 1
        return total

    return by_key(count)


def cached(compute):
    def look_up(pairs):
        cache = {}
        for key, value in pairs:
            if key not in cache:
                cache[key] = compute(key, value)
            yield cache[key]

    return by_partition(look_up)


def histogram(step):
    def count(values):
        counts = [0] * 6
        for x in values:
            counts[x % 6] += step(x)
        return counts[1]

    return by_key(count)


def pairs_of(pool):
    return lambda r: r.groupByKey().values().flatMap(lambda xs: itertools.combinations(pool(xs), 2))


def rising_pairs(pairs):
    unique = pairs.distinct()
    return unique.join(unique).values().filter(lambda pair: pair[0] < pair[1])


def spreading(combine):
    def job(edges):
        labels = edges
        for _ in range(3):
            labels = combine(labels, edges.join(labels).values())
        return labels

    return job


def compounded(prices):
    for _ in range(12):
        prices = prices.map(lambda price: price * Decimal("1.0125"))
    return prices.reduce(add)


def unchanged(records):
    return records


TWO_GREATEST, COUNTED, DISTINCT = (
    by_key(two_greatest),
    by_key(best_and_count),
    lambda r: r.distinct(),
)
LEAST_LABEL = spreading(lambda old, new: old.union(new).reduceByKey(min))
WORDS = ["a.b.c", "", "x...y", "."]
TRUE = {
    "a heap": (PAIR, PAIRS, in_heaps(offer), TWO_GREATEST),
    "push and then pop": (PAIR, PAIRS, in_heaps(push_then_pop, rebuilt(2)), TWO_GREATEST),
    "replace the least": (PAIR, PAIRS, in_heaps(replacing(lambda x, y: x > y)), TWO_GREATEST),
    "batches": (PAIR, PAIRS, batching(list), unchanged),
    "batches cut off": (PAIR, PAIRS, cut_off(2), unchanged),
    "slices": (PAIR, PAIRS, by_partition(in_slices), unchanged),
    "an accumulator": (PAIR, PAIRS, counting(lambda r: r.reduceByKey(max).count()), odd_ones),
    "a cache runs once": (PAIR, PAIRS, counting(twice_from_a_cache(True)), odd_ones),
    "the count of the best": (PAIR, PAIRS, counted_best(add), COUNTED),
    "two stages": (PAIR, PAIRS, in_two_stages(max, max), by_key(max)),
    "keys stay together": (PAIR, PAIRS, lambda r: r.partitionBy(2).mapPartitions(unseen), DISTINCT),
    "a count of new ones": (PAIR, PAIRS, new_ones(0), by_key(lambda values: len(set(values)))),
    "equal rounds": (PAIR, PAIRS[:3], LEAST_LABEL, spreading(lambda a, b: by_key(min)(b.union(a)))),
    "a map of the first few": (
        PAIR,
        PAIRS,
        lambda r: [(k, x) for x, k in r.map(lambda p: p[::-1]).top(2)],
        lambda r: r.top(2, key=lambda p: p[::-1]),
    ),
    "cuts of text": (
        str,
        WORDS,
        mapping(lambda s: (s.partition(".")[0], s.rsplit(".", 1)[-1], s.count("."))),
        mapping(lambda s: (s.split(".", 1)[0], s.split(".")[-1], len(s.split(".")) - 1)),
    ),
    "weeks": (
        date,
        [date(2024, 12, 30)],
        mapping(lambda x: (x.isocalendar()[:2], tuple(x.isocalendar())[2])),
        mapping(lambda x: ((x.isocalendar().year, x.isocalendar()[1]), x.isocalendar().weekday)),
    ),
    "find": (str, WORDS, mapping(lambda s: s.find("b") != -1), mapping(lambda s: "b" in s)),
    "the most common": (
        PAIR,
        PAIRS,
        by_key(lambda xs: Counter(xs).most_common(1)[0][1]),
        by_key(lambda xs: sorted(Counter(xs).values(), reverse=True)[0]),
    ),
    "a cache": (PAIR, PAIRS, cached(lambda key, _: key * 2), mapping(lambda p: p[0] * 2)),
    "a histogram": (
        PAIR,
        PAIRS,
        histogram(lambda _: 1),
        by_key(lambda xs: sum(x % 6 == 1 for x in xs)),
    ),
    "pairs in order": (PAIR, PAIRS, pairs_of(lambda xs: sorted(set(xs))), rising_pairs),
    "a short slice": (
        list[int],
        [[1, 2], []],
        lambda r: r.flatMap(lambda xs: xs[:1]),
        lambda r: r.filter(bool).map(lambda xs: xs[0]),
    ),
    "padding": (
        int,
        [-5, 7, 1234],
        mapping(lambda n: f"{n:03d}"),
        mapping(lambda n: str(n).zfill(3)),
    ),
    "whole days": (
        int,
        [-1, 30],
        mapping(lambda x: timedelta(hours=x % 99 - 50) // timedelta(days=1)),
        mapping(lambda x: (x % 99 - 50) // 24),
    ),
    "ordinals": (
        datetime,
        [datetime(2024, 2, 29, 23)],
        mapping(lambda x: x.toordinal()),
        mapping(lambda x: (x.date() - date.min).days + 1),
    ),
    "neighbours and totals": (
        list[int],
        [[3, 1, 2], []],
        mapping(lambda xs: (list(itertools.pairwise(xs)), list(itertools.accumulate(xs)))),
        mapping(lambda xs: (list(itertools.pairwise(xs)), list(itertools.accumulate(xs, add)))),
    ),
}
FALSE = {
    "the least is always replaced": (
        PAIR,
        [(1, 5), (1, 6), (1, 0)],
        in_heaps(replacing(lambda x, y: True)),
        TWO_GREATEST,
    ),
    "a merge keeps too few": (PAIR, PAIRS[:2], TWO_GREATEST, in_heaps(offer, rebuilt(1))),
    "a merge keeps one side": (PAIR, PAIRS[:2], TWO_GREATEST, in_heaps(offer, lambda a, b: a)),
    "a heap is not sorted": (PAIR, PAIRS[:2], in_heaps(offer, finish=list), TWO_GREATEST),
    "a list that is no heap": (
        PAIR,
        PAIRS[:1],
        by_key(from_a_list),
        by_key(lambda xs: two_greatest([9, 1, *xs])),
    ),
    "the last batch is lost": (PAIR, PAIRS, batching(list, rest=False), unchanged),
    "one of each batch": (PAIR, PAIRS, batching(lambda batch: batch[:1]), unchanged),
    "a kept batch is cleared": (PAIR, PAIRS, by_partition(cleared), unchanged),
    "a batch changes the next": (PAIR, PAIRS, by_partition(numbered_by_batch), unchanged),
    "batches of none": (PAIR, PAIRS, cut_off(0), unchanged),
    "slices overlap": (PAIR, PAIRS, sliced(1), unchanged),
    "two actions": (PAIR, PAIRS, counting(lambda r: (r.count(), r.count())), odd_ones),
    "two uses": (PAIR, PAIRS, counting(lambda r: r.union(r).count()), odd_ones),
    "no action": (PAIR, PAIRS, counting(unchanged), odd_ones),
    "an early stop": (PAIR, PAIRS, counting(lambda r: r.take(1)), odd_ones),
    "an emptied cache": (PAIR, PAIRS, counting(twice_from_a_cache(False)), odd_ones),
    "ties are not counted": (PAIR, PAIRS, counted_best(max), COUNTED),
    "the count is never reset": (PAIR, PAIRS, never_reset, COUNTED),
    "stages that disagree": (PAIR, PAIRS[:2], in_two_stages(min, max), by_key(min)),
    "keys change after they are placed": (
        PAIR,
        [(1, 5), (2, 5)],
        lambda r: r.partitionBy(2).map(lambda p: (0, p[1])).mapPartitions(unseen),
        lambda r: r.map(lambda p: (0, p[1])).distinct(),
    ),
    "old ones count too": (PAIR, PAIRS, new_ones(1), by_key(lambda values: len(set(values)))),
    "unequal rounds": (PAIR, PAIRS, LEAST_LABEL, spreading(lambda a, b: by_key(max)(b.union(a)))),
    "a filter of the first few": (
        int,
        [1, 2],
        lambda r: [x for x in r.top(1) if x % 2],
        lambda r: r.filter(lambda x: x % 2).top(1),
    ),
    "find gives 0 at the start": (
        str,
        WORDS,
        mapping(lambda s: s.find("a") > 0),
        mapping(lambda s: "a" in s),
    ),
    "the most common may tie": (
        PAIR,
        PAIRS[:2],
        by_key(lambda xs: Counter(xs).most_common(1)[0][0]),
        by_key(lambda xs: Counter(list(xs)[::-1]).most_common(1)[0][0]),
    ),
    "a stale cache": (PAIR, PAIRS, cached(lambda _, value: value), mapping(lambda p: p[1])),
    "another histogram": (
        PAIR,
        PAIRS,
        histogram(lambda x: x),
        by_key(lambda xs: sum(x % 6 == 1 for x in xs)),
    ),
    "pairs of equal values": (PAIR, PAIRS, pairs_of(sorted), rising_pairs),
    "padding with spaces": (
        int,
        [7],
        mapping(lambda n: f"{n:3d}"),
        mapping(lambda n: str(n).zfill(3)),
    ),
    "the second piece is not the rest": (
        str,
        WORDS[:1],
        mapping(lambda s: s.partition(".")[2] if "." in s else ""),
        mapping(lambda s: s.split(".")[1] if "." in s else ""),
    ),
    "a separator that overlaps itself": (
        str,
        WORDS,
        mapping(lambda s: s.rpartition("..")[2]),
        mapping(lambda s: s.split("..")[-1]),
    ),
    "a long product of Decimals rounds": (
        Decimal,
        [Decimal("0.07"), Decimal("1000000.01"), Decimal("-1000000.01")],
        compounded,
        lambda r: compounded(r.coalesce(1).mapPartitions(lambda rs: list(rs)[::-1])),
    ),
}


@pytest.mark.campaign
@pytest.mark.parametrize("name", TRUE)
def test_a_true_claim_is_proved_with_terms_that_real_runs_bear_out(name):
    kind, records, *functions = TRUE[name]
    jobs, inputs = list(map(Job, functions)), [as_input(kind)]
    trials = [try_out(job, inputs, Layout([[records]])) for job in jobs]
    assert Comparison(tolerant=False).same(*(trial.outcome for trial in trials))
    assert contradiction(attempt(kind, None).equivalence(*jobs).models, trials, inputs) is None


@pytest.mark.campaign
@pytest.mark.parametrize("name", FALSE)
def test_a_false_claim_is_not_proved(name):
    kind, records, *functions = FALSE[name]
    jobs, inputs = list(map(Job, functions)), [as_input(kind)]
    layouts = Layout([[records]]), Layout([[[record] for record in records]])
    runs = (try_out(job, inputs, x).outcome for job, x in zip(jobs, layouts, strict=True))
    assert not Comparison(tolerant=False).same(*runs)
    with pytest.raises(Unsupported):
        attempt(kind, 3).equivalence(*jobs)


def test_a_path_is_kept_though_the_row_that_ends_its_proof_cannot_occur():
    def raising(pairs):
        return pairs.filter(lambda pair: pair[1] > 0).foldByKey(0, sum)

    def padded(pairs):
        return [*raising(pairs).collect(), 1]

    with pytest.raises(Unsupported):
        attempt(PAIR, 3).equivalence(Job(raising), Job(padded))
    with pytest.raises(Unsupported):
        attempt(PAIR, 3).independence(Job(raising))


def test_a_flush_that_overwrites_the_record_in_hand_is_not_proved():
    def batched(rows):
        batch = []
        for row in rows:
            if len(batch) >= 500:
                for row in batch:
                    yield row * 2
                batch = []
            batch.append(row)
        for row in batch:
            yield row * 2

    doubled, in_batches = lambda xs: xs.map(lambda x: x * 2), lambda xs: xs.mapPartitions(batched)
    assert not flowlaw.equivalent(doubled, in_batches, int, examples=5).proved
