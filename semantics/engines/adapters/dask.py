"""Runs a plan on `dask.bag`.

Records travel as pickled bytes. Dask's local schedulers hand one object to every reader, so a
function that updates its record would otherwise change other branches and later runs.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from operator import itemgetter
from pickle import loads
from typing import Any

import dask.bag
from cloudpickle import dumps
from dask.base import get_scheduler

from flowlaw.semantics.engines.engine import Engine
from flowlaw.spec.ir.plan import Function


class DaskEngine(Engine[Any]):
    name = "dask"

    def __init__(self, handle: Any = None) -> None:
        # A bag's own default starts processes, which import the user's script again.
        self.scheduler = handle or get_scheduler() or "sync"
        self._most_partitions = 1

    def owns(self, value: Any) -> bool:
        return isinstance(value, dask.bag.Bag)

    def adopt(self, native: Any) -> Any:
        self._most_partitions = max(self._most_partitions, native.npartitions)
        return _each_partition(native, partial(map, dumps))

    def numbered(self, native: Any) -> tuple[int, Any]:
        self._most_partitions = max(self._most_partitions, native.npartitions)
        number = dask.delayed(lambda index, records: [dumps((index, list(records)))])
        blocks = [number(index, part) for index, part in enumerate(native.to_delayed())]
        return native.npartitions, dask.bag.from_delayed(blocks)

    def distribute(self, partitions: Sequence[Sequence[Any]]) -> Any:
        packed = [dumps(list(partition)) for partition in partitions] or [dumps([])]
        self._most_partitions = max(self._most_partitions, len(packed))
        return self.flat_map(dask.bag.from_sequence(packed, partition_size=1), iter)

    def flat_map(self, data: Any, function: Callable[[Any], Iterable[Any]]) -> Any:
        def apply(records: Iterable[bytes]) -> Iterator[bytes]:
            for record in records:
                for output in function(loads(record)):
                    yield dumps(output)

        return _each_partition(data, apply)

    def union(self, left: Any, right: Any) -> Any:
        return dask.bag.concat([left, right])

    def fold_by_key(
        self, pairs: Any, zero: Callable[[], Any], add: Function, merge: Function
    ) -> Any:
        def fold(records: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
            totals: dict[int, Any] = {}
            for key, value in map(loads, records):
                totals[key] = add(totals[key] if key in totals else zero(), value)
            for key, total in totals.items():
                yield key, dumps(total)

        def finish(groups: Iterable[tuple[int, list[tuple[int, bytes]]]]) -> Iterator[bytes]:
            for key, totals in groups:
                yield dumps((key, reduce(merge, (loads(total) for _, total in totals))))

        totals = _each_partition(pairs, fold)
        if totals.npartitions > self._most_partitions:  # unions in a loop keep adding partitions
            totals = totals.repartition(npartitions=self._most_partitions)
        # `foldby` would gather every key in one partition.
        return _each_partition(totals.groupby(itemgetter(0), shuffle="tasks"), finish)

    def collect(self, data: Any) -> list[Any]:
        return [loads(record) for record in data.compute(scheduler=self.scheduler)]


def _each_partition(bag: Any, generate: Callable[[Any], Iterator[Any]]) -> Any:
    """Dask takes a `StopIteration` for the end of a partition. A generator makes it an error."""
    return bag.map_partitions(lambda records: list(generate(records)))
