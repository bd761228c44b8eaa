"""What a proof asked of Z3, in a form that another solver can check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import z3


@dataclass(frozen=True)
class Obligation:
    """A query that came back `unsat`."""

    assertions: Sequence[Any]

    def smtlib(self) -> str:
        # Z3 prints a term by its reference count, so copy it to where nothing else refers to it.
        solver = z3.Solver(ctx=z3.Context())
        solver.add(*(assertion.translate(solver.ctx) for assertion in self.assertions))
        return "(set-logic ALL)\n" + str(solver.to_smt2()).replace("status unknown", "status unsat")
