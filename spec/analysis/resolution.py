"""Gives a written expression its type, in a scope."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, assert_never

from flowlaw.spec.analysis import restrictions, titles
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment, Scope
from flowlaw.spec.functions import aggregates, coercion, estimates, lambdas, postgres, registry
from flowlaw.spec.functions.collections import arrays, structs
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.limits import DEEPEST_EXPRESSION
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import hazards
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import IN_CHECK, OutOfModel, mismatch, refuse, reject
from flowlaw.spec.relations.settings import Settings

_UNSTEADY = {
    "rand": dt.DOUBLE, "randn": dt.DOUBLE, "uuid": dt.STRING,
    "monotonically_increasing_id": dt.BIGINT, "spark_partition_id": dt.INT,
}  # fmt: skip
# Spark does not cast these last arguments, but gives them a meaning of their own.
_OTHER_FORMS = {("format_number", dt.STRING)}
_OTHER_FORMS |= {(f"unix_{unit}", dt.TIMESTAMP_NTZ) for unit in ("seconds", "millis", "micros")}
_OF_COLLECTIONS = "array_union array_intersect array_except map_concat concat ||".split()
_OF_ONE_COLLECTION = """array_position array_remove array_insert array_append array_prepend
map_concat map_contains_key""".split()
_REPEATING = ("between", "in", "nullif", "nanvl")  # their rules name the first operand twice
_ROW_OFFSETS = range(2**20 - 2**31, 2**31 - 2**20)  # Spark adds one to the number of a row, as ints
_NARROWING = "+ - * / % mod pmod try_add try_subtract try_multiply try_divide try_mod".split()
_AFTER_OVER = "A cast, a call or an alias comes after `over`"
registry.code("udf", strict=False, gives_null=True)(
    lambda call, *values: call.detail.run(call, values)
)


def resolved(syntax: s.Syntax, scope: Scope, depth: int = 0, has_window: bool = False) -> Expr:
    before, expr = scope.items_read, _resolved(syntax, scope, depth, has_window)
    if scope.items_read > before and not isinstance(syntax, s.Name | s.Alias):
        if isinstance(expr, x.Aggregation | x.Over) or isinstance(syntax, s.Query):
            refuse("an alias of the same select in an aggregate, a window or a subquery")
    return _as_written(syntax, expr, scope.settings) if scope.environment.keeps_wording else expr


def _as_written(syntax: s.Syntax, expr: Expr, settings: Settings) -> Expr:
    name = "cast" if isinstance(syntax, s.Cast) else getattr(syntax, "name", "[]").lower()
    if name == "[]" or not (isinstance(expr, x.Ref | x.Call) and expr.reads):
        return expr
    rule = registry.RULES.get(name, name), len(s.parts_of(syntax))
    return x.Call(expr.type, expr.nullable, (expr,), "as written", settings, rule)


def _resolved(syntax: s.Syntax, scope: Scope, depth: int, has_window: bool) -> Expr:
    if depth > DEEPEST_EXPRESSION:
        refuse(f"an expression that is nested more than {DEEPEST_EXPRESSION} deep")
    settings, depth = scope.settings, depth + 1
    match syntax:
        case s.Name(parts):
            return scope.find(parts) or _without_brackets(syntax, scope)
        case s.Bound():
            condition = "MISSING_ATTRIBUTES.RESOLVED_ATTRIBUTE_MISSING_FROM_INPUT"
            message = f"The column `{titles.text(syntax)}` belongs to another frame"
            if (found := scope.bound(syntax)) is None:
                scope.require_really_gone(titles.text(syntax), syntax)
            return found or reject(condition, message)
        case s.Value(expr):
            return expr
        case s.Apply():
            try:
                return _applied(syntax, scope, depth, has_window)
            except OutOfModel as error:
                refuse(f"{error} is not modelled, in {syntax.name}")
        case s.Cast(arg, kind, is_trying):
            how = settings.trying if is_trying else settings
            value = resolved(arg, scope, depth)
            if isinstance(value, x.Generator):  # even a cast to its own type
                reject("UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS", "A generator cannot be cast")
            if settings.is_postgres:
                postgres.require_cast(value.type, kind)
            return coercion.cast(how, value, kind)
        case s.Udf(_, args, kind, detail):
            given = _each(args, scope, depth)
            if s.is_routine(syntax):
                body: Expr = detail.value(given)
                return body
            if detail.takes_group:
                row = structs.struct(settings, map(str, range(len(given))), given)
                given = [apply("collect_list", settings, row)]
            return registry.call("udf", settings, given, kind, True, detail)
        case s.Alias(arg):
            return resolved(arg, scope, depth)
        case s.Windowed():
            return _windowed(syntax, scope, depth)
        case s.Query():
            return _subquery(syntax, scope, depth)
        case s.Ordering():  # Spark fails on it only where it meets a row
            refuse(f"{titles.text(syntax)}, outside a sort,")
        case s.Star() | s.Function():
            reject("INVALID_USAGE_OF_STAR_OR_REGEX", f"{titles.text(syntax)} cannot stand here")
        case _:
            assert_never(syntax)


def _without_brackets(name: s.Name, scope: Scope) -> Expr:
    word = ".".join(name.parts)
    if word.lower() in ("current_date", "current_timestamp", "grouping__id"):
        return resolved(s.Apply(word.lower().replace("__", "_")), scope)
    if word.lower() in ("current_time", "current_user", "session_user", "localtime"):
        refuse(word)
    if name.parts[1:] and any(scope.is_in(a, name.parts[:-1]) for a in scope.frame.attributes):
        scope.require_really_gone(name.parts[-1])
    scope.unresolved(word)


def named(
    args: Iterable[s.Syntax], scope: Scope, depth: int = 0, is_zip: bool = False
) -> list[tuple[str | None, Expr]]:
    """Return each argument with its own name if it has one. A star gives several."""
    found: list[tuple[str | None, Expr]] = []
    for arg in args:
        if isinstance(arg, s.Star):
            found += [(attribute.name, column) for attribute, column in scope.expanded(arg)]
        else:
            expr = resolved(arg, scope, depth)
            found.append((_own_name(arg, expr, is_zip), expr))
    return found


def _own_name(syntax: s.Syntax, expr: Expr, is_zip: bool) -> str | None:
    """A field of a struct has a name, and for `arrays_zip` one of an array of structs too."""
    kind = getattr(expr, "name", "")
    if not isinstance(syntax, s.Alias) and (kind == "lookup" or (kind == "fields" and not is_zip)):
        return None
    if isinstance(syntax, s.Apply) and syntax.name == "[]" and kind != "item":
        return titles.text(syntax.args[1])
    return titles.title(syntax) if isinstance(syntax, s.Name | s.Bound | s.Alias) else None


def _each(args: Iterable[s.Syntax], scope: Scope, depth: int) -> list[Expr]:
    found: list[Expr] = []
    for arg in args:
        if isinstance(arg, s.Star):
            found += (column for _, column in scope.expanded(arg))
        else:
            found.append(resolved(arg, scope, depth))
    return found


def _operands(call: s.Apply) -> list[s.Syntax]:
    """A long chain of `&` or `|` is no deep expression."""
    found, pending = [], [*reversed(call.args)]
    while pending:
        if isinstance(arg := pending.pop(), s.Apply) and arg.name == call.name:
            pending += reversed(arg.args)
        else:
            found.append(arg)
    return found


def _applied(call: s.Apply, scope: Scope, depth: int, has_window: bool) -> Expr:
    name, args, settings = call.name.lower(), call.args, scope.settings
    registry.load()
    if name in scope.environment.functions:
        if name in registry.RULES:  # an operator of Column may be what is meant
            refuse(f"a registered function that has the name of Spark's {name}")
        return resolved(scope.environment.functions[name](args), scope, depth)
    if name == "outer":
        if scope.environment.outer is None:
            refuse("Column.outer, except in a filter or select of a subquery,")
        return resolved(args[0], scope, depth)
    if name == "within group" and isinstance(inner := args[0], s.Apply):
        given, order = _each(inner.args, scope, depth), ordered(args[1:])
        keys, ways = _each([k.arg for k in order], scope, depth), tuple(k.direction for k in order)
        found = estimates.within_group(inner.name, settings, given, keys, ways, call.is_distinct)
        return _modified(found, call, given, scope)
    if name == "=>":
        refuse("an argument that is given by name to this function")
    if name in lambdas.RULES:
        plain = lambdas.RULES[name][0]
        binders = (functools.partial(_lambda, arg, scope, depth) for arg in args[plain:])
        return lambdas.applied(name, settings, [*_each(args[:plain], scope, depth), *binders])
    if name in ("struct", "row", "arrays_zip"):
        pairs = named(args, scope, depth, is_zip := name == "arrays_zip")
        names = [own or (str(i) if is_zip else f"col{i + 1}") for i, (own, _) in enumerate(pairs)]
        make = arrays.zipped if is_zip else structs.struct
        return make(settings, names, [expr for _, expr in pairs])
    if name in ("with_field", "drop_field") and isinstance(args[1], s.Name):
        whole, *new = _each([args[0], *args[2:]], scope, depth)
        return structs.with_field(settings, whole, args[1].parts, next(iter(new), None))
    if name == "count" and len(args) == 1 and isinstance(star := args[0], s.Star):
        if star.qualifier or star.excepted:
            refuse("count(table.*)")
        args = args if call.is_distinct else (s.Value(x.ONE),)
    if not name.isidentifier() and any(isinstance(arg, s.Star) for arg in args):
        refuse(f"a star beside {name}")
    given = _each(_operands(call) if name in ("and", "or") else args, scope, depth)
    if len(given) == len(args) == 2 and name in _NARROWING and not settings.is_postgres:
        given = [
            _unnarrowed(settings, *each) for each in zip(args, given, given[::-1], strict=True)
        ]
    if name in ("grouping", "grouping_id"):
        if name == "grouping" and not settings.is_postgres:
            registry.require_count(name, len(given), 1, 1)
        return registry.call(
            name, settings, given, dt.TINYINT if name == "grouping" else dt.BIGINT, False
        )
    if (name := "rand" if name == "random" else name) in _UNSTEADY:
        return _drawn(name, call, given, scope.environment)
    if name in ("current_database", "current_schema"):
        return x.literal(scope.environment.database, dt.STRING)
    if name == "input_file_name":
        return _file_name(scope.frame)
    if name in _REPEATING and given and not given[0].forms.isdisjoint(x.UNSTEADY):
        refuse(f"a random number or a generated id in {name}")
    if sum("monotonically_increasing_id" in arg.forms for arg in given) > 1:
        refuse("monotonically_increasing_id twice in one expression")
    if name not in registry.RULES:
        refuse(f"the function {name}")
    joins = name in _OF_COLLECTIONS and any(arg.type.is_nested for arg in given)
    if any(arg.type is dt.VOID for arg in given[: None if joins else name in _OF_ONE_COLLECTION]):
        refuse(f"a null without a type in place of an array or a map, in {name},")
    if (name, given[-1].type if given else None) in _OTHER_FORMS:
        refuse(f"{name} of the type {given[-1].type}")
    if settings.is_postgres:
        postgres.require_call(name, given, [arg.expr for arg in args if isinstance(arg, s.Value)])
    expr = apply(name, settings, *given)
    if name == "nth_value" and not has_window:
        reject("WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE", "`nth_value` needs a window")
    if has_window and any(isinstance(e, x.Aggregation) and e.args == expr.args for e in given):
        reject("UNSUPPORTED_EXPR_FOR_WINDOW", _AFTER_OVER)  # this call only hands its argument on
    return _modified(expr, call, given, scope)


def _drawn(name: str, call: s.Apply, given: Sequence[Expr], environment: Environment) -> Expr:
    settings, seed = environment.settings, None
    if given:
        if given[0].type not in (dt.INT, dt.BIGINT, dt.VOID):
            mismatch("UNEXPECTED_INPUT_TYPE", "a seed is an int or a long")
        seed = constant(coercion.cast(settings, given[0], dt.BIGINT), "a seed") or 0
        if name == "uuid" and not 0 < seed < 2**31:
            refuse(f"the seed {seed} of uuid")
    if name.endswith("_id"):
        return registry.call(name, settings, [], _UNSTEADY[name], False)
    serial = next(environment.serials)  # each use draws for itself
    origin = environment.origins.setdefault(call.origin, serial) if call.origin else serial
    return registry.call(name, settings, [], _UNSTEADY[name], False, (seed, origin, serial))


def _file_name(frame: Frame) -> Expr:
    """It is known where all rows come straight from one file, or from none."""
    files = {name for step in frame.lineage() for name in step.files}
    steps = n.ancestors(frame.relation)
    is_straight = all(isinstance(step, n.Values | n.Project | n.Filter) for step in steps)
    if len(files) > 1 or not is_straight or IN_CHECK.get():
        refuse("input_file_name, except in a test that reads one file or none,")
    return x.literal(next(iter(files), ""), dt.STRING)


def _unnarrowed(settings: Settings, syntax: s.Syntax, expr: Expr, other: Expr) -> Expr:
    """Beside a decimal, a whole constant that is no literal has all the digits of its type."""
    is_whole = isinstance(expr, x.Literal) and expr.type.is_integral
    if is_whole and not isinstance(syntax, s.Value) and other.type.is_decimal:
        return coercion.cast(settings, expr, coercion.as_decimal(expr.type))
    return expr


def _modified(expr: Expr, call: s.Apply, given: Sequence[Expr], scope: Scope) -> Expr:
    if not isinstance(expr, x.Aggregation) or expr in given:
        if call.is_distinct or call.condition or call.ignores_nulls:
            if call.name.startswith("regr_"):
                refuse(f"DISTINCT or FILTER in {call.name}")
            condition = "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX"
            reject(condition, f"`{call.name}` takes no DISTINCT, FILTER or IGNORE NULLS")
        return expr
    if "rand" in expr.forms and not scope.settings.is_postgres:
        refuse(f"a random number in {call.name}")
    if call.is_distinct and call.name == "mode":
        refuse("DISTINCT in mode")
    if call.is_distinct and any(arg.type.has_map for arg in expr.args):
        refuse("DISTINCT of maps, whose entries Spark then sorts,")
    if call.condition and expr.name in aggregates.RANKINGS:
        reject(
            "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX", f"`{call.name}` takes no FILTER"
        )
    if call.condition:
        if any(map(hazards.may_fail, x.parts(*expr.args[1:]))) and not scope.settings.is_postgres:
            scope.environment.doubts.add("FILTER may not keep a bad row from its aggregate")
        test = predicate(call.condition, scope, "INVALID_AGGREGATE_FILTER.CONTAINS_AGGREGATE")
        expr = expr.but(
            args=(apply("and", scope.settings, *x.conjuncts(expr.args[0]), test), *expr.args[1:])
        )
    if call.ignores_nulls:
        if expr.name not in ("nth", "any_value", "shift"):
            refuse(f"IGNORE NULLS in {call.name}")
        expr = aggregates.ignoring_nulls(expr)
    expr = expr.but(is_distinct=call.is_distinct and expr.name not in ("min", "max"))
    if x.Outer in expr.forms and x.Ref not in expr.forms:
        refuse("an aggregate of nothing but the columns of an outer query")
    return expr


def has_aggregate(expr: Expr) -> bool:
    """The function of a window does not count, but its arguments do."""
    if x.Aggregation not in expr.forms:
        return False
    parts = (*expr.function.args, *expr.args[1:]) if isinstance(expr, x.Over) else expr.args
    return isinstance(expr, x.Aggregation) or any(map(has_aggregate, parts))


def require_plain(expr: Expr, condition: str = "UNSUPPORTED_EXPR_FOR_OPERATOR") -> Expr:
    if not expr.forms.isdisjoint([x.Aggregation, x.Generator, "grouping", "grouping_id"]):
        reject(condition, "An aggregate, window or generator function cannot stand here")
    return expr


def as_condition(expr: Expr, scope: Scope) -> Expr:
    if expr.type is not dt.BOOLEAN and not (expr.type is dt.VOID and scope.settings.is_postgres):
        mismatch("FILTER_NOT_BOOLEAN", f'a condition must be a boolean, not "{expr.type.sql}"')
    return coercion.cast(scope.settings, expr, dt.BOOLEAN)


def predicate(syntax: s.Syntax, scope: Scope, condition: str = "INVALID_WHERE_CONDITION") -> Expr:
    return as_condition(require_plain(resolved(syntax, scope), condition), scope)


def _lambda(
    syntax: s.Syntax, scope: Scope, depth: int, kinds: Sequence[tuple[DataType, bool]]
) -> Expr:
    function = syntax if isinstance(syntax, s.Function) else s.Function((), syntax)
    if len(function.parameters) > len(kinds):
        reject(
            "INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH", "The lambda has too many parameters"
        )
    schema = dt.struct(
        (name, *kind) for name, kind in zip(function.parameters, kinds, strict=False)
    )
    inner = scope.environment.inside(scope)
    body = resolved(
        function.body, Scope(Frame.of(n.values([], schema), schema.names), inner), depth
    )
    assert inner.outer is not None
    if x.Subquery in body.forms:
        refuse("a subquery in a lambda")
    if "udf" in body.forms:
        reject("UNSUPPORTED_FEATURE.LAMBDA_FUNCTION_WITH_PYTHON_UDF", "A lambda cannot call a UDF")
    return x.Lambda(body.type, body.nullable, tuple(inner.outer.taken), require_plain(body))


def ordered(keys: Iterable[s.Syntax]) -> list[s.Ordering]:
    return [key if isinstance(key, s.Ordering) else s.Ordering(key) for key in keys]


def _span(window: s.Windowed, function: x.Aggregation, order: Sequence[Expr]) -> x.Span:
    span = window.span or x.Span(not order, None, 0 if order else None)
    if function.name in aggregates.RANKINGS:
        if not order:
            reject(
                "WINDOW_FUNCTION_FRAME_NOT_ORDERED", f"`{function.name}` needs an ordered window"
            )
        own = x.Span(function.name != "cume_dist", None, 0)
        own = x.Span(True, function.detail, function.detail) if function.name == "shift" else own
        is_other = window.span not in (None, own) or window.zeros
        if is_other and not function.settings.is_postgres:
            reject("_LEGACY_ERROR_TEMP_1036", f"{titles.text(window.function)} takes no frame")
        return x.Span(True, None, 0)
    if span.low is None and span.high is None:
        return x.Span(True, None, None)
    offsets = [*filter(None, span[1:]), *window.zeros]
    if len(set(map(type, offsets))) > 1:
        refuse("a frame between a number and an interval")
    if None not in span and span.low and span.high and span.low > span.high:
        mismatch("SPECIFIED_WINDOW_FRAME_WRONG_COMPARISON", "the frame starts after its end")
    if not span.counts_rows and (not order or (offsets and len(order) > 1)):
        mismatch(
            "RANGE_FRAME_MULTI_ORDER" if order else "RANGE_FRAME_WITHOUT_ORDER",
            "a range needs one key",
        )
    for offset in offsets:
        kind = dt.INT if span.counts_rows else order[0].type
        room = _ROW_OFFSETS if span.counts_rows else (kind if kind.is_integral else dt.INT).bounds
        if isinstance(offset, int) and offset not in room:
            refuse(f"a frame of {offset}")
        if (
            isinstance(offset, int)
            and not (kind.is_numeric or kind.is_interval)
            and (kind is not dt.DATE or window.has_long_bounds)
        ):
            mismatch("RANGE_FRAME_INVALID_TYPE", f'a number is no range of "{kind.sql}"')
        is_days = kind is dt.DATE and isinstance(offset, timedelta) and not offset % timedelta(1)
        is_in_utc = kind is dt.TIMESTAMP_NTZ or function.settings.zone == "UTC"
        is_time = isinstance(offset, timedelta) and (is_days or (kind.is_timestamp and is_in_utc))
        is_count = isinstance(offset, int) and not kind.is_interval
        if not (is_count or is_time) or (kind.is_floating and offset):
            refuse(f"a frame of {offset} around a {kind}")
    return span


def _windowed(window: s.Windowed, scope: Scope, depth: int) -> Expr:
    function = resolved(window.function, scope, depth, has_window=True)
    if isinstance(window.function, s.Alias | s.Cast) or s.is_routine(window.function):
        reject("UNSUPPORTED_EXPR_FOR_WINDOW", _AFTER_OVER)
    if getattr(getattr(function, "detail", None), "takes_group", False):
        rows = dataclasses.replace(window, function=s.Value(function.args[0]))
        return function.but(args=(_windowed(rows, scope, depth),))
    if not isinstance(function, x.Aggregation):
        if getattr(window.function, "name", "").startswith("regr_"):
            refuse("a regression over a window")
        reject(
            "UNSUPPORTED_EXPR_FOR_WINDOW", f"{titles.text(window.function)} is no window function"
        )
    if function.is_distinct and not scope.settings.is_postgres:
        reject("DISTINCT_WINDOW_FUNCTION_UNSUPPORTED", "A window function takes no DISTINCT")
    order = [resolved(key.arg, scope, depth) for key in window.order]
    args = (function, *(resolved(key, scope, depth) for key in window.partition), *order)
    for key in args[1:]:
        coercion.require_orderable("window", key.type)
    call: s.Syntax = window.function
    call = call.args[0] if isinstance(call, s.Apply) and call.name == "within group" else call
    name = getattr(call, "name", "")
    if name == "nth_value" and not order and not scope.settings.is_postgres:
        reject("WINDOW_FUNCTION_FRAME_NOT_ORDERED", "`nth_value` needs an ordered window")
    if name in ("median", "percentile_cont", "percentile_disc") and (order or window.span):
        reject("INVALID_WINDOW_SPEC_FOR_AGGREGATION_FUNC", f"`{name}` takes no order or frame")
    directions = tuple(key.direction for key in window.order)
    span = _span(window, function, order)
    if not span.counts_rows:
        args = (*args[:-1], _with_room(scope.settings, order[-1], span, directions[-1]))
    return x.Over(function.type, function.nullable, args, directions, span)


def _with_room(settings: Settings, key: Expr, span: x.Span, direction: x.Direction) -> Expr:
    """Spark adds the offsets of a range in the key's type. A proof leaves overflow out anyway."""
    if key.type.is_integral and settings.is_ansi and not (settings.is_postgres or IN_CHECK.get()):
        for offset in filter(None, span[1:]):
            amount = x.literal(-offset if direction.is_descending else offset, dt.BIGINT)
            step = coercion.cast(settings, amount, key.type)
            key = apply("-", settings, apply("+", settings, key, step), step)
    return key


