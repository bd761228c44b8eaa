"""Surviving mutants are judged soundly, and the tests written for them kill them."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass
from operator import add
from types import SimpleNamespace

import pytest
from hypothesis import strategies
from mutation_subjects import catalogue

import flowlaw
from flowlaw.checkers.edits.survivors import Judge
from flowlaw.checkers.options import Options
from flowlaw.generators.trace.edits import edited
from flowlaw.mutation.contexts import local_context
from flowlaw.mutation.substitution import stand_in_for, substituted
from flowlaw.reports.killing_tests import killing_test
from flowlaw.spec.jobs.job import Job

PAIRS = tuple[str, int]
# A strategy keeps the solver out of a search that cannot succeed.
FEW_PAIRS = strategies.tuples(strategies.sampled_from("abc"), strategies.integers(0, 1))


def judged(original, mutant, *given, api=None, timeout=60):
    job = Job(original, api)
    judge = Judge(job, job.inputs(given), Options(timeout=timeout, examples=30))
    return judge, judge.judge(Job(mutant, api))


def run_test(source, **replaced):
    scope = {"__name__": "generated"}
    exec(source, scope)
    (test,) = (value for name, value in scope.items() if name.startswith("test_"))
    scope.update(replaced)
    test(*[local_context()] * test.__code__.co_argcount)


@pytest.fixture
def written(monkeypatch):
    """Write the test that tells two functions apart, and see that it does."""

    def write(original, mutant, *given, api=None):
        monkeypatch.setitem(globals(), "program", original)
        _, judgement = judged(original, mutant, *given, api=api)
        assert judgement.status == "killable", judgement.reason
        job, label = Job(original, api), SimpleNamespace(id="MTR-1.2", before="a", after="b\nc")
        source = killing_test(__name__, "program", job, job.inputs(given), label, judgement.verdict)
        run_test(source)
        with pytest.raises((Exception, pytest.fail.Exception)):
            run_test(source, program=mutant)
        return source

    return write


def totals(pairs):
    return pairs.reduceByKey(add)


def best(pairs):
    return pairs.reduce(lambda a, b: a if a[1] > b[1] else b)


def test_a_proved_mutant_is_equivalent():
    _, judgement = judged(totals, lambda xs: totals(xs).distinct(), PAIRS)
    assert (judgement.status, judgement.verdict.proved) == ("equivalent", True)


def is_common(x):
    return x * 7_919 + 13 != 7_919 * 104_729 + 13


# fmt: off
def spread_over_lines(xs):
    return (xs
            .filter(*[is_common]))
# fmt: on


@pytest.mark.parametrize(
    ("program", "name"),
    [
        (spread_over_lines, "UTD-1"),
        (lambda xs: xs.filter(is_common) + xs.subtract(xs.filter(is_common)), "STR-4.3"),
    ],
)
def test_a_mutant_that_the_prover_does_not_see_is_not_equivalent(program, name):
    (mutant,) = (x for x in flowlaw.mutants(program, int, timeout=60) if x.id == name)
    job = Job(program)
    judge = Judge(job, job.inputs([int]), Options(timeout=60, examples=5))
    assert judge.judge(mutant.job).status != "equivalent"


def test_testing_alone_leaves_a_mutant_undecided():
    _, judgement = judged(lambda xs: xs.map(abs), lambda xs: xs.map(abs), strategies.integers())
    assert judgement.status == "undecided"
    assert "no proof" in judgement.reason


def test_a_tie_in_the_program_kills_no_mutant():
    judge, judgement = judged(
        best, lambda xs: xs.reduce(lambda b, a: a if a[1] > b[1] else b), FEW_PAIRS
    )
    assert judge.program_verdict.refuted
    assert judgement.status == "undecided"
    assert "depends on layout" in judgement.reason


def test_a_program_with_ties_is_killed_on_an_input_without_them():
    _, judgement = judged(best, lambda xs: xs.reduce(lambda a, b: a if a[1] < b[1] else b), PAIRS)
    (records,) = judgement.verdict.counterexample.inputs
    assert len({number for _, number in records}) == len(records) == 2


def test_an_order_that_only_the_mutant_promises_kills_nothing():
    _, judgement = judged(totals, lambda xs: totals(xs).sortByKey(), FEW_PAIRS)
    assert judgement.status == "undecided"
    assert "would not see" in judgement.reason


def test_a_difference_within_the_tolerance_of_a_test_kills_nothing():
    scaled = lambda xs: xs.map(lambda x: x * 1.0000001)  # noqa: E731
    assert judged(lambda xs: xs.map(float), scaled, float, timeout=1)[1].status == "undecided"


def test_an_empty_check_is_undecided():
    _, judgement = judged(lambda xs: xs.map(len), lambda xs: xs.map(len), int, timeout=1)
    assert (judgement.status, judgement.verdict) == ("undecided", None)


def test_an_input_on_which_the_original_returns_is_preferred(written):
    source = written(lambda xs: xs.reduce(add), lambda xs: xs.distinct().fold(0, add), int)
    assert "raises" not in source


def test_the_written_test_is_plain(written):
    assert written(totals, lambda xs: totals(xs.distinct()), PAIRS) == (
        f"from {__name__} import program\n\n\n"
        "def test_program_kills_mtr_1_2(flowlaw_sc):\n"
        "    # Fails if a becomes b c\n"
        "    pairs = flowlaw_sc.parallelize([('a', 1), ('a', 1)], 1)\n"
        "    result = program(pairs)\n"
        "    assert result.collect() == [('a', 2)]\n"
    )


@dataclass(frozen=True)
class Sale:
    shop: str
    price: float


class Box:
    def __init__(self, content):
        self.content = content


def without_duplicates(function):
    return functools.wraps(function)(lambda xs, *rest: function(xs.distinct(), *rest))


@pytest.mark.parametrize(
    ("original", "given", "expected"),
    [
        (lambda xs: xs.map(abs), [int], "sorted(result.collect())"),
        (lambda xs: xs.map(lambda x: x.price / 3), [Sale], "pytest.approx"),
        (lambda xs: xs.groupByKey(), [PAIRS], "AnyOrder"),
        (lambda xs: xs.map(lambda x: frozenset([x])), [float], "frozenset({0.0})"),
        (lambda xs: xs.map(Box), [int], "Fields"),
        (lambda xs: {"n": xs.distinct().count(), "all": xs}, [int], "result['all'].collect()"),
        (lambda xs: Counter(xs.collect()), [int], "{0: 2}"),
        (lambda xs, n: xs.map(lambda x: x + n).collect(), [int, flowlaw.param(int)], "n = 0"),
        (lambda xs, sc: xs.union(sc.parallelize([7])), [int], "program(xs, flowlaw_sc)"),
        (lambda xs, spark: xs.union(spark.sparkContext.parallelize([7])), [int], "sparkContext"),
    ],
)
def test_each_shape_of_result_is_asserted(written, original, given, expected):
    assert expected in written(original, without_duplicates(original), *given)


def test_records_and_names_stay_text_in_a_written_test(written):
    def original(sorted):
        return sorted.flatMap(lambda x: ["db.host beam.x '\"\n\x00</script>", "]]>"])

    source = written(original, without_duplicates(original), int)
    assert "import" not in source.partition("\n")[2]


def test_a_sorted_result_is_compared_in_order(written):
    assert "sorted" not in written(lambda xs: xs.sortBy(abs), lambda xs: xs, int)


def test_tied_rows_may_come_in_any_order(written):
    def original(xs):
        return xs.flatMap(lambda x: [(0, x), (0, x + 1), (1, x)]).sortByKey()

    assert "sorted(rows[:2])" in written(original, lambda xs: original(xs).map(str), int)


def test_a_mutant_that_only_adds_layout_dependence_gets_its_partitions(written):
    source = written(lambda xs: xs.fold(0, add), lambda xs: xs.fold(1, add) - 2, int)
    assert "each list is one partition" in source


def test_a_mutant_that_only_hides_an_error_is_killed_by_that_error(written):
    def original(xs):
        return xs.filter(lambda x: 1 / x != 0)

    assert "ZeroDivisionError" in written(original, lambda xs: xs, int)


def test_bag_programs(written):
    assert "Bag([" in written(totals, without_duplicates(totals), PAIRS, api="bag")


@pytest.mark.engine
def test_dask_programs(written, dask_bag):
    import dask

    def original(xs):
        return xs.map(abs), xs.sum()

    with dask.config.set(scheduler="synchronous"):
        source = written(original, without_duplicates(original), int, api="dask")
    assert "result[1].compute()" in source


@pytest.mark.engine
def test_beam_programs(written, beam):
    def original(xs):
        return xs | beam.GroupByKey()

    source = written(
        original, lambda xs: original(xs | beam.Distinct()), tuple[str, float], api="beam"
    )
    assert "assert_that(result, equal_to(" in source


@pytest.mark.campaign
def test_a_mislabelled_mutant_of_the_benchmark_gets_a_test_that_kills_it():
    subject = catalogue.SUBJECTS[4]
    function, inputs = subject.function, subject.inputs
    found = flowlaw.mutants(function, *inputs, reduce=False, timeout=60)
    assert len(found) == subject.published
    (mutant,) = filter(catalogue.MISLABELLED[subject.number][0].names, found)
    job = Job(function)
    verdict = Judge(job, inputs, Options(timeout=60)).judge(mutant.job).verdict
    (lines,) = verdict.counterexample.inputs
    assert (len(lines), len(set(lines))) == (3, 2)
    source = killing_test(function.__module__, function.__name__, job, inputs, mutant, verdict)
    run_test(source)
    with substituted(function, stand_in_for(mutant.job)), pytest.raises(AssertionError):
        run_test(source)


def test_an_edited_program_keeps_the_guards_of_its_front_end():
    job = edited(Job(lambda xs: xs.countApproxDistinct()), lambda _site: None)
    assert flowlaw.partition_independent(job, int, examples=5, timeout=60).status == "tested"
