"""Draws and shrinks sequences of messages in which two neighbours may change places."""

import itertools
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.generators.data import constants
from flowlaw.generators.data.records import Records
from flowlaw.generators.data.shrinker import simpler
from flowlaw.semantics.streams.components import Delivery
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.ir import types
from flowlaw.spec.streams.graph import Component

LONGEST_DELIVERY = 20_000
LONG_EVERY = 8  # one example in so many repeats a message up to a constant of the step
MOST_REJECTIONS = 200  # in a row, by the class of a record


@dataclass(frozen=True)
class Swap:
    """Messages, of which the two in `pair` may arrive in either order."""

    before: tuple[Delivery, ...]
    pair: tuple[Delivery, ...]
    after: tuple[Delivery, ...]

    @property
    def orders(self) -> list[list[Delivery]]:
        return [[*self.before, *pair, *self.after] for pair in (self.pair, self.pair[::-1])]


class Swaps:
    def __init__(
        self, component: Component, messages: Mapping[str, types.Type], seed: int, ieee: bool
    ) -> None:
        self.component, self.messages, self.seed, self.ieee = component, messages, seed, ieee
        self.constants = constants.mine([component.step, component.state])
        self.lengths = [int(n) for n in self.constants.numbers if 3 < n <= LONGEST_DELIVERY]

    # Drawing

    def drawn(self, source: str, writer: str, apart: str | None = None) -> Iterator[Swap]:
        """Yield messages that agree in most attributes, since only those tend to meet."""
        chance = random.Random(f"{self.seed} {source} {writer} {apart}")
        rejections = 0
        for number in itertools.count(1):
            long = bool(self.lengths) and number % LONG_EVERY == 0
            try:
                swap = self._swap(chance, source, writer, apart, long)
            except types.Rejected as error:
                if (rejections := rejections + 1) == MOST_REJECTIONS:
                    message = (
                        f"no messages for {self.component.name} could be made: {error.message}"
                    )
                    raise FlowlawError(message, error.where or self.component.where) from None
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
        records = Records(chance, self.constants, self.ieee)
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

    # Shrinking

    def smaller(self, swap: Swap) -> Iterator[Swap]:
        yield from (replace(swap, after=rest) for rest in _without_a_piece(swap.after))
        yield from (replace(swap, before=rest) for rest in _without_a_piece(swap.before))
        yield from self._simpler(swap)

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
                with suppress(types.Rejected):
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
