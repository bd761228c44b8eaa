"""Groups, grouping sets and pivots."""

import itertools
from collections.abc import Sequence

from flowlaw.spec.analysis import resolution
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.functions import aggregates
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import refuse, reject
from flowlaw.spec.relations.settings import Settings

MOST_SETS = 4096
MARKS = ("grouping", "grouping_id")


def rollup(count: int) -> list[tuple[int, ...]]:
    return [tuple(range(size)) for size in range(count, -1, -1)]


def cube(count: int) -> list[tuple[int, ...]]:
    if 2**count > MOST_SETS:
        refuse(f"a cube of more than {MOST_SETS} grouping sets")
    return [
        keys for size in range(count, -1, -1) for keys in itertools.combinations(range(count), size)
    ]


def _calls(exprs: Sequence[Expr]) -> list[x.Aggregation]:
    found: dict[x.Aggregation, None] = {}
    pending = list(exprs)
    for expr in pending:
        if isinstance(expr, x.Aggregation):
            if expr.name in aggregates.RANKINGS:
                reject("WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE", f"`{expr.name}` needs a window")
            for arg in expr.args:
                resolution.require_plain(arg, "NESTED_AGGREGATE_FUNCTION")
            if x.is_unsteady(expr) and not expr.settings.is_postgres:
                message = f"The argument of `{expr.name}` cannot be random, or a generated id"
                reject("AGGREGATE_FUNCTION_WITH_NONDETERMINISTIC_EXPRESSION", message)
            found[expr] = None
        elif x.Aggregation in expr.forms:
            pending += (
                (*expr.function.args, *expr.args[1:]) if isinstance(expr, x.Over) else expr.args
            )
    return list(found)


def _is_rearranged(key: Expr, exprs: Sequence[Expr]) -> bool:
    """Whether Spark may take a part of `exprs` for `key`, since the operator commutes."""
    names = key.forms & {"+", "*", "=", "<=>", "and", "or", "&", "|", "^", "greatest", "least"}
    leaves = {part for part in x.parts(key) if not part.args}
    return any(part.forms & names and leaves <= set(x.parts(part)) for part in x.parts(*exprs))


def grouped(
    frame: Frame,
    given: Sequence[Expr],
    sets: Sequence[Sequence[int]] | None,
    exprs: Sequence[Expr],
    settings: Settings,
) -> tuple[n.Relation, list[Expr]]:
    """Return a row for each group, and `exprs` as they read that row."""
    if any(isinstance(key, x.Generator) for key in given):
        refuse("grouping by a generator")
    if sets is not None and any(key.type.has_map for key in given):
        refuse("a map in grouping sets")
    keys = tuple(
        dict.fromkeys(resolution.require_plain(key, "GROUP_BY_AGGREGATE") for key in given)
    )
    calls = tuple(_calls(exprs))
    marks = [part for part in x.parts(*exprs) if getattr(part, "name", "") in MARKS]
    if sets is not None and not settings.is_postgres:  # Spark loses such a column there
        if any(frame.attributes[i].is_hidden for call in calls for i in call.reads):
            refuse("an aggregate of one side's key of a join by name, under grouping sets,")
        for key, other in itertools.permutations(keys, 2):
            if key.forms == other.forms and _is_rearranged(key, [other]):
                refuse("grouping sets whose keys may differ only in the order of their operands")
    if sets is None:
        if marks and not settings.is_postgres:
            reject("UNSUPPORTED_GROUPING_EXPRESSION", "`grouping` needs grouping sets")
    if sets is None and not marks:
        relation: n.Relation = frame.relation
        if not keys and relation.sort and any(call.is_distinct for call in calls):
            relation = n.Repartition((relation,), None)  # Spark groups by the distinct values first
        own = tuple(apply("sorted_maps", settings, key) for key in keys)
        relation = n.Aggregate((relation,), own, calls, not keys)
    else:
        chosen = ([given[i] for i in each] for each in (sets or [range(len(given))]))
        parts = [_one_set(frame, keys, own, calls, marks, settings) for own in chosen]
        relation = n.Union(tuple(parts)) if parts[1:] else parts[0]
    columns = dict(zip((*keys, *calls, *marks), relation.columns, strict=True))
    for key in keys if sets is None and not settings.is_postgres else ():
        if getattr(key, "name", "") in ("+", "*") and key.type.is_integral:
            columns.setdefault(key.but(args=key.args[::-1]), columns[key])

    def change(expr: Expr) -> Expr | None:
        if isinstance(expr, x.Over):
            function = expr.function.but(
                args=tuple(x.rewritten(arg, change) for arg in expr.function.args)
            )
            return expr.but(args=(function, *(x.rewritten(arg, change) for arg in expr.args[1:])))
        if isinstance(expr, x.Ref) and expr not in columns:
            name = frame.attributes[expr.index].name
            if settings.is_postgres:  # where a key of the table would make it legal
                refuse(f"the column {name}, which is neither grouped by nor aggregated,")
            if any(expr.reads <= key.reads and _is_rearranged(key, exprs) for key in keys):
                refuse(
                    f"an expression of {name} that is grouped by with its operands in another order"
                )
            condition = "MISSING_AGGREGATION" if keys else "MISSING_GROUP_BY"
            reject(condition, f"The column `{name}` is neither grouped by nor aggregated")
        return None if isinstance(expr, x.Literal) and sets is None else columns.get(expr)

    return relation, [expr if expr is x.TRUE else x.rewritten(expr, change) for expr in exprs]


