"""A graph of components as a figure: a box for a component, and a circle for a stream."""

from pathlib import PurePath

from flowlaw.checkers.streams.analysis import Analysis
from flowlaw.reports.drawing.figures import Figure, Node, one_line
from flowlaw.spec.streams.graph import Component, Graph, Stream, show_attributes

ANOMALIES = ("Run", "Inst", "Diverge")


def figure(name: str, graph: Graph, analysis: Analysis) -> Figure:
    nodes = [_box(component, analysis) for component in graph.components]
    number = {component.name: position for position, component in enumerate(graph.components)}
    arcs: dict[tuple[int, int], int] = {}
    for position, component in enumerate(graph.components):
        for interface in component.inputs:
            for stream in graph.streams_into(component.port(interface)):
                if stream.source is None:
                    arcs[len(nodes), position] = 1
                    nodes.append(Node(True, one_line(interface), _promise(stream), False))
        for interface in component.outputs:
            port = component.port(interface)
            streams, label = graph.streams_from(port), analysis.labels[port]
            arcs[position, len(nodes)] = 1
            for target in filter(None, (stream.target for stream in streams)):
                arcs[len(nodes), number[target.partition(".")[0]]] = 1
            if label in ANOMALIES:
                label += f" ({analysis.journal_labels[port]})"
            leaves = not streams or any(stream.target is None for stream in streams)
            notes = tuple(one_line(f"{_promise(x)} to {x.target}") for x in streams if x.seal)
            nodes.append(Node(True, one_line(interface), one_line(label), False, 0, leaves, notes))
    return Figure(one_line(name), nodes, arcs)


def _promise(stream: Stream) -> str:
    return one_line(f"Seal_{show_attributes(stream.seal)}") if stream.seal else "Async"


def _box(component: Component, analysis: Analysis) -> Node:
    where = component.where
    planned = [x for x in analysis.plan if x.component == component.name]
    notes = [f"{path.source} → {path.target}: {path.annotation}" for path in component.paths]
    notes += [
        f"plan: {x.mechanism}" + (f" on {show_attributes(x.key)}" if x.key else "") for x in planned
    ]
    return Node(
        False,
        one_line(component.name + " (Rep)" * component.replicated),
        one_line(f"{PurePath(where.file).name}:{where.line}") if where else "",
        any(x.mechanism == "order" for x in planned),
        notes=tuple(map(one_line, notes)),
    )
