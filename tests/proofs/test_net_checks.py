"""Checks of place/transition nets: small nets with known answers, and each method on its own."""

import functools
import time
from collections import Counter
from random import Random

import pytest
import z3

from flowlaw.checkers.nets import properties
from flowlaw.checkers.nets.properties import check, reachable
from flowlaw.checkers.options import Options
from flowlaw.proofs.nets.equation import state_equation
from flowlaw.proofs.nets.explicit import search
from flowlaw.proofs.nets.formulas import Prover
from flowlaw.proofs.nets.invariants import broken_invariant, structural_bound
from flowlaw.proofs.nets.system import Excluded, Goal, Reached, System
from flowlaw.proofs.nets.unrolling import unroll
from flowlaw.proofs.nets.walks import wander
from flowlaw.proofs.nets.workflow import ends, soundness
from flowlaw.semantics.nets.firings import Firings, named
from flowlaw.semantics.nets.replay import future, is_dead, replay
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.nets.net import PetriNet, Place, Transition, fire

OPTIONS = Options(timeout=60)


def net_of(tokens, **steps):
    """Each step is written "a a b > c", with a place named once for each token."""
    arcs = {name: [Counter(x.split()) for x in text.split(">")] for name, text in steps.items()}
    places = sorted({*tokens, *(p for sides in arcs.values() for side in sides for p in side)})
    return PetriNet(
        tuple(Place(name, tokens.get(name, 0)) for name in places),
        tuple(Transition(name, dict(a), dict(b)) for name, (a, b) in arcs.items()),
    )


def prover(rlimit=200_000):
    return Prover(rlimit, time.monotonic() + 600)


RING = net_of({"a": 1}, go="a > b", back="b > a")
LOCKS = net_of(
    {"p": 1, "q": 1, "x": 1, "y": 1},
    p_takes="p x > p1",
    p_ends="p1 y > p x y",
    q_takes="q y > q1",
    q_ends="q1 x > q x y",
)
PRODUCER = net_of({"off": 1}, start="off > a", make="a > b", send="b > a mail")


@pytest.mark.parametrize(
    ("net", "answers"),
    [
        (RING, (True, True, True)),
        (LOCKS, (False, True, True)),
        (PRODUCER, (True, False, False)),
        (net_of({}), (False, True, True)),
        (net_of({}, spring="> a"), (True, False, False)),
        (net_of({"a": 10**30}, go="a > b", back="b > a"), (True, False, True)),
    ],
)
def test_known_answers(net, answers):
    statuses = [check(net, name, OPTIONS).status for name in properties.PROPERTIES[:3]]
    assert statuses == ["proved" if answer else "refuted" for answer in answers]


def test_a_deadlock_comes_with_its_shortest_run_and_a_starved_place():
    found = check(LOCKS, "deadlock_free", OPTIONS).counterexample
    assert found.firings == ["p_takes", "q_takes"] and found.node == "y"


def test_unboundedness_names_the_suffix_that_pumps():
    found = check(PRODUCER, "bounded", OPTIONS).counterexample
    assert found.firings == ["start", "make", "send"] and found.node == "mail"
    assert "repeat for ever: make, send" in str(found)


def test_a_run_of_billions_of_firings_is_compressed():
    net = net_of({"fuel": 10**10, "a": 1}, burn="a fuel > b", rest="b > a")
    firings = check(net, "deadlock_free", OPTIONS).counterexample.firings
    assert len(firings) == 2 * 10**10 and firings[-1] == "rest"
    assert replay(net, firings) == {"a": 1}


def test_reachability_gives_a_witness_or_an_argument():
    there = reachable(RING, {"a": 0, "b": 1}, OPTIONS)
    assert there.proved and there.counterexample.firings == ["go"]
    nowhere = reachable(PRODUCER, {"a": 1, "b": 1}, OPTIONS)
    assert nowhere.refuted and nowhere.counterexample.kind == "unreachable"
    assert nowhere.method == "place invariant"
    far = reachable(PRODUCER, {"b": 1, "mail": 10**12}, OPTIONS)
    assert far.proved and len(far.counterexample.firings) == 2 * 10**12 + 2


def test_the_state_equation_can_be_checked_again():
    (query,) = check(PRODUCER, "deadlock_free", Options(timeout=60, smtlib=True)).obligations
    solver = z3.Solver()
    solver.from_string(query)
    assert solver.check() == z3.unsat


