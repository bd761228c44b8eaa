"""The numpy engine against the reference, and the large runs that `rows=` adds."""

import operator
import random
import runpy
from dataclasses import dataclass
from pathlib import Path

import pytest

import flowlaw
from flowlaw import FlowlawError, dataset, param, sample
from flowlaw.generators.data import large
from flowlaw.generators.data.constants import Constants
from flowlaw.semantics.outcomes.comparison import Comparison, Rows
from flowlaw.semantics.outcomes.large_bags import LargeComparison
from flowlaw.semantics.vector import folds, kernels
from flowlaw.spec.ir import types

HERE = Path(__file__).parents[1]
PAIRS = tuple[int, int]
QUICK = {"examples": 40, "rows": 300, "timeout": 60}
compare = runpy.run_path(str(HERE / "benchmarks" / "agreement.py"))["compare"]


@dataclass(frozen=True)
class Sale:
    shop: str
    price: float
    coupon: int | None


def totals(xs):
    return xs.reduceByKey(lambda a, b: a + b)


@pytest.mark.campaign
def test_generated_programs_agree():
    results = [compare(number, seed=1) for number in range(80)]
    assert not [report for _, report in results if report]
    assert sum(result == "agree" for result, _ in results) > 65


@pytest.mark.parametrize(
    "path",
    sorted(set((HERE / "cases").glob("*/*.py")) - set((HERE / "cases").glob("frames_*/*.py"))),
    ids=lambda p: f"{p.parent.name}/{p.stem}",
)
@pytest.mark.campaign
def test_labelled_programs_agree(path):
    for case in runpy.run_path(str(path)).values():
        if getattr(case, "expect", None) in ("independent", "equivalent"):
            names = ["program"] if hasattr(case, "program") else ["left", "right"]
            options = {"floats": getattr(case, "floats", "real"), "timeout": 8}
            for program in (getattr(case, name) for name in names):
                verdict = flowlaw.engines_agree(
                    program, *case.inputs, examples=5, rows=0, **options
                )
                assert not verdict.refuted, f"{case.__name__}: {verdict}"


def test_agreement_is_tested_on_every_shape_and_needs_no_proof():
    verdict = flowlaw.assert_engines_agree(totals, PAIRS, require_proof=True, **QUICK)
    assert (verdict.status, verdict.bound) == ("tested", None)
    assert f"reached 300 rows ({', '.join(large.SHAPES)})" in verdict.reason


@pytest.mark.parametrize(
    ("program", "inputs"),
    [
        (lambda xs: xs.sortByKey(), [PAIRS]),
        (lambda xs: {"sorted": (xs.sortByKey().collect(), 1)}, [PAIRS]),
        (lambda xs: xs.groupByKey(), [tuple[str, int | None]]),
        (lambda xs: xs.map(lambda x: x / 7).sum(), [float]),
        (lambda xs: xs.map(lambda s: (s.shop, s.price * (s.coupon or 1))).distinct(), [Sale]),
        (lambda xs, n: xs.filter(lambda x: x * x > n), [int, param(int)]),
        (lambda xs, ys: xs.fullOuterJoin(ys), [PAIRS, PAIRS]),
        (lambda xs: xs.flatMap(str.split).countByValue(), [sample(["a b", "c"])]),
    ],
)
def test_ties_groups_and_rounding_are_no_difference(program, inputs):
    assert "reached 300 rows" in flowlaw.assert_engines_agree(program, *inputs, **QUICK).reason


