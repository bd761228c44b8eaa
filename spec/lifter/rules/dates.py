"""Rules for the functions and methods of dates, naive times and durations."""

import operator
from datetime import date, datetime, timedelta
from typing import Any

from flowlaw.spec.lifter import times
from flowlaw.spec.lifter.rules.registry import METHODS, RULES, Rule, method, models
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine


def _require(m: Machine, cls: type, *values: Any) -> None:
    for value in map(m.force, values):
        if v.class_of(value) is not cls:
            m.refuse(f"making a date or duration of a {v.class_name(value)} is not modelled")


@models(date.fromisoformat)
def _from_iso(m: Machine, text: Any, /) -> Any:
    _require(m, str, text)
    return times.call(m, date.fromisoformat, date, [text], raises=ValueError)


@models(datetime.strptime)
def _strptime(m: Machine, text: Any, form: Any, /) -> Any:
    # Other directives bring in a time zone or the locale, and a repeated one is no ValueError.
    letters = [part[:1] for part in form.split("%")[1:]] if type(form) is str else ["?"]
    if not set(letters) <= set("YymdHMSf") or len(set(letters)) < len(letters):
        m.refuse("this format of a date is not modelled")
    _require(m, str, text)
    return times.call(m, datetime.strptime, datetime, [text, form], raises=ValueError)


@method(date, "strftime")
def _strftime(m: Machine, moment: Any, form: Any, /) -> Any:
    """This is `format`, which differs only in that it takes an empty form for the usual one."""
    if type(form) is not str or not form:
        m.refuse("this format of a date is not modelled")
    return times.call(m, format, str, [moment, form])


def _from_fields(m: Machine, function: Any, cls: type, given: Any, named: dict[str, Any]) -> Any:
    _require(m, int, *named.values())
    if "fold" in named:
        m.refuse("`fold` is not modelled, since it tells equal times apart")
    return times.call(m, function, cls, given, keywords=named)


def _constructor(cls: type) -> Rule:
    def rule(m: Machine, /, *fields: Any, **named: Any) -> Any:
        _require(m, int, *fields)
        return _from_fields(m, cls, cls, fields, named)

    return rule


@method(date, "replace")
def _replace(m: Machine, moment: Any, /, **named: Any) -> Any:
    cls: Any = v.class_of(moment)
    return _from_fields(m, cls.replace, cls, [moment], named)


def _reader(function: Any, returns: type) -> Rule:
    return lambda m, value, /: times.call(m, function, returns, [value], raises=False)


RULES |= {cls: _constructor(cls) for cls in v.TIMES}
for _cls, _name, _returns in (
    *((date, name, int) for name in ("weekday", "isoweekday", "toordinal")),
    (date, "isoformat", str),
    (datetime, "date", date),
    (timedelta, "total_seconds", float),
):
    METHODS[_cls, _name] = _reader(operator.methodcaller(_name), _returns)
for _name in v.TIME_FIELDS:
    _cls = next(cls for cls in v.TIMES if hasattr(cls, _name))
    METHODS[_cls, _name] = _reader(operator.attrgetter(_name), int)
