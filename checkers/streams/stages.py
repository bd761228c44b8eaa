"""The order in which to visit a graph's outputs, with each cycle as one stage."""

from typing import NamedTuple

import networkx as nx

from flowlaw.spec.streams.graph import Graph


class Stage(NamedTuple):
    outputs: tuple[str, ...]
    cyclic: bool


def feeding(graph: Graph) -> "nx.DiGraph[str]":
    """Link each output to those that its records can reach through one more component.

    Cycles are made of paths: two components that feed each other form none unless a record can
    travel all the way round.
    """
    feeds: nx.DiGraph[str] = nx.DiGraph()
    feeds.add_nodes_from(each.port(output) for each in graph.components for output in each.outputs)
    feeds.add_edges_from(
        (earlier, component.port(path.target))
        for component in graph.components
        for path in component.paths
        for earlier in graph.outputs_into(component.port(path.source))
    )
    return feeds


def stages(feeds: "nx.DiGraph[str]") -> list[Stage]:
    """Return the outputs, upstream first."""
    position = {port: index for index, port in enumerate(feeds)}
    groups = nx.condensation(feeds)
    members = {
        group: tuple(sorted(groups.nodes[group]["members"], key=position.__getitem__))
        for group in groups
    }
    order = nx.lexicographical_topological_sort(groups, lambda group: position[members[group][0]])
    return [
        Stage(ports, len(ports) > 1 or feeds.has_edge(ports[0], ports[0]))
        for ports in (members[group] for group in order)
    ]
