"""A test's own datasets go through an edited job, and through an unedited one unchanged."""

import functools
import inspect
from dataclasses import dataclass
from operator import add

import pytest
from conftest import need

import flowlaw
from flowlaw.generators.trace.edits import edited
from flowlaw.mutation.substitution import stand_in_for, substituted
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.spark.context import SparkContext
from flowlaw.spec.jobs.job import Job

WORDS = ["pear", "fig", "plum", "fig", "apple", "a", "kiwi", "pear", "lime"]


@dataclass(frozen=True)
class Word:
    text: str


def without(function, method, api=None):
    """Return the job without its first step of that name."""

    def edit(site):
        is_it = site.id.method == method and site.id.ordinal == 0
        return site.unit.operands[0] if is_it else None

    return edited(Job(function, api), edit)


def unedited(function, api=None):
    return stand_in_for(edited(Job(function, api), lambda site: None))


def long_ones(words, least=2):
    return words.filter(lambda word: len(word) >= least)


def counts(words, *, least=2):
    return long_ones(words, least).map(lambda word: (word, 1)).reduceByKey(add)


def groups_and_total(sc, words):
    extra = sc.parallelize(["date"])
    return {"groups": words.union(extra).groupBy(len), "total": words.count()}


def inverses(numbers):
    return numbers.map(lambda number: 1 / number)


def total_of_inverses(numbers):
    return inverses(numbers).sum()


@pytest.fixture
def sc():
    return SparkContext.of(Session(Reference(Layout([]))))


def test_only_the_steps_within_a_call_are_edited(sc):
    mutant = stand_in_for(without(long_ones, "filter"))
    for _ in range(2):
        before = long_ones(sc.parallelize(WORDS), 4)  # the very line that is edited
        assert long_ones(mutant(before, least=9), 5).collect() == ["apple"]
        assert mutant(words=before, least=9).count() == 6


def test_contexts_containers_and_values_pass_through(sc):
    result = unedited(groups_and_total)(sc, sc.parallelize(["a", "pear"], 2))
    assert result["total"] == 2
    assert dict(result["groups"].mapValues(list).collect()) == {1: ["a"], 4: ["pear", "date"]}

    def merged(parts):
        return long_ones(parts[0] + parts[1])

    parts = [sc.parallelize(["a"]), sc.parallelize(["bc"])]
    assert stand_in_for(without(merged, "filter"))(parts).collect() == ["a", "bc"]


def test_a_bag_comes_back_as_a_bag():
    mutant = stand_in_for(without(long_ones, "filter", "bag"))

    def caller(words: flowlaw.Bag[str]):
        return mutant(words).orderBy()

    assert flowlaw.run(caller, ["bc", "a"]) == ["a", "bc"]


def test_a_loop_is_edited_in_every_round(sc):
    def doubled(numbers):
        return flowlaw.iterate(
            lambda xs: xs.map(lambda x: 2 * x).filter(lambda x: x < 5), 3, numbers
        )

    assert stand_in_for(without(doubled, "filter"))(sc.parallelize([1, 3])).collect() == [8, 24]


def test_each_mutant_gives_what_a_run_of_it_gives(sc):
    def totals(pairs):
        kept = pairs.filter(lambda pair: pair[1] > 0)
        return kept.union(pairs.distinct()).reduceByKey(add)

    pairs = [("a", 1), ("a", 1), ("b", 0), ("a", 4), ("b", -2)]
    results = set()
    for mutant in flowlaw.mutants(totals, tuple[str, int], reduce=False, timeout=60):
        result = stand_in_for(mutant.job)(sc.parallelize(pairs, 1)).collect()
        assert result == flowlaw.run(mutant.program, pairs, partitions=1), mutant.id
        results.add(repr(result))
    assert len(results) > 5


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)

    return wrapper


class Steps:
    @logged
    def decorated(self, x):
        return x

    @classmethod
    def of_class(cls, x):
        return x


