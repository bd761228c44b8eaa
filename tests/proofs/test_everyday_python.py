"""Pure calls, functions that are not read, owned accumulators and tables: true and false claims.

The prover is asked alone. Each false claim has records on which real runs differ, and a reason.
"""

import hashlib
import json
import random
import statistics
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal, InvalidOperation
from operator import add, not_
from urllib.parse import urlparse

import pytest

from flowlaw.checkers.driver.proof_guard import contradiction
from flowlaw.checkers.driver.subjects import try_out
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.semantics.outcomes.comparison import Comparison
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

PAIR, PRICED = tuple[str, int], tuple[str, Decimal]
SEEN, NESTED, LIMITS = [], ([],), {"a": 1}


def mapping(function):
    return lambda records: records.map(function)


def by_key(function):
    return lambda records: records.groupByKey().mapValues(function)


def summed_both_ways(parse):
    def grouped(records):
        return records.map(parse).filter(lambda x: x is not None).groupByKey().mapValues(sum)

    def reduced(records):
        return records.flatMap(lambda x: [pair] if (pair := parse(x)) else []).reduceByKey(add)

    return grouped, reduced


def scanner(base):
    def scan(line):
        place = number = 0
        while place < len(line) and line[place].isdigit():
            number, place = number * base + int(line[place]), place + 1
        return (line[place:], number) if place else None

    return scan


def halvings(n):
    count = 0
    while n > 1:
        n, count = n // 2, count + 1
    return count


def steps(n):
    while n > 1:
        n //= 2
    return range(n)


def drains(items):
    while items:
        items.pop()
    return 0


def countdown(n):
    while n > 0:
        yield 6 // (n - 1)
        n -= 1


def scored(line, last="l"):
    score = 0
    for letter in "abcdefghijk" + last:
        if letter in line:
            score += 1
    return line[:1], score


def typed_event(line):
    event = json.loads(line)
    if isinstance(event, dict) and isinstance(kind := event.get("kind"), str):
        return kind, 1
    return None


def decimal_or(caught):
    def parse(text):
        try:
            return str(Decimal(text))
        except caught:
            return ""

    return parse


@dataclass
class Stats:
    count: int = 0
    seen: set = field(default_factory=set)

    def add(self, x):
        self.count += 1
        self.seen.add(x)
        return self

    def merge(self, other):
        self.count += other.count
        self.seen |= other.seen
        return self


class Total:
    def __init__(self, amount=0):
        self.amount = amount

    def add(self, x):
        self.amount += x
        return self

    def merge(self, other):
        return self.add(other.amount)


def changes_an_alias(x):
    one = Total(x)
    pair = one, one
    pair[0].add(1)
    return pair[1].amount


def extended(a, b):
    a.extend(b)
    return a


def counts_words(lines):
    counts = defaultdict(int)
    for line in lines:
        for word in line.split():
            counts[word] += 1
    return counts.items()


def moves_between_keys(xs):
    table = {}
    for x in xs:
        table[x] = table.get(x - 1, 0) + 1
    return sum(table.values())


def counts_two_keys(xs):
    table = Counter()
    for x in xs:
        table[x] += 1
        table[0] += 1
    return table[0]


def indexed(pairs):
    index = defaultdict(list)
    for key, value in pairs:
        index[key].append(value)
    return dict(index)


def unseen(key):
    def first_of_each(records):
        seen = set()
        for record in records:
            if key(record) not in seen:
                seen.add(key(record))
                yield record

    return first_of_each


def running(xs):
    total, totals = 0, []
    for x in xs:
        total += x
        totals.append(total)
    return totals


def salted(salt, merge=add):
    def job(pairs):
        partial = pairs.map(lambda p: ((p[0], salt(p)), p[1])).reduceByKey(add)
        return partial.map(lambda p: (p[0][0], p[1])).reduceByKey(merge)

    return job


def summed(pairs):
    return pairs.reduceByKey(add)


def twice(job):
    return job, job


