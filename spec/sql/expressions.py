"""SQL's expressions, as the syntax that the analyzer takes."""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

from sqlglot import ErrorLevel, exp

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis import titles
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.analysis.syntax import Syntax
from flowlaw.spec.functions import registry
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.failures import error, refuse, reject
from flowlaw.spec.sql import arguments, literals, outlines
from flowlaw.spec.sql.parser import described, parsed_strictly, require_only

_OPERATORS: dict[type, str] = {
    exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%", exp.IntDiv: "div",
    exp.EQ: "=", exp.NEQ: "!=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=",
    exp.NullSafeEQ: "<=>", exp.DPipe: "||", exp.BitwiseAnd: "&", exp.BitwiseOr: "|",
    exp.BitwiseXor: "^", exp.BitwiseLeftShift: "shiftleft", exp.BitwiseRightShift: "shiftright",
    exp.Like: "like", exp.ILike: "ilike", exp.RegexpLike: "rlike",
}  # fmt: skip
_OPPOSITES = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
# The arguments of the functions that have a syntax of their own.
_SPECIAL: dict[type, tuple[str, str]] = {
    exp.Not: ("not", "this"),
    exp.BitwiseNot: ("~", "this"),
    exp.Between: ("between", "this low high"),
    exp.Substring: ("substring", "this start length"),
    exp.Kwarg: ("=>", "this expression"),
    exp.StrPosition: ("position", "substr this position"),
    exp.Overlay: ("overlay", "this expression from_ for_"),
    exp.CurrentDate: ("current_date", ""),
    exp.CurrentTimestamp: ("current_timestamp", ""),
}
_TAKE_A_UNIT = "timestampadd timestampdiff timediff dateadd datediff date_add date_diff".split()
_UNITS = {*dt.UNITS, "quarter", "week", "dayofyear", "millisecond", "microsecond"}
_WITHOUT_ROUTINES = (exp.Order, exp.Sort, exp.Limit, exp.Offset, exp.Lateral, exp.Values)
_PICKS = "first first_value last last_value any_value nth_value lag lead".split()
QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values)


def _not(syntax: Syntax, is_negated: Any = True) -> Syntax:
    return s.Apply("not", (syntax,)) if is_negated else syntax


def _is_condition(node: Any) -> bool:
    """Whether null counts as false here."""
    is_negated = False
    while isinstance(node.parent, exp.And | exp.Or | exp.Not | exp.Paren):
        node = node.parent
        is_negated |= isinstance(node, exp.Not)
    if is_negated and isinstance(node.parent, exp.Join):  # Spark may lose a null of NOT IN there
        return False
    is_when = isinstance(node.parent, exp.If) and not node.parent.parent.args.get("this")
    is_clause = isinstance(node.parent, exp.Where | exp.Having | exp.Join)
    return is_clause or (is_when and node.arg_key == "this")


def _text(text: str) -> Syntax:
    return s.Value(x.literal(text, dt.STRING))


