"""The Blazes analysis on declared labels: the published results, the repairs, and plans."""

from itertools import pairwise

import pytest

from flowlaw.checkers.streams.analysis import analyse
from flowlaw.checkers.streams.seals import compatible
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.streams.graph import Component, Graph, OneToOne, Path, Stream


def names(text):
    return None if text is None else frozenset(text.split())


def path(source, target, label, gate=None, lineage=None):
    pairs = None if lineage is None else frozenset(lineage.items())
    return Path(source, target, label, names(gate), lineage=pairs)


def component(name, *paths, replicated=False):
    return Component(name, paths, replicated)


def stage(name, label, gate=None, *, lineage=None, replicated=False):
    return component(name, path("in", "out", label, gate, lineage), replicated=replicated)


def feed(target, seal=None, producers=1):
    return Stream(None, target, names(seal), producers)


def chain(*stages, seal=None, producers=1, one_to_one=()):
    links = [Stream(f"{a.name}.out", f"{b.name}.in") for a, b in pairwise(stages)]
    first = feed(f"{stages[0].name}.in", seal, producers)
    return analyse(Graph(stages, (first, *links), one_to_one))


def places(analysis):
    return [(each.component, each.mechanism) for each in analysis.plan]


def word_count(**source):
    stages = stage("Splitter", "CR"), stage("Count", "OW", "word batch"), stage("Commit", "CW")
    return chain(*stages, **source)


def ad_reporting(label, gate, seal, *, replicated_cache=True):
    report = component(
        "Report",
        path("click", "response", "CW"),
        path("request", "response", label, gate),
        replicated=True,
    )
    cache = component(
        "Cache",
        path("request", "response", "CR"),
        path("response", "response", "CW"),
        path("request", "request", "CR"),
        replicated=replicated_cache,
    )
    streams = (
        feed("Report.click", seal),
        Stream("Cache.request", "Report.request"),
        Stream("Report.response", "Cache.response"),
        Stream("Cache.response", "Cache.response"),
    )
    return analyse(Graph((report, cache), streams))


def test_sealed_word_count_needs_only_its_seal():
    found = word_count(seal="batch")
    assert list(found.labels.values()) == ["Seal_batch", "Async", "Async"]
    assert places(found) == [("Count", "seal")]
    assert found.plan[0].key == {"batch"}
    assert found.planned_labels == found.labels


def test_unsealed_word_count_varies_between_runs_even_when_ordered():
    found = word_count()
    assert list(found.labels.values()) == ["Async", "Run", "Run"]
    assert list(found.journal_labels.values()) == ["Async", "Taint", "Taint"]
    assert places(found) == [("Count", "order")]
    assert found.planned_labels["Commit.out"] == "Run"
    assert "Sealing Count.in on batch or word would avoid" in str(found.plan[0])


def test_the_derivation_names_each_step():
    assert word_count(seal="user").derivation[:4] == (
        "Splitter.out: Seal_user",
        "  in is Seal_user, CR gives Seal_user: confluent; the seal passes",
        "Count.out: Run (Taint)",
        "  in is Seal_user, OW_{batch,word} gives Run (Taint): no compatible seal on in; "
        "the state depends on the order",
    )


@pytest.mark.parametrize("seal", [None, "window", "campaign"])
@pytest.mark.parametrize(
    ("label", "gate", "safe_under"),
    [
        pytest.param("CR", None, {None, "window", "campaign"}, id="THRESH"),
        pytest.param("OR", "id", set(), id="POOR"),
        pytest.param("OR", "id window", {"window"}, id="WINDOW"),
        pytest.param("OR", "id campaign", {"campaign"}, id="CAMPAIGN"),
    ],
)
def test_ad_reporting(label, gate, safe_under, seal):
    found = ad_reporting(label, gate, seal)
    cell = found.labels["Report.response"], found.labels["Cache.response"]
    assert found.labels["Cache.request"] == "Async"
    if seal in safe_under:
        assert cell == ("Async", "Async")
        assert places(found) == ([] if label == "CR" else [("Report", "seal")])
        assert not found.advice
    else:
        assert cell == ("Inst", "Diverge")
        assert places(found) == [("Report", "order")]


