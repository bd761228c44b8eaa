"""The order in which to visit a graph's outputs, with each cycle as one stage."""

from typing import NamedTuple

import networkx as nx

from flowlaw.spec.streams.graph import Graph


class Stage(NamedTuple):
    outputs: tuple[str, ...]
    cyclic: bool


def stages(graph: Graph) -> list[Stage]:
    """Return the outputs, upstream first.

    Cycles are made of paths: two components that feed each other form none unless a record can
    travel all the way round.
    """
    feeds: nx.DiGraph[str] = nx.DiGraph()
    feeds.add_nodes_from(each.port(output) for each in graph.components for output in each.outputs)
    feeds.add_edges_from(
        (stream.source, component.port(path.target))
        for component in graph.components
        for path in component.paths
        for stream in graph.streams_into(component.port(path.source))
        if stream.source is not None
    )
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
