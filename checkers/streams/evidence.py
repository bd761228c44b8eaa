"""Settles single claims about a step function, by a short search, a proof and a long search."""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from flowlaw.checkers.driver.abridgement import clipped
from flowlaw.checkers.driver.attempts import attempted
from flowlaw.checkers.options import Options
from flowlaw.checkers.streams import state_types
from flowlaw.checkers.streams.deliveries import Deliveries, Race
from flowlaw.checkers.verdict import Counterexample
from flowlaw.generators.data.swaps import Swap
from flowlaw.proofs.goals.step_functions import StepProver
from flowlaw.semantics import sandbox
from flowlaw.semantics.streams.components import Delivery, StepRaised
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.ir import types
from flowlaw.spec.streams.graph import Component

T = TypeVar("T")
GLANCE = 48
SHARE = 0.25  # of the timeout, for one proof, search or shrinking


@dataclass(frozen=True)
class Finding:
    """A claim is refuted if there is a `witness`, tested if there is a `doubt`, or else proved."""

    witness: tuple[Race, Swap] | None = None
    doubt: str | None = None

    @property
    def proved(self) -> bool:
        return self.witness is None and self.doubt is None


class Evidence:
    def __init__(
        self, component: Component, messages: Mapping[str, types.Type], options: Options, end: float
    ) -> None:
        self.component, self.messages, self.options, self.end = component, messages, options, end
        self.deliveries = Deliveries(component, messages, options)
        self.where = self.deliveries.where
        self.seen, states = self.deliveries.observe(GLANCE)
        self.prover: StepProver | None = None
        self.obstacle: str | None = None
        lifted = self._attempt(lambda deadline: self._lifted(states, deadline))
        if isinstance(lifted, str):
            self.obstacle = lifted
        else:
            self.prover = lifted

    def _lifted(self, states: Sequence[Any], deadline: float) -> StepProver:
        initial, ieee = self.component.state, self.options.ieee
        kind = state_types.state_type(self.component, states)
        if not ieee and state_types.has_unreal_floats(initial):
            raise Unsupported("the initial state holds a float that is not finite")

        def prover(natural: bool) -> StepProver:
            default = state_types.default_factory(initial)
            return StepProver(
                self.component, self.messages, kind,
                natural=natural, default=default, floats=self.options.floats, deadline=deadline,
            )  # fmt: skip

        try:
            return prover(all(map(state_types.has_no_negatives, states)))
        except Unsupported:
            return prover(False)

    def _deadline(self) -> float:
        return min(time.monotonic() + self.options.timeout * SHARE, self.end)

    def _attempt(self, work: Callable[[float], T]) -> T | str:
        """Return what the prover's `work` gives, or why it gave nothing."""
        deadline = self._deadline()
        return attempted(lambda: work(deadline), deadline, self.where)

    def doubt(self, claim: str, holds: Callable[[StepProver], bool]) -> str | None:
        """Return why `claim` has no proof, or None if it has one."""
        if (prover := self.prover) is None:
            return self.obstacle

        def work(deadline: float) -> None:
            prover.solver.deadline = deadline
            if not holds(prover):
                raise Unsupported(f"the solver could not show, for all states, that {claim}")

        return self._attempt(work)

    def settle(
        self, claim: str, races: Sequence[Race], holds: Callable[[StepProver, Race], bool]
    ) -> Finding:
        """Decide whether none of `races` can change the outputs."""
        if found := self._search(races, GLANCE, lambda: self.end):
            return Finding(found)
        if not races or not (doubt := self.doubt(claim, lambda p: all(holds(p, r) for r in races))):
            return Finding()
        return Finding(self._search(races, self.options.examples, self._deadline), doubt)

    def _search(
        self, races: Sequence[Race], count: int, deadline: Callable[[], float]
    ) -> tuple[Race, Swap] | None:
        for race in races:
            if swap := self.deliveries.find(race, count, deadline()):
                return race, swap
        return None

    def two_orders(self, race: Race, swap: Swap) -> Counterexample:
        """Shrink `swap`, and replay both its orders from the initial state."""
        runs = self.deliveries
        orders = runs.shrunk(race, swap, self._deadline()).orders
        first, again = ([runs.replayed(order, race.target) for order in orders] for _ in range(2))
        keys = [[x.keys() if isinstance(x, dict) else None for x in xs] for xs in (first, again)]
        if keys[0] != keys[1] or keys[0][0] == keys[0][1]:
            raise runs.not_deterministic()
        outcomes = [
            sandbox.transportable(x.__cause__ if isinstance(x, StepRaised) else [*x.values()])
            for x in first
        ]
        story = []
        for order, outcome in zip(orders, outcomes, strict=True):
            verb = "emits  " if isinstance(outcome, list) else "raises "
            story += [f"deliver {_listed(order)}", clipped(f"{verb} {outcome!r}")]
        return Counterexample(
            "order", [orders[0]], orders, outcomes, self.where, story=tuple(story)
        )

    def first_write(self, source: str) -> Counterexample | None:
        """Return the shortest delivery seen whose last message, on `source`, changes the state."""
        writes = [(*x.history, x.delivery) for x in self.seen if x.changed]
        order = min((x for x in writes if x[-1][0] == source), key=len, default=None)
        if order is None:
            return None
        story = f"deliver {_listed(order)}", "the last message changes the state"
        return Counterexample("write", [[*order]], [[*order]], where=self.where, story=story)


def _listed(order: Sequence[Delivery]) -> str:
    def pieces() -> Iterator[str]:
        for (interface, record), equal in itertools.groupby(order):
            times = len(list(equal))
            yield f"{interface} {record!r}" + f" ({times} times)" * (times > 1)

    shown = list(pieces())
    if len(shown) > 8:
        shown[3:-4] = [f"... {len(shown) - 7} more"]
    return ", ".join(shown)
