"""Rules for a line of JSON or CSV."""

import csv
import json
from typing import Any

from flowlaw.spec.ir import terms as t
from flowlaw.spec.lifter import loops, uninterpreted
from flowlaw.spec.lifter.rules.registry import models
from flowlaw.spec.symbolic import documents, numbers
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine

# All that `json.loads` can raise on a string, subclasses first.
_JSON_ERRORS = (json.JSONDecodeError, ValueError, RecursionError)


@models(json.loads)
def _loads(m: Machine, text: Any, /) -> Any:
    if m.searching or m.executing or v.class_of(text := m.force(text)) is not str:
        m.refuse("`json.loads` is modelled only in proofs, and on a string")
    numbers.note_float_from_text(m)
    m.has_documents = True
    parsed = uninterpreted.Application(m, json.loads, [text])
    for error in _JSON_ERRORS:
        m.raise_if(parsed.fails_with(error), error)
    return documents.value_of(m, parsed.symbol("", t.OBJECT, lambda run: run())(*parsed.holes))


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
