"""Calls a function along one path: by a rule, or by running its syntax tree."""

import ast
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from flowlaw.spec.errors import Unsupported, is_ours
from flowlaw.spec.ir import terms as t
from flowlaw.spec.lifter import loops, objects, pure_calls, rules, scopes
from flowlaw.spec.lifter.scopes import Frame
from flowlaw.spec.lifter.sealing import SealedCall
from flowlaw.spec.lifter.statements import Statements
from flowlaw.spec.purity import library
from flowlaw.spec.purity.effects import Impure
from flowlaw.spec.symbolic import documents, records
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.decimals import Amount
from flowlaw.spec.symbolic.machine import Jump, Machine, Path, Raise, Restart
from flowlaw.spec.symbolic.rounding import MAY_BE_NAN
from flowlaw.spec.symbolic.sealed import Sealed
from flowlaw.spec.symbolic.values import Cell, Closure, Collection, Items, Lazy, Method

DEEPEST_CALL, DEEPEST_RECURSION, MANY_PATHS = 40, 6, 150
# Why their rules give up says more than an unknown result would. So does a rule on floats.
_BY_RULE = (list, tuple, sorted, min, max, sum, len, bool)


class Lifter(Machine):
    """A machine that can call any function."""

    statements = Statements

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function := self.chosen(function), pure_calls.UnknownMember):
            return pure_calls.method(self, function.owner, function.name, arguments, keywords)
        function = self.force(function)
        if isinstance(function, Method):
            if isinstance(function.function, str):
                return self._call_method(function, arguments, keywords)
            return self.call(function.function, function.receiver, *arguments, **keywords)
        if isinstance(function, Closure):
            return self._call_written(function, arguments, keywords)
        if isinstance(function, types.FunctionType) and objects.is_liftable(function):
            if rules.rule_for(function, arguments) is None:
                return self._call_written(function, arguments, keywords)
        return self._call_library(function, arguments, keywords)

    def ended(self, path: Path) -> Path:
        if self.changing:
            path.aliases |= bool(records.changing_in(self, path.value))
            path.value = records.settled(path.value)
        if path.error is None and self.has_documents:
            with self.given(path.condition):
                path.value = documents.narrowed(self, path.value, asks=False)
        return path

    def _call_written(self, function: Any, arguments: Sequence[Any], keywords: Any) -> Any:
        """Run a function's syntax. If that is not modelled but is pure, leave it uninterpreted."""
        closure = function if isinstance(function, Closure) else scopes.closure_of(function)
        if self.searching or self.executing or is_ours(closure.namespace.get("__name__")):
            return self._enter(closure, arguments, keywords)

        def sealed() -> SealedCall | None:
            with suppress(Impure):
                return SealedCall(self, function, arguments, keywords)
            return None

        def either(lift: Callable[[], Any], seal: Callable[[SealedCall], Any]) -> Any:
            if (obstacle := self.unlifted.get(closure.node)) and (call := sealed()):
                with _failing_as(obstacle):
                    return seal(call)
            try:
                since, result = self.followed, lift()
                cost = self.cost(closure.node, since)
                if cost > MANY_PATHS and not obstacle and (call := sealed()):
                    # A result of unknown type is of little use, so it is worth more work to avoid.
                    if call.is_typed or cost > 10 * MANY_PATHS:
                        self.refuse("the code has too many paths")
                return result
            except Unsupported as found:
                if obstacle or not self._can_go_round(found) or self.on_driver or not sealed():
                    raise
                if self.proves(t.FALSE):  # no run comes here
                    raise
                self.unlifted[closure.node] = Unsupported(found.message, found.where or self.where)
                raise Restart from None

        if not scopes.is_generator(closure.node):
            return either(lambda: self._enter(closure, arguments, keywords), SealedCall.result)
        produce = self._enter(closure, arguments, keywords).content

        return Lazy(lambda emit: either(lambda: produce(emit), lambda call: call.produce(emit)))

    def _call_library(self, function: Any, arguments: Sequence[Any], keywords: Any) -> Any:
        """A rule says most. Where there is none, or it gives up, a pure function needs none."""
        rule = rules.rule_for(function, arguments)
        if rule is None and library.result_of(function) is None:
            return objects.call_object(self, function, arguments, keywords)
        if rule is None:
            return pure_calls.call(self, function, arguments, keywords)
        try:
            with self.reading_ahead():
                return rules.apply(self, rule, arguments, keywords)
        except Unsupported as obstacle:
            kind = library.result_of(function)
            if kind is None or not self._can_go_round(obstacle):
                raise
            has_floats = any(v.class_of(x) is float for y in arguments for _, x in v.options_of(y))
            if _holds_closed(arguments) or not (has_floats or function in _BY_RULE):
                with _failing_as(obstacle):
                    return pure_calls.call(self, function, arguments, keywords)
            raise

    def _call_method(self, bound: Method, arguments: Sequence[Any], keywords: Any) -> Any:
        owner, name = bound.receiver, bound.function
        try:
            with self.reading_ahead():
                return rules.call_method(self, bound, arguments, keywords)
        except Unsupported as obstacle:
            if pure_calls.is_closed(owner):
                return pure_calls.method(self, owner, name, arguments, keywords)
            is_container = isinstance(owner, Collection | tuple)
            if self._can_go_round(obstacle) and (not is_container or _holds_closed(arguments)):
                with _failing_as(obstacle):
                    return pure_calls.method(self, owner, name, arguments, keywords)
            raise

    def _can_go_round(self, obstacle: Unsupported) -> bool:
        return not (obstacle.message == MAY_BE_NAN or self.searching or self.executing)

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

    def _recurs(self, node: Any) -> bool:
        """Return whether a function keeps calling itself as it learns more, or in a loop."""
        if self.searching or self.executing:
            return False
        earlier = [(known, scope) for other, known, scope in self.calls if other is node]
        in_loops = {len(self.scope), *(scope for _, scope in earlier)}
        return len(in_loops) > 2 or len({known for known, _ in earlier}) > DEEPEST_RECURSION

    def _run_body(self, frame: Frame, node: Any) -> Any:
        is_users = not is_ours(frame.namespace.get("__name__"))
        if self.depth >= DEEPEST_CALL or (is_users and self._recurs(node)):
            self.refuse("calls are nested too deeply, or a recursion depends on an unknown value")
        caller, self.depth = self.where, self.depth + 1
        self.calls.append((node, len(self.known), len(self.scope)))
        running, result = self.statements(self, frame), None
        try:
            if isinstance(node, ast.Lambda):
                result = running.value(node.body)
            else:
                running.last_statement = node.body[-1]
                running.block(node.body)
        except Jump as jump:
            if jump.target is not frame:
                raise
            result = jump.value
        finally:
            self.depth -= 1
            self.calls.pop()
        self.where = caller
        return result


def _holds_closed(arguments: Sequence[Any]) -> bool:
    return any(isinstance(part, Sealed | Amount) for part in v.walk(tuple(arguments)))


@contextmanager
def _failing_as(obstacle: Unsupported) -> Iterator[None]:
    """The first way to run a call tells best why it cannot be run."""
    try:
        yield
    except Unsupported as later:
        raise (later if later.message == MAY_BE_NAN else obstacle) from None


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
