"""A lifter for combiners. It reads Beam's own, and calls such as `zip(*accumulators)`."""

import ast
import copy
import dataclasses
import functools
import operator
import types
from collections.abc import Sequence
from typing import Any, Self

from flowlaw.spec.ir import terms as t
from flowlaw.spec.lifter import containers, loops, scopes
from flowlaw.spec.lifter.interpreter import Lifter
from flowlaw.spec.symbolic import bags
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine
from flowlaw.spec.symbolic.values import Closure, Collection, Items, Method, Order

BEAMS_COMBINERS = "apache_beam.transforms.combiners"
_SPREAD: Any = object()  # called with f and xs, it stands for f(*xs)


class _MarkSpreads(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        match node:
            case ast.Call(function, [ast.Starred(iterable)], []):
                marker = ast.copy_location(ast.Constant(_SPREAD), node)
                return ast.copy_location(ast.Call(marker, [function, iterable], []), node)
        return node


@functools.lru_cache(maxsize=1024)
def _marked(node: ast.AST) -> Any:
    spreads = any(isinstance(child, ast.Starred) for child in ast.walk(node))
    return _MarkSpreads().visit(copy.deepcopy(node)) if spreads else node


class SpreadingLifter(Lifter):
    @classmethod
    def beside(cls, machine: Machine) -> Self:
        """Return one that shares all its state with `machine`, and so continues its path."""
        twin = cls()
        twin.__dict__ = machine.__dict__
        return twin

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if function is _SPREAD:
            return self._spread(self.force(arguments[0]), loops.drain(self, arguments[1]))
        if isinstance(function, types.FunctionType) and function.__module__ == BEAMS_COMBINERS:
            function = scopes.closure_of(function)
        return super().call(function, *arguments, **keywords)

    def _enter(self, closure: Closure, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        marked = dataclasses.replace(closure, node=_marked(closure.node))
        return super()._enter(marked, arguments, keywords)

    def _spread(self, function: Any, items: Items) -> Any:
        given = Collection(list, items)
        if function is set.union:
            if any(v.class_of(row.value) is not set for row in items.rows):
                self.refuse("`set.union` of something other than sets is not modelled")
            self.raise_if(t.not_(bags.nonempty(self, items)), TypeError)
            return self.call(_union, (), given)
        if isinstance(function, Method) and function.function == "union":
            if v.class_of(function.receiver) is set:
                return self.call(_union, function.receiver, given)
        if function is zip and items.order is not Order.LISTED:
            return containers.iterator(self, self._columns(items))
        return self.call(function, *containers.unpack(self, given))

    def _columns(self, items: Items) -> tuple[Collection, ...]:
        items = bags.project(bags.whole(self, items), self._fields)
        if len(widths := {len(row.value) for row in items.rows}) != 1:
            self.refuse("`zip` of sequences that differ in length is not modelled")
        width = widths.pop() if self.branch(bags.nonempty(self, items)) else 0
        columns = (bags.project(items, operator.itemgetter(i)) for i in range(width))
        return tuple(Collection(tuple, column) for column in columns)

    def _fields(self, value: Any) -> tuple[Any, ...]:
        if v.class_of(value) is list and self.read(value).is_plain:
            return tuple(v.values_of(value.content))
        if not isinstance(value, tuple):
            self.refuse("`zip` of sequences of unknown length is not modelled")
        return tuple(value)


def _union(first: Any, others: Any) -> set[Any]:
    return set(first) | {member for other in others for member in other}
