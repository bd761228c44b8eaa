"""The coordinates of a figure's nodes and arcs."""

import itertools
import math
import unicodedata
from collections import defaultdict
from dataclasses import dataclass

from flowlaw.reports.drawing import columns, layers
from flowlaw.reports.drawing.columns import Slot
from flowlaw.reports.drawing.figures import Figure, Node
from flowlaw.spec.errors import FlowlawError

RADIUS, LINE_HEIGHT, MARGIN, CAPTION_GAP = 15, 14, 16, 7
TITLE_SIZE, DETAIL_SIZE = 12, 10
MOST_SLOTS = 200_000

Point = tuple[float, float]


@dataclass(frozen=True)
class Route:
    points: list[Point]  # from source to target
    weight: int
    is_two_way: bool


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    centres: list[Point]
    routes: list[Route]


def caption(node: Node) -> list[str]:
    """Return the lines of text of a node, with a token count that its circle cannot hold."""
    return node.lines + [f"{node.tokens:,} tokens"] * (node.tokens > 9999)


def text_width(node: Node) -> float:
    # The fonts are monospaced, so that a width is known without measuring.
    sizes = itertools.chain([TITLE_SIZE], itertools.repeat(DETAIL_SIZE))
    return max(
        0.61 * size * sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)
        for line, size in zip(caption(node), sizes, strict=False)
    )


def half_size(node: Node) -> Point:
    if node.is_place:
        return RADIUS, RADIUS
    return max(22, text_width(node) / 2 + 10), len(node.lines) * LINE_HEIGHT / 2 + 5


def lay_out(figure: Figure) -> Layout:
    slots = []
    for node, row in zip(figure.nodes, layers.rows_of(figure), strict=True):
        half = half_size(node)[0]
        slots.append(Slot(row, half, half + (CAPTION_GAP + text_width(node)) * node.is_place))
    if sum(abs(slots[a].row - slots[b].row) for a, b in figure.arcs) > MOST_SLOTS:
        raise FlowlawError(f"{figure.title} is too large to draw as SVG; use the format dot")
    # Tokens that are taken and put back get one line, with an arrow at each end.
    two_way = {(a, b) for (a, b), n in figure.arcs.items() if figure.arcs.get((b, a)) == n}
    drawn = [(a, b) for a, b in figure.arcs if (a, b) not in two_way or slots[a].row < slots[b].row]
    chains = {(a, b): _chain(slots[a], slots[b]) for a, b in drawn}
    rows = _rows(slots)
    columns.arrange(rows)
    columns.straighten(rows, [chain[1:-1] for chain in chains.values()])
    left = min((row[0].x - row[0].left for row in rows), default=0)
    for slot in itertools.chain(*rows):
        slot.x += MARGIN - left
    bands = _bands(figure, slots, rows, chains)
    centres = [(slot.x, sum(bands[slot.row]) / 2) for slot in slots]
    ports = _ports(figure, slots, centres, chains)
    routes = []
    for arc, chain in chains.items():
        points = [ports[arc, arc[0]]]
        is_upward = chain[0].row > chain[-1].row
        for slot in chain:
            x = ports[arc, arc[0]][0] if slot is chain[0] else slot.x
            x = ports[arc, arc[1]][0] if slot is chain[-1] else x
            entry, leaving = bands[slot.row][:: -1 if is_upward else 1]
            points += [(x, entry)] * (slot is not chain[0])
            points += [(x, leaving)] * (slot is not chain[-1])
        routes.append(Route([*points, ports[arc, arc[1]]], figure.arcs[arc], arc in two_way))
    width = max((row[-1].x + row[-1].right for row in rows), default=0) + 2 * MARGIN
    return Layout(width, (bands[-1][1] if bands else 0) + MARGIN, centres, routes)


Arc = tuple[int, int]
Chains = dict[Arc, list[Slot]]


def _chain(source: Slot, target: Slot) -> list[Slot]:
    """Link two slots through a passage in each row between them."""
    top, bottom = (source, target) if source.row < target.row else (target, source)
    chain = [top, *(Slot(row) for row in range(top.row + 1, bottom.row)), bottom]
    for upper, lower in itertools.pairwise(chain):
        upper.below.append(lower)
        lower.above.append(upper)
    return chain if top is source else chain[::-1]


def _rows(slots: list[Slot]) -> list[list[Slot]]:
    """Fill the rows depth first, which starts a tree off with no crossing."""
    rows: list[list[Slot]] = [[] for _ in {slot.row for slot in slots}]
    pending, seen = sorted(slots, key=lambda slot: slot.row)[::-1], set()
    while pending:
        if (slot := pending.pop()) not in seen:
            seen.add(slot)
            rows[slot.row].append(slot)
            pending += reversed(slot.below)
    return rows


def _bands(
    figure: Figure, slots: list[Slot], rows: list[list[Slot]], chains: Chains
) -> list[Point]:
    """Return the top and bottom of each row. Arcs bend only between rows, clear of all text."""
    heights = [0.0] * len(rows)
    for node, slot in zip(figure.nodes, slots, strict=True):
        height = max(2 * half_size(node)[1], len(caption(node)) * LINE_HEIGHT)
        heights[slot.row] = max(heights[slot.row], height)
    weighted = {min(c[0].row, c[1].row) for arc, c in chains.items() if figure.arcs[arc] > 1}
    bands, top = [], float(MARGIN)
    for number, (row, height) in enumerate(zip(rows, heights, strict=True)):
        bands.append((top, top + height))
        reach = max((abs(slot.x - n.x) for slot in row for n in slot.below), default=0)
        top += height + 20 + min(110, reach / 7) + 10 * (number in weighted)
    return bands


def _ports(
    figure: Figure, slots: list[Slot], centres: list[Point], chains: Chains
) -> dict[tuple[Arc, int], Point]:
    """Spread the ends of arcs along the top and the bottom of each node."""
    sides: dict[tuple[int, int], list[tuple[float, bool, Arc]]] = defaultdict(list)
    for arc, chain in chains.items():
        for end, neighbour in zip(arc, (chain[1], chain[-2]), strict=True):
            side = neighbour.row - slots[end].row
            sides[end, side].append((neighbour.x, chain[0].row > chain[-1].row, arc))
    ports = {}
    for (end, side), arcs in sides.items():
        node, (x, y) = figure.nodes[end], centres[end]
        half_width, half_height = half_size(node)
        spacing = min(12, 2 * (half_width - 3) / len(arcs))
        arcs.sort()
        middle = (len(arcs) - 1) / 2
        straight = [i for i, (other_x, *_) in enumerate(arcs) if abs(other_x - x) < 1]
        if len(arcs) == 2 and len(straight) == 1:
            middle, spacing = straight[0], 10
        elif len(arcs) == 3 and len(straight) == 1 and straight[0] != 1:
            middle, spacing = straight[0], 7 if node.is_place else 10
        for position, (*_, arc) in enumerate(arcs):
            shift = (position - middle) * spacing
            rise = math.sqrt(RADIUS**2 - shift**2) if node.is_place else half_height
            ports[arc, end] = (x + shift, y + side * rise)
    return ports
