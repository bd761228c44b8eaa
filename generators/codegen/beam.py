"""PySpark's calls as Beam's transforms."""

from collections import Counter

from flowlaw.generators.codegen.chains import Chain
from flowlaw.generators.codegen.idioms import Idiom, built_in_for, spelled
from flowlaw.generators.codegen.values import Names, Unprintable

_REDUCE = '''\
class {name}({beam}.CombineFn):
    """Reduces with a function of two values. The accumulator is None before the first."""

    def __init__(self, function):
        self.function = function

    def create_accumulator(self):
        return None

    def add_input(self, total, value):
        return value if total is None else self.function(total, value)

    def merge_accumulators(self, totals):
        merged = None
        for total in totals:
            merged = merged if total is None else self.add_input(merged, total)
        return merged

    def extract_output(self, total):
        return total'''


class Beam(Idiom):
    engine, link = "Beam", " | "

    def __init__(self, names: Names, is_brief: bool) -> None:
        super().__init__(names, is_brief)
        self.uses: Counter[str] = Counter()  # of each transform, since no two may share a label

    @property
    def _beam(self) -> str:
        return self.names.imported("apache_beam", None, "beam")

    def _apply(self, chain: Chain, transform: str, *arguments: str) -> Chain:
        self.uses[transform] += 1
        label = f"{transform} {self.uses[transform]}"
        if rounds := "".join(f", round {{{counter}}}" for counter in self.counters):
            label = f"f{label + rounds!r} >> "
        else:
            label = f"{label!r} >> " * (self.uses[transform] > 1)
        return chain.then(f"{label}{self._beam}.{transform}({', '.join(arguments)})")

    def _on_pairs(self, chain: Chain, body: str, is_flat: bool = False, **functions: str) -> Chain:
        f = spelled(f"lambda key, value: {body}", **functions)
        return self._apply(chain, "FlatMapTuple" if is_flat else "MapTuple", f)

    def _together(self, chain: Chain, other: str, transform: str) -> Chain:
        return self._apply(Chain(f"({chain}, {other})", link=self.link), transform)

    def map(self, chain: Chain, f: str, preservesPartitioning: str = "") -> Chain:
        return self._apply(chain, "Map", f)

    def flatMap(self, chain: Chain, f: str, preservesPartitioning: str = "") -> Chain:
        return self._apply(chain, "FlatMap", f)

    def filter(self, chain: Chain, f: str) -> Chain:
        return self._apply(chain, "Filter", f)

    def keys(self, chain: Chain) -> Chain:
        return self._apply(chain, "Keys")

    def values(self, chain: Chain) -> Chain:
        return self._apply(chain, "Values")

    def distinct(self, chain: Chain, numPartitions: str = "") -> Chain:
        return self._apply(chain, "Distinct")

    def union(self, chain: Chain, other: str) -> Chain:
        return self._together(chain, other, "Flatten")

    def cogroup(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        return self._together(chain, other, "CoGroupByKey")

    def groupByKey(self, chain: Chain, numPartitions: str = "") -> Chain:
        groups = self._apply(chain, "GroupByKey")
        # A large group is only an iterable, which has no length.
        return groups if self.is_brief else self.mapValues(groups, "list")

    def reduceByKey(self, chain: Chain, func: str, numPartitions: str = "") -> Chain:
        combiner = built_in_for(func) if self.is_brief else None
        combiner = combiner or f"{self.names.helper('Reduce', _REDUCE, beam=self._beam)}({func})"
        return self._apply(chain, "CombinePerKey", combiner)

    def collect(self, chain: Chain) -> Chain:
        return chain

    def count(self, chain: Chain, *_arguments: str) -> Chain:
        raise Unprintable("a Beam pipeline hands no value to its driver")

    sum = min = max = reduce = fold = aggregate = take = top = count
