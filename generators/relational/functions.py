"""Calls a Python function on columns, by reading its source. Branches become `CASE`.

It keeps the form that the user wrote, and may be wrong where objects are shared or an error is
raised. So whoever shows its result has to prove it first.
"""

import ast
import builtins
import dataclasses
import functools
import inspect
import operator
import types
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational import library
from flowlaw.generators.relational import operators as o
from flowlaw.generators.relational import records as r
from flowlaw.generators.relational.columns import FALSE, TRUE, Column, Untranslatable
from flowlaw.generators.relational.records import RAISES, Items, Maybe, Record
from flowlaw.spec.errors import Location, function_name, is_ours, is_user_function
from flowlaw.spec.frontends.spark.values import Row
from flowlaw.spec.python.captures import captured
from flowlaw.spec.python.source import FunctionNode, syntax_of
from flowlaw.spec.python.variables import bound_names
from flowlaw.spec.relations import datatypes as dt

MOST_STEPS = 20_000
_YIELDED = "<yielded>"
_SLIPS = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError)
Scope = dict[str, Any]


@dataclass(frozen=True)
class _Closure:
    node: FunctionNode
    scope: Scope
    signature: inspect.Signature
    file: str | None  # if it is the user's


def applied(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """Return what `function` gives, or raise `Untranslatable`."""
    try:
        result = _Translator().call(function, arguments, keywords)
    except _SLIPS as error:
        raise Untranslatable(f"{function_name(function)} has no translation: {error}") from None
    if result is RAISES:
        raise Untranslatable(f"{function_name(function)} always raises")
    return result


class _Translator:
    def __init__(self) -> None:
        self.file: str | None = None
        self.present: set[Column] = set()  # the columns that a test has shown not to be None
        self.steps = 0

    # Calls

    def call(self, f: Any, arguments: Sequence[Any], keywords: Scope) -> Any:
        if isinstance(f, types.FunctionType | types.BuiltinFunctionType | type):
            if (rule := library.FUNCTIONS.get(f)) is not None:
                is_known = o.is_constant([*arguments, keywords]) and f not in (iter, zip, enumerate)
                return (f if is_known else rule)(*arguments, **keywords)
        match f:
            case _Closure():
                return self._run(f, arguments, keywords)
            case types.FunctionType() if is_user_function(f) or is_ours(f.__module__):
                return self._run(_closure_of(f), arguments, keywords)
            case types.MethodType():
                return self.call(f.__func__, [f.__self__, *arguments], keywords)
            case functools.partial():
                return self.call(f.func, [*f.args, *arguments], f.keywords | keywords)
            case types.MethodDescriptorType():
                return self._method(arguments[0], f.__name__, arguments[1:], keywords)
            case operator.itemgetter() | operator.attrgetter():
                get = o.subscript if isinstance(f, operator.itemgetter) else self._attribute
                found = tuple(get(arguments[0], name) for name in f.__reduce__()[1])
                return found if found[1:] else found[0]
            case type() if record := _built(f, arguments, keywords):
                return record
        own = inspect.getattr_static(type(f), "__call__", None)
        if not isinstance(own, types.FunctionType):
            raise Untranslatable(f"`{function_name(f)}` has no translation")
        return self.call(own, [f, *arguments], keywords)

    def _run(self, f: _Closure, arguments: Sequence[Any], keywords: Scope) -> Any:
        bound = f.signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        scope, outer = f.scope | bound.arguments, self.file
        scope.pop(_YIELDED, None)
        self.file = f.file
        try:
            if isinstance(f.node, ast.Lambda):
                return self.value(f.node.body, scope)
            if any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(f.node)):
                scope[_YIELDED] = []
            return self._result(f.node.body, scope)
        finally:
            self.file = outer

    def _method(self, owner: Any, name: str, arguments: Sequence[Any], keywords: Scope) -> Any:
        owner = owner.value if isinstance(owner, Maybe) else owner
        if isinstance(owner, str) and o.is_constant([*arguments, keywords]):
            return getattr(owner, name)(*arguments, **keywords)
        if rule := library.method(owner, name):
            return rule(owner, *arguments, **keywords)
        return self.call(self._attribute(owner, name), arguments, keywords)

    def _attribute(self, owner: Any, name: str) -> Any:
        owner = owner.value if isinstance(owner, Maybe) else owner
        if isinstance(owner, Column) and owner.type.is_moment and name in library.DATE_FIELDS:
            return c.call(library.DATE_FIELDS[name], dt.INT, owner)
        if isinstance(owner, Column | Items):
            raise Untranslatable(f"`{name}` has no translation")
        if not isinstance(owner, Record):
            return getattr(owner, name)
        if name in owner.fields:
            return owner.fields[name]
        if isinstance(member := getattr(owner.cls, name), property):
            return self.call(member.fget, [owner], {})
        return functools.partial(member, owner) if inspect.isfunction(member) else member

    # Statements

    @contextmanager
    def _at(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        """Tie an error to the innermost line of the user's."""
        self.steps += 1
        try:
            if self.steps > MOST_STEPS:
                raise Untranslatable("the function has too many paths to translate")
            yield
        except Untranslatable as error:
            error.where = error.where or (Location(self.file, node.lineno) if self.file else None)
            raise
        except _SLIPS as error:
            if self.file is None:
                raise
            what = f"`{ast.unparse(node).splitlines()[0]}` has no translation"
            raise Untranslatable(what, Location(self.file, node.lineno)) from error

    @contextmanager
    def _given(self, test: Column) -> Iterator[None]:
        before, self.present = self.present, self.present | c.present_if(test)
        try:
            yield
        finally:
            self.present = before

    def _either(self, test: Column, if_so: Any, if_not: Any) -> Any:
        """Evaluate each of two branches that can be taken, and choose between their values."""
        with self._given(test):
            a = if_so() if test != FALSE else RAISES
        with self._given(c.negated(test)):
            b = if_not() if test != TRUE else RAISES
        return r.chosen(test, a, b)

    def _result(self, statements: Sequence[ast.stmt], scope: Scope) -> Any:
        """Run the rest of a function, and return its result."""
        for position, statement in enumerate(statements):
            with self._at(statement):
                match statement:
                    case ast.Return(value):
                        return self.value(value, scope) if value else scope.get(_YIELDED)
                    case ast.Raise():
                        return RAISES
                    case ast.If(test, then, otherwise) if _leaves(statement):
                        rest = statements[position + 1 :]
                        branches = ([*then, *rest], [*otherwise, *rest])
                        each = (functools.partial(self._result, x, dict(scope)) for x in branches)
                        return self._either(o.truth(self.value(test, scope)), *each)
                    case ast.For(target, source, body, []) if _leaves(statement):
                        values = r.listed(self.value(source, scope))
                        rounds = ([_assignment(target, x, statement), *body] for x in values)
                        unrolled = [each for some in rounds for each in some]
                        return self._result([*unrolled, *statements[position + 1 :]], scope)
                self._execute([statement], scope)
        return scope.get(_YIELDED)

    def _execute(self, statements: Sequence[ast.stmt], scope: Scope) -> None:
        """Run statements that do not return."""
        for statement in statements:
            with self._at(statement):
                self._statement(statement, scope)

    def _statement(self, statement: ast.stmt, scope: Scope) -> None:
        match statement:
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self.value(value, scope), scope)
            case ast.AugAssign(target, op, value):
                both = self.value(target, scope), self.value(value, scope)
                self._assign(target, o.binary(o.SIGNS[type(op)], *both), scope)
            case ast.Expr(ast.Yield(ast.expr() as value)):
                scope[_YIELDED] = o.binary("+", scope[_YIELDED], [self.value(value, scope)])
            case ast.Expr(ast.YieldFrom(value)):
                more = r.items_of(self.value(value, scope))
                scope[_YIELDED] = o.binary("+", scope[_YIELDED], more)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [value])):
                scope[name] = o.binary("+", scope[name], [self.value(value, scope)])
            case ast.FunctionDef(name=name, decorator_list=[]):
                scope[name] = self._closure(statement, scope)
            case ast.If(test, then, otherwise):
                self._branch(o.truth(self.value(test, scope)), then, otherwise, scope)
            case ast.For(target, source, body, []):
                self._loop(target, r.items_of(self.value(source, scope)), body, scope)
            case _:
                raise Untranslatable("this statement has no translation")

    def _branch(
        self, test: Column, then: list[ast.stmt], otherwise: list[ast.stmt], scope: Scope
    ) -> None:
        a, b = dict(scope), dict(scope)
        for condition, branch, own in ((test, then, a), (c.negated(test), otherwise, b)):
            with self._given(condition):
                self._execute(branch if condition != FALSE else [], own)
        scope |= {x: r.chosen(test, a.get(x, RAISES), b.get(x, RAISES)) for x in a | b}

    def _loop(self, target: ast.expr, items: Items, body: list[ast.stmt], scope: Scope) -> None:
        """A loop over a group or an array may add to numbers and to empty lists."""
        if items.is_set and items.over is not None:
            raise Untranslatable("a loop over the distinct values of a group has no translation")
        assigned = set().union(*map(bound_names, body)) if items.over is not None else set()
        totals = {name: scope[name] for name in assigned if name in scope}
        before = dict(scope)
        scope |= dict.fromkeys(totals, 0)
        for test, item in items.entries:
            self._assign(target, item, scope)
            self._branch(test, body, [], scope)
        if items.over is None:
            return
        for name, start in totals.items():
            scope[name] = o.total(Items(((TRUE, scope[name]),), items.over), start)
        for name, start in before.items():
            if isinstance(start, list) and scope[name] is not start:
                added = r.items_of(scope[name]).entries[len(start) :]
                scope[name] = o.binary("+", start, Items(added, items.over))

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope[name] = value
            case ast.Tuple(targets) | ast.List(targets):
                for each, part in zip(targets, r.listed(value), strict=True):
                    self._assign(each, part, scope)
            case ast.Subscript(whole, index) if type(table := self.value(whole, scope)) is dict:
                self._assign(whole, table | {self.value(index, scope): value}, scope)
            case _:
                raise Untranslatable("this assignment has no translation")

    def _closure(self, node: FunctionNode, scope: Scope) -> _Closure:
        kind, missing = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
        given = [self.value(x, scope) for x in node.args.defaults]
        defaults = [missing] * (len(node.args.args) - len(given)) + given
        pairs = zip(node.args.args, defaults, strict=True)
        parameters = [inspect.Parameter(x.arg, kind, default=default) for x, default in pairs]
        return _Closure(node, scope, inspect.Signature(parameters), self.file)

    # Expressions

    def value(self, node: ast.expr, scope: Scope) -> Any:
        with self._at(node):
            found = self._value(node, scope)
        if not isinstance(found, Column):
            return found
        if found.is_literal:
            return found.detail
        return found.or_null(False) if found in self.present else found

    def _values(self, nodes: Sequence[ast.expr], scope: Scope) -> list[Any]:
        each = (
            r.listed(self.value(x.value, scope))
            if type(x) is ast.Starred
            else [self.value(x, scope)]
            for x in nodes
        )
        return [value for some in each for value in some]

    def _named(self, pairs: Iterator[tuple[Any, ast.expr]], scope: Scope) -> dict[Any, Any]:
        """A pair with the name `...` stands for `**`."""
        found: dict[Any, Any] = {}
        for name, node in pairs:
            value = self.value(node, scope)
            found |= value if name is ... else {name: value}
        return found

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        def value(part: ast.expr | None) -> Any:
            return part and self.value(part, scope)

        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return scope[name] if name in scope else vars(builtins)[name]
            case ast.Tuple(parts):
                return tuple(self._values(parts, scope))
            case ast.List(parts):
                return self._values(parts, scope)
            case ast.Set(parts):
                return self.call(set, [self._values(parts, scope)], {})
            case ast.Dict(keys, values):
                names = (value(key) if key else ... for key in keys)
                return self._named(zip(names, values, strict=True), scope)
            case ast.Attribute(owner, name):
                return self._attribute(value(owner), name)
            case ast.Subscript(whole, index):
                return o.subscript(value(whole), value(index))
            case ast.Slice(start, stop, step):
                return slice(value(start), value(stop), value(step))
            case ast.BinOp(left, op, right):
                return o.binary(o.SIGNS[type(op)], value(left), value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return c.negated(self._test(operand, scope))
            case ast.UnaryOp(ast.USub(), operand):
                return o.negative(value(operand))
            case ast.Compare(left, ops, others):
                sides, signs = list(map(value, (left, *others))), (o.SIGNS[type(x)] for x in ops)
                return c.both(*map(o.truth, map(o.binary, signs, sides, sides[1:])))
            case ast.BoolOp():
                return self._junction(node, scope)
            case ast.IfExp(test, then, otherwise):
                test_ = self._test(test, scope)
                return self._either(test_, lambda: value(then), lambda: value(otherwise))
            case ast.JoinedStr(parts):
                return o.concatenated(*map(value, parts))
            case ast.FormattedValue(part, -1, None):
                return library.text_of(value(part))
            case ast.Lambda():
                return self._closure(node, scope)
            case ast.GeneratorExp(head, loops) | ast.ListComp(head, loops):
                return self._comprehension(head, loops, scope)
            case ast.SetComp(head, loops):
                return self.call(set, [self._comprehension(head, loops, scope)], {})
            case ast.DictComp(key, item, loops):
                pair = ast.copy_location(ast.Tuple([key, item], ast.Load()), node)
                return dict(r.listed(self._comprehension(pair, loops, scope)))
            case ast.Call(f, given, named):
                arguments = self._values(given, scope)
                keywords = self._named(((x.arg or ..., x.value) for x in named), scope)
                if isinstance(f, ast.Attribute):
                    return self._method(value(f.value), f.attr, arguments, keywords)
                return self.call(value(f), arguments, keywords)
        raise Untranslatable(f"`{ast.unparse(node)}` has no translation")

    def _test(self, node: ast.expr, scope: Scope) -> Column:
        """Return the truth of an expression, whose `and` and `or` may join values of any types."""
        if not isinstance(node, ast.BoolOp):
            return o.truth(self.value(node, scope))
        is_and, found = isinstance(node.op, ast.And), TRUE
        for part in node.values:  # `found` says that none before it has decided
            with self._given(found):
                test = self._test(part, scope) if found != FALSE else FALSE
            found = c.both(found, test if is_and else c.negated(test))
        return found if is_and else c.negated(found)

    def _junction(self, node: ast.BoolOp, scope: Scope) -> Any:
        head, *others = node.values
        rest = ast.copy_location(ast.BoolOp(node.op, others), node) if others[1:] else others[0]
        first = self.value(head, scope)
        branches = (lambda: self.value(head, scope)), (lambda: self.value(rest, scope))
        try:
            if isinstance(node.op, ast.And):
                return self._either(o.truth(first), *reversed(branches))
            if isinstance(first, Column) and self.value(rest, scope) in (0, ""):
                return self._either(c.negated(c.is_null(first)), *branches)
            return self._either(o.truth(first), *branches)
        except Untranslatable:  # its parts are of several types, so it may be meant as a test
            return self._test(node, scope)

    def _comprehension(self, head: ast.expr, loops: list[ast.comprehension], scope: Scope) -> Items:
        if not loops:
            return Items(((TRUE, self.value(head, scope)),))
        loop, entries = loops[0], list[tuple[Column, Any]]()
        source = r.items_of(self.value(loop.iter, scope))
        over = source.over
        if source.is_set and over is not None:
            raise Untranslatable("a loop over the distinct values of a group has no translation")
        for test, item in source.entries:
            self._assign(loop.target, item, own := dict(scope))
            for condition in loop.ifs:
                with self._given(test):
                    test = c.both(test, self._test(condition, own))
            with self._given(test):
                inner = self._comprehension(head, loops[1:], own)
            if inner.over is not None and source.over is not None:
                raise Untranslatable("a loop within a loop over the data has no translation")
            over = over if inner.over is None else inner.over
            entries += [(c.both(test, more), x) for more, x in inner.entries]
        return Items(tuple(entry for entry in entries if entry[0] != FALSE), over)


def _closure_of(function: types.FunctionType) -> _Closure:
    if (node := syntax_of(function)) is None:
        raise Untranslatable(f"the source of {function_name(function)} is missing or has changed")
    file = function.__code__.co_filename if is_user_function(function) else None
    signature = inspect.signature(function, follow_wrapped=False)
    return _Closure(node, dict(captured(function)), signature, file)


def _built(cls: type, arguments: Sequence[Any], keywords: Scope) -> Any:
    if issubclass(cls, Row) or (cls.__name__, cls.__module__) == ("Row", "pyspark.sql.types"):
        if not hasattr(cls, "_fields"):
            return Record(Row, keywords) if keywords else tuple(arguments)
    if not (dataclasses.is_dataclass(cls) or hasattr(cls, "_fields")):
        return None
    bound = inspect.signature(cls).bind(*arguments, **keywords)
    bound.apply_defaults()
    return Record(cls, dict(bound.arguments))


def _leaves(statement: ast.stmt) -> bool:
    return any(isinstance(part, ast.Return | ast.Raise) for part in ast.walk(statement))


def _assignment(target: ast.expr, value: Any, place: ast.stmt) -> ast.stmt:
    constant = ast.copy_location(ast.Constant(value), place)
    return ast.copy_location(ast.Assign([target], constant), place)
