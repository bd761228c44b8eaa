import json
import runpy
from pathlib import Path

import pytest
from hypothesis import strategies

import flowlaw
from flowlaw import Bag, FlowlawError, param, sample
from flowlaw.checkers.edits.rewrites import Optimizer

PAIR = tuple[str, int]
NAIVE = Path(__file__).parents[2] / "docs/examples/naive.py"
RECORDS = [("a", 1), ("a", 5), ("b", 2)] * 8


def rewrites(program, *inputs):
    return flowlaw.rewrites(program, *inputs, timeout=60, examples=20)


def totals(sales):
    grouped = sales.groupByKey()
    return grouped.mapValues(sum)


@pytest.fixture(scope="module")
def best():
    (found,) = rewrites(totals, sample(RECORDS))
    return found


def test_a_suggestion_shows_its_lines_and_counts_after_local_combining(best):
    assert (best.rule, best.verdict.proved) == ("combiner", True)
    assert best.where.source == "grouped = sales.groupByKey()"
    assert best.before == "grouped = sales.groupByKey()\nreturn grouped.mapValues(sum)"
    assert best.after == "return sales.reduceByKey(lambda a, b: a + b)"
    assert (best.records_before, best.records_after, best.saved) == (24, 8, 16)
    assert (best.fields_before, best.fields_after) == (48, 16)


def test_the_rewritten_program_is_a_program_like_any_other(best):
    for engine in ("reference", "numpy"):
        assert sorted(flowlaw.run(best.program, RECORDS, engine=engine)) == [("a", 48), ("b", 16)]
    assert flowlaw.partition_independent(best.program, timeout=60).proved
    assert rewrites(best.program) == []


def test_a_rewrite_that_cannot_be_measured_is_listed_with_the_reason(monkeypatch):
    def stopped(*_):
        raise FlowlawError("out of time")

    monkeypatch.setattr(Optimizer, "_measured", stopped)
    found = rewrites(totals, sample(RECORDS))
    assert found == [] and "could not be measured: out of time" in found.rejected[0].why


def summary(pair):
    key, values = pair
    total = 0
    for value in values:
        total += 2 * value
    return key, total, max(values), len(set(values))


def summaries(records):
    return records.groupByKey().map(summary)


def test_helpers_and_loops_over_a_group_become_a_product_of_monoids():
    def job(records):
        return summaries(records.filter(lambda kv: kv[1] > 0))

    (found,) = rewrites(job, sample(RECORDS * 4))
    assert found.before == "return records.groupByKey().map(summary)"
    assert "(2 * v, v, {v})" in found.after


def once(xs):
    return xs.distinct()


class Cleaner:
    def run(self, xs):
        return once(xs)

    def totals(self, sales):
        return sales.groupByKey().mapValues(sum)


def test_an_edit_to_a_helper_is_not_proved_while_its_old_code_still_runs():
    def job(xs, ys):
        return once(xs.reduceByKey(max)).union(Cleaner().run(ys))

    found = rewrites(job, sample(RECORDS), sample(RECORDS))
    assert found == [] and "once is also reached through an object" in found.rejected[0].why


def test_a_shuffle_in_a_method_is_rewritten_as_pyspark():
    (found,) = rewrites(lambda sales: Cleaner().totals(sales), sample(RECORDS))
    assert found.after == "return sales.reduceByKey(lambda a, b: a + b)"


def test_a_function_may_read_the_arguments_of_the_program():
    def job(records, least):
        return records.groupByKey().mapValues(lambda vs: sum(1 for v in vs if v > least))

    assert "1 if v > least else 0" in rewrites(job, PAIR, param(int))[0].after


def test_a_built_in_is_known_by_what_it_is_and_not_by_its_name():
    def job(records, max=min):
        return records.groupByKey().mapValues(lambda vs: max(vs))

    found = rewrites(job, sample(RECORDS))[0]
    assert sorted(flowlaw.run(found.program, RECORDS)) == [("a", 1), ("b", 2)]


