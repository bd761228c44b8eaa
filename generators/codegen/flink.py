"""PySpark's calls as those of a PyFlink DataStream."""

from flowlaw.generators.codegen.chains import Chain
from flowlaw.generators.codegen.idioms import Idiom, spelled
from flowlaw.generators.codegen.values import Unprintable

_MODULES = {
    "Time": "pyflink.common",
    "WatermarkStrategy": "pyflink.common",
    "TimestampAssigner": "pyflink.common.watermark_strategy",
    "WindowFunction": "pyflink.datastream",
    "TumblingEventTimeWindows": "pyflink.datastream.window",
}
_SAME_TIME = """\
class {name}({TimestampAssigner}):
    def extract_timestamp(self, value, record_timestamp):
        return 0"""
_GATHER = """\
class {name}({WindowFunction}):
    def apply(self, key, window, pairs):
        yield key, [pair[1] for pair in pairs]"""
_GROUP_BY_KEY = '''\
def {name}(pairs):
    """Return (key, values) for each key. Only a window has all values, so all share one."""
    strategy = {WatermarkStrategy}.no_watermarks().with_timestamp_assigner({SameTime}())
    return (
        pairs.assign_timestamps_and_watermarks(strategy)
        .key_by(lambda pair: pair[0])
        .window({TumblingEventTimeWindows}.of({Time}.days(1)))
        .apply({Gather}())
    )'''


class Flink(Idiom):
    engine = "Flink"
    remark = "Run it in RuntimeExecutionMode.BATCH. A streaming reduce emits each partial result."

    def map(self, chain: Chain, f: str, preservesPartitioning: str = "") -> Chain:
        return chain.then(f"map({f})")

    def flatMap(self, chain: Chain, f: str, preservesPartitioning: str = "") -> Chain:
        return chain.then(f"flat_map({f})")

    def filter(self, chain: Chain, f: str) -> Chain:
        return chain.then(f"filter({f})")

    def union(self, chain: Chain, other: str) -> Chain:
        return chain.then(f"union({other})")

    def reduceByKey(self, chain: Chain, func: str, numPartitions: str = "") -> Chain:
        merge = spelled("lambda a, b: (a[0], f(a[1], b[1]))", f=func)
        return chain.then("key_by(lambda pair: pair[0])", f"reduce({merge})")

    def groupByKey(self, chain: Chain, numPartitions: str = "") -> Chain:
        names = self.names
        parts = {name: names.imported(module, name) for name, module in _MODULES.items()}
        parts["SameTime"] = names.helper("SameTime", _SAME_TIME, **parts)
        parts["Gather"] = names.helper("Gather", _GATHER, **parts)
        return Chain(f"{names.helper('group_by_key', _GROUP_BY_KEY, **parts)}({chain})")

    def cogroup(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        left = self._on_pairs(chain, "(key, (True, value))")
        right = self._on_pairs(Chain(other), "(key, (False, value))")
        sides = "[x for is_left, x in value if is_left], [x for is_left, x in value if not is_left]"
        return self._on_pairs(self.groupByKey(self.union(left, str(right))), f"(key, ({sides}))")

    def collect(self, chain: Chain) -> Chain:
        return chain

    def count(self, chain: Chain, *_arguments: str) -> Chain:
        raise Unprintable("a DataStream hands no value to its driver")

    sum = min = max = reduce = fold = aggregate = take = top = count
