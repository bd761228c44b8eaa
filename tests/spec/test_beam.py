"""The Beam front end: against real Beam, and through the checks."""

import datetime
import enum
import os
import re
import sys
import time
import typing

import pytest
from conformance.catalogue.beam_transforms import (
    PAIRS,
    CountWords,
    Door,
    Mean,
    MeanOfMeans,
    Metered,
    Place,
    ReturnsKey,
    Scaled,
    Signs,
    SumFrom,
    Words,
    mean,
)
from conftest import need

import flowlaw
from flowlaw import FlowlawError
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.smt.solver import SURFACE
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

beam = need("apache_beam")
combiners, pvalue = beam.combiners, beam.pvalue
pytestmark = pytest.mark.engine

PAIR = tuple[str, int]


def spark_count(lines):
    return lines.flatMap(str.split).map(lambda w: (w, 1)).reduceByKey(lambda a, b: a + b)


def by_combine(lines: beam.PCollection[str]):
    return (
        lines
        | beam.FlatMap(lambda line: line.split())
        | "pair" >> beam.Map(lambda word: (word, 1))
        | beam.CombinePerKey(sum)
    )


def by_group(lines: "beam.PCollection[str]"):
    ones = lines | beam.FlatMap(str.split) | beam.Map(lambda word: (word, 1))
    return ones | beam.GroupByKey() | beam.MapTuple(lambda word, ns: (word, sum(ns)))


def by_dofn(lines: beam.PCollection[str]):
    return lines | beam.ParDo(Words())


def join(xs: beam.PCollection[PAIR], ys: beam.PCollection[PAIR]):
    return (
        {"x": xs, "y": ys}
        | beam.CoGroupByKey()
        | beam.FlatMapTuple(lambda k, g: [(k, (x, y)) for x in g["x"] for y in g["y"]])
    )


def known(xs: beam.PCollection[PAIR], ys: beam.PCollection[PAIR]):
    return xs | beam.Filter(lambda p, keys: p[0] in keys, pvalue.AsList(ys | beam.Keys()))


def spark_known(xs, ys):
    keys = set(ys.keys().collect())
    return xs.filter(lambda p: p[0] in keys)


def looked_up(xs: beam.PCollection[PAIR], ys: beam.PCollection[PAIR]):
    return xs | beam.FlatMapTuple(
        lambda k, x, s=None: [(k, (x, y)) for y in s[k]], pvalue.AsMultiMap(ys)
    )


def spark_mean(xs):
    return xs.groupByKey().mapValues(lambda vs: sum(vs) / len(vs))


def high(xs: beam.PCollection[PAIR]):
    return (xs | beam.ParDo(Signs(), 2).with_outputs("low", main="rest")).rest


def odd(xs: beam.PCollection[int]):
    return (xs | beam.Partition(lambda x, n: x % n, 2))[1]


EQUIVALENT = {
    "CombinePerKey": (spark_count, by_combine, str),
    "Count.PerElement": (spark_count, CountWords(), str),
    "GroupByKey": (spark_count, by_group, str),
    "DoFn": (lambda xs: xs.flatMap(str.split).filter(lambda w: w != "the"), by_dofn, str),
    "join": (lambda xs, ys: xs.join(ys), join, PAIR, PAIR),
    "groups": (lambda xs: xs.groupByKey(), beam.GroupByKey(), tuple[Door, int]),
    "CombineFn": (spark_mean, beam.CombinePerKey(Mean()), PAIR),
    "Mean": (spark_mean, combiners.Mean.PerKey(), PAIR),
    "side input": (spark_known, known, PAIR, PAIR),
    "Distinct": (lambda xs: xs.distinct(), beam.Distinct(), tuple[bool, int]),
    "tags": (lambda xs: xs.filter(lambda p: p[1] >= 2), high, PAIR),
    "Partition": (lambda xs: xs.filter(lambda x: x % 2 == 1), odd, int),
    "globally": (
        beam.Map(lambda x: 1) | beam.CombineGlobally(sum),
        combiners.Count.Globally(),
        int,
    ),
    "callable": (lambda xs: xs.reduceByKey(max), beam.CombinePerKey(lambda vs: max(vs)), PAIR),
    "AsMultiMap": (lambda xs, ys: xs.join(ys), looked_up, PAIR, PAIR),
    "Top": (
        lambda xs: xs.groupByKey().mapValues(lambda vs: sorted(vs)[:2]),
        combiners.Top.SmallestPerKey(2),
        PAIR,
    ),
    "CombineValues": (spark_mean, beam.GroupByKey() | beam.CombineValues(Mean()), PAIR),
    "metrics": (lambda xs: xs, beam.ParDo(Metered()), PAIR),
}


