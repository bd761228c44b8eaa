"""Firing sequences that are too long to write out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

LONGEST_LIST = 1000


@dataclass(frozen=True, repr=False)
class Firings(Sequence[str]):
    """The `parts` in order, and all of that `times` over. A part is a name or another `Firings`."""

    parts: tuple["str | Firings", ...]
    times: int = 1

    @cached_property
    def length(self) -> int:
        """The number of firings, even where `len` would overflow."""
        return self.times * sum(map(_length, self.parts))

    def __len__(self) -> int:
        return self.length

    def __bool__(self) -> bool:
        return self.length > 0

    def __iter__(self) -> Iterator[str]:
        for _ in range(self.times):
            for part in self.parts:
                yield from [part] if isinstance(part, str) else part

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[position] for position in range(self.length)[index]]
        position = range(self.length)[index] % (self.length // self.times)
        for part in self.parts:
            if position < _length(part):
                return part if isinstance(part, str) else part[position]
            position -= _length(part)

    def __str__(self) -> str:
        text = ", ".join(map(str, self.parts))
        if self.times == 1:
            return text
        is_one_name = len(self.parts) == 1 and isinstance(self.parts[0], str)
        return f"{text} x {self.times}" if is_one_name else f"({text}) x {self.times}"

    __repr__ = __str__

    def plainest(self) -> Sequence[str]:
        return list(self) if self.length <= LONGEST_LIST else self


def _length(part: str | Firings) -> int:
    return 1 if isinstance(part, str) else part.length


def named(run: Iterable[Any], names: Sequence[str], times: int = 1) -> Firings:
    """Name a run whose items are transition numbers or pairs of a run and a count."""
    parts = (names[x] if isinstance(x, int) else named(x[0], names, x[1]) for x in run)
    return Firings(tuple(parts), times)
