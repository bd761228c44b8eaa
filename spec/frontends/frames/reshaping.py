"""The methods of `DataFrame` that turn it round, line it up with another, or number its rows."""

from typing import Any

from flowlaw.spec.analysis import selection
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Attribute, Frame, literal_frame
from flowlaw.spec.frontends.columns.arguments import require
from flowlaw.spec.frontends.columns.column import Column, applied, column_of, columns_of
from flowlaw.spec.functions import coercion
from flowlaw.spec.functions.collections import structs
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import refuse, reject
from flowlaw.spec.relations.settings import Settings


def unpivot(df: Any, ids: Any, values: Any, variableColumnName: str, valueColumnName: str) -> Any:
    require(variableColumnName, str, "variableColumnName")
    require(valueColumnName, str, "valueColumnName")
    kept = selection.items_of(columns_of([ids]), df._scope)
    turned = [item for item in df._items() if item[1] not in [c for _, c in kept]]
    if values is not None:
        turned = selection.items_of(columns_of([values]), df._scope)
    if any(c.forms & {x.Aggregation, x.Over, x.Generator} for _, c in (*kept, *turned)):
        refuse("unpivoting with an aggregate, a window or a generator")
    if not turned:
        reject("UNPIVOT_REQUIRES_VALUE_COLUMNS", "At least one value column is needed")
    values = coercion.unpivoted(df._scope.settings, [c for _, c in turned])
    labels = (x.literal(attribute.name, dt.STRING) for attribute, _ in turned)
    rows = zip(map(s.Value, labels), map(s.Value, values), strict=True)
    pairs = s.Apply("inline", (s.Apply("array", tuple(s.Apply("struct", r) for r in rows)),))
    named = s.Alias(pairs, (variableColumnName, valueColumnName))
    made = df._of_items([*kept, *selection.items_of([named], df._scope)])._frame.exposed
    return df._new(Frame(made.relation, made.attributes, (made,)))  # what it drops is gone


def transpose(df: Any, indexColumn: Any = None) -> Any:
    index = Column(column_of(df[0] if indexColumn is None else indexColumn))
    key, settings = df._resolved(index._syntax), df._scope.settings
    items = [(attribute.name, column) for attribute, column in df._items() if column is not key]
    kinds = {column.type for _, column in items}
    if key.type.is_nested or not kinds or (len(kinds) > 1 and not all(k.is_numeric for k in kinds)):
        refuse("transposing columns of these types")
    cells = coercion.unified("transpose", settings, [column for _, column in items])
    known = df.filter(index.isNotNull()).sort(index)
    rows = df._spark._rows(known.select(index.cast("string"), *map(_column, cells))._frame)
    names, *columns = list(zip(*rows, strict=True)) or [()]
    if not names or len(set(names)) < len(names):
        refuse("transposing by an index that is empty or repeats a value")
    fields = [("key", dt.STRING, False), *((name, cells[0].type, True) for name in names)]
    turned = ((name, *values) for (name, _), values in zip(items, columns, strict=True))
    return df._new(literal_frame(turned, dt.struct(fields)))


def _column(expr: Expr) -> Column:
    return Column(s.Value(expr))


def zipWithIndex(df: Any, indexColName: str = "index") -> Any:
    return df.coalesce(1).select("*", applied("monotonically_increasing_id").alias(indexColName))


def _projection(frame: Frame) -> tuple[n.Relation, list[Expr]]:
    relation, columns = frame.relation, frame.columns
    while isinstance(relation, n.Project):
        outputs: dict[Expr, Expr] = dict(zip(relation.columns, relation.outputs, strict=True))
        relation, columns = relation.source, [x.replaced(column, outputs) for column in columns]
    return relation, columns


def zipped(df: Any, other: Any) -> Any:
    (source, left), (theirs, right) = _projection(df._frame), _projection(other._frame)
    if source is not theirs:
        refuse("DataFrame.zip, except of two selections from one DataFrame,")
    names = (*df.columns, *other.columns)
    return df._new(Frame.of(n.project(source, left + right), names, df._frame, other._frame))


def aligned(df: Any, other: Any, fills: bool) -> tuple[list[selection.Item], list[selection.Item]]:
    """Return the columns of both in one order, for `unionByName`. `fills` adds those that lack."""
    settings = df._scope.settings
    left, right = ({settings.key(a.name): (a, c) for a, c in side._items()} for side in (df, other))
    if [len(left), len(right)] != [len(df.columns), len(other.columns)]:
        reject("COLUMN_ALREADY_EXISTS", "A side of the union has a column twice")
    if not fills:
        for name in (name for name in left if name not in right):
            message = f'Cannot resolve column name "{name}" among ({", ".join(other.columns)}).'
            reject("UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", message)
        if len(left) != len(right):
            reject("NUM_COLUMNS_MISMATCH", "The inputs have different numbers of columns")
    first, second = [], []
    for name, (attribute, column) in (left | right).items():
        blank = Attribute(attribute.name), x.literal(None, column.type)
        (a, ours), (b, theirs) = left.get(name, blank), right.get(name, blank)
        ours, theirs = _with_same_fields(settings, ours, theirs, fills)
        first.append((a, ours))
        second.append((b, theirs))
    return first, second


def _with_same_fields(settings: Settings, a: Expr, b: Expr, fills: bool) -> tuple[Expr, Expr]:
    names = [[settings.key(name) for t in e.type.within() for name in t.names] for e in (a, b)]
    if names[0] == names[1] or dt.VOID in (a.type, b.type):
        return a, b
    if not a.type.name == b.type.name == "struct":
        refuse("`unionByName` of arrays or maps of structs with different fields")
    left, right = (
        {name: structs.field(settings, e, i) for i, name in enumerate(e.type.names)} for e in (a, b)
    )
    every = left | right
    if len({*map(settings.key, every)}) < len(every) or not (fills or left.keys() == right.keys()):
        refuse("`unionByName` of structs with different fields")
    blanks = {name: x.literal(None, field.type) for name, field in every.items()}
    pairs = zip((blanks | left).values(), (blanks | right).values(), strict=True)
    ours, theirs = zip(*(_with_same_fields(settings, *pair, fills) for pair in pairs), strict=True)

    def rebuilt(whole: Expr, fields: tuple[Expr, ...]) -> Expr:
        made = structs.struct(settings, every, fields)
        is_null = apply("isnull", settings, whole)
        return apply("case", settings, is_null, x.NULL, made) if whole.nullable else made

    return rebuilt(a, ours), rebuilt(b, theirs)
