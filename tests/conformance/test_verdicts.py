"""Verdicts that rest on how an engine really behaves. The catalogue shows that it does."""

import enum
import re
import sys
import time
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from operator import add
from typing import NamedTuple, TypedDict

import pytest
from conformance.catalogue import dask_bags, spark_rdds
from conformance.catalogue.spark_rdds import MISSING, looked_up

import flowlaw
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.smt.solver import QUICK
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

FEW = {"timeout": 120, "examples": 60}
PAIR = tuple[int, int]


class Permission(enum.Flag):
    READ = 1
    WRITE = 2


class Stock(TypedDict):
    sku: str
    shop: str


class Order(NamedTuple):
    shop: str
    amount: int


@dataclass(frozen=True)
class Place:
    region: int | None


def destroyed_early(xs):
    rate = xs.context.broadcast(3)
    scaled = xs.map(lambda x: x * rate.value)
    rate.destroy()
    return scaled


def destroyed_late(xs):
    rate = xs.context.broadcast(3)
    total = xs.map(lambda x: x * rate.value).sum()
    rate.destroy()
    return total, xs.count()


def coalesced_once_stored(xs):
    ordered = xs.sortBy(abs, numPartitions=8).map(abs).cache()
    ordered.count()
    return ordered.coalesce(2)


def matches(lines):
    return lines.map(lambda line: re.match(r"\d+ (GET|PUT) [^ ]+$", line))


def two_reductions(b):
    kept = b.map_partitions(dask_bags.positive)
    return kept.sum(), kept.count()


def local_sums(pairs):
    sums = {}
    for key, value in pairs:
        sums[key] = sums.get(key, 0) + value
    return sums.items()


def first_or_zero(part):
    return [next(part, 0)]


DIFFERENT = {
    "destroyed broadcast": (destroyed_early, lambda xs: xs.map(lambda x: x * 3), int, "spark"),
    "cached match": (lambda r: matches(r).cache().count(), lambda r: r.count(), str, "spark"),
    "marker": (
        lambda xs: xs.map(looked_up).filter(lambda x: x is not MISSING).count(),
        lambda xs: xs.filter(lambda x: x == 1).count(),
        int,
        "spark",
    ),
    "coalesce": (coalesced_once_stored, lambda xs: xs.map(abs).sortBy(abs), int, "spark"),
    "next of a list": (
        lambda xs: xs.mapPartitions(list).mapPartitions(first_or_zero).count() * 0,
        lambda xs: xs.count() * 0,
        int,
        "spark",
    ),
    "flags": (
        lambda xs: xs.filter(lambda x: x != Permission.READ),
        lambda xs: xs.filter(lambda x: x == Permission.WRITE),
        Permission,
        "spark",
    ),
    "values of a TypedDict": (
        lambda xs: xs.map(lambda s: s["sku"] + "," + s["shop"]),
        lambda xs: xs.map(lambda s: ",".join(s.values())),
        Stock,
        "spark",
    ),
    "text of a TypedDict": (
        lambda xs: xs.map(str),
        lambda xs: xs.map(lambda s: str({"sku": s["sku"], "shop": s["shop"]})),
        Stock,
        "spark",
    ),
    "shared generator": (
        two_reductions,
        lambda b: (b.filter(lambda x: x > 0).sum(), b.filter(lambda x: x > 0).count()),
        int,
        "dask",
    ),
    "length of an iterator": (
        lambda b: b.map(abs).repartition(1).reduction(len, sum),
        lambda b: b.count(),
        int,
        "dask",
    ),
    "StopIteration": (
        lambda b: b.map(dask_bags.band),
        lambda b: b.map(lambda x: 2 if x < 2 else [4][x >= 4]),
        int,
        "dask",
    ),
}
SENSITIVE = {
    "keyfunc": (lambda xs: xs.sortByKey(keyfunc=len).keys().map(len), tuple[str, int], "spark"),
    "zero of an accumulator": (spark_rdds.PROGRAMS["a zero for each task"], int, "spark"),
    "product with itself": (dask_bags.IN_ORDER["product with itself"], int, "dask"),
}
if sys.version_info < (3, 12):
    SENSITIVE["None in a key"] = (lambda xs: xs.distinct().count(), Place, "spark")
