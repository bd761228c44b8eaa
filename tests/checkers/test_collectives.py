"""Collective operators, their trees and windows, and the checks of reduce functions."""

import functools
import itertools
import operator
import random
import re
from collections import Counter

import pytest

import flowlaw
from flowlaw import FlowlawError, collectives
from flowlaw.checkers.laws.collectives import schedules
from flowlaw.collectives import CountWindow, Placement, TimeWindow
from flowlaw.reports.serialization import as_json
from flowlaw.semantics.algebra import operators, primitives
from flowlaw.spec.collectives import programs

PATIENT = {"timeout": 120, "examples": 100}
ROUND_THE_WORKERS = {task: task % 4 for task in range(9)}
TWO_MACHINES = {0: 0, 1: 0, 2: 1, 3: 1}
ARRAYS = [[(1, 2, 3)]] * 8


def add_each(a, b):
    return tuple(x + y for x, y in zip(a, b))  # noqa: B905


def mean(a, b):
    return (a + b) / 2


def random_placement(chance, count):
    workers = range(chance.randint(1, 9))
    return Placement(
        {task: chance.choice(workers) for task in range(count)},
        {worker: chance.randrange(4) for worker in workers},
        root=chance.choice([None, chance.randrange(count)]),
        worker_degree=chance.randint(1, 3),
        machine_degree=chance.randint(1, 3),
    )


def random_sources(chance):
    sizes = [1, *(chance.randrange(4) for _ in range(chance.randrange(10)))]
    return [[chance.randint(-9, 9) for _ in range(size)] for size in sizes]


# Trees


def test_reduce_gives_the_documented_sum_and_product():
    sources = [[n] for n in range(1, 9)]
    assert collectives.reduce(operator.add, sources) == 36
    assert collectives.reduce(operator.mul, sources) == 40_320


def test_the_documented_tree():
    placement = Placement(ROUND_THE_WORKERS, TWO_MACHINES, root=8)
    assert placement.parents() == {5: 1, 6: 2, 7: 3, 3: 2, 0: 8, 4: 8, 1: 8, 2: 8}
    top = collectives.reduction_tree(add_each, ARRAYS, placement)
    delivered = {child.task: child.value for child in top.received}
    assert delivered == {0: (1, 2, 3), 1: (2, 4, 6), 2: (4, 8, 12), 4: (1, 2, 3)}
    assert top.value == (8, 16, 24)
    assert collectives.gather(ARRAYS, placement) == [(1, 2, 3)] * 8
    assert collectives.gather([[task] for task in range(8)], placement) == [0, 1, 5, 2, 3, 7, 6, 4]


