"""The state equation over the integers, refined by traps and siphons."""

from collections.abc import Sequence
from random import Random

import z3

from flowlaw.proofs.nets.formulas import Prover, integers, meets, weighted
from flowlaw.proofs.nets.system import Excluded, Finding, Goal, Reached, System
from flowlaw.proofs.nets.walks import schedule

MOST_REFINEMENTS = 500
SCHEDULING_STEPS = 20_000


def state_equation(system: System, goal: Goal, prover: Prover, random: Random) -> Finding:
    """Show that no counts of firings add up to `goal`, or put such counts in an order."""
    marking = integers("tokens", len(system.places))
    counts = integers("fired", len(system.transitions))
    prover.add(*(x >= 0 for x in marking + counts), meets(system, goal, marking))
    for p, row in enumerate(system.changers):
        prover.add(marking[p] == system.initial[p] + weighted(row, counts))
    argument = [
        "a reachable marking is the initial one plus each transition's effect, n >= 0 times"
    ]
    for _ in range(MOST_REFINEMENTS):
        answer = prover.check()
        if answer == z3.unsat:
            method = "state equation" + " with traps and siphons" * (len(argument) > 1)
            argument.append("Z3 shows that no such marking is the one in question")
            return Excluded(method, tuple(argument), (prover.smtlib(),))
        if answer != z3.sat:
            return None
        tokens, fired = prover.values(marking), prover.values(counts)
        if trap := _emptied_trap(system, tokens):
            prover.add(z3.Or([marking[p] >= 1 for p in sorted(trap)]))
            argument.append(f"the trap {_listed(system, trap)} always holds a token")
        elif siphon := _unfilled_siphon(system, fired):
            takers = {t for p in siphon for t in system.consumers[p]}
            givers = {t for t in system.transitions if not siphon.isdisjoint(system.produces[t])}
            taken = z3.Or([counts[t] >= 1 for t in sorted(takers)])
            prover.add(z3.Implies(taken, z3.Or([counts[t] >= 1 for t in sorted(givers - takers)])))
            argument.append(f"{_listed(system, siphon)} starts empty, and is filled before its use")
        else:
            run = schedule(system, fired, SCHEDULING_STEPS, random)
            return None if run is None else Reached("state equation", run)
    return None


def _listed(system: System, places: set[int]) -> str:
    return "{" + ", ".join(system.places[p] for p in sorted(places)) + "}"


def _largest_trap(system: System, within: set[int]) -> set[int]:
    """Return the most places such that whatever takes a token from them also gives them one."""
    trap, size = set(within), -1
    while size != len(trap):
        size = len(trap)
        for takes, gives in zip(system.consumes, system.produces, strict=True):
            if trap.isdisjoint(gives):
                trap.difference_update(takes)
    return trap


def _emptied_trap(system: System, tokens: Sequence[int]) -> set[int]:
    """Return a trap that starts with a token and has none in `tokens`. A small one says most."""
    trap = _largest_trap(system, {p for p, count in enumerate(tokens) if not count})
    if not any(system.initial[p] for p in trap):
        return set()
    for place in sorted(trap):
        if place in trap:
            smaller = _largest_trap(system, trap - {place})
            if any(system.initial[p] for p in smaller):
                trap = smaller
    return trap


def _unfilled_siphon(system: System, fired: Sequence[int]) -> set[int]:
    """Return places that the fired transitions take from but cannot be the first to fill."""
    empty = {p for p, count in enumerate(system.initial) if not count}
    blocked = {t for t, count in enumerate(fired) if count}
    while freed := {t for t in blocked if empty.isdisjoint(system.consumes[t])}:
        blocked -= freed
        empty.difference_update(*(system.produces[t] for t in freed))
    return {p for t in blocked for p in system.consumes[t] if p in empty}
