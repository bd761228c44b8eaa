"""What the files that a job does not import can do to it. They may call it, or set Spark up."""

import ast
import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from flowlaw.diff.discovery import notebooks
from flowlaw.diff.discovery.changes import Version
from flowlaw.diff.settings import Settings
from flowlaw.spec.errors import FlowlawError

MOST_BYTES = 1_000_000  # a larger file is data
_CODE = (".py", ".ipynb")
_SETTINGS = tuple(".sql .conf .cfg .ini .properties .toml .yml .yaml .json .sh .tf .env".split())
# With any of these, Spark reads names or queries in another way than an outline does.
_OTHER_READING = re.compile(
    r"""spark\.sql\.[\w.]*(
        (caseSensitive|quotedRegexColumnNames|doubleQuotedIdentifiers|escapedStringLiterals
        |setopsPrecedence\.enabled|parseHavingWithoutGroupByAsWhere)\b(?![\s'"\\,:=]*[Ff]alse)
      | (ByOrdinal|groupByAliases|retainGroupColumns|lateralColumnAlias\.\w+|crossJoin\.enabled)\b
        (?![\s'"\\,:=]*[Tt]rue))""",
    re.VERBOSE,
)


class Project:
    """The files of one revision, other than its tests."""

    def __init__(self, root: Path, version: Version) -> None:
        self._root, self._version = root, version

    def _texts(self, endings: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        for file in sorted(x for x in self._version.project if x.endswith(endings)):
            path = self._root / file
            is_small = path.is_file() and (file.endswith(_CODE) or path.stat().st_size < MOST_BYTES)
            if is_small and not Settings().excludes(file):
                yield file, path.read_text("utf-8", "replace")

    def sets_another_reading(self, more: str) -> bool:
        texts = (text for _, text in self._texts((*_CODE, *_SETTINGS, "Dockerfile", "Makefile")))
        return bool(_OTHER_READING.search(more)) or any(map(_OTHER_READING.search, texts))

    @functools.cached_property
    def users(self) -> list[ast.Module]:
        """The files that the job does not import, and that may import one of its own."""
        own = self._version.imported
        words = {x for file in own for x in PurePosixPath(file).with_suffix("").parts}
        names = re.compile(rf"(import|from|%run)\b.*\b({'|'.join(map(re.escape, words))})\b")
        found = []
        for file, text in self._texts(_CODE):
            if file not in own and (names.search(text) or "from ." in text):
                with suppress(SyntaxError, ValueError, RecursionError, FlowlawError):
                    is_notebook = notebooks.is_notebook(path := self._root / file)
                    found.append(ast.parse(notebooks.source(path) if is_notebook else text))
        return found

    def extends(self, name: str) -> bool:
        """Return whether one of the `users` has a subclass of the class `name`."""
        for nodes in ([*ast.walk(x)] for x in self.users):
            others = (x.asname for x in nodes if isinstance(x, ast.alias) and x.name == name)
            bases = (ast.unparse(y) for x in nodes if isinstance(x, ast.ClassDef) for y in x.bases)
            if not {name, *others}.isdisjoint(re.findall(r"\w+", " ".join(bases))):
                return True
        return False
