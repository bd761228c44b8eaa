"""Gives each node a row, so that arcs run downwards unless they close a loop."""

from collections import deque
from typing import TypeAlias

import networkx

from flowlaw.reports.drawing.figures import Figure

MOST_PATH_SEARCHES = 500

Graph: TypeAlias = "networkx.DiGraph[int]"


def rows_of(figure: Figure) -> list[int]:
    graph = _without_loops(figure)
    order = list(networkx.topological_sort(graph))
    rows = [0] * len(order)
    for node in order:
        rows[node] = max((rows[above] + 1 for above in graph.pred[node]), default=0)
    for node in reversed(order):  # sink a node to its readers, where that lengthens no total
        if graph.succ[node] and graph.out_degree(node) >= graph.in_degree(node):
            rows[node] = min(rows[below] for below in graph.succ[node]) - 1
    for node in order:
        if graph.pred[node] and graph.out_degree(node) <= graph.in_degree(node):
            rows[node] = max(rows[above] for above in graph.pred[node]) + 1
    used = {row: position for position, row in enumerate(sorted(set(rows)))}
    return [used[row] for row in rows]


def _graph(figure: Figure) -> Graph:
    graph: Graph = networkx.DiGraph()
    graph.add_nodes_from(range(len(figure.nodes)))
    graph.add_edges_from(figure.arcs)
    return graph


def _without_loops(figure: Figure) -> Graph:
    graph = _graph(figure)
    reached = _order_reached(figure, graph)
    backward = [(a, b) for a, b in figure.arcs if reached[a] > reached[b]]
    graph.remove_edges_from(backward)
    graph.add_edges_from((b, a) for a, b in backward)
    # Where two branches meet, the longer arrives late and yet closes no loop.
    for a, b in backward[:MOST_PATH_SEARCHES]:
        if (b, a) not in figure.arcs:
            graph.remove_edge(b, a)
            graph.add_edge(*((b, a) if networkx.has_path(graph, b, a) else (a, b)))
    return graph


def _order_reached(figure: Figure, graph: Graph) -> dict[int, int]:
    """Number the nodes as tokens would first reach them, if none were ever used up."""
    nodes = figure.nodes
    missing = {n: 1 if nodes[n].is_place else graph.in_degree(n) for n in graph}
    ready = deque(n for n in graph if nodes[n].tokens or not graph.pred[n])
    starved: deque[int] = deque()
    others = iter(graph)
    reached: dict[int, int] = {}
    while len(reached) < len(nodes):
        node = (ready or starved).popleft() if ready or starved else next(others)
        if node not in reached:
            reached[node] = len(reached)
            for after in graph.succ[node]:
                missing[after] -= 1
                (starved if missing[after] > 0 else ready).append(after)
    return reached
