"""Which jobs a change touches, and what each of them was before."""

import ast
import difflib
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from flowlaw.diff.discovery import notebooks, recognition, scopes
from flowlaw.diff.discovery.dependencies import Reach, Tree, digest, is_installed
from flowlaw.diff.discovery.edits import Edits, edits
from flowlaw.diff.discovery.revisions import ALIKE, SOURCES, Revisions
from flowlaw.diff.restyling.normal_form import normal_form
from flowlaw.diff.settings import Settings

_IS_NO_INPUT = re.compile(
    r"(?i).*\.(py|ipynb|md|rst|png|jpe?g|gif|svg|pdf|lock|sh)|(docs?|tests?)/.*"
    r"|(.*/)?(\.(github|circleci|flowlaw|vscode|idea|devcontainer)|__pycache__)/.*"
    r"|(.*/)?\.(gitattributes|dockerignore|editorconfig|flake8|pylintrc|DS_Store|env\.(ex|s)ample)"
    r"|(.*/)?((\.(pre-commit-config|travis|gitlab-ci))\.ya?ml|(tox|pytest|mypy)\.ini|Jenkinsfile)"
    r"|(.*/)?(\.gitignore|pyproject\.toml|setup\.cfg|requirements[\w-]*\.txt|(Docker|Make)file|LICENSE)"
)


class Place(NamedTuple):
    file: str
    name: str | None = None  # of a function or a method. Without one it is the whole file

    def __str__(self) -> str:
        return f"{self.file}:{self.name}" if self.name else self.file


@dataclass(frozen=True)
class Version:
    """A job in one revision."""

    place: Place
    text: str  # all the code that it can reach
    digest: str
    line: int = 1
    roles: dict[str, str] = field(default_factory=dict)
    files: frozenset[str] = frozenset()
    roots: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()  # the changed files that it names, other than Python
    words: frozenset[str] = frozenset()
    error: str = ""
    shape: str = ""
    imported: frozenset[str] = frozenset()  # also the files of which it uses nothing
    gives: bool = False  # it is a function that returns a value
    is_script_part: bool = False  # so it is judged through the script, if that calls it
    project: frozenset[str] = field(default=frozenset(), repr=False)  # all files of its revision


@dataclass(frozen=True)
class Change:
    old: Version
    new: Version
    is_restyled: bool = False  # both have the same code, but for names, logging and their like
    edits: Edits = ((), ())
    has_other_files: bool = True  # besides code, something has changed that a job might read

    @property
    def target(self) -> str:
        return str(self.new.place)

    @property
    def digest(self) -> str:
        return digest(self.old.digest, self.new.digest)


@dataclass
class Survey:
    changes: list[Change] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)  # changed files of an engine, in no job