def test_every_reference_is_diverted_and_restored():
    held, signature = [long_ones], inspect.signature(long_ones)
    with pytest.raises(KeyError), substituted(long_ones, lambda words, least: {}[least]):
        assert inspect.signature(long_ones) == signature
        held[0](None, least=1)
    assert long_ones.__code__.co_varnames[0] == "words"
    assert not vars(long_ones)

    with (
        substituted(Steps.decorated, lambda self, x: self.decorated(x) + 1),
        substituted(Steps.of_class, lambda x: -x),
    ):
        assert (Steps().decorated(1), Steps().of_class(1)) == (2, -1)
    assert (Steps().decorated(1), Steps.of_class(1)) == (1, 1)


def test_columns_come_from_the_edited_plan():
    def positive(numbers):
        return numbers.filter(lambda x: x > 0)

    column = flowlaw.run(without(positive, "filter"), [-1, 1], engine="numpy", columns=True)
    assert column.tolist() == [-1, 1]


@pytest.mark.engine
def test_real_spark_gives_its_own_order_groups_and_errors(pyspark, spark_context, raw_java_errors):
    words = spark_context.parallelize(WORDS, 2)
    expected = counts(words).collect()
    with substituted(counts, unedited(counts)):
        result = counts(words)
    assert isinstance(result, pyspark.RDD)
    assert result.collect() == expected
    assert ("a", 1) in stand_in_for(without(counts, "filter"))(words, least=3).collect()

    result = unedited(groups_and_total)(spark_context, spark_context.parallelize(["a"], 1))
    assert {type(group) for _, group in result["groups"].collect()} == {
        pyspark.resultiterable.ResultIterable
    }

    numbers = spark_context.parallelize([1, 0], 1)
    lazy = unedited(inverses)(numbers)
    wrapper = need("py4j.protocol").Py4JJavaError
    for read in (lazy.collect, lambda: unedited(total_of_inverses)(numbers)):
        with pytest.raises(wrapper, match="ZeroDivisionError"):
            read()


@pytest.mark.engine
def test_real_dask_gives_bags_and_items(dask_bag):
    def grouped(words):
        kept = words.filter(lambda word: isinstance(word, Word) and len(word.text) > 1)
        return kept.groupby(lambda word: len(word.text)), kept.count()

    words = dask_bag.from_sequence(map(Word, WORDS), npartitions=3)
    compute = functools.partial(need("dask").compute, scheduler="sync")
    (groups, count), (real_groups, _) = compute(unedited(grouped, "dask")(words), grouped(words))
    assert [(key, type(group), set(group)) for key, group in groups] == [
        (key, list, set(group)) for key, group in real_groups
    ]
    assert count == 8
    assert compute(stand_in_for(without(grouped, "filter", "dask"))(words)[1]) == (9,)

    lazy = unedited(inverses, "dask")(dask_bag.from_sequence([1, 0]))
    with pytest.raises(ZeroDivisionError):
        compute(lazy)
    with pytest.raises(flowlaw.FlowlawError, match="spark program, but was called with dask"):
        unedited(inverses)(words)


@pytest.mark.engine
def test_real_beam_goes_on_in_the_tests_pipeline(beam):
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner
    from apache_beam.testing.util import assert_that, equal_to

    def by_length(words, *, least):
        return words | beam.Filter(lambda word: len(word) >= least) | beam.GroupBy(len)

    class Composite(beam.PTransform):
        def expand(self, words):
            return by_length(words, least=2)

    with beam.Pipeline(FnApiRunner()) as pipeline:
        words = pipeline | beam.Create(["a", "bc", "de"])
        with substituted(by_length, unedited(by_length, "beam")):
            same = words | Composite()
        assert_that(
            same | beam.MapTuple(lambda n, xs: (n, sorted(xs))), equal_to([(2, ["bc", "de"])])
        )
        mutated = stand_in_for(without(by_length, "Filter", "beam"))(words, least=2)
        assert_that(mutated | beam.Keys(), equal_to([1, 2]), label="mutated")


@pytest.mark.engine
def test_an_edited_job_is_never_run_as_it_was_written(dask_bag):
    job = without(long_ones, "filter", "dask")
    assert flowlaw.run(job, ["a", "bc"], engine="dask") == ["a", "bc"]
    verdict = flowlaw.engines_agree(job, str, engines=["dask"], examples=5, timeout=60)
    assert verdict.counterexample is None
