"""Regrouped totals, runs, vectors, records changed in place and text: claims beside false twins.

The prover is asked alone. A false claim has two layouts on which real runs differ.
"""

import functools
import itertools
import math
import random
import statistics
from collections import Counter
from datetime import date, datetime
from decimal import Decimal
from operator import add, itemgetter, mul

import pytest
from lone_prover import attempt, by_key, longest, mapping, outcomes

from flowlaw.checkers.driver.proof_guard import contradiction
from flowlaw.checkers.driver.subjects import try_out
from flowlaw.semantics.outcomes.comparison import Comparison
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

PAIR, NAMED, LISTED = tuple[int, int], tuple[str, int], tuple[int, list[int]]
PAIRS = [(1, 5), (2, 9), (1, 2), (1, 7), (1, 7), (2, -9)]
NAMES = [("a#1", 5), ("a", 2), ("a#1", 1)]
LISTS = [(1, [1, 2]), (1, [5, 7]), (1, [3]), (2, [])]
DAYS = [date(2024, 1, 5), date(2024, 1, 31), date(2023, 1, 5)]
RATES = {"a": Decimal("1.5")}
same = Comparison(tolerant=True).same


def totals(pairs):
    return pairs.reduceByKey(add)


def regrouped(there, back, between=lambda partial: partial):
    def job(pairs):
        partial = between(pairs.map(lambda r: (there(r), r[1])).reduceByKey(add))
        return partial.map(lambda r: (back(r[0]), r[1])).reduceByKey(add)

    return job


def counted_by(key, shown):
    return lambda r: totals(r.map(lambda x: (key(x), 1))).map(lambda x: (shown(x[0]), x[1]))


def in_runs(order, use=sum):
    def runs(rows):
        groups = itertools.groupby(order(rows), key=itemgetter(0))
        return [(key, use(v for _, v in group)) for key, group in groups]

    return lambda pairs: runs(pairs.collect())


def sorted_totals(pairs):
    return sorted(totals(pairs).collect())


def runs_kept(pairs):
    groups = list(itertools.groupby(sorted(pairs.collect()), key=itemgetter(0)))
    return [(key, sum(v for _, v in group)) for key, group in groups]


def runs_by_a_changing_key(pairs):
    found, shift = [], [0]
    for key, group in itertools.groupby(sorted(pairs.collect()), key=lambda r: r[0] + shift[0]):
        shift[0] = 1
        found.append((key, sum(v for _, v in group)))
    return found


def running(rows):
    total, found = 0, []
    for key, n in rows:
        total += n
        found.append((key, total))
    return found


def pooled(weigh):
    def pool(a, b):
        return weigh(a, b), a[1] + b[1]

    return lambda r: r.mapValues(lambda v: (float(v), 1)).reduceByKey(pool).mapValues(itemgetter(0))


def bumped(row):
    row[0] += 1
    return row


def add_into(a, b):
    a[0] += b[0]
    return a


def one_list_twice(pair):
    row = [pair[1]]
    return [row, row]


def read_after_yield(pair):
    row = [pair[1]]
    yield row
    yield [row[0]]


def both_bumped(pairs):
    return pairs.flatMap(lambda r: [[r[1] + 1], [r[1] + 1]]).map(sum)


def bumped_beside_itself(pairs):
    rows = pairs.map(lambda r: [r[1]]).map(lambda row: (row, row))
    return rows.map(lambda both: bumped(both[0])[0] + both[1][0])


def vectors(keep):
    def job(pairs):
        kept = pairs.filter(lambda r: keep(len(r[1])))
        return kept.reduceByKey(lambda a, b: list(map(add, a, b)))

    return lambda pairs: job(pairs).mapValues(sum)


def merged(merge, make=Counter):
    return lambda r: r.mapValues(lambda v: make({0: v})).reduceByKey(merge).mapValues(dict)


def updated(a, b):
    counts = Counter(a)
    counts.update(b)
    return counts


def by_both_keys(a, b):
    return {k: a.get(k, 0) + b.get(k, 0) for k in a.keys() | b.keys()}


def with_sentinel(is_real):
    def span(rows):
        values = [v for _, v in rows]
        return [(min(values), max(values))] if values else [(1, -1)]

    return lambda pairs: pairs.mapPartitions(span).filter(is_real).values().max()


def converted(catching):
    def convert(pair):
        try:
            return [int((pair[1] * RATES[pair[0]]).to_integral_value())]
        except catching:
            return []

    return lambda pairs: pairs.flatMap(convert)


