"""What a job is made of in one revision: the statements that it can reach, through imports too.

In doubt a statement is taken in. One too many costs a check, and one too few hides a change.
"""

import ast
import copy
import hashlib
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

from flowlaw.diff.discovery.modules import (
    Chain,
    Import,
    Module,
    Statement,
    chain_of,
    changes_something,
)
from flowlaw.spec.jobs.spark_imports import is_misspelt

_IMPORT = re.compile(rb"(?:from\s+[\w.]+\s*)?import\b\s*(?:\([^)]*\)|(?:.*\\\r?\n)*.*)|%run\s.*")
REFLECTION = {"globals", "eval", "exec", "vars", "modules", "__import__", "import_module"}
FINDS_CLASSES = re.compile(r"__subclasses__|__init_subclass__|metaclass=(?!(abc\.)?ABCMeta)")
_DATA = tuple(".csv .tsv .dat .parquet .orc .avro .jsonl .json .txt .gz .md".split())
_READERS = {*"open read_text read_bytes read_csv read_json read_parquet load get_data".split()}


def _module_path(file: str) -> Chain:
    parts = PurePosixPath(file).with_suffix("").parts
    return parts[:-1] if parts[-1] == "__init__" else parts


def is_installed(file: str) -> bool:
    """Some projects commit their virtual environment."""
    return "/site-packages/" in file


class Tree:
    """The files of one revision. Each is parsed only once it is needed."""

    def __init__(self, root: Path, files: Collection[str]) -> None:
        self.root, self.files = root, {x for x in files if not is_installed(x)}
        self._modules: dict[str, Module] = {}
        self._by_ending: dict[Chain, list[str]] = defaultdict(list)
        for file in sorted(self.files):
            if file.endswith(".py") and (root / file).is_file():
                parts = _module_path(file)
                for start in range(len(parts)):
                    self._by_ending[parts[start:]].append(file)

    def module(self, file: str) -> Module:
        if file not in self._modules:
            self._modules[file] = Module(self.root, file)
        return self._modules[file]

    def affected(self, changed: Collection[str]) -> set[str]:
        """Return the source files that may import or name one of `changed`, however indirectly."""
        sources = (x for x in self.files if x.endswith((".py", ".ipynb")))
        texts = {x: (self.root / x).read_bytes() for x in sources}
        importers = defaultdict(set)
        for file, text in texts.items():
            lines = b" ".join(_IMPORT.findall(text)).replace(b"\\n", b" ")
            for word in re.findall(r"\w+", lines.decode(errors="replace")):
                importers[word].add(file)
            for package in PurePosixPath(file).parent.parts * (b"from ." in lines):
                importers[package].add(file)
        others = [Path(x).name.encode() for x in changed if not x.endswith((".py", ".ipynb"))]
        found = {x for x, text in texts.items() if any(name in text for name in others)}
        found |= {x for x in changed if x.endswith((".py", ".ipynb"))}
        pending = list(found)
        while pending:
            name = "".join(_module_path(pending.pop())[-1:])
            fresh = importers[re.split(r"\W", name)[-1]] - found
            found |= fresh
            pending += fresh
        return found & texts.keys()

    def named(self, importer: str, level: int, path: Chain) -> list[str]:
        """Return the files that a module's name may mean in `importer`."""
        folder = PurePosixPath(importer).parent.parts
        if level:
            path = (*folder[: len(folder) - level + 1], *path)
            return [x for x in self._by_ending.get(path, ()) if _module_path(x) == path]
        # A module may be named after the library that it imports.
        files = [x for x in self._by_ending.get(path, []) if x != importer or path[1:]]
        homes = [x for i in range(len(folder) + 1) for x in (folder[:i], (*folder[:i], "src"))]
        near = [x for x in files if _module_path(x)[: -len(path)] in homes]
        rooted = near or [x for x in files if not self._is_in_package(x, len(path))]
        # A folder may be put on the search path, or zipped, although it is a package too.
        is_own = len(files) == 1 and path[0] not in sys.stdlib_module_names
        return rooted or files * is_own

    def _is_in_package(self, file: str, depth: int) -> bool:
        return "/".join([*_module_path(file)[:-depth], "__init__.py"]) in self.files


