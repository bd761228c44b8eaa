"""The order in which the methods are tried: cheap ones first, then all again with more effort."""

from collections.abc import Iterator
from random import Random

from flowlaw.proofs.nets.equation import state_equation
from flowlaw.proofs.nets.explicit import search
from flowlaw.proofs.nets.formulas import Prover
from flowlaw.proofs.nets.invariants import broken_invariant, structural_bound
from flowlaw.proofs.nets.system import Finding, Goal, Reached, System
from flowlaw.proofs.nets.unrolling import unroll
from flowlaw.proofs.nets.walks import wander
from flowlaw.proofs.nets.workflow import Livelock, NeverFires, soundness

EFFORTS = (1, 5, 25, 125)


def attempts(system: System, goal: Goal, seed: int, deadline: float) -> Iterator[Finding]:
    random = Random(seed)
    yield search(system, goal, 3_000)
    if goal.kind == "marking" and goal.marking is not None:
        yield broken_invariant(system, goal.marking)
    for effort in EFFORTS:
        rlimit = 3_000_000 * effort
        if goal.kind == "pump":
            yield structural_bound(system, Prover(rlimit, deadline))
        yield wander(system, goal, 10_000 * effort, random)
        if goal.kind != "pump":
            yield state_equation(system, goal, Prover(rlimit, deadline), random)
        if goal.kind == "dead":
            yield search(system, goal, 10_000 * effort, reduced=True)
        yield search(system, goal, 100_000 * effort)
        if goal.kind != "pump":
            provers = Prover(rlimit // 3, deadline), Prover(rlimit // 3, deadline)
            yield unroll(system, goal, *provers, deepest=8 * effort)


def soundness_attempts(
    system: System, final: tuple[int, ...], seed: int, deadline: float
) -> Iterator[Finding | Livelock | NeverFires]:
    random, stuck = Random(seed), Goal("dead", final)
    yield soundness(system, final, 3_000, reduced=False)
    for effort in EFFORTS:
        yield soundness(system, final, 30_000 * effort, reduced=True)
        yield wander(system, stuck, 10_000 * effort, random)
        yield wander(system, Goal("pump"), 10_000 * effort, random)
        found = state_equation(system, stuck, Prover(3_000_000 * effort, deadline), random)
        # That the net never gets stuck does not make it sound.
        yield found if isinstance(found, Reached) else None
