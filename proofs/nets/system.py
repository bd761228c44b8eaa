"""A net with numbered nodes, the markings that are looked for in it, and what a method finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from flowlaw.spec.nets.net import Marking, PetriNet

Weights = dict[int, int]  # by place
Run: TypeAlias = Sequence["int | tuple[Run, int]"]  # transitions, and runs with a repeat count


@dataclass(frozen=True)
class System:
    places: Sequence[str]
    initial: tuple[int, ...]
    consumes: Sequence[Weights]
    produces: Sequence[Weights]

    @staticmethod
    def of(net: PetriNet, start: Marking | None = None) -> "System":
        start = net.initial if start is None else start
        number = {place.name: p for p, place in enumerate(net.places)}
        return System(
            list(number),
            tuple(start.get(name, 0) for name in number),
            [{number[p]: n for p, n in t.consumes.items()} for t in net.transitions],
            [{number[p]: n for p, n in t.produces.items()} for t in net.transitions],
        )

    @property
    def transitions(self) -> range:
        return range(len(self.consumes))

    @cached_property
    def effects(self) -> list[Weights]:
        return [
            {p: gain for p in takes | gives if (gain := gives.get(p, 0) - takes.get(p, 0))}
            for takes, gives in zip(self.consumes, self.produces, strict=True)
        ]

    @cached_property
    def consumers(self) -> list[dict[int, int]]:
        return self._by_place(self.consumes)

    @cached_property
    def changers(self) -> list[dict[int, int]]:
        return self._by_place(self.effects)

    def _by_place(self, arcs: Sequence[Weights]) -> list[dict[int, int]]:
        rows: list[dict[int, int]] = [{} for _ in self.places]
        for t, weights in enumerate(arcs):
            for p, weight in weights.items():
                rows[p][t] = weight
        return rows

    def enables(self, marking: Sequence[int], t: int) -> bool:
        return all(marking[p] >= weight for p, weight in self.consumes[t].items())


@dataclass(frozen=True)
class Goal:
    """A dead marking other than `marking`, two tokens on a place, `marking` itself, or a pump."""

    kind: Literal["dead", "crowded", "marking", "pump"]
    marking: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Reached:
    method: str
    run: Run
    pump: Run = ()  # follows `run`, loses no token and gains some


@dataclass(frozen=True)
class Excluded:
    """No run meets the goal."""

    method: str
    argument: tuple[str, ...]
    obligations: tuple[str, ...] = ()


Finding = Reached | Excluded | None