class Expressions:
    def __init__(self, dialect: str, parameters: Mapping[Any, Syntax] | None = None) -> None:
        self.dialect, self.parameters = dialect, parameters or {}
        self.windows: dict[str, Any] = {}  # those that the current select has named

    def subquery(self, node: Any) -> Callable[[Environment], Frame]:
        """Return what builds the frame of a subquery."""
        refuse("a subquery outside `spark.sql`")

    def registered(self, name: str, args: tuple[Syntax, ...]) -> Syntax | None:
        return None

    def each(self, nodes: Any) -> tuple[Syntax, ...]:
        return tuple(map(self.expression, nodes or ()))

    def item(self, node: Any) -> Syntax:
        syntax = self.expression(node)
        if isinstance(syntax, s.Alias | s.Name | s.Star) or titles.is_sure(syntax):
            return syntax
        return titles.from_sql(syntax, node.sql("spark", unsupported_level=ErrorLevel.IGNORE))

    def expression(self, node: Any) -> Syntax:
        inner, cls = self.expression, type(node)
        if cls in _OPERATORS:
            return self._binary(node)
        if cls in _SPECIAL:
            name, parts = _SPECIAL[cls]
            require_only(node, *parts.split(), "zero_start")
            args = self.each(filter(None, map(node.args.get, parts.split())))
            return s.Apply(node.meta.get("function", name), args)
        match node:
            case exp.Column() if isinstance(node.this, exp.Star):
                qualifier = tuple(part.name for part in node.parts[:-1])
                return dataclasses.replace(inner(node.this), qualifier=qualifier)  # type: ignore[arg-type]
            case exp.Column():
                return s.Name(tuple(part.name for part in node.parts))
            case exp.Identifier():
                return s.Name((node.name,))
            case exp.Var() if isinstance(node.parent, exp.Kwarg):
                return _text(node.name)
            case exp.Star():
                require_only(node, "except_")
                excepted = self.each(node.args.get("except_"))
                if len(names := [e for e in excepted if isinstance(e, s.Name)]) < len(excepted):
                    refuse(described(node))
                return s.Star((), tuple(names))
            case exp.Paren():
                return inner(node.this)
            case exp.Alias() | exp.PivotAlias():
                return s.Alias(inner(node.this), (node.alias,))
            case exp.Aliases() if isinstance(node.this, exp.Anonymous):
                return s.Alias(inner(node.this), tuple(name.name for name in node.expressions))
            case exp.And() | exp.Or():
                return s.Apply(node.key, self.each(node.flatten(unnest=False)))
            case exp.Neg():
                return self._negated(node.this)
            case exp.Cast():
                return self._cast(node)
            case exp.NullSafeNEQ():
                return _not(s.Apply("<=>", self.each([node.this, node.expression])))
            case exp.Is() if isinstance(node.expression, exp.Null | exp.Boolean):
                is_null = isinstance(node.expression, exp.Null)
                args = self.each([node.this] if is_null else [node.this, node.expression])
                return _not(s.Apply("isnull" if is_null else "<=>", args), node.args.get("negate"))
            case exp.In():
                return self._in(node)
            case exp.Escape():
                return self._binary(node.this, inner(node.expression))
            case exp.Case():
                return self._case(node)
            case exp.Tuple():
                return s.Apply("struct", self.each(node.expressions))
            case exp.Dot() if isinstance(node.expression, exp.Identifier):
                return s.Apply("[]", (inner(node.this), _text(node.expression.name)))
            case exp.Dot() if isinstance(call := node.expression, exp.Anonymous):
                name = f"{node.this.sql()}.{call.name}".replace('"', "").lower()
                return self.registered(name, self.each(call.expressions)) or refuse(
                    f"the function {name}"
                )
            case exp.Bracket() if len(node.expressions) == 1 and self.dialect == "spark":
                return s.Apply("[]", self.each([node.this, *node.expressions]))
            case exp.Lambda():
                return s.Function(tuple(name.name for name in node.expressions), inner(node.this))
            case exp.Ordered():
                direction = x.Direction(
                    bool(node.args.get("desc")), bool(node.args.get("nulls_first"))
                )
                return s.Ordering(inner(node.this), direction)
            case exp.Window():
                return self._windowed(node)
            case exp.Exists() if isinstance(node.this, QUERIES):
                return s.Query(self.subquery(node.this), "exists")
            case exp.Subquery() | exp.Select():
                return s.Query(self.subquery(node))
            case exp.Placeholder():
                return self._parameter(node)
        return self._literal(node) or self._call(node)

    def _parameter(self, node: Any) -> Syntax:
        marks = list(node.root().find_all(exp.Placeholder))
        if not self.parameters:
            refuse(f"the parameter {described(node)}, which has no value,")
        if len({bool(mark.this) for mark in marks}) > 1:
            reject("INVALID_QUERY_MIXED_QUERY_PARAMETERS", "Parameters have names, or none has")
        key = node.this or len(
            {m.meta["start"] for m in marks if m.meta["start"] < node.meta["start"]}
        )
        return self.parameters.get(key) or reject("UNBOUND_SQL_PARAMETER", f"No value for {key}")

    def _literal(self, node: Any) -> Syntax | None:
        match node:
            case exp.Literal() if not node.is_string:
                return s.Value(literals.number(node.name, self.dialect))
            case exp.Literal() | exp.RawString():
                return _text(node.name)
            case exp.Boolean() | exp.Null():
                return s.Value(
                    x.NULL if isinstance(node, exp.Null) else x.literal(node.this, dt.BOOLEAN)
                )
            case exp.HexString() if self.dialect == "spark":
                if not re.fullmatch("[0-9a-fA-F]*", node.name):
                    refuse(f"the bytes {node.name!r}")
                return s.Value(
                    x.literal(bytes.fromhex("0" * (len(node.name) % 2) + node.name), dt.BINARY)
                )
            case exp.Interval():
                return s.Value(literals.interval(node))
        return None

    def _negated(self, node: Any) -> Syntax:
        if isinstance(node, exp.Literal) and not node.is_string:  # the sign is part of it
            return s.Value(literals.number(f"-{node.name}", self.dialect))
        return s.Apply("negative", (self.expression(node),))

    def _cast(self, node: Any) -> Syntax:
        require_only(node, "this", "to", "safe", "requires_string")
        value, target, is_spark = self.expression(node.this), node.to, self.dialect == "spark"
        kind = literals.cast_type(target) if is_spark else literals.data_type(target, self.dialect)
        if is_literal := bool(target.meta.get("is_prefix")):
            if not node.this.is_string:
                refuse(described(node))
            if kind is dt.TIME:
                return s.Value(literals.time_of_day(node.this.name))
            literals.require_moment(node.this.name, kind)
        cast = s.Cast(value, kind, bool(node.args.get("safe")), is_literal)
        if self.dialect == "postgres" and kind is dt.STRING and (lengths := literals.sizes(target)):
            return s.Apply("left", (cast, s.Value(x.literal(lengths[0], dt.INT))))
        return cast

    def _binary(self, node: Any, *more: Syntax) -> Syntax:
        require_only(node, "this", "expression", "typed", "safe", "negate")
        name, left, right = _OPERATORS[type(node)], node.this, node.expression
        is_all = isinstance(right, exp.All) or (
            isinstance(right, exp.Anonymous) and right.name.lower() == "all"
        )
        if not (is_all or isinstance(right, exp.Any)) or (
            name not in _OPPOSITES and "like" not in name
        ):
            return _not(s.Apply(name, (*self.each([left, right]), *more)), node.args.get("negate"))
        value, options = self.expression(left), right.this
        if isinstance(options, QUERIES) and name in _OPPOSITES:
            query = s.Query(self.subquery(options), _OPPOSITES[name] if is_all else name, (value,))
            return _not(query, is_all)
        if "like" not in name:
            return s.Apply(name, (value, self._call(right)))
        patterns = self.each(right.expressions or options.expressions or [options])
        tests = (
            _not(s.Apply(name, (value, pattern)), node.args.get("negate")) for pattern in patterns
        )
        return s.Apply("and" if is_all else "or", tuple(tests))

    def _in(self, node: Any) -> Syntax:
        require_only(node, "this", "expressions", "query")
        if (query := node.args.get("query")) is None:
            return s.Apply("in", self.each([node.this, *node.expressions]))
        values = node.this.expressions if isinstance(node.this, exp.Tuple) else [node.this]
        test = s.Query(self.subquery(query), "=", self.each(values))
        is_plain = self.dialect != "spark" or _is_condition(node)
        return test if is_plain else s.Apply("membership", (test,))

    def _case(self, node: Any) -> Syntax:
        args: list[Syntax] = []
        for branch in node.args["ifs"]:
            test = self.expression(branch.this)
            args.append(s.Apply("=", (self.expression(node.this), test)) if node.this else test)
            args.append(self.expression(branch.args["true"]))
        name = "when" if self.dialect == "spark" else "case"
        return s.Apply(name, (*args, *self.each(filter(None, [node.args.get("default")]))))

    def _call(self, node: Any) -> Syntax:
        match node:
            case exp.Anonymous():
                call = self._named_call(node.name.lower(), node.expressions)
                place = node.find_ancestor(exp.Select, *_WITHOUT_ROUTINES)
                if s.is_routine(call) and isinstance(place, _WITHOUT_ROUTINES):
                    if place.this is not node:  # as after LATERAL
                        refuse(f"the function {node.name} in {described(place)}")
                return call
            case exp.Any() if isinstance(node.this, exp.Paren):
                return s.Apply("any", self.each([node.this]))
            case exp.Extract() if node.this.name:
                return s.Apply("extract", (_text(node.this.name), self.expression(node.expression)))
            case exp.Trim():
                side = {"LEADING": "l", "TRAILING": "r"}.get(node.args.get("position") or "", "")
                args = self.each(filter(None, [node.this, node.expression]))
                return s.Apply(f"{side}trim", args[::-1] if self.dialect == "spark" else args)
            case exp.WithinGroup() if self.dialect == "spark":
                return self._within_group(node)
            case exp.Filter() | exp.IgnoreNulls() | exp.RespectNulls():
                if isinstance(call := self.expression(node.this), s.Apply):
                    if isinstance(node, exp.RespectNulls) and call.name not in _PICKS:
                        refuse(described(node))
                    if isinstance(node, exp.Filter):
                        return dataclasses.replace(
                            call, condition=self.expression(node.expression.this)
                        )
                    return dataclasses.replace(
                        call, ignores_nulls=isinstance(node, exp.IgnoreNulls)
                    )
        refuse(described(node))

    def _within_group(self, node: Any) -> Syntax:
        if not isinstance(call := self.expression(node.this), s.Apply):
            refuse(described(node))
        args = dataclasses.replace(call, is_distinct=False), *self.each(node.expression.expressions)
        return s.Apply("within group", args, call.is_distinct)

    def _named_call(self, name: str, nodes: list[Any]) -> Syntax:
        ignores_nulls = bool(nodes) and isinstance(nodes[-1], exp.IgnoreNulls)
        nodes = [*nodes[:-1], nodes[-1].this] if ignores_nulls else nodes
        is_distinct = bool(nodes) and isinstance(nodes[0], exp.Distinct)
        args = self.each([*nodes[0].expressions, *nodes[1:]] if is_distinct else nodes)
        if name in _TAKE_A_UNIT and len(args) == 3:
            if not isinstance(args[0], s.Name) or args[0].parts[0].lower() not in _UNITS:
                if name.startswith("date") and not nodes[0].is_string:
                    reject("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", f"`{name}` takes two arguments")
                if not nodes[0].is_string:
                    reject("UNRESOLVED_ROUTINE", f"`{name}` takes a unit first")
                reject("INVALID_PARAMETER_VALUE.DATETIME_UNIT", "The unit is a word without quotes")
            args = (_text(args[0].parts[0]), *args[1:])
        if self.dialect == "postgres" and name == "concat":
            name, args = "concat_ws", (_text(""), *args)
        elif self.dialect == "postgres" and name not in POSTGRES_FUNCTIONS:
            refuse(f"the function {name} of PostgreSQL")
        if (own := self.registered(name, args)) is None:
            if name in registry.HELPERS - POSTGRES_FUNCTIONS:
                refuse(f"the function {name}")
            return s.Apply(
                name, arguments.by_position(name, args), is_distinct, None, ignores_nulls
            )
        if is_distinct or ignores_nulls:
            refuse(f"DISTINCT or IGNORE NULLS in {name}")
        return own

    def _windowed(self, node: Any) -> Syntax:
        function, parts = self.expression(node.this), dict[str, Any]()
        for _ in range(len(self.windows) + 1):
            require_only(node, "this", "partition_by", "order", "spec", "alias", "over")
            parts = {name: part for name, part in node.args.items() if part} | parts
            if not node.alias:
                order: Any = self.each(parts["order"].expressions if "order" in parts else ())
                span, zeros = self._span(parts["spec"]) if "spec" in parts else (None, ())
                if (
                    span
                    and self.dialect == "spark"
                    and getattr(function, "name", "") in ("lag", "lead")
                ):
                    reject("_LEGACY_ERROR_TEMP_1035", "`lag` and `lead` take no frame")
                keys = self.each(parts.get("partition_by"))
                return s.Windowed(function, keys, order, span, zeros=zeros)
            node = self.windows.get(node.alias.lower(), node)
        reject("MISSING_WINDOW_SPECIFICATION", f"No window is named {node.alias}")

    def _span(self, node: Any) -> tuple[x.Span, tuple[Any, ...]]:
        """Return a frame, and those of its bounds that are written as offsets of nothing."""
        require_only(node, "kind", "start", "start_side", "end", "end_side")

        def bound(name: str, unbounded: str) -> Any:
            value, side = (
                node.args.get(name) or "CURRENT ROW",
                str(node.args.get(f"{name}_side")).upper(),
            )
            if value == "CURRENT ROW":
                return 0
            if value == "UNBOUNDED":
                return (
                    None
                    if side == unbounded
                    else reject("_LEGACY_ERROR_TEMP_0064", "The frame is empty")
                )
            if isinstance(value, exp.Interval):
                if isinstance(length := literals.interval(value).value, timedelta):
                    return length * (-1 if side == "PRECEDING" else 1)
            if not (isinstance(value, exp.Literal) and re.fullmatch(r"[0-9]{1,18}", value.name)):
                refuse(f"the frame {described(node)}")
            return int(value.name) * (-1 if side == "PRECEDING" else 1)

        if len({literals.interval(part).type for part in node.find_all(exp.Interval)}) > 1:
            refuse("a frame between intervals of different units")
        if (kind := node.args["kind"].upper()) not in ("ROWS", "RANGE"):
            refuse(f"a frame of {kind}")
        bounds = {"start": bound("start", "PRECEDING"), "end": bound("end", "FOLLOWING")}
        offsets = (own for name, own in bounds.items() if isinstance(node.args.get(name), exp.Expr))
        return x.Span(kind == "ROWS", *bounds.values()), tuple(own for own in offsets if not own)


