"""The rules that give each output its label, applied until no label changes."""

from collections.abc import Collection, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from flowlaw.checkers.streams.labels import ASYNC, Anomaly, Cause, Label
from flowlaw.checkers.streams.seals import Sealing, awaited, show_seals
from flowlaw.spec.streams.graph import Component, Path


class Finding(NamedTuple):
    """What one path adds to the label of an output, and why."""

    path: Path
    label: Label
    reason: str


class Labelling:
    """The least labels that satisfy the rules.

    The components in `ordered` receive their inputs in one total order. Those in `impatient`
    do not wait for seals; all others do.
    """

    def __init__(
        self, sealing: Sealing, ordered: Collection[str] = (), impatient: Collection[str] = ()
    ) -> None:
        self.graph, self.sealing = sealing.graph, sealing
        self.ordered, self.impatient = ordered, impatient
        self.labels = dict.fromkeys(sealing.leaving, ASYNC)
        before = None
        while before != self.labels:
            before = dict(self.labels)
            for port in before:
                self.labels[port] = reduce(or_, (each.label for each in self.findings(port)))

    def names(self, *, journal: bool = False) -> dict[str, str]:
        """Return the name of each output's label. A seal is shown only where nothing is worse."""
        return {
            port: show_seals(self.sealing.leaving[port])
            if label == ASYNC
            else (label.cause if journal else label.anomaly).name
            for port, label in self.labels.items()
        }

    def arriving(self, component: Component, interface: str) -> Label:
        outputs = self.graph.outputs_into(component.port(interface))
        return reduce(or_, (self.labels[port] for port in outputs), ASYNC)

    def races(self, component: Component, path: Path) -> bool:
        """Whether the path is order-sensitive and no seal protects it."""
        if path.confluent:
            return False
        return component.name in self.impatient or not self.sealing.protection(component, path)

    def findings(self, port: str) -> Iterator[Finding]:
        component, paths = self.graph.component(port), self.graph.paths_into(port)
        for path in paths:
            yield self._finding(component, path)
        # An output of CR paths alone cannot depend on what other paths store: it would then vary
        # with the order of the reads and the writes. Every other output may.
        if any(path.label != "CR" for path in paths):
            for path in component.paths:
                if path.writes and path not in paths:
                    label = self._finding(component, path).label
                    if label != ASYNC:
                        yield Finding(path, label, "writes state that this output may read")

    def _finding(self, component: Component, path: Path) -> Finding:
        label = self.arriving(component, path.source)
        reasons = ["confluent" if path.confluent else self._seal_report(component, path)]
        if path.writes and label != ASYNC:
            reasons.append("stores contents that vary")
            diverges = component.replicated and label.anomaly >= Anomaly.Inst
            label |= Label(Anomaly.Diverge if diverges else Anomaly.Run, Cause.Taint)
        if self.races(component, path):
            label |= self._race(component, path)
            reasons.append(
                "the state depends on the order" if path.writes else "a read races with the writes"
            )
        if component.replicated and label.anomaly >= Anomaly.Inst:
            reasons.append("replicas can disagree")
        return Finding(path, label, "; ".join(reasons))

    def _race(self, component: Component, path: Path) -> Label:
        apart = component.replicated and component.name not in self.ordered
        if path.writes:
            return Label(Anomaly.Diverge if apart else Anomaly.Run, Cause.Taint)
        return Label(Anomaly.Inst if apart else Anomaly.Run, Cause.NDRead)

    def _seal_report(self, component: Component, path: Path) -> str:
        if lacking := self.sealing.unsealed(component, path):
            return f"no compatible seal on {', '.join(lacking)}"
        inputs = ", ".join(awaited(component, path))
        if self.sealing.deadlocks(component, path):
            return f"the seal on {inputs} would never come while {path.source} is held"
        return f"waits for the compatible seal on {inputs}"
