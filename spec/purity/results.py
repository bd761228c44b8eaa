"""The type of what a pure function returns, from its syntax and the types of its arguments.

A variable has the type of all that is ever assigned or added to it. Where no rule applies, the type
is `ANY`. A type of None is that of an expression which never gives a value.
"""

import ast
import dataclasses
import re
import types as runtime
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from flowlaw.spec.ir import types
from flowlaw.spec.ir.types import NONE, Constant, Many, OneOf, Scalar, Struct, Type
from flowlaw.spec.purity import library
from flowlaw.spec.purity.effects import UNKNOWN, Analysis, Body
from flowlaw.spec.purity.library import ANY, BOOL, FLOAT, INT, MAYBE_STR, STR
from flowlaw.spec.purity.roles import CHANGING_FUNCTIONS, CHANGING_METHODS, is_among

Kind = Type | None
DEEPEST, MOST_OPTIONS, MOST_ROUNDS = 4, 6, 12
_PATTERN, _MATCH = Scalar(re.Pattern), Scalar(re.Match)  # of strings
_NUMBERS = (BOOL, INT, FLOAT)
_OF_A_PATTERN: dict[str, Type] = {"sub": STR} | dict.fromkeys(
    ("match", "search", "fullmatch"), OneOf((NONE, _MATCH))
)
_KEEPING_ITEMS = ("pop", "sort", "reverse", "remove", "clear")


def options(kind: Kind) -> Sequence[Type]:
    return () if kind is None else kind.options if isinstance(kind, OneOf) else (kind,)


def _shape(kind: Type) -> Any:
    return (kind.cls, kind.names) if isinstance(kind, Struct) else getattr(kind, "cls", None)


def join(kinds: Iterable[Kind]) -> Kind:
    """Return a type that has the values of all `kinds`. No two of its options overlap."""
    alike: dict[Any, list[Any]] = {}
    for option in (option for kind in kinds for option in options(kind)):
        alike.setdefault((type(option), _shape(option)), []).append(option)
    merged: list[Type] = []
    for first, *others in alike.values():
        if isinstance(first, Struct):
            columns = zip(*(x.fields for x in (first, *others)), strict=True)
            first = dataclasses.replace(first, fields=tuple(join(x) or ANY for x in columns))
        elif isinstance(first, Many):
            first = Many(first.cls, join(x.element for x in (first, *others)) or _NOTHING)
        merged.append(first)
    merged = [x for x in merged if x != _NOTHING] or merged
    classes = [_class(x) for x in merged if not isinstance(x, Struct)]
    classes += {x.cls for x in merged if isinstance(x, Struct)}
    if ANY in merged or len(merged) > MOST_OPTIONS or len(set(classes)) < len(classes):
        return ANY
    return types.one_of(sorted(merged, key=repr)) if merged else None


_NOTHING = Constant("the item of an empty list", type(...))


def _class(kind: Any) -> Any:
    return datetime if kind == library.TIME else kind.cls


def _cut(kind: Kind, keeps_lists: bool, depth: int = DEEPEST) -> Kind:
    """Return `kind` without its deep parts. Lists and dicts that may change can hold anything."""
    if isinstance(kind, OneOf):
        return join(_cut(option, keeps_lists, depth) for option in kind.options)
    if not isinstance(kind, Struct | Many):
        return kind
    if not depth or (kind.cls in (list, dict) and not keeps_lists):
        return ANY
    if isinstance(kind, Many):
        return Many(kind.cls, _cut(kind.element, keeps_lists, depth - 1) or ANY)
    fields = (_cut(field, keeps_lists, depth - 1) or ANY for field in kind.fields)
    return dataclasses.replace(kind, fields=tuple(fields))


def _shown(kind: Type) -> Type:
    """Return `kind` without what only this module knows."""
    match kind:
        case OneOf(each):
            return join(map(_shown, each)) or ANY
        case Many(cls, element):
            return ANY if cls is range else Many(cls, _shown(element))
        case Struct(fields=fields):
            return dataclasses.replace(kind, fields=tuple(map(_shown, fields)))
    return ANY if kind in (_NOTHING, _PATTERN, _MATCH) else kind


def of_data(value: Any) -> Type:
    cls = type(value)
    if value is None or cls in (bool, int, float, str, date, timedelta):
        return NONE if value is None else Scalar(cls)
    if cls is re.Pattern:
        return _PATTERN if type(value.pattern) is str else ANY
    if cls is tuple and len(value) <= 2 * MOST_OPTIONS:
        return types.tuple_of(*map(of_data, value))
    if cls in (tuple, list, dict) and value:
        return Many(cls, join(map(of_data, value.items() if cls is dict else value)) or ANY)
    return ANY


