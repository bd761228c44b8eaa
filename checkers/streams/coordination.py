"""The least coordination that a graph needs, and how to need less."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from flowlaw.checkers.streams.labels import Anomaly
from flowlaw.checkers.streams.rules import Labelling
from flowlaw.checkers.streams.seals import Sealing, awaited, determined_by
from flowlaw.spec.streams.graph import Attributes, Component, Path, show_attributes


@dataclass(frozen=True, slots=True)
class Coordination:
    """A mechanism on some `inputs` of a component.

    It `removes` these anomalies where the component itself would cause them; contents that
    already vary on arrival still do. `key` is the seal to wait for, and None for an ordering.
    """

    component: str
    mechanism: Literal["seal", "vote", "order"]
    key: Attributes | None
    removes: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    producers: int = 1
    note: str = ""

    def __str__(self) -> str:
        inputs = ", ".join(self.inputs)
        if self.key is None:
            action = f"deliver {inputs} in one total order; removes Inst and Diverge, not Run"
        else:
            voters = f" by all {self.producers} producers" if self.mechanism == "vote" else ""
            action = (
                f"hold each {show_attributes(self.key)} partition of {inputs} until it is sealed"
                f"{voters}; removes Run, Inst and Diverge"
            )
        return f"{self.mechanism} at {self.component}: {action}. {self.note}".rstrip()


def coordinate(found: Labelling) -> tuple[tuple[Coordination, ...], Labelling]:
    """Return a smallest plan, and the labels under it.

    A race can be settled only where it happens, as streams keep no order, so each racing
    component is in every plan. Those are also enough: other components only inherit anomalies.
    """
    sealing, components = found.sealing, found.graph.components
    ordered = {each.name for each in components if _racing(found, each)}
    planned = Labelling(sealing, ordered)
    plan: list[Coordination] = []
    for component in components:
        seals = list(_seals(sealing, component))
        if component.name in ordered:
            if seals and Labelling(sealing, ordered, {component.name}).labels == planned.labels:
                seals = []
            seals.append(_ordering(found, component))
        plan += seals
    return tuple(plan), planned


def advise(found: Labelling) -> Iterator[str]:
    """Yield the changes of placement that would avoid disagreement between replicas."""
    for component in found.graph.components:
        if not component.replicated:
            continue
        name = component.name
        if _racing(found, component):
            yield (
                f"{name} is replicated and order-sensitive. Move the replication upstream, to "
                f"where only confluent components follow it, or run one instance of {name}."
            )
        for interface in component.writers:
            if found.arriving(component, interface).anomaly >= Anomaly.Inst:
                yield (
                    f"{name} stores {interface}, on which replicas upstream disagree, so its own "
                    "replicas diverge. Put caches downstream of confluent or sealed components "
                    "only; the plan cures this upstream."
                )


def _racing(found: Labelling, component: Component) -> list[Path]:
    return [path for path in component.paths if found.races(component, path)]


def _seals(sealing: Sealing, component: Component) -> Iterator[Coordination]:
    producers: dict[Attributes, dict[str, int]] = {}
    held: dict[Attributes, set[str]] = {}
    for path in component.paths:
        for interface, key in sealing.protection(component, path).items():
            held.setdefault(key, set()).add(path.source)
            producers.setdefault(key, {})[interface] = sealing.arriving(component, interface)[key]
    for key, counts in producers.items():
        total, readers = sum(counts.values()), ", ".join(sorted(held[key] - counts.keys()))
        yield Coordination(
            component.name,
            "vote" if total > 1 else "seal",
            key,
            ("Run", "Inst", "Diverge"),
            tuple(counts),
            total,
            readers and f"Hold {readers} too, until the partition that it reads is complete.",
        )


def _ordering(found: Labelling, component: Component) -> Coordination:
    note = _seal_to_add(found.sealing, component, _racing(found, component))
    if not component.replicated:
        note = f"With one instance, it helps only if the order is kept for replay. {note}"
    return Coordination(
        component.name, "order", None, ("Inst", "Diverge"), component.inputs, note=note
    )


def _seal_to_add(sealing: Sealing, component: Component, racing: list[Path]) -> str:
    """Say which seal would make the ordering needless, or why none can."""
    if any(path.gate is None for path in racing):
        return "No seal can replace it while a gate is unknown."
    ports = dict.fromkeys(
        component.port(interface) for path in racing for interface in awaited(component, path)
    )
    if any(sealing.on_cycle(each) for port in ports for each in sealing.graph.streams_into(port)):
        return "No seal can replace it, as an input lies on a cycle."
    if any(sealing.deadlocks(component, path) for path in racing):
        return "No seal can replace it: the seal would depend on an input that is held for it."
    candidates = determined_by(racing[0].gate or frozenset(), sealing.graph.one_to_one)
    names = [
        name
        for name in sorted(candidates)
        if all(sealing.fits(component, path, frozenset({name})) for path in racing)
    ]
    if not names:
        return "No one seal can replace it, as no attribute is in every gate."
    return (
        f"Sealing {' and '.join(ports)} on {' or '.join(names)} would avoid the ordering, "
        "and Run too."
    )
