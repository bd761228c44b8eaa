"""Twister2's collective operators and windows, and checks of the functions that they run.

`sources` is a dict from each source task to its values, or a list of them, numbered from 0. An
operator returns its result. With `streaming=True` it returns an iterator, and sources may be
endless.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Unpack

from flowlaw import checks
from flowlaw.calls import Keywords, ask, read_options
from flowlaw.checkers.laws.collectives import PlacementIndependence
from flowlaw.checkers.laws.decomposition import decomposition
from flowlaw.checkers.verdict import Verdict
from flowlaw.semantics.algebra import operators
from flowlaw.semantics.collectives import routing, streams, trees
from flowlaw.semantics.placement import shipping
from flowlaw.spec.collectives import arguments
from flowlaw.spec.collectives.arguments import Sources, refuse
from flowlaw.spec.collectives.placement import Placement, rooted, together
from flowlaw.spec.collectives.windows import CountWindow, TimeWindow, Window
from flowlaw.spec.inputs.descriptions import as_input

__all__ = [
    "CountWindow",
    "Placement",
    "TimeWindow",
    "all_gather",
    "all_reduce",
    "assert_decomposes",
    "assert_placement_independent",
    "broadcast",
    "decomposes",
    "gather",
    "join",
    "keyed_gather",
    "keyed_reduce",
    "partition",
    "placement_independent",
    "reduce",
    "reduction_tree",
    "windows",
]

Function = Callable[..., Any]
Tasks = Iterable[int]


class _Collective:
    """The checked arguments of an operator that runs along a tree."""

    def __init__(
        self,
        sources: Sources,
        placement: Placement | None,
        arrival: Tasks,
        targets: Tasks = (),
    ) -> None:
        self.sources = arguments.by_task(sources)
        self.arrival = arguments.arrival_order(arrival, self.sources)
        given = together([*self.sources, *targets]) if placement is None else placement
        self.placement = rooted(given, [*self.sources, *targets])

    def run(self, batch: Callable[[trees.Held], Any], streaming: bool) -> Any:
        return map(batch, streams.rounds(self.sources)) if streaming else batch(self.sources)

    def reduced(self, f: Function, held: trees.Held) -> trees.Partial:
        top = trees.reduced(f, held, self.placement, self.arrival)
        return top or refuse("no source has a value, and Reduce uses no neutral element")

    def gathered(self, held: trees.Held) -> list[Any]:
        return trees.gathered(held, self.placement, self.arrival)


def reduce(
    f: Function,
    sources: Sources,
    placement: Placement | None = None,
    *,
    arrival: Tasks = (),
    streaming: bool = False,
) -> Any:
    """Fold all values into one. A stream folds the i-th value of every source in round i."""
    arguments.require_function("f", f)
    collective = _Collective(sources, placement, arrival)
    return collective.run(lambda held: collective.reduced(f, held).value, streaming)


def reduction_tree(
    f: Function, sources: Sources, placement: Placement | None = None, *, arrival: Tasks = ()
) -> trees.Partial:
    """Run a batch Reduce, and return its root's `.task`, `.value` and `.received` subtrees."""
    arguments.require_function("f", f)
    collective = _Collective(sources, placement, arrival)
    return collective.reduced(f, collective.sources)


def gather(
    sources: Sources,
    placement: Placement | None = None,
    *,
    arrival: Tasks = (),
    streaming: bool = False,
) -> Any:
    """Collect all values in one list, whose order depends on the tree."""
    collective = _Collective(sources, placement, arrival)
    return collective.run(collective.gathered, streaming)


def broadcast(
    values: Iterable[Any],
    targets: Tasks,
    placement: Placement | None = None,
    *,
    streaming: bool = False,
) -> Any:
    """Give each target the list of `values`. A stream yields `{target: value}` for each value."""
    arguments.require_values("values", values)
    ids = arguments.sorted_targets(targets)
    placed = rooted(together(ids) if placement is None else placement, ids)
    if streaming:
        return (trees.downwards(value, ids, placed) for value in values)
    return trees.downwards(list(values), ids, placed)


def all_reduce(
    f: Function,
    sources: Sources,
    targets: Tasks,
    placement: Placement | None = None,
    *,
    arrival: Tasks = (),
    streaming: bool = False,
) -> Any:
    """Give each target the result of Reduce."""
    arguments.require_function("f", f)
    ids = arguments.sorted_targets(targets)
    collective = _Collective(sources, placement, arrival, ids)
    return collective.run(
        lambda held: trees.downwards(collective.reduced(f, held).value, ids, collective.placement),
        streaming,
    )


