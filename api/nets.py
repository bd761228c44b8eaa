"""Petri nets: of programs, from PNML files, or written by hand."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from flowlaw import surroundings
from flowlaw.checkers.options import Options
from flowlaw.checkers.verdict import Verdict
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.nets.net import PetriNet, Place, Transition

Arcs = str | Iterable[str] | Mapping[str, int]


class Net:
    """A place/transition net.

    `places` maps each name to its tokens. `transitions` maps each name to (inputs, outputs), where
    a side is a place, a list of places, or a dict of weights. Without `outputs`, the places that
    nothing reads are the outputs.
    """

    def __init__(
        self,
        places: Mapping[str, int] | Iterable[str],
        transitions: Mapping[str, tuple[Arcs, Arcs]],
        *,
        types: Mapping[str, Any] | None = None,
        outputs: Iterable[str] = (),
        name: str = "net",
    ) -> None:
        tokens = dict(places) if isinstance(places, Mapping) else dict.fromkeys(_names(places), 0)
        types, outputs = types or {}, _names(outputs)
        if not isinstance(transitions, Mapping):
            raise FlowlawError("transitions is a dict from names to (inputs, outputs)")
        _names([name, *tokens, *transitions])
        for place, count in tokens.items():
            if type(count) is not int or count < 0:
                raise FlowlawError(f"{place!r} holds a count of tokens, not {count!r}")
        for place in (*types, *outputs):
            if place not in tokens:
                raise FlowlawError(f"{name} has no place {place!r}")
        self._net = PetriNet(
            tuple(
                Place(place, count, type=_type_text(types.get(place)), is_output=place in outputs)
                for place, count in tokens.items()
            ),
            tuple(_transition(*entry) for entry in transitions.items()),
            name,
        )

    @classmethod
    def _of(cls, net: PetriNet) -> "Net":
        face = object.__new__(cls)
        face._net = net
        return face

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Net":
        """Return the net in a PNML file."""
        from flowlaw.spec.nets import pnml

        return cls._of(pnml.read(path))

    def write(self, path: str | os.PathLike[str], typed: bool = False) -> None:
        """Save the net as PNML. If `typed`, it is a high-level net whose places have sorts."""
        from flowlaw.spec.nets import pnml

        pnml.write(self._net, path, typed)

    @property
    def places(self) -> tuple[str, ...]:
        return tuple(place.name for place in self._net.places)

    @property
    def transitions(self) -> tuple[str, ...]:
        return tuple(transition.name for transition in self._net.transitions)

    @property
    def graph(self) -> Any:
        """A new `networkx.DiGraph`, with tokens and types on places and weights on arcs."""
        return self._net.graph()

    def check(self, name: str, **options: Any) -> Verdict:
        """Decide `well_formed`, `deadlock_free`, `safe`, `bounded` or `sound`."""
        if name == "well_formed":
            from flowlaw.checkers.nets.well_formedness import well_formed

            return _asked(well_formed, self._net, **options)
        from flowlaw.checkers.nets import properties

        return _asked(properties.check, self._net, name, **options)

    def reachable(self, marking: Mapping[str, int], **options: Any) -> Verdict:
        """Decide whether some run ends in `marking`. Places that it does not name are empty."""
        from flowlaw.checkers.nets import properties

        return _asked(properties.reachable, self._net, marking, **options)

    def unfold(self, n: int | Sequence[int]) -> "Net":
        """Return the net with `n` rounds in place of each loop: one count, or one per loop."""
        from flowlaw.spec.nets.unfolding import unfold

        return self._of(unfold(self._net, n))

    def check_unfolding(self, n: int | Sequence[int] | None = None, **options: Any) -> Verdict:
        """Decide whether `unfold(n)` does what `n` rounds do. Without `n`, for every count."""
        from flowlaw.checkers.nets.unfolding import check_unfolding

        return _asked(check_unfolding, self._net, n, **options)

    def draw(self, format: str = "svg") -> str:
        """Return a picture as "svg", "dot" or "mermaid" text."""
        from flowlaw.reports.drawing import draw

        return draw(self._net, format)

    def _repr_svg_(self) -> str:
        return self.draw()

    def __repr__(self) -> str:
        size = f"{len(self.places)} places, {len(self.transitions)} transitions"
        return f"<Net {self._net.name}: {size}>"


def _asked(check: Callable[..., Verdict], /, *question: Any, **options: Any) -> Verdict:
    """Run `check` with the test runner's defaults, and count its verdict there."""
    if unknown := sorted(options.keys() - {"timeout", "seed"}):
        raise FlowlawError(f"there is no option {unknown[0]}=. The options are timeout, seed")
    around = surroundings.current or surroundings.Surroundings()
    verdict = check(*question, Options(**around.defaults | options))
    around.statuses.append(verdict.status)
    return verdict


def _names(given: Any) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in names:
        if not isinstance(name, str) or not name:
            raise FlowlawError(f"a net and its nodes are named by strings, not by {name!r}")
    return names


def _transition(name: str, sides: Any) -> Transition:
    if not isinstance(sides, tuple | list) or len(sides) != 2:
        raise FlowlawError(f"the transition {name!r} needs (inputs, outputs), not {sides!r}")
    consumes, produces = (dict(x if isinstance(x, Mapping) else Counter(_names(x))) for x in sides)
    operands = () if isinstance(sides[0], Mapping) else tuple(_names(sides[0]))
    return Transition(name, consumes, produces, operands=operands)


def _type_text(hint: Any) -> str | None:
    from flowlaw.spec.ir import types

    if hint is None or isinstance(hint, str):
        return hint
    return types.describe(types.from_annotation(hint))
