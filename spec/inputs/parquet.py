"""Reads Parquet as PySpark gives it: a struct is a Row, and a map is a dict."""

import datetime
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import cells, files, rows
from flowlaw.spec.relations.arrow_types import library

FORMATS = (".parquet", ".parq", ".pq")
BATCH_ROWS, BUFFER_BYTES = 256, 2**16


class Part(NamedTuple):
    path: Path
    records: list[dict[str, Any]]
    is_whole: bool


def read(paths: Sequence[Path], name: str, most: int | None) -> list[Part]:
    """Return the records of `paths`, or about `most` bytes of them from the starts of some."""
    pyarrow = library(f"reading {name}")
    from pyarrow.parquet import ParquetFile

    parts, total = [], 0
    for path, allowance in files.spread(paths, most):
        records: list[dict[str, Any]] = []
        try:
            with open(path, "rb") as file:
                # Spark's INT96 times reach beyond the years that nanoseconds can count.
                source = ParquetFile(
                    file,
                    coerce_int96_timestamp_unit="us",
                    buffer_size=BUFFER_BYTES,
                    pre_buffer=False,
                )
                if most is None:
                    groups = map(source.metadata.row_group, range(source.num_row_groups))
                    files.require_small(total + sum(x.total_byte_size for x in groups), name)
                fields = {field.name: _converter(field.type) for field in source.schema_arrow}
                size, batches = 0, []
                # Repeated values are stored once, so only decoding shows the true size.
                for batch in source.iter_batches(BATCH_ROWS, use_threads=False):
                    size += max(batch.nbytes, batch.num_rows * (1 if most is None else 32))
                    files.require_small(total + size, name)
                    batches.append(batch)
                    if allowance is not None and size > allowance:
                        break
                for batch in batches:
                    records += ({k: f(x[k]) for k, f in fields.items()} for x in batch.to_pylist())
                parts.append(Part(path, records, len(records) == source.metadata.num_rows))
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError, TypeError) as error:
            cause = str(error).partition("\n")[0]
            raise FlowlawError(f"cannot read {path} as Parquet: {cause}") from None
        total += size
        if most is not None and total > most and allowance == most:
            break
    return parts


def is_in(path: Path) -> bool:
    """Return whether `path` is a Parquet file, or a folder that has one."""
    return any(x.suffix in FORMATS for x in (path.rglob("*") if path.is_dir() else [path]))


def arrow_table(path: Path) -> Any:
    """Return all of a file, or of a folder with the columns that its subfolders name."""
    pyarrow = library(f"reading {path}")
    from pyarrow.parquet import read_table

    try:
        return read_table(path.resolve(), coerce_int96_timestamp_unit="us")
    except (pyarrow.ArrowException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise FlowlawError(f"cannot read {path} as Parquet: {cause}") from None


def _converter(kind: Any) -> Callable[[Any], Any]:
    """Return what turns pyarrow's value of an Arrow type into PySpark's."""
    from pyarrow import types

    if types.is_struct(kind):
        fields = {field.name: _converter(field.type) for field in kind}
        make = rows.spark_class(tuple(fields))._make
        return _unless_null(lambda x: make([f(x[name]) for name, f in fields.items()]))
    if types.is_map(kind):
        key, item = _converter(kind.key_type), _converter(kind.item_type)
        return _unless_null(lambda pairs: {key(k): item(x) for k, x in pairs})
    if types.is_dictionary(kind):
        return _converter(kind.value_type)
    if types.is_nested(kind):
        element = _converter(kind.value_type)
        return _unless_null(lambda items: list(map(element, items)))
    if types.is_timestamp(kind):  # it may be one of pandas
        return _unless_null(lambda x: cells.in_utc(datetime.datetime.combine(x.date(), x.timetz())))
    return lambda value: value


def _unless_null(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else convert(value)
