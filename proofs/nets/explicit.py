"""Breadth-first search of the reachable markings, in full or reduced by stubborn sets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from flowlaw.proofs.nets.system import Excluded, Finding, Goal, Reached, System

MEMORY_BYTES = 2**29


class Space:
    """The markings seen so far, numbered in the order in which they were found.

    A marking is one integer with a field for each place. The top bit of each field is a guard that
    stays set, so that one subtraction compares all places: a field that falls short loses it.
    """

    def __init__(self, system: System, most: int, reduced: bool = False, fits: int = 0) -> None:
        self.system, self.reduced = system, reduced
        weights = [n for arcs in (*system.consumes, *system.produces) for n in arcs.values()]
        # No run in the search is longer than `most` + 1 firings, so no field overflows.
        highest = max((*system.initial, fits, 1)) + (most + 2) * max(weights, default=1)
        self.width = highest.bit_length() + 1
        self.most = min(most, MEMORY_BYTES // (300 + self.width * len(system.places) // 7))
        self.ones = self._pack((p, 1) for p in range(len(system.places)))
        self.guards = self.ones << self.width - 1
        self.needs = [self._pack(weights.items()) for weights in system.consumes]
        self.effects = [self._pack(weights.items()) for weights in system.effects]
        self.markings = [self.marking(system.initial)]
        self.origins = [(0, 0)]  # the marking before, and the transition fired there
        self.complete = False
        self._suppliers = [[t for t, n in row.items() if n > 0] for row in system.changers]
        self._rivals = [self._rivals_of(t) for t in system.transitions] if reduced else []
        # Each transition is filed under one of its input places, the least shared.
        self._watchers: dict[int | None, list[int]] = defaultdict(list)
        for t, takes in enumerate(system.consumes):
            place = min(takes, key=lambda p: len(system.consumers[p]), default=None)
            self._watchers[place].append(t)

    def _pack(self, tokens: Iterable[tuple[int, int]]) -> int:
        return sum(count << place * self.width for place, count in tokens)

    def marking(self, tokens: Iterable[int]) -> int:
        return self.guards + self._pack(enumerate(tokens))

    def _rivals_of(self, t: int) -> set[int]:
        """Return the transitions that can disable `t`, or that `t` can disable."""
        effects = self.system.effects
        return {
            other
            for p in self.system.consumes[t]
            for other in self.system.consumers[p]
            if effects[t].get(p, 0) < 0 or effects[other].get(p, 0) < 0
        }

    def _candidates(self, marking: int) -> Iterable[int]:
        """Return the transitions that may be enabled: few, where few places hold a token."""
        marked = (marking - self.ones) & self.guards
        if marked.bit_count() * 5 > len(self.needs):
            return self.system.transitions
        found = list(self._watchers[None])
        while marked:
            top = marked.bit_length()
            found += self._watchers[top // self.width - 1]
            marked ^= 1 << top - 1
        return sorted(found)

    def _stubborn(self, marking: int, enabled: list[int]) -> list[int]:
        """Return enabled transitions that commute with whatever the others can do first."""
        best, is_enabled = enabled, set(enabled)
        for seed in enabled:
            if len(best) == 1:
                break
            members, waiting = {seed}, [seed]
            chosen: list[int] = []
            while waiting and len(chosen) < len(best):
                t = waiting.pop()
                if t in is_enabled:
                    chosen.append(t)
                    required: Iterable[int] = self._rivals[t]
                else:
                    lacking = self.guards & ~(marking - self.needs[t])
                    required = self._suppliers[(lacking & -lacking).bit_length() // self.width - 1]
                waiting += [other for other in required if other not in members]
                members.update(required)
            if len(chosen) < len(best):
                best = chosen
        return best

    def explore(self) -> Iterator[tuple[int, list[tuple[int, int]]]]:
        """Yield each marking's number, with the transitions fired there and where they lead."""
        markings, guards, needs = self.markings, self.guards, self.needs
        numbers = {markings[0]: 0}
        for number, marking in enumerate(markings):
            if len(markings) > self.most:
                return
            candidates = self._candidates(marking)
            enabled = [t for t in candidates if (marking - needs[t]) & guards == guards]
            edges = []
            for t in self._stubborn(marking, enabled) if self.reduced else enabled:
                after = marking + self.effects[t]
                successor = numbers.setdefault(after, len(markings))
                if successor == len(markings):
                    markings.append(after)
                    self.origins.append((number, t))
                edges.append((t, successor))
            yield number, edges
        self.complete = True

    def run_to(self, number: int) -> list[int]:
        run = []
        while number:
            number, t = self.origins[number]
            run.append(t)
        return run[::-1]

    @property
    def method(self) -> str:
        return "explicit search with stubborn sets" if self.reduced else "explicit search"


class Pumps:
    """Finds a marking that covers one on the way to it. Ask about each marking, in order."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.gains = [sum(effect.values()) for effect in space.system.effects]
        self.below_peak = [0]

    def ending_at(self, number: int) -> Reached | None:
        if number == 0:
            return None
        space = self.space
        earlier, t = space.origins[number]
        shortfall = self.below_peak[earlier] - self.gains[t]
        self.below_peak.append(max(shortfall, 0))
        # An endless branch sets endlessly many token records, so it is enough to look at those.
        if shortfall >= 0:
            return None
        raised, guards = space.markings[number] + space.guards, space.guards
        while (raised - space.markings[earlier]) & guards != guards:
            if earlier == 0:
                return None
            earlier = space.origins[earlier][0]
        stem = space.run_to(earlier)
        return Reached(space.method, stem, space.run_to(number)[len(stem) :])


def search(system: System, goal: Goal, most: int, reduced: bool = False) -> Finding:
    """Look for `goal` among up to `most` markings."""
    assert goal.kind == "dead" or not reduced, "stubborn sets keep only the dead markings"
    space = Space(system, most, reduced, fits=max(goal.marking or (), default=0))
    named = None if goal.marking is None else space.marking(goal.marking)
    above_one, pumps = space.guards - 2 * space.ones, Pumps(space)
    for number, edges in space.explore():
        marking = space.markings[number]
        if goal.kind == "pump":
            if pump := pumps.ending_at(number):
                return pump
        elif (
            (goal.kind == "dead" and not edges and marking != named)
            or (goal.kind == "crowded" and marking & above_one)
            or (goal.kind == "marking" and marking == named)
        ):
            return Reached(space.method, space.run_to(number))
    if not space.complete:
        return None
    count = len(space.markings)
    if reduced:
        seen = (
            f"stubborn sets keep every dead marking; the {count} markings they leave were visited"
        )
    else:
        seen = f"the net has {count} reachable markings, and each was visited"
    return Excluded(space.method, (seen,))
