"""A data flow as a sequence of transitions and loops, and the net that it makes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from flowlaw.spec.nets.net import PetriNet, Place, Transition


@dataclass(frozen=True)
class Loop:
    """Each of the three transitions hands its first operands on, in order, as its results."""

    start: Transition
    body: tuple["Item", ...]
    iterative: Transition
    end: Transition

    @property
    def heads(self) -> tuple[str, ...]:
        return results(self.start)

    @property
    def tails(self) -> tuple[str, ...]:
        return self.iterative.operands[: len(self.heads)]

    @property
    def exits(self) -> dict[str, str]:
        """For each dataset that leaves the loop, the place inside that it comes from."""
        return dict(zip(results(self.end), self.end.operands, strict=False))

    @property
    def inside(self) -> set[str]:
        return {p for t in (self.start, *transitions_in(self.body)) for p in results(t)}

    @property
    def condition_reads(self) -> tuple[str, ...]:
        inside = self.inside
        return tuple(place for place in self.iterative.operands if place not in inside)


Item = Transition | Loop


def results(item: Item) -> tuple[str, ...]:
    """Return the places that `item` fills. One that it reads and puts back is not among them."""
    step = item.end if isinstance(item, Loop) else item
    return tuple(p for p, weight in step.produces.items() if weight > step.consumes.get(p, 0))


def needs(item: Item) -> list[str]:
    """Return the places that `item` reads from outside itself, once per use."""
    if isinstance(item, Transition):
        return list(item.operands)
    inside = item.inside
    parts = (item.start, *item.body, item.iterative)
    return [place for part in parts for place in needs(part) if place not in inside]


def transitions_in(items: Iterable[Item]) -> Iterator[Transition]:
    for item in items:
        if isinstance(item, Loop):
            yield from (item.start, *transitions_in(item.body), item.iterative, item.end)
        else:
            yield item


def loops_in(items: Iterable[Item]) -> Iterator[Loop]:
    """Yield the loops in the order of the source: each before those that it contains."""
    for item in items:
        if isinstance(item, Loop):
            yield item
            yield from loops_in(item.body)


def needed(items: Sequence[Item], outputs: Iterable[str]) -> list[Item]:
    """Return the items that some output depends on. Engines run no others."""
    wanted, kept = set(outputs), []
    for item in reversed(items):
        if any(p in wanted for step in transitions_in([item]) for p in results(step)):
            wanted.update(needs(item))
            kept.append(item)
    return kept[::-1]


def assemble(
    name: str, places: Iterable[Place], items: Sequence[Item], literal: bool = False
) -> PetriNet:
    """Return the net of `items`, with one token for each use of a dataset.

    A loop puts back what it reads from outside, and its end takes those tokens. The `literal` net
    of the paper uses them up instead.
    """
    by_name = {place.name: place for place in places}
    home: dict[str, str] = {}  # the loop in which a place is filled
    uses: Counter[str] = Counter()
    wired: list[Transition] = []

    def wire(step: Transition, scope: str, read: Iterable[str], borrowed: Counter[str]) -> None:
        consumes = Counter(read)
        foreign = {p: n for p, n in consumes.items() if home.get(p, "") != scope and not literal}
        produces = dict.fromkeys(results(step), 1)
        if step.role != "end":
            uses.update(consumes)
            borrowed.update(foreign)
            produces |= foreign
        wired.append(replace(step, consumes=dict(consumes), produces=produces, within=scope))

    def walk(items: Sequence[Item], scope: str) -> Counter[str]:
        borrowed: Counter[str] = Counter()
        for item in items:
            if isinstance(item, Loop):
                inner = item.start.name
                wire(item.start, scope, item.start.operands, borrowed)
                home.update(dict.fromkeys(item.heads, inner))
                held = walk(item.body, inner)
                wire(item.iterative, inner, item.iterative.operands, held)
                released = Counter({p: n for p, n in held.items() if home.get(p, "") == scope})
                borrowed.update(held - released)
                wire(item.end, inner, [*item.end.operands, *released.elements()], held)
            else:
                wire(item, scope, item.operands, borrowed)
            home.update(dict.fromkeys(results(item), scope))
        return borrowed

    walk(items, "")
    uses.update(p.name for p in by_name.values() if p.is_output and not home.get(p.name))

    def weighed(step: Transition) -> Transition:
        filled = {place: uses[place] for place in results(step)}
        return replace(step, produces={p: n for p, n in {**step.produces, **filled}.items() if n})

    marked = (replace(p, tokens=0 if p.name in home else uses[p.name]) for p in by_name.values())
    return PetriNet(tuple(marked), tuple(map(weighed, wired)), name)
