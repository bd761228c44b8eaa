"""Texts with unknown parts. Those that are put together in different ways can still be equal."""

import re
import string
from collections.abc import Iterator, Sequence
from typing import Any

from flowlaw.diff.outlines.forms import StandIn
from flowlaw.diff.outlines.loops import Temporary
from flowlaw.diff.outlines.terms import give_up
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.unknowns import derived, is_unknown, may_be_none, text
from flowlaw.spec.errors import Refused

Field = tuple[Any, str, Any]  # a value, its conversion and its format, as in an f-string
_OF_NUMBERS = re.compile(r",?(\.\df)?")
_CONVERSIONS: dict[str, Any] = {"": lambda value: value, "s": str, "r": repr, "a": ascii}


def formatted(run: Run, fields: Sequence[Field]) -> Any:
    return text(run, [_shown(run, *field) for field in fields])


def plainly(value: Any) -> Field:
    """Return the field that shows what `str` does."""
    return value, "" if is_unknown(value) else "s", ""


def _shown(run: Run, value: Any, conversion: str, spec: Any) -> Any:
    if not (issubclass(type(value), StandIn) or is_unknown(spec)):
        try:
            return format(_CONVERSIONS[conversion](value), spec)
        except Refused:  # there is an unknown inside it
            if type(value) not in (list, tuple, dict) and not isinstance(value, Exception):
                raise
    require_bound(run, [value])
    is_plain = type(spec) is str and not spec
    if is_plain and is_unknown(value) and value._kind is str and conversion in ("", "s"):
        if not (run.has_enums and value._label.op in ("@variable", "@part")):
            return value
    is_number = is_unknown(value) and value._kind in (int, float) and not may_be_none(value)
    suits = is_number and not conversion and type(spec) is str and _OF_NUMBERS.fullmatch(spec)
    return derived(
        run, "format", value, conversion, spec, kind=str, is_sure=bool(is_plain or suits)
    )


def require_bound(run: Run, values: Sequence[Any]) -> None:
    """A variable that skipped code or a loop may have set always has a value in a run."""
    for value in values:
        if type(value) is Temporary:
            give_up()
        if is_unknown(value) and value._may_be_unbound:
            run.need("is bound", value._label)


def of_percent(pattern: str, values: Sequence[Any]) -> list[Field] | None:
    """Return the fields of `pattern % values`, if each is a plain `%s`."""
    *first, last = parts = pattern.split("%s")
    if len(first) != len(values) or "%" in "".join(parts):
        return None
    return [plainly(x) for pair in zip(first, values, strict=True) for x in pair] + [plainly(last)]


def fields_of(pattern: str, given: Sequence[Any], named: dict[str, Any]) -> Iterator[Field]:
    """Yield the fields of a call of `format`."""
    parsed = list(string.Formatter().parse(pattern))
    names = [name for _, name, _, _ in parsed if name is not None]
    if "" in names and any(map(str.isdigit, names)):
        give_up()
    automatic = iter(range(len(names)))
    for literal, name, spec, conversion in parsed:
        yield literal, "", ""
        if name is not None:
            if "{" in (spec or ""):
                give_up()
            place = int(name) if name.isdigit() else None if name else next(automatic)
            yield named[name] if place is None else given[place], conversion or "", spec
