"""Delta iterations: what they compute, and when they are proved to equal a bulk iteration."""

import runpy
import sys
import time
from operator import add, lt
from pathlib import Path

import pytest

import flowlaw
from flowlaw import dataset, iterate, iterate_delta, param
from flowlaw.programs import as_job
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/components.py"))
VERTICES, EDGES = list(range(1, 8)), [(1, 2), (2, 3), (3, 4), (5, 6)]
LABELS = list(zip(VERTICES, [1, 1, 1, 1, 5, 5, 7], strict=True))
Pair = tuple[int, int]
KEYED = dataset(Pair, unique=lambda pair: pair[0])
GRAPH = KEYED, Pair, param(int)
SHORT = KEYED, Pair, param(int, where=lambda n: n < 5)  # for checks that run the loops


def prove(left, right, *inputs):
    attempt = Attempt([as_input(x) for x in inputs], "real", time.monotonic() + 300)
    return attempt.equivalence(Job(left), Job(right))


def same(x):
    return x


def less(new, old):
    return new < old


def neighbours(labels, edges):
    return edges.join(labels, 2).values()


def bulk_form(merge=min, send=neighbours, rounds=same):
    def bulk(start, edges, n):
        return iterate(lambda s: s.union(send(s, edges)).reduceByKey(merge, 2), rounds(n), start)

    return bulk


def delta_form(merge=min, beats=less, send=neighbours, rounds=same, first=same, onward=same):
    def delta(start, edges, n):
        def step(solution, workset):
            met = send(workset, edges).reduceByKey(merge).leftOuterJoin(solution)
            better = met.filter(lambda x: x[1][1] is None or beats(x[1][0], x[1][1]))
            changes = better.mapValues(lambda both: both[0])
            return changes, onward(changes)

        return iterate_delta(step, rounds(n), start, first(start))

    return delta


@pytest.mark.parametrize("engine", ["reference", "numpy"])
@pytest.mark.parametrize("form", ["bulk", "delta"])
def test_components_labels_the_graph(form, engine):
    result = flowlaw.run(EXAMPLE[form], VERTICES, EDGES, 4, engine=engine, partitions=2)
    assert sorted(result) == LABELS


@pytest.mark.parametrize("engine", ["reference", "numpy"])
def test_the_deltas_shrink_and_the_loop_stops_at_an_empty_workset(engine):
    def delta_sizes(vertices, edges):
        links, start, sizes = EXAMPLE["both_ways"](edges), EXAMPLE["own_labels"](vertices), []

        def step(labels, changed):
            better = EXAMPLE["improvements"](labels, EXAMPLE["offers"](changed, links))
            sizes.append(better.count())
            return better, better

        iterate_delta(step, 10, start, start)
        return sizes

    assert flowlaw.run(delta_sizes, VERTICES, EDGES, engine=engine) == [4, 2, 1, 0]


def overwrite(solution, changes):
    return iterate_delta(lambda _, workset: (workset, workset), 1, solution, changes)


@pytest.mark.parametrize("api", ["spark", "bag"])
def test_a_delta_replaces_or_inserts_and_deletes_nothing(api):
    result = flowlaw.run(overwrite, [(1, 1), (2, 2)], [(2, 5), (3, 6)], api=api)
    assert sorted(result) == [(1, 1), (2, 5), (3, 6)]


def test_the_loop_stops_after_n_rounds():
    assert dict(flowlaw.run(EXAMPLE["delta"], VERTICES, EDGES, 1))[4] == 3


def test_a_key_twice_in_a_delta_depends_on_the_layout():
    found = flowlaw.equivalent(overwrite, overwrite, KEYED, Pair, timeout=60).counterexample
    assert found.kind == "layout"
    assert list(map(len, found.inputs)) == [0, 2]
    assert prove(overwrite, overwrite, KEYED, KEYED).method == "induction"


def test_a_step_must_return_two_datasets():
    with pytest.raises(flowlaw.FlowlawError, match="must return") as caught:
        flowlaw.run(lambda s: iterate_delta(lambda s, w: w, 1, s, s), [(1, 1)])
    assert caught.value.where.file == __file__
    with pytest.raises(flowlaw.FlowlawError, match="needs RDDs"):
        iterate_delta(same, 1, [], [])


@pytest.mark.engine
def test_it_runs_on_real_rdds(spark_context, pyspark):
    pyspark.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    start = spark_context.parallelize([(1, 1), (2, 2), (3, 3)], 1)
    edges = spark_context.parallelize([(1, 2), (2, 3), (3, 4)], 1)
    result = delta_form(beats=lt)(start, edges, 2)
    assert sorted(result.collect()) == [(1, 1), (2, 1), (3, 1), (4, 2)]
    assert result.getNumPartitions() == 1


@pytest.mark.campaign
def test_components_is_proved_for_any_graph_and_any_number_of_rounds():
    forms = EXAMPLE["bulk"], EXAMPLE["delta"]
    assert prove(*forms, int, Pair, param(int)).method == "induction"


def along_weights(distances, edges):
    return edges.join(distances).values().map(lambda x: (x[0][0], x[0][1] + x[1]))


def with_messages_as_workset(start, edges, n):
    def step(solution, messages):
        met = messages.reduceByKey(min).leftOuterJoin(solution)
        better = met.filter(lambda x: x[1][1] is None or x[1][0] < x[1][1])
        changes = better.mapValues(lambda both: both[0])
        return changes, neighbours(changes, edges)

    return iterate_delta(step, n, start, neighbours(start, edges))


