"""All that one run of a job has done, asked and relied on."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from flowlaw.diff.outlines.frames.schemas import Columns
from flowlaw.diff.outlines.frames.scopes import Notes
from flowlaw.diff.outlines.frames.tables import Table
from flowlaw.diff.outlines.syntax.excerpts import Excerpt
from flowlaw.diff.outlines.syntax.sources import Source
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.diff.outlines.traits import Trait
from flowlaw.spec.errors import Refused

MOST_EVENTS = 2000


class Crowded(Refused):
    def __init__(self) -> None:
        super().__init__("it asks too many questions")


class Eventful(Refused):
    """The loop at this place does more than compute."""

    def __init__(self, file: str, line: int) -> None:
        super().__init__("it has effects")
        self.file, self.line = file, line


class Shared(Refused):
    """A library gets what this place has made."""

    def __init__(self, file: str, line: int) -> None:
        super().__init__("a library may change it")
        self.file, self.line = file, line


class Imported(Refused):
    """Code that is not followed imports the user's file with this `ending`."""

    def __init__(self, ending: str) -> None:
        super().__init__("it may change that module")
        self.ending = ending


class Doubted(Refused):
    """The job asks what this parameter is, so its annotation is not taken at its word."""

    def __init__(self, label: str) -> None:
        super().__init__("it may be of another class")
        self.label = label


@dataclass
class Watch:
    """Skipped code may keep what it was handed, and see later changes to it."""

    look: Callable[[], Any]
    seen: Any


@dataclass
class AddedCaches:
    """A cache makes no difference, unless a table is read while that may be out of date."""

    since: dict[int, int] = field(default_factory=dict)  # the epoch of each, by its frame's id
    may_be_stale: bool = False

    def use(self, table: Table, epoch: int) -> None:
        is_spelled_out = all(x.args[0].args[:1] == ("rows",) for x in table.sources)
        self.may_be_stale |= not is_spelled_out and epoch > min(self.since.values(), default=epoch)


