"""Carries work to a new interpreter, and answers back from any confined process."""

import copyreg
import io
import os
import pickle
import sys
import threading
from collections.abc import Callable, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from types import CodeType, FunctionType
from typing import IO, Any, NoReturn

import cloudpickle

from flowlaw.semantics.placement.shipping import IMPORTABLE_ELSEWHERE, PortablePickler, by_value
from flowlaw.spec.errors import Refused, is_ours
from flowlaw.spec.python.loader import user_modules


def transportable(value: Any) -> Any:
    """Return `value`, or its text if it could not be sent to the caller's process."""
    try:
        pickle.loads(cloudpickle.dumps(value))
    except Exception:
        return repr(value)
    return value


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


class _Pickler(PortablePickler):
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
            return self.in_place_of(item)

    def in_place_of(self, item: Any) -> Any:
        return Absent, (type(item).__name__,)


class _WorkPickler(_Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.importable: list[FunctionType] = []

    def reducer_override(self, item: Any) -> Any:
        if type(item) is FunctionType and item.__module__ != "__main__":
            if id(getattr(sys.modules.get(item.__module__), item.__qualname__, None)) == id(item):
                self.importable.append(item)
        return super().reducer_override(item)

    def in_place_of(self, item: Any) -> Any:
        if is_ours(type(item).__module__):  # a stand-in, which only refuses to go to a task
            return object.__new__, (type(item),), vars(item)
        return super().in_place_of(item)


def write_work(value: Any, file: IO[bytes]) -> None:
    """The user's code goes by value, so that it is the code that the caller holds now."""
    with by_value(user_modules().values()):
        (pickler := _WorkPickler(file)).dump(value)
        pickler.dump(pickler.importable)


def read_work(file: IO[bytes]) -> Any:
    value = (unpickler := pickle.Unpickler(file)).load()
    IMPORTABLE_ELSEWHERE.update(unpickler.load())
    return value


def _function(code: CodeType, namespace: dict[str, Any] | str) -> FunctionType:
    return FunctionType(
        code, vars(sys.modules[namespace]) if isinstance(namespace, str) else namespace
    )


def packed_answer(value: Any, shared: Sequence[Any], known: Set[str]) -> bytes:
    """Both processes hold the `shared` objects. The caller has only the `known` modules."""
    numbers = {id(item): number for number, item in enumerate(shared)}

    class Pickler(_Pickler):
        def persistent_id(self, item: Any) -> int | None:
            return numbers.get(id(item))

        def reducer_override(self, item: Any) -> Any:
            if type(item) is FunctionType and item.__name__ == "<lambda>":
                if not (item.__closure__ or item.__defaults__ or item.__kwdefaults__):
                    # It is mere code, so it gets the caller's own globals and no copy of them.
                    names, home = item.__globals__, item.__module__
                    if id(names) in numbers:
                        return _function, (item.__code__, names)
                    if home in known and getattr(sys.modules.get(home), "__dict__", None) is names:
                        return _function, (item.__code__, home)
            return super().reducer_override(item)

    with by_value(user_modules(sys.modules.keys() - known).values()):
        Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def unpacked_answer(data: bytes, shared: Sequence[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return shared[number]

    return Unpickler(io.BytesIO(data)).load()
