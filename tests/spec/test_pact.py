"""The PACT contracts, and the check of what they promise."""

import runpy
import time
from operator import add
from pathlib import Path

import pytest

import flowlaw
from flowlaw import Bag, FlowlawError
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.contracts import Contracts
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

EXAMPLES = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/stratosphere.py"))
PAIR = tuple[int, int]
BAG = {"api": "bag", "timeout": 60, "examples": 200}
ENGINES = pytest.mark.parametrize("engine", ["reference", "numpy"])


def attempt(inputs):
    """The prover alone, since a check refutes most false claims before it tries a proof."""
    return Attempt([as_input(PAIR)] * inputs, "real", time.monotonic() + 60)


@ENGINES
def test_triangles(engine):
    edges = [(1, 2), (3, 1), (2, 3), (2, 4), (4, 3), (4, 5), (1, 5)]
    found = flowlaw.run(EXAMPLES["triangles"], edges, engine=engine, partitions=3)
    assert sorted(found) == [(1, 2, 3), (2, 3, 4)]
    assert (
        len(Bag(edges).pactMap(EXAMPLES["smaller_first"]).pactReduce(EXAMPLES["open_triads"])) == 4
    )


@ENGINES
def test_q3(engine):
    rows = [(7, "F", 1994, "5-LOW"), (0, "O", 1994, "5-LOW"), (0, "F", 1993, "5-LOW")]
    rows += [(0, "F", 1994, "2-HIGH"), (1, "F", 1998, "5-LOW"), (0, "F", 1998, "5-LOW")]
    orders = [(key, EXAMPLES["Order"](*row)) for key, row in enumerate(rows)]
    items = [(0, 1.5), (0, 2.0), (1, 1.0), (2, 1.0), (3, 1.0), (4, 8.0), (9, 1.0), (0, 4.0)]
    found = flowlaw.run(EXAMPLES["q3"], orders, items, engine=engine, partitions=2)
    assert sorted(found) == [((0, 7), 7.5), ((4, 1), 8.0)]


@pytest.mark.campaign
def test_q3_keeps_its_promises_in_every_layout():
    verdict = flowlaw.assert_contracts(EXAMPLES["q3"], require_proof=True, timeout=60)
    assert verdict.claim == "q3 keeps its 3 promises"
    assert flowlaw.partition_independent(EXAMPLES["q3"], timeout=60).proved


@ENGINES
def test_one_call_for_each_unit(engine):
    def program(xs: Bag[PAIR], ys: Bag[PAIR]):
        return (
            xs.pactCross(ys, lambda x, y: [x[1] + y[1]]),
            xs.pactMatch(ys, lambda k, x, y: [(k, x, y)] * 2),
            xs.pactCoGroup(ys, lambda k, a, b: [(k, len(a), len(b))]),
        )

    found = flowlaw.run(program, [(1, 1), (2, 2)], [(2, 10), (3, 20)], engine=engine)
    assert list(map(sorted, found)) == [
        [11, 12, 21, 22],
        [(2, 2, 10), (2, 2, 10)],
        [(1, 1, 0), (2, 1, 1), (3, 0, 1)],
    ]


def combining(f):
    return lambda xs: xs.pactReduce(f, combinable=True)


@pytest.mark.parametrize("f", [lambda k, vs: [(k, sum(vs))], lambda k, vs: [(k, max(vs))]])
def test_a_true_combiner_is_proved(f):
    assert flowlaw.equivalent(combining(f), lambda xs: xs.pactReduce(f), PAIR, **BAG).proved


WRONG_COMBINERS = {
    "count": lambda k, vs: [(k, len(vs))],
    "mean": lambda k, vs: [(k, sum(vs) / len(vs))],
    "twice the sum": lambda k, vs: [(k, 2 * sum(vs))],
    "another key": lambda k, vs: [(k + 1, sum(vs))],
    "a threshold": lambda k, vs: [(k, sum(vs))] if sum(vs) > 0 else [],
}


@pytest.mark.parametrize("name", WRONG_COMBINERS)
def test_a_false_combiner_depends_on_layout(name):
    verdict = flowlaw.partition_independent(combining(WRONG_COMBINERS[name]), PAIR, **BAG)
    assert (verdict.refuted, verdict.reason) == (True, None)
    assert verdict.counterexample.kind == "layout"
    with pytest.raises(Unsupported, match="combinable=True"):
        attempt(1).independence(Job(combining(WRONG_COMBINERS[name]), "bag"))


def mapping(f, **promised):
    return lambda xs, ys: xs.pactMap(f, **promised)


def reducing(f, **promised):
    return lambda xs, ys: xs.pactReduce(f, **promised)


def two(method, f, **promised):
    return lambda xs, ys: method(xs, ys, f, **promised)


KEPT = {
    "same key": mapping(lambda r: [(r[0], 1), (r[0], 2)], promises=["same_key"]),
    "super key": mapping(lambda r: [(r, 1)], promises="super_key", constant=[0, 1]),
    "one per group": reducing(lambda k, vs: [(k, len(vs))], promises=["same_key", "unique_key"]),
    "a value of the group": reducing(lambda k, vs: [(k, max(vs))], constant=[1]),
    "only what reaches it": lambda xs, ys: xs.filter(lambda r: r[0] >= 0).pactMap(
        lambda r: [(abs(r[0]), r[1])], promises=["same_key"]
    ),
    "second": two(
        Bag.pactCross, lambda x, y: [y], promises=["same_key_second"], constant_second=[1]
    ),
    "match": two(Bag.pactMatch, lambda k, x, y: [((k, x), y)], promises=["super_key_first"]),
    "an empty side": two(
        Bag.pactCoGroup, lambda k, a, b: [(k, len(b))], promises=["unique_key"], constant=[0]
    ),
}


