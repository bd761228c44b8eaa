"""A physical plan as JSON, and from that as text and as a figure."""

from dataclasses import asdict
from pathlib import PurePath
from typing import Any

from flowlaw.checkers.driver.messages import counted
from flowlaw.checkers.engines.physical import PhysicalPlan
from flowlaw.reports.drawing.figures import Figure, Node, one_line
from flowlaw.reports.serialization import FORMAT_VERSION
from flowlaw.semantics.physical.choices import is_optional_combiner
from flowlaw.semantics.physical.costs import Cost
from flowlaw.semantics.physical.jobs import Edge, JobGraph, Vertex
from flowlaw.semantics.physical.properties import spelled
from flowlaw.spec.ir import plan

Json = dict[str, Any]


def as_json(physical: PhysicalPlan) -> Json:
    sampled = enumerate(zip(physical.inputs, physical.sample.records, strict=True))
    return {
        "version": FORMAT_VERSION,
        "name": physical.job.name,
        "parallelism": physical.parallelism,
        "measured_on": [
            {"input": physical.job.input_name(i), "records": len(some), "generated": not x.samples}
            for i, (x, some) in sampled
            if not x.plain
        ],
        "cost": _cost(sum((graph.cost for _, graph in physical.jobs), Cost())),
        "jobs": [_job(action, graph) for action, graph in physical.jobs],
    }


def _cost(cost: Cost) -> Json:
    return {name: round(amount) for name, amount in asdict(cost).items()}


def _step(step: plan.Step) -> Json:
    where = step.where
    return {"method": step.method, "file": where and where.file, "line": where and where.line}


def _job(action: plan.Action, graph: JobGraph) -> Json:
    numbered = list(enumerate(graph.vertices, 1))
    return {
        "action": _step(action.step),
        "cost": _cost(graph.cost),
        "vertices": [_vertex(number, vertex, graph) for number, vertex in numbered],
        "edges": [_edge(number, edge) for number, vertex in numbered for edge in vertex.edges],
    }


def _vertex(number: int, vertex: Vertex, graph: JobGraph) -> Json:
    head, last = graph.choices[vertex.steps[0]], vertex.steps[-1]
    working = [node for node in vertex.steps if not is_optional_combiner(node)] or vertex.steps
    return {
        "id": number,
        "steps": [_step(step) for step in dict.fromkeys(node.step for node in working)],
        "parallelism": graph.parallelism,
        "strategy": head.strategy,
        "properties": str(graph.choices[last].properties),
        "records": graph.facts[last].records,
        "bytes": graph.facts[last].size,
        "cost": _cost(head.local_cost),
    }


def _edge(target: int, edge: Edge) -> Json:
    channel = edge.channel
    return {
        "source": edge.source + 1,
        "target": target,
        "shipping": channel.shipping,
        "fields": channel.fields,
        "combiner": channel.combines,
        "sort": channel.sorts,
        "bytes": channel.size,
        "cost": _cost(channel.cost),
    }


def _step_text(step: Json) -> str:
    line = f" ({PurePath(step['file']).name}:{step['line']})" if step["file"] else ""
    return f"{step['method']}{line}"


def _edge_text(edge: Json) -> str:
    shipping = edge["shipping"] + (f" on {spelled(edge['fields'])}" if edge["fields"] else "")
    return ", ".join(["combine"] * edge["combiner"] + [shipping] + ["sort"] * edge["sort"])


def _cost_text(cost: Json) -> str:
    amounts = (f"{name.replace('cpu', 'CPU')} {n:,}" for name, n in cost.items() if n)
    return ", ".join(amounts) or "free"


def _output_text(vertex: Json) -> str:
    return f"{counted(vertex['records'], 'record')}, {vertex['bytes']:,} bytes"


def _sample_text(sample: Json) -> str:
    noun = "generated record" if sample["generated"] else "record"
    return f"{counted(sample['records'], noun)} of {sample['input']}"


def text(described: Json) -> str:
    sizes = ", ".join(map(_sample_text, described["measured_on"]))
    lines = [
        f"{described['name']} at parallelism {described['parallelism']}: "
        + _cost_text(described["cost"]),
        "measured on " + (sizes or "the program's own data"),
    ]
    for number, job in enumerate(described["jobs"], 1):
        if len(described["jobs"]) > 1:
            lines.append(f"job {number}, for {_step_text(job['action'])}")
        for vertex in job["vertices"]:
            lines.append(f"{vertex['id']:3}  {' > '.join(map(_step_text, vertex['steps']))}")
            for edge in job["edges"]:
                if edge["target"] == vertex["id"]:
                    cost = _cost_text(edge["cost"])
                    lines.append(f"       from {edge['source']}: {_edge_text(edge)} [{cost}]")
            if vertex["strategy"] not in ("read", "pipelined"):
                lines.append(f"       local: {vertex['strategy']} [{_cost_text(vertex['cost'])}]")
            lines.append(f"       gives {_output_text(vertex)}; {vertex['properties']}")
    if not all(vertex["records"] for job in described["jobs"] for vertex in job["vertices"]):
        lines.append("some steps gave no records, so costs mean little; give a fuller sample")
    return "\n".join([*lines, ""])


def figure(described: Json) -> Figure:
    """Draw a vertex as a box, and an edge as a circle that is named for its shipping."""
    nodes: list[Node] = []
    arcs: dict[tuple[int, int], int] = {}
    for job in described["jobs"]:
        offset = len(nodes) - 1
        for vertex in job["vertices"]:
            tasks = counted(vertex["parallelism"], "task")
            title = f"{vertex['id']}. {vertex['strategy']}; {tasks}"
            notes = (*(one_line(_step_text(x)) for x in vertex["steps"]), _output_text(vertex))
            nodes.append(Node(False, title, "", False, notes=notes))
        for edge in job["edges"]:
            arcs[offset + edge["source"], len(nodes)] = 1
            arcs[len(nodes), offset + edge["target"]] = 1
            nodes.append(Node(True, one_line(_edge_text(edge)), _cost_text(edge["cost"]), False))
        arcs[offset + len(job["vertices"]), len(nodes)] = 1
        nodes.append(Node(True, one_line(job["action"]["method"]), "", False, is_output=True))
    return Figure(one_line(described["name"]), nodes, arcs)
