"""The nets of programs: their shape, well-formedness and unfolding."""

import enum
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import networkx
import pytest
import z3

import flowlaw
from flowlaw import FlowlawError, Net, iterate, iterate_while
from flowlaw.checkers.nets.unfolding import check_unfolding
from flowlaw.checkers.options import Options
from flowlaw.proofs.nets.values import dataset, induction_step
from flowlaw.spec.nets.flow import assemble, needed, results
from flowlaw.spec.nets.net import Transition, fire
from flowlaw.spec.nets.unfolding import unfold

LINKS = tuple[int, list[int]]
Colour = enum.Enum("Colour", "RED BLUE")


def log_union(a, b):
    return a.union(b).distinct().filter(lambda x: not (x.startswith("host") and "bytes" in x))


def spread(links, ranks):
    shares = links.join(ranks).values().flatMap(lambda x: [(to, x[1] / len(x[0])) for to in x[0]])
    return shares.reduceByKey(lambda a, b: a + b).mapValues(lambda c: 0.15 + 0.85 * c)


def pagerank(links):
    return iterate(lambda ranks: spread(links, ranks), 3, links.mapValues(lambda _: 1.0))


def pagerank_for(links):
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(4):
        ranks = spread(links, ranks)
    return ranks.collect()


def nested(xs, ys):
    return iterate(lambda a: iterate(lambda b: b.union(ys), 2, a.map(abs)).distinct(), 2, xs)


def nested_for(xs, ys):
    for _ in range(2):
        xs = xs.map(abs)
        for _ in range(3):
            xs = xs.union(ys)
        xs = xs.distinct()
    return xs


def conditional(xs, ys):
    return iterate_while(lambda a: a.union(a), lambda a: a.count() < 9 * ys.count(), 3, xs)


def two_states(xs, ys):
    return iterate(lambda s: (s[0].union(s[1]), s[1].map(abs)), 3, (xs, ys))[0]


def counting(xs, ys):
    for _ in range(3):
        xs = xs.union(ys.map(abs))
        xs.count()
    return xs


def single_round(xs, ys):
    return iterate(lambda a: a.union(ys), 1, xs)


def net_of(program):
    inputs = [LINKS] if "pagerank" in program.__name__ else [int, int]
    return flowlaw.capture(program, *inputs).net()


def size(net):
    return len(net.places), len(net.transitions)


def test_log_union():
    net = flowlaw.capture(log_union, str, str).net()
    assert (*size(net), net.graph.number_of_edges()) == (5, 3, 7)
    assert net.graph.nodes["d2"]["type"] == "str"
    assert "union" in net.graph.nodes["union"]["where"].source
    assert net.check("well_formed").proved


@pytest.mark.parametrize("program", [pagerank, pagerank_for])
def test_pagerank(program):
    captured = flowlaw.capture(program, LINKS)
    assert size(captured.net()) == (9, 9)
    assert size(captured.unfold(3)) == (17, 16)


def test_the_literal_pagerank_starves():
    net = flowlaw.capture(pagerank, LINKS).net(literal=True)
    example = net.check("well_formed").counterexample
    assert example.node == "links"
    steps, marking = {t.name: t for t in net._net.transitions}, net._net.initial
    for name in example.firings:
        marking = fire(marking, steps[name])
    assert all(fire(marking, step) is None for step in steps.values())


@pytest.mark.parametrize(
    ("program", "loops"),
    [
        (pagerank, 1),
        (nested, 2),
        (nested_for, 2),
        (conditional, 1),
        (two_states, 1),
        (counting, 1),
        (single_round, 1),
    ],
)
def test_loops_are_well_formed_and_unfold(program, loops):
    net = net_of(program)
    assert sum(name.startswith("t_start") for name in net.transitions) == loops
    assert net.check("well_formed").proved
    assert networkx.is_directed_acyclic_graph(net.unfold(2).graph)
    for n in (0, 4, None):
        assert net.check_unfolding(n).proved


def test_one_count_per_loop():
    net = net_of(nested)
    assert len(net.unfold([2, 5]).transitions) == 2 * (2 + 5)
    for bad in ([1], -1, 1.5, True, "3"):
        with pytest.raises(FlowlawError):
            net.unfold(bad)


def test_rounds_that_are_used_later_stay_unrolled():
    def history(xs, ys):
        seen = [xs := xs.map(abs) for _ in range(3)]
        return seen[0].union(xs)

    assert size(net_of(history)) == (5, 4)


def test_a_dataset_used_twice_has_two_tokens():
    graph = flowlaw.capture(lambda xs: xs.union(xs), int).net().graph
    assert graph.nodes["xs"]["tokens"] == graph["xs"]["union"]["weight"] == 2


def test_a_loop_must_keep_its_type():
    net = flowlaw.capture(lambda xs: iterate(lambda a: a.map(str), 2, xs), int).net()
    assert net.check("well_formed").counterexample.node == "t_iterative"


class Sale(NamedTuple):
    shop: str
    amount: int


@pytest.mark.parametrize(
    ("left", "right", "status"),
    [
        (int, Decimal, "proved"),
        (tuple[()], tuple[()], "proved"),
        (Sale, tuple[str, int], "tested"),
        (str, tuple[str, int], "refuted"),
    ],
)
def test_records_that_may_be_equal_are_no_type_fault(left, right, status):
    net = flowlaw.capture(lambda a, b: a.union(b), left, right).net()
    assert net.check("well_formed").status == status


