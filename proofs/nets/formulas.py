"""Markings in Z3."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import z3

from flowlaw.proofs.nets.system import Goal, System
from flowlaw.proofs.smt.obligation import Obligation
from flowlaw.spec.errors import OutOfTime


class Prover:
    """A solver whose effort is bounded by Z3's step count. The clock only ends the whole check."""

    def __init__(self, rlimit: int, deadline: float) -> None:
        self.solver = z3.SimpleSolver()
        self.rlimit, self.deadline = rlimit, deadline
        self._spent_before = self._spent()

    def _spent(self) -> int:
        statistics = self.solver.statistics()
        return int(dict(list(statistics)).get("rlimit count", 0))

    def add(self, *facts: Any) -> None:
        self.solver.add(*facts)

    def check(self, *assumptions: Any) -> Any:
        seconds = self.deadline - time.monotonic()
        if seconds <= 0:
            raise OutOfTime
        effort = self.rlimit - (self._spent() - self._spent_before)
        if effort <= 0:
            return z3.unknown
        self.solver.set(rlimit=effort, timeout=int(seconds * 1000) + 1, ctrl_c=False)
        return self.solver.check(*assumptions)

    def values(self, terms: Iterable[Any]) -> list[int]:
        model = self.solver.model()
        return [model.eval(term, model_completion=True).as_long() for term in terms]

    def smtlib(self) -> str:
        return Obligation(self.solver.assertions()).smtlib()


def integers(prefix: str, count: int) -> list[Any]:
    return [z3.Int(f"{prefix}{number}") for number in range(count)]


def weighted(weights: dict[int, int], terms: Sequence[Any]) -> Any:
    products = [terms[i] if weight == 1 else weight * terms[i] for i, weight in weights.items()]
    return z3.Sum(products) if products else z3.IntVal(0)


def disabled(system: System, t: int, marking: Sequence[Any]) -> Any:
    return z3.Or([marking[p] < weight for p, weight in system.consumes[t].items()])


def equal(marking: Sequence[Any], other: Sequence[Any]) -> Any:
    return z3.And([tokens == same for tokens, same in zip(marking, other, strict=True)])


def meets(system: System, goal: Goal, marking: Sequence[Any]) -> Any:
    assert goal.kind != "pump", "a pump is no property of one marking"
    if goal.kind == "crowded":
        return z3.Or([tokens >= 2 for tokens in marking])
    is_named = z3.BoolVal(False) if goal.marking is None else equal(marking, goal.marking)
    if goal.kind == "marking":
        return is_named
    return z3.And(z3.Not(is_named), *(disabled(system, t, marking) for t in system.transitions))
