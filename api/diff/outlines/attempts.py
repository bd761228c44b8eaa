"""The body of a `try` whose handler lets the job go on, or has effects.

The body is run to its end, and whatever may fail in it becomes an event, so that both revisions
fail at the same places. A further run then takes it to have failed at any one of them.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from flowlaw.diff.outlines.forms import UNBOUND, State, content, form
from flowlaw.diff.outlines.frames.stand_ins import Frame, as_frame
from flowlaw.diff.outlines.loops import Getter, Quiet, Temporary
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.unknowns import Unknown, place, result_of


class Failure(Exception):
    """Stands for whatever a step has raised."""

    def __init__(self, label: Term) -> None:
        self.label = label


class Attempt:
    """`variables` give what the body sets, and `reads` all that it can reach.

    One that is not `is_open` lets no failure pass, but may still meet that of an inner one.
    """

    def __init__(
        self,
        run: Run,
        is_open: bool,
        sorts_errors: bool,
        is_meant: Callable[[Any], bool],
        variables: Sequence[Getter],
        reads: Sequence[Getter],
    ) -> None:
        self._run, self._is_open, self._is_meant = run, is_open, is_meant
        self._variables, self._sorts = variables, is_open and sorts_errors
        self._histories: list[list[tuple[Any, Any]]] = [[(None, content(x))] for x in variables]
        self._reads = [x for x in map(content, reads) if is_open and type(x) is not Temporary]
        self._state, self._views = State(run).each(self._reads), dict(run.views)

    def __enter__(self) -> None:
        run = self._run
        run.mark_risks()
        run.attempts += self._is_open
        run.sorters += self._sorts
        self._events, self._needs = len(run.events), len(run.notes.needs)

    def _progress(self) -> tuple[int, frozenset[Term]]:
        return len(self._run.events), self._run.notes.needs.since(self._run.marked)

    def look(self) -> None:
        """Note how far the body has come when a variable gets a new value."""
        for history, value in zip(self._histories, map(content, self._variables), strict=True):
            if value is not history[-1][1]:
                history.append((self._progress(), value))

    def __exit__(self, _cls: Any, error: Any, _traceback: Any) -> None:
        run, self._end = self._run, self._progress()
        run.mark_risks()
        run.attempts -= self._is_open
        run.sorters -= self._sorts
        may_have_failed = self._is_open and len(run.events) > self._events
        if not may_have_failed or (error and not self._is_meant(error)):
            return
        label = term("@failure", len(run.events), run.attempts)
        if run.ask(place(run), label):
            if State(run).each(self._reads) != self._state:
                give_up()  # it is not known how far it has come with them
            if any(run.views.get(x) is not self._views.get(x) for x in run.views | self._views):
                run.views.clear()
                run.has_other_views = True
            run.notes.needs.confine(self._needs, label)
            run.marked = len(run.notes.needs)
            raise Failure(label)

    def variables(self) -> list[Any]:
        """Return what they hold after a failure."""
        return [self._after(history) for history in self._histories]

    def _after(self, history: list[tuple[Any, Any]]) -> Any:
        steps = [x for x in history if x[0] != self._end]  # nothing can fail after the others
        if not self._is_open or any(x is UNBOUND or type(x) is Temporary for _, x in steps):
            return Temporary()
        if len(steps) == 1:
            return steps[0][1]
        former, (places, values) = Quiet(self._run), zip(*steps, strict=True)
        label = term("@so far", len(self._run.events), places, former.each(values))
        found = result_of(former, label)
        return as_frame(found) if {*map(type, values)} == {Frame} else found


def catches(run: Run, classes: Any) -> Any:
    """Return what a handler of these `classes` is to name, to catch the present error or not."""
    if type(error := sys.exception()) is not Failure:
        return classes
    run.note(term("catches", form(run, classes)), changes="nothing")
    is_caught = classes is Exception or classes is BaseException
    if is_caught or run.ask(place(run), "is of", error.label, form(run, classes)):
        return Failure
    return ()


def caught(run: Run, error: Any) -> Any:
    return Unknown(error.label, run) if type(error) is Failure else error
