"""WITH RECURSIVE. No relation repeats a step, so the rows are computed as the query is read."""

import copy
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from flowlaw.spec.analysis import combination
from flowlaw.spec.analysis.frames import Frame, literal_frame
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.limits import MOST_LIVE_RECORDS
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.failures import IN_CHECK, fail, refuse, reject

if TYPE_CHECKING:
    from flowlaw.spec.sql.queries import Converter

MOST_LEVELS = 100


def reads_itself(table: Any, part: Any) -> bool:
    name = table.alias.lower()
    return any(not read.db and read.name.lower() == name for read in part.find_all(exp.Table))


def computed(sql: "Converter", table: Any, environment: Environment) -> Frame:
    body, name = table.this.unnest(), table.alias.lower()
    if IN_CHECK.get() or sql.dialect != "spark":
        refuse("a recursive query in a check")
    if any(inner.alias.lower() == name for inner in table.this.find_all(exp.CTE)):
        refuse(f"a table of WITH inside another that is named {name}")
    if isinstance(body, exp.Union) and body.args.get("distinct"):
        reject("UNION_NOT_SUPPORTED_IN_RECURSIVE_CTE", "A recursive query needs UNION ALL")
    has_ending = any(map(body.args.get, ("order", "limit", "offset")))
    if not isinstance(body, exp.Union) or has_ending or reads_itself(table, body.this):
        reject("INVALID_RECURSIVE_CTE", "A recursive query is a start, UNION ALL, and a step")
    if (inside := body.args.get("with_")) and reads_itself(table, inside):
        refuse(f"a table of WITH that reads the recursive {name}")
    sql = copy.copy(sql.with_common(inside, environment))
    level = sql.aliased(sql.query(body.this, environment), table)
    schema, found = level.schema.bare, list[tuple[Any, ...]]()
    for _ in range(MOST_LEVELS + 1):
        steps = n.ancestors(level.relation, with_subqueries=False)
        if any(x.Outer in expr.forms for node in steps for expr in node.expressions):
            refuse("a recursive query that reads an outer one")
        found += (rows := sql.catalog.rows_of(level))
        last = Frame.of(n.values(rows, schema).but(text=f"{name} {rows!r}"), schema.names)
        sql.common = sql.common | {name: (last, environment)}
        step = sql.query(body.expression, environment)
        _require_simple(step.relation, last.relation)
        relation = combination.alike([last, step], environment)[1]
        if (level := Frame.of(relation, schema.names)).schema.bare is not schema:
            message = f"The step gives {step.schema.sql}, which is wider than {schema.sql}"
            reject("CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE", message)
        if not rows:
            return literal_frame(found, schema)
        if len(found) > 10 * MOST_LIVE_RECORDS:
            refuse("a recursive query of this many rows")
    if table.root().find(exp.Limit):
        refuse("a recursion that only a limit may end")
    fail("RECURSION_LEVEL_LIMIT_EXCEEDED", f"the recursion goes on after {MOST_LEVELS} levels")


def _require_simple(step: n.Relation, last: n.Relation) -> None:
    reading = {last}
    for node in n.ancestors(step):
        sides = [side in reading for side in node.inputs]
        if any(query.relation in reading for query in n.subqueries(node)):
            refuse("a recursive table in a subquery")
        if not any(sides):
            continue
        reading.add(node)
        kind = node.kind if isinstance(node, n.Join) else "inner"
        is_padded = {"left": sides[-1], "right": sides[0], "full": True}.get(kind)
        if is_padded or (isinstance(node, n.Aggregate) and node.outputs):
            message = "A recursive table cannot be aggregated, or be padded by an outer join"
            reject("INVALID_RECURSIVE_REFERENCE.PLACE", message)
        is_plain = isinstance(node, n.Project | n.Filter | n.Union | n.Generate | n.Join)
        if not is_plain or (kind in ("semi", "anti") and sides[-1]):
            refuse("grouping, sorting or subtracting a recursive table")
