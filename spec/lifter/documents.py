"""Parsed JSON. Its type is unknown, so it counts only once `int`, `==` or the like has read it.

Each such read is an uninterpreted function of the text, and of the keys that lead to the value.
"""

import json
import math
import operator
from dataclasses import dataclass, field
from typing import Any

from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter import uninterpreted
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine

_ANY_TYPE = (
    "a value from `json.loads` may have any type. For a proof, pass it through int, float or str "
    "in the function that parses it"
)
_GETTER = operator.attrgetter("get")


def get(value: Any, *arguments: Any) -> Any:
    return value.get(*arguments)


# All that each step can raise, subclasses first.
_ERRORS: dict[Any, tuple[type[Exception], ...]] = {
    json.loads: (json.JSONDecodeError, ValueError, RecursionError),
    operator.getitem: (KeyError, IndexError, TypeError),
    _GETTER: (AttributeError,),
    str: (RecursionError,),
    **dict.fromkeys((int, float), (TypeError, ValueError, OverflowError)),
    **dict.fromkeys((operator.contains, operator.lt, operator.le), (TypeError,)),
    **dict.fromkeys((operator.gt, operator.ge), (TypeError,)),
    **dict.fromkeys((get, bool, operator.eq, operator.is_), ()),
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
class _OrDefault:
    """Makes a reader total. Where it fails, the path has ended before."""

    reader: _Reader
    cls: type

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.reader(*arguments)
        except Exception:
            return self.cls()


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
    return part(m, Document(_ANY_TYPE, m.where, _Reader(()), (text,), m.path), json.loads)


def _is_simple(value: Any) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    return value is None or v.class_of(value) in (bool, int, str)


def part(m: Machine, document: Document, step: Any, *given: Any) -> Document:
    """Return `step(document, *given)`, as a value of unknown type."""
    given = tuple(map(m.force, given))
    if document.path is not m.path or not all(map(_is_simple, given)):
        m.force(document)
    reader = _Reader((*document.reader.steps, (step, len(given))))
    arguments = document.arguments + given
    for error in _ERRORS[step]:
        m.raise_if(
            v.as_term(uninterpreted.call(m, _Fails(reader, error), bool, arguments, raises=False)),
            error,
        )
    return Document(_ANY_TYPE, m.where, reader, arguments, m.path)


def read(m: Machine, cls: type, document: Document, step: Any, *given: Any) -> Any:
    """Return `step(document, *given)`, which is known to be of class `cls`."""
    result = part(m, document, step, *given)
    return uninterpreted.call(
        m, _OrDefault(result.reader, cls), cls, result.arguments, raises=False
    )


def attribute(m: Machine, document: Document, name: str) -> Any:
    if name != "get":
        return m.force(document)
    part(m, document, _GETTER)  # raises unless the value is a dict
    return v.Method(document, name)


def relation(m: Machine, op: str, document: Document, other: Any) -> Term:
    """Apply the `operator` function named `op`, which returns a bool."""
    other = m.force(other)
    if op == "is_" and other is not None and v.class_of(other) is not bool:
        m.force(document)
    return v.as_term(read(m, bool, document, getattr(operator, op), other))
