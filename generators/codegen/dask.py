"""PySpark's calls as those of a Dask bag."""

from flowlaw.generators.codegen.chains import Chain
from flowlaw.generators.codegen.idioms import Idiom, spelled

_KEY = "lambda pair: pair[0]"
_COGROUP = '''\
def {name}(left, right):
    """Return (key, (left values, right values)) for each key of two bags of pairs."""
    tagged = {db}.concat(
        [
            left.map(lambda pair: (pair[0], True, pair[1])),
            right.map(lambda pair: (pair[0], False, pair[1])),
        ]
    )
    return tagged.groupby(lambda row: row[0]).starmap(
        lambda key, rows: (
            key,
            ([row[2] for row in rows if row[1]], [row[2] for row in rows if not row[1]]),
        )
    )'''


class Dask(Idiom):
    engine = "Dask"

    @property
    def _db(self) -> str:
        return self.names.imported("dask.bag", None, "db")

    def _on_pairs(self, chain: Chain, body: str, is_flat: bool = False, **functions: str) -> Chain:
        mapped = chain.then(f"starmap({spelled(f'lambda key, value: {body}', **functions)})")
        return mapped.then("flatten()") if is_flat else mapped

    def map(self, chain: Chain, f: str, preservesPartitioning: str = "") -> Chain:
        return chain.then(f"map({f})")

    def flatMap(self, chain: Chain, f: str, preservesPartitioning: str = "") -> Chain:
        return chain.then(f"map({f})", "flatten()")

    def mapPartitions(self, chain: Chain, f: str, preservesPartitioning: str = "") -> Chain:
        return chain.then(f"map_partitions({spelled('lambda part: list(f(iter(part)))', f=f)})")

    def filter(self, chain: Chain, f: str) -> Chain:
        return chain.then(f"filter({f})")

    def keys(self, chain: Chain) -> Chain:
        return chain.then("pluck(0)")

    def values(self, chain: Chain) -> Chain:
        return chain.then("pluck(1)")

    def distinct(self, chain: Chain, numPartitions: str = "") -> Chain:
        return chain.then("distinct()")

    def union(self, chain: Chain, other: str) -> Chain:
        return Chain(f"{self._db}.concat([{chain}, {other}])")

    def cartesian(self, chain: Chain, other: str) -> Chain:
        return chain.then(f"product({other})")

    def groupBy(self, chain: Chain, f: str, numPartitions: str = "") -> Chain:
        return chain.then(f"groupby({f})")

    def groupByKey(self, chain: Chain, numPartitions: str = "") -> Chain:
        return self._on_pairs(self.groupBy(chain, _KEY), "(key, [pair[1] for pair in value])")

    def cogroup(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        return Chain(f"{self.names.helper('cogroup', _COGROUP, db=self._db)}({chain}, {other})")

    def join(self, chain: Chain, other: str, numPartitions: str = "") -> Chain:
        """Dask joins only with one partition, and gives the right record first."""
        matches = chain.then(f"join({other}.repartition(1), {_KEY})")
        return matches.then("starmap(lambda right, left: (left[0], (left[1], right[1])))")

    def reduceByKey(self, chain: Chain, func: str, numPartitions: str = "") -> Chain:
        """`foldby` hands its function whole records."""
        merge = spelled("lambda a, b: (a[0], f(a[1], b[1]))", f=func)
        return chain.then(f"foldby({_KEY}, {merge})", "pluck(1)")

    def collect(self, chain: Chain) -> Chain:
        return chain.then("compute()")

    def count(self, chain: Chain) -> Chain:
        return chain.then("count()", "compute()")

    def sum(self, chain: Chain) -> Chain:
        return chain.then("sum()", "compute()")

    def max(self, chain: Chain) -> Chain:
        return chain.then("max()", "compute()")

    def min(self, chain: Chain) -> Chain:
        return chain.then("min()", "compute()")

    def reduce(self, chain: Chain, f: str) -> Chain:
        return chain.then(f"fold({f})", "compute()")

    def aggregate(self, chain: Chain, zeroValue: str, seqOp: str, combOp: str) -> Chain:
        """`fold` raises on a bag of several empty partitions, so the zero is added as a record."""
        states = self.map(chain, spelled("lambda record: f(zero, record)", f=seqOp, zero=zeroValue))
        return self.reduce(self.union(states, f"{self._db}.from_sequence([{zeroValue}])"), combOp)

    def fold(self, chain: Chain, zeroValue: str, op: str) -> Chain:
        return self.aggregate(chain, zeroValue, op, op)

    def top(self, chain: Chain, num: str, key: str = "") -> Chain:
        return chain.then(f"topk({num}{f', key={key}' * bool(key)})", "compute()")
