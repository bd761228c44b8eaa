"""Replays firing sequences on the net as it was given. It shares no code with the searches."""

from collections import Counter
from collections.abc import Sequence

from flowlaw.semantics.nets.firings import Firings
from flowlaw.spec.nets.net import Marking, PetriNet, Transition, fire


def replay(
    net: PetriNet, firings: Sequence[str], start: Marking | None = None
) -> dict[str, int] | None:
    """Return the marking after `firings`, or None if one of them is not enabled in its turn."""
    whole = firings if isinstance(firings, Firings) else Firings(tuple(firings))
    transitions = {transition.name: transition for transition in net.transitions}
    return fire(net.initial if start is None else start, _as_one(whole, transitions))


def _as_one(firings: Firings, transitions: dict[str, Transition]) -> Transition:
    """Return a transition that is enabled exactly where `firings` can fire, to the same effect."""
    if firings.times < 1:
        return Transition("")
    borrowed: Counter[str] = Counter()
    held: Counter[str] = Counter()
    for part in firings.parts:
        step = transitions[part] if isinstance(part, str) else _as_one(part, transitions)
        for place, weight in step.consumes.items():
            borrowed[place] += max(weight - held[place], 0)
            held[place] = max(held[place] - weight, 0)
        held.update(step.produces)
    # Each further round borrows what a round loses, and leaves what a round gains.
    consumes, produces = dict(borrowed), dict(held)
    for place in {*borrowed, *held}:
        gain = held[place] - borrowed[place]
        consumes[place] = borrowed[place] + (firings.times - 1) * max(-gain, 0)
        produces[place] = held[place] + (firings.times - 1) * max(gain, 0)
    return Transition("", consumes, produces)


def is_dead(net: PetriNet, marking: Marking) -> bool:
    return all(fire(marking, transition) is None for transition in net.transitions)


def future(net: PetriNet, start: Marking, most: int) -> list[Marking] | None:
    """Return every marking that `start` leads to, or None if there are more than `most`."""
    markings, seen = [start], {frozenset(start.items())}
    for marking in markings:
        for transition in net.transitions:
            after = fire(marking, transition)
            if after is not None and frozenset(after.items()) not in seen:
                seen.add(frozenset(after.items()))
                markings.append(after)
        if len(markings) > most:
            return None
    return markings
