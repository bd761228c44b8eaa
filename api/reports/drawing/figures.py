"""What a picture of a net shows, whatever its format."""

import unicodedata
from dataclasses import dataclass
from pathlib import PurePath

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.nets.net import PetriNet

LONGEST_LINE = 60
MOST_DOTS = 4  # more tokens than this are written as a number
BLAME_LINE, BLAME_FILL = "#c62828", "#fde3e1"
STEP_LINE, STEP_FILL = "#3b5b8c", "#e9f0fa"


@dataclass(frozen=True)
class Node:
    is_place: bool
    title: str
    detail: str  # a place's type, or a transition's source line
    is_blamed: bool
    tokens: int = 0
    is_output: bool = False
    notes: tuple[str, ...] = ()

    @property
    def lines(self) -> list[str]:
        return [self.title, *filter(None, [self.detail, *self.notes, "to blame" * self.is_blamed])]

    @property
    def marking(self) -> str:
        return "●" * self.tokens if self.tokens <= MOST_DOTS else str(self.tokens)


@dataclass(frozen=True)
class Figure:
    title: str
    nodes: list[Node]
    arcs: dict[tuple[int, int], int]  # the weights, by the positions of the ends in `nodes`


def one_line(text: str) -> str:
    """Return `text` short, and free of characters that some format cannot hold."""
    text = " ".join(text.split())
    text = "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in text)
    return text if len(text) <= LONGEST_LINE else text[: LONGEST_LINE - 1] + "…"


def figure_of(net: PetriNet, blamed: set[str]) -> Figure:
    names = [place.name for place in net.places] + [step.name for step in net.transitions]
    number = {name: position for position, name in enumerate(names)}
    if unknown := blamed - number.keys():
        raise FlowlawError(f"{net.name} has no node named {min(unknown)!r}")
    nodes = []
    arcs: dict[tuple[int, int], int] = {}
    for place in net.places:
        title, detail = one_line(place.label or place.name), one_line(place.type or "")
        nodes.append(Node(True, title, detail, place.name in blamed, place.tokens, place.is_output))
    for step in net.transitions:
        # The line's text is left out: a net from a file could name any file on this machine.
        line = f"{PurePath(step.where.file).name}:{step.where.line}" if step.where else ""
        title = one_line(step.label or step.name)
        nodes.append(Node(False, title, one_line(line), step.name in blamed))
        arcs |= {(number[p], number[step.name]): n for p, n in step.consumes.items()}
        arcs |= {(number[step.name], number[p]): n for p, n in step.produces.items()}
    return Figure(one_line(net.name), nodes, arcs)
