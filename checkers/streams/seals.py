"""Where seals reach, and which order-sensitive paths they protect."""

from collections.abc import Iterable, Mapping
from itertools import product

import networkx as nx

from flowlaw.checkers.streams.stages import feeding, stages
from flowlaw.spec.streams.graph import (
    Attributes,
    Component,
    Graph,
    OneToOne,
    Path,
    Stream,
    show_attributes,
)

# The keys on which a stream is sealed, each with the number of producers of one partition.
Seals = Mapping[Attributes, int]


def determined_by(attributes: Attributes, dependencies: Iterable[OneToOne]) -> Attributes:
    """Return all attributes whose values follow from these. A dependency holds both ways."""
    sides = [(each.source, each.target) for each in dependencies]
    while True:
        found = attributes.union(*(a | b for a, b in sides if a <= attributes or b <= attributes))
        if found == attributes:
            return found
        attributes = found


def compatible(
    gate: Attributes | None, key: Attributes, dependencies: Iterable[OneToOne] = ()
) -> bool:
    """Whether each partition of `gate` lies within one sealed partition of `key`."""
    return gate is not None and key <= determined_by(gate, dependencies)


def simplest(keys: Iterable[Attributes]) -> Attributes | None:
    return min(keys, key=lambda key: (len(key), sorted(key)), default=None)


def show_seals(seals: Seals) -> str:
    key = simplest(seals)
    return "Async" if key is None else f"Seal_{show_attributes(key)}"


def awaited(component: Component, path: Path) -> tuple[str, ...]:
    """Return the inputs that must be complete before an order-sensitive path may run.

    They are those that write the state. If none does, the path can only race with its own input.
    """
    return component.writers or (path.source,)


def gates_of(component: Component, path: Path) -> list[Attributes | None]:
    """Return the gates that one seal must fit: the path's own and those of racing writes."""
    writes = [each for each in component.paths if each.writes and not each.confluent]
    return [each.gate for each in (path, *writes)]


class Sealing:
    """The seals at every interface of a graph. They do not depend on the streams' labels.

    No seal holds on a cycle, where a punctuation would have to wait for itself.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._precedes = feeding(graph)  # an output ends only after those that precede it
        self.stages = stages(self._precedes)
        self._stage_of = {port: stage for stage in self.stages for port in stage.outputs}
        self.leaving: dict[str, Seals] = {}
        for stage in self.stages:
            for port in stage.outputs:
                self.leaving[port] = {} if stage.cyclic else self._leaving(port)
        for component in graph.components:
            for path in component.paths:
                if not (path.confluent or self.unsealed(component, path)):
                    self._precedes.add_edges_from(self._delays(component, path))

    def arriving(self, component: Component, interface: str) -> Seals:
        streams = self.graph.streams_into(component.port(interface))
        return self._merged([self._carried(stream) for stream in streams])

    def on_cycle(self, stream: Stream) -> bool:
        if stream.source is None or stream.target is None:
            return False
        later = self.graph.outputs_after(stream.target)
        return any(self._stage_of[port] is self._stage_of[stream.source] for port in later)

    def protection(self, component: Component, path: Path) -> dict[str, Attributes]:
        """Return the key to wait for at each awaited input, if that settles a race of `path`."""
        if path.confluent or self.unsealed(component, path) or self.deadlocks(component, path):
            return {}
        return self._fitting_keys(component, path)

    def unsealed(self, component: Component, path: Path) -> list[str]:
        """Return the awaited inputs that have no compatible seal."""
        keys = self._fitting_keys(component, path)
        return [name for name in awaited(component, path) if name not in keys]

    def deadlocks(self, component: Component, path: Path) -> bool:
        """Whether a seal that `path` would await depends on the input that it holds meanwhile."""
        delays = self._delays(component, path)
        return any(nx.has_path(self._precedes, held, sealed) for sealed, held in delays)

    def _delays(self, component: Component, path: Path) -> Iterable[tuple[str, str]]:
        """Pair the outputs that seal the other inputs with those that holding `path` delays."""
        others = [component.port(name) for name in awaited(component, path) if name != path.source]
        sealed = [output for port in others for output in self.graph.outputs_into(port)]
        return product(sealed, self.graph.outputs_after(component.port(path.source)))

    def _fitting_keys(self, component: Component, path: Path) -> dict[str, Attributes]:
        keys = {}
        for name in awaited(component, path):
            fitting = (
                key for key in self.arriving(component, name) if self.fits(component, path, key)
            )
            if key := simplest(fitting):
                keys[name] = key
        return keys

    def fits(self, component: Component, path: Path, key: Attributes) -> bool:
        return all(self._compatible(gate, key) for gate in gates_of(component, path))

    def _compatible(self, gate: Attributes | None, key: Attributes) -> bool:
        return compatible(gate, key, self.graph.one_to_one)

    def _leaving(self, port: str) -> Seals:
        component = self.graph.component(port)
        return self._merged([self._passed(component, path) for path in self.graph.paths_into(port)])

    def _carried(self, stream: Stream) -> Seals:
        if self.on_cycle(stream):
            return {}
        upstream = {} if stream.source is None else self.leaving[stream.source]
        seals = {key: max(count, stream.producers) for key, count in upstream.items()}
        if stream.seal is not None:
            seals.setdefault(stream.seal, stream.producers)
        return seals

    def _passed(self, component: Component, path: Path) -> Seals:
        if not path.confluent:
            return {}
        seals = self.arriving(component, path.source)
        return {image: count for key, count in seals.items() for image in self._images(key, path)}

    def _images(self, key: Attributes, path: Path) -> list[Attributes]:
        """Return the keys of the path's output that are one-to-one with `key` of its input."""
        if path.lineage is None:
            return [key]
        copies = [[new for old, new in path.lineage if old == name] for name in key]
        if all(copies):
            return [frozenset(choice) for choice in product(*copies)]
        related = determined_by(key, self.graph.one_to_one)
        kept = [(old, new) for old, new in path.lineage if old in related]
        if self._compatible(frozenset(old for old, _ in kept), key):
            return [frozenset(new for _, new in kept)]
        return []

    def _merged(self, parts: list[Seals]) -> Seals:
        """A partition of a merged stream is complete only when it is so in every part."""
        merged = {}
        for key in {key for part in parts for key in part}:
            counts = [
                max((n for other, n in part.items() if self._compatible(key, other)), default=0)
                for part in parts
            ]
            if all(counts):
                merged[key] = sum(counts)
        return merged
