"""Pictures of nets and job graphs."""

from collections.abc import Collection

from flowlaw.reports.drawing import figures, notations, svg
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.nets.net import PetriNet

__all__ = ["draw", "render"]

_FORMATS = {"svg": svg.render, "dot": notations.dot, "mermaid": notations.mermaid}


def draw(net: PetriNet, format: str, blamed: str | Collection[str] | None = None) -> str:
    """Return `net` as SVG, DOT or Mermaid text, with the node or nodes `blamed` marked."""
    marked = {blamed} if isinstance(blamed, str) else set(blamed or ())
    return render(figures.figure_of(net, marked), format)


def render(figure: figures.Figure, format: str) -> str:
    if format not in _FORMATS:
        raise FlowlawError(f"a drawing's format is one of {', '.join(_FORMATS)}, not {format!r}")
    return _FORMATS[format](figure)
