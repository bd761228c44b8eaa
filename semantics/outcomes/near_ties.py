"""Compares the outcomes of exact runs, in which some numbers had to be rounded."""

from collections.abc import Mapping
from typing import Any

from flowlaw.semantics.outcomes.comparison import Comparison
from flowlaw.semantics.outcomes.exact import TooClose


class Rounded(Comparison):
    """Compares results as floats, so that a near tie in one field hides no difference elsewhere."""

    def same(self, a: Any, b: Any) -> bool:
        try:
            return super().same(a, b)
        except TooClose:
            if not (isinstance(a, Mapping) and isinstance(b, Mapping)):
                raise
            return self._same_bag(list(a.items()), list(b.items()))

    def _same_number(self, a: Any, b: Any) -> bool:
        return super()._same_number(*(float(x) if isinstance(x, float) else x for x in (a, b)))

    def _same_bag(self, a: list[Any], b: list[Any]) -> bool:
        try:
            return super()._same_bag(a, b)
        except TooClose:  # hashing compared them exactly; records in lists are matched one by one
            return super()._same_bag([[x] for x in a], [[x] for x in b])
