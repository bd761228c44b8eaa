"""Jobs as they are written for PyFlink. `flowlaw.load` imports them."""

from pyflink.common import Time, Types, WatermarkStrategy
from pyflink.common.watermark_strategy import TimestampAssigner
from pyflink.datastream import (
    CoMapFunction,
    DataStream,
    KeyedProcessFunction,
    MapFunction,
    ProcessWindowFunction,
    RuntimeExecutionMode,
)
from pyflink.datastream.window import (
    EventTimeSessionWindows,
    SlidingEventTimeWindows,
    TumblingEventTimeWindows,
    TumblingProcessingTimeWindows,
)


def by_first(records):
    return records.key_by(lambda record: record[0])


def word_count(lines: DataStream):
    pair = Types.TUPLE([Types.STRING(), Types.INT()])
    ones = lines.flat_map(str.split).map(lambda word: (word, 1), pair)
    return by_first(ones).reduce(lambda a, b: (a[0], a[1] + b[1]))


def log_union(first: DataStream, second: DataStream):
    return first.union(second).filter(lambda line: "ERROR" in line)


class Sides(CoMapFunction):
    def map1(self, order):
        return order[0], "order", order[1]

    def map2(self, shop):
        return shop[0], "shop", shop[1]


class AllAtOnce(TimestampAssigner):
    def extract_timestamp(self, value, record_timestamp):
        return 0


class Matches(ProcessWindowFunction):
    def process(self, key, context, records):
        orders = [cents for _, side, cents in records if side == "order"]
        return [(x[2], cents) for x in records if x[1] == "shop" for cents in orders]


def in_minutes(records, assigner, offset=0):
    strategy = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(assigner)
    minutes = TumblingEventTimeWindows.of(Time.minutes(1), Time.seconds(offset))
    return by_first(records.assign_timestamps_and_watermarks(strategy)).window(minutes)


def revenue(orders: DataStream, shops: DataStream):
    both = orders.connect(shops).map(Sides())
    return by_first(in_minutes(both, AllAtOnce()).process(Matches())).sum(1)


class Seconds(TimestampAssigner):
    def extract_timestamp(self, value, record_timestamp):
        return value[1] * 1000


class Count(ProcessWindowFunction):
    def process(self, key, context, records):
        yield key, context.window().start // 1000, len(records)


def windowed_count(events: DataStream, offset=0):
    return in_minutes(events, Seconds(), offset).process(Count())


def sliding_count(events: DataStream, slide):
    strategy = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(Seconds())
    windows = SlidingEventTimeWindows.of(Time.minutes(1), Time.seconds(slide))
    return (
        by_first(events.assign_timestamps_and_watermarks(strategy)).window(windows).process(Count())
    )


def per_minute(words: DataStream, offset=0):
    minutes = TumblingEventTimeWindows.of(Time.minutes(1), Time.seconds(offset))
    ones = words.map(lambda word: (word, 1))
    return by_first(ones).window(minutes).reduce(lambda a, b: (a[0], a[1] + b[1]))


def per_session(words: DataStream, gap=60):
    sessions = EventTimeSessionWindows.with_gap(Time.seconds(gap))
    ones = words.map(lambda word: (word, 1))
    return by_first(ones).window(sessions).reduce(lambda a, b: (a[0], a[1] + b[1]))


def streaming(job):
    def program(records: DataStream):
        records.get_execution_environment().set_runtime_mode(RuntimeExecutionMode.STREAMING)
        return job(records)

    return program


class Remembering(MapFunction):
    def open(self, runtime_context):
        self.state = runtime_context.get_state(None)

    def map(self, value):
        return value


class Waiting(KeyedProcessFunction):
    def process_element(self, value, context):
        context.timer_service().register_event_time_timer(1)


REFUSED = {
    "keyed state": lambda xs: by_first(xs).map(Remembering()),
    "timers": lambda xs: by_first(xs).process(Waiting()),
    "ProcessingTime": lambda xs: TumblingProcessingTimeWindows.of(Time.seconds(1)),
    "trigger": lambda xs: by_first(xs).count_window(2).trigger(None),
}
