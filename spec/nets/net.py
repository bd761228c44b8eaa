"""A place/transition net."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flowlaw.spec.errors import FlowlawError, Location

Marking = Mapping[str, int]  # a place that is not named holds no token


@dataclass(frozen=True)
class Place:
    name: str
    tokens: int = 0
    label: str = ""  # for people; the name is used where it is empty
    type: str | None = None  # of the records, where the place is a dataset
    is_output: bool = False
    stands_for: tuple[str, ...] = ()  # in an unfolded net: outputs of the looped one


@dataclass(frozen=True)
class Transition:
    name: str
    consumes: Marking = field(default_factory=dict)
    produces: Marking = field(default_factory=dict)
    label: str = ""
    where: Location | None = None
    operands: tuple[str, ...] = ()  # the places read, in order and once per use
    role: str = ""  # "start", "iterative" or "end" of a loop, or the "guard" of an unfolded round
    within: str = ""  # the start of the innermost loop in whose rounds this fires
    guard: str = ""  # the name of a loop's condition, on its iterative transition
    origin: str = ""  # in an unfolded net: the transition that this is a copy of


@dataclass(frozen=True)
class PetriNet:
    places: tuple[Place, ...]
    transitions: tuple[Transition, ...]
    name: str = "net"

    def __post_init__(self) -> None:
        seen: set[str] = set()
        for name in [p.name for p in self.places] + [t.name for t in self.transitions]:
            if name in seen:
                raise FlowlawError(f"{self.name} has two nodes named {name!r}")
            seen.add(name)
        places = {place.name for place in self.places}
        for transition in self.transitions:
            for place, weight in (*transition.consumes.items(), *transition.produces.items()):
                if place not in places:
                    raise FlowlawError(f"an arc of {transition.name!r} ends at no place: {place!r}")
                if type(weight) is not int or weight < 1:
                    raise FlowlawError(f"an arc of {transition.name!r} has the weight {weight!r}")

    @property
    def initial(self) -> dict[str, int]:
        return {place.name: place.tokens for place in self.places if place.tokens}

    def graph(self) -> Any:
        """Return the net as a `networkx.DiGraph`, with a `kind` on nodes and a `weight` on arcs."""
        import networkx

        graph: Any = networkx.DiGraph(name=self.name)
        for place in self.places:
            graph.add_node(place.name, kind="place", tokens=place.tokens, type=place.type)
        for step in self.transitions:
            graph.add_node(step.name, kind="transition", label=step.label, where=step.where)
            graph.add_weighted_edges_from((p, step.name, n) for p, n in step.consumes.items())
            graph.add_weighted_edges_from((step.name, p, n) for p, n in step.produces.items())
        return graph


def fire(marking: Marking, transition: Transition) -> dict[str, int] | None:
    """Return the marking after `transition`, or None if it is not enabled."""
    after = dict(marking)
    for place, weight in transition.consumes.items():
        after[place] = after.get(place, 0) - weight
        if after[place] < 0:
            return None
    for place, weight in transition.produces.items():
        after[place] = after.get(place, 0) + weight
    return {place: tokens for place, tokens in after.items() if tokens}
