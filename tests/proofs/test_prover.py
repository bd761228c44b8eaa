"""What the prover can do beyond the labelled cases, with no fuzzing around it."""

import functools
import heapq
import re
import statistics
import time
from collections import Counter, defaultdict
from datetime import date, datetime
from operator import add, and_, or_, xor

import pytest

import flowlaw
from flowlaw import iterate, iterate_while, param
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.smt.solver import QUICK, STEADY
from flowlaw.spec.errors import OutOfTime, Unsupported
from flowlaw.spec.frontends.spark.modules import ResultIterable
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

Pair = tuple[int, int]


def prove(left, right, *inputs, seconds=120):
    attempt = Attempt([as_input(x) for x in inputs], "real", time.monotonic() + seconds)
    return attempt.equivalence(Job(left), Job(right))


def shares(entry):
    _, (neighbours, rank) = entry
    return [(neighbour, rank / len(neighbours)) for neighbour in neighbours]


def respelled_shares(entry):
    count = len(entry[1][0])
    for neighbour in entry[1][0]:
        yield neighbour, entry[1][1] / count


def pagerank(contributions, reducer, damp):
    def program(edges, rounds=8):
        links = edges.distinct().groupByKey().cache()

        def step(ranks):
            return links.join(ranks).flatMap(contributions).reduceByKey(reducer).mapValues(damp)

        return iterate(step, rounds, links.mapValues(lambda _: 1.0))

    return program


PAGERANK = pagerank(shares, add, lambda total: 0.15 + 0.85 * total)
RESPELLED = pagerank(respelled_shares, lambda a, b: b + a, lambda total: (17 * total + 3) / 20)
DAMAGED = pagerank(shares, add, lambda total: 0.15 + 0.8 * total)


def counted_in_a_loop(pairs):
    totals = {}
    for key, value in pairs.collect():
        totals[key] = totals.get(key, 0) + value
    return totals


def largest_in_a_loop(pairs):
    best = {}
    for key, value in pairs.collect():
        if key not in best or value > best[key]:
            best[key] = value
    return best


def last_in_a_loop(pairs):
    last = {}
    for key, value in pairs.collect():
        last[key] = value
    return last


def bump(counts, key):
    counts[key] += 1
    return counts


def add_tables(a, b):
    for key, count in b.items():
        a[key] = a.get(key, 0) + count
    return a


