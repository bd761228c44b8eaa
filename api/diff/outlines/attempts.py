"""The body of a `try` whose handler lets the job go on.

The body is run to its end, and whatever may fail in it becomes an event, so that both revisions
fail at the same places. A further run then takes it to have failed at any one of them.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from flowlaw.diff.outlines.forms import UNBOUND, State, content, form
from flowlaw.diff.outlines.loops import Getter, Temporary
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.unknowns import Unknown, place


class Failure(Exception):
    """Stands for whatever a step has raised."""

    def __init__(self, label: Term) -> None:
        self.label = label


class Bystander(nullcontext[None]):
    """A `try` that does not let the job go on. It may still meet the failure of an inner one.

    `last` has an item for each variable that its body sets: a getter if a failure leaves it as it
    was, and otherwise None.
    """

    def __init__(self, last: Sequence[Getter | None]) -> None:
        super().__init__()
        self._starts = [content(x) if x else UNBOUND for x in last]

    def variables(self) -> list[Any]:
        return [Temporary() if x is UNBOUND else x for x in self._starts]


class Attempt(Bystander):
    """`reads` give all that the body can reach."""

    def __init__(
        self,
        run: Run,
        is_meant: Callable[[Any], bool],
        last: Sequence[Any],
        reads: Sequence[Getter],
    ) -> None:
        super().__init__(last)
        self._run, self._is_meant = run, is_meant
        self._reads = [x for x in map(content, reads) if type(x) is not Temporary]
        self._state, self._views = State(run).each(self._reads), dict(run.views)

    def __enter__(self) -> None:
        run = self._run
        run.mark_risks()
        run.attempts += 1
        self._events, self._needs = len(run.events), len(run.notes.needs)

    def __exit__(self, *raised: Any) -> None:
        run, error = self._run, raised[1]
        run.mark_risks()
        run.attempts -= 1
        if (error and not self._is_meant(error)) or len(run.events) == self._events:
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


def catches(run: Run, classes: Any) -> Any:
    """Return what a handler of these `classes` is to name, to catch the present error or not."""
    if type(error := sys.exception()) is not Failure:
        return classes
    run.note(term("catches", own := form(run, classes)), changes="nothing")
    is_caught = classes is Exception or classes is BaseException
    return Failure if is_caught or run.ask(place(run), "is of", error.label, own) else ()


def caught(run: Run, error: Any) -> Any:
    return Unknown(error.label, run) if type(error) is Failure else error
