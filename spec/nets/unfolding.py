"""Rewrites each loop of a net as a chain of copies of its step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.limits import MOST_COPIES
from flowlaw.spec.nets.flow import Item, Loop, assemble, loops_in, needed, results
from flowlaw.spec.nets.net import PetriNet, Place, Transition
from flowlaw.spec.nets.structure import outputs_of, parse


def counts_by_loop(items: Sequence[Item], n: int | Sequence[int]) -> dict[str, int]:
    loops = [loop.start.name for loop in loops_in(items)]
    counts = list(n) if isinstance(n, list | tuple) else [n]
    if any(type(count) is not int or count < 0 for count in counts):
        raise FlowlawError(f"n is a count of rounds, or a list with one for each loop, not {n!r}")
    if not isinstance(n, list | tuple):
        counts *= len(loops)
    if len(counts) != len(loops):
        raise FlowlawError(f"n needs one count for each loop: {len(loops)}, not {len(counts)}")
    return dict(zip(loops, counts, strict=True))  # type: ignore[arg-type]


def unfold(net: PetriNet, n: int | Sequence[int]) -> PetriNet:
    """Return `net` without loops. The copy of `x` for round 2 is named `x#2`."""
    items = parse(net)
    counts = counts_by_loop(items, n)
    if _size(items, counts) > MOST_COPIES:
        raise FlowlawError(f"unfolding {net.name} would take over {MOST_COPIES:,} transitions")
    rewriter = _Rewriter(net, counts)
    made = {place for step in net.transitions for place in results(step)}
    inputs = {p.name: rewriter.add_place(p.name, "") for p in net.places if p.name not in made}
    sources = list(inputs)
    rewriter.copy(items, inputs, "")
    places = rewriter.places.values()
    kept = needed(rewriter.steps, [place.name for place in places if place.is_output])
    live = {*sources, *(place for step in kept for place in results(step))}
    return assemble(net.name, [place for place in places if place.name in live], kept)


def _size(items: Sequence[Item], counts: Mapping[str, int]) -> int:
    return sum(
        counts[x.start.name] * max(_size(x.body, counts), 1) if isinstance(x, Loop) else 1
        for x in items
    )


class _Rewriter:
    def __init__(self, net: PetriNet, counts: Mapping[str, int]) -> None:
        self.originals = {place.name: place for place in net.places}
        self.outputs, self.counts = outputs_of(net), counts
        self.places: dict[str, Place] = {}
        self.steps: list[Transition] = []

    def add_place(self, name: str, suffix: str) -> str:
        if name + suffix in self.places:
            raise FlowlawError(f"cannot unfold: a place is already named {name + suffix!r}")
        fresh = replace(self.originals[name], name=name + suffix, is_output=False, stands_for=())
        self.places[fresh.name] = fresh
        self._note_output(name, suffix, fresh.name)
        return fresh.name

    def _note_output(self, original: str, suffix: str, name: str) -> None:
        if original in self.outputs:
            meanings = (*self.places[name].stands_for, original + suffix)
            self.places[name] = replace(self.places[name], is_output=True, stands_for=meanings)

    def copy(self, items: Sequence[Item], current: dict[str, str], suffix: str) -> None:
        """Copy `items`. `current` names the latest copy of each place."""
        for item in items:
            if isinstance(item, Loop):
                self._chain(item, current, suffix)
                continue
            operands = tuple(current[place] for place in item.operands)
            current |= {place: self.add_place(place, suffix) for place in results(item)}
            made = {current[place]: 1 for place in results(item)}
            name, label = item.name + suffix, item.label or item.name
            copy = replace(item, name=name, label=label, consumes={}, produces=made)
            self.steps.append(replace(copy, operands=operands, origin=item.origin or item.name))

    def _chain(self, loop: Loop, current: dict[str, str], suffix: str) -> None:
        count = self.counts[loop.start.name]
        uncarried = set(loop.exits.values()) - set(loop.tails)
        if loop.iterative.guard and (uncarried or loop.inside & self.outputs):
            message = "cannot unfold a conditional loop whose step runs an action"
            raise FlowlawError(message, loop.start.where)
        if uncarried and count == 0:
            raise FlowlawError(f"without a round there is no {min(uncarried)}", loop.start.where)
        state = [current[place] for place in loop.start.operands[: len(loop.heads)]]
        for number in range(1, count + 1):
            state = self._round(loop, state, current, f"{suffix}#{number}")
        current.update(zip(loop.tails, state, strict=True))
        for outer, inner in loop.exits.items():
            current[outer] = current[inner]
            self._note_output(outer, suffix, current[outer])

    def _round(
        self, loop: Loop, before: list[str], current: dict[str, str], suffix: str
    ) -> list[str]:
        current.update(zip(loop.heads, before, strict=True))
        self.copy(loop.body, current, suffix)
        after = [current[place] for place in loop.tails]
        back = loop.iterative
        if not back.guard:
            return after
        # The guard passes on the round's result if the condition held before it, else the old data.
        chosen = [self.add_place(head, suffix) for head in loop.heads]
        asked = (*before, *(current[place] for place in loop.condition_reads))
        for index, place in enumerate(chosen):
            guard = Transition(
                f"guard of {place}",
                produces={place: 1},
                label=f"if {back.guard}",
                where=back.where,
                operands=(after[index], before[index], *asked),
                role="guard",
                origin=back.name,
            )
            self.steps.append(guard)
        return chosen
