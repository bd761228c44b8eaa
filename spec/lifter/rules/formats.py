"""Rules for a line of JSON or CSV."""

import csv
import functools
import json
from typing import Any

from flowlaw.spec.lifter import documents, loops, uninterpreted
from flowlaw.spec.lifter.documents import Document
from flowlaw.spec.lifter.rules.registry import RULES, SPECIAL, method, models
from flowlaw.spec.symbolic import numbers
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine

RULES[json.loads] = documents.parse


@method(Document, "get")
def _get(m: Machine, document: Document, key: Any, default: Any = None, /) -> Document:
    return documents.part(m, document, documents.get, key, default)


def _converted(cls: type, m: Machine, document: Document, /) -> Any:
    if cls is float:
        numbers.note_float_from_text(m)
    return documents.read(m, cls, document, cls)


SPECIAL |= {(cls, Document): functools.partial(_converted, cls) for cls in (int, float, str)}
SPECIAL[format, Document] = SPECIAL[str, Document]


@models(json.dumps)
def _dumps(m: Machine, value: Any, /, *, sort_keys: Any = False, ensure_ascii: Any = True) -> Any:
    options = {"sort_keys": sort_keys, "ensure_ascii": ensure_ascii}
    if any(type(option) is not bool for option in options.values()):
        m.refuse("these options of `json.dumps` are not modelled")
    return uninterpreted.call(m, json.dumps, str, [value], options, raises=False)


def _fields(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter))


@models(csv.reader)
def _reader(m: Machine, lines: Any, /, *, delimiter: Any = ",") -> v.Lazy:
    """One line gives one row. Among several, a quoted field may span lines."""
    reason = "`csv.reader` is modelled only on a list of one line, with a plain delimiter"
    is_plain = type(delimiter) is str and len(delimiter) == 1 and delimiter not in '"\r\n'
    if not is_plain or v.class_of(lines := m.force(lines)) not in (list, tuple):
        m.refuse(reason)

    def produce(emit: loops.Body) -> None:
        given = loops.listed(m, loops.drain(m, lines)) or []
        if len(given) != 1 or v.class_of(line := m.force(given[0])) is not str:
            m.refuse(reason)
        emit(uninterpreted.call(m, _fields, list, (line, delimiter), raises=csv.Error))
        if len(loops.listed(m, loops.drain(m, lines)) or []) != 1:
            m.refuse(reason)

    return v.Lazy(produce)
