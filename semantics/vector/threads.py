"""Spreads work on arrays over the cores."""

import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
ROWS_WORTH_A_THREAD = 50_000
ROWS_IN_CACHE = 2**15
BLOCKS_WORTH_A_THREAD = 16
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)


def cores() -> int:
    """Return how many cores this process may use, which `taskset` limits on Linux."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@functools.cache
def _keep_freed_memory() -> None:
    """glibc hands arrays back to the system, and pays for each page again, until it has freed a
    larger one. This one is the largest that counts, and none of its pages is touched."""
    np.empty(31 * 2**20, np.uint8)


@contextmanager
def pooled() -> Iterator[None]:
    """Share threads within the block. None outlive it, so the process stays safe to fork."""
    _keep_freed_memory()
    if _pool.get() is not None or cores() == 1:
        yield
        return
    with ThreadPoolExecutor(cores() - 1) as pool:
        token = _pool.set(pool)
        try:
            yield
        finally:
            _pool.reset(token)


def blocks(size: int, length: int = ROWS_IN_CACHE) -> list[slice]:
    """Return runs of rows so short that their intermediate arrays stay in the cache."""
    return [slice(start, start + length) for start in range(0, size, length)]


def each(work: Callable[..., T], tasks: Sequence[Any], rows: int) -> list[T]:
    """numpy releases the interpreter's lock, so large partitions run side by side."""
    if (pool := _pool.get()) is None or len(tasks) < 2 or rows < ROWS_WORTH_A_THREAD:
        return [work(task) for task in tasks]
    context = copy_context()
    context.run(_pool.set, None)  # a task that waited for the pool could block it

    def done_here(task: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(context.run(work, task))
        except Exception as error:  # an earlier task's error comes first
            future.set_exception(error)
        return future

    # This thread has a core too, and does each task that no other has begun.
    given = [pool.submit(context.copy().run, work, task) for task in tasks[1:]]
    try:
        found = [done_here(tasks[0])]
        found += (done_here(x) if f.cancel() else f for x, f in zip(tasks[1:], given, strict=True))
        return [future.result() for future in found]
    finally:
        for future in given:
            future.cancel()


def each_block(work: Callable[[slice], T], size: int) -> list[T]:
    """Run `work` on the blocks of `size` rows. Only long runs of them get a core each."""
    todo = blocks(size)
    share = max(BLOCKS_WORTH_A_THREAD, -(-len(todo) // cores()))
    shares = [todo[start : start + share] for start in range(0, len(todo), share)]
    return [x for some in each(lambda run: list(map(work, run)), shares, size) for x in some]
