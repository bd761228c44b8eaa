"""The labels that make a net a high-level one in PNML: sorts, markings and inscriptions.

A token stands for one use of a dataset, and has the sort of its records. What a step computes is
an arbitrary operator, so the net fires just as the place/transition net does.
"""

import ast
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement

from flowlaw.spec.nets.net import PetriNet, Transition

NET_TYPE = "http://www.pnml.org/version-2009/grammar/highlevelnet"
_BUILT_IN = {"int": "integer", "str": "string", "bool": "bool", "None": "dot"}
_OF_ITEMS = {"list": "list", "Bag": "multisetsort", "set": "multisetsort"}


def _element(tag: str, *children: Element, **attributes: str) -> Element:
    element = Element(tag, attributes)
    element.extend(children)
    return element


def _applied(tag: str, operands: Sequence[Element], **attributes: str) -> Element:
    return _element(tag, *(_element("subterm", term) for term in operands), **attributes)


def _label(parent: Element, tag: str, text: str, structure: Element) -> None:
    SubElement(label := SubElement(parent, tag), "text").text = text
    label.append(_element("structure", structure))


def _copies(parent: Element, tag: str, count: int, text: str, term: Element) -> None:
    number = _element("numberconstant", Element("positive"), value=str(count))
    _label(parent, tag, f"{count}'{text}", _applied("numberof", [number, term]))


def count_in(label: Element) -> str:
    """Return the number of tokens that `_copies` has written, or "" for any other term."""
    number = label.find("structure/numberof/subterm/numberconstant")
    return "" if number is None else number.get("value", "")


class Colouring:
    """Declares each sort, variable and operator when it is first used. `fresh` gives ids."""

    def __init__(self, net: PetriNet, top: Element, types: dict[str, str], fresh: Iterator[str]):
        self._types, self._fresh = types, fresh
        self._variables = {place.name: f"x{i}" for i, place in enumerate(net.places, 1)}
        self._ids: dict[tuple[str, str], str] = {}
        self._declarations = Element("declarations")
        SubElement(SubElement(top, "declaration"), "structure").append(self._declarations)

    def _declared(self, tag: str, name: str, *content: Element) -> str:
        if (tag, name) not in self._ids:
            self._ids[tag, name] = key = next(self._fresh)
            self._declarations.append(_element(tag, *content, id=key, name=name))
        return self._ids[tag, name]

    def _structure(self, kind: ast.expr) -> Element:
        match kind:
            case ast.Subscript(ast.Name("tuple"), ast.Tuple([item, ast.Constant(last)])) if (
                last is ...
            ):
                return _element("list", self._structure(item))
            case ast.Subscript(ast.Name("tuple"), fields):
                parts = fields.elts if isinstance(fields, ast.Tuple) else [fields]
                return _element("productsort", *map(self._structure, parts))
            case ast.Subscript(ast.Name(name), item) if name in _OF_ITEMS:
                return _element(_OF_ITEMS[name], self._structure(item))
        text = ast.unparse(kind)
        return Element(_BUILT_IN[text]) if text in _BUILT_IN else self._arbitrary(text)

    def _arbitrary(self, text: str) -> Element:
        return Element("usersort", declaration=self._declared("arbitrarysort", text))

    def _sort(self, place: str) -> Element:
        if not (text := self._types[place]):
            return self._arbitrary("unknown")
        try:
            structure = self._structure(ast.parse(text, mode="eval").body)
        except (SyntaxError, ValueError, RecursionError):
            return self._arbitrary(text)
        if structure.tag == "usersort":
            return structure
        return Element("usersort", declaration=self._declared("namedsort", text, structure))

    def _variable(self, place: str) -> Element:
        key = self._declared("variabledecl", self._variables[place], self._sort(place))
        return Element("variable", refvariable=key)

    def _made(self, place: str, operands: Sequence[str], name: str) -> tuple[str, Element]:
        given = [_element("input", self._sort(operand)) for operand in operands]
        key = self._declared(
            "arbitraryoperator", name, *given, _element("output", self._sort(place))
        )
        text = f"{name}({', '.join(self._variables[x] for x in operands)})"
        return text, _applied("useroperator", list(map(self._variable, operands)), declaration=key)

    def add_to_place(self, element: Element, place: str, tokens: int) -> None:
        _label(element, "type", self._types[place], self._sort(place))
        if tokens:
            made = self._made(place, (), f"initial_{self._variables[place]}")
            _copies(element, "hlinitialMarking", tokens, *made)

    def add_to_arc(self, arc: Element, step: Transition, key: str, place: str, count: int) -> None:
        """A step puts back what it has taken. `key` is the id of its element."""
        if place in step.consumes:
            text, term = self._variables[place], self._variable(place)
        else:
            text, term = self._made(place, list(step.consumes), f"{key}_{self._variables[place]}")
        _copies(arc, "hlinscription", count, text, term)