def _items(kind: Kind) -> Kind:
    def of(option: Type) -> Kind:
        if isinstance(option, Many):
            is_dict = option.cls is dict
            return _at(option.element, 0) if is_dict else _real(option.element)
        if isinstance(option, Struct) and issubclass(option.cls, tuple):
            return join(option.fields)
        if option in (STR, NONE):
            return STR if option == STR else None
        return library.ITEM_TYPES.get(_class(option), ANY)

    return join(map(of, options(kind)))


def _real(kind: Type) -> Kind:
    return None if kind == _NOTHING else kind


def _list_of(kind: Kind, cls: type = list) -> Type:
    return Many(cls, kind or _NOTHING)


def _at(kind: Kind, key: Any) -> Kind:
    """Return the type of `x[key]`, where the key may be `UNKNOWN`, but is no slice."""

    def of(option: Type) -> Kind:
        if isinstance(option, Many) and option.cls is dict:
            return _at(option.element, 1)
        if isinstance(option, Struct) and option.cls is dict:
            named = dict(zip(option.names, option.fields, strict=True))
            return named[key] if type(key) is str and key in named else join(option.fields)
        if isinstance(option, Struct) and issubclass(option.cls, tuple) and type(key) is int:
            return option.fields[key] if -len(option.fields) <= key < len(option.fields) else None
        return MAYBE_STR if option == _MATCH else _items(option)

    return join(map(of, options(kind)))


def _arithmetic(op: ast.AST, a: Type, b: Type) -> Kind:
    if a == STR and isinstance(op, ast.Mod | ast.Add):
        return STR
    if NONE in (a, b) and {a, b} <= {NONE, STR, *_NUMBERS}:
        return None
    if a in _NUMBERS and b in _NUMBERS:
        if isinstance(op, ast.Add | ast.Sub | ast.Mult | ast.FloorDiv | ast.Mod | ast.Div):
            return FLOAT if FLOAT in (a, b) or isinstance(op, ast.Div) else INT
        return INT if INT in (a, b) and FLOAT not in (a, b) and type(op) is not ast.Pow else ANY
    if STR in (a, b) and {a, b} <= {STR, INT}:
        return STR
    if isinstance(op, ast.Add) and isinstance(a, Many) and isinstance(b, Many):
        return join([a, b]) if a.cls is b.cls is list else ANY
    if isinstance(op, ast.Sub) and a == b and a in (library.DATE, library.NAIVE):
        return library.SPAN
    return ANY


class _Inference:
    def __init__(self, analysis: Analysis) -> None:
        self.keeps_lists = not analysis.changes_others
        self.bodies = analysis.bodies
        self.variables: dict[tuple[Body, str], Kind] = {}  # what each returns is under ""

    def widen(self, body: Body, name: str, kind: Kind) -> None:
        wider = join([self.variables.get((body, name)), kind])
        self.variables[body, name] = _cut(wider, self.keeps_lists)

    def enter(self, body: Body, given: Sequence[Kind] | None, named: dict[Any, Kind]) -> Kind:
        """Note a call. Without what is `given` by position, its arguments may be anything."""
        for place, p in enumerate(body.parameters):
            if given is None or None in named or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
                kind: Kind = ANY
            elif place < len(given) and p.kind is not p.KEYWORD_ONLY:
                kind = given[place]
            else:
                kind = join(
                    [named.get(p.name), None if p.default is p.empty else of_data(p.default)]
                )
            self.widen(body, p.name, kind)
        result = self.variables.get((body, ""))
        return _list_of(result) if body.is_generator else result


