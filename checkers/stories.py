"""Counterexamples in words."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from flowlaw.checkers import blame
from flowlaw.checkers.subjects import Subject, Trial
from flowlaw.checkers.verdict import Counterexample
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import Comparison, Raised, Rows, to_python
from flowlaw.semantics.sandbox import transportable
from flowlaw.spec.inputs import Input

WIDEST = 300


@contextmanager
def long_numbers() -> Iterator[None]:
    """Lift Python's limit on the digits of an int, which a result may well pass."""
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        yield
    finally:
        sys.set_int_max_str_digits(limit)


def clipped(text: str) -> str:
    return text if len(text) <= WIDEST else f"{text[: WIDEST - 60]} ... {text[-55:]}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def shown(outcome: Any) -> str:
    if isinstance(outcome, Rows):
        return clipped(", ".join(map(repr, outcome.records))) or "no rows"
    return clipped(repr(outcome))


def columns(rows: Sequence[tuple[str, Any]]) -> list[str]:
    width = min(max(len(label) for label, _ in rows), 70)
    return [f"  {label:{width}}  ->  {shown(outcome)}" for label, outcome in rows]


def input_lines(subject: Subject, inputs: Sequence[Input], layout: Layout) -> list[str]:
    size = sum(
        len(records) for x, records in zip(inputs, layout.records, strict=True) if not x.plain
    )
    lines = [f"  {subject.input_name(i)} = {_parts(x, layout[i])}" for i, x in enumerate(inputs)]
    return [f"on {counted(size, 'record')}:", *lines]


def _parts(given: Input, partitions: Sequence[Sequence[Any]]) -> str:
    return clipped(repr(partitions[0][0]) if given.plain else " ".join(map(repr, partitions)))


def row_changes(a: Any, b: Any, owner: str, comparison: Comparison) -> list[str]:
    """Return the rows that `b`, the outcome of `owner`, lacks and has in excess."""
    if not (isinstance(a, Rows) and isinstance(b, Rows)):
        return []
    missing, extra = comparison.unmatched(a.records, b.records)
    if not missing and not extra:
        return ["the rows are the same, but not their order"]
    changes = (("missing from", missing), ("extra in", extra))
    return [f"{label} {owner}: {shown(Rows(rows))}" for label, rows in changes if rows]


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
    inputs: Sequence[Input], a: Trial, b: Trial, same: blame.Same
) -> tuple[str, Counterexample]:
    def label(layout: Layout) -> str:
        names = [f"{a.subject.input_name(i)} = " * (len(inputs) > 1) for i in range(len(inputs))]
        parts = "; ".join(
            name + _parts(x, p) for name, x, p in zip(names, inputs, layout, strict=True)
        )
        return (parts or "the program's own data") + " (another arrival order)" * bool(
            layout.schedule
        )

    size = sum(len(r) for x, r in zip(inputs, a.layout.records, strict=True) if not x.plain)
    table = columns([(label(trial.layout), trial.outcome) for trial in (a, b)])
    story = f"the same {counted(size, 'record') if inputs else 'job'} in two layouts:", *table
    where, law = blame.sensitive_step(a, b, same)
    found = counterexample(
        "layout", inputs, (a, b), where=where, law=law and clipped(law), story=story
    )
    return f"{a.subject.name} depends on partitioning", found
