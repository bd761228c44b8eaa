"""The score of a mutation run, and its three reports."""

import json
import runpy
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest

import flowlaw
from flowlaw.reports.drawing import notations
from flowlaw.reports.drawing.figures import Figure, Node
from flowlaw.reports.mutation_results import STATUSES, Result, Run
from flowlaw.reports.mutation_text import as_html, as_json, as_text
from flowlaw.spec.errors import FlowlawError, Location

HOSTILE = '</script></pre></svg><img src=x onerror="alert(1)">&lt;\''
TEST = "def test_keeps_duplicates():\n    assert doubled([1, 1]) == [2, 2]\n"


def doubled(numbers):
    return numbers.map(lambda n: 2 * n)


@pytest.fixture(scope="module")
def program():
    return flowlaw.capture(doubled, int, api="spark", timeout=60)


def mutant(name, where=None, before="map(f)", after="map(f).distinct()"):
    """Return the part of a mutant that the reports read. Its name serves as its rule too."""
    place = {"where": where, "line": where and where.line}
    operator = name.partition("-")[0]
    return SimpleNamespace(
        id=name, operator=operator, before=before, after=after, removed_by=name, **place
    )


def run_of(program, *results, target="jobs:doubled", depends_on_layout=False):
    return Run(target, program, results, 3, 1.25, depends_on_layout)


def with_statuses(program, *statuses):
    return run_of(program, *(Result(mutant(f"MTR-{n}"), s) for n, s in enumerate(statuses)))


class Page(HTMLParser):
    def __init__(self, *runs):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(as_html(runs).encode().decode())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [found[attribute] for _, found in self.elements if attribute in found]


@pytest.mark.parametrize(
    ("other", "score"),
    [
        ("killed", 2 / 3),
        ("timeout", 2 / 3),
        ("killable", 1 / 3),
        ("undecided", 1 / 3),
        ("error", 1 / 3),
        ("equivalent", 1 / 2),
        ("removed", 1 / 2),
    ],
)
def test_each_status_has_its_effect_on_the_score(program, other, score):
    assert with_statuses(program, "killed", "undecided", other).score == score


@pytest.mark.parametrize("statuses", [(), ("equivalent", "removed")])
def test_there_is_no_score_when_nothing_counts(program, statuses):
    run = with_statuses(program, *statuses)
    assert run.score is as_json([run])["score"] is None
    assert "no score" in as_text([run])
    assert "No score" in Page(run).text


def test_a_score_is_never_rounded_up_to_full_marks(program):
    assert with_statuses(program, *["killed"] * 2999, "killable").tally.percent == "99.9%"


def test_the_terminal_shows_survivors_and_each_test_once(program):
    run = run_of(
        program,
        Result(mutant("MTR-1"), "killed", "test_one"),
        Result(mutant("MTR-2"), "equivalent", reason="proved"),
        Result(mutant("DTI-1", Location("jobs.py", 7)), "killable", reason="on [1, 1]", test=TEST),
        Result(mutant("DTI-2", before="a\nb"), "killable", test=TEST.replace("keeps", "has")),
        Result(mutant("FTD-1"), "removed"),
    )
    assert as_text([run]).split("\n\n") == [
        "jobs:doubled: score 33.3% (1 of 3 killed)\n"
        "5 mutants: 1 killed, 2 killable, 1 equivalent, 1 removed; 3 tests, 1.2 s",
        "  operator   killed  score\n  MTR           1/1   100%\n  DTI           0/2     0%",
        "killable DTI-1  jobs.py:7\n  - map(f)\n  + map(f).distinct()",
        "killable DTI-2\n  - a\n  - b\n  + map(f).distinct()",
        "equivalent MTR-2\n  - map(f)\n  + map(f).distinct()\n  proved",
        f"# Add this test to kill DTI-1, DTI-2\n{TEST.strip()}",
    ]
    assert Page(run).text.count(TEST.strip()) == 1


def test_tests_are_merged_only_if_their_code_is_the_same(program):
    tests = TEST, TEST.replace(":\n", ":\n    # why\n"), TEST.replace("2, 2", "2")
    results = (Result(mutant(f"DTI-{n}"), "killable", test=test) for n, test in enumerate(tests))
    merged = run_of(program, *results).missing_tests.values()
    assert [[m.id for m in killed] for killed in merged] == [["DTI-0", "DTI-1"], ["DTI-2"]]


