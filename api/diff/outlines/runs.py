"""Runs both revisions on tables and arguments of which nothing is known, and compares them.

A job is run for each answer to what it asks of an unknown. Where a run cannot go on, that part of
the source is skipped from then on: both revisions must get to the same code, with the same values.
So two jobs with the same outlines agree on every schema, and in every environment.
"""

import builtins
import itertools
from collections.abc import Sequence
from typing import Any

from flowlaw.diff.outlines import libraries
from flowlaw.diff.outlines.attempts import Failure
from flowlaw.diff.outlines.forms import Former, form
from flowlaw.diff.outlines.frames.tables import Table
from flowlaw.diff.outlines.hooks import Hooks
from flowlaw.diff.outlines.programs import Program
from flowlaw.diff.outlines.syntax.rewriting import HOOKS
from flowlaw.diff.outlines.terms import Term
from flowlaw.diff.outlines.traces import Eventful, Run
from flowlaw.spec.errors import Refused

MOST_RUNS = 256
_OUTPUTS = ("write", "show", "display")
_PLATFORM = "spark sc sqlContext dbutils display displayHTML _magic exit quit".split()


class _Hindered(Exception):
    """Its argument tells whether a further part is now skipped."""


class _Result(Former):
    """Of a DataFrame that a job returns, only the rows and columns count."""

    def table(self, table: Table) -> Any:
        table.compute()
        return table.form


def are_alike(programs: Sequence[Program]) -> bool:
    """Return whether the later does what the earlier does, on each schema that suits that."""
    pending: list[dict[Term, bool]] = [{}]
    has_learnt = False  # of a part that runs must take in another way
    for _ in range(MOST_RUNS):
        known = len(answers := pending.pop())
        try:
            old, new = _outlines(programs, answers)
        except _Hindered as hindrance:
            if not hindrance.args[0]:
                return False
            pending, has_learnt = [answers], True  # until both have met what lies on this way
            continue
        if not (has_learnt or old.covers(new)):
            a, b = (x.modules for x in programs)
            if not (has_learnt := old.opens_a_try(new) or any([a.mirror(b), b.mirror(a)])):
                return False
        if has_learnt:  # the questions are now others
            pending, has_learnt = [{}], False
            continue
        asked = list(answers.items())
        pending += (dict([*asked[:i], (asked[i][0], True)]) for i in range(known, len(asked)))
        if not pending:
            return all(program.modules.has_met_the_changes for program in programs)
    return False


def _outlines(
    programs: Sequence[Program], answers: dict[Term, bool]
) -> "tuple[_Outline, _Outline]":
    first = (old := _Outline(programs[0], answers, None)).run
    if first.texts or first.notes.doubts & first.notes.needs.columns:
        old = _Outline(programs[0], answers, first)  # with what it learnt too late
    return old, _Outline(programs[1], answers, first)


def _lines(run: Run) -> list[Any]:
    """Return what it has printed between each two events, in whatever portions."""
    found = []
    for where, portions in itertools.groupby(run.printed, lambda x: x[0]):
        parts = (x for _, portion in portions for x in portion)
        for is_known, own in itertools.groupby(parts, lambda x: type(x) is str):
            each = list(own)
            found.append((where, "".join(each) if is_known else each))
    return found


class _Outline:
    def __init__(self, program: Program, answers: dict[Term, bool], first: Run | None) -> None:
        self.run = run = program.new_run(answers, first)
        hooks, self.has_value, self._program = Hooks(run), False, program
        given = {name: libraries.Library(f"builtins.{name}", run) for name in _PLATFORM}
        vars(builtins).update(given, **{HOOKS: hooks})
        try:
            self.result = self._outcome(program, hooks)
            run.look_again()
            for place in run.rounds:  # it has left that loop, so it counts which item came first
                raise Eventful(*place)
        except (Refused, Exception) as error:
            raise _Hindered(program.learn(hooks.failure or error)) from None
        program.may_read_files |= run.may_read_files
        program.spellings |= run.notes.spellings

    def _outcome(self, program: Program, hooks: Hooks) -> Any:
        try:
            value, state = program.called(self.run)
        except (Exception, SystemExit) as error:
            if hooks.failure or not hooks.is_meant(error):
                raise
            given = () if type(error) is Failure else error.args
            return "raises", type(error).__name__, form(self.run, given)
        if hooks.failure:
            raise hooks.failure
        self.has_value = value is not None and not program.is_part
        return (Former if program.is_part or self.run.is_wrapped else _Result)(self.run).each(
            (value, state)
        )

    def _is_private(self, view: str) -> bool:
        """Return whether a temporary view only serves the job's own result."""
        has_a_result = self.has_value or any(x.op in _OUTPUTS for x in self.run.events)
        is_last = has_a_result and not self.run.commands
        return is_last and view in self.run.read_views and not self._program.may_share(view)

    def opens_a_try(self, new: "_Outline") -> bool:
        """If they first differ at a `try` that was taken as written, have later runs follow it."""
        pairs = itertools.zip_longest(self.run.events, new.run.events)
        at = next((i for i, (x, y) in enumerate(pairs) if x is not y), -1)
        return any([x._program.modules.open(x.run.pieces.get(at)) for x in (self, new)])

    def covers(self, new: "_Outline") -> bool:
        a, b = self.run, new.run
        return (
            (self.result, a.events, a.actions) == (new.result, b.events, b.actions)
            and (self.has_value or _lines(a) == _lines(b))
            and (a.sessions == b.sessions or len({*a.sessions, *b.sessions}) == 1)
            and all(a.views[x].form is b.views[x].form for x in a.views.keys() & b.views)
            and all(map(self._is_private, a.views.keys() - b.views))
            and all(map(new._is_private, b.views.keys() - a.views))
            and not (b.added and b.added.may_be_stale)
            and a.names | b.names <= a.texts
            and not any(b.notes.needs.beyond(a.notes.needs))
        )
