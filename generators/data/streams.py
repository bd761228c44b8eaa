"""Hypothesis strategies for component graphs, and for inputs and schedules to run them on."""

import random
from typing import Any

from hypothesis import strategies as st

from flowlaw.generators.data.constants import Constants, mine
from flowlaw.generators.data.records import Records
from flowlaw.semantics.streams.anomalies import SCHEDULE_LENGTH, Trial
from flowlaw.semantics.streams.network import Sent
from flowlaw.semantics.streams.witnesses import Token, attribute, partition, tied_attributes
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.ir import types
from flowlaw.spec.streams.graph import PATH_LABELS, Component, Graph, OneToOne, Path, Stream

MOST_RECORDS = 8
MOST_COPIES = 1000
_A, _B, _C = (frozenset(name) for name in "abc")
_GATES = (_A, _A, _A | _B, _A | _B, _B, _A | _C, _C, None)
_SEALS = (_A, _A, _A, None, _B, _A | _B)
_PROJECTIONS = (None, None, None, frozenset({("a", "a")}), frozenset({("b", "b")}))
_RENAMING = frozenset({("a", "b"), ("b", "a")})


@st.composite
def graphs(draw: st.DrawFn, max_components: int = 4) -> Graph:
    """Return a strategy for labelled graphs, with seals, gates, replicas, merges and cycles."""
    tied = draw(st.sampled_from((False, False, True)))
    count = draw(st.integers(1, max_components))
    components = [draw(_components(f"C{number}", tied)) for number in range(count)]
    outputs = [[each.port(name) for name in each.outputs] for each in components]
    streams = []
    for number, component in enumerate(components):
        for target in map(component.port, component.inputs):
            for _ in range(draw(st.sampled_from((1, 1, 1, 2)))):
                reach = draw(st.sampled_from((0, 0, number, number, number, number, count)))
                sources = [port for ports in outputs[:reach] for port in ports]
                source = draw(st.sampled_from(sources)) if sources else None
                promised = source is None or draw(st.integers(0, 7)) == 7
                seal = draw(st.sampled_from(_SEALS)) if promised else None
                streams.append(Stream(source, target, seal, draw(st.integers(1, 2)) if seal else 1))
    dependencies = (OneToOne(_A, _C),) if tied else ()
    return Graph(tuple(components), tuple(dict.fromkeys(streams)), dependencies)


@st.composite
def _components(draw: st.DrawFn, name: str, tied: bool) -> Component:
    ends = st.tuples(st.sampled_from(("in1", "in2", "in3")), st.sampled_from(("out1", "out2")))
    paths = []
    for source, target in draw(st.lists(ends, min_size=1, max_size=3, unique=True)):
        label = draw(st.sampled_from(PATH_LABELS))
        gate = draw(st.sampled_from(_GATES)) if label in ("OR", "OW") else None
        lineage = draw(st.sampled_from(_PROJECTIONS if tied else (*_PROJECTIONS, _RENAMING)))
        paths.append(Path(source, target, label, gate, lineage=lineage))
    return Component(name, tuple(paths), replicated=draw(st.booleans()))


