"""False claims, each with a witness. The prover is asked directly, so no fuzzing can save it."""

import copy
import enum
import functools
import heapq
import math
import re
import time
import tomllib
from collections import Counter, defaultdict, namedtuple
from dataclasses import astuple, dataclass
from datetime import date, datetime
from operator import add, or_, sub
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import pytest

import flowlaw
from flowlaw.generators.programs.pipelines import compiled
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.smt.solver import QUICK, STEADY
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import FlowlawError, Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

DAY = 86_400
OBSTACLES = tomllib.loads(Path(__file__).with_name("obstacles.toml").read_text("utf-8"))
PAIR = tuple[int, int]
INTS = list[int]


@dataclass
class Differ:
    """Two programs that differ on `data`, which holds the records of their one input."""

    type: Any
    data: list[Any]
    left: Any
    right: Any
    ieee: bool = False

    def outcomes(self):
        return [outcome(program, [self.data]) for program in (self.left, self.right)]

    def prove(self, attempt):
        return attempt.equivalence(Job(self.left), Job(self.right))


@dataclass
class Depends:
    """A program whose outcome differs between two lists of partitions."""

    type: Any
    one: list[list[Any]]
    other: list[list[Any]]
    program: Any
    ieee: bool = False

    def outcomes(self):
        return [outcome(self.program, partitions) for partitions in (self.one, self.other)]

    def prove(self, attempt):
        return attempt.independence(Job(self.program))


def outcome(program, partitions):
    try:
        result = flowlaw.run(program, partitions=Layout([copy.deepcopy(partitions)]))
    except FlowlawError:
        return "raises"
    return sorted(result, key=repr) if isinstance(result, list) else result


def maps(kind, record, f, g, ieee=False):
    """Return the false claim that `f` and `g` agree on all records."""
    return Differ(kind, [record], lambda r: r.map(f), lambda r: r.map(g), ieee)


def is_always(kind, record, f, wrong):
    return maps(kind, record, f, lambda _: wrong)


def catching(f, cls):
    def guarded(x):
        try:
            return f(x)
        except cls:
            return "caught"

    return guarded


