"""Queries that have a meaning, but that Spark rejects, or runs only in some shapes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis import titles
from flowlaw.spec.analysis.frames import Attribute, Frame
from flowlaw.spec.functions.aggregates import REDUCTIONS
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import PySparkException, refuse, reject
from flowlaw.spec.relations.settings import Settings

_OF_NAMES = ("AMBIGUOUS_REFERENCE", "INVALID_EXTRACT_BASE", "FIELD_NOT_FOUND")


def _reads_outer(exprs: Iterable[Expr]) -> bool:
    return any(isinstance(part, x.Outer) for part in x.parts(*exprs))


def _is_set_operation(node: n.Node) -> bool:
    """INTERSECT and EXCEPT are the distinct rows of a join on all columns."""
    if not (isinstance(node, n.Aggregate) and isinstance(join := node.source, n.Join)):
        return False
    names = [getattr(test, "name", "") for test in x.conjuncts(join.condition)]
    is_whole = node.keys == join.columns and not node.outputs and len(names) == len(join.columns)
    return is_whole and {*names} == {"<=>"}


def _own(node: n.Node) -> Sequence[Expr]:
    if isinstance(node, n.Filter | n.Join):
        return [node.condition]
    if isinstance(node, n.Sort):
        return node.keys
    if isinstance(node, n.Aggregate):
        return (*node.keys, *node.outputs)
    return node.outputs if isinstance(node, n.Project | n.Window) else ()


def require_simple_correlation(relation: n.Relation, taken: Sequence[Expr]) -> None:
    """`relation` is a subquery, and `taken` is what it reads of the query around it."""
    if not taken:
        return
    if _reads_outer(taken):
        refuse("a subquery that reads a column from two queries further out")
    if any(expr.type.has_map for expr in taken):
        if any(isinstance(node, n.Aggregate) for node in n.ancestors(relation)):
            refuse("a map of an outer query in a subquery that groups")
    correlated: set[n.Node] = set()
    nodes = n.ancestors(relation, with_subqueries=False)
    of_sets = {node.source for node in nodes if _is_set_operation(node)}
    for node in nodes:
        reads = _reads_outer(_own(node))
        if any("rand" in expr.forms for expr in _own(node)):
            refuse("a random number in a correlated subquery")
        if reads or correlated.intersection(node.inputs):
            correlated.add(node)
        if (
            isinstance(node, n.Join)
            and node.kind != "inner"
            and not (node.captured or node in of_sets)
        ):
            padded = {"right": node.inputs[:1], "full": node.inputs}.get(node.kind, node.inputs[1:])
            if (reads and node.kind == "full") or correlated.intersection(padded):
                refuse(f"an outer query's column in this side of a {node.kind} join")
        if isinstance(node, n.Limit) and node in correlated and node.sort:
            tests = (
                t
                for step in n.ancestors(node)
                if isinstance(step, n.Filter)
                for t in x.conjuncts(step.condition)
            )
            if not any(_reads_outer([test]) and test.reads for test in tests):
                refuse("a limit in a subquery that no column links to the outer query")
        if isinstance(node, n.Generate) and node.source.columns and _reads_outer([node.items]):
            refuse("a column of an outer query in a generator beside other columns")
        is_grouped = isinstance(node, n.Project) and isinstance(node.source, n.Aggregate)
        if reads and (is_grouped or isinstance(node, n.Aggregate | n.Window | n.Sort)):
            refuse("a column of an outer query in an aggregate, a window or a sort")


def require_no_correlated_value(exprs: Iterable[Expr], place: str) -> None:
    for part in x.parts(*exprs):
        if isinstance(part, x.Subquery) and part.args and not part.is_test:
            refuse(f"a correlated subquery as a value in {place}")


@contextmanager
def beside_namesakes(
    frame: Frame, items: Sequence[tuple[Attribute, Expr]], settings: Settings
) -> Iterator[None]:
    """Where one meaning of a name does not fit, Spark may go on to try another."""
    try:
        yield
    except PySparkException as error:
        if settings.is_postgres or not str(error.getCondition()).startswith(_OF_NAMES):
            raise
        counts = Counter(attribute.name.lower() for attribute, _ in items)
        for attribute, expr in items:
            places = frame.by_name.get(name := attribute.name.lower(), [])
            is_new = not (isinstance(expr, x.Ref) and expr.index in places)
            if is_new and (places or counts[name] > 1):
                refuse(f"this use of a name that several items or columns have, such as {name},")
        raise


def require_simple_order(order: Sequence[Expr], outputs: Sequence[Expr]) -> None:
    others = [key for key in order if key not in outputs]
    require_no_correlated_value(others, "ORDER BY")
    if any(x.Over in key.forms for key in others):
        refuse("sorting by a window that is no column")
    if any(isinstance(part, x.Subquery) and part.is_test for part in x.parts(*others)):
        refuse("EXISTS or IN with a subquery in ORDER BY")


def _reads_beyond(expr: Expr, known: Sequence[Expr]) -> bool:
    parts = x.parts(expr, into=lambda part: part not in known)
    return any(isinstance(part, x.Ref | x.Aggregation) and part not in known for part in parts)


def require_simple_groups(
    items: Sequence[tuple[Attribute, Expr]],
    keys: Sequence[Expr],
    having: Expr,
    written: Callable[[], Sequence[Expr]],
) -> None:
    """Spark finds an aggregate of ORDER BY only if it has put no step after the groups.

    `written` gives the computed keys of the order with blanks in place of the items' aliases.
    """
    if any(a.reads_alias and e in keys and not isinstance(e, x.Ref) for a, e in items):
        refuse("grouping by an item that reads the alias of another")
    outputs = [expr for _, expr in items]
    has_step = any(x.Over in expr.forms for expr in outputs)
    if keys and (has_step or _reads_beyond(having, outputs)):
        columns = [key for key in keys if isinstance(key, x.Ref)]
        if any(_reads_beyond(key, columns) for key in written()):
            calls = [part for part in x.parts(*written()) if isinstance(part, x.Aggregation)]
            if calls and not any(a.reads_alias for a, _ in items if has_step):
                is_lost = any(_reads_beyond(arg, outputs) for call in calls for arg in call.args)
                condition = "UNRESOLVED_COLUMN" if is_lost else "UNSUPPORTED_EXPR_FOR_OPERATOR"
                reject(
                    condition, "Spark cannot sort these groups by an aggregate, only by its alias"
                )
            refuse("sorting these groups by an expression, in place of its alias,")


def require_out_of_reach(frame: Frame, syntaxes: Sequence[s.Syntax]) -> None:
    """A filter or a sort names a column that is gone. Spark looks further back than we do."""
    parts, steps, relation = s.all_parts(syntaxes), [frame], frame.relation
    while steps[-1].parents and len(steps[-1].relation.inputs) == 1:
        steps.append(steps[-1].parents[0])
    while isinstance(relation, n.Project | n.Filter | n.Sort):
        relation = relation.source
    if isinstance(relation, n.Aggregate | n.Union):
        if any(isinstance(part, s.Apply) and part.name in REDUCTIONS for part in parts):
            refuse("an aggregate in place of its alias, some steps after the groups,")
    names = {titles.text(part).lower() for part in parts if isinstance(part, s.Name | s.Bound)}
    gone = names.difference(frame.widest.by_name)
    if gone and gone <= set[str]().union(*(step.reachable for step in steps)):
        refuse(f"reading {min(gone)} after the groups or the SQL that left it out")


def require_no_maps(columns: Iterable[Expr]) -> None:
    if any(column.type.has_map for column in columns):
        condition = "UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE"
        reject(condition, "DISTINCT and set operations cannot compare maps")
