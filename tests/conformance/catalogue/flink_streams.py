"""Programs for each modelled method of PyFlink. Each takes two streams of pairs.

`flowlaw.load` imports this file with the stand-ins, and tests/benchmarks/engines.py with PyFlink.
"""

from pyflink.common import Duration, Row, RowKind, Time, Types, WatermarkStrategy
from pyflink.common.watermark_strategy import TimestampAssigner
from pyflink.datastream import functions as base
from pyflink.datastream import window as windows
from pyflink.datastream.connectors.number_seq import NumberSequenceSource

PAIRS = [("a", 7), ("b", 1), ("a", -2), ("a", 12), ("a", 3), ("b", 5)]
OTHERS = [("a", 4), ("c", 9)]
PAIR = Types.TUPLE([Types.STRING(), Types.INT()])
NAMED = Types.ROW_NAMED(["word", "count"], [Types.STRING(), Types.LONG()])
WIDE = Types.TUPLE(
    [
        *(Types.BYTE(), Types.SHORT(), Types.FLOAT(), Types.DOUBLE(), Types.BOOLEAN()),
        *(Types.LIST(Types.INT()), Types.MAP(Types.STRING(), Types.DOUBLE())),
        Types.ROW([Types.INT(), Types.STRING()]),
    ]
)


def wide(pair):
    return pair[1], 2, 0.1, pair[1], 1, [1, 2], {"x": 1e10}, Row(1, None), "one too many"


class Scaled(base.MapFunction):
    def open(self, runtime_context):
        self.factor = 3
        runtime_context.get_metrics_group().counter("opened").inc()

    def map(self, pair):
        return pair[0], pair[1] * self.factor


class Twice(base.FlatMapFunction):
    def flat_map(self, pair):
        yield from (pair, pair)


class Positive(base.FilterFunction):
    def filter(self, pair):
        return max(pair[1], 0)


class First(base.KeySelector):
    def get_key(self, pair):
        return pair[0]


class Digits(base.ReduceFunction):
    """It shows the order of its values."""

    def reduce(self, a, b):
        return a[0], a[1] * 100 + b[1]


class Mean(base.AggregateFunction):
    def create_accumulator(self):
        return 0, 0

    def add(self, pair, total):
        return total[0] + pair[1], total[1] + 1

    def get_result(self, total):
        return total[0] / total[1]

    def merge(self, a, b):
        return a[0] + b[0], a[1] + b[1]


class Second(TimestampAssigner):
    def extract_timestamp(self, pair, record_timestamp):
        return pair[1]


class Later(TimestampAssigner):
    def extract_timestamp(self, pair, record_timestamp):
        return record_timestamp + 1


class OwnGap(windows.SessionWindowTimeGapExtractor):
    def extract(self, pair):
        return abs(pair[1]) + 1


class WithTime(base.ProcessFunction):
    def process_element(self, value, context):
        yield value, context.timestamp()


class WithKey(base.KeyedProcessFunction):
    def process_element(self, value, context):
        return [(context.get_current_key(), value)] if value[1] > 1 else None


class Shown(base.ProcessWindowFunction):
    def process(self, key, context, elements):
        yield key, repr(context.window()), context.window().max_timestamp(), list(elements)


class Applied(base.WindowFunction):
    def apply(self, key, window, inputs):
        return [(key, repr(window), len(inputs), inputs[0])]


class ShownAll(base.ProcessAllWindowFunction):
    def process(self, context, elements):
        yield context.window().start, context.window().end, list(elements)


class AppliedAll(base.AllWindowFunction):
    def apply(self, window, inputs):
        yield window.end, list(inputs)


class Sides(base.CoMapFunction):
    def map1(self, pair):
        return ("left", pair) if pair[1] > 0 else None

    def map2(self, pair):
        return "right", pair


class FlatSides(base.CoFlatMapFunction):
    def flat_map1(self, pair):
        return [pair[0]] * 2

    def flat_map2(self, pair):
        return None if pair[0] == "a" else [pair[1]]


class KeyedSides(base.KeyedCoProcessFunction):
    def process_element1(self, pair, context):
        yield 1, context.get_current_key(), pair

    def process_element2(self, pair, context):
        yield 2, context.get_current_key(), pair


class PlainSides(base.CoProcessFunction):
    def process_element1(self, pair, context):
        yield pair[0]

    def process_element2(self, pair, context):
        yield pair[1]


def keyed(pairs):
    return pairs.key_by(lambda pair: pair[0])


def timed(pairs, assigner=Second, strategy=WatermarkStrategy.for_monotonous_timestamps):
    return pairs.assign_timestamps_and_watermarks(strategy().with_timestamp_assigner(assigner()))


def patient():
    strategy = WatermarkStrategy.for_bounded_out_of_orderness(Duration.of_seconds(5))
    return strategy.with_idleness(Duration.of_minutes(1))


def tumbling(size, offset=0):
    return windows.TumblingEventTimeWindows.of(Time.milliseconds(size), Time.milliseconds(offset))


def sessions(pairs):
    gap = windows.EventTimeSessionWindows.with_gap(Time.milliseconds(4))
    return keyed(pairs).window(gap).aggregate(Mean(), Shown())


def changed(row):
    row["count"] += 1
    row.set_row_kind(RowKind.UPDATE_AFTER)
    return row, row.as_dict(), str(row.get_row_kind()), "word" in row, len(row), Row(1) == Row(1)


def captured_at_once(xs, ys):
    for digit in (1, 2):
        xs = xs.map(lambda pair: (pair[0], pair[1] * 10 + digit))  # noqa: B023
    return xs


