"""Stand-ins for the functions of `dask` and `dask.bag`, under the names that a job gave them."""

import contextlib
import functools
import math
from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.dask import cluster, files, tasks
from flowlaw.spec.frontends.dask.arguments import known
from flowlaw.spec.frontends.dask.bag import DaskBag, bags_among, require_bag
from flowlaw.spec.frontends.dask.graph import Collection, Item, computed_together, on_driver
from flowlaw.spec.frontends.dataset import Session, lowering
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Function
from flowlaw.spec.python.redirection import Redirection


class _Functions:
    shared_with_tasks = True

    @property
    def _session(self) -> Session:
        return RUNNING.get()

    def _records(self, records: Any, count: int | None) -> DaskBag[Any]:
        outline = plan.Records(records, count, step=self._session.step("from_sequence"))
        return DaskBag(self._session, outline)._bag(outline, count)

    @lowering
    def _together(self, values: Any) -> None:
        computed_together(self._session, values)

    @lowering
    def from_sequence(
        self, seq: Any, partition_size: int | None = None, npartitions: int | None = None
    ) -> DaskBag[Any]:
        records = on_driver(self._session, list, seq)
        size, count = known(partition_size), known(npartitions)
        if not all(x is None or x > 0 for x in (size, count)):
            raise ValueError("partition_size and npartitions must be positive")
        if self._session.backend.lifter is not None:  # its proofs hold however the records are cut
            return self._records(records, 1 if count == 1 and size is None else None)
        size = size or _partition_size(len(records), count)
        parts = [records[i : i + size] for i in range(0, len(records), size)] or [[]]
        return self._records(parts, len(parts)).flatten()

    @lowering
    def read_text(
        self,
        urlpath: Any,
        blocksize: Any = None,
        compression: Any = "infer",
        encoding: str = "utf-8",
        errors: str = "strict",
        linedelimiter: str | None = None,
        collection: bool = True,
        storage_options: Any = None,
        files_per_partition: int | None = None,
        include_path: bool = False,
    ) -> DaskBag[Any]:
        files.require_plain(
            "read_text",
            encoding,
            compression=compression not in ("infer", "gzip", None),
            linedelimiter=linedelimiter not in (None, "\n"),
            collection=not collection,
            files_per_partition=files_per_partition not in (None, 1),
        )
        session = self._session
        lines = files.lines_of(session.backend, urlpath, include_path, session.step("read_text"))
        return DaskBag(session, lines)

    @lowering
    def range(self, n: int, npartitions: int) -> DaskBag[int]:
        size = known(n) // known(npartitions) if npartitions else 0
        if size < 1:
            raise ValueError("db.range needs at least one number for each partition")
        cuts = [*range(0, size * npartitions, size), n]
        parts = tuple(map(range, cuts, cuts[1:]))
        return self._records(on_driver(self._session, list, parts), npartitions).flatten()

    @lowering
    def concat(self, bags: Any) -> DaskBag[Any]:
        listed = on_driver(self._session, tuple, bags)
        if not isinstance(listed, tuple):
            raise TypeError("the number of bags depends on the data")
        if not listed:
            return self.from_sequence(())
        return functools.reduce(_followed_by, map(require_bag, listed))

    @lowering
    def zip(self, *bags: Any) -> DaskBag[Any]:
        first, *others = map(require_bag, bags)
        return first._beside(others)._narrow(plan.FlatMap, tasks.zipped)

    @lowering
    def map(self, func: Function, *args: Any, **kwargs: Any) -> DaskBag[Any]:
        first = _first_bag(args, kwargs)
        if args and isinstance(args[0], DaskBag):
            return first.map(func, *args[1:], **kwargs)
        return first._map_together(func, args, kwargs)

    @lowering
    def map_partitions(self, func: Function, *args: Any, **kwargs: Any) -> DaskBag[Any]:
        first = _first_bag(args, kwargs)
        if args and isinstance(args[0], DaskBag):
            return first.map_partitions(func, *args[1:], **kwargs)
        return first._map_partitions_together(func, args, kwargs)