def reached_in_bulk(start, edges, n):
    def step(seen):
        return seen.union(neighbours(seen, edges)).distinct()

    return iterate(step, n, start.keys().map(lambda key: (key, None))).keys()


def reached_by_frontier(start, edges, n):
    def step(seen, frontier):
        new = neighbours(frontier, edges).distinct().subtractByKey(seen)
        return new, new

    seen = start.keys().map(lambda key: (key, None))
    return iterate_delta(step, n, seen, seen).keys()


EQUAL = {
    "a constant count": (bulk_form(rounds=lambda _: 50), delta_form(rounds=lambda _: 50), *GRAPH),
    "max label": (delta_form(max, lambda new, old: new > old), bulk_form(max), *GRAPH),
    "shortest paths": (
        bulk_form(send=along_weights),
        delta_form(send=along_weights),
        *(KEYED, tuple[int, Pair], param(int)),
    ),
    "reachability": (reached_in_bulk, reached_by_frontier, *GRAPH),
    "messages as the workset": (bulk_form(), with_messages_as_workset, *GRAPH),
    "two delta forms": (delta_form(), delta_form(beats=lambda new, old: old > new), *GRAPH),
}


@pytest.mark.campaign
@pytest.mark.parametrize("name", EQUAL)
def test_other_forms_are_proved(name):
    assert prove(*EQUAL[name]).method == "induction"


def backwards(labels, edges):
    return neighbours(labels, edges.map(lambda edge: (edge[1], edge[0])))


def both_directions(labels, edges):
    return neighbours(labels, edges).union(backwards(labels, edges))


def without_key_1(pairs):
    return pairs.filter(lambda pair: pair[0] != 1)


PATH = [(0, 0), (1, 1), (2, 2)], [(0, 1), (1, 2)]
# Each has a bulk form, a delta form, and an input on which they differ.
NEAR_MISSES = {
    "the first workset misses a key": (bulk_form(), delta_form(first=without_key_1), *PATH, 1),
    "a later workset misses a key": (bulk_form(), delta_form(onward=without_key_1), *PATH, 2),
    "small changes are dropped": (bulk_form(), delta_form(beats=lambda a, b: a < b - 1), *PATH, 1),
    "one direction": (bulk_form(send=both_directions), delta_form(), [(0, 0)], [(1, 0)], 1),
    "one more round": (bulk_form(), delta_form(rounds=lambda n: n + 1), *PATH, 1),
    "may raise": (bulk_form(), delta_form(beats=lambda a, b: a < b + 0 // a), *PATH, 1),
    "the first key twice": (bulk_form(), delta_form(), [(0, 0), (0, 1)], [], 1),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_the_prover_alone_does_not_prove_a_near_miss(name):
    bulk, delta, *witness = NEAR_MISSES[name]
    if name == "may raise":
        with pytest.raises(Exception, match=r"ZeroDivisionError|by zero"):
            flowlaw.run(delta, *witness)
    else:
        assert sorted(flowlaw.run(bulk, *witness)) != sorted(flowlaw.run(delta, *witness))
    start = KEYED if len(dict(witness[0])) == len(witness[0]) else Pair
    with pytest.raises(Unsupported):
        prove(bulk, delta, start, Pair, param(int))


def summing_delta(start, edges, n):
    def step(solution, workset):
        received = neighbours(workset, edges)
        touched = solution.join(received.reduceByKey(add)).mapValues(lambda both: both[0])
        changes = touched.union(received).reduceByKey(add)
        return changes, changes

    return iterate_delta(step, n, start, start)


@pytest.mark.campaign
def test_a_sum_is_refuted_with_one_edge():
    with pytest.raises(Unsupported):
        prove(bulk_form(add), summing_delta, *GRAPH)
    found = flowlaw.equivalent(bulk_form(add), summing_delta, *SHORT, timeout=60).counterexample
    start, edges, rounds = found.inputs
    assert (len(start), len(edges), rounds) == (1, 1, 2)


@pytest.mark.campaign
def test_dropping_small_changes_is_refuted_with_one_edge():
    lax = delta_form(beats=lambda new, old: new < old - 1)
    found = flowlaw.equivalent(bulk_form(), lax, *SHORT, timeout=60).counterexample
    start, edges, rounds = found.inputs
    assert (len(start), len(edges), rounds) == (2, 1, 1)


def two_rounds(start, edges):
    return delta_form()(start, edges, 2)


def test_the_net_keeps_the_loop():
    net = flowlaw.capture(two_rounds, KEYED, Pair).net()
    assert len(net.unfold(3).transitions) > len(net.unfold(2).transitions)


@pytest.mark.campaign
def test_the_loop_has_mutants_and_the_prover_sees_their_edits():
    mutants = {x.operator: x.program for x in flowlaw.mutants(two_rounds, KEYED, Pair)}
    assert sorted(flowlaw.run(mutants["LRD"], *PATH)) == [(0, 0), (1, 0), (2, 1)]
    assert sorted(flowlaw.run(mutants["LSD"], *PATH)) == PATH[0]

    def one_round(start, edges):
        return bulk_form()(start, edges, 1)

    attempt = Attempt([as_input(KEYED), as_input(Pair)], "real", time.monotonic() + 300)
    assert attempt.equivalence(Job(one_round), as_job(mutants["LRD"], None)).method == "induction"