class Reach:
    """The statements behind a function, or behind a whole file if it has no `name`."""

    def __init__(
        self,
        tree: Tree,
        file: str,
        name: str | None,
        rivals: Iterable[str] = (),
        with_effects: bool = True,
    ) -> None:
        self._with_effects = with_effects  # of importing its files
        self.tree, self.file, self.statements = tree, file, set[Statement]()
        self.shared: dict[str, set[str]] = defaultdict(set)  # what others take from each file
        self.roots: set[str] = set()  # the folders from which its modules are imported
        self._asked: set[tuple[str, Chain]] = set()
        self._pending: list[tuple[str, Chain]] = []
        self.entered: set[str] = set()  # the files that importing it runs
        self.rests_on_order = False  # of imports
        module = tree.module(file)
        if name is None:
            self._enter(file)
            kinds = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
            self._take(x for x in module.statements if not isinstance(x.node, kinds))
        elif "." in name and len(owners := module.binders[name.partition(".")[0]]) == 1:
            self._method(owners[0], name.partition(".")[2], set(rivals))
        else:
            self._pending.append((file, (name.partition(".")[0],)))
        self._finish()
        self._take_the_unnamed()

    def _take_the_unnamed(self) -> None:
        """A base class or a registry can find what no statement names, in the order of imports."""
        done: set[str] = set()
        is_found = any(FINDS_CLASSES.search(x.text) for x in self.statements)
        while fresh := self.entered - done:
            done |= fresh
            own = (x for file in fresh for x in self.tree.module(file).statements)
            self._take(x for x in own if is_found and getattr(x.node, "bases", None))
            self._finish()
        listed = (
            x
            for x in self.statements
            if self._registers(x) or (is_found and getattr(x.node, "bases", None))
        )
        if len({x.file for x in listed}) > 1:
            own = (x for file in self.entered for x in self.tree.module(file).statements)
            self.statements |= {x for x in own if any(self.is_own(x.file, y) for y in x.imports)}
            self.rests_on_order = True

    def _method(self, owner: Statement, name: str, rivals: set[str]) -> None:
        """Take in a class, but of its other jobs only those that are mentioned."""
        node = copy.copy(owner.node)
        assert isinstance(node, ast.ClassDef)
        apart = [x for x in node.body if getattr(x, "name", name) in rivals - {name}]
        node.body = [x for x in node.body if x not in apart]
        self._enter(owner.file)
        self._take([Statement(node, owner.file, owner.order)])
        while True:
            self._finish()
            words = self.words
            used = [x for x in apart if {getattr(x, "name", ""), "getattr"} & words]
            if not used:
                return
            apart = [x for x in apart if x not in used]
            self._take(Statement(x, owner.file, owner.order) for x in used)

    @property
    def words(self) -> set[str]:
        return {word for statement in self.statements for word in statement.words}

    @property
    def text(self) -> str:
        """Its code with no comments, layout or paths, so that moving a file changes nothing."""
        files = defaultdict(list)
        for statement in sorted(self.statements, key=lambda x: (x.order, x.text)):
            files[statement.file].append(statement.text)
        return "\n\n".join(sorted("\n".join(texts) for texts in files.values()))

    def resources(self, changed: Collection[str]) -> list[str]:
        """Return which of the `changed` files it names. What only the engine reads is its input."""
        names = {x.rpartition("/")[2] for each in self.statements for x in each.strings}
        opens = bool(self.words & _READERS)
        named = (x for x in changed if x.rpartition("/")[2] in names and not x.endswith(".py"))
        return sorted(x for x in named if opens or not x.endswith(_DATA))

    def take_what_imports_compute(self) -> None:
        """Add the assignments with a call, which may have an effect though nothing reads them."""
        done: set[str] = set()
        while fresh := self.entered - done:
            done |= fresh
            statements = (x for file in fresh for x in self.tree.module(file).statements)
            assignments = (x for x in statements if isinstance(x.node, ast.Assign | ast.AnnAssign))
            self._take(x for x in assignments if ast.Call in map(type, ast.walk(x.node)))
            self._finish()

    def is_own(self, file: str, source: Import) -> bool:
        cuts = range(not source.level, len(source.path) + 1)
        return any(self.tree.named(file, source.level, source.path[:cut]) for cut in cuts)

    def _take(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            if statement not in self.statements:
                self.statements.add(statement)
                free = statement.free_names
                self._pending += ((statement.file, x) for x in statement.chains if x[0] in free)
                if statement.words & REFLECTION:
                    self._pending.append((statement.file, ()))
                for chain in statement.chains:  # an import inside a function
                    self._imported(statement, chain)

    def _finish(self) -> None:
        while self._pending:
            if (asked := self._pending.pop()) not in self._asked:
                self._asked.add(asked)
                self._look_up(*asked)

    def _enter(self, file: str) -> None:
        if file not in self.entered and self._with_effects:
            self.entered.add(file)
            module = self.tree.module(file)
            self._take([*module.effects, *filter(self._registers, module.statements)])
            self._take(x for x in module.statements if self._fails(x))
            for x in (x for each in module.statements for x in each.imports):
                # Importing a module has its effects, whether or not a name of it is used.
                self._pending += ((found, ("",)) for found, _ in self._members(file, x, x.path))

    def _fails(self, statement: Statement) -> bool:
        """Return whether an import names what is not there, which matters even if it is unused."""
        if not isinstance(statement.node, ast.ImportFrom) or statement.imports[0].alias == "*":
            return False
        level, path, _ = statement.imports[0]
        if not level and is_misspelt(".".join(path[:-1]), path[-1]):
            return True
        if self.tree.named(statement.file, level, path):
            return False
        if not (owners := self.tree.named(statement.file, level, path[:-1])):
            return bool(level or (path[2:] and self.tree.named(statement.file, 0, path[:1])))
        binders = {name for x in owners for name in self.tree.module(x).binders}
        return binders.isdisjoint((path[-1], "*", "__getattr__"))

    def _registers(self, statement: Statement) -> bool:
        """Return whether a decorator may put a definition where others find it without its name."""
        for decorator in getattr(statement.node, "decorator_list", ()):
            chain = chain_of(getattr(decorator, "func", decorator))
            binders = self.tree.module(statement.file).binders.get("".join(chain[:1]), [])
            if "regist" in "".join(chain).lower() or any(
                changes_something(x.node) or (len(chain) > 1 and not x.imports) for x in binders
            ):
                return True
        return False

    def _look_up(self, file: str, chain: Chain) -> None:
        module = self.tree.module(file)
        self._enter(file)
        for name in chain[:1] or list(module.binders):  # a module as a value is all of it
            for statement in module.binders.get(name, ()):
                self._take([statement])
                self._imported(statement, chain or (name,))
        for statement in module.binders.get("*", ()) if any(chain) else ():
            self._take([statement])
            self._imported(statement, chain)

    def _imported(self, statement: Statement, chain: Chain) -> None:
        for x in statement.imports:
            if x.alias == "*":
                self._pending += self._members(statement.file, x, (*x.path, *chain))
            elif chain[0] == (x.alias or x.path[0]):
                path = (*x.path, *chain[1:]) if x.alias else chain
                self._pending += self._members(statement.file, x, path)

    def _members(self, file: str, source: Import, path: Chain) -> Iterator[tuple[str, Chain]]:
        if len(path) > 12:  # modules that import each other's names
            return
        cuts = range(not source.level, len(path) + 1)
        named = {cut: self.tree.named(file, source.level, path[:cut]) for cut in cuts}
        for cut, files in named.items():
            for found in files:
                # A package of that name elsewhere would hide the one that holds the module.
                if not (source.level or any(named[x] for x in cuts if x > cut)):
                    self.roots.add("/".join(_module_path(found)[:-cut]))
                if source.alias != "*" or cut == len(source.path):
                    self.shared[found].add("".join(path[cut : cut + 1]) or "*")
                    yield found, path[cut:]


def digest(*parts: str | bytes) -> str:
    data = (x.encode(errors="backslashreplace") if isinstance(x, str) else x for x in parts)
    return hashlib.sha256(b"\0".join(data)).hexdigest()[:20]
