"""Puts an analysis to the test: runs the graph, with and without its plan, and compares."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import hypothesis

from flowlaw.checkers.options import Options
from flowlaw.checkers.streams.analysis import Analysis
from flowlaw.checkers.streams.labels import Anomaly
from flowlaw.checkers.streams.patience import patience
from flowlaw.checkers.streams.seals import Sealing
from flowlaw.generators.data.streams import Workloads
from flowlaw.semantics import sandbox
from flowlaw.semantics.streams.anomalies import Exhibit, Trial, anomalies, exhibit
from flowlaw.semantics.streams.network import Execution, Network, Protocol, Seal
from flowlaw.spec.streams.graph import Graph

COUNTED_RECORDS = 100
Finding = tuple[str, str]  # an output, and Run, Inst or Diverge


@dataclass(frozen=True, slots=True)
class Messages:
    """The cost of coordinating the same components on the same `records`, in each way.

    `sealing` is None where the seals do not cover the plan.
    """

    records: int
    sealing: int | None
    ordering: int

    def __str__(self) -> str:
        sealing = "no seals suffice" if self.sealing is None else f"sealing {self.sealing}"
        costs = f"{sealing}, ordering {self.ordering}"
        return f"coordination messages for {self.records} records: {costs}"


@dataclass(frozen=True, slots=True)
class Simulation:
    """What the runs showed.

    `anomalies` are the predicted ones, and `missing` those for which no schedule was found; as in
    the labels, seals are awaited. `uncoordinated` ignores the seals too, and `under_plan` follows
    the whole plan. `unpredicted` contradicts the analysis, or a label that it trusted.
    """

    examples: int
    anomalies: tuple[Exhibit, ...]
    missing: tuple[Finding, ...]
    uncoordinated: tuple[Finding, ...]
    under_plan: tuple[Exhibit, ...]
    unpredicted: tuple[Exhibit, ...]
    unfinished: int
    stalled: int
    messages: Messages | None

    @property
    def removed(self) -> tuple[Finding, ...]:
        """The anomalies that showed without coordination, and not under the plan."""
        left = {(each.port, each.kind) for each in self.under_plan}
        return tuple(each for each in self.uncoordinated if each not in left)

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"removed": self.removed}

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"simulated {self.examples} inputs, each with a replay"
        yield from map(str, self.anomalies)
        for port, kind in self.missing:
            yield f"{kind} at {port} is predicted, but no schedule that was tried shows it"
        yield from (f"NOT PREDICTED: {each}" for each in self.unpredicted)
        if not self.uncoordinated:
            yield "no anomaly was found, even without coordination"
        yield from (f"the plan removes {kind} at {port}" for port, kind in self.removed)
        yield from (f"the plan leaves {each.kind} at {each.port}" for each in self.under_plan)
        if self.unfinished:
            yield f"{self.unfinished} trials do not count: a step raised, or a run did not end"
        if self.stalled:
            yield f"in {self.stalled} of them a seal never came, as it waited for held records"
        if self.messages:
            yield str(self.messages)


@dataclass
class Search:
    """The smallest trial seen for each anomaly, under one protocol."""

    network: Network
    protocol: Protocol
    found: dict[Finding, Trial] = field(default_factory=dict)
    unfinished: int = 0
    stalled: int = 0

    def attempt(self, trial: Trial) -> None:
        runs = trial.runs(self.network, self.protocol)
        self.unfinished += not all(run.finished for run in runs)
        self.stalled += any(run.stalled for run in runs)
        for finding in anomalies(runs):
            known = self.found.setdefault(finding, trial)
            if len(trial.inputs) < len(known.inputs):
                self.found[finding] = trial

    def exhibit(self, finding: Finding) -> Exhibit:
        return exhibit(self.network, self.protocol, self.found[finding], *finding)

    def beyond(self, labels: Mapping[str, str]) -> list[Finding]:
        """Return the anomalies that are worse than their output's label allows."""
        return [(port, kind) for port, kind in self.found if Anomaly[kind] > _worst(labels[port])]


class _TimedNetwork(Network):
    def __init__(self, workloads: Workloads, seconds: float) -> None:
        super().__init__(workloads.graph, workloads.adapt)
        self.seconds = seconds

    def run(self, *arguments: Any, **keywords: Any) -> Execution:
        with patience(self.seconds, "the graph", None):
            return super().run(*arguments, **keywords)