class Side:
    def __init__(self, tree: Tree, changed: frozenset[str], settings: Settings) -> None:
        self.tree, self.changed, self.settings = tree, changed, settings
        self._files = frozenset(tree.files)

    def jobs(self, file: str) -> Iterator[Place]:
        if not (path := self.tree.root / file).is_file() or file not in self.tree.files:
            return
        if notebooks.is_plain_query(path):
            is_schema = any(x.as_posix().endswith(f"/{file}") for x in self.settings.schemas)
            if recognition.is_query(path.read_text("utf-8", "replace")) and not is_schema:
                yield Place(file)
            return
        module = self.tree.module(file)
        if module.error:
            yield from [Place(file)] * bool(recognition.ENGINES.search(path.read_bytes()))
            return
        if self.settings.names(file) or recognition.is_script(self.tree, file):
            yield Place(file)
        for name in recognition.candidates(module):
            if self.settings.names(f"{file}:{name}") or recognition.is_function_job(module, name):
                yield Place(file, name)

    def has(self, place: Place) -> bool:
        if place.file not in self.tree.files or not (self.tree.root / place.file).is_file():
            return False
        if place.name is None:
            return True
        module = self.tree.module(place.file)
        return bool(module.error) or place.name in (*module.definitions, *module.binders)

    def body(self, place: Place) -> list[str]:
        return ast.unparse(self.tree.module(place.file).definitions[place.name or ""]).split()

    def reach(self, place: Place) -> Reach:
        module = self.tree.module(place.file)
        siblings = (x for x in module.definitions if "." in x and "." in (place.name or ""))
        rivals = [x.partition(".")[2] for x in siblings if recognition.is_function_job(module, x)]
        return Reach(self.tree, *place, rivals)

    def parameters(self, place: Place) -> set[str]:
        function = self.tree.module(place.file).definitions.get(place.name or "")
        return {x.arg for x in scopes.parameters(function)} if function else set()

    def version(self, place: Place) -> Version:
        file, name = place
        if notebooks.is_plain_query(self.tree.root / file):
            text = (self.tree.root / file).read_text("utf-8", "replace")
            return Version(place, text, digest(text), files=frozenset([file]), project=self._files)
        module = self.tree.module(file)
        function = module.definitions.get(name or "")
        reach = self.reach(place)
        resources = reach.resources(self.changed)
        paths = (self.tree.root / x for x in resources)
        contents = [path.read_bytes() for path in paths if path.is_file()]
        return Version(
            place,
            text := reach.text,
            digest(text, *contents),
            function.lineno if function else 1,
            recognition.roles_of(module, name or "") if function else {},
            frozenset(x.file for x in reach.statements),
            tuple(sorted(reach.roots)),
            tuple(resources),
            frozenset(reach.words),
            module.error,
            recognition.shape(module, function) if function else "",
            frozenset(reach.entered),
            bool(function and recognition.results_of(function)),
            bool(function and recognition.is_script_part(module, function)),
            self._files,
        )


def survey(revisions: Revisions, settings: Settings, paths: Sequence[str]) -> Survey:
    """Find the changed jobs below `paths`, which may be folders, files or targets."""
    old = Side(Tree(revisions.old, revisions.old_files), revisions.changed, settings)
    new = Side(Tree(revisions.new, revisions.new_files), revisions.changed, settings)
    touched = new.tree.affected(revisions.changed)
    touched |= {x for x in revisions.changed if x.endswith(SOURCES)}
    files = sorted(x for x in touched if not (settings.excludes(x) or is_installed(x)))
    before = [x for file in files if file in revisions.old_files for x in old.jobs(file)]
    after = [x for file in files if file in revisions.new_files for x in new.jobs(file)]
    pairs = _pairs(old, new, before, after, revisions.renamed)

    is_wanted = functools.partial(_is_wanted, settings, [_job_of(x, pairs) for x in paths])
    found, reached = Survey(), set[str]()
    for place in sorted(filter(is_wanted, pairs), key=str):
        change = of_one_shape(old.version(pairs[place]), new.version(place))
        reached |= change.new.files
        if change.old.digest != change.new.digest:
            found.changes.append(examined(change, old, new))
    found.changes = [x for x in found.changes if not _is_covered(x, found.changes)]
    found.added = [str(x) for x in after if x not in pairs and is_wanted(x)]
    found.removed = [str(x) for x in before if x not in pairs.values() and is_wanted(x)]
    for file in sorted({*files} & revisions.changed & revisions.new_files & revisions.old_files):
        if file not in reached and is_wanted(Place(file)) and all(x.file != file for x in after):
            found.unreached += [file] * (b"pyspark" in (revisions.new / file).read_bytes())
    return found


def _job_of(target: str, jobs: Collection[Place]) -> str:
    """A function that is no job, such as one of a notebook, is judged through those of its file."""
    return target if target in map(str, jobs) else re.sub(r"(\.py|\.ipynb):[\w.]+$", r"\1", target)


def examined(change: Change, old: Side, new: Side) -> Change:
    if change.target.endswith(".sql") or change.old.resources or change.new.resources:
        return change
    found = edits(old.reach(change.old.place), new.reach(change.new.place), change.new.place.name)
    # It may read a file whose name it computes, through any library.
    has_other_files = not all(map(_IS_NO_INPUT.fullmatch, new.changed))
    change, place = replace(change, edits=found, has_other_files=has_other_files), change.new.place
    if place != change.old.place or has_other_files:
        return change
    return replace(change, is_restyled=_is_restyled(place, old, new))


