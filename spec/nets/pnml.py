"""Reading and writing nets as PNML: place/transition nets, and our own typed ones."""

import dataclasses
import itertools
import json
import os
import re
import typing
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, NoReturn, TypeVar
from xml.etree.ElementTree import Element, ParseError, SubElement, TreeBuilder, indent, tostring
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import files
from flowlaw.spec.nets import sorts
from flowlaw.spec.nets.net import PetriNet, Place, Transition
from flowlaw.spec.output import write_atomically

NAMESPACE = "http://www.pnml.org/version-2009/grammar/pnml"
NET_TYPE = "http://www.pnml.org/version-2009/grammar/ptnet"
TOOL, TOOL_VERSION = "flowlaw", "1"
NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")

_REFERENCES = {"referencePlace": "place", "referenceTransition": "transition"}
_COLOURED_TAGS = {"hlinitialMarking", "hlinscription", "declaration", "condition", "sort"}
_COLOURED_TYPES = re.compile("symmetricnet|highlevelnet|hlpng|hlcorestructure|colou?red", re.I)
_TYPED = {"place": {"type", "hlinitialMarking"}, "arc": {"hlinscription"}, "page": {"declaration"}}
_IGNORED = {"name", "graphics", "toolspecific"}
# Any other child might change which transitions can fire, so it is refused and not skipped.
_UNDERSTOOD = {
    "place": {"initialMarking", "capacity", "tagged"},
    "transition": {"orientation", "rate", "timed", "infiniteServer", "priority"},
    "arc": {"inscription", "arcpath", "arctype", "type", "tagged"},
    "page": {"page", "place", "transition", "arc", *_REFERENCES}
    | {"finalmarkings", "stategroup", "labels", "token", "tokenclass", "definition"},
}
# So is any other attribute, but for those that editors draw with.
_ATTRIBUTES = re.compile(
    r"id|name|source|target|type|ref|[xy]|angle|label|displayName|(position|nameOffset)[XY]|\{.*"
)
_STRUCTURE = {"places", "transitions", "tokens", "consumes", "produces"}

Part = TypeVar("Part", PetriNet, Place, Transition)


def read(path: str | os.PathLike[str]) -> PetriNet:
    """Return the net in a PNML file. Nodes are named by their ids, and labelled by their names."""
    return _Reader(Path(path)).net()


def write(net: PetriNet, path: str | os.PathLike[str], typed: bool = False) -> None:
    write_atomically(path, _as_xml(net, typed))


