"""What a data flow computes, as Z3 terms in which each transformation is an unknown function."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import z3

from flowlaw.spec.nets.flow import Item, Loop, results
from flowlaw.spec.nets.net import Transition


def dataset(name: str) -> Any:
    return z3.Const(name, z3.DeclareSort("Dataset"))


def apply(name: str, operands: Sequence[Any], sort: Any = None) -> Any:
    kind = z3.DeclareSort("Dataset")
    signature = [*(x.sort() for x in operands), kind if sort is None else sort]
    return z3.Function(name, *signature)(*operands)


class Values(dict[str, Any]):
    def __missing__(self, place: str) -> Any:
        return dataset(place)


class Run:
    """`decide` settles each condition, to replay a counterexample. Without it, they stay open."""

    def __init__(
        self, items: Sequence[Item], counts: Mapping[str, int], decide: Callable[[Any], Any] | None
    ) -> None:
        self.counts, self.decide = counts, decide
        self.values = Values()
        self.made: dict[str, tuple[Any, Any]] = {}  # by place and round: (if it is made, as what)
        self.firings: list[str] = []
        self._run(items, "", z3.BoolVal(True))

    def holds(self, guard: str, operands: Sequence[Any]) -> Any:
        condition = apply(f"condition of {guard}", operands, z3.BoolSort())
        return condition if self.decide is None else self.decide(condition)

    def _run(self, items: Sequence[Item], suffix: str, reached: Any) -> None:
        for item in items:
            if isinstance(item, Loop):
                self._repeat(item, suffix, reached)
            else:
                self._fire(item)
                self.firings.append(item.name + suffix)
            self.made |= {place + suffix: (reached, self.values[place]) for place in results(item)}

    def _fire(self, step: Transition) -> None:
        operands = [self.values[place] for place in step.operands]
        name = step.origin or step.name
        for index, place in enumerate(results(step)):
            if step.role == "guard":
                self.values[place] = choose(self.holds(name, operands[2:]), *operands[:2])
            else:
                self.values[place] = apply(f"{name}.{index}", operands)

    def _repeat(self, loop: Loop, suffix: str, reached: Any) -> None:
        """Follow the definition of `repeat`: the first condition that fails ends the loop."""
        state = [self.values[place] for place in loop.start.operands[: len(loop.heads)]]
        reads = [self.values[place] for place in loop.condition_reads]
        stops = []
        for number in range(1, self.counts[loop.start.name] + 1):
            if loop.iterative.guard:
                goes_on = self.holds(loop.iterative.name, state + reads)
                stops.append((goes_on, state))
                reached = z3.And(reached, goes_on)
            self.values.update(zip(loop.heads, state, strict=True))
            self._run(loop.body, f"{suffix}#{number}", reached)
            state = [self.values[place] for place in loop.tails]
        for goes_on, early in reversed(stops):
            state = [choose(goes_on, *pair) for pair in zip(state, early, strict=True)]
        self.values.update(zip(loop.tails, state, strict=True))
        self.values.update({outer: self.values[inner] for outer, inner in loop.exits.items()})


def choose(condition: Any, then: Any, otherwise: Any) -> Any:
    if z3.is_true(condition) or z3.is_false(condition):
        return then if z3.is_true(condition) else otherwise
    return z3.If(condition, then, otherwise)


def induction_step(
    state: Sequence[Any], holds: Callable[[Sequence[Any]], Any], step: Sequence[Any], copy: Any
) -> list[Any]:
    """Return constraints that say: n copies do what n rounds do, but n + 1 copies do not.

    From any `state`, the loop's step gives `step`, and one unfolded round gives `copy`. What the
    rest of either computation returns is an unknown function of the count and the state.
    """
    n = z3.Int("n")

    def rounds(count: Any, data: Sequence[Any]) -> Any:
        return apply("rounds", [count, *data])

    def copies(count: Any, data: Sequence[Any]) -> Any:
        return apply("copies", [count, *data])

    stopped = apply("result", state)
    return [
        n >= 0,
        rounds(n + 1, state) == z3.If(holds(state), rounds(n, step), stopped),
        z3.Implies(z3.Not(holds(state)), rounds(n, state) == stopped),
        copies(n + 1, state) == copies(n, copy),
        copies(n, copy) == rounds(n, copy),  # the hypothesis, which holds for every state
        copies(n + 1, state) != rounds(n + 1, state),
    ]