def halving(test):
    return lambda xs, n: iterate_while(lambda d: d.map(lambda x: x // 2), test, n, xs)


def repeated(f):
    return lambda xs, n: iterate(lambda d: d.map(f), n, xs)


def in_spring(line):
    return datetime(1980, 1, 1) < datetime.strptime(line, "%Y-%m-%d") < datetime(1980, 4, 1)


def year_in(title):
    found = re.search(r"\((?P<year>\d+)\)", title)
    return [int(found.group("year"))] if found else []


def windows(line):
    words = ["<s>", *line.split()]
    return [(tuple(words[i : i + 2]), 1) for i in range(len(words) - 1)]


def mean_as_text(reducer):
    def program(lines):
        scores = lines.map(lambda line: (line[:1], (float(line[1:]), 1.0)))
        return scores.reduceByKey(reducer).mapValues(lambda total: f"{total[0] / total[1]}")

    return program


def singletons(pairs):
    return pairs.mapValues(lambda x: frozenset([x]))


def wide(line):
    return tuple(line.split(",")[i] for i in range(9))


def named(xs, names):
    shared = xs.context.broadcast(names)
    return xs.map(lambda x: shared.value.get(x, ""))


def regrouped(xs):
    return xs.groupByKey().mapValues(ResultIterable)


TRUE = {
    "distinct groups": (lambda xs: xs.groupByKey().distinct(), lambda xs: xs.groupByKey(), Pair),
    "a group made by hand": (regrouped, lambda xs: xs.groupByKey(), Pair),
    "distinct sets of one": (
        lambda xs: singletons(xs).distinct().reduceByKey(or_).distinct(),
        lambda xs: singletons(xs).reduceByKey(or_),
        Pair,
    ),
    "distinct wide records": (
        lambda xs: xs.map(wide).distinct().map(lambda r: r[:2]).distinct(),
        lambda xs: xs.map(wide).map(lambda r: r[:2]).distinct(),
        str,
    ),
    "outer self-join": (lambda xs: xs.fullOuterJoin(xs), lambda xs: xs.join(xs), Pair),
    "parsed dates": (
        lambda xs: xs.filter(in_spring).distinct(),
        lambda xs: xs.distinct().filter(in_spring),
        str,
    ),
    "order of dates": (
        lambda xs: xs.map(lambda day: (day.year, day > date(1980, 1, 31))),
        lambda xs: xs.map(lambda day: (day.year, day >= date(1980, 2, 1))),
        date,
    ),
    "groups of a match": (
        lambda xs: xs.flatMap(year_in),
        lambda xs: xs.flatMap(lambda title: year_in(title)[:1]),
        str,
    ),
    "windows as keys": (
        lambda xs: xs.flatMap(windows).reduceByKey(add),
        lambda xs: xs.flatMap(lambda line: windows(line)[::-1]).reduceByKey(add),
        str,
    ),
    "any dict": (
        named,
        lambda xs, names: xs.map(lambda x: names[x] if x in names else ""),  # noqa: SIM401
        int,
        param(dict[int, str]),
    ),
    "fixed rounds": (PAGERANK, RESPELLED, Pair),
    "any rounds": (PAGERANK, RESPELLED, Pair, param(int)),
    "condition": (
        halving(lambda d: d.sum() > 9),
        halving(lambda d: d.fold(0, add) >= 10),
        int,
        param(int),
    ),
    "linear closed form": (
        repeated(lambda x: x + 3),
        lambda xs, n: xs.map(lambda x: x + 3 * max(n, 0)),
        int,
        param(int),
    ),
    "geometric closed form": (
        repeated(lambda x: 2 * x + 1),
        lambda xs, n: xs.map(lambda x: 2 ** max(n, 0) * (x + 1) - 1),
        int,
        param(int),
    ),
    "top two": (
        lambda xs: xs.mapValues(lambda v: [v]).reduceByKey(lambda a, b: heapq.nlargest(2, a + b)),
        lambda xs: xs.groupByKey().mapValues(lambda vs: sorted(vs, reverse=True)[:2]),
        Pair,
    ),
    "mean of a group": (
        lambda xs: xs.groupByKey().mapValues(statistics.mean),
        lambda xs: xs.groupByKey().mapValues(lambda vs: functools.reduce(add, vs) / len(vs)),
        Pair,
    ),
    "xor": (lambda xs: xs.reduceByKey(xor), lambda xs: xs.reduceByKey(lambda a, b: b ^ a), Pair),
    "variance": (lambda xs: xs.variance(), lambda xs: xs.repartition(3).variance(), float),
    "dict of sums": (counted_in_a_loop, lambda xs: xs.reduceByKey(add).collectAsMap(), Pair),
    "dict of maxima": (largest_in_a_loop, lambda xs: xs.reduceByKey(max).collectAsMap(), Pair),
    "Counter in place": (
        lambda xs: xs.aggregate(Counter(), bump, add),
        lambda xs: Counter(xs.collect()),
        str,
    ),
    "dict in place": (
        lambda xs: xs.aggregate(defaultdict(int), bump, add_tables),
        lambda xs: xs.countByValue(),
        str,
    ),
}
FALSE = {
    "another default for any dict": (
        named,
        lambda xs, names: xs.map(lambda x: names.get(x, "?")),
        int,
        param(dict[int, str]),
    ),
    "another step": (PAGERANK, DAMAGED, Pair, param(int)),
    "one round more": (PAGERANK, lambda edges, n: PAGERANK(edges, n + 1), Pair, param(int)),
    "another condition": (
        halving(lambda d: d.sum() > 9),
        halving(lambda d: d.sum() > 10),
        int,
        param(int),
    ),
    "negative count": (
        repeated(lambda x: x + 3),
        lambda xs, n: xs.map(lambda x: x + 3 * n),
        int,
        param(int),
    ),
    "seventh round": (
        repeated(abs),
        lambda xs, n: repeated(abs)(xs if n < 7 else xs.distinct(), n),
        int,
        param(int),
    ),
    "a minimum under a quantifier": (
        lambda xs: xs.map(lambda r: (r[1], r[1])).reduceByKey(min),
        lambda xs: xs.filter(lambda r: r[1] != 2).map(lambda r: (r[1], r[1])).reduceByKey(min),
        Pair,
    ),
    "a partition under a quantifier": (
        lambda xs: xs.mapPartitions(lambda rs: (r for r in rs)),
        lambda xs: xs.mapPartitions(lambda rs: (0 for r in rs)),
        Pair,
    ),
    "top two of sums": (
        lambda xs: xs.map(lambda v: [v]).reduce(lambda a, b: sorted(a + b + b)[:2]),
        lambda xs: xs.takeOrdered(2) + [xs.max()][:0],
        int,
    ),
    "a zero with no record": (
        lambda xs: xs.filter(lambda x: x % 3 > 2).fold(1, add),
        lambda xs: xs.filter(lambda x: x < x).fold(1, add),
        int,
    ),
    "last write wins": (last_in_a_loop, last_in_a_loop, Pair),
}


# Each true claim below is followed by a false one that differs from it in a detail.


def best_three(zero):
    def merge(a, b):
        return heapq.nlargest(3, a + b)

    return lambda xs: (xs.aggregate(zero, lambda best, x: merge(best, [x]), merge),)


def squared_deviations(centre):
    def program(xs):
        mean = centre(xs.sum() / xs.count())
        return xs.map(lambda x: (x - mean) ** 2).sum()

    return program


def by_moments(xs):
    return xs.map(lambda x: x * x).sum() - xs.sum() ** 2 / xs.count()


def priced_by_join(sales, prices):
    return sales.join(prices).map(lambda x: x[1][0] * x[1][1]).sum()


def priced_by_lookup(sales, prices):
    table = prices.collectAsMap()
    return sales.map(lambda x: x[1] * table.get(x[0], 0)).sum()


def counted_tables(merge):
    return lambda xs: xs.map(lambda x: (1, {x: 1})).reduce(merge)[1]


def checksum(xs):
    return xs.aggregate(0, lambda total, x: (total + x) % 97, lambda a, b: (a + b) % 97)


def shared_by_all(xs):
    return xs.map(lambda x: {x[0], x[1]}).reduce(and_)


NEIGHBOURS = {
    "flags": (
        lambda xs: xs.aggregate(False, lambda seen, x: seen or x < 0, or_),
        lambda xs: any(x < 0 for x in xs.collect()),
        lambda xs: all(x < 0 for x in xs.collect()),
        int,
    ),
    "a cut list from a zero": (lambda xs: (xs.top(3),), best_three([]), best_three([0]), int),
    "two passes": (by_moments, squared_deviations(float), squared_deviations(abs), float),
    "a count that is looked up": (
        lambda xs: xs.filter(lambda x: x[0] == 7).count(),
        lambda xs: xs.countByKey().get(7, 0),
        lambda xs: xs.distinct().countByKey().get(7, 0),
        Pair,
    ),
    "a cap": (
        lambda xs: xs.map(abs).reduce(lambda a, b: min(a + b, 8)),
        lambda xs: min(xs.map(abs).reduce(add), 8) if xs.count() != 1 else xs.map(abs).sum(),
        lambda xs: min(xs.map(abs).reduce(add), 8),
        int,
    ),
    "a modulus": (checksum, lambda xs: xs.sum() % 97, lambda xs: abs(xs.sum()) % 97, int),
    "an intersection": (
        lambda xs: 3 in shared_by_all(xs),
        lambda xs: xs.map(lambda x: 3 in x).min(),
        lambda xs: xs.map(lambda x: 3 in x).max(),
        Pair,
    ),
    "a dict beside a count": (
        lambda xs: xs.map(lambda x: {x: 1}).reduce(lambda a, b: add_tables(dict(a), b)),
        counted_tables(lambda a, b: (a[0] + b[0], add_tables(dict(a[1]), b[1]))),
        counted_tables(
            lambda a, b: (a[0] + b[0], add_tables(dict(a[1]), b[1] if b[0] < 2 else {}))
        ),
        int,
    ),
}


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_a_claim_is_proved_and_its_neighbour_is_not(name, monkeypatch):
    program, same, different, kind = NEIGHBOURS[name]
    monkeypatch.setattr("flowlaw.proofs.goals.programs.THOROUGH", STEADY)  # gives up sooner
    assert prove(program, same, kind).steps
    # Only the clock stops Z3 on some polynomials.
    with pytest.raises((Unsupported, OutOfTime)):
        prove(program, different, kind, seconds=1.5)


def test_only_a_unique_key_makes_a_join_a_lookup(monkeypatch):
    programs = priced_by_join, priced_by_lookup
    assert prove(*programs, Pair, flowlaw.dataset(Pair, unique=lambda x: x[0])).steps
    monkeypatch.setattr("flowlaw.proofs.goals.programs.THOROUGH", QUICK)
    for unique in (lambda x: x[1], lambda x: x):
        with pytest.raises(Unsupported):
            prove(*programs, Pair, flowlaw.dataset(Pair, unique=unique))


@pytest.mark.parametrize("name", TRUE)
def test_proved(name):
    assert prove(*TRUE[name]).steps


@pytest.mark.campaign
@pytest.mark.parametrize("name", FALSE)
def test_not_proved_but_refuted(name):
    with pytest.raises(Unsupported):
        prove(*FALSE[name])
    assert flowlaw.equivalent(*FALSE[name], timeout=30).refuted


def test_each_obligation_is_unsatisfiable_on_its_own(flowlaw_cli, write):
    import pathlib

    import z3

    write(
        "jobs.py",
        "def a(xs): return xs.map(lambda x: 3 * x).sum()\ndef b(xs): return 3 * xs.sum()\n",
    )
    assert flowlaw_cli("equiv", "jobs.py:a", "jobs.py:b", "--input=int", "--smtlib=out")[0] == 0
    scripts = sorted(pathlib.Path("out").glob("*.smt2"))
    assert scripts
    for script in scripts:
        solver = z3.Solver()
        solver.from_file(str(script))
        assert solver.check() == z3.unsat


def test_a_folded_float_that_becomes_text_gets_no_proof():
    job = mean_as_text(lambda a, b: (a[0] + b[0], a[1] + b[1]))
    with pytest.raises(Unsupported, match="becomes text"):
        prove(job, job, str)
