"""Lets a job run on its caller's own datasets, and gives the caller datasets of the same kind."""

import copy
import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from flowlaw.semantics.engines.registry import home_of
from flowlaw.spec.frontends.dask.graph import Item
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import SparkContext
from flowlaw.spec.ir.backend import Backend
from flowlaw.spec.ir.plan import Function, Plan

_REAL_HANDLES = {"RDD", "SparkContext", "SparkSession", "Broadcast", "Bag", "PCollection"}


class Host:
    """A caller whose datasets are stand-ins already. Subclasses serve the real engines."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @property
    def backend(self) -> Backend:
        return self.session.backend

    @property
    def slices(self) -> int | None:
        """The number of pieces that the caller's context cuts records into, if it has its own."""
        return getattr(self.session, "slices", None)

    @contextmanager
    def hosting(self, guest: Session) -> Iterator[None]:
        """Surround one call, in which the job's own steps are made in `guest`."""
        own, lent = SparkContext.of(self.session), SparkContext.of(guest)
        lent.getConf().setAll(own.getConf().getAll())
        lent.defaultParallelism = own.defaultParallelism
        if (folder := own.getCheckpointDir()) is not None:
            lent.setCheckpointDir(folder)
        yield

    def placement(self, node: Plan) -> Function | None:
        """Return the hash by which the caller's engine places the keys of `node`, if not ours."""
        return None

    def is_dataset(self, value: Any) -> bool:
        return isinstance(value, Dataset) and not isinstance(value, Item)

    def lend(self, dataset: Any, guest: Session, source: Plan) -> tuple[Dataset[Any], Plan]:
        """Return the job's stand-in for `dataset`, and the plan that its `source` stands for."""
        return _moved(dataset, guest, source), dataset._build()

    def argument(self, value: Any, guest: Session) -> Any:
        """Return what the job gets for a context or a broadcast."""
        if isinstance(value, SparkSession):
            return SparkSession(SparkContext.of(guest))
        return SparkContext.of(guest) if isinstance(value, SparkContext) else value

    def dataset(self, returned: Dataset[Any], root: Plan, is_edited: bool) -> Any:
        """Return the caller's dataset for one that the job returned, and whose plan is `root`."""
        result = _moved(returned, self.session, root)
        for claim in ("_placed", "_count") if is_edited else ():  # an edit may move the records
            vars(result).pop(claim, None)
        return result

    def item(self, returned: Item[Any]) -> Any:
        """Return what the caller gets for one of Dask's lazy values."""
        return returned

    def value(self, returned: Any) -> Any:
        """Return what the caller gets for a result that is no dataset."""
        return returned


def _moved(dataset: Dataset[Any], session: Session, root: Plan) -> Dataset[Any]:
    """Return `root` as a dataset with the partitioner, name and storage level of `dataset`."""
    moved = type(dataset)(session, root)
    outlines = ("_if_last", "_best")  # Dask's other ways to compute the old plan
    kept = {name: value for name, value in vars(dataset).items() if name not in outlines}
    vars(moved).update(kept | vars(moved))
    return moved


def is_handle(value: Any) -> bool:
    """Return whether `value` is a dataset, context or broadcast that a job needs a stand-in for."""
    if isinstance(value, Dataset | SparkContext | SparkSession):
        return True
    names = (cls.__name__ for cls in type(value).__mro__)
    return not _REAL_HANDLES.isdisjoint(names) and home_of(value) is not None


def substitute(value: Any, is_wanted: Callable[[Any], bool], new: Callable[[Any], Any]) -> Any:
    """Return `value` with the wanted parts replaced. A container without any stays itself."""
    if is_wanted(value):
        return new(value)
    parts: dict[Any, Any]
    if isinstance(value, tuple | list):
        parts = dict(enumerate(value))
    elif isinstance(value, dict):
        parts = value
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = {x.name: getattr(value, x.name, None) for x in dataclasses.fields(value)}
    else:
        return value
    after = {key: substitute(part, is_wanted, new) for key, part in parts.items()}
    if all(after[key] is part for key, part in parts.items()):
        return value
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(after.values())
    clone = copy.copy(value)
    put: Any = type(value).__setitem__ if isinstance(value, list | dict) else object.__setattr__
    for key, part in after.items():
        put(clone, key, part)
    return clone
