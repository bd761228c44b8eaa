"""Proved rewrites that do less work."""

import functools
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

from flowlaw.calls import ScriptKeywords, prepare_with_scripts, within_shared_timeout
from flowlaw.checkers.edits.rewrites import Optimizer, is_safe
from flowlaw.checkers.options import Options
from flowlaw.checkers.surveys import tracer
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.rewriting.text import Change, lines_of
from flowlaw.generators.rewriting.traffic import PARTITIONS, Traffic
from flowlaw.programs import Program
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job

_STEPS = {"python_steps": "Python steps", "shuffles": "shuffles", "passes": "passes over tables"}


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


@dataclass(frozen=True, repr=False)
class Rejection(Rewrite):
    """A tempting rewrite that was refuted, or that has no proof."""

    # If it was refuted only because the program fails: a proof for the inputs where that does not.
    where_it_returns: Verdict | None = None

    @property
    def why(self) -> str:
        shown = self.verdict, self.where_it_returns
        return "\n".join(str(verdict) for verdict in shown if verdict is not None)

    def __str__(self) -> str:
        label = "unsafe" if self.verdict.refuted else "not proved"
        label = "hides a failure" if self.where_it_returns is not None else label
        return self._lines(f"{label}: {self.description}", self.why)


@dataclass(frozen=True, repr=False)
class Suggestion(Rewrite):
    work_before: Traffic
    work_after: Traffic
    _function: Callable[[], Callable[..., Any]] = field(compare=False)
    _job: Callable[[], Any] = field(compare=False)
    _inputs: Sequence[Input] = field(compare=False)
    condition: str | None = None  # on the data, without which it may cost time

    records_before = property(lambda self: self.work_before.records)
    records_after = property(lambda self: self.work_after.records)
    fields_before = property(lambda self: self.work_before.fields)
    fields_after = property(lambda self: self.work_after.fields)

    @property
    def saved(self) -> int:
        """How many fewer records of RDDs are shuffled. A projection saves only fields."""
        return self.work_before.records - self.work_after.records

    @cached_property
    def function(self) -> Callable[..., Any]:
        """The rewritten source, to call on real RDDs or DataFrames."""
        return self._function()

    @cached_property
    def program(self) -> Program:
        if not isinstance(job := self._job(), Job):
            raise FlowlawError("a script is no function; write its .source to a file")
        return Program(job, self._inputs, tracer.outline(job, self._inputs, 10))

    def _counts(self) -> str:
        a, b = self.work_before, self.work_after
        pairs = {words: (getattr(a, name), getattr(b, name)) for name, words in _STEPS.items()}
        steps = ", ".join(f"{words} {x} -> {y}" for words, (x, y) in pairs.items() if x != y)
        if not steps and (a.records, a.fields) == (b.records, b.fields):
            return f"columns read in full {a.columns} -> {b.columns}"
        return steps or (
            f"shuffles {a.records:,} -> {b.records:,} records, {a.fields:,} -> {b.fields:,} fields"
        )

    def text(self, explain: bool = False) -> str:
        verdict = self.verdict.explain() if explain else self.verdict
        label = "may be slower" if self.condition else self.rule
        saving = f"it saves time only if {self.condition}" if self.condition else self._counts()
        return self._lines(f"{label}: {self.description}", f"{saving}\n{verdict}")

    def __str__(self) -> str:
        return self.text()


class Rewrites(list[Suggestion]):
    """The suggestions, best first. `rejected` holds the tempting rewrites that are not made.

    `conditional` holds those that are proved, but save time only on some data.
    `untranslated` says why a UDF, or a detour over an RDD, got no rewrite at all.
    """

    def __init__(
        self,
        suggestions: Iterable[Suggestion],
        rejected: Iterable[Rejection],
        shuffled: Traffic,
        measured_on: str,
        untranslated: Iterable[str] = (),
    ) -> None:
        proved = list(suggestions)
        super().__init__(x for x in proved if not x.condition)
        self.conditional = [x for x in proved if x.condition]
        self.rejected, self.shuffled, self.measured_on = list(rejected), shuffled, measured_on
        self.untranslated = list(dict.fromkeys(untranslated))

    def text(self, explain: bool = False) -> str:
        work, aim = self.shuffled, "shuffles less"
        parts = [f"{work.records:,} records are shuffled, on {self.measured_on}"]
        if work.passes:
            parts = [", ".join(f"{words} {getattr(work, name)}" for name, words in _STEPS.items())]
            aim = "does less work"
        parts += [f"{number}. {found.text(explain)}" for number, found in enumerate(self, 1)]
        parts += [found.text(explain) for found in self.conditional]
        parts += [] if self or self.conditional else [f"no proved rewrite {aim}"]
        left = (f"left in Python: {why}" for why in self.untranslated)
        return "\n\n".join([*parts, *map(str, self.rejected), *left])

    def __str__(self) -> str:
        return self.text()


@within_shared_timeout
def rewrites(program: Any, *inputs: Any, **options: Unpack[ScriptKeywords]) -> Rewrites:
    """Return the rewrites of `program` that are proved equivalent and do less work, best first.

    `program` may be the path of a script. Shuffles are measured on the inputs' samples, if any.
    """
    (job,), described, read = prepare_with_scripts([program], inputs, options, ScriptKeywords)
    return find(job, described, read)


def find(job: Job | Script, inputs: Sequence[Input], options: Options) -> Rewrites:
    optimizer = Optimizer(job, inputs, options)
    before, draft, suggestions, rejected = optimizer.traffic, optimizer.draft, [], []
    for checked in optimizer.each():
        found, verdict = checked.candidate, checked.verdict
        changes = tuple(
            replace(change, where=draft.origin(change.where)) for change in checked.source.changes()
        )
        where = next((x for x in changes if x.before), changes[0]).where
        edit = found.rule, "; ".join(found.words), where, changes, found.text, verdict
        if is_safe(checked) and (after := found.traffic):
            function = functools.partial(draft.native, checked.source)
            loaded = functools.partial(draft.loaded, checked.source)
            more = before, after, function, loaded, inputs, found.condition
            suggestions.append(Suggestion(*edit, *more))
        elif not verdict.proved:
            rejected.append(Rejection(*edit, checked.where_it_returns))
    data = [
        f"{len(records):,} {'sampled' if given.samples else 'generated'}"
        for given, records in zip(inputs, optimizer.layout.records, strict=True)
        if not given.plain
    ]
    measured_on = f"{' and '.join(data) or 'its own'} records in {PARTITIONS} partitions"
    return Rewrites(suggestions, rejected, before, measured_on, map(str, optimizer.obstacles))
