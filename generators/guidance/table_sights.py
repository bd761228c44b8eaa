"""What an example makes the steps of two programs' queries do, so that a search can tell news."""

import bisect
import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from flowlaw.semantics.relations.choices import Choices
from flowlaw.semantics.relations.evaluation import Evaluation, Rows
from flowlaw.semantics.relations.queries import MOMENT, guess
from flowlaw.spec.functions.row_functions import compiled
from flowlaw.spec.inputs.tables import stored
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import needs
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.uses import Place, Uses, origin_of

MOST_PROBES, MOST_ROWS = 120, 16
_OF_NO_ONE_ROW = frozenset([x.Aggregation, x.Over, x.Subquery, x.Outer, "udf", *x.UNSTEADY])
_COMPARISONS = ("=", "<", "<=")


class Sight(NamedTuple):
    """Something that an example has shown, such as a test that was true or a step with two rows."""

    what: Hashable
    places: frozenset[Place] = frozenset()  # the columns on which it turns
    is_of_change: bool = False


Gaps = dict[Sight, float]  # how far the two sides of a comparison were from each other


class Seen(NamedTuple):
    gaps: Gaps
    differ: bool  # the results of the two programs, or the operations that fail in them
    failures: int
    made_choices: bool
    idle: int  # steps with no rows
    walls: list["Wall"]


class Wall(NamedTuple):
    """A filter or a join that lets no row through, and how near the nearest has come."""

    step: n.Relation
    distance: float
    gaps: list[tuple[frozenset[Place], float]]  # of each test that this row fails


class _Run(Evaluation):
    """Computes several queries at once, and goes on where an operation fails."""

    def __init__(self, roots: Sequence[n.Relation], data: Sequence[Sequence[Any]]) -> None:
        def scan(node: n.Scan) -> Rows:
            return [stored(record, node.schema) for record in data[node.index]]

        super().__init__(roots[0], scan, Choices(), MOMENT.get())
        self._needs = needs.needs(*roots)
        self.failures: set[tuple[n.Relation, x.Expr]] = set()

    def failed(self, failure: Exception, expr: x.Expr, operands: Any = ()) -> Any:
        self.failures.add((self.node, expr))
        return guess(expr.type, 0)

    def of(self, node: n.Relation) -> Rows:
        return self.done.get((node, "()"), [])


class TableSights:
    """`sides` holds the queries of each program, and `uses` is of them all."""

    def __init__(self, sides: Sequence[Sequence[n.Relation]], uses: Uses) -> None:
        self._roots = list(dict.fromkeys(itertools.chain(*sides)))
        self._needs = needs.needs(*self._roots)
        steps = [[y for y in n.ancestors(*side) if y in self._needs] for side in sides]
        self._steps = list(dict.fromkeys(itertools.chain(*steps)))
        self._sides = list(map(set, steps))
        shared = self._sides[0] & self._sides[1]
        self._own = [[y for y in side if y not in shared] for side in steps]
        self._results = [[y for y in a if y not in b] for a, b in (sides, sides[::-1])]
        exprs = [{*n.all_expressions(*side)} for side in sides]
        changed, probes = exprs[0] ^ exprs[-1], []
        self._sizes = sorted({1, 2, 3, *(y + more for y in uses.counts for more in (0, 1))})
        self.places: set[Place] = set()  # from which the changed expressions are computed
        self._tests: dict[n.Relation, list[tuple[x.Expr, frozenset[Place]]]] = {}
        self._passed: set[n.Relation] = set()
        for node in self._steps:
            origins = [origin for side in node.inputs for origin in uses.origins[side]]
            if isinstance(node, n.Filter | n.Join):
                tests = (y for y in x.conjuncts(node.condition) if _is_of_one_row(y))
                self._tests[node] = [(y, origin_of(y, origins)) for y in tests]
            for expr in x.parts(*needs.used_by(node, self._needs[node])):
                sight = Sight((node, expr), origin_of(expr, origins), expr in changed)
                self.places |= sight.places if sight.is_of_change else set()
                if isinstance(expr, x.Call) and expr.reads and _is_of_one_row(expr):
                    probes += [(node, expr, sight)] * (expr.type is dt.BOOLEAN or expr in changed)
        probes.sort(key=lambda p: (not isinstance(p[0], n.Filter | n.Join), not p[2].is_of_change))
        self._probes = probes[:MOST_PROBES]
        self.has_change = any(self._own)
        self.has_reached_change = False  # some changed result has had rows

    def of(self, data: Sequence[Sequence[Any]]) -> Seen:
        run = _Run(self._roots, data)
        for root in self._roots:
            run.rows(root)
        failures, made_choices = set(run.failures), run.choices.were_made
        sights = [Sight((y, bisect.bisect(self._sizes, len(run.of(y))))) for y in self._steps]
        fails = [any(node in side for node, _ in failures) for side in self._sides]
        sights += [Sight(y) for y in failures]
        if fails[0] != fails[1]:  # which counts only if the value gets to a result
            sights += [Sight((y.what, "fails"), is_of_change=True) for y in sights]
        gaps = dict.fromkeys([*sights, *self._spread(run)], 0.0)
        for node, expr, sight in self._probes:
            for row in _rows_into(node, run):
                for what, gap in _shown(expr, row, run):
                    own = sight._replace(what=(sight.what, what))
                    gaps[own] = min(gap, gaps.get(own, math.inf))
        ours, theirs = ({_bag(run.of(y)) for y in side} for side in self._results)
        self.has_reached_change |= any(
            run.of(_unreduced(y)) for side in self._results for y in side
        )
        differ = not all(fails) and (ours != theirs or any(fails))
        idle = [y for y in self._steps if not run.of(y)]
        self._passed.update(y for y in self._tests if run.of(y))
        walls = (self._wall(y, run) for y in idle if y in self._tests and y not in self._passed)
        return Seen(gaps, differ, len(failures), made_choices, len(idle), [*filter(None, walls)])

    def is_passed(self, wall: Wall) -> bool:
        return wall.step in self._passed

    def _wall(self, node: n.Relation, run: _Run) -> Wall | None:
        def at(row: Sequence[Any]) -> Wall:
            failing = (pair for pair in self._tests[node] if not compiled(pair[0])(row, run))
            gaps = [(places, _gap(test, row, run)) for test, places in failing]
            distance = sum(2 - 1 / (1 + math.log1p(gap)) for _, gap in gaps)
            return Wall(node, distance, [(y, gap if gap < math.inf else 0) for y, gap in gaps])

        return min(map(at, _rows_into(node, run)), key=lambda y: y.distance, default=None)

    def _spread(self, run: _Run) -> Iterator[Sight]:
        """Yield the steps that a difference has come to: each has a column that the other lacks."""
        columns = [
            {
                (node, i): _bag([row[i] for row in rows])
                for node in side
                if (rows := run.of(node))
                for i in self._needs[node]
            }
            for side in self._own
        ]
        for own, other in (columns, columns[::-1]):
            known = {*other.values()}
            counts = itertools.groupby(key[0] for key, bag in own.items() if bag not in known)
            yield from (Sight((y, "differs", len([*z])), is_of_change=True) for y, z in counts)