def of_known_rates(pairs):
    known = pairs.filter(lambda r: r[0] in RATES)
    return known.map(lambda r: int((r[1] * RATES[r[0]]).to_integral_value()))


def numbers_in(lines, header=None):
    rows = lines.filter(lambda line: line != header).map(lambda line: line.split(","))
    return totals(rows.filter(lambda r: r[0].isdecimal()).map(lambda r: (r[0], 1)))


def joined_if(is_short):
    return mapping(lambda s: "-".join(s.split() if is_short(len(s.split())) else s.split()[:2]))


def written(order, write=lambda text, v: text + f"<{v}>"):
    def listing(values):
        text = "["
        for value in order(values):
            text = write(text, value)
        return text

    return by_key(listing)


def by_path(key):
    return lambda r: totals(r.map(lambda x: (key(x[1]), x[0]))).map(lambda x: (len(x[0]), x[1]))


def beside_a_pair(make):
    def job(pairs):
        keys = pairs.map(lambda r: tuple(r[1])).union(pairs.map(lambda r: make(r[0])))
        return keys.map(lambda key: (key, 1)).reduceByKey(add).count()

    return job


def without(key):
    def job(pairs):
        counts, keys = pairs.countByKey(), set(pairs.keys().collect())
        counts.pop(key, None)
        keys.discard(key)
        return dict(counts), sorted(keys)

    return job


def shared_by(combine):
    return by_key(lambda lists: sorted(combine(*map(set, lists))))


class Tally:
    def __init__(self, total):
        self.total = total

    def __add__(self, other):
        return Tally(self.total + other.total)

    def __sub__(self, other):
        return Tally(self.total - other.total)


def tallied(merge):
    return lambda r: r.mapValues(Tally).reduceByKey(merge).mapValues(lambda x: x.total)


def salted(r):
    return f"{r[0]}#{random.randint(0, 3)}"


MONTHS = counted_by(lambda d: (d.year, d.month), lambda key: key[1])
MEANS = by_key(lambda vs: sum(map(float, vs)) / len(vs))
FIRST_TWO = mapping(lambda s: "-".join(s.split()[:2]))