class Workloads:
    """Makes records for the inputs of one graph. They often meet in one partition."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self._groups = graph, tied_attributes(graph)
        self._constants = mine(each.step for each in graph.components if each.step)
        self._thresholds = [int(n) for n in self._constants.numbers if 2 < n <= MOST_COPIES]
        ports = [each.port(name) for each in graph.components for name in each.inputs]
        streams = [stream for port in ports for stream in graph.streams_into(port)]
        self.entries = [stream for stream in streams if stream.source is None]

    def trials(self) -> st.SearchStrategy[Trial]:
        """Hypothesis draws seeds, as its own bytes favour zeros, which reorder nothing."""
        return st.builds(self.trial, st.integers(0, 2**32), st.integers(2, MOST_RECORDS))

    def trial(self, seed: int, size: int) -> Trial:
        chance = random.Random(f"{seed} {size}")
        schedules = (chance.randbytes(SCHEDULE_LENGTH), chance.randbytes(SCHEDULE_LENGTH))
        inputs = list(self.inputs(chance.getrandbits(32), size))
        writes = [index for index, sent in enumerate(inputs) if self._is_stored_by_code(sent)]
        if writes and self._thresholds and chance.random() < 0.4:
            # A burst crosses a threshold in the code, which a few records never would.
            index, copies = chance.choice(writes), chance.choice(self._thresholds) + 1
            inputs[index] = inputs[index]._replace(copies=copies)
        return Trial(tuple(inputs), schedules)

    def inputs(self, seed: int, size: int) -> tuple[Sent, ...]:
        """Return at most `size` records, which keep the graph's one-to-one dependencies."""
        chance = random.Random(seed)
        values, shared = Records(chance, self._constants), dict[Any, Any]()
        sent: list[Sent] = []
        for number in range(size if self.entries else 0):
            stream = chance.choice(self.entries)
            name, _, interface = str(stream.target).partition(".")
            component = self.graph.component(name)
            if component.step:
                kind = component.record_type(interface)
                try:
                    record = _colliding(kind, values, shared)
                except types.Rejected:
                    continue
            else:
                record = self._token(f"m{number + 1}", chance)
            if all(self._consistent(record, each.record) for each in sent):
                sent.append(Sent(stream, record, chance.randrange(stream.producers)))
        return tuple(sent)

    def adapt(self, component: Component, interface: str, token: Token) -> Any:
        """Return a record for a step function that depends only on `token`."""
        kind = component.record_type(interface)
        values = Records(random.Random(repr(token)), Constants())
        if not isinstance(kind, types.Struct):
            return values.value(kind)
        fields = []
        for name, field in zip(kind.names, kind.fields, strict=True):
            value = attribute(token, str(name))
            if value is None:
                value = values.value(field)
            elif not types.conforms(value, field):
                alike = Records(random.Random(repr(value)), Constants())
                value = str(value) if field == types.Scalar(str) else alike.value(field)
            fields.append(value)
        try:
            return kind.build(fields)
        except types.Rejected as error:
            message = f"{component.port(interface)} takes no record made from {token!r}"
            raise FlowlawError(f"{message}: {error.__cause__!r}", error.where) from None

    def _is_stored_by_code(self, sent: Sent) -> bool:
        name, _, interface = str(sent.stream.target).partition(".")
        component = self.graph.component(name)
        return component.step is not None and interface in component.writers

    def _token(self, name: str, chance: random.Random) -> Token:
        values = [(group, int(chance.random() < 0.3)) for group in self._groups]
        return Token(name, tuple(sorted((each, n) for group, n in values for each in group)))

    def _consistent(self, first: Any, second: Any) -> bool:
        for dependency in self.graph.one_to_one:
            sides = (dependency.source, dependency.target)
            values = [attribute(r, name) for r in (first, second) for s in sides for name in s]
            agree = {partition(first, side) == partition(second, side) for side in sides}
            if None not in values and len(agree) > 1:
                return False
        return True


def _colliding(kind: types.Type, values: Records, shared: dict[Any, Any]) -> Any:
    """Return a record whose fields mostly repeat those of the same name in earlier records."""
    if kind == types.Scalar(str) and values.chance.random() < 0.7:
        # Words repeat too, within a text and between texts, for steps that split them.
        return " ".join(values.chance.choices("aab", k=values.chance.randint(1, 3)))
    if not isinstance(kind, types.Struct):
        return values.value(kind)
    fields = []
    for name, field in zip(kind.names, kind.fields, strict=True):
        fresh = _colliding(field, values, shared)
        usual = shared.setdefault((name, repr(field)), fresh)
        fields.append(usual if values.chance.random() < 0.7 else fresh)
    return kind.build(fields)
