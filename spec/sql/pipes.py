"""The steps after `|>`."""

import dataclasses
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from flowlaw.spec.analysis import resolution, selection
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment, Scope
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.failures import refuse, reject
from flowlaw.spec.sql import pivots
from flowlaw.spec.sql.parser import described

if TYPE_CHECKING:
    from flowlaw.spec.sql.queries import Converter


def source(sql: "Converter", step: Any, environment: Environment) -> Frame:
    """Return the rows that reach a step. The names of tables last until a step selects."""
    before = step.args["from_"].this.this
    parts = {name for name, part in before.args.items() if part} - {"joins", "laterals"}
    is_table = isinstance(before, exp.Select) and not before.meta.get("pipe")
    if is_table and parts == {"expressions", "from_"} and before.expressions == [exp.Star()]:
        return sql.with_joins(
            sql.source(before.args["from_"].this, environment), before, environment
        )
    return dataclasses.replace(sql.query(before, environment), widened=None)


def _require_no_aggregate(items: list[selection.Item]) -> list[selection.Item]:
    if any(resolution.has_aggregate(expr) for _, expr in items):
        reject("PIPE_OPERATOR_CONTAINS_AGGREGATE_FUNCTION", "Only |> AGGREGATE can aggregate")
    return items


def stepped(sql: "Converter", step: Any, environment: Environment) -> Frame:
    """Apply any step but SELECT. Limits and layouts are left to the caller, as in any query."""
    frame, word, given = source(sql, step, environment), step.meta["pipe"], step.args.get
    if word in ("SET", "DROP"):
        for item in step.expressions or refuse(f"|> {word} without columns"):
            frame = _changed(sql, frame, item, environment)
    elif word == "AS":
        (name,) = step.expressions if len(step.expressions) == 1 else refuse("this |> AS")
        frame = frame.aliased(name.name)
    elif word == "EXTEND":
        if not step.expressions or any(item.is_star for item in step.expressions):
            reject("INVALID_USAGE_OF_STAR_OR_REGEX", "|> EXTEND takes expressions")
        items = selection.items_of(
            [s.Star(), *sql.each(step.expressions)], Scope(frame, environment)
        )
        frame = selection.selected(frame, _require_no_aggregate(items), environment)
    elif word == "AGGREGATE":
        frame = _aggregated(sql, frame, step, environment)
    elif given("pivots"):
        (pivot,) = given("pivots")
        frame = sql.aliased(pivots.turned(frame, pivot, sql, environment), pivot)
    elif given("where"):
        frame = selection.filtered(frame, sql.expression(given("where").this), environment)
    elif given("order"):
        if any(key.this.is_int for key in given("order").expressions):
            refuse("the number of a column in |> ORDER BY")
        frame = selection.sorted_by(frame, sql.each(given("order").expressions), environment)
    return sql.sampled(sql.with_joins(frame, step, environment), step, environment)


def _changed(sql: "Converter", frame: Frame, item: Any, environment: Environment) -> Frame:
    target, scope = item.this if isinstance(item, exp.EQ) else item, Scope(frame, environment)
    is_name = isinstance(target, exp.Column) and not target.table and target is not item
    if not (is_name or isinstance(item, exp.Identifier)):
        refuse(f"setting {described(item)}")
    if any(
        c.table and c.name.lower() == target.name.lower() for c in item.root().find_all(exp.Column)
    ):
        refuse(f"a table's {target.name}, which a step sets or drops,")
    if len(places := [i for i in scope.indexes(target.name) if i in frame.visible]) != 1:
        refuse(f"the ambiguous {target.name}") if places else scope.unresolved(target.name)
    items, place = scope.expanded(s.Star()), frame.visible.index(places[0])
    new = [s.Alias(sql.expression(item.expression), (target.name,))] if is_name else []
    items[place : place + 1] = _require_no_aggregate(selection.items_of(new, scope))
    return selection.selected(frame, items, environment)


def _aggregated(sql: "Converter", frame: Frame, step: Any, environment: Environment) -> Frame:
    """The keys come first, and a number among them names a column of the source."""
    scope, group = Scope(frame, environment), step.args.get("group")
    if group and group.find(exp.Tuple, exp.Cube, exp.Rollup, exp.Star):
        refuse(f"{described(group)} in |> AGGREGATE")
    keys = []
    for key in sql.each(group.expressions if group else ()):
        if isinstance(key, s.Value) and key.expr.type is dt.INT:
            if not 1 <= (position := getattr(key.expr, "value", 0)) <= len(frame.visible):
                reject("GROUP_BY_POS_OUT_OF_RANGE", f"There is no column number {position}")
            keys.append(scope.expanded(s.Star())[position - 1])
        else:
            keys += selection.items_of([key], scope)
    measures = selection.items_of(sql.each(step.expressions), scope)
    is_plain = all(x.Over not in expr.forms and x.Aggregation in expr.forms for _, expr in measures)
    if not is_plain or not (keys or measures):
        condition = "PIPE_OPERATOR_AGGREGATE_EXPRESSION_CONTAINS_NO_AGGREGATE_FUNCTION"
        reject(condition, "Each item of |> AGGREGATE needs an aggregate, and has no window")
    clauses = selection.Clauses([s.Value(expr) for _, expr in keys])
    return selection.selected(frame, keys + measures, environment, clauses)
