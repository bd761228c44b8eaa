"""The coordination analysis from YAML, from dicts and from programs, and on the command line."""

import json
import random
from operator import add, sub
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

import flowlaw
from flowlaw import FlowlawError

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
WORD_COUNT = (EXAMPLES / "word_count.yaml").read_text()
Pair = tuple[str, int]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="graph.yaml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def edited(old, new):
    assert old in WORD_COUNT
    return WORD_COUNT.replace(old, new)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (WORD_COUNT, "Async"),
        (edited(", seal: [batch]", ""), "Run"),
        (edited("[word, batch]", '"*"'), "Run"),
        (edited("[word, batch]", '"*"').replace("false", "yes"), "Diverge"),
        (edited("[batch]", "hour"), "Run"),
        (edited("[batch]", "hour") + "one_to_one: [{from: hour, to: batch}]", "Async"),
        (edited("label: CR", "label: CR, lineage: {}"), "Run"),
        (edited("label: CR", "label: CR, lineage: {batch: word}"), "Async"),
        (edited("components:\n", "").replace("\n  S", "\nS").replace("\n  C", "\nC"), "Async"),
    ],
)
def test_word_count(saved, text, label):
    assert flowlaw.confluence(saved(text)).labels["Count.counts"] == label


def test_files_saved_on_windows(saved):
    path = saved(WORD_COUNT.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert flowlaw.confluence(path).labels["Count.counts"] == "Async"
    with pytest.raises(flowlaw.FlowlawError, match="line 1: not text in UTF-8"):
        flowlaw.confluence(saved(WORD_COUNT, encoding="utf-16"))


def test_several_producers_vote(saved):
    found = flowlaw.confluence(saved(edited("[batch]}", "[batch], producers: 3}")))
    assert [(step.component, step.mechanism) for step in found.plan] == [("Count", "vote")]


def test_names_stay_names_and_aliases_work(saved):
    text = "on: &p {from: no, to: 1, label: OR, subscript: [010]}\n2: {<<: *p, to: off}"
    assert flowlaw.confluence(saved(text)).paths == {"on.no->1": "OR_010", "2.no->off": "OR_010"}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (edited("OW", "XW"), 4, "unknown label 'XW'"),
        (edited("subscript", "subscrpt"), 4, "did you mean 'subscript'"),
        (edited("streams", "stream"), 5, "unknown key 'stream'"),
        (edited("Count.words", "Cont.words"), 7, "dangling stream"),
        (edited("Splitter.words", "Splitter.tweets"), 7, "dangling stream"),
        (edited("[word, batch]", "[word, [batch]]"), 4, "malformed gate"),
        (edited("[word, batch]", "[]"), 4, "malformed gate"),
        (edited("[word, batch]", '"word, batch"'), 4, "malformed gate"),
        (edited("[word, batch]", '[word, "*"]'), 4, "malformed gate"),
        (edited("[word, batch]", "*"), 4, "with quotes"),
        (edited("CR", "CR, subscript: [a]"), 3, "malformed gate"),
        (edited("Count:", "Splitter:"), 4, "duplicate key 'Splitter'"),
        (edited("  Count", "\tCount"), 4, "tab"),
        (edited("false", "maybe"), 4, "true or false"),
        (edited("[batch]}", "[batch], producers: 0}"), 6, "whole number"),
        (edited("[batch]}", "[batch}"), 6, "not valid YAML"),
        (edited("Rep: false", "step: print"), 4, "holds no code"),
        (edited("false", "!!python/name:print ''"), 4, "tag"),
        (edited(", label: CR", ""), 3, "needs a label"),
        (WORD_COUNT + "---\na: b", 9, "second YAML document"),
        ("a: &a [*a]", 1, "alias"),
        ('a: "\\UFFFFFFFF"', 1, "escape"),
        ("a: b\nc: \0", 2, "not valid YAML"),
        ("[" * 500, 1, "nested"),
        (BOMB, 15, "aliases expand"),
        ("", 1, "no components"),
    ],
    ids=lambda value: str(value)[-20:].replace("\0", ""),
)
def test_a_fault_gets_its_line_and_cause(saved, text, line, cause):
    with pytest.raises(FlowlawError) as caught:
        flowlaw.confluence(saved(text))
    assert f"graph.yaml:{line}: " in str(caught.value) and cause in caught.value.message


@pytest.mark.campaign
def test_damaged_files_load_or_get_a_line(saved):
    chance = random.Random(0)
    texts = [path.read_text() for path in sorted(EXAMPLES.glob("*.yaml"))]
    pieces = [*"[]{}:,-*&!|>'\"#%?\t\n\r .\0é", "", "null", "<<", "&a ", "*a", "---\n", "\\x"]
    loaded = 0
    for _ in range(600):
        text = chance.choice(texts)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.choice([0, 1, 6]) :]
        try:
            loaded += bool(flowlaw.confluence(saved(text)).draw())
        except FlowlawError as error:
            assert error.where and f"graph.yaml:{error.where.line}: " in str(error), text
    assert 20 < loaded < 500


def test_drawings_keep_names_as_text():
    name = '<b>"x" & y</b>'
    found = flowlaw.confluence({name: {"annotation": {"from": "a", "to": "b", "label": "OW"}}})
    texts = list(ElementTree.fromstring(found.draw("svg")).itertext())
    assert name in texts and "Run (Taint)" in texts and "a → b: OW_*" in texts
    assert '\\"x\\"' in found.draw("dot") and "<b>" not in found.draw("mermaid")