@pytest.mark.parametrize(
    ("steps", "kind", "node"),
    [
        ({"split": "i > a b", "join": "a b > o"}, None, None),
        ({"left": "i > a", "right": "i > b", "join": "a b > o"}, "deadlock", "a"),
        ({"split": "i > a b", "left": "a > o", "right": "b > o"}, "deadlock", "o"),
        ({"go": "i > a", "end": "a > o", "never": "a a > o"}, "dead transition", "never"),
        ({"end": "i > o", "go": "i > a", "spin": "a > a", "out": "a a > o"}, "livelock", "a"),
        ({"go": "i > a", "grow": "a > a b", "end": "a b > o"}, "unbounded", "b"),
    ],
)
def test_soundness(steps, kind, node):
    verdict = check(net_of({}, **steps), "sound", OPTIONS)
    found = verdict.counterexample
    assert verdict.proved if kind is None else (found.kind, found.node) == (kind, node)


def test_a_workflow_of_many_parallel_branches_is_sound():
    branches = {f"work{n}": f"a{n} > b{n}" for n in range(40)}
    starts, stops = (" ".join(f"{side}{n}" for n in range(40)) for side in "ab")
    net = net_of({}, split=f"i > {starts}", join=f"{stops} > o", **branches)
    assert check(net, "sound", OPTIONS).proved


def test_a_long_chain_is_sound():
    chain = {f"t{n}": f"p{n} > p{n + 1}" for n in range(2000)}
    assert check(net_of({}, **chain), "sound", OPTIONS).proved


@pytest.mark.parametrize(
    ("net", "fact"),
    [
        (net_of({"a": 1}, go="a key > b key", lose="key >"), "{key} starts empty"),
        (net_of({"a": 1}, merge="a a > a b"), "the trap {a}"),
    ],
)
def test_traps_and_siphons_rule_out_what_the_equation_admits(net, fact):
    goal = Goal("marking", System.of(net, {"b": 1}).initial)
    assert fact in " ".join(state_equation(System.of(net), goal, prover(), Random(0)).argument)


def test_bad_questions_are_refused():
    with pytest.raises(FlowlawError, match="one place without incoming arcs, and has 0"):
        check(RING, "sound", OPTIONS)
    with pytest.raises(FlowlawError, match="'a' is on no path"):
        check(net_of({}, go="i > o", spin="a > a"), "sound", OPTIONS)
    with pytest.raises(FlowlawError, match="not for 'live'"):
        check(RING, "live", OPTIONS)
    with pytest.raises(FlowlawError, match="no place named 'c'"):
        reachable(RING, {"c": 1}, OPTIONS)
    with pytest.raises(FlowlawError, match="count of tokens"):
        reachable(RING, {"a": -1}, OPTIONS)


@pytest.mark.parametrize("name", properties.PROPERTIES[:3])
@pytest.mark.parametrize("run", [[0], [1]])
def test_a_run_that_does_not_replay_is_never_reported(monkeypatch, name, run):
    monkeypatch.setattr(properties, "attempts", lambda *_: iter([Reached("guess", run)]))
    with pytest.raises(FlowlawError, match="did not replay"):
        check(RING, name, OPTIONS)


def test_an_open_question_is_only_tested(monkeypatch):
    monkeypatch.setattr(properties, "attempts", lambda *_: iter([None]))
    assert check(RING, "safe", OPTIONS).status == "tested"


def random_net(random):
    places = "abcde"[: random.randint(2, 5)]

    def side():
        return " ".join(random.choices(places, k=random.choice((0, 1, 1, 1, 1, 2, 2, 2, 3))))

    steps = {f"t{n}": f"{side()} > {side()}" for n in range(random.randint(1, 6))}
    return net_of({place: random.choice((0, 0, 1, 1, 1, 2)) for place in places}, **steps)


def test_compressed_runs_replay_as_their_expansions_do():
    random, fired = Random(0), 0

    def run(names, depth):
        parts = (
            run(names, depth - 1) if depth and random.random() < 0.5 else random.choice(names)
            for _ in range(random.randint(0, 2))
        )
        return Firings(tuple(parts), random.randint(0, 3))

    for _ in range(2000):
        net = random_net(random)
        steps = {step.name: step for step in net.transitions}
        firings = run(list(steps), 2)
        start = marking = {place.name: random.randint(1, 6) for place in net.places}
        for name in firings:
            marking = None if marking is None else fire(marking, steps[name])
        assert replay(net, firings, start) == marking
        assert firings[:] == list(firings)
        fired += marking is not None and len(firings) > 3
    assert fired > 100


