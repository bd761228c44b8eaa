"""Nets as SVG. It has no ids or style sheet, so several pictures can share a notebook page."""

import itertools
from html import escape

from flowlaw.reports.drawing import layout
from flowlaw.reports.drawing.figures import (
    BLAME_FILL,
    BLAME_LINE,
    STEP_FILL,
    STEP_LINE,
    Figure,
    Node,
)
from flowlaw.reports.drawing.layout import LINE_HEIGHT, RADIUS, Route

INK, FAINT, ARC, LOOP = "#1c2430", "#5d6877", "#66707d", "#b26a00"
FONTS = "Menlo, Consolas, DejaVu Sans Mono, monospace"
ARROW = 7
DOTS: dict[int, list[layout.Point]] = {
    1: [(0, 0)],
    2: [(-4.5, 0), (4.5, 0)],
    3: [(0, -5), (-4.5, 3), (4.5, 3)],
    4: [(-4, -4), (4, -4), (-4, 4), (4, 4)],
}


def render(figure: Figure) -> str:
    placed = layout.lay_out(figure)
    width, height = round(placed.width), round(placed.height)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{FONTS}" role="img">',
        f"<title>{escape(figure.title)}</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
        *map(_arc, placed.routes),
        *(_weight(route) for route in placed.routes if route.weight > 1),
        *(_node(node, *centre) for node, centre in zip(figure.nodes, placed.centres, strict=True)),
    ]
    return "\n".join([*parts, "</svg>", ""])


def _text(text: str, x: float, y: float, size: int, colour: str, anchor: str = "middle") -> str:
    return (
        f'<text x="{x:.1f}" y="{y + 0.35 * size:.1f}" font-size="{size}" fill="{colour}" '
        f'text-anchor="{anchor}">{escape(text)}</text>'
    )


def _arc(route: Route) -> str:
    tip_x, tip_y = route.points[-1]
    is_upward = tip_y < route.points[0][1]
    base = tip_y + (ARROW if is_upward else -ARROW)
    points = [(x, max(y, base) if is_upward else min(y, base)) for x, y in route.points]
    heads = _arrow_head(tip_x, tip_y, base)
    if route.is_two_way:
        tail_x, tail_y = route.points[0]
        heads += _arrow_head(tail_x, tail_y, tail_y + ARROW)
        points = [(x, max(y, tail_y + ARROW)) for x, y in points]
    path = [f"M{points[0][0]:.1f} {points[0][1]:.1f}"]
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        if abs(x0 - x1) > 0.05:
            middle = (y0 + y1) / 2
            path.append(f"C{x0:.1f} {middle:.1f} {x1:.1f} {middle:.1f} {x1:.1f} {y1:.1f}")
        elif y0 != y1:
            if path[-1].startswith("V"):
                path.pop()
            path.append(f"V{y1:.1f}")
    colour, dashes = (LOOP, ' stroke-dasharray="5 3"') if is_upward else (ARC, "")
    return (
        f'<g class="arc"><path d="{"".join(path)}" fill="none" stroke="{colour}" '
        f'stroke-width="1.3"{dashes}/><path fill="{colour}" '
        f'd="{heads}"/></g>'
    )


def _arrow_head(x: float, tip: float, base: float) -> str:
    return f"M{x:.1f} {tip:.1f}L{x - ARROW / 2:.1f} {base:.1f}h{ARROW}z"


def _weight(route: Route) -> str:
    (x0, y0), (x1, y1) = route.points[1:3]
    x, y, half = (x0 + x1) / 2, (y0 + y1) / 2, 3.1 * len(str(route.weight)) + 2
    patch = f'x="{x - half:.1f}" y="{y - 9:.1f}" width="{2 * half:.1f}" height="12" rx="3"'
    return f'<rect {patch} fill="white"/>' + _text(str(route.weight), x, y - 3, 10, INK)


def _circle(x: float, y: float, radius: float, paint: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" {paint}/>'


def _node(node: Node, x: float, y: float) -> str:
    line, fill = (INK, "white") if node.is_place else (STEP_LINE, STEP_FILL)
    if node.is_blamed:
        line, fill = BLAME_LINE, BLAME_FILL
    paint = f'fill="{fill}" stroke="{line}" stroke-width="{2.5 if node.is_blamed else 1.3}"'
    if node.is_place:
        parts = [_circle(x, y, RADIUS, paint), *[_circle(x, y, RADIUS - 3, paint)] * node.is_output]
        if node.tokens in DOTS:
            parts += [_circle(x + dx, y + dy, 3, f'fill="{INK}"') for dx, dy in DOTS[node.tokens]]
        elif node.tokens:
            parts.append(_text(str(node.tokens) if node.tokens <= 9999 else "…", x, y, 10, INK))
        x, anchor = x + RADIUS + layout.CAPTION_GAP, "start"
    else:
        half_width, half_height = layout.half_size(node)
        corner = f'x="{x - half_width:.1f}" y="{y - half_height:.1f}"'
        size = f'width="{2 * half_width:.1f}" height="{2 * half_height:.1f}"'
        parts, anchor = [f'<rect {corner} {size} rx="2" {paint}/>'], "middle"
    title, *details = layout.caption(node)
    y -= len(details) * LINE_HEIGHT / 2
    parts.append(_text(title, x, y, layout.TITLE_SIZE, INK, anchor))
    colour = BLAME_LINE if node.is_blamed else FAINT
    for number, detail in enumerate(details, 1):
        parts.append(_text(detail, x, y + number * LINE_HEIGHT, layout.DETAIL_SIZE, colour, anchor))
    kind = ("place" if node.is_place else "transition") + " blamed" * node.is_blamed
    return f'<g class="{kind}">{"".join(parts)}</g>'
