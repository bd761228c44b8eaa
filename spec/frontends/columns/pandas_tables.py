"""Tables of pandas: both ways, and the user's functions of them."""

import functools
import importlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from flowlaw.spec.analysis.frames import Frame, literal_frame
from flowlaw.spec.frontends.columns import conversions, udfs
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call
from flowlaw.spec.relations.failures import OutOfModel, PySparkException, error, refuse
from flowlaw.spec.relations.settings import Settings

pd: Any = importlib.import_module("pandas")
Rows = Sequence[tuple[Any, ...]]
_DTYPES = {
    dt.TINYINT: "int8", dt.SMALLINT: "int16", dt.INT: "int32", dt.BIGINT: "int64",
    dt.FLOAT: "float32", dt.DOUBLE: "float64", dt.BOOLEAN: "bool",
}  # fmt: skip
_KINDS = {name: kind for kind, name in _DTYPES.items()}


def _series(values: Sequence[Any], kind: DataType, settings: Settings) -> Any:
    if kind.is_timestamp:
        walls = [v and (settings.on_the_wall(v) if kind is dt.TIMESTAMP else v) for v in values]
        return pd.Series(walls, dtype="datetime64[ns]")
    dtype = _DTYPES.get(kind, None if kind in (dt.STRING, dt.DURATION) and values else "object")
    if None in values and (kind.is_integral or kind is dt.BOOLEAN):
        dtype = "float64" if kind.is_integral else "object"
    items = [conversions.to_python(value, kind) for value in values]
    if kind.name == "struct":
        items = [item and item.asDict(recursive=True) for item in items]
    elif kind.name == "array":
        arrays = (v if v is None else _series(v, kind.element, settings) for v in values)
        items = [array if array is None else array.to_numpy() for array in arrays]
    return pd.Series(items, dtype=dtype)


def table_of(rows: Rows, schema: DataType, settings: Settings) -> Any:
    parts = enumerate(schema.parts)
    table = pd.DataFrame({i: _series([row[i] for row in rows], t, settings) for i, t in parts})
    return table.set_axis(list(schema.names), axis=1)


def arrow_table_of(rows: Rows, schema: DataType) -> Any:
    arrow = importlib.import_module("pyarrow")
    names = _DTYPES | {dt.STRING: "string", dt.BINARY: "binary", dt.DATE: "date32"}
    fields = []
    for name, kind, nullable in dt.fields_of(schema):
        fields.append(arrow.field(name, names.get(kind) or refuse(f"a {kind} in Arrow"), nullable))
    return arrow.table([[row[i] for row in rows] for i in range(len(fields))], arrow.schema(fields))


def _plain(value: Any, kind: DataType | None, settings: Settings) -> Any:
    """Return the Python value that Arrow makes of a cell."""
    value = value.tolist() if type(value).__module__ == "numpy" else value
    if isinstance(value, list | tuple):
        inner = kind.element if kind and kind.name == "array" else None
        return [_plain(item, inner, settings) for item in value]
    if isinstance(value, dict):
        return value
    if pd.isna(value):
        return None
    if isinstance(value, pd.Timedelta):
        return value.to_pytimedelta()
    if isinstance(value, datetime):
        moment = pd.Timestamp(value).to_pydatetime(warn=False)
        if moment.tzinfo or kind not in (None, dt.TIMESTAMP):
            return moment
        return pd.Timestamp(settings.instant(moment), tz="UTC").to_pydatetime()
    if kind and kind.is_integral and isinstance(value, float) and value.is_integer():
        return int(value)
    return float(value) if kind and kind.is_floating and type(value) is int else value


def frame_of(
    table: Any, kind: DataType | None, names: Sequence[str], settings: Settings, arrow: str | None
) -> Frame:
    """Spark's versions differ in whether they use Arrow unasked, which makes a null of a NaN."""

    def by_rows() -> Frame:
        plain = ([_as_given(cell, settings) for cell in row] for row in table.itertuples(False))
        return conversions.frame_of(plain, kind or [*map(str, names or table.columns)])

    if (arrow or "").lower() == "false":
        return by_rows()
    frame = _by_arrow(table, kind, names, settings)
    with suppress(PySparkException):  # such a job can only be meant for Arrow
        if arrow is None and by_rows().relation is not frame.relation:
            refuse(f"this table of pandas, unless {conversions.ARROW} is set,")
    return frame


def _as_given(cell: Any, settings: Settings) -> Any:
    return cell if isinstance(cell, float) else _plain(cell, None, settings)


