"""The simulator shows what the analysis predicts, and nothing where it promises Async."""

import json
from typing import NamedTuple

import hypothesis
import pytest
from hypothesis import strategies as st

from flowlaw.checkers.options import Options
from flowlaw.checkers.streams import seals
from flowlaw.checkers.streams.analysis import analyse
from flowlaw.checkers.streams.simulation import Search, planned_protocol, sealing_protocol, simulate
from flowlaw.generators.data.streams import Workloads, graphs
from flowlaw.semantics.streams.network import Network
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.streams.graph import Component, Graph, Path, Stream


def names(text):
    return frozenset(text.split()) or None


def simulated(graph, seed=0, examples=60):
    return simulate(graph, analyse(graph), Options(timeout=60, seed=seed, examples=examples))


def kinds(exhibits):
    return {(each.port, each.kind) for each in exhibits}


def word_count(seal="", producers=1, **count):
    return Graph(
        (
            Component("Splitter", (Path("tweets", "words", "CR"),)),
            Component("Count", (Path("words", "counts", "OW", names("word batch")),), **count),
            Component("Commit", (Path("counts", "db", "CW"),)),
        ),
        (
            Stream(None, "Splitter.tweets", names(seal), producers),
            Stream("Splitter.words", "Count.words"),
            Stream("Count.counts", "Commit.counts"),
        ),
    )


def ad_reporting(gate, seal):
    query = Path("request", "response", "OR" if gate else "CR", names(gate))
    cache = [("request", "response", "CR"), ("response", "response", "CW")]
    cache.append(("request", "request", "CR"))
    return Graph(
        (
            Component("Report", (Path("click", "response", "CW"), query), replicated=True),
            Component("Cache", tuple(Path(*each) for each in cache), replicated=True),
        ),
        (
            Stream(None, "Report.click", names(seal)),
            Stream("Cache.request", "Report.request"),
            Stream("Report.response", "Cache.response"),
            Stream("Cache.response", "Cache.response"),
        ),
    )


class Word(NamedTuple):
    word: str
    batch: int


def running_count(state, message):
    state[message] = state.get(message, 0) + 1
    return state, [(message, state[message])]


def first_of_batch(state, message):
    return state, [state.setdefault(message.batch, message)]


def test_unsealed_word_count_differs_between_runs_even_when_ordered():
    found = simulated(word_count())
    assert kinds(found.anomalies) == {("Count.counts", "Run"), ("Commit.db", "Run")}
    assert kinds(found.under_plan) == kinds(found.anomalies)
    assert [len(each.inputs) for each in found.anomalies] == [2, 2]
    assert found.messages.sealing is None


@pytest.mark.parametrize("producers", [1, 3])
def test_sealing_cures_word_count_with_few_messages(producers):
    found = simulated(word_count("batch", producers))
    assert ("Count.counts", "Run") in found.removed
    assert not (found.anomalies or found.under_plan or found.unpredicted or found.unfinished)
    # Two batches and the closing punctuation, against two messages for each record.
    assert (found.messages.sealing, found.messages.ordering) == (3 * producers, 200)


@pytest.mark.parametrize("seal", ["", "window", "campaign"])
@pytest.mark.parametrize("gate", ["", "id", "id window", "id campaign"])
def test_ad_reporting(gate, seal):
    found = simulated(ad_reporting(gate, seal), examples=30)
    racing = {("Report.response", "Inst"), ("Cache.response", "Diverge")} if gate else set()
    cured = not gate or seal in gate.split()
    assert kinds(found.anomalies) == (set() if cured else racing)
    assert racing <= set(found.removed)
    assert {each.kind for each in found.under_plan} == (set() if cured else {"Run"})
    assert all(len(each.inputs) == 2 for each in found.anomalies)
    assert not (found.missing or found.unpredicted or found.unfinished)


def test_code_is_run_and_a_prediction_that_does_not_show_is_reported():
    found = simulated(word_count(step=running_count, state={}, messages={"words": Word}))
    assert ("Count.counts", "Run") in found.missing
    assert "no schedule that was tried shows it" in str(found)


