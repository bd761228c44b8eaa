"""The user's functions of whole tables of pandas or Arrow."""

import importlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.frontends.columns import conversions, pandas_tables, types, udfs
from flowlaw.spec.functions.row_functions import Context, compiled
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import OutOfModel, refuse
from flowlaw.spec.relations.settings import Settings


@dataclass(frozen=True)
class _Batched:
    function: Callable[..., Any]
    source: DataType
    target: DataType
    settings: Settings
    keys: tuple[Expr, ...] | None  # without them, the layout makes the batches
    is_arrow: bool

    def __call__(self, rows: pandas_tables.Rows) -> list[tuple[Any, ...]]:
        hints = str(getattr(self.function, "__annotations__", ""))
        takes_iterator = self.keys is None or "Iter" in hints
        if self.is_arrow:
            table = pandas_tables.arrow_table_of(rows, self.source)
            pieces = table.to_batches()
        else:
            pieces = [table := pandas_tables.table_of(rows, self.source, self.settings)]
        given = [iter(pieces if rows else []) if takes_iterator else table]
        if self.keys is not None and len(inspect.getfullargspec(self.function).args) == 2:
            given.insert(0, tuple(self._key(key, rows[0]) for key in self.keys))
        with udfs.in_worker():
            result = self.function(*given)
            results = list(result) if takes_iterator else [result]
        try:
            return [row for each in results for row in self._rows(each)]
        except OutOfModel as unknown:
            refuse(str(unknown))

    def _key(self, key: Expr, row: tuple[Any, ...]) -> Any:
        value = conversions.to_python(compiled(key)(row, Context()), key.type)
        return importlib.import_module("pyarrow").scalar(value) if self.is_arrow else value

    def _rows(self, table: Any) -> list[tuple[Any, ...]]:
        if not self.is_arrow:
            return pandas_tables.rows_of(table, self.target, self.settings)
        wanted = pandas_tables.arrow_table_of([], self.target).schema
        if (table.schema.names, table.schema.types) != (wanted.names, wanted.types):
            raise OutOfModel("a table of Arrow with other columns than were declared")
        return [udfs.result_of(row, self.target) for row in table.to_pylist()]


def batched(
    frame: Frame,
    keys: Sequence[Expr] | None,
    function: Any,
    schema: Any,
    settings: Settings,
    is_arrow: bool,
) -> Frame:
    """Return the frame of `applyInPandas`, or without `keys` that of `mapInPandas`."""
    kind, own = types.as_schema(schema), None if keys is None else tuple(keys)
    run = _Batched(function, frame.schema, kind, settings, own, is_arrow)
    groups = () if own is None else own or (x.TRUE,)
    return Frame.of(n.Batches((frame.exposed.relation,), groups, run, kind), kind.names, frame)
