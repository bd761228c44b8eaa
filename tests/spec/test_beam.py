"""The Beam front end: against real Beam, and through the checks."""

import dataclasses
import datetime
import enum
import math
import os
import re
import sys
import time
import typing

import pytest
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
PAIRS = [("a", 1), ("b", 2), ("a", 4), ("a", 4), ("c", -3), ("a", 0)]
OTHERS = [("a", 7), ("d", None), ("b", 5)]


class Mean(beam.CombineFn):
    def create_accumulator(self):
        return 0, 0

    def add_input(self, accumulator, x):
        return accumulator[0] + x, accumulator[1] + 1

    def merge_accumulators(self, accumulators):
        sums, counts = zip(*accumulators)  # noqa: B905
        return sum(sums), sum(counts)

    def extract_output(self, accumulator):
        return accumulator[0] / accumulator[1] if accumulator[1] else None


class MeanOfMeans(Mean):
    def merge_accumulators(self, accumulators):
        means = [total / count for total, count in accumulators if count]
        return sum(means) / len(means), 1


class SumFrom(beam.CombineFn):
    def create_accumulator(self, start=100):
        return start

    def add_input(self, accumulator, x, start=100):
        return accumulator + x

    def merge_accumulators(self, accumulators, start=100):
        return sum(accumulators)

    def extract_output(self, accumulator, start=100):
        return accumulator


class Words(beam.DoFn):
    def setup(self):
        self.skipped = {"the"}

    def process(self, line):
        for word in line.split():
            if word not in self.skipped:
                yield word


class Signs(beam.DoFn):
    def process(self, pair, limit):
        yield pvalue.TaggedOutput("low", pair) if pair[1] < limit else pair
        yield pvalue.TaggedOutput("unread", 0)


class Batch(beam.DoFn):
    def start_bundle(self):
        self.size = 0

    def process(self, record):
        self.size += 1

    def finish_bundle(self):
        yield beam.window.GlobalWindows.windowed_value(self.size)


class Scaled(beam.DoFn):
    def setup(self):
        import math

        self.factor = math.factorial(3)

    def process(self, pair):
        return [pair[1] * self.factor]


class Metered(beam.DoFn):
    def __init__(self):
        self.records = beam.metrics.Metrics.counter("test", "records")

    def process(self, pair=beam.DoFn.ElementParam):
        self.records.inc()
        beam.metrics.Metrics.distribution("test", "values").update(pair[1])
        return [pair]


class ReturnsKey(beam.DoFn):
    def process(self, pair):
        return pair[0]


class Place(typing.NamedTuple):
    name: str
    floor: int


@dataclasses.dataclass(frozen=True)
class Door:
    place: Place
    is_open: bool


class CountWords(beam.PTransform):
    def expand(self, lines):
        return lines | beam.FlatMap(str.split) | combiners.Count.PerElement()


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def numbers(xs):
    return xs | beam.Values()


def nothing(xs):
    return numbers(xs) | beam.Filter(lambda x: False)


def keyed(xs, *keys):
    return xs.pipeline | beam.Create([None]) | beam.FlatMap(lambda _: [(k, 1) for k in keys])


def in_a_loop(xs, ys):
    xs = numbers(xs)
    for i in (1, 2, 3):
        xs = xs | f"round {i}" >> beam.Map(lambda v: v * 10 + i)  # noqa: B023
    return xs


def tagged(xs, ys):
    outputs = xs | beam.ParDo(Signs(), 2).with_outputs("low", "unread", main="rest")
    return (outputs.low | beam.Keys(), outputs.rest) | beam.Flatten()


def partitioned(xs, ys):
    even, odd = xs | beam.Partition(lambda pair, n: pair[1] % n, 2)
    return (even | beam.Keys(), odd) | beam.Flatten()


