"""The few things that a real engine must do for a plan to run on it."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from flowlaw.spec.ir.plan import Function

D = TypeVar("D")  # the engine's own lazy dataset


class Engine(ABC, Generic[D]):
    """Engines disagree on keys, zeros and `None`, so none of those is left to them.

    Records are any objects that cloudpickle can send. Keys are ints below 2**31, and equal keys of
    the program are told apart within them. Functions hold no reference to the driver.
    """

    name: ClassVar[str]

    @abstractmethod
    def __init__(self, handle: Any = None) -> None:
        """Use the user's own context, options, client or environment, or else start locally."""

    @abstractmethod
    def owns(self, value: Any) -> bool:
        """Return whether `value` is a dataset that is already distributed on this engine."""

    def adopt(self, native: Any) -> D:
        """Return the user's own dataset as one of ours, without collecting it."""
        return native  # type: ignore[no-any-return]

    def numbered(self, native: Any) -> tuple[int, D] | None:
        """Return the count of the user's own partitions, and (index, list of records) for each.

        An engine that shows no partitions returns None, and its records are dealt out afresh.
        """
        return None

    @abstractmethod
    def distribute(self, partitions: Sequence[Sequence[Any]]) -> D: ...

    @abstractmethod
    def flat_map(self, data: D, function: Callable[[Any], Iterable[Any]]) -> D: ...

    @abstractmethod
    def union(self, left: D, right: D) -> D:
        """Keep duplicates, also where both sides are one dataset."""

    @abstractmethod
    def fold_by_key(self, pairs: D, zero: Callable[[], Any], add: Function, merge: Function) -> D:
        """Return (key, accumulator) for each key. `add` and `merge` may update their first."""

    def gather(self, pairs: D, keys: int) -> D:
        """Return (key, list of values) for each key. All keys are in `range(keys)`."""
        extend: Function = operator.iadd
        return self.fold_by_key(pairs, list, lambda xs, x: extend(xs, [x]), extend)

    @abstractmethod
    def collect(self, data: D) -> list[Any]:
        """Run the job. It may be asked again, of this dataset or of others built on it."""

    def cache(self, data: D) -> D:
        return data

    def close(self) -> None:
        """Stop what this engine started itself, and leave the user's own handle running."""
