"""Compares outcomes of many rows, where matching each row against all others would never end."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from flowlaw.semantics.outcomes.comparison import Comparison, Rows

FEW = 32


class LargeComparison(Comparison):
    """Gives the answers of `Comparison`. Bags are sorted first, so that partners stand close."""

    def _same_bag(self, a: list[Any], b: list[Any]) -> bool:
        if len(a) != len(b) or len(a) <= FEW:
            return super()._same_bag(a, b)
        with suppress(TypeError):
            if Counter(a).items() == Counter(b).items():
                return True
        others = sorted(b, key=_sort_key)
        for record in reversed(sorted(a, key=_sort_key)):
            places = reversed(range(len(others)))
            match = next((i for i in places if self.same(record, others[i])), None)
            if match is None:
                return False
            del others[match]
        return True


class Unordered(LargeComparison):
    """Takes a sorted dataset as a bag, for outcomes that do not say which of their rows tie."""

    def _same_rows(self, a: Any, b: Any) -> bool:
        a, b = (x.records if isinstance(x, Rows) else x for x in (a, b))
        return isinstance(a, list) and isinstance(b, list) and self._same_bag(a, b)


def _sort_key(value: Any) -> str:
    """Return a text that is mostly the same for values that compare the same."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.6g}"
    if isinstance(value, tuple | list):
        return ",".join(map(_sort_key, value))
    if isinstance(value, Rows | set | frozenset | Mapping):
        items: Any = getattr(value, "records", value)
        items = value.items() if isinstance(value, Mapping) else items
        return ",".join(sorted(map(_sort_key, items)))
    if dataclasses.is_dataclass(value):
        return _sort_key([getattr(value, field.name) for field in dataclasses.fields(value)])
    return str(value) if isinstance(value, int | str) else ""
