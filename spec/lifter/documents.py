"""Parsed JSON. Its type is unknown, so it counts only once `int`, `str` or the like has read it.

Each such read is an uninterpreted function of the text, and of the keys that lead to the value.
"""

import json
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from flowlaw.spec.lifter import numbers, operators, strings
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.machine import Machine

_ANY_TYPE = (
    "a value from `json.loads` may have any type. For a proof, pass it through int, float or str "
    "in the function that parses it"
)
_GETTER = operator.attrgetter("get")
_NOT_A_NUMBER = (TypeError, ValueError, OverflowError)
_ERRORS: dict[Any, tuple[type[Exception], ...]] = {
    json.loads: (json.JSONDecodeError, ValueError, RecursionError),
    operator.getitem: (KeyError, IndexError, TypeError),
    _GETTER: (AttributeError,),
    int: _NOT_A_NUMBER,
    float: _NOT_A_NUMBER,
    str: (RecursionError,),
}


@dataclass(frozen=True)
class _Reader:
    """Applies `steps` in turn to a text. Each takes so many further arguments."""

    steps: tuple[tuple[Any, int], ...]

    def __call__(self, value: Any, *arguments: Any) -> Any:
        for function, count in self.steps:
            value, arguments = function(value, *arguments[:count]), arguments[count:]
        return value


@dataclass(frozen=True)
class _Fails:
    reader: _Reader
    error: type[Exception]

    def __call__(self, *arguments: Any) -> bool:
        try:
            self.reader(*arguments)
        except Exception as error:
            return isinstance(error, self.error)
        return False


@dataclass(frozen=True)
class Document(v.Opaque):
    """A part of a JSON text. Substitution does not reach its terms, so it must stay on its path."""

    reader: _Reader = field(repr=False)
    arguments: tuple[Any, ...] = field(repr=False)
    path: object = field(repr=False)
    born: int = field(default_factory=v.now)  # keeps two documents from being merged


def parse(m: Machine, text: Any, /) -> Document:
    if m.searching or m.executing or v.class_of(text := m.force(text)) is not str:
        m.refuse("`json.loads` is modelled only in proofs, and on a string")
    return _then(m, Document(_ANY_TYPE, m.where, _Reader(()), (text,), m.path), json.loads)


def _then(m: Machine, document: Document, function: Any, *given: Any) -> Document:
    given = tuple(map(m.force, given))
    simple = all(x is None or type(x) is float or v.class_of(x) in (int, str) for x in given)
    if document.path is not m.path or not simple:
        m.force(document)
    reader = _Reader((*document.reader.steps, (function, len(given))))
    arguments = document.arguments + given
    for error in _ERRORS.get(function, ()):
        fails = strings.opaque(m, _Fails(reader, error), bool, arguments)
        m.raise_if(operators.truth(m, fails), error)
    return Document(_ANY_TYPE, m.where, reader, arguments, m.path)


def item(m: Machine, document: Document, key: Any) -> Document:
    return _then(m, document, operator.getitem, key)


def attribute(m: Machine, document: Document, name: str) -> Any:
    return _then(m, document, _GETTER) if name == "get" else m.force(document)


def is_read_by(function: Any, arguments: Sequence[Any]) -> bool:
    if arguments and isinstance(arguments[0], Document):
        return any(function is cls for cls in (bool, int, float, str))
    return isinstance(function, Document)


def call(m: Machine, function: Any, arguments: Sequence[Any], keywords: Any) -> Any:
    """Make a call whose function, or whose first argument, is a document."""
    if isinstance(function, Document):
        if function.reader.steps[-1][0] is _GETTER and len(arguments) in (1, 2) and not keywords:
            return _then(m, function, operator.call, *arguments)
        return m.force(function)
    if len(arguments) > 1 or keywords:
        return m.force(arguments[0])
    if function is float:
        m.assume(numbers.FINITE_TEXT)
    read = _then(m, arguments[0], function)
    return strings.opaque(m, _OrDefault(read.reader, function), function, read.arguments)


@dataclass(frozen=True)
class _OrDefault:
    """Makes a reader total. Where it fails, the path has ended before."""

    reader: _Reader
    cls: type

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.reader(*arguments)
        except Exception:
            return self.cls()
