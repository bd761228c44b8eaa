"""Programs for each modelled transform of Beam. Each takes two PCollections of pairs."""

import dataclasses
import datetime
import decimal
import math
import re
import typing

from conftest import need

beam = need("apache_beam")
combiners, pvalue = beam.combiners, beam.pvalue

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


def partitioned_in_a_loop(xs, ys):
    parts = []
    for n in (1, 4):
        parts.append((xs | str(n) >> beam.Partition(lambda p, _: int(p[1] == n), 2))[1])  # noqa: B023
    return parts | beam.Flatten()


def hop(row):
    row["hops"] += 1
    return row["hops"]


def changed_by_two_branches(xs, ys):
    rows = xs | beam.Map(lambda p: {"hops": p[1]})
    return (rows | "a" >> beam.Map(hop), rows | "b" >> beam.Map(hop)) | beam.Flatten()


def one_dict_again(pair):
    row = {"key": pair[0]}
    for row["n"] in range(2):
        yield 0, row


def hinted(xs, hint, make):
    return xs | beam.Map(lambda p: make(p)).with_output_types(hint)


def halves(xs):
    return hinted(xs, tuple[str, int], lambda p: (p[0], p[1] / 2))


def sorted_groups(pairs):
    return pairs | beam.GroupByKey() | beam.MapTuple(lambda k, vs: (k, sorted(vs, key=repr)))


DAY = datetime.date(2024, 5, 1)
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
    "Partition in a loop": partitioned_in_a_loop,
    "one element for two branches": changed_by_two_branches,
    "one dict again": lambda xs, ys: sorted_groups(xs | beam.FlatMap(one_dict_again)),
    "a group read twice": lambda xs, ys: (
        xs | beam.GroupByKey() | beam.MapTuple(lambda k, vs: (k, sum(vs), max(vs)))
    ),
    "a side input read twice": lambda xs, ys: (
        ys | beam.Map(lambda p, s: sum(s) + max(s), pvalue.AsIter(numbers(xs)))
    ),
    "int hint": lambda xs, ys: sorted_groups(halves(xs)),
    "int hint without a shuffle": lambda xs, ys: halves(xs),
    "int hint in a combine": lambda xs, ys: halves(xs) | beam.CombinePerKey(max),
    "int hint in a join": lambda xs, ys: (
        (halves(xs), ys)
        | beam.CoGroupByKey()
        | beam.MapTuple(lambda k, groups: (k, sorted(groups[0])))
    ),
    "int hints in a join": lambda xs, ys: (
        (lambda both: (both, both))(halves(xs))
        | beam.CoGroupByKey()
        | beam.MapTuple(lambda k, groups: (k, sorted(groups[0])))
    ),
    "int hint in a side input": lambda xs, ys: (
        ys | beam.Map(lambda p, s: sorted(s), pvalue.AsList(halves(xs)))
    ),
    "int hint in Reshuffle": lambda xs, ys: halves(xs) | beam.Reshuffle(),
    "int hint in ReshufflePerKey": lambda xs, ys: (
        halves(xs) | beam.transforms.util.ReshufflePerKey()
    ),
    "int hint in Distinct": lambda xs, ys: halves(xs) | beam.Distinct(),
    "int hint in GroupBy": lambda xs, ys: (
        halves(xs) | beam.GroupBy(lambda p: p[0]) | beam.MapTuple(lambda k, ps: sorted(ps))
    ),
    "int hint of a key": lambda xs, ys: (
        hinted(xs, tuple[int, int], lambda p: (p[1] / 4, 1)) | beam.CombinePerKey(sum)
    ),
    "other hints": lambda xs, ys: sorted_groups(
        hinted(
            xs,
            tuple[str, tuple[float, bool, list[int], int | None, dict[str, int]]],
            lambda p: (p[0], (p[1], p[1], (0.5, True), p[1] / 2 or None, {"a": 1.5})),
        )
    ),
    "a named tuple under a hint": lambda xs, ys: sorted_groups(
        hinted(xs, tuple[int, tuple[str, int]], lambda p: (0, Place(*p)))
    ),
    "record keys": lambda xs, ys: (
        keyed(xs, Door(Place("a", 1), True), Door(Place("a", 1), 1), ("a", 1), Place("a", 1))
        | beam.GroupByKey()
    ),
    "Impulse": lambda xs, ys: xs.pipeline | beam.Impulse(),
    "Create from a generator": lambda xs, ys: xs.pipeline | beam.Create(x for x in (1, 2.5, None)),
    "Create from a dict": lambda xs, ys: xs.pipeline | beam.Create({"a": 1}),
    "Count.PerElement": lambda xs, ys: xs | combiners.Count.PerElement(),
    "Top.Of": lambda xs, ys: numbers(xs) | combiners.Top.Of(2, key=lambda x: -x, reverse=True),
    "ToSet": lambda xs, ys: numbers(xs) | combiners.ToSet() | beam.Map(sorted),
    "composite": lambda xs, ys: xs | beam.Keys() | (CountWords() | beam.KvSwap()),
}


# These may raise, so each needs a pipeline of its own.
RISKY = {
    "date keys": lambda xs, ys: keyed(xs, DAY, DAY, DAY - DAY) | beam.GroupByKey(),
    "frozenset keys": lambda xs, ys: keyed(xs, frozenset([1])) | beam.GroupByKey(),
    "Decimal keys": lambda xs, ys: keyed(xs, decimal.Decimal(1)) | beam.GroupByKey(),
    "None under an int hint": lambda xs, ys: sorted_groups(hinted(ys, tuple[str, int], tuple)),
    "int under a str hint": lambda xs, ys: sorted_groups(hinted(xs, tuple[str, str], tuple)),
    "a match in a shuffle": lambda xs, ys: (
        xs | beam.Map(lambda p: (0, re.match(".", p[0]))) | beam.GroupByKey() | beam.Keys()
    ),
    "a string from a DoFn": lambda xs, ys: xs | beam.ParDo(ReturnsKey()),
    "StopIteration": lambda xs, ys: xs | beam.Map(lambda p: next(iter(()))),
    "a singleton of many": lambda xs, ys: xs | beam.Map(lambda p, s: s, pvalue.AsSingleton(ys)),
    "no such partition": lambda xs, ys: (xs | beam.Partition(lambda p, n: p[1], 2))[0],
}
# The results of these rest on how records are cut into bundles, which Beam does not let one fix.
BY_BUNDLE = (
    *("bundle", "own output", "buffer", "zero", "fan-out", "global fan-out", "side of a combine"),
    *("lists", "GroupBy", "CoGroupByKey", "CoGroupByKey dict", "int hint of a key"),
)


def min_of_key(pair):
    return min(pair[0])
