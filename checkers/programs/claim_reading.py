"""Reads a simple claim about a DataFrame job as pairs of DataFrames that must be equal.

The claim is Python, where a comparison with None raises and `==` does not. So each test of a row
becomes two columns: its truth, and whether it gets that far without raising.
"""

import ast
import builtins
import inspect
import operator
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple, NoReturn

from flowlaw.spec.errors import Location, Unsupported, function_location
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.frontends.spark.values import Row
from flowlaw.spec.python.captures import captured
from flowlaw.spec.python.source import syntax_of
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import nodes as n

_ORDERS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_SORTS = {bool: "truth", int: "number", Decimal: "number", str: "text", date: "date"}
_NEVER_ADDING = n.Project | n.Filter | n.Window | n.Sort | n.Limit | n.Repartition
_COMPREHENSIONS = ast.GeneratorExp | ast.ListComp | ast.SetComp
lit, count, total, coalesce = map(functions.named, ("lit", "count", "sum", "coalesce"))


class Pair(NamedTuple):
    left: Any
    right: Any
    is_empty: bool = False  # on the right, so that it matters not how the left breaks its ties


class _Cell(NamedTuple):
    column: Any
    sort: str | None  # values of one sort compare in Python as in SQL. None is None's


class _Test(NamedTuple):
    is_true: Any  # never null
    returns: Any


def _sort_of(kind: dt.DataType) -> str | None:
    if kind.is_integral or kind.is_decimal:
        return "number"
    return {dt.BOOLEAN: "truth", dt.STRING: "text", dt.DATE: "date"}.get(kind)


def nothing_in(frame: Any) -> Pair:
    return Pair(frame.select(lit(1)), frame.where(lit(False)).select(lit(1)), is_empty=True)


def _is_thinned(frame: Any, source: Any) -> bool:
    """Return whether `frame` comes from `source` by steps that never add a row."""
    node, goal = frame._frame.exposed.relation, source._frame.exposed.relation
    while node is not goal:
        is_semi = isinstance(node, n.Join) and node.kind in ("semi", "anti")
        is_grouped = isinstance(node, n.Aggregate) and not node.is_whole
        if not (is_semi or is_grouped or isinstance(node, _NEVER_ADDING)):
            return False
        node = node.source
    return True


