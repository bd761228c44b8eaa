"""Programs that no layout changes, beside twins that one does. The prover is asked alone."""

import random
from operator import add, itemgetter

import pytest
from lone_prover import attempt, by_key, longest, outcomes

from flowlaw.semantics.outcomes.comparison import Comparison
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.jobs.job import Job

PAIR, LISTED = tuple[int, int], tuple[int, list[int]]
PAIRS = [(1, 5), (2, 9), (1, 2), (1, 7), (1, 7), (2, -9)]
LISTS = [(1, [1, 2]), (1, [5, 7]), (1, [3]), (2, [])]
same = Comparison(tolerant=True).same


def in_sessions(values):
    found = []
    for value in sorted(values, key=lambda v: (v // 5, v)):
        if found and value - found[-1][-1] < 3:
            found[-1].append(value)
        else:
            found.append([value])
    return found


def in_tied_sessions(values):
    found = []
    for value in sorted(values, key=lambda v: v // 10):
        if found and value - found[-1][-1] < 3:
            found[-1].append(value)
        else:
            found.append([value])
    return found


# The type and records of the input, a program that no layout changes, and some that one does.
LAYOUTS = {
    "sessions": (PAIR, [(1, 5), (1, 2)], by_key(in_sessions), by_key(in_tied_sessions)),
    "a list that rides along": (
        LISTED,
        LISTS,
        longest(itemgetter(0)),
        longest(lambda x: len(x[1])),
    ),
    "a partitionFunc": (
        PAIR,
        PAIRS,
        lambda r: r.reduceByKey(add, 3, lambda key: key // 2),
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_independence_is_proved_only_where_it_holds(name):
    kind, records, steady, *others = LAYOUTS[name]
    assert attempt(kind).independence(Job(steady))
    for job in others:
        assert not same(*(x.outcome for x in outcomes(kind, records, job, job)))
        with pytest.raises(Unsupported):
            attempt(kind, 1).independence(Job(job))


@pytest.mark.parametrize(
    "place", [lambda key: random.randint(0, 2), lambda key: 6 // key, lambda key: "a"]
)
def test_a_partition_function_must_give_each_key_one_int(place):
    with pytest.raises(Unsupported, match="partitionFunc"):
        attempt(PAIR, 1).equivalence(
            Job(lambda r: r.reduceByKey(add)), Job(lambda r: r.reduceByKey(add, 3, place))
        )