@pytest.mark.parametrize("name", EQUIVALENT)
def test_ports_are_proved(name):
    verdict = flowlaw.equivalent(*EQUIVALENT[name], timeout=60, examples=20)
    assert verdict.proved, verdict


def test_port_that_loses_duplicates_is_refuted():
    port = beam.FlatMap(str.split) | beam.Distinct() | combiners.Count.PerElement()
    assert flowlaw.equivalent(spark_count, port, str, timeout=60).refuted


@pytest.mark.parametrize("fn", [mean, MeanOfMeans(), SumFrom()], ids=["mean", "means", "zero"])
def test_bad_combiners_depend_on_the_layout(fn):
    assert flowlaw.partition_independent(beam.CombinePerKey(fn), PAIR, timeout=60).refuted


def test_keys_that_only_python_finds_equal():
    keys = beam.Map(lambda x: (x > 0 if x % 2 else x, 1))
    assert flowlaw.partition_independent(keys | beam.CombinePerKey(sum), int, timeout=60).refuted
    assert flowlaw.equivalent(
        lambda xs: xs.map(lambda x: (x > 0 if x % 2 else x, 1)).groupByKey(),
        keys | beam.GroupByKey(),
        int,
        timeout=60,
    ).refuted
    with pytest.raises(FlowlawError, match="unhashable"):
        flowlaw.run(beam.CombinePerKey(sum), [([1], 1)])


class MergesFour(SumFrom):
    def merge_accumulators(self, accumulators, start=100):
        return sum(accumulators) if len(accumulators) <= 4 else accumulators[0]


def up_to_forty(values):
    return sum(values) if len(values) <= 40 else 0


class MergesTwo(SumFrom):
    def merge_accumulators(self, accumulators, start=100):
        return sum(accumulators) if len(accumulators) <= 2 else accumulators[0]


class AddsFirst(SumFrom):
    def add_inputs(self, accumulator, xs, start=100):
        return accumulator + xs[0]


def by_environment(xs: beam.PCollection[int]):
    return xs | beam.Map(abs) if os.environ.get("ABSOLUTE") else xs


def by_the_clock(xs: beam.PCollection[int]):
    def is_sunday():
        return datetime.datetime.today().weekday() == 6

    return xs | beam.Map(abs) if is_sunday() else xs


NOT_PROVABLE = {
    "clock": (by_the_clock, int),
    "accumulators at once": (beam.GroupByKey() | beam.CombineValues(MergesTwo(), 0), PAIR),
    "add_inputs": (beam.GroupByKey() | beam.CombineValues(AddsFirst(), 0), PAIR),
    "plain callable": (beam.GroupByKey() | beam.CombineValues(up_to_forty), PAIR),
    "environment": (by_environment, int),
    "as bytes": (beam.GroupByKey(), tuple[float, int]),
    "several accumulators": (beam.CombinePerKey(MergesFour(), 0), PAIR),
    "its own results": (beam.CombinePerKey(up_to_forty), PAIR),
    "setup": (beam.ParDo(Scaled()), PAIR),
    "differ": (
        beam.Map(lambda p: (Place(*p) if p[1] else p, 1)) | beam.CombinePerKey(sum),
        PAIR,
    ),
}


@pytest.mark.parametrize("reason", NOT_PROVABLE)
def test_what_is_not_modelled_is_not_proved(reason, monkeypatch):
    monkeypatch.setattr("flowlaw.proofs.folds.bundles.THOROUGH", SURFACE)  # gives up sooner
    program, kind = NOT_PROVABLE[reason]
    with pytest.raises(Unsupported, match=reason):
        Attempt([as_input(kind)], "real", time.monotonic() + 120).independence(Job(program))


def test_values_that_come_grouped_can_be_combined():
    assert flowlaw.run(beam.CombineValues(Mean()), [("a", [1, 2])]) == [("a", 1.5)]


@pytest.mark.parametrize(
    "fn", [combiners.MeanCombineFn(), combiners.ToSetCombineFn(), combiners.TopCombineFn(1)]
)
def test_some_combiners_raise_on_a_key_without_values(fn):
    with pytest.raises((AssertionError, TypeError, ValueError)):
        fn.merge_accumulators([])
    with pytest.raises(FlowlawError, match="no values"):
        flowlaw.run(beam.CombineValues(fn), [("a", [])])


class Tag(enum.StrEnum):
    ODD = "odd"


