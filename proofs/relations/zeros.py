"""Relations in which -0.0 is a value of its own, for a proof that two programs write the same text.

A proof takes a float for a real, and reals have one zero. Here -0.0 stands as some real that is no
float. Steps that only hand a value on keep it. All others read it through `UNSIGNED`, which gives
the number that it equals, and what they compute becomes `SIGNED` by the operation and its operands.
No more is known of either, so two zeros have one sign only if they are made in the same way.
"""

import math
from typing import Any, TypeVar

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.cells import Cell
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.functions.registry import apply, code
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.hazards import constant_number, has_floats
from flowlaw.spec.relations.settings import Settings

E = TypeVar("E", bound=x.Expr)
UNSIGNED, SIGNED = "without the sign of zero", "with the sign of zero"
SIGN = "sign of zero"  # of two equal numbers, it is the same only if both or neither is -0.0
NAMES = UNSIGNED, SIGNED, SIGN
_HANDING_ON = frozenset("case coalesce struct field array item isnull size".split())
_PICKING = frozenset("nth any_value shift collect_list min max".split())
_PICKING_BY = frozenset(["min_by", "max_by"])
_NEVER_NEGATIVE = frozenset("sum avg abs round bround percent_rank cume_dist".split())
_SETTINGS, _ZERO = Settings(), cs.BLANKS[t.REAL]
for _name in NAMES:  # for constants, which are computed on real floats
    code(_name, strict=False)(lambda value, *_: value)


def _unsigned(expr: x.Expr) -> x.Expr:
    if not has_floats(expr.type) or isinstance(expr, x.Literal):
        return expr
    if isinstance(expr, x.Call) and expr.name == SIGNED:
        return expr.args[0]
    return x.Call(expr.type, expr.nullable, (expr,), UNSIGNED, _SETTINGS)


def _signed(value: x.Expr, way: Any = None, *operands: x.Expr) -> x.Expr:
    """With no `way`, a zero is 0.0."""
    if not has_floats(value.type):
        return value
    return x.Call(value.type, value.nullable, (value, *operands), SIGNED, _SETTINGS, way)


def _has_negative_zero(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_has_negative_zero, value))
    return type(value) is float and value == 0 and math.copysign(1, value) < 0


def _is_never_negative(expr: x.Expr) -> bool:
    """Return whether a zero that this computes is sure to be 0.0."""
    if (number := constant_number(expr)) is not None:
        return not _has_negative_zero(number)
    name, args = getattr(expr, "name", ""), expr.args
    if name == "cast":
        return args[0].type.is_integral or args[0].type.is_decimal
    if name in ("+", "-"):
        return any(map(_is_never_negative, args[: 2 if name == "+" else 1]))
    if name in ("*", "/") and (constant_number(args[1]) or 0) > 0:
        return _is_never_negative(args[0])
    return name in _NEVER_NEGATIVE


def _manner(call: x.Call) -> Any:
    """Each program has its own copy of a UDF. That both give equal numbers is proved apart."""
    body = getattr(getattr(call.detail, "function", None), "__code__", None)
    if body is None:
        return call.detail
    return body.co_code, body.co_names, repr([k for k in body.co_consts if type(k) is not str])


