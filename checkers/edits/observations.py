"""What a test can look at in the result of a DataFrame job, so that it tells a mutant for sure."""

import dataclasses
import itertools
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from flowlaw.checkers.driver.subjects import Subject, Trial, try_out
from flowlaw.generators.data.examples import plain_layout, random_layout
from flowlaw.semantics.outcomes.comparison import Raised, Rows, Sheet
from flowlaw.semantics.outcomes.near_ties import Rounded
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.relations.choices import Unlistable, every_way
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.relations import nodes as n

LISTED_WAYS, DRAWN_WAYS, LAYOUTS_OF_RDDS = 12, 16, 2
# So many different rows leave a shuffle in sorted order once in 120 times.
ROWS_AGAINST_CHANCE = 5
# Ten times the tolerances of `pytest.approx`, so that a difference is well clear of them.
RELATIVE_GAP, ABSOLUTE_GAP = 1e-5, 1e-11
_ABSENT = object()
Aspect = Literal["rows", "order", "nulls", "types", "value", "raising"]


class Assertion(Rounded):
    """What a test accepts that expects the first of two outcomes. It sees no promise of order."""

    def _same_number(self, a: Any, b: Any) -> bool:
        if super()._same_number(a, b):
            return True
        try:
            is_close = math.isclose(a, b, rel_tol=RELATIVE_GAP, abs_tol=ABSOLUTE_GAP)
        except OverflowError:
            return False
        return is_close and (isinstance(a, float) or isinstance(b, float))

    def _same_rows(self, a: Any, b: Any) -> bool:
        if not isinstance(b, Rows | Iterable):
            return False
        found = b.records if isinstance(b, Rows) else list(b)
        if not isinstance(a, Rows):
            return self.same(a, found)
        start = 0
        for size in a.runs or [len(a.records)]:
            if not self._same_bag(a.records[start : start + size], found[start : start + size]):
                return False
            start += size
        return len(found) == start


_accepts, _same = Assertion(tolerant=True).same, Rounded(tolerant=True).same


def parts_of(outcome: Any, name: str = "result") -> dict[str, Any]:
    """Return an outcome, or if there are DataFrames in it, its parts, each by its expression."""
    inside: dict[str, Any] = {}
    if isinstance(outcome, dict):
        inside = {f"{name}[{key!r}]": part for key, part in outcome.items()}
    elif isinstance(outcome, tuple | list):
        inside = {f"{name}[{i}]": part for i, part in enumerate(outcome)}
    elif dataclasses.is_dataclass(outcome) and not isinstance(outcome, Rows | Raised):
        inside = {f"{name}.{x.name}": getattr(outcome, x.name) for x in dataclasses.fields(outcome)}
    parts = {key: x for each in inside.items() for key, x in parts_of(*each[::-1]).items()}
    return parts if any(isinstance(x, Sheet) for x in parts.values()) else {name: outcome}


class Look(NamedTuple):
    """One assertion about a part of a result. That of `rows` takes them as a bag."""

    part: str
    aspect: Aspect
    columns: tuple[str, ...] = ()

    def at(self, outcome: Any) -> Any:
        if self.aspect == "raising":
            return isinstance(outcome, Raised)
        found = parts_of(outcome).get(self.part, _ABSENT)
        if self.aspect == "value":  # a list of collected rows has no order that Spark keeps
            return Rows(found) if type(found) is list else found
        if not isinstance(found, Sheet) or isinstance(outcome, Raised):
            return _ABSENT
        if self.aspect == "types":
            return list(zip(found.names, found.types or (), strict=False))
        if any(found.names.count(name) != 1 for name in self.columns):
            return _ABSENT
        places = [found.names.index(name) for name in self.columns]
        rows = [tuple(row[i] for i in places) for row in found.records]
        if self.aspect == "nulls":  # which a test can count in a column that holds the time
            return rows.count((None,))
        return Rows(rows, (1,) * len(rows) if self.aspect == "order" else None)


class Kill(NamedTuple):
    look: Look
    expected: Any
    in_both_orders: bool  # the mutant is wrong for the rows as they are, or else for their reverse


