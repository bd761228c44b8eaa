"""Keeps a check within its time and memory, whatever the user's code or the solver does.

A check runs in a forked process. Inside, a timer interrupts Python code, so that the check can go
on or answer with what it has. What cannot be interrupted is killed from outside.
"""

import ctypes
import gc
import io
import logging
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from multiprocessing.connection import Connection, Pipe
from types import FrameType
from typing import Any, NoReturn, TypeVar

import cloudpickle

from flowlaw.spec.errors import FlowlawError, OutOfTime, error_location
from flowlaw.spec.limits import MEMORY_BYTES

T = TypeVar("T")
Send = Callable[[str, Any], None]  # takes "progress" and a line, or "so far" and an answer

GRACE_SECONDS = 1.0
RECURSION_LIMIT = 6_000
# A fault in the prover costs a user only a proof. The project's own tests want to see it.
DEBUGGING = bool(os.environ.get("FLOWLAW_DEBUG"))
_PR_SET_PDEATHSIG = 1
_LONGEST_WAIT = 2_000_000  # seconds; `poll` counts milliseconds in 32 bits
_deadlines: list[float] = []
_is_confined = False


def _interrupt(_signal: int, frame: FrameType | None) -> None:
    if _deadlines and time.monotonic() >= min(_deadlines) and not _is_importing(frame):
        raise OutOfTime


def _is_importing(frame: FrameType | None) -> bool:
    """A library that is cut off half way may never load again. An endless import is killed."""
    while _is_confined and frame is not None and frame.f_code is not _serve.__code__:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            return True
        frame = frame.f_back
    return False


def _arm() -> None:
    # The timer repeats, in case the user's code swallows the first interruption.
    delay = max(min(_deadlines) - time.monotonic(), 1e-4) if _deadlines else 0
    signal.setitimer(signal.ITIMER_REAL, delay, 0.05)


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Raise `OutOfTime` in the block once the monotonic clock passes `deadline`."""
    if not hasattr(signal, "setitimer") or signal.getsignal(signal.SIGALRM) is not _interrupt:
        yield from _until_by_thread(deadline)
        return
    _deadlines.append(deadline)
    try:
        _arm()
        yield
    finally:
        _deadlines.remove(deadline)
        _arm()


@contextmanager
def alarm_until(deadline: float) -> Iterator[None]:
    """As `until`, but in the caller's process it also ends a sleep or a regular expression."""
    is_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        if is_main and hasattr(signal, "setitimer") and not signal.getsignal(signal.SIGALRM):
            stack.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, _interrupt))
        stack.enter_context(until(deadline))
        yield


def _until_by_thread(deadline: float) -> Iterator[None]:
    arguments = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(OutOfTime)
    raise_there = ctypes.pythonapi.PyThreadState_SetAsyncExc
    timer = threading.Timer(deadline - time.monotonic(), raise_there, arguments)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Both processes hold the `shared` objects, so those keep their identity."""

    def __init__(self, file: io.BytesIO, shared: Sequence[Any]) -> None:
        super().__init__(file)
        self.numbers = {id(item): number for number, item in enumerate(shared)}

    def persistent_id(self, item: Any) -> int | None:
        return self.numbers.get(id(item))


def transportable(value: Any) -> Any:
    """Return `value`, or its text if it could not be sent to the caller's process."""
    try:
        pickle.loads(cloudpickle.dumps(value))
    except Exception:
        return repr(value)
    return value


def can_isolate() -> bool:
    """Return whether a forked process would be any safer than this one."""
    return hasattr(os, "fork") and not _is_confined


def isolated(
    work: Callable[[Send], T],
    seconds: float,
    shared: Sequence[Any] = (),
    progress: Callable[[str], None] | None = None,
) -> T:
    """Return `work(send)`, or its last answer so far if it has to be stopped."""
    if not hasattr(os, "fork"):
        with redirect_stdout(io.StringIO()):
            return work(lambda *_: None)
    reader, writer = Pipe(duplex=False)
    child = 0
    try:
        with _ctrl_c_deferred(), warnings.catch_warnings():
            # The child uses no other thread's locks.
            warnings.filterwarnings("ignore", "This process .* is multi-threaded")
            if (child := os.fork()) == 0:
                _serve(work, writer, shared, seconds)
        writer.close()
        return _await(reader, time.monotonic() + seconds * 1.1 + GRACE_SECONDS, shared, progress)  # type: ignore[no-any-return]
    finally:
        with _ctrl_c_deferred():
            reader.close()
            del reader, writer  # their `__del__` runs here
            if child:
                _stop(child)


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Hold back Ctrl-C, which an at-fork hook or a `__del__` would swallow.

    Masking the signal does not do it: another thread takes it, and the handler still runs here.
    """
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[Any] = []
    signal.signal(signal.SIGINT, lambda *call: caught.append(call))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            handler(*caught[0])


def _stop(child: int) -> None:
    """End `child`, and the processes that the user's code started in it."""
    for kill in (os.kill, os.killpg):
        with suppress(ProcessLookupError, PermissionError):
            kill(child, signal.SIGKILL)
    with suppress(ChildProcessError):
        os.waitpid(child, 0)


def _await(reader: Connection, deadline: float, shared: Sequence[Any], progress: Any) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return shared[number]

    kind, answer = "error", FlowlawError("the check did not end within its timeout")
    try:
        while reader.poll(min(max(deadline - time.monotonic(), 0), _LONGEST_WAIT)):
            message, content = Unpickler(io.BytesIO(reader.recv_bytes())).load()
            if message != "progress":
                kind, answer = message, content
            elif progress is not None:
                progress(content)
            if message in ("answer", "error") or time.monotonic() > deadline + GRACE_SECONDS:
                break
    except EOFError:
        if kind == "error":
            answer = FlowlawError(
                "the check's process died; the program may have exited or crashed"
            )
    if isinstance(answer, BaseException):
        raise answer
    return answer


def _serve(work: Any, writer: Connection, shared: Sequence[Any], seconds: float) -> NoReturn:
    def send(kind: str, content: Any) -> None:
        file = io.BytesIO()
        _Pickler(file, shared).dump((kind, content))
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        writer.send_bytes(file.getvalue())
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    try:
        _confine(seconds)
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            send("answer", work(send))
    except FlowlawError as error:
        send("error", FlowlawError(error.message, error.where))
    except SystemExit as stop:
        send("error", FlowlawError(f"the program called exit({stop.code!r})", error_location(stop)))
    except MemoryError as error:
        message = f"the check needs more than {MEMORY_BYTES // 2**30} GiB of memory"
        send("error", FlowlawError(message, error_location(error)))
    except BaseException:
        send("error", FlowlawError(f"a fault in flowlaw itself:\n{traceback.format_exc()}"))
    finally:
        os._exit(0)


def _confine(seconds: float) -> None:
    import resource

    global _is_confined
    _is_confined = True
    _deadlines.clear()
    gc.freeze()  # collecting the caller's objects would copy every page that holds one
    os.setpgid(0, 0)
    if sys.platform == "linux":  # end with the caller, however that is killed
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, _interrupt)
    sys.unraisablehook = lambda _: None
    sys.setrecursionlimit(RECURSION_LIMIT)
    logging.disable()
    with suppress(OSError, ValueError):
        # The last resort, should the caller die before it can stop this process.
        cpu = int(seconds * (os.cpu_count() or 1)) + 60
        resource.setrlimit(resource.RLIMIT_CPU, (cpu, cpu))
    with suppress(OSError, ValueError), open("/proc/self/statm") as status:
        limit = int(status.read().split()[0]) * resource.getpagesize() + MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))