class Tweet(NamedTuple):
    text: str
    batch: int


def count_words(tweets):
    words = tweets.flatMap(lambda t: [((word, t.batch), 1) for word in t.text.split()])
    return words.reduceByKey(add)


@pytest.mark.campaign
@pytest.mark.parametrize(("seal", "label"), [("batch", "Async"), ("text", "Run"), (None, "Run")])
def test_a_seal_follows_a_field_into_the_key(seal, label):
    seals = seal and {"tweets": [seal]}
    found = flowlaw.confluence(flowlaw.capture(count_words, Tweet), seals=seals, timeout=60)
    assert found.labels["reduceByKey.out"] == label


@pytest.mark.parametrize(
    ("program", "sealed", "label"),
    [
        (lambda a, b: a.filter(lambda x: x[1] > 0).union(b).distinct(), "", "Async"),
        (lambda a, b: a.join(b), "ab", "Seal_0"),
        (lambda a, b: a.join(b).groupByKey(), "a", "Run"),
        (lambda a, b: a.union(b).reduceByKey(add).collect(), "ab", "Async"),
        (lambda a, b: a.union(b).reduceByKey(add), "b", "Run"),
        (lambda a, b: a.leftOuterJoin(b), "ab", "Async"),
        (lambda a, b: a.subtractByKey(b), "a", "Run"),
        (lambda a, b: a.reduceByKey(sub), "a", "Run"),
        (lambda a, b: a.map(lambda x: (x[1], x[0])).groupByKey(), "a", "Run"),
        (lambda a, b: a.map(lambda x: (json.dumps(x), 1)).groupByKey(), "a", "Run"),
        (lambda a, b: a.sortByKey(), "a", "Run"),
        (lambda a, b: a.count(), "a", "Run"),
        (lambda a, b: len(a.collect()), "a", "Run"),
        (lambda a, b: (x := a.collect(), len(x)), "a", "Run"),
        (lambda a, b: (x := a.collect(), b.filter(lambda r: r not in x)), "a", "Run"),
        (lambda a, b: a, "a", "Seal_0"),
    ],
)
def test_a_program_as_a_stream(program, sealed, label):
    seals = {name: [0] for name in sealed}
    found = flowlaw.confluence(program, Pair, Pair, seals=seals, timeout=60, examples=50)
    assert list(found.labels.values())[-1] == label


@pytest.mark.parametrize(
    ("seals", "cause"), [({"tweet": "batch"}, "It has: tweets"), ({"tweets": "bat"}, "text, batch")]
)
def test_a_wrong_seal_lists_the_choices(seals, cause):
    with pytest.raises(FlowlawError, match=cause):
        flowlaw.confluence(count_words, Tweet, seals=seals)


def test_command_status_json_and_drawing(flowlaw_cli, saved, tmp_path):
    assert flowlaw_cli("confluence", saved(WORD_COUNT))[0] == 0
    picture = tmp_path / "graph.mmd"
    unsealed = saved(edited(", seal: [batch]", ""))
    status, out, _ = flowlaw_cli("confluence", unsealed, "--json", "--draw", picture)
    report = json.loads(out)
    assert (status, report["version"], report["anomalies"]) == (1, 1, {"Count.counts": "Run"})
    assert report["plan"][0]["mechanism"] == "order" and "Run" in picture.read_text()
    assert flowlaw_cli("confluence", unsealed, "--seal", "a=b")[0] == 2


MODULE = """
from typing import NamedTuple
from flowlaw import Bag

class Sale(NamedTuple):
    amount: int

def running(total, sale):
    return total + sale.amount, [Sale(total + sale.amount)]

GRAPH = {"Sum": {"step": running, "state": 0, "inputs": {"sales": Sale},
                 "annotation": {"from": "sales", "to": "totals", "label": "CW"}}}

def totals(sales: Bag[tuple[str, int]]):
    return sales.reduceByKey(lambda a, b: a + b)
"""


def test_command_seals_the_input_of_a_function(flowlaw_cli, saved):
    words = "confluence", f"{saved(MODULE, 'sums.py')}:totals", "--timeout", 60
    assert (flowlaw_cli(*words)[0], flowlaw_cli(*words, "--seal", "sales=0")[0]) == (1, 0)


def test_command_refutes_a_wrong_label_and_uses_a_safe_one(flowlaw_cli, saved):
    target = f"{saved(MODULE, 'sums.py')}:GRAPH"
    status, out, _ = flowlaw_cli("confluence", target, "--json", "--timeout", 60)
    report = json.loads(out)
    assert (status, report["labels"]) == (1, {"Sum.totals": "Run"})
    assert report["verdicts"]["Sum.sales->totals"]["status"] == "refuted"


def test_command_simulates_the_anomaly(flowlaw_cli, saved):
    unsealed = saved(edited(", seal: [batch]", ""))
    simulation = json.loads(flowlaw_cli("confluence", unsealed, "--simulate", "--json")[1])[
        "simulation"
    ]
    assert [(x["port"], x["kind"]) for x in simulation["anomalies"]] == [("Count.counts", "Run")]
