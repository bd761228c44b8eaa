"""Tables as real Spark's DataFrames, and those as outcomes."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC
from typing import Any

from flowlaw.semantics.outcomes.comparison import Sheet
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.relations.results import row_of
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.frontends.columns.types import as_ours
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.settings import ANSI, ZONE, FrameOptions
from flowlaw.spec.relations.tables import Table

# A check's defaults. With one shuffle partition, rows arrive in the order of their partitions.
SETTINGS = {ANSI: "true", ZONE: "UTC", "spark.sql.shuffle.partitions": "1"}


def require_views(tables: Mapping[int, Table]) -> None:
    for table in tables.values():
        if table.name and not table.name.isidentifier():
            raise FlowlawError(f"no temporary view can stand for {table.name}")


def ddl(kind: DataType) -> str:
    if kind.name == "struct":
        fields = (
            f"`{name.replace('`', '``')}` {ddl(part)}{'' if nullable else ' not null'}"
            for name, part, nullable in dt.fields_of(kind)
        )
        return f"struct<{', '.join(fields)}>"
    return f"{kind.name}<{', '.join(map(ddl, kind.parts))}>" if kind.parts else str(kind)


def for_spark(value: Any, kind: DataType, is_back: bool = False) -> Any:
    """PySpark reads and gives naive timestamps in the machine's zone, and ours are in UTC."""
    if value is None:
        return None
    if kind.name == "struct":
        fields = [for_spark(*pair, is_back) for pair in zip(value, kind.parts, strict=True)]
        return row_of(kind, fields) if is_back else tuple(fields)
    if kind.name == "map":
        keys, items = kind.parts
        return {for_spark(k, keys, is_back): for_spark(v, items, is_back) for k, v in value.items()}
    if kind.name == "array":
        return [for_spark(item, kind.element, is_back) for item in value]
    if kind is dt.TIMESTAMP:
        return value.astimezone(UTC).replace(tzinfo=None) if is_back else value.replace(tzinfo=UTC)
    return bytes(value) if kind is dt.BINARY else value


def session_of(engine: Any) -> Any:
    from pyspark.sql import SparkSession

    return engine.session or SparkSession(engine.context)


@contextmanager
def frames(
    engine: Any, tables: Mapping[int, Table], layout: Layout, options: FrameOptions
) -> Iterator[dict[int, Any]]:
    """Yield a DataFrame for each table, in its partitions. Then leave the session as it was."""
    require_views(tables)
    spark, found = session_of(engine), {}
    with ExitStack() as cleanup:
        for key, value in (SETTINGS | dict(options.conf)).items():
            before = spark.conf.get(key, None)
            spark.conf.set(key, value)
            undo = (spark.conf.unset, key) if before is None else (spark.conf.set, key, before)
            cleanup.callback(*undo)
        for i, table in tables.items():
            parts = [[for_spark(row, table.schema) for row in part] for part in layout[i]]
            found[i] = spark.createDataFrame(engine.distribute(parts), ddl(table.schema))
            if table.name:
                found[i].createTempView(table.name)
                cleanup.callback(spark.catalog.dropTempView, table.name)
        yield found


def sheet_of(frame: Any, options: FrameOptions) -> Sheet:
    fields = frame.schema.fields
    schema = dt.struct((f.name, as_ours(f.dataType), True) for f in fields)
    rows = [for_spark(row, schema, is_back=True) for row in frame.collect()]
    types = tuple(map(str, schema.parts)) if options.checks_schema else None
    return Sheet(rows, None, schema.names, types)
