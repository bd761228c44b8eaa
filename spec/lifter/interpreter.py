"""Runs a function's syntax tree along one path. Whatever is not listed here is refused."""

import ast
import functools
import importlib
import types
from collections.abc import Callable, Sequence
from typing import Any

from flowlaw.spec import terms as t
from flowlaw.spec.errors import Location, is_ours
from flowlaw.spec.lifter import (
    containers,
    documents,
    loops,
    objects,
    operators,
    readings,
    rules,
    scopes,
    strings,
)
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.documents import Document
from flowlaw.spec.lifter.machine import Jump, Machine, Raise, UnknownError
from flowlaw.spec.lifter.scopes import Frame
from flowlaw.spec.lifter.values import Cell, Closure, Collection, Items, Lazy, Method

DEEPEST_CALL = 40
_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor",
    ast.LShift: "lshift", ast.RShift: "rshift", ast.MatMult: "matmul",
    ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
    ast.Is: "is_", ast.IsNot: "is_not", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip


class _Continue(Exception):
    pass


class Lifter(Machine):
    """A machine that can call any function."""

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if documents.is_read_by(function, arguments):
            return documents.call(self, function, arguments, keywords)
        function = self.force(function)
        if isinstance(function, Method):
            if isinstance(function.function, str):
                return rules.call_method(self, function, arguments, keywords)
            return self.call(function.function, function.receiver, *arguments, **keywords)
        if isinstance(function, Closure):
            return self._enter(function, arguments, keywords)
        if (rule := rules.rule_for(function)) is not None:
            return rules.apply(self, rule, arguments, keywords)
        if isinstance(function, types.FunctionType) and objects.is_liftable(function):
            return self._enter(scopes.closure_of(function), arguments, keywords)
        return objects.call_object(self, function, arguments, keywords)

    def _enter(self, closure: Closure, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        node = closure.node
        cells = {name: Cell(v.UNBOUND) for name in sorted(scopes.local_names(node))}
        for name, value in _bind(closure, arguments, keywords).items():
            cells[name].content = value
        frame = Frame(closure.file, closure.namespace, closure.cells | cells)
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
        activation = Activation(self, frame)
        try:
            result = activation.value(node.body) if isinstance(node, ast.Lambda) else None
            activation.block([] if isinstance(node, ast.Lambda) else node.body)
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


class Activation:
    """One running call."""

    def __init__(self, machine: Lifter, frame: Frame) -> None:
        self.m, self.frame = machine, frame
        self._is_users = not is_ours(frame.namespace.get("__name__"))
        self._loops: list[object] = []

    def value(self, node: Any) -> Any:
        self._note(node)
        rule = getattr(self, f"_{type(node).__name__}", None)
        if rule is None:
            self.m.refuse(f"`{ast.unparse(node).splitlines()[0]}` is not modelled")
        return rule(node)

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self.value(statement)

    def _note(self, node: Any, at_end: bool = False) -> None:
        if self._is_users:
            self.m.where = Location(self.frame.file, node.end_lineno if at_end else node.lineno)

    def _test(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BoolOp):
            return (all if isinstance(node.op, ast.And) else any)(map(self._test, node.values))
        return self.m.branch(operators.truth(self.m, self.value(node)))

    def _spread(self, nodes: Sequence[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += containers.unpack(self.m, self.value(node.value))
            else:
                values.append(self.value(node))
        return values

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(id=name):
                if name not in self.frame.cells:
                    self.m.refuse(f"the global {name!r} is assigned")
                self.m.write(self.frame.cells[name], value)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                star = next((i for i, x in enumerate(targets) if isinstance(x, ast.Starred)), None)
                parts = containers.destructure(self.m, value, len(targets), star)
                for part_target, part in zip(targets, parts, strict=True):
                    self.assign(part_target, part)
            case ast.Starred(value=rest):
                self.assign(rest, value)
            case ast.Subscript(value=owner, slice=index):
                containers.set_item(self.m, self.value(owner), self.value(index), value)
            case ast.Attribute(value=owner, attr=name):
                objects.set_attribute(self.m, self.value(owner), name, value)
            case _:
                self.m.refuse(f"assigning to `{ast.unparse(target)}` is not modelled")

    # Expressions

    def _Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _Name(self, node: ast.Name) -> Any:
        cell = self.frame.cells.get(node.id)
        return self.frame.lookup_global(node.id) if cell is None else self.m.read(cell)

    def _NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.assign(node.target, value := self.value(node.value))
        return value

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._spread(node.elts))

    def _List(self, node: ast.List) -> Any:
        result = Collection(list, Items())
        for item in node.elts:
            if isinstance(item, ast.Starred):
                loops.extend(self.m, result, loops.drain(self.m, self.value(item.value)))
            else:
                loops.extend(self.m, result, Items.of([self.value(item)]))
        return result

    def _Set(self, node: ast.Set) -> Any:
        return containers.make_set(self.m, set, tuple(self._spread(node.elts)))

    def _Dict(self, node: ast.Dict) -> Any:
        result = Collection(dict, Items())
        for key, item in zip(node.keys, node.values, strict=True):
            if key is None:
                if not containers.is_dict(mapping := self.m.force(self.value(item))):
                    self.m.refuse("`**` of something other than a dict is not modelled")
                containers.update(self.m, result, mapping)
            else:
                containers.set_item(self.m, result, self.value(key), self.value(item))
        return result

    def _BinOp(self, node: ast.BinOp) -> Any:
        left, right = self.value(node.left), self.value(node.right)
        if isinstance(left, v.Reading):
            return readings.binary(self.m, _OPERATORS[type(node.op)], left, right)
        return operators.binary(self.m, _OPERATORS[type(node.op)], left, right)

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return v.lower(t.not_(operators.truth(self.m, self.value(node.operand))))
        return operators.unary(self.m, _OPERATORS[type(node.op)], self.value(node.operand))

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        stops_on = isinstance(node.op, ast.Or)
        for operand in node.values[:-1]:
            value = self.m.force(self.value(operand))
            if self.m.branch(operators.truth(self.m, value)) == stops_on:
                return stops_on if v.class_of(value) is bool else value
        return self.value(node.values[-1])

    def _Compare(self, node: ast.Compare) -> Any:
        left, result = self.value(node.left), t.TRUE
        for op, operand in zip(node.ops, node.comparators, strict=True):
            if not self.m.branch(result):
                return False
            right = self.value(operand)
            left, result = right, operators.relation(self.m, _OPERATORS[type(op)], left, right)
        return v.lower(result)

    def _IfExp(self, node: ast.IfExp) -> Any:
        return self.value(node.body if self._test(node.test) else node.orelse)

    def _Attribute(self, node: ast.Attribute) -> Any:
        if isinstance(owner := self.value(node.value), Document):
            return documents.attribute(self.m, owner, node.attr)
        return objects.attribute(self.m, owner, node.attr)

    def _Subscript(self, node: ast.Subscript) -> Any:
        owner, index = self.value(node.value), self.value(node.slice)
        if isinstance(owner, Document):
            return documents.item(self.m, owner, index)
        return containers.get_item(self.m, owner, index)

    def _Slice(self, node: ast.Slice) -> Any:
        bounds = (node.lower, node.upper, node.step)
        return slice(*(None if b is None else self.m.force(self.value(b)) for b in bounds))

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        parts = [self.value(part) for part in node.values]
        reading = next((part for part in parts if isinstance(part, v.Reading)), None)
        return reading or v.lower(t.concat(*map(v.as_term, parts)))

    def _FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.value(node.value)
        if node.conversion >= 0:
            value = self.m.call({"s": str, "r": repr, "a": ascii}[chr(node.conversion)], value)
        spec = "" if node.format_spec is None else self.value(node.format_spec)
        if isinstance(value, v.Reading):
            return readings.formatted(self.m, value, spec)
        return strings.formatted(self.m, value, spec)

    def _Call(self, node: ast.Call) -> Any:
        function, arguments = self.value(node.func), self._spread(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            more = {keyword.arg: value} if keyword.arg else containers.keywords(self.m, value)
            if more.keys() & keywords.keys():
                raise Raise(TypeError)
            keywords |= more
        self._note(node.func, at_end=True)
        return self.m.call(function, *arguments, **keywords)

    def _Lambda(self, node: Any) -> Closure:
        signature, frame = node.args, self.frame
        names = scopes.default_names(signature) + [p.arg for p in signature.kwonlyargs]
        given = zip(names, signature.defaults + signature.kw_defaults, strict=True)
        defaults = {name: self.value(default) for name, default in given if default is not None}
        cells = {n: cell for n, cell in frame.cells.items() if n in scopes.outer_names(node)}
        return Closure(node, frame.file, frame.namespace, cells, defaults)

    def _comprehension(self, node: Any, head: Callable[["Activation"], Any]) -> Lazy:
        clauses = node.generators
        targets = [
            n for clause in clauses for n in ast.walk(clause.target) if isinstance(n, ast.Name)
        ]
        cells = self.frame.cells | {name.id: Cell(v.UNBOUND) for name in targets}
        inner = Activation(self.m, Frame(self.frame.file, self.frame.namespace, cells))
        outermost = containers.iterator(self.m, self.value(clauses[0].iter))

        def run(depth: int, emit: loops.Body) -> None:
            def body(item: Any) -> None:
                inner.assign(clauses[depth].target, item)
                if all(map(inner._test, clauses[depth].ifs)):
                    emit(head(inner)) if depth + 1 == len(clauses) else run(depth + 1, emit)

            loops.each(self.m, inner.value(clauses[depth].iter) if depth else outermost, body)

        return Lazy(functools.partial(run, 0))

    def _GeneratorExp(self, node: Any) -> Lazy:
        return self._comprehension(node, lambda inner: inner.value(node.elt))

    def _ListComp(self, node: ast.ListComp) -> Any:
        return self.m.call(list, self._GeneratorExp(node))

    def _SetComp(self, node: ast.SetComp) -> Any:
        return self.m.call(set, self._GeneratorExp(node))

    def _DictComp(self, node: ast.DictComp) -> Any:
        pairs = self._comprehension(node, lambda i: (i.value(node.key), i.value(node.value)))
        return self.m.call(dict, pairs)

    def _Yield(self, node: ast.Yield) -> None:
        self.frame.emit(None if node.value is None else self.value(node.value))

    def _YieldFrom(self, node: ast.YieldFrom) -> Any:
        loops.each(self.m, self.value(node.value), self.frame.emit)
        return v.Poison("the value of `yield from` is not modelled")

    # Statements

    def _Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _Pass(self, node: ast.stmt) -> None:
        pass

    _Nonlocal = _Pass

    def _Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.assign(node.target, self.value(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        op, target = _OPERATORS[type(node.op)], node.target
        if isinstance(target, ast.Subscript):
            owner, index = self.value(target.value), self.value(target.slice)
            old = containers.get_item(self.m, owner, index)
            new = operators.in_place(self.m, op, old, self.value(node.value))
            containers.set_item(self.m, owner, index, new)
        else:
            old = self.value(target)
            self.assign(target, operators.in_place(self.m, op, old, self.value(node.value)))

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = [self.value(decorator) for decorator in node.decorator_list]
        function = self._Lambda(node)
        for decorator in reversed(decorators):
            function = self.m.call(decorator, function)
        self.assign(ast.Name(node.name), function)

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            self.assign(ast.Name(alias.asname or name), self._module(name))

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        module = self._module("." * node.level + (node.module or ""))
        for alias in node.names:
            found = objects.attribute(self.m, module, alias.name)
            self.assign(ast.Name(alias.asname or alias.name), found)

    def _module(self, name: str) -> types.ModuleType:
        try:
            return importlib.import_module(name, self.frame.namespace.get("__package__"))
        except Exception:
            self.m.refuse(f"{name} cannot be imported")

    def _Return(self, node: ast.Return) -> None:
        raise Jump(self.frame, None if node.value is None else self.value(node.value))

    def _If(self, node: ast.If) -> None:
        if isinstance(node.test, ast.Call):
            answer = self.value(node.test)
            if isinstance(answer, v.Reading) and self._only_logs(node):
                return
            holds = self.m.branch(operators.truth(self.m, answer))
        else:
            holds = self._test(node.test)
        self.block(node.body if holds else node.orelse)

    def _only_logs(self, node: ast.If) -> bool:
        """Return whether it makes no difference if the body of this `if` runs."""
        calls = all(isinstance(statement, ast.Expr) for statement in node.body)
        if node.orelse or not calls or scopes.is_generator(node):
            return False
        return self.m.proves(t.not_(self.m.summarise(lambda: self.block(node.body)).raises))

    def _Assert(self, node: ast.Assert) -> None:
        if not self._test(node.test):
            self._before_raising(node.msg)
            raise Raise(AssertionError)

    def _before_raising(self, node: ast.expr | None) -> None:
        """Evaluate a message or cause. It can only change which exception is raised."""
        if node is not None:
            if not isinstance(node, ast.Constant | ast.Name):
                raise Raise(UnknownError)
            self.value(node)

    def _Raise(self, node: ast.Raise) -> None:
        cls: Any = None if node.exc is None else self.m.force(self.value(node.exc))
        error = self.m.call(cls) if isinstance(cls, type) else cls
        if not isinstance(error, Raise) or issubclass(error.cls, StopIteration):
            self.m.refuse("this `raise` is not modelled")
        self._before_raising(node.cause)
        raise Raise(error.cls)

    def _Try(self, node: ast.Try) -> None:
        if node.finalbody or scopes.is_generator(node):
            self.m.refuse("`finally`, or a `yield` inside `try`, is not modelled")
        try:
            self.block(node.body)
        except Raise as raised:
            handler = next((h for h in node.handlers if self._catches(h, raised.cls)), None)
            if handler is None:
                raise
            if handler.name:
                self.assign(ast.Name(handler.name), Raise(raised.cls))
            try:
                self.block(handler.body)
            finally:
                if handler.name:
                    self.assign(ast.Name(handler.name), v.UNBOUND)
        else:
            self.block(node.orelse)

    def _catches(self, handler: ast.ExceptHandler, cls: type[BaseException]) -> bool:
        caught = Exception if handler.type is None else self.value(handler.type)
        classes = caught if isinstance(caught, tuple) else (caught,)
        if not all(isinstance(one, type) for one in classes):
            self.m.refuse("this `except` is not modelled")
        if cls is UnknownError and not issubclass(Exception, classes):
            self.m.refuse("the class of the exception that this `except` meets is unknown")
        return issubclass(cls, classes)

    def _Break(self, node: ast.Break) -> None:
        raise Jump(self._loops[-1])

    def _Continue(self, node: ast.Continue) -> None:
        raise _Continue

    def _loop(
        self, node: ast.For | ast.While, rounds: Callable[[Callable[[], None]], None]
    ) -> None:
        target = object()

        def one_round() -> None:
            self._loops.append(target)
            try:
                self.block(node.body)
            except _Continue:
                pass
            finally:
                self._loops.pop()

        try:
            rounds(one_round)
        except Jump as jump:
            if jump.target is not target:
                raise
        else:
            self.block(node.orelse)

    def _For(self, node: ast.For) -> None:
        def rounds(one_round: Callable[[], None]) -> None:
            def body(item: Any) -> None:
                self.assign(node.target, item)
                one_round()

            loops.each(self.m, self.value(node.iter), body)

        self._loop(node, rounds)

    def _While(self, node: ast.While) -> None:
        def rounds(one_round: Callable[[], None]) -> None:
            undecided = 0
            for _ in range(loops.LONGEST_UNROLLING):
                before = len(self.m.known)
                if not self._test(node.test):
                    return
                one_round()
                undecided += len(self.m.known) > before
                if undecided > 12:
                    break
            self._note(node)
            self.m.refuse("the number of rounds of this loop is unknown")

        self._loop(node, rounds)