def test_ordering_the_report_also_cures_the_cache():
    found = ad_reporting("OR", "id", None)
    assert list(found.journal_labels.values()) == ["Async", "NDRead", "Taint"]
    assert list(found.planned_labels.values()) == ["Async", "Run", "Run"]
    assert "replication upstream" in found.advice[0]
    assert "caches downstream" in found.advice[1]


def test_a_single_cache_cannot_diverge():
    assert ad_reporting("OR", "id", None, replicated_cache=False).labels["Cache.response"] == "Inst"


LISTINGS = (
    OneToOne(names("company"), names("ticker")),
    OneToOne(names("ticker"), names("isin")),
    OneToOne(names("year day"), names("date")),
)


@pytest.mark.parametrize(
    ("key", "gate", "expected"),
    [
        ("batch", "word batch", True),
        ("campaign", "id", False),
        ("company", "ticker", True),
        ("company", "city", False),
        ("word batch", "batch", False),
        ("company", "isin", True),
        ("ticker", "company", True),
        ("date", "year day", True),
        ("date", "day", False),
        ("batch", None, False),
        ("batch", "", False),
    ],
)
def test_seal_compatibility(key, gate, expected):
    assert compatible(names(gate), names(key), LISTINGS) is expected


@pytest.mark.parametrize(
    ("lineage", "gate", "expected"),
    [
        ({"company": "firm"}, "firm", ["Seal_firm", "Async"]),
        ({"company": "firm", "city": "company"}, "company", ["Seal_firm", "Run"]),
        ({"ticker": "code"}, "code", ["Seal_code", "Async"]),
        ({"city": "city"}, "company", ["Async", "Run"]),
    ],
)
def test_a_seal_follows_its_key_through_a_projection(lineage, gate, expected):
    stages = stage("Project", "CR", lineage=lineage), stage("Sum", "OW", gate)
    assert list(chain(*stages, seal="company", one_to_one=LISTINGS).labels.values()) == expected


@pytest.mark.parametrize(
    ("second", "label", "mechanism"),
    [("k", "Async", "vote"), (None, "Run", "order"), ("other", "Run", "order")],
)
def test_every_stream_into_an_interface_must_be_sealed(second, label, mechanism):
    found = analyse(Graph((stage("A", "OW", "k"),), (feed("A.in", "k"), feed("A.in", second))))
    assert (found.labels["A.out"], places(found)) == (label, [("A", mechanism)])


def test_several_producers_upstream_need_a_vote():
    (vote,) = word_count(seal="batch", producers=3).plan
    assert (vote.component, vote.mechanism, vote.producers) == ("Count", "vote", 3)


@pytest.mark.parametrize(("second", "label"), [("k", "Async"), (None, "Run")])
def test_a_sealed_write_races_with_an_unsealed_second_writer(second, label):
    both = component("A", path("a", "x", "OW", "k"), path("b", "y", "CW"))
    assert analyse(Graph((both,), (feed("A.a", "k"), feed("A.b", second)))).labels["A.x"] == label


def test_tainted_state_reaches_every_output_that_may_read_it():
    paths = path("a", "x", "OW", "j"), path("b", "y", "OR", "k"), path("c", "z", "CR")
    found = analyse(Graph((component("A", *paths),), (feed("A.a", "k"),)))
    assert found.labels == {"A.x": "Run", "A.y": "Run", "A.z": "Async"}


@pytest.mark.parametrize(("seal", "label"), [("k", "Async"), ("j", "Run"), (None, "Run")])
def test_a_read_with_no_writer_needs_its_own_input_sealed(seal, label):
    assert chain(stage("A", "OR", "k"), seal=seal).labels["A.out"] == label


