"""Labels that are inferred from step functions, or checked against them."""

import functools
import runpy
import sys
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path as File
from typing import NamedTuple, TypedDict

import pytest

from flowlaw.checkers.options import Options
from flowlaw.checkers.streams.analysis import analyse
from flowlaw.checkers.streams.inference import labelled
from flowlaw.semantics.streams.components import deliver
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.streams.graph import Component, Path
from flowlaw.spec.streams.loading import graph_of

EXAMPLES = runpy.run_path(str(File(__file__).parents[2] / "docs/examples/streams.py"))
OPTIONS = Options(timeout=120, examples=150)
RARE = 10**9 + 7


class Event(NamedTuple):
    key: int
    value: int


def one_path(step, state, label=None, gate=None, record=Event):
    path = Path("i", "o", label, gate and frozenset(gate))
    component = Component("C", (path,), step=step, state=state, messages={"i": record})
    safe, verdicts = labelled(component, OPTIONS)
    return safe.paths[0], verdicts["C.i->o"]


def store(step, state, paths=None, options=OPTIONS):
    paths = paths or (Path("put", "o"), Path("get", "o"))
    messages = {"put": Event, "get": Event}
    return labelled(Component("C", paths, step=step, state=state, messages=messages), options)


def replayed(component, order):
    state, outputs = component.state.copy(), set()
    for interface, record in order:
        state, emitted = deliver(component, state, interface, record)
        outputs |= {record for _, record in emitted}
    return outputs


# The case studies

inferred = functools.cache(lambda component: labelled(component, OPTIONS))


def analysed(description):
    graph = graph_of(description)
    components, verdicts = zip(*map(inferred, graph.components), strict=True)
    assert all(verdict.proved for some in verdicts for verdict in some.values())
    paths = {c.path_name(path): path.annotation for c in components for path in c.paths}
    return paths, analyse(replace(graph, components=components)).labels


@pytest.mark.parametrize(("seal", "label"), [(None, "Run"), (["batch"], "Async")])
def test_word_count(seal, label):
    paths, labels = analysed(EXAMPLES["word_count"](seal))
    assert list(paths.values()) == ["CR", "OW_{batch,word}", "CW"]
    assert labels["Count.counts"] == labels["Commit.db"] == label


@pytest.mark.parametrize("seal", [None, "window", "campaign"])
@pytest.mark.parametrize(
    ("query", "annotation"),
    [
        ("THRESH", "CR"),
        ("POOR", "OR_id"),
        ("WINDOW", "OR_{id,window}"),
        ("CAMPAIGN", "OR_{campaign,id}"),
    ],
)
def test_ad_reporting(query, annotation, seal):
    paths, labels = analysed(EXAMPLES["ad_reporting"](query, seal and [seal]))
    assert list(paths.values()) == ["CW", annotation, "CR", "CW", "CR"]
    safe = query == "THRESH" or query.lower() == seal
    expected = ("Async", "Async") if safe else ("Inst", "Diverge")
    assert (labels["Report.response"], labels["Cache.response"]) == expected


def test_a_read_that_grows_is_confluent_only_if_it_is_repeated():
    report, cache = graph_of(EXAMPLES["ad_reporting"]("THRESH")).components
    assert "repeated" in inferred(report)[1]["Report.request->response"].assumptions[0]
    assert inferred(cache)[1]["Cache.request->request"].assumptions == ()


def test_a_threshold_is_refuted_by_just_enough_messages():
    report = graph_of(EXAMPLES["ad_reporting"]("POOR")).components[0]
    wrong = replace(report, paths=tuple(replace(path, label="CW") for path in report.paths))
    safe, verdicts = labelled(wrong, OPTIONS)
    found = verdicts["Report.request->response"].counterexample
    assert [len(order) for order in found.layouts] == [101, 101]
    assert Counter(found.layouts[0]) == Counter(found.layouts[1])
    assert [replayed(report, order) for order in found.layouts] == list(map(set, found.outcomes))
    assert found.outcomes[0] != found.outcomes[1]
    assert [path.annotation for path in safe.paths] == ["CW", "OR_id"]


# Single paths


def running_total(totals, e):
    totals[e.key] = totals.get(e.key, 0) + e.value
    return totals, [Event(e.key, totals[e.key])]


