"""PIVOT and UNPIVOT."""

from typing import Any

from flowlaw.spec.analysis import grouping, selection
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Attribute, Frame
from flowlaw.spec.analysis.resolution import resolved
from flowlaw.spec.analysis.scopes import Environment, Scope
from flowlaw.spec.functions import coercion
from flowlaw.spec.functions.collections import structs
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.failures import refuse
from flowlaw.spec.sql.expressions import Expressions
from flowlaw.spec.sql.parser import described, require_only


def turned(frame: Frame, node: Any, sql: Expressions, environment: Environment) -> Frame:
    require_only(
        node,
        "expressions",
        "fields",
        "unpivot",
        "include_nulls",
        "alias",
        "columns",
        "pivot_column_naming",
    )
    (field, *others), scope = node.args["fields"], Scope(frame, environment)
    if others or any(part.key == "tuple" for part in (field.this, *node.expressions)):
        refuse(f"turning several columns, as in {described(node)},")
    options = selection.items_of(sql.each(field.expressions), scope)
    is_unpivot = node.args.get("unpivot")
    if not all(isinstance(e, x.Ref) if is_unpivot else not e.reads for _, e in options):
        refuse(f"the list in {described(node)}")
    if is_unpivot:
        return _unpivoted(scope, options, field.this.name, node)
    key, settings = resolved(sql.expression(field.this), scope), environment.settings
    measures = selection.items_of(sql.each(node.expressions), scope)
    read = key.reads.union(*(expr.reads for _, expr in measures))
    kept = [item for item in scope.expanded(s.Star()) if not item[1].reads & read]
    is_plain = all(expr.type.is_numeric or expr.type is dt.BOOLEAN for _, expr in measures)
    cells = [
        (
            Attribute(option.name + f"_{measure.name}" * (len(measures) > 1)),
            grouping.pivoted(
                expr, key, coercion.cast(settings, value, key.type), settings, is_plain
            ),
        )
        for option, value in options
        for measure, expr in measures
    ]
    clauses = selection.Clauses([s.Value(column) for _, column in kept])
    return selection.selected(frame, kept + cells, environment, clauses)


def _unpivoted(scope: Scope, options: list[selection.Item], label: str, node: Any) -> Frame:
    settings, names = scope.settings, (label, node.expressions[0].name)
    columns = [column for _, column in options]
    values = coercion.unified("unpivot", settings, columns)
    labels = (x.literal(attribute.name, dt.STRING) for attribute, _ in options)
    rows = (structs.struct(settings, names, pair) for pair in zip(labels, values, strict=True))
    pairs = apply("inline", settings, apply("array", settings, *rows))
    kept = [item for item in scope.expanded(s.Star()) if item[1] not in columns]
    frame = selection.selected(scope.frame, [*kept, (Attribute(label), pairs)], scope.environment)
    if node.args.get("include_nulls"):
        return frame
    return selection.filtered(frame, s.Apply("isnotnull", (s.Name(names[1:]),)), scope.environment)
