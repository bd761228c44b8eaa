"""Does tasks in forked processes, each within a time limit, and leaves no process behind."""

import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Generic, NoReturn, TypeVar

from flowlaw.mutation.contexts import cancel_real_jobs
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError, OutOfTime, fault_from

T = TypeVar("T")
CLOSING_SECONDS = 30


@dataclass(frozen=True)
class Lost:
    """Takes the place of the answer of a task that ran out of time, or whose process died."""

    timed_out: bool
    seconds: float


@dataclass(frozen=True)
class Work(Generic[T]):
    """Numbered tasks. Only numbers and answers travel, since a fork holds all the rest."""

    do: Callable[[int], T]
    seconds: float | None = None  # for each task
    reuse: Callable[[T], bool] = lambda _: False  # whether a process goes on after this answer
    enter: Callable[[], None] = lambda: None  # called in each new process
    leave: Callable[[], object] = lambda: None  # called in a process after its last task
    # Holds all tasks of a process. It takes the descriptor on which a fork answers, or None.
    around: Callable[[int | None], AbstractContextManager[object]] = nullcontext


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_this_process(work: Work[T], tasks: Iterable[int]) -> Iterator[tuple[int, T | Lost]]:
    """Yield each task with its answer, one after the other."""
    try:
        with work.around(None):
            for task in tasks:
                timed = work.do(task) if work.seconds is None else _timed(work, task, work.seconds)
                yield task, timed
    finally:
        work.leave()


def _timed(work: Work[T], task: int, seconds: float) -> T | Lost:
    # Python cannot be interrupted while it waits for the JVM, so Spark's jobs are cancelled too.
    start, cancel = time.monotonic(), threading.Timer(seconds, cancel_real_jobs)
    cancel.start()
    try:
        with suppress(OutOfTime), sandbox.until(start + seconds):
            answer = work.do(task)
            if time.monotonic() < start + seconds:
                return answer
        return Lost(True, time.monotonic() - start)
    finally:
        cancel.cancel()


def in_forks(work: Work[T], tasks: Iterable[int], count: int) -> Iterator[tuple[int, T | Lost]]:
    """Yield each task with its answer as it ends, from at most `count` processes at a time."""
    if not hasattr(os, "fork"):
        yield from in_this_process(work, tasks)
        return
    waiting, lifeline = deque(tasks), os.pipe()
    busy: list[_Worker] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                busy.append(_Worker(work, lifeline))
                busy[-1].begin(waiting.popleft())
            worker, answer = _next_answer(busy, work.seconds)
            task = worker.task
            if waiting and not isinstance(answer, Lost) and work.reuse(answer):
                worker.begin(waiting.popleft())
            else:
                worker.end(orderly=not isinstance(answer, Lost))
                busy.remove(worker)
            yield task, answer
    finally:
        for worker in busy:
            worker.end(orderly=False)
        for end in lifeline:
            os.close(end)


def _next_answer(busy: list["_Worker"], seconds: float | None) -> tuple["_Worker", Any]:
    oldest = max(busy, key=lambda worker: worker.elapsed)
    patience = None if seconds is None else max(seconds - oldest.elapsed, 0)
    ready = wait([worker.connection for worker in busy], patience)
    if not ready:
        return oldest, Lost(True, oldest.elapsed)
    worker = next(worker for worker in busy if worker.connection in ready)
    try:
        answer = worker.connection.recv()
    except (EOFError, OSError):
        return worker, Lost(False, worker.elapsed)
    if isinstance(answer, BaseException):
        raise answer
    return worker, answer


class _Worker:
    """A process that leads a group of its own, so that all it starts can be ended with it."""

    def __init__(self, work: Work[Any], lifeline: tuple[int, int]) -> None:
        self.connection, theirs = Pipe()
        sys.stdout.flush()
        sys.stderr.flush()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # about threads of the user's
            self._pid = os.fork()
        if self._pid == 0:
            _serve(work, theirs, lifeline)
        with suppress(OSError):
            os.setpgid(self._pid, self._pid)
        theirs.close()

    def begin(self, task: int) -> None:
        self.task, self._start = task, time.monotonic()
        with suppress(OSError):  # a dead process is noticed when its answer is read
            self.connection.send(task)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def end(self, orderly: bool) -> None:
        if orderly:
            with suppress(OSError):
                self.connection.send(None)
                orderly = self.connection.poll(CLOSING_SECONDS)
        with suppress(OSError):
            # A JVM that is asked to end removes its temporary files.
            os.killpg(self._pid, signal.SIGTERM if orderly else signal.SIGKILL)
            os.kill(self._pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            os.waitpid(self._pid, 0)
        self.connection.close()


def _serve(work: Work[Any], connection: Connection, lifeline: tuple[int, int]) -> NoReturn:
    try:
        gc.freeze()  # collecting the parent's objects would copy every page that holds one
        os.setpgid(0, 0)
        os.close(lifeline[1])
        work.enter()
        with work.around(connection.fileno()):
            threading.Thread(target=_die_with_parent, args=lifeline[:1], daemon=True).start()
            for task in iter(connection.recv, None):
                connection.send(work.do(task))
            work.leave()
        connection.send(None)
    except FlowlawError as error:
        connection.send(FlowlawError(error.message, error.where))
    except KeyboardInterrupt:
        connection.send(KeyboardInterrupt())
    except BaseException as error:
        connection.send(fault_from(error).error)
    finally:
        os._exit(0)


def _die_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)  # returns once the parent's end is closed, however the parent ended
    os.killpg(0, signal.SIGKILL)