@pytest.mark.campaign
def test_rewrites_that_compose_come_first_and_are_proved_as_a_whole():
    found = rewrites(flowlaw.load(NAIVE).slowest_request)
    assert [x.rule for x in found] == ["combination", "needless sort", "combiner"]
    assert found[0].verdict.proved
    assert "sortBy" not in found[0].after
    assert found[0].saved > found[1].saved > 0


@pytest.mark.campaign
def test_an_aggregate_moves_before_a_join_only_where_that_is_safe():
    def job(xs, ys):
        return xs.join(ys).mapValues(lambda both: both[0]).reduceByKey(lambda a, b: a + b)

    def unsafe(xs, ys):
        return xs.join(ys).mapValues(lambda both: both[0] + both[1]).reduceByKey(lambda a, b: a + b)

    inputs = sample(RECORDS), sample(RECORDS[:3])
    assert "aggregate before join" in [x.rule for x in rewrites(job, *inputs)]
    found = rewrites(unsafe, *inputs)
    assert found == []
    assert found.rejected[0].verdict.counterexample.kind == "difference"


@pytest.mark.campaign
def test_invariant_work_leaves_a_loop_and_other_work_stays():
    def plain(xs, ys):
        for step in range(2):
            banned = ys.reduceByKey(max)
            xs = xs.subtractByKey(banned).mapValues(lambda v, step=step: v + step)
        return xs

    def declared(xs, ys, n):
        return flowlaw.iterate(lambda state: state.subtractByKey(ys.reduceByKey(max)), n, xs)

    def varying(xs, ys):
        for _ in range(2):
            ys = ys.reduceByKey(max).mapValues(abs)
            xs = xs.subtractByKey(ys)
        return xs

    inputs = sample(RECORDS), sample(RECORDS[:2])
    assert rewrites(plain, *inputs)[0].after == "banned = ys.reduceByKey(max).cache()"
    assert rewrites(declared, *inputs, param(int))[0].rule == "hoist"
    assert rewrites(varying, *inputs) == []


def test_a_rewrite_without_a_proof_is_not_suggested():
    found = flowlaw.rewrites(
        lambda xs: xs.groupByKey().mapValues(sum),
        flowlaw.dataset(strategies.sampled_from(RECORDS)),
        examples=20,
        timeout=60,
    )
    assert found == []
    assert "no proof" in found.rejected[0].why


def test_a_program_for_another_engine_is_rewritten_as_pyspark():
    def job(sales: Bag[PAIR]):
        grouped = sales.groupByKey()
        return grouped.map(lambda kv: (kv[0], sum(kv[1])))

    (found,) = rewrites(job)
    assert "reduceByKey" in found.after
    assert found.where.source == "grouped = sales.groupByKey()"


def test_a_wrong_element_type_is_an_error():
    with pytest.raises(FlowlawError, match="Is the element type right"):
        rewrites(totals, int)


def test_the_command_says_why_a_tempting_rewrite_is_unsafe(write, flowlaw_cli):
    write("jobs.py", "def users(clicks):\n    return clicks.distinct().count()\n")
    words = "optimize", "jobs.py:users", "--input", "int", "--timeout", 60
    status, out, _ = flowlaw_cli(*words)
    assert status == 0
    assert "unsafe: drop the distinct" in out
    assert "clicks = [0, 0]" in out
    report = json.loads(flowlaw_cli(*words, "--json")[1])
    assert (report["version"], report["suggestions"]) == (1, [])
    assert report["rejected"][0]["after"] == "return clicks.count()"
    assert flowlaw_cli("optimize", "jobs.py")[0] == 2


@pytest.mark.engine
def test_real_spark_gives_the_same_result_for_the_rewritten_source(spark_context):
    job = runpy.run_path(str(NAIVE))["mean_price"]
    found = rewrites(job)[0]
    assert 2 * found.records_after <= found.records_before
    sales = spark_context.parallelize(RECORDS, 2)
    expected = [("a", 3.0), ("b", 2.0)]
    assert sorted(found.function(sales).collect()) == sorted(job(sales).collect()) == expected
    assert sorted(flowlaw.run(found.program, RECORDS, engine=spark_context)) == expected
