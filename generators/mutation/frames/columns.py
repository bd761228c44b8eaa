"""The operators that change a Column, an order or a window."""

import ast
from collections.abc import Iterator
from typing import Any

from flowlaw.generators.mutation.frames.sites import Site
from flowlaw.generators.mutation.frames.slips import (
    Slip,
    changed,
    each_dropped,
    renamed,
    spelled,
    with_argument,
)
from flowlaw.generators.mutation.frames.steps import family_of, shifted
from flowlaw.spec.analysis import syntax as s

# Each function, and those that it is mistaken for. All have these names in SQL too.
OTHER_AGGREGATES = {
    "sum": ("max", "avg"), "avg": ("max", "sum"), "mean": ("max", "sum"), "median": ("avg",),
    "min": ("max",), "max": ("min",), "min_by": ("max_by",), "max_by": ("min_by",),
    "collect_list": ("collect_set",), "collect_set": ("collect_list",),
    "stddev": ("stddev_pop",), "stddev_samp": ("stddev_pop",), "stddev_pop": ("stddev_samp",),
    "variance": ("var_pop",), "var_samp": ("var_pop",), "var_pop": ("var_samp",),
    "bool_and": ("bool_or",), "bool_or": ("bool_and",),
}  # fmt: skip
OTHER_WINDOW_FUNCTIONS = {
    "row_number": ("rank", "dense_rank"), "rank": ("row_number", "dense_rank"),
    "dense_rank": ("row_number", "rank"), "lag": ("lead",), "lead": ("lag",),
    "first": ("last",), "last": ("first",),
    "first_value": ("last_value",), "last_value": ("first_value",),
}  # fmt: skip
_OF_DISTINCT = {
    "count": ("countDistinct",), "countDistinct": ("count",), "count_distinct": ("count",),
    "sumDistinct": ("sum",), "sum_distinct": ("sum",),
}  # fmt: skip
_BOUNDARIES = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
_NULL_TWINS = {
    "isNull": "isNotNull", "isnull": "isnotnull", "explode": "explode_outer",
    "posexplode": "posexplode_outer",
}  # fmt: skip
_NULL_TWINS |= {twin: name for name, twin in _NULL_TWINS.items()}
# For each order, the opposite one, and the one that differs in where nulls go.
_ORDERS = {
    "asc": ("desc", "asc_nulls_last"), "desc": ("asc", "desc_nulls_first"),
    "asc_nulls_first": ("desc_nulls_first", "asc_nulls_last"),
    "asc_nulls_last": ("desc_nulls_last", "asc"),
    "desc_nulls_first": ("asc_nulls_first", "desc"),
    "desc_nulls_last": ("asc_nulls_last", "desc_nulls_first"),
}  # fmt: skip


def _is_join_key(column: Site) -> bool:
    while isinstance(column.parent.node, ast.BinOp | ast.List | ast.keyword):
        column = column.parent
    joins = (x for x in column.seen.sites() if x.method == "join" and x.kind == "DataFrame")
    return column.parent.method == "join" or any(
        join.argument(1, "on").value is column.value for join in joins
    )


def boundaries(column: Site) -> Iterator[Slip]:
    node = column.node
    if column.kind == "Column" and isinstance(node, ast.Compare) and len(node.ops) == 1:
        if other := _BOUNDARIES.get(type(node.ops[0])):
            yield Slip("CBR", column, changed(node, ops=[other()]))
    elif column.method == "between":
        parts = column.receiver, column.argument(0, "lowerBound"), column.argument(1, "upperBound")
        for template in ("(_0 > _1) & (_0 <= _2)", "(_0 >= _1) & (_0 < _2)") * all(parts):
            yield Slip("CBR", column, spelled(template, *parts))


def conditions(column: Site) -> Iterator[Slip]:
    node = column.node
    if column.kind == "Column" and isinstance(node, ast.BinOp):
        if isinstance(node.op, ast.BitAnd | ast.BitOr):
            operator = "JKD" if isinstance(node.op, ast.BitAnd) and _is_join_key(column) else "COD"
            # In a chain, the inner operator drops the operands on the left, one at a time.
            is_chain = type(getattr(node.left, "op", None)) is type(node.op)
            for kept in (node.left,) if is_chain else (node.right, node.left):
                yield Slip(operator, column, kept)
    elif "when" in (column.function, column.method) and (test := column.argument(0, "condition")):
        yield Slip("NWC", test, spelled("~_0", test))


def null_handling(column: Site) -> Iterator[Slip]:
    if column.kind != "Column":
        return
    node, name = column.node, column.function or column.method
    if isinstance(node, ast.Compare) and column.at(node.left).kind == "Column":
        sides = node.left, node.comparators[0]
        if isinstance(node.ops[0], ast.NotEq):
            yield Slip("NHR", column, spelled("~_0.eqNullSafe(_1)", *sides))
        elif isinstance(node.ops[0], ast.Eq) and _is_join_key(column):
            yield Slip("NHR", column, spelled("_0.eqNullSafe(_1)", *sides))
    elif name in _NULL_TWINS:
        yield Slip("NHR", column, renamed(column, _NULL_TWINS[name]))
    elif name == "eqNullSafe" and (other := column.argument(0, "other")):
        yield Slip("NHR", column, spelled("_0 == _1", column.receiver, other))
    elif name == "otherwise" and _constant(column.syntax.args[-1]) is not None:
        yield Slip("NHR", column, column.receiver.node)
    elif name in ("coalesce", "nvl", "ifnull") and column.argument(1):
        rest = [column.at(node) for node in node.args[:-1]]
        first = spelled("_0" if rest[0].kind else "F.col(_0)", rest[0])
        yield Slip("NHR", column, changed(node, args=node.args[:-1]) if rest[1:] else first)
    elif column.function == "count" and not _counts_rows(column):
        yield Slip("NHR", column, spelled("F.count('*')"))
    elif name in ("first", "last") and column.following.method == "over":
        ignores = ast.Constant(not column.argument(1, "ignorenulls").value)
        yield Slip("NHR", column, with_argument(column, 1, "ignorenulls", ignores))


