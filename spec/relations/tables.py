"""A table that a program reads: its columns, and what is known of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.relations.datatypes import COMPUTED, DataType
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import refuse

# In any other format, the columns by which a table is partitioned come last.
KEEP_THEIR_COLUMNS = ("delta", "iceberg")


class ForeignKey(NamedTuple):
    """Where none of `columns` is null, some row of `table` has their values in `targets`."""

    columns: tuple[int, ...]
    table: str
    targets: tuple[str, ...]  # empty for that table's first key


@dataclass(frozen=True, eq=False)
class Table:
    schema: DataType  # a struct, whose `nulls` are constraints
    name: str | None = None  # without one, it stands for a parameter
    keys: tuple[
        tuple[int, ...], ...
    ] = ()  # as with SQL's UNIQUE, rows with a null in one may repeat
    conditions: tuple[Expr, ...] = ()  # each is true of every row
    foreign_keys: tuple[ForeignKey, ...] = ()
    lengths: tuple[int | None, ...] = ()  # of each column that is a VARCHAR
    padded: tuple[int, ...] = ()  # the columns that are a CHAR of Spark
    # The type that most strings of each column spell in a sample. It only guides the examples.
    spelled: tuple[DataType | None, ...] = ()
    partitioning: tuple[str, ...] = ()

    @property
    def named_lengths(self) -> dict[str, int]:
        return {
            name: most for name, most in zip(self.schema.names, self.lengths, strict=False) if most
        }

    def __post_init__(self) -> None:
        for kind in self.schema.within():
            if kind.name in COMPUTED:
                refuse(f"a table with a column of the type {kind}")


class Link(NamedTuple):
    """A foreign key between two of a program's inputs."""

    child: int
    columns: tuple[int, ...]
    parent: int
    targets: tuple[int, ...]


def positions(schema: DataType, names: Sequence[str]) -> tuple[int, ...]:
    known = [name.lower() for name in schema.names]
    if missing := [name for name in names if name.lower() not in known]:
        raise FlowlawError(f"there is no column {missing[0]} among {', '.join(schema.names)}")
    return tuple(known.index(name.lower()) for name in names)


def links_of(tables: Mapping[int, Table], names: Mapping[int, str]) -> list[Link]:
    """Resolve the foreign keys. A table that stands for a parameter goes by its name in `names`."""
    index = {(table.name or names[i]).lower(): i for i, table in tables.items()}
    found = []
    for child, table in tables.items():
        for key in table.foreign_keys:
            if (parent := index.get(key.table.lower())) is None:
                raise FlowlawError(
                    f"a foreign key names the table {key.table}, which was not given"
                )
            other = tables[parent]
            targets = positions(other.schema, key.targets) or next(iter(other.keys), ())
            if len(targets) != len(key.columns):
                raise FlowlawError(f"a foreign key to {key.table} has the wrong number of columns")
            found.append(Link(child, key.columns, parent, targets))
    return found
