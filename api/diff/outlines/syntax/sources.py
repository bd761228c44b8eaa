"""Which parts of a file a run skips. Such a part is a *piece*, and is taken as it is written."""

import ast
import copy
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

from flowlaw.diff.discovery import scopes
from flowlaw.diff.outlines.syntax import handlers
from flowlaw.diff.outlines.syntax.commands import commands_of
from flowlaw.diff.outlines.syntax.excerpts import MAKERS, Excerpt

_TAKE_ALL = ("list", "tuple", "dict", "set", "sorted", "sum", "min", "max", ".join", ".extend")
_MEDDLING = {"__exit__", "__del__", "__getattr__", "__getattribute__", "__setattr__"}
_ASYNCHRONOUS = (ast.AsyncFunctionDef, ast.AsyncFor, ast.AsyncWith)
_COLLECTIONS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_NO_VALUES = (ast.Starred, ast.Slice, ast.FormattedValue, ast.Constant)


class Source:
    """A file of one revision. `name` is the same in both.

    `job` is a function in it, or None if the job is the whole of it.
    """

    def __init__(self, tree: ast.Module, name: str, job: str | None) -> None:
        self.name, self.job, self.nodes = name, job, list(ast.walk(copy.deepcopy(tree)))
        self.commands = commands_of(tree) if job is None else set()
        self._parents = {y: x for x in self.nodes for y in ast.iter_child_nodes(x)}
        self.pieces = {x for x in self.nodes if _is_never_run(x, self._parents.get(x))}
        self.opened: set[ast.AST] = set()  # each `try` that is followed, although it may go on
        self.eventful: set[ast.AST] = set()  # the loops that were seen to have effects
        self.excerpt = functools.cache(Excerpt)

    def definition(self, line: int) -> ast.AST:
        """Return the function whose code begins at `line`, which may be that of a decorator."""
        node = self.nodes[line]
        return node if isinstance(node, scopes.FUNCTIONS) else self._parents[node]

    def wrapped_by(self, function: ast.AST) -> str:
        """Return the name of the one function to which a lambda only passes its argument."""
        found = re.fullmatch(r"lambda (\w+): (?!\1\()(\w+)\(\1\)", ast.unparse(function))
        name = found[2] if found else ""
        stores = (x for x in self.nodes if isinstance(getattr(x, "ctx", None), ast.Store))
        is_set = any(getattr(x, "id", None) == name for x in stores)
        is_one = sum(getattr(x, "name", None) == name for x in self.nodes) == 1
        return name if is_one and not is_set else ""

    def _around(self, node: ast.AST | None) -> Iterator[ast.AST]:
        while node is not None:
            yield node
            node = self._parents.get(node)

    def skip(self, line: int) -> bool:
        """Make a piece of the least part around `line` that is none yet, short of its function."""
        inner = None
        for node in self._around(self.nodes[line]):
            if isinstance(node, scopes.FUNCTIONS) and inner in scopes.body_of(node):
                break
            if node not in self.pieces and self.can_be_skipped(node):
                self.pieces |= self.makers(node) or {node}
                return True
            inner = node
        return False

    def open(self, line: int) -> bool:
        """Follow the piece at `line` from now on, if it is a `try` that was never followed."""
        node = self.nodes[line]
        if not isinstance(node, ast.Try) or node in self.opened or handlers.leaps(node.finalbody):
            return False
        self.opened.add(node)
        self.pieces.remove(node)
        return True

    def mirror(self, other: "Source") -> bool:
        """Make a piece of each part that the other revision has too, and skips."""
        kinds, theirs = {*map(type, other.pieces)}, {*map(other._key, other.pieces)}
        own = (x for x in self.nodes if type(x) in kinds and x not in self.pieces | self.opened)
        found = {x for x in own if self._key(x) in theirs and self.can_be_skipped(x)}
        self.pieces |= found
        return bool(found)

    def _key(self, node: ast.AST) -> tuple[str, str]:
        return getattr(self._scope_of(node), "name", ""), ast.dump(node)

    def filled_by(self, loop: ast.AST) -> str:
        """Return the name of a new list or dict that a loop fills, as a comprehension would."""
        blocks = (x for _, x in ast.iter_fields(self._parents[loop]) if isinstance(x, list))
        block = next((x for x in blocks if loop in x and isinstance(loop, ast.For)), [loop])
        names = [x.id for x in ast.walk(loop) if isinstance(x, ast.Name)]
        for name, empty in filter(None, map(_added_to, ast.walk(loop))):
            earlier = (x for x in block[: block.index(loop)][::-1] if name in self.excerpt(x).words)
            match next(earlier, None):
                case ast.Assign([ast.Name(x)], made) | ast.AnnAssign(ast.Name(x), _, made):
                    is_empty = made and ast.unparse(made) == empty
                    if is_empty and x == name and names.count(x) == 1 and made not in self.pieces:
                        return name
        return ""

    def makers(self, node: ast.AST) -> set[ast.AST]:
        """Return what makes the lists that `node` may change, and is no piece yet."""
        names = self.excerpt(node).mutated
        scope = self._scope_of(node) or self.nodes[0]
        found = set[ast.AST]()
        for part in scopes.own_nodes(scope):
            match part:
                case ast.Assign([ast.Name(x)], value) | ast.AnnAssign(ast.Name(x), _, value):
                    if value and x in names and is_a_maker(value) and self.can_be_skipped(value):
                        found.add(value)
        return found - self.pieces

    def is_a_plain_loop(self, node: Any) -> bool:
        """Return whether one round of a loop or a comprehension can stand for all."""
        first, *others = getattr(node, "generators", [node])
        has_names = {*map(type, ast.walk(first.target))} <= {ast.Name, ast.Tuple, ast.Store}
        taker = getattr(parent := self._parents[node], "func", None)
        name = getattr(taker, "id", "") or f".{getattr(taker, 'attr', '')}"
        is_spread = isinstance(parent, ast.Starred) or name in _TAKE_ALL
        is_lazy = isinstance(node, ast.GeneratorExp) and not is_spread
        # A function that a round makes would see the variables of later rounds.
        is_odd = any(isinstance(x, scopes.FUNCTIONS) for x in ast.walk(node)) or getattr(
            node, "orelse", None
        )
        return has_names and not (others or is_lazy or is_odd) and self.can_be_skipped(node)

    def _scope_of(self, node: ast.AST) -> ast.AST | None:
        chain = list(self._around(node))
        for inner, outer in itertools.pairwise(chain):
            if isinstance(outer, (*scopes.FUNCTIONS, ast.ClassDef)):
                if inner in (outer.body if isinstance(outer.body, list) else [outer.body]):
                    return outer
        return None

    def can_be_skipped(self, node: ast.AST) -> bool:
        parts = list(ast.walk(node))
        if isinstance(self._scope_of(node), ast.ClassDef):  # no lambda sees its variables
            return False
        own = [node] if hasattr(node, "name") else [node, *scopes.own_nodes(node)]
        if any(isinstance(x, ast.Yield | ast.YieldFrom | ast.Await) for x in own):
            return False
        if any(getattr(x, "id", "") == "super" or getattr(x, "name", "") == "*" for x in own):
            return False
        if isinstance(node, ast.stmt):
            leaps = (x for x in own if isinstance(x, ast.Break | ast.Continue))
            return all(self._loop_of(x) in parts for x in leaps)
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        is_whole = not isinstance(node, _NO_VALUES) and ast.Slice not in map(
            type, getattr(node, "elts", ())
        )
        binds = any(isinstance(x, ast.NamedExpr) for x in parts)
        return isinstance(node, ast.expr) and is_read and is_whole and not binds

    def _loop_of(self, leap: ast.AST) -> ast.AST:
        chain = list(self._around(leap))
        pairs = itertools.pairwise(chain)
        return next(y for x, y in pairs if isinstance(y, ast.For | ast.While) and x in y.body)


