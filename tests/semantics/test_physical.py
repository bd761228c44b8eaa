"""Physical plans: what is chosen, how it is shown, and that running it gives the right result."""

import itertools
import json
import random
import runpy
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

import flowlaw
from flowlaw.checkers.driver.subjects import try_out
from flowlaw.checkers.engines.physical import PhysicalPlan
from flowlaw.checkers.options import Options
from flowlaw.generators.data import constants, examples
from flowlaw.generators.programs import pipelines
from flowlaw.reports import drawing
from flowlaw.reports.drawing import jobs
from flowlaw.semantics.outcomes.comparison import Comparison, Raised
from flowlaw.semantics.physical import costs, planner
from flowlaw.semantics.physical.costs import Cost
from flowlaw.semantics.physical.execution import Cluster
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.jobs.job import Job

FILE = Path(__file__).parents[2] / "docs" / "examples" / "stratosphere.py"
EXAMPLES = runpy.run_path(str(FILE))
PAIR = tuple[int, int]
SPREAD = flowlaw.sample([(i % 50, i) for i in range(200)])


def planned(program, *inputs, parallelism=4, api=None, examples=60):
    job = Job(program, api)
    return PhysicalPlan(job, job.inputs(inputs), parallelism, Options(60, examples=examples))


def edges(physical):
    return jobs.as_json(physical)["jobs"][-1]["edges"]


def shippings(physical):
    return [edge["shipping"] for edge in edges(physical)]


def q3_at(selectivity):
    order = EXAMPLES["Order"]
    orders = [
        (key, order(key % 3, "F", 1995 if key < 400 * selectivity else 1990, "5-LOW"))
        for key in range(400)
    ]
    items = [(key, key / 4) for key in range(400)]
    return planned(EXAMPLES["q3"], flowlaw.sample(orders), flowlaw.sample(items), parallelism=8)


def test_q3_broadcasts_few_orders_and_then_combines():
    assert [(x["shipping"], x["combiner"]) for x in edges(q3_at(0.05))] == [
        ("broadcast", False),
        ("forward", False),
        ("hash", True),
    ]


def test_q3_hashes_many_orders_and_then_neither_shuffles_nor_combines():
    assert [(x["shipping"], x["combiner"]) for x in edges(q3_at(0.5))] == [
        ("hash", False),
        ("hash", False),
        ("forward", False),
    ]


@pytest.mark.campaign
@pytest.mark.parametrize("selectivity", [0.05, 0.5])
def test_both_plans_of_q3_give_the_reference_result(selectivity):
    assert q3_at(selectivity).verify().status == "tested"


def test_triangles_are_found_although_a_task_fails():
    graph = [(1, 2), (1, 3), (2, 3), (2, 4), (3, 4), (4, 5), (1, 5)]
    physical = planned(EXAMPLES["triangles"], flowlaw.sample(graph))
    for schedule in range(10):
        trial = physical.run(Layout([[graph[:3], [], graph[3:]]], schedule))
        assert sorted(trial.outcome.records) == [(1, 2, 3), (2, 3, 4)]
        assert trial.backend.evaluator.failures[0][2] > 0


def test_costs_compare_by_network_first():
    assert Cost(1, 9, 9) < Cost(2, 0, 0) and Cost(1, 1, 9) < Cost(1, 2, 0)
    ways = ("forward", "hash", "range", "broadcast")
    assert [round(costs.of_shipping(way, 10, 8).network) for way in ways] == [0, 10, 11, 80]
    assert (costs.of_sorting(10), costs.of_hash_join(1, 10)) == (Cost(0, 20, 70), Cost(0, 12, 48))


@pytest.mark.parametrize(
    ("between", "shipping"),
    [
        ("mapValues(lambda v: v + 1)", "forward"),
        ("map(lambda r: (r[0], r[1] * r[0]))", "forward"),
        ("filter(lambda r: hash(r) % 2)", "forward"),
        ("map(lambda r: (r[1], r[0]))", "hash"),
        ("map(lambda r: (r[0] // 2, r[1]), preservesPartitioning=True)", "hash"),
        ("map(lambda r: (r[0], eval('1')))", "hash"),
    ],
)
def test_only_an_inferred_copy_of_the_key_saves_a_shuffle(between, shipping):
    source = f"def job(xs):\n    return xs.reduceByKey(max).{between}.reduceByKey(min)\n"
    assert shippings(planned(pipelines.compiled(source), SPREAD)) == ["hash", shipping]


def test_a_later_key_decides_what_an_earlier_step_hashes():
    def job(xs):
        fine = xs.map(lambda r: (r, 1)).reduceByKey(max)
        return fine.map(lambda r: (r[0][0], r[1])).reduceByKey(min)

    first, second = edges(physical := planned(job, SPREAD))
    assert first["fields"] == ((0, 0),)
    assert (second["shipping"], second["sort"]) == ("forward", False)
    assert physical.verify().status == "tested"


