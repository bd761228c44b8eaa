"""An RDD as a query, with the record that each of its rows stands for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational import queries as q
from flowlaw.generators.relational import records as r
from flowlaw.generators.relational.columns import TRUE, Column
from flowlaw.generators.relational.queries import Query
from flowlaw.generators.relational.records import Maybe, Path

_PLACES = {(): "value", (0,): "key", (1,): "value"}


@dataclass(frozen=True)
class Dataset:
    """Maps only change `record`, so that several of them become one `SELECT`."""

    query: Query
    record: Any
    keys: tuple[Column, ...] | None = None  # if it has a record for each group, with aggregates
    having: Column = TRUE
    order: q.Order = ()

    def filtered(self, test: Column) -> "Dataset":
        narrowed = replace(self, record=_narrowed(self.record, test))
        if self.keys is not None:
            return replace(narrowed, having=c.both(self.having, test))
        query = self.query
        if isinstance(self.query, q.Where):
            query, test = self.query.source, c.both(self.query.test, test)
        return replace(narrowed, query=query if test == TRUE else q.Where(query, test))

    def ungrouped(self, names: Mapping[Path, str] | None = None) -> "Dataset":
        """Return the same records, on a query that has computed their aggregates."""
        if self.keys is None:
            return self
        leaves = r.leaves(self.record)
        roots = [*leaves.values(), self.having, *(key for key, _ in self.order)]
        found = (part for root in roots for part in root.parts() if part.op in c.AGGREGATES)
        aggregates = tuple(dict.fromkeys(found)) or (c.aggregate("count"),)
        wishes = {leaves[path]: name for path, name in (names or {}).items() if path in leaves}
        taken: set[str] = set()
        new = {
            column: q.fresh(wishes.get(column) or _name_for(column) or "key", taken)
            for column in (*self.keys, *aggregates)
        }

        def read(column: Column) -> Column:
            return column.changed(
                lambda x: c.named(new[x], x.type, x.nullable) if x in new else None
            )

        keys, outputs = (tuple((new[x], x) for x in some) for some in (self.keys, aggregates))
        query: Query = q.Aggregate(self.query, keys, outputs)
        if self.keys and not any(x.op in c.AGGREGATES for root in roots for x in root.parts()):
            query = q.Distinct(q.selected(self.query, keys))
        record = r.mapped(self.record, lambda _, column: read(column))
        order = tuple((read(key), ascends) for key, ascends in self.order)
        return Dataset(query, record, order=order).filtered(read(self.having))

    def stored(self, names: Mapping[Path, str]) -> "Dataset":
        """Return the same records, on a query with just a column for each of `names`."""
        plain = self.ungrouped(names)
        leaves = r.leaves(plain.record)

        def read(path: Path, column: Column) -> Column:
            return c.named(names[path], column.type, column.nullable) if path in names else column

        outputs = tuple({name: leaves[path] for path, name in names.items()}.items())
        return Dataset(q.selected(plain.query, outputs), r.mapped(plain.record, read))

    def names(self, taken: Sequence[str] = (), is_whole: bool = False) -> dict[Path, str]:
        """Name the columns of the record. Unless `is_whole`, no constant or copy needs a name."""
        leaves, table = r.leaves(self.record), q.first_table(self.query)
        prefix = f"{table}_" if taken and table.isidentifier() else ""
        if is_whole:
            return names_for(leaves.items(), taken, prefix)
        varying = {path: x for path, x in leaves.items() if not x.is_literal} or leaves
        first = {column: path for path, column in reversed(varying.items())}
        own = names_for(((p, x) for p, x in varying.items() if first[x] == p), taken, prefix)
        return {path: own[first[column]] for path, column in varying.items()}

    def finished(self, names: Iterable[str] | None = None) -> Query:
        """Return the query that has the records as its rows, in their order."""
        wanted = names_for(r.cells(self.record))
        wanted = wanted if names is None else dict(zip(wanted, names, strict=True))
        plain = self.ungrouped(wanted)
        outputs = tuple((wanted[path], column) for path, column in r.cells(plain.record))
        made = {column: c.named(name, column.type) for name, column in outputs}
        if not plain.order:
            return q.selected(plain.query, outputs)
        if all(key in made for key, _ in plain.order):
            order = tuple((made[key], ascends) for key, ascends in plain.order)
            return q.Sort(q.selected(plain.query, outputs), order)
        return q.selected(q.Sort(plain.query, plain.order), outputs)


def _narrowed(value: Any, test: Column) -> Any:
    if isinstance(value, Maybe):
        is_there = c.both(test, c.negated(value.absent)) == test
        return _narrowed(value.value, test) if is_there else value
    if isinstance(value, Column):
        return value.or_null(False) if value in c.present_if(test) else value
    if (fields := r.fields_of(value)) is None:
        return value
    return r.with_fields(value, {name: _narrowed(x, test) for name, x in fields.items()})


def _name_for(column: Column) -> str | None:
    if column.op not in c.AGGREGATES:
        return column.detail if column.op == "name" else None
    read = column.args[0] if column.args else column
    if read.op != "name":
        return column.op
    return read.detail if read.detail.startswith(column.op) else f"{column.op}_{read.detail}"


def names_for(
    columns: Iterable[tuple[Path, Column]], taken: Sequence[str] = (), prefix: str = ""
) -> dict[Path, str]:
    """A column is named after its field, or what it copies, or its place in a pair."""
    used, found = {name.lower() for name in taken}, {}
    for path, column in columns:
        field = path[-1] if path and isinstance(path[-1], str) else None
        wish = field or _name_for(column) or _PLACES.get(path[:1], "value")
        found[path] = q.fresh(prefix + wish if wish in taken else wish, used)
    return found
