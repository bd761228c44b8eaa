"""Where it shows that Spark pads a CHAR, and what that is compared with.

The model takes such a column for a string. That is right if the column is only compared and passed
on, or if it is never compared and its values have their full length.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from flowlaw.spec.errors import Unmodelled
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import STRING
from flowlaw.spec.relations.tables import Table
from flowlaw.spec.relations.uses import Origins, Place, Uses, origin_of


class Padding:
    def __init__(self, roots: Sequence[n.Relation], tables: Mapping[int, Table]) -> None:
        self._widths = {(i, c): t.lengths[c] for i, t in tables.items() for c in t.padded}
        self._compared, self._seen = set[Place](), set[Place]()
        self._origins = Uses(roots, {}, is_partial=False).origins if self._widths else {}
        for node in self._origins:
            given = [origin for side in node.inputs for origin in self._origins[side]]
            for part in x.parts(*node.expressions):
                if isinstance(part, x.Call | x.Subquery) and getattr(part, "name", "") != "isnull":
                    self._note(part, given)
            for i, column in enumerate(self._origins[node] if isinstance(node, n.Union) else ()):
                has_constants = not all(self._origins[side][i] for side in node.inputs)
                if has_constants or len({self._widths.get(place) for place in column}) > 1:
                    self._seen |= self._padded(column)

    def _padded(self, places: frozenset[Place]) -> set[Place]:
        return self._widths.keys() & places

    def _is_padded(self, places: frozenset[Place]) -> bool:
        """Spark pads a literal beside a CHAR, but not a column that holds one."""
        return bool(places) and places <= self._widths.keys()

    def _note(self, call: x.Expr, given: Origins) -> None:
        texts = [arg for arg in call.args if arg.type is STRING]
        places = {place for arg in texts for place in self._padded(origin_of(arg, given))}
        is_comparison = getattr(call, "name", "") in ("=", "<=>", "<", "<=")
        is_comparison &= any(isinstance(arg, x.Ref) for arg in texts)
        are_plain = all(
            not arg.value.endswith(" ")
            if isinstance(arg, x.Literal) and arg.value is not None
            else isinstance(arg, x.Ref) and self._is_padded(origin_of(arg, given))
            for arg in texts
        )
        self._compared |= places if is_comparison else set()
        self._seen |= set() if is_comparison and are_plain else places

    def may_show(self, results: Sequence[Sequence[n.Relation]]) -> bool:
        """Each result has a relation for each program. What compares equal may look different."""
        columns = (
            {frozenset(self._padded(origin)) for origin in column}
            for sides in (results if self._compared else ())
            for column in zip(*map(self._origins.__getitem__, sides), strict=False)
        )
        unlike = (places for column in columns if len(column) > 1 for places in column)
        return not self._compared.isdisjoint(self._seen.union(*unlike))

    def filled(self, place: Place, text: Any) -> Any:
        """Return a value like `text` on which the model is right."""
        if place not in self._seen or text is None:
            return text
        return text.ljust(self._widths[place], "a" if place in self._compared else " ")

    def require_modelled(self, rows: Mapping[int, Sequence[Any]]) -> None:
        for place, width in self._widths.items():
            for text in (row[place[1]] for row in rows[place[0]] if row[place[1]] is not None):
                is_short = len(text) != width
                is_blank_at_end = text.endswith(" ") and (is_short or place in self._compared)
                if is_blank_at_end or (is_short and place in self._seen):
                    raise Unmodelled("the padding of this value of a CHAR is not modelled")