def test_ranges_serve_a_grouping_and_keep_a_result_sorted():
    assert shippings(planned(lambda xs: xs.sortByKey().groupByKey(), SPREAD)) == [
        "range",
        "forward",
    ]
    assert planned(lambda xs: xs.sortByKey(False).values(), PAIR).verify().status == "tested"


def test_a_side_that_is_kept_is_never_broadcast():
    few = flowlaw.sample([(1, 1)])
    assert shippings(planned(lambda a, b: a.join(b), few, SPREAD)) == ["broadcast", "forward"]
    assert shippings(planned(lambda a, b: a.leftOuterJoin(b), few, SPREAD)) == ["hash", "hash"]


@pytest.mark.parametrize("seed", range(25))
def test_generated_programs_agree_with_the_reference_under_failures(seed):
    chance = random.Random(seed)
    source = pipelines.program(chance)
    samples = [
        [(chance.randint(1, 9), i + 1) for i in range(n)] for n in chance.sample([2, 20, 20], 2)
    ]
    try:
        physical = planned(pipelines.compiled(source), *map(flowlaw.sample, samples), parallelism=3)
    except flowlaw.FlowlawError as error:
        assert "cannot be measured" in str(error)
        return
    stream = filter(None, examples.examples(physical.inputs, constants.mine([]), seed))
    for _, layout in itertools.islice(stream, 5, 20):
        expected = try_out(physical.job, physical.inputs, layout).outcome
        if not isinstance(expected, Raised):
            assert Comparison(True).same(expected, physical.run(layout).outcome), (source, layout)


def totals(xs):
    return xs.reduceByKey(lambda a, b: a + b)


@pytest.mark.campaign
@pytest.mark.parametrize("fault", [{"shipping": "forward"}, {"sorts": False}])
def test_a_plan_that_omits_a_shuffle_or_a_sort_is_caught(monkeypatch, fault):
    def careless(*arguments, choose=planner.choose):
        return {
            node: replace(choice, channels=tuple(replace(x, **fault) for x in choice.channels))
            for node, choice in choose(*arguments).items()
        }

    monkeypatch.setattr(planner, "choose", careless)
    found = planned(totals, PAIR, examples=500).verify().counterexample
    assert found.kind == "plan" and "reduceByKey" in found.law
    assert len(found.inputs[0]) <= 4


@pytest.mark.campaign
def test_a_rerun_that_keeps_its_half_written_output_is_caught(monkeypatch):
    monkeypatch.setattr(Cluster, "recover", lambda self, output: None)
    verdict = planned(totals, PAIR).verify()
    assert verdict.counterexample.kind == "plan"
    assert "failed after writing 1 record, and ran again" in str(verdict)


@pytest.mark.parametrize(
    "job",
    [
        lambda xs: xs.reduceByKey(lambda a, b: a - b),
        lambda xs: xs.coalesce(1).mapPartitions(lambda rs: [len(list(rs))]),
    ],
)
def test_the_plan_is_not_blamed_for_a_program_that_depends_on_placement(job):
    verdict = planned(job, PAIR, examples=300).verify()
    assert verdict.counterexample.kind == "layout" and "depends on partitioning" in verdict.claim


def test_a_step_that_the_reference_never_runs_is_no_alarm():
    def job(xs):
        return xs.map(lambda r: 1 // r[1]).mapPartitions(lambda _: []).count()

    assert planned(job, PAIR).verify().status == "tested"


def test_a_name_stays_text_in_every_drawing():
    described = jobs.as_json(planned(totals, PAIR))
    described["jobs"][0]["vertices"][0]["steps"][0]["method"] = name = '<b>"x"&'
    svg, dot, mermaid = (
        drawing.render(jobs.figure(described), x) for x in ("svg", "dot", "mermaid")
    )
    assert name in "".join(ElementTree.fromstring(svg).itertext())
    assert '<b>\\"x\\"&amp;' in dot and "<b>" not in mermaid


@pytest.mark.campaign
def test_the_command_gives_json_with_a_verdict(flowlaw_cli):
    words = "--parallelism", "3", "--verify", "--examples", "30", "--timeout", "60", "--json"
    status, out, *_ = flowlaw_cli("plan", f"{FILE}:triangles", *words)
    described = json.loads(out)
    assert (status, described["version"], described["verdict"]["status"]) == (0, 1, "tested")
    assert {vertex["parallelism"] for vertex in described["jobs"][0]["vertices"]} == {3}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--parallelism", "0"], "parallelism is from 1"),
        (["--output", "plan.png"], "cannot write a .png"),
        (["--json", "--format", "dot"], "not both"),
    ],
)
def test_bad_options_are_named(flowlaw_cli, words, message):
    status, _, error = flowlaw_cli("plan", f"{FILE}:q3", *words)
    assert status == 2 and message in error


def test_zip_is_refused():
    with pytest.raises(flowlaw.FlowlawError, match="zip pairs records by their place"):
        planned(lambda xs: xs.zip(xs), PAIR)