class _Reader(TreeBuilder):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.lines: dict[Element, int] = {}
        self.nodes: dict[str, Element] = {}
        self.is_typed = False
        self.parser: Any = DefusedXMLParser(target=self)

    def start(self, tag: Any, attributes: dict[Any, Any], /) -> Element:
        element = super().start(tag.rpartition("}")[2], attributes)
        self.lines[element] = self.parser.parser.CurrentLineNumber
        return element

    def refuse(self, element: Element, message: str) -> NoReturn:
        raise FlowlawError(f"{self.path}, line {self.lines[element]}: {message}")

    def parse(self) -> Element:
        try:
            self.parser.feed(files.read_bytes(self.path))
            root: Element = self.parser.close()
        except ParseError as error:
            place = f"{self.path}, line {error.position[0]}"
            raise FlowlawError(f"{place}: malformed XML: {ErrorString(error.code)}") from None
        except DefusedXmlException:
            raise FlowlawError(
                f"{self.path} declares an XML entity, which flowlaw does not expand"
            ) from None
        except (LookupError, ValueError) as error:
            raise FlowlawError(f"{self.path}: {error}; save the file as UTF-8") from None
        return root

    def net(self) -> PetriNet:
        root = self.parse()
        if root.tag != "pnml":
            self.refuse(root, f"not PNML: the document is a <{root.tag}>")
        if len(nets := root.findall("net")) != 1:
            self.refuse(root, f"the file holds {len(nets)} nets, and must hold one")
        net = nets[0]
        # In another tool's high-level net, the colours may decide what can fire.
        self.is_typed = net.find(f"toolspecific[@tool='{TOOL}']/typed") is not None
        if _COLOURED_TYPES.search(net.get("type", "")) and not self.is_typed:
            self.refuse_colours(net)
        arcs = self.collect_nodes(net)
        places = {
            key: self.restore(
                Place(
                    key,
                    self.number(node, "initialMarking", 0),
                    _text(node, "name"),
                    _text(node, "type") or None,
                ),
                node,
            )
            for key, node in self.nodes.items()
            if node.tag == "place"
        }
        steps = {key: node for key, node in self.nodes.items() if node.tag == "transition"}
        consumes: dict[str, dict[str, int]] = {key: {} for key in steps}
        produces: dict[str, dict[str, int]] = {key: {} for key in steps}
        for arc in arcs:
            source, target, weight = self.arc(arc)
            weights = consumes[target] if source in places else produces[source]
            name = places[source if source in places else target].name
            weights[name] = weights.get(name, 0) + weight
        transitions = tuple(
            self.restore(
                Transition(key, consumes[key], produces[key], label=_text(node, "name")), node
            )
            for key, node in steps.items()
        )
        self.check_capacities(places, transitions)
        if len({_text(node, "priority") or "1" for node in steps.values()}) > 1:
            self.refuse(net, "transitions with different priorities are not supported")
        name = _text(net, "name") or net.get("id") or self.path.stem
        return self.restore(PetriNet(tuple(places.values()), transitions, name), net)

    def refuse_colours(self, element: Element) -> NoReturn:
        self.refuse(element, "this is a coloured net; export it as a place/transition net")

    def children(self, element: Element, kind: str) -> Iterator[Element]:
        for child in element:
            if self.is_typed and child.tag in _TYPED.get(kind, ()):
                continue
            if child.tag in _COLOURED_TAGS or (kind, child.tag) == ("place", "type"):
                self.refuse_colours(child)
            if child.tag in _UNDERSTOOD[kind]:
                yield child
            elif child.tag not in _IGNORED:
                self.refuse(child, f"<{child.tag}> is not supported in a <{element.tag}>")

    def collect_nodes(self, net: Element) -> list[Element]:
        """Note the nodes of all pages, and return the arcs."""
        arcs, pages = [], [net]
        for page in pages:
            for child in self.children(page, "page"):
                if child.tag == "page":
                    pages.append(child)
                elif child.tag == "arc":
                    arcs.append(child)
                elif child.tag in ("place", "transition", *_REFERENCES):
                    if not (key := child.get("id")):
                        self.refuse(child, f"a <{child.tag}> has no id")
                    if self.nodes.setdefault(key, child) is not child:
                        self.refuse(child, f"two nodes have the id {key!r}")
                if child.tag in ("place", "transition", "arc"):
                    for name in itertools.filterfalse(_ATTRIBUTES.fullmatch, child.attrib):
                        self.refuse(
                            child, f"the attribute {name} of a <{child.tag}> is not supported"
                        )
                    tags = [part.tag for part in self.children(child, child.tag)]
                    if tags.count("initialMarking") > 1 or tags.count("inscription") > 1:
                        self.refuse(child, f"a <{child.tag}> gives its number twice")
                elif child.tag in _REFERENCES and any(x.tag not in _IGNORED for x in child):
                    self.refuse(child, f"a <{child.tag}> can hold only a name and graphics")
        return arcs

    def number(self, element: Element, tag: str, default: int) -> int:
        if (coloured := element.find(f"hl{tag}")) is not None:
            text = sorts.count_in(coloured)
        elif element.find(tag) is None:
            return default
        else:
            text = _text(element, tag)
        # PIPE 4 puts the name of the token's colour first, even if there is only one.
        if found := re.fullmatch(r"(?:Default,)?\+?([0-9]{1,4000})", text):
            return int(found[1])
        if re.fullmatch(r"\w+,\d+(,\w+,\d+)+", text):
            self.refuse_colours(element)
        self.refuse(element, f"<{tag}> must be a whole number, 0 or more, not {text[:40]!r}")

    def end_of(self, arc: Element, end: str) -> str:
        """Return the id of the node at one end of `arc`, behind any references."""
        key, holder, seen = arc.get(end, ""), arc, set()
        while key not in seen:
            seen.add(key)
            if (node := self.nodes.get(key)) is None:
                self.refuse(holder, f"the {end} of an arc is {key!r}, which is no node of the net")
            if holder is not arc and _REFERENCES[holder.tag] != _REFERENCES.get(node.tag, node.tag):
                self.refuse(holder, f"a <{holder.tag}> refers to a <{node.tag}>")
            if node.tag not in _REFERENCES:
                return key
            key, holder = node.get("ref", ""), node
        self.refuse(holder, f"the reference {key!r} leads back to itself")

    def arc(self, arc: Element) -> tuple[str, str, int]:
        kinds = [arc.get("type"), _text(arc, "arctype"), _text(arc, "type")]
        for kind in kinds:
            if kind and kind.lower() != "normal":
                self.refuse(arc, f"{kind} arcs are not supported, only normal ones")
        if _text(arc, "tagged") == "true":
            self.refuse(arc, "tagged arcs are not supported, only normal ones")
        source, target = self.end_of(arc, "source"), self.end_of(arc, "target")
        if (tag := self.nodes[source].tag) == self.nodes[target].tag:
            self.refuse(arc, f"an arc joins two {tag}s, {source!r} and {target!r}")
        if not (weight := self.number(arc, "inscription", 1)):
            self.refuse(arc, "an arc has the weight 0")
        return source, target, weight

    def check_capacities(self, places: dict[str, Place], steps: tuple[Transition, ...]) -> None:
        growing = {p for t in steps for p, n in t.produces.items() if n > t.consumes.get(p, 0)}
        for key, place in places.items():
            capacity = self.number(self.nodes[key], "capacity", 0)  # 0 stands for no limit
            if capacity and (place.tokens > capacity or place.name in growing):
                self.refuse(
                    self.nodes[key],
                    f"the capacity of {key!r} is not supported; add a place for its free slots",
                )

    def restore(self, part: Part, element: Element) -> Part:
        """Return `part` with the fields that `write` kept in a <toolspecific>."""
        extra = element.find(f"toolspecific[@tool='{TOOL}']")
        if extra is None:
            return part
        if (version := extra.get("version")) != TOOL_VERSION:
            self.refuse(extra, f"flowlaw's data has version {version}; upgrade flowlaw to read it")
        try:
            types = {k: t for k, t in _field_types(type(part)).items() if k not in _STRUCTURE}
            fields = json.loads(extra.findtext("fields", "{}"))
            return dataclasses.replace(part, **{k: _decode(x, types[k]) for k, x in fields.items()})
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            self.refuse(extra, f"flowlaw's data is damaged: {error}")