@functools.cache
def questions():
    """Return nets with goals, and whether brute force meets each: None where it cannot tell."""
    random, found = Random(1), []
    for _ in range(120):
        net = random_net(random)
        markings = future(net, net.initial, 150)
        target = {place.name: 1 for place in net.places if random.random() < 0.4}
        if markings and random.random() < 0.4:
            target = random.choice(markings)
        for goal, test in [
            (Goal("dead"), functools.partial(is_dead, net)),
            (Goal("crowded"), lambda marking: any(n > 1 for n in marking.values())),
            (Goal("marking", System.of(net, target).initial), target.__eq__),
        ]:
            is_met = any(map(test, markings or nearby(net)))
            found.append((net, goal, test, is_met or (False if markings else None)))
    return found


def nearby(net):
    markings = [net.initial]
    for marking in markings:
        if len(markings) < 100:
            after = (fire(marking, step) for step in net.transitions)
            markings += [m for m in after if m is not None and m not in markings]
    return markings


METHODS = {
    "search": lambda s, goal: search(s, goal, 200),
    "stubborn sets": lambda s, goal: search(s, goal, 200, True) if goal.kind == "dead" else None,
    "walks": lambda s, goal: wander(s, goal, 200, Random(0)),
    "state equation": lambda s, goal: state_equation(s, goal, prover(), Random(0)),
    "unrolling": lambda s, goal: unroll(s, goal, prover(), prover(), 2),
    "invariants": lambda s, goal: broken_invariant(s, goal.marking) if goal.marking else None,
}


@pytest.mark.parametrize("method", METHODS)
def test_each_method_agrees_with_brute_force(monkeypatch, method):
    monkeypatch.setattr("flowlaw.proofs.nets.equation.SCHEDULING_STEPS", 200)
    decided = 0
    for net, goal, test, is_met in questions()[: 150 if method == "unrolling" else None]:
        found = METHODS[method](System.of(net), goal)
        decided += found is not None
        if isinstance(found, Reached):
            end = replay(net, named(found.run, [step.name for step in net.transitions]))
            assert end is not None and test(end), (net, goal)
        elif found is not None:
            assert not is_met, (net, goal)
    assert decided >= 10


def test_boundedness_agrees_with_brute_force():
    random, seen = Random(2), Counter()
    for _ in range(150):
        net = random_net(random)
        system, names = System.of(net), [step.name for step in net.transitions]
        for found in (
            search(system, Goal("pump"), 300),
            wander(system, Goal("pump"), 1000, random),
            structural_bound(system, prover()),
        ):
            seen[found and (found.method, type(found))] += 1
            if isinstance(found, Excluded):
                assert future(net, net.initial, 5000), net
            elif found is not None:
                before = replay(net, named(found.run, names))
                after = replay(net, named(found.pump, names), before)
                assert Counter(after) > Counter(before), net
    assert len(seen) == 5


def random_workflow(random):
    """Grow a sound net by refining its steps, then perhaps spoil it."""
    steps, places = [(["i"], ["o"])], []
    for number in range(random.randint(1, 5)):
        takes, gives = steps.pop(random.randrange(len(steps)))
        a, b, c, d = (f"{letter}{number}" for letter in "abcd")
        steps += random.choice(
            [
                [(takes, [a]), ([a], gives), (takes, gives)],
                [(takes, [a]), ([a], [b]), ([b], [a]), ([b], gives)],
                [(takes, [a, b]), ([a], [c]), ([b], [d]), ([c, d], gives)],
                [(takes, [a, a]), ([a], [b]), ([b, b], gives)],
            ]
        )
        places.append(a)
    for _ in range(random.randint(0, 2)):
        takes, gives = (random.choices(places, k=random.randint(1, 2)) for _ in "tg")
        old = random.choice(steps)
        if random.random() < 0.5:
            steps.append((takes, gives))
        else:
            steps[steps.index(old)] = old[0] + takes[:1], old[1] + random.choice((takes, gives))[:1]
    texts = (f"{' '.join(takes)} > {' '.join(gives)}" for takes, gives in steps)
    return net_of({"i": 1}, **{f"t{n}": text for n, text in enumerate(texts)})


def test_soundness_agrees_with_its_definition():
    random, seen = Random(3), Counter()
    for _ in range(500):
        net = random_workflow(random)
        assert ends(net) == ("i", "o")
        markings = future(net, net.initial, 60)
        if markings is None:
            continue
        is_sound = (
            all(any(fire(m, step) is not None for m in markings) for step in net.transitions)
            and all(m == {"o": 1} for m in markings if "o" in m)
            and all({"o": 1} in future(net, m, 60) for m in markings)
        )
        for reduced in False, True:
            found = soundness(System.of(net), System.of(net, {"o": 1}).initial, 100, reduced)
            assert isinstance(found, Excluded) == is_sound, net
            seen[type(found).__name__] += 1
    assert set(seen) == {"Excluded", "Reached", "Livelock", "NeverFires"}
