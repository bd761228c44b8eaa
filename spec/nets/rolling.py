"""Rolls the repeated rounds of a traced program back into loops."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from flowlaw.spec.errors import Location
from flowlaw.spec.nets.flow import Item, Loop, needs, results, transitions_in
from flowlaw.spec.nets.net import Place, Transition
from flowlaw.spec.nets.typing_rules import agree


class Roller:
    """`sites` tells from which call in the source each transition came."""

    def __init__(
        self, places: dict[str, Place], sites: dict[str, Hashable], steps: Sequence[Transition]
    ) -> None:
        self.places, self.sites = places, sites
        self.readers: dict[str, set[str]] = defaultdict(set)
        self._loops = 0
        self._note_reads(steps)

    def _note_reads(self, items: Sequence[Item]) -> None:
        for step in transitions_in(items):
            for place in step.operands:
                self.readers[place].add(step.name)

    def roll_repeats(self, items: Sequence[Item]) -> list[Item]:
        """Return `items` with each run of equal rounds as a loop, innermost loops first."""
        items, tried = list(items), 0
        while True:
            shapes = [self._shape(item) for item in items]
            last: dict[Hashable, int] = {}
            gaps = set()
            for index, shape in enumerate(shapes):
                gaps.add(index - last.get(shape, index))
                last[shape] = index
            period = min((gap for gap in gaps if gap > tried), default=0)
            if not period:
                return items
            rolled = self._roll_period(items, shapes, period)
            items, tried = rolled, 0 if len(rolled) < len(items) else period

    def _roll_period(self, items: list[Item], shapes: list[Hashable], period: int) -> list[Item]:
        rolled: list[Item] = []
        first = 0
        while first < len(items):
            stop = first + period
            while stop < len(items) and shapes[stop] == shapes[stop - period]:
                stop += 1
            rounds = [items[i : i + period] for i in range(first, stop - period + 1, period)]
            if len(rounds) < 2:
                rolled.append(items[first])
                first += 1
                continue
            loop = self.roll(rounds)
            rolled += [loop] if loop else [item for one in rounds for item in one]
            first += len(rounds) * period
        return rolled

    def _shape(self, item: Item) -> Hashable:
        return tuple(self.sites[step.name] for step in transitions_in([item]))

    def roll(
        self,
        rounds: Sequence[Sequence[Item]],
        state: Mapping[str, str] | None = None,
        where: Location | None = None,
        guard: str = "",
        condition_reads: Sequence[str] = (),
    ) -> Loop | None:
        """Return the loop whose unfolding is `rounds`, or None if there is none.

        For a declared loop, `state` gives the entry for each result of the first round.
        """
        if len({tuple(map(self._shape, one)) for one in rounds}) != 1:
            return None
        flat = [list(transitions_in(one)) for one in rounds]
        made = [[place for step in one for place in results(step)] for one in flat]
        if len({tuple((len(s.operands), len(s.produces)) for s in one) for one in flat}) != 1:
            return None
        # The last round is the one kept. Its operands from the round before are the carried data.
        kept = made[-1]
        if len(rounds) == 1:
            entries = dict(state or {})
            feeds = {entry: tail for tail, entry in entries.items()}
        else:
            feeds = dict(zip(made[-2], kept, strict=True))
            found = _entries(flat, made, feeds)
            if found is None:
                return None
            entries = found
        used = {feeds[place] for item in rounds[-1] for place in needs(item) if place in feeds}
        entries = {tail: entry for tail, entry in entries.items() if tail in used}
        members = {step.name for one in flat for step in one}
        shown = [[self.places[place].is_output for place in one] for one in made]
        always = {
            p for p, *flags in zip(kept, *shown, strict=True) if len(flags) > 1 and all(flags)
        }
        for one in made[:-1]:
            for place, twin in zip(one, kept, strict=True):
                if self.readers[place] - members or (
                    self.places[place].is_output and twin not in always
                ):
                    return None
        top = [place for item in rounds[-1] for place in results(item)]
        leaving = [
            p
            for p in top
            if self.readers[p] - members or (self.places[p].is_output and p not in always)
        ]
        if not entries or (guard and not set(leaving) <= set(entries)):
            return None
        kinds = [(self.places[x].type, self.places[y].type) for x, y in entries.items()]
        if state is None and not all(agree(*pair) for pair in kinds):
            return None  # a plain loop may change its type, and is then no loop of the model
        drained = [place for place in top if place in always]
        self._loops += 1
        heads = {tail: f"head {self._loops} {tail}" for tail in entries}
        # A dataset that leaves keeps its name, which later steps use, so the inside is renamed.
        leaving = leaving or list(entries)[:1]
        inner = {place: f"last {self._loops} {place}" for place in leaving}
        for tail, head in heads.items():
            kind = self.places[entries[tail]].type or self.places[tail].type
            self.places[head] = Place(head, label="loop", type=kind)
        for outer, place in inner.items():
            self.places[place] = replace(self.places[outer], name=place, is_output=outer in always)
            shows = self.places[outer].is_output and outer not in always
            # A loop that runs only for its actions needs somewhere to end.
            shows |= bool(always) and not self.readers[outer] - members
            self.places[outer] = replace(self.places[outer], label="result", is_output=shows)
        names = {place: heads[tail] for place, tail in feeds.items() if tail in heads} | inner
        body = tuple(renamed(item, names) for item in rounds[-1])
        left = [inner.get(place, place) for place in dict.fromkeys([*entries, *leaving, *drained])]

        def control(role: str, operands: Sequence[str], filled: Sequence[str]) -> Transition:
            name = f"{role} {self._loops}"
            self.sites[name] = role, where
            produces, line = dict.fromkeys(filled, 1), where or flat[0][0].where
            return Transition(name, {}, produces, f"t_{role}", line, tuple(operands), role)

        loop = Loop(
            control("start", list(entries.values()), list(heads.values())),
            body,
            replace(
                control("iterative", [*left, *condition_reads], [*heads.values()]), guard=guard
            ),
            control("end", list(dict.fromkeys([*inner.values(), *left])), leaving),
        )
        for step in (step for one in flat for step in one):
            for place in step.operands:
                self.readers[place].discard(step.name)
        self._note_reads([loop])
        return loop


def _entries(
    flat: list[list[Transition]], made: list[list[str]], feeds: Mapping[str, str]
) -> dict[str, str] | None:
    """Return what the first round reads for each carried dataset, if all rounds are wired alike."""
    entries: dict[str, str] = {}
    position = {place: index for index, place in enumerate(made[-1])}
    inside = {place for one in made for place in one}
    for number, steps in enumerate(flat):
        for step, model in zip(steps, flat[-1], strict=True):
            for place, read in zip(step.operands, model.operands, strict=True):
                if read in position:
                    expected = made[number][position[read]]
                elif read not in feeds:
                    expected = "" if read in inside else read
                elif number:
                    expected = made[number - 1][position[feeds[read]]]
                else:
                    expected = "" if place in inside else entries.setdefault(feeds[read], place)
                if place != expected:
                    return None
    return entries


def renamed(item: Item, names: Mapping[str, str]) -> Item:
    """Return `item`, which has no arcs yet, with other names for places and transitions."""

    def one(step: Transition) -> Transition:
        return replace(
            step,
            name=names.get(step.name, step.name),
            operands=tuple(names.get(place, place) for place in step.operands),
            produces={names.get(place, place): 1 for place in step.produces},
        )

    if isinstance(item, Transition):
        return one(item)
    body = tuple(renamed(part, names) for part in item.body)
    return Loop(one(item.start), body, one(item.iterative), one(item.end))