def _text(element: Element, tag: str) -> str:
    """Return the value of a label, wherever the dialect puts it."""
    if (label := element.find(tag)) is None:
        return ""
    forms = (label.findtext("text"), label.findtext("value"), label.get("value"), label.text)
    return next((form.strip() for form in forms if form is not None), "")


_field_types: Any = cache(typing.get_type_hints)


def _decode(value: Any, kind: Any) -> Any:
    """Return the JSON `value` as the annotated type `kind`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (UnionType, typing.Union):
        return None if value is None else _decode(value, arguments[0])
    if origin is typing.Literal and value in arguments:
        return value
    if origin in (tuple, frozenset) and isinstance(value, list):
        is_fixed = origin is tuple and arguments[-1] is not ...
        kinds = arguments if is_fixed else arguments[:1] * len(value)
        return origin(_decode(*pair) for pair in zip(value, kinds, strict=True))
    if isinstance(value, dict) and isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{key: _decode(x, _field_types(kind)[key]) for key, x in value.items()})
    if isinstance(value, dict) and len(arguments) == 2:
        return {key: _decode(x, arguments[1]) for key, x in value.items()}
    if type(value) is not kind:
        raise ValueError(f"unexpected {value!r:.40}")
    return value


def _encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return sorted(value) if isinstance(value, frozenset) else dict(value)


def _readable(text: str) -> str:
    return NOT_XML.sub("\ufffd", text).replace("\r", " ").strip()


def _add_label(element: Element, tag: str, text: str) -> str:
    """Add a label, and return it as a reader will see it."""
    if text := _readable(text):
        SubElement(SubElement(element, tag), "text").text = text
    return text


def _add_extras(element: Element, part: Part, plain: Part, typed: bool = False) -> None:
    """Keep the fields in which `part` differs from what standard PNML says of it."""
    standard = _encode(plain)
    extras = {k: x for k, x in _encode(part).items() if k not in _STRUCTURE and x != standard[k]}
    if extras or typed:
        extra = SubElement(element, "toolspecific", tool=TOOL, version=TOOL_VERSION)
        SubElement(extra, "fields").text = json.dumps(extras, default=_encode)
        extra.extend([Element("typed")] * typed)


def _as_xml(net: PetriNet, typed: bool) -> str:
    names = [place.name for place in net.places] + [step.name for step in net.transitions]
    taken = set(names)
    fresh = (key for n in itertools.count(1) if (key := f"id{n}") not in taken)
    ids = {n: n if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", n) else next(fresh) for n in names}

    def add_node(tag: str, node: Place | Transition) -> tuple[Element, str]:
        element = SubElement(page, tag, id=ids[node.name])
        shown = node.label or (node.name if ids[node.name] != node.name else "")
        return element, _add_label(element, "name", shown)

    def add_arc(step: Transition, place: str, weight: int, is_input: bool) -> None:
        source, target = (place, step.name) if is_input else (step.name, place)
        arc = SubElement(page, "arc", id=next(fresh), source=ids[source], target=ids[target])
        if colouring:
            colouring.add_to_arc(arc, step, ids[step.name], place, weight)
        else:
            _add_label(arc, "inscription", str(weight) if weight > 1 else "")

    root = Element("pnml", xmlns=NAMESPACE)
    top = SubElement(root, "net", id=next(fresh), type=sorts.NET_TYPE if typed else NET_TYPE)
    title = _add_label(top, "name", net.name) or top.attrib["id"]
    _add_extras(top, net, PetriNet((), (), title), typed)
    types = {place.name: _readable(place.type or "") * typed for place in net.places}
    colouring = sorts.Colouring(net, top, types, fresh) if typed else None
    page = SubElement(top, "page", id=next(fresh))
    for place in net.places:
        element, label = add_node("place", place)
        if colouring:
            colouring.add_to_place(element, place.name, place.tokens)
        else:
            _add_label(element, "initialMarking", str(place.tokens or ""))
        _add_extras(element, place, Place(ids[place.name], 0, label, types[place.name] or None))
    for step in net.transitions:
        element, label = add_node("transition", step)
        _add_extras(element, step, Transition(ids[step.name], label=label))
    for step in net.transitions:
        for name, weight in step.consumes.items():
            add_arc(step, name, weight, is_input=True)
        for name, weight in step.produces.items():
            add_arc(step, name, weight, is_input=False)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
