"""Checks of what a user passes to a collective operator."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from flowlaw.spec.errors import FlowlawError, caller_location

Sources = Mapping[int, Iterable[Any]] | Iterable[Iterable[Any]]


def refuse(message: str) -> NoReturn:
    raise FlowlawError(message, caller_location())


def require_count(name: str, value: Any, least: int = 1) -> None:
    if type(value) is not int or value < least:
        refuse(f"{name} is an int of at least {least}, not {value!r}")


def require_function(name: str, value: Any) -> None:
    if not callable(value):
        refuse(f"{name} is a function, not {value!r}")


def require_values(name: str, values: Any) -> None:
    if not isinstance(values, Iterable) or isinstance(values, str | bytes | Mapping):
        refuse(f"{name} takes a list or an iterator, not {values!r}")


def task_ids(name: str, tasks: Iterable[int]) -> list[int]:
    require_values(name, tasks)
    ids = list(tasks)
    for task in ids:
        require_count(f"a task id in {name}", task, least=0)
    return ids


def sorted_targets(targets: Iterable[int]) -> list[int]:
    if not (ids := task_ids("targets", targets)):
        refuse("there must be at least one target")
    if repeated := [task for task, count in Counter(ids).items() if count > 1]:
        refuse(f"targets names task {repeated[0]} twice")
    return sorted(ids)


def by_task(sources: Sources) -> dict[int, Iterable[Any]]:
    """Return the values of each source, in order of id. A list of sources is numbered from 0."""
    if not isinstance(sources, Mapping):
        require_values("sources", sources)
        sources = dict(enumerate(sources))
    if not sources:
        refuse("there must be at least one source")
    for task, values in sources.items():
        require_values(f"source {task!r}", values)
    return {task: sources[task] for task in sorted(task_ids("sources", list(sources)))}


def arrival_order(arrival: Iterable[int], sources: Mapping[int, Any]) -> list[int]:
    order = task_ids("arrival", arrival)
    if strangers := [task for task in order if task not in sources]:
        refuse(f"arrival names task {strangers[0]}, which is no source")
    return order
