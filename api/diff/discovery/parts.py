"""The functions of a job that hold all of its change, so that the rest is the same code."""

import ast
import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from flowlaw.diff.discovery import recognition, scopes
from flowlaw.diff.discovery.changes import Change, Place, Side, examined, of_one_shape
from flowlaw.diff.discovery.dependencies import REFLECTION, Reach, Tree
from flowlaw.diff.discovery.modules import Statement
from flowlaw.diff.settings import Settings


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
        is_idle = not any(
            isinstance(x, ast.Call | ast.Subscript | ast.Attribute) for x in ast.walk(node)
        )
        return set(scopes.assigned(node)) if is_idle else set()
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {x.alias or x.path[0] for x in unit.statement.imports} - {"*"}
    is_plain = isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.decorator_list
    return {(unit.place.name or "").rpartition(".")[2]} if is_plain else set()


def _is_part(place: Place, sides: list[Side], job: Change) -> bool:
    """All that it does must show in a check of its own, and it must be called as before."""
    if not all(place.file in x.tree.files for x in sides) or place == job.new.place:
        return False
    modules = [x.tree.module(place.file) for x in sides]
    found = [x.definitions[place.name] for x in modules if place.name in x.definitions]
    if len(found) < 2 or not recognition.is_function_job(modules[1], place.name or ""):
        return False
    calls = {
        (*(x.arg for x in scopes.parameters(each)), *map(ast.dump, each.args.defaults))
        for each in found
    }
    nodes = [x for each in found for x in ast.walk(each)]
    stores = (x for x in nodes if isinstance(x, ast.Attribute | ast.Subscript))
    acts = re.compile(r"\b(global|yield)\b|TempView|\.conf\.set|\.register\(|(?i:temp\w* view)")
    prints = {tuple(re.findall(r"\bprint\(.*|.*\.show\(.*", ast.unparse(x))) for x in found}
    return (
        len(calls) == len(prints) == 1
        and not any(isinstance(x.ctx, ast.Store) for x in stores)
        and not any(acts.search(ast.unparse(x)) for x in found)
    )


def parts_of(job: Change, roots: tuple[Path, Path], settings: Settings) -> list[Change]:
    """Return the innermost jobs that cover the change, or none if it lies outside them too."""
    if job.old.place != job.new.place or job.old.resources or job.new.resources:
        return []
    versions = job.old, job.new
    if not job.new.imported or any(x.error or x.words & REFLECTION for x in versions):
        return []
    trees = (Tree(root, x.imported) for root, x in zip(roots, versions, strict=True))
    sides = [Side(tree, frozenset(), settings) for tree in trees]
    each = [[*_units(side.reach(job.new.place))] for side in sides]
    before, after = ({x.key: x for x in own} for own in each)
    units, places = before | after, set[Place]()
    pending = sorted(before.keys() ^ after.keys(), key=str)
    for key in pending:  # it grows
        if _is_part((unit := units[key]).place, sides, job):
            places.add(unit.place)
            continue
        if (unit.place.name and unit.place == job.new.place) or not (names := _names(unit)):
            return []
        for other, (_, x) in units.items():
            words = x.words | x.strings | {word for each in x.imports for word in each.path[-1:]}
            pending += [other] * (other not in pending and bool(names & words))
    steps = [[x.key for x in own if x.key not in pending and not x.place.name] for own in each]
    if steps[0] != steps[1]:  # one has moved, or is repeated
        return []
    changes = (of_one_shape(*(side.version(x) for side in sides)) for x in sorted(places))
    return [examined(x, *sides) for x in changes]
