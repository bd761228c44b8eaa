"""Runs a graph on one input, under one schedule and one protocol of coordination."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from flowlaw.semantics.streams.components import StepRaised, copied, deliver
from flowlaw.semantics.streams.punctuations import Ledger, Punctuation
from flowlaw.semantics.streams.witnesses import Token, Witness, stored
from flowlaw.spec.streams.graph import Attributes, Component, Graph, Stream

LAPS = 2  # how often a record and its descendants may enter one input
MOST_DELIVERIES = 600
REDELIVER = 224  # a choice from here up also leaves a copy of the record in flight


def show_copies(record: Any, copies: int) -> str:
    return repr(record) if copies == 1 else f"{copies} times {record!r}"


class Sent(NamedTuple):
    """A record from outside. `origin` selects its producer, and its `copies` travel together."""

    stream: Stream
    record: Any
    origin: int = 0
    copies: int = 1


class Seal(NamedTuple):
    stream: Stream
    key: Attributes
    producers: int


@dataclass(frozen=True, slots=True)
class Protocol:
    """The seals for which each `Component.input` waits, and the components with a sequencer."""

    waits: Mapping[str, tuple[Seal, ...]] = field(default_factory=dict)
    ordered: frozenset[str] = frozenset()


class Event(NamedTuple):
    port: str
    replica: int | None  # None for a single instance, or for all replicas at once
    action: str
    message: Any
    copies: int = 1

    def __str__(self) -> str:
        replica = "" if self.replica is None else f" of replica {self.replica + 1}"
        return f"{self.port}{replica} {self.action} {show_copies(self.message, self.copies)}"


@dataclass
class Execution:
    """What one run did. `outputs` and `states` have an entry for each replica of each output."""

    outputs: dict[str, list[list[Any]]]
    states: dict[str, list[Any]] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    messages: Counter[str] = field(default_factory=Counter)
    choices: int = 0
    finished: bool = True
    stalled: bool = False


@dataclass(eq=False)
class _Site:
    """What receives messages: one replica, or all of them behind a sequencer."""

    component: Component
    replicas: tuple[int, ...]
    ledgers: dict[Seal, Ledger]
    held: list["_Envelope"] = field(default_factory=list)
    standing: list["_Envelope"] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Envelope:
    site: _Site
    stream: Stream
    message: Any
    origin: int = 0
    copies: int = 1
    trail: tuple[tuple[str, Any], ...] = ()
    repeated: bool = False

    @property
    def port(self) -> str:
        return str(self.stream.target)

    @property
    def interface(self) -> str:
        return self.port.partition(".")[2]


class Network:
    """A graph with two replicas of each replicated component.

    A replica listens to the replica of the same number upstream, and a single instance or a
    sequencer to the first. `adapt` makes a record for a step function out of a witness's token.
    """

    def __init__(self, graph: Graph, adapt: Callable[[Component, str, Token], Any]) -> None:
        self.graph, self.adapt, self.witness = graph, adapt, Witness(graph)
        self.has_code = any(each.step for each in graph.components)
        ports = [each.port(name) for each in graph.components for name in each.outputs]
        self.readers = {
            port: [each for each in dict.fromkeys(graph.streams_from(port)) if each.target]
            for port in ports
        }
        self.feeders = functools.cache(graph.inputs_before)

    def run(
        self,
        inputs: Sequence[Sent],
        schedule: bytes,
        protocol: Protocol,
        most: int = MOST_DELIVERIES,
    ) -> Execution:
        """Each byte of `schedule` picks a message in flight. Zero, or none, picks the oldest."""
        return _Run(self, protocol).complete(inputs, schedule, most)


class _Run:
    def __init__(self, network: Network, protocol: Protocol) -> None:
        self.network, self.protocol = network, protocol
        self.flying: list[_Envelope] = []
        self.sites: list[_Site] = []
        self.states: dict[str, list[Any]] = {}
        self.result = Execution({})
        for component in network.graph.components:
            self._start(component)

    def _start(self, component: Component) -> None:
        replicas = (0, 1) if component.replicated else (0,)
        self.states[component.name] = [
            copied(component, component.state) if component.step else {} for _ in replicas
        ]
        for name in component.outputs:
            self.result.outputs[component.port(name)] = [[] for _ in replicas]
        waits = [self.protocol.waits.get(component.port(name), ()) for name in component.inputs]
        together = component.name in self.protocol.ordered
        for group in [replicas] if together else [(each,) for each in replicas]:
            ledgers = {seal: Ledger(*seal) for seals in waits for seal in seals}
            self.sites.append(_Site(component, group, ledgers))

    def complete(self, inputs: Sequence[Sent], schedule: bytes, most: int) -> Execution:
        result = self.result
        for stream, record, origin, copies in inputs:
            for site in self._sites_of(stream):
                self._send(_Envelope(site, stream, record, origin, copies))
        try:
            while result.finished and self._busy():
                choice = schedule[result.choices] if result.choices < len(schedule) else 0
                result.choices += 1
                self._arrive(self.flying.pop(choice % len(self.flying)), choice >= REDELIVER)
                result.finished &= result.choices <= most
        except StepRaised:
            result.finished = False
        for component in self.network.graph.components:
            for name in component.outputs:
                result.states[component.port(name)] = [
                    state if component.step else stored(state, name)
                    for state in self.states[component.name]
                ]
        return result

    def _busy(self) -> bool:
        """Punctuate the streams that have ended, and say whether anything is in flight."""
        for site in self.sites:
            for ledger in site.ledgers.values():
                if not ledger.closed and self._ended(ledger.stream):
                    self.flying += [_Envelope(site, ledger.stream, each) for each in ledger.close()]
        if not self.flying and any(site.held for site in self.sites):
            self.result.stalled, self.result.finished = True, False
        return bool(self.flying)

    def _ended(self, stream: Stream) -> bool:
        if stream.source is None:
            return True
        waiting = [*self.flying, *(each for site in self.sites for each in site.held)]
        feeders = self.network.feeders(stream.source)
        return not any(
            each.port in feeders and not isinstance(each.message, Punctuation) for each in waiting
        )

    def _sites_of(self, stream: Stream) -> list[_Site]:
        name = str(stream.target).partition(".")[0]
        return [site for site in self.sites if site.component.name == name]

    def _ledgers(self, envelope: _Envelope) -> list[Ledger]:
        return [each for each in envelope.site.ledgers.values() if each.stream == envelope.stream]

    def _send(self, envelope: _Envelope) -> None:
        component = envelope.site.component
        if component.step and isinstance(envelope.message, Token):
            record = self.network.adapt(component, envelope.interface, envelope.message)
            envelope = replace(envelope, message=record)
        for ledger in self._ledgers(envelope):
            ledger.send(envelope.message, envelope.origin)
        self.flying.append(envelope)

    def _arrive(self, envelope: _Envelope, again: bool) -> None:
        site, message = envelope.site, envelope.message
        if isinstance(message, Punctuation):
            self._log(envelope, "gets the")
            self.result.messages["sealing"] += len(site.replicas)
            for ledger in self._ledgers(envelope):
                if ledger.key == message.key:
                    ledger.punctuate(message)
        elif envelope.repeated:
            self._process(envelope, "gets again")
        else:
            for ledger in self._ledgers(envelope):
                ledger.arrive(message, envelope.origin)
            if site.component.name in self.protocol.ordered:
                self.result.messages["ordering"] += 1 + len(site.replicas)
            if envelope.port in self.protocol.waits:
                self._log(envelope, "holds")
                site.held.append(envelope)
            else:
                self._process(envelope, "gets")
                if again and _idempotent(site.component, envelope.interface):
                    self.flying.append(replace(envelope, repeated=True))
        self._release(site)

    def _release(self, site: _Site) -> None:
        """Process the complete partitions in a fixed order, writes before reads."""
        ready, waiting = list[_Envelope](), list[_Envelope]()
        for each in site.held:
            seals = self.protocol.waits[each.port]
            settled = all(site.ledgers[seal].settles(each.message) for seal in seals)
            (ready if settled else waiting).append(each)
        site.held = waiting
        writers = site.component.writers
        ready.sort(key=lambda x: (x.interface not in writers, x.port, repr(x.message), x.copies))
        for each in ready:
            self._process(each, "releases")

    def _process(self, envelope: _Envelope, action: str) -> None:
        """A CR request to a step function stands: the label allows its answer to come late."""
        self._log(envelope, action)
        self._step(envelope)
        site = envelope.site
        if site.component.step is None or envelope.repeated:
            return
        if _idempotent(site.component, envelope.interface):
            site.standing.append(replace(envelope, repeated=True))
        elif envelope.interface in site.component.writers:
            for request in site.standing:
                self._step(request)

    def _step(self, envelope: _Envelope) -> None:
        component = envelope.site.component
        states, given = self.states[component.name], (envelope.interface, envelope.message)
        for replica in envelope.site.replicas:
            outputs: list[tuple[str, Any]] = []
            for _ in range(envelope.copies):
                if component.step:
                    states[replica], emitted = deliver(component, states[replica], *given)
                    outputs += emitted
                else:
                    outputs += self.network.witness.deliver(component, states[replica], *given)
            for (interface, record), equal in itertools.groupby(outputs):
                self._emit(envelope, replica, component.port(interface), record, len(list(equal)))

    def _emit(self, cause: _Envelope, replica: int, port: str, record: Any, copies: int) -> None:
        emitted = self.result.outputs[port][replica]
        if cause.repeated and record in emitted:
            return
        emitted.append(record)
        trail = (*cause.trail, (cause.port, cause.message))
        for stream in self.network.readers[port]:
            earlier = [message for target, message in trail if target == stream.target]
            if record in earlier:
                continue
            if len(earlier) >= LAPS:
                # Which record of a step function is cut off may depend on the order.
                self.result.finished &= not self.network.has_code
                continue
            for site in self._sites_of(stream):
                if not cause.site.component.replicated or site.replicas[0] == replica:
                    self._send(_Envelope(site, stream, record, cause.origin, copies, trail))

    def _log(self, envelope: _Envelope, action: str) -> None:
        site = envelope.site
        alone = site.component.replicated and len(site.replicas) == 1
        replica = site.replicas[0] if alone else None
        self.result.events.append(
            Event(envelope.port, replica, action, envelope.message, envelope.copies)
        )


def _idempotent(component: Component, interface: str) -> bool:
    """Whether a second delivery must be harmless. Code that counts is CW, yet not idempotent."""
    harmless = ("CR",) if component.step else ("CR", "CW")
    return all(path.label in harmless for path in component.paths if path.source == interface)
