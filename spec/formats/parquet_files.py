"""Parquet, through pyarrow."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.formats.options import Contents, Options, Rows
from flowlaw.spec.inputs import files
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import refuse

_NAMES = {
    dt.BOOLEAN: "bool", dt.TINYINT: "int8", dt.SMALLINT: "int16", dt.INT: "int32",
    dt.BIGINT: "int64", dt.FLOAT: "float", dt.DOUBLE: "double", dt.STRING: "string",
    dt.BINARY: "binary", dt.DATE: "date32[day]",
}  # fmt: skip
_TYPES = {name: kind for kind, name in _NAMES.items()} | {
    "large_string": dt.STRING, "large_binary": dt.BINARY, "uint8": dt.SMALLINT,
    "uint16": dt.INT, "uint32": dt.BIGINT,
}  # fmt: skip


def _arrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise FlowlawError("Parquet files need `pip install 'flowlaw[parquet]'`") from None
    return pyarrow


def _theirs(kind: DataType) -> Any:
    arrow, parts = _arrow(), list(map(_theirs, kind.parts))
    if kind.name == "struct":
        return arrow.struct(list(zip(kind.names, parts, strict=True)))
    if kind.is_nested:
        return arrow.list_(*parts) if kind.name == "array" else arrow.map_(*parts)
    if kind.is_timestamp:
        return arrow.timestamp("us", "UTC" if kind is dt.TIMESTAMP else None)
    if kind.name == "decimal":
        return arrow.decimal128(kind.precision, kind.scale)
    return arrow.type_for_alias(_NAMES.get(kind) or refuse(f"a column of {kind} in Parquet"))


def _ours(kind: Any, has_old_times: bool) -> DataType:
    types = _arrow().types
    if types.is_struct(kind):
        return dt.struct((x.name, _ours(x.type, has_old_times), True) for x in kind)
    if types.is_map(kind):
        return dt.mapping(_ours(kind.key_type, has_old_times), _ours(kind.item_type, has_old_times))
    if types.is_dictionary(kind):
        return _ours(kind.value_type, has_old_times)
    if types.is_list(kind) or types.is_large_list(kind):
        return dt.array(_ours(kind.value_type, has_old_times))
    if types.is_timestamp(kind) and kind.unit != "ns":
        return dt.TIMESTAMP if kind.tz or has_old_times else dt.TIMESTAMP_NTZ
    if types.is_decimal(kind):
        return dt.decimal(kind.precision, kind.scale)
    return _TYPES.get(str(kind)) or refuse(f"the Parquet type {kind}")


def _value(value: Any, kind: DataType) -> Any:
    if value is None or not (kind.is_nested or kind.is_timestamp):
        return value
    if kind.is_timestamp:
        moment = value.astimezone(UTC) if value.tzinfo else value
        return datetime.combine(moment.date(), moment.time())
    if kind.name == "array":
        return tuple(_value(item, kind.element) for item in value)
    if kind.name == "map":
        return tuple(tuple(map(_value, pair, kind.parts)) for pair in value)
    return tuple(map(_value, value.values(), kind.parts))


def _contents(data: bytes) -> Contents:
    arrow = _arrow()
    try:
        file = arrow.parquet.ParquetFile(io.BytesIO(data), coerce_int96_timestamp_unit="us")
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = max(sum(group.total_byte_size for group in groups), 8 * file.metadata.num_rows)
        files.require_small(size, "a Parquet file")
        old = {x.path.split(".")[0] for x in file.schema if x.physical_type == "INT96"}
        schema = dt.struct((x.name, _ours(x.type, x.name in old), True) for x in file.schema_arrow)
        return schema, [_value(row, schema) for row in file.read(use_threads=False).to_pylist()]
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
        arrow.array([listed(row[i], kind) for row in rows], _theirs(kind))
        for i, kind in enumerate(schema.parts)
    ]
    table = arrow.Table.from_arrays(columns, list(schema.names))
    arrow.parquet.write_table(table, file, compression=compression)
    return file.getvalue()