def own_sources(xs, ys):
    environment = xs.get_execution_environment()
    numbers = environment.from_source(
        NumberSequenceSource(1, 3), WatermarkStrategy.no_watermarks(), "n"
    )
    return numbers.map(str).union(environment.from_collection([("a", 1)], NAMED).map(repr))


IN_BATCH_MODE = {
    "functions": lambda xs, ys: xs.map(Scaled()).flat_map(Twice()).filter(Positive()),
    "callables": lambda xs, ys: xs.flat_map(lambda p: p[0] * 2).map(str.upper).name("upper"),
    "captured at once": captured_at_once,
    "own sources": own_sources,
    "moves": lambda xs, ys: xs.union(ys, ys).rebalance().map(list).shuffle().map(tuple).rescale(),
    "coders": lambda xs, ys: xs.map(wide, WIDE).rebalance(),
    "no coder in a chain": lambda xs, ys: xs.map(lambda p: [2**40], PAIR).map(len).forward(),
    "project": lambda xs, ys: xs.map(tuple, PAIR).project(1, 0),
    "rows": lambda xs, ys: (
        xs.map(lambda p: Row(count=p[1], word=p[0]), NAMED)
        .key_by(lambda row: row.word, Types.STRING())
        .sum("count")
        .map(changed)
    ),
    "keys": lambda xs, ys: keyed(
        ys.flat_map(lambda _: [(1, 1), (1.0, 1), (None, 1), ([1], 1), ((1,), 1), (-0.0, 1)])
    ).sum(1),
    "keyed steps": lambda xs, ys: xs.key_by(First()).process(WithKey()),
    "min": lambda xs, ys: keyed(timed(xs).map(lambda p: (p[0], -p[1], p[1]))).min(1),
    "max": lambda xs, ys: keyed(timed(xs).map(lambda p: [p[0], p[1], p[1]])).max(1),
    "min_by": lambda xs, ys: keyed(timed(xs).map(lambda p: (p[0], p[1] % 2, p[1]))).min_by(1),
    "max_by": lambda xs, ys: xs.map(lambda p: p[1]).key_by(lambda n: n % 2).max_by(),
    "reduce in time order": lambda xs, ys: keyed(timed(xs)).reduce(Digits()).process(WithTime()),
    "no timestamp": lambda xs, ys: ys.process(WithTime()),
    "timestamps again": lambda xs, ys: timed(timed(ys), Later, patient).process(WithTime()),
    "tumbling of one key": lambda xs, ys: (
        timed(xs).key_by(len).window(tumbling(8, -1)).process(Shown()).process(WithTime())
    ),
    "sessions of one key": lambda xs, ys: sessions(timed(xs.filter(lambda p: p[0] == "a"))),
    "counted": lambda xs, ys: (
        keyed(timed(xs)).count_window(3, 1).process(Shown()).process(WithTime())
    ),
    "all": lambda xs, ys: timed(xs).window_all(tumbling(5)).process(ShownAll()),
    "all counted": lambda xs, ys: (
        timed(xs).window_all(windows.CountTumblingWindowAssigner.of(4)).aggregate(Mean())
    ),
    "all reduced": lambda xs, ys: timed(xs).window_all(tumbling(6)).reduce(Digits(), AppliedAll()),
    "co-map": lambda xs, ys: xs.connect(ys).map(Sides()),
    "co-flat-map": lambda xs, ys: xs.connect(ys).flat_map(FlatSides()),
    "co-process": lambda xs, ys: xs.connect(ys).process(PlainSides()),
    "keyed co-process": lambda xs, ys: (
        xs.connect(ys).key_by(First(), lambda p: p[0] * 2).process(KeyedSides())
    ),
}
# With several keys, these hang or lose windows in a batch job whose Python runs in a process.
IN_THREAD_MODE = {
    "tumbling": lambda xs, ys: keyed(timed(xs)).window(tumbling(8, -1)).process(Shown()),
    "sliding": lambda xs, ys: (
        keyed(timed(xs))
        .window(windows.SlidingEventTimeWindows.of(Time.milliseconds(5), Time.milliseconds(2)))
        .allowed_lateness(3)
        .reduce(Digits(), Applied())
    ),
    "sessions": lambda xs, ys: sessions(timed(xs)),
    "own gaps": lambda xs, ys: (
        keyed(timed(xs))
        .window(windows.EventTimeSessionWindows.with_dynamic_gap(OwnGap()))
        .apply(Applied())
    ),
}
IN_STREAMING_MODE = {
    "running totals": lambda xs, ys: keyed(timed(xs)).sum(1).process(WithTime()),
    "counted as they come": lambda xs, ys: keyed(timed(xs)).count_window(2).reduce(Digits()),
    "windows as they come": lambda xs, ys: (
        keyed(timed(xs, strategy=WatermarkStrategy.no_watermarks))
        .window(tumbling(10))
        .process(Shown())
    ),
    "sessions as they come": lambda xs, ys: sessions(
        timed(xs, strategy=WatermarkStrategy.no_watermarks)
    ),
}
RAISING = {
    "None between tasks": lambda xs, ys: xs.map(lambda _: None).rebalance(),
    "too large": lambda xs, ys: xs.map(lambda p: 2**31, Types.INT()).rebalance(),
    "no timestamps": lambda xs, ys: keyed(xs).window(tumbling(5)).reduce(Digits()),
    "two types": lambda xs, ys: xs.map(tuple, PAIR).union(ys.map(tuple)),
}