class Reading:
    """`frames` stand for the parameters of `claim`: the result, and then the inputs."""

    def __init__(self, claim: Any, frames: list[Any]) -> None:
        self._where = function_location(claim)
        node = syntax_of(claim) if inspect.isfunction(claim) else None
        if node is None or node.args.posonlyargs or len(node.args.args) != len(frames):
            raise Unsupported("the source of the claim cannot be read", self._where)
        self._frames = dict(zip((x.arg for x in node.args.args), frames, strict=True))
        self._known: Mapping[str, Any] = dict(captured(claim))
        self._hidden = claim.__code__.co_varnames  # they hide the built-in names
        self._row: tuple[str, Any] | None = None  # a variable, and the DataFrame that it runs over
        self._guards: list[Pair] = []
        match node.body if isinstance(node.body, list) else [ast.Return(node.body)]:
            case [ast.Return(body)] | [ast.Expr(ast.Constant()), ast.Return(body)] if body:
                self.pairs = [*self._claim(body), *self._guards]
            case _:
                raise Unsupported("only a claim of one expression is proved of tables", self._where)

    def _refuse(self, node: ast.AST) -> NoReturn:
        where = self._where and Location(self._where.file, getattr(node, "lineno", 0))
        raise Unsupported(f"`{ast.unparse(node)}` is not modelled in a claim about tables", where)

    def _builtin(self, node: ast.expr) -> tuple[str | None, Any]:
        """Return the name and the one argument of a call of a built-in function."""
        match node:
            case ast.Call(ast.Name(name), [argument], []) if not self._is_bound(name):
                if self._known.get(name, getattr(builtins, name, None)) is getattr(
                    builtins, name, 0
                ):
                    return name, argument
        return None, None

    def _is_bound(self, name: str) -> bool:
        return name in (*self._frames, *self._hidden, self._row and self._row[0])

    # Of whole tables

    def _claim(self, node: ast.expr) -> Iterator[Pair]:
        name, argument = self._builtin(node)
        match node:
            case ast.BoolOp(ast.And(), parts):
                yield from (pair for part in parts for pair in self._claim(part))
            case ast.Call() if name == "all" and isinstance(argument, _COMPREHENSIONS):
                yield self._each(argument, True)
            case ast.UnaryOp(ast.Not(), inner) if self._builtin(inner)[0] == "any":
                yield self._each(self._builtin(inner)[1], False)
            case ast.Compare(first, relations, rest):
                for left, relation, right in zip([first, *rest], relations, rest, strict=False):
                    yield self._compared(left, relation, right, node)
            case _:
                self._refuse(node)

    def _over(self, node: Any) -> Any:
        """Return the rows that a comprehension takes, and bind its variable to them."""
        self._row = None
        match getattr(node, "generators", None):
            case [ast.comprehension(ast.Name(name), ast.Name(source), tests, 0)]:
                frame = self._frames[source] if source in self._frames else self._refuse(node)
                for test in tests:
                    self._row = name, frame
                    found = self._test(test)
                    self._guards.append(nothing_in(frame.where(~found.returns)))
                    frame = frame.where(found.is_true)
                self._row = name, frame
                return frame
        self._refuse(node)

    def _each(self, node: Any, wanted: bool) -> Pair:
        frame = self._over(node)
        test, self._row = self._test(node.elt), None
        return nothing_in(
            frame.where(~(test.returns & (test.is_true if wanted else ~test.is_true)))
        )

    def _members(self, node: ast.expr) -> tuple[Any, list[str | None]] | None:
        """Return the values in a set before its repeats go, with their sorts."""
        name, argument = self._builtin(node)
        if name != "set" and not isinstance(node, ast.SetComp):
            return None
        source: Any = argument if name == "set" else node
        frame = self._over(source)
        parts = source.elt.elts if isinstance(source.elt, ast.Tuple) else [source.elt]
        cells, self._row = list(map(self._cell, parts)), None
        sorts = [cell.sort for cell in cells] + ["tuple"] * isinstance(source.elt, ast.Tuple)
        return frame.select(*(x.column.alias(f"c{i}") for i, x in enumerate(cells))), sorts

    def _counted(self, node: ast.expr) -> Any:
        """Return a DataFrame that has as many rows as `node` says, or None."""
        name, argument = self._builtin(node)
        if name == "len" and (members := self._members(argument)):
            return members[0].distinct()
        if name == "len" and isinstance(argument, ast.Name):
            return self._frames.get(argument.id)
        return None

    def _number(self, node: ast.expr) -> Any:
        """Return a DataFrame of one row and one column."""
        name, argument = self._builtin(node)
        if (frame := self._counted(node)) is not None:
            return frame.agg(count(lit(1)))
        if name == "sum" and not isinstance(argument, ast.SetComp):
            frame, cell = self._over(argument), self._cell(argument.elt)
            self._row = None
            if frame.select(cell.column)._frame.schema.parts[0].is_integral:
                self._guards.append(nothing_in(frame.where(cell.column.isNull())))
                return frame.agg(coalesce(total(cell.column), lit(0).cast("bigint")))
        elif type(value := self._constant(node)) is int:
            spark = next(iter(self._frames.values())).sparkSession
            return spark.range(1).select(lit(value).cast("bigint"))
        self._refuse(node)

    def _compared(
        self, left: ast.expr, relation: ast.cmpop, right: ast.expr, whole: ast.expr
    ) -> Pair:
        if isinstance(relation, ast.Gt | ast.GtE):
            left, right = right, left
            relation = ast.Lt() if isinstance(relation, ast.Gt) else ast.LtE()
        is_equality = isinstance(relation, ast.Eq)
        if not isinstance(relation, ast.Eq | ast.Lt | ast.LtE):
            self._refuse(whole)
        if (a := self._members(left)) and (b := self._members(right)):
            is_alike = a[1] == b[1] and a[0].dtypes == b[0].dtypes
            if not is_alike or isinstance(relation, ast.Lt):
                self._refuse(whole)
            if is_equality:
                return Pair(a[0].distinct(), b[0].distinct())
            return nothing_in(a[0].subtract(b[0]))
        fewer, more = self._counted(left), self._counted(right)
        if fewer is not None and more is not None:
            if is_equality:
                return Pair(fewer.select(lit(1)), more.select(lit(1)))
            if isinstance(relation, ast.LtE) and _is_thinned(fewer, more):
                return nothing_in(more.where(lit(False)))
        if is_equality:
            return Pair(self._number(left), self._number(right))
        both = self._number(left).toDF("a").crossJoin(self._number(right).toDF("b"))
        return nothing_in(both.where(~_ORDERS[type(relation)](both["a"], both["b"])))

    # Of one row

    def _constant(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                return -value
            case ast.Name(name) if name in self._known and not self._is_bound(name):
                return self._known[name]
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return tuple(map(self._constant, items))
        self._refuse(node)

    def _literal(self, value: Any, node: ast.expr) -> _Cell:
        is_wide = type(value) is int and value not in dt.BIGINT.bounds
        if is_wide or type(value) is Decimal or (value is not None and type(value) not in _SORTS):
            self._refuse(node)
        return _Cell(lit(value), _SORTS.get(type(value)))

    def _cell(self, node: ast.expr) -> _Cell:
        variable, frame = self._row or ("", None)
        match node:
            case ast.Attribute(ast.Name(name), key) if name == variable and not hasattr(Row, key):
                pass
            case ast.Subscript(ast.Name(name), ast.Constant(int() | str() as key)) if (
                name == variable
            ):
                pass
            case _:
                return self._literal(self._constant(node), node)
        names = frame.columns  # type: ignore[union-attr]
        places = [i for i, x in enumerate(names) if key == x or (type(key) is int and key == i)]
        if len(places) != 1 or not (sort := _sort_of(frame._frame.schema.parts[places[0]])):  # type: ignore[union-attr]
            self._refuse(node)
        return _Cell(frame[places[0]], sort)  # type: ignore[index]

    def _equal(self, a: _Cell, b: _Cell, node: ast.expr) -> Any:
        if a.sort != b.sort and a.sort and b.sort:
            self._refuse(node)
        return a.column.eqNullSafe(b.column)

    def _relation(
        self, left: ast.expr, relation: ast.cmpop, right: ast.expr, node: ast.expr
    ) -> _Test:
        a = self._cell(left)
        if isinstance(relation, ast.In | ast.NotIn):
            if type(options := self._constant(right)) not in (tuple, list, set, frozenset):
                self._refuse(node)
            found = lit(False)
            for option in sorted(options, key=repr):
                found = found | self._equal(a, self._literal(option, node), node)
            return _Test(found if isinstance(relation, ast.In) else ~found, lit(True))
        b = self._cell(right)
        if type(relation) in _ORDERS and a.sort == b.sort and a.sort:
            holds = _ORDERS[type(relation)](a.column, b.column)
            return _Test(coalesce(holds, lit(False)), a.column.isNotNull() & b.column.isNotNull())
        is_identity = isinstance(relation, ast.Is | ast.IsNot) and b.sort in (None, "truth")
        if not (is_identity or isinstance(relation, ast.Eq | ast.NotEq)):
            self._refuse(node)
        equal = self._equal(a, b, node)
        return _Test(equal if isinstance(relation, ast.Eq | ast.Is) else ~equal, lit(True))

    def _test(self, node: ast.expr) -> _Test:
        match node:
            case ast.UnaryOp(ast.Not(), inner):
                found = self._test(inner)
                return _Test(~found.is_true, found.returns)
            case ast.BoolOp(kind, parts):
                return _joined(list(map(self._test, parts)), isinstance(kind, ast.And))
            case ast.Compare(first, relations, rest):
                links = zip([first, *rest], relations, rest, strict=False)
                return _joined([self._relation(*link, node) for link in links], True)
        if (cell := self._cell(node)).sort != "truth":
            self._refuse(node)
        return _Test(cell.column.eqNullSafe(True), lit(True))


def _joined(tests: list[_Test], is_conjunction: bool) -> _Test:
    """Python does not try a test once the ones before it have decided."""
    is_true, returns = tests[0]
    for test in tests[1:]:
        returns = returns & ((~is_true if is_conjunction else is_true) | test.returns)
        is_true = is_true & test.is_true if is_conjunction else is_true | test.is_true
    return _Test(is_true, returns)
