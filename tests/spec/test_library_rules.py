"""Corners of the standard library, in which a rule must agree with CPython or refuse."""

import copy
import dataclasses
import json
import logging
import math
import re
import statistics
import time
from collections import Counter, defaultdict, namedtuple

import pytest

from flowlaw.proofs.goals.programs import Attempt
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.ir import terms
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.lifter.interpreter import Lifter
from flowlaw.spec.symbolic.numbers import EXACT_FLOATS

LETTER = re.compile("a")
Point = namedtuple("Point", "x y")
Keyed = namedtuple("Keyed", "keys other")


@dataclasses.dataclass
class Seeded:
    value: int
    seed: dataclasses.InitVar[int]


class Disguised:
    __class__ = int


SEEDED, DISGUISED = Seeded(1, 2), Disguised()


def outcome(function, argument):
    try:
        return function(argument)
    except Exception as error:
        return type(error).__name__


def never_raises(function):
    return lambda x: (function(x), 0)[1], 0


def raises(function, cls):
    def caught(x):
        try:
            function(x)
        except cls:
            return True
        return False

    return caught, True


def logs_a_missing_key(x):
    table = defaultdict(int, {"a": x})
    logging.error("%(b)s", table)
    return len(table)


def appends_by_a_copy(x):
    items = []
    copy.deepcopy(items.append)(x)
    return len(items)


def one_pair_twice(x):
    pair = [0, x]
    yield pair
    pair[0] = 1
    yield pair


def then_divides_by_zero(first):
    yield first
    yield 1 // 0


def is_infinite(text):
    try:
        return float(json.loads(text).get("x", math.inf)) == math.inf
    except Exception:
        return False


# A witness, a function, and what the function does not always return.
CLAIMS = {
    "wide tabs": (2**31, *never_raises(lambda n: "a".expandtabs(n))),
    "a prefix of None": ("b", *never_raises(lambda s: s.startswith((s + s, None)))),
    "a suffix before None": ("x", *raises(lambda s: s.endswith(("x", None)), TypeError)),
    "a bad count before a bad separator": (
        "",
        *raises(lambda s: "a".split(s, "x") if s == "" else int(""), ValueError),
    ),
    "a keyword of str": (0, *never_raises(lambda x: str(value=x))),
    "a keyword of len": ("", *never_raises(lambda s: len(value=s))),
    "flags of a compiled pattern": ("", *never_raises(lambda s: LETTER.match(s, flags=re.NOFLAG))),
    "rounding to -0.0": (0, lambda _: str(round(-0.01, 1)) == str(round(0.01, 1)), True),
    "a large literal": (0, lambda _: int(1e23) == int(1e23 * 1), False),
    "an infinite default": ("{}", is_infinite, False),
    "a message adds a key": (0, logs_a_missing_key, 1),
    "a copy of a view": (0, *never_raises(lambda x: copy.deepcopy({0: x}.values()))),
    "a copy of a method": (0, appends_by_a_copy, 0),
    "replacing in a tuple": (0, *never_raises(lambda x: dataclasses.replace(Point(x, x), x=1))),
    "an intersection stops early": (
        0,
        *raises(lambda x: {x}.intersection(then_divides_by_zero(x)), ZeroDivisionError),
    ),
    "an intersection hashes few": (0, *raises(lambda x: {x}.intersection([x, []]), TypeError)),
    "a pair changes": (0, lambda x: len(dict(one_pair_twice(x))), 1),
    "a bad key comes first": (
        0,
        *raises(lambda x: dict(then_divides_by_zero(([], x))), ZeroDivisionError),
    ),
    "a bad member comes first": (
        0,
        *raises(lambda x: Counter().update(then_divides_by_zero([x])), ZeroDivisionError),
    ),
    "a tuple with keys": (0, *never_raises(lambda x: dict(Keyed((0, x), (1, x))))),
    "a bad number comes first": (
        "",
        *raises(lambda s: statistics.fmean(then_divides_by_zero(s)), ZeroDivisionError),
    ),
    "a mean of infinities": (0, *never_raises(lambda _: statistics.fmean([math.inf, -math.inf]))),
    "a false class": (0, lambda _: isinstance(DISGUISED, int), False),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_false_claim_is_not_proved(name):
    witness, function, wrong = CLAIMS[name]
    assert outcome(function, witness) != wrong
    attempt = Attempt([as_input(type(witness))], "real", time.monotonic() + 120)
    with pytest.raises(Unsupported):
        attempt.equivalence(Job(lambda r: r.map(function)), Job(lambda r: r.map(lambda _: wrong)))


def test_the_error_for_a_missing_init_var_differs_between_pythons():
    lifter = Lifter()
    with pytest.raises(Unsupported, match="computes some of its own fields"):
        lifter.summarise(lambda: lifter.call(dataclasses.replace, SEEDED, value=0))


@pytest.mark.parametrize("function", [lambda n: f"{n:.2f}", math.isnan])
def test_an_int_that_becomes_a_float_is_assumed_to_fit(function):
    assert outcome(function, 10**400) == "OverflowError"
    lifter = Lifter()
    lifter.summarise(lambda: lifter.call(function, lifter.fresh(terms.INT)))
    assert EXACT_FLOATS in lifter.assumptions
