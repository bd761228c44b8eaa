"""Hosts for callers whose datasets are real.

A returned dataset is computed at once, and handed back partition by partition. An error stays in
its partition, so that the caller's engine raises it when it reads that far.
"""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import cloudpickle

from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.engines.hosts import Host, substitute
from flowlaw.semantics.engines.parcels import classes_kept, users_modules_by_name
from flowlaw.semantics.engines.translation.backend import Distributed
from flowlaw.semantics.engines.translation.stages import Piece
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import is_ours
from flowlaw.spec.frontends.dask.graph import Item
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark import modules, values
from flowlaw.spec.frontends.spark.context import SparkContext
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.ir.dialect import DIALECTS
from flowlaw.spec.ir.plan import Function, Plan
from flowlaw.spec.jobs.job import DATASETS


class RealHost(Host, ABC):
    def __init__(self, engine: Engine[Any], handles: Sequence[Any], partitions: int = 1) -> None:
        """The driver's own records are cut into `partitions` pieces, unless the job says."""
        self._engine, self._datasets = engine, list(filter(engine.owns, handles))
        layout = Layout([[[]] * partitions] * max(len(self._datasets), 1))
        adopted = dict(enumerate(self._datasets))
        self._distributed = Distributed(engine, layout, adopted, DIALECTS[engine.name], writes=True)
        super().__init__(Session(self._distributed))

    @contextmanager
    def hosting(self, guest: Session) -> Iterator[None]:
        # The caller's records name their classes, so the job's functions must do the same.
        with closing(self._engine), classes_kept(), users_modules_by_name():
            yield

    def is_dataset(self, value: Any) -> bool:
        return self._engine.owns(value)

    def lend(self, dataset: Any, guest: Session, source: Plan) -> tuple[Dataset[Any], Plan]:
        index = next(i for i, known in enumerate(self._datasets) if known is dataset)
        return DATASETS[self._engine.name](guest, source), plan.Source(index, step=source.step)

    def dataset(self, returned: Dataset[Any], root: Plan, is_edited: bool) -> Any:
        pieces = self._distributed.pieces(root)
        return self._holding([(self.value(records), error) for records, error in pieces])

    def value(self, returned: Any) -> Any:
        return substitute(returned, _is_modelled, self._real)

    def _real(self, modelled: Any) -> Any:
        return self.value(list(modelled))

    @abstractmethod
    def _holding(self, pieces: list[Piece]) -> Any:
        """Return a real dataset with one partition for each piece."""


def _is_modelled(value: Any) -> bool:
    """Return whether `value` is our version of one of the engine's groups or rows."""
    is_collection = isinstance(value, Group | list | values.Row)
    return is_collection and is_ours(type(value).__module__)


def _reader() -> Callable[[Piece], Iterator[Any]]:
    """A nested function travels by value, so the workers need no flowlaw."""

    def read(piece: Any) -> Any:
        records, error = piece
        yield from records
        if error is not None:
            raise error

    return read