def numbering(counts, e):
    counts[e.key] += 1
    return counts, [Event(e.key, counts[e.key])]


def copied_numbering(counts: dict[int, int], e):
    counts = {**counts, e.key: counts.get(e.key, 0) + 1}
    return counts, [Event(e.key, counts[e.key])]


def distinct(seen, e):
    return seen | {e}, [] if e in seen else [e]


def first_of_key(seen, e):
    return seen | {e.key}, [] if e.key in seen else [e]


def guarded_count(n, e):
    return n + 1, [e] if n < 0 else []


@pytest.mark.parametrize(
    ("step", "state", "annotation"),
    [
        (running_total, {}, "OW_key"),
        (numbering, Counter(), "CW"),
        (numbering, defaultdict(int), "CW"),
        (copied_numbering, {}, "CW"),
        (distinct, frozenset(), "CW"),
        (first_of_key, set(), "OW_key"),
        (guarded_count, 0, "CW"),
        (lambda n, e: (n + 1, [Event(e.key, n)]), 0, "OW_*"),
        (lambda s, e: (s, [e]), (), "CR"),
        (lambda n, e: (n + 1, [(n, 0)]), 0, "CW"),
        (lambda s, e: (s, [e] if e.value > s else []), 3, "CR"),
    ],
)
def test_labels_are_proved(step, state, annotation):
    path, verdict = one_path(step, state)
    assert (path.annotation, verdict.status) == (annotation, "proved")


def test_dataclasses_and_typed_dicts_are_records():
    @dataclass
    class Sale:
        shop: str
        amount: int

    class Total(TypedDict):
        shop: str
        amount: int

    def of_sales(totals, sale):
        totals[sale.shop] += sale.amount
        return totals, [{"store": sale.shop, "amount": totals[sale.shop]}]

    def of_totals(totals, total):
        return of_sales(totals, Sale(total["shop"], total["amount"]))

    for step, record in ((of_sales, Sale), (of_totals, Total)):
        path, verdict = one_path(step, Counter(), record=record)
        assert (path.annotation, path.lineage) == ("OW_shop", {("shop", "store")})
        assert verdict.proved


def test_a_wrong_cw_is_refuted_by_two_small_messages():
    path, verdict = one_path(running_total, {}, "CW")
    assert verdict.refuted
    assert sorted(verdict.counterexample.inputs[0]) == [("i", (0, 0)), ("i", (0, 1))]
    assert path.annotation == "OW_key"


@pytest.mark.parametrize(
    ("step", "label", "gate", "status"),
    [
        (running_total, "OW", ["key"], "proved"),
        (running_total, "OW", ["key", "value"], "refuted"),
        (running_total, "OR", ["key"], "refuted"),
        (copied_numbering, "CR", None, "refuted"),
        (copied_numbering, "OW", None, "proved"),
    ],
)
def test_declared_labels(step, label, gate, status):
    assert one_path(step, {}, label, gate)[1].status == status


# Near misses


def rarely_first(seen, e):
    key = e.key if e.key * 3 == RARE * 21 + 3 else e
    return seen | {e.key}, [] if key in seen else [e]


def late_leak(n, e):
    return n + 1, [e] if n == RARE else []


def rare_write(last, e):
    return (e.value if e.key * 7 == RARE * 91 else last), [Event(0, last)]


def oldest_key(table, e):
    table[e.key] = 1
    return table, [Event(next(iter(table)), 0)] if len(table) > RARE else []


def late_log(log, e):
    return [*log, e.key], [Event(log[0], 0)] if len(log) > RARE else []


def shared_sets(state, e):
    a, b = state
    a.add(e.key)
    return (a, a) if e.value * 7 == RARE * 91 else (a, b), [e] if e.key + 1 in b else []


def changes_type(n, e):
    if n is None:
        return 0, [e]
    return (None if n == RARE else n + 1), []


def late_clock(n, e):
    return n, [Event(e.key, time.time())] if e.key * 7 == RARE * 91 else []


def late_interface(n, e):
    return n + 1, [("o", e.key * (n == RARE))]


def counts_down(n, e):
    return n - 1, [e] if n == -1 else []