def simulate(graph: Graph, analysis: Analysis, options: Options) -> Simulation:
    """Run `graph` on `options.examples` inputs, and hold the results against `analysis`."""
    workloads = Workloads(graph)
    if not any(each.step for each in graph.components):
        return _simulated(Network(graph, workloads.adapt), workloads, analysis, options)
    network = _TimedNetwork(workloads, options.timeout)
    return sandbox.isolated(
        lambda _: _simulated(network, workloads, analysis, options),
        options.timeout * max(options.examples, COUNTED_RECORDS),
    )


def _simulated(
    network: Network, workloads: Workloads, analysis: Analysis, options: Options
) -> Simulation:
    graph = network.graph
    protocols = (Protocol(), sealing_protocol(graph), planned_protocol(graph, analysis))
    searches = [Search(network, x) for i, x in enumerate(protocols) if x not in protocols[:i]]
    bare, sealed, planned = (next(s for s in searches if s.protocol == p) for p in protocols)
    trials = _draw(workloads, options.seed, options.examples)
    for trial in trials:
        for search in searches:
            search.attempt(trial)
    predicted = [(port, label) for port, label in analysis.labels.items() if _worst(label)]
    unpredicted = [sealed.exhibit(each) for each in sealed.beyond(analysis.labels)]
    if planned is not sealed:
        unpredicted += map(planned.exhibit, planned.beyond(analysis.planned_labels))
    return Simulation(
        examples=len(trials),
        anomalies=tuple(sealed.exhibit(each) for each in predicted if each in sealed.found),
        missing=tuple(each for each in predicted if each not in sealed.found),
        uncoordinated=tuple(sorted(bare.found)),
        under_plan=tuple(map(planned.exhibit, sorted(planned.found))),
        unpredicted=tuple(unpredicted),
        unfinished=max(search.unfinished for search in searches),
        stalled=max(search.stalled for search in searches),
        messages=_count_messages(network, workloads, analysis, options.seed),
    )


def sealing_protocol(graph: Graph) -> Protocol:
    """Return the waiting that the compatible seals imply, and that the labels assume."""
    sealing = Sealing(graph)
    waits: dict[str, dict[Seal, None]] = {}
    for component in graph.components:
        for path in component.paths:
            for interface, key in sealing.protection(component, path).items():
                streams = graph.streams_into(component.port(interface))
                voters = sealing.arriving(component, interface)[key]
                seals = waits.setdefault(component.port(path.source), {})
                for stream in streams:
                    producers = voters if len(streams) == 1 else stream.producers
                    seals[Seal(stream, key, producers)] = None
    return Protocol({port: tuple(seals) for port, seals in waits.items()})


def planned_protocol(graph: Graph, analysis: Analysis) -> Protocol:
    ordered = {each.component for each in analysis.plan if each.mechanism == "order"}
    sealed = {each.component for each in analysis.plan if each.mechanism != "order"}
    waits = sealing_protocol(graph).waits
    kept = {port: seals for port, seals in waits.items() if graph.component(port).name in sealed}
    return Protocol(kept, frozenset(ordered))


def _worst(label: str) -> Anomaly:
    return Anomaly.__members__.get(label, Anomaly.Async)


def _draw(workloads: Workloads, seed: int, examples: int) -> list[Trial]:
    trials: list[Trial] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(workloads.trials())
    def keep(trial: Trial) -> None:
        trials.append(trial)

    workloads.inputs(seed, COUNTED_RECORDS)  # a missing record type is reported without Hypothesis
    keep()
    return trials


def _count_messages(
    network: Network, workloads: Workloads, analysis: Analysis, seed: int
) -> Messages | None:
    if not analysis.plan:
        return None
    inputs, most = workloads.inputs(seed, COUNTED_RECORDS), 30 * COUNTED_RECORDS
    plan = planned_protocol(network.graph, analysis)
    everywhere = Protocol(ordered=frozenset(each.component for each in analysis.plan))
    ordered = network.run(inputs, b"", everywhere, most)
    sealed = None if plan.ordered else network.run(inputs, b"", plan, most)
    if not ordered.finished or (sealed and not sealed.finished):
        return None
    sealing = sealed.messages["sealing"] if sealed else None
    return Messages(len(inputs), sealing, ordered.messages["ordering"])
