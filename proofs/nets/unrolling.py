"""Bounded model checking and k-induction, which unroll the firing rule in Z3."""

from typing import Any

import z3

from flowlaw.proofs.nets.formulas import Prover, disabled, equal, integers, meets, weighted
from flowlaw.proofs.nets.invariants import place_invariants, total
from flowlaw.proofs.nets.system import Excluded, Finding, Goal, Reached, System


class Path:
    """Markings that follow one another by one firing each."""

    def __init__(self, system: System, prover: Prover) -> None:
        self.system, self.prover = system, prover
        self.markings = [integers("tokens0_", len(system.places))]
        self.choices: list[Any] = []

    def extend(self) -> None:
        system, depth, before = self.system, len(self.markings), self.markings[-1]
        after, choice = integers(f"tokens{depth}_", len(before)), z3.Int(f"fires{depth}")
        fires = [choice == t for t in system.transitions]
        self.prover.add(z3.Or(fires))
        for t in system.transitions:
            self.prover.add(z3.Implies(fires[t], z3.Not(disabled(system, t, before))))
        for p, row in enumerate(system.changers):
            self.prover.add(after[p] >= 0, z3.Or(after[p] == before[p], *(fires[t] for t in row)))
            self.prover.add(*(z3.Implies(fires[t], after[p] == before[p] + row[t]) for t in row))
        self.markings.append(after)
        self.choices.append(choice)


def unroll(system: System, goal: Goal, base: Prover, step: Prover, deepest: int) -> Finding:
    """Look for `goal` in ever longer runs, and for an induction that rules out all longer ones."""
    run, anywhere = Path(system, base), Path(system, step)
    base.add(equal(run.markings[0], system.initial))
    step.add(*(tokens >= 0 for tokens in anywhere.markings[0]))
    for weights in place_invariants(system):
        step.add(weighted(weights, anywhere.markings[0]) == total(weights, system.initial))
    for depth in range(deepest):
        is_met = meets(system, goal, run.markings[-1])
        answer = base.check(is_met)
        if answer == z3.sat:
            return Reached("bounded model checking", base.values(run.choices))
        if answer != z3.unsat:
            return None
        run.extend()
        # A shortest run to the goal meets it only at its end, and visits no marking twice.
        step.add(z3.Not(meets(system, goal, anywhere.markings[-1])))
        anywhere.extend()
        *earlier, last = anywhere.markings
        step.add(*(z3.Not(equal(last, marking)) for marking in earlier))
        if step.check(meets(system, goal, last)) == z3.unsat:
            argument = (
                f"no run of up to {depth} firings ends in such a marking",
                f"under the place invariants, no {depth + 1} other markings in a row lead to one",
            )
            return Excluded(f"{depth + 1}-induction", argument)
    return None
