"""An outcome as the source of what a test expects: floats are approximate, and bags unordered."""

import enum
import itertools
import math
from typing import Any

from flowlaw.generators.codegen.literals import Literals
from flowlaw.semantics.outcomes.comparison import Comparison, Rows

_ANY_ORDER = """\
class AnyOrder(list):
    def __eq__(self, other):
        rest = list(self)
        for item in other:
            if item not in rest:
                return False
            rest.remove(item)
        return not rest"""
_FIELDS = """\
class Fields(dict):
    def __eq__(self, other):
        return getattr(other, "__dict__", None) == dict(self)"""


class Expectations(Literals):
    """Also keeps the source of the `helpers` that it has used."""

    def __init__(self) -> None:
        super().__init__()
        self.helpers: set[str] = set()

    def of(self, value: Any) -> str:
        if isinstance(value, float):
            return f"pytest.approx({self.key(float(value))}{', nan_ok=True' * math.isnan(value)})"
        if isinstance(value, Rows):
            if all(len(run) == 1 for run in self.runs(value)) and value.runs is not None:
                return self.of(value.records)
            self.helpers.add(_ANY_ORDER)
            return f"AnyOrder({self.of(value.records)})"
        if isinstance(value, dict):
            return super().of(dict(value))
        if _compares_by_identity(value):
            self.helpers.add(_FIELDS)
            return f"Fields({self.of(vars(value))})"
        return super().of(value)

    def key(self, value: Any) -> str:
        exact = Literals()
        exact.classes = self.classes
        return exact.of(value)

    @staticmethod
    def runs(rows: Rows) -> list[list[Any]]:
        """Return the stretches of `rows` within which the order is free."""
        records = iter(rows.records)
        return [list(itertools.islice(records, n)) for n in rows.runs or [len(rows.records)]]

    @staticmethod
    def sorted(records: list[Any]) -> list[Any] | None:
        """Return `records` in order, if they have one that rounding does not decide."""
        try:
            ordered = sorted(records)
            pairs = itertools.pairwise(ordered)
            return ordered if all(_plainly_ordered(a, b) for a, b in pairs) else None
        except TypeError:
            return None


def _plainly_ordered(a: Any, b: Any) -> bool:
    if isinstance(a, tuple | list):
        # What follows a float would be ordered by the float's last digits.
        for x, y in zip(a, b, strict=False):
            if not _plainly_ordered(x, y):
                return False
            if x != y:
                break
        return True
    if isinstance(a, float):
        return a == a and b == b and not Comparison(tolerant=True).same(a, b)
    return isinstance(a, int | str | bytes)


def _compares_by_identity(value: Any) -> bool:
    is_plain = hasattr(value, "__dict__") and not (isinstance(value, enum.Enum) or callable(value))
    return is_plain and getattr(type(value), "__eq__", None) is object.__eq__