def _constant(syntax: Any) -> Any:
    """Return the value of a literal, and anything else as it is."""
    inner = syntax.arg if isinstance(syntax, s.Cast) else syntax
    return getattr(inner.expr, "value", syntax) if isinstance(inner, s.Value) else syntax


def _counts_rows(count: Site) -> bool:
    return isinstance(count.syntax.args[0], s.Star | s.Value)


def aggregation_replacements(call: Site) -> Iterator[Slip]:
    others = OTHER_AGGREGATES | _OF_DISTINCT
    if call.function == "count" and _counts_rows(call):
        yield Slip("ATR", call, spelled("F.max(F.lit(1).cast('bigint'))"))
    elif call.function:
        others |= OTHER_WINDOW_FUNCTIONS if call.following.method == "over" else {}
        yield from (Slip("ATR", call, renamed(call, x)) for x in others.get(call.function, ()))
    elif call.receiver.kind == "GroupedData" and call.method in others:
        parts = call.receiver, call.value.columns[-1], call.argument(0)
        if call.method == "count":
            yield Slip("ATR", call, spelled("_0.agg(F.lit(1).cast('bigint').alias(_1))", *parts))
        elif len(call.arguments) == 1:
            for name in others[call.method]:
                yield Slip("ATR", call, spelled(f"_0.agg(F.{name}(_2).alias(_1))", *parts))


def _is_in_a_window(key: Site) -> bool:
    windows = (x.value._window for x in key.seen.sites() if x.kind == "WindowSpec")
    return any(order is key.syntax for window in windows for order in window.order)


def directions(key: Site) -> Iterator[Slip]:
    if (name := key.function or key.method) in _ORDERS and key.kind == "Column":
        opposite, twin = _ORDERS[name]
        yield Slip("WOR" if _is_in_a_window(key) else "OTI", key, renamed(key, opposite))
        yield Slip("NHR", key, renamed(key, twin))


def _each_descending(call: Site, nodes: list[ast.expr]) -> Iterator[list[ast.expr]]:
    """Yield these keys with one reversed, of those that name no direction."""
    for i, node in enumerate(nodes):
        inner = call.at(node.value if isinstance(node, ast.Starred) else node)
        if isinstance(inner.node, ast.List | ast.Tuple):
            found = [changed(inner.node, elts=x) for x in _each_descending(call, inner.node.elts)]
        elif type(inner.value) in (list, tuple):
            are_names = all(type(key) is str for key in inner.value)
            found = [spelled("[F.desc(key) for key in _0]", inner)] * are_names
        else:
            is_plain = type(inner.value) is str or not isinstance(inner.syntax, s.Ordering | None)
            found = [spelled("_0.desc()" if inner.kind else "F.desc(_0)", inner)] * is_plain
        for new in found:
            new = new if inner.node is node else changed(node, value=new)
            yield [*nodes[:i], new, *nodes[i + 1 :]]


def orders(call: Site) -> Iterator[Slip]:
    is_window = call.kind == "WindowSpec" and call.method == "orderBy"
    if not (is_window or family_of(call) == "sort"):
        return
    reversal, deletion = ("WOR", "WOR") if is_window else ("OTI", "OKD")
    ascending = call.argument(len(call.arguments), "ascending")
    if ascending:
        template = "[not x for x in _0]" if type(ascending.value) is list else "not _0"
        is_constant = isinstance(ascending.node, ast.Constant)
        flipped = spelled(str(not ascending.value) if is_constant else template, ascending)
        yield Slip(reversal, call, with_argument(call, len(call.arguments), "ascending", flipped))
    for keys in () if ascending else _each_descending(call, call.arguments):
        yield Slip(reversal, call, changed(call.node, args=keys))
    for rest, _, _ in (
        each_dropped(call, call.arguments) if type(ascending.value) is not list else ()
    ):
        yield Slip(deletion, call, changed(call.node, args=rest))


def windows(call: Site) -> Iterator[Slip]:
    if call.kind == "WindowSpec" and call.method == "partitionBy":
        for rest, _, _ in each_dropped(call, call.arguments):
            yield Slip("WPD", call, changed(call.node, args=rest))
    elif call.kind == "WindowSpec" and call.method in ("rowsBetween", "rangeBetween"):
        other = "rangeBetween" if call.method == "rowsBetween" else "rowsBetween"
        yield Slip("WFR", call, renamed(call, other))
        span = call.value._window.span
        for i, (name, bound) in enumerate((("start", span.low), ("end", span.high))):
            if given := call.argument(i, name):
                new = spelled("Window.currentRow") if bound is None else shifted(given, 2 * i - 1)
                yield Slip("WFR", call, with_argument(call, i, name, new))
    elif call.method == "over" and isinstance(over := call.syntax, s.Windowed):
        adds_up = getattr(over.function, "name", "") in (*OTHER_AGGREGATES, "count", "last")
        if adds_up and over.order and over.span is None:
            for end in ("currentRow", "unboundedFollowing"):
                frame = f"_0.rowsBetween(Window.unboundedPreceding, Window.{end})"
                new = spelled(frame, call.argument(0, "window"))
                yield Slip("WFR", call, with_argument(call, 0, "window", new))


OPERATORS = (
    boundaries, conditions, null_handling, aggregation_replacements, directions, orders, windows,
)  # fmt: skip