def _subquery(query: s.Query, scope: Scope, depth: int) -> Expr:
    values = _each(query.values, scope, depth)
    inner: Environment = scope.environment.inside(scope)
    relation, captures, settings = query.build(inner).exposed.relation, inner.outer, scope.settings
    assert captures is not None
    if not settings.is_postgres:
        restrictions.require_simple_correlation(relation, captures.taken)
    columns: Sequence[Any] = relation.columns

    def has_row(*tests: Expr) -> Expr:
        rows = n.Filter((relation,), *tests) if tests else relation
        return x.Subquery(dt.BOOLEAN, False, tuple(captures.taken), rows, True)

    if query.kind == "exists":
        return has_row()
    if len(values) == 1 and values[0].type.name == "struct":
        (written,), count = query.values, len(values[0].type.parts)
        is_spelt_out = isinstance(written, s.Apply) and written.name.lower() == "struct"
        if len(columns) > 1 if settings.is_postgres else is_spelt_out:
            values = [structs.field(settings, values[0], i) for i in range(count)]
    if not (settings.is_ansi or settings.is_postgres):
        if any(value.nullable and not value.reads for value in values):
            scope.environment.doubts.add(
                "Spark's plan decides whether NULL is in an empty subquery"
            )
    if len(columns) != (len(values) or 1):
        reject("INVALID_SUBQUERY_EXPRESSION", "The subquery has the wrong number of columns")
    if query.kind == "scalar":
        return x.Subquery(columns[0].type, True, tuple(captures.taken), relation, False)
    pairs: Iterable[Sequence[Expr]] = zip(map(captures.take, values), columns, strict=True)
    if not settings.is_postgres:  # they meet in the same type as in a list of options
        pairs = [p if p[0].type.is_nested else coercion.unified("in", settings, p) for p in pairs]
    test = apply("and", settings, *(apply(query.kind, settings, *pair) for pair in pairs))
    if not test.nullable:
        return has_row(test)
    unknown = apply("and", settings, has_row(apply("isnull", settings, test)), x.NULL)
    return apply("or", settings, has_row(test), unknown)
