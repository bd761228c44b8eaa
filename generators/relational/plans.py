"""The steps of an RDD plan as a query. It may be wrong, so whoever shows it has to prove it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational import operators as o
from flowlaw.generators.relational import queries as q
from flowlaw.generators.relational import records as r
from flowlaw.generators.relational.columns import TRUE, Column, Untranslatable
from flowlaw.generators.relational.datasets import Dataset
from flowlaw.generators.relational.functions import applied
from flowlaw.generators.relational.records import GROUP, Items, Maybe, Path
from flowlaw.spec.ir import plan
from flowlaw.spec.python.calls import assigned_name
from flowlaw.spec.relations import datatypes as dt

LARGEST_RECORD = 60  # parts of its expressions, past which it gets a `SELECT` of its own
_MERGES = {"+": "sum", "greatest": "max", "least": "min", "or": "bool_or", "and": "bool_and"}
_KINDS = {(False, False): "inner", (True, False): "left", (False, True): "right"}


@contextmanager
def translating(step: plan.Step) -> Iterator[None]:
    try:
        yield
    except Untranslatable as error:
        error.where = error.where or step.where
        raise


class Plans:
    def __init__(self) -> None:
        self._done: dict[plan.Plan, Dataset] = {}
        self.wishes: dict[q.Query, str] = {}  # the user's variable for a query
        self._reader: str | None = None  # the variable of the step that is being translated

    def add(self, source: plan.Plan, dataset: Dataset) -> None:
        self._done[source] = dataset

    def dataset(self, root: plan.Plan) -> Dataset:
        for node in plan.ancestors(root, skipped=self._done):
            self._reader = assigned_name(node.step.where)
            with translating(node.step):
                self._done[node] = self._translated(node)
        return self._done[root]

    def _stored(self, node: plan.Plan, dataset: Dataset, names: Mapping[Path, str]) -> Dataset:
        found = dataset.stored(names)
        if (wish := assigned_name(node.step.where)) and wish != self._reader:
            self.wishes.setdefault(found.query, wish)
        return found

    def plain(self, node: plan.Plan) -> Dataset:
        """Return the records of `node` with no aggregate left to compute, and in no order."""
        found = replace(self.dataset(node), order=())
        return found if found.keys is None else self._stored(node, found, found.names())

    def _translated(self, node: plan.Node) -> Dataset:
        match node:
            case plan.Map(source, f):
                found = self._shortened(source)
                return replace(found, record=applied(f, found.record))
            case plan.Filter(source, f):
                found = self._done[source]
                return found.filtered(o.truth(applied(f, found.record)))
            case plan.FlatMap(source, f):
                return self._flattened(source, lambda record: applied(f, record))
            case plan.MapPartitions(source, f):
                return self._flattened(source, lambda record: applied(f, 0, [record]))
            case plan.Cache(source) | plan.Repartition(source):
                return self._done[source]
            case plan.Distinct(source):
                found = self._stored(source, self._done[source], self._done[source].names())
                return replace(found, query=q.Distinct(found.query))
            case plan.Sort(source, key, ascending):
                return ordered(self._done[source], key, ascending)
            case plan.GroupByKey(source):
                return _grouped(self.plain(source), lambda value: Items(((TRUE, value),), GROUP))
            case plan.Combine(source, create, _, merge):
                return _grouped(self.plain(source), lambda x: merged(applied(create, x), merge))
            case plan.Union(left, right):
                return _united(self._done[left], self._done[right])
            case plan.Join() | plan.SemiJoin():
                return self._joined(node)
            case plan.Product(left, right):
                a = self._stored(left, self._done[left], self._done[left].names())
                b = self._stored(right, x := self._done[right], x.names(q.names_of(a.query)))
                return Dataset(q.Join(a.query, b.query, "cross"), (a.record, b.record))
        raise Untranslatable(f"{node.step.method} has no translation")

    def _shortened(self, node: plan.Plan) -> Dataset:
        found = self._done[node]
        if found.keys is not None or found.order:
            return found
        try:
            size = sum(x.size - 1 for x in r.leaves(found.record).values())
        except Untranslatable:
            return found
        return self._stored(node, found, found.names()) if size > LARGEST_RECORD else found

    def _flattened(self, source: plan.Plan, outputs: Callable[[Any], Any]) -> Dataset:
        found = self._done[source]
        items = r.items_of(outputs(found.record))
        if items.over is GROUP or items.is_set or not items.entries:
            raise Untranslatable("only a list that is made of one record can be flattened")
        if found.keys is not None and (items.entries[1:] or items.over is not None):
            items = r.items_of(outputs((found := self.plain(source)).record))
        entries = items.entries
        if items.over is not None:
            name = q.fresh("item", {*map(str.lower, q.names_of(found.query))})
            found = replace(found, query=q.Explode(found.query, items.over, name))
            entries = r.mapped(entries, lambda _, x: x.changed(lambda y: _as_item(y, name)))
        first, *others = (replace(found, record=x).filtered(test) for test, x in entries)
        for other in others:
            first = _united(first, other)
        return first

    def _joined(self, node: plan.Join | plan.SemiJoin) -> Dataset:
        left, right = (_with_pairs(self._done[side]) for side in node.parents)
        if isinstance(node, plan.SemiJoin):
            kind, right = (
                "semi" if node.matched else "anti",
                replace(right, record=right.record[:1]),
            )
        else:
            kind = _KINDS.get((node.keep_left, node.keep_right), "full")
        pads_left, pads_right = kind in ("right", "full"), kind in ("left", "full")
        left, right = (_marked(*pair) for pair in ((left, pads_left), (right, pads_right)))
        ours, theirs = (r.leaves(side.record[:1]) for side in (left, right))
        if ours.keys() != theirs.keys():
            raise Untranslatable("the keys of the two sides have different shapes")
        # None matches None, which it does not in USING.
        by_name = not any(ours[path].nullable and theirs[path].nullable for path in ours)
        has_odd_keys = any(_is_odd(list(keys.values())) for keys in (ours, theirs))
        names = left.names(is_whole=pads_left or has_odd_keys)
        others = right.names([*names.values()], is_whole=pads_right or has_odd_keys)
        shared = {others[path]: names[path] for path in ours if by_name}
        a = self._stored(node.left, left, names)
        b = self._stored(node.right, right, {p: shared.get(x, x) for p, x in others.items()})
        key = b.record[0] if kind == "right" else a.record[0]
        if by_name:
            query = q.Join(a.query, b.query, kind, tuple(names[path] for path in ours))
        else:
            query = q.Join(a.query, b.query, kind, test=o.equal(a.record[0], b.record[0]))
        if kind == "full":
            key = r.mapped(key, lambda path, x: _either_key(x, r.leaves(b.record[0])[path]))
        if isinstance(node, plan.SemiJoin):
            return Dataset(query, a.record)
        return Dataset(query, (key, (_padded(a.record, pads_left), _padded(b.record, pads_right))))


def _as_item(column: Column, name: str) -> Column | None:
    return c.named(name, column.type, column.nullable) if column.op == "item" else None


def _with_pairs(dataset: Dataset) -> Dataset:
    return replace(dataset, record=(o.subscript(dataset.record, 0), o.subscript(dataset.record, 1)))


def _is_odd(key: list[Column]) -> bool:
    return len(set(key)) < len(key) or any(column.is_literal for column in key)


def _witness(value: Any) -> Column | None:
    """Return a column of `value` that is null only where a join has padded it."""
    return next((column for _, column in r.cells(value) if not column.nullable), None)


def _marked(side: Dataset, is_padded: bool) -> Dataset:
    if is_padded and not c.is_scalar(side.record[1]) and _witness(side.record[1]) is None:
        return replace(side, record=(*side.record, {"matched": True}))
    return side


def _padded(record: tuple[Any, ...], is_padded: bool) -> Any:
    value, witness = record[1], _witness(record[1:])
    if not is_padded:
        return value
    if witness is None or isinstance(value, Column):
        return value.or_null()
    return Maybe(c.is_null(witness.or_null()), value, is_padded=True)


def _either_key(a: Column, b: Column) -> Column:
    found = a if a == b else c.call("coalesce", a.type, a, b)
    return found.or_null(a.nullable or b.nullable)


def _united(a: Dataset, b: Dataset) -> Dataset:
    names, ours, theirs = a.names(is_whole=True), r.leaves(a.record), r.leaves(b.record)
    if list(ours) != list(theirs):
        raise Untranslatable("the records of a union have different shapes")

    def read(path: Path, column: Column) -> Column:
        other = theirs[path]
        return c.named(names[path], c.common_type(column, other), column.nullable or other.nullable)

    return Dataset(q.Union(a.stored(names).query, b.stored(names).query), r.mapped(a.record, read))


def _grouped(pairs: Dataset, gathered: Callable[[Any], Any]) -> Dataset:
    key, value = _with_pairs(pairs).record
    keys = tuple(dict.fromkeys(x for x in r.leaves(key).values() if not x.is_literal))
    has_rows = TRUE if keys else o.binary(">", c.aggregate("count"), 0)
    return Dataset(pairs.query, (key, gathered(value)), keys, has_rows)


def merged(start: Any, merge: Any) -> Any:
    """Return the aggregates that `merge` makes of the `start` of each record."""
    if isinstance(start, Items | list):
        return replace(r.items_of(start), over=GROUP)

    def any_state(side: str) -> Any:
        def any_value(path: Path, column: Column) -> Column:
            kind = dt.BIGINT if column.type.is_integral else column.type
            return c.named(f"{side}{path}", kind)

        return r.mapped(start, any_value)

    a, b = any_state("a"), any_state("b")
    results = r.leaves(applied(merge, a, b))

    def aggregated(path: Path, column: Column) -> Column:
        result, operands = results.get(path, c.NULL), {r.leaves(x)[path] for x in (a, b)}
        if column.is_literal and result in operands:
            return column
        if column.type is dt.BOOLEAN and result.op == "+":
            return c.aggregate("count_if", column)
        if result.op not in _MERGES or set(result.args) != operands:
            raise Untranslatable("the function that merges is no sum, minimum, maximum, and or or")
        return c.aggregate(_MERGES[result.op], column)

    return r.mapped(start, aggregated)


def ordered(dataset: Dataset, key: Any, ascending: bool) -> Dataset:
    rank = dataset.record if key is None else applied(key, dataset.record)

    def direction(column: Column) -> tuple[Column, bool]:
        if column.op != "negative":
            return column, ascending
        inner = column.args[0]
        is_widened = inner.op == "cast" and inner.args[0].type.is_integral
        return inner.args[0] if is_widened else inner, not ascending

    keys = (column for column in r.leaves(rank).values() if not column.is_literal)
    return replace(dataset, order=tuple(map(direction, keys)))