def test_several_runs_are_scored_by_mutant_and_not_by_run(program):
    runs = [with_statuses(program, "killed"), with_statuses(program, *["undecided"] * 3)]
    assert as_text(runs).endswith("Total: score 25% (1 of 4 killed)")
    assert as_json(runs)["score"] == 0.25
    assert "25%" in Page(*runs).text


def test_json_holds_every_mutant(program):
    report = json.loads(json.dumps(as_json([with_statuses(program, *STATUSES)])))
    (run,) = report["runs"]
    assert report["version"] == 1
    assert [entry["status"] for entry in run["mutants"]] == list(STATUSES)
    assert run["operators"]["MTR"] == {
        "score": 0.4,
        "total": 7,
        "counts": dict.fromkeys(STATUSES, 1),
    }


def test_every_report_shows_real_mutants(program):
    mutants = flowlaw.mutants(program, timeout=60)
    run = run_of(program, *(Result(found, "undecided") for found in mutants))
    text, page = as_text([run]), Page(run).text
    assert mutants
    assert all(found.after in text and found.after in page for found in mutants)
    assert "return numbers.map(lambda n: 2 * n)" in page
    lines = {entry["line"] for entry in as_json([run])["runs"][0]["mutants"]}
    assert lines == {doubled.__code__.co_firstlineno + 1}


def test_dependence_on_layout_is_reported(program):
    for depends in False, True:
        run = run_of(program, depends_on_layout=depends)
        assert ("partitioned" in as_text([run])) is depends
        assert ("partitioned" in Page(run).text) is depends
        assert as_json([run])["runs"][0]["depends_on_layout"] is depends


def test_the_page_marks_mutated_lines_and_leaves_out_distant_ones(program, tmp_path):
    file = tmp_path / "long.py"
    file.write_text("".join(f"line_{n}_\n" for n in range(1, 100)))
    fates = [(10, "killed"), (80, "killed"), (80, "killable"), (200, "equivalent")]
    results = (Result(mutant("MTR-1", Location(str(file), n)), status) for n, status in fates)
    page = Page(run_of(program, *results))
    marks = [found["class"] for tag, found in page.elements if tag == "summary" and found]
    assert marks == ["line killed", "line killable", "line equivalent"]
    assert "line_11_" in page.text
    assert "line_50_" not in page.text


def test_the_page_links_only_to_itself(program):
    run = run_of(program, Result(mutant("DTI-1"), "killable", test=TEST))
    page = Page(run, run)
    assert sorted(page.values("href")) == sorted(f"#{name}" for name in set(page.values("id")))
    assert not page.values("src")
    assert "url(" not in page.text


def test_a_net_that_cannot_be_drawn_costs_only_the_drawing():
    class Unrepeatable:
        def net(self):
            raise FlowlawError("it raised when it was run again")

    page = Page(with_statuses(Unrepeatable(), "killed"))
    assert "it raised when it was run again" in page.text
    assert "100%" in page.text


def test_user_text_never_becomes_markup(tmp_path):
    file = tmp_path / "<img onerror=x>.py"
    file.write_text(f"def job(xs):\n    return xs.map(abs)  # {HOSTILE}\n")
    job = runpy.run_path(str(file))["job"]
    job.__name__ = job.__qualname__ = "</title><img onerror=x>"
    program = flowlaw.capture(job, int, api="spark", timeout=60)
    hostile = mutant(HOSTILE, Location(str(file), 2), HOSTILE, HOSTILE)
    results = (Result(hostile, status, HOSTILE, 0, HOSTILE, HOSTILE) for status in STATUSES)
    run = run_of(program, *results, target=HOSTILE)
    page = Page(run, run)
    tags = {tag for tag, _ in page.elements}
    assert "svg" in tags
    assert not tags & {"img", "script"}
    assert "<img" not in as_html([run, run])
    assert f"xs.map(abs)  # {HOSTILE}" in page.text
    assert "<img onerror=x>.py:2" in page.text  # in the net


def test_control_characters_are_spelt_out(program):
    run = run_of(program, Result(mutant("MTR-1"), "error", reason="\x1b[2J\ud800"))
    assert r"\x1b[2J\ud800" in as_text([run])
    assert r"\x1b[2J\ud800" in Page(run).text


@pytest.mark.parametrize("keyword", ["direction", "style", "classDef"])
def test_mermaid_finds_no_keyword_in_a_label(keyword):
    figure = Figure("net", [Node(True, f"{keyword} LR:1;", "", False)], {})
    assert keyword not in notations.mermaid(figure)
