"""What a program's arguments range over."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.spec import types
from flowlaw.spec.errors import FlowlawError, function_location
from flowlaw.spec.files import read_records


@dataclass(frozen=True)
class Input:
    """One argument of a program. A plain argument counts as a dataset of exactly one record."""

    type: types.Type | None  # None where only a Hypothesis strategy describes the records
    where: Callable[[Any], Any] | None = None
    unique: Callable[[Any], Any] | None = None
    min_size: int = 0
    ordered: bool = False
    plain: bool = False
    samples: tuple[Any, ...] = ()
    strategy: Any = None

    def admits(self, records: Sequence[Any]) -> bool:
        if len(records) < self.min_size or (self.plain and len(records) != 1):
            return False
        return len(self.admitted(records)) == len(records)

    def admitted(self, records: Iterable[Any]) -> list[Any]:
        """Return the records that pass `where`, less those that repeat a `unique` key."""
        if self.where is not None:
            records = [record for record in records if _ask(self.where, "where", record)]
        if self.unique is None:
            return list(records)
        first: dict[Any, Any] = {}
        for record in records:
            key = _ask(self.unique, "unique", record)
            try:
                first.setdefault(key, record)
            except TypeError as error:
                where = function_location(self.unique)
                raise FlowlawError(f"unique= must return a hashable key: {error}", where) from None
        return list(first.values())


def _ask(constraint: Callable[[Any], Any], name: str, record: Any) -> Any:
    try:
        return constraint(record)
    except Exception as error:
        message = f"{name}= raised {error!r} on the record {record!r}"
        raise FlowlawError(message, function_location(constraint)) from None


def as_input(description: Any) -> Input:
    if isinstance(description, Input):
        return description
    if type(description).__module__.startswith("hypothesis."):
        return Input(None, strategy=description)
    return Input(types.from_annotation(description))


def dataset(
    type: Any,
    where: Callable[[Any], Any] | None = None,
    unique: Callable[[Any], Any] | None = None,
    min_size: int = 0,
    ordered: bool = False,
) -> Input:
    """Describe a dataset of `type` records.

    Every record passes `where`, no two share a `unique` key, and there are at least `min_size`.
    An `ordered` dataset is only ever split into consecutive pieces, as a text file is.
    """
    for name, constraint in (("where", where), ("unique", unique)):
        if constraint is not None and not callable(constraint):
            raise FlowlawError(f"{name}= takes a function of one record, not {constraint!r}")
    if not isinstance(min_size, int) or min_size < 0:
        raise FlowlawError(f"min_size= takes a count, not {min_size!r}")
    base = as_input(type)
    return replace(
        base,
        where=where or base.where,
        unique=unique or base.unique,
        min_size=max(min_size, base.min_size),
        ordered=ordered or base.ordered,
    )


def param(type: Any, where: Callable[[Any], Any] | None = None) -> Input:
    """Describe a plain argument, such as a threshold or a number of rounds."""
    return replace(dataset(type, where, min_size=1), plain=True)


def sample(path_or_records: str | os.PathLike[str] | Iterable[Any]) -> Input:
    """Describe a dataset by example. The records give its type and seed the fuzzer."""
    if isinstance(path_or_records, str | os.PathLike):
        records, origin = read_records(path_or_records), os.fspath(path_or_records)
    else:
        records, origin = list(path_or_records), "the sample"
    if not records:
        raise FlowlawError(f"{origin} has no records to infer a type from")
    from_file = isinstance(path_or_records, str | os.PathLike)
    return Input(types.infer(records), samples=tuple(records), ordered=from_file)