@pytest.mark.parametrize(
    "holds",
    [
        lambda x: isinstance(pvalue.TaggedOutput("odd", x), pvalue.TaggedOutput),
        lambda x: pvalue.TaggedOutput(Tag.ODD, x).tag == "odd",
    ],
)
def test_a_tagged_output_is_lifted_as_what_it_is(holds):
    attempt = Attempt([as_input(int)], "real", time.monotonic() + 120)
    kept = Job(lambda xs: xs | beam.Filter(holds), "beam")
    assert attempt.equivalence(Job(lambda xs: xs), kept).method


class Above(beam.DoFn):
    def __init__(self, limit):
        super().__init__()
        self.limit = limit

    def process(self, x):
        return [x] if x > self.limit else []


class AboveUnlessSeven(Above):
    def __init__(self, limit):
        self.limit = limit
        self.limit = 0 if self.limit == 7 else self.limit


class AboveUnlessRestored(Above):
    def __setstate__(self, state):
        self.limit = state["limit"] + 1


class AboveByProperty(Above):
    @property
    def process(self):
        return (lambda x: [x]) if self.limit * 2 == 14 else super().process


def by_a_step_that_is_looked_into(xs, n):
    step = beam.Filter(exceeds, n)
    return xs if step.args[0] * 2 == 14 else xs | step


def exceeds(x: int, limit: int):
    return x > limit


def by_helpers(xs, n):
    def is_large(x):
        return x > n

    def keep(x, test=is_large):
        return test(x)

    return xs | "keep" >> beam.Filter(keep)


def by_a_helper_that_runs_now(xs, n):
    def is_large(x):
        return x > n

    return xs | beam.Filter(is_large) if is_large(7) else xs


HANDED_ON = {
    "closure": lambda xs, n: xs | beam.Filter(lambda x: x > n),
    "keyword": lambda xs, n: xs | beam.Filter(exceeds, limit=n),
    "DoFn": lambda xs, n: xs | beam.ParDo(Above(n)),
    "helpers": by_helpers,
}
LOOKED_AT = {
    "branch": lambda xs, n: xs if n == 7 else xs | beam.Filter(exceeds, n),
    "expression": lambda xs, n: xs | beam.Filter(exceeds, 0 if n == 7 else n),
    "default": lambda xs, n: xs | beam.Filter(lambda x, m=(n == 7): x > n or m),
    "constructor": lambda xs, n: xs | beam.ParDo(AboveUnlessSeven(n)),
    "called lambda": lambda xs, n: xs | beam.Filter((lambda: n == 7 and bool)() or exceeds, n),
    "helper": by_a_helper_that_runs_now,
    "pickling": lambda xs, n: xs | beam.ParDo(AboveUnlessRestored(n)),
    "property": lambda xs, n: xs | beam.ParDo(AboveByProperty(n)),
    "step": by_a_step_that_is_looked_into,
    "view": lambda xs, n: xs | beam.CombineGlobally(SumFrom(), n).as_singleton_view(),
}


@pytest.fixture
def prove_filter(monkeypatch):
    monkeypatch.setattr("flowlaw.proofs.goals.programs.THOROUGH", SURFACE)  # gives up sooner

    def prove(program, kind=int, spark=lambda xs, n: xs.filter(lambda x: x > n)):
        attempt = Attempt([as_input(int), flowlaw.param(kind)], "real", time.monotonic() + 120)
        return attempt.equivalence(Job(spark), Job(program, "beam"))

    return prove


@pytest.mark.parametrize("name", HANDED_ON)
def test_a_plain_argument_that_is_only_handed_on_is_proved(name, prove_filter):
    assert prove_filter(HANDED_ON[name]).method
    with pytest.raises(Unsupported):
        prove_filter(HANDED_ON[name], spark=lambda xs, n: xs.filter(lambda x: x > 0))


@pytest.mark.parametrize("name", LOOKED_AT)
def test_a_plain_argument_that_shapes_the_pipeline_is_not_proved(name, prove_filter):
    with pytest.raises(Unsupported, match="may shape the pipeline"):
        prove_filter(LOOKED_AT[name])


def test_each_value_of_a_choice_builds_its_own_pipeline(prove_filter):
    assert prove_filter(LOOKED_AT["branch"], typing.Literal[1, 2, 3]).method
    assert prove_filter(LOOKED_AT["branch"], bool).method
    with pytest.raises(Unsupported, match="solver"):
        prove_filter(LOOKED_AT["branch"], typing.Literal[1, 7, 3])


def with_side(function, view):
    return lambda xs: xs | beam.Map(function, view(xs))


