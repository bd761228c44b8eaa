"""Can the order of arrival change a result, and what is the cheapest cure?"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from flowlaw.calls import Keywords, counted, prepare, read_options, within_shared_timeout
from flowlaw.checkers.options import Options
from flowlaw.checkers.streams.analysis import analyse
from flowlaw.checkers.streams.inference import labelled
from flowlaw.checkers.streams.programs import Seals, stream_graph
from flowlaw.checkers.verdict import Verdict
from flowlaw.reports import drawing, serialization
from flowlaw.reports.drawing.streams import ANOMALIES, figure
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.meteor.job import is_script
from flowlaw.spec.streams.graph import Component, Graph
from flowlaw.spec.streams.loading import graph_of, read_graph

if TYPE_CHECKING:
    from flowlaw.checkers.streams.simulation import Simulation


class Confluence:
    """The label of each `Component.output`, why it has it, and the coordination that is needed."""

    def __init__(
        self, name: str, graph: Graph, verdicts: Mapping[str, Verdict], options: Options
    ) -> None:
        self.name, self.verdicts = name, dict(verdicts)
        self._graph, self._options = graph, options
        self._analysis = found = analyse(graph)
        self.labels, self.journal_labels = found.labels, found.journal_labels
        self.derivation, self.advice = found.derivation, found.advice
        self.plan, self.planned_labels = found.plan, found.planned_labels

    @property
    def paths(self) -> dict[str, str]:
        """The annotation that the analysis used for each `Component.input->output`."""
        return {c.path_name(p): p.annotation for c in self._graph.components for p in c.paths}

    @property
    def anomalies(self) -> dict[str, str]:
        """The labels of the outputs whose contents, and not only whose order, may vary."""
        return {port: label for port, label in self.labels.items() if label in ANOMALIES}

    def draw(self, format: str = "svg") -> str:
        """Return the graph with its labels as SVG, DOT or Mermaid text."""
        return drawing.render(figure(self.name, self._graph, self._analysis), format)

    def _repr_svg_(self) -> str:
        return self.draw()

    def simulate(self, seed: int = 0, examples: int = 100) -> "Simulation":
        """Look for schedules that show each anomaly, with the plan and without it."""
        from flowlaw.checkers.streams.simulation import simulate

        options = replace(self._options, seed=seed, examples=examples)
        return simulate(self._graph, self._analysis, options)

    def as_json(self) -> dict[str, Any]:
        shown = ("name", "paths", "labels", "journal_labels", "anomalies", "derivation", "plan")
        return {
            "version": serialization.FORMAT_VERSION,
            **{
                x: serialization.jsonable(getattr(self, x))
                for x in (*shown, "planned_labels", "advice")
            },
            "verdicts": {name: serialization.as_json(x) for name, x in self.verdicts.items()},
        }

    def __str__(self) -> str:
        return self._text(explain=False)

    __repr__ = __str__

    def explain(self) -> str:
        """Return the report with the steps of each proof."""
        return self._text(explain=True)

    def _text(self, explain: bool) -> str:
        verdicts = (x.explain() if explain else str(x) for x in self.verdicts.values())
        sections = {
            "checked": [line for text in verdicts for line in text.splitlines()],
            "derivation": self.derivation,
            "labels": list(self._label_lines()),
            "plan": [str(step) for step in self.plan] or ["no coordination is needed"],
            "advice": self.advice,
        }
        parts = ("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)
        return "\n".join([f"{self.name}: {self._summary()}", *parts])

    def _summary(self) -> str:
        if self.anomalies:
            return f"order can change the contents of {', '.join(self.anomalies)}"
        return "order changes the contents of no output" + ", under the plan" * bool(self.plan)

    def _label_lines(self) -> Iterator[str]:
        width = max(map(len, self.labels))
        for port, label in self.labels.items():
            journal, planned = self.journal_labels[port], self.planned_labels[port]
            notes = f" ({journal})" * (journal != label)
            notes += f", and {planned} under the plan" * (planned != label)
            yield f"{port:{width}}  {label}{notes}"


@within_shared_timeout
def confluence(
    graph: Any, *inputs: Any, seals: Seals | None = None, **options: Unpack[Keywords]
) -> Confluence:
    """Analyse a YAML file, a dict of the same shape, or a program that is read as a stream.

    For a program, `seals` gives the fields on which each input is sealed, by the input's name.
    """
    is_file = isinstance(graph, str | os.PathLike) and not is_script(graph)
    if not (is_file or isinstance(graph, Mapping | Graph)):
        (job,), described = prepare([graph], inputs, options)
        read, verdict = stream_graph(job, described, seals or {}, read_options(options))
        return Confluence(job.name, read, {job.name: counted(verdict)}, read_options(options))
    if inputs or seals:
        raise FlowlawError("inputs and seals are for a program; a graph has seals on its streams")
    if is_file:
        return checked(Path(graph).name, read_graph(graph), read_options(options))
    declared = graph if isinstance(graph, Graph) else graph_of(graph)
    return checked("the graph", declared, read_options(options))


def checked(name: str, graph: Graph, options: Options) -> Confluence:
    """Analyse `graph`, with the labels that its step functions bear out."""
    components: list[Component] = []
    verdicts: dict[str, Verdict] = {}
    for component in graph.components:
        component, found = labelled(component, options)
        verdicts |= {path: counted(verdict) for path, verdict in found.items()}
        components.append(component)
    return Confluence(name, replace(graph, components=tuple(components)), verdicts, options)
