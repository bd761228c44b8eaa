"""Counterexamples in words."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from flowlaw.checkers.driver import blame, tabulation
from flowlaw.checkers.driver.abridgement import abridged, clipped, contrasted
from flowlaw.checkers.driver.script_order import misplaced
from flowlaw.checkers.driver.subjects import Subject, Trial
from flowlaw.checkers.verdict import Counterexample
from flowlaw.semantics.outcomes.comparison import Comparison, Raised, Rows, to_python
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.sandbox import transportable
from flowlaw.semantics.scripts.recorder import PRINTED
from flowlaw.semantics.scripts.values import Shown
from flowlaw.spec.inputs.descriptions import Input


@contextmanager
def long_numbers() -> Iterator[None]:
    """Lift Python's limit on the digits of an int, which a result may well pass."""
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        yield
    finally:
        sys.set_int_max_str_digits(limit)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def columns(rows: Sequence[tuple[str, Any]]) -> list[str]:
    labels, outcomes = zip(*rows, strict=True)
    width = min(max(map(len, labels)), 70)
    texts = contrasted(*outcomes) if len(outcomes) == 2 else map(abridged, outcomes)
    return [f"  {label:{width}}  ->  {text}" for label, text in zip(labels, texts, strict=True)]


def input_lines(subject: Subject, inputs: Sequence[Input], layout: Layout) -> list[str]:
    size = sum(
        len(records) for x, records in zip(inputs, layout.records, strict=True) if not x.plain
    )
    lines = [f"  {subject.input_name(i)} = {_parts(x, layout[i])}" for i, x in enumerate(inputs)]
    return [f"on {counted(size, 'record')}:", *lines]


def _parts(given: Input, partitions: Sequence[Sequence[Any]]) -> str:
    if given.plain:
        return abridged(partitions[0][0])
    text = " ".join(map(repr, partitions))
    return text if text == clipped(text) else clipped(" ".join(map(abridged, partitions)))


def row_changes(a: Any, b: Any, owner: str, comparison: Comparison) -> list[str]:
    """Return the rows that `b`, the outcome of `owner`, lacks and has in excess."""
    if not (isinstance(a, Rows) and isinstance(b, Rows)):
        return []
    missing, extra = comparison.unmatched(a.records, b.records)
    if not missing and not extra:
        return ["the rows are the same, but not their order"]
    texts = contrasted(Rows(missing), Rows(extra))
    changes = zip(("missing from", "extra in"), (missing, extra), texts, strict=True)
    return [f"{label} {owner}: {text}" for label, rows, text in changes if rows]


def _differing_outputs(a: Trial, b: Trial, comparison: Comparison) -> tuple[Any, Any]:
    """Return two outcomes, and of scripts only the lines in which they differ."""
    ours, theirs = a.outputs, b.outputs
    if ours is None or theirs is None:
        return a.outcome, b.outcome
    for name in ours.keys() & theirs.keys():
        x, y = ours.pop(name), theirs.pop(name)
        if not comparison.same(x, y):
            only_x, only_y = comparison.unmatched(x.records, y.records)
            ours[name], theirs[name] = (Rows(only_x), Rows(only_y)) if only_x or only_y else (x, y)
    if not (ours or theirs) and (pair := misplaced(a, b)):
        name, *lines = pair
        ours, theirs = (
            {name: Rows([x for x in (t.outputs or {})[name].records if x in lines])} for t in (a, b)
        )
    if ours.keys() == theirs.keys() == {PRINTED}:
        return ours[PRINTED], theirs[PRINTED]
    return dict(sorted(ours.items())), dict(sorted(theirs.items()))


def _first_line(outcome: Any) -> Any:
    """Return the first line of what `_differing_outputs` gives for a script, or None."""
    outputs = outcome.values() if isinstance(outcome, dict) else [outcome]
    lines = (line for rows in outputs if isinstance(rows, Rows) for line in rows.records[:1])
    return next((line for line in lines if isinstance(line, Shown)), None)


def differences(names: Sequence[str], a: Trial, b: Trial, comparison: Comparison) -> list[str]:
    outcomes = _differing_outputs(a, b, comparison)
    table = columns(list(zip(names, outcomes, strict=True)))
    return [*table, *row_changes(*outcomes, names[1], comparison)]


def counterexample(
    kind: str, inputs: Sequence[Input], trials: Sequence[Trial], **details: Any
) -> Counterexample:
    records = zip(inputs, trials[0].layout.records, strict=True)
    outcomes = [
        t.outcome.error if isinstance(t.outcome, Raised) else to_python(t.outcome) for t in trials
    ]
    return Counterexample(
        kind,
        [some[0] if given.plain else some for given, some in records],
        [trial.layout for trial in trials],
        list(map(transportable, outcomes)),
        **details,
    )


def layout_dependence(
    inputs: Sequence[Input], a: Trial, b: Trial, comparison: Comparison
) -> tuple[str, Counterexample]:
    is_of_queries = a.backend.queries and not a.backend.actions
    if (
        any(x.table for x in inputs)
        or is_of_queries
        or tabulation.parts_at_a_table(a, b, comparison)
    ):
        names = "in this order", "in another order or split"
        lines = tabulation.input_lines((a, b), inputs) + tabulation.outcome_lines(
            names, (a, b), comparison
        )
        where, law = tabulation.open_choice(a, b)
        found = counterexample("layout", inputs, (a, b), where=where, law=law, story=tuple(lines))
        return f"{a.subject.name} depends on partitioning", found

    def label(layout: Layout) -> str:
        names = [f"{a.subject.input_name(i)} = " * (len(inputs) > 1) for i in range(len(inputs))]
        parts = "; ".join(
            name + _parts(x, p) for name, x, p in zip(names, inputs, layout, strict=True)
        )
        return (parts or "the program's own data") + " (another arrival order)" * bool(
            layout.schedule
        )

    size = sum(len(r) for x, r in zip(inputs, a.layout.records, strict=True) if not x.plain)
    ours, theirs = _differing_outputs(a, b, comparison)
    table = columns([(label(a.layout), ours), (label(b.layout), theirs)])
    story = f"the same {counted(size, 'record') if inputs else 'job'} in two layouts:", *table
    actions = getattr(_first_line(ours) or _first_line(theirs), "actions", None)
    where, law = blame.sensitive_step(a, b, comparison.same, actions)
    found = counterexample(
        "layout", inputs, (a, b), where=where, law=law and clipped(law), story=story
    )
    return f"{a.subject.name} depends on partitioning", found
