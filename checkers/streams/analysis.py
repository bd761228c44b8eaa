"""The Blazes analysis of a labelled graph: stream labels, their derivation, and a plan."""

from collections.abc import Iterator
from dataclasses import dataclass

from flowlaw.checkers.streams.coordination import Coordination, advise, coordinate
from flowlaw.checkers.streams.labels import ASYNC
from flowlaw.checkers.streams.rules import Labelling
from flowlaw.checkers.streams.seals import Sealing, show_seals
from flowlaw.spec.streams.graph import Graph


@dataclass(frozen=True, slots=True)
class Analysis:
    """The label of each `Component.output`, upstream first, and what to do about it.

    `labels` and `journal_labels` assume that the plan's seals and votes are awaited, and that
    nothing is ordered. `planned_labels` assumes the whole plan.
    """

    labels: dict[str, str]
    journal_labels: dict[str, str]
    derivation: tuple[str, ...]
    plan: tuple[Coordination, ...]
    planned_labels: dict[str, str]
    advice: tuple[str, ...]


def analyse(graph: Graph) -> Analysis:
    """Label every output of `graph`. A path with no label counts as the worst, `OW_*`."""
    found = Labelling(Sealing(graph))
    plan, planned = coordinate(found)
    return Analysis(
        labels=found.names(),
        journal_labels=found.names(journal=True),
        derivation=tuple(_derivation(found)),
        plan=plan,
        planned_labels=planned.names(),
        advice=tuple(advise(found)),
    )


def _derivation(found: Labelling) -> Iterator[str]:
    for stage in found.sealing.stages:
        if stage.cyclic:
            yield f"cycle through {', '.join(stage.outputs)}: no seal holds on it"
        for port in stage.outputs:
            yield from _explain(found, port)


def _explain(found: Labelling, port: str) -> Iterator[str]:
    sealing, component = found.sealing, found.graph.component(port)
    leaving, label = sealing.leaving[port], found.labels[port]
    yield f"{port}: {show_seals(leaving) if label == ASYNC else label}"
    for path, result, reason in found.findings(port):
        seals = sealing.arriving(component, path.source)
        given = found.arriving(component, path.source)
        if seals and path.confluent and result == ASYNC:
            reason += "; the seal passes" if leaving else "; the seal does not cover the output"
        yield (
            f"  {path.source} is {show_seals(seals) if given == ASYNC else given}, "
            f"{path.annotation} gives {show_seals(leaving) if result == ASYNC else result}: "
            f"{reason}"
        )
