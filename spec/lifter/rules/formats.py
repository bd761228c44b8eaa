"""Rules for parsing a line of JSON or CSV."""

import csv
import json
from typing import Any

from flowlaw.spec.lifter import documents, loops, strings
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.machine import Machine
from flowlaw.spec.lifter.rules.registry import RULES, models

RULES[json.loads] = documents.parse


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
        emit(strings.opaque(m, _fields, list, (line, delimiter), raises=csv.Error))
        if len(loops.listed(m, loops.drain(m, lines)) or []) != 1:
            m.refuse(reason)

    return v.Lazy(produce)
