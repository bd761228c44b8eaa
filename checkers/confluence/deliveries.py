"""Looks for two orders of the same messages, from the initial state, whose outputs differ."""

import copy
import dataclasses
import functools
import itertools
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.checkers.confluence.patience import patience
from flowlaw.checkers.options import Options
from flowlaw.generators import constants
from flowlaw.generators.records import Records
from flowlaw.generators.shrinking import simpler
from flowlaw.semantics import exact
from flowlaw.semantics.streams.components import Delivery, StepRaised, copied, deliver
from flowlaw.spec import types
from flowlaw.spec.errors import FlowlawError, error_location, function_location
from flowlaw.spec.streams.graph import Component

LONGEST_DELIVERY = 20_000
LONG_EVERY = 8  # one example in so many repeats a message up to a constant of the step
MOST_REJECTIONS = 200  # in a row, by the class of a record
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
class Swap:
    """Messages, of which the two in `pair` may arrive in either order."""

    before: tuple[Delivery, ...]
    pair: tuple[Delivery, ...]
    after: tuple[Delivery, ...]

    @property
    def orders(self) -> list[list[Delivery]]:
        return [[*self.before, *pair, *self.after] for pair in (self.pair, self.pair[::-1])]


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
        self.component, self.messages, self.options = component, messages, options
        self.constants = constants.mine([component.step, component.state])
        self.lengths = [int(n) for n in self.constants.numbers if 3 < n <= LONGEST_DELIVERY]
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

    # Drawing

    def swaps(self, source: str, writer: str, apart: str | None = None) -> Iterator[Swap]:
        """Yield messages that agree in most attributes, since only those tend to meet."""
        chance = random.Random(f"{self.options.seed} {source} {writer} {apart}")
        rejections = 0
        for number in itertools.count(1):
            long = bool(self.lengths) and number % LONG_EVERY == 0
            try:
                swap = self._swap(chance, source, writer, apart, long)
            except Exception as error:
                if (rejections := rejections + 1) == MOST_REJECTIONS:
                    message = f"no messages for {self.component.name} could be made: {error!r}"
                    raise FlowlawError(message, error_location(error) or self.where) from None
            else:
                rejections = 0
                yield swap

    def _swap(
        self, chance: random.Random, source: str, writer: str, apart: str | None, long: bool
    ) -> Swap:
        inputs = self.component.inputs
        draw = self._drawer(chance, chance.choice((0, 0.1) if long else (0.1, 0.3, 0.6)))
        pair = draw(source, None), draw(writer, apart)
        sizes = chance.choice((0, 0, 1, 2, 5)), chance.choice((0, 1, 1, 2, 4))
        before, after = ([draw(chance.choice(inputs), None) for _ in range(n)] for n in sizes)
        if long:
            repeated = chance.choice((pair[1], pair[1], draw(chance.choice(inputs), None)))
            before = self._many(repeated, chance)
        return Swap(tuple(before), pair, tuple(after))

    def _drawer(
        self, chance: random.Random, novelty: float
    ) -> Callable[[str, str | None], Delivery]:
        records = Records(chance, self.constants, self.options.ieee)
        usual: dict[Any, Any] = {}

        def value(name: Any, kind: types.Type, unusual: bool) -> Any:
            if (name, kind) not in usual:
                usual[name, kind] = records.value(kind)
            elif unusual or chance.random() < novelty:
                others = (records.value(kind) for _ in range(5))
                return next((x for x in others if x != usual[name, kind]), usual[name, kind])
            return usual[name, kind]

        def draw(interface: str, apart: str | None) -> Delivery:
            kind = self.messages[interface]
            if not isinstance(kind, types.Struct):
                return interface, value(None, kind, False)
            fields = zip(kind.names, kind.fields, strict=True)
            return interface, kind.build(value(n, field, n == apart) for n, field in fields)

        return draw

    def _many(self, delivery: Delivery, chance: random.Random) -> list[Delivery]:
        """Return about as many messages as a threshold, equal in all attributes or all but one."""
        (interface, record), kind = delivery, self.messages[delivery[0]]
        length = chance.choice(self.lengths) - chance.choice((0, 1, 1, 2))
        if not isinstance(kind, types.Struct) or not kind.fields or chance.random() < 0.6:
            return [delivery] * length
        parts, i = kind.split(record), chance.randrange(len(kind.fields))
        if kind.fields[i] not in (types.Scalar(int), types.Scalar(str)):
            return [delivery] * length
        fresh = (type(parts[i])(length + n) for n in range(length))
        return [(interface, kind.build([*parts[:i], x, *parts[i + 1 :]])) for x in fresh]

    def observe(self, count: int) -> tuple[list[Step], list[Any]]:
        """Return some deliveries on each interface, and the states that they led to."""
        steps, states, raised = list[Step](), [self.initial()], {}
        for source, writer in itertools.product(self.component.inputs, repeat=2):
            for swap in itertools.islice(self.swaps(source, writer), count):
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

    # Searching

    def find(self, race: Race, count: int, deadline: float) -> Swap | None:
        for swap in itertools.islice(self.swaps(race.source, race.writer, race.apart), count):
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
                self.options.ieee or self._twin._differs(race, exact.twin(swap))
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

    # Shrinking

    def shrunk(self, race: Race, swap: Swap, deadline: float) -> Swap:
        """Return a swap from which no message can go, and in which no value can be simpler."""
        while True:
            smaller = itertools.chain(self._shorter(swap), self._simpler(swap))
            in_time = itertools.takewhile(lambda _: time.monotonic() < deadline, smaller)
            if (found := next((x for x in in_time if self.shows(race, x)), None)) is None:
                return swap
            swap = found

    def _shorter(self, swap: Swap) -> Iterator[Swap]:
        yield from (replace(swap, after=rest) for rest in _without_a_piece(swap.after))
        yield from (replace(swap, before=rest) for rest in _without_a_piece(swap.before))

    def _simpler(self, swap: Swap) -> Iterator[Swap]:
        """Simplify a value in all messages at once, so that those that met still do."""
        parts = swap.before, swap.pair, swap.after
        values = {
            (name, repr(value)): (value, kind)
            for delivery in itertools.chain(*parts[::-1])
            for name, value, kind in self._fields(delivery)
        }
        for (name, _), (old, kind) in values.items():
            for new in simpler(old, kind):
                with suppress(Exception):  # a record's class may reject the value
                    change = (name, old, kind), new
                    yield Swap(*(tuple(self._with(x, *change) for x in part) for part in parts))

    def _fields(self, delivery: Delivery) -> list[tuple[Any, Any, types.Type]]:
        record, kind = delivery[1], self.messages[delivery[0]]
        if not isinstance(kind, types.Struct):
            return [(None, record, kind)]
        return list(zip(kind.names, kind.split(record), kind.fields, strict=True))

    def _with(self, delivery: Delivery, old: Any, new: Any) -> Delivery:
        values = [new if field == old else field[1] for field in self._fields(delivery)]
        kind = self.messages[delivery[0]]
        return delivery[0], kind.build(values) if isinstance(kind, types.Struct) else values[0]


def _without_a_piece(items: tuple[Delivery, ...]) -> Iterator[tuple[Delivery, ...]]:
    size = len(items)
    while size:
        for start in range(0, len(items), size):
            if not start or items[start : start + size] != items[start - size : start]:
                yield items[:start] + items[start + size :]
        size //= 2
