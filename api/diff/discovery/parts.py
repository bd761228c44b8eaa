"""The functions of a job that hold all of its change, so that the rest is the same code."""

import ast
import copy
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from flowlaw.diff.discovery import recognition, scopes
from flowlaw.diff.discovery.changes import Change, Place, Side, examined, of_one_shape
from flowlaw.diff.discovery.dependencies import REFLECTION, Reach, Tree
from flowlaw.diff.discovery.modules import Statement
from flowlaw.diff.settings import Settings

_ONLY_BUILDS = re.compile(
    r"(F|T|re|Window|os\.path)\..*|\w+Type|StructField|col|lit|date|timedelta|Path|tuple|frozenset"
)
_READ_CODE = {*REFLECTION, "typer"}  # which goes by annotations
_HAS_A_STATE = re.compile(r"\b(global|yield)\b")
_ACTS = re.compile(r"TempView|\.conf\.set|\.register\(|(?i:temp\w* view)")


class _Unit(NamedTuple):
    """A statement at the top of a file, or a method. A class is what it has besides its methods."""

    place: Place
    statement: Statement

    @property
    def key(self) -> tuple[Place, str]:
        return self.place, self.statement.text


def _units(reach: Reach) -> Iterator[_Unit]:
    for x in sorted(reach.statements, key=lambda x: (x.file, x.order, x.text)):
        if not isinstance(x.node, ast.ClassDef):
            yield _Unit(Place(x.file, getattr(x.node, "name", None)), x)
            continue
        rest = copy.copy(x.node)
        methods = [y for y in rest.body if isinstance(y, ast.FunctionDef)]
        methods = [y for y in methods if not y.name.startswith("__")]  # which no caller names
        rest.body = [y for y in rest.body if y not in methods]
        for name, node in ((rest.name, rest), *((f"{rest.name}.{y.name}", y) for y in methods)):
            yield _Unit(Place(x.file, name), Statement(node, x.file, x.order))


def _names(unit: _Unit) -> set[str]:
    """Return what it binds, if that is all that it does."""
    node = unit.statement.node
    if isinstance(node, ast.Assign | ast.AnnAssign):
        calls = (ast.unparse(x.func) for x in ast.walk(node) if isinstance(x, ast.Call))
        parts = (x for x in ast.walk(node) if isinstance(x, ast.Subscript | ast.Attribute))
        is_idle = all(map(_ONLY_BUILDS.fullmatch, calls)) and not any(map(_is_set, parts))
        return set(scopes.assigned(node)) if is_idle else set()
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {x.alias or x.path[0] for x in unit.statement.imports} - {"*"}
    is_plain = isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.decorator_list
    # A changed method changes its class too, since a library may call it.
    return {*(unit.place.name or "").split(".")} if is_plain else set()


def _rebinds(units: list[_Unit], changed: Collection[Any]) -> bool:
    """Return whether a name that has changed is bound twice, so that the order counts."""

    def bound(unit: _Unit) -> set[tuple[str, str]]:
        node, name = unit.statement.node, unit.place.name
        names = {name} if name else _names(unit) | {*scopes.assigned(node)}
        return {(unit.place.file, x) for x in names}

    counts = Counter(x for unit in units for x in bound(unit))
    return any(counts[x] > 1 for unit in units if unit.key in changed for x in bound(unit))


def _is_set(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)


def _is_part(place: Place, sides: list[Side], job: Change, of_any_kind: bool) -> bool:
    """It must be called as before."""
    if not all(place.file in x.tree.files for x in sides) or place == job.new.place:
        return False
    modules = [x.tree.module(place.file) for x in sides]
    found = [x.definitions[place.name] for x in modules if place.name in x.definitions]
    if len(found) < 2 or not all(isinstance(x, ast.FunctionDef) for x in found):
        return False
    is_a_job = recognition.is_function_job(modules[1], place.name or "")
    if len({_signature(x, is_a_job) for x in found}) > 1:
        return False
    texts = [*map(ast.unparse, found)]
    if any(map(_HAS_A_STATE.search, texts)):
        return False
    return of_any_kind or (is_a_job and _shows_all_it_does(found, texts))


