"""Components, the paths through them, and the unordered streams between them.

The model is that of Blazes (Alvaro, Conway, Hellerstein and Maier, ICDE 2014).
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.ir import types

PathLabel = Literal["CR", "CW", "OR", "OW"]
PATH_LABELS: tuple[PathLabel, ...] = get_args(PathLabel)
Attributes = frozenset[str]


def show_attributes(attributes: Iterable[str]) -> str:
    """Return a subscript: `batch` for one attribute, `{batch,word}` for several."""
    names = sorted(attributes)
    return names[0] if len(names) == 1 else "{" + ",".join(names) + "}"


@dataclass(frozen=True, slots=True)
class Path:
    """The way from one input interface of a component to one of its output interfaces.

    `label` says whether the path is confluent or order-sensitive, and whether it only reads the
    state or writes it; None leaves it to be inferred. `gate` splits the input into partitions
    that are processed independently; None is the unknown gate `*`.

    `lineage` pairs each input attribute with the output attributes that are one-to-one functions
    of it. None declares that every attribute reaches the output under its own name.
    """

    source: str
    target: str
    label: PathLabel | None = None
    gate: Attributes | None = None
    where: Location | None = None
    lineage: frozenset[tuple[str, str]] | None = None

    def __post_init__(self) -> None:
        for interface in (self.source, self.target):
            _check_name(interface, "an interface", self.where)
        if self.label is not None and self.label not in PATH_LABELS:
            raise FlowlawError(f"unknown label {self.label!r}; use CR, CW, OR or OW", self.where)
        if self.gate is not None and self.confluent:
            raise FlowlawError(
                f"a {self.label} path is confluent, so it takes no gate; only OR and OW do",
                self.where,
            )

    @property
    def confluent(self) -> bool:
        return self.label in ("CR", "CW")

    @property
    def writes(self) -> bool:
        return self.label not in ("CR", "OR")

    @property
    def annotation(self) -> str:
        """The label with its gate, such as `CW`, `OR_id` or `OW_*`."""
        if self.label is None or self.confluent:
            return self.label or "?"
        return f"{self.label}_{'*' if self.gate is None else show_attributes(self.gate)}"


@dataclass(frozen=True, slots=True)
class Component:
    """A unit that is deterministic for a fixed order of input. Its paths share one state.

    `step` is its code, `(state, message) -> (state, outputs)`, `state` is the initial state, and
    `messages` gives the record type of each input interface.
    """

    name: str
    paths: tuple[Path, ...]
    replicated: bool = False
    step: Callable[..., Any] | None = None
    state: Any = field(default=None, hash=False)
    messages: Mapping[str, Any] = field(default_factory=dict, hash=False)
    where: Location | None = None

    def __post_init__(self) -> None:
        _check_name(self.name, "a component", self.where)
        if not self.paths:
            raise FlowlawError(f"{self.name} has no path from an input to an output", self.where)
        seen: set[str] = set()
        for path in self.paths:
            name, where = self.path_name(path), path.where or self.where
            if name in seen:
                raise FlowlawError(f"the path {name} is given twice", where)
            if path.label is None and self.step is None:
                raise FlowlawError(
                    f"the path {name} needs a label, or a step function to infer one from", where
                )
            seen.add(name)
        for interface in self.messages:
            if interface not in self.inputs:
                raise FlowlawError(
                    f"{self.name} has a record type for {interface!r}, but no path starts there",
                    self.where,
                )

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path.source for path in self.paths))

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path.target for path in self.paths))

    @property
    def writers(self) -> tuple[str, ...]:
        """The inputs that can change the state."""
        return tuple(dict.fromkeys(path.source for path in self.paths if path.writes))

    def port(self, interface: str) -> str:
        """Return the name by which streams refer to an interface."""
        return f"{self.name}.{interface}"

    def path_name(self, path: Path) -> str:
        return f"{self.name}.{path.source}->{path.target}"

    def record_type(self, interface: str) -> types.Type:
        if interface not in self.messages:
            wanted = f"`inputs` must give the record type of its input {interface!r}"
            raise FlowlawError(f"{self.name} has a step, so {wanted}", self.where)
        try:
            return types.from_annotation(self.messages[interface])
        except FlowlawError as error:
            raise FlowlawError(f"{self.port(interface)}: {error.message}", self.where) from None


@dataclass(frozen=True, slots=True)
class Stream:
    """Carries records from `Component.output` to `Component.input`. None is the outside world.

    `seal` promises a punctuation after the last record of each value of that key, from each of
    the `producers` that contribute to one such partition.
    """

    source: str | None
    target: str | None
    seal: Attributes | None = None
    producers: int = 1
    where: Location | None = None

    def __post_init__(self) -> None:
        if self.source is None and self.target is None:
            raise FlowlawError("a stream needs `from`, `to` or both", self.where)
        if self.seal is not None and not self.seal:
            raise FlowlawError("a seal needs at least one attribute", self.where)
        if type(self.producers) is not int or self.producers < 1:
            raise FlowlawError(
                f"producers must be a whole number from 1 up, not {self.producers!r}", self.where
            )


@dataclass(frozen=True, slots=True)
class OneToOne:
    """Declares that the attributes `target` are a one-to-one function of `source`."""

    source: Attributes
    target: Attributes
    where: Location | None = None

    def __post_init__(self) -> None:
        if not (self.source and self.target):
            raise FlowlawError("a one-to-one dependency needs attributes on both sides", self.where)


@dataclass(frozen=True)
class Graph:
    """A dataflow. An input that no stream feeds is fed, unsealed, from outside."""

    components: tuple[Component, ...]
    streams: tuple[Stream, ...] = ()
    one_to_one: tuple[OneToOne, ...] = ()

    def __post_init__(self) -> None:
        if not self.components:
            raise FlowlawError("the graph has no components")
        seen: set[str] = set()
        for component in self.components:
            if component.name in seen:
                raise FlowlawError(f"two components are named {component.name}", component.where)
            seen.add(component.name)
        for stream in self.streams:
            if stream.source is not None:
                self._check_end(stream.source, "output", stream.where)
            if stream.target is not None:
                self._check_end(stream.target, "input", stream.where)

    @cached_property
    def _by_name(self) -> dict[str, Component]:
        return {each.name: each for each in self.components}

    @cached_property
    def _streams_at(self) -> dict[str | None, list[Stream]]:
        found: dict[str | None, list[Stream]] = {}
        for stream in self.streams:
            for port in {stream.source, stream.target}:
                found.setdefault(port, []).append(stream)
        return found

    def component(self, name: str) -> Component:
        """Return the component of this name, or the one that owns this `Component.interface`."""
        return self._by_name[name.partition(".")[0]]

    def paths_into(self, port: str) -> tuple[Path, ...]:
        """Return the paths that end in `Component.output`."""
        component = self.component(port)
        return tuple(path for path in component.paths if component.port(path.target) == port)

    def streams_into(self, port: str) -> tuple[Stream, ...]:
        """Return the streams that feed `Component.input`; there is always at least one."""
        found = tuple(each for each in self._streams_at.get(port, ()) if each.target == port)
        return found or (Stream(None, port),)

    def streams_from(self, port: str) -> tuple[Stream, ...]:
        return tuple(each for each in self._streams_at.get(port, ()) if each.source == port)

    def outputs_into(self, port: str) -> list[str]:
        """Return the outputs of components that feed `Component.input`."""
        return [each.source for each in self.streams_into(port) if each.source]

    def outputs_after(self, port: str) -> list[str]:
        """Return the outputs to which a path leads from `Component.input`."""
        owner = self.component(port)
        return [owner.port(path.target) for path in owner.paths if owner.port(path.source) == port]

    def inputs_before(self, output: str, *, through_state: bool = False) -> set[str]:
        """Return the inputs that lead to `output` along paths, or also through shared state."""
        found, outputs = set[str](), [output]
        for port in outputs:
            owner = self.component(port)
            paths = owner.paths if through_state else self.paths_into(port)
            for source in {owner.port(path.source) for path in paths} - found:
                found.add(source)
                outputs += self.outputs_into(source)
        return found

    def _check_end(self, port: str, side: str, where: Location | None) -> None:
        name, _, interface = str(port).partition(".")
        names = self._by_name
        if not interface:
            raise FlowlawError(f"dangling stream: write {port!r} as Component.{side}", where)
        if name not in names:
            raise FlowlawError(
                f"dangling stream: there is no component {name!r}, only {', '.join(names)}", where
            )
        component = self.component(name)
        known = component.inputs if side == "input" else component.outputs
        if interface not in known:
            raise FlowlawError(
                f"dangling stream: {name} has no {side} {interface!r}, only {', '.join(known)}",
                where,
            )


def _check_name(name: object, what: str, where: Location | None) -> None:
    if not isinstance(name, str) or not name or "." in name:
        raise FlowlawError(f"the name of {what} must be text without a dot, not {name!r}", where)
