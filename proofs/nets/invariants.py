"""Weighted token counts that no transition changes, or that none raises. All of it is exact."""

import math
from collections.abc import Sequence

import z3

from flowlaw.proofs.nets.formulas import Prover, weighted
from flowlaw.proofs.nets.system import Excluded, System, Weights


def total(weights: Weights, marking: Sequence[int]) -> int:
    return sum(weight * marking[p] for p, weight in weights.items())


def _gains(system: System, weights: Weights) -> list[int]:
    return [sum(weights.get(p, 0) * n for p, n in effect.items()) for effect in system.effects]


def _written(system: System, weights: Weights) -> str:
    terms = (f"{n}*" * (n != 1) + system.places[p] for p, n in sorted(weights.items()))
    return " + ".join(terms).replace("+ -1*", "- ").replace("+ -", "- ") or "0"


def place_invariants(system: System) -> list[Weights]:
    """Return a basis of the weightings whose token count is the same in every reachable marking."""
    from sympy import QQ
    from sympy.polys.matrices import DomainMatrix

    rows = {t: {p: QQ(n) for p, n in row.items()} for t, row in enumerate(system.effects) if row}
    matrix = DomainMatrix(rows, (len(system.effects), len(system.places)), QQ)
    basis = []
    for vector in matrix.nullspace().to_sparse().rep.values():
        scale = math.lcm(*(int(x.denominator) for x in vector.values()))
        basis.append({p: int((x * scale).numerator) for p, x in vector.items()})
    return [weights for weights in basis if not any(_gains(system, weights))]


def broken_invariant(system: System, marking: Sequence[int]) -> Excluded | None:
    for weights in place_invariants(system):
        always, there = total(weights, system.initial), total(weights, marking)
        if always != there:
            kept = f"no transition changes {_written(system, weights)}, which starts at {always}"
            return Excluded("place invariant", (kept, f"in the marking it is {there}"))
    return None


def structural_bound(system: System, prover: Prover) -> Excluded | None:
    """Look for positive weights of all places such that no transition raises the weighted count."""
    unknowns = [z3.Real(f"weight{p}") for p in range(len(system.places))]
    prover.add(*(x >= 1 for x in unknowns))
    prover.add(*(weighted(effect, unknowns) <= 0 for effect in system.effects))
    if prover.check() != z3.sat:
        return None
    model = prover.solver.model()
    ratios = [model.eval(x, model_completion=True).as_fraction() for x in unknowns]
    scale = math.lcm(*(ratio.denominator for ratio in ratios))
    weights = {p: int(ratio * scale) for p, ratio in enumerate(ratios)}
    if any(n < 1 for n in weights.values()) or any(n > 0 for n in _gains(system, weights)):
        return None
    return Excluded(
        "place weights",
        (
            f"no transition raises {_written(system, weights)}",
            f"it starts at {total(weights, system.initial)}, which bounds every place",
        ),
    )