def all_gather(
    sources: Sources,
    targets: Tasks,
    placement: Placement | None = None,
    *,
    arrival: Tasks = (),
    streaming: bool = False,
) -> Any:
    """Give each target the result of Gather."""
    ids = arguments.sorted_targets(targets)
    collective = _Collective(sources, placement, arrival, ids)
    return collective.run(
        lambda held: trees.downwards(collective.gathered(held), ids, collective.placement),
        streaming,
    )


def _arrivals(sources: Sources, arrival: Tasks = ()) -> Iterator[streams.Arrival]:
    held = arguments.by_task(sources)
    return streams.arrivals(held, arguments.arrival_order(arrival, held))


def _values(sources: Sources, arrival: Tasks = ()) -> Iterator[Any]:
    return (value for _, value in _arrivals(sources, arrival))


def partition(
    sources: Sources,
    targets: Tasks,
    selector: str = "hash",
    *,
    key: Function | None = None,
    arrival: Tasks = (),
    streaming: bool = False,
) -> Any:
    """Send each value to one target: by the "hash" of it or its `key`, or in "round_robin".

    A stream yields `(target, value)` pairs.
    """
    ids = arguments.sorted_targets(targets)
    if selector == "hash":
        key = (lambda value: value) if key is None else key
        arguments.require_function("key", key)
        routed = routing.by_hash(_values(sources, arrival), ids, key)
    elif selector != "round_robin":
        refuse(f'a selector is "hash" or "round_robin", not {selector!r}')
    elif key is not None:
        refuse("the round_robin selector takes no key=")
    else:
        routed = routing.in_turn(_arrivals(sources, arrival), ids)
    return routed if streaming else routing.delivered(routed, ids)


def windows(window: Window, sources: Sources, *, arrival: Tasks = ()) -> Iterator[list[Any]]:
    """Yield the records of each window of a stream as it closes. None is empty."""
    held = arguments.by_task(sources)
    return streams.windows(window, held, arguments.arrival_order(arrival, held))


def _keyed(
    name: str,
    at_target: Callable[[list[Any]], list[Any]],
    sources: Sources,
    targets: Tasks,
    arrival: Tasks,
    streaming: bool,
    window: Window | None,
) -> Any:
    ids = arguments.sorted_targets(targets)

    def batch(pairs: Iterable[Any]) -> dict[int, list[Any]]:
        return {target: at_target(own) for target, own in routing.shuffled(pairs, ids).items()}

    if streaming and window is None:
        refuse(f"a streaming {name} needs a window=, since no key's values ever end")
    if window is None:
        return batch(_values(sources, arrival))
    if not streaming:
        refuse(f"a batch {name} takes no window=. Add streaming=True")
    return map(batch, windows(window, sources, arrival=arrival))


def keyed_reduce(
    f: Function,
    sources: Sources,
    targets: Tasks,
    *,
    arrival: Tasks = (),
    streaming: bool = False,
    window: Window | None = None,
) -> Any:
    """Fold the values of each key, at the target that its hash picks. Streams need a window."""
    arguments.require_function("f", f)

    def at_target(pairs: list[Any]) -> list[Any]:
        return operators.reduce_by_key([shipping.copy_record(pair) for pair in pairs], f)

    return _keyed("KeyedReduce", at_target, sources, targets, arrival, streaming, window)


def keyed_gather(
    sources: Sources,
    targets: Tasks,
    *,
    arrival: Tasks = (),
    streaming: bool = False,
    window: Window | None = None,
) -> Any:
    """List the values of each key, at the target that its hash picks. Streams need a window."""
    at_target = operators.group_by_key
    return _keyed("KeyedGather", at_target, sources, targets, arrival, streaming, window)


def join(
    left: Sources, right: Sources, targets: Tasks, how: str = "inner", *, streaming: bool = False
) -> dict[int, list[Any]]:
    """Join pairs by key: "inner", "left", "right" or "full". A side that may lack is [x] or []."""
    if streaming:
        refuse("Join has no streaming form. Join in batch, or window by window")
    if not isinstance(how, str) or how not in routing.JOINS:
        refuse(f"how is one of {', '.join(routing.JOINS)}, not {how!r}")
    ids = arguments.sorted_targets(targets)
    xs, ys = (routing.shuffled(_values(side), ids) for side in (left, right))
    return {target: routing.JOINS[how](xs[target], ys[target]) for target in ids}


def placement_independent(f: Function, element: Any, **options: Unpack[Keywords]) -> Verdict:
    """Does Reduce with `f` give one result in every placement, and in every order of arrival?"""
    return ask(PlacementIndependence(f, as_input(element), read_options(options)))


def decomposes(f: Function | None, element: Any, **options: Unpack[Keywords]) -> Verdict:
    """Is AllReduce with `f` the same as Reduce then Broadcast? With None, ask it of AllGather."""
    return ask(decomposition(f, as_input(element), read_options(options)))


assert_decomposes = checks.asserting(decomposes)
assert_placement_independent = checks.asserting(placement_independent)
