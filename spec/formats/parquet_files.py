"""Parquet, through pyarrow."""

import importlib
import io
from collections.abc import Sequence
from typing import Any

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.formats.options import Contents, Options, Rows
from flowlaw.spec.inputs import files
from flowlaw.spec.relations import arrow_types
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import refuse


def _arrow() -> Any:
    arrow = arrow_types.library("a Parquet file")
    importlib.import_module("pyarrow.parquet")
    return arrow


def _storable(kind: DataType) -> DataType:
    for part in kind.within():
        if part is dt.VOID or part.is_interval:
            refuse(f"a column of {part} in Parquet")
    return kind


def _type_of(field: Any, has_old_times: bool) -> DataType:
    def of_time(kind: Any) -> DataType:
        if kind.unit == "ns":
            refuse(f"the Parquet type {kind}")
        return dt.TIMESTAMP if kind.tz or has_old_times else dt.TIMESTAMP_NTZ

    return _storable(arrow_types.type_of(field.type, field.name, of_time)).bare


def _contents(data: bytes) -> Contents:
    arrow = _arrow()
    try:
        file = arrow.parquet.ParquetFile(io.BytesIO(data), coerce_int96_timestamp_unit="us")
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = max(sum(group.total_byte_size for group in groups), 8 * file.metadata.num_rows)
        files.require_small(size, "a Parquet file")
        old = {x.path.split(".")[0] for x in file.schema if x.physical_type == "INT96"}
        schema = dt.struct((x.name, _type_of(x, x.name in old), True) for x in file.schema_arrow)
        rows = file.read(use_threads=False).to_pylist()
        return schema, [arrow_types.stored(row, schema) for row in rows]
    except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise FlowlawError(f"a file is not Parquet: {str(error).splitlines()[0]}") from None


def read(parts: Sequence[bytes], schema: DataType | None, options: Options) -> list[Contents]:
    found, key = list(map(_contents, parts)), options.settings.key
    if schema is None:
        fields = [dt.fields_of(own) for own, _ in found]
        if not options.is_on("mergeschema"):
            fields = fields[:1]
        schema = dt.struct({key(field[0]): field for own in fields for field in own}.values())

    def fitted(own: DataType, rows: Rows) -> Rows:
        known = {key(name): i for i, name in enumerate(own.names)}
        places = [known.get(key(name)) for name in schema.names]
        for i, kind in zip(places, schema.parts, strict=True):
            if i is not None and own.parts[i].bare is not kind.bare:
                refuse(f"reading the Parquet column {own.names[i]} of {own.parts[i]} as {kind}")
        return [tuple(None if i is None else row[i] for i in places) for row in rows]

    return [(schema, fitted(*contents)) for contents in found]


def written(schema: DataType, rows: Rows, compression: str) -> bytes:
    def listed(value: Any, kind: DataType) -> Any:
        if value is None or not kind.is_nested:
            return value
        if kind.name == "struct":
            return tuple(map(listed, value, kind.parts))
        if kind.name == "map":
            return [tuple(map(listed, pair, kind.parts)) for pair in value]
        return [listed(item, kind.element) for item in value]

    arrow, file = _arrow(), io.BytesIO()
    columns = [
        arrow.array([listed(row[i], kind) for row in rows], arrow_types.arrow_type(_storable(kind)))
        for i, kind in enumerate(schema.parts)
    ]
    table = arrow.Table.from_arrays(columns, list(schema.names))
    arrow.parquet.write_table(table, file, compression=compression)
    return file.getvalue()