class Signs:
    """Rewrites the relations of both programs, so that what they share stays shared."""

    def __init__(self) -> None:
        self._relations: dict[n.Relation, n.Relation] = {}
        self._exprs: dict[x.Expr, x.Expr] = {}

    def relation(self, root: n.Relation) -> n.Relation:
        for node in () if root in self._relations else n.ancestors(root):
            if node not in self._relations:
                self._relations[node] = self._node(node)
        return self._relations[root]

    def as_numbers(self, root: n.Relation) -> n.Relation:
        rows = self.relation(root)
        return n.project(rows, map(_unsigned, rows.columns))

    def as_text(self, root: n.Relation) -> n.Relation:
        """Return the numbers of `root`, whose last digits may differ, and its signs of zeros."""
        rows = self.relation(root)
        floats = (column for column in rows.columns if has_floats(column.type))
        signs = (x.Call(each.type, each.nullable, (each,), SIGN, _SETTINGS) for each in floats)
        return n.project(rows, [*map(_unsigned, rows.columns), *signs])

    def expression(self, expr: x.Expr) -> x.Expr:
        if expr not in self._exprs:
            self._exprs[expr] = self._new(expr)
        return self._exprs[expr]

    def _compared(self, expr: x.Expr) -> x.Expr:
        return _unsigned(self.expression(expr))

    def _new(self, expr: x.Expr) -> x.Expr:
        if isinstance(expr, x.Literal):
            return _signed(expr, expr.text) if _has_negative_zero(expr.value) else expr
        if isinstance(expr, x.Subquery):
            expr = expr.but(relation=self.relation(expr.relation))
        if isinstance(expr, x.Lambda):
            expr = expr.but(body=self.expression(expr.body))
        args = tuple(map(self.expression, expr.args))
        if not isinstance(expr, x.Call) or expr.name in _HANDING_ON or x.Lambda in map(type, args):
            return expr.but(args=args)
        if dt.STRING in expr.type.within():
            return expr.but(args=args)
        value = expr.but(args=tuple(map(_unsigned, args)))
        if not has_floats(expr.type) or _is_never_negative(expr):
            return _signed(value)
        if expr.name in ("+", "*"):  # the order of their operands does not count
            args = tuple(apply(name, _SETTINGS, *args) for name in ("least", "greatest"))
        kinds = tuple(arg.type.bare for arg in args)
        return _signed(value, (expr.name, kinds, _manner(expr)), *args)

    def _function(self, call: E) -> E:
        """Return an aggregate or a window."""
        if isinstance(call, x.Over):
            keys = map(self._compared, call.args[1:])
            return call.but(args=(self._function(call.function), *keys))
        assert isinstance(call, x.Aggregation)
        is_whole = call.name in _PICKING or dt.STRING in call.type.within()
        computes = call.name in _NEVER_NEGATIVE or not has_floats(call.type)
        kept = 2 if call.name in _PICKING_BY else len(call.args) * (is_whole or not computes)
        if kept and call.is_distinct and has_floats(call.type):
            raise Unsupported(f"{call.name} of distinct floats may keep either zero")
        whole, numbers = call.args[:kept], call.args[kept:]
        return call.but(args=(*map(self.expression, whole), *map(self._compared, numbers)))

    def _node(self, old: n.Node) -> n.Relation:
        node = old.but(inputs=tuple(self._relations[side] for side in old.inputs))
        match node:
            case n.Values() if _has_negative_zero(node.rows):
                way = ("rows", node.text)
                return n.project(node, (_signed(c, way, *node.columns) for c in node.columns))
            case n.Project():
                return node.but(outputs=tuple(map(self.expression, node.outputs)))
            case n.Filter():
                return node.but(condition=self.expression(node.condition))
            case n.Join():
                captured = tuple(map(self.expression, node.captured))
                return node.but(condition=self.expression(node.condition), captured=captured)
            case n.Sort():
                return node.but(keys=tuple(map(self._compared, node.keys)))
            case n.Generate():
                return node.but(items=self.expression(node.items))
            case n.Aggregate():  # Spark turns -0.0 into 0.0 in a key
                calls = tuple(map(self._function, node.outputs))
                node = node.but(keys=tuple(map(self._compared, node.keys)), outputs=calls)
                return _settled(node, [True] * len(node.keys) + [*map(_is_never_negative, calls)])
            case n.Window():
                own = [_is_never_negative(over.function) for over in node.outputs]
                node = node.but(outputs=tuple(map(self._function, node.outputs)))
                return _settled(node, [False] * len(node.source.columns) + own)
            case n.Overlap():
                sides = (n.project(side, map(_unsigned, side.columns)) for side in node.inputs)
                return _settled(node.but(inputs=tuple(sides)), [True] * len(node.columns))
        return node


def _settled(node: n.Relation, are_positive: list[bool]) -> n.Relation:
    pairs = zip(node.columns, are_positive, strict=True)
    return n.project(node, (_signed(column) if is_so else column for column, is_so in pairs))


def cell(call: x.Call, args: list[Cell]) -> Cell:
    """Return what a function of `NAMES` gives."""
    operands = cs.flat(*args[1:])

    def changed(value: Cell, kind: dt.DataType, *path: int) -> Cell:
        if value.fields:
            pairs = enumerate(zip(value.fields, kind.parts, strict=True))
            return Cell(
                value.null, value.value, tuple(changed(*pair, *path, i) for i, pair in pairs)
            )
        if not has_floats(kind):
            return value
        if call.name == SIGNED:
            marked = t.Symbol((SIGNED, call.detail, path), t.REAL)(value.value, *operands)
            if call.detail and call.detail[0] == "/" and _sign(args[1].value) is _ZERO:
                plain = t.Symbol((SIGNED, None, path), t.REAL)(value.value)
                marked = t.ite(t.lt(_number(args[2].value), _ZERO), marked, plain)
            return Cell(value.null, marked)
        return Cell(value.null, (_number if call.name == UNSIGNED else _sign)(value.value))

    return changed(args[0], call.type)


def _number(term: Term) -> Term:
    if term.op == "ite":
        return t.ite(term.args[0], *map(_number, term.args[1:]))
    if cs.head(term) == SIGNED:
        return term.args[0]
    return term if t.is_const(term) else t.Symbol((UNSIGNED,), t.REAL)(term)


def _sign(term: Term) -> Term:
    if term.op == "ite":
        return t.ite(term.args[0], *map(_sign, term.args[1:]))
    is_plain = t.is_const(term) or (cs.head(term) == SIGNED and term.data.name[1] is None)
    return _ZERO if is_plain else term