def _is_of_one_row(expr: x.Expr) -> bool:
    return isinstance(expr, x.Call | x.Ref) and _OF_NO_ONE_ROW.isdisjoint(expr.forms)


def _unreduced(node: n.Relation) -> n.Relation:
    """A count has a row even if nothing is counted."""
    while isinstance(node, n.Project | n.Limit) or getattr(node, "is_whole", False):
        node = node.source
    return node


def _bag(values: Sequence[Any]) -> tuple[str, ...]:
    return tuple(sorted(map(repr, values)))


def _rows_into(node: n.Relation, run: _Run) -> Iterator[tuple[Any, ...]]:
    pairs = itertools.product(*map(run.of, node.inputs))
    return (sum(pair, ()) for pair in itertools.islice(pairs, MOST_ROWS))


def _shown(expr: x.Expr, row: Sequence[Any], run: _Run) -> Iterator[tuple[Hashable, float]]:
    """Yield how a test goes and how near it is to turning, or what kind of value a call gives."""
    if (name := getattr(expr, "name", "")) in ("and", "or"):
        parts = list(_operands(expr, name))
        deciding = [y for y in parts if bool(compiled(y)(row, run)) == (name == "or")]
        yield bool(deciding), len(deciding)
        for part in (deciding or parts) if len(deciding) < 2 else ():  # on which the whole turns
            yield from (((part, what), gap) for what, gap in _shown(part, row, run))
    elif name == "not":
        yield from _shown(expr.args[0], row, run)
    elif name in _COMPARISONS:
        a, b = (compiled(arg)(row, run) for arg in expr.args)
        if (gap := _difference(a, b)) is None:
            yield (a is None, b is None, a == b), 0
        else:
            yield (gap > 0, gap < 0), abs(gap)
    else:
        value = compiled(expr)(row, run)
        yield (value is None, bool(value)), 0


def _difference(a: Any, b: Any) -> float | None:
    if type(a) is not type(b) or type(a) not in (int, float, Decimal, date, datetime):
        return None
    gap: float = (a - b).total_seconds() if type(a) in (date, datetime) else float(a) - float(b)
    return gap if math.isfinite(gap) else None


def _gap(test: x.Expr, row: Sequence[Any], run: _Run) -> float:
    if getattr(test, "name", "") not in _COMPARISONS:
        return math.inf
    gap = _difference(*(compiled(arg)(row, run) for arg in test.args))
    return math.inf if gap is None else abs(gap)


def _operands(expr: x.Expr, name: str) -> Iterator[x.Expr]:
    for arg in expr.args:
        yield from _operands(arg, name) if getattr(arg, "name", "") == name else [arg]
