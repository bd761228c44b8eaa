"""PNML: the dialects, the refusals, and the round trip."""

import random
from xml.etree import ElementTree

import pytest

from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.nets import pnml
from flowlaw.spec.nets.net import PetriNet, Place, Transition
from flowlaw.spec.output import drafted

NODES = '<place id="p"/><transition id="t"/>'
TEXTS = [
    "p",
    "id1",
    "id2",
    "1",
    "a b",
    " a",
    "<b>&amp;",
    "]]>",
    "\r\n",
    "\0",
    "é表",
    "\ud800",
    "'\"",
]


def document(body, kind="ptnet"):
    return f'<pnml>\n<net id="n" type="{kind}">\n{body}\n</net>\n</pnml>'


def with_arc(inside="", attributes=""):
    return document(f'{NODES}<arc source="p" target="t" {attributes}>{inside}</arc>')


def with_place(inside, rest=""):
    return document(f'<place id="p">{inside}</place>{rest}')


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "net.pnml").write_bytes(text.encode(encoding))
        return pnml.read(tmp_path / "net.pnml")

    return read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "three", ["<text> 3\n</text>", "<value>3</value>", "<value>Default,3</value>"]
)
def test_dialects(read, three, encoding):
    body = f"""<place id="p"><name><text>café</text></name><initialMarking>{three}</initialMarking>
        </place><transition id="t"/><arc source="p" target="t"><inscription>{three}</inscription>
        </arc><finalmarkings><marking><place idref="p"/></marking></finalmarkings>"""
    expected = PetriNet((Place("p", 3, "café"),), (Transition("t", {"p": 3}),), "n")
    assert read(document(body), encoding) == expected


def test_references_join_pages_and_parallel_arcs_add_up(read):
    inner = """<page id="b"><referencePlace id="r" ref="s"/><referencePlace id="s" ref="p"/>
        <referenceTransition id="u" ref="t"/><arc source="u" target="r"/></page>"""
    net = read(document(f'<page id="a">{NODES}{inner}<arc source="t" target="p"/></page>'))
    assert (net.places, net.transitions) == ((Place("p"),), (Transition("t", {}, {"p": 2}),))


CAPACITY = "<capacity><value>2</value></capacity>"
OURS = '<toolspecific tool="flowlaw" version="{}"><fields>{}</fields></toolspecific>'
REFERENCE = '<referencePlace id="r" ref="{}"/><arc source="r" target="t"/>'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: malformed XML"),
        (document("<place>"), "line 4: malformed XML: mismatched tag"),
        ('<!DOCTYPE pnml [<!ENTITY a "b">]><pnml>&a;</pnml>', "entity"),
        ('<?xml version="1.0" encoding="none"?><pnml/>', "UTF-8"),
        ("<svg/>", "not PNML"),
        ("<pnml><net/><net/></pnml>", "2 nets"),
        (document("", "grammar/symmetricnet"), "coloured"),
        (with_place("<hlinitialMarking/>"), "coloured"),
        (with_arc("<inscription><value>Default,1,Red,2</value></inscription>"), "coloured"),
        (document(NODES * 2), "two nodes have the id 'p'"),
        (document("<place/>"), "no id"),
        (document(NODES + '<arc source="p" target="x"/>'), "line 3: the target .* 'x'"),
        (document(NODES + '<arc source="p" target="p"/>'), "two places"),
        (document(NODES + REFERENCE.format("r")), "back to itself"),
        (document(NODES + REFERENCE.format("t")), "refers to a <transition>"),
        (with_arc('<type value="inhibitor"/>'), "inhibitor"),
        (with_arc("<arctype><text>reset</text></arctype>"), "reset"),
        (with_arc(attributes='type="read"'), "read arcs"),
        (with_arc("<inscription><text>0</text></inscription>"), "weight 0"),
        (with_arc(attributes='weight="2"'), "attribute weight"),
        (document('<place id="p" initialMarking="2"/>'), "attribute initialMarking"),
        (with_arc("<weight>2</weight>"), "<weight> is not supported"),
        (with_place("<initialMarking><text>-1</text></initialMarking>"), "whole number"),
        (with_place("<initialMarking><text>1,000</text></initialMarking>"), "whole number"),
        (with_place(CAPACITY, '<transition id="t"/><arc source="t" target="p"/>'), "capacity"),
        (with_place(OURS.format(2, "{}")), "version 2"),
        (with_place(OURS.format(1, '{"is_output": "no"}')), "damaged"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(FlowlawError, match=message):
        read(text)


def test_a_capacity_that_cannot_bind_is_accepted(read):
    assert read(with_place(CAPACITY)).places == (Place("p"),)


def random_net(rng):
    names = rng.sample(TEXTS, 7)

    def text():
        return rng.choice(["", *TEXTS])

    def weights():
        return {name: rng.choice([1, 2, 2**70]) for name in rng.sample(names[:4], rng.randrange(3))}

    places = [
        Place(name, rng.choice([0, 1, 2**70]), text(), text() or None, rng.random() < 0.5)
        for name in names[:4]
    ]
    steps = [
        Transition(
            name,
            weights(),
            weights(),
            text(),
            rng.choice([None, Location(text(), 7)]),
            operands=tuple(weights()),
            role=text(),
        )
        for name in names[4:]
    ]
    return PetriNet(tuple(places), tuple(steps), text())


@pytest.mark.parametrize("typed", [False, True])
def test_any_net_survives_the_round_trip(tmp_path, typed):
    for seed in range(100):
        net = random_net(random.Random(seed))
        pnml.write(net, tmp_path / "net.pnml", typed)
        assert pnml.read(tmp_path / "net.pnml") == net, seed


def test_a_typed_net_has_the_types_of_its_records_as_sorts(tmp_path, read):
    places = Place("p", 2, type="tuple[str, Bag[float]]"), Place("q", type="int")
    pnml.write(PetriNet(places, (Transition("t", {"p": 2}, {"q": 1}),)), tmp_path / "n", typed=True)
    text = (tmp_path / "n").read_text()
    root = ElementTree.fromstring(text)
    declared = {x.get("id"): x for x in root.find(".//{*}declarations")}
    sort = declared[root.find(".//{*}place/{*}type//{*}usersort").get("declaration")]
    tags = [part.tag.rpartition("}")[2] for part in sort.iter()]
    assert tags == ["namedsort", "productsort", "string", "multisetsort", "usersort"]
    with pytest.raises(FlowlawError, match="coloured"):
        read(text.replace('<transition id="t" />', '<transition id="t"><condition/></transition>'))


def test_a_damaged_file_is_read_or_refused(tmp_path):
    path, rng, refused = tmp_path / "net.pnml", random.Random(0), 0
    pnml.write(random_net(rng), path)
    whole = path.read_bytes()
    for _ in range(800):
        start = rng.randrange(len(whole))
        patch = rng.choice(
            [b"", b"0", b"-", b'"', b"<", b"\xff", b"[]", b"null", whole[start:][:40]]
        )
        path.write_bytes(whole[:start] + patch + whole[start + rng.choice([0, 1, 4, 60]) :])
        try:
            pnml.read(path)
        except FlowlawError:
            refused += 1
    assert 0 < refused < 800


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "net.pnml"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), drafted(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    with pytest.raises(FlowlawError, match="cannot write"):
        pnml.write(PetriNet((), ()), tmp_path / "missing" / "net.pnml")