@pytest.mark.parametrize("name", KEPT)
def test_a_kept_promise_is_proved(name):
    flowlaw.assert_contracts(KEPT[name], PAIR, PAIR, require_proof=True, **BAG)


# Each with the fewest records that break it.
BROKEN = {
    "abs": (1, mapping(lambda r: [(abs(r[0]), r[1])], promises=["same_key"])),
    "a needle": (1, mapping(lambda r: [(r[0] + (r[1] * 37 == 456765), 0)], promises=["same_key"])),
    "no key": (1, mapping(lambda r: [r[0]], promises=["same_key"])),
    "no prefix": (1, mapping(lambda r: [((r[1], r[0]), 0)], promises=["super_key"])),
    "repeated input": (2, mapping(lambda r: [r], promises=["unique_key"])),
    "twice in a call": (1, reducing(lambda k, vs: [(k, 0), (k, 1)], promises=["unique_key"])),
    "keys collide": (2, reducing(lambda k, vs: [(k // 2, 0)], promises=["unique_key"])),
    "a sum is no copy": (2, reducing(lambda k, vs: [(k, sum(vs))], constant=[0, 1])),
    "no such field": (1, mapping(lambda r: [r], constant=[2])),
    "the other side": (2, two(Bag.pactCross, lambda x, y: [y], promises=["same_key_first"])),
    "the other value": (2, two(Bag.pactMatch, lambda k, x, y: [(k, x)], constant_second=[1])),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_promise_is_refuted(name):
    size, program = BROKEN[name]
    verdict = flowlaw.contracts(program, PAIR, PAIR, **BAG)
    assert (verdict.refuted, verdict.reason) == (True, None)
    assert sum(map(len, verdict.counterexample.inputs)) == size
    prover = attempt(2)
    with pytest.raises(Unsupported, match="is kept"):
        Contracts(Job(program, "bag"), prover.inputs, Options()).prove(prover)


def test_a_refutation_shows_the_line_and_the_record():
    text = str(flowlaw.contracts(BROKEN["abs"][1], PAIR, PAIR, **BAG))
    assert "breaks its promise same_key" in text
    assert "xs.pactMap(f, **promised)" in text
    assert "it emits (1, 0) for (-1, 0)" in text


def test_a_promise_may_rest_on_the_input():
    unique = flowlaw.dataset(PAIR, unique=lambda r: r[0])
    assert flowlaw.contracts(BROKEN["repeated input"][1], unique, PAIR, **BAG).proved


def test_a_promise_is_checked_in_every_round():
    def program(xs, n):
        def step(state):
            return state.pactMap(lambda r: [(r[0] + (r[1] > 2), r[1] + 1)], promises=["same_key"])

        return xs.map(lambda r: (r[0], 0)).iterate(step, n)

    verdict = flowlaw.contracts(program, PAIR, flowlaw.param(int), **BAG)
    assert (verdict.refuted, verdict.reason) == (True, None)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (mapping(lambda r: [r]), "promises nothing"),
        (mapping(lambda r: [r], promises=["SameKey"]), "can promise same_key"),
        (mapping(lambda r: [r], constant=[-1]), "positions from 0"),
        (mapping(lambda r: [r], constant_second=[0]), "no option constant_second="),
        (two(Bag.pactCross, lambda x, y: [x], promises=["same_key"]), "same_key_first"),
    ],
)
def test_bad_promises(program, message):
    with pytest.raises(FlowlawError, match=message) as caught:
        flowlaw.contracts(program, PAIR, PAIR, **BAG)
    assert caught.value.where.file == __file__


def summed(method, f, flag):
    return lambda rdd: method(rdd.partitionBy(2), f, flag).reduceByKey(add)


KEYS_STAY = [
    (RDD.map, lambda r: (r[0], r[1] + 1)),
    (RDD.flatMap, lambda r: [r, (r[0] + 0, 1)]),
    (RDD.mapPartitions, lambda rs: ((k, 2 * x) for k, x in rs)),
]
KEYS_MOVE = [
    (RDD.map, lambda r: (r[0] + (r[1] * 37 == 456765), r[1])),
    (RDD.map, lambda r: (r[1], r[0])),
    (RDD.flatMap, lambda r: [r, (0, 1)]),
    (RDD.mapPartitions, lambda rs: ((k + 1, x) for k, x in rs)),
    (RDD.mapPartitions, lambda rs: [(0, sum(x for _, x in rs))]),
]


@pytest.mark.parametrize(("method", "f"), KEYS_STAY)
def test_a_partitioning_that_is_kept_costs_no_proof(method, f):
    claimed, plain = summed(method, f, True), summed(method, f, False)
    flowlaw.assert_contracts(claimed, PAIR, require_proof=True, timeout=60)
    flowlaw.assert_equivalent(claimed, plain, PAIR, require_proof=True, timeout=60)


@pytest.mark.parametrize(("method", "f"), KEYS_MOVE)
def test_a_partitioning_that_is_only_claimed(method, f):
    claimed = summed(method, f, 1)
    verdict = flowlaw.contracts(claimed, PAIR, timeout=60)
    assert (verdict.refuted, verdict.reason) == (True, None)
    with pytest.raises(Unsupported, match="preservesPartitioning=True is kept"):
        attempt(1).independence(Job(claimed))