def _ways(job: Subject, inputs: Sequence[Input], records: list[list[Any]]) -> list[Trial]:
    """Return runs on the rows as they are, reversed, and in the other ways that Spark may take."""
    whole = plain_layout(records)
    found = [try_out(job, inputs, x) for x in (whole, plain_layout([x[::-1] for x in records]))]
    if not found[0].backend.made_choices:
        return found
    count, chance = min(DRAWN_WAYS, 6 * sum(map(len, records))), random.Random(0)
    with suppress(Unlistable):
        found += list(every_way(lambda way: try_out(job, inputs, whole, choices=way), LISTED_WAYS))
        count = LAYOUTS_OF_RDDS * bool(found[0].backend.actions)
    layouts = (Layout(random_layout(chance, inputs, records), i + 1) for i in range(count))
    return found + [try_out(job, inputs, layout) for layout in layouts]


def _shuffles(trial: Trial) -> int:
    moving = n.Aggregate | n.Join | n.Window | n.Sort | n.Overlap | n.Repartition | n.Batches
    return sum(isinstance(node, moving) for node in n.ancestors(*trial.backend.queries))


def _looks(ours: Sequence[Trial], other: Any) -> Iterator[Look]:
    """Yield the narrowest first. Columns that the other result lacks show only in its types."""
    if isinstance(expected := ours[0].outcome, Raised):
        yield Look("result", "raising")
        return
    parts, others = parts_of(expected), parts_of(other)
    sheets = {name: part for name, part in parts.items() if isinstance(part, Sheet)}
    yield from (Look(name, "value") for name in parts if name not in sheets)
    for name, sheet in sheets.items():
        shared = getattr(others.get(name), "names", sheet.names)
        names = [x for x in sheet.names if sheet.names.count(x) == shared.count(x) == 1]
        names.sort(key=lambda x: all(row[x] is None for row in sheet.records))
        aspects: tuple[Aspect, ...] = ("rows", "order") if sheet.runs else ("rows",)
        for aspect in aspects:
            yield from (Look(name, aspect, (x,)) for x in names)
            yield from (Look(name, "nulls", (x,)) for x in names if aspect == "rows")
            steady = [x for x in names if _is_steady(Look(name, aspect, (x,)), ours)]
            for columns in (*itertools.combinations(steady, 2), tuple(steady)):
                yield Look(name, aspect, columns)
    yield from (Look(name, "types") for name in sheets)


def _is_steady(look: Look, trials: Sequence[Trial]) -> bool:
    first, *others = (look.at(trial.outcome) for trial in trials)
    return all(_same(first, other) for other in others)


def kills(
    original: Subject,
    mutant: Subject,
    inputs: Sequence[Input],
    records: list[list[Any]],
    likeliest: Look | None = None,
) -> Iterator[Kill]:
    """Yield what always holds of the original on these rows, and fails on the mutant."""
    ours = _ways(original, inputs, records)
    if any(trial.backend.failures for trial in ours):
        return
    theirs = _ways(mutant, inputs, records)
    shuffles, parts = _shuffles(theirs[0]), parts_of(theirs[0].outcome)
    for look in itertools.chain(filter(None, [likeliest]), _looks(ours, theirs[0].outcome)):
        if (expected := look.at(ours[0].outcome)) is _ABSENT or (
            look.aspect == "raising"
        ) != isinstance(ours[0].outcome, Raised):
            continue
        caught = (not _accepts(expected, look.at(trial.outcome)) for trial in theirs)
        if not any(in_order := [next(caught), next(caught)]) or not _is_steady(look, ours):
            continue
        is_unsorted = look.aspect == "order" and not getattr(parts.get(look.part), "runs", None)
        if is_unsorted and shuffles:
            if all(in_order) and len(set(map(repr, expected.records))) >= ROWS_AGAINST_CHANCE:
                yield Kill(look, expected, False)
        elif all(in_order) and all(caught):
            yield Kill(look, expected, False)
        elif shuffles <= 1:  # the step that chooses gets the rows in the order that they are given
            yield Kill(look, expected, True)