class SparkHost(RealHost):
    def __init__(self, handles: Sequence[Any]) -> None:
        import pyspark

        from flowlaw.semantics.engines.adapters.spark import SparkEngine

        engine = SparkEngine(next((x.context for x in handles if isinstance(x, pyspark.RDD)), None))
        self._context = engine.context
        super().__init__(engine, handles, self._context.defaultParallelism)

    @contextmanager
    def hosting(self, guest: Session) -> Iterator[None]:
        lent = SparkContext.of(guest)
        lent.getConf().setAll(self._context.getConf().getAll())
        for name in ("accumulator", "defaultParallelism", "defaultMinPartitions"):
            setattr(lent, name, getattr(self._context, name))
        with super().hosting(guest):
            try:
                yield
            except (modules.Py4JJavaError, modules.PythonException) as failure:
                self._holding([([], failure.__cause__)]).collect()  # raises Spark's own wrapper
                raise

    def placement(self, node: Plan) -> Function | None:
        from pyspark.rdd import portable_hash

        place: Function = portable_hash
        return place

    def lend(self, dataset: Any, guest: Session, source: Plan) -> tuple[Dataset[Any], Plan]:
        stand_in, root = super().lend(dataset, guest, source)
        if isinstance(stand_in, RDD) and (known := dataset.partitioner) is not None:
            place = None if known.partitionFunc is self.placement(root) else known.partitionFunc
            stand_in._with_placement(plan.Shuffle(known.numPartitions, place))
        return stand_in, root

    def argument(self, value: Any, guest: Session) -> Any:
        import pyspark

        if isinstance(value, pyspark.Broadcast):
            return values.Broadcast(value.value)
        context = SparkContext.of(guest)
        return context if isinstance(value, pyspark.SparkContext) else SparkSession(context)

    def dataset(self, returned: Any, root: Plan, is_edited: bool) -> Any:
        from pyspark.rdd import Partitioner

        rdd = super().dataset(returned, root, is_edited)
        if (placed := returned.partitioner) is not None and not is_edited:
            place: Any = placed.place or self.placement(root)
            rdd.partitioner = Partitioner(rdd.getNumPartitions(), place)
        if returned.name() is not None:
            rdd.setName(returned.name())
        return rdd.cache() if returned.is_cached else rdd

    def _real(self, modelled: Any) -> Any:
        from pyspark.resultiterable import ResultIterable
        from pyspark.sql import Row

        items = super()._real(modelled)
        if isinstance(modelled, values.Row):
            return Row(**dict(zip(modelled.asDict(), items, strict=True)))
        return ResultIterable(items)

    def _holding(self, pieces: list[Piece]) -> Any:
        import pyspark

        if not pieces:
            return self._context.emptyRDD()
        # Spark sends data with the plain pickler, which cannot send a local class.
        parcels = self._context.parallelize(map(pyspark.cloudpickle.dumps, pieces), len(pieces))
        return parcels.map(pyspark.cloudpickle.loads).flatMap(_reader())


class DaskHost(RealHost):
    def __init__(self, handles: Sequence[Any]) -> None:
        from flowlaw.semantics.engines.adapters.dask import DaskEngine

        super().__init__(DaskEngine(), handles)

    def placement(self, node: Plan) -> Function | None:
        from dask.base import tokenize

        return (lambda key: int(tokenize(key), 16)) if isinstance(node, plan.GroupByKey) else None

    def item(self, returned: Item[Any]) -> Any:
        import dask.bag

        piece: Piece
        try:
            piece = [self.value(returned.compute())], None
        except Exception as error:
            piece = [], error
        [records] = self._holding([piece]).to_delayed()
        return dask.bag.Item.from_delayed(records[0])

    def _holding(self, pieces: list[Piece]) -> Any:
        import dask.bag

        read = _reader()
        # As bytes, since Dask would search the records for tasks and keys.
        opened = dask.delayed(lambda parcel: list(read(cloudpickle.loads(parcel))))
        return dask.bag.from_delayed([opened(cloudpickle.dumps(piece)) for piece in pieces])


class BeamHost(RealHost):
    def __init__(self, handles: Sequence[Any]) -> None:
        from flowlaw.semantics.engines.adapters.beam import BeamEngine

        super().__init__(BeamEngine(), handles)

    def _holding(self, pieces: list[Piece]) -> Any:
        import apache_beam as beam

        label, read = f"flowlaw-{uuid.uuid4().hex}", _reader()
        created = beam.Create(list(map(cloudpickle.dumps, pieces)))
        opened = beam.FlatMap(lambda parcel: read(cloudpickle.loads(parcel)))
        parcels = self._datasets[0].pipeline | label >> created
        return parcels | f"{label}, read" >> opened.with_output_types(Any)


HOSTS: dict[str, Callable[[Sequence[Any]], Host]] = {
    "spark": SparkHost,
    "dask": DaskHost,
    "beam": BeamHost,
}
