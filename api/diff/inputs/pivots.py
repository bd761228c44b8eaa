"""A pivot with no list makes a column of each value. Real tables have those that the job takes."""

import re
from typing import Any

from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.frontends.frames.groups import GroupedData
from flowlaw.spec.relations import datatypes as dt

LABEL = "the values that every pivot finds"
VALUES: list[str] = []  # of this process, which is the sandbox of one job
_pivoted = GroupedData._pivoted


def _with_values(grouped: GroupedData, column: Column, values: Any) -> GroupedData:
    if values is None and VALUES:
        keys = grouped._df.select(column)
        kind = keys._frame.schema.parts[0]
        more = [int(x) for x in VALUES if x.isdecimal()] * kind.is_integral
        found = {x for (x,) in keys.distinct().collect()} | {
            *(VALUES if kind is dt.STRING else more)
        }
        values = sorted(found, key=lambda x: (x is not None, x))
    return _pivoted(grouped, column, values)


def may_make(name: str, text: str) -> bool:
    """Have every pivot find `name`, and return whether that is new."""
    if name in VALUES or not re.search(r"\.pivot\([^,()]*(\([^()]*\))?\)", text):
        return False
    setattr(GroupedData, "_pivoted", _with_values)  # noqa: B010
    VALUES.append(name)
    return True
