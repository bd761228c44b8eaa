"""Which steps Dask fuses, and so which partitions are iterators and not lists."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from flowlaw.spec.frontends.dask import tasks
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Plan, Step

# Each of these lists its records only if its reader is not fused with it.
_STREAMING = "map starmap filter remove flatten pluck unzip zip str match join product".split()


class Feed(NamedTuple):
    """Some of the partitions that a step reads."""

    outline: Plan
    is_fused: bool | None  # they are iterators. None: in some layouts
    is_direct: bool = False  # they are whatever the user's function of partitions returned
    leading: int = 0  # so many of the first are iterators, though the others are not


class Fusion:
    """The readers of each bag in one `compute` of `goals`, or with `is_kept`, in one `persist`."""

    def __init__(
        self, goals: Sequence[Any], needs: Callable[[Any], list[Any]], is_kept: bool
    ) -> None:
        self._uses: Counter[Any] = Counter()
        stack = list(dict.fromkeys(goals))
        shared = list(goals) if is_kept else []
        while stack:
            self._uses[node := stack.pop()] += 1
            if self._uses[node] == 1:
                stack += needs(node)
            else:
                shared.append(node)
            if isinstance(node, plan.Product):  # each partition meets all those of the other side
                sides = zip(node.parents, reversed(node.parents), strict=True)
                shared += (side for side, other in sides if not _is_single(other))
        self._shared: set[Step] = set()
        while shared:
            if isinstance(node := shared.pop(), plan.Union):
                shared += node.parents
            elif isinstance(node, plan.MapPartitions):
                self._shared.add(node.step)

    def is_shared(self, step: Step) -> bool:
        return step in self._shared

    def streams(self, outline: Plan) -> bool:
        return outline.step.method.partition(".")[0] in _STREAMING and self._uses[outline] == 1

    def feeds(self, outline: Plan, alone: bool, count: Callable[[Plan], int | None]) -> list[Feed]:
        """Return how `outline` reaches a reader. Dask fuses only one that reads it `alone`."""
        alone = alone and self._uses[outline] == 1
        if isinstance(outline, plan.Union):  # it only renames partitions
            return [x for side in outline.parents for x in self.feeds(side, alone, count)]
        if isinstance(outline, plan.MapPartitions) and type(outline.function) is tasks.OnPartition:
            return [Feed(outline, False, is_direct=True)]
        if isinstance(outline, plan.Repartition):
            before, after = count(outline.source), outline.shuffle.partitions or 1
            if before == after:
                return self.feeds(outline.source, alone, count)
            if before and before < after < 2 * before:  # only the last one is split
                return [
                    Feed(
                        outline,
                        False,
                        leading=(before - 1) * (alone and self.streams(outline.source)),
                    )
                ]
            return [Feed(outline, None if before is None else alone and before > after)]
        return [Feed(outline, alone and self.streams(outline))]


def _is_single(outline: Plan) -> bool:
    """Return whether `outline` has one partition in every layout."""
    while isinstance(outline, plan.Elementwise | plan.MapPartitions | plan.Cache):
        outline = outline.source
    return getattr(outline.movement or outline, "partitions", None) == 1
