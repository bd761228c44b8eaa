"""Nets in the languages of Graphviz and Mermaid, which do their own layout."""

import re

from flowlaw.reports.drawing.figures import BLAME_FILL, BLAME_LINE, STEP_FILL, STEP_LINE, Figure


def _dot_text(*lines: str) -> str:
    escaped = (re.sub(r'["\\]', r"\\\g<0>", line).replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def dot(figure: Figure) -> str:
    lines = [f"digraph {_dot_text(figure.title)} {{"]
    lines.append('  node [fontname="Helvetica", fontsize=11, style=filled, fillcolor=white];')
    for number, node in enumerate(figure.nodes):
        if node.is_place:
            # A place's text is inside it, since Graphviz lets outside labels collide with arcs.
            text = _dot_text(*node.lines, *filter(None, [node.marking]))
            style = "shape=ellipse" + ", peripheries=2" * node.is_output
        else:
            text, style = _dot_text(*node.lines), "shape=box"
        if node.is_blamed:
            style += f', color="{BLAME_LINE}", fillcolor="{BLAME_FILL}", penwidth=2.5'
        elif not node.is_place:
            style += f', color="{STEP_LINE}", fillcolor="{STEP_FILL}"'
        lines.append(f"  n{number} [label={text}, {style}];")
    for (source, target), weight in figure.arcs.items():
        lines.append(f"  n{source} -> n{target}" + f' [label=" {weight}"]' * (weight > 1) + ";")
    return "\n".join([*lines, "}", ""])


def _mermaid_text(*lines: str) -> str:
    # Mermaid reads HTML, Markdown, maths and directives even between quotes.
    special = re.compile(
        r"""["#$%&*;<>\\`{|}~]|:(?=\D)|(?<![^\W_])_|_(?![^\W_])"""
        r"|(?=direction\s|style|classDef)."  # and these keywords
    )
    escaped = (special.sub(lambda found: f"#{ord(found[0])};", line) for line in lines)
    return '"' + ("<br/>".join(escaped) or " ") + '"'


def mermaid(figure: Figure) -> str:
    lines = ["flowchart TD"]
    for number, node in enumerate(figure.nodes):
        text = _mermaid_text(*node.lines, *filter(None, [node.marking]))
        lines.append(f"  n{number}" + (f"([{text}])" if node.is_place else f"[{text}]"))
        if node.is_blamed:
            lines.append(f"  style n{number} fill:{BLAME_FILL},stroke:{BLAME_LINE},color:#000")
        if node.is_output:
            lines.append(f"  style n{number} stroke-width:4px")
    for (source, target), weight in figure.arcs.items():
        lines.append(f"  n{source} -->" + f"|{weight}|" * (weight > 1) + f" n{target}")
    return "\n".join([*lines, ""])
