"""The tables and folders of one run: what was given, what was read, and what was written."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from flowlaw.spec.analysis import combination
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.errors import FlowlawError, Location, caller_location
from flowlaw.spec.relations.datatypes import DATE, TIMESTAMP, DataType
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import IN_CHECK, refuse
from flowlaw.spec.relations.nodes import Relation
from flowlaw.spec.relations.settings import Settings

# For each copy of a project its real folder. Paths made from `__file__` mean one place in both.
COPIES: dict[str, str] = {}
OVERLOOKED: set[str] = set()  # options and formats of readers, in a search that can only refute
FED = "handed over to a model"  # the mode of an output that does not replace what a job shows
TEXTS = ("csv", "json", "text")  # the formats that do not keep all values


def original(path: str) -> str:
    copy = next((x for x in COPIES if f"{path}/".startswith(f"{x}/")), None)
    return COPIES[copy] + path.removeprefix(copy) if copy else path


def with_originals(text: str) -> str:
    for copy, real in COPIES.items():
        text = text.replace(copy, real)
    return text


def spelled(path: str) -> str:
    path = original(re.sub(r"^file:(//)?", "", path))
    return path.rstrip("/") if "://" in path else posixpath.normpath(path)


def key_of(name: str) -> str:
    """Return the spelling by which the names of tables and paths are compared."""
    if "/" in (key := spelled(name)):
        return key
    return key.lower().replace("`", "").removeprefix("spark_catalog.").removeprefix("default.")


class Source(NamedTuple):
    """What a program says about something that it reads."""

    name: str
    format: str = "table"
    schema: DataType | None = None
    options: tuple[tuple[str, str], ...] = ()
    more_paths: tuple[str, ...] = ()
    clock: tuple[str, ...] = ()  # the session's settings by which its times are parsed

    @property
    def manner(self) -> tuple[Any, ...]:
        """The name, and all that decides the rows except for the columns."""
        options = {name: value for name, value in self.options if name not in OVERLOOKED}
        format = {"delta": "table"}.get(self.format, self.format)
        if format in OVERLOOKED:  # any that keeps its columns' types, or a topic however it is read
            format, options = "table", {} if format == "kafka" else options
        is_typed = bool(options.pop("inferschema", self.schema)) or format != "csv"
        return key_of(self.name), format, is_typed, *options.items(), *self.clock

    def under(self, settings: Settings) -> "Source":
        kinds = set(self.schema.within()) if self.schema else set()
        is_inferred = not self.schema and (
            self.format == "json" or "inferschema" in dict(self.options)
        )
        if self.format not in ("csv", "json") or not (is_inferred or kinds & {DATE, TIMESTAMP}):
            return self
        zone = [settings.usual_zone] * (settings.usual_zone != "UTC")
        return self._replace(clock=(*zone, *["legacy"] * settings.has_old_times))


def require_alike(ours: set[tuple[Any, ...]], theirs: set[tuple[Any, ...]]) -> None:
    """An input is the rows that a reading gives, so it cannot tell how two manners relate."""
    shared = {manner[0] for manner in ours} & {manner[0] for manner in theirs}
    if names := sorted(shared & {manner[0] for manner in ours ^ theirs}):
        raise FlowlawError(
            f"the two programs read {names[0]} with different options, settings or columns, "
            "and a check does not compare ways of reading"
        )


@dataclass
class Stored:
    content: Frame | None  # None after a change to rows that nobody gave
    format: str | None = None  # None where it was given
    partitioning: tuple[str, ...] = ()
    options: tuple[tuple[str, str], ...] = ()
    checks: tuple[tuple[Expr, str], ...] = ()  # the constraints of CREATE TABLE, with their texts
    lengths: dict[str, int] = field(default_factory=dict)  # of its columns that are a VARCHAR
    is_altered: bool = False  # its files give back other rows than `content`, in unknown ways
    is_partial: bool = False  # `content` was added to rows that nobody gave
    source: Source | None = None  # the reading that made an input of it
    readers: list[Frame] = field(default_factory=list)


class Write(NamedTuple):
    target: str
    mode: str
    details: tuple[str, ...]
    frame: Frame
    only_adds: bool = False  # to a target that is sure to exist

    @property
    def title(self) -> str:
        return f"{self.target} ({', '.join((self.mode, *self.details))})"


Merge = Callable[[list[Write]], list[Write] | None]  # gives the net effect of a target's writes


class Addition(str):
    """The title of a write that has no effect unless it has rows."""


def with_effect(tables: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x for name, x in tables.items() if x.records or type(name) is not Addition}


class Store:
    def __init__(self) -> None:
        self.serials = itertools.count()
        self.origins: dict[object, int] = {}
        self.held: dict[str, Stored] = {}
        self.locations: dict[str, Source] = {}  # of external tables
        self.logs: dict[str, Path] = {}  # the empty folders that mark a test's Delta tables
        self.dropped: set[str] = set()
        self.databases = {"default"}
        self.global_views: dict[str, tuple[str, Frame]] = {}
        self.writes: list[Write] = []
        self.readings: set[Source] = set()
        self.unseen: set[tuple[Any, ...]] = set()  # what may matter, in words, with its details
        self.shows: list[tuple[int, int, bool, str]] = []  # each one's cuts, layout and time zone
        self.assumed_absent: set[str] = set()
        self.doubts: set[str] = set()  # each is a reason for no proof
        self.wordings: set[tuple[str, str]] = set()  # names that were made up, and of what
        self.work: dict[Relation, Location | None] = {}  # what Spark computes, and does not keep
        self.texts: set[DataType] = set()  # the columns of each output that is text
        self.find: Callable[[Source], Frame] | None = None  # a script's run makes inputs with it
        self._stale: dict[Frame, str] = {}

    def read(self, stored: Stored, name: str, *qualifier: str) -> Frame:
        if stored.content is None:
            refuse(f"reading {name} after changing it, with no table given for it,")
        if stored.is_altered:
            refuse(f"reading back {name}, as it was written,")
        content = stored.content.current
        if stored.format == "orc" and any(kind.is_moment for kind in content.schema.within()):
            self.doubts.add("ORC moves some old dates and times, and the job reads them back")
        frame = Frame.of(content.relation, content.names, *[content] * (stored.format == "view"))
        if qualifier and stored.format in (None, "table"):
            frame = replace(frame, table=key_of(name))
        stored.readers.append(frame)
        return frame.aliased(*qualifier) if qualifier else frame

    def require_fresh(self, frame: Frame) -> None:
        """What Spark reads through such a DataFrame depends on the format and on its caches."""
        for ancestor in frame.lineage() if self._stale else ():
            if ancestor in self._stale:
                refuse(f"a DataFrame that read {self._stale[ancestor]} before that was changed")

    def note_work(self, frame: Frame) -> None:
        if IN_CHECK.get():
            self.work.setdefault(frame.exposed.relation, caller_location())

    def notice_removal(self, name: str) -> None:
        """A test drops a Delta table by deleting its folder."""
        if (log := self.logs.get(key_of(name))) and not log.exists():
            del self.logs[key_of(name)]
            self.retire(name)

    def retire(self, name: str) -> Stored | None:
        """Remove what is held under `name`, and return it."""
        stored = self.held.pop(key_of(name), None)
        self._stale |= dict.fromkeys(stored.readers if stored else (), name)
        return stored

    def put(self, name: str, stored: Stored) -> None:
        self.retire(name)
        stored.readers = []
        self.dropped.discard(key_of(name))
        self.held[key_of(name)] = stored

    def record(self, write: Write, environment: Environment, merge: Merge | None = None) -> None:
        """Keep the net effect, so that two appends are the same as one of their union."""
        key = key_of(write.target)
        own = [old for old in self.writes if key_of(old.target) == key]
        if merge and (merged := merge([*own, write])):
            return self._replace(own, merged)
        if own and own[-1].mode == "drop" and write.mode != "drop":  # any mode makes it anew
            write = write._replace(mode="overwrite")
        if write.mode in ("overwrite", "drop"):
            if "delta" not in write.details:  # the folders within it go too
                own += [w for w in self.writes if key_of(w.target).startswith(f"{key}/")]
            self._replace(own, [])
            if any(old.mode == "error" for old in own):
                self.unseen.add((f"whether {key} may exist beforehand",))
        elif write.mode == "append" and own and own[-1].mode in ("overwrite", "append", "error"):
            last = own[-1]
            if (last.details, last.frame.schema.bare) == (write.details, write.frame.schema.bare):
                self.writes.remove(last)
                both = combination.combined("union", [last.frame, write.frame], True, environment)
                write = last._replace(frame=both)
        self.writes.append(write)

    def _replace(self, undone: list[Write], new: list[Write]) -> None:
        self.writes = [*(old for old in self.writes if old not in undone), *new]
        self.work |= {old.frame.relation: old.frame.where for old in undone}

    @property
    def has_written(self) -> bool:
        return any(write.mode != FED for write in self.writes)

    def titled(self, name_of: Callable[[str], str] = str) -> dict[str, Frame]:
        """Return what the run has written, by target and manner."""
        found: dict[str, Frame] = {}
        counts: Counter[str] = Counter()
        for write in self.writes:
            own = write._replace(target=spelled(name_of(write.target))).title
            counts[key := key_of(name_of(write.target))] += 1  # their order matters
            own += f" #{counts[key]}" * (counts[key] > 1)
            found[Addition(own) if write.only_adds else own] = write.frame
        return found
