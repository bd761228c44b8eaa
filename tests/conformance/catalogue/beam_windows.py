"""Programs for Beam's windows and timestamps. Each takes the PCollections of `beam_transforms`."""

from conformance.catalogue.beam_transforms import Mean, beam, combiners, pvalue

window = beam.window


def timed(pairs, windows=None, **settings):
    """A pair's number gives its second, after 1970. The label tells the two inputs apart."""
    label = pairs.producer.full_label.rpartition("/")[2]
    stamped = pairs | f"time {label}" >> beam.Map(
        lambda p: window.TimestampedValue(p, 24 + (p[1] or 0))
    )
    return stamped | f"cut {label}" >> beam.WindowInto(
        windows or window.GlobalWindows(), **settings
    )


def with_time(value, time=beam.DoFn.TimestampParam, own=beam.DoFn.WindowParam):
    return value, time, repr(own)


def shown(records):
    return records | "shown" >> beam.Map(with_time)


def sorted_groups(groups):
    return groups | beam.MapTuple(lambda key, sides: (key, [sorted(x, key=repr) for x in sides]))


class Bounds(beam.DoFn):
    def process(self, pair, factor, own=beam.DoFn.WindowParam):
        yield pair, int(own.start) * factor, float(own.end), own.max_timestamp().micros
        yield pvalue.TaggedOutput("late", window.TimestampedValue(pair, own.end + 0.5))


class Sizes(beam.DoFn):
    def start_bundle(self):
        self.size = 0

    def process(self, pair):
        self.size += 1
        yield pair[0]

    def finish_bundle(self):
        yield beam.utils.windowed_value.WindowedValue("end", 1, [window.IntervalWindow(0, 3)])


def tagged(xs, ys):
    main, late = timed(xs, window.FixedWindows(3)) | beam.ParDo(Bounds(), 2).with_outputs(
        "late", main="main"
    )
    return shown((main, late) | beam.Flatten())


def with_side(main, side):
    def program(xs, ys):
        others = pvalue.AsList(timed(ys, side) | beam.Keys())
        return timed(xs, main) | beam.Map(lambda pair, keys: (pair, sorted(keys)), others)

    return program


def share_of_the_window(xs, ys):
    numbers = timed(xs, window.FixedWindows(3)) | beam.Values()
    total = numbers | beam.CombineGlobally(sum).as_singleton_view()
    return numbers | beam.Map(lambda number, total: (number, total), total=total)


def again(xs, ys):
    counts = timed(xs, window.Sessions(2)) | combiners.Count.PerKey()
    return shown(counts | beam.WindowInto(window.FixedWindows(6)) | beam.CombinePerKey(max))


WINDOWED = {
    "no timestamps": lambda xs, ys: shown(xs.pipeline | beam.Create([1])),
    "fixed": lambda xs, ys: shown(timed(xs, window.FixedWindows(3, 1)) | beam.CombinePerKey(sum)),
    "sliding": lambda xs, ys: shown(
        timed(xs, window.SlidingWindows(5, 2, 1), allowed_lateness=9)
        | beam.GroupByKey()
        | beam.MapTuple(lambda key, values: (key, sorted(values)))
    ),
    "sliding with holes": lambda xs, ys: shown(timed(xs, window.SlidingWindows(1, 4))),
    "sessions": lambda xs, ys: shown(timed(xs, window.Sessions(3)) | beam.CombinePerKey(Mean())),
    "sessions of two inputs": lambda xs, ys: shown(
        sorted_groups((timed(xs, gap := window.Sessions(4)), timed(ys, gap)) | beam.CoGroupByKey())
    ),
    "windows of two inputs": lambda xs, ys: shown(
        sorted_groups((timed(xs, w := window.FixedWindows(8)), timed(ys, w)) | beam.CoGroupByKey())
    ),
    "windows again": again,
    "distinct in windows": lambda xs, ys: shown(
        timed(xs, window.FixedWindows(4)) | beam.Keys() | beam.Reshuffle() | beam.Distinct()
    ),
    "top in windows": lambda xs, ys: shown(
        timed(xs, window.FixedWindows(4)) | combiners.Top.Of(2).without_defaults()
    ),
    "a callable in windows": lambda xs, ys: shown(
        timed(xs, window.FixedWindows(4))
        | beam.CombinePerKey(lambda values: max(values)).with_hot_key_fanout(2)
    ),
    "grouped globally": lambda xs, ys: shown(timed(xs) | combiners.Count.PerKey()),
    "a default": lambda xs, ys: shown(timed(xs) | combiners.Count.Globally()),
    "stamped in windows": lambda xs, ys: shown(
        timed(xs, window.SlidingWindows(4, 2))
        | beam.Filter(lambda pair, time=beam.DoFn.TimestampParam: time > 25)
        | beam.MapTuple(lambda key, number: window.TimestampedValue(key, 3 + number / 8))
    ),
    "tags in windows": tagged,
    "parts in windows": lambda xs, ys: shown(
        (timed(xs, window.FixedWindows(2)) | beam.Partition(lambda pair, n: pair[1] % n, 2))[1]
    ),
    "bundles in windows": lambda xs, ys: (
        shown(timed(xs, window.FixedWindows(3)) | beam.ParDo(Sizes()))
        | beam.Map(repr)
        | beam.WindowInto(window.GlobalWindows())
        | beam.Distinct()
    ),
    "a side in fixed windows": with_side(window.FixedWindows(2), window.FixedWindows(6)),
    "a side in sliding windows": with_side(window.FixedWindows(1), window.SlidingWindows(6, 2)),
    "a global side": with_side(window.Sessions(2), None),
    "a windowed singleton": share_of_the_window,
}