# The type and records of the input, a program, one that is equal to it, and some that are not.
CLAIMS = {
    "totals of totals": (
        PAIR, PAIRS, totals,
        regrouped(lambda r: r, itemgetter(0)),
        regrouped(lambda r: r, itemgetter(0), lambda r: r.filter(lambda x: x[1] < 10)),
        regrouped(lambda r: r, itemgetter(0), lambda r: r.mapValues(abs)),
        regrouped(lambda r: r, itemgetter(0), lambda r: r.mapValues(lambda n: n + 1)),
        regrouped(lambda r: r, itemgetter(0), lambda r: r.flatMap(lambda x: [x] * (x[0][1] % 3))),
    ),
    "a salt in text": (
        NAMED, NAMES, totals,
        regrouped(salted, lambda key: key.rsplit("#", 1)[0]),
        regrouped(salted, lambda key: key.split("#", 1)[0]),
        regrouped(lambda r: f"{r[0]}-{-r[1]}", lambda key: key.rpartition("-")[0]),
        regrouped(lambda r: f"{r[0]}#x{r[1]}", lambda key: key.rpartition("x")[0]),
    ),
    "keys of another form": (
        date, DAYS, MONTHS,
        counted_by(lambda d: d.replace(day=1), lambda key: key.month),
        counted_by(lambda d: d.month, lambda key: key),
        counted_by(lambda d: d, lambda key: key.month),
    ),
    "the start of an hour": (
        datetime, [datetime(2024, 1, 1, 3, 4, 5, 6), datetime(2024, 1, 1, 3, 4, 5)],
        counted_by(lambda x: (x.date(), x.hour), itemgetter(1)),
        counted_by(lambda x: x.replace(minute=0, second=0, microsecond=0), lambda x: x.hour),
        counted_by(lambda x: x.replace(minute=0, second=0), lambda x: x.hour),
    ),
    "runs of equal keys": (
        PAIR, PAIRS, sorted_totals,
        in_runs(sorted),
        in_runs(list),
        in_runs(lambda rows: sorted(rows, key=itemgetter(1))),
        in_runs(lambda rows: sorted(rows, reverse=True)),
        runs_kept,
        runs_by_a_changing_key,
    ),
    "running totals": (
        PAIR, PAIRS,
        lambda r: running(totals(r).sortByKey().collect()),
        lambda r: running(sorted(totals(r).collectAsMap().items())),
        lambda r: running(sorted(totals(r).collect(), key=lambda x: x[::-1])),
    ),
    "an order by two keys": (
        PAIR, PAIRS,
        by_key(lambda vs: sorted(Counter(vs).items(), key=lambda x: (-x[1], x[0]))),
        by_key(lambda vs: sorted(sorted(Counter(vs).items()), key=itemgetter(1), reverse=True)),
        by_key(lambda vs: sorted(Counter(vs).items(), key=lambda x: x[::-1], reverse=True)),
    ),
    "the last but one": (
        PAIR, PAIRS,
        by_key(lambda vs: sorted([*vs, 0])[-2]),
        by_key(lambda vs: sorted([*vs, 0])[::-1][1]),
        by_key(lambda vs: sorted([*vs, 0])[1]),
    ),
    "a median": (
        PAIR, PAIRS,
        by_key(statistics.median_high),
        by_key(lambda vs: sorted(vs)[len(vs) // 2]),
        by_key(statistics.median_low),
    ),
    "a pooled mean": (
        PAIR, PAIRS, MEANS,
        pooled(lambda a, b: (a[0] * a[1] + b[0] * b[1]) / (a[1] + b[1])),
        pooled(lambda a, b: (a[0] + b[0]) / 2),
        pooled(lambda a, b: (a[0] * a[1] + b[0]) / (a[1] + 1) + (b[1] - 1) + 1),
    ),
    "a new record changed in place": (
        PAIR, PAIRS, both_bumped,
        lambda r: r.flatMap(lambda x: [[x[1]], [x[1]]]).map(bumped).map(sum),
        lambda r: r.flatMap(one_list_twice).map(bumped).map(sum),
        lambda r: r.flatMap(read_after_yield).map(bumped).map(sum),
        lambda r: r.flatMap(lambda x: (lambda row: [row for _ in range(x[0] - x[0] + 2)])([x[1]]))
        .map(bumped).map(sum),
    ),
    "a record that holds one list twice": (
        PAIR, PAIRS, mapping(lambda r: 2 * r[1] + 1),
        lambda r: r.map(lambda x: ([x[1]], [x[1]])).map(lambda x: bumped(x[0])[0] + x[1][0]),
        bumped_beside_itself,
    ),
    "a union of new lists, added in place": (
        PAIR, PAIRS, lambda r: totals(r.union(r)),
        lambda r: (lambda x: x.union(x))(r.mapValues(lambda v: [v]))
        .reduceByKey(add_into).mapValues(sum),
    ),
    "a list that rides along": (
        LISTED, LISTS,
        by_key(lambda lists: any(len(vs) > 0 for vs in lists)),
        longest(itemgetter(0)),
    ),
    "vectors of one length": (
        LISTED, LISTS,
        lambda r: totals(r.filter(lambda x: 1 < len(x[1]) < 3).mapValues(lambda v: v[0] + v[1])),
        vectors(lambda n: n == 2),
        vectors(lambda n: 0 < n <= 2),
    ),
    "counts of any sign": (
        PAIR, PAIRS, merged(by_both_keys, dict), merged(updated), merged(add),
        merged(lambda a, b: {**a, **b}, dict),
    ),
    "columns": (
        PAIR, PAIRS,
        by_key(lambda vs: (sum(vs), len(vs))),
        by_key(lambda vs: tuple(map(sum, zip(*((v, 1) for v in vs))))),  # noqa: B905
        by_key(lambda vs: tuple(map(sum, zip(*((v, 1) for v in vs if v > 0))))),  # noqa: B905
    ),
    "any two": (
        PAIR, PAIRS,
        by_key(lambda vs: sum(a == b for a, b in itertools.permutations(set(vs), 2))),
        by_key(lambda vs: 0),
        by_key(lambda vs: sum(a == b for a, b in itertools.permutations(vs, 2))),
    ),
    "a sentinel": (
        PAIR, [(0, -5)], lambda r: r.values().max(),
        with_sentinel(lambda span: span[0] <= span[1]),
        with_sentinel(lambda span: span[0] < span[1]),
    ),
    "a short list that is joined": (
        str, ["a b c", "a", ""], FIRST_TWO, joined_if(lambda n: n <= 2), joined_if(lambda n: n <= 3)
    ),
    "a header that does not parse": (
        str, ["id,n", "1,n"], numbers_in,
        lambda lines: numbers_in(lines, "id,n"),
        lambda lines: numbers_in(lines, "1,n"),
    ),
    "case and spaces": (
        str, [" A.Σ b", "ΑΣ.Α"],  # noqa: RUF001
        lambda r: r.flatMap(lambda s: s.strip().lower().split()),
        lambda r: r.flatMap(str.split).map(str.lower),
        lambda r: r.flatMap(lambda s: s.lower().split(" ")),
    ),
    "letters": (
        str, ["GCA", ""],
        mapping(lambda s: s.count("G") + s.count("C")),
        mapping(lambda s: sum(c in "GC" for c in s)),
        mapping(lambda s: sum(s[i : i + 1] in "GC" for i in range(len(s) + 1))),
    ),
    "text that grows": (
        PAIR, PAIRS,
        by_key(lambda vs: "[" + "".join(f"<{v}>" for v in sorted(vs))),
        written(sorted),
        written(list),
        written(sorted, lambda text, v: f"<{v}>" + text),
        written(sorted, lambda text, v: text + f"<{v}>" if len(text) < 4 else text),
    ),
    "tuples that grow": (
        PAIR, PAIRS, by_key(lambda vs: tuple(sorted(vs))),
        lambda r: totals(r.mapValues(lambda v: (v,))).mapValues(lambda vs: tuple(sorted(vs))),
        lambda r: totals(r.mapValues(lambda v: (v,))),
    ),
    "a long key": (
        LISTED, [*LISTS, (1, [2, 1])], by_path(tuple),
        by_path(lambda vs: tuple(v for v in vs)),
        by_path(lambda vs: tuple(sorted(vs))),
    ),
    "a long key beside a short one": (
        LISTED, LISTS,
        lambda r: r.map(lambda x: tuple(x[1])).distinct().count() + r.keys().distinct().count(),
        beside_a_pair(lambda key: key),
        beside_a_pair(lambda key: (key, 2)),
    ),
    "a frozen set as a key": (
        LISTED, [*LISTS, (1, [2, 1, 1])], by_path(frozenset),
        by_path(lambda vs: frozenset(v for v in vs)),
        by_path(lambda vs: tuple(sorted(vs))),
        by_path(lambda vs: frozenset(vs[:1])),
    ),
    "a key that is taken out": (
        PAIR, PAIRS, lambda r: without(1)(r.filter(lambda x: x[0] != 1)), without(1), without(2)
    ),
    "what all lists share": (
        LISTED, [(1, [1, 2]), (1, [2, 3])],
        lambda r: r.mapValues(set).reduceByKey(set.intersection).mapValues(sorted),
        shared_by(set.intersection),
        shared_by(set.union),
    ),
    "objects that add up": (PAIR, PAIRS, totals, tallied(add), tallied(lambda a, b: a - b)),
    "blank lines": (
        str, ["a b", " ", ""], lambda r: r.flatMap(str.split).count(),
        lambda r: r.filter(str.strip).flatMap(str.split).count(),
        lambda r: r.filter(str.isspace).flatMap(str.split).count(),
    ),
    "a split with a limit": (
        str, ["a,b,c,d"], mapping(lambda s: s.split(",")[1:3]),
        mapping(lambda s: s.split(",", 3)[1:3]),
        mapping(lambda s: s.split(",", 2)[1:3]),
    ),
    "a product": (
        PAIR, PAIRS, lambda r: r.reduceByKey(mul),
        by_key(math.prod),
        by_key(lambda vs: functools.reduce(mul, vs, 2)),
        by_key(lambda vs: functools.reduce(lambda a, b: abs(a * b), vs)),
    ),
    "a missing rate": (
        NAMED, NAMES, of_known_rates, converted(KeyError), converted(IndexError)
    ),
}  # fmt: skip


@pytest.mark.campaign
@pytest.mark.parametrize("name", CLAIMS)
def test_a_true_claim_is_proved_with_terms_that_real_runs_bear_out(name):
    kind, records, first, second, *_ = CLAIMS[name]
    jobs, inputs = (Job(first), Job(second)), [as_input(kind)]
    trials = [try_out(job, inputs, Layout([[records]])) for job in jobs]
    assert same(*(trial.outcome for trial in trials))
    assert contradiction(attempt(kind).equivalence(*jobs).models, trials, inputs) is None


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("name", "place"), [(name, i) for name, x in CLAIMS.items() for i in range(4, len(x))]
)
def test_its_false_twin_is_not(name, place):
    kind, records, first, *_ = claim = CLAIMS[name]
    assert not same(*(x.outcome for x in outcomes(kind, records, first, claim[place])))
    with pytest.raises(Unsupported):
        attempt(kind, 1).equivalence(Job(first), Job(claim[place]))
