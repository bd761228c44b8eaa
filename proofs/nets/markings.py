"""Proves that no transition lacks a token and that none is left over, for any number of rounds.

A place's marking is its initial tokens plus what the firings so far have added and taken. Each
transition fires once per round of its loop, which bounds those counts. So every place has a small
query of its own, and places that are wired alike share it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import z3

from flowlaw.proofs.smt.solver import Solver
from flowlaw.spec.nets.flow import Item, loops_in, transitions_in
from flowlaw.spec.nets.net import PetriNet
from flowlaw.spec.nets.structure import outputs_of

RLIMIT = 5_000_000


class Arc(NamedTuple):
    role: str  # a loop's "start", "iterative" or "end", or "" for a transformation
    loop: str  # the loop that it controls, or else the one that it is in
    takes: int
    gives: int


def unproved_place(net: PetriNet, items: Sequence[Item], solver: Solver) -> str | None:
    """Return a place whose tokens were not proved to match its uses, or None if all were."""
    around = {loop.start.name: loop.start.within for loop in loops_in(items)}
    inside = {place for loop in loops_in(items) for place in loop.inside}
    arcs: dict[str, Counter[Arc]] = defaultdict(Counter)
    for step in transitions_in(items):
        loop = step.name if step.role == "start" else step.within
        role = step.role if loop and step.role != "guard" else ""
        for name in {*step.consumes, *step.produces}:
            arcs[name][Arc(role, loop, step.consumes.get(name, 0), step.produces.get(name, 0))] += 1
    outputs = outputs_of(net) - inside
    proved = set()
    for place in net.places:
        shape = place.tokens, int(place.name in outputs), tuple(sorted(arcs[place.name].items()))
        if shape not in proved:
            query = _violation(*shape, around)
            if solver.check(query, RLIMIT)[0] != z3.unsat:
                return place.name
            proved.add(shape)
    return None


def _violation(
    initial: int, final: int, arcs: Sequence[tuple[Arc, int]], around: dict[str, str]
) -> list[Any]:
    """Return constraints that hold in any state in which the place is short, or ends up wrong."""

    def fired(role: str, loop: str) -> Any:
        return z3.Int(f"{role} of {loop}")

    def begun(loop: str) -> Any:
        return fired("start", loop) + fired("iterative", loop) if loop else z3.IntVal(1)

    def closed(loop: str) -> Any:
        return fired("end", loop) + fired("iterative", loop) if loop else z3.IntVal(0)

    facts, marking, delivered, waiting = [], z3.IntVal(initial), [], []
    done: dict[str, list[Any]] = defaultdict(list)  # all that a loop's round has to do is done
    loops = set()
    for arc, _ in arcs:
        loop = arc.loop
        while loop:
            loops.add(loop)
            loop = around[loop]
    for loop in sorted(loops):
        starts, ends, outer = fired("start", loop), fired("end", loop), around[loop]
        facts += [closed(outer) <= ends, ends <= starts, starts <= begun(outer)]
        facts += [fired("iterative", loop) >= 0, ends >= 0]
        done[outer].append(ends == begun(outer))
    for number, (arc, alike) in enumerate(arcs):
        scope = around[arc.loop] if arc.role in ("start", "end") else arc.loop
        count = fired(arc.role, arc.loop) if arc.role else z3.Int(f"firings {number}")
        if not arc.role:  # of all `alike` transitions together
            facts += [alike * closed(scope) <= count, count <= alike * begun(scope)]
            done[scope].append(count == alike * begun(scope))
        marking += (arc.gives - arc.takes) * count
        if arc.gives > arc.takes and arc.role != "iterative":
            delivered.append(count == begun(scope))
        if arc.takes:
            waiting.append((arc, count < alike * begun(scope)))
    short = []
    for arc, due in waiting:
        if arc.role in ("iterative", "end"):
            due = z3.And(closed(arc.loop) < begun(arc.loop), *done[arc.loop])
        short.append(z3.And(due, *delivered, marking < arc.takes))
    return [*facts, z3.Or(*short, z3.And(*done[""], marking != final))]
