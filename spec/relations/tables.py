"""A table that a program reads: its columns, and what is known of its rows."""

from dataclasses import dataclass
from typing import NamedTuple

from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Expr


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


class Link(NamedTuple):
    """A foreign key between two of a program's inputs."""

    child: int
    columns: tuple[int, ...]
    parent: int
    targets: tuple[int, ...]
