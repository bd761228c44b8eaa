"""Behaviour for components that only declare labels: as order-sensitive as those allow.

A confluent path passes its record on. An order-sensitive one also says what it saw in its
gate's partition: which records were written there, and in what order where the write was OW.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.streams.graph import Attributes, Component, Graph, Path

LONGEST_NAME = 48

# For each path and partition of its gate, the records that it has kept.
Memory = dict[tuple[Path, tuple[str, ...]], list["Token"]]


@dataclass(frozen=True, slots=True)
class Token:
    """A record with no meaning but its name and the attributes that the graph mentions."""

    name: str
    attributes: tuple[tuple[str, Any], ...]

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in self.attributes)
        return f"{self.name}({values})" if values else self.name


def attribute(record: Any, name: str) -> Any:
    """Return an attribute of any kind of record, or None if it has none of that name."""
    if isinstance(record, Token):
        record = dict(record.attributes)
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)


def partition(record: Any, key: Attributes | None) -> tuple[str, ...]:
    return tuple(repr(attribute(record, name)) for name in sorted(key or ()))


def tied_attributes(graph: Graph) -> list[Attributes]:
    """Return the graph's attributes in groups. Equal values in a group keep its dependencies."""
    paths = [path for component in graph.components for path in component.paths]
    names = {name for path in paths for name in path.gate or ()}
    names |= {name for path in paths for pair in path.lineage or () for name in pair}
    names |= {name for stream in graph.streams for name in stream.seal or ()}
    groups = [frozenset({name}) for name in names]
    for dependency in graph.one_to_one:
        tied = dependency.source | dependency.target
        joined = tied.union(*(group for group in groups if group & tied))
        groups = [joined, *(group for group in groups if not group & tied)]
    return sorted(groups, key=sorted)


class Witness:
    """Stands in for the code of every component of `graph` that has none."""

    def __init__(self, graph: Graph) -> None:
        self._groups = tied_attributes(graph)
        self._names = sorted(name for group in self._groups for name in group)

    def deliver(
        self, component: Component, memory: Memory, interface: str, record: Any
    ) -> list[tuple[str, Token]]:
        token = self._token(record)
        paths = [path for path in component.paths if path.source == interface]
        outputs = [(path.target, self._output(path, memory, token)) for path in paths]
        # With no write to race with, a read can be order-sensitive only among its own input.
        stateless = not any(path.writes for path in component.paths)
        for path in paths:
            if path.writes or (stateless and not path.confluent):
                kept = memory.setdefault((path, partition(token, path.gate)), [])
                if not (path.confluent and token in kept):
                    kept.append(token)
        return outputs

    def _token(self, record: Any) -> Token:
        if isinstance(record, Token):
            return record
        values = ((name, attribute(record, name)) for name in self._names)
        return Token(repr(record), tuple(pair for pair in values if pair[1] is not None))

    def _output(self, path: Path, memory: Memory, token: Token) -> Token:
        name = token.name
        if not path.confluent:
            own = partition(token, path.gate)
            shared = {at: kept for at, kept in memory.items() if at[0].writes or at[0] is path}
            seen = _entries(shared, lambda _, kept: partition(kept, path.gate) == own)
            name = _shortened(f"{name}[saw {' '.join(seen) or 'nothing'}]")
        return Token(name, self._carried(path, token))

    def _carried(self, path: Path, token: Token) -> tuple[tuple[str, Any], ...]:
        """Follow the lineage. An attribute that it does not reach collapses to one value."""
        if path.lineage is None:
            return token.attributes
        reached = {new: attribute(token, old) for old, new in sorted(path.lineage)}
        values: dict[str, Any] = {}
        for group in self._groups:
            shared = next((reached[name] for name in sorted(group) if name in reached), 0)
            values |= dict.fromkeys(group, shared)
        return tuple(sorted(values.items()))


def stored(memory: Memory, output: str) -> list[str]:
    """Return the state that the paths into one output have written."""
    return _entries(memory, lambda path, _: path.writes and path.target == output, repr)


def _entries(
    memory: Memory,
    wanted: Callable[[Path, Token], bool],
    show: Callable[[Token], str] = lambda token: token.name,
) -> list[str]:
    return sorted(
        {
            show(token) if path.confluent else f"{position}:{show(token)}"
            for (path, _), kept in memory.items()
            for position, token in enumerate(kept, 1)
            if wanted(path, token)
        }
    )


def _shortened(name: str) -> str:
    if len(name) <= LONGEST_NAME:
        return name
    return f"{name[:12]}~{hashlib.blake2s(name.encode(), digest_size=6).hexdigest()}"