@pytest.mark.parametrize(
    ("step", "state"),
    [
        (rarely_first, set()),
        (late_leak, 0),
        (rare_write, 0),
        (oldest_key, {}),
        (late_log, []),
        (shared_sets, (set(), set())),
        (changes_type, 0),
        (late_clock, 0),
        (late_interface, 0),
        (counts_down, RARE),
    ],
)
def test_near_misses_are_never_proved(step, state):
    assert not one_path(step, state, "CW")[1].proved


def test_an_unreachable_state_refutes_nothing():
    verdict = one_path(lambda n, e: (n + 2, [Event(e.key, n)] if n % 2 else []), 0, "CW")[1]
    assert verdict.status == "tested"


def test_a_sum_that_cancels_is_a_race_unless_floats_are_real():
    def step(total, message):
        interface, e = message
        if interface == "put":
            return total + (1.0 if e.key % 2 else -1e16), []
        return total, [total]

    assert store(step, 1e16)[0].paths[0].label == "OW"
    assert store(step, 1e16, options=replace(OPTIONS, floats="real"))[0].paths[0].label == "CW"


def test_a_class_may_reject_some_records():
    @dataclass
    class Positive:
        key: int

        def __post_init__(self):
            if self.key <= 0:
                raise ValueError

    assert one_path(numbering, Counter(), record=Positive)[0].label == "CW"


def test_a_gate_without_a_proof_is_marked():
    def step(groups, e):
        groups.setdefault(e.key, []).append(e.value)
        return groups, [Event(e.key, groups[e.key][0])]

    path, verdict = one_path(step, {})
    assert (path.annotation, verdict.status) == ("OW_key", "tested")
    assert "only tested" in verdict.claim


def test_an_attribute_that_is_rarely_rewritten_has_no_lineage():
    def step(state, e):
        return state, [Event(0 if e.key * 7 == RARE * 91 else e.key, e.value)]

    assert one_path(step, None)[0].lineage == {("value", "value")}


# Several interfaces


def register(values, message):
    interface, e = message
    if interface == "put":
        values[e.key] = e.value
        return values, []
    return values, [Event(e.key, values[e.key])] if e.key in values else []


def test_a_write_is_blamed_for_what_a_later_read_shows():
    safe, verdicts = store(register, {})
    assert [path.annotation for path in safe.paths] == ["OW_key", "OR_key"]
    assert all(verdict.proved for verdict in verdicts.values())


def test_a_path_that_was_left_out_is_added():
    def step(values, message):
        values, answers = register(values, message)
        return values, [("o", x) for x in answers] + [("acks", message[1])] * (message[0] == "put")

    safe, _ = store(step, {}, (Path("put", "acks"), Path("get", "o")))
    assert {safe.path_name(path): path.label for path in safe.paths}["C.put->o"] == "OW"


# Bad input


@pytest.mark.parametrize(
    ("step", "gate", "complaint"),
    [
        (lambda s, e: s, None, "must return"),
        (lambda s, e: (s, e), None, "must return"),
        (lambda s, e: (s, [e.missing]), None, "raised AttributeError"),
        (lambda s, e: sys.exit(), None, "raised SystemExit"),
        (lambda s, e: (s, [threading.Lock()]), None, "cannot be copied"),
        (lambda s, e: (s, [bytearray(2**40)]), None, "ran out of memory on Event"),
        (lambda s, e: (s.update(me=s) or s, []), None, "contains itself"),
        (running_total, ["colour"], "'colour', which no message has"),
    ],
)
def test_bad_steps_name_their_fault(step, gate, complaint):
    with pytest.raises(FlowlawError, match=complaint):
        one_path(step, {}, "OW", gate)


def test_an_endless_step_is_named():
    paths, messages = (Path("i", "o"),), {"i": Event}
    component = Component("C", paths, step=lambda s, e: (s, iter(int, 1)), messages=messages)
    with pytest.raises(FlowlawError, match=r"did not (return|end)") as caught:
        labelled(component, Options(timeout=0.3))
    assert caught.value.where.file == __file__


@pytest.mark.parametrize("change", [0, 1])
def test_memory_outside_the_state_is_an_error(change):
    calls = []

    def step(state, e):
        calls.append(e)
        return state + change, [len(calls)]

    with pytest.raises(FlowlawError, match="not deterministic"):
        one_path(step, 0)