WORDS, PAIRS = ["12ab", "7ab", "x", ""], [("a", 5), ("a", 2), ("b", 9), ("a", 2)]
PRICES = [("a", Decimal("1.50")), ("a", Decimal("-2")), ("b", Decimal("0.125"))]
TIMES = [datetime(2024, 2, 29, 23, 59), datetime(1999, 1, 3, 0, 0, 1)]
TRUE = {
    "a while loop": (str, WORDS, *summed_both_ways(scanner(10))),
    "two copies of a function": (str, WORDS, mapping(scanner(10)), mapping(scanner(10))),
    "thousands of paths": (str, WORDS, *summed_both_ways(scored)),
    "a generator": (int, [0, -1], *twice(lambda r: r.flatMap(countdown))),
    "parsed JSON": (str, ['{"kind": "a"}', "[1]", "{}"], *summed_both_ways(typed_event)),
    "a hash": (
        str,
        WORDS,
        *summed_both_ways(lambda x: (hashlib.md5(x.encode()).hexdigest()[:2], 1)),
    ),
    "a URL": (str, ["http://a/b"], *summed_both_ways(lambda x: (urlparse(x).netloc, 1))),
    "a sum of Decimals": (PRICED, PRICES, summed, by_key(sum)),
    "the text of Decimals": (
        PRICED,
        PRICES,
        *twice(lambda r: r.map(lambda p: str(round(p[1] * Decimal("-1.19") - 1, 2)))),
    ),
    "times": (
        datetime,
        TIMES,
        mapping(lambda x: (x.date(), x.weekday(), x.hour < 12)),
        mapping(lambda x: (x.date(), x.date().isoweekday() - 1, not x.hour >= 12)),
    ),
    "a statistic": (PAIR, PAIRS, *twice(by_key(statistics.pstdev))),
    "three ways to format": (
        PAIR,
        PAIRS,
        mapping(lambda p: (f"{p[0]}:{p[1]}", f"{p[1]}")),
        mapping(lambda p: (f"{p[0]}:{p[1]}", "%d" % p[1])),  # noqa: UP031
    ),
    "a dataclass in place": (
        PAIR,
        PAIRS,
        lambda r: r.aggregateByKey(Stats(), Stats.add, Stats.merge).mapValues(lambda s: s.count),
        by_key(len),
    ),
    "an object in place": (
        PAIR,
        PAIRS,
        lambda r: r.aggregateByKey(Total(), Total.add, Total.merge).mapValues(lambda s: s.amount),
        summed,
    ),
    "new lists in place": (
        PAIR,
        PAIRS,
        lambda r: r.mapValues(lambda x: [x]).reduceByKey(extended).mapValues(len),
        by_key(len),
    ),
    "a table in nested loops": (
        str,
        ["a b a", "b"],
        lambda r: summed(r.mapPartitions(counts_words)),
        lambda r: summed(r.flatMap(str.split).map(lambda word: (word, 1))),
    ),
    "a seen set": (
        str,
        WORDS * 2,
        lambda r: r.mapPartitions(unseen(lambda x: x)).distinct(),
        lambda r: r.distinct(),
    ),
    "running totals": (PAIR, PAIRS, *twice(by_key(lambda g: running(sorted(g))))),
    "the best of the best": (
        int,
        [3, 1, 2],
        lambda r: r.top(2),
        lambda r: sorted(r.filter(bool).top(2) + r.filter(not_).top(3), reverse=True)[:2],
    ),
    "a random salt": (PAIR, PAIRS, salted(lambda _: random.randint(0, 3)), summed),
}
UNEQUAL = "could not show that the results are equal"
SHARED = "may be shared"
FALSE = {
    "captured values": (str, ["12"], mapping(scanner(10)), mapping(scanner(8)), "rounds"),
    "other arguments": (int, [3], mapping(halvings), mapping(lambda n: halvings(n + 1)), "rounds"),
    "an unread function may raise": (
        str,
        ["²"],
        mapping(lambda x: (scanner(10)(x), 0)[1]),
        mapping(lambda _: 0),
        "rounds",
    ),
    "a range is no list": (
        int,
        [1],
        mapping(lambda n: isinstance(steps(n), list)),
        mapping(lambda n: (steps(n), True)[1]),
        "rounds",
    ),
    "a changed argument": (
        list[int],
        [[1]],
        mapping(lambda xs: (drains(ys := list(xs)), len(ys))),
        mapping(lambda xs: (drains(list(xs)), len(xs))),
        "pop",
    ),
    "a generator raises late": (
        int,
        [2],
        mapping(lambda n: any(countdown(n))),
        mapping(lambda n: any(list(countdown(n)))),
        "rounds|stop early",
    ),
    "merged paths": (str, ["l"], mapping(scored), mapping(lambda x: scored(x, "m")), UNEQUAL),
    "a parsed bool is an int": (
        str,
        ["true"],
        mapping(lambda x: isinstance(json.loads(x), int)),
        mapping(lambda x: type(json.loads(x)) is int),
        UNEQUAL,
    ),
    "parsed keys differ in type": (
        str,
        ["1", "true"],
        *twice(lambda r: r.map(json.loads).distinct().map(str)),
        "",
    ),
    "the class of an error": (
        str,
        ["x"],
        mapping(decimal_or(InvalidOperation)),
        mapping(decimal_or(ValueError)),
        "raise on the same",
    ),
    "equal Decimals look different": (
        Decimal,
        [Decimal("1.0"), Decimal("1.00")],
        *twice(lambda r: str(r.reduce(max))),
        "ties",
    ),
    "a Decimal has two zeros": (
        Decimal,
        [Decimal(0)],
        mapping(lambda x: str(x * -1)),
        mapping(lambda x: str(-x)),
        "could not show",
    ),
    "a quotient rounds": (
        Decimal,
        [Decimal(1)],
        mapping(lambda x: x / 3 * 3),
        lambda r: r,
        "could not show",
    ),
    "a date drops hours": (
        date,
        [date(2024, 1, 1)],
        mapping(lambda x: x + timedelta(hours=12) + timedelta(hours=12)),
        mapping(lambda x: x + timedelta(days=1)),
        "could not show",
    ),
    "an alias sees a change": (int, [0], mapping(changes_an_alias), lambda r: r, UNEQUAL),
    "one object in two records": (
        PAIR,
        [("a", 1), ("b", 2)],
        lambda r: (
            r.flatMap(lambda p: [(0, one := Total(p[1])), (1, one)])
            .reduceByKey(Total.merge)
            .mapValues(lambda x: x.amount)
        ),
        lambda r: summed(r.flatMap(lambda p: [(0, p[1]), (1, p[1])])),
        SHARED,
    ),
    "one key reads another": (
        list[int],
        [[1, 2]],
        mapping(moves_between_keys),
        mapping(lambda xs: len(set(xs))),
        "other keys",
    ),
    "two keys may be one": (list[int], [[0]], mapping(counts_two_keys), mapping(len), UNEQUAL),
    "entries keep their order": (PAIR, PAIRS[:2], *twice(lambda r: indexed(r.collect())), "order"),
    "the first of a key": (
        PAIR,
        PAIRS[:2],
        *twice(lambda r: r.coalesce(1).mapPartitions(unseen(lambda p: p[0]))),
        "",
    ),
    "totals in no order": (PAIR, PAIRS[:2], *twice(by_key(running)), "layout"),
    "too few of each part": (
        int,
        [1, 2, 3],
        lambda r: r.top(2),
        lambda r: sorted(r.filter(bool).top(1) + r.filter(not_).top(2), reverse=True)[:2],
        UNEQUAL,
    ),
    "the parts are cut by another key": (
        int,
        [-5, 1],
        lambda r: r.top(1),
        lambda r: sorted(r.filter(bool).top(1, key=abs) + r.filter(not_).top(1), reverse=True)[:1],
        "",
    ),
    "a salt that decides": (PAIR, PAIRS[:2], salted(hash, max), summed, None),
}


