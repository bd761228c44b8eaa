"""The types that a value can have."""

from typing import Any

from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.values import Collection, Items


def forms_of(value: Any) -> Any:
    """Return the types that `value` can have, to tell when a wider value is no wider."""
    if isinstance(value, v.Choice):
        return frozenset(forms_of(option) for _, option in value.options)
    if isinstance(value, Collection) and isinstance(value.content, Items):
        rows = tuple(forms_of(row.value) for row in value.content.rows)
        return value.cls, rows if value.content.is_plain else frozenset(rows)
    fields = v.parts(value)
    return v.shape(value) if fields is None else (type(value), *map(forms_of, fields))
