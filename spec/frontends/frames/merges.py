"""UPDATE, DELETE and MERGE, as filters and joins that give a table's new rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flowlaw.spec.analysis import combination, resolution, selection
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment, Scope
from flowlaw.spec.frontends.frames import changes
from flowlaw.spec.frontends.frames.catalog import Catalog
from flowlaw.spec.frontends.frames.store import Source
from flowlaw.spec.functions import coercion
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.failures import refuse, reject

MATCHED, NEW, UNMATCHED = "matched", "not matched", "not matched by source"
_AMBIGUOUS = "a row of the target matches several rows of the source of a merge"


class Clause(NamedTuple):
    when: str
    condition: s.Syntax | None
    values: Mapping[tuple[str, ...], s.Syntax] | None  # None deletes. With none, `*` is meant


def target_of(catalog: Catalog, name: str) -> tuple[str, Frame]:
    """Return the name under which a table's rows are held, and those rows."""
    external = catalog._store.locations.get(name)
    source = external or Source(name, "delta" if "/" in name else "table")
    if source.format not in ("delta", "table"):
        refuse(f"changing single rows of {name}, which is no Delta table,")
    stored = catalog._stored(source)
    if stored.format not in (None, "delta", "iceberg"):
        message = f"The table `{name}` does not support changes to single rows"
        reject("UNSUPPORTED_FEATURE.TABLE_OPERATION", message)
    return source.name, catalog._store.read(stored, source.name, *name.split("."))


def _assignments(
    clause: Clause, target: Frame, source: Frame | None, scope: Scope
) -> dict[int, x.Expr]:
    settings, found = scope.settings.but(is_ansi=True), {}
    values = clause.values or {}
    if source is not None and not values:
        own = Scope(source, scope.environment)
        offset = len(scope.frame.attributes) - len(source.attributes)
        for name in target.names:
            place, _ = own.column([name]) or own.unresolved(name)
            values = {**values, (name,): s.Value(scope.frame.relation.columns[offset + place])}
    columns = Scope(target, scope.environment)
    for parts, syntax in values.items():
        place, fields = columns.column(parts) or columns.unresolved(".".join(parts))
        if fields or place in found:
            refuse(f"setting {'.'.join(parts)}, which is a field or is set twice,")
        value = resolution.require_plain(resolution.resolved(syntax, scope))
        found[place] = coercion.cast(settings, value, target.columns[place].type.bare)
    return found


def _applied(
    rows: Frame,
    clauses: Sequence[Clause],
    target: Frame,
    source: Frame | None,
    environment: Environment,
    is_new: bool = False,
) -> Frame:
    """The first clause whose condition is true decides what becomes of a row."""
    settings, scope = environment.settings, Scope(rows, environment)
    nulls = [coercion.cast(settings, x.NULL, column.type.bare) for column in target.columns]
    old: list[x.Expr] = nulls if is_new else list(rows.relation.columns[: len(nulls)])
    outputs: list[x.Expr] = [x.FALSE if is_new else x.TRUE, *old]
    for clause in reversed(clauses):
        values = {} if clause.values is None else _assignments(clause, target, source, scope)
        stays = x.FALSE if clause.values is None else x.TRUE
        own = [stays, *(values.get(i, column) for i, column in enumerate(old))]
        if clause.condition is not None:
            test = resolution.predicate(clause.condition, scope)
            pairs = zip(own, outputs, strict=True)
            own = [a if a is b else apply("if", settings, test, a, b) for a, b in pairs]
        outputs = own
    kept = rows.relation if outputs[0] is x.TRUE else n.Filter((rows.relation,), outputs[0])
    return Frame.of(n.project(kept, outputs[1:]), target.names, rows)


def update(catalog: Catalog, name: str, target: Frame, clause: Clause) -> None:
    rows = _applied(target, [clause], target, None, catalog.environment())
    changes.change(catalog, name, rows, "overwrite")


def merge(
    catalog: Catalog,
    name: str,
    target: Frame,
    source: Frame,
    condition: s.Syntax,
    clauses: Sequence[Clause],
) -> None:
    environment, source = catalog.environment(), source.exposed
    if catalog._conf.get(changes.AUTO_MERGE, "").lower() == "true":
        if not set(map(str.lower, source.names)) <= set(map(str.lower, target.names)):
            refuse("a merge that adds columns to its target")
    matched, new, unmatched = (
        [clause for clause in clauses if clause.when == when] for when in (MATCHED, NEW, UNMATCHED)
    )
    for some in (matched, new, unmatched):
        if any(clause.condition is None for clause in some[:-1]):
            message = "Only the last clause of each kind can do without a condition"
            reject("NON_LAST_MATCHED_CLAUSE_OMIT_CONDITION", message)

    def joined(left: Frame, right: Frame, kind: str) -> Frame:
        return combination.joined(left, right, kind, condition, environment)

    def matches(inner: Environment) -> Frame:
        rows = selection.filtered(source, condition, inner)
        return selection.select(rows, [s.Apply("count", (s.Value(x.ONE),))], inner)

    pieces = []
    if matched or unmatched:
        pairs = joined(target, source, "semi")
        if matched and matched != [Clause(MATCHED, None, None)]:
            is_single = s.Apply("<=", (s.Query(matches), s.Value(x.ONE)))
            single = changes.asserted(target, is_single, _AMBIGUOUS, environment)
            pairs = joined(single, source, "inner")
        pieces.append(_applied(pairs, matched, target, source, environment))
        pieces.append(
            _applied(joined(target, source, "anti"), unmatched, target, None, environment)
        )
    if new:
        rows = joined(source, target, "anti")
        pieces.append(_applied(rows, new, target, source, environment, is_new=True))
    if not pieces:
        reject("MERGE_WITHOUT_WHEN", "A merge needs at least one WHEN clause")
    result = combination.combined("union", pieces, True, environment) if pieces[1:] else pieces[0]
    changes.change(catalog, name, result, "overwrite" if matched or unmatched else "append")
