"""What the driver and its tasks share behind a broadcast or an accumulator."""

import copy
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

# What the running task has added so far. It is None on the driver.
_TASK: ContextVar[dict["Tally", Any] | None] = ContextVar("task", default=None)


class Lifetime:
    """Whether a broadcast still exists, and the driver's own copy of it."""

    shared_with_tasks = True

    def __init__(self) -> None:
        self.is_over = False
        self._on_driver: list[Any] = []

    def read(self, sent: Any) -> Any:
        """The driver keeps a value that it has read, and otherwise only a file, as tasks do."""
        in_task = _TASK.get() is not None
        if self.is_over and (in_task or not self._on_driver):
            raise FileNotFoundError("a broadcast is read after it was destroyed")
        if in_task:
            return sent
        self._on_driver = self._on_driver or [copy.deepcopy(sent)]
        return self._on_driver[0]

    def end(self) -> None:
        if self.is_over or _TASK.get() is not None:
            raise RuntimeError("a broadcast can be destroyed only once, and only by the driver")
        self.is_over = True


class Tally:
    """The value of an accumulator. Each task adds to a zero of its own, which the driver merges."""

    shared_with_tasks = True

    def __init__(self, value: Any, rule: Any) -> None:
        self.value, self.rule = value, rule

    def enlist(self) -> None:
        """A task that is sent an accumulator reports back, even if it adds nothing."""
        if (parts := _TASK.get()) is not None and self not in parts:
            parts[self] = copy.deepcopy(self.rule.zero(self.value))

    def add(self, term: Any) -> None:
        if (parts := _TASK.get()) is None:
            self.value = self.rule.addInPlace(self.value, term)
        else:
            self.enlist()
            parts[self] = self.rule.addInPlace(parts[self], term)

    def on_driver(self) -> "Tally":
        if _TASK.get() is not None:
            raise RuntimeError("Accumulator.value cannot be accessed inside tasks")
        return self


def may_stop_early() -> None:
    """Tell a proof that Spark would not run the partitions that the driver leaves unread."""


def is_in_task() -> bool:
    return _TASK.get() is not None


def run_tasks(tasks: Iterable[Callable[[], T]], counted: bool = True) -> list[T]:
    """Run the tasks of one stage. Those that finish add to their accumulators, if `counted`."""
    results: list[T] = []
    finished: list[tuple[Tally, Any]] = []
    try:
        for task in tasks:
            parts: dict[Tally, Any] = {}
            token = _TASK.set(parts)
            try:
                results.append(task())
            finally:
                _TASK.reset(token)
            finished += parts.items()
    finally:
        for tally, part in finished if counted else ():
            tally.value = tally.rule.addInPlace(tally.value, part)
    return results