PROGRAMS = {
    "Map": lambda xs, ys: xs | beam.Map(lambda p, a, b: p[1] * a + b, 2, b=1),
    "MapTuple": lambda xs, ys: xs | beam.MapTuple(lambda k, v, n=0: (v + n, k), n=3),
    "FlatMap": lambda xs, ys: xs | beam.FlatMap(lambda p: None if p[1] < 2 else p[0] * 2),
    "FlatMapTuple": lambda xs, ys: xs | beam.FlatMapTuple(lambda k, v: [k] * v),
    "FlatMap alone": lambda xs, ys: xs | beam.FlatMap(),
    "Filter": lambda xs, ys: xs | beam.Filter(lambda p: p[1]) | beam.KvSwap(),
    "setup": lambda xs, ys: xs.pipeline | beam.Create(["the a b", "b"]) | beam.ParDo(Words()),
    "setup in tasks": lambda xs, ys: xs | beam.ParDo(Scaled()),
    "bundle": lambda xs, ys: xs | beam.ParDo(Batch()),
    "closure": in_a_loop,
    "tags": tagged,
    "Partition": partitioned,
    "WithKeys": lambda xs, ys: xs | beam.WithKeys(len) | "again" >> beam.WithKeys("k"),
    "GroupBy": lambda xs, ys: xs | beam.GroupBy(lambda p: p[1] > 1),
    "GroupBy fields": lambda xs, ys: xs | beam.GroupBy(k=min_of_key) | beam.Map(lambda p: p[0].k),
    "lists": lambda xs, ys: xs | beam.GroupByKey() | beam.MapTuple(lambda k, vs: vs[:1] + vs),
    "keys": lambda xs, ys: (
        keyed(xs, 1, 1.0, True, 0.0, -0.0, [1], (1,), [1], math.nan, math.nan, None, {"a": 1})
        | beam.GroupByKey()
    ),
    "keys in a bundle": lambda xs, ys: keyed(xs, 1.0, 1, True, "a") | beam.CombinePerKey(sum),
    "CoGroupByKey": lambda xs, ys: (xs, ys) | beam.CoGroupByKey(),
    "CoGroupByKey dict": lambda xs, ys: {"x": xs, "y": ys, 3: xs} | beam.CoGroupByKey(),
    "Flatten": lambda xs, ys: (xs, ys, xs) | beam.Flatten() | beam.Reshuffle(),
    "Distinct": lambda xs, ys: xs | beam.Distinct(),
    "max": lambda xs, ys: xs | beam.CombinePerKey(max),
    "own output": lambda xs, ys: xs | beam.CombinePerKey(lambda vs: sum(vs) + 100),
    "buffer": lambda xs, ys: (
        xs | beam.FlatMap(lambda p: range(p[1] * 3)) | beam.CombineGlobally(mean)
    ),
    "CombineFn": lambda xs, ys: xs | beam.CombinePerKey(Mean()),
    "zero": lambda xs, ys: xs | beam.CombinePerKey(SumFrom(), 1000),
    "fan-out": lambda xs, ys: xs | beam.CombinePerKey(SumFrom()).with_hot_key_fanout(2),
    "global fan-out": lambda xs, ys: numbers(xs) | beam.CombineGlobally(SumFrom()).with_fanout(2),
    "CombineValues": lambda xs, ys: xs | beam.GroupByKey() | beam.CombineValues(SumFrom()),
    "default": lambda xs, ys: nothing(xs) | beam.CombineGlobally(SumFrom()),
    "empty sum": lambda xs, ys: nothing(xs) | beam.CombineGlobally(sum),
    "no default": lambda xs, ys: nothing(xs) | beam.CombineGlobally(max).without_defaults(),
    "empty mean": lambda xs, ys: nothing(xs) | combiners.Mean.Globally(),
    "Mean": lambda xs, ys: xs | combiners.Mean.PerKey(),
    "Count": lambda xs, ys: xs | combiners.Count.PerKey() | combiners.Count.Globally(),
    "Top": lambda xs, ys: numbers(xs) | combiners.Top.Smallest(3),
    "Top by key": lambda xs, ys: xs | combiners.Top.PerKey(2, key=abs),
    "ToList": lambda xs, ys: xs | combiners.ToList() | beam.Map(sorted),
    "ToDict": lambda xs, ys: ys | combiners.ToDict() | beam.Map(lambda d: sorted(d.items())),
    "AsList": lambda xs, ys: xs | beam.Map(lambda p, s: len(s), pvalue.AsList(ys)),
    "AsIter": lambda xs, ys: (
        xs | beam.Filter(lambda p, s: p[0] in s, s=pvalue.AsIter(ys | beam.Keys()))
    ),
    "AsDict": lambda xs, ys: xs | beam.Map(lambda p, s: s.get(p[0]), pvalue.AsDict(ys)),
    "AsMultiMap": lambda xs, ys: ys | beam.Map(lambda p, s: sorted(s[p[0]]), pvalue.AsMultiMap(xs)),
    "empty AsIter": lambda xs, ys: xs | beam.Map(lambda p, s: bool(s), pvalue.AsIter(nothing(xs))),
    "global window": lambda xs, ys: (
        xs | beam.WindowInto(beam.window.GlobalWindows()) | beam.ParDo(Metered())
    ),
    "AsSingleton": lambda xs, ys: (
        ys | beam.Map(lambda p, s: s, pvalue.AsSingleton(nothing(xs), default_value=9))
    ),
    "unread singleton": lambda xs, ys: (
        nothing(xs) | beam.Map(lambda p, s: s, pvalue.AsSingleton(ys))
    ),
    "view": lambda xs, ys: (
        ys | beam.Map(lambda p, s: s, numbers(xs) | beam.CombineGlobally(sum).as_singleton_view())
    ),
    "side of a combine": lambda xs, ys: (
        xs | beam.CombinePerKey(SumFrom(), pvalue.AsSingleton(ys | combiners.Count.Globally()))
    ),
    "composite": lambda xs, ys: xs | beam.Keys() | (CountWords() | beam.KvSwap()),
}


