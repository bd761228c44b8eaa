"""The files of one revision, which each run imports anew in their rewritten form."""

import ast
import builtins
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType
from typing import Any
from unittest.mock import patch

from flowlaw.diff.discovery import notebooks
from flowlaw.diff.discovery.dependencies import Reach, Tree
from flowlaw.diff.discovery.modules import is_main_guard
from flowlaw.diff.findings import Task
from flowlaw.diff.inputs import loading
from flowlaw.diff.outlines import libraries
from flowlaw.diff.outlines.syntax.excerpts import Excerpt
from flowlaw.diff.outlines.syntax.rewriting import HOOKS, rewritten
from flowlaw.diff.outlines.syntax.sources import Source
from flowlaw.diff.outlines.syntax.stores import Stores
from flowlaw.diff.outlines.traces import Crowded, Eventful, Imported, Run, Shared
from flowlaw.spec.python import loader

_REGISTERS = re.compile(r"\w+\.add_command\(.*\)")  # as click does, with the job among others
_SKIPPED = compile(f"{HOOKS}.stand_in_for(globals())", "<a skipped module>", "exec")


def _is_defined(node: ast.AST, code: str) -> bool:
    return hasattr(node, "name") and bool(re.search(rf"(def|class) {node.name}\b", code))


class Modules:
    def __init__(self, task: Task, is_new: bool) -> None:
        version, root = (task.change.new, task.new) if is_new else (task.change.old, task.old)
        self._version, self._root = version, root.resolve()
        self._other = task.old if is_new else task.new
        whole = task.whole or task.change
        self._texts = f"{whole.old.text}\n{whole.new.text}"
        self.path = root / version.place.file
        self.sources: dict[str, Source] = {}
        self.skipped: dict[str, Excerpt] = {}  # the files that count as libraries
        self._code: dict[str, CodeType] = {}
        self.is_crowded = False  # a part is skipped since it asks too many questions
        self._stores: dict[frozenset[str], Stores] = {}
        with loading.inside(root, task.new, version):
            self._checkout = loader.Checkout(self.path, is_script=version.place.name is None)
        self._checkout.compiled = self._compiled

    def _is_unchanged(self, name: str) -> bool:
        other = self._other / name
        return other.is_file() and other.read_bytes() == (self._root / name).read_bytes()

    @property
    def has_met_the_changes(self) -> bool:
        """A file may be imported in a way that a run does not follow."""
        met = {x.name for x in self.sources.values()} | {self._version.place.file}
        return all(map(self._is_unchanged, self._version.files - met))

    @property
    def stores(self) -> Stores:
        if (files := frozenset(self.sources)) not in self._stores:
            nodes = (x for source in self.sources.values() for x in source.nodes)
            self._stores[files] = Stores.of_functions(nodes)
        return self._stores[files]

    @property
    def namespaces(self) -> dict[str, dict[str, Any]]:
        """Those of the files that the present run has imported, by the files' names."""
        each = (vars(x) for x in loader.user_modules().values())
        own = {self.sources[x["__file__"]].name: x for x in each if x["__file__"] in self.sources}
        return dict(sorted(own.items()))

    def skip(self, error: BaseException) -> bool:
        """Have later runs skip the innermost part that led to `error`, if one is left."""
        self.is_crowded |= isinstance(error, Crowded)
        if isinstance(error, Eventful):
            self.sources[error.file].eventful.add(self.sources[error.file].nodes[error.line])
            return True
        if isinstance(error, Imported):
            names = (x for x in sorted(self._version.imported) if f"/{x}".endswith(error.ending))
            if any([*map(self._skip_whole, names)]):
                return True
        if isinstance(error, Shared):
            self._code.pop(error.file, None)
            if self.sources[error.file].skip(error.line):
                return True
        for frame, line in reversed([*traceback.walk_tb(error.__traceback__)]):
            if source := self.sources.get(file := frame.f_code.co_filename):
                self._code.pop(file, None)
                is_at_the_top = frame.f_code.co_name == "<module>"
                if source.skip(line) or (is_at_the_top and self._skip_whole(source.name)):
                    return True
        return False

    def open(self, place: tuple[str, int] | None) -> bool:
        """Have later runs follow the piece at `place`, if they can."""
        if not (place and self.sources[place[0]].open(place[1])):
            return False
        self._code.pop(place[0], None)
        return True

    def mirror(self, other: "Modules") -> bool:
        theirs = {x.name: x for x in other.sources.values()}
        each = ((file, x) for file, x in self.sources.items() if x.name in theirs)
        files = [file for file, x in each if x.mirror(theirs[x.name])]
        return any([self._code.pop(file, None) for file in files])

    def skip_the_unchanged(self) -> None:
        for name in sorted(self._version.imported):
            self._skip_whole(name)

    def _skip_whole(self, name: str) -> bool:
        """What it imports goes with it, since a run would not see it change those."""
        tree = Tree(self._root, self._version.imported)
        names = Reach(tree, name, None).entered
        if self._version.place.file in names or not all(map(self._is_unchanged, names)):
            return False
        parts = [x.node for file in sorted(names) for x in tree.module(file).statements]
        code = Excerpt(ast.Module([x for x in parts if not hasattr(x, "names")], []))  # no imports
        own = [str(self._root / x) for x in names if not x.endswith("__init__.py")]
        has_more = not self.skipped.keys() >= {*own}
        self.skipped |= dict.fromkeys(own, code)
        for file in own:
            self.sources.pop(file, None)
        return has_more

    def _compiled(self, text: str | bytes, file: str) -> CodeType:
        if file in self.skipped:
            return _SKIPPED
        if file not in self._code:
            tree = ast.parse(text, file)
            self._undecorate(tree)
            if self._version.place.name and Path(file).resolve() == self.path.resolve():
                self._postpone_the_end(tree)
            if file not in self.sources:
                name = Path(file).resolve().relative_to(self._root).as_posix()
                own, job = self._version.place
                job = job and job.rpartition(".")[2]
                self.sources[file] = Source(tree, name, job if name == own else "")
            tree = rewritten(tree, self.sources[file], self._texts, self._is_a_notebook(file))
            self._code[file] = compile(tree, file, "exec", dont_inherit=True)
        return self._code[file]

    def _is_a_notebook(self, file: str) -> bool:
        return not self._version.place.name and notebooks.is_notebook(Path(file))

    def _undecorate(self, tree: ast.Module) -> None:
        """A decorator of another job would be handed its code, which may have changed too."""
        for node in tree.body if self._version.place.name else ():
            if isinstance(node, ast.FunctionDef) and not _is_defined(node, self._version.text):
                node.decorator_list = []

    def _postpone_the_end(self, tree: ast.Module) -> None:
        """What is assigned after all that the job uses counts as any later call does."""
        text = self._version.text
        for i, node in reversed([*enumerate(tree.body)]):
            if isinstance(node, ast.Assign) and ast.unparse(node) not in text:
                tree.body[i] = ast.parse(f"if __name__ == '__main__': {ast.unparse(node)}").body[0]
            elif _REGISTERS.fullmatch(ast.unparse(node)):
                del tree.body[i]
            elif not (is_main_guard(node) or hasattr(node, "name")) or _is_defined(node, text):
                break

    def is_own(self, level: int, name: str) -> bool:
        top = name.partition(".")[0]
        is_standard = top in sys.stdlib_module_names or top == "pyspark"
        return bool(level or (not is_standard and self._checkout.find_spec(top)))

    @contextmanager
    def loaded(self, run: Run) -> Iterator[Any]:
        """Give the module of a function, or run a script."""

        def importing(name: str, *given: Any, **named: Any) -> Any:
            if sys._getframe(1).f_code.co_filename not in self.sources:
                return real(name, *given, **named)
            _, _, members, level = given
            if self.is_own(level, name):
                return real(name, *given)
            return libraries.imported(name, members or (), run)

        real: Any = builtins.__import__
        self._checkout.forget()
        with self._checkout.active(), patch.object(builtins, "__import__", importing):
            yield self._checkout.load(self.path) if self._version.place.name else self._run()

    def _run(self) -> dict[str, Any]:
        path = self.path
        text = notebooks.source(path) if notebooks.is_notebook(path) else path.read_bytes()
        package = loader.import_root(path)[1].rpartition(".")[0]
        namespace = {"__name__": "__main__", "__package__": package}
        exec(self._compiled(text, str(path)), namespace)
        return namespace
