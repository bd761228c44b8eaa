"""What all parts of one proof, or one search, share."""

from collections.abc import Callable
from dataclasses import dataclass

from flowlaw.proofs.relations.blocks import Block
from flowlaw.proofs.smt.lemmas import Effort
from flowlaw.proofs.smt.solver import Solver
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic.machine import Machine

ASIDE = (Effort(0, 60_000), Effort(3, 60_000))


@dataclass
class Context:
    m: Machine
    solver: Solver
    scan: Callable[[int, set[int]], list[Block]]  # some columns of an input
    pinned: Callable[[Block], Block] = lambda block: block  # drops the rows that a key names
    needs_bounds: bool = False  # something tests whether a number fits its type
    longest: int = 0  # array that a search makes

    def proves(self, claim: Term) -> bool:
        """Answer a side question, where a no costs only precision."""
        if self.m.searching:
            return claim is t.TRUE
        return self.solver.proves(t.TRUE, claim, ASIDE)
