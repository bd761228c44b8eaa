"""Looks for two orders of the same messages, from the initial state, whose outputs differ."""

import copy
import dataclasses
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.checkers.options import Options
from flowlaw.checkers.streams.patience import patience
from flowlaw.generators.data.swaps import Swap, Swaps
from flowlaw.semantics.outcomes import exact
from flowlaw.semantics.outcomes.descent import descended
from flowlaw.semantics.streams.components import Delivery, StepRaised, copied, deliver
from flowlaw.spec.errors import FlowlawError, function_location
from flowlaw.spec.ir import types
from flowlaw.spec.streams.graph import Component

DIGITS = 9  # under floats="real", a difference past these is put down to rounding


def attributes(record: Any) -> dict[str, Any]:
    if isinstance(record, dict):
        return {name: value for name, value in record.items() if isinstance(name, str)}
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return dict(zip(record._fields, record, strict=True)) if hasattr(record, "_fields") else {}


def contents(value: Any, rounded: bool = False) -> Any:
    """Return something hashable that equal values share."""
    if isinstance(value, float):
        return "nan" if value != value else float(f"{value:.{DIGITS}g}") if rounded else value
    if isinstance(value, dict):
        return dict, frozenset((key, contents(x, rounded)) for key, x in value.items())
    if isinstance(value, set | frozenset):
        return frozenset(contents(x, rounded) for x in value)
    cls: Any = type(value)
    # An object that equals only itself would differ from its own copy.
    if cls.__eq__ is object.__eq__ and hasattr(value, "__dict__") and copy.copy(value) is not value:
        return cls, contents(vars(value), rounded)
    if dataclasses.is_dataclass(value):
        return cls, contents(attributes(value), rounded)
    if isinstance(value, tuple | list):
        return tuple(contents(x, rounded) for x in value)
    return value if cls.__hash__ else repr(value)


@dataclass(frozen=True)
class Race:
    """A way for order to matter: a message on `source` overtakes one on `writer`."""

    source: str
    writer: str
    target: str
    apart: str | None = None  # the two messages differ in this attribute
    may_grow: bool = False  # a later read may see more, so only a lost output counts


@dataclass(frozen=True)
class Step:
    """One delivery that was seen, after those of `history`."""

    history: tuple[Delivery, ...]
    delivery: Delivery
    changed: bool
    outputs: list[Delivery]


class Deliveries:
    def __init__(
        self, component: Component, messages: Mapping[str, types.Type], options: Options
    ) -> None:
        self.component, self.options = component, options
        self.swaps = Swaps(component, messages, options.seed, options.ieee)
        self.where = function_location(component.step) or component.where
        self.examples = 0

    def _patience(self) -> AbstractContextManager[None]:
        return patience(self.options.timeout, self.component.name, self.where)

    def not_deterministic(self) -> FlowlawError:
        return FlowlawError(
            f"{self.component.name} is not deterministic for a fixed order of messages; keep all "
            "that it remembers in its state, and use neither chance nor the clock",
            self.where,
        )

    def initial(self) -> Any:
        return copied(self.component, self.component.state)

    @functools.cached_property
    def _twin(self) -> "Deliveries":
        """The same component in exact arithmetic."""
        step, state = exact.twin((self.component.step, self.component.state))
        twin = copy.copy(self)
        twin.component = replace(self.component, step=step, state=state)
        return twin

    def run(self, state: Any, order: Sequence[Delivery]) -> tuple[Any, list[Delivery]]:
        outputs: list[Delivery] = []
        for interface, record in order:
            state, emitted = deliver(self.component, state, interface, record)
            outputs += emitted
        return state, outputs

    def observe(self, count: int) -> tuple[list[Step], list[Any]]:
        """Return some deliveries on each interface, and the states that they led to."""
        steps, states, raised = list[Step](), [self.initial()], {}
        for source, writer in itertools.product(self.component.inputs, repeat=2):
            for swap in itertools.islice(self.swaps.drawn(source, writer), count):
                try:
                    with self._patience():
                        states.append(self._follow(swap, steps.append))
                except StepRaised as error:
                    raised[source] = error
        for source in raised.keys() - {step.delivery[0] for step in steps}:
            raise raised[source]
        # A step that remembers things outside its state would pass for one that only reads.
        if not all(self._repeats(step) for step in steps if len(step.history) <= 1):
            raise self.not_deterministic()
        return steps, states

    def _follow(self, swap: Swap, note: Callable[[Step], None]) -> Any:
        history, state = swap.before, self.run(self.initial(), swap.before)[0]
        for delivery in (*swap.pair, *swap.after):
            earlier = contents(state)
            state, outputs = self.run(state, [delivery])
            note(Step(history, delivery, contents(state) != earlier, outputs))
            history += (delivery,)
        return state

    def _repeats(self, step: Step) -> bool:
        with suppress(StepRaised), self._patience():
            outputs = self.run(self.run(self.initial(), step.history)[0], [step.delivery])[1]
            return {*map(contents, outputs)} == {*map(contents, step.outputs)}
        return False

    def find(self, race: Race, count: int, deadline: float) -> Swap | None:
        for swap in itertools.islice(self.swaps.drawn(race.source, race.writer, race.apart), count):
            if time.monotonic() > deadline:
                break
            self.examples += 1
            if self.shows(race, swap):
                return swap
        return None

    def shows(self, race: Race, swap: Swap) -> bool:
        if race.apart is not None:
            first, second = (attributes(record)[race.apart] for _, record in swap.pair)
            if first == second:
                return False
        with suppress(exact.TooClose), self._patience():
            return self._differs(race, swap) and (
                self.options.floats != "real" or self._twin._differs(race, exact.twin(swap))
            )
        return False

    def _differs(self, race: Race, swap: Swap) -> bool:
        try:
            state, shared = self.run(self.initial(), swap.before)
        except StepRaised:
            return False
        early, late = (
            self._outcome(copied(self.component, state), [*pair, *swap.after], race.target, shared)
            for pair in (swap.pair, swap.pair[::-1])
        )
        if isinstance(early, StepRaised) or isinstance(late, StepRaised):
            return type(early) is not type(late)
        return bool(early.keys() - late.keys()) if race.may_grow else early.keys() != late.keys()

    def replayed(self, order: Sequence[Delivery], target: str) -> dict[Any, Any] | StepRaised:
        with self._patience():
            return self._outcome(self.initial(), order, target)

    def _outcome(
        self, state: Any, order: Sequence[Delivery], target: str, earlier: Sequence[Delivery] = ()
    ) -> dict[Any, Any] | StepRaised:
        """Return the distinct outputs on `target`, by their contents."""
        try:
            outputs = [*earlier, *self.run(state, order)[1]]
        except StepRaised as error:
            return error
        return {contents(x, not self.options.ieee): x for name, x in outputs if name == target}

    def shrunk(self, race: Race, swap: Swap, deadline: float) -> Swap:
        """Return a swap from which no message can go, and in which no value can be simpler."""

        def smaller(than: Swap) -> Iterator[Swap]:
            return itertools.takewhile(
                lambda _: time.monotonic() < deadline, self.swaps.smaller(than)
            )

        return descended(swap, smaller, lambda candidate: self.shows(race, candidate))