class _Reading:
    """One pass over one function."""

    def __init__(self, inference: _Inference, body: Body) -> None:
        self.inference, self.body = inference, body

    def run(self) -> None:
        body = self.body
        if not (body.is_generator or _always_leaves(body.statements)):
            self._widen("", NONE)
        for node in body.nodes:
            self._note(node)

    def _widen(self, name: str, kind: Kind) -> None:
        self.inference.widen(self.body, name, kind)

    def _note(self, node: Any) -> None:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, self.of(value))
            case ast.AnnAssign(target, value=ast.expr() as value) | ast.NamedExpr(target, value):
                self._assign(target, self.of(value))
            case ast.AugAssign(target, op, value):
                self._assign(target, self._binary(op, self.of(target), self.of(value)))
            case ast.For(target, source) | ast.comprehension(target, source):
                self._assign(target, _items(self.of(source)))
            case ast.arg(name) | ast.FunctionDef(name) | ast.ExceptHandler(name=str(name)):
                self._widen(name, ANY)
            case ast.Return(value) if not self.body.is_generator:
                self._widen("", NONE if value is None else self.of(value))
            case ast.Yield(value):
                self._widen("", NONE if value is None else self.of(value))
            case ast.YieldFrom(value):
                self._widen("", _items(self.of(value)))
            case ast.Subscript(ast.Name(name), _, ast.Del()):
                self._widen(name, ANY)
            case ast.Call():
                self._note_call(node)
            case ast.Name() | ast.Attribute():
                function = self.body.known(node)
                is_called = getattr(self.body.parents[node], "func", None) is node
                if isinstance(function, runtime.FunctionType) and not is_called:
                    if function in self.inference.bodies:
                        self.inference.enter(self.inference.bodies[function], None, {})

    def _note_call(self, call: Any) -> None:
        self.of(call)
        callee = self.body.callee(call)
        if is_among(callee, CHANGING_FUNCTIONS) and call.args:
            self._widen(getattr(call.args[0], "id", "?"), ANY)
        elif type(callee) is str and callee in CHANGING_METHODS:
            name, added = getattr(call.func.value, "id", "?"), [self.of(x) for x in call.args]
            is_list = all(getattr(x, "cls", 0) is list for x in options(self.of(call.func.value)))
            if is_list and callee in ("append", "extend") and len(added) == 1:
                self._widen(name, _list_of(added[0] if callee == "append" else _items(added[0])))
            elif not (is_list and callee in _KEEPING_ITEMS):
                self._widen(name, ANY)

    def _assign(self, target: Any, kind: Kind) -> None:
        if isinstance(target, ast.Name):
            self._widen(target.id, kind)
        elif isinstance(target, ast.Subscript):
            self._widen(getattr(target.value, "id", "?"), ANY)
        elif isinstance(target, ast.Starred):
            self._assign(target.value, _list_of(kind))
        else:
            is_starred = any(isinstance(part, ast.Starred) for part in target.elts)
            for place, part in enumerate(target.elts):
                each = (
                    _at(x, place) if getattr(x, "cls", 0) is tuple and not is_starred else _items(x)
                    for x in options(kind)
                )
                self._assign(part, join(each))

    def _binary(self, op: ast.AST, a: Kind, b: Kind) -> Kind:
        return join(_arithmetic(op, x, y) for x in options(a) for y in options(b))

    def of(self, node: Any) -> Kind:
        if (known := self.body.known(node)) is not UNKNOWN:
            return of_data(known)
        match node:
            case ast.Constant(value):
                return of_data(value)
            case ast.Name(name):
                return self.inference.variables.get((self.body, name))
            case ast.JoinedStr():
                return STR
            case ast.Compare() | ast.UnaryOp(ast.Not()):
                return BOOL
            case ast.UnaryOp(_, operand):
                return self._binary(ast.Sub(), INT, self.of(operand))
            case ast.BinOp(left, op, right):
                return self._binary(op, self.of(left), self.of(right))
            case ast.BoolOp(ast.Or(), [*earlier, last]):
                kept = (x for value in earlier for x in options(self.of(value)) if x != NONE)
                return join([*kept, self.of(last)])
            case ast.BoolOp(_, values):
                return join(map(self.of, values))
            case ast.IfExp(_, a, b):
                return join([self.of(a), self.of(b)])
            case ast.NamedExpr(_, value):
                return self.of(value)
            case ast.Tuple(parts) if not any(isinstance(x, ast.Starred) for x in parts):
                return self._struct(tuple, range(len(parts)), parts)
            case ast.List(parts):
                return _list_of(join(map(self.of, parts)))
            case ast.ListComp(part) | ast.GeneratorExp(part):
                return _list_of(self.of(part))
            case ast.Dict(keys, values):
                names = [key.value if isinstance(key, ast.Constant) else None for key in keys]
                is_fixed = all(type(x) is str for x in names) and len(set(names)) == len(names)
                return self._struct(dict, names, values) if is_fixed else ANY
            case ast.Subscript(owner, ast.Slice()):
                each = options(self.of(owner))
                return join(x if x == STR or isinstance(x, Many) else ANY for x in each)
            case ast.Subscript(owner, key):
                return _at(self.of(owner), key.value if isinstance(key, ast.Constant) else UNKNOWN)
            case ast.Attribute(owner, name):
                return join(_attribute(x, name) for x in options(self.of(owner)))
            case ast.Call():
                return self._call(node)
        return ANY

    def _struct(self, cls: type, names: Iterable[Any], parts: Iterable[ast.AST]) -> Kind:
        fields = tuple(map(self.of, parts))
        return None if None in fields else Struct(cls, tuple(names), fields)  # type: ignore[arg-type]

    def _call(self, call: Any) -> Kind:
        callee, bodies = self.body.callee(call), self.inference.bodies
        spreads = any(isinstance(x, ast.Starred) for x in call.args)
        given, named = list(map(self.of, call.args)), {x.arg: x.value for x in call.keywords}
        if isinstance(callee, runtime.FunctionType) and callee in bodies:
            kinds = {name: self.of(value) for name, value in named.items()}
            return self.inference.enter(bodies[callee], None if spreads else given, kinds)
        if type(callee) is str and self.body.known(call.func) is UNKNOWN:
            given = [ANY, ANY] if spreads or named else given
            return join(_method(x, callee, given) for x in options(self.of(call.func.value)))
        if dataclasses.is_dataclass(callee) or hasattr(callee, "_fields"):
            names = types.field_names(callee)
            named = dict(zip(names, call.args, strict=False)) | named
            fields = getattr(callee, "__dataclass_fields__", None)
            is_whole = fields is None or [n for n in fields if not fields[n].kw_only] == names
            if spreads or named.keys() != set(names) or not is_whole:
                return ANY
            return self._struct(callee, names, (named[name] for name in names))
        if not spreads and given and (found := _built_in(callee, given, named)) is not UNKNOWN:
            return found  # type: ignore[no-any-return]
        first = given[0] if given and not spreads else ANY
        each = (library.result_of(callee, getattr(x, "cls", None)) or ANY for x in options(first))
        return join(each)