def _one_set(
    frame: Frame,
    keys: Sequence[Expr],
    own: Sequence[Expr],
    calls: tuple[x.Aggregation, ...],
    marks: Sequence[Expr],
    settings: Settings,
) -> n.Relation:
    """In Spark, unlike in PostgreSQL, the empty set has no row if the table has none."""
    present = tuple(key for key in keys if key in own)
    groups = n.Aggregate(
        (frame.relation,), present, calls, not present and (settings.is_postgres or not keys)
    )
    columns = dict(zip((*present, *calls), groups.columns, strict=True))

    def mark(call: Expr) -> Expr:
        if not set(call.args) <= set(keys):
            reject("GROUPING_COLUMN_MISMATCH", "`grouping` takes columns that are grouped by")
        if getattr(call, "name", "") == "grouping_id" and call.args and call.args != tuple(keys):
            reject("GROUPING_ID_COLUMN_MISMATCH", "`grouping_id` takes all the keys, in order")
        bits = "".join("01"[key not in present] for key in call.args or keys)
        return x.literal(int(bits or "0", 2), call.type)

    outputs = (columns.get(expr) or x.literal(None, expr.type) for expr in (*keys, *calls))
    return n.project(groups, (*outputs, *map(mark, marks)))


def pivoted(expr: Expr, key: Expr, value: Expr, settings: Settings, has_few_types: bool) -> Expr:
    """Return `expr` over just the rows whose `key` is `value`.

    Where all results `has_few_types`, Spark gives null for a cell without rows, even for a count.
    """
    outside = x.parts(expr, into=lambda part: not isinstance(part, x.Aggregation))
    if not (expr.reads or resolution.has_aggregate(expr)):
        refuse("a constant as the measure of a pivot")
    if not resolution.has_aggregate(expr) or any(isinstance(part, x.Ref) for part in outside):
        reject("_LEGACY_ERROR_TEMP_1006", "A pivot reads columns only in aggregates")
    if isinstance(value, x.Literal) and value.value != value.value:
        refuse("NaN among the values of a pivot")
    test = apply("<=>", settings, key, value)

    def restricted(part: Expr) -> Expr | None:
        if not isinstance(part, x.Aggregation):
            return None
        if part.name == "any_value" and not has_few_types:  # other rows give it a null
            return part.but(args=(part.args[0], apply("case", settings, test, part.args[1])))
        own = part if has_few_types or part.name != "nth" else aggregates.ignoring_nulls(part)
        return own.but(
            args=(apply("and", settings, *x.conjuncts(own.args[0]), test), *own.args[1:])
        )

    cell = x.rewritten(expr, restricted)
    is_null_anyway = isinstance(cell, x.Aggregation) and cell.nullable
    if is_null_anyway or not has_few_types:
        return cell
    return apply(
        "case", settings, apply("<", settings, x.ZERO, apply("count_if", settings, test)), cell
    )
