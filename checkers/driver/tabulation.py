"""Counterexamples on tables, as small tables with just the columns that matter."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from flowlaw.checkers.driver.abridgement import abridged
from flowlaw.checkers.driver.subjects import Trial
from flowlaw.semantics.outcomes.comparison import Comparison, Raised, Rows, Sheet
from flowlaw.spec.errors import Location
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.needs import needs

MOST_ROWS, WIDE = 12, 6
DRAWN = (
    "generated ids and random numbers follow the partitions, so derive them from the row, with a "
    "hash or a window"
)
_CURES: dict[type, str] = {
    n.Window: "rows that tie in a window or in dropDuplicates come in any order, so keep the "
    "first of a window whose order ends in a key",
    n.Limit: "the limit cuts through rows that tie, so sort by a key first",
    n.Sort: "rows that tie in the sort come in any order, so end it in a key",
    n.Aggregate: "the rows of a group come in any order, so use max, max_by with a key, or "
    "sort_array, and add decimals in place of doubles",
    n.Project: DRAWN,
}


def _cell(value: Any) -> str:
    return (
        "null"
        if value is None
        else str(value)
        if isinstance(value, date | Decimal)
        else abridged(value)
    )


def grid(
    title: str, names: Sequence[str], rows: Sequence[Sequence[Any]], shown: Sequence[int]
) -> list[str]:
    if not rows:
        return [f"{title}: no rows"]
    lines = [
        [names[i] for i in shown],
        *([_cell(row[i]) for i in shown] for row in rows[:MOST_ROWS]),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = [f"  | {' | '.join(map(str.ljust, line, widths))} |" for line in lines]
    return [title, *table, *[f"  and {len(rows) - MOST_ROWS} more"] * (len(rows) > MOST_ROWS)]


def input_lines(
    trials: Sequence[Trial], inputs: Sequence[Input], is_whole: bool = False
) -> list[str]:
    """If it `is_whole`, a column that no query reads is shown too, unless it has only nulls."""
    relations = [relation for trial in trials for relation in trial.backend.queries]
    read = {
        node.index: some for node, some in needs(*relations).items() if isinstance(node, n.Scan)
    }
    lines = []
    for i, (given, rows) in enumerate(zip(inputs, trials[0].layout.records, strict=True)):
        name = trials[0].subject.input_name(i)
        if given.table is None:
            lines.append(f"{name} = {abridged(rows[0] if given.plain else rows)}")
        elif rows or i in read:
            names = given.table.schema.names
            filled = {c for row in rows for c, x in enumerate(row) if is_whole and x is not None}
            shown = filled.union(read.get(i, ())) or set(next(iter(given.table.keys), [0]))
            lines += grid(name, names, rows, sorted(shown))
    return lines


def _first_difference(
    a: Any, b: Any, comparison: Comparison, place: str = ""
) -> tuple[Any, Any, str]:
    if type(a) is type(b) in (tuple, list, dict) and len(a) == len(b):
        for key in a if isinstance(a, dict) else range(len(a)):
            if (not isinstance(a, dict) or key in b) and not comparison.same(a[key], b[key]):
                return _first_difference(a[key], b[key], comparison, f"{place}[{key!r}]")
    return a, b, place


def parts_at_a_table(a: Trial, b: Trial, comparison: Comparison) -> bool:
    return isinstance(_first_difference(a.outcome, b.outcome, comparison)[0], Sheet)


def outcome_lines(
    names: Sequence[str], trials: Sequence[Trial], comparison: Comparison
) -> list[str]:
    a, b, place = _first_difference(trials[0].outcome, trials[1].outcome, comparison)
    if type(a) is type(b) is Rows and trials[0].outputs:  # of a script's lines, those that differ
        only = comparison.unmatched(a.records, b.records)
        a, b = map(Rows, only) if any(only) else (a, b)
    titles = [name + place for name in names]
    if not (isinstance(a, Sheet) and isinstance(b, Sheet)):
        each = (
            grid(t, o.names, o.records, range(len(o.names)))
            if isinstance(o, Sheet)
            else [f"{t}: {abridged(o)}"]
            for t, o in zip(titles, (a, b), strict=True)
        )
        return [line for lines in each for line in lines]
    if a.types is not None and a.heading != b.heading:
        return [
            f"{title} has the columns {', '.join(o.heading)}"
            for title, o in zip(titles, (a, b), strict=True)
        ]
    only = comparison.unmatched(a.records, b.records)
    lines = [] if any(only) else ["the rows are the same, but not their order"]
    for title, own, rows, others in zip(titles, (a, b), only, only[::-1], strict=True):
        shown: Sequence[int] = range(len(own.names))
        if len(shown) > WIDE and len(rows) == len(others) > 0 and len(a.names) == len(b.names):
            shown = [
                i
                for i in shown
                if i == 0 or not comparison.same([r[i] for r in rows], [r[i] for r in others])
            ]
        is_part = any(only) and len(rows) < len(own.records)
        lines += grid(
            f"only in {title.removeprefix('in ')}" if is_part else title,
            own.names,
            rows if any(only) else own.records,
            shown,
        )
    return lines


def _line_of(trial: Trial, node: n.Relation) -> Location | None:
    """Return the line of the first step that was made from `node`."""
    results = *trial.backend.frames, *trial.backend.fetched
    frames = [frame for result in results for frame in result.lineage()]
    makers = (f for f in sorted(frames, key=lambda f: f.depth) if node in n.ancestors(f.relation))
    return next((frame.where for frame in makers if frame.where), None)


def differing_line(left: Trial, right: Trial) -> Location | None:
    """Return the line that raises, or else the first of `right` that `left` has no step for."""
    for trial in (left, right):
        if isinstance(trial.outcome, Raised):
            failures = trial.backend.failures
            return (failures and _line_of(trial, failures[0].node)) or trial.outcome.where
    known = set(n.ancestors(*left.backend.queries))
    new = [
        node for node in n.ancestors(*right.backend.queries) if node not in known and node.inputs
    ]
    return (new and _line_of(right, new[0])) or right.subject.where


def open_choice(a: Trial, b: Trial) -> tuple[Location | None, str | None]:
    """Return the line at which the rows start to depend on the layout, and the cure."""
    ours, theirs = a.backend.steps, b.backend.steps
    for key, rows in ours.items():
        if sorted(map(repr, rows)) != sorted(map(repr, theirs.get(key, rows))):
            node = key[0]
            is_drawn = any(not expr.forms.isdisjoint(x.UNSTEADY) for expr in node.expressions)
            return _line_of(a, node), _CURES.get(
                n.Project if is_drawn else type(node)
            ) if is_drawn or not isinstance(node, n.Project) else None
    sorts = [relation for relation in a.backend.queries if relation.sort]
    moved = (x for x in sorts if repr(ours.get((x, "()"))) != repr(theirs.get((x, "()"))))
    sort = next(moved, sorts[0]).sort if sorts else None
    return (_line_of(a, sort), _CURES[n.Sort]) if sort else (a.subject.where, None)
