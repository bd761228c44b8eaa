"""Sends values up and down the inverted tree of a placement."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flowlaw.semantics.algebra import operators, primitives
from flowlaw.semantics.placement import shipping
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.collectives.placement import Placement, Tree, machine_of, rooted, tree_of

Held = Mapping[int, Iterable[Any]]
Function = Callable[..., Any]


class Placed(Layout):
    """A layout whose partitions are sources 0, 1, ..., merged along the tree of `placement`."""

    def __init__(
        self, sources: Iterable[Iterable[Any]], placement: Placement, arrival: Sequence[int]
    ) -> None:
        super().__init__([sources])
        self.placement, self.arrival = placement, tuple(arrival)

    def __repr__(self) -> str:
        return f"{self[0]!r} on {self.placement!r}, arrival={self.arrival!r}"


@dataclass(frozen=True, repr=False)
class Partial:
    """What one task made of its own values, and of what its children sent."""

    task: int
    worker: int
    machine: int
    own: Sequence[Any]
    received: Sequence["Partial"]  # in order of arrival; a child without data sends nothing
    value: Any

    def __repr__(self) -> str:
        lines, waiting = [], [(self, "", "")]
        while waiting:
            node, branch, indent = waiting.pop()
            place = f"task {node.task} (worker {node.worker}, machine {node.machine})"
            holds = f" holds {', '.join(map(repr, node.own))}" if node.own else ""
            is_merged = node.received or len(node.own) > 1
            lines.append(f"{branch}{place}{holds}{f'  ->  {node.value!r}' if is_merged else ''}")
            for position, child in enumerate(reversed(node.received)):
                fork, stem = ("|- ", "|  ") if position else ("`- ", "   ")
                waiting.append((child, indent + fork, indent + stem))
        return "\n".join(lines)


def _from_the_root(tree: Tree) -> list[int]:
    order = [tree.root]
    for task in order:
        order.extend(tree.children[task])
    return order


def upwards(
    fold: Callable[[list[Any]], Any], held: Held, placement: Placement, arrival: Sequence[int] = ()
) -> Partial | None:
    """Have each task `fold` its own values and then its children's. None means no data at all.

    Of two children, the one earlier in `arrival` is heard first. Those not in it follow, by id.
    """
    placement = rooted(placement, held)
    tree = tree_of(placement, list(held))
    rank = {task: position for position, task in enumerate(dict.fromkeys([*arrival, *held]))}
    sent: dict[int, Partial] = {}
    for task in reversed(_from_the_root(tree)):
        own, worker = list(held.get(task, ())), placement.workers[task]
        children = sorted(tree.children[task], key=rank.__getitem__)
        received = [sent[child] for child in children if child in sent]
        if values := own + [child.value for child in received]:
            machine = machine_of(placement, worker)
            sent[task] = Partial(task, worker, machine, own, received, fold(values))
    return sent.get(tree.root)


def folded(f: Function, values: Iterable[Any]) -> Any:
    """Reduce copies of `values`, since `f` may update its arguments in place."""
    return primitives.reduce(f, map(shipping.copy_record, values))


def reduced(
    f: Function, held: Held, placement: Placement, arrival: Sequence[int] = ()
) -> Partial | None:
    return upwards(lambda values: folded(f, values), held, placement, arrival)


def gathered(held: Held, placement: Placement, arrival: Sequence[int] = ()) -> list[Any]:
    """Gather is Reduce in the monoid of bags."""
    bags = {task: [list(values)] for task, values in held.items()}
    top = reduced(operators.union, bags, placement, arrival)
    return [] if top is None else list(top.value)


def downwards(value: Any, targets: Sequence[int], placement: Placement) -> dict[int, Any]:
    """Return the copy of `value` that reaches each target, passed on from the root outwards."""
    tree = tree_of(placement, targets)
    copies = {tree.root: shipping.copy_record(value)}
    for task in _from_the_root(tree):
        copies |= {child: shipping.copy_record(copies[task]) for child in tree.children[task]}
    return {target: copies[target] for target in targets}