def _by_arrow(table: Any, kind: DataType | None, names: Sequence[str], settings: Settings) -> Frame:
    columns = [table.iloc[:, i] for i in range(table.shape[1])]
    if kind is None:
        cells = ([_plain(cell, None, settings) for cell in column] for column in columns)
        kinds = (_KINDS.get(str(column.dtype).lower()) for column in columns)
        kind = dt.struct(
            (str(name), own or conversions.inferred(values), True)
            for name, own, values in zip(names or table.columns, kinds, cells, strict=True)
        )
    if len(kind.parts) != len(columns):
        refuse("a table of pandas that does not have the columns of its schema")
    parts = zip(columns, kind.parts, strict=True)
    rows = zip(
        *([_plain(cell, t, settings) for cell in column] for column, t in parts), strict=True
    )
    return literal_frame((conversions.from_python(row, kind) for row in rows), kind)


def rows_of(table: Any, schema: DataType, settings: Settings) -> list[tuple[Any, ...]]:
    if not isinstance(table, pd.DataFrame):
        raise error("PythonException", None, "The function should return a pandas.DataFrame")
    if table.empty and not len(table.columns):
        return []
    is_named = any(isinstance(label, str) for label in table.columns)
    if len(table.columns) != len(schema.names) or (is_named and {*table} != {*schema.names}):
        raise error("PythonException", None, "The returned columns do not match the schema")
    cells = (table[list(schema.names)] if is_named else table).itertuples(index=False, name=None)
    plain = functools.partial(_plain, settings=settings)
    return [udfs.result_of([*map(plain, row, schema.parts)], schema) for row in cells]


@dataclass(frozen=True)
class BySeries(udfs.RowByRow):
    """Spark may cut batches anywhere, so each row is given as a batch of its own."""

    def run(self, call: Call, values: Sequence[Any]) -> Any:
        def batch(value: Any, kind: DataType) -> Any:
            if kind.name == "struct":
                return table_of([value or (None,) * len(kind.parts)], kind, call.settings)
            return _series([value], kind, call.settings)

        def results(size: int) -> list[Any]:
            given = [batch(value, arg.type) for value, arg in zip(values, call.args, strict=True)]
            given = [pd.concat([each] * size, ignore_index=True) for each in given]
            cut = len(given) - len(self.keywords)
            named = dict(zip(self.keywords, given[cut:], strict=True))
            with udfs.in_worker():
                result = self._called(given[:cut], named)
                if len(result) != size:
                    raise ValueError("the result is not as long as the input")
            if self.type.name == "struct":
                return rows_of(result, self.type, call.settings)
            return [udfs.result_of(_plain(v, self.type, call.settings), self.type) for v in result]

        (alone,) = results(1)
        if results(2) != [alone, alone]:
            raise OutOfModel("a pandas UDF whose result for a row depends on its batch")
        return alone

    def _called(self, given: list[Any], named: dict[str, Any]) -> Any:
        return self.function(*given, **named)


@dataclass(frozen=True)
class ByIterator(BySeries):
    def _called(self, given: list[Any], named: dict[str, Any]) -> Any:
        return pd.concat(self.function(iter([tuple(given) if given[1:] else given[0]]), **named))


@dataclass(frozen=True)
class ByGroup(udfs.RowByRow):
    """Its one argument is the list of a group's rows."""

    takes_group = True

    def run(self, call: Call, values: Sequence[Any]) -> Any:
        table = table_of(values[0], call.args[0].type.element, call.settings)
        with udfs.in_worker():
            result = self._called([table[name] for name in table])
        return udfs.result_of(_plain(result, self.type, call.settings), self.type)

    def _called(self, given: list[Any]) -> Any:
        cut = len(given) - len(self.keywords)
        return self.function(*given[:cut], **dict(zip(self.keywords, given[cut:], strict=True)))


@dataclass(frozen=True)
class ByGroupInBatches(ByGroup):
    """A small group comes as one batch."""

    def _called(self, given: list[Any]) -> Any:
        return self.function(iter([tuple(given) if given[1:] else given[0]]))


RUNNERS: dict[int, type[udfs.RowByRow]] = {
    udfs.PandasUDFType.SCALAR: BySeries,
    udfs.PandasUDFType.SCALAR_ITER: ByIterator,
    udfs.PandasUDFType.GROUPED_AGG: ByGroup,
    udfs.PandasUDFType.GROUPED_AGG_ITER: ByGroupInBatches,
}
