"""Job graphs in the style of Nephele: chains of steps, joined by edges that ship records."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from flowlaw.semantics.physical.choices import Channel, Choice, Facts
from flowlaw.semantics.physical.costs import Cost
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Plan


@dataclass(frozen=True)
class Edge:
    source: int  # the position of a vertex
    channel: Channel


@dataclass(frozen=True)
class Vertex:
    """Steps that run in the same tasks. The edges feed the first, and each step the next."""

    steps: list[Plan]
    edges: tuple[Edge, ...]


@dataclass(frozen=True)
class JobGraph:
    vertices: tuple[Vertex, ...]  # each after those that it reads, and the result last
    parallelism: int  # the number of tasks of each vertex
    choices: Mapping[Plan, Choice]
    facts: Mapping[Plan, Facts]

    @property
    def cost(self) -> Cost:
        return sum((choice.cost for choice in self.choices.values()), Cost())


def job_graph(
    choices: Mapping[Plan, Choice], facts: Mapping[Plan, Facts], parallelism: int
) -> JobGraph:
    readers = Counter(parent for node in choices for parent in node.parents)
    vertices: list[Vertex] = []
    home: dict[Plan, int] = {}
    for node, choice in choices.items():
        # Numbering records needs the sizes of all earlier tasks, so those must have ended.
        streams = choice.strategy == "pipelined" and not isinstance(node, plan.Enumerate)
        if streams and isinstance(node, plan.Unary) and readers[node.source] == 1:
            home[node] = home[node.source]
            vertices[home[node]].steps.append(node)
        else:
            home[node], sources = len(vertices), [home[parent] for parent in node.parents]
            vertices.append(Vertex([node], tuple(map(Edge, sources, choice.channels))))
    return JobGraph(tuple(vertices), parallelism, choices, facts)