@pytest.mark.parametrize(("replicated", "label"), [(False, "Run"), (True, "Diverge")])
def test_a_seal_does_not_mend_contents_that_already_vary(replicated, label):
    stages = stage("A", "OR", replicated=replicated), stage("B", "OW", "k", replicated=True)
    found = analyse(Graph(stages, (Stream("A.out", "B.in", names("k")),)))
    assert found.labels["B.out"] == label
    assert places(found) == [("A", "order"), ("B", "seal")]


@pytest.mark.parametrize(
    ("label", "gate", "expected"), [("CW", None, "Async"), ("OW", "k", "Run"), ("OR", "k", "Run")]
)
def test_a_cycle_takes_its_worst_label_and_keeps_no_seal(label, gate, expected):
    streams = feed("A.in", "k"), Stream("A.out", "B.in"), Stream("B.out", "A.in", names("k"))
    found = analyse(Graph((stage("A", "CR"), stage("B", label, gate)), streams))
    assert found.labels == {"A.out": expected, "B.out": expected}
    assert found.derivation[0].startswith("cycle through A.out, B.out")


def test_components_that_feed_each_other_need_not_form_a_cycle():
    front = component("A", path("ask", "query", "CR"), path("answer", "reply", "CR"))
    streams = feed("A.ask", "k"), Stream("A.query", "B.in"), Stream("B.out", "A.answer")
    found = analyse(Graph((front, stage("B", "OW", "k")), streams))
    assert found.labels == {"A.query": "Seal_k", "B.out": "Async", "A.reply": "Async"}


@pytest.mark.parametrize(("second", "label"), [("OR", "Run"), ("CR", "Async")])
def test_two_components_do_not_wait_for_each_other(second, label):
    def relay(name, read):
        query = path("ask", "reply", read, "k" if read == "OR" else None)
        return component(name, query, path("ask", "log", "CR"), path("store", "reply", "CW"))

    links = Stream("A.log", "B.store"), Stream("B.log", "A.store")
    feeds = feed("A.ask", "k"), feed("B.ask", "k")
    found = analyse(Graph((relay("A", "OR"), relay("B", second)), (*feeds, *links)))
    assert found.labels["A.reply"] == label
    assert any("would never come" in line for line in found.derivation) == (label == "Run")


def test_a_plan_holds_the_reads_that_wait_for_a_seal():
    (seal,) = ad_reporting("OR", "id window", "window").plan
    assert seal.inputs == ("click",) and "Hold request too" in str(seal)


def test_each_replicated_race_needs_its_own_ordering():
    labels = {"A": "OW", "B": "CW", "C": "OR"}
    found = chain(*(stage(name, label, replicated=True) for name, label in labels.items()))
    assert places(found) == [("A", "order"), ("C", "order")]
    assert set(found.planned_labels.values()) == {"Run"}


@pytest.mark.parametrize(("target", "mechanisms"), [("x", ["order"]), ("y", ["seal", "order"])])
def test_an_ordered_component_keeps_a_seal_only_where_it_helps(target, mechanisms):
    paths = path("w", "x", "CW"), path("a", "x", "OR", "k"), path("b", target, "OR", "j")
    found = analyse(Graph((component("A", *paths),), (feed("A.w", "k"),)))
    assert [each.mechanism for each in found.plan] == mechanisms


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: stage("A", "XW"), "unknown label 'XW'"),
        (lambda: stage("A", "CW", "k"), "takes no gate"),
        (lambda: stage("A", None), "needs a label"),
        (lambda: feed("A.in", ""), "at least one attribute"),
        (lambda: feed("A.in", "k", 0), "producers must be"),
        (lambda: Graph((stage("A", "CR"), stage("A", "CW"))), "two components"),
        (lambda: Graph((stage("A", "CR"),), (feed("B.in"),)), "no component 'B'"),
        (lambda: Graph((stage("A", "CR"),), (feed("A.out"),)), "no input 'out'"),
    ],
)
def test_a_malformed_graph_names_the_cause(build, cause):
    with pytest.raises(FlowlawError, match=cause):
        build()