def unused_action(r):
    r.map(lambda x: 1 // x).count()
    return r


def twice_over(x):
    numbers = (n for n in (x, x))
    return sum(numbers) + sum(numbers)


def remembers(x, seen=[]):  # noqa: B006
    seen.append(x)
    return len(seen)


def keeps_assignment(x):
    y = 0
    try:
        y = 1
        y = 2 + 0 // x
    except ArithmeticError:
        pass
    return y


def guards_lazy_step(r):
    try:
        inverted = r.map(lambda x: 1 // x)
    except ZeroDivisionError:
        return 0
    return inverted.count()


def guards_action(r):
    try:
        return r.map(lambda x: 1 // x).count()
    except ZeroDivisionError:
        return 0


def counts_unless_zero(r):
    return 0 if r.filter(lambda x: x == 0).count() else r.count()


def adds_rounds(rounds):
    def program(r):
        for i in range(rounds):
            r = r.map(lambda x, i=i: x + i // 4)
        return r

    return program


def adding(n):
    return lambda x: str(x + n)


def by_parity(r, **keywords):
    summed = r.reduceByKey(add, 2).map(lambda p: (0, p[1]), **keywords)
    return summed.reduceByKey(add, 2)


SIDE_CONDITIONS = {
    "a self-join has degree two": Differ(
        PAIR, [(0, 1), (0, 2)], lambda r: r.join(r), lambda r: r.mapValues(lambda x: (x, x))
    ),
    "multiplicities count": Differ(int, [1], lambda r: r.union(r), lambda r: r),
    "equal records count": Differ(int, [1, 1], lambda r: r.distinct(), lambda r: r),
    "grouping has no degree": Differ(
        PAIR,
        [(0, 0)] * 6,
        lambda r: r.groupByKey().filter(lambda p: len(p[1]) < 6).keys(),
        lambda r: r.keys().distinct(),
    ),
    "a list in a record has any length": maps(INTS, [1] * 9, lambda x: sum(x[:8]), sum),
    "a dropped field still raises": maps(int, 0, lambda x: (x, 1 // x)[0], lambda x: x),
    "a dropped record still raises": Differ(
        int,
        [0],
        lambda r: r.map(lambda x: 1 // x).filter(lambda x: False),
        lambda r: r.filter(lambda x: False),
    ),
    "an unused action runs": Differ(int, [0], unused_action, lambda r: r),
    "equal text is no equal layout": Depends(int, [[1, 2]], [[2, 1]], lambda r: r.first()),
    "closures differ by their cells": maps(int, 0, adding(1), adding(1.0)),
    "zeros differ by sign": maps(int, 0, lambda x: str(0.0), lambda x: str(-0.0)),
    "equal values print differently": Differ(
        int, [1], lambda r: r.map(float).map(str), lambda r: r.map(str)
    ),
    "max keeps a type": Depends(int | float, [[1, 1.0]], [[1.0, 1]], lambda r: str(r.reduce(max))),
    "equal dicts iterate differently": maps(
        int, 0, lambda x: list({"a": x, "b": x}), lambda x: list({"b": x, "a": x})
    ),
    "take stops early": Depends(
        int, [[1, 0]], [[0, 1]], lambda r: len(r.map(lambda x: 1 // x).take(1))
    ),
    "any stops early": maps(
        INTS,
        [1, 0],
        lambda xs: any(1 // x for x in xs),
        lambda xs: any([1 // x for x in xs]),
    ),
    "division rounds down": is_always(int, 7, lambda x: x % -2 >= 0, True),
    "a quotient may raise": is_always(float, 0.0, lambda x: x / x, 1.0),
    "a power may be a float": is_always(int, -1, lambda x: isinstance(2**x, int), True),
    "true division rounds": maps(
        int, 2**53 + 3, lambda n: int(abs(n) / 2), lambda n: abs(n) // 2, ieee=True
    ),
    "there is no tolerance": maps(float, 1.0, lambda x: x > 1 - 1e-13, lambda x: x > 1),
    "constants round under ieee": maps(int, 0, lambda x: 1 - 0.85, lambda x: 0.15, ieee=True),
    "NaN differs from itself": maps(float, math.nan, lambda x: x == x, lambda x: True, ieee=True),
    "characters go past the solver's": is_always(
        str, "\U000e0001", lambda s: len(s) != 1 or ord(s) < 0x30000, True
    ),
    "an escape is six characters": maps(str, "A", lambda s: s == "\\u0041", lambda s: s == "A"),
    "replace changes all": maps(
        str, "aa", lambda s: s.replace("a", "b"), lambda s: s.replace("a", "b", 1)
    ),
    "a negative offset counts from the end": is_always(str, "ab", lambda s: s[-1:], ""),
    "a generator is used up": maps(int, 1, twice_over, lambda x: 4 * x),
    "an iterator is true": maps(INTS, [], lambda xs: bool(map(abs, xs)), bool),
    "a reversed sort is stable": maps(
        list[PAIR],
        [(0, 1), (0, 2)],
        lambda xs: sorted(xs, key=lambda p: p[0], reverse=True),
        lambda xs: sorted(xs, key=lambda p: p[0])[::-1],
    ),
    "max keeps the first": Depends(
        PAIR, [[(0, 1), (0, 2)]], [[(0, 2), (0, 1)]], lambda r: r.max(key=lambda p: p[0])
    ),
    "tuples raise on a tie": is_always(PAIR, (0, 0), lambda p: [(p[0], None) < p[::-1]][1:], []),
    "a list is no tuple": is_always(int, 0, lambda x: [x] == (x,), True),
    "a default remembers": Differ(
        int, [0, 0], lambda r: r.map(remembers), lambda r: r.map(lambda x: 1)
    ),
    "except keeps assignments": maps(int, 0, keeps_assignment, lambda x: 2 if x else 0),
    "a lazy step raises later": Differ(int, [0], guards_lazy_step, counts_unless_zero),
    "a task's error changes class": Differ(int, [0], guards_action, counts_unless_zero),
    "a lone record is not reduced": Differ(
        int,
        [-1],
        lambda r: r.reduce(lambda a, b: abs(a) + abs(b)),
        lambda r: r.map(abs).reduce(add),
    ),
    "partial results are reachable": Depends(
        flowlaw.dataset(int, where=lambda x: 0 <= x <= 1),
        [[1, 1, 1, 1]],
        [[1, 1], [1, 1]],
        lambda r: r.reduce(lambda a, b: 0 if a == b == 2 else a + b),
    ),
    "a dropped field feeds a kept one": Depends(
        PAIR,
        [[(0, 1), (0, 2)]],
        [[(0, 2), (0, 1)]],
        lambda r: r.reduce(lambda a, b: (a[0] + b[0] + b[1], a[1]))[0],
    ),
    "the zero enters per partition": Depends(int, [[1]], [[1], []], lambda r: r.fold(1, add)),
    "a sum of 0 is a key": Differ(
        PAIR,
        [(0, 0)],
        lambda r: r.reduceByKey(add),
        lambda r: r.filter(lambda p: p[1] != 0).reduceByKey(add),
    ),
    "max is not linear": Differ(
        int, [0, 1], lambda r: r.map(lambda x: -2 * x).max(), lambda r: -2 * r.max()
    ),
    "floor does not distribute": Differ(
        int, [1, 1], lambda r: r.map(lambda x: x // 2).sum(), lambda r: r.sum() // 2
    ),
    "loops stop in different rounds": Differ(int, [0], adds_rounds(4), adds_rounds(5)),
    "a partitioning is only claimed": Differ(
        PAIR, [(0, 1), (1, 1)], lambda r: by_parity(r, preservesPartitioning=True), by_parity
    ),
}


# One object under two names


def changes_an_item(xs):
    rows = [[x] for x in xs]
    if not rows:
        return 1
    rows[0].append(0)
    return len(rows[0])


def changes_a_repeated_item(xs):
    row = [0]
    rows = [row for _ in xs]
    row.append(0)
    return len(rows[0]) if rows else 1


def changes_what_a_loop_returned(xs):
    found = []

    def find():
        for x in xs:
            if x:
                return found
        return []

    find().append(0)
    return len(found)


def changes_a_collected_record(r):
    rows = r.map(lambda x: {"n": 0}).collect()
    if not rows:
        return 0
    rows[0]["n"] = 1
    return rows[0]["n"]


def one_list_twice(x):
    row = [0]
    return (row, row) if x else ([1], [2])


def changes_a_deep_copy(pair):
    first, second = copy.deepcopy(pair)
    first.append(0)
    return len(second)


def extends_with_unseen(p):
    seen = []
    seen.extend(x for x in p if x not in seen)
    return len(seen)


def adds_unseen(p):
    seen = []
    seen += (x for x in p if x not in seen)
    return len(seen)


def numbers_keys(_):
    table = {}
    table.update((key, len(table)) for key in "ab")
    return table["b"]


def sorts_by_own_length(_):
    xs = [2, 1]
    xs.sort(key=lambda x: x * len(xs))
    return xs[0]


ALIASES = {
    "an item of a list": is_always(INTS, [0], changes_an_item, 1),
    "a repeated item": is_always(INTS, [0], changes_a_repeated_item, 1),
    "what a loop returns": is_always(INTS, [1], changes_what_a_loop_returned, 0),
    "a collected record": Differ(int, [0], changes_a_collected_record, lambda r: 0),
    "a deep copy": Differ(
        int,
        [1],
        lambda r: r.map(one_list_twice).map(changes_a_deep_copy),
        lambda r: r.map(lambda x: 1),
    ),
    "a copy of a collected list": Depends(
        int, [[1, 2]], [[2, 1]], lambda r: (copy.deepcopy(r.collect()),)
    ),
    "a collected list inside a record": Depends(
        int, [[1, 2]], [[2, 1]], lambda r: (lambda rows: r.map(lambda x: rows))(r.collect())
    ),
    "extend reads its list": is_always(PAIR, (0, 0), extends_with_unseen, 2),
    "+= reads its list": is_always(PAIR, (0, 0), adds_unseen, 2),
    "update reads its dict": is_always(int, 0, numbers_keys, 0),
    "sort hides its list": is_always(int, 0, sorts_by_own_length, 1),
}


# Classes with behaviour of their own


class Colour(str, enum.Enum):  # noqa: UP042
    RED = "red"
    ONE = "1"


class Rate(float, enum.Enum):
    HALF = 0.5


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Backwards(NamedTuple):
    n: int

    def __gt__(self, other):
        return self.n < other.n


class Hollow(NamedTuple):
    n: int

    def __contains__(self, item):
        return False


@dataclass
class Point:
    x: int


@dataclass(eq=False)
class Labelled(Point):
    label: int


@dataclass
class Clamped:
    x: int

    def __setattr__(self, name, value):
        object.__setattr__(self, name, max(value, 0))


@runtime_checkable
class HasReal(Protocol):
    real: int


class NeedsCodeError(Exception):
    def __init__(self, code):
        self.code = code


def raises_without_code(_):
    raise NeedsCodeError


# Compiled apart, since pytest rewrites the asserts of a test module.
asserts_with_message = compiled(
    "def asserts(x):\n    assert x, 1 // x\n    return 'caught'\n", "asserts"
)


CLASSES = {
    "an enum is formatted": is_always(int, 0, lambda x: "%s" % Colour.RED, "red"),  # noqa: UP031
    "an enum is a key": Differ(
        int,
        [0],
        lambda r: r.map(lambda x: Colour.RED).distinct().filter(lambda c: c is Colour.RED).count(),
        lambda r: 0,
    ),
    "an enum is parsed": is_always(
        int, 0, catching(lambda x: int(Colour.ONE), TypeError), "caught"
    ),
    "an enum is a float": is_always(float, 0.5, lambda x: x == Rate.HALF, False),
    "a flag is inverted": is_always(int, 0, lambda x: ~Access.READ < 0, True),
    "a tuple has its own order": maps(
        int, 1, lambda x: Backwards(x) > Backwards(0), lambda x: x > 0
    ),
    "a tuple has its own members": is_always(Hollow, Hollow(0), lambda h: h.n in h, True),
    "equality is inherited": is_always(int, 0, lambda x: Labelled(x, 0) == Labelled(x, 1), False),
    "a field is set by a hook": maps(int, -1, lambda x: Clamped(x).x, lambda x: x),
    "a match has a class": is_always(
        str, "a", lambda s: isinstance(re.match("a", s), re.Match), False
    ),
    "a protocol checks instances": is_always(
        int, 0, catching(lambda x: isinstance(x, HasReal), TypeError), "caught"
    ),
    "counters are ordered": is_always(
        int, 0, catching(lambda x: Counter([x]) <= Counter([x]), TypeError), "caught"
    ),
    "a counter of None is empty": is_always(
        int, 0, catching(lambda x: len(Counter(None)), TypeError), "caught"
    ),
}


# What raises, and with which class

LARGE = list(range(3000))


def with_sorted(sign):
    def program(r):
        ordered = r.sortBy(lambda x: sign * x).collect()
        return r.map(lambda x: ordered)

    return program


RAISING = {
    "sum adds as it reads": is_always(
        int,
        0,
        catching(lambda x: sum(y and 1 // 0 for y in (None, 1)), ZeroDivisionError),
        "caught",
    ),
    "max compares as it reads": is_always(
        int,
        0,
        catching(lambda x: max(y and 1 // 0 for y in (None, 0, 1)), ZeroDivisionError),
        "caught",
    ),
    "a message is evaluated": is_always(
        int, 0, catching(asserts_with_message, AssertionError), "caught"
    ),
    "an exception is constructed": is_always(
        int, 0, catching(raises_without_code, NeedsCodeError), "caught"
    ),
    "keys of two records are compared": maps(
        list[PAIR], [(0, 0), (0, 1)], lambda xs: len(sorted((a, Point(b)) for a, b in xs)), len
    ),
    "a heap compares two records": maps(
        list[PAIR],
        [(0, 0), (0, 1)],
        lambda xs: bool(heapq.nlargest(2, [(a, {"b": b}) for a, b in xs])),
        bool,
    ),
    "enumerate counts in ints": is_always(int, 0, lambda x: len(list(enumerate([x], 0.5))), 1),
    "only a mapping is spread": is_always(int, 0, lambda x: len({**[(x, x)]}), 1),
    "a factory is callable": is_always(int, 0, lambda x: len(defaultdict(x)), 0),
    "text may spell NaN": maps(
        str, "nan", lambda s: math.isnan(float(s)), lambda s: float(s) is None
    ),
    "text may differ from itself": maps(
        str, "nan", lambda s: float(s) != float(s), lambda s: float(s) is None
    ),
    "an unmodelled record still counts": Differ(
        int,
        [1],
        lambda r: r.map(lambda x: (1 // x, LARGE)[1]).count(),
        lambda r: r.map(lambda x: 1 // x).count() * 0,
    ),
    "a sorted list inside a record": Differ(int, [0, 1], with_sorted(1), with_sorted(-1)),
}

CLAIMS = SIDE_CONDITIONS | ALIASES | CLASSES | RAISING


def alias_in_loop_state(xs):
    inner = [0]
    state = {"n": 0, "inner": inner}
    for x in xs:
        state["n"] += x
    state["inner"][0] = 1
    return inner[0]


def unpacks_too_many(x):
    try:
        a, b = (1 // y for y in (1, 1, 1, 0))
    except ZeroDivisionError:
        return x
    return a + b


def grows_under_its_iterator(x):
    table = {1: 1}
    keys = iter(table)
    table[2] = 2
    return len(list(keys))


def one_list_in_two_fields(xs):
    rows = xs.map(lambda x: [x]).map(lambda row: (row, row))
    a, b = rows.reduce(lambda p, q: p if p[0][0] >= q[0][0] else q)
    a.append(0)
    return len(b)


CLAIMS |= {
    "a loop's state holds an alias": maps(INTS, [1], alias_in_loop_state, lambda xs: 0),
    "unpacking stops at one item too many": maps(int, 0, unpacks_too_many, lambda x: x),
    "a dict grows before its iterator starts": maps(int, 0, grows_under_its_iterator, lambda x: 2),
    "a float starts a slice": maps(INTS, [], lambda xs: len(xs[0.0:2]), lambda xs: len(xs[:2])),
    "a list is looked up in keys": maps(int, 0, lambda x: [x] in {1: 1}.keys(), lambda x: False),  # noqa: SIM118
    "a result holds one list twice": Differ(
        int, [1], one_list_in_two_fields, lambda xs: xs.max() * 0 + 1
    ),
}


def changed_by_distinct(kind, data, program):
    return Differ(kind, data, program, lambda r: program(r).distinct())


def shown_sum(reducer):
    return lambda r: r.map(lambda text: (0, float(text))).reduceByKey(reducer).mapValues(str)


def negated_after_shuffles(negate):
    def program(r):
        totals = r.distinct().reduceByKey(max).groupByKey()
        return totals.map(lambda kv: negate(kv[0] * 1.0)).map(str)

    return program


def read_day(text):
    return datetime.strptime(text, "%Y-%m-%d")


CLAIMS |= {
    "records repeat once the key is gone": changed_by_distinct(
        PAIR, [(1, 5), (2, 5)], lambda r: r.reduceByKey(add).values()
    ),
    "records repeat once the key is halved": changed_by_distinct(
        PAIR, [(0, 5), (1, 5)], lambda r: r.reduceByKey(add).map(lambda kv: (kv[0] // 2, kv[1]))
    ),
    "one group twice": changed_by_distinct(
        PAIR, [(1, 5)], lambda r: r.groupByKey().flatMap(lambda kv: [kv, kv])
    ),
    "a list under a unique key has no hash": changed_by_distinct(
        PAIR, [(1, 5)], lambda r: r.groupByKey().mapValues(sorted)
    ),
    "a set under a unique key has no hash": changed_by_distinct(
        PAIR, [(1, 5)], lambda r: r.groupByKey().mapValues(set)
    ),
    "frozen sets repeat": changed_by_distinct(
        int, [1, 1], lambda r: r.map(lambda x: frozenset([x]))
    ),
    "frozen sets have no order": changed_by_distinct(
        PAIR, [(1, 2), (2, 1)], lambda r: r.distinct().map(frozenset)
    ),
    "a filtered self-join leaves records unmatched": Differ(
        PAIR,
        [(1, 0)],
        lambda r: r.leftOuterJoin(r.filter(lambda kv: kv[1])),
        lambda r: r.join(r.filter(lambda kv: kv[1])),
    ),
    "a sum may be -0.0": Differ(str, ["-0"] * 2, shown_sum(add), shown_sum(lambda a, b: a + b + 0)),
    "a negated sum may be -0.0": Differ(
        str, ["1", "-1"], shown_sum(add), shown_sum(lambda a, b: -(-a - b))
    ),
    "a shared step keeps the sign of zero": Differ(
        PAIR,
        [(0, 1)],
        negated_after_shuffles(lambda x: -x),
        negated_after_shuffles(lambda x: 0 - x),
    ),
    "a window is short at the end": is_always(
        str, "a", lambda s: len(tuple(s.split(",")[0:][:2])), 2
    ),
    "a later window is short": is_always(str, "a,b", lambda s: len(tuple(s.split(",")[1:3])), 2),
    "a text may be no date": is_always(str, "", lambda s: bool(read_day(s)), True),
    "two texts name one date": Differ(
        str,
        ["1980-1-1", "1980-01-01"],
        lambda r: r.map(read_day).distinct(),
        lambda r: r.distinct().map(read_day),
    ),
    "a time is no date": maps(
        str, "1980-01-01", lambda s: read_day(s) == read_day(s).date(), lambda s: bool(read_day(s))
    ),
    "a time lies between two days": maps(
        str,
        "1980 12",
        lambda s: datetime.strptime(s, "%Y %H") > datetime(1980, 1, 1),
        lambda s: datetime.strptime(s, "%Y %H") >= datetime(1980, 1, 2),
    ),
    "a date is no number": is_always(date, date.min, lambda day: day != 1 and not day, True),
    "a group may take no part": is_always(
        str, "b", lambda s: bool(m := re.match("(a)?b", s)) and m[1] is None, False
    ),
    "groups of a match differ": is_always(
        str, "ab", lambda s: not (m := re.match("(a)(b)", s)) or m[1] == m[2], True
    ),
}


# Loops, sorted and keyed accumulators, signs of keys, and promises


def loops_of_count(step, start=lambda x: x):
    """The number of rounds is the number of records, which the prover does not know."""
    return lambda r: flowlaw.iterate(step, r.count(), r.map(start))


def positives(r):
    return r.filter(lambda x: x > 0)


def divides_after_a_loop(guarded):
    def program(r):
        n = r.count() - 1
        shares = r.map(lambda x: x // n).cache()
        flowlaw.iterate_while(positives, lambda _: n != 0 and shares.count() > 0, n, r)
        return 1 if guarded and n == 0 else shares.count()

    return program


def counts_up(solution, workset):
    return solution.mapValues(lambda x: x + 1), workset


def delta_rounds_by_first(r):
    start = r.map(lambda x: (0, 0)).reduceByKey(max)
    return flowlaw.iterate_delta(counts_up, r.first(), start, start)


def shown_after_rounds(f):
    return lambda r: loops_of_count(lambda d: d.map(f), float)(r).map(str)


def sorted_by_parity_of_size(a, b):
    return sorted(a + b, key=lambda x: x if len(a) % 2 else -x)


def merged(a, b):
    result = dict(a)
    for key, value in b.items():
        result[key] = result.get(key, 0) + value
    return result


def merged_with_a_mark(a, b):
    result = dict(a)
    for key, value in b.items():
        result[key] = result.get(key, 0) + value
    result[None] = 1
    return result


def merged_under_floats(a, b):
    return {float(key): value for key, value in merged(a, b).items()}


def keys_after(merge):
    return lambda r: (
        r.map(lambda x: (0, {x: 1})).reduceByKey(merge).flatMap(lambda x: map(str, x[1]))
    )


def shown_of_equal_pairs(side):
    def program(r):
        pairs = r.filter(lambda x: x[0] == 0).values().distinct().cartesian(r.values())
        return pairs.filter(lambda x: x[0] == x[1]).map(lambda x: str(x[side]))

    return program


def with_keys_hidden_in_dicts(r):
    placed = r.partitionBy(2).map(lambda x: {0: x[0], 1: x[1]}, preservesPartitioning=True)
    return placed.reduceByKey(add, 2)


CLAIMS |= {
    "a loop's condition guards a step only there": Differ(
        int, [1], divides_after_a_loop(False), divides_after_a_loop(True)
    ),
    "the layout decides the number of rounds": Depends(
        int,
        [[1, 2]],
        [[2, 1]],
        lambda r: flowlaw.iterate(lambda d: d.map(lambda x: x * x), r.first(), r),
    ),
    "the layout decides the number of delta rounds": Depends(
        int, [[1, 2]], [[2, 1]], delta_rounds_by_first
    ),
    "a closed form keeps the sign of zero": Differ(
        int, [0], shown_after_rounds(lambda x: -x), shown_after_rounds(lambda x: 0 - x)
    ),
    "a loop keeps the sign of zero": Differ(
        int, [0], shown_after_rounds(lambda x: -(x * x)), shown_after_rounds(lambda x: 0 - x * x)
    ),
    "a sort key reads the accumulator": Depends(
        int,
        [[1, 2, 3]],
        [[1], [2, 3]],
        lambda r: (r.map(lambda x: [x]).reduce(sorted_by_parity_of_size),),
    ),
    "a merge adds a key of another type": Differ(
        int, [1, 2], keys_after(merged_with_a_mark), keys_after(merged)
    ),
    "a merge changes the type of a key": Differ(
        int, [1, 2], keys_after(merged_under_floats), keys_after(merged)
    ),
    "a join emits the first of two zeros": Depends(
        tuple[float, int],
        [[(0.0, 1), (-0.0, 1)]],
        [[(-0.0, 1), (0.0, 1)]],
        lambda r: r.join(r).keys().map(str),
    ),
    "a key equals a zero of the other sign": Differ(
        tuple[int, float], [(0, 0.0), (1, -0.0)], shown_of_equal_pairs(0), shown_of_equal_pairs(1)
    ),
    "item 0 of a dict is not its key": Differ(
        PAIR,
        [(0, 1), (1, 1)],
        with_keys_hidden_in_dicts,
        lambda r: r.map(lambda x: (0, 1)).reduceByKey(add),
    ),
    "a remainder takes the sign of the divisor": maps(
        int,
        2,
        lambda n: str(float(n) % -1.0) if n > 0 else "",
        lambda n: str(0.0 * float(n)) if n > 0 else "",
    ),
}


# The first step of a loop, an empty fold, and what a law does not see


def over_groups(f):
    return lambda r: r.groupByKey().mapValues(f)


def product_from(first):
    def product(values):
        result = None
        for value in values:
            result = first(value) if result is None else result * value
        return result

    return over_groups(product)


def size_if_positives(r):
    size = r.count()
    return positives(r).aggregate(0, lambda _, x: size, max)


def merged_backwards_with_none(merge):
    return lambda a, b: (b and b[::-1]) if a is None else a if b is None else merge(a, b)


def aggregated_from_none(start, merge):
    def add_one(state, x):
        return start(x) if state is None else merge(state, start(x))

    return lambda r: (r.aggregate(None, add_one, merged_backwards_with_none(merge)),)


def shown_after_collecting(merge):
    return lambda r: r.mapValues(lambda x: [-(x * 1.0)]).reduceByKey(merge).flatMapValues(shown)


def shown(values):
    return map(str, values)


def shown_sum_of_two(reducer):
    def program(r):
        both = r.reduceByKey(max).flatMapValues(lambda x: [x * 1.0, x * -1.0])
        return both.reduceByKey(reducer).mapValues(str)

    return program


def next_stage(record):
    return {"b": 0} if "a" in record else {"c": 0} if "b" in record else {"d": 0}


def count_in_last_stage(r):
    staged = loops_of_count(lambda d: d.map(next_stage), lambda x: {"a": x})(r)
    return staged.filter(lambda record: "d" in record).count()


def ends_in_last_stage(xs):
    state = None
    for x in xs:
        state = {"a": x} if state is None else next_stage(state)
    return "d" in (state or {})


CLAIMS |= {
    "the keys of a record change in each round": Differ(
        int, [0] * 3, count_in_last_stage, lambda r: 0
    ),
    "the keys of a loop's state change": is_always(INTS, [0] * 4, ends_in_last_stage, False),
    "a loop starts from its first item": Depends(
        PAIR,
        [[(0, 1), (0, 2)]],
        [[(0, 2), (0, 1)]],
        over_groups(lambda values: functools.reduce(sub, values)),
    ),
    "two loops start differently": Differ(
        PAIR, [(0, 1)], product_from(lambda x: x), product_from(lambda x: 2 * x)
    ),
    "a fold of nothing selects nothing": Differ(int, [0], size_if_positives, lambda r: r.count()),
    "a zero turns a sorted list round": Differ(
        int,
        [1, 2],
        aggregated_from_none(lambda x: [x], lambda a, b: sorted(a + b)),
        lambda r: (sorted(r.collect()) or None,),
    ),
    "collecting changes the sign of zero": Differ(
        PAIR,
        [(0, 0), (0, 0)],
        shown_after_collecting(add),
        shown_after_collecting(lambda a, b: [x + 0.0 for x in a + b]),
    ),
    "a sum of two may be -0.0": Differ(
        PAIR, [(0, 1)], shown_sum_of_two(add), shown_sum_of_two(lambda a, b: -(-a - b))
    ),
}


# What a rule takes for granted


def doubles_or_adds(doubled, item_of):
    def program(xs):
        state = 1
        for item in [item_of(x) for x in xs]:
            state = 2 * state if (item is None) == doubled else state + 1
        return state

    return program


def largest_if_key_is_positive(otherwise):
    def larger(a, b):
        return max(a, b) if a[0] > 0 and b[0] > 0 else (a[0] + b[0] - 1, 0)

    def largest(pair):
        key, values = pair
        return functools.reduce(larger, [(key, x) for x in values])[1] if key > 0 else otherwise

    return lambda r: r.groupByKey().map(largest)


def loops_on_two_widths(r):
    sums = r.reduceByKey(add)
    wide = sums.filter(lambda pair: pair[1] <= 0).map(lambda pair: (*pair, 1))
    start = sums.filter(lambda pair: pair[1] > 0).union(wide)
    return flowlaw.iterate(lambda d: d.map(lambda record: (*record,)), r.count(), start).count()


def shown_selection(create, merge):
    return lambda r: r.combineByKey(create, lambda a, x: merge(a, create(x)), merge).mapValues(str)


def shown_zeros(merge):
    return lambda r: r.mapValues(lambda _: [0.0]).reduceByKey(merge).flatMapValues(shown)


def shown_after_shuffles(f):
    return lambda r: over_groups(f)(r.distinct().reduceByKey(add)).values().map(str)


CLAIMS |= {
    "a shared step has the sign of a constant": Differ(
        PAIR,
        [(0, 0)],
        shown_after_shuffles(lambda _: 0.0),
        shown_after_shuffles(lambda values: -(0.0 * len(values))),
    ),
    "collecting changes the sign of a constant": Differ(
        PAIR, [(0, 0)] * 2, shown_zeros(add), shown_zeros(lambda a, b: [-(0.0 - x) for x in a + b])
    ),
    "two loops list the types of their items in different orders": maps(
        INTS,
        [0, 0],
        doubles_or_adds(True, lambda x: None if x <= 0 else x),
        doubles_or_adds(False, lambda x: x if x > 0 else None),
    ),
    "a best item exists on one path only": Differ(
        PAIR, [(0, 0)], largest_if_key_is_positive(1), largest_if_key_is_positive(2)
    ),
    "records of two widths have no key invariant": Differ(
        PAIR, [(0, 0)], loops_on_two_widths, lambda r: -1
    ),
    "0.0 and -0.0 tie for the largest": Depends(
        PAIR, [[(0, 1), (0, -1)]], [[(0, -1), (0, 1)]], shown_selection(lambda x: x * 0.0, max)
    ),
    "selecting changes the sign of a converted int": Differ(
        PAIR,
        [(0, 0), (0, 0)],
        shown_selection(float, max),
        shown_selection(float, lambda a, b: -(0.0 - max(a, b))),
    ),
    "selecting changes the sign of a constant": Differ(
        PAIR,
        [(0, 0), (0, 0)],
        shown_selection(lambda x: 0.0, max),
        shown_selection(lambda x: 0.0, lambda a, b: -a),
    ),
}


# Errors that only some layouts meet, and steps that Spark may leave out


def summed_with_none(add_one):
    return lambda r: r.flatMapValues(lambda x: [x, None]).combineByKey(int, add_one, add)


def adds_unless_first_is_negative(seen, x):
    if x < 0 and not seen:
        raise ValueError
    return seen | {x}


def inverted(r):
    return r.mapValues(lambda x: 1 // x)


def summed_in_each_round(r):
    return loops_of_count(lambda d: d.reduceByKey(add))(r)


def lowest_after_shuffles(fields):
    row = namedtuple("Row", fields)

    def program(r):
        groups = r.distinct().reduceByKey(add).groupByKey()
        return groups.mapValues(lambda xs: row(len(xs), sum(xs))).mapValues(lambda x: x.low)

    return program


def raised_after_a_loop(later):
    def program(r):
        bonus = 0
        totals = summed_in_each_round(r).mapValues(lambda x: x + bonus).reduceByKey(add)
        bonus = later
        return totals

    return program


def shown_as_floats(merge):
    return lambda r: r.mapValues(lambda x: [float(x)]).reduceByKey(merge).flatMapValues(shown)


def positives_unless_zero(values):
    seen = {}
    for x in values:
        if x > 0:
            seen[x] = 1
        elif x == 0:
            if x + 1 in seen:
                raise KeyError
            raise ValueError
    return len(seen)


def shown_match(side):
    def program(r):
        pairs = r.keys().distinct().cartesian(r.values().map(float))
        return pairs.filter(lambda x: x[0] == x[1]).map(lambda x: str(x[side]))

    return program


def shown_from_one(f):
    return lambda r: loops_of_count(lambda d: d.map(f), lambda _: 1.0)(r).map(str)


CLAIMS |= {
    "a function after a loop is pickled late": Differ(
        PAIR, [(0, 0)], raised_after_a_loop(0), raised_after_a_loop(1)
    ),
    "a closed form adds to a constant": Differ(
        int, [0], shown_from_one(lambda x: x - 1.0), shown_from_one(lambda x: -(1.0 - x))
    ),
    "the step that is shared is never -0.0": Differ(
        PAIR,
        [(0, 0)],
        shown_after_shuffles(lambda values: len(values) - 1.0),
        shown_after_shuffles(lambda values: -(1.0 - len(values))),
    ),
    "collecting changes the sign of a converted int": Differ(
        PAIR,
        [(0, 0)] * 2,
        shown_as_floats(add),
        shown_as_floats(lambda a, b: [-(0.0 - x) for x in a + b]),
    ),
    "only the first value of a partition is created": Differ(
        PAIR, [(0, 1)], summed_with_none(add), summed_with_none(lambda total, x: total + (x or 0))
    ),
    "only the first record of a partition meets the zero": Depends(
        int, [[1, -1]], [[-1, 1]], lambda r: r.aggregate(set(), adds_unless_first_is_negative, or_)
    ),
    "a shuffle into as many partitions is no stage": Depends(
        PAIR,
        [[(0, 1), (1, 0)]],
        [[(0, 1)], [(1, 0)]],
        lambda r: inverted(r.reduceByKey(add)).reduceByKey(add, 2).isEmpty(),
    ),
    "a shuffle after a loop is no stage": Depends(
        PAIR,
        [[(0, 1), (1, 0)]],
        [[(0, 1)], [(1, 0)]],
        lambda r: inverted(summed_in_each_round(r)).reduceByKey(add).isEmpty(),
    ),
    "records that are in place are not taken apart": Depends(
        PAIR,
        [[(0, 1)]],
        [[(0, 1)], []],
        lambda r: r.reduceByKey(add).map(list, True).partitionBy(2),
    ),
    "one partition sorts triples by key": Depends(
        tuple[int, int, int], [[(0, 0, 0)]], [[(0, 0, 0)], []], lambda r: r.sortByKey()
    ),
    "a sort into one partition is no stage": Depends(
        PAIR,
        [[(0, 0)]],
        [[(0, 0)], []],
        lambda r: r.union(inverted(r).sortByKey()).isEmpty(),
    ),
    "a round that only looks at a dict raises": Differ(
        PAIR,
        [(0, 0)],
        lambda r: r.groupByKey().mapValues(positives_unless_zero),
        lambda r: r.groupByKey().mapValues(lambda xs: len({x for x in xs if x > 0})),
    ),
    "an equal float has the same sign": Differ(
        tuple[float, int], [(-0.0, 0)], shown_match(0), shown_match(1)
    ),
    "two classes have one name": Differ(
        PAIR, [(0, 2)], lowest_after_shuffles("low high"), lowest_after_shuffles("high low")
    ),
}


def changes_a_shared_entry(xs):
    zero, table = [0], {}
    for key in xs:
        if key in table:
            table[key][0] += 1
        else:
            table[key] = zero
    return zero[0]


def changes_an_emitted_entry(xs):
    emitted, table = [], {}
    for key in xs:
        emitted.append(entry := [0])
        if key in table:
            table[key][0] += 1
        else:
            table[key] = entry
    return sum(entry[0] for entry in emitted)


def changes_half_of_an_entry(xs):
    table = {}
    for key in xs:
        if key in table:
            table[key][0][0] += 1
        else:
            table[key] = ([0],) * 2
    return sum(entry[1][0] for entry in table.values())


def changes_an_entry_from_a_list(xs):
    table, lists = {}, [[0] for _ in xs]
    for key in xs:
        if key in table:
            table[key][0] += 1
        else:
            table[key] = lists[0] if lists else [0]
    return sum(entry[0] for entry in lists)


def changes_an_earlier_entry(xs):
    zero = [0]
    table = {1: (0, zero)}
    for key in xs:
        seen, entry = table.get(key, (0, [0]))
        if seen:
            entry[0] += 1
        table[key] = 1, entry
    return zero[0]


def changes_an_entry_afterwards(xs):
    zero, table = [0], {}
    for _ in xs:
        table[0] = zero
    for entry in table.values():
        entry[0] = 1
    return zero[0]


def stops_with_one_of_two_lists(pair):
    positive, negative, found = [], [], []
    for x in set(pair):
        if x > 0:
            found = positive
            break
        if x < 0:
            found = negative
            break
    found.append(1)
    return len(positive)


def changes_a_later_item(pair):
    shared, total = [0], 0
    for item in [shared for _ in set(pair)]:
        total += item[0]
        shared[0] += 1
    return total


def changes_a_picked_list(xs):
    lists = [[] for _ in xs]
    lists[0].append(1)
    return sum(map(len, lists))


def changes_what_was_looked_up(pair):
    zero = [0]
    found = dict.fromkeys(set(pair), zero)[pair[0]]
    zero[0] = 1
    return found[0]


def combined_from_picked_lists(add_one):
    def create(xs):
        lists = [[0] for _ in xs]
        return lists[0], lists[0]

    def merge(a, b):
        return [a[0][0] + b[0][0]], a[1]

    def program(r):
        pairs = r.filter(len).map(lambda xs: (0, xs))
        return pairs.combineByKey(create, add_one, merge).mapValues(lambda a: a[1][0])

    return program


def adds_one_in_place(a, _):
    a[0][0] += 1
    return a


def overflows_before_it_divides(xs):
    total = 0
    for x in [*xs, 0]:
        total += 10 // x
        if total > 5:
            raise KeyError


@dataclass(frozen=True)
class Debt:
    amount: int

    def __add__(self, other):
        return Debt(self.amount + other.amount)

    @functools.singledispatchmethod
    def __iadd__(self, other):
        return Debt(self.amount - other.amount)


def added_in_place(x):
    debt = Debt(x)
    debt += debt
    return debt.amount


class TwoWidths(namedtuple("Wide", "x y"), namedtuple("Narrow", "x")):
    pass


@dataclass
class Holder:
    held: Any


class Held(Holder, enum.Enum):
    ONE = 1


CLAIMS |= {
    "an entry is no outer list": is_always(INTS, [1, 1], changes_a_shared_entry, 0),
    "an entry is not emitted too": is_always(INTS, [1, 1], changes_an_emitted_entry, 0),
    "an entry holds no list twice": is_always(INTS, [1, 1], changes_half_of_an_entry, 0),
    "an entry is no item of a list": is_always(INTS, [1, 1], changes_an_entry_from_a_list, 0),
    "an earlier entry is the dict's own": is_always(INTS, [1, 1], changes_an_earlier_entry, 0),
    "a filled dict owns its entries": is_always(INTS, [1], changes_an_entry_afterwards, 0),
    "a loop stops with any equal list": maps(
        PAIR, (-1, -1), stops_with_one_of_two_lists, lambda pair: int(any(pair))
    ),
    "a loop leaves its items alone": is_always(PAIR, (0, 1), changes_a_later_item, 0),
    "a picked list without scalars is a copy": Differ(
        PAIR,
        [(0, 0)],
        lambda r: r.groupByKey().mapValues(changes_a_picked_list),
        lambda r: r.groupByKey().mapValues(lambda _: 0),
    ),
    "what was looked up stays as it was": is_always(PAIR, (1, 1), changes_what_was_looked_up, 0),
    "an accumulator owns the lists that it picked": Differ(
        INTS,
        [[1], [1]],
        combined_from_picked_lists(adds_one_in_place),
        combined_from_picked_lists(lambda a, _: ([a[0][0] + 1], a[1])),
    ),
    "an error that hangs on the state comes last": is_always(
        INTS, [1], catching(overflows_before_it_divides, ZeroDivisionError), "caught"
    ),
    "`+=` is a record's own `+`": maps(int, 1, added_in_place, lambda x: 2 * x),
    "`_make` is that of the last base": maps(int, 1, lambda x: TwoWidths._make([x])[0], int),
    "`astuple` keeps a member of an enum": is_always(
        int, 0, lambda _: astuple(Holder(Held.ONE))[0] is Held.ONE, True
    ),
}


def obstacle(claim, efforts):
    """Return why there is no proof. The solver's work is counted, so the clock decides nothing."""
    attempt = Attempt(
        [as_input(claim.type)], "ieee" if claim.ieee else "real", time.monotonic() + DAY
    )
    attempt.efforts = efforts
    with pytest.raises(Unsupported) as raised:
        claim.prove(attempt)
    return raised.value.message


@pytest.mark.parametrize(
    "efforts",
    [
        pytest.param(QUICK, id="quick"),
        pytest.param(STEADY, id="steady", marks=pytest.mark.campaign),
    ],
)
@pytest.mark.parametrize("name", CLAIMS)
def test_a_false_claim_is_not_proved(name, efforts):
    one, other = CLAIMS[name].outcomes()
    assert one != other, "the witness shows no difference"
    assert obstacle(CLAIMS[name], efforts) == OBSTACLES[name]


def test_a_true_claim_is_proved_in_the_same_way():
    claim = maps(int, 0, catching(lambda x: x + x, TypeError), lambda x: 2 * x)
    assert claim.prove(Attempt([as_input(int)], "real", time.monotonic() + 20)).method


def test_a_float_start_counts_among_the_terms_that_newer_pythons_sum_exactly():
    kind, record = tuple[float, float, float], (1e16, 1.0, 1.0)
    claim = maps(kind, record, lambda x: sum(x[1:], x[0]), lambda x: x[0] + x[1] + x[2])
    with pytest.raises(Unsupported, match="differs between versions"):
        claim.prove(Attempt([as_input(kind)], "ieee", time.monotonic() + 20))