def min_of_key(pair):
    return min(pair[0])


@pytest.fixture(scope="module")
def on_real_beam(tmp_path_factory):
    """All programs run as one pipeline, with each input in one bundle."""
    path = str(tmp_path_factory.mktemp("beam") / "records")

    def save(record, name):
        with open(path, "ab") as file:
            file.write(repr((name, repr(record))).encode() + b"\n")

    options = beam.options.pipeline_options.PipelineOptions([])
    with beam.Pipeline("FnApiRunner", options) as pipeline:
        start = pipeline | beam.Impulse()
        inputs = [
            start | f"input {i}" >> beam.FlatMap(lambda _, x: x, data).with_output_types(typing.Any)
            for i, data in enumerate((PAIRS, OTHERS))
        ]
        for name, program in PROGRAMS.items():
            whole = beam.ptransform_fn(lambda both, program=program: program(*both))
            tuple(inputs) | name >> whole() | f"save {name}" >> beam.Map(save, name)
    with open(path) as file:
        return [eval(line) for line in file]


@pytest.mark.parametrize("name", PROGRAMS)
def test_result_is_that_of_real_beam(name, on_real_beam):
    job, expected = Job(PROGRAMS[name], "beam"), [text for n, text in on_real_beam if n == name]
    for engine in ("reference", "numpy"):
        assert sorted(map(repr, flowlaw.run(job, PAIRS, OTHERS, engine=engine))) == sorted(expected)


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


REFUSED = {
    "windows": lambda xs: xs | beam.WindowInto(beam.window.FixedWindows(60)),
    "state": lambda xs: xs | beam.ParDo(Stateful()),
    "TimestampParam": lambda xs: xs | beam.Map(lambda x, t=beam.DoFn.TimestampParam: t),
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