PROVED = {
    "broadcast": (destroyed_late, lambda xs: (xs.sum() * 3, xs.count()), int),
    "keyfunc": (
        lambda xs: xs.sortByKey(keyfunc=abs).keys().map(abs),
        lambda xs: xs.keys().map(abs).sortBy(abs),
        PAIR,
    ),
    "TypedDict": (
        lambda xs: xs.map(lambda s: {**s, "sku": ""}),
        lambda xs: xs.map(lambda s: {"shop": s["shop"], "sku": ""}),
        Stock,
    ),
    "named tuple": (lambda xs: xs.map(lambda x: x.amount), lambda xs: xs.values(), Order),
    "None in a tuple": (
        lambda xs: xs.distinct(),
        lambda xs: xs.distinct().distinct(),
        tuple[int, int | None],
    ),
}


@pytest.fixture
def attempt(monkeypatch):
    monkeypatch.setattr("flowlaw.proofs.goals.programs.THOROUGH", QUICK)  # gives up sooner
    return lambda kind: Attempt([as_input(kind)], "rounded", time.monotonic() + 120)


@pytest.mark.campaign
@pytest.mark.parametrize("name", DIFFERENT)
def test_a_difference_is_found_and_the_prover_alone_does_not_miss_it(name, attempt):
    left, right, kind, api = DIFFERENT[name]
    with pytest.raises(Unsupported):
        attempt(kind).equivalence(Job(left, api), Job(right, api))
    assert flowlaw.equivalent(left, right, kind, api=api, timeout=120).refuted


@pytest.mark.parametrize("name", SENSITIVE)
def test_dependence_on_the_layout_is_found_and_not_proved_away(name, attempt):
    program, kind, api = SENSITIVE[name]
    with pytest.raises(Unsupported):
        attempt(kind).independence(Job(program, api))
    assert flowlaw.partition_independent(program, kind, api=api, timeout=120).refuted


@pytest.mark.parametrize("name", PROVED)
def test_the_harmless_form_is_still_proved(name):
    verdict = flowlaw.equivalent(*PROVED[name], **FEW)
    assert verdict.proved, verdict


@pytest.mark.campaign
def test_a_union_of_datasets_placed_alike_keeps_keys_together():
    def without_shuffle(a, b):
        return a.partitionBy(3).union(b.partitionBy(3)).mapPartitions(local_sums)

    def with_shuffle(a, b):
        return a.union(b).reduceByKey(add)

    assert not flowlaw.equivalent(without_shuffle, with_shuffle, PAIR, PAIR, **FEW).refuted


def without_header(lines):
    return lines.mapPartitionsWithIndex(lambda i, part: islice(part, 1, None) if i == 0 else part)


def commonest(lines):
    return Counter(lines.flatMap(str.split).countByValue()).most_common(3)


@pytest.mark.parametrize("program", [without_header, commonest])
def test_a_text_file_is_split_only_as_spark_splits_it(program, save):
    lines = flowlaw.sample(save("to be or\nnot to be\nthat is it\n", "a.txt"))
    assert not flowlaw.partition_independent(program, lines, **FEW).refuted


@pytest.mark.campaign
def test_a_line_holds_no_newline(save):
    lines = flowlaw.sample(save("to be or\nnot to be\n", "a.txt"))
    stripped = lambda xs: xs.map(lambda line: line.rstrip("\n"))  # noqa: E731
    assert not flowlaw.equivalent(stripped, lambda xs: xs, lines, **FEW).refuted


def test_a_monoid_is_proved_only_for_all_that_it_can_give():
    small = flowlaw.dataset(int, where=lambda cost: 0 <= cost <= 100)
    assert flowlaw.monoid(add, small, zero=0, **FEW).proved
    verdict = flowlaw.monoid(lambda a, b: a + b if a + b <= 1000 else a, small, zero=0, **FEW)
    assert verdict.status == "tested" and "may be no element" in verdict.reason


