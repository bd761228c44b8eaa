"""Proved rewrites that shuffle less."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

from flowlaw.calls import Keywords, prepare, read_options, within_shared_timeout
from flowlaw.checkers.edits.rewrites import Optimizer, is_safe
from flowlaw.checkers.options import Options
from flowlaw.checkers.surveys import tracer
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.rewriting.text import Change, lines_of
from flowlaw.generators.rewriting.traffic import PARTITIONS, Traffic
from flowlaw.programs import Program
from flowlaw.spec.errors import Location
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job


@dataclass(frozen=True, repr=False)
class Rewrite:
    """An edit to a program's source, and the verdict on the edited source."""

    rule: str
    description: str
    where: Location
    changes: tuple[Change, ...]
    source: str  # the whole file, with the changes made
    verdict: Verdict

    @property
    def before(self) -> str:
        return textwrap.dedent("\n".join(x.before for x in self.changes if x.before))

    @property
    def after(self) -> str:
        return textwrap.dedent("\n".join(x.after for x in self.changes if x.after))

    def _lines(self, heading: str, verdict: str) -> str:
        lines = []
        for change in self.changes:
            lines.append(str(change.where))
            lines += [f"- {line}" for line in lines_of(change.before)]
            lines += [f"+ {line}" for line in lines_of(change.after)]
        return "\n  ".join([heading, *lines, *verdict.splitlines()])

    def __repr__(self) -> str:
        return str(self)


class Rejection(Rewrite):
    """A tempting rewrite that was refuted, or that has no proof."""

    @property
    def why(self) -> str:
        return str(self.verdict)

    def __str__(self) -> str:
        label = "unsafe" if self.verdict.refuted else "not proved"
        return self._lines(f"{label}: {self.description}", self.why)


@dataclass(frozen=True, repr=False)
class Suggestion(Rewrite):
    records_before: int
    records_after: int
    fields_before: int
    fields_after: int
    _job: Job
    _inputs: Sequence[Input] = field(compare=False)

    @property
    def saved(self) -> int:
        """How many fewer records are shuffled. A projection saves only fields."""
        return self.records_before - self.records_after

    @property
    def function(self) -> Callable[..., Any]:
        """The rewritten source, to call on real RDDs."""
        return self._job.native

    @cached_property
    def program(self) -> Program:
        return Program(self._job, self._inputs, tracer.outline(self._job, self._inputs, 10))

    def text(self, explain: bool = False) -> str:
        counts = (
            f"shuffles {self.records_before:,} -> {self.records_after:,} records, "
            f"{self.fields_before:,} -> {self.fields_after:,} fields"
        )
        verdict = self.verdict.explain() if explain else self.verdict
        return self._lines(f"{self.rule}: {self.description}", f"{counts}\n{verdict}")

    def __str__(self) -> str:
        return self.text()


class Rewrites(list[Suggestion]):
    """The suggestions, best first. `rejected` holds the tempting rewrites that are not made."""

    def __init__(
        self,
        suggestions: Iterable[Suggestion],
        rejected: Iterable[Rejection],
        shuffled: Traffic,
        measured_on: str,
    ) -> None:
        super().__init__(suggestions)
        self.rejected, self.shuffled, self.measured_on = list(rejected), shuffled, measured_on

    def text(self, explain: bool = False) -> str:
        parts = [f"{self.shuffled.records:,} records are shuffled, on {self.measured_on}"]
        parts += [f"{number}. {found.text(explain)}" for number, found in enumerate(self, 1)]
        parts += [] if self else ["no proved rewrite shuffles less"]
        return "\n\n".join([*parts, *map(str, self.rejected)])

    def __str__(self) -> str:
        return self.text()


@within_shared_timeout
def rewrites(program: Any, *inputs: Any, **options: Unpack[Keywords]) -> Rewrites:
    """Return the rewrites of `program` that are proved equivalent and shuffle less, best first.

    Shuffles are measured on the inputs' samples, if they have any.
    """
    (job,), described = prepare([program], inputs, options)
    return find(job, described, read_options(options))


def find(job: Job, inputs: Sequence[Input], options: Options) -> Rewrites:
    optimizer = Optimizer(job, inputs, options)
    before, suggestions, rejected = optimizer.traffic, [], []
    for checked in optimizer.each():
        found, verdict = checked.candidate, checked.verdict
        changes = tuple(
            replace(change, where=optimizer.origin(change.where))
            for change in checked.source.changes()
        )
        where = next((x for x in changes if x.before), changes[0]).where
        edit = found.rule, "; ".join(found.words), where, changes, found.text, verdict
        if is_safe(checked) and (after := found.traffic):
            counts = before.records, after.records, before.fields, after.fields
            suggestions.append(Suggestion(*edit, *counts, checked.job, inputs))
        elif not verdict.proved:
            rejected.append(Rejection(*edit))
    data = [
        f"{len(records):,} {'sampled' if given.samples else 'generated'}"
        for given, records in zip(inputs, optimizer.layout.records, strict=True)
        if not given.plain
    ]
    measured_on = f"{' and '.join(data) or 'its own'} records in {PARTITIONS} partitions"
    return Rewrites(suggestions, rejected, before, measured_on)