def test_a_join_that_computes_its_keys_needs_no_pairs():
    program = flowlaw.capture(lambda a, b: a.join(b.repartition(1), abs), int, int, api="dask")
    assert program.net().check("well_formed").proved


def test_a_refuted_claim_says_what_was_shown():
    net = Net({"a": 2}, {})
    assert net.check("safe").claim == "net is not safe"
    assert net.reachable({"a": 1}).claim == "net cannot reach {a: 1}"
    with pytest.raises(FlowlawError, match="no option rows="):
        net.check("safe", rows=1)


def missing_round(net, n):
    return unfold(net, n - 1)


def rewired(change):
    def rewrite(net, n):
        flat = unfold(net, n)
        steps = [replace(change(step), consumes={}) for step in flat.transitions]
        kept = needed(steps, [place.name for place in flat.places if place.is_output])
        live = {*flat.initial, *(place for step in kept for place in results(step))}
        return assemble(flat.name, [place for place in flat.places if place.name in live], kept)

    return rewrite


def miswired(step):
    return replace(step, operands=step.operands[::-1]) if step.name == "join#2" else step


def unguarded(step):
    always = (step.operands[0], step.operands[0], *step.operands[2:])
    return replace(step, operands=always) if step.role == "guard" else step


def without_guards(net, n):
    steps = tuple(replace(step, guard="") for step in net.transitions)
    return unfold(replace(net, transitions=steps), n)


@pytest.mark.parametrize("n", [3, None])
@pytest.mark.parametrize(
    ("program", "rewrite"),
    [
        (pagerank, missing_round),
        (pagerank, rewired(miswired)),
        (conditional, rewired(unguarded)),
        (conditional, without_guards),
    ],
)
def test_wrong_unfoldings_are_refuted(program, rewrite, n):
    verdict = check_unfolding(net_of(program)._net, n, Options(), rewrite)
    assert verdict.counterexample.kind == "unfolding"


@pytest.mark.parametrize("program", [pagerank, nested])
def test_loops_are_found_in_a_bare_net(program):
    net = net_of(program)._net
    bare = tuple(Transition(t.name, t.consumes, t.produces) for t in net.transitions)
    assert Net._of(replace(net, transitions=bare)).check_unfolding().proved


@pytest.mark.parametrize("program", [pagerank, nested, two_states, conditional])
def test_any_wrong_weight_is_refuted(program):
    net = net_of(program)._net
    for index, step in enumerate(net.transitions):
        for side in ("consumes", "produces"):
            for place in getattr(step, side):
                heavier = replace(step, **{side: Counter(getattr(step, side)) + Counter([place])})
                steps = (*net.transitions[:index], heavier, *net.transitions[index + 1 :])
                assert Net._of(replace(net, transitions=steps)).check("well_formed").refuted


@pytest.mark.parametrize(
    ("places", "transitions", "blamed"),
    [
        ({"a": 1, "b": 0, "c": 0}, {"f": ("a", "b"), "g": ("a", "c")}, "a"),
        ({"a": 2, "b": 0}, {"f": ("a", "b")}, "a"),
        ({"a": 2, "b": 0}, {"f": ("a", "b"), "g": ("a", "b")}, "b"),
        ({"a": 1, "b": 0, "c": 0}, {"f": (["a", "c"], "b"), "g": ("b", "c")}, "f"),
        ({"a": 1, "b": 0, "c": 0}, {"f": (["a", "b"], "c")}, "b"),
    ],
)
def test_faulty_nets_by_hand(places, transitions, blamed):
    assert Net(places, transitions).check("well_formed").counterexample.node == blamed


def test_rounds_that_differ_stay_unrolled():
    def other_code(xs, ys):
        for function in (abs, lambda x: -x):
            xs = xs.map(function)
        return xs

    def other_type(xs, ys):
        for _ in range(3):
            xs = xs.map(lambda x: (x, 1))
        return xs

    for program in (other_code, other_type):
        assert "t_start" not in net_of(program).transitions


def test_both_sides_of_a_lowered_step_count():
    graph = flowlaw.capture(lambda xs: xs.subtract(xs), int, api="bag").net().graph
    assert graph["xs"]["subtract"]["weight"] == 2


@pytest.mark.parametrize("element", [tuple[int, ...], dict[str, int], int | None, Colour])
def test_declared_and_observed_types_agree(element):
    program = flowlaw.capture(lambda xs: xs.filter(lambda _: True), element)
    assert program.net().check("well_formed").proved


def test_recording_a_loop_does_not_capture_closures():
    def program(xs):
        shift = [0]
        ys = iterate(lambda a: a.map(lambda x: shift[0]), 2, xs)
        shift[0] = 1
        return ys.distinct() if set(ys.collect()) == {1} else ys

    assert "distinct" in flowlaw.capture(program, int).net().transitions


def test_the_induction_can_fail():
    x, y = dataset("x"), dataset("y")
    for copy, answer in ((y, z3.unsat), (x, z3.sat)):
        solver = z3.Solver()
        solver.add(induction_step([x], lambda _: z3.BoolVal(True), [y], [copy]))
        assert solver.check() == answer