@pytest.mark.parametrize(
    "program", [lambda xs: xs.reduceByKey(operator.sub), lambda xs: xs.distinct().take(1)]
)
def test_dependence_on_layout_is_not_blamed_on_the_engine(program):
    assert flowlaw.engines_agree(program, PAIRS).counterexample.kind == "layout"


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("name", "broken", "program"),
    [
        ("floordiv", lambda a, b: -(-a // b), lambda xs: xs.mapValues(lambda v: v // 3)),
        ("lt", operator.le, lambda xs: xs.filter(lambda r: r[0] < r[1])),
        ("mul", operator.add, lambda xs: xs.map(lambda r: r[0] * r[1]).sum()),
    ],
)
def test_a_broken_kernel_is_caught(monkeypatch, name, broken, program):
    monkeypatch.setitem(kernels.KERNELS, name, broken)
    with pytest.raises(AssertionError, match="numpy differs from the reference") as failure:
        flowlaw.assert_engines_agree(program, PAIRS, timeout=30)
    found = failure.value.verdict.counterexample
    assert (found.kind, len(found.inputs[0])) == ("engine", 1)


@pytest.mark.campaign
def test_silent_overflow_is_caught(monkeypatch):
    monkeypatch.setattr(folds, "INT64", 2**200)
    found = flowlaw.engines_agree(totals, PAIRS, **QUICK).counterexample
    assert (found.kind, len(found.inputs[0])) == ("engine", 2)


@pytest.mark.campaign
def test_a_kernel_that_fails_only_on_long_columns_is_caught(monkeypatch):
    monkeypatch.setitem(kernels.KERNELS, "mul", lambda a, b: a * b + (max(len(a), len(b)) > 20))
    program = lambda xs: xs.map(lambda x: x * x).sum()  # noqa: E731
    found = flowlaw.engines_agree(program, int, examples=10, rows=1000, timeout=60).counterexample
    assert (found.kind, len(found.inputs[0])) == ("engine", 21)


@pytest.mark.campaign
def test_a_large_failure_is_shrunk_and_replayed():
    def rare(xs):
        return xs.filter(lambda r: str(r[1])[::-1] != "137")

    pair = rare, lambda xs: xs, PAIRS
    found = flowlaw.equivalent(*pair, examples=1, rows=5000, timeout=60).counterexample
    assert (found.kind, found.inputs) == ("difference", [[(0, 731)]])
    assert found.outcomes == [[], [(0, 731)]]


@pytest.mark.campaign
def test_a_large_run_finds_a_fault_that_needs_a_large_group():
    def capped(xs):
        return xs.groupByKey().mapValues(lambda vs: min(list(vs)[: len("abcd") ** 2]))

    found = flowlaw.partition_independent(
        capped, PAIRS, examples=1, rows=5000, timeout=60
    ).counterexample
    assert found.kind == "layout" and 17 <= len(found.inputs[0]) < 100


@pytest.mark.campaign
def test_the_reference_has_the_last_word(monkeypatch):
    monkeypatch.setitem(kernels.KERNELS, "mul", operator.add)
    left, right = lambda xs: xs.map(lambda x: x * x), lambda xs: xs.map(lambda x: int(str(x)) ** 2)
    assert not flowlaw.equivalent(left, right, int, **QUICK).refuted


@pytest.mark.campaign
def test_a_large_run_keeps_a_proof():
    assert flowlaw.partition_independent(totals, PAIRS, rows=50_000, timeout=60).proved


@pytest.mark.parametrize("shape", large.SHAPES)
def test_large_examples_meet_the_constraints(shape):
    inputs = [
        dataset(PAIRS, where=lambda r: r[1] % 3 == 0),
        dataset(tuple[str, int], unique=lambda r: r[0]),
        dataset(Sale, ordered=True),
        param(int, where=lambda n: n > 2),
    ]
    drawn = large.LargeExamples(inputs, Constants(), 0).draw(shape, 1000)
    whole, scattered = (large.as_layout(x) for x in (drawn.whole, drawn.scattered))
    for given, records, moved in zip(inputs, whole.records, scattered.records, strict=True):
        assert given.admits(records) and (given.plain or len(records) > 700)
        assert all(types.conforms(record, given.type) for record in records)
        assert moved == records if given.ordered else sorted(moved) == sorted(records)
    assert shape != large.EMPTY or [] in scattered[0]


def test_large_bags_compare_as_small_ones_do():
    chance = random.Random(0)
    for change in (0, 1e-13, 1e-3):
        a = [(chance.randrange(9), Rows([chance.random(), 1])) for _ in range(100)]
        b = [(key, Rows([1.0, group.records[0] + change])) for key, group in reversed(a)]
        for comparison in (Comparison(True), LargeComparison(True)):
            assert comparison.same(Rows(a), Rows(b)) == (change < 1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engines": ["storm"]}, "no engine 'storm'.*numpy"),
        ({"engines": "numpy"}, "a list of names"),
        ({"engines": []}, "a list of names"),
        ({"rows": -1}, "rows= is a count"),
        ({"rows": 1e6}, "rows= is a count"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(FlowlawError, match=message):
        flowlaw.engines_agree(totals, PAIRS, **options)


def test_only_comparisons_take_rows():
    with pytest.raises(FlowlawError, match="no option rows="):
        flowlaw.holds(totals, lambda result, xs: True, PAIRS, rows=10)


@pytest.mark.campaign
def test_rows_on_the_command_line(write, flowlaw_cli):
    write("job.py", "def job(xs):\n    return xs.map(lambda x: hash(x) % 7).distinct()\n")
    words = "check", "job.py:job", "--input", "bytes", "--examples", 20, "--timeout", 60
    status, out, _ = flowlaw_cli(*words, "--rows", 500)
    assert status == 0 and "reached 500 rows" in out
    write("script.py", "import pyspark\nprint(pyspark.SparkContext().range(3).count())\n")
    assert "needs a function" in flowlaw_cli("check", "script.py", "--rows", 500)[2]
