"""Calls a function along one path: by a rule, or by running its syntax tree."""

import ast
import types
from collections.abc import Sequence
from typing import Any

from flowlaw.spec.lifter import loops, objects, rules, scopes
from flowlaw.spec.lifter.scopes import Frame
from flowlaw.spec.lifter.statements import Statements
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Jump, Machine, Raise
from flowlaw.spec.symbolic.values import Cell, Closure, Collection, Items, Lazy, Method

DEEPEST_CALL = 40


class Lifter(Machine):
    """A machine that can call any function."""

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        function = self.force(function)
        if isinstance(function, Method):
            if isinstance(function.function, str):
                with self.reading_ahead():
                    return rules.call_method(self, function, arguments, keywords)
            return self.call(function.function, function.receiver, *arguments, **keywords)
        if isinstance(function, Closure):
            return self._enter(function, arguments, keywords)
        if (rule := rules.rule_for(function, arguments)) is not None:
            with self.reading_ahead():
                return rules.apply(self, rule, arguments, keywords)
        if isinstance(function, types.FunctionType) and objects.is_liftable(function):
            return self._enter(scopes.closure_of(function), arguments, keywords)
        return objects.call_object(self, function, arguments, keywords)

    def _enter(self, closure: Closure, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        node = closure.node
        cells = {name: Cell(v.UNBOUND) for name in sorted(scopes.local_names(node))}
        for name, value in _bind(closure, arguments, keywords).items():
            cells[name].content = value
        frame = Frame(closure.file, closure.namespace, closure.cells | cells, None, closure.by_name)
        for default in closure.defaults.values():
            scopes.noted(self, frame, default)
        if not scopes.is_generator(node):
            return self._run_body(frame, node)

        def produce(emit: loops.Body) -> None:
            frame.emit = emit
            self._run_body(frame, node)

        return Lazy(produce)

    def _run_body(self, frame: Frame, node: Any) -> Any:
        if self.depth >= DEEPEST_CALL:
            self.refuse("calls are nested too deeply, or a recursion depends on an unknown value")
        caller, self.depth = self.where, self.depth + 1
        running, result = Statements(self, frame), None
        try:
            if isinstance(node, ast.Lambda):
                result = running.value(node.body)
            else:
                running.block(node.body)
        except Jump as jump:
            if jump.target is not frame:
                raise
            result = jump.value
        finally:
            self.depth -= 1
        self.where = caller
        return result


def _bind(closure: Closure, arguments: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    signature = closure.node.args
    positional = [p.arg for p in (*signature.posonlyargs, *signature.args)]
    named = [p.arg for p in (*signature.args, *signature.kwonlyargs)]
    bound = dict(zip(positional, arguments, strict=False))
    extra = {name: value for name, value in keywords.items() if name not in named}
    if (
        (len(arguments) > len(positional) and not signature.vararg)
        or (extra and not signature.kwarg)
        or any(name in bound for name in keywords if name in named)
    ):
        raise Raise(TypeError)
    bound = closure.defaults | bound | {n: x for n, x in keywords.items() if n in named}
    if any(name not in bound for name in (*positional, *named)):
        raise Raise(TypeError)
    if signature.vararg:
        bound[signature.vararg.arg] = tuple(arguments[len(positional) :])
    if signature.kwarg:
        bound[signature.kwarg.arg] = Collection(dict, Items.of(extra.items()))
    return bound
