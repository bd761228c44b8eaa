"""Workflow nets, and their classical soundness."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from flowlaw.proofs.nets.explicit import Pumps, Space
from flowlaw.proofs.nets.system import Excluded, Finding, Reached, Run, System
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.nets.net import PetriNet

Node = TypeVar("Node")


@dataclass(frozen=True)
class Livelock:
    """After `run`, transitions fire for ever."""

    method: str
    run: Run


@dataclass(frozen=True)
class NeverFires:
    method: str
    transition: int


def ends(net: PetriNet) -> tuple[str, str]:
    """Return the source and the sink, or raise an error that says why this is no workflow net."""
    after: dict[str, list[str]] = defaultdict(list)
    before: dict[str, list[str]] = defaultdict(list)
    for t in net.transitions:
        for tail, head in [(p, t.name) for p in t.consumes] + [(t.name, p) for p in t.produces]:
            after[tail].append(head)
            before[head].append(tail)
    refusal = f"soundness is defined for workflow nets, and {net.name} is not one"
    places, found = [place.name for place in net.places], []
    for arcs, direction in (before, "incoming"), (after, "outgoing"):
        loose = [place for place in places if not arcs[place]]
        if len(loose) != 1:
            listed = f" ({', '.join(loose[:5])}{', ...' * (len(loose) > 5)})" * bool(loose)
            raise FlowlawError(
                f"{refusal}: it needs one place without {direction} arcs, "
                f"and has {len(loose)}{listed}"
            )
        found += loose
    source, sink = found
    between = _closure([source], after) & _closure([sink], before)
    for name in places + [t.name for t in net.transitions]:
        if name not in between:
            raise FlowlawError(f"{refusal}: {name!r} is on no path from {source!r} to {sink!r}")
    return source, sink


def _closure(starts: Iterable[Node], arcs: Mapping[Node, list[Node]]) -> set[Node]:
    waiting = list(starts)
    seen = set(waiting)
    while waiting:
        for node in arcs[waiting.pop()]:
            if node not in seen:
                seen.add(node)
                waiting.append(node)
    return seen


def soundness(
    system: System, final: tuple[int, ...], most: int, reduced: bool
) -> Finding | Livelock | NeverFires:
    """Decide soundness on up to `most` markings.

    Reducing is exact. Let every marking of the reduced graph lead to the final one, and take any
    run of the net. If it has a transition of the current stubborn set, the first such can move to
    the front. If not, a step towards the final marking commutes with the whole run. That marking is
    dead, so the run is used up on the way: its transitions all fire, and its end can finish.
    """
    space = Space(system, most, reduced)
    pumps, end = Pumps(space), space.marking(final)
    before: dict[int, list[int]] = defaultdict(list)
    fired, finished = set(), []
    for number, edges in space.explore():
        if pump := pumps.ending_at(number):
            return pump
        if space.markings[number] == end:
            finished.append(number)
        elif not edges:
            return Reached(space.method, space.run_to(number))
        for t, successor in edges:
            fired.add(t)
            before[successor].append(number)
    if not space.complete:
        return None
    count, can_finish = len(space.markings), _closure(finished, before)
    if len(can_finish) < count:
        first = next(number for number in range(count) if number not in can_finish)
        return Livelock(space.method, space.run_to(first))
    for t in system.transitions:
        if t not in fired:
            return NeverFires(space.method, t)
    kept = "markings that stubborn sets leave" if reduced else "reachable markings"
    return Excluded(
        space.method,
        (
            f"each of the {count} {kept} leads to one token on the sink and no other",
            "so no token is ever left beside one on the sink: every transition puts one back",
            "every transition fires in one of these markings",
        ),
    )
