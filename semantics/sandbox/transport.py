"""Carries work to a new interpreter, and answers back from any confined process."""

import copyreg
import io
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import FunctionType, ModuleType
from typing import Any, NoReturn

import cloudpickle

from flowlaw.semantics.shipping import PortablePickler, by_value
from flowlaw.spec.errors import Refused, is_ours
from flowlaw.spec.loader import user_modules


def transportable(value: Any) -> Any:
    """Return `value`, or its text if it could not be sent to the caller's process."""
    try:
        pickle.loads(cloudpickle.dumps(value))
    except Exception:
        return repr(value)
    return value


def packed_answer(value: Any, shared: Sequence[Any], unknown: Sequence[ModuleType]) -> bytes:
    """Both processes hold the `shared` objects. The `unknown` modules go by value."""
    numbers = {id(item): number for number, item in enumerate(shared)}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, item: Any) -> int | None:
            return numbers.get(id(item))

    with by_value(unknown):
        Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def unpacked_answer(data: bytes, shared: Sequence[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return shared[number]

    return Unpickler(io.BytesIO(data)).load()


class Absent:
    """Takes the place of an object that cannot leave its process. Most are never used."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def _refuse(self, *_arguments: Any, **_named: Any) -> NoReturn:
        raise Refused(
            f"this check runs in a new interpreter, to which a {self._kind} cannot be sent. "
            "Make it inside the function"
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    __call__ = __iter__ = __next__ = __getitem__ = __len__ = __bool__ = __enter__ = _refuse


def _sink(mode: str) -> Any:
    return open(os.devnull, mode)


_ANEW: dict[type, Callable[[Any], Any]] = {
    type(threading.Lock()): lambda _: (threading.Lock, ()),
    type(threading.RLock()): lambda _: (threading.RLock, ()),
    threading.local: lambda _: (threading.local, ()),
    ThreadPoolExecutor: lambda pool: (
        ThreadPoolExecutor,
        (
            pool._max_workers,
            "",
            getattr(pool, "_initializer", None),
            getattr(pool, "_initargs", ()),
        ),
    ),
}


class _WorkPickler(PortablePickler):
    def reducer_override(self, item: Any) -> Any:
        cls = type(item)
        if cls in _ANEW:
            return _ANEW[cls](item)
        if isinstance(item, io.TextIOWrapper | io.BufferedWriter) and not item.closed:
            if item.writable():
                return _sink, ("w" if cls is io.TextIOWrapper else "wb",)
        reduced = super().reducer_override(item)
        if reduced is not NotImplemented or isinstance(item, type | FunctionType):
            return reduced
        if cls in self.dispatch_table or cls in copyreg.dispatch_table:
            return NotImplemented
        try:
            return item.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except Exception:
            if is_ours(cls.__module__):  # a stand-in, which only refuses to go to a task
                return object.__new__, (cls,), vars(item)
            return Absent, (cls.__name__,)


def packed_work(value: Any) -> bytes:
    """The user's code goes by value, so that it is the code that the caller holds now."""
    with by_value(user_modules().values()):
        _WorkPickler(file := io.BytesIO()).dump(value)
    return file.getvalue()