def is_a_maker(node: Any) -> bool:
    """Return whether an expression gives a new list, dict or set."""
    function = node.func if isinstance(node, ast.Call) else None
    return isinstance(node, _COLLECTIONS) or getattr(function, "id", "") in MAKERS


def _added_to(node: ast.AST) -> tuple[str, str] | None:
    """Return the variable that a statement adds an item to, and how an empty one is written."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"))):
            return name, "[]"
        case ast.Assign([ast.Subscript(ast.Name(name))]):
            return name, "{}"
    return None


def _is_never_run(node: ast.AST, parent: ast.AST | None) -> bool:
    """Return whether a run might go through `node` unhindered, and yet only in one of its ways."""
    match node:
        case ast.Set() | ast.SetComp():  # its order is another in each run of Python
            return not isinstance(parent, ast.Compare)
        case ast.BinOp(left, _, right):
            views = (getattr(getattr(x, "func", None), "attr", "") for x in (left, right))
            return not {"keys", "items"}.isdisjoint(views)
        case ast.Compare(_, [_, _, *_] as signs):
            return any(isinstance(x, ast.Is | ast.IsNot) for x in signs)
        case ast.Try():
            return not handlers.only_fail(node)
        case ast.ClassDef(keywords=keywords, body=body):
            return bool(keywords) or any(getattr(x, "name", "") in _MEDDLING for x in body)
    return isinstance(node, (ast.Match, ast.TryStar, *_ASYNCHRONOUS))
