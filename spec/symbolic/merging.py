"""Runs a statement or call along all its paths and goes on as one, so that they do not multiply."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine, Path, Raise, UnknownError
from flowlaw.spec.symbolic.values import Box, Cell, Collection, Items, Order, Poison

_ON_SOME_PATHS = Poison("a variable is used that only some paths have assigned")


def merged(m: Machine, code: Callable[[], Any]) -> Any:
    """Return what `code` gives. Where its paths leave objects that differ, it is run as usual."""
    paths = m.explore_once(code)
    ends: dict[Any, list[Path]] = {}
    for path in paths:
        is_ordinary = path.error and issubclass(path.error, Exception) and _is_told(path)
        ends.setdefault(UnknownError if is_ordinary else path.error and id(path), []).append(path)
    if not paths or any(path.jump for path in paths) or not all(map(_can_merge, ends.values())):
        return code()
    *others, last = sorted(ends.values(), key=lambda group: group[0].error is None)
    group = next((x for x in others if m.branch(t.or_(*(p.condition for p in x)))), last)
    shared = set.intersection(*(set(t.conjuncts(path.condition)) for path in group))
    m.known = m.known | {x: None for x in t.conjuncts(group[0].condition) if x in shared}
    for box in _written(group):
        m.write(box, _content(box, group))
    if (error := group[0].error) is not None:
        is_among = functools.partial(_is_among, group) if all(map(_is_told, group)) else None
        raise Raise(error if _is_one([path.error for path in group]) else UnknownError, is_among)
    return _either(group, [path.value for path in group])


def _is_told(path: Path) -> bool:
    """Return whether a handler can tell if it catches the path's error, and nothing else must."""
    is_known = path.error is not UnknownError or path.is_among is not None
    return is_known and path.error is not StopIteration


def _is_among(paths: Sequence[Path], classes: tuple[Any, ...]) -> Term:
    def is_caught(path: Any) -> Term:
        if path.error is UnknownError:
            return path.is_among(classes)  # type: ignore[no-any-return]
        return t.const(issubclass(path.error, classes))

    return t.or_(*(t.and_(path.condition, is_caught(path)) for path in paths))


def _written(paths: Sequence[Path]) -> list[Box]:
    return list(dict.fromkeys(box for path in paths for box in path.writes))


def _contents(box: Box, paths: Sequence[Path]) -> list[Any]:
    return [path.writes.get(box, box.content) for path in paths]


def _is_one(values: Sequence[Any]) -> bool:
    return all(value is values[0] for value in values)


def _is_plain(values: Sequence[Any]) -> bool:
    """Merging makes copies, which must not stand for objects that may change or be used up."""
    if _is_one(values):
        return True
    parts = list(v.walk(tuple(values)))
    is_live = (isinstance(x, Box) and not (x.frozen and isinstance(x, Collection)) for x in parts)
    return not any(is_live) and not any(isinstance(x, v.Opaque | slice | Raise) for x in parts)


def _can_merge(paths: Sequence[Path]) -> bool:
    values = [path.value for path in paths]
    if any(path.writes and any(isinstance(x, Box) for x in v.walk(path.value)) for path in paths):
        return False  # the value is then a copy
    if not _is_plain(values) or (not _is_one(values) and any(type(x) is Poison for x in values)):
        return False
    for box in _written(paths):
        contents = _contents(box, paths)
        if isinstance(box, Cell):
            fits = _is_plain(contents)
        else:
            fits = _is_one(contents) or (
                isinstance(box, Collection)
                and all(isinstance(x, Items) and x.order is Order.LISTED for x in contents)
                and all(map(_is_plain, _columns(contents)))
            )
        if not fits:
            return False
    return True


def _columns(contents: Sequence[Items]) -> list[Sequence[Any]]:
    """Return the values of the first rows, as far as all contents have them under one guard."""
    rows = zip(*(items.rows for items in contents), strict=False)
    shared = itertools.takewhile(_are_alike, rows)
    return [[row.value for row in column] for column in shared]


def _are_alike(rows: Sequence[v.Row]) -> bool:
    """Entries of a dict are merged only under one key, so that it stays a constant."""
    keys = [row.value[0] if type(row.value) is tuple and row.value else None for row in rows]
    same_key = _is_one(keys) or (
        type(keys[0]) is str and all(type(k) is str and k == keys[0] for k in keys)
    )
    return same_key and _is_one([row.guard for row in rows])


def _either(paths: Sequence[Path], values: Sequence[Any]) -> Any:
    if _is_one(values):
        return values[0]
    return v.choose((path.condition, value) for path, value in zip(paths, values, strict=True))


def _content(box: Box, paths: Sequence[Path]) -> Any:
    contents = _contents(box, paths)
    if _is_one(contents):
        return contents[0]
    if isinstance(box, Cell):
        is_unbound = any(isinstance(content, Poison) for content in contents)
        return _ON_SOME_PATHS if is_unbound else _either(paths, contents)
    columns = _columns(contents)
    rows = [
        v.Row((), row.guard, _either(paths, column))
        for row, column in zip(contents[0].rows, columns, strict=False)
    ]
    for path, items in zip(paths, contents, strict=True):
        rest = items.rows[len(columns) :]
        rows += [v.Row((), t.and_(path.condition, row.guard), row.value) for row in rest]
    return Items(tuple(rows))
