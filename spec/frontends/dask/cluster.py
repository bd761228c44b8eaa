"""Stand-ins for what only says where Dask computes, or shows how far it is."""

from typing import Any, Self

from flowlaw.spec.errors import Refused

_WITHOUT_EFFECT = ("close", "shutdown", "scale", "adapt", "wait_for_workers", "restart")


def nothing(*_arguments: Any, **_keywords: Any) -> None:
    pass


class Scheduling:
    """A cluster, a progress bar or a setting."""

    dashboard_link = scheduler_address = "nowhere"

    def __init__(self, *_arguments: Any, **_keywords: Any) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    __exit__ = register = unregister = nothing

    def __getattr__(self, name: str) -> Any:
        if name in _WITHOUT_EFFECT:
            return nothing
        if name.startswith("_"):
            raise AttributeError(name)
        raise Refused(f"{type(self).__name__}.{name} cannot be modelled: only bags are")


class Future:
    def __init__(self, value: Any) -> None:
        self._value = value

    def result(self, timeout: Any = None) -> Any:
        return self._value


class Client(Scheduling):
    def compute(self, collections: Any, sync: bool = False, **_scheduling: Any) -> Any:
        if isinstance(collections, list | tuple):
            return [self.compute(one, sync) for one in collections]
        value = collections.compute() if hasattr(collections, "compute") else collections
        return value if sync else Future(value)

    def persist(self, collections: Any, **_scheduling: Any) -> Any:
        if isinstance(collections, list | tuple):
            return list(map(self.persist, collections))
        return collections.persist()

    def gather(self, futures: Any, **_scheduling: Any) -> Any:
        if isinstance(futures, list | tuple):
            return type(futures)(map(self.gather, futures))
        return futures.result() if isinstance(futures, Future) else futures