def _is_restyled(place: Place, old: Side, new: Side) -> bool:
    parameters = old.parameters(place) & new.parameters(place)
    before, after = (normal_form(x.reach(place), place.name, parameters) for x in (old, new))
    return before is not None and before == after


def of_one_shape(old: Version, new: Version) -> Change:
    """That a function returns a Column may show in only one revision."""
    if {old.shape, new.shape} == {"", "column"} and not (old.roles or new.roles):
        return Change(replace(old, shape="column"), replace(new, shape="column"))
    return Change(old, new)


def everything(tree: Tree, settings: Settings, paths: Sequence[str]) -> Survey:
    """Find all jobs below `paths`. Each stands as a change from itself to itself."""
    side, files = Side(tree, frozenset(), settings), {x.partition(":")[0] for x in paths}
    sources = (x for x in sorted(tree.files) if x.endswith(SOURCES))
    below = (x for x in sources if _is_wanted(settings, files, Place(x)))
    places = [x for file in below for x in side.jobs(file) if _is_wanted(settings, paths, x)]
    jobs = [Change(version, version) for version in map(side.version, places)]
    return Survey([x for x in jobs if x.target in paths or not _is_covered(x, jobs)])


def _is_wanted(settings: Settings, paths: Collection[str], place: Place) -> bool:
    file = PurePosixPath(place.file)
    is_below = any(str(place) == x or file.is_relative_to(x) for x in paths or ["."])
    return is_below and not settings.excludes(str(place))


def _is_covered(change: Change, changes: list[Change]) -> bool:
    """A helper may change its result, so long as the jobs that call it keep theirs."""

    def name(x: Change) -> str:
        return (x.new.place.name or "").rpartition(".")[2]

    def is_helper(x: Change) -> bool:
        return name(x).startswith("_") or x.new.shape in recognition.HELPERS

    if change.new.is_script_part:
        file = change.new.place.file
        scripts = (x.new for x in changes if not name(x) and name(change) in x.new.words)
        is_main = name(change) == "main"  # of which each script may have its own
        return any(x.place.file == file or (file in x.files and not is_main) for x in scripts)
    # A private function of DataFrames is likelier to get a verdict than a script around it.
    takes_scripts = change.new.shape in recognition.HELPERS
    callers = (x for x in changes if (name(x) or takes_scripts) and not is_helper(x))
    return is_helper(change) and any(
        name(change) in x.new.words and change.new.place.file in x.new.files for x in callers
    )


def _pairs(
    old: Side, new: Side, before: list[Place], after: list[Place], renamed: dict[str, str]
) -> dict[Place, Place]:
    """Map each job to its earlier self. It is enough that one of the two looks like a job."""
    moved = {source: path for path, source in renamed.items()}
    pairs = {}
    for place in (*after, *(Place(moved.get(x.file, x.file), x.name) for x in before)):
        earlier = Place(renamed.get(place.file, place.file), place.name)
        if new.has(place) and old.has(earlier):
            pairs[place] = earlier
    for place in [x for x in pairs if x.name is None and pairs[x] not in before]:
        if any(x.file == place.file and x.name for x in pairs.keys() - set(after)):
            del pairs[place]  # a broken file, whose jobs say so themselves
    gone = [x for x in before if x.name and x not in pairs.values()]
    scores = [
        (difflib.SequenceMatcher(None, old.body(y), new.body(x)).ratio() + (x.name == y.name), x, y)
        for x in after
        if x.name and x not in pairs
        for y in gone
        if x.name == y.name or renamed.get(x.file, x.file) == y.file
    ]
    for score, place, earlier in sorted(scores, reverse=True):
        if score > ALIKE and place not in pairs and earlier not in pairs.values():
            pairs[place] = earlier
    return pairs