# Those that mean in PostgreSQL what the table of functions says of them.
POSTGRES_FUNCTIONS = frozenset(
    """abs any_value avg bit_and bit_or bit_xor bool_and bool_or btrim ceil ceiling char_length
    character_length coalesce concat_ws count cume_dist dense_rank every first_value floor greatest
    grouping lag last_value lead least length lower lpad ltrim max md5 min mod nth_value ntile
    nullif percent_rank rank repeat replace reverse round row row_number rpad rtrim strpos substr
    sum translate upper""".split()
)


@functools.lru_cache(maxsize=1024)
def parsed_expression(text: str, dialect: str = "spark") -> Syntax:
    return Expressions(dialect).item(parsed_item(text, dialect))


def parsed_item(text: str, dialect: str = "spark") -> Any:
    """Return the tree of one item of a select."""
    statements = parsed_strictly(f"SELECT {text}", dialect)
    if (
        len(statements) != 1
        or re.search(r"(?i);|^\s*(all\s|/\*\+)", outlines.masked(text)[1])
        or not isinstance(node := statements[0], exp.Select)
        or len(node.expressions) != 1
    ):
        raise error("ParseException", "PARSE_SYNTAX_ERROR", f"{text!r} is not one expression")
    require_only(node, "expressions")
    return node.expressions[0]