@dataclass
class Run:
    answers: dict[Term, bool]  # to what the job asks. A new question gets a no
    sources: dict[str, Source]
    skipped: dict[str, Excerpt]  # the files that count as libraries
    is_own: Callable[[int, str], bool]  # whether an import is of the user's code
    notes: Notes
    likely: set[Term]  # the unknowns that the old revision was seen to give to `col`
    most_questions: int  # at one place. More come from a loop, and double the runs each round
    events: list[Term] = field(default_factory=list)  # what it shows, writes and skips
    epoch: int = 0  # how many of those may have changed anything
    steps: int = 0  # and how many may have changed more than tables
    settings: int = 0  # and how many may have changed Spark's settings
    printed: list[Any] = field(default_factory=list)
    views: dict[str, Table] = field(default_factory=dict)
    read_views: set[str] = field(default_factory=set)
    actions: set[Term] = field(default_factory=set)  # each may raise, which may be its purpose
    sessions: list[Any] = field(default_factory=list)  # which one it has used each time
    texts: set[Term] = field(default_factory=set)  # the unknowns that it has given to `col`
    names: set[Term] = field(default_factory=set)  # and those that it has taken for a text
    tested: set[Term] = field(default_factory=set)  # by an `if`, which takes no Column
    optional: set[Term] = field(default_factory=set)  # the parameters that have a default
    believed: dict[int, str] = field(default_factory=dict)  # the parameters of Columns, by id
    commands: dict[str, Any] = field(default_factory=dict)  # the functions that click may call
    imports: dict[str, int] = field(default_factory=dict)  # the epoch of each library's first
    kept: list[Any] = field(default_factory=list)  # so that their ids last
    watches: list[Watch] = field(default_factory=list)
    classes: dict[type, Any] = field(default_factory=dict)  # the excerpt of each of the user's
    makers: dict[int, tuple[Any, str, int]] = field(default_factory=dict)  # of each list, by id
    pieces: dict[int, tuple[str, int]] = field(default_factory=dict)  # the place of each event's
    clocks: Counter[Any] = field(default_factory=Counter)  # how often it has asked the time
    callee: str = ""  # the function of Spark's that it is in, other than an operator
    columns: dict[str, Columns] = field(default_factory=dict)  # of the declared tables
    has_enums: bool = False  # a text may then be one, which an f-string shows in another way
    decorators: list[bool] = field(default_factory=list)  # whether each may catch a failure
    rounds: list[Any] = field(default_factory=list)  # the place of each quiet loop that it is in
    attempts: int = 0  # the bodies of `try` that it is in
    sorters: int = 0  # those of them whose handlers may mind the class of an error
    marked: int = 0  # the needs that are no longer to become an event
    is_wrapped: bool = False  # a decorator may go on with its result
    has_cached: bool = False
    added: AddedCaches | None = None  # if the old revision has no cache
    may_read_files: bool = False
    has_other_views: bool = False  # skipped code may have made some, which may read ours
    _asked: set[Term] = field(default_factory=set)
    _places: Counter[Hashable] = field(default_factory=Counter)

    def need(self, *what: Any) -> None:
        """Note a step that may raise. The new revision may take it only if the old one does."""
        if not self.sorters:
            self.notes.needs.note(*what)
        elif term("@lookup", *what) not in self.notes.needs:
            self.mark_risks()  # its error is of another class than theirs
            self.notes.needs.note(*what)
            self.mark_risks()

    def skipped_as(self, level: int, name: str) -> Excerpt:
        """Return the code that an import of the user's gets, which no run may have followed."""
        ending = give_up() if level else f"/{name.replace('.', '/')}.py"
        found = [code for file, code in self.skipped.items() if file.endswith(ending)]
        if len(found) != 1:
            raise Imported(ending)
        return found[0]

    def act(self, action: Term) -> None:
        if self.attempts:
            self.note(action, changes="nothing")
        self.actions.add(action)

    @property
    def effects(self) -> Any:
        counts = (
            len(self.events),
            len(self.printed),
            len(self.actions),
            self.added and len(self.added.since),
        )
        return counts, self.clocks.total(), self.notes.uses.total(), [*map(id, self.views.values())]

    def mark_risks(self) -> None:
        """Inside a `try`, it counts where the job may fail."""
        if self.attempts and (risks := self.notes.needs.since(self.marked)):
            self.events.append(term("may fail", risks))
        self.marked = len(self.notes.needs)

    def ask(self, place: Hashable, *words: Any) -> bool:
        question = term("@question", *words)
        self._places[place] += question not in self._asked
        self._asked.add(question)
        if self._places[place] > self.most_questions:
            raise Crowded
        return self.answers.setdefault(question, False)

    def equals(self, place: Hashable, subject: Any, constant: str | int) -> bool:
        """A value equals at most one constant, whichever revision has asked."""
        held = (x.args for x, answer in self.answers.items() if answer)
        known = next((x[2] for x in held if x[:2] == ("equals", subject)), None)
        if known in (None, repr(constant)):
            return self.ask(place, "equals", subject, repr(constant))
        return False

    def inspect(self, value: Any) -> None:
        if id(value) in self.believed:
            raise Doubted(self.believed[id(value)])

    def note(self, event: Term, *, changes: Literal["nothing", "tables", "anything"]) -> None:
        if len(self.events) > MOST_EVENTS:
            give_up()
        self.mark_risks()
        self.events.append(event)
        self.epoch += changes != "nothing"
        self.steps += changes == "anything"

    def moment(self, unknowns: Iterable[Any]) -> int | None:
        """Return all that may have changed what these unknowns hold."""
        each = [x._traits for x in unknowns if Trait.FROZEN not in x._traits]
        if not each:
            return None
        return self.steps if all(Trait.DATA in x for x in each) else -self.epoch

    def look_again(self) -> None:
        for number, watch in enumerate(self.watches):
            if (now := watch.look()) != watch.seen:
                watch.seen = now
                self.note(term("changed", number, now), changes="anything")