@pytest.fixture(autouse=True)
def _merging_early(monkeypatch):
    monkeypatch.setattr("flowlaw.spec.symbolic.machine.MOST_APART", 8)


def proof(kind, jobs):
    attempt = Attempt([as_input(kind)], "real", time.monotonic() + 120)
    attempt.efforts = attempt.efforts[:7]
    return attempt.equivalence(*jobs)


@pytest.mark.parametrize("name", TRUE)
def test_a_true_claim_is_proved_with_terms_that_real_runs_bear_out(name):
    kind, records, *functions = TRUE[name]
    jobs, inputs = list(map(Job, functions)), [as_input(kind)]
    trials = [try_out(job, inputs, Layout([[records]])) for job in jobs]
    assert contradiction(proof(kind, jobs).models, trials, inputs) is None


@pytest.mark.parametrize("name", FALSE)
def test_a_false_claim_is_not_proved(name):
    kind, records, *functions, reason = FALSE[name]
    jobs, inputs = list(map(Job, functions)), [as_input(kind)]
    if reason is not None:  # a hash differs between processes
        layouts = Layout([[records]]), Layout([[records[::-1]]])
        runs = (try_out(job, inputs, x).outcome for job, x in zip(jobs, layouts, strict=True))
        assert not Comparison(tolerant=False).same(*runs)
    attempt = Attempt(inputs, "real", time.monotonic() + 120)
    attempt.efforts = attempt.efforts[:3]
    with pytest.raises(Unsupported, match=reason or None):
        attempt.equivalence(*jobs)
