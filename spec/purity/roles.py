"""Values that are no plain data, and the only places in a pure function where each may stand.

The order of a set, the text of an iterator and the identity of a function are not decided by the
arguments. So such a value may be used on the spot or kept in a variable, but never get away.
"""

import ast
import collections
import copy
import csv
import dataclasses
import enum
import functools
import heapq
import itertools
import operator
import re
from collections.abc import Callable
from typing import Any


class Role(enum.Enum):
    ITERATOR = "an iterator or a view"
    SET = "a set"
    TABLE = "a defaultdict, which reading can change"
    HANDLE = "a match or a hash object"
    FUNCTION = "a function or class"
    ERROR = "an exception"
    MODULE = "a module or logger"


_ITERTOOLS = (itertools.chain, itertools.chain.from_iterable, itertools.product, itertools.islice)
_ITERTOOLS += (itertools.combinations, itertools.permutations, itertools.pairwise)  # type: ignore[assignment]
_LAZY = (enumerate, zip, map, filter, reversed, iter, csv.reader, itertools.accumulate, *_ITERTOOLS)
_READERS = (any, all, dict, collections.Counter, functools.reduce, heapq.nlargest, heapq.nsmallest)
# The pure functions that the library does not list, with the role of what each gives.
OTHER_FUNCTIONS: dict[Any, Role | None] = {
    **dict.fromkeys((*_READERS, next, range, isinstance, re.compile, copy.deepcopy)),
    **dict.fromkeys((dataclasses.replace, dataclasses.asdict, operator.add, operator.mul)),
    **dict.fromkeys(_LAZY, Role.ITERATOR),
    **dict.fromkeys((set, frozenset), Role.SET),
    **dict.fromkeys((re.match, re.search, re.fullmatch), Role.HANDLE),
    collections.defaultdict: Role.TABLE,
    operator.itemgetter: Role.FUNCTION,
}
CHANGING_FUNCTIONS = (heapq.heappush, heapq.heappop, heapq.heappushpop, heapq.heapify)
CHANGING_METHODS = frozenset(
    "add append clear discard extend insert pop remove reverse setdefault sort update".split()
)
_OF_HANDLES = frozenset("group groups groupdict start end span hexdigest digest update".split())
_VIEWS = ("keys", "values", "items")
OTHER_METHODS: dict[str, Role | None] = {
    **dict.fromkeys((*_OF_HANDLES, *CHANGING_METHODS, "most_common", "_replace", "_asdict")),
    **dict.fromkeys(_VIEWS, Role.ITERATOR),
    **dict.fromkeys(("match", "search", "fullmatch"), Role.HANDLE),
}
_MEMBERS = {
    Role.SET: {"add", "discard", "remove", "update"},
    Role.TABLE: {*_VIEWS, "get", "pop", "setdefault"},
    Role.HANDLE: _OF_HANDLES,
}
_READ_FIRST = (list, tuple, sorted, sum, min, max, next, set, frozenset, len, any, all, dict)
_READ_FIRST += (collections.Counter, enumerate, reversed, iter, csv.reader)  # type: ignore[assignment]
_CALL_FIRST = (map, filter, functools.reduce, collections.defaultdict)
_READ_SECOND = (map, filter, functools.reduce, heapq.nlargest, heapq.nsmallest)


def is_among(function: Any, functions: Any) -> bool:
    return any(function is one or (type(function) is type(one) is type(len) and function == one)
               for one in functions)  # fmt: skip


class Places:
    """`callee` gives the library function that a call names, or else its method's name."""

    def __init__(self, parents: dict[ast.AST, ast.AST], callee: Callable[[ast.Call], Any]) -> None:
        self._parents, self._callee = parents, callee

    def allows(self, node: ast.AST, role: Role) -> bool:
        parent = self._parents[node]
        match parent:
            case ast.Attribute(_, name):
                return role in (Role.MODULE, Role.FUNCTION) or name in _MEMBERS.get(role, ())
            case ast.Assign([ast.Name()]) | ast.AnnAssign(ast.Name()) | ast.NamedExpr():
                return role is not Role.MODULE
            case ast.Expr():
                return True
        if role is Role.FUNCTION:
            return self._takes_a_function(node, parent)
        if role is Role.ERROR:
            shown = isinstance(parent, ast.Call) and self._callee(parent) in (str, repr, "log")
            return shown or isinstance(parent, ast.Raise | ast.FormattedValue)
        if role is Role.MODULE:
            return False
        if isinstance(parent, ast.Subscript):
            return node is parent.value and role in (Role.HANDLE, Role.TABLE)
        if self._is_tested(node):
            return True
        if role is Role.HANDLE:
            return isinstance(parent, ast.Compare) and all(map(is_identity, parent.ops))
        if self.is_searched(node):
            return True
        if role is Role.SET:
            return isinstance(parent, ast.Call) and self._callee(parent) is len
        return self.is_read_through(node)

    def _is_tested(self, node: ast.AST) -> bool:
        parent = self._parents[node]
        if isinstance(parent, ast.BoolOp):
            return self._is_tested(parent)
        if isinstance(parent, ast.UnaryOp):
            return isinstance(parent.op, ast.Not)
        return node is getattr(parent, "test", None) or node in getattr(parent, "ifs", ())

    def is_searched(self, node: ast.AST) -> bool:
        match self._parents[node]:
            case ast.Compare(_, [ast.In() | ast.NotIn()], [container]):
                return container is node
        return False

    def is_read_through(self, node: ast.AST) -> bool:
        """Return whether only the items of `node` are used."""
        match parent := self._parents[node]:
            case ast.For(iter=source) | ast.comprehension(iter=source):
                return source is node
            case ast.Starred() | ast.YieldFrom() | ast.Assign([ast.Tuple()]):
                return True
            case ast.Call(_, arguments) if node in arguments:
                callee, place = self._callee(parent), arguments.index(node)
                if is_among(callee, (zip, *_ITERTOOLS, itertools.accumulate)):
                    return True
                if is_among(callee, (min, max)):
                    return len(arguments) == 1
                is_first = is_among(callee, _READ_FIRST) or callee in ("join", "extend", "update")
                return is_first if place == 0 else place == 1 and is_among(callee, _READ_SECOND)
        return False

    def _takes_a_function(self, node: ast.AST, parent: ast.AST) -> bool:
        match parent:
            case ast.Tuple():
                return self._names_classes(parent)
            case ast.keyword("key"):
                call: Any = self._parents[parent]
                ordering = (sorted, min, max, heapq.nlargest, heapq.nsmallest)
                return is_among(callee := self._callee(call), ordering) or callee == "sort"
            case ast.Call(function, arguments):
                is_first = arguments[:1] == [node] and is_among(self._callee(parent), _CALL_FIRST)
                return function is node or is_first or self._names_classes(node)
        return isinstance(parent, ast.Raise) or self._names_classes(node)

    def _names_classes(self, node: ast.AST) -> bool:
        parent = self._parents[node]
        if isinstance(parent, ast.Call):
            return parent.args[1:] == [node] and self._callee(parent) is isinstance
        return isinstance(parent, ast.ExceptHandler)


def is_identity(op: ast.cmpop) -> bool:
    return isinstance(op, ast.Is | ast.IsNot)