def test_a_sort_before_a_dict_is_not_needless():
    def ranking(sales):
        return sales.sortBy(lambda sale: sale[0]).countByKey()

    suggested = flowlaw.rewrites(ranking, PAIR, timeout=120)
    assert "needless sort" not in [suggestion.rule for suggestion in suggested]


def test_beam_may_give_many_bundles_to_one_dofn(beam):
    class Buffer(beam.DoFn):
        def setup(self):
            self.rows = []

        def process(self, row):
            self.rows.append(row)

        def finish_bundle(self):
            yield from map(beam.window.GlobalWindows.windowed_value, self.rows)

    assert flowlaw.partition_independent(beam.ParDo(Buffer()), int, timeout=120).refuted


def test_beam_gives_no_proof_where_a_runner_may_differ(beam, attempt):
    def half(x: int) -> tuple[str, int]:
        return "all", x / 2

    def whole(x: int) -> tuple[str, int]:
        return "all", x // 2

    def grouped(make, read):
        return Job(beam.Map(make) | beam.GroupByKey() | beam.MapTuple(lambda k, xs: read(xs)))

    def without_first(xs):
        return xs | beam.Filter(lambda x, every: x != every[0], beam.pvalue.AsList(xs))

    assert attempt(int).independence(grouped(whole, sum)).method
    with pytest.raises(Unsupported, match="type hint"):
        attempt(int).independence(grouped(half, max))
    with pytest.raises(Unsupported, match="large group"):
        attempt(int).independence(grouped(whole, len))
    in_order = flowlaw.dataset(int, ordered=True)
    assert flowlaw.partition_independent(without_first, in_order, api="beam", timeout=120).refuted


def test_beam_gives_no_proof_where_an_int_may_outgrow_its_coder(beam):
    def at_once(ids):
        return ids | beam.Map(lambda x: x * 6364136223846793005 % 10)

    def in_two_steps(ids):
        return (
            ids | beam.Map(lambda x: x * 6364136223846793005) | "cut" >> beam.Map(lambda x: x % 10)
        )

    verdict = flowlaw.equivalent(at_once, in_two_steps, int, api="beam", timeout=3, examples=20)
    assert not verdict.proved
    assert "over 64 bits" in verdict.reason


def test_beam_takes_a_sum_of_bools_for_a_bool_and_so_cuts_it_in_a_shuffle(beam):
    def signs(xs):
        return xs | beam.Map(lambda x: (x > 0) + (x > 10))

    shuffled = flowlaw.equivalent(signs, lambda xs: signs(xs) | beam.Reshuffle(), int, api="beam")
    assert shuffled.refuted


def test_beam_hands_a_plain_callable_no_list_in_a_merge(beam):
    guarded = beam.CombinePerKey(lambda xs: sum(xs) if len(xs) > 0 else 0)
    verdict = flowlaw.equivalent(guarded, beam.CombinePerKey(sum), PAIR, **FEW)
    assert verdict.refuted and "has no len()" in str(verdict)


def test_a_tie_in_beams_top_is_explained_by_its_name(beam):
    verdict = flowlaw.partition_independent(beam.combiners.Top.PerKey(1, key=abs), PAIR, **FEW)
    assert verdict.refuted and "Top" in verdict.counterexample.law


@pytest.mark.parametrize(
    "look",
    [
        lambda xs: xs == [7],
        lambda xs: isinstance(xs, list),
        lambda xs: type(xs) is list,
        lambda xs: hasattr(xs, "sort"),
    ],
)
def test_a_group_of_beam_is_not_proved_to_be_no_list(beam, attempt, look):
    def job(f):
        return Job(beam.GroupByKey() | beam.MapTuple(lambda key, xs: f(xs)))

    with pytest.raises(Unsupported):
        attempt(PAIR).equivalence(job(look), job(lambda xs: False))