def test_code_that_breaks_its_label_is_not_predicted():
    paths = (Path("words", "first", "CW"),)
    found = simulated(
        Graph((Component("First", paths, False, first_of_batch, {}, {"words": Word}),))
    )
    assert kinds(found.unpredicted) == {("First.first", "Run")}
    assert len(found.unpredicted[0].inputs) == 2


def test_reads_of_a_stateless_component_do_not_see_each_other():
    paths = (Path("x", "p", "OR", names("a")), Path("y", "q", "OR", names("a b")))
    streams = (Stream(None, "C.x", names("a")), Stream(None, "C.y", names("b")))
    found = simulated(Graph((Component("C", paths),), streams), examples=30)
    assert ("C.p", "Run") in found.removed
    assert not found.unpredicted


def test_a_seal_that_waits_for_held_records_is_not_planned(monkeypatch):
    paths = (Path("x", "p", "OR", names("a")), Path("x", "q", "CR"), Path("y", "p", "CW"))
    streams = (Stream(None, "C.x", names("a")), Stream("C.q", "C.y"))
    graph = Graph((Component("C", paths),), streams)
    (step,) = analyse(graph).plan
    assert step.mechanism == "order" and "an input that is held for it" in step.note
    monkeypatch.setattr(seals.Sealing, "deadlocks", lambda *_: False)
    found = simulated(graph, examples=5)
    assert found.stalled == found.examples
    assert "a seal never came" in str(found)


def test_an_endless_step_ends_the_simulation():
    def spins(state, word):
        while True:
            pass

    graph = word_count(step=spins, messages={"words": Word})
    with pytest.raises(FlowlawError, match=r"did not (return in time on Word|end)"):
        simulate(graph, analyse(graph), Options(timeout=0.3))


def rare_words(seen, message):
    interface, word = message
    if interface == "words":
        return [*seen, word], []
    return seen, [word] if seen.count(word) < 50 else []


def test_a_burst_crosses_a_threshold_in_the_code():
    paths = (Path("words", "rare", "CW"), Path("asked", "rare", "OR", names("word")))
    rare = Component("Rare", paths, True, rare_words, [], {"words": Word, "asked": Word})
    (found,) = simulated(Graph((rare,))).anomalies
    assert found.kind == "Inst"
    assert len(found.inputs) == 2
    assert "Rare.words: 50 times Word(" in str(found)


def known_words(seen, message):
    interface, word = message
    return (seen | {word}, []) if interface == "words" else (seen, [word] if word in seen else [])


def test_a_read_that_only_grows_is_answered_late():
    paths = (Path("words", "known", "CW"), Path("asked", "known", "CR"))
    known = Component("Known", paths, True, known_words, set(), {"words": Word, "asked": Word})
    assert not simulated(Graph((known,))).uncoordinated


def test_code_needs_a_record_type():
    with pytest.raises(FlowlawError, match="record type of its input 'words'"):
        simulated(word_count(step=running_count, state={}))


def test_a_seed_fixes_the_report():
    first, second = (json.dumps(simulated(word_count(), 7, 20).as_json()) for _ in range(2))
    assert first == second


def check_generated_graphs():
    @hypothesis.settings(
        max_examples=150,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(graphs(), st.integers(0, 2**32))
    def check(graph, seed):
        analysis, workloads = analyse(graph), Workloads(graph)
        network = Network(graph, workloads.adapt)
        for protocol, labels in (
            (sealing_protocol(graph), analysis.labels),
            (planned_protocol(graph, analysis), analysis.planned_labels),
        ):
            search = Search(network, protocol)
            for number in range(4):
                search.attempt(workloads.trial(seed + number, 5))
            assert not search.stalled, analysis.derivation
            wrong = search.beyond(labels)
            assert not wrong, "\n".join([*analysis.derivation, str(search.exhibit(wrong[0]))])

    check()


@pytest.mark.campaign
def test_no_anomaly_is_worse_than_its_label_on_generated_graphs():
    check_generated_graphs()


@pytest.mark.campaign
def test_a_rule_that_accepts_any_seal_is_caught(monkeypatch):
    monkeypatch.setattr(seals, "compatible", lambda *_: True)
    with pytest.raises(AssertionError, match=r"(Run|Inst|Diverge) at C\d"):
        check_generated_graphs()