@pytest.mark.parametrize(
    ("workers", "machines", "behind"),
    [
        (ROUND_THE_WORKERS, TWO_MACHINES, {0: 1, 1: 2, 2: 4, 4: 1}),
        (ROUND_THE_WORKERS, {0: 0, 1: 1, 2: 2, 3: 2}, {0: 1, 1: 2, 2: 4, 4: 1}),
        (ROUND_THE_WORKERS, {}, {0: 1, 1: 4, 2: 2, 4: 1}),
        (ROUND_THE_WORKERS, {0: 0, 1: 1, 2: 2, 3: 3}, {0: 1, 1: 4, 2: 2, 4: 1}),
        ({t: t // 2 % 4 for t in range(9)}, TWO_MACHINES, {0: 1, 1: 1, 2: 2, 4: 4}),
    ],
)
def test_what_reaches_the_sink_depends_on_the_machines(workers, machines, behind):
    top = collectives.reduction_tree(operator.add, [[1]] * 8, Placement(workers, machines, root=8))
    assert {child.task: child.value for child in top.received} == behind


def test_tasks_outside_the_operation_are_left_out_and_the_root_may_be_hidden():
    placement = Placement({0: 0, 1: 1, 2: 2, 3: 3}, worker_degree=1)
    assert placement.parents([1, 3]) == {1: 4, 3: 4}
    assert placement.parents() == {0: 4, 1: 4, 2: 1, 3: 2}


def test_tree_execution_equals_the_algebra():
    chance = random.Random(0)
    for _ in range(200):
        sources = random_sources(chance)
        values, count = primitives.flatmap(list, sources), len(sources)
        placement = random_placement(chance, count + 3)
        how = {"placement": placement, "arrival": chance.sample(range(count), count)}
        targets = chance.sample(range(count + 3), 3)
        f = chance.choice([operator.add, operator.mul, max])
        total, gathered = primitives.reduce(f, values), collectives.gather(sources, **how)
        assert collectives.reduce(f, sources, **how) == total
        assert Counter(gathered) == Counter(values)
        assert collectives.all_reduce(f, sources, targets, **how) == dict.fromkeys(targets, total)
        assert collectives.all_gather(sources, targets, **how) == dict.fromkeys(targets, gathered)
        assert collectives.broadcast(values, targets, placement) == dict.fromkeys(targets, values)
        rounds = [primitives.reduce(f, each) for each in zip(*sources, strict=False)]
        assert list(collectives.reduce(f, sources, **how, streaming=True)) == rounds


def test_streams_may_be_endless():
    def first_two(operate, *before, after=()):
        sources = [itertools.count(), itertools.count(10)]
        return list(itertools.islice(operate(*before, sources, *after, streaming=True), 2))

    assert first_two(collectives.reduce, operator.add) == [10, 12]
    assert first_two(collectives.gather) == [[0, 10], [1, 11]]
    assert first_two(collectives.all_reduce, max, after=[[5]]) == [{5: 10}, {5: 11}]
    assert first_two(collectives.all_gather, after=[[5]]) == [{5: [0, 10]}, {5: [1, 11]}]
    assert first_two(collectives.partition, after=[[5, 6, 7]]) == [(5, 0), (6, 10)]
    assert next(collectives.broadcast(itertools.count(), [1, 2], streaming=True)) == {1: 0, 2: 0}


def test_a_function_that_updates_in_place_spoils_no_input_and_no_partial_result():
    sources = [[[1]], [[2]], [[3]]]
    top = collectives.reduction_tree(operator.iadd, sources, Placement({0: 0, 1: 1, 2: 1}))
    assert [child.value for child in top.received] == [[1], [2, 3]]
    assert sources == [[[1]], [[2]], [[3]]]


# Routing


def test_selectors():
    assert collectives.partition([[0, 1, -4, 5]], [9, 7, 8]) == {7: [0], 8: [1, -4], 9: [5]}
    assert collectives.partition([["a", "bb"]], [0, 1], key=len) == {0: ["bb"], 1: ["a"]}
    in_turn = collectives.partition([[1, 2, 3], [4]], [7, 8, 9, 10], "round_robin")
    assert in_turn == {7: [1, 4], 8: [2], 9: [3], 10: []}


def test_keyed_operators_equal_the_algebra():
    def united(by_target):
        return sorted(primitives.flatmap(list, by_target.values()))

    chance = random.Random(1)
    joins = {"inner": operators.join} | {
        how: getattr(operators, f"{how}_outer_join") for how in ("left", "right", "full")
    }
    for _ in range(50):
        left, right = (
            [[(chance.choice("abcde"), n) for n in values] for values in random_sources(chance)]
            for _ in "lr"
        )
        xs, ys = primitives.flatmap(list, left), primitives.flatmap(list, right)
        targets = range(chance.randint(1, 4))
        reduced = collectives.keyed_reduce(operator.add, left, targets)
        assert united(reduced) == sorted(operators.reduce_by_key(xs, operator.add))
        groups = united(collectives.keyed_gather(left, targets))
        assert [(k, sorted(vs)) for k, vs in groups] == primitives.groupby(sorted(xs))
        for how, whole in joins.items():
            assert united(collectives.join(left, right, targets, how)) == sorted(whole(xs, ys))


def test_keyed_streams_work_by_window():
    pairs = [[(0, 1), (1, 2), (0, 3), (1, 4)]]
    how = {"streaming": True, "window": CountWindow(3)}
    assert list(collectives.keyed_reduce(max, pairs, [5, 6], **how)) == [{5: [(0, 3)], 6: [(1, 2)]}]
    assert list(collectives.keyed_gather(pairs, [5], **how)) == [{5: [(0, [1, 3]), (1, [2])]}]


# Windows


@pytest.mark.parametrize(
    ("window", "records", "expected"),
    [
        (CountWindow(3), range(1, 8), [[1, 2, 3], [4, 5, 6]]),
        (CountWindow(4, 2), range(1, 8), [[1, 2], [1, 2, 3, 4], [3, 4, 5, 6]]),
        (TimeWindow(5), [1, 5, 6, 10, 11], [[1, 5], [6, 10]]),
        (TimeWindow(4, 2), [-1, 0.5, 3, 40], [[-1], [-1, 0.5], [0.5, 3], [3], [40]]),
    ],
)
def test_windows(window, records, expected):
    assert list(collectives.windows(window, [records])) == expected


@pytest.mark.parametrize(
    ("sources", "lag", "expected", "too_late"),
    [
        ([[1, 7, 4, 7, 12]], 0, [[1], [7, 7]], [4]),
        ([[1, 7, 4, 7, 12]], 3, [[1, 4]], []),
        ([[5, 5, 10]], 0, [[5], [10]], [5]),
        ([[7, 12], [1, 4, 6]], 0, [[1, 4]], []),
    ],
)
def test_the_watermark_follows_the_slowest_source_less_the_lag(sources, lag, expected, too_late):
    late = []
    assert list(collectives.windows(TimeWindow(5, lag=lag, late=late.append), sources)) == expected
    assert late == too_late


def test_only_event_time_windows_ignore_arrival_order_while_no_record_is_late():
    chance, punctual, reordered = random.Random(2), 0, 0
    for _ in range(300):
        length, lag, late = chance.randint(2, 8), chance.randrange(6), []
        slide = chance.randint(1, length)
        sources = [sorted(chance.choices(range(-5, 30), k=6)) for _ in range(3)]
        jittered = [sorted(own, key=lambda t: t + chance.uniform(0, 4)) for own in sources]
        arrival = chance.sample([0, 1, 2] * 6, 18)
        by_count = functools.partial(collectives.windows, CountWindow(length, slide), sources)
        reordered += [*map(sorted, by_count())] != [*map(sorted, by_count(arrival=arrival))]
        window = TimeWindow(length, slide, lag=lag, late=late.append)
        found = [*map(sorted, collectives.windows(window, jittered, arrival=arrival))]
        if not late:
            punctual += 1
            times, watermark = sorted(itertools.chain(*sources)), min(map(max, sources)) - lag
            ends = (end for end in range(-5, watermark + 1) if end % slide == 0)
            expected = ([t for t in times if end - length < t <= end] for end in ends)
            assert found == list(filter(None, expected))
    assert 200 < punctual < 300
    assert reordered > 250


# Checks


@pytest.mark.parametrize(
    ("f", "element"),
    [
        (add_each, tuple[int, int, int]),
        (operator.mul, int),
        (lambda a, b: abs(a) + b, flowlaw.dataset(int, where=lambda n: n >= 0)),
    ],
)
def test_lawful_functions_are_proved(f, element):
    collectives.assert_placement_independent(f, element, require_proof=True, **PATIENT)


@pytest.mark.parametrize(
    ("f", "element", "size", "law"),
    [
        (mean, float, 3, "not associative"),
        (operator.add, str, 2, "not commutative"),
        (operator.add, flowlaw.dataset(str, ordered=True), 2, "not commutative"),
        (lambda a, b: a + b + (a == 7 * b + 123_456 > 200_000), int, 2, "not commutative"),
    ],
)
def test_a_refutation_is_two_real_trees(f, element, size, law):
    verdict = collectives.placement_independent(f, element, **PATIENT)
    found = verdict.counterexample
    assert len(found.inputs[0]) == size
    assert law in found.law
    replayed = [collectives.reduce(f, x[0], x.placement, arrival=x.arrival) for x in found.layouts]
    assert replayed == found.outcomes
    assert replayed[0] != replayed[1]
    assert all(repr(layout.placement) in str(verdict) for layout in found.layouts)
    assert as_json(verdict)["counterexample"]["kind"] == "placement"


def test_three_sources_are_tried_in_all_twelve_merge_orders():
    assert len(schedules(3)) == 12


def test_the_last_digits_of_a_sum_count_only_when_asked_for():
    check = functools.partial(collectives.placement_independent, operator.add, float, **PATIENT)
    assert check().proved
    with pytest.raises(AssertionError, match="add is not associative"):
        collectives.assert_placement_independent(operator.add, float, floats="ieee", **PATIENT)


@pytest.mark.parametrize(
    ("f", "element"), [(operator.add, int), (add_each, tuple[int, int, int]), (None, str)]
)
def test_the_all_operators_are_proved_to_decompose(f, element):
    collectives.assert_decomposes(f, element, require_proof=True, **PATIENT)


@pytest.mark.campaign
def test_a_function_that_always_raises_is_no_decomposition_fault():
    with pytest.raises(FlowlawError, match="Is the element type right"):
        collectives.decomposes(operator.sub, str, **PATIENT)


@pytest.mark.campaign
def test_no_decomposition_for_a_function_that_is_not_associative():
    assert collectives.decomposes(mean, float, **PATIENT).refuted


@pytest.mark.parametrize(
    ("direct", "staged"),
    [
        (programs.AllReduce(max), programs.ReduceThenBroadcast(max)),
        (programs.all_gather, programs.gather_then_broadcast),
    ],
)
def test_no_decomposition_for_a_broadcast_that_misses_a_target(direct, staged):
    def lossy(values, targets):
        return staged(values, targets.filter(lambda target: target != 3))

    verdict = flowlaw.equivalent(direct, lossy, tuple[int, int], int, api="bag", **PATIENT)
    assert verdict.counterexample.inputs[1] == [3]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Placement({}), "at least one task"),
        (lambda: Placement([0, 1]), "a dict from each task to its worker"),
        (lambda: Placement({0: "w"}), "the worker of task 0 is an int"),
        (lambda: Placement({0: 0, 1: 1}, {0: 0}), "worker 1 is on no machine"),
        (lambda: Placement({0: 0}, root=4), "task 4, is on no worker"),
        (lambda: Placement({0: 0}, worker_degree=0), "worker_degree is an int of at least 1"),
        (lambda: collectives.gather([[1], [2]], Placement({0: 0})), "task 1 is on no worker"),
        (lambda: collectives.all_gather([[1]], [1], Placement({0: 0})), "task 1 is on no worker"),
        (lambda: collectives.gather([[1]], {0: 0}), "placement is a Placement"),
        (lambda: collectives.gather([1, 2]), "source 0 takes a list"),
        (lambda: collectives.gather([[1]], arrival=[3]), "task 3, which is no source"),
        (lambda: collectives.reduce(max, [[], []]), "no source has a value"),
        (lambda: collectives.broadcast([1], [2, 2]), "task 2 twice"),
        (lambda: collectives.partition([[1]], [0], "random"), "a selector is"),
        (lambda: collectives.partition([[[1]]], [0]), "cannot be hashed"),
        (lambda: collectives.keyed_gather([[1]], [0]), "(key, value) pairs, not 1"),
        (lambda: collectives.keyed_gather([[]], [0], streaming=True), "needs a window="),
        (lambda: collectives.join([[]], [[]], [0], streaming=True), "Join has no streaming form"),
        (lambda: collectives.join([[]], [[]], [0], "outer"), "inner, left, right, full"),
        (lambda: CountWindow(0), "length is an int of at least 1, not 0"),
        (lambda: CountWindow(2, 3), "would skip records"),
        (lambda: TimeWindow(5, lag=-1), "lag is an int of at least 0"),
        (lambda: collectives.windows(3, [[1]]), "a CountWindow or a TimeWindow"),
        (lambda: list(collectives.windows(TimeWindow(5), [["a"]])), "timestamp= function"),
        (lambda: collectives.placement_independent(3, int), "is a function, not 3"),
    ],
)
def test_mistakes_name_their_cause_and_line(mistake, message):
    with pytest.raises(FlowlawError, match=re.escape(message)) as caught:
        mistake()
    assert caught.value.where.line == mistake.__code__.co_firstlineno