def _attribute(kind: Type, name: str) -> Kind:
    if isinstance(kind, Struct) and kind.cls is not dict and name in kind.names:
        return kind.fields[kind.names.index(name)]
    if isinstance(kind, Scalar):
        return library.member_of(kind.cls, name) or ANY
    return None if kind == NONE else ANY


def _method(kind: Type, name: str, given: Sequence[Kind]) -> Kind:
    if kind == _MATCH and name in ("group", "groups") and len(given) < 1 + (name == "group"):
        return MAYBE_STR if name == "group" else Many(tuple, MAYBE_STR)
    if kind == _PATTERN:
        return _OF_A_PATTERN.get(name, ANY)
    if isinstance(kind, Struct | Many):
        if kind.cls is dict and name == "get":
            return join([_at(kind, UNKNOWN), given[1] if given[1:] else NONE])
        if kind.cls is dict and name == "items" and isinstance(kind, Many):
            return _list_of(kind.element)
        return _items(kind) if kind.cls is list and name == "pop" else ANY
    return _attribute(kind, name)


def _built_in(function: Any, given: Sequence[Kind], named: dict[Any, Any]) -> Any:
    """Return `UNKNOWN` where the type does not follow from those of the arguments."""
    first, is_alone = given[0], len(given) == 1
    if is_among(function, (list, sorted, reversed, tuple)):
        return _list_of(_items(first), tuple if function is tuple else list)
    if function is range:
        return Many(range, INT)
    if function is enumerate:
        return (item := _items(first)) and _list_of(types.tuple_of(INT, item))
    if function is zip:
        fields: Any = [_items(x) for x in given]
        return None if None in fields else _list_of(types.tuple_of(*fields))
    if is_among(function, (min, max)) and named.keys() <= {"key"}:
        return _items(first) if is_alone else join(given)
    if is_among(function, (re.match, re.search, re.fullmatch)) and first == STR:
        return _OF_A_PATTERN["match"]
    if is_among(function, (any, all, isinstance)):
        return BOOL
    if is_among(function, (abs, round, sum)) and not named:
        each = options(_items(first) if function is sum else first)
        if first is None or not set(each) <= set(_NUMBERS):
            return first and ANY
        plain = [FLOAT if x == FLOAT else INT for x in each]
        if function is sum:
            return join([INT, *plain]) if is_alone else ANY
        if function is round and not is_alone:  # with None for its digits, it gives an int
            return join(plain) if given[1] in (INT, None) else ANY
        return INT if function is round else join(plain)
    return UNKNOWN


def _always_leaves(statements: Sequence[ast.AST]) -> bool:
    match statements[-1] if statements else None:
        case ast.If(_, body, orelse):
            return _always_leaves(body) and _always_leaves(orelse)
        case ast.Try(body, handlers, orelse):
            return all(map(_always_leaves, (orelse or body, *(x.body for x in handlers))))
        case last:
            return isinstance(last, ast.Return | ast.Raise)


def result_type(analysis: Analysis, given: Sequence[Type], named: dict[str, Type]) -> Type:
    """Return the type of the result. That of a generator is the list of what it yields."""
    inference, root = _Inference(analysis), analysis.root
    for _ in range(MOST_ROUNDS):
        before = dict(inference.variables)
        result = inference.enter(root, given, dict(named))
        for body in analysis.bodies.values():
            _Reading(inference, body).run()
        if inference.variables == before:
            return _shown(result or ANY)
    return library.ITEMS if root.is_generator else ANY
