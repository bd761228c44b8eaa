"""SQL's queries on tables of which nothing is known."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from flowlaw.diff.outlines import terms
from flowlaw.diff.outlines.frames.headings import Field, Heading
from flowlaw.diff.outlines.frames.joins import joined
from flowlaw.diff.outlines.frames.scopes import Scope, Subquery, require_grouped, role_of, structure
from flowlaw.diff.outlines.frames.tables import Table, with_some_names
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.spec.analysis import resolution
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.sql.expressions import Expressions
from flowlaw.spec.sql.parser import require_only

_CLAUSES = "expressions from_ joins laterals where group having distinct windows with_ order limit"
_POSITIONS = ("line", "col", "start", "end")
_JOINS = {("", kind) for kind in ("", "INNER", "CROSS", "SEMI", "ANTI")}
_JOINS |= {(side, kind) for side in ("LEFT", "RIGHT", "FULL") for kind in ("", "OUTER")}
_JOINS |= {("LEFT", "SEMI"), ("LEFT", "ANTI")}


class Outliner(Expressions):
    def __init__(self, table_named: Callable[[str], Table]) -> None:
        super().__init__("spark")
        self._table_named = table_named
        self._common: dict[str, Table] = {}  # the tables of WITH

    def query(self, node: Any) -> Table:
        inner = copy.copy(self)
        if clause := node.args.get("with_"):
            require_only(clause, "expressions")
            for common in clause.expressions:
                require_only(common, "this", "alias")
                if [x.alias.lower() for x in clause.expressions].count(common.alias.lower()) > 1:
                    give_up()
                table = _aliased(inner.query(common.this), common)
                inner._common = inner._common | {common.alias.lower(): table}
        if isinstance(node, exp.Subquery):
            require_only(node, "this", "alias")
            return inner.query(node.this)
        if isinstance(node, exp.SetOperation):
            require_only(node, "this", "expression", "distinct", "with_")
            left, right, is_distinct = (
                *map(inner.query, (node.this, node.expression)),
                node.args["distinct"],
            )
            if node.key != "union":
                return left.refilled(node.key, [right], bool(is_distinct))
            table = left.refilled("union", [right])
            return table.deduplicated(None) if is_distinct else table
        if not isinstance(node, exp.Select) or "pipe" in node.meta or not node.args.get("from_"):
            give_up()
        require_only(node, *_CLAUSES.split())
        table = inner._select(node, inner._from(node))
        if limit := node.args.get("limit"):
            require_only(limit, "expression")
            is_plain = limit.expression.is_int
            table = table.picked("limit", limit.expression.name) if is_plain else give_up()
        return table

    def subquery(self, node: Any) -> Any:
        parts = list(node.walk())
        if any(isinstance(x, exp.With | exp.Rand | exp.Uuid | exp.TableSample) for x in parts):
            give_up()
        for call in (x for x in parts if isinstance(x, exp.Anonymous)):
            role_of(call.name.lower())  # it is known, and gives the same values at each use
        tables = [self._source(x) for x in parts if isinstance(x, exp.Table)]
        for table in tables:
            table.compute()
        return Subquery(_spelled(node), tuple((x.rows, x.outlook()) for x in tables))

    def _source(self, node: Any) -> Table:
        if isinstance(node, exp.Subquery):
            return _aliased(self.query(node).aliased(""), node)
        if not (isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)):
            give_up()
        require_only(node, "this", "db", "catalog", "alias")
        if any("." in part.name for part in node.parts):
            give_up()
        name = ".".join(part.name for part in node.parts)
        table = self._common.get(name.lower()) or self._table_named(name)
        table.notes.spelled(name)
        return _aliased(table, node)

    def _from(self, node: Any) -> Table:
        table = self._source(node.args["from_"].this)
        for join in node.args.get("joins") or ():
            require_only(join, "this", "on", "using", "side", "kind")
            if (join.side, join.kind) not in _JOINS:
                give_up()
            kind = (join.kind if join.kind in ("SEMI", "ANTI") else join.side or "inner").lower()
            on, names = join.args.get("on"), [x.name for x in join.args.get("using") or ()]
            table = joined(
                table, self._source(join.this), kind, names or (on and self.expression(on))
            )
        for view in node.args.get("laterals") or ():
            require_only(view, "this", "view", "outer", "alias")
            call, names = self.expression(view.this), view.alias_column_names
            if not (names and isinstance(call, s.Apply) and call.name == "explode"):
                give_up()
            call = replace(call, name="explode_outer") if view.args.get("outer") else call
            table = table.extended([s.Alias(call, tuple(names))], view.alias)
        return table

    def _select(self, node: Any, table: Table) -> Table:
        given = node.args.get
        self.windows = {window.name.lower(): window for window in given("windows") or ()}
        if given("where"):
            table = table.filtered(self.expression(given("where").this), reaches=False)
        scope, syntaxes, heading = table.scope, self.each(node.expressions), Heading()
        items, titles = with_some_names(list(scope.items(syntaxes)))
        for columns in items:
            heading += give_up() if isinstance(columns, Term) else columns
        aliases: dict[str, Term] = {}
        for item in (x for x in heading if isinstance(x, Field)):
            found, _ = scope.candidates(s.Name((item.name,)))
            if not any(item.identity >= other.identity for other in found):
                if aliases.setdefault(item.name.lower(), item.term) is not item.term:
                    give_up()
        keys, having = None, terms.TRUE
        if group := given("group"):
            require_only(group, "expressions")
            each = self.each(group.expressions)
            keys = [key for x in each for key in _keys(x, scope, heading, aliases)]
            tests = self.each([given("having").this] if given("having") else [])
            require_grouped([*syntaxes, *tests], [*each, *(_meant(x, syntaxes) for x in each)])
        if given("having"):
            for name in aliases:  # it is then a grouping column in some conditions, and not in all
                if any(f.term in (keys or ()) for f in scope.candidates(s.Name((name,)))[0]):
                    give_up()
            having = replace(scope, preferred=aliases).checked(
                self.expression(given("having").this)
            )
        order = []
        for key in resolution.ordered(self.each(given("order") and given("order").expressions)):
            if (value := _item(key.arg, heading)) is None:
                value = replace(scope, preferred=aliases).checked(key.arg)
                # Which other keys Spark takes depends on how they and the items are written.
                if given("distinct") or keys is not None or "@window" in value.ops:
                    how = structure((key.arg, *syntaxes), give_up), bool(given("distinct"))
                    table.notes.needs.note("sorts by", how)
            order.append(term("@order", value, key.direction))
        if distinct := given("distinct"):
            require_only(distinct)
        made = table.queried(heading, keys, having, order, bool(distinct))
        return made.renamed_somehow(titles, table if keys is None else None) if titles else made


def _spelled(node: Any) -> str:
    """Return its tree, with what the parser has noted, but with no comments or positions."""
    parts = list((twin := node.copy()).walk())
    for part in parts:
        part.comments = None
    marks = ([x for x in part.meta.items() if x[0] not in _POSITIONS] for part in parts)
    return f"{twin!r}{[*marks]}"


def _aliased(table: Table, node: Any) -> Table:
    if node.alias_column_names:
        give_up()
    return table.aliased(node.alias) if node.alias else table


def _item(key: s.Syntax, heading: Heading) -> Term | None:
    """Return the item that a key names by its position or by its name."""
    fields = [part for part in heading if isinstance(part, Field)]
    if isinstance(key, s.Value) and key.expr.type is dt.INT:
        position = getattr(key.expr, "value", 0)
        is_known = len(fields) == len(heading) and 1 <= position <= len(fields)
        return fields[position - 1].term if is_known else give_up()
    found = [f.term for f in fields if getattr(key, "parts", ()) == (f.name,)]
    return give_up() if found[1:] else next(iter(found), None)


def _meant(key: s.Syntax, items: Sequence[s.Syntax]) -> s.Syntax:
    """Return the item that a key of a group may name by its position or by its alias."""
    if isinstance(key, s.Value):
        return items[getattr(key.expr, "value", 0) - 1]
    alike = (x for x in items if isinstance(x, s.Alias) and x.names == getattr(key, "parts", ()))
    return next(alike, key)


def _keys(
    key: s.Syntax, scope: Scope, heading: Heading, aliases: dict[str, Term]
) -> Sequence[Term]:
    """A column comes before an alias of its name, so a table that may have one is noted."""
    if isinstance(key, s.Value):
        return [_item(key, heading) or give_up()]
    if isinstance(key, s.Name) and (alias := aliases.get(".".join(key.parts).lower())):
        if not scope.is_there(found := scope.candidates(key)[0]):
            return [alias, *(term("@or alias", alias, field.term) for field in found)]
    return [terms.held(replace(scope, aliases=aliases).checked(key))]
