"""All that one run of a job has done, asked and relied on."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from flowlaw.diff.outlines.excerpts import Excerpt
from flowlaw.diff.outlines.frames.scopes import Notes
from flowlaw.diff.outlines.frames.tables import Table
from flowlaw.diff.outlines.sources import Source
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.spec.errors import Refused

MOST_EVENTS = 2000
MOST_QUESTIONS = 3  # at one place. More would come from a loop, and double the runs each round


class Shared(Refused):
    """A library gets what this place has made."""

    def __init__(self, file: str, line: int) -> None:
        super().__init__("a library may change it")
        self.file, self.line = file, line


@dataclass
class Watch:
    """Skipped code may keep what it was handed, and see later changes to it."""

    look: Callable[[], Any]
    seen: Any


@dataclass
class Run:
    answers: dict[Term, bool]  # to what the job asks. A new question gets a no
    sources: dict[str, Source]
    skipped: dict[str, Excerpt]  # the files that count as libraries
    is_own: Callable[[int, str], bool]  # whether an import is of the user's code
    notes: Notes
    likely: set[Term]  # the unknowns that the old revision was seen to give to `col`
    events: list[Term] = field(default_factory=list)  # what it shows, writes and skips
    epoch: int = 0  # how many of those may have changed anything
    settings: int = 0  # and how many may have changed Spark's settings
    printed: list[Any] = field(default_factory=list)
    views: dict[str, Table] = field(default_factory=dict)
    actions: set[Term] = field(default_factory=set)  # each may raise, which may be its purpose
    sessions: list[Any] = field(default_factory=list)  # which one it has used each time
    texts: set[Term] = field(default_factory=set)  # the unknowns that it has given to `col`
    names: set[Term] = field(default_factory=set)  # and those that it has taken for a text
    optional: set[Term] = field(default_factory=set)  # the parameters that have a default
    imports: dict[str, int] = field(default_factory=dict)  # the epoch of each library's first
    kept: list[Term] = field(default_factory=list)  # so that their ids last
    watches: list[Watch] = field(default_factory=list)
    classes: dict[type, Any] = field(default_factory=dict)  # the excerpt of each of the user's
    makers: dict[int, tuple[Any, str, int]] = field(default_factory=dict)  # of each list, by id
    may_read_files: bool = False
    has_other_views: bool = False  # skipped code may have made some, which may read ours
    _asked: set[Term] = field(default_factory=set)
    _places: Counter[Hashable] = field(default_factory=Counter)

    def need(self, *what: Any) -> None:
        """Note a step that may raise. The new revision may take it only if the old one does."""
        self.notes.needs.add(term("@lookup", *what))

    def ask(self, place: Hashable, *words: Any) -> bool:
        question = term("@question", *words)
        self._places[place] += question not in self._asked
        self._asked.add(question)
        if self._places[place] > MOST_QUESTIONS:
            give_up()
        return self.answers.setdefault(question, False)

    def note(self, event: Term, *, changes: bool) -> None:
        if len(self.events) > MOST_EVENTS:
            give_up()
        self.events.append(event)
        self.epoch += changes

    def look_again(self) -> None:
        for number, watch in enumerate(self.watches):
            if (now := watch.look()) != watch.seen:
                watch.seen = now
                self.note(term("changed", number, now), changes=True)
