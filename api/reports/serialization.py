"""Verdicts and results as JSON."""

import dataclasses
import datetime
import enum
import itertools
import math
from decimal import Decimal
from typing import Any

from flowlaw.checkers.verdict import Verdict
from flowlaw.semantics.placement.layout import Layout

FORMAT_VERSION = 1
MOST_FIRINGS = 10_000
MOST_DECIMAL_BITS = 14_000  # Python neither writes nor reads an int of over 4,300 digits


def jsonable(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return str(value)
    if isinstance(value, int) and value.bit_length() > MOST_DECIMAL_BITS:
        return hex(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        seconds = Decimal(abs(value) // value.resolution).scaleb(-6).normalize()
        return f"{'-' * (value.days < 0)}PT{seconds:f}S"
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, BaseException):
        return {"raises": type(value).__name__, "message": str(value)}
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {key: jsonable(item) for key, item in value.items()}
        return [jsonable(pair) for pair in value.items()]
    if isinstance(value, set | frozenset):
        return jsonable(sorted(value, key=repr))
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {
            f.name: jsonable(getattr(value, f.name)) for f in dataclasses.fields(value) if f.repr
        }
    return repr(value)


def as_json(verdict: Verdict) -> dict[str, Any]:
    if (found := verdict.counterexample) is not None:  # its firings may be billions
        verdict = dataclasses.replace(
            verdict, counterexample=dataclasses.replace(found, firings=None)
        )
    fields = {"version": FORMAT_VERSION} | jsonable(verdict)
    del fields["obligations"]
    if found is not None:
        schedules = [x.schedule for x in found.layouts if isinstance(x, Layout)]
        fields["counterexample"]["schedules"] = schedules
        if found.firings is not None:
            fields["counterexample"] |= _firings(found.firings)
    return dict(fields)


def _firings(firings: Any) -> dict[str, Any]:
    # `len` itself refuses a count beyond 63 bits.
    count = firings.__len__()
    return {"firings": list(itertools.islice(firings, MOST_FIRINGS)), "firing_count": count}
