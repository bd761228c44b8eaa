"""Rules for dates and naive times. They are ordered, and otherwise known only as functions."""

import operator
from datetime import date, datetime
from typing import Any

from flowlaw.spec.lifter import strings
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.machine import Machine
from flowlaw.spec.lifter.rules.registry import METHODS, RULES, Rule, models


def _made(m: Machine, function: Any, cls: type, given: Any, raises: Any = False) -> Any:
    if m.searching or m.executing:
        m.refuse("dates are modelled only in proofs")
    return strings.opaque(m, function, cls, given, raises=raises)


def _text(m: Machine, value: Any) -> Any:
    if v.class_of(value := m.force(value)) is not str:
        m.refuse("reading a date from something other than a string is not modelled")
    return value


@models(date.fromisoformat)
def _from_iso(m: Machine, text: Any, /) -> Any:
    return _made(m, date.fromisoformat, date, [_text(m, text)], ValueError)


@models(datetime.strptime)
def _strptime(m: Machine, text: Any, form: Any, /) -> Any:
    # Other directives bring in a time zone or the locale, and a repeated one is no ValueError.
    letters = [part[:1] for part in form.split("%")[1:]] if type(form) is str else ["?"]
    if not set(letters) <= set("YymdHMSf") or len(set(letters)) < len(letters):
        m.refuse("this format of a date is not modelled")
    return _made(m, datetime.strptime, datetime, [_text(m, text), form], ValueError)


def _constructor(cls: type) -> Rule:
    def rule(m: Machine, *fields: Any) -> Any:
        if any(v.class_of(m.force(field)) is not int for field in fields):
            m.refuse("a date whose fields are not all ints is not modelled")
        return _made(m, cls, cls, fields, raises=True)

    return rule


def _reader(function: Any, returns: type) -> Rule:
    return lambda m, moment, /: _made(m, function, returns, [moment])


RULES |= {cls: _constructor(cls) for cls in v.MOMENTS}
METHODS[datetime, "date"] = _reader(datetime.date, date)
for _name, _returns in {"weekday": int, "toordinal": int, "isoformat": str}.items():
    METHODS[date, _name] = _reader(operator.methodcaller(_name), _returns)
for _name in v.MOMENT_FIELDS:
    _owner = date if hasattr(date, _name) else datetime
    METHODS[_owner, _name] = _reader(operator.attrgetter(_name), int)
