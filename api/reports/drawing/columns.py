"""Orders each row for few crossings, and spaces it for straight arcs."""

import bisect
import itertools
import math
from dataclasses import dataclass, field
from statistics import fmean, median

GAP = 18
EFFORT = 200_000  # slots times sweeps


@dataclass(eq=False)
class Slot:
    """The room in one row for a node, or for an arc that passes through."""

    row: int
    left: float = 0  # how far it extends from `x`
    right: float = 0
    x: float = 0
    above: list["Slot"] = field(default_factory=list, repr=False)
    below: list["Slot"] = field(default_factory=list, repr=False)

    @property
    def is_passage(self) -> bool:
        return not self.left


def arrange(rows: list[list[Slot]]) -> None:
    """Set the `x` of every slot."""
    sweeps = max(2, min(60, EFFORT // max(1, sum(map(len, rows)))))
    _untangle(rows, min(sweeps, 16))
    for row in rows:
        _place(row, [(0, 1)] * len(row))
    for sweep in range(sweeps):
        for row in rows[:: -1 if sweep % 2 else 1]:
            _place(row, [_balance(slot) for slot in row])
    # Averages leave every arc slightly bent, so end by lining up with one neighbour.
    for sweep in range(min(sweeps, 5)):
        for row in rows[:: -1 if sweep % 2 else 1]:
            _place(row, [_alignment(s, s.below if sweep % 2 else s.above) for s in row])


def straighten(rows: list[list[Slot]], runs: list[list[Slot]]) -> None:
    """Give the passages of one arc the same `x`, as far as their neighbours leave room."""
    pairs = [pair for row in rows for pair in itertools.pairwise(row)]
    after, before = dict(pairs), {b: a for a, b in pairs}
    for run in filter(None, runs * 2):
        low = max((before[s].x + before[s].right for s in run if s in before), default=-math.inf)
        high = min((after[s].x - after[s].left for s in run if s in after), default=math.inf)
        if high - low >= GAP:
            x = min(max(median(slot.x for slot in run), low + GAP / 2), high - GAP / 2)
            for slot in run:
                slot.x = x


def _number(row: list[Slot]) -> None:
    for position, slot in enumerate(row):
        slot.x = position


def _crossings(row: list[Slot]) -> int:
    ends: list[float] = []
    count = 0
    for end in (x for slot in row for x in sorted(below.x for below in slot.below)):
        count += len(ends) - bisect.bisect(ends, end)
        bisect.insort(ends, end)
    return count


def _crossings_between(left: Slot, right: Slot) -> int:
    sides = (left.above, right.above), (left.below, right.below)
    return sum(a.x > b.x for side in sides for a, b in itertools.product(*side))


def _untangle(rows: list[list[Slot]], sweeps: int) -> None:
    for row in rows:
        _number(row)
    fewest, best = sum(map(_crossings, rows)), [list(row) for row in rows]
    for sweep in range(sweeps):
        if not fewest:
            break
        for row in rows[:: -1 if sweep % 2 else 1]:
            sides = {slot: slot.below if sweep % 2 else slot.above for slot in row}
            linked = [slot for slot in row if sides[slot]]
            ordered = iter(sorted(linked, key=lambda s: fmean([n.x for n in sides[s]])))
            row[:] = [next(ordered) if sides[slot] else slot for slot in row]
            _number(row)
        for row in rows:
            for i in range(len(row) - 1):
                if _crossings_between(row[i + 1], row[i]) < _crossings_between(row[i], row[i + 1]):
                    row[i], row[i + 1] = row[i + 1], row[i]
            _number(row)
        if (count := sum(map(_crossings, rows))) < fewest:
            fewest, best = count, [list(row) for row in rows]
    rows[:] = best


def _balance(slot: Slot) -> tuple[float, float]:
    pulls = [(n.x, 8 if n.is_passage and slot.is_passage else 1) for n in slot.above + slot.below]
    total = sum(weight for _, weight in pulls)
    return (sum(x * weight for x, weight in pulls) / total, total) if pulls else (slot.x, 0.01)


def _alignment(slot: Slot, neighbours: list[Slot]) -> tuple[float, float]:
    alike = [n.x for n in neighbours if n.is_passage == slot.is_passage]
    if not alike:
        return slot.x, 0.01
    return median(alike), 1 if slot.is_passage else 100


def _place(row: list[Slot], wishes: list[tuple[float, float]]) -> None:
    """Put the slots in order, apart, and nearest to their wishes (an x and its weight).

    Less the room that each needs on its left, this is isotonic regression.
    """
    spacings = (a.right + GAP + b.left for a, b in itertools.pairwise(row))
    offsets = list(itertools.accumulate(spacings, initial=0.0))
    pools: list[tuple[float, float, int]] = []
    for (x, weight), offset in zip(wishes, offsets, strict=True):
        x, count = x - offset, 1
        while pools and pools[-1][0] > x:
            other_x, other_weight, other_count = pools.pop()
            x = (x * weight + other_x * other_weight) / (weight + other_weight)
            weight, count = weight + other_weight, count + other_count
        pools.append((x, weight, count))
    shifts = (x for x, _, count in pools for _ in range(count))
    for slot, shift, offset in zip(row, shifts, offsets, strict=True):
        slot.x = shift + offset
