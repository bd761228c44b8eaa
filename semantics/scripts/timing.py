"""The `time` module as a checked script finds it."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def _replaced(**functions: Any) -> Iterator[None]:
    real = {name: getattr(time, name) for name in functions}
    vars(time).update(functions)
    try:
        yield
    finally:
        vars(time).update(real)


def without_sleep() -> Any:
    """No cluster is there to wait for."""
    return _replaced(sleep=lambda _seconds: None)


def hurried() -> Any:
    """Make each duration longer, so that a line which shows one differs from another run's."""
    reads = itertools.count()

    def ahead(clock: Any) -> Any:
        return lambda: clock() + 1.37 * next(reads) ** 1.1

    return _replaced(time=ahead(time.time), perf_counter=ahead(time.perf_counter))
