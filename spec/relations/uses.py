"""What some relations do with their tables: which columns they read, and what those meet."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import hazards
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import BITS, DataType
from flowlaw.spec.relations.needs import needs
from flowlaw.spec.relations.tables import Table

Place = tuple[int, int]  # an input, and a column of it
Origins = list[frozenset[Place]]  # for each column of a row
_COMPARISONS = ("=", "<=>", "<", "<=", "like", "rlike", "contains", "startswith", "endswith")
_OVERFLOWING = ("+", "-", "*", "negative", "abs")
_READING_JSON = ("from_json", "get_json_object")
_TIDYING = dict.fromkeys(("trim", "btrim", "ltrim", "rtrim", "trim_start", "trim_end"), "blanks")
_TIDYING |= dict.fromkeys(("lower", "upper", "initcap"), "case")
SPECIAL_TEXTS = ["NaN", "Infinity"]
_NOWHERE: frozenset[Place] = frozenset()


class Uses:
    """If it `is_partial`, a run may ask for other relations too, and so read any column."""

    def __init__(
        self, roots: Sequence[n.Relation], tables: Mapping[int, Table], is_partial: bool
    ) -> None:
        self.roots, self.is_partial = roots, is_partial
        exprs = [
            *n.all_expressions(*roots),
            *(p for t in tables.values() for p in x.parts(*t.conditions)),
        ]
        self.constants = list(dict.fromkeys(_constants(exprs)))
        calls = [expr for expr in exprs if isinstance(expr, x.Call | x.Aggregation)]
        self.meets_nan = hazards.meets_nan(roots)
        self.dialect = next((call.settings.dialect for call in calls), "spark")
        read = {
            node.index: some for node, some in needs(*roots).items() if isinstance(node, n.Scan)
        }
        whole = {i: set(range(len(table.schema.parts))) for i, table in tables.items()}
        self.columns = whole if is_partial else read
        self.parsed: set[Place] = set()  # text that is cast to another type
        self.udfs: dict[Place, list[Any]] = defaultdict(list)  # the functions that are given it
        self.documents: dict[Place, list[DataType]] = defaultdict(list)  # text read as JSON
        self.paths: dict[Place, list[str]] = defaultdict(list)  # that are read from such text
        self.tidied: dict[Place, set[str]] = defaultdict(set)  # the "blanks" or "case" of text
        self.counts = _counts(roots, exprs)
        self._met: dict[Place, list[Any]] = defaultdict(list)
        self._equals: dict[Place, set[Place]] = defaultdict(set)
        self.origins: dict[n.Relation, Origins] = {}
        for node in n.ancestors(*roots):
            self.origins[node] = self._traced(node)
        for index, table in tables.items():
            self._note(table.conditions, [frozenset([(index, c)]) for c in whole[index]])

    def matched(self, place: Place) -> list[Place]:
        """Return this column, and those that it is compared with, also by way of others."""
        places = [place]
        for known in places:
            places += sorted(self._equals[known].difference(places))
        return places

    def near(self, place: Place) -> list[Any]:
        """Return the constants that this column, or one that it is matched with, is compared to."""
        return [constant for known in self.matched(place) for constant in self._met[known]]

    def degree(self, index: int) -> int:
        """Return about how many rows of one table are combined at once, as by self-joins."""
        found: dict[n.Relation, int] = {}
        for node in self.origins:
            below = [found[side] for side in node.inputs]
            own = isinstance(node, n.Scan) and node.index == index
            found[node] = sum(below) if isinstance(node, n.Join) else max(below, default=int(own))
            found[node] += any(isinstance(y, x.Subquery) for y in x.parts(*node.expressions))
        return max([1, *found.values()])

    def _note(self, exprs: Iterable[x.Expr], origins: Origins) -> None:
        for call in x.parts(*exprs):
            if (
                isinstance(call, x.Call)
                and call.name == "cast"
                and call.args[0].type.name == "string"
            ):
                kind = call.type
                texts = (
                    ["2024-03-01", "2024-03-02"]
                    if kind.is_moment
                    else ["0", "1", "2"] * kind.is_numeric + SPECIAL_TEXTS * kind.is_floating
                )
                for place in sorted(origin_of(call, origins)):
                    self.parsed.add(place)
                    self._met[place] += texts
            if isinstance(call, x.Call) and call.name in (*_TIDYING, *_READING_JSON):
                self._note_text(call, origins)
            if isinstance(call, x.Call) and call.args[1:] and call.args[0].type.name == "string":
                patterns = [c for c in _constants(call.args[1:]) if "yy" in str(c)]
                for place in sorted(origin_of(call.args[0], origins)) * bool(patterns):
                    self._met[place] += patterns * 2  # of times, by which it may be parsed
            if isinstance(call, x.Call) and call.name == "udf":
                for place in sorted(origin_of(call, origins)):
                    self.udfs[place].append(getattr(call.detail, "function", None))
            if isinstance(call, x.Call) and call.name == "concat_text":
                for pair in itertools.pairwise(origin_of(arg, origins) for arg in call.args):
                    for place in sorted(_NOWHERE.union(*pair)) if all(pair) else ():
                        self._met[place] += [1, 11]  # which run together in either order
            if isinstance(call, x.Call) and call.name in _COMPARISONS:
                sides = [origin_of(arg, origins) for arg in call.args[:2]]
                for own, other, against in zip(sides, sides[::-1], call.args[1::-1], strict=False):
                    for place in sorted(own):
                        self._met[place] += _constants(x.parts(against))
                        self._equals[place] |= other

    def _note_text(self, call: x.Call, origins: Origins) -> None:
        for place in sorted(origin_of(call.args[0], origins)):
            if call.name == "from_json":
                self.documents[place].append(call.type)
            elif call.name in _TIDYING:
                self.tidied[place].add(_TIDYING[call.name])
            else:
                self.paths[place] += map(str, _constants(call.args[1:]))

    def _traced(self, node: n.Relation) -> Origins:
        sides = [self.origins[side] for side in node.inputs]
        given = [origin for side in sides for origin in side]
        self._note(node.expressions, given)
        if isinstance(node, n.Scan):
            return [frozenset([(node.index, c)]) for c in range(len(node.columns))]
        if isinstance(node, n.Union):
            return [_NOWHERE.union(*each) for each in zip(*sides, strict=True)]
        made = [origin_of(expr, given) for expr in node.expressions]
        if isinstance(node, n.Project | n.Aggregate):
            return made
        found = given + made * 2 if isinstance(node, n.Generate) else given + made
        return (found + [_NOWHERE] * len(node.columns))[: len(node.columns)]


def origin_of(expr: x.Expr, origins: Origins) -> frozenset[Place]:
    if getattr(expr, "name", "") == "count":
        return _NOWHERE
    return _NOWHERE.union(*(origins[i] for i in sorted(expr.reads)))


def _counts(roots: Sequence[n.Relation], exprs: Sequence[x.Expr]) -> list[int]:
    """Return the numbers that may count rows: of a frame, a limit, an offset or a rank."""
    nodes = list(n.ancestors(*roots))
    found: list[Any] = [(y.count or 0) + y.offset for y in nodes if isinstance(y, n.Limit)]
    for over in (expr for expr in exprs if isinstance(expr, x.Over)):
        found += [over.span.low, over.span.high, *_constants(x.parts(over.function))]
    if any(isinstance(node, n.Window | n.Aggregate) for node in nodes):
        tests = (y for y in exprs if isinstance(y, x.Call) and y.name in _COMPARISONS)
        found += _constants(x.parts(*(y for y in tests if y.args[0].type.is_integral)))
    return sorted({abs(number) for number in found if type(number) is int})


def _constants(exprs: Iterable[x.Expr]) -> list[Any]:
    values = (expr.value for expr in exprs if isinstance(expr, x.Literal))
    return [value for value in values if value is not None and not isinstance(value, bool | tuple)]


@functools.lru_cache(maxsize=16)
def _widths(*roots: n.Relation) -> dict[tuple[str, frozenset[Place] | None], int]:
    """Return the narrowest int of each operator: at all, and on each set of columns."""
    found: dict[tuple[str, frozenset[Place] | None], int] = {}
    origins = Uses(roots, {}, is_partial=False).origins
    for node in n.ancestors(*roots):
        given = [origin for side in node.inputs for origin in origins[side]]
        for call in x.parts(*node.expressions):
            if isinstance(call, x.Call) and call.name in _OVERFLOWING and call.reads:
                if call.type.is_integral and not call.settings.is_postgres:
                    for key in ((call.name, None), (call.name, origin_of(call, given))):
                        found[key] = min(found.get(key, 64), BITS[call.type.name])
    return found


def narrower(ours: Sequence[n.Relation], theirs: Sequence[n.Relation]) -> list[str]:
    """Return the operators that `ours` computes in a narrower type than `theirs` does."""
    types = (e.type for e in n.all_expressions(*ours) if getattr(e, "name", "") in _OVERFLOWING)
    if not any(kind.is_integral and BITS[kind.name] < 64 for kind in types):
        return []
    a, b = _widths(*ours), _widths(*theirs)
    return sorted({key[0] for key in a.keys() & b.keys() if a[key] < b[key]})