def _partition_size(length: int, count: int | None) -> int:
    if length <= 100:
        return max(1, math.ceil(length / count)) if count else 1
    return max(1, length // count) if count else math.ceil(math.sqrt(length) / 10)


def _followed_by(a: DaskBag[Any], b: DaskBag[Any]) -> DaskBag[Any]:
    both = plan.Union(a._base, b._base, step=a._step)
    return a._bag(both, a._count and b._count and a._count + b._count)


def _first_bag(args: Sequence[Any], kwargs: dict[str, Any]) -> DaskBag[Any]:
    if not (bags := bags_among(args, kwargs)):
        raise ValueError("at least one argument must be a bag")
    return bags[0]


def _throughout(value: Any, change: Function, traverse: bool) -> Any:
    if isinstance(value, Collection):
        return change(value)
    if traverse and isinstance(value, dict):
        return {key: _throughout(part, change, True) for key, part in value.items()}
    if traverse and isinstance(value, list):
        return [_throughout(part, change, True) for part in value]
    if traverse and isinstance(value, tuple):
        parts = [_throughout(part, change, True) for part in value]
        return tuple(parts) if type(value) is tuple else type(value)(*parts)
    return value


def compute(*args: Any, traverse: bool = True, **_scheduling: Any) -> tuple[Any, ...]:
    _functions._together(args)
    try:
        return tuple([_throughout(x, lambda lazy: lazy.compute(), traverse) for x in args])
    finally:
        _functions._together(())


def persist(*args: Any, traverse: bool = True, **_scheduling: Any) -> tuple[Any, ...]:
    return tuple([_throughout(x, lambda lazy: lazy.persist(), traverse) for x in args])


def _configure(*_settings: Any, **_named: Any) -> contextlib.nullcontext[None]:
    return contextlib.nullcontext()


class _Module(ModuleType):
    """A module of Dask. What it lacks may be imported, but not called."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Module(f"{self.__name__}.{name}")

    def __call__(self, *_arguments: Any, **_keywords: Any) -> Any:
        raise Refused(f"{self.__name__} cannot be modelled: only bags and text files are")


def _module(name: str, **members: Any) -> _Module:
    module = _Module(name)
    vars(module).update(members, __all__=list(members))
    return module


_functions = _Functions()
_OF_BAGS = {"Bag": DaskBag, "Item": Item, "compute": compute}
_OF_BAGS |= {"to_textfiles": DaskBag.to_textfiles} | {
    name: getattr(_functions, name)
    for name, member in vars(_Functions).items()
    if hasattr(member, "lowers") and not name.startswith("_")
}
_OF_CORE = _OF_BAGS | {f"bag_{name}": _OF_BAGS[name] for name in ("map", "range", "zip")}
_OF_CLUSTERS = {
    "Client": cluster.Client,
    **dict.fromkeys(("LocalCluster", "performance_report"), cluster.Scheduling),
    **dict.fromkeys(("progress", "wait"), cluster.nothing),
}
_DASK = _module(
    "dask",
    compute=compute,
    persist=persist,
    base=_module("dask.base", compute=compute, persist=persist),
    bag=_module("dask.bag", core=_module("dask.bag.core", **_OF_CORE), **_OF_BAGS),
    config=_module("dask.config", set=_configure),
    distributed=_module("dask.distributed", **_OF_CLUSTERS),
    diagnostics=_module("dask.diagnostics", ProgressBar=cluster.Scheduling),
)


def _named(path: str) -> Any:
    return functools.reduce(getattr, path.split(".")[1:], _DASK)


def _stand_in(value: Any) -> Any:
    """Return what takes the place of one of Dask's modules, functions or classes, or None."""
    if isinstance(value, ModuleType):
        path = getattr(value, "__name__", "")
    elif isinstance(value, FunctionType | type):
        path = f"{value.__module__}.{value.__name__}"
    else:
        return None
    return _named(path) if path == "dask" or path.startswith(("dask.bag", "dask.base")) else None


def _imported(path: str) -> Any:
    return _named(f"dask.{path}" if path.startswith("distributed") else path)


IMPORTS = Redirection(("dask", "distributed"), _imported, _stand_in)
