"""Operators that send each value to one target: Partition, and the keyed ones."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from flowlaw.semantics.algebra import operators, primitives
from flowlaw.semantics.collectives.streams import Arrival
from flowlaw.semantics.placement.layout import stable_hash
from flowlaw.spec.collectives.arguments import refuse

Routed = Iterator[tuple[int, Any]]  # a target, and a value for it

JOINS: dict[str, Callable[[list[Any], list[Any]], list[Any]]] = {
    "inner": operators.join,
    "left": operators.left_outer_join,
    "right": operators.right_outer_join,
    "full": operators.full_outer_join,
}


def by_hash(values: Iterable[Any], targets: Sequence[int], key: Callable[[Any], Any]) -> Routed:
    for value in values:
        chosen = key(value)
        try:
            hash(chosen)
        except TypeError:
            refuse(f"the key {chosen!r} cannot be hashed, so no target can be chosen for it")
        yield targets[abs(stable_hash(chosen)) % len(targets)], value


def in_turn(stream: Iterable[Arrival], targets: Sequence[int]) -> Routed:
    """Each source goes round the targets by itself."""
    turns: dict[int, Iterator[int]] = defaultdict(lambda: itertools.cycle(targets))
    return ((next(turns[source]), value) for source, value in stream)


def delivered(routed: Routed, targets: Sequence[int]) -> dict[int, list[Any]]:
    return {target: [] for target in targets} | dict(primitives.groupby(routed))


def shuffled(pairs: Iterable[Any], targets: Sequence[int]) -> dict[int, list[Any]]:
    return delivered(by_hash(pairs, targets, _key_of), targets)


def _key_of(pair: Any) -> Any:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        refuse(f"a keyed operator takes (key, value) pairs, not {pair!r}")
    return pair[0]
