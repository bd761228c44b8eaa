"""The source of a driver: its files, and the user's modules that they import."""

import ast
import functools
import importlib.util
import linecache
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from flowlaw.spec.influence import sources
from flowlaw.spec.python.loader import is_users

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def is_followed(module: object) -> bool:
    """Return whether a module is the user's, or of an installed package of Spark jobs."""
    if type(module) is not ModuleType:
        return False
    package = module.__name__.partition(".")[0]
    return (is_users(module) and not _is_installed(package, module.__file__ or "")) or _has_jobs(
        package
    )


@functools.cache
def _is_installed(package: str, file: str) -> bool:
    """A library may lie in any folder of the path, as after `pip install --target`."""
    homes = (x.parent for x in (Path(file), *Path(file).parents) if x.stem == package)
    return any(any(home.glob(f"{package}-*.dist-info")) for home in homes)


@functools.cache
def _has_jobs(package: str) -> bool:
    if sources.source_of(package) != sources.unknown(package):
        return False
    own = (x for name, x in list(sys.modules.items()) if name.partition(".")[0] == package)
    files = (getattr(module, "__file__", None) or "" for module in own)
    return any("pyspark" in line for file in files for line in linecache.getlines(file))


@dataclass(eq=False)
class File:
    path: str
    imports: dict[str, str] = field(default_factory=dict)  # the dotted name behind each name
    stars: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Unit:
    """A function, or the top level of a file."""

    node: FunctionNode | ast.Module
    file: File
    outer: "Unit | None" = None
    owner: str | None = None  # the class of a method
    stores: dict[str, list[ast.expr | None]] = field(default_factory=dict)  # a plain value, if any
    borrowed: set[str] = field(default_factory=set)  # its `global` and `nonlocal` names

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "")

    @functools.cached_property
    def parameters(self) -> list[str]:
        given = getattr(self.node, "args", None)
        each = (*given.posonlyargs, *given.args, given.vararg, given.kwarg) if given else ()
        return [x.arg for x in (*each, *(given.kwonlyargs if given else ())) if x]

    def home_of(self, name: str) -> "Unit":
        """Return the unit whose variable `name` is."""
        is_own = name in self.parameters or (name in self.stores and name not in self.borrowed)
        return self if is_own or self.outer is None else self.outer.home_of(name)


class Listing:
    def __init__(self, modules: Mapping[str, ModuleType]) -> None:
        self._modules = modules
        self.tops: dict[str, Unit] = {}
        self.units: dict[ast.AST, Unit] = {}
        self.named: dict[str, list[Unit]] = defaultdict(list)  # a class names its special methods
        self.rebound: set[str] = set()  # by `global` or `nonlocal`

    def add(self, path: str, package: str | None = None) -> None:
        if path in self.tops:
            return
        try:
            tree = ast.parse("".join(linecache.getlines(path)))
        except (SyntaxError, ValueError, RecursionError):
            return
        self.tops[path] = top = Unit(tree, File(path))
        stack: list[tuple[ast.AST, Unit, str | None]] = [(x, top, None) for x in tree.body]
        while stack:
            stack += self._noted(*stack.pop(), package)

    def _noted(
        self, node: ast.AST, unit: Unit, owner: str | None, package: str | None
    ) -> Iterator[tuple[ast.AST, Unit, str | None]]:
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load) and owner is None:
                unit.stores.setdefault(node.id, []).append(None)
        elif isinstance(node, ast.Assign) and owner is None and len(node.targets) == 1:
            if isinstance(node.targets[0], ast.Name):
                unit.stores.setdefault(node.targets[0].id, []).append(node.value)
                children = [node.value]
        elif isinstance(node, FunctionNode):
            self.units[node] = inner = Unit(node, unit.file, unit, owner)
            self.named[inner.name].append(inner)
            self.named[owner or ""] += [inner] * inner.name.startswith("__")
            body = [node.body] if isinstance(node, ast.Lambda) else node.body
            yield from ((x, inner, None) for x in body)
            children = [x for x in children if x not in body]
        elif isinstance(node, ast.ClassDef):
            owner = node.name
        elif isinstance(node, ast.Global | ast.Nonlocal):
            unit.borrowed.update(node.names)
            self.rebound.update(node.names)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self._import(node, unit.file, package)
        yield from ((x, unit, owner) for x in children)

    def _import(self, node: ast.Import | ast.ImportFrom, file: File, package: str | None) -> None:
        for alias in node.names:
            dotted, first = alias.name, alias.name.partition(".")[0]
            if isinstance(node, ast.Import):
                file.imports[alias.asname or first] = dotted if alias.asname else first
            else:
                home = "." * node.level + (node.module or "")
                with suppress(ImportError):
                    home = importlib.util.resolve_name(home, package)
                file.stars += [home] * (first == "*")
                file.imports[alias.asname or first] = dotted = f"{home}.{first}"
            for module in self._user_modules(dotted):
                self.add(module.__file__ or "", module.__package__)

    def _user_modules(self, dotted: str) -> list[ModuleType]:
        parts = dotted.split(".")
        each = (self._modules.get(".".join(parts[: i + 1])) for i in range(len(parts)))
        return [x for x in each if x and is_followed(x)]

    def is_users(self, dotted: str) -> bool:
        return bool(self._user_modules(dotted))

    def dotted(self, node: ast.expr, unit: Unit) -> str | None:
        """Return the full name of something that was imported."""
        if isinstance(node, ast.Attribute):
            owner = self.dotted(node.value, unit)
            return owner and self._behind(f"{owner}.{node.attr}")
        if not isinstance(node, ast.Name):
            return None
        home = unit.home_of(node.id)
        if home.outer or (node.id in home.stores and node.id not in unit.file.imports):
            return None
        return self._imported(node.id, unit.file, set())

    def _imported(self, name: str, file: File, seen: set[File]) -> str | None:
        if name in file.imports:
            return self._behind(file.imports[name])
        seen.add(file)
        for star in reversed(file.stars):
            if top := self._top_of(star):
                if top.file not in seen and (found := self._imported(name, top.file, seen)):
                    return found
            elif name in getattr(sys.modules.get(star), "__dict__", ()) and not self.named.get(
                name
            ):
                return f"{star}.{name}"
        is_of_spark = any(star.startswith("pyspark.sql.functions") for star in file.stars)
        return f"pyspark.sql.functions.{name}" if is_of_spark and name in ("lit", "col") else None

    def _top_of(self, module: str) -> Unit | None:
        return self.tops.get(getattr(self._modules.get(module), "__dict__", {}).get("__file__", ""))

    def _behind(self, dotted: str, depth: int = 8) -> str:
        """A user's module may only pass on what it has imported."""
        module, _, name = dotted.rpartition(".")
        top = self._top_of(module)
        found = top and top.file.imports.get(name)
        return self._behind(found, depth - 1) if found and depth else dotted

    def units_of(self, function: FunctionType) -> list[Unit]:
        """Return the definition of `function`, among the others that begin on its line."""
        code = function.__code__
        self.add(code.co_filename, function.__globals__.get("__package__"))

        def first_line(node: Any) -> Any:
            return min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))

        alike = self.named.get("" if code.co_name == "<lambda>" else code.co_name, [])
        here = (unit for unit in alike if unit.file.path == code.co_filename)
        return [unit for unit in here if first_line(unit.node) == code.co_firstlineno]
