"""What the files that a job does not import can do to it. They may call it, or set Spark up."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from flowlaw.diff.discovery import notebooks, scopes
from flowlaw.diff.discovery.changes import Change
from flowlaw.diff.discovery.dependencies import Tree
from flowlaw.diff.outlines.frames.schemas import columns_of, declared
from flowlaw.diff.outlines.syntax.stores import Stores
from flowlaw.diff.settings import Settings
from flowlaw.spec.errors import FlowlawError

MOST_BYTES = 1_000_000  # a larger file is data
_CODE = (".py", ".ipynb")
_SETTINGS = tuple(
    """.sql .conf .cfg .ini .properties .toml .yml .yaml .json .sh .tf .env Dockerfile
    Makefile""".split()
)
_ON, _OFF = r"""\b(?![\s'"\\,:=]*[Ff]alse)""", r"""\b(?![\s'"\\,:=]*[Tt]rue)"""
_MINDS_CASE = re.compile(rf"caseSensitive{_ON}")
# With any of these, Spark reads names or queries in another way than an outline does.
_OTHER_READING = re.compile(
    rf"""spark\.sql\.[\w.]*(
        (quotedRegexColumnNames | doubleQuotedIdentifiers | escapedStringLiterals
        | setopsPrecedence\.enabled | parseHavingWithoutGroupByAsWhere){_ON}
      | (ByOrdinal | groupByAliases | retainGroupColumns | lateralColumnAlias\.\w+
        | crossJoin\.enabled){_OFF})""",
    re.VERBOSE,
)
_ENUM_OF_TEXTS = re.compile(r"\(str, *(enum\.)?Enum\)")
_SETS_AN_ATTRIBUTE = re.compile(r"\.(\w+)(?=\s*(?:[,:][^=\n]*)?[-+*/%|&]*=(?!=))")
_RUNS = re.compile(r"%run|import|runpy|exec\(|notebook\.run")


class Project:
    """The files of one revision, other than its tests, and the schemas that it declares."""

    def __init__(self, root: Path, change: Change, schemas: Mapping[str, str]) -> None:
        self._root, self._version = root, change.new
        self._code = f"{change.old.text}\n{change.new.text}"
        self.doubted: set[str] = set()  # the parameters whose annotations either revision tests
        kinds = {name: declared(text) for name, text in schemas.items()}
        self.columns = {name: columns_of(kind) for name, kind in kinds.items() if kind}

    @functools.cached_property
    def _read(self) -> dict[str, str]:
        """Its code and settings. Each use of a file is slow in a sandbox, so there is just one."""
        found, excludes = {}, Settings().excludes
        for name in sorted(x for x in self._version.project if x.endswith((*_CODE, *_SETTINGS))):
            path = self._root / name
            with suppress(OSError):  # it may be a link that leads nowhere
                if not excludes(name) and (
                    name.endswith(_CODE) or path.stat().st_size < MOST_BYTES
                ):
                    found[name] = path.read_text("utf-8", "replace")
        return found

    def sets_another_reading(self, settings: str, names: set[str]) -> bool:
        """If each of the job's `names` has one spelling, it is the same whether case counts."""
        texts = [settings, *self._texts(self._version.project)]
        if len({*map(str.lower, names)}) < len(names) and any(map(_MINDS_CASE.search, texts)):
            return True
        return any(map(_OTHER_READING.search, texts))

    def may_read(self, view: str, is_a_script: bool) -> bool:
        """Return whether code other than the job's may read a temporary view that it leaves."""
        if is_a_script:  # its session ends with it, unless it is a part of another
            stem = Path(self._version.place.file).stem
            return any(
                stem in x and _RUNS.search(x)
                for x in self._texts(self._version.project - self._version.files)
            )
        name = re.escape(view)
        uses = re.compile(
            rf"""(?im)(\b(from|join|using|table)(\s|\\n)+|['"]|[:=-] )`?{name}(?![\w.])"""
        )
        own = len(uses.findall(self._version.text))
        return sum(len(uses.findall(x)) for x in self._texts(self._version.project)) > own

    def _texts(self, files: Iterable[str]) -> Iterator[str]:
        return (self._read[x] for x in files if x in self._read)

    @functools.cached_property
    def has_enums(self) -> bool:
        return any(map(_ENUM_OF_TEXTS.search, self._texts(self._version.project)))

    @functools.cached_property
    def _users(self) -> list[ast.Module]:
        """The files that the job does not import, and that may import one of its own."""
        others = (x for x in self._read if x.endswith(_CODE) and x not in self._version.imported)
        if files := {*filter(self._may_change_the_job, others)}:
            files &= Tree(self._root, self._version.project).affected(self._version.files)
        found = []
        for path in (self._root / x for x in sorted(files)):
            with suppress(SyntaxError, ValueError, RecursionError, FlowlawError):
                is_notebook = notebooks.is_notebook(path)
                found.append(
                    ast.parse(notebooks.source(path) if is_notebook else path.read_bytes())
                )
        return found

    def _may_change_the_job(self, name: str) -> bool:
        """To parse every user of a common module would take seconds, so the text is asked first."""
        text, code = self._read[name], self._code
        if not name.endswith(".py") or "setattr" in text or re.search(r"(?m)^ *class ", code):
            return True
        sets_one = any(x in code for x in _SETS_AN_ATTRIBUTE.findall(text))
        return sets_one or not self._objects.isdisjoint(re.findall(r"\w+", text))

    @functools.cached_property
    def _objects(self) -> set[str]:
        """The global variables of the job that may hold more than a literal."""
        nodes = ast.parse(self._code).body
        own = (x for x in nodes if not isinstance(getattr(x, "value", None), ast.Constant))
        return {y for x in own if not isinstance(x, ast.FunctionDef) for y in scopes.assigned(x)}

    @functools.cached_property
    def stores(self) -> Stores:
        return Stores.of_users(self._users)

    @functools.cached_property
    def bases(self) -> set[str]:
        """The names of the classes that those files extend."""
        found = set[str]()
        for nodes in ([*ast.walk(x)] for x in self._users):
            bases = (ast.unparse(y) for x in nodes if isinstance(x, ast.ClassDef) for y in x.bases)
            found |= (own := {*re.findall(r"\w+", " ".join(bases))})
            found |= {x.name for x in nodes if isinstance(x, ast.alias) and x.asname in own}
        return found