def _signature(function: Any, is_a_job: bool) -> tuple[str, ...]:
    """Spark reads the annotations of a UDF."""
    if not is_a_job:
        return ast.dump(function.args), function.returns and ast.dump(function.returns)
    return *(x.arg for x in scopes.parameters(function)), *map(ast.dump, function.args.defaults)


def _shows_all_it_does(functions: list[Any], texts: list[str]) -> bool:
    """Return whether a check of its own would show all that has changed in a function."""
    prints = {tuple(re.findall(r"\bprint\(.*|.*\.show\(.*", x)) for x in texts}
    sets = any(_is_set(x) for each in functions for x in ast.walk(each))
    return len(prints) == 1 and not sets and not any(map(_ACTS.search, texts))


def _sides(job: Change, roots: tuple[Path, Path], settings: Settings) -> list[Side]:
    trees = (Tree(root, x.imported) for root, x in zip(roots, (job.old, job.new), strict=True))
    return [Side(tree, frozenset(), settings) for tree in trees]


def gets_changed_objects(job: Change, roots: tuple[Path, Path], settings: Settings) -> bool:
    """Return whether a class has changed that is named where a function's parameters are."""
    if not (job.old.place.name and job.new.place.name):
        return False
    sides, places = _sides(job, roots, settings), (job.old.place, job.new.place)
    names = {x for side, place in zip(sides, places, strict=True) for x in _annotated(side, place)}
    for name in names:
        each = ((x, Place(place.file, name)) for x, place in zip(sides, places, strict=True))
        if len({x.reach(place).text for x, place in each if x.has(place)}) > 1:
            return True
    return False


def _annotated(side: Side, place: Place) -> set[str]:
    """A method also gets what its object was made with."""
    module, owner = side.tree.module(place.file), (place.name or "").rpartition(".")[0]
    own = (module.definitions.get(x) for x in (place.name or "", f"{owner}.__init__"))
    hints = [x.annotation for each in own if each for x in scopes.parameters(each)]
    classes = (x.node for x in module.statements if getattr(x.node, "name", None) == owner)
    hints += (
        getattr(x, "annotation", None) for each in classes for x in ast.iter_child_nodes(each)
    )
    return {x for hint in hints if hint for x in re.findall(r"(?<![\w.])\w+", ast.unparse(hint))}


def parts_of(
    job: Change, roots: tuple[Path, Path], settings: Settings, of_any_kind: bool = False
) -> list[Change]:
    """Return the innermost jobs that cover the change, or none if it lies outside them too.

    Parts `of_any_kind` may be other functions, which can be outlined but not checked.
    """
    if job.old.place != job.new.place or job.old.resources or job.new.resources:
        return []
    versions = job.old, job.new
    if not job.new.imported or any(x.error or x.words & _READ_CODE for x in versions):
        return []
    sides = _sides(job, roots, settings)
    each = [[*_units(side.reach(job.new.place))] for side in sides]
    before, after = ({x.key: x for x in own} for own in each)
    units, places = before | after, set[Place]()
    pending = sorted(before.keys() ^ after.keys(), key=str)
    for key in pending:  # it grows
        if _is_part((unit := units[key]).place, sides, job, of_any_kind):
            places.add(unit.place)
            continue
        if (unit.place.name and unit.place == job.new.place) or not (names := _names(unit)):
            return []
        for other, (_, x) in units.items():
            words = x.words | x.strings | {word for each in x.imports for word in each.path[-1:]}
            pending += [other] * (other not in pending and bool(names & words))
    others = [[x.key for x in own if x.key not in pending] for own in each]
    if others[0] != others[1] or any(_rebinds(own, pending) for own in each):
        return []
    changes = (of_one_shape(*(side.version(x) for side in sides)) for x in sorted(places))
    return [examined(x, *sides) for x in changes]