@pytest.mark.parametrize(
    ("program", "error"),
    [
        (lambda xs: xs | beam.ParDo(ReturnsKey()), "must not return a str"),
        (with_side(lambda p, side: len(side), pvalue.AsIter), "has no len"),
        (with_side(lambda p, side: side.get(p[0]), pvalue.AsMultiMap), "no attribute 'get'"),
    ],
)
def test_what_beam_rejects_raises(program, error):
    with pytest.raises(FlowlawError, match=error):
        flowlaw.run(program, PAIRS, api="beam")


def test_unused_branches_run():
    def program(xs: beam.PCollection[int]):
        _ = xs | beam.Map(lambda x: 1 // x)
        return xs

    assert flowlaw.equivalent(lambda xs: xs, program, int, timeout=60).refuted


def test_graph_is_built_once_for_each_plain_argument():
    calls = []

    def program(xs: beam.PCollection[int], n: int):
        calls.append(n)
        return {"more": xs | beam.Map(lambda x: x + n), "same": xs}

    captured = flowlaw.capture(program, timeout=60)
    assert flowlaw.run(captured, [1], 5) == {"more": [6], "same": [1]}
    assert flowlaw.run(captured, [2], 7) == {"more": [9], "same": [2]}
    flowlaw.run(captured, [3], 5)
    assert calls.count(5) == 1


def test_steps_have_beams_names_and_the_users_lines():
    captured = flowlaw.capture(by_combine, timeout=60)
    first = by_combine.__code__.co_firstlineno
    steps = re.findall(r"(\w+) +\S+:(\d+)", str(captured))
    assert [(name, int(line) - first) for name, line in steps] == [
        ("lines", 0),
        ("FlatMap", 3),
        ("Map", 4),
        ("CombinePerKey", 5),
    ]
    assert captured.net().check("well_formed").proved


class Stateful(beam.DoFn):
    SEEN = beam.transforms.userstate.BagStateSpec("seen", beam.coders.VarIntCoder())

    def process(self, pair, seen=beam.DoFn.StateParam(SEEN)):  # noqa: B008
        yield pair


MINUTES, Always = beam.window.FixedWindows(60), beam.trigger.Always
DISCARDING = beam.trigger.AccumulationMode.DISCARDING
REFUSED = {
    "trigger Always": lambda xs: xs | beam.WindowInto(MINUTES, Always(), DISCARDING),
    "state": lambda xs: xs | beam.ParDo(Stateful()),
    "PaneInfoParam": lambda xs: xs | beam.Map(lambda x, t=beam.DoFn.PaneInfoParam: t),
    "WriteToText": lambda xs: xs | beam.io.WriteToText("out"),
    "ReadFromText": lambda xs: xs.pipeline | beam.io.ReadFromText("no such file"),
    "must not run": lambda xs: xs.pipeline.run(),
    "returns no PCollection": lambda xs: None,
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_feature_and_the_line(name):
    with pytest.raises(FlowlawError, match=name) as refusal:
        flowlaw.partition_independent(REFUSED[name], PAIR, api="beam", timeout=60)
    assert refusal.value.where.line == REFUSED[name].__code__.co_firstlineno


def test_missing_beam_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam", None)
    with pytest.raises(FlowlawError, match=r'^[^\n]*pip install "\.\[beam\]"[^\n]*$'):
        flowlaw.run(by_group, ["a"])


def whole_half(x: int) -> int:
    return x / 2


def user_of(line: str) -> str:
    return line[5:] if line.startswith("user=") else None


def twice(x) -> typing.Iterable[int]:
    return x, x


class Reading(typing.NamedTuple):
    degrees: int


beam.coders.registry.register_coder(Reading, beam.coders.RowCoder)


def stamped(xs):
    xs = xs | beam.Map(lambda x: beam.window.TimestampedValue(x, x / 7))
    return xs | beam.Map(lambda x, at=beam.DoFn.TimestampParam: at.micros)


@pytest.mark.parametrize(
    ("program", "element"),
    [
        (lambda xs: xs | beam.Map(whole_half) | combiners.Top.Of(2), int),
        (lambda xs: xs | beam.Map(user_of) | beam.Filter(lambda u: u is not None), str),
        (lambda xs: xs | beam.Map(lambda p: p[0] + p[1]), tuple[bool, bool]),
        (stamped, int),
        (lambda xs: xs | beam.Map(twice), int),
        (lambda xs: xs | beam.Map(lambda x: Reading(x / 2)).with_output_types(Reading), int),
    ],
)
def test_what_a_coder_may_change_between_two_steps_is_not_proved(program, element):
    job, inputs = Job(program, "beam"), [as_input(element)]
    job.prepare(inputs)
    with pytest.raises(Unsupported, match="coder may"):
        Attempt(inputs, "real", time.monotonic() + 60).independence(job)
