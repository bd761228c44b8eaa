"""Pictures of nets, and the commands `net` and `draw`."""

import itertools
import json
import random
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import pytest

from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.reports import serialization
from flowlaw.reports.drawing import draw, figures, layout
from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.nets import pnml
from flowlaw.spec.nets.net import PetriNet, Place, Transition

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
PAGERANK, SALES = f"{EXAMPLES / 'pagerank.py'}:pagerank", EXAMPLES / "sales.py"
LOOP = PetriNet(
    (
        Place("start", 7, type="list[int]"),
        Place("head"),
        Place("tail"),
        Place("end", is_output=True),
    ),
    (
        Transition("enter", {"start": 1}, {"head": 1}),
        Transition("work", {"head": 1}, {"tail": 1}, where=Location("/jobs/job.py", 12)),
        Transition("again", {"tail": 1}, {"head": 1}),
        Transition("leave", {"tail": 1}, {"end": 35}),
    ),
)


def texts(svg, kind=None):
    root = ElementTree.fromstring(svg)
    within = root if kind is None else root.find(f"*[@class='{kind}']")
    return [element.text for element in within.findall(".//{*}text")]


@pytest.mark.parametrize("format", ["svg", "dot", "mermaid"])
def test_every_format_shows_types_lines_weights_and_blame(format):
    picture = draw(LOOP, format, "work")
    assert all(part in picture for part in ("list[int]", "job.py:12", "35", figures.BLAME_LINE))
    assert figures.BLAME_LINE not in draw(LOOP, format)
    assert draw(PetriNet((), ()), format)


def test_only_the_arc_that_closes_a_loop_runs_upwards():
    picture = draw(LOOP, "svg", "work")
    assert picture.count("stroke-dasharray") == 1
    assert texts(picture, "transition blamed") == ["work", "job.py:12", "to blame"]
    assert texts(picture, "place") == ["7", "start", "list[int]"]


def test_user_text_stays_text():
    label = '<b>"x"</b> &amp; `\\N\0'
    net = PetriNet((Place("p", label=label),), (), label)
    assert texts(draw(net, "svg")) == [label.replace("\0", "\ufffd")]
    assert r'label="<b>\"x\"</b> &amp;amp; `\\N' in draw(net, "dot")
    assert '(["#60;b#62;#34;x#34;#60;/b#62; #38;amp#59; #96;#92;N' in draw(net, "mermaid")


def test_unknown_formats_and_nodes_are_refused():
    with pytest.raises(FlowlawError, match="svg, dot, mermaid"):
        draw(LOOP, "png")
    with pytest.raises(FlowlawError, match="no node"):
        draw(LOOP, "svg", "nobody")


def random_net(rng):
    places = [Place("p" * n, rng.randrange(2)) for n in range(1, rng.randrange(3, 9))]

    def arcs():
        return {place.name: 1 for place in rng.sample(places, rng.randrange(3))}

    steps = [Transition("t" * n, arcs(), arcs()) for n in range(1, rng.randrange(2, 9))]
    return PetriNet(tuple(places), tuple(steps))


def test_nodes_are_apart_and_inside_the_picture():
    for seed in range(60):
        figure = figures.figure_of(random_net(random.Random(seed)), set())
        placed, boxes = layout.lay_out(figure), []
        for node, (x, y) in zip(figure.nodes, placed.centres, strict=True):
            dx, dy = layout.half_size(node)
            boxes.append((x - dx, y - dy, x + dx + layout.text_width(node) * node.is_place, y + dy))
        points = [p for b in boxes for p in (b[:2], b[2:])]
        points += [point for route in placed.routes for point in route.points]
        assert all(0 < x < placed.width and 0 < y < placed.height for x, y in points), seed
        for a, b in itertools.combinations(boxes, 2):
            assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1], seed


def test_json_cuts_a_long_firing_sequence():
    class Endless(Sequence):
        def __len__(self):
            return 10**30

        def __getitem__(self, position):
            return "t"

    verdict = Verdict("refuted", "", counterexample=Counterexample("deadlock", firings=Endless()))
    found = serialization.as_json(verdict)["counterexample"]
    assert (found["firings"], found["firing_count"]) == (["t"] * serialization.MOST_FIRINGS, 10**30)


@pytest.fixture
def loop_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pnml.write(LOOP, "loop.pnml")
    return "loop.pnml"


def test_net_checks_a_file(flowlaw_cli, loop_file):
    assert flowlaw_cli("net", loop_file)[:2] == (0, "net: 4 places, 4 transitions, 8 arcs\n")
    status, out, _ = flowlaw_cli("net", loop_file, "--check=bounded", "--check=safe", "--json")
    assert (status, [v["status"] for v in json.loads(out)["verdicts"]]) == (
        1,
        ["proved", "refuted"],
    )


def test_net_unfolds_and_exports_a_program(flowlaw_cli, tmp_path):
    status, out, _ = flowlaw_cli("net", PAGERANK, "--unfold=3", "--output", tmp_path / "x.pnml")
    assert status == 0 and "PROVED" in out
    assert len(pnml.read(tmp_path / "x.pnml").transitions) == 16


def test_draw_takes_its_format_from_the_file_name(flowlaw_cli, loop_file):
    assert flowlaw_cli("draw", loop_file, "--output", "loop.dot") == (0, "", "")
    assert Path("loop.dot").read_text("utf-8") == draw(LOOP, "dot")


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ([f"{SALES}:mean_of_means"], "sales.py:29"),
        ([f"{SALES}:after_without_refunds", "--against", f"{SALES}:before"], "sales.py:20"),
    ],
)
def test_draw_marks_the_step_to_blame(flowlaw_cli, words, line):
    status, out, err = flowlaw_cli("draw", *words)
    assert status == 1 and "REFUTED" in err
    assert line in texts(out, "transition blamed")


def test_draw_marks_every_step_on_the_blamed_line(flowlaw_cli, write):
    write("chain.py", "def job(xs):\n    return xs.map(abs).reduce(lambda a, b: a - b)\n")
    status, out, _ = flowlaw_cli("draw", "chain.py:job", "--input=int")
    assert (status, out.count("transition blamed")) == (1, 2)


def test_the_example_picture_is_current(flowlaw_cli):
    picture = (EXAMPLES / "pagerank.svg").read_text("utf-8")
    assert texts(flowlaw_cli("draw", PAGERANK, "--no-check")[1]) == texts(picture)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["net", "missing.pnml"], "cannot read"),
        (["net", SALES], "name a function"),
        (["net", "loop.pnml", "--output", "loop.pnml"], "overwrite"),
        (["draw", "loop.pnml", "--output", "loop.png"], ".png"),
        (["draw", "loop.pnml", "--against", "loop.pnml"], "for programs"),
    ],
)
def test_mistakes_exit_with_2(flowlaw_cli, loop_file, words, message):
    status, _, err = flowlaw_cli(*words)
    assert status == 2 and message in err


def test_help_loads_nothing_heavy():
    code = "import sys, flowlaw.cli as c; c.build_parser().format_help(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"z3", "networkx", "sympy", "defusedxml", "numpy"} & set(loaded)
