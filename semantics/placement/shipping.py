"""Copies of functions and records, as they are when they reach another process."""

import copy
import functools
import io
import marshal
import pickle
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle

from flowlaw.spec.python.captures import ATOMS, CODE, Reach, is_copied, reach

T = TypeVar("T")
# Functions that came to this interpreter by value, but that a worker could import.
IMPORTABLE_ELSEWHERE: set[types.FunctionType] = set()
_CACHED_FUNCTION = type(functools.cache(len))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles within this process: code stays shared, and the state behind it is copied."""

    def __init__(self, file: io.BytesIO, importable_too: bool) -> None:
        super().__init__(file)
        self.shared: list[Any] = []
        self.importable_too = importable_too

    def persistent_id(self, item: Any) -> int | None:
        cls = type(item)
        if cls in ATOMS:
            return None
        if (
            isinstance(item, (*CODE, types.CodeType))
            or getattr(cls, "shared_with_tasks", False)
            or (cls is types.FunctionType and self._is_shared(item))
        ):
            self.shared.append(item)
            return len(self.shared) - 1
        return None

    def _is_shared(self, function: types.FunctionType) -> bool:
        goes_by_name = not self.importable_too and function in IMPORTABLE_ELSEWHERE
        return goes_by_name or reach(function) is Reach.FIXED

    def reducer_override(self, item: Any) -> Any:
        # A worker imports such a function anew, so it has globals of its own too.
        if self.importable_too and type(item) is types.FunctionType and is_copied(item):
            return self._dynamic_function_reduce(item)
        return super().reducer_override(item)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, shared: list[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self.shared = shared

    def persistent_load(self, number: int) -> Any:
        return self.shared[number]


def _pickled(value: T, importable_too: bool = True) -> Callable[[], T]:
    file = io.BytesIO()
    pickler = _Pickler(file, importable_too)
    try:
        pickler.dump(value)
    except Exception as error:
        if importable_too:  # its globals may hold a connection, which Spark would not send either
            return _pickled(value, importable_too=False)
        raise pickle.PicklingError(f"could not send a function to the workers: {error}") from error
    data = file.getvalue()
    return lambda: _Unpickler(data, pickler.shared).load()


def snapshot(value: T) -> T:
    """Return a copy that later changes on the driver do not reach."""
    return value if reach(value) is Reach.FIXED else _pickled(value)()


def per_task(value: T) -> Callable[[], T]:
    """Return a maker of copies, so that no task sees what another one changed."""
    return _pickled(value) if reach(value) is Reach.MUTABLE else lambda: value


def _is_immutable(record: Any) -> bool:
    if not isinstance(record, tuple):
        return type(record) in ATOMS
    return ATOMS.issuperset(map(type, record)) or all(map(_is_immutable, record))


def copy_record(record: T) -> T:
    return record if _is_immutable(record) else copy.deepcopy(record)


@contextmanager
def by_value(modules: Iterable[ModuleType], pickler: Any = cloudpickle) -> Iterator[None]:
    """Make `pickler`, which is cloudpickle or an engine's copy of it, send `modules` whole."""
    already = pickler.list_registry_pickle_by_value()
    with ExitStack() as undo:
        for module in modules:
            if module.__name__ not in already:
                pickler.register_pickle_by_value(module)
                undo.callback(pickler.unregister_pickle_by_value, module)
        yield


class PortablePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles for a process that cannot import the user's modules."""

    def reducer_override(self, item: Any) -> Any:
        if type(item) is types.CodeType:  # cloudpickle may drop the name of its file
            return marshal.loads, (marshal.dumps(item),)
        if type(item) is _CACHED_FUNCTION:  # it would go by name
            unbounded = item.cache_parameters()["maxsize"] is None
            return functools.cache if unbounded else functools.lru_cache, (item.__wrapped__,)
        return super().reducer_override(item)
